//! The operations on numbers of any type, on all cores.

use atomlane_core::columns::backend::{Arithmetic, Metric, Numbers, Ranking, TypedOps, Vectors};
use atomlane_core::columns::{Column, NONE};
use atomlane_core::{Device, Number, Numeric, Result, Scalar, with_numeric};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::numbers::map;
use super::{GRAIN, distances, gather, ranks, read};
use crate::buffer::produce;
use crate::parallel;

/// The numbers that are summed apart. It fixes the order of the additions, for any number of threads.
const BLOCK: usize = 1 << 10;
/// The numbers that a scan takes at once, so that they are still in the cache when it reads them again.
const SLAB: usize = 1 << 19;
/// The running sums of a block, which are enough for a vector unit to keep several going.
const LANES: usize = 32;

pub struct NativeTyped(pub Device);

impl NativeTyped {
    /// A new column of `len` numbers, which `fill` writes while it reads `inputs`.
    fn filled<T: Pod>(
        &self,
        inputs: &[&Column],
        len: usize,
        fill: impl FnOnce(&[&[u32]], &mut [T]),
    ) -> Result<Column> {
        let ([words], ()) =
            produce(&self.0, inputs, [len * size_of::<T>() / 4], |inputs, [words]| {
                fill(inputs, cast_slice_mut(words));
                Ok(())
            })?;
        Ok(words)
    }
}

fn tabulate<T: Send>(numbers: &mut [T], each: impl Fn(usize) -> T + Sync) {
    parallel::for_each_part(numbers, GRAIN, |first, part| {
        part.iter_mut().zip(first..).for_each(|(place, at)| *place = each(at));
    });
}

impl TypedOps for NativeTyped {
    fn keys(&self, numbers: &Numbers, is_exact: bool) -> Result<Vec<Column>> {
        let word = |nth: usize| {
            with_numeric!(numbers.scalar, T => map(&numbers.words, 1, |number: T| {
                ((if is_exact { number.exact_key() } else { number.key() }) >> (32 * nth)) as u32
            }))
        };
        (0..numbers.scalar.size() / 4).rev().map(word).collect()
    }

    fn values(&self, scalar: Scalar, keys: &[Column]) -> Result<Column> {
        with_numeric!(scalar, T => self.filled(&Vec::from_iter(keys), keys[0].len(), |keys, out| {
            let (highs, lows) = (keys[0], keys[keys.len() - 1]);
            // A type of one word drops the high one.
            tabulate(out, |at| T::from_key(u64::from(highs[at]) << 32 | u64::from(lows[at])));
        }))
    }

    fn scan(&self, numbers: &Numbers, is_inclusive: bool) -> Result<Column> {
        with_numeric!(numbers.scalar, T => {
            self.filled(&[&numbers.words], numbers.count(), |inputs, sums| {
                scan::<T>(cast_slice(inputs[0]), sums, is_inclusive)
            })
        })
    }

    fn partial_sums(&self, numbers: &Numbers) -> Result<Column> {
        with_numeric!(numbers.scalar, T => self.filled(&[&numbers.words], 1, |inputs, total| {
            let mut sums = block_sums::<T>(cast_slice(inputs[0]));
            while sums.len() > 1 {
                sums = block_sums(&sums);
            }
            total.copy_from_slice(&sums);
        }))
    }

    fn first_ranks(&self, numbers: &Numbers, ranking: Ranking) -> Result<Column> {
        let Ranking { width, most, .. } = ranking;
        self.filled(&[&numbers.words], numbers.count() / width * most, |inputs, firsts| {
            parallel::for_each_in(firsts.chunks_mut(most).enumerate(), |(row, firsts)| {
                with_numeric!(numbers.scalar, T => {
                    ranks::of_row::<T>(cast_slice(inputs[0]), row * width, ranking, firsts)
                })
            });
        })
    }

