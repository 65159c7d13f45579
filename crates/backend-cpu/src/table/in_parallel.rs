//! Interning on all cores, with the ids that one core would give.
//!
//! A new atom first claims a slot under a provisional id, which is its position in the batch. Of
//! equal atoms the earliest takes the slot from the others. Those that are left holding one are then
//! counted, numbered in order, and stored.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use atomlane_core::table_backend::{Atoms, Record};
use atomlane_core::{Result, prefetch};

use super::lookup::{GROUP, Lookup, same_words};
use super::store::Store;
use crate::buffer::atomic;
use crate::parallel;

/// Room is made for so many atoms at a time.
pub const ROUND: usize = 1 << 18;

/// Fewer atoms than this are not worth a thread, since each takes a few cache misses.
const GRAIN: usize = 1 << 9;

/// How many atoms ahead a slot is prefetched.
const AHEAD: usize = 16;

/// Whether a batch is better interned here. It is more work in all, so few cores need a large one.
pub fn pays(atoms: usize) -> bool {
    let threads = parallel::threads();
    threads > 1 && atoms >= (4 * ROUND / (threads * threads)).max(4 * GRAIN)
}

/// As [`Lookup::intern`].
pub fn intern(lookup: &mut Lookup, store: &mut Store, atoms: Atoms, ids: &mut [u32]) -> Result<()> {
    lookup.make_room(store, atoms)?;
    let mut places = crate::memory::zeroed_vec::<u32>(ids.len())?;
    let (base, part) = (store.records.len() as u32, parallel::part_len(ids.len(), GRAIN));
    let (hasher, low_bits) = (lookup.hasher, lookup.low_bits());
    let slots = atomic(&mut lookup.slots);
    let id_in = |slot: u32| (slot & low_bits) - 1;

    // Each atom finds its slot, which holds its id if it is old and some provisional one if not.
    let held = &*store;
    let equals = |id: u32, wanted: Record| {
        let (other, words) = match id.checked_sub(base) {
            Some(position) => (atoms.records[position as usize], atoms.words),
            None => (held.records[id as usize], held.words(atoms.kind)),
        };
        (other.head, other.len) == (wanted.head, wanted.len)
            && same_words(other.content(words), wanted.content(atoms.words))
    };
    let claim = |record: Record, hash: u32, provisional: u32| {
        let (entry, mut place) = (hash & !low_bits | (provisional + 1), hash & low_bits);
        loop {
            let slot = &slots[place as usize];
            let found = match slot.load(Relaxed) {
                0 => slot.compare_exchange(0, entry, Relaxed, Relaxed).err(),
                taken => Some(taken),
            };
            match found {
                None => return (provisional, place),
                Some(found) if (found ^ hash) <= low_bits && equals(id_in(found), record) => {
                    if entry < found {
                        slot.fetch_min(entry, Relaxed);
                    }
                    return (id_in(found), place);
                }
                Some(_) => place = place.wrapping_add(1) & low_bits,
            }
        }
    };
    let parts = atoms.records.chunks(part).zip(ids.chunks_mut(part)).zip(places.chunks_mut(part));
    parallel::for_each_in(parts.enumerate(), |(index, ((records, ids), places))| {
        let mut hashes = [0; GROUP];
        for (records, first) in records.chunks(GROUP).zip((0..).step_by(GROUP)) {
            hasher.prepare(slots, held, Atoms { records, ..atoms }, &mut hashes);
            for ((&record, &hash), at) in records.iter().zip(&hashes).zip(first..) {
                (ids[at], places[at]) = claim(record, hash, base + (index * part + at) as u32);
            }
        }
    });

    // Each new atom learns the provisional id that won, and the winners are counted.
    let parts = atoms.records.chunks(part).zip(ids.chunks_mut(part)).zip(places.chunks(part));
    let sizes = parallel::map(parts.enumerate(), |(index, ((records, ids), places))| {
        let (mut winners, mut words) = (0, 0);
        for (at, id) in ids.iter_mut().enumerate().filter(|(_, id)| **id >= base) {
            prefetch_place(slots, places, at);
            *id = id_in(slots[places[at] as usize].load(Relaxed));
            if (*id - base) as usize == index * part + at {
                (winners, words) = (winners + 1, words + records[at].words() as usize);
            }
        }
        (winners, words)
    });
    let sizes: Vec<_> = sizes.collect();

    // The winners are stored, and their slots get their true ids.
    let parts = atoms.records.chunks(part).zip(ids.chunks(part)).zip(places.chunks(part));
    let parts = parts.zip(store.append_in_parts(atoms.kind, &sizes));
    parallel::for_each_in(parts.enumerate(), |(index, (((records, ids), places), mut room))| {
        for (at, (&record, &id)) in records.iter().zip(ids).enumerate() {
            if id == base + (index * part + at) as u32 {
                prefetch_place(slots, places, at);
                let slot = &slots[places[at] as usize];
                let id = room.push(record, record.content(atoms.words));
                slot.store(slot.load(Relaxed) & !low_bits | (id + 1), Relaxed);
            }
        }
    });
    parallel::for_each_in(ids.chunks_mut(part).zip(places.chunks(part)), |(ids, places)| {
        for (at, id) in ids.iter_mut().enumerate().filter(|(_, id)| **id >= base) {
            prefetch_place(slots, places, at);
            *id = id_in(slots[places[at] as usize].load(Relaxed));
        }
    });
    Ok(())
}

#[inline(always)]
fn prefetch_place(slots: &[AtomicU32], places: &[u32], at: usize) {
    if let Some(&later) = places.get(at + AHEAD) {
        prefetch(slots.as_ptr().wrapping_add(later as usize));
    }
}
