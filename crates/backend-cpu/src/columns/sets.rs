//! Entering rows in a hash set or a bit matrix, on all cores.
//!
//! A thread gathers a block of rows before it enters any. Their cache misses then overlap, and in a
//! matrix the repeats are dropped without a branch.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use atomlane_core::columns::backend::{MOST_PROBES, NewRows, SetMemory, SetOps, SetStatus};
use atomlane_core::columns::{Column, NONE};
use atomlane_core::{Result, prefetch};

use super::join::{measure, rows_in};
use super::lists::{Side, columns_of, sides_in};
use crate::buffer::{atomic, share};
use crate::parallel;

const BLOCK: usize = 256;
/// Fewer candidates than this are done before another thread wakes.
const GRAIN: usize = 1 << 12;

pub struct NativeSets;

/// A [`SetMemory`] as the threads see it.
#[derive(Clone, Copy)]
struct Set<'a> {
    rows: &'a AtomicU32,
    trouble: &'a AtomicU32,
    /// A matrix's places, or none for a hash set.
    places: &'a [AtomicU32],
    cells: &'a [AtomicU32],
    span: usize,
    mask: usize,
    log: &'a [AtomicU32],
    /// 0 if nothing is logged.
    capacity: usize,
}

/// The rows that one thread is about to enter, each with its bit or its cell.
struct Block<'a, const W: usize> {
    set: Set<'a>,
    pending: [(usize, [u32; W]); BLOCK],
    len: usize,
}

impl SetOps for NativeSets {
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
            let (status, cells) = atomic(cells).split_at(SetStatus::WORDS);
            let (span, mask, log) = (memory.span as usize, memory.mask as usize, atomic(log));
            let (places, cells) = cells.split_at(W * span);
            work(
                Set {
                    rows: &status[0],
                    trouble: &status[1],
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
    let parts = |len| parallel::ranges(len, parallel::part_len(len, GRAIN));
    match rows {
        NewRows::Listed(columns) => with_set(&Vec::from_iter(columns), &|set, columns| {
            parallel::for_each_in(parts(columns[0].len()), |rows| {
                enter_listed::<W>(set, columns, rows)
            });
        }),
        NewRows::Joined { carried, rows, lists, place, most } => {
            let fanout = measure(device, &[lists], rows)?;
            let others = Vec::from_iter([&fanout.offsets].into_iter().chain(carried));
            with_set(&columns_of(&[lists], &others), &|set, inputs| {
                if fanout.total > most {
                    return set.trouble.store(SetStatus::TOO_MANY, Relaxed);
                }
                let (sides, others) = sides_in(&[lists], inputs, 0);
                parallel::for_each_in(parts(fanout.total as usize), |window| {
                    enter_joined::<W>(set, &sides[0], others[0], &others[1..], place, window);
                });
            })
        }
    }
}

fn enter_listed<const W: usize>(set: Set, columns: &[&[u32]], rows: Range<usize>) {
    let mut block = Block::<W>::new(set);
    for first in rows.clone().step_by(BLOCK).take_while(|_| set.has_room()) {
        let row_at = |at: usize| std::array::from_fn(|column| columns[column][at]);
        for row in (first..rows.end.min(first + BLOCK)).map(row_at) {
            match set.span {
                0 => block.offer_to_hash_set(row),
                _ => block.offer_to_matrix(set.bit_of(&row, W), row),
            }
        }
        block.flush();
    }
}

fn enter_joined<const W: usize>(
    set: Set,
    side: &Side,
    offsets: &[u32],
    carried: &[&[u32]],
    place: usize,
    window: Range<usize>,
) {
    let mut block = Block::<W>::new(set);
    let (places, shift) = (&set.places[place * set.span..][..set.span], shift::<W>(place));
    for (at, own) in rows_in(offsets, window).filter(|(_, own)| !own.is_empty()) {
        let others: [u32; W] = std::array::from_fn(|column| match column == place {
            true => 0,
            false => carried[column - usize::from(column > place)][at],
        });
        let with = |value| {
            std::array::from_fn(|column| if column == place { value } else { others[column] })
        };
        let base = if set.span == 0 { 0 } else { set.bit_of(&others, place) };
        for values in side.values[side.range(at)][own].chunks(BLOCK / 2) {
            if block.len + values.len() > BLOCK {
                block.flush();
                if !set.has_room() {
                    return;
                }
            }
            if set.span == 0 {
                values.iter().for_each(|&value| block.offer_to_hash_set(with(value)));
                continue;
            }
            for &value in values {
                block.offer_to_matrix(base + offset(places, value, shift), with(value));
            }
        }
    }
    block.flush();
}

/// Only the last column's places are in bits.
fn shift<const W: usize>(column: usize) -> u32 {
    if column + 1 == W { 0 } else { 5 }
}

/// What a value adds to a row's bit. One that has no place leads far outside the matrix.
#[inline(always)]
fn offset(places: &[AtomicU32], value: u32, shift: u32) -> usize {
    match places.get(value as usize).map_or(NONE, |place| place.load(Relaxed)) {
        NONE => 1 << 60,
        place => (place as usize) << shift,
    }
}

impl Set<'_> {
    fn has_room(self) -> bool {
        self.capacity == 0 || self.rows.load(Relaxed) as usize <= self.capacity
    }

    /// A row's bit in a matrix, with one column left out.
    #[inline(always)]
    fn bit_of<const W: usize>(self, row: &[u32; W], but: usize) -> usize {
        let places = |column: usize| &self.places[column * self.span..][..self.span];
        let columns = (0..W).filter(|&column| column != but);
        columns.map(|column| offset(places(column), row[column], shift::<W>(column))).sum()
    }

    /// Sets a bit, and tells whether it was clear.
    #[inline(always)]
    fn mark(self, bit: usize) -> bool {
        let Some(word) = self.cells.get(bit / 32) else {
            self.trouble.store(SetStatus::OUTSIDE, Relaxed);
            return false;
        };
        let own = 1 << (bit % 32);
        word.load(Relaxed) & own == 0 && word.fetch_or(own, Relaxed) & own == 0
    }

    /// Enters a row from its own cell on, and tells whether it was new.
    #[inline(always)]
    fn probe<const W: usize>(self, home: usize, row: &[u32; W]) -> bool {
        'cells: for cell in home..home + MOST_PROBES as usize {
            let mut is_new = false;
            for (word, &value) in self.cells[(cell & self.mask) * W..][..W].iter().zip(row) {
                let found = match word.load(Relaxed) {
                    NONE => word
                        .compare_exchange(NONE, value, Relaxed, Relaxed)
                        .unwrap_or_else(|won| won),
                    taken => taken,
                };
                is_new = found == NONE;
                if !is_new && found != value {
                    continue 'cells;
                }
            }
            return is_new;
        }
        self.trouble.store(SetStatus::FULL, Relaxed);
        false
    }
}

