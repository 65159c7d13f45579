//! Small changes to the incoming index, which spare it a rebuild.
//!
//! A set that changes is copied out of the index, once, and kept up to date on its own. Every set
//! thus stays one sorted slice, and queries need not know.

use std::ops::Range;

use atomlane_core::table_backend::Kind;
use hashbrown::hash_map::Entry;

use super::index::{NativeIndex, for_each_pair};
use super::store::Store;
use crate::memory;

/// Amending a pair costs about what building this many does.
const COST: usize = 32;
const FREE_PAIRS: usize = 1 << 12;

impl NativeIndex {
    /// The index with the atoms that were added since, unless a rebuild would be better.
    pub fn caught_up(mut self, store: &Store) -> Option<Self> {
        let added = self.atoms..store.records.len();
        for (child, link) in self.pairs_of(store, [added])? {
            let set = self.own_set(child)?;
            memory::reserve(set, 1).ok()?;
            set.push(link);
        }
        self.atoms = store.records.len();
        Some(self)
    }

    /// The index without some atoms that are still in the store, unless a rebuild would be better.
    pub fn without(mut self, store: &Store, ids: &[u32]) -> Option<Self> {
        for gone in self.sorted_pairs_of(store, ids)?.chunk_by(|a, b| a.0 == b.0) {
            let ((child, first), (_, last)) = (gone[0], gone[gone.len() - 1]);
            let set = self.own_set(child)?;
            let span = set.partition_point(|&link| link < first)
                ..set.partition_point(|&link| link <= last);
            set.extract_if(span, |link| gone.binary_search(&(child, *link)).is_ok()).for_each(drop);
        }
        Some(self)
    }

    /// The index with some atoms that it covers but lacks, unless a rebuild would be better.
    pub fn with(mut self, store: &Store, ids: &[u32]) -> Option<Self> {
        for come in self.sorted_pairs_of(store, ids)?.chunk_by(|a, b| a.0 == b.0) {
            let set = self.own_set(come[0].0)?;
            memory::reserve(set, come.len()).ok()?;
            let first = set.partition_point(|&link| link < come[0].1);
            set.extend(come.iter().map(|(_, link)| link));
            // A stable sort merges two runs in one pass.
            set[first..].sort();
        }
        Some(self)
    }

    fn sorted_pairs_of(&mut self, store: &Store, ids: &[u32]) -> Option<Vec<(u32, u32)>> {
        let mut pairs = self.pairs_of(store, ids.iter().map(|&id| id as usize..id as usize + 1))?;
        pairs.sort_unstable();
        Some(pairs)
    }

    /// The (child, link) pairs of some atoms, if amending those too is still worth it.
    fn pairs_of(
        &mut self,
        store: &Store,
        ranges: impl IntoIterator<Item = Range<usize>> + Clone,
    ) -> Option<Vec<(u32, u32)>> {
        let most = FREE_PAIRS.max(self.links.len() / COST);
        let records = ranges.clone().into_iter().flat_map(|ids| &store.records[ids]);
        for link in records.filter(|record| record.kind() == Some(Kind::Link)) {
            self.amended_pairs =
                Some(self.amended_pairs + link.len as usize).filter(|&n| n <= most)?;
        }
        let mut pairs = Vec::new();
        for ids in ranges {
            for_each_pair(store, ids, |child, link| pairs.push((child, link)));
        }
        Some(pairs)
    }

    fn own_set(&mut self, atom: u32) -> Option<&mut Vec<u32>> {
        let built = self.built_range(atom);
        match self.amended.entry(atom) {
            Entry::Occupied(set) => Some(set.into_mut()),
            Entry::Vacant(place) => {
                let mut set = Vec::new();
                memory::reserve(&mut set, built.len() + built.len() / 8 + 1).ok()?;
                set.extend_from_slice(&self.links[built]);
                Some(place.insert(set))
            }
        }
    }
}
