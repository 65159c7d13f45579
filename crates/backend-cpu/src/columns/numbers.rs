//! The operations on values, on all cores.

use atomlane_core::columns::Column;
use atomlane_core::columns::backend::{Arithmetic, FAN_IN, Fold, KeyRuns, NumberOps, Precision};
use atomlane_core::{Result, with_numeric};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::GRAIN;
use crate::buffer::{produce, update};
use crate::parallel;

pub struct NativeNumbers;

/// A new column with one `B` for each `step` of the `A`s in another.
pub fn map<A: Pod + Sync, B: Pod + Send>(
    from: &Column,
    step: usize,
    each: impl Fn(A) -> B + Sync,
) -> Result<Column> {
    let words = from.len() * 4 / size_of::<A>() / step * size_of::<B>() / 4;
    let ([mapped], ()) = produce(from.device(), &[from], [words], |inputs, [mapped]| {
        let from: &[A] = cast_slice(inputs[0]);
        parallel::for_each_part(cast_slice_mut(mapped), GRAIN, |first, part: &mut [B]| {
            part.iter_mut().zip(first..).for_each(|(place, at)| *place = each(from[at * step]));
        });
        Ok(())
    })?;
    Ok(mapped)
}

impl NumberOps for NativeNumbers {
    fn put(&self, target: &Column, width: usize, positions: &Column, rows: &Column) -> Result<()> {
        update(target, &[positions, rows], |target, inputs| {
            for (&position, row) in inputs[0].iter().zip(inputs[1].chunks_exact(width)) {
                let start = position as usize * width;
                if let Some(place) = target.get_mut(start..start + width) {
                    place.copy_from_slice(row);
                }
            }
        })
    }

    fn firsts(&self, rows: &Column, width: usize, precision: Precision) -> Result<Column> {
        match precision {
            Precision::Single => map(rows, width, |bits: u32| bits),
            Precision::Double => map(rows, width, |bits: u64| bits),
        }
    }

    fn convert(&self, numbers: &Column, to: Precision) -> Result<Column> {
        match to {
            Precision::Single => map(numbers, 1, |double: f64| double as f32),
            Precision::Double => map(numbers, 1, |single: f32| f64::from(single)),
        }
    }

    fn lengths(&self, offsets: &Column) -> Result<Column> {
        let words = 2 * offsets.len().saturating_sub(1);
        let ([lengths], ()) =
            produce(offsets.device(), &[offsets], [words], |inputs, [lengths]| {
                parallel::for_each_part(
                    cast_slice_mut(lengths),
                    GRAIN,
                    |first, part: &mut [f64]| {
                        let each = inputs[0][first..]
                            .iter()
                            .zip(&inputs[0][(first + 1).min(offsets.len())..]);
                        part.iter_mut().zip(each).for_each(|(place, (start, end))| {
                            *place = end.wrapping_sub(*start).into()
                        });
                    },
                );
                Ok(())
            })?;
        Ok(lengths)
    }

    fn fold_runs(&self, totals: &Column, rows: &Column, runs: KeyRuns) -> Result<()> {
        with_numeric!(runs.scalar, T => match runs.fold {
            Fold::Sum => fold_runs(totals, rows, runs, T::plus),
            Fold::Least => fold_runs(totals, rows, runs, T::lesser),
            Fold::Greatest => fold_runs(totals, rows, runs, T::greater),
        })
    }
}

fn fold_row<T: Copy>(totals: &mut [T], row: &[T], how: impl Fn(T, T) -> T) {
    totals.iter_mut().zip(row).for_each(|(total, &number)| *total = how(*total, number));
}

fn fold_runs<T: Pod + Send + Sync>(
    totals: &Column,
    rows: &Column,
    runs: KeyRuns,
    how: impl Fn(T, T) -> T + Copy + Sync,
) -> Result<()> {
    let width = runs.width;
    update(rows, &[runs.keys], |rows, inputs| {
        let (rows, keys) = (cast_slice_mut::<_, T>(rows), inputs[0]);
        for stride in runs.strides() {
            let part = parallel::part_len(keys.len().div_ceil(stride), GRAIN);
            let part = part.next_multiple_of(FAN_IN) * stride;
            let parts = rows.chunks_mut(part * width).zip(keys.chunks(part));
            parallel::for_each_in(parts, |(rows, keys)| fold(rows, keys, stride, width, how));
        }
    })?;
    update(totals, &[rows, runs.starts], |totals, inputs| {
        let (rows, starts) = (cast_slice::<_, T>(inputs[0]), inputs[1]);
        for (total, &start) in cast_slice_mut(totals).chunks_exact_mut(width).zip(starts) {
            fold_row(total, rows.get(start as usize * width..).unwrap_or_default(), how);
        }
    })
}

/// One round, over whole blocks.
fn fold<T: Copy>(
    rows: &mut [T],
    keys: &[u32],
    stride: usize,
    width: usize,
    how: impl Fn(T, T) -> T + Copy,
) {
    let mut leader = 0;
    for (nth, row) in (0..keys.len()).step_by(stride).enumerate() {
        if nth % FAN_IN == 0 {
            leader = row;
            continue;
        }
        if keys[leader] != keys[row] {
            let since = row - stride + 1;
            leader = since + keys[since..row].partition_point(|&key| key < keys[row]);
        }
        if leader < row {
            let (before, rest) = rows.split_at_mut(row * width);
            fold_row(&mut before[leader * width..][..width], rest, how);
        }
    }
}
