//! Removing atoms, and taking back their space.
//!
//! A removal only empties records. The hash cells and the incoming index go on naming the removed
//! atoms until they are next rebuilt: an empty record equals no atom, and answers are sifted.

use atomlane_core::columns::backend::ColumnOps;
use atomlane_core::columns::{Comparison, Operand};
use atomlane_core::table_backend::{Kind, is_worth_compacting};
use atomlane_core::{DeviceSets, Result};

use crate::intern::Interner;
use crate::primitives::Primitives;
use crate::storage::Storage;

/// An atom that is added and removed again and again lengthens its probe by a cell each time, so
/// the cells are rebuilt after this many calls.
const MOST_REMOVALS: usize = 1 << 10;

/// What removed atoms have left behind.
#[derive(Default)]
pub struct Remains {
    name_words: usize,
    child_words: usize,
    calls: usize,
}

impl Remains {
    fn words(&mut self, kind: Kind) -> &mut usize {
        if kind == Kind::Node { &mut self.name_words } else { &mut self.child_words }
    }

    pub fn remove(
        &mut self,
        on: &Primitives,
        storage: &mut Storage,
        interner: &mut Interner,
        ids: &[u32],
    ) -> Result<()> {
        let ids = on.device().upload(ids)?;
        let records = storage.gather(on, &ids)?.to_vec()?;
        let args = (&storage.records, &interner.hashes, &ids, storage.atoms(), ids.len());
        // SAFETY: the kernel writes only to the atoms that there are, each of which has a hash.
        unsafe { on.each("erase_atoms", ids.len(), args) }?;
        for record in records {
            *self.words(record.kind().unwrap_or(Kind::Link)) += record.words() as usize;
        }
        storage.is_in_order &= self.child_words == 0;
        self.calls += 1;
        if self.calls.is_multiple_of(MOST_REMOVALS) {
            interner.invalidate();
        }
        Ok(())
    }

    /// Compacts a pool if that is due, and says whether it did.
    pub fn reclaim(&mut self, on: &Primitives, storage: &mut Storage, kind: Kind) -> Result<bool> {
        let used = *storage.pool_mut(kind).1 as usize;
        if !is_worth_compacting(used, *self.words(kind), storage.atoms()) {
            return Ok(false);
        }
        storage.repack(on, kind, 0)?;
        storage.is_in_order |= kind == Kind::Link;
        *self.words(kind) = 0;
        Ok(true)
    }

    /// Takes the removed links out of some sets. The index has none if their children are gone.
    pub fn sift(
        &self,
        on: &Primitives,
        storage: &Storage,
        sets: DeviceSets<u32>,
    ) -> Result<DeviceSets<u32>> {
        if self.child_words == 0 {
            return Ok(sets);
        }
        let heads = storage.heads(on, &sets.links)?;
        let ranks = on.compared(&heads, Comparison::Different, Operand::Constant(0))?;
        let links = on.gather(&sets.links, 1, &on.positions_of(ranks.clone(), 0)?)?;
        Ok(DeviceSets { offsets: on.gather(&ranks, 1, &sets.offsets)?, links })
    }
}
