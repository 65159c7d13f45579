//! Running a pass on the host's cores, a block at a time.

use std::ops::{Add, Div, Mul, Neg, Range, Sub};

use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{AnyBuffer, Buffer, Device, Float, Result, prefetch};
use bytemuck::Pod;

use crate::pass::{Ending, Index, Pass, Step, is_f64};

/// Long enough to hide the choice of a step, and short enough that all inputs stream at once.
const BLOCK_BYTES: usize = 1024;
const LINE_BYTES: usize = 64;
/// Inputs are asked for this far ahead, so that memory stays busy during the steps that read none.
const AHEAD_BYTES: usize = 2 * BLOCK_BYTES;
/// The numbers that one thread takes at a time. It fixes the order of a sum's additions.
const PART: usize = 1 << 16;
/// The running sums of a part, which are enough for any vector unit to keep several going.
const LANES: usize = 64;

pub trait Real:
    Float
    + PartialOrd
    + From<u8>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn from_f64(number: f64) -> Self;
    fn map(function: Unary, a: &[Self], out: &mut [Self]);
    fn zip(function: Binary, a: &[Self], b: &[Self], out: &mut [Self]);
}

#[inline(always)]
fn map_with<T: Copy, O>(a: &[T], out: &mut [O], function: impl Fn(T) -> O) {
    for (out, &a) in out.iter_mut().zip(a) {
        *out = function(a);
    }
}

#[inline(always)]
fn zip_with<T: Copy>(a: &[T], b: &[T], out: &mut [T], function: impl Fn(T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = function(a, b);
    }
}

