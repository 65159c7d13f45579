//! One sweep over memory: a straight list of steps.

use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{AnyBuffer, Device, Fold, Number, Result, Scalar, with_numeric};

/// A position among a pass's steps, inputs or constants.
pub type Ordinal = u8;

/// It refers only to earlier steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// An input's number at the position being computed.
    Element(Ordinal),
    /// An input's first number, at every position.
    First(Ordinal),
    /// An input's number at the place that a [`Stride`] gives for the position.
    Strided(Ordinal, Ordinal),
    Constant(Ordinal),
    Unary(Unary, Ordinal),
    Binary(Binary, Ordinal, Ordinal),
}

/// What becomes of the numbers of the last step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Numbers(Scalar),
    Flags,
    Fold(Fold),
    /// One number for each row of a width, which is no part of the blueprint.
    FoldRows(Fold, usize),
}

/// A position reads the place `position / each % len`.
#[derive(Clone, Copy)]
pub struct Stride {
    pub each: u32,
    pub len: u32,
}

/// No input is shorter than the pass, unless only its first number is read.
#[derive(Clone, Default)]
pub struct Pass {
    pub steps: Vec<Step>,
    pub inputs: Vec<AnyBuffer>,
    /// Each with the number of its node. Merging them by value would let values change the blueprint.
    pub constants: Vec<(usize, Number)>,
    /// Likewise.
    pub strides: Vec<(usize, Stride)>,
    /// Constants alone have no length.
    pub len: Option<usize>,
}

/// All that the code of a pass depends on.
#[derive(Clone, Copy)]
pub struct Blueprint<'a> {
    pub steps: &'a [Step],
    pub inputs: usize,
    pub constants: usize,
    pub strides: usize,
    pub scalar: Scalar,
    pub ending: Ending,
}

pub fn allocate(device: &Device, scalar: Scalar, len: usize) -> Result<AnyBuffer> {
    with_numeric!(scalar, T => Ok(AnyBuffer::clone(&*device.allocate::<T>(len)?)))
}

impl Ending {
    /// The type of the results of a pass over some type.
    pub fn output(self, own: Scalar) -> Scalar {
        match self {
            Self::Numbers(scalar) => scalar,
            Self::Flags => Scalar::U32,
            Self::Fold(_) | Self::FoldRows(..) => own,
        }
    }

    pub fn fold(self) -> Option<Fold> {
        if let Self::Fold(fold) | Self::FoldRows(fold, _) = self { Some(fold) } else { None }
    }
}

impl Pass {
    pub fn read(buffer: AnyBuffer) -> Self {
        let len = Some(buffer.len());
        Self { steps: vec![Step::Element(0)], inputs: vec![buffer], len, ..Self::default() }
    }

    pub fn strided(node: usize, buffer: AnyBuffer, stride: Stride, len: usize) -> Self {
        let (steps, strides) = (vec![Step::Strided(0, 0)], vec![(node, stride)]);
        Self { steps, strides, len: Some(len), ..Self::read(buffer) }
    }

    pub fn constant(node: usize, value: Number) -> Self {
        Self { steps: vec![Step::Constant(0)], constants: vec![(node, value)], ..Self::default() }
    }

    /// The number of its results.
    pub fn count(&self) -> usize {
        self.len.unwrap_or(1)
    }

    pub fn map(mut self, function: Unary) -> Self {
        self.steps.push(Step::Unary(function, (self.steps.len() - 1) as Ordinal));
        self
    }

    /// Both passes as one, with what they share done once. One of a single number is broadcast.
    pub fn zip(function: Binary, operands: [&Self; 2], len: Option<usize>) -> Self {
        let mut both = Self { len, ..Self::default() };
        let [a, b] = operands.map(|operand| both.absorb(operand));
        both.steps.push(Step::Binary(function, a, b));
        both
    }

    /// The same with a length, which is its own unless it is of a single number.
    pub fn broadcast(&self, len: usize) -> Self {
        let mut longer = Self { len: Some(len), ..Self::default() };
        longer.absorb(self);
        longer
    }

