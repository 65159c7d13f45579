//! Finding a relation's rows by climbing the table's incoming sets from a few atoms in them.
//!
//! A walk costs in step with its answer, where an index costs in step with the whole shape but then
//! serves every later query. So a shape is walked until that has cost as much as an index.

use super::entry::Entry;
use super::reader::Reader;
use super::sample::SIZE;
use super::shape::Leaf;
use super::{Among, Relation};
use crate::Result;
use crate::columns::{Column, Comparison};

/// Visiting one in so many of the table's atoms costs no more than finding those of a type.
const SCAN: usize = 64;
/// Sorting ids takes a bit for each atom of the table, which pays if one in so many is among them.
const WORTH_SORTING: usize = 512;
const MOST_VISITS: usize = 1 << 26;
/// An incoming index that lacks up to so many atoms catches up cheaply.
const MOST_UNINDEXED: u32 = 1 << 12;

/// The atoms that walks of one shape have visited.
#[derive(Default)]
pub(super) struct Visits {
    earlier: usize,
    in_this_query: usize,
}

impl Visits {
    pub fn end_query(&mut self) {
        self.earlier += std::mem::take(&mut self.in_this_query);
    }
}

/// A place in a shape at which the wanted rows have known atoms.
struct Anchor {
    atoms: Among,
    /// The shape's column, unless the atom is a constant.
    column: Option<usize>,
    /// The heads of the links around that place, outermost first.
    path: Vec<u32>,
}

impl Entry {
    /// Some atoms among which are all the wanted matches, and whether that is all matches; unless
    /// an index would be better.
    pub fn walk(
        &mut self,
        table: &mut Reader,
        relation: &Relation,
        among: &dyn Fn(usize) -> Result<Option<Among>>,
    ) -> Result<Option<(Column, bool)>> {
        let (on, end) = (table.columns, table.end());
        let index_cost = self.sample.as_ref().map_or(end as usize, |sample| sample.candidates);
        if self.visits.earlier > index_cost {
            return Ok(None);
        }
        let anchors = anchors(table, relation, among)?;
        if anchors.is_empty() || !self.can_use_incoming_sets(table, relation, &anchors)? {
            return Ok(None);
        }
        let Some((anchor, mut holders)) = self.rarest(table, anchors)? else { return Ok(None) };
        let Anchor { atoms: (mut atoms, _), column, mut path } = anchor;
        let mut is_shuffled = atoms.len() > 1;
        while let Some(head) = path.pop() {
            if !self.affords(table, holders)? {
                return Ok(None);
            }
            self.visits.in_this_query += holders;
            atoms = table.incoming(&atoms)?;
            // In the order of their ids, the links and then those above them are read as streams.
            if std::mem::take(&mut is_shuffled) && holders >= end as usize / WORTH_SORTING {
                atoms = on.id_set(&atoms, 0..atoms.len() as u32, end)?;
            }
            // The outermost links are checked when they are matched.
            if !path.is_empty() {
                let kept = on.filter(&table.backend.heads(&atoms)?, Comparison::Equal, head)?;
                atoms = on.gather_some(&atoms, kept.as_ref())?;
                holders = table.count_incoming(&atoms)?;
            }
        }
        // What its calls cost, however few atoms they are given.
        self.visits.in_this_query += if on.device().info().is_gpu() { 1 << 14 } else { 1 << 10 };
        Ok(Some((atoms, column.is_none())))
    }

    /// Whether the incoming index is ready, or else is as cheap to build as the shape's and will be of use.
    fn can_use_incoming_sets(
        &mut self,
        table: &mut Reader,
        relation: &Relation,
        anchors: &[Anchor],
    ) -> Result<bool> {
        let end = table.end();
        if table.backend.indexed_atoms().is_some_and(|indexed| end - indexed <= MOST_UNINDEXED) {
            return Ok(true);
        }
        let sample = self.sample(table)?;
        let candidates = sample.candidates;
        if candidates < SIZE.max(end as usize / 4) {
            return Ok(false);
        }
        let is_rare = sample.statistics(table.columns, &relation.constants)?.is_guess;
        for Anchor { atoms: (ids, part), column, .. } in anchors {
            let is_selective = match *column {
                None => is_rare,
                Some(_) if part.len() > candidates / SCAN => false,
                Some(column) => {
                    let atoms = table.columns.id_set(ids, part.clone(), end)?;
                    sample.seldom_has(table.columns, column, &atoms)?
                }
            };
            if is_selective {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The anchor that the fewest links hold, with its atoms as a set, and the number of those links.
    fn rarest(
        &mut self,
        table: &mut Reader,
        anchors: Vec<Anchor>,
    ) -> Result<Option<(Anchor, usize)>> {
        let mut rarest: Option<(_, usize)> = None;
        for mut anchor in anchors {
            let (ids, part) = &mut anchor.atoms;
            if anchor.column.is_some() {
                if !self.affords(table, 2 * part.len())? {
                    continue;
                }
                *ids = table.columns.id_set(ids, part.clone(), table.end())?;
            }
            let holders = table.count_incoming(ids)?;
            if rarest.as_ref().is_none_or(|(_, fewest)| holders < *fewest) {
                rarest = Some((anchor, holders));
            }
        }
        Ok(rarest)
    }

    /// Whether this query can visit so many more atoms, and still spend less than an index would cost.
    fn affords(&mut self, table: &mut Reader, more: usize) -> Result<bool> {
        let visits = self.visits.in_this_query + more;
        Ok(visits <= table.end() as usize / SCAN
            || visits <= MOST_VISITS.min(self.sample(table)?.candidates / 2))
    }
}

fn anchors(
    table: &Reader,
    relation: &Relation,
    among: &dyn Fn(usize) -> Result<Option<Among>>,
) -> Result<Vec<Anchor>> {
    let mut anchors = Vec::new();
    for (leaf, path) in relation.shape.leaves() {
        let (constant, free) = match leaf {
            Leaf::Fixed(id) => (Some(id), None),
            Leaf::Column(at) => {
                (relation.constants[at], relation.free_columns().position(|own| own == at))
            }
        };
        let atoms = match constant {
            Some(id) => Some((table.columns.repeat(id, 1)?, 0..1)),
            None => free.map(among).transpose()?.flatten(),
        };
        let column = free.and_then(|own| relation.free_columns().nth(own));
        anchors.extend(atoms.map(|atoms| Anchor { atoms, column, path }));
    }
    Ok(anchors)
}
