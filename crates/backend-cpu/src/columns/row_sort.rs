//! Sorting whole rows as single keys of 64 bits.
//!
//! One pass deals the keys out by their highest bits, and each bucket is then sorted in the cache.
//! A sort for each column would take every row through memory four times or more.

use std::ops::Range;

use atomlane_core::Result;
use atomlane_core::columns::Column;

use super::sort::{deal, span_of};
use super::{GRAIN, read, split, write};
use crate::buffer::produce;
use crate::memory::zeroed_vec;
use crate::parallel::{self, Scatter};

/// A bucket of so many keys and its copy fit in a second-level cache.
const BUCKET: usize = 1 << 14;
const MOST_BITS: u32 = 11;
/// Fewer keys than this are not worth counting.
const FEWEST_COUNTED: usize = 1 << 7;

/// Where a column is in a key.
#[derive(Clone, Copy)]
struct Field {
    lowest: u32,
    shift: u32,
    bits: u32,
}

/// The rows in order, unless they are too wide for a key.
pub fn sorted(columns: &[Column]) -> Result<Option<Vec<Column>>> {
    match columns {
        [a] => sorted_of([a]),
        [a, b] => sorted_of([a, b]),
        [a, b, c] => sorted_of([a, b, c]),
        [a, b, c, d] => sorted_of([a, b, c, d]),
        _ => Ok(None),
    }
}

fn sorted_of<const W: usize>(columns: [&Column; W]) -> Result<Option<Vec<Column>>> {
    let (n, device) = (columns[0].len(), columns[0].device());
    let (fields, bits, is_sorted) = read(&columns, |inputs| {
        let (mut fields, mut shift) = ([Field { lowest: 0, shift: 0, bits: 0 }; W], 0);
        for (field, values) in fields.iter_mut().zip(inputs).rev() {
            let (lowest, highest) = span_of(values);
            *field = Field { lowest, shift, bits: ((highest - lowest) | 1).ilog2() + 1 };
            shift += field.bits;
        }
        let is_in_order = |rows: Range<usize>| {
            (rows.start.saturating_sub(1)..rows.end).map(keys_of(fields, inputs)).is_sorted()
        };
        let parts = parallel::ranges(n, parallel::part_len(n, GRAIN));
        Ok((fields, shift, shift <= u64::BITS && parallel::map(parts, is_in_order).all(|is| is)))
    })?;
    if is_sorted || bits > u64::BITS {
        return Ok(is_sorted.then(|| columns.map(Column::clone).into()));
    }

    let top = (n / BUCKET + 1).ilog2().min(MOST_BITS).min(bits);
    let lens = std::array::from_fn(|at| if at == 0 { 2 * n } else { n * usize::from(at <= W) });
    let ([_, outputs @ ..], ()) = produce::<_, 5>(device, &columns, lens, |inputs, outputs| {
        let [dealt, outputs @ ..] = outputs;
        let bucket = move |key: u64| key.unbounded_shr(bits - top) as usize;
        let to = Scatter::<u64>::new(bytemuck::cast_slice_mut(dealt));
        let ends = deal(n, 1 << top, keys_of(fields, inputs), bucket, to);
        let lens = || [0].iter().chain(&ends).zip(&ends).map(|(start, end)| end - start);
        let mut outputs = outputs.map(|output| split(output, lens()));
        let with_outputs =
            |keys| (keys, outputs.each_mut().map(|own| own.next().unwrap_or_default()));
        let mut buckets = Vec::from_iter(split(dealt, lens().map(|len| 2 * len)).map(with_outputs));
        let part = parallel::part_len(buckets.len(), 1);
        parallel::map(buckets.chunks_mut(part), |buckets| {
            let longest = buckets.iter().map(|(keys, _)| keys.len() / 2).max();
            let mut room = zeroed_vec(longest.unwrap_or(0))?;
            for (keys, outputs) in buckets {
                let keys = sort_bucket(bytemuck::cast_slice_mut(keys), &mut room, bits - top);
                for (output, Field { lowest, shift, bits }) in outputs.iter_mut().zip(fields) {
                    let mask = u32::MAX >> (u32::BITS - bits);
                    write(output, keys.iter().map(|key| ((key >> shift) as u32 & mask) + lowest));
                }
            }
            Ok(())
        })
        .collect()
    })?;
    Ok(Some(outputs[..W].to_vec()))
}

#[inline(always)]
fn keys_of<const W: usize>(
    fields: [Field; W],
    columns: &[&[u32]],
) -> impl Fn(usize) -> u64 + Copy + Sync {
    let columns: [&[u32]; W] = std::array::from_fn(|at| columns[at]);
    move |row| {
        let part = |at: usize| u64::from(columns[at][row] - fields[at].lowest) << fields[at].shift;
        (0..W).fold(0, |key, at| key | part(at))
    }
}

/// Sorts keys that differ only in their lowest `bits`. They end up in their own place or in `room`.
fn sort_bucket<'a>(mut keys: &'a mut [u64], room: &'a mut [u64], bits: u32) -> &'a [u64] {
    if keys.len() < FEWEST_COUNTED || bits == 0 {
        keys.sort_unstable();
        return keys;
    }
    let (mut room, passes) =
        (&mut room[..keys.len()], bits.div_ceil(MOST_BITS.min(keys.len().ilog2())));
    let width = bits.div_ceil(passes);
    for shift in (0..bits).step_by(width as usize) {
        let mask = ((1 << width) - 1) & ((1 << MOST_BITS) - 1);
        let (digit, mut places) =
            (|key: u64| (key >> shift) as usize & mask, [0u32; 1 << MOST_BITS]);
        keys.iter().for_each(|&key| places[digit(key)] += 1);
        places[..=mask].iter_mut().fold(0, |next, count| next + std::mem::replace(count, next));
        for &key in &*keys {
            room[places[digit(key)] as usize] = key;
            places[digit(key)] += 1;
        }
        std::mem::swap(&mut keys, &mut room);
    }
    keys
}
