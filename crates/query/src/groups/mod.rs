//! Grouping a query's rows, and aggregates of each group.

mod accumulator;
pub(crate) mod ranking;
mod result;

use std::sync::Arc;

use atomlane_core::columns::backend::Fold;
use atomlane_core::columns::{Column, Comparison, NONE};
use atomlane_core::relations::RowSet;
use atomlane_core::{AtomId, AtomTable, Buffer, Columns, Error, Result, Transaction};
use atomlane_expr::{Expr, at_least, eval, sum};

use self::accumulator::{Accumulator, Lot};
pub use self::result::Groups;
use crate::execute::{Bindings, Execution, Number, Weighed};
use crate::formula::{Input, Var, Vars, set_of};
use crate::operators::Pipeline;
use crate::plan::Planner;
use crate::query::position_among;
use crate::{Query, Reading, Variable};

type Compute = dyn Fn(&[Buffer<f64>]) -> Expr<f64> + Send + Sync;

/// A number for each row of a query. A [`Reading`] converts to one. A row that lacks one of its
/// readings is left out of that aggregate alone, and a reading that is a vector is an error.
#[derive(Clone)]
pub struct Quantity {
    readings: Vec<Reading>,
    compute: Arc<Compute>,
}

/// A query's rows by some of its variables, and what to compute for each group.
///
/// ```
/// # use atomlane_core::{Atom, AtomTable, AtomType, Result};
/// use atomlane_query::{Groups, Query, Reading, Variable, link};
///
/// fn heaviest_kinds(table: &AtomTable, kg: &Atom) -> Result<Groups> {
///     let [x, kind] = &["x", "kind"].map(Variable::new);
///     let query = Query::new([x, kind], link!(AtomType::INHERITANCE, x, kind))?;
///     let groups = query.group_by([kind]).sum(Reading::value(x, kg)).count().run(table)?;
///     groups.top(10, &groups.values()[0])
/// }
/// ```
#[derive(Clone)]
pub struct Grouping {
    query: Query,
    keys: Vec<Variable>,
    aggregates: Vec<Aggregate>,
    among: Option<(Variable, Buffer<AtomId>)>,
}

#[derive(Clone)]
enum Aggregate {
    Count,
    Distinct(Variable),
    Folded(Fold, Quantity),
    Mean(Quantity),
}

/// A branch whose rows are all counted, and what each quantity reads in them.
struct Counted {
    pipeline: Arc<Pipeline>,
    numbers: Vec<Vec<Number>>,
}

impl Quantity {
    /// An expression over some readings.
    pub fn of<const N: usize>(
        readings: [Reading; N],
        expression: impl Fn([Expr<f64>; N]) -> Expr<f64> + Send + Sync + 'static,
    ) -> Self {
        const { assert!(N > 0, "a quantity needs a reading") };
        let compute = move |columns: &[Buffer<f64>]| {
            expression(std::array::from_fn(|at| (&columns[at]).into()))
        };
        Self { readings: readings.into(), compute: Arc::new(compute) }
    }

    /// Its number in some rows, times their weights, with `missing` in the rows that it gives too.
    fn of_rows(
        &self,
        on: &Columns,
        (numbers, rows): (&[Number], &Bindings),
        weights: Option<&Buffer<f64>>,
        missing: f64,
    ) -> Result<(Buffer<f64>, Column)> {
        let (flags, columns) = Number::read_all(numbers, on, rows)?;
        let own = (self.compute)(&columns);
        let computed = eval(weights.map_or(own.clone(), |weights| own * weights))?;
        let computed = match computed.len() {
            len if len == rows.len => computed,
            len => {
                return Err(Error::Invalid(format!(
                    "a quantity gave {len} numbers for {} rows",
                    rows.len
                )));
            }
        };
        let present = flags
            .into_iter()
            .map(Ok)
            .reduce(|a, b| on.compare(&a?, Comparison::Both, &b?))
            .transpose()?;
        let lacking = present.map_or_else(
            || on.positions(0),
            |flags| on.positions_where(&flags, Comparison::Equal, 0),
        )?;
        on.put(&computed, &lacking, &on.repeat(missing, lacking.len())?)?;
        Ok((computed, lacking))
    }
}

