//! The answer to a query, which is computed as it is asked for.

use std::sync::Arc;
use std::time::Duration;

use atomlane_core::columns::{Column, NONE};
use atomlane_core::relations::FIRST_SEQUENCE;
use atomlane_core::{AtomId, Buffer, Columns, Error, Result};
use atomlane_expr::{eval, max};

use crate::execute::{Bindings, Execution, count};
use crate::formula::{Var, Vars, set_of};
use crate::operators::{Pipeline, Scan};
use crate::plan::{Effort, Planner};
use crate::query::position_among;
use crate::{Explanation, OperatorReport, Variable};

/// A planned query. Each way of reading it runs the join again, and gives the same rows in the
/// same order. It holds no lock on its table.
#[derive(Clone)]
pub struct Matches {
    on: Columns,
    plans: Vec<Arc<Pipeline>>,
    /// All of the query's, and those that are its columns with their numbers.
    declared: Arc<[Variable]>,
    variables: Arc<[Variable]>,
    columns: Arc<[Var]>,
    limit: u64,
    planning: Duration,
    effort: Effort,
}

/// Rows on the device, as columns of ids.
#[derive(Clone, Debug)]
pub struct Rows {
    len: usize,
    columns: Vec<Buffer<AtomId>>,
}

impl Matches {
    pub(crate) fn new(
        planner: &Planner,
        plans: Vec<Arc<Pipeline>>,
        variables: Arc<[Variable]>,
        planning: Duration,
    ) -> Self {
        let (on, effort) = (planner.on.clone(), planner.effort);
        let (declared, columns) = (variables.clone(), (0..variables.len()).collect());
        Self { on, plans, declared, variables, columns, limit: u64::MAX, planning, effort }
    }

