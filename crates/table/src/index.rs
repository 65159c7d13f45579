//! The incoming index: which links hold each atom.

use std::collections::BTreeSet;
use std::ops::Range;

use atomlane_core::columns::Pairs;
use atomlane_core::columns::backend::ColumnOps;
use atomlane_core::table_backend::{Atoms, IdRows, Kind, Record};
use atomlane_core::{Buffer, DeviceSets, Result, limits};

use crate::primitives::{Primitives, Segments};
use crate::storage::{Layout, Storage};

/// Up to so many atoms and pairs that were added or stored since the main run are sorted apart from it.
const MOST_RECENT: usize = 1 << 15;

/// One work-item can list the pairs of a link with up to so many children.
const NARROW: usize = 32;

/// (Child, link) pairs in two sorted runs. Added links have higher ids than all before them, so an
/// atom's set is its part of the main run followed by its part of the recent one. Only a store in
/// an earlier slot makes them need a merge.
pub struct IncomingIndex {
    /// The main run's links, then the recent run's.
    links: Buffer<u32>,
    /// Where each atom's part of the main run starts, up to the largest child and one more.
    offsets: Buffer<u32>,
    recent_children: Buffer<u32>,
    /// For each link of the main run, a summary of its children; empty until it is worth making.
    signatures: Buffer<u32>,
    /// The candidates that intersections have had.
    searched: usize,
    /// The words in the pool of children when the main run was built, dead ones included.
    main_words: usize,
    main: Covered,
    all: Covered,
    stored: Stored,
}

/// The slots that were stored in since the main run was built. The recent run has their links.
#[derive(Default)]
struct Stored {
    slots: BTreeSet<u32>,
    /// The children of all those stores.
    pairs: usize,
    /// The slots in order, unless the recent run is behind.
    indexed: Option<Buffer<u32>>,
}

/// The leading part of a table that has been indexed.
#[derive(Clone, Copy)]
struct Covered {
    atoms: usize,
    pairs: usize,
}

