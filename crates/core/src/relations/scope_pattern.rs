//! Matching a scope that has some of a query's variables in it.

use std::collections::HashMap;

use super::reader::Reader;
use super::{MAX_ARRANGEMENTS, sorted_heads};
use crate::atoms::backend::Record;
use crate::columns::Column;
use crate::scopes::{Binder, free_variables, is_variable, substitute, with_stack};
use crate::{Atom, AtomId, AtomType, Batch, Error, Result};

/// A scope, and those of its free variables that a query binds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopePattern {
    /// The scope.
    pub scope: Atom,
    /// Those `VariableNode`s.
    pub variables: Vec<Atom>,
}

/// What each of the variables is bound to so far.
type Way<'a> = Vec<Option<&'a Atom>>;

/// Each name that is bound around a part of the pattern, innermost last, with its stored twin.
type Renaming = [(Atom, Atom)];

impl ScopePattern {
    /// The scope with atoms in place of the variables.
    pub fn instance(&self, values: impl IntoIterator<Item = Atom>) -> Result<Atom> {
        substitute(&self.scope, &HashMap::from_iter(self.variables.iter().cloned().zip(values)))
    }

    /// The position among some atoms of each match, and a column for each variable.
    pub(super) fn rows(&self, table: &mut Reader, atoms: &Column) -> Result<(Column, Vec<Column>)> {
        let (heads, ids) =
            (table.backend.heads(atoms)?.to_vec()?, atoms.cast::<AtomId>()?.to_vec()?);
        let own = Record::head_for(self.scope.atom_type());
        let positions = Vec::from_iter((0..ids.len()).filter(|&at| heads[at] == own));
        let scopes = table.trees(&Vec::from_iter(positions.iter().map(|&at| ids[at])))?;
        let (mut rows, mut batch, mut values) = (Vec::new(), Batch::new(), Vec::new());
        for (position, scope) in positions.into_iter().zip(&scopes) {
            for way in self.bindings(scope)? {
                rows.push(position as u32);
                values.push(
                    way.into_iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?,
                );
            }
        }
        let (found, device) = (table.find(&batch)?, table.columns.device());
        let column = |at: usize| {
            let ids = values.iter().map(|row| found.get(row[at]).unwrap_or(AtomId::NONE).0);
            device.upload(&Vec::from_iter(ids))
        };
        Ok((device.upload(&rows)?, (0..self.variables.len()).map(column).collect::<Result<_>>()?))
    }

    /// Each way to bind the variables so that it is a stored atom, up to bound names.
    fn bindings<'a>(&self, stored: &'a Atom) -> Result<Vec<Vec<&'a Atom>>> {
        let ways = self.extend(vec![vec![None; self.variables.len()]], &self.scope, stored, &[])?;
        Ok(ways.into_iter().filter_map(|way| way.into_iter().collect()).collect())
    }

    fn extend<'a>(
        &self,
        mut ways: Vec<Way<'a>>,
        pattern: &Atom,
        stored: &'a Atom,
        renaming: &Renaming,
    ) -> Result<Vec<Way<'a>>> {
        if pattern.children().is_empty() {
            let own = renaming.iter().rposition(|(own, _)| own == pattern);
            match self.variables.iter().position(|variable| variable == pattern) {
                Some(at) if own.is_none() => {
                    ways.retain_mut(|way| *way[at].get_or_insert(stored) == stored);
                }
                _ => {
                    let is_twin = |(_, twin): &(_, Atom)| is_variable(stored) && twin == stored;
                    let twin = renaming.iter().rposition(is_twin);
                    ways.retain(|_| own == twin && (own.is_some() || pattern == stored));
                }
            }
            return Ok(ways);
        }
        if pattern.atom_type() != stored.atom_type() || ways.is_empty() {
            return Ok(Vec::new());
        }
        let (Some(own), Some(other)) = (Binder::of(pattern), Binder::of(stored)) else {
            return match pattern.atom_type().is_unordered() {
                true => self.arrange(ways, pattern.children(), stored.children(), renaming),
                false => self.zip(ways, pattern.children(), stored.children(), renaming),
            };
        };
        if !own.is_ordered() {
            return Err(Error::Unsupported(
                "a VariableSet in a scope that holds a query's variable is not supported"
                    .to_owned(),
            ));
        }
        let (names, twins) = (own.in_order(), other.in_order());
        let mut inside = renaming.to_vec();
        let is_alike =
            other.is_ordered() && own.lambda == other.lambda && names.len() == twins.len();
        for (name, twin) in names.into_iter().zip(twins) {
            ways.retain(|_| name.types == twin.types);
            inside.push((name.variable, twin.variable));
        }
        ways.retain(|_| is_alike);
        for (own, other) in own.body_runs.into_iter().zip(other.body_runs) {
            ways = self.zip(ways, own, other, &inside)?;
        }
        self.zip(ways, own.arguments, other.arguments, renaming)
    }

    fn zip<'a>(
        &self,
        mut ways: Vec<Way<'a>>,
        patterns: &[Atom],
        stored: &'a [Atom],
        renaming: &Renaming,
    ) -> Result<Vec<Way<'a>>> {
        ways.retain(|_| patterns.len() == stored.len());
        for (pattern, stored) in patterns.iter().zip(stored) {
            ways = with_stack(|| self.extend(ways, pattern, stored, renaming))?;
        }
        Ok(ways)
    }

    fn arrange<'a>(
        &self,
        mut ways: Vec<Way<'a>>,
        patterns: &[Atom],
        stored: &'a [Atom],
        renaming: &Renaming,
    ) -> Result<Vec<Way<'a>>> {
        ways.retain(|_| patterns.len() == stored.len());
        let mut partial: Vec<_> =
            ways.into_iter().map(|way| (way, Vec::from_iter(stored))).collect();
        for pattern in patterns {
            for (way, left) in std::mem::take(&mut partial) {
                for at in (0..left.len()).filter(|&at| at == 0 || left[at] != left[at - 1]) {
                    let ways = vec![way.clone()];
                    for longer in with_stack(|| self.extend(ways, pattern, left[at], renaming))? {
                        partial.push((longer, [&left[..at], &left[at + 1..]].concat()));
                    }
                }
                if partial.len() > MAX_ARRANGEMENTS {
                    let what = "the number of ways in which an unordered link matches";
                    return Err(Error::limit(what, MAX_ARRANGEMENTS));
                }
            }
        }
        Ok(partial.into_iter().map(|(way, _)| way).collect())
    }
}

/// The positions of the atoms that have no free variable, unless that is all of them.
pub(super) fn closed(table: &mut Reader, atoms: &Column) -> Result<Option<Column>> {
    if table.with_heads(&sorted_heads([AtomType::VARIABLE, AtomType::GLOB]), 0)?.is_empty() {
        return Ok(None);
    }
    let atoms = table.trees(&atoms.cast::<AtomId>()?.to_vec()?)?;
    let kept = (0..).zip(&atoms).filter(|(_, atom)| free_variables(atom).is_empty());
    table.columns.device().upload(&Vec::from_iter(kept.map(|(position, _)| position))).map(Some)
}
