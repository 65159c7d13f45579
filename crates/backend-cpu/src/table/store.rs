//! The records of a table, and the two pools that hold their contents.

use atomlane_core::limits::{MAX_WORDS, check_atoms, check_words};
use atomlane_core::table_backend::{Atoms, Extent, Kind, Packed, Record, is_worth_compacting};
use atomlane_core::{Result, prefetch};

use crate::memory::{self, Array};
use crate::parallel;

/// Fewer records than this are not worth a thread.
const GRAIN: usize = 1 << 17;

#[derive(Default)]
pub struct Store {
    pub records: Array<Record>,
    names: Pool,
    children: Pool,
}

#[derive(Default)]
struct Pool {
    words: Array<u32>,
    /// The words of atoms that have been overwritten or removed.
    dead: usize,
}

/// A part of a store that one thread fills.
pub struct Room<'a> {
    records: &'a mut [Record],
    words: &'a mut [u32],
    first_id: u32,
    /// Where its words lie in their pool.
    start: u32,
    atoms: usize,
    used: usize,
}

impl Room<'_> {
    /// Adds an atom, and gives its id.
    #[inline(always)]
    pub fn push(&mut self, record: Record, content: &[u32]) -> u32 {
        copy_words(&mut self.words[self.used..][..content.len()], content);
        self.records[self.atoms] = Record { start: self.start + self.used as u32, ..record };
        (self.atoms, self.used) = (self.atoms + 1, self.used + content.len());
        self.first_id + self.atoms as u32 - 1
    }
}

#[inline(always)]
fn copy_words(to: &mut [u32], from: &[u32]) {
    match (to, from) {
        // Most links are pairs, and too short to pay for a call.
        ([first, second], &[a, b]) => (*first, *second) = (a, b),
        (to, _) => to.copy_from_slice(from),
    }
}

impl Store {
    pub fn zeros(extent: Extent) -> Result<Self> {
        let pool = |words: u32| Array::zeros(words as usize).map(|words| Pool { words, dead: 0 });
        let (names, children) = (pool(extent.name_words)?, pool(extent.child_words)?);
        Ok(Self { records: Array::zeros(extent.atoms as usize)?, names, children })
    }

    /// The records, and the pools of names and of children.
    pub fn arrays(&mut self) -> (&mut [Record], [&mut [u32]; 2]) {
        (&mut self.records, [&mut self.names.words, &mut self.children.words])
    }

    pub fn extent(&self) -> Extent {
        Extent {
            atoms: self.records.len() as u32,
            name_words: self.names.words.len() as u32,
            child_words: self.children.words.len() as u32,
        }
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.records.allocated_bytes()
            + self.names.words.allocated_bytes()
            + self.children.words.allocated_bytes()
    }

    #[inline]
    pub fn words(&self, kind: Kind) -> &[u32] {
        if kind == Kind::Node { &self.names.words } else { &self.children.words }
    }

    #[inline]
    fn pool_mut(&mut self, kind: Kind) -> &mut Pool {
        if kind == Kind::Node { &mut self.names } else { &mut self.children }
    }

    #[inline]
    pub fn content(&self, record: Record) -> &[u32] {
        record.content(self.words(record.kind().unwrap_or(Kind::Link)))
    }

    /// The highest child of any link, plus one.
    pub fn children_end(&self) -> usize {
        let parts = self.records.chunks(parallel::part_len(self.records.len(), GRAIN));
        let highest = parallel::map(parts, |records| {
            let links = records.iter().filter(|record| record.kind() == Some(Kind::Link));
            links.flat_map(|&link| self.content(link)).copied().fold(0, u32::max)
        });
        highest.fold(0, u32::max) as usize + 1
    }

    /// Makes room to [`push`](Self::push) so many atoms, with so many words in all.
    pub fn reserve(&mut self, kind: Kind, atoms: usize, words: usize) -> Result<()> {
        let (atoms, words) = (self.records.len() + atoms, self.words(kind).len() + words);
        check_atoms(atoms).and(check_words(words))?;
        self.records.reserve(atoms)?;
        self.pool_mut(kind).words.reserve(words)
    }

    #[inline(always)]
    pub fn push(&mut self, kind: Kind, record: Record, content: &[u32]) {
        let pool = &mut self.pool_mut(kind).words;
        let start = pool.len() as u32;
        copy_words(pool.append(content.len()), content);
        self.records.append(1)[0] = Record { start, ..record };
    }

