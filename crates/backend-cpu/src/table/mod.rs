//! The native atom table.

mod amendments;
mod census;
mod distinct;
mod in_parallel;
mod index;
mod intersect;
mod lookup;
mod query;
mod reading;
mod store;
#[cfg(test)]
mod tests;

use std::ops::Range;

use atomlane_core::columns::Column;
use atomlane_core::table_backend::{
    AtomTableBackend, Atoms, Builtins, Extent, IdRows, Kind, Layout, LinkColumns, Packed, Record,
    TableArrays, TableOptions,
};
use atomlane_core::{Buffer, Device, DeviceSets, Error, Result};

use self::census::Census;
use self::index::NativeIndex;
use self::lookup::Lookup;
use self::store::Store;
use crate::backend::CpuBackend;
use crate::buffer::{produce, with_words};
use crate::columns::native_columns;
use crate::{memory, parallel};

/// Room is made for so many atoms at a time, so that a batch of repeats reserves little.
const ROUND: usize = 1 << 12;

/// The native atom table and column operations, for devices of the [`Cpu`](crate::Cpu) driver.
pub fn native_table() -> Builtins {
    Builtins { columns: |device, _| check_is_cpu(device).map(|()| native_columns(device)), table }
}

fn check_is_cpu(device: &Device) -> Result<()> {
    match device.backend::<CpuBackend>() {
        Some(_) => Ok(()),
        None => Err(Error::Unsupported(format!("{device} cannot hold the CPU's native table"))),
    }
}

/// # Safety
///
/// It trusts the records, slots and extents that it is given.
unsafe fn table(device: &Device, options: TableOptions) -> Result<Box<dyn AtomTableBackend>> {
    check_is_cpu(device)?;
    Ok(Box::new(NativeTable {
        device: device.clone(),
        store: Store::default(),
        lookup: Lookup::new(options)?,
        census: Census::default(),
        index: None,
        is_slotted: false,
    }))
}

struct NativeTable {
    device: Device,
    store: Store,
    lookup: Lookup,
    census: Census,
    /// It may lack the latest atoms.
    index: Option<NativeIndex>,
    /// If so, a link may hold a slot past the last atom.
    is_slotted: bool,
}

impl NativeTable {
    fn index(&mut self) -> Result<&NativeIndex> {
        let index = match self.index.take().and_then(|index| index.caught_up(&self.store)) {
            Some(index) => index,
            None if self.is_slotted => NativeIndex::build(&self.store, self.store.children_end())?,
            None => NativeIndex::build(&self.store, self.store.records.len())?,
        };
        Ok(self.index.insert(index))
    }

    /// The id of an atom, or `u32::MAX`, found without the hash index.
    fn scan(&self, wanted: Record, words: &[u32]) -> u32 {
        let (records, content) = (&self.store.records, wanted.content(words));
        let is_wanted = |&id: &usize| {
            (records[id].head, records[id].len) == (wanted.head, wanted.len)
                && lookup::same_words(self.store.content(records[id]), content)
        };
        let stretches = self.census.stretches(&[wanted.head], 0..records.len(), usize::MAX / 2);
        stretches.into_iter().flatten().find(is_wanted).map_or(lookup::NOT_FOUND, |id| id as u32)
    }

    /// Keeps all that `intern` adds, or none of it.
    fn all_or_nothing(
        &mut self,
        atoms: usize,
        intern: impl FnOnce(&mut Lookup, &mut Store) -> Result<()>,
    ) -> Result<()> {
        let before = self.extent();
        self.lookup.foreseen = before.atoms as usize + atoms;
        intern(&mut self.lookup, &mut self.store).inspect_err(|_| self.roll_back(before))?;
        self.census.catch_up(&self.store.records);
        Ok(())
    }
}

type Interner = fn(&mut Lookup, &mut Store, Atoms, &mut [u32]) -> Result<()>;

/// The faster way to intern so many atoms, and how many it takes at a time.
fn interner(atoms: usize) -> (usize, Interner) {
    if in_parallel::pays(atoms) {
        (in_parallel::ROUND, in_parallel::intern)
    } else {
        (ROUND, Lookup::intern)
    }
}

/// Gives `identify` the columns of some links, and a new buffer's room for their ids.
fn identify_rows(
    device: &Device,
    links: LinkColumns,
    identify: impl FnOnce(RowLinks, &mut [u32]) -> Result<()>,
) -> Result<Buffer<u32>> {
    let LinkColumns { head, unordered, children } = links;
    let ids = device.allocate(children.rows())?;
    with_words(children.ids, |columns| {
        let rows = RowLinks { head, unordered, columns, width: children.width };
        with_words(&ids, |ids| identify(rows, ids))
    })?;
    Ok(ids)
}

