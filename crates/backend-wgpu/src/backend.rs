//! One open adapter, as a `ComputeBackend`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use atomlane_core::backend::{
    Compiled, ComputeBackend, Handle, Prepared, RawArg, RawKernel, Region,
};
use atomlane_core::{Device, DeviceInfo, Error, Grid, Language, Result, Signature, Source};
use parking_lot::Mutex;
use smallvec::SmallVec;
use wgpu::{BufferUsages, Features};

use crate::allocation::{Allocation, Span};
use crate::batch::{Batch, Launch, Shared};
use crate::bindings::{Memory, Slice};
use crate::canary::ROUNDS;
use crate::gpu::{Gpu, Serial, capabilities, new_buffer};
use crate::kernel::Kernel;
use crate::rewrite::Variant;
use crate::shader::Shader;
use crate::transfer::Transfers;
use crate::translated::{self, Translated};

pub struct WgpuBackend {
    pub info: DeviceInfo,
    pub features: atomlane_clc::shader::Features,
    pub shared: Arc<Shared>,
    batch: Mutex<Batch>,
    transfers: Transfers,
}

enum Program {
    Shader(Arc<Shader>),
    OpenClC(Arc<translated::Program>),
}

enum AnyKernel {
    Shader(Kernel),
    OpenClC(Translated),
}

/// The event of a timed launch. It has no ticks if the adapter has no timestamps.
type Timing = Option<Arc<AtomicU64>>;

/// wgpu's own device behind a `wgpu://` one, for working beside other code that uses wgpu.
///
/// An error that such code raises outside an error scope ends the device.
pub fn raw_device(device: &Device) -> Result<wgpu::Device> {
    let backend = device.backend::<WgpuBackend>();
    let foreign = || Error::Invalid(format!("{device} is not a wgpu device"));
    Ok(backend.ok_or_else(foreign)?.shared.gpu.device.clone())
}

impl WgpuBackend {
    pub fn open(info: DeviceInfo, adapter: &wgpu::Adapter) -> Result<Self> {
        let shared = Shared::new(Gpu::open(adapter)?)?;
        let (batch, features) = (Batch::new(shared.clone()), translated::features(adapter));
        let transfers = Transfers::new(shared.clone(), features.is_nvidia)?;
        Ok(Self { info, features, shared, batch: Mutex::new(batch), transfers })
    }

    fn finish_all(&self) -> Result<()> {
        self.shared.bindings.dropped_bytes.store(0, Relaxed);
        // Only an ended device fails to submit, and the wait reports that.
        let last = self.batch.lock().submit().unwrap_or_default();
        self.shared.flight.wait(&self.shared.gpu, last)
    }

    fn try_to_allocate(&self, bytes: usize) -> Result<Allocation> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let most = self.features.piece_bytes;
        let pieces = (0..bytes.max(1)).step_by(most).map(|start| {
            let raw = self.shared.gpu.create(
                |device| new_buffer(device, most.min(bytes - start) as u64, usage),
                |cause| self.info.out_of_memory(bytes as u64, cause.to_string().trim()),
            )?;
            Ok(Memory::new(raw, &self.shared.bindings))
        });
        pieces.collect::<Result<_>>().map(Allocation)
    }

    fn new_allocation(&self, bytes: usize) -> Result<Allocation> {
        // A dropped buffer is freed only by a wait for its work.
        if self.shared.bindings.dropped_bytes.load(Relaxed) > 4 * self.features.piece_bytes as u64 {
            self.finish_all()?;
        }
        match self.try_to_allocate(bytes) {
            Err(Error::OutOfMemory { .. }) => {
                self.finish_all().and_then(|()| self.try_to_allocate(bytes))
            }
            outcome => outcome,
        }
    }

    /// A buffer of the backend's own, which fits in one piece.
    pub fn upload(&self, data: &[u8]) -> Result<Memory> {
        let memory = self.new_allocation(data.len())?.0.remove(0);
        self.transfers.write(&mut self.batch.lock(), memory.whole(), data)?;
        Ok(memory)
    }

    pub fn download(&self, from: Slice, data: &mut [u8]) -> Result<()> {
        // SAFETY: the slice is cut to the room that there is, which is lent until the wait ends.
        let read = unsafe {
            self.transfers.read(&mut self.batch.lock(), from.part(0, data.len()), data.as_mut_ptr())
        };
        read.and(self.finish_all())
    }

    pub fn new_kernel(&self, shader: &Arc<Shader>, name: &str) -> Result<Kernel> {
        let mut kernel = Kernel::new(shader, name)?;
        if self.features.is_lavapipe {
            kernel.adapt_to_lavapipe(&self.shared.gpu)?;
        }
        Ok(kernel)
    }

    /// Enqueues a shader over a grid of whole groups.
    pub fn dispatch(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        slices: &[Slice],
        values: &[&[u8]],
        timed: bool,
    ) -> Result<Option<Handle>> {
        let gpu = &self.shared.gpu;
        let groups = count_groups(kernel, grid)?;
        let offset = grid.global_offset().map(|first| first as u32);
        let pipeline = &*kernel.pipeline(gpu, kernel.variant_for(slices)?)?;
        let timing: Timing =
            (timed && gpu.device.features().contains(Features::TIMESTAMP_QUERY)).then(Arc::default);
        let (ticks, mut batch) = (timing.as_ref(), self.batch.lock());
        batch.launch(&Launch { kernel, pipeline, groups, offset, slices, values, ticks })?;
        // Waiting here gives the error to this caller, and not to whichever thread waits next.
        if let Some(canary) = &kernel.canary
            && canary.was_cut(&self.shared, &mut batch)?
        {
            return Err(kernel.refusal(format!(
                "lavapipe cut its loops short, so what it wrote is wrong. It allows a work-item \
                 {ROUNDS} rounds in all; share the work among more items, or use another device"
            )));
        }
        Ok(timed.then(|| Handle::new(timing)))
    }
}

