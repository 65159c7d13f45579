//! The records and the two pools, which slotted and interned tables share.

use std::ops::Range;

use atomlane_core::table_backend::{Atoms, Extent, Kind, Packed, Record};
use atomlane_core::{Buffer, Device, Error, Result, limits};
use bytemuck::Pod;

use crate::primitives::{Primitives, Segments};

/// The first `extent.atoms` records are valid, and each points into its kind's pool.
pub struct Storage {
    pub records: Buffer<Record>,
    names: Buffer<u32>,
    children: Buffer<u32>,
    pub extent: Extent,
    /// Whether the pool of children holds those of the links, in their order, and nothing else.
    pub is_in_order: bool,
    /// No link has a higher arity, if the pool is in order.
    pub widest_link: usize,
}

/// The contents of one kind, of a range of records, as they would lie end to end.
pub struct Layout<'a> {
    records: &'a Buffer<Record>,
    range: Range<usize>,
    kind: Kind,
    pub words: Segments,
}

/// Allocates `roomy` elements if there is memory for them, and at least `needed`.
fn allocate_roomy<T: Pod>(device: &Device, needed: usize, roomy: usize) -> Result<Buffer<T>> {
    match device.allocate(needed.max(roomy)) {
        Err(Error::OutOfMemory { .. }) => device.allocate(needed),
        outcome => outcome,
    }
}

/// Makes a buffer at least `needed` long, and keeps its first `used` elements.
pub fn grow<T: Pod>(buffer: &mut Buffer<T>, used: usize, needed: usize) -> Result<()> {
    if needed <= buffer.len() {
        return Ok(());
    }
    let larger = allocate_roomy(buffer.device(), needed, buffer.len() + buffer.len() / 2)?;
    larger.slice(..used)?.copy_from(&buffer.slice(..used)?)?;
    *buffer = larger;
    Ok(())
}

impl Storage {
    pub fn new(on: &Primitives) -> Result<Self> {
        Ok(Self {
            records: on.device().allocate(0)?,
            names: on.words(0)?,
            children: on.words(0)?,
            extent: Extent::default(),
            is_in_order: true,
            widest_link: 0,
        })
    }

    pub fn atoms(&self) -> usize {
        self.extent.atoms as usize
    }

    pub fn allocated_bytes(&self) -> usize {
        self.records.allocated_bytes()
            + self.names.allocated_bytes()
            + self.children.allocated_bytes()
    }

    pub fn pool(&self, kind: Kind) -> &Buffer<u32> {
        match kind {
            Kind::Node => &self.names,
            Kind::Link => &self.children,
        }
    }

    /// A pool, and the number of its words that are in use.
    pub fn pool_mut(&mut self, kind: Kind) -> (&mut Buffer<u32>, &mut u32) {
        match kind {
            Kind::Node => (&mut self.names, &mut self.extent.name_words),
            Kind::Link => (&mut self.children, &mut self.extent.child_words),
        }
    }

    /// Takes in so many atoms and words that were written past its extent, none longer than `widest`.
    pub fn lengthen(&mut self, kind: Kind, atoms: usize, words: usize, widest: usize) {
        *self.pool_mut(kind).1 += words as u32;
        self.extent.atoms += atoms as u32;
        if kind == Kind::Link {
            self.widest_link = self.widest_link.max(widest);
        }
    }

    /// Slots beyond the filled ones are zeroed, which is how an empty record reads.
    pub fn reserve_slots(&mut self, slots: usize) -> Result<()> {
        if slots > self.records.len() {
            let mut records = self.records.clone();
            grow(&mut records, self.atoms(), slots)?;
            records.slice(self.atoms()..)?.fill(Record::EMPTY)?;
            self.records = records;
        }
        Ok(())
    }

    pub fn store(&mut self, on: &Primitives, slots: &[u32], atoms: Atoms) -> Result<()> {
        self.is_in_order = false;
        let (batch, places) = (on.device().upload(atoms.records)?, on.device().upload(slots)?);
        let (pool, used) = self.pool_mut(atoms.kind);
        if *used as usize + atoms.words.len() > pool.len() {
            self.repack(on, atoms.kind, atoms.words.len())?;
        }
        let (pool, &mut base) = self.pool_mut(atoms.kind);
        pool.slice(base as usize..base as usize + atoms.words.len())?.write(atoms.words)?;
        // SAFETY: the slots are reserved and distinct, and there is one for each record.
        unsafe {
            on.each(
                "scatter_records",
                slots.len(),
                (&self.records, &batch, &places, base, slots.len()),
            )
        }?;
        *self.pool_mut(atoms.kind).1 += atoms.words.len() as u32;
        self.extent.atoms = slots.iter().fold(self.extent.atoms, |count, slot| count.max(slot + 1));
        Ok(())
    }

