//! Finding out that lavapipe has cut a loop short.
//!
//! All the loops of a work-item share one budget there. Once it is spent, each ends after one round,
//! and nothing is reported. So after the kernel comes a loop of two rounds, which raises a flag if it
//! made only one. Its bound is read from memory, or the compiler would work out the result.

use atomlane_core::Result;
use naga::{
    AddressSpace, BinaryOperator, Block, Expression, GlobalVariable, Handle, Literal,
    LocalVariable, MemoryDecorations, Module, Scalar, Statement, Type, TypeInner,
};
use wgpu::BufferUsages;

use crate::batch::{Batch, Shared};
use crate::flight::{Destination, HostMemory};
use crate::gpu::Gpu;
use crate::ir::{FunctionBuilder, NOWHERE};

/// The rounds that lavapipe allows a work-item.
pub const ROUNDS: u32 = 65_535;

/// One word of device memory, which is 0 until a loop is cut short.
pub struct Canary(pub wgpu::Buffer);

impl Canary {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        gpu.buffer(4, usage).map(Self)
    }

    /// Waits for the launch that was just recorded, and tells whether its loops were cut short.
    pub fn was_cut(&self, shared: &Shared, batch: &mut Batch) -> Result<bool> {
        let mut flag = 0_u32;
        batch.make_room(0, size_of_val(&flag))?;
        // SAFETY: the wait below delivers the word, and after any error on the way nothing does.
        let to = Destination::Host(unsafe { HostMemory::new((&raw mut flag).cast()) });
        batch.read_back(&self.0, 0..size_of::<u32>(), to)?;
        batch.encoder().clear_buffer(&self.0, 0, None);
        shared.flight.wait(&shared.gpu, batch.submit()?)?;
        Ok(flag != 0)
    }
}

/// Whether an entry point, or any function that it might call, has a loop.
pub fn has_loops(module: &Module, entry: &str) -> bool {
    let entries = module.entry_points.iter().filter(|point| point.name == entry);
    let mut blocks: Vec<_> = entries.map(|point| &point.function.body).collect();
    let mut is_seen = vec![false; module.functions.len()];
    while let Some(block) = blocks.pop() {
        for statement in block {
            match statement {
                Statement::Loop { .. } => return true,
                Statement::Block(body) => blocks.push(body),
                Statement::If { accept, reject, .. } => blocks.extend([accept, reject]),
                Statement::Switch { cases, .. } => {
                    blocks.extend(cases.iter().map(|case| &case.body))
                }
                &Statement::Call { function, .. } if !is_seen[function.index()] => {
                    is_seen[function.index()] = true;
                    blocks.push(&module.functions[function].body);
                }
                _ => {}
            }
        }
    }
    false
}

fn word(module: &mut Module) -> Handle<Type> {
    module.types.insert(Type { name: None, inner: TypeInner::Scalar(Scalar::U32) }, NOWHERE)
}

/// The caller gives it its address space and binding.
pub fn add_variable(module: &mut Module) -> Handle<GlobalVariable> {
    let global = GlobalVariable {
        name: None,
        space: AddressSpace::Private,
        binding: None,
        ty: word(module),
        init: None,
        memory_decorations: MemoryDecorations::empty(),
    };
    module.global_variables.append(global, NOWHERE)
}

/// Appends `do rounds += 1 while rounds < flag + 2; if rounds == 1 { flag = 1 }`.
pub fn add_check(
    module: &mut Module,
    outer: &mut FunctionBuilder,
    variable: Handle<GlobalVariable>,
) {
    let [zero, one, two] = [0, 1, 2].map(|n| outer.add(Expression::Literal(Literal::U32(n))));
    let rounds = LocalVariable { name: None, ty: word(module), init: Some(zero) };
    let rounds = outer.0.local_variables.append(rounds, NOWHERE);
    let rounds = outer.add(Expression::LocalVariable(rounds));
    let flag = outer.add(Expression::GlobalVariable(variable));
    let raised = outer.add(Expression::Load { pointer: flag });
    let bound = outer.binary(raised, BinaryOperator::Add, two);

    let before = std::mem::take(&mut outer.0.body);
    let so_far = outer.add(Expression::Load { pointer: rounds });
    let next = outer.binary(so_far, BinaryOperator::Add, one);
    outer.0.body.push(Statement::Store { pointer: rounds, value: next }, NOWHERE);
    let break_if = Some(outer.binary(next, BinaryOperator::GreaterEqual, bound));
    let continuing = std::mem::replace(&mut outer.0.body, before);
    outer.0.body.push(Statement::Loop { body: Block::new(), continuing, break_if }, NOWHERE);

    let made = outer.add(Expression::Load { pointer: rounds });
    let condition = outer.binary(made, BinaryOperator::Equal, one);
    let accept = Block::from_vec(vec![Statement::Store { pointer: flag, value: one }]);
    outer.0.body.push(Statement::If { condition, accept, reject: Block::new() }, NOWHERE);
}
