//! Taking atoms out of an interned table.

use bytemuck::cast_slice;
use hashbrown::HashSet;

use super::sets::Rows;
use super::state::State;
use crate::{AtomId, AtomTable, Error, Result};

/// A bit for each id that has been removed, so that the host can refuse one without the device.
#[derive(Clone, Default)]
pub(crate) struct Removed {
    bits: Vec<u64>,
    pub count: usize,
}

impl Removed {
    pub fn contains(&self, id: AtomId) -> bool {
        self.bits.get(id.0 as usize / 64).is_some_and(|bits| bits >> (id.0 % 64) & 1 == 1)
    }

    /// Refuses the first of some ids that has been removed.
    pub fn check(&self, mut ids: impl Iterator<Item = AtomId>) -> Result<()> {
        match (self.count > 0).then(|| ids.find(|&id| self.contains(id))).flatten() {
            Some(AtomId(id)) => Err(Error::RemovedAtom { id }),
            None => Ok(()),
        }
    }

    pub fn insert(&mut self, AtomId(id): AtomId) {
        let word = id as usize / 64;
        self.bits.resize(self.bits.len().max(word + 1), 0);
        self.bits[word] |= 1 << (id % 64);
        self.count += 1;
    }
}

/// # Removal
impl AtomTable {
    /// Removes some atoms with their values, or none if a link that is not among them holds one.
    ///
    /// Their ids are never given again, and calls refuse them from now on.
    pub fn remove(&self, ids: &[AtomId]) -> Result<()> {
        let mut state = self.lock();
        let ids = state.distinct(ids)?;
        let holders = Rows::upload(self.device(), &ids, 1)?.incoming(&mut *state.backend)?;
        for (&AtomId(id), links) in ids.iter().zip(holders.download()?.iter()) {
            if let Some(&AtomId(link)) = links.iter().find(|link| ids.binary_search(link).is_err())
            {
                return Err(Error::Held { id, link });
            }
        }
        state.erase(&ids)
    }

    /// Removes some atoms, the links that hold them, those that hold these, and so on. It gives
    /// the ids of all, sorted.
    pub fn remove_recursively(&self, ids: &[AtomId]) -> Result<Vec<AtomId>> {
        let mut state = self.lock();
        let mut newest = state.distinct(ids)?;
        let mut doomed: HashSet<_> = newest.iter().copied().collect();
        while !newest.is_empty() {
            let holders = Rows::upload(self.device(), &newest, 1)?.incoming(&mut *state.backend)?;
            newest = holders.links.to_vec()?;
            newest.retain(|&link| doomed.insert(link));
        }
        let mut doomed = Vec::from_iter(doomed);
        doomed.sort_unstable();
        state.erase(&doomed).map(|()| doomed)
    }
}

impl State {
    fn distinct(&self, ids: &[AtomId]) -> Result<Vec<AtomId>> {
        self.check_ids(ids)?;
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    fn erase(&mut self, ids: &[AtomId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.catalogue.removing(&mut *self.backend, &self.columns, ids)?;
        self.backend.remove(cast_slice(ids))?;
        ids.iter().for_each(|&id| self.removed.insert(id));
        self.values.forget(ids);
        Ok(())
    }

    /// Takes back the space of removed atoms, if enough has gathered. It moves the contents of the
    /// others, so no transaction may be open.
    pub fn reclaim(&mut self) -> Result<()> {
        match self.backend.reclaim() {
            // It needs room for a moment, and the work that follows may need none.
            Err(Error::OutOfMemory { .. }) => Ok(()),
            outcome => outcome,
        }
    }
}
