//! One sweep over memory: a straight list of steps.

use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{AnyBuffer, Float};

/// A position among a pass's steps, inputs or constants.
pub type Index = u8;

/// It refers only to earlier steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// An input's number at the position being computed.
    Element(Index),
    /// An input's first number, at every position.
    First(Index),
    Constant(Index),
    Unary(Unary, Index),
    Binary(Binary, Index, Index),
}

/// What becomes of the numbers of the last step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    F32,
    F64,
    Flags,
    Sum,
}

/// No input is shorter than the pass, unless only its first number is read.
#[derive(Clone, Default)]
pub struct Pass {
    pub steps: Vec<Step>,
    pub inputs: Vec<AnyBuffer>,
    /// Each with the number of its node. Merging them by value would let values change the shape.
    pub constants: Vec<(usize, f64)>,
    /// Constants alone have no length.
    pub len: Option<usize>,
}

/// All that the code of a pass depends on.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub steps: &'a [Step],
    pub inputs: usize,
    pub constants: usize,
    pub is_f64: bool,
    pub ending: Ending,
}

pub const fn is_f64<T: Float>() -> bool {
    size_of::<T>() == size_of::<f64>()
}

impl Ending {
    pub fn numbers<T: Float>() -> Self {
        if is_f64::<T>() { Self::F64 } else { Self::F32 }
    }
}

impl Pass {
    pub fn read(buffer: AnyBuffer) -> Self {
        let len = Some(buffer.len());
        Self { steps: vec![Step::Element(0)], inputs: vec![buffer], constants: Vec::new(), len }
    }

    pub fn constant(node: usize, value: f64) -> Self {
        Self { steps: vec![Step::Constant(0)], constants: vec![(node, value)], ..Self::default() }
    }

    /// The number of its results.
    pub fn count(&self) -> usize {
        self.len.unwrap_or(1)
    }

    pub fn map(mut self, function: Unary) -> Self {
        self.steps.push(Step::Unary(function, (self.steps.len() - 1) as Index));
        self
    }

    /// Both passes as one, with what they share done once. One of a single number is broadcast.
    pub fn zip(function: Binary, operands: [&Self; 2], len: Option<usize>) -> Self {
        let mut both = Self { len, ..Self::default() };
        let [a, b] = operands.map(|operand| both.absorb(operand));
        both.steps.push(Step::Binary(function, a, b));
        both
    }

    /// Gives the position that the other's last step gets.
    fn absorb(&mut self, other: &Self) -> Index {
        let mut moved: Vec<Index> = Vec::with_capacity(other.steps.len());
        for &step in &other.steps {
            let mut input = |index: Index| {
                position(&mut self.inputs, &other.inputs[usize::from(index)], is_same_memory)
            };
            let step = match step {
                Step::Element(index) if other.count() != 1 => Step::Element(input(index)),
                Step::Element(index) | Step::First(index) => Step::First(input(index)),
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

    pub fn shape(&self, is_f64: bool, ending: Ending) -> Shape<'_> {
        let (inputs, constants) = (self.inputs.len(), self.constants.len());
        Shape { steps: &self.steps, inputs, constants, is_f64, ending }
    }
}

impl Shape<'_> {
    /// The name of its kernel, which a profile shows.
    pub fn name(&self) -> &'static str {
        match (self.ending, self.steps) {
            (Ending::Sum, [Step::Element(_)]) => "plain_sum",
            (Ending::Sum, _) => "fused_sum",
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
        });
        ShapeKey([self.is_f64.into(), self.ending as u8].into_iter().chain(steps).collect())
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
fn position<T: Clone>(items: &mut Vec<T>, item: &T, is_same: fn(&T, &T) -> bool) -> Index {
    let known = items.iter().position(|known| is_same(known, item));
    known.unwrap_or_else(|| {
        items.push(item.clone());
        items.len() - 1
    }) as Index
}

fn is_same_memory(a: &AnyBuffer, b: &AnyBuffer) -> bool {
    let (a, b) = (a.raw(), b.raw());
    std::ptr::eq(a.buffer, b.buffer) && (a.offset, a.len) == (b.offset, b.len)
}
