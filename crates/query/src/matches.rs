//! The answer to a query, which is computed as it is asked for.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use atomlane_core::table_backend::{Column, NONE};
use atomlane_core::{AtomId, Buffer, Result};

use crate::Variable;
use crate::formula::{Vars, set_of};
use crate::join::{Bindings, Join, Plan};
use crate::planner::{Effort, Planner};
use crate::trie::Ops;

/// A planned query. Each way of reading it runs the join again, and gives the same rows in the
/// same order. It holds no lock on its table.
#[derive(Clone)]
pub struct Matches {
    ops: Ops,
    plans: Vec<Arc<Plan>>,
    variables: Arc<[Variable]>,
    limit: u64,
    planning: Duration,
    effort: Effort,
}

/// Rows on the device, as columns of ids.
#[derive(Clone, Debug)]
pub struct Rows {
    len: usize,
    columns: Vec<Buffer<AtomId>>,
    unbound: Vars,
}

/// What a query's plan is, and what each step of it did. It prints as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The time to plan, which includes building indexes and thinning relations.
    pub planning: Duration,
    /// The indexes that were built, and are kept for later queries.
    pub indexes_built: usize,
    /// The clauses that had no index, and were answered from incoming sets instead.
    pub walks: usize,
    /// The steps of each alternative that can have rows.
    pub branches: Vec<Vec<StepReport>>,
}

/// The binding of one variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepReport {
    /// The variable's name.
    pub variable: String,
    /// The number of relations that it is in.
    pub relations: usize,
    /// The number of filters that are decided once it is bound.
    pub filters: usize,
    /// The values that were tried.
    pub candidates: u64,
    /// The rows that passed.
    pub rows: u64,
    /// Its time.
    pub time: Duration,
}

impl Matches {
    pub(crate) fn new(
        planner: &Planner,
        plans: Vec<Arc<Plan>>,
        variables: Arc<[Variable]>,
        planning: Duration,
    ) -> Self {
        let (ops, effort) = (planner.ops.clone(), planner.effort);
        Self { ops, plans, variables, limit: u64::MAX, planning, effort }
    }

    /// The variables that are its columns.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Only its first rows. The join stops soon after it has them.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: self.limit.min(rows), ..self }
    }

    /// The number of its rows. Counting builds no more of them than it must.
    pub fn count(&self) -> Result<u64> {
        self.bindings(0).map(|rows| Ok(rows?.len as u64)).sum()
    }

    /// Its rows, in chunks of bounded size. An unbound variable's column is all [`AtomId::NONE`].
    pub fn chunks(&self) -> impl Iterator<Item = Result<Rows>> + Send + use<> {
        let (ops, width) = (self.ops.clone(), self.variables.len());
        self.bindings(set_of(0..width)).map(move |rows| {
            let Bindings { len, values, .. } = rows?;
            let unbound = set_of((0..width).filter(|&var| values[var].is_none()));
            let column = |bound: Option<Column>| {
                bound.map_or_else(|| ops.repeated(NONE, len), |column| column.slice(..len))
            };
            let columns = values.into_iter().take(width).map(column).collect::<Result<Vec<_>>>()?;
            Ok(Rows { unbound, ..Rows::new(len, &columns)? })
        })
    }

    /// All of its rows at once, which must fit on the device.
    pub fn rows(&self) -> Result<Rows> {
        let chunks = self.chunks().collect::<Result<Vec<_>>>()?;
        let tables = chunks.iter().map(Rows::words).collect::<Result<Vec<_>>>()?;
        Rows::new(
            chunks.iter().map(Rows::len).sum(),
            &self.ops.stack(&tables, self.variables.len())?,
        )
    }

    /// Lists all rows, whatever the limit, and reports on each step.
    pub fn explain(&self) -> Result<Explanation> {
        let explain = |plan: &Arc<Plan>| {
            let mut join =
                Join::new(&self.ops, plan.clone(), set_of(0..self.variables.len()), u64::MAX)?;
            join.is_timed = true;
            while join.next_rows()?.is_some() {}
            let reports = plan.steps.iter().zip(join.tallies).map(|(step, tally)| StepReport {
                variable: self.variables[step.var].name().to_owned(),
                relations: step.sides.len(),
                filters: step.checks.len(),
                candidates: tally.candidates,
                rows: tally.rows,
                time: tally.time,
            });
            Ok(reports.collect())
        };
        Ok(Explanation {
            planning: self.planning,
            indexes_built: self.effort.indexes_built,
            walks: self.effort.walks,
            branches: self.plans.iter().map(explain).collect::<Result<_>>()?,
        })
    }

    pub(crate) fn ops(&self) -> &Ops {
        &self.ops
    }

    /// The rows of each plan in turn. Columns may be longer than the last rows, which the limit cuts.
    fn bindings(&self, wanted: Vars) -> impl Iterator<Item = Result<Bindings>> + Send + use<> {
        let (ops, mut plans, mut left) =
            (self.ops.clone(), self.plans.clone().into_iter(), self.limit);
        let mut running: Option<Join> = None;
        let mut next = move |left: u64| loop {
            if let Some(rows) = running.as_mut().map(Join::next_rows).transpose()?.flatten() {
                return Ok(Some(rows));
            }
            let Some(plan) = plans.next() else { return Ok(None) };
            running = Some(Join::new(&ops, plan, wanted, left)?);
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

impl Rows {
    pub(crate) fn new(len: usize, columns: &[Column]) -> Result<Self> {
        Ok(Self {
            len,
            columns: columns.iter().map(|column| column.cast()).collect::<Result<_>>()?,
            unbound: 0,
        })
    }

    /// Whether a variable is bound in one of [`Matches::chunks`], where that holds for all rows or none.
    pub(crate) fn is_bound(&self, var: usize) -> bool {
        self.unbound >> var & 1 == 0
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

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        let Self { planning, indexes_built, walks, .. } = self;
        write!(f, "planned in {:.3} ms", milliseconds(*planning))?;
        write!(f, "; indexes built: {indexes_built}, walks of incoming sets: {walks}")?;
        if self.branches.is_empty() {
            f.write_str("\nno row can match, since a clause has none")?;
        }
        for steps in &self.branches {
            let width = steps
                .iter()
                .map(|step| step.variable.chars().count())
                .fold("bind".len(), usize::max);
            write!(
                f,
                "\n{:width$}  relations  filters  {:>12}  {:>12}  time (ms)",
                "bind", "candidates", "rows"
            )?;
            for StepReport { variable, relations, filters, candidates, rows, time } in steps {
                write!(
                    f,
                    "\n{variable:width$}  {relations:>9}  {filters:>7}  {candidates:>12}  {rows:>12}  {:>9.3}",
                    milliseconds(*time)
                )?;
            }
        }
        Ok(())
    }
}
