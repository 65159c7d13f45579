//! Cutting a tree into passes, and running them. Nothing here recurses, so a tree may be of any size.

use std::cmp::Ordering;

use atomlane_core::arithmetic::{Binary, Node, Operation, Unary};
use atomlane_core::columns::backend::Arithmetic;
use atomlane_core::{
    AnyBuffer, Device, Error, Fold, Language, Number, Result, Scalar, limits, with_numeric,
};
use hashbrown::HashMap;

use crate::pass::{Ending, Pass, Step, Stride};
use crate::{device, host};

/// Two passes of this many steps can be merged without overflowing an index.
const MOST_STEPS: usize = 120;

/// The nodes of a tree, each once and after its operands.
struct Order<'a> {
    nodes: Vec<&'a Node>,
    positions: HashMap<*const Node, usize>,
    uses: Vec<usize>,
}

impl<'a> Order<'a> {
    fn new(root: &'a Node) -> Self {
        let mut order = Self { nodes: Vec::new(), positions: HashMap::new(), uses: Vec::new() };
        let mut open = vec![(root, root.operands().iter())];
        while let Some((node, operands)) = open.last_mut() {
            let Some(operand) = operands.next() else {
                order.positions.insert(*node, order.nodes.len());
                order.nodes.push(node);
                order.uses.push(1);
                open.pop();
                continue;
            };
            match order.positions.get(&std::sync::Arc::as_ptr(operand)) {
                Some(&known) => order.uses[known] += 1,
                None => open.push((operand, operand.operands().iter())),
            }
        }
        order
    }

    fn device(&self, given: Option<&'a Device>) -> Result<&'a Device> {
        let owners = self.nodes.iter().filter_map(|node| match node.operation() {
            Operation::Buffer(buffer) => Some(buffer.device()),
            _ => None,
        });
        let mut devices = given.into_iter().chain(owners);
        let first = devices.next().ok_or_else(|| {
            Error::Invalid(
                "an expression of constants alone has no device; use `eval_on`".to_owned(),
            )
        })?;
        match devices.find(|&other| other != first) {
            Some(other) => Err(Error::Invalid(format!(
                "an expression on {first} has a buffer of another device ({other})"
            ))),
            None => Ok(first),
        }
    }
}

/// The result is in `target`, if one is given.
pub fn evaluate(
    device: Option<&Device>,
    root: &Node,
    ending: Ending,
    target: Option<&AnyBuffer>,
) -> Result<AnyBuffer> {
    let mut order = Order::new(root);
    let device = order.device(device)?;
    // The pass that would give each node's numbers, for as long as a later node needs it.
    let mut passes: Vec<Pass> = Vec::with_capacity(order.nodes.len());
    let mut is_stored = false;
    for (position, node) in order.nodes.iter().enumerate() {
        let operand =
            |index: usize| order.positions[&std::sync::Arc::as_ptr(&node.operands()[index])];
        let engine = Engine { device, scalar: node.scalar() };
        is_stored = matches!(
            node.operation(),
            Operation::Fold(_) | Operation::FoldRows(..) | Operation::Cast
        );
        if engine.scalar.is_integer() {
            refuse_if_for_floats(node)?;
        }
        let pass = match *node.operation() {
            Operation::Buffer(ref buffer) => Pass::read(engine.aligned(buffer)?),
            Operation::Constant(value) => Pass::constant(position, value),
            Operation::Unary(function) => {
                let operand = &mut passes[operand(0)];
                if operand.steps.len() >= MOST_STEPS {
                    engine.store(operand)?;
                }
                operand.clone().map(function)
            }
            Operation::Binary(function) => {
                engine.zip(function, &mut passes, [0, 1].map(operand))?
            }
            Operation::Pad(len, padding) => engine.pad(&passes[operand(0)], len, padding)?,
            Operation::Cut(len) => match &passes[operand(0)] {
                short if short.count() < len => return Err(misfit("cut", short, len)),
                long => Pass { len: Some(len), ..long.clone() },
            },
            Operation::Fold(fold) => match &passes[operand(0)] {
                single if single.count() == 1 => {
                    is_stored = false;
                    Pass { len: Some(1), ..single.clone() }
                }
                none if none.count() == 0 && fold != Fold::Sum => {
                    return Err(Error::Invalid(
                        "an empty vector has no least or greatest number".to_owned(),
                    ));
                }
                terms => Pass::read(engine.run(terms, Ending::Fold(fold), None)?),
            },
            Operation::FoldRows(fold, width) => match &passes[operand(0)] {
                terms if width > 0 && terms.count().is_multiple_of(width) => {
                    Pass::read(engine.run(terms, Ending::FoldRows(fold, width), None)?)
                }
                ragged => {
                    return Err(Error::Invalid(format!(
                        "{} numbers do not make rows of {width}",
                        ragged.count()
                    )));
                }
            },
            Operation::Len => {
                let len = (passes[operand(0)].count() as u64).number();
                Pass::constant(position, with_numeric!(engine.scalar, T => T::cast(len).number()))
            }
            Operation::Cast => {
                let (from, pass) =
                    (Engine { device, scalar: node.operands()[0].scalar() }, &passes[operand(0)]);
                Pass { len: pass.len, ..Pass::read(from.run(pass, engine.own_numbers(), None)?) }
            }
            Operation::Repeat(each) => engine.strided(position, &passes[operand(0)], each, 1)?,
            Operation::Tile(times) => engine.strided(position, &passes[operand(0)], 1, times)?,
        };
        for used in (0..node.operands().len()).map(operand) {
            order.uses[used] -= 1;
            if order.uses[used] == 0 {
                passes[used] = Pass::default();
            }
        }
        passes.push(pass);
    }
    let (engine, last) = (Engine { device, scalar: root.scalar() }, &passes[passes.len() - 1]);
    match target {
        Some(target) => engine.run_into(last, target).map(|()| target.clone()),
        None if is_stored && ending == engine.own_numbers() => Ok(last.inputs[0].clone()),
        None => engine.run(last, ending, None),
    }
}

fn refuse_if_for_floats(node: &Node) -> Result<()> {
    let function = match node.operation() {
        Operation::Unary(Unary::Negate | Unary::Abs | Unary::Heaviside) => return Ok(()),
        Operation::Unary(function) => format!("{function:?}"),
        Operation::Binary(Binary::Pow) => "Pow".to_owned(),
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("{function} is a function of floats: `cast` the integers first")))
}