    /// Moves the live contents of a pool to a new one, with room for `extra` words.
    pub fn repack(&mut self, on: &Primitives, kind: Kind, extra: usize) -> Result<()> {
        let live = Layout::measure(on, &self.records, 0..self.atoms(), kind)?;
        let words = live.words.elements;
        limits::check_words(words + extra)?;
        // This visits every record, so leave enough room for that to be rare.
        let roomy = (2 * (words + extra)).max(self.atoms() / 4).min(limits::MAX_WORDS);
        let pool = allocate_roomy(on.device(), words + extra, roomy)?;
        // SAFETY: the records point into the old pool, and the new one holds all that is live.
        unsafe { live.relocate(on, self.pool(kind), &pool, 0) }?;
        let (old_pool, used) = self.pool_mut(kind);
        (*old_pool, *used) = (pool, words as u32);
        Ok(())
    }

    pub fn gather(&self, on: &Primitives, ids: &Buffer<u32>) -> Result<Buffer<Record>> {
        let n = ids.len();
        let gathered = on.device().allocate::<Record>(n)?;
        // SAFETY: the kernel reads no record past the valid ones.
        unsafe { on.each("gather_records", n, (&gathered, &self.records, ids, self.atoms(), n)) }?;
        Ok(gathered)
    }

    pub fn fetch(&self, on: &Primitives, ids: &[u32]) -> Result<Packed> {
        let n = ids.len();
        limits::check_atoms(n)?;
        let gathered = self.gather(on, &on.device().upload(ids)?)?;
        let mut records = gathered.to_vec()?;
        let total = records.iter().map(|record| record.words() as usize).sum();
        limits::check_words(total)?;
        let packed = on.words(total)?;
        let mut end = 0;
        for kind in [Kind::Node, Kind::Link] {
            let base = end;
            for record in records.iter_mut().filter(|record| record.kind() == Some(kind)) {
                record.start = end;
                end += record.words();
            }
            if end > base {
                // SAFETY: the gathered records point into this pool, and `packed` has room for both kinds.
                unsafe {
                    Layout::measure(on, &gathered, 0..n, kind)?.pack(
                        on,
                        self.pool(kind),
                        &packed,
                        base as usize,
                    )
                }?;
            }
        }
        Ok(Packed { records, words: packed.to_vec()? })
    }

    pub fn count_types(&self, on: &Primitives) -> Result<Vec<(u16, u64)>> {
        let counts = on.device().zeros::<u32>(1 << u16::BITS)?;
        // SAFETY: there is a counter for every type code.
        unsafe { on.tiles("count_types", self.atoms(), (&counts, &self.records, self.atoms())) }?;
        Ok((0..=u16::MAX)
            .zip(counts.to_vec()?)
            .filter(|(_, count)| *count > 0)
            .map(|(code, count)| (code, count.into()))
            .collect())
    }
}

impl<'a> Layout<'a> {
    pub fn measure(
        on: &Primitives,
        records: &'a Buffer<Record>,
        range: Range<usize>,
        kind: Kind,
    ) -> Result<Self> {
        let n = records.slice(range.clone())?.len();
        let sizes = on.words(n + 1)?;
        // SAFETY: the range was just seen to lie inside the records.
        unsafe { on.each("measure_contents", n, (&sizes, records, kind as u32, range.start, n)) }?;
        Ok(Self { records, range, kind, words: on.segments(sizes)? })
    }

    /// Copies the contents end to end.
    ///
    /// # Safety
    ///
    /// The records must point into `from`, and `to` must have room for their words from `base` on.
    unsafe fn pack(
        &self,
        on: &Primitives,
        from: &Buffer<u32>,
        to: &Buffer<u32>,
        base: usize,
    ) -> Result<()> {
        let Segments { offsets, first_segments, elements } = &self.words;
        // SAFETY: the caller's promise.
        unsafe {
            on.each(
                "pack_contents",
                *elements,
                (
                    to,
                    from,
                    self.records,
                    offsets,
                    first_segments,
                    self.range.start,
                    base,
                    *elements,
                ),
            )
        }
    }

    /// Copies the contents end to end, and points the records at the copies.
    ///
    /// # Safety
    ///
    /// As for [`pack`](Self::pack).
    pub unsafe fn relocate(
        &self,
        on: &Primitives,
        from: &Buffer<u32>,
        to: &Buffer<u32>,
        base: usize,
    ) -> Result<()> {
        let (first, n) = (self.range.start, self.range.len());
        // SAFETY: the caller's promise, and there is an offset for each record of the range.
        unsafe {
            self.pack(on, from, to, base)?;
            on.each(
                "point_at_packed",
                n,
                (self.records, &self.words.offsets, self.kind as u32, first, base, n),
            )
        }
    }
}