/// The one binding that a user's shader has for its next buffer.
fn single_binding<'a>(
    kernel: &Kernel,
    nth: usize,
    span: Span<'a>,
    most: usize,
) -> Result<Slice<'a>> {
    let (slice, signature) = (span.head(), &kernel.interface.signature);
    if slice.len == span.len {
        return Ok(slice);
    }
    Err(Error::Argument {
        kernel: signature.name.clone(),
        param: signature.params[nth].name.clone(),
        wanted: format!(
            "one binding, so no more than one of a buffer's pieces of {most} bytes (OpenCL C takes any size)"
        ),
        given: format!("{} bytes that span {} pieces", span.len, span.slices().count()),
    })
}

fn count_groups(kernel: &Kernel, grid: &Grid) -> Result<[u32; 3]> {
    let (items, size) = (grid.global(), grid.local().unwrap_or([1; 3]));
    let ends = [0, 1, 2].map(|axis| items[axis] + grid.global_offset()[axis]);
    match ends.into_iter().find(|&items| u32::try_from(items).is_err()) {
        None => Ok([0, 1, 2].map(|axis| (items[axis] / size[axis]) as u32)),
        Some(items) => Err(kernel.refusal(format!(
            "{items} work-items along one dimension are more than the {} that a `u32` counts",
            u32::MAX
        ))),
    }
}

