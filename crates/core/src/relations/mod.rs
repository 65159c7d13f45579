//! Relations: the rows that match one shape with its constants, and the table's catalogue of them.
//!
//! `(Evaluation (Predicate "edge") (List $x $y))` is a relation of two columns, exactly as
//! `(Arc $x $y)` is. For each shape the catalogue keeps statistics, and indexes that are sorted
//! [`Runs`] with the constants as leading columns. Atoms that arrive become a new run when an index
//! is next used. A removal drops only the indexes that had its atoms, and a changed value reaches
//! only the [`Readings`] of its key.

mod catalogue;
mod entry;
mod matcher;
mod reader;
mod readings;
mod row_set;
mod runs;
mod sample;
mod scope_pattern;
mod shape;
mod spellings;
mod trie;
mod walk;

use std::ops::Range;
use std::slice::from_ref;

pub(crate) use self::catalogue::Catalogue;
use self::entry::Entry;
pub use self::matcher::{MAX_ARRANGEMENTS, MAX_SPLIT_CHILDREN, MAX_SPLITS};
use self::reader::Reader;
pub use self::readings::Readings;
pub use self::row_set::RowSet;
pub use self::runs::Runs;
pub use self::sample::{Spread, Statistics};
pub use self::scope_pattern::ScopePattern;
pub use self::shape::{Domain, Outline, Shape};
pub use self::trie::Trie;
use crate::atoms::backend::Record;
pub use crate::atoms::sequences::{FIRST_SEQUENCE, Part, sequence_type};
use crate::columns::Column;
use crate::{Atom, AtomId, AtomType, Batch, Buffer, Columns, Result, Transaction};

const MOST_CONSTANTS: usize = 1 << 10;

/// The matches of a shape that have some constants. Its columns are the shape's others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Relation {
    /// What its atoms are like.
    pub shape: Shape,
    /// The id in each of the shape's columns that has one.
    pub constants: Vec<Option<u32>>,
}

/// Part of a column that has all the wanted values of one of a relation's, perhaps with repeats.
pub type Among = (Column, Range<u32>);

/// Some of a relation's rows.
pub struct Access {
    /// The rows, with their columns in the order that was asked for.
    pub trie: Trie,
    /// Where they came from.
    pub path: AccessPath,
    /// Whether they are all of them.
    pub is_complete: bool,
}

/// Where a relation's rows came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessPath {
    /// The catalogue had them.
    Kept,
    /// The table's incoming sets.
    Walked,
    /// A new index.
    Built,
}

