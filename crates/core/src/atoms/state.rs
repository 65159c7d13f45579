//! What a table keeps behind its lock, and the checks of ids that all its calls share.

use super::backend::{AtomTableBackend, Extent, LinkColumns, Record};
use super::limits::check_kind;
use super::removal::Removed;
use super::sets::Rows;
use super::values::Values;
use crate::columns::{Column, Comparison, NONE};
use crate::relations::Catalogue;
use crate::{AtomId, AtomType, Batch, BatchIds, Buffer, Columns, Error, Result};

pub(crate) struct State {
    pub backend: Box<dyn AtomTableBackend>,
    pub columns: Columns,
    pub values: Values,
    pub removed: Removed,
    pub catalogue: Catalogue,
}

impl State {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = AtomId> + Clone + use<> {
        let removed = self.removed.clone();
        (0..self.backend.extent().atoms).map(AtomId).filter(move |&id| !removed.contains(id))
    }

    pub fn find_batch(&mut self, batch: &Batch) -> Result<BatchIds> {
        self.check_batch(batch)?;
        batch.resolve(|atoms| self.backend.find(atoms))
    }

    pub(super) fn with_links(
        &mut self,
        atom_type: AtomType,
        children: &[&Buffer<AtomId>],
        identify: impl FnOnce(&mut Self, &Rows, LinkColumns) -> Result<Buffer<u32>>,
    ) -> Result<Buffer<AtomId>> {
        check_kind(atom_type, true)?;
        let rows = Rows::join(self.columns.device(), children)?;
        if rows.is_empty() {
            return self.columns.device().allocate(0);
        }
        let head = Record::head_for(atom_type);
        let links =
            LinkColumns { head, unordered: atom_type.is_unordered(), children: rows.columns() };
        identify(self, &rows, links)?.cast()
    }

    pub fn roll_back(&mut self, before: Extent) {
        if self.backend.extent() != before {
            self.backend.roll_back(before);
            self.catalogue.clear();
        }
    }

    pub fn check_ids(&self, ids: &[AtomId]) -> Result<()> {
        self.check_largest(ids.iter().map(|id| id.0).max())?;
        self.removed.check(ids.iter().copied())
    }

    pub fn check_largest(&self, largest: Option<u32>) -> Result<()> {
        match largest {
            Some(id) if id >= self.backend.extent().atoms => Err(Error::UnknownAtom { id }),
            _ => Ok(()),
        }
    }

    pub fn check_batch(&self, batch: &Batch) -> Result<()> {
        self.check_largest(batch.largest_id())?;
        self.removed.check(batch.ids())
    }

    /// The ids in a column that name no atom, apart from [`AtomId::NONE`].
    pub fn unknown_ids(&mut self, ids: &Column) -> Result<Vec<AtomId>> {
        let (heads, on) = (self.backend.heads(ids)?, &self.columns);
        let unnamed = on.gather(ids, &on.positions_where(&heads, Comparison::Equal, 0)?)?;
        let others = on.positions_where(&unnamed, Comparison::Different, NONE)?;
        on.gather(&unnamed, &others)?.cast()?.to_vec()
    }

    pub fn refuse_removed(&mut self, ids: &Column) -> Result<()> {
        if self.removed.count == 0 {
            return Ok(());
        }
        let unknown = self.unknown_ids(ids)?;
        self.removed.check(unknown.into_iter())
    }

    /// Changes whenever its atoms do.
    pub fn moment(&self) -> (u32, usize) {
        (self.backend.extent().atoms, self.removed.count)
    }

    pub(super) fn check_given(&mut self, rows: &Rows) -> Result<()> {
        let largest = rows.largest(&self.columns)?;
        self.check_largest(largest)?;
        self.refuse_removed(rows.columns().ids)
    }
}
