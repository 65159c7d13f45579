//! Finding a clause's matches by climbing the table's incoming sets from a few atoms in it.
//!
//! A walk costs in step with its answer, where a trie costs in step with the whole shape but then
//! serves every later query. So a shape is walked at first, and indexed once it is asked for again.

use std::ops::Range;

use atomlane_core::Result;
use atomlane_core::table_backend::{Column, Comparison, Inspector, Operand};

use crate::index::Index;
use crate::sample::SIZE;
use crate::shape::Filler;
use crate::trie::Ops;

/// A shape that was wanted once is likely to be wanted many times, so it is indexed when earlier
/// queries have visited one in so many of the table's atoms.
const EAGERNESS: usize = 256;

/// Visiting one in so many of the table's atoms costs no more than finding those of a type.
const SCAN: usize = 64;

/// Sorting ids takes a bit for each atom of the table, which pays if one in so many is among them.
const WORTH_SORTING: usize = 512;

const MOST_VISITS: usize = 1 << 26;

/// An incoming index that lacks up to so many atoms catches up cheaply.
const MOST_UNINDEXED: u32 = 1 << 12;

/// The atoms that walks of one shape have visited.
#[derive(Default)]
pub struct Walks {
    earlier: usize,
    in_this_query: usize,
}

impl Walks {
    pub fn end_query(&mut self) {
        self.earlier += std::mem::take(&mut self.in_this_query);
    }
}

/// Atoms of which each wanted match has one at some place.
pub struct Anchor {
    pub atoms: AnchorAtoms,
    /// The heads of the links around that place, outermost first.
    pub path: Vec<u32>,
}

pub enum AnchorAtoms {
    Constant(u32),
    /// Part of a column, which may have repeats.
    Among(Column, Range<u32>),
}

impl Index {
    /// Some of the atoms that could match, and all that hold one of the anchors; unless building a
    /// trie would be better.
    pub fn walk(
        &mut self,
        table: &mut Inspector,
        ops: &Ops,
        fillers: &[Filler],
        anchors: Vec<Anchor>,
    ) -> Result<Option<Column>> {
        if anchors.is_empty()
            || self.walks.earlier.saturating_mul(EAGERNESS) >= table.end() as usize
            || !self.can_use_incoming_sets(table, ops, fillers, &anchors)?
        {
            return Ok(None);
        }
        let Some((mut atoms, mut path, mut holders)) = self.rarest(table, ops, anchors)? else {
            return Ok(None);
        };
        let mut is_shuffled = atoms.len() > 1;
        while let Some(head) = path.pop() {
            if !self.affords(table, ops, holders)? {
                return Ok(None);
            }
            self.walks.in_this_query += holders;
            atoms = table.incoming(&atoms)?;
            // In the order of their ids, the links and then those above them are read as streams.
            if std::mem::take(&mut is_shuffled) && holders >= table.end() as usize / WORTH_SORTING {
                atoms = ops.distinct(&atoms, 0..atoms.len() as u32, table.end())?;
            }
            // The outermost links are checked when they are matched.
            if !path.is_empty() {
                let kept =
                    ops.filter(&table.heads(&atoms)?, Comparison::Equal, Operand::Constant(head))?;
                atoms = ops.pick_some(&atoms, kept.as_ref())?;
                holders = table.count_incoming(&atoms)? as usize;
            }
        }
        // What its calls cost, however few atoms they are given.
        self.walks.in_this_query += if ops.device.info().is_gpu() { 1 << 18 } else { 1 << 10 };
        Ok(Some(atoms))
    }

    /// Whether the incoming index is ready, or else is as cheap to build as a trie and will be of use.
    fn can_use_incoming_sets(
        &mut self,
        table: &mut Inspector,
        ops: &Ops,
        fillers: &[Filler],
        anchors: &[Anchor],
    ) -> Result<bool> {
        let end = table.end();
        if table.indexed_atoms().is_some_and(|indexed| end - indexed <= MOST_UNINDEXED) {
            return Ok(true);
        }
        let sample = self.sample(table, ops)?;
        let candidates = sample.candidates;
        if candidates < SIZE.max(end as usize / 4) {
            return Ok(false);
        }
        let is_rare = sample.sizes(ops, fillers)?.is_none();
        let is_selective = |anchor: &Anchor| match &anchor.atoms {
            AnchorAtoms::Constant(_) => is_rare,
            AnchorAtoms::Among(_, part) => part.len() <= candidates / SCAN,
        };
        Ok(anchors.iter().any(is_selective))
    }

    /// The atoms and path of the anchor that the fewest links hold, and the number of those.
    fn rarest(
        &mut self,
        table: &mut Inspector,
        ops: &Ops,
        anchors: Vec<Anchor>,
    ) -> Result<Option<(Column, Vec<u32>, usize)>> {
        let mut rarest: Option<(_, _, usize)> = None;
        for Anchor { atoms, path } in anchors {
            let atoms = match atoms {
                AnchorAtoms::Constant(id) => ops.repeated(id, 1)?,
                AnchorAtoms::Among(ids, part) if self.affords(table, ops, 2 * part.len())? => {
                    ops.distinct(&ids, part, table.end())?
                }
                AnchorAtoms::Among(..) => continue,
            };
            let holders = table.count_incoming(&atoms)? as usize;
            if rarest.as_ref().is_none_or(|(.., fewest)| holders < *fewest) {
                rarest = Some((atoms, path, holders));
            }
        }
        Ok(rarest)
    }

    /// Whether this query can visit so many more atoms, and still spend less than a trie would cost.
    fn affords(&mut self, table: &mut Inspector, ops: &Ops, more: usize) -> Result<bool> {
        let visits = self.walks.in_this_query + more;
        Ok(visits <= table.end() as usize / SCAN
            || visits <= MOST_VISITS.min(self.sample(table, ops)?.candidates / 2))
    }
}
