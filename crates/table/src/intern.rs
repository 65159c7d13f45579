//! Giving equal atoms one id.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use atomlane_core::columns::Pairs;
use atomlane_core::columns::backend::ColumnOps;
use atomlane_core::table_backend::{Atoms, IdRows, Kind, LinkColumns, Record};
use atomlane_core::{Buffer, Error, Result, limits, parallel};
use atomlane_kernels::SHORT_WORDS;

use crate::primitives::Primitives;
use crate::storage::{Layout, Storage, grow};

/// Links that all differ are added so many at a time, which bounds the working memory.
const DISTINCT_ROWS: usize = 1 << 25;

/// Fewer records than this are not worth a thread of the host.
const GRAIN: usize = 1 << 12;

/// The hash table of an interned [`Storage`].
pub struct Interner {
    hash_mask: u32,
    /// Each atom's hash, which makes most comparisons and all rehashing cheap.
    pub hashes: Buffer<u32>,
    /// Ids by hash, at most two thirds full. `None` until they are rebuilt.
    cells: Option<Buffer<u32>>,
    /// The number of leading atoms that are in the cells, and the heads of the others.
    entered: usize,
    waiting_heads: Vec<u32>,
}

/// A batch on the device, with its hashes.
pub struct Candidates {
    kind: Kind,
    /// The greatest length of a record.
    widest: usize,
    words: Buffer<u32>,
    pub hashes: Buffer<u32>,
    /// The cell at which each atom's probe stands.
    cursors: Buffer<u32>,
    form: Form,
}

enum Form {
    /// Any atoms. A chunk is a piece of a long one: its index, and a position in its content.
    Records { records: Buffer<Record>, chunks: Vec<[u32; 2]> },
    /// Links of one type and arity, which need no records, with their provisional ids.
    Rows { head: u32, ids: Buffer<u32> },
}

/// The atoms of a batch that are not new, a bit for each.
struct Repeats {
    bits: Buffer<u32>,
    before: Buffer<u32>,
    count: usize,
}

impl Interner {
    pub fn new(on: &Primitives, hash_mask: u32) -> Result<Self> {
        Ok(Self {
            hash_mask,
            hashes: on.words(0)?,
            cells: None,
            entered: 0,
            waiting_heads: Vec::new(),
        })
    }

    pub fn allocated_bytes(&self) -> usize {
        self.hashes.allocated_bytes()
            + self.cells.as_ref().map_or(0, |cells| cells.allocated_bytes())
    }

    /// To be called when atoms have left the storage.
    pub fn invalidate(&mut self) {
        self.cells = None;
    }

    pub fn upload(&self, on: &Primitives, atoms: Atoms) -> Result<Candidates> {
        let (mut long_hashes, mut chunks) = (Vec::new(), Vec::new());
        let parts = atoms.records.chunks(parallel::part_len(atoms.records.len(), GRAIN));
        let widest = parallel::map(parts, |part| part.iter().map(|record| record.len).max());
        let widest = widest.max().flatten().unwrap_or(0) as usize;
        let records = if widest > SHORT_WORDS { atoms.records } else { &[] };
        for (index, record) in
            (0..).zip(records).filter(|(_, record)| record.words() as usize > SHORT_WORDS)
        {
            // Equal atoms are equally long, so long ones can have a hash function of their own.
            long_hashes.resize(atoms.records.len(), 0);
            long_hashes[index as usize] = BuildHasherDefault::<DefaultHasher>::new()
                .hash_one(record.content(atoms.words))
                as u32;
            chunks.extend((0..record.words()).step_by(SHORT_WORDS).map(|from| [index, from]));
        }
        let device = on.device();
        let hashes = if chunks.is_empty() {
            on.words(atoms.records.len())
        } else {
            device.upload(&long_hashes)
        }?;
        let (records, words) = (device.upload(atoms.records)?, device.upload(atoms.words)?);
        let (cursors, n) = (on.words(records.len())?, records.len());
        // SAFETY: the records point into the words, and each has a hash and a cursor.
        unsafe {
            on.each("hash_atoms", n, (&hashes, &cursors, &records, &words, self.hash_mask, n))
        }?;
        Ok(Candidates {
            kind: atoms.kind,
            widest,
            words,
            hashes,
            cursors,
            form: Form::Records { records, chunks },
        })
    }

