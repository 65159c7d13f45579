//! Entering rows in a hash set whose cells they [share](atomlane_core::columns::backend::SetOps::shares_cells).
//!
//! Atoms that arrive together have neighbouring ids, and tend to be related alike. Rows that differ
//! only in the lowest bits of their last id are a cluster, and take one probe and one cell in all.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use atomlane_core::columns::NONE;
use atomlane_core::columns::backend::{MOST_PROBES, SetStatus};
use atomlane_core::prefetch;

use super::sets::{BLOCK, Joined, Set};
use crate::processor::vectorised;

/// Odd and unrelated. A sum of products lets a row's part be computed once for its whole list.
const FACTORS: [u64; 4] =
    [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f, 0x1656_67b1_9e37_79f9, 0xd6e8_feb8_6659_fd93];
/// A list is cut into clusters so many values at a time.
const STRETCH: usize = 1 << 12;

/// A row without the lowest bits of its last id, and a bit for each way to fill them in.
type Cluster<const W: usize> = ([u32; W], u32);

/// The clusters that one thread is about to enter, each with its home.
struct Clusters<'a, const W: usize> {
    set: Set<'a>,
    pending: [(Cluster<W>, u32); BLOCK],
    len: usize,
}

#[inline(always)]
fn cluster_of<const W: usize>(mut row: [u32; W]) -> Cluster<W> {
    let bit = 1 << (row[W - 1] % u32::BITS);
    row[W - 1] /= u32::BITS;
    (row, bit)
}

#[inline(always)]
fn sum_of<const W: usize>(key: [u32; W]) -> u64 {
    (0..W).fold(0, |sum, at| FACTORS[at].wrapping_mul(key[at].into()).wrapping_add(sum))
}

/// Joins neighbouring rows into clusters, with no branch, and gives their number.
#[inline(always)]
fn cluster<const W: usize>(rows: impl Iterator<Item = [u32; W]>, into: &mut [Cluster<W>]) -> usize {
    let (mut len, mut last, mut bits) = (0, [NONE; W], 0);
    for (key, bit) in rows.map(cluster_of) {
        let is_another = (0..W).fold(0, |any, at| any | key[at] ^ last[at]) != 0;
        bits = std::hint::select_unpredictable(is_another, 0, bits) | bit;
        (len, last) = (len + usize::from(is_another), key);
        into[len - 1] = (key, bits);
    }
    len
}

/// No block has more than [`BLOCK`] rows.
pub fn enter_listed<const W: usize>(
    set: Set,
    blocks: impl Iterator<Item: Iterator<Item = [u32; W]>>,
) {
    let (mut block, mut clusters) = (Clusters::new(set), [([0; W], 0); BLOCK]);
    for rows in blocks {
        let len = cluster(rows, &mut clusters);
        if block.offer(&clusters[..len], |own| (own, sum_of(own.0))).is_none() {
            return;
        }
    }
    block.flush();
}

pub fn enter_joined<const W: usize>(set: Set, joined: Joined, window: Range<usize>) {
    let mut block = Clusters::<W>::new(set);
    vectorised(
        #[inline(always)]
        || match joined.place + 1 == W {
            true => block.offer_lists(joined, window),
            false => block.offer_rows(joined, window),
        },
    )
    .and_then(|()| block.flush());
}

/// Each method gives `None` once the set has no more room.
impl<'a, const W: usize> Clusters<'a, W> {
    fn new(set: Set<'a>) -> Self {
        Self { set, pending: [(([0; W], 0), 0); BLOCK], len: 0 }
    }

    /// Takes the cluster of each item, with its [`sum_of`], and starts to load its cell.
    #[inline(always)]
    fn offer<T: Copy>(&mut self, items: &[T], of: impl Fn(T) -> (Cluster<W>, u64)) -> Option<()> {
        let Set { cells, mask, .. } = self.set;
        for items in items.chunks(BLOCK / 2) {
            if self.len + items.len() > BLOCK {
                self.flush()?;
            }
            for (place, &item) in self.pending[self.len..].iter_mut().zip(items) {
                let (cluster, sum) = of(item);
                let home = ((sum ^ sum >> 32).wrapping_mul(FACTORS[0]) >> 32) as usize & mask;
                let cell = cells.as_ptr().wrapping_add(home * (W + 1));
                prefetch(cell);
                // The next cell is often probed too, and may lie in the next line.
                prefetch(cell.wrapping_add(2 * W + 1));
                *place = (cluster, home as u32);
            }
            self.len += items.len();
        }
        Some(())
    }