    fn labelled(
        &self,
        numbers: &Numbers,
        positions: &Column,
        labels: &Column,
    ) -> Result<[Column; 2]> {
        let (n, width) = (positions.len(), numbers.scalar.size() / 4);
        let inputs = [&numbers.words, positions, labels];
        let (picked, ()) =
            produce(&self.0, &inputs, [n * width, n], |inputs, [picked, picked_labels]| {
                let (positions, labels) = (inputs[1], inputs[2]);
                gather(inputs[0], width, positions, picked);
                with_numeric!(numbers.scalar, T => {
                    let picked: &[T] = cast_slice(picked);
                    tabulate(picked_labels, |at| match picked[at].is_unordered() {
                        true => NONE,
                        false => labels[positions[at] as usize % labels.len()],
                    })
                });
                Ok(())
            })?;
        Ok(picked)
    }

    fn least_by_key(
        &self,
        keys: &Column,
        numbers: &Numbers,
        most: usize,
    ) -> Result<Option<Column>> {
        with_numeric!(numbers.scalar, T => ranks::by_key::<T>(keys, &numbers.words, most).map(Some))
    }

    fn search(&self, sorted: &Numbers, wanted: &Numbers) -> Result<Column> {
        self.filled(&[&sorted.words, &wanted.words], wanted.count(), |inputs, positions| {
            with_numeric!(sorted.scalar, T => {
                let (sorted, wanted): (&[T], &[T]) = (cast_slice(inputs[0]), cast_slice(inputs[1]));
                tabulate(positions, |at| {
                    sorted.partition_point(|other| other.key() < wanted[at].key()) as u32
                })
            })
        })
    }

    fn histogram(&self, numbers: &Numbers, edges: &Numbers) -> Result<Column> {
        let parts = read(&[&numbers.words, &edges.words], |inputs| {
            Ok(with_numeric!(numbers.scalar, T => {
                part_histograms::<T>(cast_slice(inputs[0]), cast_slice(inputs[1]))
            }))
        })?;
        self.filled(&[], edges.count() - 1, |_, counts: &mut [u32]| {
            tabulate(counts, |bin| parts.iter().map(|part| part[bin + 1]).sum())
        })
    }

    fn range(&self, scalar: Scalar, start_and_step: [Number; 2], len: usize) -> Result<Column> {
        with_numeric!(scalar, T => self.filled(&[], len, |_, numbers| {
            let [start, step] = start_and_step.map(T::cast);
            tabulate(numbers, |at| start.plus(T::cast((at as u32).number()).times(step)));
        }))
    }

    fn random(&self, scalar: Scalar, seed: [u32; 2], len: usize) -> Result<Column> {
        with_numeric!(scalar, T => self.filled(&[], len, |_, numbers| {
            tabulate(numbers, |at| uniform::<T>(threefry(seed, at as u32)));
        }))
    }

    fn distances(&self, vectors: Vectors, queries: &Numbers, metric: Metric) -> Result<Column> {
        let Vectors { rows, width, positions } = vectors;
        let words = queries.words.len() / width * positions.len();
        self.filled(&[&rows.words, positions, &queries.words], words, |inputs, out: &mut [u32]| {
            let measure = match rows.scalar {
                Scalar::F32 => distances::measure::<f32>,
                _ => distances::measure::<f64>,
            };
            measure([inputs[0], inputs[1], inputs[2]], width, metric, out)
        })
    }
}

fn block_sums<T: Numeric>(numbers: &[T]) -> Vec<T> {
    let mut sums = vec![T::zeroed(); numbers.len().div_ceil(BLOCK)];
    parallel::for_each_part(&mut sums, 4 * GRAIN / BLOCK, |first, sums| {
        for (sum, block) in sums.iter_mut().zip(numbers[first * BLOCK..].chunks(BLOCK)) {
            let ((rows, rest), mut lanes) = (block.as_chunks::<LANES>(), [T::zeroed(); LANES]);
            for row in rows {
                lanes = std::array::from_fn(|lane| lanes[lane].plus(row[lane]));
            }
            *sum = lanes.iter().chain(rest).copied().fold(T::zeroed(), T::plus);
        }
    });
    sums
}

