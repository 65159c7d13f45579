//! The back end for wgpu: one kernel of the tree becomes a compute shader in naga's IR.
//!
//! A shader has no pointers to speak of, no casts of memory, no narrow types, no `goto`, and a
//! group size that is part of its text. So a kernel is translated once for each [`Variant`] that
//! it is launched in, and in that:
//!
//! - calls are inlined, and vectors are taken apart into numbers;
//! - each buffer, and each variable that is not a plain number, is a region of raw words;
//! - a pointer is a region and an offset, and its region is nearly always known at once;
//! - a buffer that is too large to bind comes in pieces, and each access to it picks one;
//! - the result of each floating-point operation is hidden from the driver's compiler, which would
//!   otherwise fuse and regroup them.

mod arithmetic;
mod atomic;
mod builder;
mod convert;
mod entry;
mod expression;
mod facts;
mod fault;
mod jumps;
mod library;
mod lowering;
mod math;
mod pieces;
mod place;
mod statement;
mod storage;
mod sub_group;

use atomlane_core::{Error, Place, Result};
use naga::{EntryPoint, Module, ShaderStage};

use self::builder::Builder;
pub use self::entry::Bounds;
use self::entry::{Header, UNITS};
use self::facts::{Facts, Region};
pub use self::fault::Fault;
use self::lowering::{Call, Lowering};
use crate::tree::{
    self, Expr, ExprKind, FunctionId, Node, PlaceKind, Program, Space, StatementKind, Type,
    WorkItem,
};
use crate::{Grid, Target, limits};

/// What an adapter offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Features {
    /// Whether it has `double`.
    pub f64: bool,
    /// Whether it has `long`. Without it, `size_t` has 32 bits.
    pub int64: bool,
    /// Whether it has every atomic operation on 64 bits.
    pub int64_atomics: bool,
    /// Whether it has the sub-group functions.
    pub sub_groups: bool,
    /// Whether it has `sub_group_barrier` too.
    pub sub_group_barriers: bool,
    /// Whether its `fma` rounds once, which no API promises.
    pub has_fma: bool,
    /// Whether its API is Vulkan, where a compare-exchange never fails for no reason, and one lane
    /// of a vector can be stored alone.
    pub is_vulkan: bool,
    /// Whether it is Mesa's software driver, whose faults need working round.
    pub is_lavapipe: bool,
    /// Whether it is NVIDIA's Vulkan driver, which never regroups `fma`, and has faults of its own.
    pub is_nvidia: bool,
    /// The most storage buffers of a shader.
    pub buffers: usize,
    /// The most bytes of a uniform buffer.
    pub uniform_bytes: usize,
    /// The bytes of each piece of a large buffer: a multiple of 256, and under 2 GiB.
    pub piece_bytes: usize,
}

impl Features {
    /// What to preprocess a program for.
    pub fn target(&self) -> Target {
        let mut target = Target::translated();
        target.pointer_bytes = if self.int64 { 8 } else { 4 };
        target.extensions.retain(|name| {
            let needs =
                [("fp64", self.f64), ("int64", self.int64_atomics), ("subgroup", self.sub_groups)];
            needs.iter().all(|&(part, has)| has || !name.contains(part))
        });
        target
    }
}

/// What a launch fixes about a kernel's shader.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The work-items of a group.
    pub group_size: [u32; 3],
    /// The work-items that each invocation runs, one after another, from [`Survey::turns`]. The
    /// dispatch needs so many times fewer groups along x.
    pub turns: u32,
    /// The bytes of each `local` argument, at its parameter's position. It may stop at the last.
    pub local_bytes: Vec<usize>,
    /// Each parameter that is given the same memory as an earlier one, and the first such.
    pub same_buffers: Vec<(usize, usize)>,
    /// Each parameter whose memory lies in several pieces, and their number.
    pub pieces: Vec<(usize, usize)>,
    /// Whether every access is checked against the bounds of its buffer or variable.
    pub is_checked: bool,
}

