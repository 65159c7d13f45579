//! The hash index that finds an atom by its content.
//!
//! It is probed linearly, and a slot is 32 bits: 0, or an id plus one. Ids are fewer than slots, so
//! the bits above them are free to hold the top of the atom's hash, which saves nearly all visits
//! to atoms that do not match. A lookup misses the cache up to three times (slot, record, content),
//! so atoms go in groups, and each of those loads is started for the whole group before the next.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering};

use atomlane_core::table_backend::{Atoms, Kind, Record, TableOptions};
use atomlane_core::{Result, prefetch};

use super::store::Store;
use crate::buffer::atomic;
use crate::memory::Array;
use crate::parallel;

pub const NOT_FOUND: u32 = u32::MAX;

pub const GROUP: usize = 128;

/// Up to this many slots the index grows fourfold, since rehashing costs more than the room. Past
/// it, it does so only if doubling might not last to the end of the batch.
const CHEAP_SLOTS: usize = 1 << 22;

/// Fewer atoms than this are not worth a thread.
pub const GRAIN: usize = 1 << 13;

pub struct Lookup {
    /// A power of two of them, at most five eighths full.
    pub slots: Array<u32>,
    pub hasher: Hasher,
    /// The most atoms that the table can have when the call in progress ends.
    pub foreseen: usize,
    /// The first of the last links, which were added without being entered, and their heads.
    waiting: Option<(usize, Vec<u32>)>,
    /// How many more atoms may be sought by a scan, while a restored table is yet to be hashed.
    scans: usize,
}

#[derive(Clone, Copy)]
pub struct Hasher {
    /// Random, so that no file can be made to collide. Ids do not depend on it.
    seed: u64,
    mask: u32,
}

/// A slot as one thread sees it, or as many do.
pub trait Slot {
    fn value(&self) -> u32;
}

impl Slot for u32 {
    fn value(&self) -> u32 {
        *self
    }
}

impl Slot for AtomicU32 {
    fn value(&self) -> u32 {
        self.load(Ordering::Relaxed)
    }
}

impl Hasher {
    #[inline(always)]
    fn hash(self, record: Record, content: &[u32]) -> u32 {
        let mix = |state: u64, low: u32, high: u32| {
            let input = state ^ (u64::from(high) << 32 | u64::from(low));
            let product = u128::from(input) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        };
        let state = match content {
            &[first, second] => mix(self.seed, first, second),
            _ => {
                let (pairs, odd) = content.as_chunks();
                let state = mix(self.seed, odd.first().copied().unwrap_or(0), 0);
                pairs.iter().fold(state, |state, &[low, high]| mix(state, low, high))
            }
        };
        (mix(state, record.head, record.len) >> 32) as u32 & self.mask
    }

    /// Hashes a group, and starts to load what probing for it will read.
    #[inline(always)]
    pub fn prepare(
        self,
        slots: &[impl Slot],
        store: &Store,
        group: Atoms,
        hashes: &mut [u32; GROUP],
    ) {
        let low_bits = (slots.len() - 1) as u32;
        for (&record, hash) in group.records.iter().zip(&mut *hashes) {
            *hash = self.hash(record, record.content(group.words));
            prefetch(slots.as_ptr().wrapping_add((*hash & low_bits) as usize));
        }
        // Whether a slot matches cannot be predicted, so this does not branch on it.
        let (mut likely, mut count) = ([0; GROUP], 0);
        for &hash in &hashes[..group.records.len()] {
            let id_if_match = |offset| {
                let slot = slots[(hash.wrapping_add(offset) & low_bits) as usize].value();
                std::hint::select_unpredictable((slot ^ hash) <= low_bits, slot & low_bits, 0)
            };
            let id = id_if_match(0).max(id_if_match(1));
            likely[count % GROUP] = id.wrapping_sub(1) as usize;
            count += usize::from(id != 0);
        }
        for &id in &likely[..count] {
            prefetch(store.records.as_ptr().wrapping_add(id));
        }
        let pool = store.words(group.kind).as_ptr();
        for &id in &likely[..count] {
            // A provisional id has no record yet.
            prefetch(
                pool.wrapping_add(store.records.get(id).map_or(0, |held| held.start as usize)),
            );
        }
    }
}

