//! Cutting a tree into passes, and running them. Nothing here recurses, so a tree may be of any size.

use std::cmp::Ordering;

use atomlane_core::arithmetic::{Binary, Expr, Node, Operation};
use atomlane_core::{AnyBuffer, Device, Error, Float, Language, Result};
use hashbrown::HashMap;

use crate::pass::{Ending, Pass, is_f64};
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

pub fn evaluate<T: Float>(
    device: Option<&Device>,
    expr: &Expr<T>,
    ending: Ending,
) -> Result<AnyBuffer> {
    let mut order = Order::new(expr.root());
    let engine = Engine { device: order.device(device)?, is_f64: is_f64::<T>() };
    // The pass that would give each node's numbers, for as long as a later node needs it.
    let mut passes: Vec<Pass> = Vec::with_capacity(order.nodes.len());
    let mut is_new_sum = false;
    for (position, node) in order.nodes.iter().enumerate() {
        let operand =
            |index: usize| order.positions[&std::sync::Arc::as_ptr(&node.operands()[index])];
        is_new_sum = false;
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
            Operation::Sum => match &passes[operand(0)] {
                single if single.count() == 1 => Pass { len: Some(1), ..single.clone() },
                terms => {
                    is_new_sum = true;
                    Pass::read(engine.run(terms, Ending::Sum)?)
                }
            },
        };
        for used in (0..node.operands().len()).map(operand) {
            order.uses[used] -= 1;
            if order.uses[used] == 0 {
                passes[used] = Pass::default();
            }
        }
        passes.push(pass);
    }
    let last = &passes[passes.len() - 1];
    if is_new_sum && ending == engine.own_numbers() {
        return Ok(last.inputs[0].clone());
    }
    engine.run(last, ending)
}

fn misfit(change: &str, pass: &Pass, len: usize) -> Error {
    Error::Invalid(format!("cannot {change} a vector of {} numbers to {len}", pass.count()))
}

struct Engine<'a> {
    device: &'a Device,
    is_f64: bool,
}

impl Engine<'_> {
    fn own_numbers(&self) -> Ending {
        if self.is_f64 { Ending::F64 } else { Ending::F32 }
    }

    fn run(&self, pass: &Pass, ending: Ending) -> Result<AnyBuffer> {
        match (self.device.is_host(), self.is_f64) {
            (true, true) => host::run::<f64>(self.device, pass, ending),
            (true, false) => host::run::<f32>(self.device, pass, ending),
            (false, true) => device::run::<f64>(self.device, pass, ending),
            (false, false) => device::run::<f32>(self.device, pass, ending),
        }
    }

    /// Runs a pass, and puts in its place one that only reads the result.
    fn store(&self, pass: &mut Pass) -> Result<()> {
        let stored = Pass::read(self.run(pass, self.own_numbers())?);
        *pass = Pass { len: pass.len, ..stored };
        Ok(())
    }

    /// A copy, if the buffer starts where it cannot be read in place.
    fn aligned(&self, buffer: &AnyBuffer) -> Result<AnyBuffer> {
        let alignment = match self.device.is_host() {
            true => buffer.element().size(),
            false => self.device.info().buffer_alignment.max(device::LOAD_BYTES),
        };
        if buffer.raw().offset.is_multiple_of(alignment) {
            return Ok(buffer.clone());
        }
        self.padded(buffer, buffer.len(), 0.0)
    }

    fn padded(&self, buffer: &AnyBuffer, len: usize, padding: f64) -> Result<AnyBuffer> {
        fn pad<T: Float>(buffer: &AnyBuffer, len: usize, padding: T) -> Result<AnyBuffer> {
            let longer = buffer.device().allocate(len)?;
            longer.slice(..buffer.len())?.copy_from(&buffer.cast()?)?;
            longer.slice(buffer.len()..)?.fill(padding)?;
            Ok(AnyBuffer::clone(&longer))
        }
        if self.is_f64 { pad(buffer, len, padding) } else { pad(buffer, len, padding as f32) }
    }

    fn pad(&self, pass: &Pass, len: usize, padding: f64) -> Result<Pass> {
        match pass.count().cmp(&len) {
            Ordering::Less => {
                let short = self.run(pass, self.own_numbers())?;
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
                     `pad` the shorter or `cut` the longer"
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