    pub fn transpose(
        &self,
        on: &Primitives,
        storage: &Storage,
        links: LinkColumns,
    ) -> Result<Candidates> {
        const { assert!(limits::MAX_COLUMNS <= SHORT_WORDS) };
        let LinkColumns { head, unordered, children } = links;
        let (n, width) = (children.rows(), children.width);
        let (words, hashes, ids) = (on.words(children.ids.len())?, on.words(n)?, on.words(n)?);
        let args = (
            &words,
            &hashes,
            &ids,
            children.ids,
            head,
            u32::from(unordered),
            width,
            self.hash_mask,
            storage.atoms(),
            n,
        );
        // SAFETY: there is a hash and an id for each row, and a word for each child.
        unsafe { on.fours("hash_rows", n, args) }?;
        Ok(Candidates {
            kind: Kind::Link,
            widest: width,
            words,
            hashes,
            cursors: on.words(n)?,
            form: Form::Rows { head, ids },
        })
    }

    pub fn find(
        &mut self,
        on: &Primitives,
        storage: &Storage,
        batch: &Candidates,
        heads: impl Iterator<Item = u32>,
    ) -> Result<Buffer<u32>> {
        let cells = self.cells_with(on, storage, heads)?;
        self.probe(on, storage, &cells, batch, false)
    }

    /// Cells in which are all atoms of some heads.
    fn cells_with(
        &mut self,
        on: &Primitives,
        storage: &Storage,
        mut heads: impl Iterator<Item = u32>,
    ) -> Result<Buffer<u32>> {
        let waiting = &self.waiting_heads;
        let cells = match &self.cells {
            Some(cells) if waiting.is_empty() || !heads.any(|head| waiting.contains(&head)) => {
                cells.clone()
            }
            _ => self.take_cells(on, storage, 0)?,
        };
        Ok(self.cells.insert(cells).clone())
    }

    /// Interns links that all differ. None can be another's repeat, so none is entered in the cells.
    pub fn intern_distinct(
        &mut self,
        on: &Primitives,
        storage: &mut Storage,
        head: u32,
        children: &[Buffer<u32>],
    ) -> Result<Buffer<u32>> {
        let (all, width, atoms) = (on.words(children[0].len())?, children.len(), storage.atoms());
        let cells = self.cells_with(on, storage, [head].into_iter())?;
        self.waiting_heads.push(head);
        // Growing once saves copying the table again and again.
        let (pool, &mut used) = storage.pool_mut(Kind::Link);
        grow(pool, used as usize, limits::MAX_WORDS.min(used as usize + all.len() * width))?;
        grow(&mut storage.records, atoms, atoms + all.len())?;
        grow(&mut self.hashes, atoms, atoms + all.len())?;
        for first in (0..all.len()).step_by(DISTINCT_ROWS / width) {
            let rows = first..all.len().min(first + DISTINCT_ROWS / width);
            let (joined, n) = (on.words(rows.len() * width)?, rows.len());
            limits::check_atoms(storage.atoms() + n)?;
            for (at, column) in children.iter().enumerate() {
                joined.slice(at * n..(at + 1) * n)?.copy_from(&column.slice(rows.clone())?)?;
            }
            let links =
                LinkColumns { head, unordered: false, children: IdRows { ids: &joined, width } };
            let batch = self.transpose(on, storage, links)?;
            let ids = self.probe(on, storage, &cells, &batch, false)?;
            let bits = on.device().zeros::<u32>(n.div_ceil(32))?;
            // SAFETY: there is an id and a bit for each row.
            unsafe { on.each("claim_missing", n, (&ids, &bits, storage.atoms(), n)) }?;
            let (before, count) = on.count_bits(&bits)?;
            let words = self.append(on, storage, &batch, &ids, &Repeats { bits, before, count })?;
            storage.lengthen(batch.kind, n - count, words, width);
            all.slice(rows)?.copy_from(&ids)?;
        }
        Ok(all)
    }