/// What is bound as one of a shader's storage buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The argument at this position. It must be widened to a multiple of 16 bytes.
    Param(usize),
    /// Of the argument at this position, the piece with this index. It is bound from its first byte.
    Piece(usize, usize),
    /// [`Shader::constants`].
    Constants,
    /// A [`Fault`].
    Fault,
}

/// What a kernel and the functions that it calls use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    /// Whether it can tell how its work-items are grouped. If not, it ignores those past the grid,
    /// so the group size need not divide that.
    pub sees_groups: bool,
    has_sub_groups: bool,
    /// Whether it has no loop, and leaves the size of its groups open.
    is_short: bool,
}

impl Survey {
    /// Surveys a kernel, or says why the front end refused it.
    pub fn of(program: &Program, kernel: FunctionId) -> Result<Self> {
        use WorkItem::*;
        let mut own = Self::default();
        let params = program.functions[kernel.0].params();
        own.sees_groups = params.iter().any(|param| param.ty == Type::Pointer(Space::Local));
        own.is_short = program.functions[kernel.0].group_size.is_none();
        for function in program.reached_by(kernel)? {
            tree::walk(&program.functions[function.0].body, &mut |node| match node {
                Node::Expr(Expr { kind: ExprKind::WorkItem(question), .. }) => match question {
                    GlobalId(_) | GlobalSize(_) | GlobalOffset(_) | WorkDim => {}
                    LocalId(_) | LocalSize(_) | GroupId(_) | NumGroups(_) => own.sees_groups = true,
                    _ => own.has_sub_groups = true,
                },
                Node::Place(tree::Place { kind: PlaceKind::Static(id), .. }) => {
                    own.sees_groups |= program.statics[id.0].value.is_none();
                }
                Node::Statement(statement) => {
                    own.is_short &=
                        !matches!(statement.kind, StatementKind::Loop(_) | StatementKind::Goto(_));
                    own.sees_groups |= matches!(statement.kind, StatementKind::Barrier(_));
                    own.has_sub_groups |= matches!(statement.kind, StatementKind::SubGroup { .. });
                }
                _ => {}
            });
        }
        own.sees_groups |= own.has_sub_groups;
        Ok(own)
    }

    /// The [`Variant::turns`] for a launch that is not checked.
    ///
    /// A GPU takes about as long to start a group as to run a short kernel in it. So a grid that
    /// fills the largest GPU several times over is run in fewer and longer groups.
    pub fn turns(&self, grid: &Grid) -> u32 {
        const TURNS: u64 = 4;
        let items = grid.global_size.iter().fold(1, |all: u64, &size| all.saturating_mul(size));
        // The last group of a row must neither idle much nor wrap its ids.
        let (row, keeps_ids) = (grid.group_count[0], grid.global_size[0] < 1 << 31);
        let suits =
            items >= 1 << 20 && keeps_ids && (row.is_multiple_of(TURNS) || row >= 16 * TURNS);
        if suits && self.is_short && !self.sees_groups { TURNS as u32 } else { 1 }
    }
}

/// How to launch a kernel's module.
///
/// The module's one entry point has the kernel's name. Its storage buffers are in group 0, in the
/// order of [`bindings`](Self::bindings), and group 1 has its one uniform buffer.
pub struct Shader {
    /// What each storage buffer is. The module may never use some of them.
    pub bindings: Vec<Binding>,
    /// The constants that are too large for the uniform buffer.
    pub constants: Vec<u8>,
    /// The bytes of its `local` variables.
    pub local_bytes: usize,
    name: String,
    uniform: Vec<u8>,
    param_offsets: Vec<usize>,
    sites: Vec<Place>,
    regions: Vec<Region>,
}