impl From<Reading> for Quantity {
    fn from(reading: Reading) -> Self {
        Self::of([reading], |[number]| number)
    }
}

impl Query {
    /// Groups its rows by some variables. With none, all rows are one group.
    pub fn group_by<'a>(&self, variables: impl IntoIterator<Item = &'a Variable>) -> Grouping {
        Grouping {
            query: self.clone(),
            keys: variables.into_iter().cloned().collect(),
            aggregates: Vec::new(),
            among: None,
        }
    }

    /// The distinct bindings of some variables: groups with no aggregate.
    pub fn distinct<'a>(
        &self,
        table: &AtomTable,
        variables: impl IntoIterator<Item = &'a Variable>,
    ) -> Result<Groups> {
        self.group_by(variables).run(table)
    }
}

impl Grouping {
    fn with(mut self, aggregate: Aggregate) -> Self {
        self.aggregates.push(aggregate);
        self
    }

    /// Takes only the rows of [`Query::run_for`], in which a variable is one of some atoms. A second
    /// call replaces the first.
    pub fn among(self, variable: &Variable, atoms: &Buffer<AtomId>) -> Self {
        Self { among: Some((variable.clone(), atoms.clone())), ..self }
    }

    /// Adds a column: the number of each group's rows, which are listed only if they must be.
    pub fn count(self) -> Self {
        self.with(Aggregate::Count)
    }

    /// Adds a column: the number of different atoms that a variable has in each group.
    pub fn count_distinct(self, variable: &Variable) -> Self {
        self.with(Aggregate::Distinct(variable.clone()))
    }

    /// Adds a column of sums, which are the same at every run.
    pub fn sum(self, quantity: impl Into<Quantity>) -> Self {
        self.with(Aggregate::Folded(Fold::Sum, quantity.into()))
    }

    /// Adds a column of means. That of no number is NaN, here and in the next two.
    pub fn mean(self, quantity: impl Into<Quantity>) -> Self {
        self.with(Aggregate::Mean(quantity.into()))
    }

    /// Adds a column of least numbers.
    pub fn least(self, quantity: impl Into<Quantity>) -> Self {
        self.with(Aggregate::Folded(Fold::Least, quantity.into()))
    }

    /// Adds a column of greatest numbers.
    pub fn greatest(self, quantity: impl Into<Quantity>) -> Self {
        self.with(Aggregate::Folded(Fold::Greatest, quantity.into()))
    }

    fn quantities(&self) -> impl Iterator<Item = &Quantity> {
        self.aggregates.iter().filter_map(|aggregate| match aggregate {
            Aggregate::Folded(_, quantity) | Aggregate::Mean(quantity) => Some(quantity),
            _ => None,
        })
    }