/// [`LinkColumns`] as the host sees them.
#[derive(Clone, Copy)]
struct RowLinks<'a> {
    head: u32,
    unordered: bool,
    columns: &'a [u32],
    width: usize,
}

impl RowLinks<'_> {
    /// Gives `identify` a row for each of `ids`, from `first` on, at most `round` at a time.
    fn for_each_batch(
        self,
        first: usize,
        round: usize,
        ids: &mut [u32],
        mut identify: impl FnMut(Atoms, &mut [u32]) -> Result<()>,
    ) -> Result<()> {
        let Self { head, unordered, columns, width } = self;
        let batch = (2 * round / width).clamp(1, round).min(ids.len());
        let record = |row| Record { head, start: (row * width) as u32, len: width as u32 };
        let (mut records, mut words) = (Vec::new(), memory::zeroed_vec(batch * width)?);
        memory::reserve(&mut records, batch)?;
        records.extend((0..batch).map(record));
        for (ids, first) in ids.chunks_mut(batch).zip((first..).step_by(batch)) {
            let words = &mut words[..ids.len() * width];
            let part = parallel::part_len(ids.len(), 2 * ROUND);
            parallel::for_each_in(words.chunks_mut(part * width).enumerate(), |(index, words)| {
                for (position, column) in columns.chunks(columns.len() / width).enumerate() {
                    for (row, &child) in
                        words.chunks_exact_mut(width).zip(&column[first + index * part..])
                    {
                        row[position] = child;
                    }
                }
                if unordered {
                    words.chunks_exact_mut(width).for_each(<[u32]>::sort_unstable);
                }
            });
            identify(Atoms { kind: Kind::Link, records: &records[..ids.len()], words }, ids)?;
        }
        Ok(())
    }
}

impl AtomTableBackend for NativeTable {
    fn extent(&self) -> Extent {
        self.store.extent()
    }

    fn allocated_bytes(&self) -> u64 {
        self.store.allocated_bytes()
            + self.lookup.allocated_bytes()
            + self.index.as_ref().map_or(0, NativeIndex::allocated_bytes)
    }

    fn fetch(&mut self, ids: &[u32]) -> Result<Packed> {
        self.store.fetch(ids)
    }

    fn count_types(&mut self) -> Result<Vec<(u16, u64)>> {
        Ok(self.store.count_types())
    }

    fn reserve_slots(&mut self, slots: u32) -> Result<()> {
        self.store.records.reserve(slots as usize)
    }

    fn store(&mut self, slots: &[u32], atoms: Atoms) -> Result<()> {
        // The index catches up with later slots when it is next used.
        let end = self.index.as_ref().map_or(0, |index| index.atoms);
        let mut covered =
            Vec::from_iter(slots.iter().copied().filter(|&slot| (slot as usize) < end));
        covered.sort_unstable();
        covered.dedup();
        let index = self.index.take().and_then(|index| index.without(&self.store, &covered));
        self.store.put(slots, atoms)?;
        self.index = index.and_then(|index| index.with(&self.store, &covered));
        self.is_slotted = true;
        Ok(())
    }

    fn intern(&mut self, atoms: Atoms) -> Result<Vec<u32>> {
        let mut ids = memory::zeroed_vec(atoms.records.len())?;
        self.all_or_nothing(ids.len(), |lookup, store| {
            let (round, intern) = interner(ids.len());
            let mut rounds = atoms.records.chunks(round).zip(ids.chunks_mut(round));
            rounds.try_for_each(|(records, ids)| {
                intern(lookup, store, Atoms { records, ..atoms }, ids)
            })
        })?;
        Ok(ids)
    }

    fn find(&mut self, atoms: Atoms) -> Result<Vec<u32>> {
        if self.lookup.affords_scans(atoms.records.len()) {
            return Ok(atoms
                .records
                .iter()
                .map(|&wanted| self.scan(wanted, atoms.words))
                .collect());
        }
        self.lookup.cover(&self.store, atoms.records.iter().map(|record| record.head))?;
        let mut ids = memory::zeroed_vec(atoms.records.len())?;
        parallel::for_each_part(&mut ids, lookup::GRAIN, |first, ids| {
            let records = &atoms.records[first..][..ids.len()];
            self.lookup.find(&self.store, Atoms { records, ..atoms }, ids);
        });
        Ok(ids)
    }

