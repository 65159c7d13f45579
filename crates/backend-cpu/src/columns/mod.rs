//! The operations of queries, on all cores.

mod distances;
mod join;
mod lists;
mod numbers;
mod row_sort;
mod selection;
mod sets;
mod sort;
mod typed;

use std::num::NonZeroU32;
use std::ops::Range;

use atomlane_core::columns::backend::{ColumnBackend, ColumnOps};
use atomlane_core::columns::{Column, Comparison, Extension, Fanout, Lists, NONE, Operand, Pairs};
use atomlane_core::{Device, Result};

pub use self::selection::Selection;
use crate::buffer::produce;
use crate::{memory, parallel};

/// Fewer rows than this, at about a nanosecond each, are done before another thread wakes.
pub const GRAIN: usize = 1 << 15;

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
            let flags = |rows: Range<usize>| inputs[0][rows].iter().map(move |&x| holds(x, y));
            Selection::of_rows(n, flags).positions_unless_all(device)
        }),
        Operand::Column(b) => read(&[a, &b.slice(..n)?], |inputs| {
            let flags = |rows: Range<usize>| {
                inputs[0][rows.clone()]
                    .iter()
                    .zip(&inputs[1][rows])
                    .map(move |(&x, &y)| holds(x, y))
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

impl ColumnOps for NativeColumns {
    fn gather(&self, values: &Column, width: usize, positions: &Column) -> Result<Column> {
        build(&[values, positions], positions.len() * width, |inputs, first, part| {
            let (values, positions) = (inputs[0], inputs[1]);
            let value = |at: usize| values.get(at).copied().unwrap_or(NONE);
            match width {
                1 => write(part, positions[first..].iter().map(|&row| value(row as usize))),
                _ => write(
                    part,
                    (first..).map(|word| {
                        value(
                            positions.get(word / width).map_or(0, |&row| row as usize) * width
                                + word % width,
                        )
                    }),
                ),
            }
        })
    }

    fn count_up(&self, len: usize, step: u32) -> Result<Column> {
        let ([positions], ()) = produce(&self.0, &[], [len], |_, [positions]| {
            parallel::for_each_part(positions, GRAIN, |first, part| {
                write(part, (first..first + part.len()).map(|nth| (nth as u32).wrapping_mul(step)))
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
            let are_set = |rows: Range<usize>| inputs[0][rows].iter().map(|&flag| flag != 0);
            let selection = Selection::of_rows(flags.len(), are_set);
            match values {
                Some(_) => selection.kept(&self.0, |rows| inputs[1][rows].iter().copied()),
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

    fn sort_rows(&self, columns: &[Column]) -> Result<Option<Vec<Column>>> {
        row_sort::sorted(columns)
    }

    fn distinct(&self, ids: &Column, part: Range<u32>, end: u32) -> Result<Column> {
        let mut bits = memory::zeroed_vec::<u64>(end.div_ceil(64) as usize)?;
        read(&[&ids.slice(part.start as usize..part.end as usize)?], |inputs| {
            inputs[0]
                .iter()
                .filter(|&&id| id < end)
                .for_each(|id| bits[*id as usize / 64] |= 1 << (id % 64));
            Ok(())
        })?;
        let count =
            bits.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum();
        let ([distinct], ()) = produce(&self.0, &[], [count], |_, [distinct]| {
            let mut places = distinct.iter_mut();
            for (first, mut rest) in (0..).step_by(64).zip(bits) {
                while rest != 0
                    && let Some(place) = places.next()
                {
                    *place = first + rest.trailing_zeros();
                    rest &= rest - 1;
                }
            }
            Ok(())
        })?;
        Ok(distinct)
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
