//! Entering rows in a [hash set](super::hash_set) or a [bit matrix](super::bit_matrix), on all cores.
//!
//! A thread gathers a block of rows before it enters any, so that their cache misses overlap.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use atomlane_core::Result;
use atomlane_core::columns::Column;
use atomlane_core::columns::backend::{NewRows, SetMemory, SetOps, SetStatus};

use super::join::{measure, rows_in};
use super::lists::{Side, columns_of, sides_in};
use super::{bit_matrix, hash_set};
use crate::buffer::{atomic, share};
use crate::parallel;

pub const BLOCK: usize = 256;
/// Fewer candidates than this are done before another thread wakes.
const GRAIN: usize = 1 << 12;
/// Candidates that are entered a word at a time may be this many times more, and take no longer.
const PRODUCT_GAIN: usize = 8;

pub struct NativeSets;

/// A [`SetMemory`] as the threads see it.
#[derive(Clone, Copy)]
pub struct Set<'a> {
    rows: &'a AtomicU32,
    pub trouble: &'a AtomicU32,
    pub used_cells: &'a AtomicU32,
    offered: &'a AtomicU32,
    /// A matrix's places, or none for a hash set.
    pub places: &'a [AtomicU32],
    pub cells: &'a [AtomicU32],
    pub span: usize,
    pub mask: usize,
    log: &'a [AtomicU32],
    /// 0 if nothing is logged.
    pub capacity: usize,
}

/// [`NewRows::Joined`] as the threads see it.
#[derive(Clone, Copy)]
pub struct Joined<'a> {
    pub side: &'a Side<'a>,
    offsets: &'a [u32],
    carried: &'a [&'a [u32]],
    pub place: usize,
}

impl SetOps for NativeSets {
    fn shares_cells(&self) -> bool {
        true
    }

    unsafe fn enter(&self, memory: &SetMemory, rows: NewRows, logs: bool) -> Result<()> {
        match memory.width {
            1 => enter::<1>(memory, rows, logs),
            2 => enter::<2>(memory, rows, logs),
            3 => enter::<3>(memory, rows, logs),
            _ => enter::<4>(memory, rows, logs),
        }
    }
}

fn enter<const W: usize>(memory: &SetMemory, rows: NewRows, logs: bool) -> Result<()> {
    let device = memory.cells.device();
    // Rows that are not logged may be read from the log.
    let (log, capacity) =
        if logs { (&memory.log, memory.capacity) } else { (&device.allocate(0)?, 0) };
    let with_set = |inputs: &[&Column], work: &(dyn Fn(Set, &[&[u32]]) + Sync)| {
        share([&memory.cells, log], inputs, |[cells, log], inputs| {
            let ([rows, trouble, used_cells, offered], cells) =
                atomic(cells).split_first_chunk().expect("a set starts with its status");
            let (span, mask, log) = (memory.span as usize, memory.mask as usize, atomic(log));
            let (places, cells) = cells.split_at(W * span);
            work(
                Set {
                    rows,
                    trouble,
                    used_cells,
                    offered,
                    places,
                    cells,
                    span,
                    mask,
                    log,
                    capacity,
                },
                inputs,
            );
        })
    };
    let parts = |len, grain| parallel::ranges(len, parallel::part_len(len, grain));
    match rows {
        NewRows::Listed(columns) => with_set(&Vec::from_iter(columns), &|set, columns| {
            set.offered.store(columns[0].len() as u32, Relaxed);
            parallel::for_each_in(parts(columns[0].len(), GRAIN), |rows| {
                let own: [&[u32]; W] = std::array::from_fn(|at| columns[at]);
                let blocks = rows.clone().step_by(BLOCK).map(|first| {
                    (first..rows.end.min(first + BLOCK))
                        .map(|row| std::array::from_fn(|at| own[at][row]))
                });
                match set.span {
                    0 => hash_set::enter_listed::<W>(set, blocks),
                    _ => bit_matrix::enter_listed::<W>(set, blocks),
                }
            });
        }),
        NewRows::Joined { carried, rows, lists, place, most } => {
            let fanout = measure(device, &[lists], rows)?;
            let others = Vec::from_iter([&fanout.offsets].into_iter().chain(carried));
            with_set(&columns_of(&[lists], &others), &|set, inputs| {
                let (sides, others) = sides_in(&[lists], inputs, 0);
                let joined =
                    Joined { side: &sides[0], offsets: others[0], carried: &others[1..], place };
                let total = fanout.total as usize;
                let has_products =
                    set.span > 0 && bit_matrix::has_products::<W>(set, joined, total);
                if total > most as usize * if has_products { PRODUCT_GAIN } else { 1 } {
                    return set.trouble.store(SetStatus::TOO_MANY, Relaxed);
                }
                set.offered.store(fanout.total, Relaxed);
                // The longer a part is, the more of its rows share each list.
                let grain =
                    if has_products { GRAIN.max(total / parallel::threads()) } else { GRAIN };
                parallel::for_each_in(parts(total, grain), |window| match set.span {
                    0 => hash_set::enter_joined::<W>(set, joined, window),
                    _ if has_products => bit_matrix::enter_products::<W>(set, joined, window),
                    _ => bit_matrix::enter_joined::<W>(set, joined, window),
                });
            })
        }
    }
}

impl<'a> Joined<'a> {
    /// The number of its rows.
    pub fn len(self) -> usize {
        self.offsets.len() - 1
    }

    /// The whole list that a candidate is in.
    pub fn list_around(self, candidate: usize) -> Option<&'a [u32]> {
        let (row, _) = rows_in(self.offsets, candidate..candidate + 1).next()?;
        Some(&self.side.values[self.side.range(row)])
    }

    /// Each row that has candidates in `window`, with 0 in their place, and where they are.
    #[inline(always)]
    pub fn rows<const W: usize>(
        self,
        window: Range<usize>,
    ) -> impl Iterator<Item = ([u32; W], Range<usize>)> {
        let Self { side, offsets, carried, place } = self;
        rows_in(offsets, window).filter(|(_, own)| !own.is_empty()).map(move |(at, own)| {
            let row = std::array::from_fn(|column| match column == place {
                true => 0,
                false => carried[column - usize::from(column > place)][at],
            });
            let start = side.range(at).start;
            (row, start + own.start..start + own.end)
        })
    }

    /// A row with one of its candidates.
    #[inline(always)]
    pub fn with<const W: usize>(self, row: [u32; W], value: u32) -> [u32; W] {
        std::array::from_fn(|column| if column == self.place { value } else { row[column] })
    }
}

impl Set<'_> {
    pub fn has_room(self) -> bool {
        self.capacity == 0 || self.rows.load(Relaxed) as usize <= self.capacity
    }

    /// Counts so many new rows, and gives the place of the first in the log.
    pub fn make_entries(self, count: usize) -> usize {
        self.rows.fetch_add(count as u32, Relaxed) as usize
    }

    /// Logs a row, unless its place is past the end.
    #[inline(always)]
    pub fn log<const W: usize>(self, at: usize, row: [u32; W]) {
        if at < self.capacity {
            (0..W).for_each(|column| {
                self.log[column * self.capacity + at].store(row[column], Relaxed)
            });
        }
    }
}
