//! The operations of queries, on all cores.

mod bit_matrix;
mod distances;
mod hash_set;
mod join;
mod lists;
mod numbers;
mod ranks;
mod row_sort;
mod selection;
mod sets;
mod sort;
mod typed;

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use atomlane_core::columns::backend::{ColumnBackend, ColumnOps};
use atomlane_core::columns::{Column, Comparison, Extension, Fanout, Lists, NONE, Operand, Pairs};
use atomlane_core::{Device, Result};

use self::selection::MASKED;
pub use self::selection::{Selection, mask_of};
use crate::buffer::{atomic, fill, produce};
use crate::parallel;

/// Fewer rows than this, at about a nanosecond each, are not worth sharing with another thread.
pub const GRAIN: usize = 1 << 13;

struct NativeColumns(Device);

pub fn native_columns(device: &Device) -> ColumnBackend {
    ColumnBackend {
        ids: Box::new(NativeColumns(device.clone())),
        numbers: Box::new(numbers::NativeNumbers),
        typed: Box::new(typed::NativeTyped(device.clone())),
        sets: Box::new(sets::NativeSets),
    }
}

/// A new column of `len` rows. `fill` gets the inputs, and each part with the row that it starts at.
fn build(
    inputs: &[&Column],
    len: usize,
    fill: impl Fn(&[&[u32]], usize, &mut [u32]) + Sync,
) -> Result<Column> {
    let ([column], ()) = produce(inputs[0].device(), inputs, [len], |inputs, [column]| {
        parallel::for_each_part(column, GRAIN, |first, part| fill(inputs, first, part));
        Ok(())
    })?;
    Ok(column)
}

/// Writes `values` to `part`. As a loop over two slices it has no bounds checks, and is vectorised.
#[inline(always)]
fn write(part: &mut [u32], values: impl Iterator<Item = u32>) {
    part.iter_mut().zip(values).for_each(|(place, value)| *place = value);
}

pub fn map(column: &Column, each: impl Fn(u32) -> u32 + Sync) -> Result<Column> {
    build(&[column], column.len(), |inputs, first, part| {
        write(part, inputs[0][first..].iter().map(|&value| each(value)))
    })
}

fn flag_pairs(a: &Column, b: Operand, holds: impl Fn(u32, u32) -> bool + Sync) -> Result<Column> {
    match b {
        Operand::Constant(y) => map(a, |x| holds(x, y).into()),
        Operand::Column(b) => build(&[a, b], a.len(), |inputs, first, part| {
            write(
                part,
                inputs[0][first..]
                    .iter()
                    .zip(&inputs[1][first..])
                    .map(|(&x, &y)| holds(x, y).into()),
            );
        }),
    }
}

fn filter_pairs(
    a: &Column,
    b: Operand,
    holds: impl Fn(u32, u32) -> bool + Copy + Sync,
) -> Result<Option<Column>> {
    let (n, device) = (a.len(), a.device());
    match b {
        Operand::Constant(y) => read(&[a], |inputs| {
            let flags = |rows: Range<usize>| mask_of(inputs[0][rows].iter().map(|&x| holds(x, y)));
            Selection::of_rows(n, flags).positions_unless_all(device)
        }),
        Operand::Column(b) => read(&[a, &b.slice(..n)?], |inputs| {
            let flags = |rows: Range<usize>| {
                let pairs = inputs[0][rows.clone()].iter().zip(&inputs[1][rows]);
                mask_of(pairs.map(|(&x, &y)| holds(x, y)))
            };
            Selection::of_rows(n, flags).positions_unless_all(device)
        }),
    }
}

/// Calls a function with the closure that decides a comparison, so that each gets its own loop.
macro_rules! for_comparison {
    ($how:expr, $function:ident($a:expr, $b:expr)) => {
        match $how {
            Comparison::Equal => $function($a, $b, |x, y| x == y),
            Comparison::Different => $function($a, $b, |x, y| x != y),
            Comparison::Both => $function($a, $b, |x, y| (x != 0) & (y != 0)),
            Comparison::Either => $function($a, $b, |x, y| x | y != 0),
            Comparison::AtLeast => $function($a, $b, |x, y| x >= y),
        }
    };
}