impl IncomingIndex {
    /// Brings an index up to date, given that atoms have only been appended or [stored](Self::with_store).
    pub fn refresh<'a>(
        kept: &'a mut Option<Self>,
        on: &Primitives,
        storage: &Storage,
    ) -> Result<&'a mut Self> {
        let index = Self::caught_up(kept.take(), on, storage)?;
        Ok(kept.insert(index))
    }

    fn caught_up(old: Option<Self>, on: &Primitives, storage: &Storage) -> Result<Self> {
        let Some(index) = old else { return Self::build(on, storage) };
        if !index.stored.slots.is_empty() {
            return index.with_stored(on, storage);
        }
        if index.all.atoms == storage.atoms() {
            return Ok(index);
        }
        let recent_pairs = (storage.extent.child_words as usize).saturating_sub(index.main_words);
        if recent_pairs.max(storage.atoms() - index.main.atoms) <= MOST_RECENT {
            let sorted = sorted_pairs(on, storage, index.main.atoms..storage.atoms())?;
            return index.with_recent(on, storage, sorted);
        }
        drop(index);
        Self::build(on, storage)
    }

    /// The index after a store in some slots, unless a rebuild would be better.
    pub fn with_store(mut self, slots: &[u32], atoms: Atoms) -> Option<Self> {
        let stored = &mut self.stored;
        stored.pairs += if atoms.kind == Kind::Link { atoms.words.len() } else { 0 };
        if stored.pairs.max(stored.slots.len() + slots.len()) > MOST_RECENT {
            return None;
        }
        stored.slots.extend(slots);
        stored.indexed = None;
        Some(self)
    }

    pub fn atoms(&self) -> usize {
        self.all.atoms
    }

    pub fn allocated_bytes(&self) -> usize {
        [&self.links, &self.offsets, &self.recent_children, &self.signatures]
            .into_iter()
            .chain(&self.stored.indexed)
            .map(|buffer| buffer.allocated_bytes())
            .sum()
    }

    fn build(on: &Primitives, storage: &Storage) -> Result<Self> {
        let sorted = sorted_pairs(on, storage, 0..storage.atoms())?;
        let largest =
            sorted.keys.len().checked_sub(1).map_or(Ok(0), |last| sorted.keys.get(last))?;
        let main = Covered { atoms: storage.atoms(), pairs: sorted.keys.len() };
        let n = largest as usize + 2;
        let offsets = on.words(n)?;
        // SAFETY: the counts are the buffers' own.
        unsafe { on.each("find_offsets", n, (&offsets, &sorted.keys, main.pairs, n)) }?;
        Ok(Self {
            links: sorted.values,
            offsets,
            recent_children: on.words(0)?,
            signatures: on.words(0)?,
            searched: 0,
            main_words: storage.extent.child_words as usize,
            main,
            all: main,
            stored: Stored::default(),
        })
    }

    fn with_stored(mut self, on: &Primitives, storage: &Storage) -> Result<Self> {
        if self.stored.indexed.is_some() {
            return Ok(self);
        }
        let slots = on.device().upload(&Vec::from_iter(self.stored.slots.iter().copied()))?;
        let Pairs { keys, values } =
            gather_pairs(on, storage, &storage.gather(on, &slots)?, 0..slots.len())?;
        let sorted = on.sort_pairs(Pairs { keys, values: on.gather(&slots, 1, &values)? })?;
        self.stored.indexed = Some(slots);
        self.with_recent(on, storage, sorted)
    }

    fn with_recent(mut self, on: &Primitives, storage: &Storage, sorted: Pairs) -> Result<Self> {
        let all = Covered { atoms: storage.atoms(), pairs: self.main.pairs + sorted.keys.len() };
        if all.pairs > self.links.len() {
            let roomy = on.words(all.pairs + MOST_RECENT)?;
            roomy.slice(..self.main.pairs)?.copy_from(&self.links.slice(..self.main.pairs)?)?;
            self.links = roomy;
        }
        self.links.slice(self.main.pairs..all.pairs)?.copy_from(&sorted.values)?;
        Ok(Self { recent_children: sorted.keys, all, ..self })
    }

    /// The stored slots, if any is among those of the main run.
    fn overwritten(&self) -> Option<&Buffer<u32>> {
        let is_early = |&first: &u32| (first as usize) < self.main.atoms;
        self.stored.indexed.as_ref().filter(|_| self.stored.slots.first().is_some_and(is_early))
    }

    fn runs(&self) -> usize {
        if self.recent_children.is_empty() && self.overwritten().is_none() { 1 } else { 2 }
    }

    /// For each row in each run, where its sets lie, and the size of the shortest, with a spare place.
    fn locate(&self, on: &Primitives, atoms: IdRows) -> Result<(Buffer<u32>, Buffer<u32>)> {
        let (width, recent_pairs, runs) = (atoms.width, self.recent_children.len(), self.runs());
        let tasks = atoms.rows() * runs;
        limits::check_words((2 * width + 1) * tasks)?;
        let (ranges, sizes) = (on.words((2 * width + 1) * tasks)?, on.words(tasks + 1)?);
        let covered = self.offsets.len() - 1;
        let args = (
            &ranges,
            &sizes,
            atoms.ids,
            &self.offsets,
            &self.recent_children,
            covered,
            self.main.pairs,
            recent_pairs,
            runs,
            width,
            tasks,
        );
        // SAFETY: each task has a size and its ranges, and only covered atoms are looked up in the offsets.
        unsafe { on.each("locate_sets", tasks, args) }?;
        Ok((ranges, sizes))
    }

    /// The pairs that some atoms have, which counts repeats and removed links too.
    pub fn count_pairs(&self, on: &Primitives, ids: &Buffer<u32>) -> Result<u32> {
        let (_, sizes) = self.locate(on, IdRows { ids, width: 1 })?;
        on.scan(&sizes)?;
        sizes.get(sizes.len() - 1)
    }

    pub fn intersect(
        &mut self,
        on: &Primitives,
        storage: &Storage,
        atoms: IdRows,
    ) -> Result<DeviceSets<u32>> {
        let (width, runs, (ranges, sizes)) = (atoms.width, self.runs(), self.locate(on, atoms)?);
        let (candidates, offsets) = (on.scan_to_total(&sizes)?, sizes);
        let first_segments = on.first_segments(&offsets, 0, candidates, on.tiling.tile())?;
        if width > 1 {
            self.sign_if_it_pays(on, storage, candidates)?;
        }
        // Whole tiles, and a word for the place after the last candidate.
        let matches =
            on.device().zeros::<u32>(candidates.next_multiple_of(on.tiling.tile()) / 32 + 1)?;
        let signed = if width > 1 { self.signatures.len() } else { 0 };
        let args = (
            &matches,
            &self.links,
            &self.signatures,
            &ranges,
            &offsets,
            &first_segments,
            signed,
            width,
            candidates,
        );
        // SAFETY: the ranges lie inside the links, and each task's segment is as long as its first range.
        unsafe { on.tiles("match_candidates", candidates, args) }?;

        let (before, count) = on.count_bits(&matches)?;
        let tasks_each = if self.overwritten().is_some() { 1 } else { runs };
        let ends = atoms.rows() * runs / tasks_each + 1;
        let sets = DeviceSets { offsets: on.words(ends)?, links: on.words(count)? };
        let args = (
            &sets.links,
            &matches,
            &before,
            &self.links,
            &ranges,
            &offsets,
            &first_segments,
            width,
            candidates,
        );
        // SAFETY: as above, and there is a place for each match and an offset for each set.
        unsafe {
            on.tiles("list_matches", candidates, args)?;
            on.each(
                "find_set_offsets",
                ends,
                (&sets.offsets, &matches, &before, &offsets, tasks_each, ends),
            )?;
        }
        match self.overwritten() {
            Some(slots) => merge_runs(on, sets, slots),
            None => Ok(sets),
        }
    }

    /// Signing costs about what searching for every pair once does, so it waits for that much demand.
    fn sign_if_it_pays(
        &mut self,
        on: &Primitives,
        storage: &Storage,
        candidates: usize,
    ) -> Result<()> {
        self.searched += candidates;
        if self.signatures.is_empty() && self.searched > self.main.pairs {
            let (signatures, n) = (on.words(self.main.pairs)?, self.main.pairs);
            // SAFETY: the main run holds ids of valid records, and those of links point into this pool.
            unsafe {
                on.each(
                    "sign_links",
                    n,
                    (
                        &signatures,
                        &self.links,
                        &storage.records,
                        storage.pool(Kind::Link),
                        NARROW,
                        n,
                    ),
                )
            }?;
            self.signatures = signatures;
        }
        Ok(())
    }
}

