//! `NumberNode`s that are equal though they are different atoms, since zero has two signs.

use std::collections::BTreeSet;

use atomlane_core::{Atom, AtomId, Batch, Result};

use super::{Planner, Source};
use crate::formula::{Tree, Var};

/// The same numbers, with no sign on a zero.
fn unsigned(node: &Atom) -> Result<Atom> {
    Atom::from_numbers(&Vec::from_iter(node.numbers().into_iter().flatten().map(|one| one + 0.0)))
}

impl Planner<'_, '_> {
    /// The rows in which `var` is a [`Tree::Twin`] of a variable or a constant, if there are any.
    pub fn twins(&mut self, var: Var, of: &Tree) -> Result<Option<Source>> {
        let negative_zeros = self.table.negative_zeros()?;
        let constant = if let Tree::Constant(atom) = of { Some(atom) } else { None };
        // Each spelling that could be stored, after the one without signs that it equals.
        let mut spellings = BTreeSet::new();
        for node in negative_zeros.iter().chain(constant) {
            let plain = unsigned(node)?;
            spellings.extend([(plain.clone(), plain.clone()), (plain, node.clone())]);
        }
        if spellings.len() < 2 {
            return Ok(None);
        }
        let (spellings, mut batch) = (Vec::from_iter(spellings), Batch::new());
        spellings.iter().try_for_each(|(_, node)| batch.atom(node).map(drop))?;
        let ids = self.table.find_batch(&batch)?;
        let nodes = Vec::from_iter(spellings.iter().zip(ids.as_slice().iter().copied()));

        let mut rows = BTreeSet::new();
        for equals in nodes.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
            let stored = || equals.iter().map(|(_, id)| *id).filter(|&id| id != AtomId::NONE);
            match constant {
                Some(constant) if equals.iter().all(|((_, node), _)| node != constant) => {}
                Some(_) => rows.extend(stored().map(|id| [id.0, id.0])),
                None => rows.extend(stored().flat_map(|a| stored().map(move |b| [a.0, b.0]))),
            }
        }
        if rows.is_empty() {
            return Ok(None);
        }
        let vars = if let Tree::Variable(other) = of { vec![var, *other] } else { vec![var] };
        let column = |at| self.on.device().upload(&Vec::from_iter(rows.iter().map(|row| row[at])));
        let columns = (0..vars.len()).map(column).collect::<Result<_>>()?;
        Ok(Some(self.computed(&vars, columns)?.0))
    }
}