impl Shader {
    /// The uniform buffer of a launch, without its arguments.
    pub fn uniform<B: for<'a> From<&'a [u8]> + AsMut<[u8]>>(&self, grid: &Grid) -> B {
        let header = Header {
            global_offset: grid.global_offset,
            global_size: grid.global_size.map(|size| size as u32),
            group_count: grid.group_count.map(|count| count as u32),
            work_dim: grid.work_dim,
            zeros: [0; 3],
            units: UNITS,
        };
        let mut uniform = B::from(&self.uniform);
        uniform.as_mut()[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
        uniform
    }

    /// Puts an argument in the uniform buffer: a value, or the [`Bounds`] of memory.
    pub fn set_argument(&self, uniform: &mut [u8], position: usize, bytes: &[u8]) {
        uniform[self.param_offsets[position]..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// Translates a kernel. What cannot be translated faithfully is refused with its name and place.
///
/// It recurses as deep as the kernel nests, so it needs a stack of [`STACK_BYTES`].
pub fn translate(
    program: &Program,
    kernel: FunctionId,
    features: &Features,
    variant: &Variant,
) -> Result<(Module, Shader)> {
    let (survey, mut facts) = (Survey::of(program, kernel)?, Facts::default());
    let at = program.locate(program.functions[kernel.0].at);
    for _ in 0..limits::SHADER_PASSES {
        facts.has_changed = false;
        let (module, shader) = lower(program, kernel, &survey, features, variant, &mut facts)?;
        if facts.has_changed {
            continue;
        } else if shader.bindings.len() > features.buffers {
            let or = if variant.pieces.is_empty() { "" } else { " and pieces of large buffers" };
            let name = shader.name;
            let what = format!("the number of buffers{or} that `{name}` uses on this wgpu adapter");
            return Err(Error::limit(what, features.buffers).at(at));
        }
        return Ok((module, shader));
    }
    let what = "the number of passes that it takes to follow the pointers of a kernel for wgpu";
    Err(Error::limit(what, limits::SHADER_PASSES).at(at))
}

/// Enough for [`translate`] at the limits, in a debug build.
pub const STACK_BYTES: usize = 64 << 20;

fn lower(
    program: &Program,
    kernel: FunctionId,
    survey: &Survey,
    features: &Features,
    variant: &Variant,
    facts: &mut Facts,
) -> Result<(Module, Shader)> {
    let function = &program.functions[kernel.0];
    let b = Builder::new(features.is_nvidia, facts.uniform_bytes);
    let mut lowering = Lowering {
        b: &b,
        features,
        variant,
        call: Call::new(program, function, facts.instance(None, function)),
        facts,
        body: Default::default(),
        ids: None,
        library: Default::default(),
        storages: Default::default(),
        bindings: Vec::new(),
        uniform_bytes: Vec::new(),
        param_offsets: Vec::new(),
        constants: Vec::new(),
        constants_variable: None,
        sites: Vec::new(),
        place: (program, function.at),
        steps: 0,
        depth: 0,
    };
    let workgroup_size = lowering.entry(survey)?;
    let Lowering { bindings, constants, uniform_bytes: mut uniform, param_offsets, sites, .. } =
        lowering;
    facts.has_changed |= uniform.len() > facts.uniform_bytes;
    facts.uniform_bytes = facts.uniform_bytes.max(uniform.len());
    uniform.resize(facts.uniform_bytes, 0);

    let (mut module, name) = (b.module.into_inner(), function.name.clone());
    module.entry_points.push(EntryPoint {
        name: name.clone(),
        stage: ShaderStage::Compute,
        early_depth_test: None,
        workgroup_size,
        workgroup_size_overrides: None,
        function: b.draft.into_inner().function,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    });
    let sites = sites.into_iter().map(|at| program.locate(at)).collect();
    let regions = if variant.is_checked { facts.regions().to_vec() } else { Vec::new() };
    let local = facts.regions().iter().filter(|region| region.space == Space::Local);
    let local_bytes =
        local.filter_map(|region| region.bytes).map(|bytes| bytes.next_multiple_of(16)).sum();
    Ok((
        module,
        Shader { bindings, constants, local_bytes, name, uniform, param_offsets, sites, regions },
    ))
}
