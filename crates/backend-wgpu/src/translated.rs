//! OpenCL C. A kernel becomes a shader for each group size, size of `local` arguments and number of
//! pieces of its buffers that it is launched with, and from there on is like any other.

use std::sync::Arc;

use atomlane_clc::shader::{self, Binding, Bounds, Fault, Features, STACK_BYTES, Survey, Variant};
use atomlane_clc::{Unit, tree};
use atomlane_core::backend::{Handle, Prepared, RawArg, Region};
use atomlane_core::{DeviceInfo, Error, Grid, Result, Signature, Source};
use naga::valid::Capabilities;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::allocation::{Span, piece_bytes};
use crate::backend::WgpuBackend;
use crate::bindings::{Memory, Slice};
use crate::gpu::capabilities;
use crate::kernel::Kernel;
use crate::shader::{Shader, with_deep_stack};

/// Past so many shaders of one kernel, the oldest is dropped.
const MOST_VARIANTS: usize = 64;

/// The size of a group that the caller leaves open.
const USUAL_GROUP: usize = 256;

/// The length of a source for which [`with_deep_stack`] gives the stack that a translation needs.
const AS_SOURCE_BYTES: usize = STACK_BYTES / 4096;

pub struct Program {
    name: String,
    tree: tree::Program,
    features: Features,
    capabilities: Capabilities,
    is_checked: bool,
}

pub struct Translated {
    program: Arc<Program>,
    id: tree::FunctionId,
    survey: Survey,
    variants: Mutex<Vec<(Variant, Arc<Built>)>>,
}

struct Built {
    kernel: Kernel,
    layout: shader::Shader,
    /// What each of the kernel's storages is.
    bindings: Vec<Binding>,
    constants: Option<Memory>,
}

/// What an adapter offers to OpenCL C.
pub fn features(adapter: &wgpu::Adapter) -> Features {
    /// The GPUs of AMD, Apple, Intel and NVIDIA fuse. Software adapters may not.
    const FUSING_VENDORS: [u32; 4] = [0x1002, 0x106b, 0x8086, 0x10de];
    let (info, limits) = (adapter.get_info(), adapter.limits());
    let has = |feature| adapter.features().contains(feature);
    Features {
        f64: has(wgpu::Features::SHADER_F64),
        int64: has(wgpu::Features::SHADER_INT64),
        int64_atomics: has(wgpu::Features::SHADER_INT64_ATOMIC_ALL_OPS),
        sub_groups: has(wgpu::Features::SUBGROUP),
        sub_group_barriers: has(wgpu::Features::SUBGROUP_BARRIER),
        has_fma: FUSING_VENDORS.contains(&info.vendor) && info.device_type != wgpu::DeviceType::Cpu,
        is_vulkan: info.backend == wgpu::Backend::Vulkan,
        is_lavapipe: info.driver == "llvmpipe",
        is_nvidia: info.driver == "NVIDIA",
        buffers: limits.max_storage_buffers_per_shader_stage as usize,
        uniform_bytes: limits.max_uniform_buffer_binding_size.min(1 << 16) as usize,
        piece_bytes: piece_bytes(&limits),
    }
}

pub fn prepare(source: &Source, features: &Features) -> Result<Prepared> {
    let is_known =
        |option: &&String| option.starts_with("-cl-") || *option == "-w" || *option == "-Werror";
    if let Some(option) = source.options.iter().find(|option| !is_known(option)) {
        return Err(Error::Unsupported(format!(
            "wgpu has no build option `{option}` for OpenCL C; it takes OpenCL's own"
        )));
    }
    let unit = atomlane_clc::preprocess(source, &features.target())?;
    Ok(Prepared { identity: unit.identity().into_bytes(), state: Handle::new(unit) })
}