/// Cuts a slice into parts of these lengths.
fn split(
    mut rest: &mut [u32],
    lens: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = &mut [u32]> {
    lens.into_iter().filter_map(move |len| rest.split_off_mut(..len))
}

/// Lends the contents of some columns to `work`.
fn read<T>(columns: &[&Column], work: impl FnOnce(&[&[u32]]) -> Result<T>) -> Result<T> {
    Ok(produce(columns[0].device(), columns, [], |inputs, []| work(inputs))?.1)
}

/// Where `width` is a constant, a row takes no call to copy.
#[inline(always)]
fn gather(values: &[u32], width: usize, positions: &[u32], gathered: &mut [u32]) {
    for (row, &position) in gathered.chunks_exact_mut(width).zip(positions) {
        let start = position as usize * width;
        match values.get(start..start + width) {
            Some(found) => row.copy_from_slice(found),
            None => row.fill(NONE),
        }
    }
}

/// The first of each run of equal rows, unless all rows differ.
fn run_starts(sorted: &[Column]) -> Result<Option<Column>> {
    read(&Vec::from_iter(sorted), |columns| {
        let starts = |rows: Range<usize>| {
            let changes = |column: &[u32], from: usize| {
                let pairs = column[from - 1..rows.end - 1].iter().zip(&column[from..rows.end]);
                mask_of(pairs.map(|(before, own)| before != own))
            };
            columns.iter().fold(0, |mask, column| match rows.start {
                0 => mask | changes(column, 1) << 1 | 1,
                first => mask | changes(column, first),
            })
        };
        Selection::of_rows(columns[0].len(), starts).positions_unless_all(sorted[0].device())
    })
}

/// Sets the bit of each id that is below `end`.
fn mark(words: &mut [u32], ids: &[u32], end: u32) {
    let bits = |ids| {
        <[u32]>::iter(ids).filter(|&&id| id < end).map(|id| (*id as usize / 32, 1 << (id % 32)))
    };
    if !parallel::has_many_threads() {
        return bits(ids).for_each(|(at, bit)| words[at] |= bit);
    }
    let words = atomic(words);
    parallel::for_each_in(ids.chunks(parallel::part_len(ids.len(), GRAIN / 2)), |part| {
        for (at, bit) in bits(part).filter(|&(at, bit)| words[at].load(Relaxed) & bit == 0) {
            words[at].fetch_or(bit, Relaxed);
        }
    });
}

impl ColumnOps for NativeColumns {
    fn gather(&self, values: &Column, width: usize, positions: &Column) -> Result<Column> {
        let (rows, inputs) = (positions.len(), [values, positions]);
        let ([gathered], ()) = produce(&self.0, &inputs, [rows * width], |inputs, [gathered]| {
            let part = parallel::part_len(rows, (GRAIN / 2 / width).max(1));
            let parts = gathered.chunks_mut(part * width).zip(inputs[1].chunks(part));
            parallel::for_each_in(parts, |(gathered, positions)| match width {
                1 => gather(inputs[0], 1, positions, gathered),
                2 => gather(inputs[0], 2, positions, gathered),
                _ => gather(inputs[0], width, positions, gathered),
            });
            Ok(())
        })?;
        Ok(gathered)
    }

    fn count_up(&self, start: u32, len: usize, step: u32) -> Result<Column> {
        let ([positions], ()) = produce(&self.0, &[], [len], |_, [positions]| {
            parallel::for_each_part(positions, GRAIN, |first, part| {
                let number = |nth| start.wrapping_add((nth as u32).wrapping_mul(step));
                write(part, (first..first + part.len()).map(number))
            });
            Ok(())
        })?;
        Ok(positions)
    }

    fn largest(&self, values: &Column) -> Result<u32> {
        read(&[values], |inputs| {
            let parts = inputs[0].chunks(parallel::part_len(values.len(), 16 * GRAIN));
            Ok(parallel::map(parts, |part| part.iter().copied().fold(0, u32::max))
                .fold(0, u32::max))
        })
    }

    fn draw(&self, count: usize, end: NonZeroU32) -> Result<Column> {
        let mix = |hash: u32| {
            let hash = hash.wrapping_mul(0x9e37_79b1);
            hash ^ hash >> 15
        };
        let ([positions], ()) = produce(&self.0, &[], [count], |_, [positions]| {
            write(positions, (1..).map(|nth| mix(mix(mix(nth))) % end));
            Ok(())
        })?;
        Ok(positions)
    }

    fn select(&self, flags: &Column, values: Option<&Column>) -> Result<Column> {
        read(&[flags, values.unwrap_or(flags)], |inputs| {
            let are_set =
                |rows: Range<usize>| mask_of(inputs[0][rows].iter().map(|&flag| flag != 0));
            let selection = Selection::of_rows(flags.len(), are_set);
            match values {
                Some(_) => {
                    let values = inputs[1];
                    selection.kept(&self.0, move |row| values[row])
                }
                None => selection.positions(&self.0),
            }
        })
    }

    fn compare(&self, a: &Column, how: Comparison, b: Operand) -> Result<Column> {
        for_comparison!(how, flag_pairs(a, b))
    }

    fn filter(&self, a: &Column, how: Comparison, b: Operand) -> Result<Option<Column>> {
        for_comparison!(how, filter_pairs(a, b))
    }

    fn changes(&self, values: &Column, earlier: Option<&Column>) -> Result<Column> {
        build(&[values, earlier.unwrap_or(values)], values.len(), |inputs, first, part| {
            let (values, starts_column) = (inputs[0], usize::from(first == 0));
            let Some((opening, rest)) = part.split_at_mut_checked(starts_column) else { return };
            opening.fill(1);
            let first = first + starts_column;
            write(
                rest,
                values[first - 1..].iter().zip(&values[first..]).map(|(a, b)| (a != b).into()),
            );
            if earlier.is_some() {
                rest.iter_mut()
                    .zip(&inputs[1][first..])
                    .for_each(|(flag, &earlier)| *flag |= u32::from(earlier != 0));
            }
        })
    }

    fn sort(&self, keys: &Column, values: Option<&Column>) -> Result<Pairs> {
        sort::by_key(keys, values)
    }

    fn run_starts(&self, sorted: &[Column], fewest: usize) -> Result<Vec<Option<Column>>> {
        (fewest..=sorted.len()).map(|width| run_starts(&sorted[..width])).collect()
    }

    fn sort_rows(&self, columns: &[Column], keys: usize) -> Result<Option<Vec<Column>>> {
        row_sort::sorted(columns, keys)
    }

    fn distinct(&self, ids: &Column, part: Range<u32>, end: u32) -> Result<Column> {
        let ids = ids.slice(part.start as usize..part.end as usize)?;
        let words = 2 * (end as usize).div_ceil(MASKED);
        let (_, marked) = produce(&self.0, &[&ids], [words], |inputs, [words]| {
            fill(words, 0);
            mark(words, inputs[0], end);
            let masks: &[[u32; 2]] = words.as_chunks().0;
            let mask = |[low, high]: [u32; 2]| u64::from(high) << 32 | u64::from(low);
            // An id that is not marked costs a sixty-fourth of what a row does.
            let part = parallel::part_len(masks.len(), GRAIN / 4) * MASKED;
            let parts = parallel::ranges(end as usize, part);
            Ok(Selection::of_parts(parts, |ids| mask(masks[ids.start / MASKED])))
        })?;
        marked.positions(&self.0)
    }

    fn seek(&self, lists: Lists, wanted: &Column) -> Result<Column> {
        join::seek(lists, wanted)
    }

    fn measure(&self, sides: &[Lists], rows: usize) -> Result<Fanout> {
        join::measure(&self.0, sides, rows)
    }

    fn extend(
        &self,
        sides: &[Lists],
        fanout: &Fanout,
        window: Range<u32>,
        positions: &[bool],
    ) -> Result<Extension> {
        match *sides {
            [only] => join::expand(only, fanout, window, positions[0]),
            _ => join::intersect(sides, fanout, window, positions),
        }
    }
}