    /// Where the lists have the last ids, the clusters of one serve all the rows in a run that have it.
    #[inline(always)]
    fn offer_lists(&mut self, joined: Joined, window: Range<usize>) -> Option<()> {
        let mut clusters = vec![([0], 0); STRETCH.min(window.len())];
        let (mut known, mut len) = (0..0, 0);
        for (row, list) in joined.rows::<W>(window) {
            for first in list.clone().step_by(STRETCH) {
                let stretch = first..list.end.min(first + STRETCH);
                if stretch != known {
                    let values = joined.side.values[stretch.clone()].iter();
                    (known, len) = (stretch, cluster(values.map(|&id| [id]), &mut clusters));
                }
                let sum = sum_of(row);
                self.offer(&clusters[..len], |([high], bits)| {
                    let key = std::array::from_fn(|at| if at + 1 == W { high } else { row[at] });
                    ((key, bits), FACTORS[W - 1].wrapping_mul(high.into()).wrapping_add(sum))
                })?;
            }
        }
        Some(())
    }

    /// Where the rows have the last ids, a cluster of them that has one list goes through it once.
    #[inline(always)]
    fn offer_rows(&mut self, joined: Joined, window: Range<usize>) -> Option<()> {
        let (mut key, mut bits, mut known) = ([NONE; W], 0, 0..0);
        for (row, list) in joined.rows::<W>(window).chain([([0; W], 0..0)]) {
            let (next, bit) = cluster_of(row);
            if next != key || list != known {
                let (sum, factor) = (sum_of(key), FACTORS[joined.place]);
                self.offer(&joined.side.values[known], |value| {
                    (
                        (joined.with(key, value), bits),
                        factor.wrapping_mul(value.into()).wrapping_add(sum),
                    )
                })?;
                (key, bits, known) = (next, 0, list);
            }
            bits |= bit;
        }
        Some(())
    }

    /// Enters the pending clusters, and logs the rows that were new.
    #[inline(never)]
    fn flush(&mut self) -> Option<()> {
        let (set, len) = (self.set, std::mem::take(&mut self.len));
        let (mut kept, mut claimed) = (0, 0);
        for at in 0..len {
            let ((key, bits), home) = self.pending[at];
            let Some(lacking) = probe(set, home as usize, &key, &mut claimed) else {
                set.trouble.store(SetStatus::FULL, Relaxed);
                continue;
            };
            if lacking.load(Relaxed) & bits != 0 {
                self.pending[kept].0 = (key, lacking.fetch_and(!bits, Relaxed) & bits);
                kept += 1;
            }
        }

        let used = match claimed {
            0 => set.used_cells.load(Relaxed),
            _ => set.used_cells.fetch_add(claimed, Relaxed) + claimed,
        };
        if set.capacity == 0 {
            return Some(());
        }
        self.log(kept);
        if used as usize > set.mask / 8 * 5 {
            set.trouble.store(SetStatus::FULL, Relaxed);
            return None;
        }
        set.has_room().then_some(())
    }

    /// Logs the rows of the first so many clusters.
    fn log(&self, clusters: usize) {
        let (set, new) = (self.set, &self.pending[..clusters]);
        let rows = new.iter().map(|((_, bits), _)| bits.count_ones() as usize).sum();
        let mut at = if rows > 0 { set.make_entries(rows) } else { return };
        for &((mut row, mut bits), _) in new {
            let first = row[W - 1] * u32::BITS;
            while bits != 0 {
                row[W - 1] = first + bits.trailing_zeros();
                set.log(at, row);
                (at, bits) = (at + 1, bits & (bits - 1));
            }
        }
    }
}

/// Finds or claims a cluster's cell, from its home on, and gives the bits of the rows that it lacks.
#[inline(always)]
fn probe<'a, const W: usize>(
    set: Set<'a>,
    home: usize,
    key: &[u32; W],
    claimed: &mut u32,
) -> Option<&'a AtomicU32> {
    'cells: for cell in home..home + MOST_PROBES as usize {
        let (cell, mut is_new) = (&set.cells[(cell & set.mask) * (W + 1)..][..W + 1], false);
        for (word, &value) in cell.iter().zip(key) {
            let found = match word.load(Relaxed) {
                NONE => {
                    word.compare_exchange(NONE, value, Relaxed, Relaxed).unwrap_or_else(|won| won)
                }
                taken => taken,
            };
            is_new = found == NONE;
            if !is_new && found != value {
                continue 'cells;
            }
        }
        *claimed += u32::from(is_new);
        return Some(&cell[W]);
    }
    None
}
