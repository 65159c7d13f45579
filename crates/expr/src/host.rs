//! Running a pass on the host's cores, a block at a time.

use std::ops::Range;

use atomlane_core::{AnyBuffer, Buffer, Device, Fold, Numeric, Result, prefetch, with_numeric};

use crate::functions::{Functions, map_with};
use crate::pass::{Ending, Ordinal, Pass, Step, Stride};

/// Long enough to hide the choice of a step, and short enough that all inputs stream at once.
const BLOCK_BYTES: usize = 1024;
const LINE_BYTES: usize = 64;
/// Inputs are asked for this far ahead, so that memory stays busy during the steps that read none.
const AHEAD_BYTES: usize = 2 * BLOCK_BYTES;
/// The numbers that one thread takes at a time. It fixes the order of a sum's additions.
const PART: usize = 1 << 16;
/// The running sums of a part, which are enough for any vector unit to keep several going.
const LANES: usize = 64;

/// A `target` is aligned, as long as the pass, and apart from its inputs.
pub fn run<T: Functions>(
    device: &Device,
    pass: &Pass,
    ending: Ending,
    target: Option<&AnyBuffer>,
) -> Result<AnyBuffer> {
    let inputs = pass.inputs.iter().map(AnyBuffer::cast).collect::<Result<_>>()?;
    let job = Job::<T> { device, pass, name: pass.blueprint(T::SCALAR, ending).name(), inputs };
    match ending {
        Ending::Numbers(own) if own == T::SCALAR => job.store(target, |number| number),
        Ending::Numbers(other) => with_numeric!(other, O => job.store(target, cast::<T, O>)),
        Ending::Flags => job.store(target, |number| u32::from(number != T::zeroed())),
        Ending::FoldRows(fold, width) => job.fold(fold, width, false),
        // Each of several parts gives two numbers, which are then folded.
        Ending::Fold(fold) if pass.count() > PART => {
            run::<T>(device, &Pass::read(job.fold(fold, PART, true)?), ending, None)
        }
        Ending::Fold(_) if pass.count() == 0 => Ok(AnyBuffer::clone(&*device.zeros::<T>(1)?)),
        Ending::Fold(fold) => job.fold(fold, pass.count(), false),
    }
}

#[inline(always)]
fn cast<T: Numeric, O: Numeric>(number: T) -> O {
    O::cast(number.number())
}

struct Job<'a, T> {
    device: &'a Device,
    pass: &'a Pass,
    name: &'static str,
    inputs: Vec<Buffer<T>>,
}

impl<T: Functions> Job<'_, T> {
    fn store<O: Numeric>(
        &self,
        target: Option<&AnyBuffer>,
        convert: impl Fn(T) -> O + Sync,
    ) -> Result<AnyBuffer> {
        let output =
            target.map_or_else(|| self.device.allocate(self.pass.count()), AnyBuffer::cast)?;
        let fill = |inputs: &[&[T]], part: usize, out: &mut [O]| {
            let (first, len) = (part * PART, out.len());
            // Through `dyn`, all conversions share one sweep's code.
            let take: &mut dyn FnMut(usize, &[T]) =
                &mut |at, block| map_with(block, &mut out[at - first..], &convert);
            sweep(self.pass, inputs, first..first + len, take);
        };
        self.device.compute_on_host_into(self.name, &self.inputs, (&output, PART), fill)?;
        Ok(AnyBuffer::clone(&output))
    }

    /// One number for each row, or two that fold to it if it `is_partial`. The last may be short.
    fn fold(&self, fold: Fold, width: usize, is_partial: bool) -> Result<AnyBuffer> {
        let (len, each, part_rows) =
            (self.pass.count(), 1 + usize::from(is_partial), (PART / width).max(1));
        let fill = |inputs: &[&[T]], part: usize, out: &mut [T]| {
            let positions = part * part_rows * width..len.min((part + 1) * part_rows * width);
            let (mut lanes, mut out) = (Lanes::new(fold, width), out.chunks_mut(each));
            let (mut row_start, end) = (positions.start, positions.end);
            sweep(
                self.pass,
                inputs,
                positions,
                #[inline(always)]
                |mut at, mut block| {
                    while let [first, ..] = *block {
                        if at == row_start {
                            lanes.start(first);
                        }
                        let row_end = end.min(row_start + width);
                        let (terms, rest) = block.split_at(block.len().min(row_end - at));
                        lanes.add(terms);
                        (at, block) = (at + terms.len(), rest);
                        if at == row_end {
                            lanes.finish(out.next().expect("each row has a place"));
                            row_start = at;
                        }
                    }
                },
            );
        };
        let sizes = (len.div_ceil(width) * each, part_rows * each);
        Ok(AnyBuffer::clone(&*self.device.compute_on_host(self.name, &self.inputs, sizes, fill)?))
    }
}