fn scan<T: Numeric>(numbers: &[T], sums: &mut [T], is_inclusive: bool) {
    let mut before = T::zeroed();
    for (numbers, sums) in numbers.chunks(SLAB).zip(sums.chunks_mut(SLAB)) {
        let mut bases = block_sums(numbers);
        let mut total = T::zeroed();
        for base in &mut bases {
            total = total.plus(std::mem::replace(base, before.plus(total)));
        }
        before = before.plus(total);
        let part = parallel::part_len(numbers.len(), GRAIN).next_multiple_of(BLOCK);
        let parts = sums.chunks_mut(part).zip(numbers.chunks(part)).zip(bases.chunks(part / BLOCK));
        parallel::for_each_in(parts, |((sums, numbers), bases)| {
            let blocks = sums.chunks_mut(BLOCK).zip(numbers.chunks(BLOCK));
            for ((sums, numbers), &base) in blocks.zip(bases) {
                sums[0] = base;
                scan_block(numbers, &mut sums[usize::from(!is_inclusive)..], base);
            }
        });
    }
}

/// Fills `sums` four at a time, so that few additions wait for each other.
fn scan_block<T: Numeric>(numbers: &[T], sums: &mut [T], base: T) {
    let add_earlier = |four: [T; 4], by: usize| -> [T; 4] {
        std::array::from_fn(|at| if at < by { four[at] } else { four[at].plus(four[at - by]) })
    };
    let ((fours, rest), (places, last_places)) =
        (numbers[..sums.len()].as_chunks(), sums.as_chunks_mut());
    // Small floats would be lost if each were added to a large base.
    let mut sum = T::zeroed();
    for (places, &four) in places.iter_mut().zip(fours) {
        let within = add_earlier(add_earlier(four, 1), 2);
        *places = within.map(|part| base.plus(sum.plus(part)));
        sum = sum.plus(within[3]);
    }
    for (place, &number) in last_places.iter_mut().zip(rest) {
        sum = sum.plus(number);
        *place = base.plus(sum);
    }
}

/// For each part of the numbers, how many reach none of the edges, one of them, and so on.
fn part_histograms<T: Numeric>(numbers: &[T], edges: &[T]) -> Vec<Vec<u32>> {
    let parts = numbers.chunks(parallel::part_len(numbers.len(), GRAIN.max(edges.len())));
    let count = |part: &[T]| {
        let mut counts = vec![0; edges.len() + 1];
        part.iter().for_each(|number| counts[edges.partition_point(|edge| edge <= number)] += 1);
        counts
    };
    parallel::map(parts, count).collect()
}

#[inline(always)]
fn threefry([low, high]: [u32; 2], counter: u32) -> u64 {
    const TURNS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let keys = [low, high, low ^ high ^ 0x1bd1_1bda];
    let (mut a, mut b) = (counter.wrapping_add(low), high);
    for nth in 1..=5 {
        for turn in TURNS[(nth - 1) % 2] {
            a = a.wrapping_add(b);
            b = b.rotate_left(turn) ^ a;
        }
        a = a.wrapping_add(keys[nth % 3]);
        b = b.wrapping_add(keys[(nth + 1) % 3]).wrapping_add(nth as u32);
    }
    u64::from(a) << 32 | u64::from(b)
}

#[inline(always)]
fn uniform<T: Numeric>(bits: u64) -> T {
    let fraction = |digits: u32| (bits >> (64 - digits)) as f64 / (1u64 << digits) as f64;
    T::cast(match T::SCALAR {
        Scalar::F32 => fraction(f32::MANTISSA_DIGITS).number(),
        Scalar::F64 => fraction(f64::MANTISSA_DIGITS).number(),
        _ => (bits >> (64 - 8 * size_of::<T>())).number(),
    })
}