    /// Computes the groups of the table as it is now, in the order of their atoms' ids. Memory grows
    /// with the groups, and with the pairs that are counted as distinct, but not with the rows.
    pub fn run(&self, table: &AtomTable) -> Result<Groups> {
        let (on, mut query) = (table.columns(), self.query.clone());
        let place = |variable| position_among(self.query.variables(), variable);
        let keys = self.keys.iter().map(place).collect::<Result<Vec<_>>>()?;
        let key_set = set_of(keys.iter().copied());
        if key_set.count_ones() as usize != keys.len() {
            return Err(Error::Invalid("a variable is grouped by twice".to_owned()));
        }
        let inputs = self.quantities().map(|quantity| query.inputs(quantity.readings.clone()));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let read = inputs.iter().flatten().fold(0, |vars, input| vars | input.tree.vars());
        query.check_bound(read)?;

        // Each is the variables of a set of rows, and the joins that fill it.
        let mut sets = Vec::new();
        for aggregate in &self.aggregates {
            if let Aggregate::Distinct(variable) = aggregate {
                let var = place(variable)?;
                query.check_bound(key_set | 1 << var)?;
                sets.push(Vec::from_iter(
                    keys.iter().copied().chain((!keys.contains(&var)).then_some(var)),
                ));
            }
        }
        let is_set =
            self.aggregates.is_empty() && !keys.is_empty() && query.check_bound(key_set).is_ok();
        let is_counted = !is_set && (sets.is_empty() || sets.len() < self.aggregates.len());
        sets.extend(is_set.then(|| keys.clone()));
        let held = self
            .among
            .as_ref()
            .map(|(variable, atoms)| query.held(table, variable, atoms))
            .transpose()?;
        let held = held.as_ref().map(|(var, ids)| (*var, ids));
        let (counted, joins) = table.transaction(|table| {
            held.map_or(Ok(()), |(_, ids)| table.refuse_removed(ids))?;
            query.introduce(table, held.map(|(var, _)| var))?;
            let counted =
                is_counted.then(|| plan_counted(&query, table, held, key_set | read, &inputs));
            let joins = sets
                .iter()
                .map(|vars| plan_distinct(&query, table, held, set_of(vars.iter().copied())));
            Ok((counted.transpose()?, joins.collect::<Result<Vec<_>>>()?))
        })?;

        let (mut groups, most_rows) = counted
            .map(|counted| self.fold(on, &keys, key_set | read, &counted))
            .transpose()?
            .unzip();
        let mut distinct_counts = Vec::new();
        for (vars, pipelines) in sets.iter().zip(joins) {
            let lot = count_distinct(on, vars, keys.len(), pipelines)?;
            distinct_counts.extend(lot.numbers.clone());
            groups.get_or_insert(Lot { numbers: Vec::new(), ..lot });
        }
        let Lot { keys: mut columns, numbers } =
            groups.expect("rows are either counted or put in a set");
        let (mut folded, mut distinct_counts) =
            (numbers.into_iter().flatten(), distinct_counts.into_iter().flatten());
        let mut next = || folded.next().expect("each aggregate was folded");
        let value = |aggregate: &Aggregate| match aggregate {
            Aggregate::Count => exact(next(), most_rows.unwrap_or_default()),
            Aggregate::Distinct(_) => Ok(distinct_counts.next().expect("each was counted")),
            Aggregate::Folded(..) => Ok(next()),
            Aggregate::Mean(_) => eval(&next() / &next()),
        };
        let values = self.aggregates.iter().map(value).collect::<Result<_>>()?;
        let len = columns[0].len();
        columns.truncate(keys.len());
        let variables = Vec::from_iter(keys.iter().map(|&var| self.query.variables()[var].clone()));
        let columns = crate::matches::as_ids(&variables, columns)?;
        Groups::new(on, variables.into(), len, &columns, values)
    }