macro_rules! reals {
    ($($real:ident),*) => {$(
        impl Real for $real {
            fn from_f64(number: f64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn map(function: Unary, a: &[Self], out: &mut [Self]) {
                match function {
                    Unary::Negate => map_with(a, out, |a| -a),
                    Unary::Log2 => map_with(a, out, Self::log2),
                    Unary::Exp => map_with(a, out, Self::exp),
                    Unary::Sin => map_with(a, out, Self::sin),
                    Unary::Cos => map_with(a, out, Self::cos),
                    Unary::Tan => map_with(a, out, Self::tan),
                    Unary::Floor => map_with(a, out, Self::floor),
                    Unary::Heaviside => map_with(a, out, |a| Self::from(a >= 0.0)),
                }
            }

            #[inline(always)]
            fn zip(function: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                match function {
                    Binary::Add => zip_with(a, b, out, |a, b| a + b),
                    Binary::Subtract => zip_with(a, b, out, |a, b| a - b),
                    Binary::Multiply => zip_with(a, b, out, |a, b| a * b),
                    Binary::Divide => zip_with(a, b, out, |a, b| a / b),
                    Binary::Min => zip_with(a, b, out, Self::min),
                    Binary::Max => zip_with(a, b, out, Self::max),
                    Binary::Pow => zip_with(a, b, out, Self::powf),
                    Binary::Greater => zip_with(a, b, out, |a, b| Self::from(a > b)),
                    Binary::AtLeast => zip_with(a, b, out, |a, b| Self::from(a >= b)),
                    Binary::Equal => zip_with(a, b, out, |a, b| Self::from(a == b)),
                }
            }
        }
    )*};
}
reals!(f32, f64);

pub fn run<T: Real>(device: &Device, pass: &Pass, ending: Ending) -> Result<AnyBuffer> {
    match ending {
        Ending::F32 => store(device, pass, ending, |number: T| number.into() as f32),
        Ending::F64 => store(device, pass, ending, |number: T| -> f64 { number.into() }),
        Ending::Flags => store(device, pass, ending, |number: T| u32::from(number != T::from(0))),
        Ending::Sum => sum::<T>(device, pass),
    }
}

fn typed_inputs<T: Real>(pass: &Pass) -> Result<Vec<Buffer<T>>> {
    pass.inputs.iter().map(AnyBuffer::cast).collect()
}

fn store<T: Real, O: Pod + Send>(
    device: &Device,
    pass: &Pass,
    ending: Ending,
    convert: impl Fn(T) -> O + Sync,
) -> Result<AnyBuffer> {
    let fill = |inputs: &[&[T]], part: usize, out: &mut [O]| {
        let first = part * PART;
        let positions = first..first + out.len();
        sweep(
            pass,
            inputs,
            positions,
            #[inline(always)]
            |at, block| map_with(block, &mut out[at - first..], &convert),
        );
    };
    let name = pass.shape(is_f64::<T>(), ending).name();
    let output = device.compute_on_host(name, &typed_inputs(pass)?, (pass.count(), PART), fill)?;
    Ok(AnyBuffer::clone(&output))
}

/// One part gives the total. Each of several gives its own sum and its error, which are then summed.
fn sum<T: Real>(device: &Device, pass: &Pass) -> Result<AnyBuffer> {
    let (len, zero) = (pass.count(), T::from(0));
    let fill = |inputs: &[&[T]], part: usize, out: &mut [T]| {
        let mut lanes = Lanes { sums: [zero; LANES], errors: [zero; LANES] };
        sweep(
            pass,
            inputs,
            part * PART..len.min((part + 1) * PART),
            #[inline(always)]
            |_, block| lanes.add(block),
        );
        match (lanes.total(), out) {
            ([sum, error], [only]) => *only = sum + error,
            (both, out) => out.copy_from_slice(&both),
        }
    };
    let name = pass.shape(is_f64::<T>(), Ending::Sum).name();
    let results = if len > PART { 2 * len.div_ceil(PART) } else { 1 };
    let output = AnyBuffer::clone(&*device.compute_on_host(
        name,
        &typed_inputs(pass)?,
        (results, 2),
        fill,
    )?);
    if results > 1 { sum::<T>(device, &Pass::read(output)) } else { Ok(output) }
}

#[repr(align(64))]
struct Lanes<T> {
    sums: [T; LANES],
    errors: [T; LANES],
}

/// Knuth's two-sum, which finds the exact error of an addition.
#[inline(always)]
fn add_exactly<T: Real>(sum: &mut T, error: &mut T, term: T) {
    let next = *sum + term;
    let taken = next - *sum;
    *error = *error + ((*sum - (next - taken)) + (term - taken));
    *sum = next;
}

impl<T: Real> Lanes<T> {
    #[inline(always)]
    fn add(&mut self, terms: &[T]) {
        for row in terms.chunks(LANES) {
            for ((sum, error), &term) in self.sums.iter_mut().zip(&mut self.errors).zip(row) {
                add_exactly(sum, error, term);
            }
        }
    }

    fn total(&self) -> [T; 2] {
        let (mut sum, mut error) = (T::from(0), T::from(0));
        for (&term, &lost) in self.sums.iter().zip(&self.errors) {
            add_exactly(&mut sum, &mut error, term);
            error = error + lost;
        }
        // An infinite sum has an error of NaN.
        [sum, if error.into().is_finite() { error } else { T::from(0) }]
    }
}

/// Hands `take` each block of results and its first position, in the widest vectors at hand.
fn sweep<T: Real>(
    pass: &Pass,
    inputs: &[&[T]],
    positions: Range<usize>,
    take: impl FnMut(usize, &[T]),
) {
    #[cfg(target_arch = "x86_64")]
    if std::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T: Real>(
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
fn sweep_blocks<T: Real>(
    pass: &Pass,
    inputs: &[&[T]],
    positions: Range<usize>,
    mut take: impl FnMut(usize, &[T]),
) {
    let (steps, block) = (&pass.steps, (BLOCK_BYTES / size_of::<T>()).min(positions.len()).max(1));
    let mut varies = Vec::with_capacity(steps.len());
    for step in steps {
        varies.push(match *step {
            Step::Element(_) => true,
            Step::First(_) | Step::Constant(_) => false,
            Step::Unary(_, a) => varies[usize::from(a)],
            Step::Binary(_, a, b) => varies[usize::from(a)] || varies[usize::from(b)],
        });
    }
    // A block for each step. What does not vary is left there from the first block on.
    let mut scratch = vec![T::from(0); steps.len() * block + LINE_BYTES];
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
                Step::Constant(index) => {
                    own.fill(T::from_f64(pass.constants[usize::from(index)].1))
                }
                Step::Unary(function, a) => T::map(function, of(a), own),
                Step::Binary(function, a, b) => T::zip(function, of(a), of(b), own),
            }
        }
        take(start, numbers.of((steps.len() - 1) as Index, scratch));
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
    fn of<'a>(&'a self, step: Index, scratch: &'a [T]) -> &'a [T] {
        match self.steps[usize::from(step)] {
            Step::Element(input) => &self.inputs[usize::from(input)][self.positions.clone()],
            _ => &scratch[usize::from(step) * self.stride..][..self.positions.len()],
        }
    }
}
