//! The parts, joined as one `AtomTableBackend`.

use std::ops::Range;

use atomlane_core::columns::Column;
use atomlane_core::columns::backend::ColumnBackend;
use atomlane_core::table_backend::{
    AtomTableBackend, Atoms, Builtins, Extent, IdRows, Kind, Layout, LinkColumns, Packed,
    TableArrays, TableOptions,
};
use atomlane_core::{Buffer, Device, DeviceSets, Result};

use crate::index::IncomingIndex;
use crate::intern::Interner;
use crate::kernels::Lanes;
use crate::number_ops::NumberKernels;
use crate::primitives::Primitives;
use crate::removal::Remains;
use crate::set_ops::SetKernels;
use crate::storage::Storage;

/// The atom table and the column operations that are made of kernels. Register it beside a driver.
pub fn device_table() -> Builtins {
    Builtins { columns, table }
}

fn columns(device: &Device, options: TableOptions) -> Result<ColumnBackend> {
    let on = Primitives::new(device, options)?;
    let numbers = NumberKernels::new(device, Lanes::of(device.info(), options));
    Ok(ColumnBackend {
        typed: Box::new(numbers.clone()),
        numbers: Box::new(numbers),
        sets: Box::new(SetKernels::new(on.clone())),
        ids: Box::new(on),
    })
}

/// # Safety
///
/// Its kernels trust the records, slots and extents that they are given.
unsafe fn table(device: &Device, options: TableOptions) -> Result<Box<dyn AtomTableBackend>> {
    let on = Primitives::new(device, options)?;
    Ok(Box::new(DeviceTable {
        storage: Storage::new(&on)?,
        interner: Interner::new(&on, options.hash_mask)?,
        index: None,
        remains: Remains::default(),
        on,
    }))
}

struct DeviceTable {
    on: Primitives,
    storage: Storage,
    interner: Interner,
    index: Option<IncomingIndex>,
    remains: Remains,
}

impl AtomTableBackend for DeviceTable {
    fn extent(&self) -> Extent {
        self.storage.extent
    }

    fn allocated_bytes(&self) -> u64 {
        let index = self.index.as_ref().map_or(0, IncomingIndex::allocated_bytes);
        (self.storage.allocated_bytes() + self.interner.allocated_bytes() + index) as u64
    }

    fn fetch(&mut self, ids: &[u32]) -> Result<Packed> {
        self.storage.fetch(&self.on, ids)
    }

    fn count_types(&mut self) -> Result<Vec<(u16, u64)>> {
        self.storage.count_types(&self.on)
    }

    fn reserve_slots(&mut self, slots: u32) -> Result<()> {
        self.storage.reserve_slots(slots as usize)
    }

    fn store(&mut self, slots: &[u32], atoms: Atoms) -> Result<()> {
        let index = self.index.take();
        self.storage.store(&self.on, slots, atoms)?;
        self.index = index.and_then(|index| index.with_store(slots, atoms));
        Ok(())
    }

    fn intern(&mut self, atoms: Atoms) -> Result<Vec<u32>> {
        let (before, batch) = (self.extent(), self.interner.upload(&self.on, atoms)?);
        self.interner
            .intern(&self.on, &mut self.storage, &batch)?
            .to_vec()
            .inspect_err(|_| self.roll_back(before))
    }

    fn find(&mut self, atoms: Atoms) -> Result<Vec<u32>> {
        let batch = self.interner.upload(&self.on, atoms)?;
        let heads = atoms.records.iter().map(|record| record.head);
        self.interner.find(&self.on, &self.storage, &batch, heads)?.to_vec()
    }

    fn intern_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>> {
        let batch = self.interner.transpose(&self.on, &self.storage, links)?;
        self.interner.intern(&self.on, &mut self.storage, &batch)
    }

    fn intern_distinct_links(&mut self, head: u32, children: &[Column]) -> Result<Column> {
        self.interner.intern_distinct(&self.on, &mut self.storage, head, children)
    }

    fn find_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>> {
        let batch = self.interner.transpose(&self.on, &self.storage, links)?;
        self.interner.find(&self.on, &self.storage, &batch, [links.head].into_iter())
    }

    fn roll_back(&mut self, earlier: Extent) {
        self.storage.extent = earlier;
        self.interner.invalidate();
        self.index.take_if(|index| index.atoms() > earlier.atoms as usize);
    }

    fn remove(&mut self, ids: &[u32]) -> Result<()> {
        self.remains.remove(&self.on, &mut self.storage, &mut self.interner, ids)
    }

    fn reclaim(&mut self) -> Result<()> {
        self.remains.reclaim(&self.on, &mut self.storage, Kind::Node)?;
        if self.remains.reclaim(&self.on, &mut self.storage, Kind::Link)? {
            self.index = None;
        }
        Ok(())
    }

    fn heads(&mut self, ids: &Column) -> Result<Column> {
        self.storage.heads(&self.on, ids)
    }

    fn with_heads(&mut self, heads: &[u32], from: u32) -> Result<Column> {
        self.storage.with_heads(&self.on, heads, from as usize)
    }

    fn arities(&mut self, links: &Column, head: u32) -> Result<Column> {
        self.storage.arities(&self.on, links, head)
    }

    fn children(
        &mut self,
        links: &Column,
        head: u32,
        arity: u32,
        places: Range<u32>,
    ) -> Result<Vec<Column>> {
        places.map(|at| self.storage.children(&self.on, links, head, arity, at)).collect()
    }

    fn restore(&mut self, layout: &Layout, fill: &dyn Fn(TableArrays) -> Result<()>) -> Result<()> {
        self.storage = crate::restore::restore(&self.on, &mut self.interner, layout, fill)?;
        self.index = None;
        Ok(())
    }

    fn drop_index(&mut self) {
        self.index = None;
    }

    fn build_index(&mut self) -> Result<()> {
        IncomingIndex::refresh(&mut self.index, &self.on, &self.storage)?;
        self.on.device().queue().finish()
    }

    fn indexed_atoms(&self) -> Option<u32> {
        self.index.as_ref().map(|index| index.atoms() as u32)
    }

    fn count_incoming(&mut self, atoms: &Column) -> Result<u32> {
        IncomingIndex::refresh(&mut self.index, &self.on, &self.storage)?
            .count_pairs(&self.on, atoms)
    }

    fn incoming(&mut self, atoms: IdRows) -> Result<DeviceSets<u32>> {
        let index = IncomingIndex::refresh(&mut self.index, &self.on, &self.storage)?;
        let sets = index.intersect(&self.on, &self.storage, atoms)?;
        self.remains.sift(&self.on, &self.storage, sets)
    }
}
