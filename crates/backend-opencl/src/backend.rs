//! The backend: a context on one device.

use std::ops::DerefMut;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use atomlane_core::backend::{
    Bulk, CHUNK_BYTES, Compiled, ComputeBackend, Handle, Images, Notes, Prepared, RawArg,
    RawKernel, Region,
};
use atomlane_core::{DeviceInfo, Grid, Result, Sampler, Signature, Source};
use cl3::OpenClRuntime;
use opencl3::context::context::{CL_CONTEXT_PLATFORM, create_context, release_context};
use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use opencl3::types::{CL_NON_BLOCKING, cl_context, cl_device_id};
use parking_lot::{Mutex, MutexGuard};

use crate::buffer::{ClBuffer, memory};
use crate::canary;
use crate::chunk::Chunk;
use crate::devices::{Found, library};
use crate::launch::{ClKernel, find_kernel};
use crate::object::{During, Object};
use crate::program::{self, ClProgram};
use crate::queue::{ClEvent, ClQueue};

/// An open OpenCL device. [`Device::backend`](atomlane_core::Device::backend) gives it.
pub struct OpenClBackend {
    /// The function table. opencl3's wrappers ask for an event at each enqueue, which has a cost.
    pub(crate) api: &'static OpenClRuntime,
    pub(crate) found: Found,
    /// The caller's own queue, until core asks for its first.
    pub(crate) adopted_queue: Mutex<Option<ClQueue>>,
    /// There are few kinds, so each is kept once it is made.
    pub(crate) samplers: Mutex<Vec<(Sampler, Object)>>,
    pub(crate) notes: Notes,
    bulk: Bulk<Chunk>,
    /// For the small transfers that are waited for.
    spare_chunk: Mutex<Option<Chunk>>,
    /// On a GPU, touches and maps new buffers without waiting for the work on other queues.
    allocation_queue: Option<Arc<ClQueue>>,
    context: Object,
}

impl OpenClBackend {
    pub(crate) fn open(found: &Found) -> Result<Self> {
        let platform = found.device.platform().during("clGetDeviceInfo")?;
        let properties = [CL_CONTEXT_PLATFORM, platform as isize, 0];
        let context = create_context(&[found.device.id()], properties.as_ptr(), None, null_mut())
            .during("clCreateContext")?;
        // SAFETY: the new context has this device, and its one reference is ours.
        unsafe { Self::own(found.clone(), context) }
    }

    /// Takes over one reference to a context that has the device.
    pub(crate) unsafe fn own(found: Found, context: cl_context) -> Result<Self> {
        // SAFETY: the caller's promise.
        let context = unsafe { Object::own(context, release_context) };
        let mut backend = Self {
            api: library()?,
            found,
            adopted_queue: Mutex::new(None),
            samplers: Mutex::default(),
            notes: Notes::default(),
            bulk: Bulk::default(),
            spare_chunk: Mutex::default(),
            allocation_queue: None,
            context,
        };
        if backend.info().is_gpu() {
            backend.allocation_queue = Some(Arc::new(ClQueue::new(&backend, 0)?));
        }
        Ok(backend)
    }

    /// Its context, which lives as long as it does.
    pub fn raw_context(&self) -> cl_context {
        self.context.raw()
    }

    /// Its device.
    pub fn raw_device(&self) -> cl_device_id {
        self.found.device.id()
    }

    /// What pins memory, if a transfer of this region gains by that.
    fn pinning_for(&self, region: Region) -> Option<impl Fn() -> Result<Chunk> + Sync> {
        let queue = self.allocation_queue.as_ref().filter(|_| region.len > 8 * CHUNK_BYTES)?;
        Some(|| Chunk::new(self.raw_context(), queue))
    }

    fn enqueue_fill(&self, queue: &ClQueue, to: Region, pattern: &[u8]) -> Result<()> {
        self.api
            .clEnqueueFillBuffer(
                queue.raw(),
                memory(to),
                pattern.as_ptr().cast(),
                pattern.len(),
                to.offset,
                to.len,
                0,
                null(),
                null_mut(),
            )
            .during("clEnqueueFillBuffer")
    }
}

pub(crate) fn raw(queue: &Handle) -> opencl3::types::cl_command_queue {
    queue.get::<ClQueue>().raw()
}

// SAFETY: OpenCL's in-order queues touch host memory only in the transfers, and are done with it
// once `clFinish` or `clWaitForEvents` returns. No program is called memory safe.
unsafe impl ComputeBackend for OpenClBackend {
    fn info(&self) -> &DeviceInfo {
        &self.found.info
    }

    fn images(&self) -> Option<&dyn Images> {
        Some(self)
    }

    fn notes(&self) -> Option<&Notes> {
        Some(&self.notes)
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let allocate = || {
            // SAFETY: there is no host pointer, and the new buffer's one reference is ours.
            let buffer = unsafe {
                let buffer =
                    create_buffer(self.raw_context(), CL_MEM_READ_WRITE, bytes, null_mut());
                Handle::new(ClBuffer::new(Object::own(
                    buffer.during("clCreateBuffer")?,
                    release_mem_object,
                )))
            };
            // A GPU's driver finds the memory only at first use, so use it now.
            if let Some(queue) = &self.allocation_queue {
                self.enqueue_fill(queue, Region { buffer: &buffer, offset: 0, len: 4 }, &[0; 4])?;
                queue.finish()?;
            }
            Ok(buffer)
        };
        allocate()
            .map_err(|cause: atomlane_core::Error| self.info().out_of_memory(bytes as u64, cause))
    }