/// Makes one set of each two, which are a row's in the main run and in the recent one. The first
/// loses the links that were in some `stored` slots.
fn merge_runs(
    on: &Primitives,
    DeviceSets { offsets, links }: DeviceSets<u32>,
    stored: &Buffer<u32>,
) -> Result<DeviceSets<u32>> {
    let (sets, n) = (offsets.len() - 1, links.len());
    let ranks = on.words(n + 1)?;
    // SAFETY: the counts are the buffers' own.
    unsafe {
        on.each("flag_current", n, (&ranks, &links, &offsets, stored, stored.len(), sets, n))
    }?;
    let links = on.gather(&links, 1, &on.positions_of(ranks.clone(), 0)?)?;
    let (offsets, n) = (on.gather(&ranks, 1, &offsets)?, links.len());
    let merged = on.words(n)?;
    // SAFETY: the sets lie end to end in the links, and each link goes to a place of its own two.
    unsafe { on.each("merge_sets", n, (&merged, &links, &offsets, sets, n)) }?;
    Ok(DeviceSets {
        offsets: on.gather(&offsets, 1, &on.count_up(0, sets / 2 + 1, 2)?)?,
        links: merged,
    })
}

/// The (child, link) pairs of some atoms. The sort is stable, so each
/// child's links come out in order.
fn sorted_pairs(on: &Primitives, storage: &Storage, atoms: Range<usize>) -> Result<Pairs> {
    let pairs = if atoms.start == 0 && storage.is_in_order && storage.widest_link <= NARROW {
        let keys = storage.pool(Kind::Link).slice(..storage.extent.child_words as usize)?;
        let values = on.words(keys.len())?;
        // SAFETY: each link's children lie in the used part of the pool, and are its alone.
        unsafe { on.each("list_holders", atoms.end, (&values, &storage.records, atoms.end)) }?;
        Pairs { keys, values }
    } else {
        gather_pairs(on, storage, &storage.records, atoms)?
    };
    on.sort_pairs(pairs)
}

/// Each child of some of `records`, which are the storage's or copies of those, with its position there.
fn gather_pairs(
    on: &Primitives,
    storage: &Storage,
    records: &Buffer<Record>,
    atoms: Range<usize>,
) -> Result<Pairs> {
    let Segments { offsets, first_segments, elements } =
        Layout::measure(on, records, atoms.clone(), Kind::Link)?.words;
    let pairs = Pairs { keys: on.words(elements)?, values: on.words(elements)? };
    let args = (
        &pairs.keys,
        &pairs.values,
        storage.pool(Kind::Link),
        records,
        &offsets,
        &first_segments,
        atoms.start,
        elements,
    );
    // SAFETY: the segments were measured from these records, which point into this pool.
    unsafe { on.each("list_pairs", elements, args) }?;
    Ok(pairs)
}