    /// Gives the position that the other's last step gets.
    fn absorb(&mut self, other: &Self) -> Ordinal {
        let mut moved: Vec<Ordinal> = Vec::with_capacity(other.steps.len());
        for &step in &other.steps {
            let mut input = |index: Ordinal| {
                position(&mut self.inputs, &other.inputs[usize::from(index)], is_same_memory)
            };
            let step = match step {
                Step::Element(index) if other.count() != 1 => Step::Element(input(index)),
                Step::Strided(index, stride) if other.count() != 1 => {
                    let stride = &other.strides[usize::from(stride)];
                    Step::Strided(
                        input(index),
                        position(&mut self.strides, stride, |a, b| a.0 == b.0),
                    )
                }
                Step::Element(index) | Step::First(index) | Step::Strided(index, _) => {
                    Step::First(input(index))
                }
                Step::Constant(index) => {
                    let constant = &other.constants[usize::from(index)];
                    Step::Constant(position(&mut self.constants, constant, |a, b| a.0 == b.0))
                }
                Step::Unary(function, a) => Step::Unary(function, moved[usize::from(a)]),
                Step::Binary(function, a, b) => {
                    Step::Binary(function, moved[usize::from(a)], moved[usize::from(b)])
                }
            };
            moved.push(position(&mut self.steps, &step, Step::eq));
        }
        moved[moved.len() - 1]
    }

    pub fn blueprint(&self, scalar: Scalar, ending: Ending) -> Blueprint<'_> {
        let (inputs, constants) = (self.inputs.len(), self.constants.len());
        Blueprint {
            steps: &self.steps,
            inputs,
            constants,
            strides: self.strides.len(),
            scalar,
            ending,
        }
    }
}

impl Blueprint<'_> {
    /// The name of its kernel, which a profile shows.
    pub fn name(&self) -> &'static str {
        match (self.ending, self.steps) {
            (Ending::Fold(Fold::Sum), [Step::Element(_)]) => "plain_sum",
            (Ending::Fold(Fold::Sum), _) => "fused_sum",
            (Ending::Fold(_), _) => "fused_extreme",
            (Ending::FoldRows(..), _) => "fused_rows",
            _ => "fused_map",
        }
    }

    pub fn key(&self) -> ShapeKey {
        let steps = self.steps.iter().flat_map(|&step| match step {
            Step::Element(input) => [0, 0, input, 0],
            Step::First(input) => [1, 0, input, 0],
            Step::Constant(constant) => [2, 0, constant, 0],
            Step::Unary(function, a) => [3, function as u8, a, 0],
            Step::Binary(function, a, b) => [4, function as u8, a, b],
            Step::Strided(input, stride) => [5, 0, input, stride],
        });
        let [ending, detail] = match self.ending {
            Ending::Numbers(scalar) => [0, scalar as u8],
            Ending::Flags => [1, 0],
            Ending::Fold(fold) => [2, fold as u8],
            Ending::FoldRows(fold, _) => [3, fold as u8],
        };
        ShapeKey([self.scalar as u8, ending, detail].into_iter().chain(steps).collect())
    }
}

/// It has a type of its own, so that no other crate can put a kernel under it.
pub struct ShapeKey(Vec<u8>);

impl AsRef<[u8]> for ShapeKey {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Where an item is, once it has been added if it was not there.
fn position<T: Clone>(items: &mut Vec<T>, item: &T, is_same: fn(&T, &T) -> bool) -> Ordinal {
    let known = items.iter().position(|known| is_same(known, item));
    known.unwrap_or_else(|| {
        items.push(item.clone());
        items.len() - 1
    }) as Ordinal
}

fn is_same_memory(a: &AnyBuffer, b: &AnyBuffer) -> bool {
    let (a, b) = (a.raw(), b.raw());
    std::ptr::eq(a.buffer, b.buffer) && (a.offset, a.len) == (b.offset, b.len)
}