    fn create_queue(&self) -> Result<Handle> {
        self.adopted_queue.lock().take().map_or_else(|| ClQueue::new(self, 0), Ok).map(Handle::new)
    }

    unsafe fn write(&self, queue: &Handle, to: Region, data: *const u8) -> Result<()> {
        let enqueue = |data: *const u8, offset, len, event| {
            self.api
                .clEnqueueWriteBuffer(
                    raw(queue),
                    memory(to),
                    CL_NON_BLOCKING,
                    to.offset + offset,
                    len,
                    data.cast(),
                    0,
                    null(),
                    event,
                )
                .during("clEnqueueWriteBuffer")
        };
        let Some(pin) = self.pinning_for(to) else { return enqueue(data, 0, to.len, null_mut()) };
        let upload = |chunk: &Chunk, offset, len| {
            chunk.transfer(queue.get(), |pinned, event| enqueue(pinned, offset, len, event))
        };
        // SAFETY: core gives as many bytes as the region has.
        unsafe { self.bulk.write(data, to.len, pin, upload) }
    }

    unsafe fn read(&self, queue: &Handle, from: Region, data: *mut u8) -> Result<()> {
        let enqueue = |data: *mut u8, offset, len, event| {
            self.api
                .clEnqueueReadBuffer(
                    raw(queue),
                    memory(from),
                    CL_NON_BLOCKING,
                    from.offset + offset,
                    len,
                    data.cast(),
                    0,
                    null(),
                    event,
                )
                .during("clEnqueueReadBuffer")
        };
        let Some(pin) = self.pinning_for(from) else {
            return enqueue(data, 0, from.len, null_mut());
        };
        let download = |chunk: &Chunk, offset, len| {
            chunk.transfer(queue.get(), |pinned, event| enqueue(pinned, offset, len, event))
        };
        // SAFETY: core gives room for as many bytes as the region has.
        unsafe { self.bulk.read(data, from.len, pin, download) }
    }

    fn pinned(&self, bytes: usize) -> Option<Box<dyn DerefMut<Target = [u8]> + '_>> {
        let queue = self.allocation_queue.as_ref().filter(|_| bytes <= CHUNK_BYTES)?;
        let mut spare = self.spare_chunk.try_lock()?;
        if spare.is_none() {
            *spare = Chunk::new(self.raw_context(), queue).ok();
        }
        let bytes = MutexGuard::try_map(spare, |spare| Some(&mut spare.as_mut()?.bytes()[..bytes]));
        Some(Box::new(bytes.ok()?))
    }

    unsafe fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()> {
        self.api
            .clEnqueueCopyBuffer(
                raw(queue),
                memory(from),
                memory(to),
                from.offset,
                to.offset,
                to.len,
                0,
                null(),
                null_mut(),
            )
            .during("clEnqueueCopyBuffer")
    }

    unsafe fn fill(&self, queue: &Handle, to: Region, pattern: &[u8]) -> Result<()> {
        self.enqueue_fill(queue.get(), to, pattern)
    }

    fn prepare(&self, source: &Source) -> Result<Prepared> {
        program::prepare(self, source)
    }

    fn compile(&self, source: &Source, prepared: &Prepared) -> Result<Compiled> {
        program::compile(self, source, prepared)
    }

    fn binary(&self, program: &Handle) -> Result<Option<Vec<u8>>> {
        // Asked for a binary, PoCL compiles every kernel, and not just those that are launched. It
        // has a cache of its own, so ours keeps only the signatures and the log.
        if self.found.is_pocl {
            return Ok(Some(Vec::new()));
        }
        program.get::<ClProgram>().binary()
    }

    unsafe fn restore(
        &self,
        source: &Source,
        prepared: &Prepared,
        binary: &[u8],
    ) -> Result<Handle> {
        if binary.is_empty() {
            return program::build(self, source, prepared).map(|(program, _)| Handle::new(program));
        }
        // SAFETY: core has checked that the binary is one of ours.
        unsafe { program::restore(self, source, binary) }.map(Handle::new)
    }

    fn kernel(&self, program: &Handle, signature: &Signature) -> Result<RawKernel> {
        find_kernel(self, program.get(), signature)
    }

    unsafe fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        grid: &Grid,
        args: &[RawArg],
        timed: bool,
    ) -> Result<Option<Handle>> {
        let kernel = kernel.get::<ClKernel>();
        let launch = |args: &[RawArg]| {
            // SAFETY: core has checked the launch, and `event` is null or comes from `ClQueue::timed`.
            let enqueue =
                |queue: &ClQueue, event| unsafe { kernel.enqueue(self, queue, grid, args, event) };
            if timed {
                return Ok(Some(Handle::new(queue.get::<ClQueue>().timed(self, enqueue)?)));
            }
            enqueue(queue.get(), null_mut()).map(|()| None)
        };
        match &kernel.watched {
            Some(name) => canary::watch(self, queue, name, args, launch),
            None => launch(args),
        }
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        queue.get::<ClQueue>().mark().map(Handle::new)
    }

    fn follow(&self, queue: &Handle, event: &Handle) -> Result<()> {
        queue.get::<ClQueue>().follow(event.get())
    }

    fn wait(&self, event: &Handle) -> Result<()> {
        event.get::<ClEvent>().wait()
    }

    fn finish(&self, queue: &Handle) -> Result<()> {
        queue.get::<ClQueue>().finish()
    }

    fn elapsed(&self, event: &Handle) -> Result<Duration> {
        event.get::<ClEvent>().elapsed()
    }
}
