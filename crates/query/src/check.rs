//! Filters, decided for many joined rows at once.

use std::sync::Arc;

use atomlane_core::table_backend::{Column, Comparison, FirstNumbers, Operand};
use atomlane_core::{Buffer, Error, Result};

use crate::Test;
use crate::formula::Var;
use crate::join::{Bindings, Plan};
use crate::negation::search;
use crate::trie::{Ops, Relation};

/// A filter with all that it needs of the table, so that it can run without it.
#[derive(Clone)]
pub enum Check {
    Always(bool),
    Same(Var, Subject),
    /// The relation has a row that starts with the values of these variables.
    Starts(Relation, Vec<Var>),
    /// The plan, which binds these variables first, has a row that starts with their values.
    Search(Arc<Plan>, Vec<Var>),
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
    /// The last column of the relation's row that starts with the values of these variables.
    Link(Relation, Vec<Var>),
}

#[derive(Clone)]
pub struct Number {
    pub of: Subject,
    pub among: FirstNumbers,
    /// Whether an atom that is not among those reads as NaN, and does not fail its row.
    pub is_total: bool,
}

impl Check {
    /// A flag for each row that passes.
    pub fn flags(&self, ops: &Ops, rows: &Bindings) -> Result<Column> {
        let fold = |flags: Vec<Column>, how| {
            let combined = flags
                .into_iter()
                .map(Ok)
                .reduce(|a, b| ops.compare(&a?, how, Operand::Column(&b?)));
            combined.unwrap_or_else(|| ops.repeated((how == Comparison::Both).into(), rows.len))
        };
        let each = |checks: &[Self]| {
            checks.iter().map(|check| check.flags(ops, rows)).collect::<Result<_>>()
        };
        match self {
            Self::Always(holds) => ops.repeated((*holds).into(), rows.len),
            Self::Same(var, Subject::Constant(id)) => {
                ops.compare(rows.column(*var), Comparison::Equal, Operand::Constant(*id))
            }
            Self::Same(var, other) => ops.compare(
                rows.column(*var),
                Comparison::Equal,
                Operand::Column(&other.ids(ops, rows)?),
            ),
            Self::Starts(relation, vars) => {
                match relation.descend(ops, vars.iter().map(|var| rows.column(*var)))? {
                    Some(positions) => ops.is_found(&positions),
                    None => Self::Always(!relation.is_empty()).flags(ops, rows),
                }
            }
            Self::Search(plan, vars) => search(ops, plan, vars, rows)?.flags(ops, rows),
            Self::Not(check) => {
                ops.compare(&check.flags(ops, rows)?, Comparison::Equal, Operand::Constant(0))
            }
            Self::All(checks) => fold(each(checks)?, Comparison::Both),
            Self::Any(checks) => fold(each(checks)?, Comparison::Either),
            Self::Defined(numbers) | Self::Test(_, numbers) => {
                let find =
                    |number: &Number| ops.seek_in(&number.among.atoms, &number.of.ids(ops, rows)?);
                let positions = numbers.iter().map(find).collect::<Result<Vec<_>>>()?;
                let needed = numbers.iter().zip(&positions).filter(|(number, _)| !number.is_total);
                let flags = needed.map(|(_, positions)| ops.is_found(positions));
                let mut flags = flags.collect::<Result<Vec<_>>>()?;
                if let Self::Test(test, _) = self {
                    let read = |(number, positions): (&Number, _)| {
                        ops.gather(&number.among.numbers.cast()?, 2, positions)?.cast()
                    };
                    flags.push(decide(
                        test,
                        &numbers.iter().zip(&positions).map(read).collect::<Result<Vec<_>>>()?,
                        ops,
                        rows.len,
                    )?);
                }
                fold(flags, Comparison::Both)
            }
        }
    }
}

fn decide(test: &Test, numbers: &[Buffer<f64>], ops: &Ops, rows: usize) -> Result<Column> {
    let flags = (test.decide)(numbers)?;
    // With no readings, one flag decides for all.
    if numbers.is_empty() && flags.len() == 1 {
        return ops.repeated(flags.get(0)?, rows);
    }
    if flags.len() != rows {
        return Err(Error::Invalid(format!("a test gave {} flags for {rows} rows", flags.len())));
    }
    // A copy is on the right device, and starts where a kernel can take it.
    let copy = ops.device.allocate(rows)?;
    copy.copy_from(&flags).map(|()| copy)
}

impl Subject {
    fn ids(&self, ops: &Ops, rows: &Bindings) -> Result<Column> {
        match self {
            Self::Constant(id) => ops.repeated(*id, rows.len),
            Self::Variable(var) => Ok(rows.column(*var).clone()),
            Self::Link(relation, vars) => {
                let parents = relation.descend(ops, vars.iter().map(|var| rows.column(*var)))?;
                relation.only_children(
                    ops,
                    &parents.expect("a link that is no constant has a variable"),
                )
            }
        }
    }
}