impl<'a, const W: usize> Block<'a, W> {
    fn new(set: Set<'a>) -> Self {
        Self { set, pending: [(0, [0; W]); BLOCK], len: 0 }
    }

    #[inline(always)]
    fn offer_to_matrix(&mut self, bit: usize, row: [u32; W]) {
        let word = self.set.cells.get(bit / 32).map_or(0, |word| word.load(Relaxed));
        self.pending[self.len % BLOCK] = (bit, row);
        self.len += (!word >> (bit % 32) & 1) as usize;
    }

    #[inline(always)]
    fn offer_to_hash_set(&mut self, row: [u32; W]) {
        let mix = |hash: u64, &value| {
            (hash.rotate_left(32) ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let home = (mix(row.iter().fold(0, mix), &0) >> 32) as usize & self.set.mask;
        prefetch(self.set.cells.as_ptr().wrapping_add(home * W));
        self.pending[self.len % BLOCK] = (home, row);
        self.len += 1;
    }

    /// Enters the pending rows, and logs those that were new.
    fn flush(&mut self) {
        let (set, mut new) = (self.set, 0);
        for at in 0..std::mem::take(&mut self.len) {
            let (home, row) = self.pending[at];
            self.pending[new].1 = row;
            new += usize::from(if set.span == 0 { set.probe(home, &row) } else { set.mark(home) });
        }
        if new == 0 || set.capacity == 0 {
            return;
        }
        let first = set.capacity.min(set.rows.fetch_add(new as u32, Relaxed) as usize);
        for (column, log) in set.log.chunks_exact(set.capacity).enumerate() {
            for (word, (_, row)) in log[first..].iter().zip(&self.pending[..new]) {
                word.store(row[column], Relaxed);
            }
        }
    }
}