#[repr(C, align(64))]
struct Lanes<T> {
    sums: [T; LANES],
    errors: [T; LANES],
    /// Those that a row reaches, a power of two.
    used: usize,
    fold: Fold,
}

/// Knuth's two-sum, which finds the exact error of an addition.
#[inline(always)]
fn add_exactly<T: Numeric>(sum: &mut T, error: &mut T, term: T) {
    let next = sum.plus(term);
    let taken = next.minus(*sum);
    *error = error.plus(sum.minus(next.minus(taken)).plus(term.minus(taken)));
    *sum = next;
}

#[inline(always)]
fn fold_row<T: Numeric>(fold: Fold, sums: &mut [T], errors: &mut [T], terms: &[T]) {
    let lanes = sums.iter_mut().zip(errors).zip(terms);
    match fold {
        Fold::Sum => lanes.for_each(|((sum, error), &term)| add_exactly(sum, error, term)),
        Fold::Least => lanes.for_each(|((least, _), &term)| *least = least.lesser(term)),
        Fold::Greatest => lanes.for_each(|((most, _), &term)| *most = most.greater(term)),
    }
}

impl<T: Numeric> Lanes<T> {
    fn new(fold: Fold, width: usize) -> Self {
        let zeros = [T::zeroed(); LANES];
        Self { sums: zeros, errors: zeros, used: width.min(LANES).next_power_of_two(), fold }
    }

    /// An extreme may take in a number twice, so each lane starts from the row's first.
    #[inline(always)]
    fn start(&mut self, first: T) {
        self.sums[..self.used].fill(if self.fold == Fold::Sum { T::zeroed() } else { first });
        self.errors[..self.used].fill(T::zeroed());
    }

    #[inline(always)]
    fn add(&mut self, terms: &[T]) {
        for row in terms.chunks(LANES) {
            fold_row(self.fold, &mut self.sums, &mut self.errors, row);
        }
    }

    #[inline(always)]
    fn finish(&mut self, out: &mut [T]) {
        for half in (0..self.used.ilog2()).rev().map(|power| 1 << power) {
            let ((sums, terms), (errors, lost)) =
                (self.sums.split_at_mut(half), self.errors.split_at_mut(half));
            fold_row(self.fold, sums, errors, terms);
            errors.iter_mut().zip(lost).for_each(|(error, lost)| *error = error.plus(*lost));
        }
        let (sum, error) = (self.sums[0], self.errors[0]);
        // An infinite sum has an error that is not finite.
        let error = if error.minus(error).is_unordered() { T::zeroed() } else { error };
        match (self.fold, out) {
            (Fold::Sum, [only]) => *only = sum.plus(error),
            (Fold::Sum, both) => both.copy_from_slice(&[sum, error]),
            (_, out) => out.fill(sum),
        }
    }
}

/// Fills a block that starts at a position.
fn fill_strided<T: Copy>(mut block: &mut [T], input: &[T], stride: Stride, mut at: usize) {
    let (each, input) = (stride.each as usize, &input[..stride.len as usize]);
    while !block.is_empty() {
        let rest = &input[at / each % input.len()..];
        let len = block.len().min(if each == 1 { rest.len() } else { each - at % each });
        let run = block.split_off_mut(..len).expect("it is no longer than the block");
        if each == 1 {
            run.copy_from_slice(&rest[..len])
        } else {
            run.fill(rest[0])
        }
        at += len;
    }
}