fn misfit(change: &str, pass: &Pass, len: usize) -> Error {
    Error::Invalid(format!("cannot {change} a vector of {} numbers to {len}", pass.count()))
}

struct Engine<'a> {
    device: &'a Device,
    scalar: Scalar,
}

impl Engine<'_> {
    fn own_numbers(&self) -> Ending {
        Ending::Numbers(self.scalar)
    }

    fn run(&self, pass: &Pass, ending: Ending, target: Option<&AnyBuffer>) -> Result<AnyBuffer> {
        match self.device.is_host() {
            true => {
                with_numeric!(self.scalar, T => host::run::<T>(self.device, pass, ending, target))
            }
            false => device::run(self.device, pass, self.scalar, ending, target),
        }
    }

    fn run_into(&self, pass: &Pass, target: &AnyBuffer) -> Result<()> {
        if pass.count() != 1 && pass.count() != target.len() {
            return Err(Error::Invalid(format!(
                "cannot put a vector of {} numbers in {target}",
                pass.count()
            )));
        }
        let pass = &pass.broadcast(target.len());
        let is_read = |input: &AnyBuffer| std::ptr::eq(input.raw().buffer, target.raw().buffer);
        if self.is_aligned(target) && !pass.inputs.iter().any(is_read) {
            return self.run(pass, self.own_numbers(), Some(target)).map(drop);
        }
        target.cast::<u32>()?.copy_from(&self.run(pass, self.own_numbers(), None)?.cast()?)
    }

    /// Each number of a pass so many times running, and all of that so many times over.
    fn strided(&self, node: usize, pass: &Pass, each: usize, times: usize) -> Result<Pass> {
        let len = pass.count().saturating_mul(each).saturating_mul(times);
        limits::check_words(len)?;
        let stride = Stride {
            each: each.clamp(1, len.max(1)) as u32,
            len: pass.count().clamp(1, len.max(1)) as u32,
        };
        let stored = match pass.steps[..] {
            [Step::Element(_)] => pass.inputs[0].clone(),
            _ => self.run(pass, self.own_numbers(), None)?,
        };
        Ok(Pass::strided(node, stored, stride, len))
    }

    /// Runs a pass, and puts in its place one that only reads the result.
    fn store(&self, pass: &mut Pass) -> Result<()> {
        let stored = Pass::read(self.run(pass, self.own_numbers(), None)?);
        *pass = Pass { len: pass.len, ..stored };
        Ok(())
    }

    fn is_aligned(&self, buffer: &AnyBuffer) -> bool {
        let alignment = match self.device.is_host() {
            true => buffer.element().size(),
            false => self.device.info().buffer_alignment.max(device::LOAD_BYTES),
        };
        buffer.raw().offset.is_multiple_of(alignment)
    }

    /// A copy, if the buffer starts where it cannot be read in place.
    fn aligned(&self, buffer: &AnyBuffer) -> Result<AnyBuffer> {
        if self.is_aligned(buffer) {
            return Ok(buffer.clone());
        }
        self.padded(buffer, buffer.len(), Number::Integer(0))
    }

    fn padded(&self, buffer: &AnyBuffer, len: usize, padding: Number) -> Result<AnyBuffer> {
        with_numeric!(self.scalar, T => {
            let longer = self.device.allocate(len)?;
            longer.slice(..buffer.len())?.copy_from(&buffer.cast()?)?;
            longer.slice(buffer.len()..)?.fill(T::cast(padding))?;
            Ok(AnyBuffer::clone(&longer))
        })
    }

    fn pad(&self, pass: &Pass, len: usize, padding: Number) -> Result<Pass> {
        match pass.count().cmp(&len) {
            Ordering::Less => {
                let short = self.run(pass, self.own_numbers(), None)?;
                self.padded(&short, len, padding).map(Pass::read)
            }
            Ordering::Equal => Ok(Pass { len: Some(len), ..pass.clone() }),
            Ordering::Greater => Err(misfit("pad", pass, len)),
        }
    }

    fn zip(&self, function: Binary, passes: &mut [Pass], operands: [usize; 2]) -> Result<Pass> {
        let len = match operands.map(|operand| passes[operand].len) {
            [None, len] | [len, None] => len,
            [Some(1), len] | [len, Some(1)] => len,
            [Some(a), Some(b)] if a != b => {
                return Err(Error::Invalid(format!(
                    "an expression combines vectors of unequal lengths, {a} and {b}; \
                     slice the longer, or in Rust `cut` it or `pad` the shorter"
                )));
            }
            [len, _] => len,
        };
        // wgpu promises 8 buffers, of which one is the output.
        let most_inputs = if self.device.info().takes(Language::Wgsl) { 7 } else { 24 };
        loop {
            let sides = operands.map(|operand| &passes[operand]);
            let both = Pass::zip(function, sides, len);
            if both.steps.len() <= MOST_STEPS && both.inputs.len() <= most_inputs {
                return Ok(both);
            }
            let larger = usize::from(sides[1].steps.len() > sides[0].steps.len());
            self.store(&mut passes[operands[larger]])?;
        }
    }
}