impl Program {
    pub fn new(backend: &WgpuBackend, source: &Source, unit: &Unit) -> Result<Self> {
        Ok(Self {
            name: source.name(),
            tree: unit.with_tree(Ok)?,
            features: backend.features.clone(),
            capabilities: capabilities(backend.shared.gpu.device.features()),
            is_checked: source.checked,
        })
    }
}

impl Translated {
    /// Translates a kernel for its likeliest launch, which shows whether it is refused. Gives the
    /// bytes of its `local` variables too.
    pub fn find(
        backend: &WgpuBackend,
        program: &Arc<Program>,
        signature: &Signature,
    ) -> Result<(Self, u64)> {
        let missing =
            || Error::Invalid(format!("{} has no kernel `{}`", program.name, signature.name));
        let (id, info) = (program.tree.kernel(&signature.name).ok_or_else(missing)?, &backend.info);
        let survey =
            with_deep_stack(&program.name, AS_SOURCE_BYTES, || Survey::of(&program.tree, id))?;
        let (program, variants) = (program.clone(), Mutex::default());
        let own = Self { program, id, survey, variants };
        // Core refuses to launch with a size that does not fit, and says why.
        let fits = |size: &[usize; 3]| {
            (0..3).all(|axis| (1..=info.max_group_dimensions[axis]).contains(&size[axis]))
                && size.iter().product::<usize>() <= info.max_group_size
        };
        let group = signature.group_size.filter(fits).unwrap_or([
            USUAL_GROUP.min(info.max_group_size),
            1,
            1,
        ]);
        let built = own.built(backend, own.variant(group, 1, &[]))?;
        if built.kernel.interface.workgroup_bytes <= info.local_memory {
            built.kernel.pipeline(&backend.shared.gpu, Default::default())?;
        }
        Ok((own, built.layout.local_bytes as u64))
    }

    fn variant(&self, group: [usize; 3], turns: u32, args: &[RawArg]) -> Variant {
        let (mut local_bytes, mut same_buffers) = (Vec::new(), Vec::new());
        for (nth, arg) in args.iter().enumerate() {
            match arg {
                RawArg::Local(bytes) => {
                    local_bytes.resize(nth, 0);
                    local_bytes.push(bytes.next_multiple_of(16));
                }
                RawArg::Buffer(region) => {
                    let is_same = |other: &RawArg| {
                        matches!(other, RawArg::Buffer(other)
                        if Span::from(*region).starts_as((*other).into())
                            && (other.len == region.len || !self.program.is_checked))
                    };
                    same_buffers
                        .extend(args[..nth].iter().position(is_same).map(|first| (nth, first)));
                }
                RawArg::Value(_) => {}
            }
        }
        let group_size = group.map(|items| items as u32);
        Variant {
            group_size,
            turns,
            local_bytes,
            same_buffers,
            pieces: Vec::new(),
            is_checked: self.program.is_checked,
        }
    }

    fn built(&self, backend: &WgpuBackend, variant: Variant) -> Result<Arc<Built>> {
        let mut variants = self.variants.lock();
        if let Some((_, built)) = variants.iter().find(|(known, _)| *known == variant) {
            return Ok(built.clone());
        }
        let Program { name, tree, features, capabilities, .. } = &*self.program;
        let (shader, layout) = with_deep_stack(name, AS_SOURCE_BYTES, || {
            let (module, layout) = shader::translate(tree, self.id, features, &variant)?;
            Ok((Shader::generated(name, module, *capabilities, AS_SOURCE_BYTES)?, layout))
        })?;
        let storages = shader.interfaces[0].storages.iter();
        let bindings =
            storages.filter_map(|storage| shader.module.global_variables[storage.variable].binding);
        let bindings = bindings.map(|place| layout.bindings[place.binding as usize]).collect();
        let constants = (!layout.constants.is_empty()).then(|| backend.upload(&layout.constants));
        let kernel = backend.new_kernel(&Arc::new(shader), &tree.functions[self.id.0].name)?;
        let built = Arc::new(Built { kernel, bindings, constants: constants.transpose()?, layout });
        if variants.len() == MOST_VARIANTS {
            variants.remove(0);
        }
        variants.push((variant, built.clone()));
        Ok(built)
    }

