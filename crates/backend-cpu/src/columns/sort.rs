//! A stable radix sort of one column by another.

use std::ops::Range;

use atomlane_core::Result;
use atomlane_core::columns::{Column, Pairs};

use super::{GRAIN, write};
use crate::buffer::produce;
use crate::parallel::{self, Scatter};
use crate::processor::vectorised;

/// More buckets than this would not keep their open cache lines in the second-level cache.
const MOST_BITS: u32 = 12;

type Pair = [u32; 2];

/// How keys are cut into digits, lowest first.
#[derive(Clone, Copy)]
struct Digits {
    lowest_key: u32,
    bits: u32,
    count: u32,
}

pub fn by_key(keys: &Column, values: Option<&Column>) -> Result<Pairs> {
    let (n, device) = (keys.len(), keys.device());
    let inputs = [keys, &values.unwrap_or(keys).slice(..n)?];
    let digits = super::read(&[keys], |inputs| Ok(Digits::of(inputs[0])))?;
    // The first pass reads the inputs and the last writes the outputs, so only those between need room.
    let room = |pass: u32| if digits.count > pass { 2 * n } else { 0 };
    let lens = [n, n, room(1), room(2)];
    let ([keys, values, ..], ()) = produce(device, &inputs, lens, |inputs, outputs| {
        let [keys, sorted_values, front, back] = outputs;
        let (given_keys, given_values, has_values) = (inputs[0], inputs[1], values.is_some());
        let given = move |row: usize| {
            [given_keys[row], if has_values { given_values[row] } else { row as u32 }]
        };
        let Some(last) = digits.count.checked_sub(1) else {
            keys.copy_from_slice(given_keys);
            write(sorted_values, (0..n).map(|row| given(row)[1]));
            return Ok(());
        };
        let outputs = [Scatter::new(keys), Scatter::new(sorted_values)];
        if last == 0 {
            digits.pass(0, n, given, outputs);
            return Ok(());
        }
        let (mut front, mut back) = (front.as_chunks_mut().0, back.as_chunks_mut().0);
        digits.pass(0, n, given, Scatter::new(front));
        for digit in 1..last {
            let from = &*front;
            digits.pass(digit, n, move |row| from[row], Scatter::new(back));
            std::mem::swap(&mut front, &mut back);
        }
        let from = &*front;
        digits.pass(last, n, move |row| from[row], outputs);
        Ok(())
    })?;
    Ok(Pairs { keys, values })
}

/// Where a pass puts its items.
pub trait Target<T>: Copy + Sync {
    fn len(self) -> usize;

    /// # Safety
    ///
    /// As for [`Scatter::put`].
    unsafe fn place(self, position: usize, item: T);
}

impl<T: Copy + Send> Target<T> for Scatter<'_, T> {
    fn len(self) -> usize {
        self.room()
    }

    #[inline(always)]
    unsafe fn place(self, position: usize, item: T) {
        // SAFETY: the caller's promise.
        unsafe { self.put(position, item) }
    }
}

impl Target<Pair> for [Scatter<'_, u32>; 2] {
    fn len(self) -> usize {
        self[0].room().min(self[1].room())
    }

    #[inline(always)]
    unsafe fn place(self, position: usize, [key, value]: Pair) {
        // SAFETY: the caller's promise.
        unsafe {
            self[0].put(position, key);
            self[1].put(position, value);
        }
    }
}

impl Digits {
    /// Keys that are in order have none.
    fn of(keys: &[u32]) -> Self {
        if keys.is_sorted() {
            return Self { lowest_key: 0, bits: 0, count: 0 };
        }
        let (lowest_key, highest) = span_of(keys);
        let bits = (highest - lowest_key).ilog2() + 1;
        let count = bits.div_ceil(keys.len().ilog2().min(MOST_BITS));
        Self { lowest_key, bits: bits.div_ceil(count), count }
    }

    fn pass(
        self,
        nth: u32,
        n: usize,
        from: impl Fn(usize) -> Pair + Copy + Sync,
        to: impl Target<Pair>,
    ) {
        let (shift, buckets) = (nth * self.bits, 1 << self.bits);
        let digit = move |[key, _]: Pair| {
            (key.wrapping_sub(self.lowest_key) >> shift) as usize & (buckets - 1)
        };
        deal(n, buckets, from, digit, to);
    }
}

/// The least and the greatest of some keys.
pub fn span_of(keys: &[u32]) -> (u32, u32) {
    let widen = |(low, high): (u32, u32), (least, most)| (low.min(least), high.max(most));
    let span = |part: &[u32]| {
        vectorised(
            #[inline(always)]
            || part.iter().map(|&key| (key, key)).fold((u32::MAX, 0), widen),
        )
    };
    parallel::map(keys.chunks(parallel::part_len(keys.len(), GRAIN)), span)
        .fold((u32::MAX, 0), widen)
}

/// Deals `n` items out to buckets, and gives the end of each. `from` gives the same item each time
/// that it is asked for a row.
pub fn deal<T: Copy>(
    n: usize,
    buckets: usize,
    from: impl Fn(usize) -> T + Copy + Sync,
    bucket_of: impl Fn(T) -> usize + Copy + Sync,
    to: impl Target<T>,
) -> Vec<usize> {
    assert!(n <= to.len());
    let parts = || parallel::ranges(n, parallel::part_len(n, GRAIN));
    let count = move |rows: Range<usize>| {
        let mut counts = vec![0u32; buckets];
        rows.for_each(|row| counts[bucket_of(from(row))] += 1);
        counts
    };
    let mut places: Vec<_> = parallel::map(parts(), count).collect();
    let (mut next, mut ends) = (0, Vec::with_capacity(buckets));
    for bucket in 0..buckets {
        for counts in &mut places {
            next += std::mem::replace(&mut counts[bucket], next);
        }
        ends.push(next as usize);
    }
    parallel::for_each_in(parts().zip(places), move |(rows, mut places)| {
        for item in rows.map(from) {
            let place = &mut places[bucket_of(item)];
            // SAFETY: the places were counted from these same items, so each below `n` is written once.
            unsafe { to.place(*place as usize, item) };
            *place += 1;
        }
    });
    ends
}