impl Relation {
    fn free_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.constants.len()).filter(|&column| self.constants[column].is_none())
    }

    /// The shape's columns: the constants, and then the relation's own in some order.
    fn index_order(&self, order: &[usize]) -> Vec<usize> {
        let free = Vec::from_iter(self.free_columns());
        let fixed = (0..self.constants.len()).filter(|&column| self.constants[column].is_some());
        fixed.chain(order.iter().map(|&column| free[column])).collect()
    }

    /// A variable excludes its own name, which is seldom in any link. So queries that differ only in
    /// their names share this relation's indexes, as long as those [suit](Self::is_met_by) them.
    fn unrestricted(&self) -> Option<Self> {
        Some(Self { shape: self.shape.unrestricted()?, constants: self.constants.clone() })
    }

    /// Whether some runs of its [`unrestricted`](Self::unrestricted) rows have none that it excludes.
    fn is_met_by(&self, on: &Columns, runs: &[Trie], order: &[usize]) -> Result<bool> {
        let free = Vec::from_iter(self.free_columns());
        for (level, &column) in order.iter().enumerate() {
            for &id in &self.shape.domain(free[column]).excluded {
                for run in runs {
                    if run.may_have(on, level, id)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    fn constant_ids(&self) -> impl Iterator<Item = u32> {
        self.constants.iter().flatten().copied()
    }
}

/// The heads of some types, sorted.
pub fn sorted_heads(types: impl IntoIterator<Item = AtomType>) -> Vec<u32> {
    let mut heads = Vec::from_iter(types.into_iter().map(Record::head_for));
    heads.sort_unstable();
    heads.dedup();
    heads
}

/// What a query planner asks of a table. An `order` lists a relation's columns.
#[doc(hidden)]
impl Transaction<'_> {
    fn reader(&mut self) -> Reader<'_> {
        let state = &mut *self.state;
        let Catalogue { by_type, sequences, .. } = &mut state.catalogue;
        Reader::new(&mut *state.backend, &state.columns, by_type, sequences)
    }

    fn entry(&mut self, shape: &Shape) -> Result<(&mut Entry, Reader<'_>)> {
        let state = &mut *self.state;
        let Catalogue { entries, by_type, sequences, .. } = &mut state.catalogue;
        let mut reader = Reader::new(&mut *state.backend, &state.columns, by_type, sequences);
        let entry = entries.of(shape, (reader.end(), state.removed.count));
        entry.count_arrivals(&mut reader)?;
        Ok((entry, reader))
    }

    /// The atoms of some types from the id `from` on, in order.
    pub fn atoms_of_types(&mut self, types: &[AtomType], from: u32) -> Result<Buffer<AtomId>> {
        self.reader().with_heads(&sorted_heads(types.iter().copied()), from)?.cast()
    }

    /// How many atoms of a type have ever been removed.
    pub fn removals(&self, atom_type: AtomType) -> u64 {
        self.state.catalogue.removals(Record::head_for(atom_type))
    }

    /// Spells each scope in some atoms as the table does, or else as its first use among them does.
    pub fn respell(&mut self, atoms: &mut [Atom]) -> Result<()> {
        let state = &mut *self.state;
        let Catalogue { spellings, by_type, sequences, .. } = &mut state.catalogue;
        spellings.respell(
            &mut Reader::new(&mut *state.backend, &state.columns, by_type, sequences),
            atoms,
        )
    }

    /// The id of each of some atoms, however its scopes are spelt, or `NONE`. On a GPU a lookup
    /// costs as much as a small query, so they are remembered.
    pub fn ids_of<'a>(
        &mut self,
        atoms: impl Iterator<Item = &'a Atom> + Clone,
    ) -> Result<Vec<u32>> {
        let now = self.state.moment();
        let (moment, known) = &mut self.state.catalogue.constants;
        if *moment != now || known.len() > MOST_CONSTANTS {
            *moment = now;
            known.clear();
        }
        let unknown = Vec::from_iter(atoms.clone().filter(|atom| !known.contains_key(*atom)));
        let (mut batch, mut spelt) =
            (Batch::new(), Vec::from_iter(unknown.iter().copied().cloned()));
        self.respell(&mut spelt)?;
        let appended = spelt.iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?;
        let (found, known) = (self.find_batch(&batch)?, &mut self.state.catalogue.constants.1);
        let ids = appended.into_iter().map(|atom| found.get(atom).unwrap_or(AtomId::NONE).0);
        known.extend(unknown.into_iter().cloned().zip(ids));
        Ok(atoms.map(|atom| known[atom]).collect())
    }

    /// What a sample says of a relation. It rests on no index, and so neither does a plan.
    pub fn statistics(&mut self, relation: &Relation) -> Result<Statistics> {
        let shared = relation.unrestricted();
        let relation = shared.as_ref().unwrap_or(relation);
        let (entry, mut reader) = self.entry(&relation.shape)?;
        entry.sample(&mut reader)?.statistics(reader.columns, &relation.constants)
    }

    /// A whole relation, if the catalogue has it as one run.
    pub fn at_hand(&mut self, relation: &Relation, order: &[usize]) -> Result<Option<Trie>> {
        if let Some(shared) = relation.unrestricted()
            && let Some(trie) = self.at_hand(&shared, order)?
            && relation.is_met_by(self.columns(), from_ref(&trie), order)?
        {
            return Ok(Some(trie));
        }
        let (entry, mut reader) = self.entry(&relation.shape)?;
        entry.at_hand(&mut reader, relation, order)
    }

    /// A relation as one trie, by the cheapest path. For any column, `among` may give the values
    /// that are wanted there, and then other rows may be left out.
    pub fn access(
        &mut self,
        relation: &Relation,
        order: &[usize],
        among: &dyn Fn(usize) -> Result<Option<Among>>,
    ) -> Result<Access> {
        if let Some(shared) = relation.unrestricted()
            && let access = self.access(&shared, order, among)?
            && relation.is_met_by(self.columns(), from_ref(&access.trie), order)?
        {
            return Ok(access);
        }
        let (entry, mut reader) = self.entry(&relation.shape)?;
        entry.access(&mut reader, relation, order, among)
    }

    /// A whole relation as runs that are not empty, each about to be searched so many times.
    pub fn runs(
        &mut self,
        relation: &Relation,
        order: &[usize],
        searches: usize,
    ) -> Result<Vec<Trie>> {
        if let Some(shared) = relation.unrestricted()
            && let runs = self.runs(&shared, order, searches)?
            && relation.is_met_by(self.columns(), &runs, order)?
        {
            return Ok(runs);
        }
        let (entry, mut reader) = self.entry(&relation.shape)?;
        entry.runs(&mut reader, relation, order, searches)
    }

    /// A relation's rows among the atoms from `from` on, in no order and perhaps with repeats.
    pub fn rows_since(&mut self, relation: &Relation, from: u32) -> Result<Vec<Column>> {
        let (Relation { shape, constants }, mut reader) = (relation, self.reader());
        let atoms = shape.candidates(&mut reader, from)?;
        let rows = shape.rows(&mut reader, &atoms)?;
        reader.columns.rows_with(rows, constants)
    }

    /// Those of some rows whose atoms the columns of a relation admit.
    pub fn admitted(&mut self, relation: &Relation, mut rows: Vec<Column>) -> Result<Vec<Column>> {
        let mut reader = self.reader();
        for (at, column) in relation.free_columns().enumerate() {
            let domain = relation.shape.domain(column);
            let kept = domain.of_its_types(&mut reader, &rows[at])?;
            rows = reader.columns.keep(rows, kept)?;
            let kept = domain.not_excluded(reader.columns, &rows[at])?;
            rows = reader.columns.keep(rows, kept)?;
        }
        Ok(rows)
    }
}
