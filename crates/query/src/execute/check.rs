//! Filters, decided for many joined rows at once.

use std::sync::Arc;

use atomlane_core::columns::{Column, Comparison, NONE};
use atomlane_core::relations::{Readings, RowSet, Trie};
use atomlane_core::{Buffer, Columns, Error, Result};

use super::{Bindings, Execution};
use crate::Test;
use crate::formula::{Var, set_of};
use crate::operators::Pipeline;

/// A search first tries so few of each row's candidates, and only the rows that are left try more.
const TRIES: [Option<u32>; 3] = [Some(4), Some(256), None];

/// A filter with all that it needs of the table, so that it can run without it.
#[derive(Clone)]
pub enum Check {
    Always(bool),
    Same(Var, Subject),
    /// One of the runs has a row that starts with the values of these variables.
    Starts(Vec<Trie>, Vec<Var>),
    /// The pipeline has a row when it is given the values of its variables.
    Search(Arc<Pipeline>),
    Defined(Vec<Number>),
    Test(Test, Vec<Number>),
    Not(Box<Check>),
    All(Vec<Check>),
    Any(Vec<Check>),
}

/// An atom for each row, or `NONE`.
#[derive(Clone)]
pub enum Subject {
    Constant(u32),
    Variable(Var),
    /// The last column of the trie's row that starts with the values of these variables.
    Link(Trie, Vec<Var>),
}

/// A number for each row that has one.
#[derive(Clone)]
pub enum Number {
    Constant(f64),
    Read {
        of: Subject,
        among: Box<Readings>,
        /// Whether an atom that is not among those reads as NaN, and does not fail its row.
        is_total: bool,
    },
}

impl Check {
    /// That all of some checks pass, or that any does, without those that make no difference.
    pub fn combined(mut checks: Vec<Self>, needs_all: bool) -> Self {
        checks.retain(|check| !matches!(check, Self::Always(holds) if *holds == needs_all));
        match checks.len() {
            0 => Self::Always(needs_all),
            1 => checks.remove(0),
            _ if needs_all => Self::All(checks),
            _ => Self::Any(checks),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Always(holds) => Self::Always(!holds),
            Self::Not(check) => *check,
            check => Self::Not(check.into()),
        }
    }

    /// A flag for each row that passes.
    pub fn flags(&self, on: &Columns, rows: &Bindings) -> Result<Column> {
        let fold = |flags: Vec<Column>, how| {
            let combined = flags.into_iter().map(Ok).reduce(|a, b| on.compare(&a?, how, &b?));
            combined.unwrap_or_else(|| on.repeat((how == Comparison::Both).into(), rows.len))
        };
        let each = |checks: &[Self]| {
            checks.iter().map(|check| check.flags(on, rows)).collect::<Result<_>>()
        };
        match self {
            Self::Always(holds) => on.repeat((*holds).into(), rows.len),
            Self::Same(var, Subject::Constant(id)) => {
                on.compare(rows.column(*var), Comparison::Equal, *id)
            }
            Self::Same(var, other) => {
                on.compare(rows.column(*var), Comparison::Equal, &other.ids(on, rows)?)
            }
            Self::Starts(runs, vars) => {
                let starts = |run: &Trie| match run.descend(on, &rows.columns(vars))? {
                    Some(positions) => on.is_found(&positions),
                    None => Self::Always(!run.is_empty()).flags(on, rows),
                };
                fold(runs.iter().map(starts).collect::<Result<_>>()?, Comparison::Either)
            }
            Self::Search(pipeline) => search(on, pipeline, rows)?.flags(on, rows),
            Self::Not(check) => on.compare(&check.flags(on, rows)?, Comparison::Equal, 0),
            Self::All(checks) => fold(each(checks)?, Comparison::Both),
            Self::Any(checks) => fold(each(checks)?, Comparison::Either),
            Self::Defined(numbers) | Self::Test(_, numbers) => {
                let (mut flags, columns) = Number::read_all(numbers, on, rows)?;
                if let Self::Test(test, _) = self {
                    flags.push(decide(test, &columns, on, rows.len)?);
                }
                fold(flags, Comparison::Both)
            }
        }
    }
}

fn decide(test: &Test, numbers: &[Buffer<f64>], on: &Columns, rows: usize) -> Result<Column> {
    let flags = (test.decide)(numbers)?;
    // With no readings, one flag decides for all.
    if numbers.is_empty() && flags.len() == 1 {
        return on.repeat(flags.get(0)?, rows);
    }
    if flags.len() != rows {
        return Err(Error::Invalid(format!("a test gave {} flags for {rows} rows", flags.len())));
    }
    // A copy is on the right device.
    on.copy(&flags)
}

/// What a [`Check::Search`] comes to for some rows. One match is enough, and a row that has a hub's
/// worth of them is likely to meet one at once.
fn search(on: &Columns, pipeline: &Arc<Pipeline>, rows: &Bindings) -> Result<Check> {
    let vars = &pipeline.given;
    let (mut asked, mut found) = (on.distinct_rows(rows.columns(vars))?, Vec::new());
    for most in TRIES {
        let mut execution =
            Execution::new(on, pipeline.clone(), set_of(vars.iter().copied()), u64::MAX);
        execution.most_candidates = most;
        execution.start(asked.clone());
        let matched = found.push_mut(execution.projection(vars)?);
        let Some(positions) = matched.descend(on, &asked)?.filter(|_| execution.has_skipped) else {
            break;
        };
        asked = on.keep(asked, on.filter(&positions, Comparison::Equal, NONE)?)?;
    }
    Ok(Check::Starts(found, vars.clone()))
}

impl Execution {
    /// The values that some variables, at least one, have in its rows.
    pub fn projection(&mut self, vars: &[Var]) -> Result<Trie> {
        let mut set = RowSet::new(&self.on, vars.len());
        self.drain_into(&mut set, vars, &mut |_| Ok(()))?;
        Trie::of_rows(&self.on, set.into_rows()?)
    }
}

impl Number {
    /// A column of each of some numbers, and flags for the rows that have each that can be missing.
    pub fn read_all(
        numbers: &[Self],
        on: &Columns,
        rows: &Bindings,
    ) -> Result<(Vec<Column>, Vec<Buffer<f64>>)> {
        let (mut flags, mut columns) = (Vec::new(), Vec::new());
        for number in numbers {
            columns.push(match number {
                Self::Constant(number) => on.repeat(*number, rows.len)?,
                Self::Read { of, among, is_total } => {
                    let (is_found, numbers) = among.read(on, &of.ids(on, rows)?)?;
                    flags.extend((!is_total).then_some(is_found));
                    numbers
                }
            });
        }
        Ok((flags, columns))
    }
}

impl Subject {
    pub fn ids(&self, on: &Columns, rows: &Bindings) -> Result<Column> {
        match self {
            Self::Constant(id) => on.repeat(*id, rows.len),
            Self::Variable(var) => Ok(rows.column(*var).clone()),
            Self::Link(trie, vars) => {
                let parents = trie.descend(on, &rows.columns(vars))?;
                trie.only_children(on, &parents.expect("a link that is no constant has a variable"))
            }
        }
    }
}
