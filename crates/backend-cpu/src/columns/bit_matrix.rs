//! Entering rows in a bit matrix. Repeats are dropped without a branch.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use atomlane_core::columns::NONE;
use atomlane_core::columns::backend::SetStatus;

use super::sets::{BLOCK, Joined, Set};

/// The rows that one thread is about to enter, each with its bit.
struct Unmarked<'a, const W: usize> {
    set: Set<'a>,
    pending: [(usize, [u32; W]); BLOCK],
    len: usize,
}

/// No block has more than [`BLOCK`] rows.
pub fn enter_listed<const W: usize>(
    set: Set,
    blocks: impl Iterator<Item: Iterator<Item = [u32; W]>>,
) {
    let mut block = Unmarked::new(set);
    for rows in blocks.take_while(|_| set.has_room()) {
        for row in rows {
            block.offer(bit_of(set, &row, W), row);
        }
        block.flush();
    }
}

pub fn enter_joined<const W: usize>(set: Set, joined: Joined, window: Range<usize>) {
    let (mut block, place) = (Unmarked::<W>::new(set), joined.place);
    let (places, shift) = (&set.places[place * set.span..][..set.span], shift::<W>(place));
    for (row, list) in joined.rows(window) {
        let base = bit_of(set, &row, place);
        for values in joined.side.values[list].chunks(BLOCK / 2) {
            if block.len + values.len() > BLOCK {
                block.flush();
                if !set.has_room() {
                    return;
                }
            }
            for &value in values {
                block.offer(base + offset(places, value, shift), joined.with(row, value));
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

/// A row's bit, with one column left out.
#[inline(always)]
fn bit_of<const W: usize>(set: Set, row: &[u32; W], but: usize) -> usize {
    let places = |column: usize| &set.places[column * set.span..][..set.span];
    let columns = (0..W).filter(|&column| column != but);
    columns.map(|column| offset(places(column), row[column], shift::<W>(column))).sum()
}

/// Sets a bit, and tells whether it was clear.
#[inline(always)]
fn mark(set: Set, bit: usize) -> bool {
    let Some(word) = set.cells.get(bit / 32) else {
        set.trouble.store(SetStatus::OUTSIDE, Relaxed);
        return false;
    };
    let own = 1 << (bit % 32);
    word.load(Relaxed) & own == 0 && word.fetch_or(own, Relaxed) & own == 0
}

impl<'a, const W: usize> Unmarked<'a, W> {
    fn new(set: Set<'a>) -> Self {
        Self { set, pending: [(0, [0; W]); BLOCK], len: 0 }
    }

    #[inline(always)]
    fn offer(&mut self, bit: usize, row: [u32; W]) {
        let word = self.set.cells.get(bit / 32).map_or(0, |word| word.load(Relaxed));
        self.pending[self.len % BLOCK] = (bit, row);
        self.len += (!word >> (bit % 32) & 1) as usize;
    }

    /// Enters the pending rows, and logs those that were new.
    fn flush(&mut self) {
        let (set, mut new) = (self.set, 0);
        for at in 0..std::mem::take(&mut self.len) {
            let (bit, row) = self.pending[at];
            self.pending[new].1 = row;
            new += usize::from(mark(set, bit));
        }
        if new > 0 && set.capacity > 0 {
            let entries = set.make_entries(new)..;
            self.pending[..new].iter().zip(entries).for_each(|(&(_, row), at)| set.log(at, row));
        }
    }
}
