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

/// Shorter lists are entered a row at a time, sooner than their rows are sorted.
const LEAST_PRODUCT: usize = 32;

/// Some values of the last column, as the words that they take in each line of the matrix.
#[derive(Default)]
struct Lasts {
    values: Vec<u32>,
    words: Vec<Word>,
}

struct Word {
    place: usize,
    bits: u32,
    /// The position of its lowest bit among the values.
    first: u32,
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
    let (places, shift) = (places_of(set, place), shift::<W>(place));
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

/// Whether [`enter_products`] suits a join, going by the list that has its middle candidate.
pub fn has_products<const W: usize>(set: Set, joined: Joined, candidates: usize) -> bool {
    let Some(list) = joined.list_around(candidates / 2).filter(|list| list.len() >= LEAST_PRODUCT)
    else {
        return false;
    };
    let bit = |value: u32| offset(places_of(set, W - 1), value, 0);
    let is_dense = || bit(list[list.len() - 1]).abs_diff(bit(list[0])) / 32 <= list.len();
    candidates >= LEAST_PRODUCT * joined.len()
        && if joined.place == W - 1 { is_dense() } else { W == 2 }
}

/// As [`enter_joined`], a word at a time. The rows that share a list form a product with it, so the
/// side that gives the last column is turned into words once, for all of the other side.
pub fn enter_products<const W: usize>(set: Set, joined: Joined, window: Range<usize>) {
    let mut rows = Vec::from_iter(joined.rows::<W>(window));
    rows.sort_unstable_by_key(|(row, list)| (list.start, list.end, row[W - 1]));
    rows.dedup();
    let (mut block, mut lasts) = (Unmarked::<W>::new(set), Lasts::default());
    for sharing in rows.chunk_by(|a, b| a.1 == b.1).take_while(|_| set.has_room()) {
        let list = joined.side.values[sharing[0].1.clone()].iter().copied();
        if joined.place == W - 1 {
            lasts.set_to(places_of(set, W - 1), list);
            sharing.iter().for_each(|(row, _)| block.offer_with(*row, &lasts));
        } else {
            lasts.set_to(places_of(set, W - 1), sharing.iter().map(|(row, _)| row[W - 1]));
            list.for_each(|first| block.offer_with([first; W], &lasts));
        }
    }
    block.flush();
}

impl Lasts {
    /// The values rise, and so do their places.
    fn set_to(&mut self, places: &[AtomicU32], values: impl Iterator<Item = u32>) {
        self.values.clear();
        self.values.extend(values);
        self.words.clear();
        for (first, &value) in (0..).zip(&self.values) {
            let bit = offset(places, value, 0);
            match self.words.last_mut() {
                Some(word) if word.place == bit / 32 => word.bits |= 1 << (bit % 32),
                _ => self.words.push(Word { place: bit / 32, bits: 1 << (bit % 32), first }),
            }
        }
    }
}

fn places_of(set: Set<'_>, column: usize) -> &[AtomicU32] {
    &set.places[column * set.span..][..set.span]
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
    let columns = (0..W).filter(|&column| column != but);
    columns.map(|column| offset(places_of(set, column), row[column], shift::<W>(column))).sum()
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

    /// Offers a row with each of some values in its last column.
    fn offer_with(&mut self, mut row: [u32; W], lasts: &Lasts) {
        let (cells, line) = (self.set.cells, bit_of(self.set, &row, W - 1) / 32);
        for &Word { place, bits, first } in &lasts.words {
            let mut new = bits & !cells.get(line + place).map_or(0, |word| word.load(Relaxed));
            if new != 0 && self.len + 32 > BLOCK {
                self.flush();
            }
            while new != 0 {
                let bit = new.trailing_zeros();
                row[W - 1] = lasts.values[(first + (bits & !(!0 << bit)).count_ones()) as usize];
                self.pending[self.len] = ((line + place) * 32 + bit as usize, row);
                (self.len, new) = (self.len + 1, new & (new - 1));
            }
        }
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
