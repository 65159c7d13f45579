//! Groups on the device, and what can be done with them there.

use std::sync::Arc;

use atomlane_core::columns::Column;
use atomlane_core::{Atom, AtomId, AtomTable, Buffer, Columns, Error, Result, Transaction};
use atomlane_expr::{Expr, eval_on, flags};

use super::ranking::{least, least_of_each};
use crate::query::position_among;
use crate::{Term, Variable};

/// A row for each group: its atoms, and its aggregates. Each method that takes an expression wants
/// a number for each row, such as one made of [`values`](Self::values).
#[derive(Clone)]
pub struct Groups {
    on: Columns,
    variables: Arc<[Variable]>,
    len: usize,
    keys: Vec<Buffer<AtomId>>,
    values: Vec<Buffer<f64>>,
}

impl Groups {
    pub(super) fn new(
        on: &Columns,
        variables: Arc<[Variable]>,
        len: usize,
        keys: &[Column],
        values: Vec<Buffer<f64>>,
    ) -> Result<Self> {
        let keys = keys.iter().map(|key| key.cast()).collect::<Result<_>>()?;
        Ok(Self { on: on.clone(), variables, len, keys, values })
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The variables that were grouped by.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// A column for each of those. One that is unbound has [`AtomId::NONE`].
    pub fn keys(&self) -> &[Buffer<AtomId>] {
        &self.keys
    }

    /// A column for each aggregate, in the order that they were asked for.
    pub fn values(&self) -> &[Buffer<f64>] {
        &self.values
    }

    /// Copies the groups to the host.
    pub fn to_vecs(&self) -> Result<Vec<(Vec<AtomId>, Vec<f64>)>> {
        let keys = self.keys.iter().map(Buffer::to_vec).collect::<Result<Vec<_>>>()?;
        let values = self.values.iter().map(Buffer::to_vec).collect::<Result<Vec<_>>>()?;
        let row = |row| {
            (keys.iter().map(|own| own[row]).collect(), values.iter().map(|own| own[row]).collect())
        };
        Ok((0..self.len).map(row).collect())
    }

    fn numbers(&self, expression: impl Into<Expr<f64>>) -> Result<Buffer<f64>> {
        let numbers = eval_on(self.on.device(), expression)?;
        if numbers.len() != self.len {
            return Err(Error::Invalid(format!(
                "{} numbers do not make one for each of {} groups",
                numbers.len(),
                self.len
            )));
        }
        Ok(numbers)
    }

    fn at(&self, rows: &Column) -> Result<Self> {
        let keys = self.keys.iter().map(|own| self.on.gather(own, rows)).collect::<Result<_>>()?;
        let values =
            self.values.iter().map(|own| self.on.gather(own, rows)).collect::<Result<_>>()?;
        Ok(Self { len: rows.len(), keys, values, ..self.clone() })
    }

    /// The same with one more column of values.
    pub fn with(&self, values: impl Into<Expr<f64>>) -> Result<Self> {
        Ok(Self { values: [&self.values[..], &[self.numbers(values)?]].concat(), ..self.clone() })
    }

    /// Those for which a condition is not 0.
    pub fn having(&self, condition: impl Into<Expr<f64>>) -> Result<Self> {
        self.at(&self.on.nonzero(&flags(self.numbers(condition)?)?)?)
    }

    /// All, from the least number to the greatest. NaN comes last and ties keep their order, here
    /// and in the next two.
    pub fn ordered_by(&self, numbers: impl Into<Expr<f64>>) -> Result<Self> {
        self.at(&least(&self.on, &self.numbers(numbers)?, usize::MAX)?)
    }

    /// Those with the `most` greatest numbers, the greatest first. It sorts few of the others.
    pub fn top(&self, most: usize, numbers: impl Into<Expr<f64>>) -> Result<Self> {
        self.at(&least(&self.on, &self.numbers(-numbers.into())?, most)?)
    }

    /// The same for each atom that one of its variables has, in the order of those.
    pub fn top_of_each(
        &self,
        variable: &Variable,
        most: usize,
        numbers: impl Into<Expr<f64>>,
    ) -> Result<Self> {
        let keys = self.keys[position_among(&self.variables, variable)?].cast()?;
        self.at(&least_of_each(&self.on, &keys, &self.numbers(-numbers.into())?, most)?)
    }

    /// Gives each group's number, as a value under a key, to the atom that a term of its variables
    /// is. It first adds any of those atoms that is missing, and they stay if setting the values fails.
    /// It gives those atoms.
    pub fn store(
        &self,
        table: &AtomTable,
        holder: impl Into<Term>,
        key: &Atom,
        numbers: impl Into<Expr<f64>>,
    ) -> Result<Buffer<AtomId>> {
        let numbers = self.numbers(numbers)?;
        if self.is_empty() {
            return table.device().allocate(0);
        }
        let atoms = table.transaction(|table| self.atoms(table, &holder.into()))?;
        table.scatter(key, &atoms, &numbers).map(|()| atoms)
    }

    fn atoms(&self, table: &mut Transaction, term: &Term) -> Result<Buffer<AtomId>> {
        match term {
            Term::Variable(variable) => {
                Ok(self.keys[position_among(&self.variables, variable)?].clone())
            }
            Term::Atom(atom) => {
                self.on.repeat(crate::rules::add(vec![atom.clone()], table)?[0], self.len)
            }
            Term::Link(link, terms) if terms.is_empty() => {
                self.atoms(table, &Atom::link(*link, [])?.into())
            }
            Term::Link(link, terms) => {
                let children =
                    terms.iter().map(|term| self.atoms(table, term)).collect::<Result<Vec<_>>>()?;
                table.add_links(*link, &Vec::from_iter(&children))
            }
            Term::Any(_) | Term::Choice(_) | Term::Scope(..) => Err(Error::Unsupported(
                "a Choice or a scope cannot hold a group's value".to_owned(),
            )),
        }
    }
}
