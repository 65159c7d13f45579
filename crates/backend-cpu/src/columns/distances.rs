//! Distances from query vectors to rows that are read where they are stored.

use std::ops::Range;

use atomlane_core::{Float, Metric, Number, prefetch};
use bytemuck::{cast_slice, cast_slice_mut};

use super::GRAIN;
use crate::parallel::{self, Scatter};
use crate::processor::vectorised;

/// Running sums, which are enough for a vector unit to keep several going.
const LANES: usize = 32;
/// Rows are asked for this many before their turn, since they may lie anywhere.
const ROWS_AHEAD: usize = 2;
const LINE_BYTES: usize = 64;

struct Work<'a, T> {
    rows: &'a [T],
    positions: &'a [u32],
    queries: &'a [T],
    query_lengths: Vec<f64>,
    width: usize,
    metric: Metric,
    distances: Scatter<'a, T>,
}

/// All are given as words.
pub fn measure<T: Float>(
    [rows, positions, queries]: [&[u32]; 3],
    width: usize,
    metric: Metric,
    distances: &mut [u32],
) {
    let (rows, queries): (_, &[T]) = (cast_slice(rows), cast_slice(queries));
    let query_lengths = Vec::from_iter(queries.chunks_exact(width).map(length));
    let distances = Scatter::new(cast_slice_mut(distances));
    assert_eq!(distances.room(), query_lengths.len() * positions.len());
    let work = Work { rows, positions, queries, query_lengths, width, metric, distances };
    let part = parallel::part_len(positions.len(), (4 * GRAIN / queries.len().max(1)).max(1));
    parallel::for_each_in(parallel::ranges(positions.len(), part), |part| {
        vectorised(
            #[inline(always)]
            || work.run(part),
        )
    });
}

#[inline(always)]
fn sum_of<T: Float>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [T::zeroed(); LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] = lanes[lane].plus(term(a[lane], b[lane]));
        }
    }
    let rest = a_rest.iter().zip(b_rest).fold(T::zeroed(), |sum, (&a, &b)| sum.plus(term(a, b)));
    let quarter = |lane: usize| {
        lanes[lane].plus(lanes[lane + 8]).plus(lanes[lane + 16].plus(lanes[lane + 24]))
    };
    std::array::from_fn::<T, 8, _>(quarter).into_iter().fold(rest, T::plus).into()
}

#[inline(always)]
fn length<T: Float>(vector: &[T]) -> f64 {
    sum_of(vector, vector, T::times).sqrt()
}

impl<T: Float> Work<'_, T> {
    #[inline(always)]
    fn row(&self, nth: usize) -> Option<&[T]> {
        let start = *self.positions.get(nth)? as usize * self.width;
        self.rows.get(start..start + self.width)
    }

    /// No other thread has any of this part of the positions.
    #[inline(always)]
    fn run(&self, part: Range<usize>) {
        for nth in part {
            for line in
                self.row(nth + ROWS_AHEAD).unwrap_or_default().chunks(LINE_BYTES / size_of::<T>())
            {
                prefetch(line.as_ptr());
            }
            let row = self.row(nth);
            let row_length = match (row, self.metric) {
                (Some(row), Metric::Cosine) => length(row),
                _ => 0.0,
            };
            for (index, query) in self.queries.chunks_exact(self.width).enumerate() {
                let distance = match (row, self.metric) {
                    (None, _) => f64::NAN,
                    (Some(row), Metric::Cosine) => {
                        1.0 - sum_of(row, query, T::times)
                            / (row_length * self.query_lengths[index])
                    }
                    (Some(row), Metric::Euclidean) => {
                        sum_of(row, query, |a, b| a.minus(b).times(a.minus(b))).sqrt()
                    }
                    (Some(row), Metric::Dot) => -sum_of(row, query, T::times),
                };
                let place = index * self.positions.len() + nth;
                // SAFETY: there is a place for each query and position, and this position is ours.
                unsafe { self.distances.put(place, T::cast(Number::Float(distance))) };
            }
        }
    }
}
