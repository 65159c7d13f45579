//! What rests only on a negation, and what a script has written since.

use std::ops::Range;

use atomlane_core::{Atom, AtomId, Buffer, Result};
use hashbrown::HashSet;

/// The atoms that rules have derived through a negation, which later atoms may make untrue.
#[derive(Default)]
pub(super) struct Provisional {
    /// In order, and none empty.
    ranges: Vec<Range<u32>>,
    /// Those that have been written since, and so no longer rest on the rules.
    pub asserted: HashSet<AtomId>,
    /// Once rules have set such values too, those that have been written since the rules last ran.
    pub written_values: Option<Vec<(AtomId, Atom)>>,
}

impl Provisional {
    pub fn add(&mut self, ids: Range<u32>) {
        self.ranges.extend((!ids.is_empty()).then_some(ids));
    }

    /// The same atoms, with none of them written.
    pub fn unasserted(&self) -> Self {
        let written_values = self.written_values.as_ref().map(|_| Vec::new());
        Self { ranges: self.ranges.clone(), asserted: HashSet::new(), written_values }
    }

    pub fn forget_atoms(&mut self) {
        (self.ranges, self.asserted) = Default::default();
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn start(&self) -> u32 {
        self.ranges.first().map_or(u32::MAX, |first| first.start)
    }

    pub fn contains(&self, AtomId(id): AtomId) -> bool {
        self.ranges
            .get(self.ranges.partition_point(|range| range.end <= id))
            .is_some_and(|range| range.start <= id)
    }

    pub fn assert(&mut self, ids: &[AtomId]) {
        if !self.is_empty() {
            let own = Vec::from_iter(ids.iter().filter(|&&id| self.contains(id)));
            self.asserted.extend(own);
        }
    }

    /// Notes that some atoms have been given values under a key.
    pub fn assert_values(&mut self, ids: &[AtomId], key: &Atom) {
        self.assert(ids);
        if let Some(written) = &mut self.written_values {
            written.extend(ids.iter().map(|&id| (id, key.clone())));
        }
    }

    /// The same for a column.
    pub fn assert_column_of_values(&mut self, ids: &Buffer<AtomId>, key: &Atom) -> Result<()> {
        if !self.is_empty() || self.written_values.is_some() {
            self.assert_values(&ids.to_vec()?, key);
        }
        Ok(())
    }

    /// Notes that some columns of atoms have been written.
    pub fn assert_all(&mut self, columns: &[Buffer<AtomId>]) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        columns.iter().try_for_each(|ids| ids.to_vec().map(|ids| self.assert(&ids)))
    }
}