    pub fn intern(
        &mut self,
        on: &Primitives,
        storage: &mut Storage,
        batch: &Candidates,
    ) -> Result<Buffer<u32>> {
        let (atoms, n) = (storage.atoms(), batch.hashes.len());
        limits::check_atoms(atoms + n)?;
        let cells = self.take_cells(on, storage, n)?;
        let ids = self.probe(on, storage, &cells, batch, true)?;
        let bits = on.device().zeros::<u32>(n.div_ceil(32))?;
        // SAFETY: the probe leaves each cursor at a cell, and there is a bit for each atom.
        unsafe { on.fours("read_claims", n, (&ids, &bits, &cells, &batch.cursors, atoms, n)) }?;
        let (before, count) = on.count_bits(&bits)?;
        let repeats = Repeats { bits, before, count };
        if repeats.count < n {
            let words = self.append(on, storage, batch, &ids, &repeats)?;
            if repeats.count > 0 && fills_much_of(&cells, n) {
                let Repeats { bits, before, .. } = &repeats;
                let pairs = on.device().allocate::<[u32; 2]>(bits.len())?;
                // SAFETY: each word has a pair. Each cell is empty, or holds a stored id or one of the batch.
                unsafe {
                    on.each("pair_repeats", bits.len(), (&pairs, bits, before, bits.len()))?;
                    on.tiles(
                        "renumber_all_cells",
                        cells.len(),
                        (&cells, &pairs, atoms, cells.len()),
                    )
                }?;
            } else if repeats.count > 0 {
                let args = (&cells, &batch.cursors, &ids, atoms, n);
                // SAFETY: the probe leaves each cursor at a cell.
                unsafe { on.each("renumber_claimed_cells", n, args) }?;
            }
            storage.lengthen(batch.kind, n - repeats.count, words, batch.widest);
        }
        (self.cells, self.entered) = (Some(cells), storage.atoms());
        Ok(ids)
    }

    /// Writes the new atoms past the storage's extent, makes `ids` final, and gives the words added.
    fn append(
        &mut self,
        on: &Primitives,
        storage: &mut Storage,
        batch: &Candidates,
        ids: &Buffer<u32>,
        repeats: &Repeats,
    ) -> Result<usize> {
        let (atoms, n) = (storage.atoms(), ids.len());
        let end = atoms + n - repeats.count;
        grow(&mut storage.records, atoms, end)?;
        grow(&mut self.hashes, atoms, end)?;
        let (records, hashes) = (&storage.records.clone(), &self.hashes);
        let (pool, &mut base) = storage.pool_mut(batch.kind);
        let mut make_room = |words: usize| {
            limits::check_words(base as usize + words)?;
            grow(pool, base as usize, base as usize + words).map(|()| (words, pool.clone()))
        };
        match &batch.form {
            Form::Rows { head, .. } => {
                let (words, pool) = make_room((end - atoms) * batch.widest)?;
                let args = (
                    ids,
                    records,
                    hashes,
                    &pool,
                    &repeats.bits,
                    &repeats.before,
                    &batch.words,
                    &batch.hashes,
                    *head,
                    batch.widest,
                    base,
                    atoms,
                    n,
                );
                // SAFETY: the records, hashes and pool have just grown to hold every new row.
                unsafe { on.fours("append_rows", n, args) }.map(|()| words)
            }
            Form::Records { records: new, .. } => {
                let args = (
                    ids,
                    records,
                    hashes,
                    &repeats.bits,
                    &repeats.before,
                    new,
                    &batch.hashes,
                    atoms,
                    n,
                );
                // SAFETY: the records and hashes have just grown to hold every new atom.
                unsafe { on.each("append_new", n, args) }?;
                let contents = Layout::measure(on, records, atoms..end, batch.kind)?;
                let (words, pool) = make_room(contents.words.elements)?;
                // SAFETY: the new records still point into the batch, and the pool has just grown.
                unsafe { contents.relocate(on, &batch.words, &pool, base as usize) }.map(|()| words)
            }
        }
    }

    /// Takes the cells out, with every atom in them and room for `extra` more.
    fn take_cells(
        &mut self,
        on: &Primitives,
        storage: &Storage,
        extra: usize,
    ) -> Result<Buffer<u32>> {
        let atoms = storage.atoms();
        let needed = ((atoms + extra) * 3 / 2 + 2).next_power_of_two();
        let (cells, first) = match self.cells.take().filter(|cells| cells.len() >= needed) {
            Some(cells) => (cells, self.entered),
            None => {
                let cells = on.words(needed)?;
                cells.fill(u32::MAX).map(|()| (cells, 0))?
            }
        };
        if first < atoms {
            let args = (&cells, &self.hashes, cells.len() - 1, first, atoms - first);
            // SAFETY: the cells are a power of two and outnumber the atoms, each of which has a hash.
            unsafe { on.each("rehash", atoms - first, args) }?;
        }
        (self.entered, self.waiting_heads) = (atoms, Vec::new());
        Ok(cells)
    }