impl Lookup {
    pub fn new(options: TableOptions) -> Result<Self> {
        let hasher = Hasher { seed: RandomState::new().hash_one(0), mask: options.hash_mask };
        Ok(Self { slots: Array::zeros(32)?, hasher, foreseen: 0, waiting: None, scans: 0 })
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.slots.allocated_bytes()
    }

    /// The bits of a hash that choose a slot, which are also the bits of a slot that hold an id.
    #[inline(always)]
    pub fn low_bits(&self) -> u32 {
        (self.slots.len() - 1) as u32
    }

    /// Writes the id of each atom, or [`NOT_FOUND`].
    pub fn find(&self, store: &Store, atoms: Atoms, ids: &mut [u32]) {
        let mut hashes = [0; GROUP];
        for (records, ids) in atoms.records.chunks(GROUP).zip(ids.chunks_mut(GROUP)) {
            self.hasher.prepare(&self.slots, store, Atoms { records, ..atoms }, &mut hashes);
            for ((&record, id), &hash) in records.iter().zip(ids).zip(&hashes) {
                let content = record.content(atoms.words);
                *id = self.probe(store, atoms.kind, record, content, hash).unwrap_or(NOT_FOUND);
            }
        }
    }

    /// Writes the id of each atom, adding those that are new, or fails before it adds any.
    pub fn intern(&mut self, store: &mut Store, atoms: Atoms, ids: &mut [u32]) -> Result<()> {
        self.make_room(store, atoms)?;
        let mut hashes = [0; GROUP];
        for (records, ids) in atoms.records.chunks(GROUP).zip(ids.chunks_mut(GROUP)) {
            self.hasher.prepare(&self.slots, store, Atoms { records, ..atoms }, &mut hashes);
            for ((&record, id), &hash) in records.iter().zip(ids).zip(&hashes) {
                let content = record.content(atoms.words);
                *id = self.probe(store, atoms.kind, record, content, hash).unwrap_or_else(|free| {
                    store.push(atoms.kind, record, content);
                    let count = store.records.len() as u32;
                    self.slots[free] = hash & !self.low_bits() | count;
                    count - 1
                });
            }
        }
        Ok(())
    }

