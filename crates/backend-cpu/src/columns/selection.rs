//! The positions of the rows that pass a test, found in two passes: one counts, and one writes.

use std::ops::Range;

use atomlane_core::columns::Column;
use atomlane_core::{Device, Result};

use super::{GRAIN, split, write};
use crate::buffer::produce;
use crate::parallel;

pub struct Selection<F> {
    parts: Vec<Range<usize>>,
    /// How many rows of each part pass.
    counts: Vec<usize>,
    /// Says of each row in a range whether it passes.
    flags: F,
}

impl<F: Fn(Range<usize>) -> I + Sync, I: Iterator<Item = bool>> Selection<F> {
    /// Tests the rows of `parts`, each of which is a thread's share.
    pub fn count(parts: Vec<Range<usize>>, flags: F) -> Self {
        // As `u32`, four flags are summed at once.
        let count = |rows: &Range<usize>| flags(rows.clone()).map(u32::from).sum::<u32>() as usize;
        Self { counts: parallel::map(&parts, count).collect(), parts, flags }
    }

    pub fn of_rows(rows: usize, flags: F) -> Self {
        Self::count(parallel::ranges(rows, parallel::part_len(rows, GRAIN)).collect(), flags)
    }

    pub fn positions_unless_all(self, device: &Device) -> Result<Option<Column>> {
        let is_all = self.parts.iter().zip(&self.counts).all(|(rows, &count)| rows.len() == count);
        (!is_all).then(|| self.positions(device)).transpose()
    }

    pub fn positions(self, device: &Device) -> Result<Column> {
        self.kept(device, |rows| rows.start as u32..rows.end as u32)
    }

    /// The value of each row that passes, given those of all rows in a range.
    pub fn kept<V: Iterator<Item = u32>>(
        self,
        device: &Device,
        values: impl Fn(Range<usize>) -> V + Sync,
    ) -> Result<Column> {
        let Self { parts, counts, flags } = self;
        let ([positions], ()) = produce(device, &[], [counts.iter().sum()], |_, [positions]| {
            parallel::for_each_in(split(positions, counts).zip(parts), |(positions, rows)| {
                let all = values(rows.clone());
                if positions.len() == rows.len() {
                    return write(positions, all);
                }
                // Every position is written and only the wanted are kept, so there is no branch to miss.
                let mut kept = 0;
                for (position, passes) in all.zip(flags(rows)) {
                    let Some(place) = positions.get_mut(kept) else { break };
                    *place = position;
                    kept += usize::from(passes);
                }
            });
            Ok(())
        })?;
        Ok(positions)
    }
}
