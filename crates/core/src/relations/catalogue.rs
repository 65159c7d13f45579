//! All that a table derives from its atoms for queries, and how changes reach it.

use hashbrown::HashMap;

use super::entry::{Entry, Moment};
use super::reader::{Reader, TypeIndex};
use super::readings::{NumberNames, Watches};
use super::spellings::Spellings;
use super::{Shape, sorted_heads};
use crate::atoms::backend::AtomTableBackend;
use crate::atoms::sequences::Sequences;
use crate::scopes::scope_types;
use crate::{Atom, AtomId, Columns, Result};

/// The least recently used shapes go when there are more than this, or when together they hold
/// more bytes than this for each atom, beyond a floor.
const MOST_SHAPES: usize = 1024;
const BYTES_PER_ATOM: usize = 64;
const FLOOR_BYTES: usize = 64 << 20;
/// Only so many of the shapes that a transaction used last keep their workings.
const MOST_WORKING: usize = 8;

#[derive(Default)]
pub(crate) struct Catalogue {
    pub(super) entries: Entries,
    pub(super) by_type: TypeIndex,
    pub(super) spellings: Spellings,
    pub(super) number_names: NumberNames,
    pub watches: Watches,
    /// Users hold their ids, so they are never dropped.
    pub sequences: Sequences,
    /// The ids of the constants that queries have had since the atoms last changed.
    pub(super) constants: (Moment, HashMap<Atom, u32>),
    /// By head.
    removals: HashMap<u32, u64>,
}

#[derive(Default)]
pub(super) struct Entries {
    /// Those in use, the latest last.
    working: Vec<Entry>,
    resting: HashMap<Shape, Entry>,
    resting_bytes: usize,
    /// The number of those that the last eviction had to leave.
    pinned: usize,
    clock: u64,
}

impl Entries {
    pub fn of(&mut self, shape: &Shape, now: Moment) -> &mut Entry {
        let mut entry = match self.working.iter().position(|entry| entry.shape == *shape) {
            Some(position) => self.working.remove(position),
            None => self.wake(shape),
        };
        if self.working.len() == MOST_WORKING {
            let oldest = self.working.remove(0);
            self.rest(oldest);
        }
        self.clock += 1;
        entry.last_use = (self.clock, now);
        self.working.push_mut(entry)
    }

    fn wake(&mut self, shape: &Shape) -> Entry {
        let Some(entry) = self.resting.remove(shape) else { return Entry::new(shape.clone()) };
        self.resting_bytes -= entry.bytes;
        entry
    }

    fn rest(&mut self, mut entry: Entry) {
        entry.end_query();
        self.resting_bytes += entry.bytes;
        self.resting.insert(entry.shape.clone(), entry);
    }

    fn rest_all(&mut self) {
        while let Some(entry) = self.working.pop() {
            self.rest(entry);
        }
    }

    /// Empties the least recently used, until no more than so many shapes and bytes are left.
    fn evict(&mut self, shapes: usize, bytes: usize, now: Moment) {
        let mut entries = Vec::from_iter(self.resting.drain().map(|(_, entry)| entry));
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.last_use.0));
        (self.resting_bytes, self.pinned) = (0, 0);
        let mut held = 0;
        for (rank, entry) in entries.into_iter().enumerate() {
            held += entry.bytes;
            if rank < shapes && held <= bytes {
                self.rest(entry);
            } else if let Some(pinned) = entry.pinned(now) {
                self.pinned += 1;
                self.rest(pinned);
            }
        }
    }
}

impl Catalogue {
    pub(super) fn removals(&self, head: u32) -> u64 {
        self.removals.get(&head).copied().unwrap_or(0)
    }

    /// Drops the workings of a transaction, and what is over its budget.
    pub fn end_transaction(&mut self, now: Moment) {
        let (entries, room) = (&mut self.entries, FLOOR_BYTES + BYTES_PER_ATOM * now.0 as usize);
        entries.rest_all();
        if entries.resting.len() > MOST_SHAPES + entries.pinned || entries.resting_bytes > room {
            entries.evict(MOST_SHAPES / 2, room, now);
        }
        self.watches.trim();
    }

    /// Frees all that can be made again as it is.
    pub fn drop_indexes(&mut self, now: Moment) {
        let mut entries = std::mem::take(&mut self.entries);
        entries.evict(0, 0, now);
        self.clear();
        self.entries = entries;
    }

    /// Forgets all but its counts of changes.
    pub fn clear(&mut self) {
        (self.entries, self.by_type, self.spellings) = Default::default();
        (self.number_names, self.constants) = Default::default();
        self.watches.drop_readings();
    }

    /// Drops what has any of some atoms, which are about to be removed.
    pub fn removing(
        &mut self,
        backend: &mut dyn AtomTableBackend,
        columns: &Columns,
        atoms: &[AtomId],
    ) -> Result<()> {
        let atoms = columns.device().upload(atoms)?.cast()?;
        let mut counts = HashMap::<u32, usize>::new();
        for head in backend.heads(&atoms)?.to_vec()? {
            *counts.entry(head).or_default() += 1;
            *self.removals.entry(head).or_default() += 1;
        }
        if sorted_heads(scope_types().iter().copied()).iter().any(|head| counts.contains_key(head))
        {
            self.spellings = Spellings::default();
        }
        self.by_type.has_removals = true;
        let mut reader = Reader::new(backend, columns, &mut self.by_type, &mut self.sequences);
        for entry in self.entries.resting.values_mut() {
            let own = counts.iter().filter(|(head, _)| entry.shape.may_have_head(**head));
            if let candidates @ 1.. = own.map(|(_, count)| count).sum() {
                entry.removing(&mut reader, &atoms, candidates);
            }
        }
        Ok(())
    }
}