// SAFETY: a write copies its data before it returns. A read is delivered by a wait for it at the
// latest, or never if that wait fails. Only programs that keep wgpu's checks are called safe.
unsafe impl ComputeBackend for WgpuBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        self.new_allocation(bytes).map(Handle::new)
    }

    fn create_queue(&self) -> Result<Handle> {
        Ok(Handle::new(()))
    }

    unsafe fn write(&self, _: &Handle, to: Region, data: *const u8) -> Result<()> {
        // SAFETY: core passes as many bytes as the region has, and keeps them unchanged.
        let data = unsafe { std::slice::from_raw_parts(data, to.len) };
        let batch = &mut self.batch.lock();
        Span::from(to)
            .slices()
            .try_for_each(|(at, to)| self.transfers.write(batch, to, &data[at..][..to.len]))
    }

    unsafe fn read(&self, _: &Handle, from: Region, data: *mut u8) -> Result<()> {
        let batch = &mut self.batch.lock();
        Span::from(from).slices().try_for_each(|(at, from)| {
            // SAFETY: core passes room for the region, and leaves it alone until it has waited.
            unsafe { self.transfers.read(batch, from, data.add(at)) }
        })
    }

    unsafe fn copy(&self, _: &Handle, from: Region, to: Region) -> Result<()> {
        let (batch, all) = (&mut self.batch.lock(), Span::from(to));
        Span::from(from).slices().try_for_each(|(at, from)| {
            let mut targets = all.part(at, from.len).slices();
            targets.try_for_each(|(at, to)| self.transfers.copy(batch, from.part(at, to.len), to))
        })
    }

    unsafe fn fill(&self, _: &Handle, to: Region, pattern: &[u8]) -> Result<()> {
        let batch = &mut self.batch.lock();
        Span::from(to).slices().try_for_each(|(_, to)| self.transfers.fill(batch, to, pattern))
    }

    fn prepare(&self, source: &Source) -> Result<Prepared> {
        if !self.info.takes(source.language) {
            return Err(self.info.refusal(source.language));
        } else if source.language == Language::OpenClC {
            return translated::prepare(source, &self.features);
        }
        let mut identity = format!("{:?}", source.defines).into_bytes();
        for part in &source.parts {
            identity.extend(part.bytes.len().to_le_bytes());
            identity.extend(&part.bytes);
        }
        Ok(Prepared { identity, state: Handle::new(()) })
    }

    fn compile(&self, source: &Source, prepared: &Prepared) -> Result<Compiled> {
        if source.language == Language::OpenClC {
            let unit = prepared.state.get::<atomlane_clc::Unit>();
            let program = translated::Program::new(self, source, unit)?;
            return Ok(Compiled {
                signatures: unit.signatures()?,
                log: unit.log(""),
                memory_safe: false,
                program: Handle::new(Program::OpenClC(Arc::new(program))),
            });
        }
        let shader = Shader::read(source, capabilities(self.shared.gpu.device.features()))?;
        Ok(Compiled {
            signatures: shader.signatures(),
            log: String::new(),
            memory_safe: shader.is_checked,
            program: Handle::new(Program::Shader(Arc::new(shader))),
        })
    }

    /// The slow part of a build is the driver's, which has a cache of its own.
    fn binary(&self, _: &Handle) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    unsafe fn restore(&self, _: &Source, _: &Prepared, _: &[u8]) -> Result<Handle> {
        Err(Error::Unsupported("wgpu has no binaries".to_owned()))
    }

    fn kernel(&self, program: &Handle, signature: &Signature) -> Result<RawKernel> {
        let max_group_size = self.info.max_group_size;
        let kernel = match program.get() {
            Program::Shader(shader) => self.new_kernel(shader, &signature.name)?,
            Program::OpenClC(program) => {
                let (kernel, local_bytes) = Translated::find(self, program, signature)?;
                return Ok(RawKernel {
                    handle: Handle::new(AnyKernel::OpenClC(kernel)),
                    max_group_size,
                    local_bytes,
                });
            }
        };
        let local_bytes = kernel.interface.workgroup_bytes;
        // Core refuses to launch the others, and says why.
        if signature.check_count(signature.params.len()).is_ok()
            && local_bytes <= self.info.local_memory
        {
            kernel.pipeline(&self.shared.gpu, Variant::default())?;
        }
        Ok(RawKernel {
            handle: Handle::new(AnyKernel::Shader(kernel)),
            max_group_size,
            local_bytes,
        })
    }

    unsafe fn launch(
        &self,
        _: &Handle,
        kernel: &Handle,
        grid: &Grid,
        args: &[RawArg],
        timed: bool,
    ) -> Result<Option<Handle>> {
        let kernel = match kernel.get() {
            AnyKernel::Shader(kernel) => kernel,
            AnyKernel::OpenClC(kernel) => return kernel.launch(self, grid, args, timed),
        };
        let (mut slices, mut values) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
        for arg in args {
            match arg {
                RawArg::Buffer(region) => {
                    let most = self.features.piece_bytes;
                    slices.push(single_binding(kernel, slices.len(), (*region).into(), most)?);
                }
                RawArg::Value(bytes) => values.push(&bytes[..]),
                RawArg::Local(_) => unreachable!("no shader has such a parameter"),
            }
        }
        self.dispatch(kernel, grid, &slices, &values, timed)
    }

    fn mark(&self, _: &Handle) -> Result<Handle> {
        self.batch.lock().submit().map(Handle::new)
    }

    /// All queues are one, so each follows the others already.
    fn follow(&self, _: &Handle, _: &Handle) -> Result<()> {
        Ok(())
    }

    fn wait(&self, event: &Handle) -> Result<()> {
        self.shared.flight.wait(&self.shared.gpu, *event.get::<Serial>())
    }

    fn finish(&self, _: &Handle) -> Result<()> {
        self.finish_all()
    }

    fn elapsed(&self, event: &Handle) -> Result<Duration> {
        let untimed = || Error::Unsupported(format!("{} has no timestamps", self.info));
        let ticks = event.get::<Timing>().as_ref().ok_or_else(untimed)?;
        self.finish_all()?;
        let period = f64::from(self.shared.gpu.queue.get_timestamp_period());
        Ok(Duration::from_nanos((ticks.load(Relaxed) as f64 * period) as u64))
    }
}

/// Work that nobody waited for still runs, as on other backends.
impl Drop for WgpuBackend {
    fn drop(&mut self) {
        // There is nobody left to tell of a failure.
        let _ = self.finish_all();
    }
}