    /// Moves each cursor to the cell of an equal atom, or to an empty one, and gives the ids found.
    ///
    /// The probe takes long atoms of one hash and length for equal. Those that then prove to differ
    /// step past that cell and probe again, while the others stay where they are.
    fn probe(
        &self,
        on: &Primitives,
        storage: &Storage,
        cells: &Buffer<u32>,
        batch: &Candidates,
        claim: bool,
    ) -> Result<Buffer<u32>> {
        let Candidates { words, hashes, cursors, .. } = batch;
        let (pool, atoms, n) = (storage.pool(batch.kind), storage.atoms(), hashes.len());
        let (records, chunks) = match &batch.form {
            Form::Records { records, chunks } => (records, chunks),
            Form::Rows { head, ids } => {
                let (hashes, order) = match claim && fills_much_of(cells, n) {
                    true => in_order_of_cells(on, cells, hashes)?,
                    false => (hashes.clone(), 0),
                };
                let args = (
                    cells,
                    cursors,
                    ids,
                    &storage.records,
                    pool,
                    &self.hashes,
                    words,
                    &hashes,
                    order,
                    *head,
                    batch.widest,
                    cells.len() - 1,
                    atoms,
                    u32::from(claim),
                    n,
                );
                // SAFETY: each cell is empty or names a stored atom or a row, and some stay empty.
                return unsafe { on.each("probe_rows", n, args) }.map(|()| ids.clone());
            }
        };
        loop {
            let args = (
                cells,
                cursors,
                &storage.records,
                pool,
                &self.hashes,
                records,
                words,
                hashes,
                cells.len() - 1,
                atoms,
                u32::from(claim),
                n,
            );
            // SAFETY: each cell is empty or names a stored atom or one of the batch, and some stay empty.
            unsafe { on.each("probe", n, args) }?;
            if chunks.is_empty() {
                return on.gather(cells, 1, cursors);
            }
            let differs = on.words(chunks.len())?;
            let args = (
                &differs,
                chunks.as_flattened(),
                cells,
                cursors,
                &storage.records,
                pool,
                records,
                words,
                atoms,
                chunks.len(),
            );
            // SAFETY: each chunk lies inside its atom, and the probe matched that with one as long.
            unsafe { on.each("compare_chunks", chunks.len(), args) }?;
            let mut mistaken: Vec<_> = chunks
                .iter()
                .zip(differs.to_vec()?)
                .filter(|(_, differs)| *differs != 0)
                .map(|([index, _], _)| *index as usize)
                .collect();
            if mistaken.is_empty() {
                return on.gather(cells, 1, cursors);
            }
            mistaken.dedup();
            for index in mistaken {
                cursors.slice(index..=index)?.fill(cursors.get(index)?.wrapping_add(1))?;
            }
        }
    }
}

/// Whether to pass over all cells, which costs each a small part of what jumping to it does.
fn fills_much_of(cells: &Buffer<u32>, atoms: usize) -> bool {
    atoms > cells.len() / 8 && cells.len() <= limits::MAX_ATOMS
}

/// The `batch_hashes` and `order` of `probe_rows`, such that it finds its cells in the cache.
fn in_order_of_cells(
    on: &Primitives,
    cells: &Buffer<u32>,
    hashes: &Buffer<u32>,
) -> Result<(Buffer<u32>, usize)> {
    // Every device can start an argument there.
    let (n, order) = (hashes.len(), hashes.len().next_multiple_of(1024));
    let cached_cells = if on.device().info().is_gpu() { 1 << 23 } else { 1 << 14 };
    if cells.len() <= cached_cells || limits::check_words(2 * order).is_err() {
        return Ok((hashes.clone(), 0));
    }
    let both = match on.words(2 * order) {
        Err(Error::OutOfMemory { .. }) => return Ok((hashes.clone(), 0)),
        both => both?,
    };
    let pairs = Pairs { keys: hashes.clone(), values: on.count_up(0, n, 1)? };
    let sorted = Pairs { keys: both.slice(..n)?, values: both.slice(order..order + n)? };
    on.sort_by_digit(&pairs, cells.len().ilog2() - 8, &sorted).map(|()| (both, order))
}