    /// The variables that are its columns.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Only some of its columns, in any order. Rows may then repeat: [`Query::distinct`](crate::Query::distinct) drops those.
    pub fn select<'a>(self, variables: impl IntoIterator<Item = &'a Variable>) -> Result<Self> {
        let places = variables.into_iter().map(|wanted| position_among(&self.variables, wanted));
        let places = places.collect::<Result<Vec<_>>>()?;
        let variables = places.iter().map(|&at| self.variables[at].clone()).collect();
        Ok(Self { variables, columns: places.iter().map(|&at| self.columns[at]).collect(), ..self })
    }

    /// Only its first rows. The join stops soon after it has them.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: self.limit.min(rows), ..self }
    }

    /// The number of its rows. Counting builds no more of them than it must.
    pub fn count(&self) -> Result<u64> {
        let mut total = 0u64;
        for plan in &self.plans {
            let left = if self.limit == u64::MAX { self.limit } else { self.limit - total };
            if left > 0 {
                let sum = total.checked_add(count(&self.on, plan, left)?);
                total =
                    sum.ok_or_else(|| Error::limit("the number of rows to count", usize::MAX))?;
            }
        }
        Ok(total)
    }

    /// Its rows, in chunks of bounded size. An unbound variable's column is all [`AtomId::NONE`].
    pub fn chunks(&self) -> impl Iterator<Item = Result<Rows>> + Send + use<> {
        let (on, vars, variables) = (self.on.clone(), self.columns.clone(), self.variables.clone());
        self.bindings(set_of(vars.iter().copied())).map(move |rows| {
            let Bindings { len, values, .. } = rows?;
            let column = |bound: Option<Column>| {
                bound.map_or_else(|| on.repeat(NONE, len), |column| column.slice(..len))
            };
            let columns =
                vars.iter().map(|var| column(values[*var].clone())).collect::<Result<Vec<_>>>()?;
            Rows::new(len, &as_ids(&variables, columns)?)
        })
    }

    /// All of its rows at once, which must fit on the device.
    pub fn rows(&self) -> Result<Rows> {
        let chunks = self.chunks().collect::<Result<Vec<_>>>()?;
        let tables = chunks.iter().map(Rows::words).collect::<Result<Vec<_>>>()?;
        Rows::new(
            chunks.iter().map(Rows::len).sum(),
            &self.on.stack(&tables, self.variables.len())?,
        )
    }

    /// Each atom that a variable has in any row, once. Memory is bounded by the table's atoms.
    pub(crate) fn atoms_of(&self, variable: &Variable) -> Result<Column> {
        let is_distinct = self.declared.len() == 1 && self.plans.len() == 1;
        let mut atoms = self.on.device().allocate(0)?;
        for rows in self.clone().select([variable])?.chunks() {
            atoms = self.on.concat([&atoms, &rows?.words()?[0]])?;
            if !is_distinct {
                atoms = self.on.unique(&atoms)?;
            }
        }
        Ok(atoms)
    }

    /// Lists all rows, whatever the limit, and reports on each operator.
    pub fn explain(&self) -> Result<Explanation> {
        let explain = |plan: &Arc<Pipeline>| {
            let mut execution =
                Execution::of_all(&self.on, plan.clone(), set_of(self.columns.iter().copied()));
            execution.is_timed = true;
            while execution.next_rows()?.is_some() {}
            let size = |scan: &Scan| scan.runs.iter().map(|run| Ok(run.len()? as u64)).sum();
            let sizes = plan.scans.iter().map(size).collect::<Result<Vec<_>>>()?;
            Ok(OperatorReport::of(plan, &execution.tallies, &sizes, &self.declared))
        };
        Ok(Explanation {
            planning: self.planning,
            indexes_built: self.effort.indexes_built,
            walks: self.effort.walks,
            root: OperatorReport::union(self.plans.iter().map(explain).collect::<Result<_>>()?),
        })
    }

    /// The rows of each plan in turn. Columns may be longer than the last rows, which the limit cuts.
    fn bindings(&self, wanted: Vars) -> impl Iterator<Item = Result<Bindings>> + Send + use<> {
        let (on, mut plans, mut left) =
            (self.on.clone(), self.plans.clone().into_iter(), self.limit);
        let mut running: Option<Execution> = None;
        let mut next = move |left: u64| loop {
            if let Some(rows) = running.as_mut().map(Execution::next_rows).transpose()?.flatten() {
                return Ok(Some(rows));
            }
            let Some(plan) = plans.next() else { return Ok(None) };
            running.insert(Execution::new(&on, plan, wanted, left)).start(Vec::new());
        };
        std::iter::from_fn(move || {
            let mut found: Result<Bindings> = (left > 0).then(|| next(left).transpose())??;
            match &mut found {
                Ok(rows) => {
                    rows.len = left.min(rows.len as u64) as usize;
                    left -= rows.len as u64;
                }
                Err(_) => left = 0,
            }
            Some(found)
        })
    }
}

/// The columns of some variables as users see them: a glob's has the ids of its sequences.
pub(crate) fn as_ids(variables: &[Variable], columns: Vec<Column>) -> Result<Vec<Column>> {
    let ids = |(variable, column): (&Variable, Column)| match variable.is_glob() {
        // The sum wraps only for `NONE`, which so stays as it is.
        true if !column.is_empty() => eval(max(&column + FIRST_SEQUENCE, &column)),
        _ => Ok(column),
    };
    variables.iter().zip(columns).map(ids).collect()
}

impl Rows {
    pub(crate) fn new(len: usize, columns: &[Column]) -> Result<Self> {
        Ok(Self {
            len,
            columns: columns.iter().map(|column| column.cast()).collect::<Result<_>>()?,
        })
    }

    pub(crate) fn words(&self) -> Result<Vec<Column>> {
        self.columns.iter().map(|column| column.cast()).collect()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The columns, which are the caller's own to pass on or to change.
    pub fn columns(&self) -> &[Buffer<AtomId>] {
        &self.columns
    }

    /// Copies the rows to the host, one `Vec` for each.
    pub fn to_vecs(&self) -> Result<Vec<Vec<AtomId>>> {
        let columns = self.columns.iter().map(Buffer::to_vec).collect::<Result<Vec<_>>>()?;
        Ok((0..self.len).map(|row| columns.iter().map(|column| column[row]).collect()).collect())
    }
}