    /// Lengthens the store by parts of so many atoms and words, for which room is reserved.
    pub fn append_in_parts(&mut self, kind: Kind, sizes: &[(usize, usize)]) -> Vec<Room<'_>> {
        let pool =
            if kind == Kind::Node { &mut self.names.words } else { &mut self.children.words };
        let (mut id, mut start) = (self.records.len() as u32, pool.len() as u32);
        let mut all_records = self.records.append(sizes.iter().map(|size| size.0).sum());
        let mut all_words = pool.append(sizes.iter().map(|size| size.1).sum());
        let room = |&(atoms, len): &(usize, usize)| {
            let (records, words);
            (records, all_records) = std::mem::take(&mut all_records).split_at_mut(atoms);
            (words, all_words) = std::mem::take(&mut all_words).split_at_mut(len);
            let room = Room { records, words, first_id: id, start, atoms: 0, used: 0 };
            (id, start) = (id + atoms as u32, start + len as u32);
            room
        };
        sizes.iter().map(room).collect()
    }

    pub fn truncate(&mut self, earlier: Extent) {
        self.records.set_len(earlier.atoms as usize);
        self.names.words.set_len(earlier.name_words as usize);
        self.children.words.set_len(earlier.child_words as usize);
    }

    /// Puts each atom in its slot.
    pub fn put(&mut self, slots: &[u32], atoms: Atoms) -> Result<()> {
        let end = slots.iter().fold(self.records.len(), |end, &slot| end.max(slot as usize + 1));
        self.records.reserve(end)?;
        self.compact_if_due(Kind::Node, atoms.words.len())?;
        self.compact_if_due(Kind::Link, atoms.words.len())?;
        self.reserve(atoms.kind, 0, atoms.words.len())?;

        let pool = &mut self.pool_mut(atoms.kind).words;
        let base = pool.len() as u32;
        pool.append(atoms.words.len()).copy_from_slice(atoms.words);
        self.records.set_len(end);
        for (&slot, &record) in slots.iter().zip(atoms.records) {
            self.replace(slot, Record { start: base + record.start, ..record });
        }
        Ok(())
    }

    /// Sets a record, and counts the words of the one before as dead.
    pub fn replace(&mut self, slot: u32, record: Record) {
        let old = std::mem::replace(&mut self.records[slot as usize], record);
        if let Some(kind) = old.kind() {
            self.pool_mut(kind).dead += old.words() as usize;
        }
    }

    /// Drops a pool's dead words, if they are many or leave no room for those that are `coming`.
    pub fn compact_if_due(&mut self, kind: Kind, coming: usize) -> Result<()> {
        let (used, dead) = (self.words(kind).len(), self.pool_mut(kind).dead);
        let is_wasteful = is_worth_compacting(used, dead, self.records.len());
        if !(is_wasteful || dead > 0 && used + coming > MAX_WORDS) {
            return Ok(());
        }
        let mut words = Array::default();
        words.reserve(used - dead)?;
        let old = std::mem::take(self.pool_mut(kind)).words;
        for record in self.records.iter_mut().filter(|record| record.kind() == Some(kind)) {
            let content = record.content(&old);
            record.start = words.len() as u32;
            words.append(content.len()).copy_from_slice(content);
        }
        self.pool_mut(kind).words = words;
        Ok(())
    }

    pub fn fetch(&self, ids: &[u32]) -> Result<Packed> {
        const AHEAD: usize = 16;
        let mut packed = Packed::default();
        memory::reserve(&mut packed.records, ids.len())?;
        let record_at = |&id: &u32| self.records.get(id as usize).copied().unwrap_or(Record::EMPTY);
        packed.records.extend(ids.iter().map(record_at));
        let words = packed.records.iter().map(|record| record.words() as usize).sum();
        check_words(words)?;
        memory::reserve(&mut packed.words, words)?;
        for index in 0..ids.len() {
            if let Some(&later) = packed.records.get(index + AHEAD) {
                prefetch(self.content(later).as_ptr());
            }
            let record = &mut packed.records[index];
            let content = self.content(*record);
            record.start = packed.words.len() as u32;
            packed.words.extend_from_slice(content);
        }
        Ok(packed)
    }

    pub fn count_types(&self) -> Vec<(u16, u64)> {
        let parts = self.records.chunks(parallel::part_len(self.records.len(), GRAIN));
        let add = |counts: &mut Vec<u64>, code: usize, count| {
            counts.resize(counts.len().max(code + 1), 0);
            counts[code] += count;
        };
        let mut total = Vec::new();
        for counts in parallel::map(parts, |records| {
            let mut counts = Vec::new();
            for record in records.iter().filter(|record| record.kind().is_some()) {
                add(&mut counts, record.type_code().into(), 1);
            }
            counts
        }) {
            counts.into_iter().enumerate().for_each(|(code, count)| add(&mut total, code, count));
        }
        (0..=u16::MAX).zip(total).filter(|&(_, count)| count > 0).collect()
    }
}
