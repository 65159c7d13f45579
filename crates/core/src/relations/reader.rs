//! A table's records as relations read them, with an index by type.

use std::ops::Range;

use hashbrown::HashMap;

use crate::atoms::backend::{AtomTableBackend, IdRows};
use crate::atoms::read_trees;
use crate::atoms::sequences::Sequences;
use crate::columns::{Column, Comparison, Pairs};
use crate::{Atom, AtomId, Batch, BatchIds, Columns, Result};

/// Sorting the atoms by type costs about what this many scans of them do.
const SCANS_PER_SORT: usize = 64;
/// Fewer atoms than this are scanned sooner than they are looked up.
const FEWEST_GROUPED: usize = 1 << 12;

pub(crate) struct Reader<'a> {
    pub backend: &'a mut dyn AtomTableBackend,
    pub columns: &'a Columns,
    by_type: &'a mut TypeIndex,
    pub sequences: &'a mut Sequences,
}

/// The ids of the first atoms, grouped by type once scans for types have cost as much.
#[derive(Default)]
pub(crate) struct TypeIndex {
    grouped: Option<Column>,
    groups: HashMap<u32, Range<usize>>,
    end: u32,
    scanned: usize,
    /// Whether a group may name a removed atom.
    pub has_removals: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        backend: &'a mut dyn AtomTableBackend,
        columns: &'a Columns,
        by_type: &'a mut TypeIndex,
        sequences: &'a mut Sequences,
    ) -> Self {
        Self { backend, columns, by_type, sequences }
    }

    pub fn end(&self) -> u32 {
        self.backend.extent().atoms
    }

    /// As [`Transaction::id_bound`](crate::Transaction::id_bound).
    pub fn id_bound(&self) -> u32 {
        self.end().max(self.sequences.len())
    }

    /// The atoms from `from` on whose head is one of some sorted ones, in order.
    pub fn with_heads(&mut self, heads: &[u32], from: u32) -> Result<Column> {
        let (on, end) = (self.columns, self.end());
        if from >= end {
            return on.device().allocate(0);
        }
        let ([head], FEWEST_GROUPED..) = (heads, (end - from) as usize) else {
            return self.backend.with_heads(heads, from);
        };
        self.by_type.scanned += (end - from.max(self.by_type.end)) as usize;
        if self.by_type.scanned > SCANS_PER_SORT * end as usize {
            self.group()?;
        }
        let TypeIndex { grouped: Some(grouped), groups, end: covered, has_removals, .. } =
            &*self.by_type
        else {
            return self.backend.with_heads(heads, from);
        };
        let group = groups.get(head).filter(|_| from < *covered).cloned().unwrap_or(0..0);
        let mut ids = on.copy(&grouped.slice(group)?)?;
        ids = on.gather_some(&ids, on.filter(&ids, Comparison::AtLeast, from)?.as_ref())?;
        if *has_removals {
            let kept = on.filter(&self.backend.heads(&ids)?, Comparison::Equal, *head)?;
            ids = on.gather_some(&ids, kept.as_ref())?;
        }
        on.concat([&ids, &self.backend.with_heads(heads, from.max(*covered))?])
    }

    fn group(&mut self) -> Result<()> {
        let (on, end) = (self.columns, self.end());
        *self.by_type = TypeIndex::default();
        let heads = self.backend.heads(&on.positions(end as usize)?)?;
        let Pairs { keys, values } = on.sort_pairs(&heads, None)?;
        let starts = on.nonzero(&on.changes(&keys, None)?)?;
        let (heads, starts) = (on.gather(&keys, &starts)?.to_vec()?, starts.to_vec()?);
        let ends = starts.iter().skip(1).chain([&end]);
        let groups = starts.iter().zip(ends).map(|(&start, &end)| start as usize..end as usize);
        let groups = heads.into_iter().zip(groups).collect();
        *self.by_type = TypeIndex { grouped: Some(values), groups, end, ..TypeIndex::default() };
        Ok(())
    }

    pub fn count_incoming(&mut self, ids: &Column) -> Result<usize> {
        if ids.is_empty() { Ok(0) } else { Ok(self.backend.count_incoming(ids)? as usize) }
    }

    /// The incoming sets of some atoms, one after another.
    pub fn incoming(&mut self, ids: &Column) -> Result<Column> {
        if ids.is_empty() {
            return Ok(ids.clone());
        }
        Ok(self.backend.incoming(IdRows { ids, width: 1 })?.links)
    }

    /// Atoms that are all in the table, with all that they hold.
    pub fn trees(&mut self, ids: &[AtomId]) -> Result<Vec<Atom>> {
        read_trees(self.backend, ids)
    }

    /// Looks up a batch that names no id.
    pub fn find(&mut self, batch: &Batch) -> Result<BatchIds> {
        batch.resolve(|atoms| self.backend.find(atoms))
    }
}