    /// An atom's id, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(
        &self,
        store: &Store,
        kind: Kind,
        wanted: Record,
        content: &[u32],
        hash: u32,
    ) -> Result<u32, usize> {
        let low_bits = self.low_bits();
        let mut position = hash & low_bits;
        loop {
            let slot = self.slots[position as usize];
            if slot == 0 {
                return Err(position as usize);
            }
            if (slot ^ hash) <= low_bits {
                let id = (slot & low_bits) - 1;
                let held = store.records[id as usize];
                if (held.head, held.len) == (wanted.head, wanted.len)
                    && same_words(
                        &store.words(kind)[held.start as usize..][..content.len()],
                        content,
                    )
                {
                    return Ok(id);
                }
            }
            position = position.wrapping_add(1) & low_bits;
        }
    }

    /// Makes room, here and in the store, for a batch in which every atom is new.
    pub fn make_room(&mut self, store: &mut Store, batch: Atoms) -> Result<()> {
        let ends = batch.records.first().zip(batch.records.last());
        let words = ends.map_or(0, |(first, last)| last.start + last.words() - first.start);
        store.reserve(batch.kind, batch.records.len(), words as usize)?;
        self.catch_up(store, batch.records.len())
    }

    /// Notes that links of a head are about to be added without being entered.
    pub fn defer(&mut self, store: &Store, head: u32) {
        self.waiting.get_or_insert((store.records.len(), Vec::new())).1.push(head);
    }

    /// Notes that an empty table is filled with atoms of some heads, none of which is entered.
    pub fn defer_all(&mut self, heads: impl Iterator<Item = u32>) {
        // So many scans cost about what hashing every atom does.
        const SCANS: usize = 16;
        let heads = hashbrown::HashSet::<u32>::from_iter(heads);
        (self.waiting, self.scans) = (Some((0, Vec::from_iter(heads))), SCANS);
    }

    /// Whether so many atoms are better sought by scans, which it then counts.
    pub fn affords_scans(&mut self, atoms: usize) -> bool {
        self.scans.checked_sub(atoms).map(|left| self.scans = left).is_some()
    }

    /// Enters the atoms that are waiting, if any has one of some heads.
    pub fn cover(&mut self, store: &Store, mut heads: impl Iterator<Item = u32>) -> Result<()> {
        match &self.waiting {
            Some((_, waiting)) if heads.any(|head| waiting.contains(&head)) => {
                self.catch_up(store, 0)
            }
            _ => Ok(()),
        }
    }

    /// Enters the atoms that are waiting, with room for so many more.
    fn catch_up(&mut self, store: &Store, more: usize) -> Result<()> {
        let (held, count) = (self.slots.len(), store.records.len());
        let mut entered = self.waiting.as_ref().map_or(count, |(first, _)| count.min(*first));
        if count + more > held / 8 * 5 {
            let leaps = held < CHEAP_SLOTS || self.foreseen > held / 8 * 10;
            let least = if leaps { held * 4 } else { held * 2 };
            self.slots =
                Array::zeros(((count + more).div_ceil(5) * 8).next_power_of_two().max(least))?;
            entered = 0;
        }
        (self.waiting, self.scans) = (None, 0);
        let (hasher, low_bits) = (self.hasher, self.low_bits());
        let slots = atomic(&mut self.slots);
        let parts = parallel::ranges(count - entered, parallel::part_len(count - entered, GRAIN));
        parallel::for_each_in(parts, |part| {
            let part = entered + part.start..entered + part.end;
            let mut hashes = [0; GROUP];
            for (group, first) in store.records[part.clone()].chunks(GROUP).zip(part.step_by(GROUP))
            {
                for (&record, hash) in group.iter().zip(&mut hashes) {
                    *hash = hasher.hash(record, store.content(record));
                    prefetch(slots.as_ptr().wrapping_add((*hash & low_bits) as usize));
                }
                let hashed = hashes.iter().zip(first as u32..).zip(group);
                for ((&hash, id), _) in hashed.filter(|(_, record)| record.kind().is_some()) {
                    let mut position = hash;
                    while !claim(
                        &slots[(position & low_bits) as usize],
                        hash & !low_bits | (id + 1),
                    ) {
                        position = position.wrapping_add(1);
                    }
                }
            }
        });
        Ok(())
    }

    /// Forgets the atoms from `end` on, which are still in the store.
    pub fn truncate(&mut self, store: &Store, end: u32) {
        self.forget(store, (end..store.records.len() as u32).rev());
        self.waiting.take_if(|(first, _)| *first >= end as usize);
    }

    /// Forgets some atoms, which are still in the store.
    pub fn forget(&mut self, store: &Store, ids: impl Iterator<Item = u32>) {
        let (hasher, low_bits) = (self.hasher, self.low_bits());
        let home = |id: u32| {
            let record = store.records[id as usize];
            hasher.hash(record, store.content(record)) & low_bits
        };
        let after = |position: u32| position.wrapping_add(1) & low_bits;
        let entered = self.waiting.as_ref().map_or(usize::MAX, |(first, _)| *first);
        for id in ids.filter(|&id| (id as usize) < entered) {
            let mut gap = home(id);
            while self.slots[gap as usize] & low_bits != id + 1 {
                gap = after(gap);
            }
            // A later entry whose probe passed over the gap must move into it to stay in reach.
            let mut position = after(gap);
            while let slot @ 1.. = self.slots[position as usize] {
                let distance_from = |start: u32| position.wrapping_sub(start) & low_bits;
                if distance_from(home((slot & low_bits) - 1)) >= distance_from(gap) {
                    self.slots[gap as usize] = slot;
                    gap = position;
                }
                position = after(position);
            }
            self.slots[gap as usize] = 0;
        }
    }
}

#[inline(always)]
fn claim(slot: &AtomicU32, entry: u32) -> bool {
    slot.load(Ordering::Relaxed) == 0
        && slot.compare_exchange(0, entry, Ordering::Relaxed, Ordering::Relaxed).is_ok()
}

/// Compares contents of one length. Most are too short to pay for a call.
#[inline(always)]
pub fn same_words(a: &[u32], b: &[u32]) -> bool {
    match (a, b) {
        ([a], [b]) => a == b,
        ([a, .., y], [b, .., z]) if a != b || y != z => false,
        ([_, _], _) => true,
        ([_, a, .., y, _], [_, b, .., z, _]) if a != b || y != z => false,
        ([_, a, _], [_, b, _]) => a == b,
        ([_, _, _, _], _) => true,
        _ => a == b,
    }
}