/// Hands `take` each block of results and its first position, in the widest vectors at hand.
fn sweep<T: Functions>(
    pass: &Pass,
    inputs: &[&[T]],
    positions: Range<usize>,
    take: impl FnMut(usize, &[T]),
) {
    #[cfg(target_arch = "x86_64")]
    if std::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T: Functions>(
            pass: &Pass,
            inputs: &[&[T]],
            positions: Range<usize>,
            take: impl FnMut(usize, &[T]),
        ) {
            sweep_blocks(pass, inputs, positions, take);
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(pass, inputs, positions, take) };
    }
    sweep_blocks(pass, inputs, positions, take);
}

#[inline(always)]
fn sweep_blocks<T: Functions>(
    pass: &Pass,
    inputs: &[&[T]],
    positions: Range<usize>,
    mut take: impl FnMut(usize, &[T]),
) {
    let (steps, block) = (&pass.steps, (BLOCK_BYTES / size_of::<T>()).min(positions.len()).max(1));
    let mut varies = Vec::with_capacity(steps.len());
    for step in steps {
        varies.push(match *step {
            Step::Element(_) | Step::Strided(..) => true,
            Step::First(_) | Step::Constant(_) => false,
            Step::Unary(_, a) => varies[usize::from(a)],
            Step::Binary(_, a, b) => varies[usize::from(a)] || varies[usize::from(b)],
        });
    }
    // A block for each step. What does not vary is left there from the first block on.
    let mut scratch = vec![T::zeroed(); steps.len() * block + LINE_BYTES];
    let unaligned = scratch.as_ptr().align_offset(LINE_BYTES).min(LINE_BYTES);
    let scratch = &mut scratch[unaligned..];
    for start in positions.clone().step_by(block) {
        let len = block.min(positions.end - start);
        let numbers = Blocks { steps, inputs, positions: start..start + len, stride: block };
        for (position, &step) in steps.iter().enumerate() {
            if start != positions.start && !varies[position] {
                continue;
            }
            let (earlier, own) = scratch.split_at_mut(position * block);
            let (own, of) = (&mut own[..len], |step| numbers.of(step, earlier));
            match step {
                Step::Element(input) => {
                    let block = inputs[usize::from(input)][start..].as_ptr();
                    let ahead = (AHEAD_BYTES..AHEAD_BYTES + BLOCK_BYTES).step_by(LINE_BYTES);
                    ahead.for_each(|bytes| prefetch(block.wrapping_byte_add(bytes)));
                }
                Step::First(input) => own.fill(inputs[usize::from(input)][0]),
                Step::Strided(input, stride) => fill_strided(
                    own,
                    inputs[usize::from(input)],
                    pass.strides[usize::from(stride)].1,
                    start,
                ),
                Step::Constant(index) => own.fill(T::cast(pass.constants[usize::from(index)].1)),
                Step::Unary(function, a) => T::map(function, of(a), own),
                Step::Binary(function, a, b) => T::zip(function, of(a), of(b), own),
            }
        }
        take(start, numbers.of((steps.len() - 1) as Ordinal, scratch));
    }
}

/// Where each step's numbers are, for one block. An input is read in place.
struct Blocks<'a, T> {
    steps: &'a [Step],
    inputs: &'a [&'a [T]],
    positions: Range<usize>,
    stride: usize,
}

impl<T> Blocks<'_, T> {
    #[inline(always)]
    fn of<'a>(&'a self, step: Ordinal, scratch: &'a [T]) -> &'a [T] {
        match self.steps[usize::from(step)] {
            Step::Element(input) => &self.inputs[usize::from(input)][self.positions.clone()],
            _ => &scratch[usize::from(step) * self.stride..][..self.positions.len()],
        }
    }
}