    /// All aggregates but the distinct counts. A mean is two: a sum and a count. With them
    /// comes a bound on the number of rows.
    fn fold(
        &self,
        on: &Columns,
        keys: &[Var],
        wanted: Vars,
        counted: &[Counted],
    ) -> Result<(Lot, f64)> {
        let folds = self.aggregates.iter().flat_map(|aggregate| match aggregate {
            Aggregate::Count => vec![Fold::Sum],
            Aggregate::Distinct(_) => Vec::new(),
            Aggregate::Folded(fold, _) => vec![*fold],
            Aggregate::Mean(_) => vec![Fold::Sum; 2],
        });
        let mut accumulator = Accumulator::new(on, keys.len(), folds.collect());
        let mut most_rows = 0.0;
        for Counted { pipeline, numbers } in counted {
            let mut weighed = Weighed::new(on, pipeline, wanted)?;
            while let Some((rows, weights)) = weighed.next_rows()? {
                let key = |var: &Var| {
                    rows.values[*var].clone().map_or_else(|| on.repeat(NONE, rows.len), Ok)
                };
                let (keys, mut read) =
                    (keys.iter().map(key).collect::<Result<_>>()?, numbers.iter());
                let mut next = || (&read.next().expect("each quantity was planned")[..], &rows);
                let mut numbers = Vec::new();
                for aggregate in &self.aggregates {
                    match aggregate {
                        Aggregate::Count => numbers.push(weights.clone()),
                        Aggregate::Distinct(_) => {}
                        Aggregate::Folded(Fold::Sum, quantity) => {
                            numbers
                                .push(Some(quantity.of_rows(on, next(), weights.as_ref(), 0.0)?.0));
                        }
                        Aggregate::Folded(_, quantity) => {
                            numbers.push(Some(quantity.of_rows(on, next(), None, f64::NAN)?.0))
                        }
                        Aggregate::Mean(quantity) => {
                            let (terms, lacking) =
                                quantity.of_rows(on, next(), weights.as_ref(), 0.0)?;
                            let counts = weights.as_ref().map_or_else(
                                || on.repeat(1.0, rows.len),
                                |weights| on.copy(weights),
                            )?;
                            on.put(&counts, &lacking, &on.repeat(0.0, lacking.len())?)?;
                            numbers.extend([Some(terms), Some(counts)]);
                        }
                    }
                }
                accumulator.add(rows.len, Lot { keys, numbers })?;
            }
            most_rows += weighed.most_weight;
        }
        Ok((accumulator.finish()?, most_rows))
    }
}

/// Refuses counts that an `f64` may have rounded. None is above `bound`.
fn exact(counts: Buffer<f64>, bound: f64) -> Result<Buffer<f64>> {
    const MOST: usize = 1 << f64::MANTISSA_DIGITS;
    // A device that cannot add has only counted rows that it listed.
    if bound >= MOST as f64
        && counts.device().info().f64
        && eval(sum(at_least(&counts, MOST as f64)))?.get(0)? > 0.0
    {
        return Err(Error::limit("the number of rows in a group", MOST - 1));
    }
    Ok(counts)
}

fn plan_counted(
    query: &Query,
    table: &mut Transaction,
    held: Option<(Var, &Column)>,
    wanted: Vars,
    inputs: &[Vec<Input>],
) -> Result<Vec<Counted>> {
    let terms = query.terms(table)?;
    let (mut planner, mut counted) = (Planner::new(table, &terms), Vec::new());
    for branch in query.disjoint_branches() {
        if let Some(pipeline) = planner.plan_counted(&branch, planner.holding(held)?, wanted)? {
            let numbers =
                inputs.iter().map(|inputs| planner.numbers(inputs, true, &pipeline.scans));
            counted.push(Counted { numbers: numbers.collect::<Result<_>>()?, pipeline });
        }
    }
    Ok(counted)
}

fn plan_distinct(
    query: &Query,
    table: &mut Transaction,
    held: Option<(Var, &Column)>,
    wanted: Vars,
) -> Result<Vec<Arc<Pipeline>>> {
    let terms = query.terms(table)?;
    let (mut planner, mut plans) = (Planner::new(table, &terms), Vec::new());
    for branch in &query.branches {
        plans.extend(planner.plan(branch, planner.holding(held)?, wanted)?);
    }
    Ok(plans)
}

/// The number of distinct bindings of `vars` for each binding of the first so many.
fn count_distinct(
    on: &Columns,
    vars: &[Var],
    keys: usize,
    pipelines: Vec<Arc<Pipeline>>,
) -> Result<Lot> {
    let mut set = RowSet::new(on, vars.len());
    for pipeline in pipelines {
        Execution::of_all(on, pipeline, set_of(vars.iter().copied())).drain_into(
            &mut set,
            vars,
            &mut |_| Ok(()),
        )?;
    }
    let (len, mut rows, mut accumulator) =
        (set.len(), set.into_rows()?, Accumulator::new(on, keys, vec![Fold::Sum]));
    rows.truncate(keys);
    accumulator.add(len, Lot { keys: rows, numbers: vec![None] })?;
    accumulator.finish()
}
