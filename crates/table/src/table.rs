//! The parts, joined as one `AtomTableBackend`.

use std::sync::Arc;

use atomlane_core::table_backend::{
    AtomTableBackend, Atoms, Column, ColumnOps, Columns, Extent, Kind, LinkColumns, NumberOps,
    Packed, TableOptions,
};
use atomlane_core::{Buffer, Device, DeviceSets, Result};

use crate::index::Index;
use crate::intern::Interner;
use crate::number_ops::NumberKernels;
use crate::primitives::Primitives;
use crate::removal::Remains;
use crate::storage::Storage;

/// Makes an empty table in a device's memory. Register it beside a backend's driver.
///
/// # Safety
///
/// Its kernels trust the records, slots and extents that they are given, so a caller other than
/// the registry must keep the promise of a [`TableFactory`](atomlane_core::table_backend::TableFactory).
pub unsafe fn device_table(
    device: &Device,
    options: TableOptions,
) -> Result<Box<dyn AtomTableBackend>> {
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
    index: Option<Index>,
    remains: Remains,
}

impl AtomTableBackend for DeviceTable {
    fn extent(&self) -> Extent {
        self.storage.extent
    }

    fn allocated_bytes(&self) -> u64 {
        let index = self.index.as_ref().map_or(0, Index::allocated_bytes);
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
        self.index = None;
        self.storage.store(&self.on, slots, atoms)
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
        self.interner.find(&self.on, &self.storage, &batch)?.to_vec()
    }

    fn intern_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>> {
        let batch = self.interner.transpose(&self.on, &self.storage, links)?;
        self.interner.intern(&self.on, &mut self.storage, &batch)
    }

    fn find_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>> {
        let batch = self.interner.transpose(&self.on, &self.storage, links)?;
        self.interner.find(&self.on, &self.storage, &batch)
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

    fn largest(&mut self, ids: &Buffer<u32>) -> Result<u32> {
        self.on.largest(ids)
    }

    fn heads(&mut self, ids: &Column) -> Result<Column> {
        self.storage.heads(&self.on, ids)
    }

    fn with_heads(&mut self, heads: &[u32], from: u32) -> Result<Column> {
        self.storage.with_heads(&self.on, heads, from as usize)
    }

    fn children(
        &mut self,
        links: &Column,
        head: u32,
        arity: u32,
        places: u32,
    ) -> Result<Vec<Column>> {
        (0..places).map(|at| self.storage.children(&self.on, links, head, arity, at)).collect()
    }

    fn column_ops(&self) -> Arc<dyn ColumnOps> {
        Arc::new(self.on.clone())
    }

    fn drop_index(&mut self) {
        self.index = None;
    }

    fn number_ops(&self) -> Arc<dyn NumberOps> {
        Arc::new(NumberKernels::new(self.on.device()))
    }

    fn build_index(&mut self) -> Result<()> {
        Index::refresh(&mut self.index, &self.on, &self.storage)?;
        self.on.device().queue().finish()
    }

    fn indexed_atoms(&self) -> Option<u32> {
        self.index.as_ref().map(|index| index.atoms() as u32)
    }

    fn count_incoming(&mut self, atoms: &Column) -> Result<u32> {
        Index::refresh(&mut self.index, &self.on, &self.storage)?.count_pairs(&self.on, atoms)
    }

    fn incoming(&mut self, atoms: Columns) -> Result<DeviceSets<u32>> {
        let index = Index::refresh(&mut self.index, &self.on, &self.storage)?;
        let sets = index.intersect(&self.on, &self.storage, atoms)?;
        self.remains.sift(&self.on, &self.storage, sets)
    }
}