    fn intern_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>> {
        identify_rows(&self.device.clone(), links, |rows, ids| {
            self.all_or_nothing(ids.len(), |lookup, store| {
                let (round, intern) = interner(ids.len());
                rows.for_each_batch(0, round, ids, |atoms, ids| intern(lookup, store, atoms, ids))
            })
        })
    }

    fn intern_distinct_links(&mut self, head: u32, children: &[Column]) -> Result<Column> {
        self.lookup.cover(&self.store, [head].into_iter())?;
        let (device, children) = (self.device.clone(), Vec::from_iter(children));
        let stretches = self.census.stretches(&[head], 0..self.store.records.len(), usize::MAX / 2);
        let is_used = stretches.into_iter().flatten().any(|id| self.store.records[id].head == head);
        let ([ids], ()) = produce(&device, &children, [children[0].len()], |children, [ids]| {
            self.all_or_nothing(0, |lookup, store| {
                distinct::intern(lookup, store, head, is_used, children, ids)
            })
        })?;
        Ok(ids)
    }

    fn find_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>> {
        self.lookup.cover(&self.store, [links.head].into_iter())?;
        identify_rows(&self.device, links, |rows, ids| {
            let part = parallel::part_len(ids.len(), lookup::GRAIN);
            let outcomes = parallel::map(ids.chunks_mut(part).enumerate(), |(index, ids)| {
                rows.for_each_batch(index * part, ROUND, ids, |atoms, ids| {
                    self.lookup.find(&self.store, atoms, ids);
                    Ok(())
                })
            });
            outcomes.collect()
        })
    }

    fn roll_back(&mut self, earlier: Extent) {
        self.index.take_if(|index| index.atoms > earlier.atoms as usize);
        self.lookup.truncate(&self.store, earlier.atoms);
        self.store.truncate(earlier);
        self.census.truncate(earlier.atoms as usize);
    }

    fn remove(&mut self, ids: &[u32]) -> Result<()> {
        self.index = self.index.take().and_then(|index| index.without(&self.store, ids));
        self.lookup.forget(&self.store, ids.iter().copied());
        ids.iter().for_each(|&id| self.store.replace(id, Record::EMPTY));
        Ok(())
    }

    fn reclaim(&mut self) -> Result<()> {
        self.store.compact_if_due(Kind::Node, 0)?;
        self.store.compact_if_due(Kind::Link, 0)
    }

    fn heads(&mut self, ids: &Column) -> Result<Column> {
        reading::heads(&self.store, ids)
    }

    fn with_heads(&mut self, heads: &[u32], from: u32) -> Result<Column> {
        reading::with_heads(&self.device, &self.store, &self.census, heads, from)
    }

    fn arities(&mut self, links: &Column, head: u32) -> Result<Column> {
        reading::arities(&self.store, links, head)
    }

    fn children(
        &mut self,
        links: &Column,
        head: u32,
        arity: u32,
        places: Range<u32>,
    ) -> Result<Vec<Column>> {
        reading::children(&self.store, links, head, arity, places)
    }

    fn restore(&mut self, layout: &Layout, fill: &dyn Fn(TableArrays) -> Result<()>) -> Result<()> {
        let mut store = Store::zeros(layout.extent)?;
        let mut index = NativeIndex::zeros(store.records.len(), layout.pairs)?;
        let (records, [names, children]) = store.arrays();
        let (offsets, links) = (&mut *index.offsets, &mut *index.links);
        fill(TableArrays { records, names, children, offsets, links })?;
        self.lookup.defer_all(layout.heads.iter().map(|&(head, _)| head));
        (self.store, self.index, self.census) = (store, Some(index), Census::of(&layout.heads));
        Ok(())
    }

    fn drop_index(&mut self) {
        self.index = None;
    }

    fn build_index(&mut self) -> Result<()> {
        self.index().map(drop)
    }

    fn indexed_atoms(&self) -> Option<u32> {
        self.index.as_ref().map(|index| index.atoms as u32)
    }

    fn count_incoming(&mut self, atoms: &Column) -> Result<u32> {
        let index = self.index()?;
        with_words(atoms, |atoms| Ok(query::count(index, atoms).try_into().unwrap_or(u32::MAX)))
    }

    fn incoming(&mut self, atoms: IdRows) -> Result<DeviceSets<u32>> {
        let (device, index) = (atoms.ids.device(), self.index()?);
        with_words(atoms.ids, |columns| match atoms.width {
            1 => query::gather(device, index, columns),
            width => query::intersect(device, index, columns, width),
        })
    }
}
