//! The positions of the rows that pass a test, found in two passes: one marks, and one writes.

use std::ops::Range;

use atomlane_core::columns::Column;
use atomlane_core::{Device, Result};
use smallvec::{SmallVec, smallvec};

use super::{GRAIN, split, write};
use crate::buffer::produce;
use crate::parallel;
use crate::processor::vectorised;

/// The rows that one mask covers.
pub const MASKED: usize = u64::BITS as usize;

pub struct Selection(SmallVec<[Part; 1]>);

/// One thread's share of the rows.
struct Part {
    rows: Range<usize>,
    masks: SmallVec<[u64; 4]>,
    count: usize,
}

/// A bit for each of up to [`MASKED`] flags.
#[inline(always)]
pub fn mask_of(flags: impl Iterator<Item = bool>) -> u64 {
    let mut bytes = [0; MASKED];
    bytes.iter_mut().zip(flags).for_each(|(byte, flag)| *byte = flag.into());
    // The product brings the lowest bit of each byte into the highest byte.
    let packed = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080);
    bytes.as_chunks().0.iter().fold(0, |mask, eight| mask >> 8 | packed(eight) & 0xff << 56)
}

impl Selection {
    /// Tests the rows of `parts`. `mask` is asked about [`MASKED`] rows at a time.
    pub fn of_parts(
        parts: impl IntoIterator<Item = Range<usize>>,
        mask: impl Fn(Range<usize>) -> u64 + Sync,
    ) -> Self {
        let test = |rows: Range<usize>| {
            let (mut masks, mut count) = (smallvec![0; rows.len().div_ceil(MASKED)], 0);
            vectorised(
                #[inline(always)]
                || {
                    for (own, first) in SmallVec::as_mut_slice(&mut masks)
                        .iter_mut()
                        .zip(rows.clone().step_by(MASKED))
                    {
                        *own = mask(first..rows.end.min(first + MASKED));
                        count += u64::count_ones(*own) as usize;
                    }
                },
            );
            Part { rows, masks, count }
        };
        Self(parallel::map(parts, test).collect())
    }

    /// The same for so many rows, each mask of which starts at a multiple of [`MASKED`].
    pub fn of_rows(rows: usize, mask: impl Fn(Range<usize>) -> u64 + Sync) -> Self {
        let part = parallel::part_len(rows, GRAIN).next_multiple_of(MASKED);
        Self::of_parts(parallel::ranges(rows, part), mask)
    }

    pub fn positions_unless_all(self, device: &Device) -> Result<Option<Column>> {
        let is_all = self.0.iter().all(|part| part.rows.len() == part.count);
        (!is_all).then(|| self.positions(device)).transpose()
    }

    pub fn positions(self, device: &Device) -> Result<Column> {
        self.kept(device, |row| row as u32)
    }

    /// The value of each row that passes.
    pub fn kept(self, device: &Device, value: impl Fn(usize) -> u32 + Sync) -> Result<Column> {
        let counts = || self.0.iter().map(|part| part.count);
        let ([kept], ()) = produce(device, &[], [counts().sum()], |_, [kept]| {
            parallel::for_each_in(split(kept, counts()).zip(&self.0), |(kept, part)| {
                let mut at = 0;
                for (&(mut mask), first) in part.masks.iter().zip(part.rows.clone().step_by(MASKED))
                {
                    if mask == u64::MAX {
                        write(&mut kept[at..at + MASKED], (first..first + MASKED).map(&value));
                        at += MASKED;
                        continue;
                    }
                    while mask != 0 {
                        kept[at] = value(first + mask.trailing_zeros() as usize);
                        (at, mask) = (at + 1, mask & (mask - 1));
                    }
                }
            });
            Ok(())
        })?;
        Ok(kept)
    }
}