    /// Each size costs a shader, so a kernel that cannot tell gets one of a few.
    fn group_for(&self, info: &DeviceInfo, grid: &Grid) -> [usize; 3] {
        let items = match grid.global() {
            any if self.survey.sees_groups => any,
            [_, 1, 1] => [USUAL_GROUP, 1, 1],
            any => any.map(|items| items.min(USUAL_GROUP).next_power_of_two()),
        };
        atomlane_clc::group_for(
            items,
            USUAL_GROUP.min(info.max_group_size),
            !self.survey.sees_groups,
        )
    }

    pub fn launch(
        &self,
        backend: &WgpuBackend,
        grid: &Grid,
        args: &[RawArg],
        timed: bool,
    ) -> Result<Option<Handle>> {
        let group = grid.local().unwrap_or_else(|| self.group_for(&backend.info, grid));
        let shape = atomlane_clc::Grid::new(grid, group);
        let turns = if self.program.is_checked { 1 } else { self.survey.turns(&shape) };
        let mut variant = self.variant(group, turns, args);
        let mut spans: SmallVec<[Option<Span>; 16]> = args
            .iter()
            .map(|arg| if let RawArg::Buffer(region) = *arg { Some(region.into()) } else { None })
            .collect();
        for &(later, first) in &variant.same_buffers {
            spans[first] =
                [spans[first], spans[later]].into_iter().flatten().max_by_key(|own| own.len);
        }
        let counts = spans.iter().map(|span| span.map_or(0, |span| span.slices().count()));
        variant.pieces.extend(counts.enumerate().filter(|&(_, count)| count > 1));
        let built = self.built(backend, variant)?;
        let Built { kernel, layout, bindings, constants } = &*built;

        let mut uniform: SmallVec<[u8; 256]> = layout.uniform(&shape);
        for (nth, arg) in args.iter().enumerate() {
            let bounds = |len: usize| Bounds {
                len: len as u64,
                start: spans[nth].map_or(0, |span| span.start as u32),
            };
            match *arg {
                RawArg::Value(ref bytes) => layout.set_argument(&mut uniform, nth, bytes),
                RawArg::Buffer(Region { len, .. }) | RawArg::Local(len) => {
                    layout.set_argument(&mut uniform, nth, bytemuck::bytes_of(&bounds(len)));
                }
            }
        }
        let mut fault = Fault::default();
        let report =
            bindings.contains(&Binding::Fault).then(|| backend.upload(bytemuck::bytes_of(&fault)));
        let report = report.transpose()?;
        let slices = bindings.iter().filter_map(|binding| match *binding {
            // Every buffer is allocated in multiples of 16 bytes, which a shader may read at once.
            Binding::Param(nth) => spans[nth].map(|span| widened(span.head())),
            Binding::Piece(nth, piece) => spans[nth].map(|span| widened(span.piece(piece))),
            Binding::Constants => constants.as_ref().map(Memory::whole),
            Binding::Fault => report.as_ref().map(Memory::whole),
        });
        let slices: SmallVec<[_; 8]> = slices.collect();
        let [x, y, z] = grid.global();
        let whole_groups = Grid::new([x.div_ceil(turns as usize), y, z]).group(group).rounded_up();
        let event = backend.dispatch(kernel, &whole_groups, &slices, &[&uniform], timed)?;
        if let Some(report) = &report {
            backend.download(report.whole(), bytemuck::bytes_of_mut(&mut fault))?;
        }
        layout.error(&fault, &uniform).map_or(Ok(event), Err)
    }
}

fn widened(slice: Slice) -> Slice {
    slice.part(0, slice.len.next_multiple_of(16))
}
