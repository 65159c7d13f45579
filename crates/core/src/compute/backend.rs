//! The seam that a backend implements.
//!
//! Core checks ownership, ranges and signatures, and orders access to buffers, before it calls a
//! backend. So a backend only forwards each call to its API.

use std::any::{Any, TypeId};
use std::ops::DerefMut;
use std::time::Duration;

use smallvec::SmallVec;

pub use crate::compute::bulk::{Bulk, CHUNK_BYTES, PinnedChunk};
pub use crate::compute::notes::Notes;
use crate::{DeviceInfo, Grid, ImageFormat, Result, Sampler, Signature, Source};

/// Finds and opens the devices of one URL scheme.
pub trait Driver: Send + Sync {
    /// The scheme, such as `opencl`.
    fn scheme(&self) -> &'static str;

    /// Its devices, or [`Error::Unavailable`](crate::Error::Unavailable) with the reason that
    /// there are none.
    fn devices(&self) -> Result<Vec<DeviceInfo>>;

    /// Opens one of [`devices`](Self::devices).
    fn open(&self, device: &DeviceInfo) -> Result<Box<dyn ComputeBackend>>;
}

/// One open device.
///
/// Work on a queue runs in order, and the calls that enqueue it need not wait for it. Any call may
/// come from any thread. Any handle may be dropped while work that uses it is in flight, and is
/// dropped before its backend.
///
/// # Safety
///
/// The `unsafe` methods share one contract, which core upholds: each handle came from this backend
/// and is of the kind that its name says, each region lies inside its buffer, and no other queue
/// has unordered work that conflicts with it. Transfers are never empty.
///
/// In return, an implementation touches no host memory but that named in a transfer, and none of
/// that once [`finish`](Self::finish) or a later event's [`wait`](Self::wait) has returned, even
/// with an error. It marks as [`memory_safe`](Compiled::memory_safe) only programs that are.
#[allow(clippy::missing_safety_doc, reason = "the contract is stated once, above")]
pub unsafe trait ComputeBackend: Any + Send + Sync {
    /// Describes the device.
    fn info(&self) -> &DeviceInfo;

    /// The backend that this one forwards to with the same handles, if it is such a wrapper.
    fn inner(&self) -> Option<&dyn ComputeBackend> {
        None
    }

    /// Its memory and cores, if they are the host's.
    fn host(&self) -> Option<&dyn Host> {
        self.inner()?.host()
    }

    /// Its images and samplers, if it has any.
    fn images(&self) -> Option<&dyn Images> {
        self.inner()?.images()
    }

    /// What it has learned about its driver, if it keeps any such thing. Core adds its cache.
    fn notes(&self) -> Option<&Notes> {
        self.inner()?.notes()
    }

    /// Allocates a buffer of `bytes`, a positive multiple of 16, with unspecified but initialised
    /// contents. A lack of memory is reported here, as
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory), and not at first use.
    fn allocate(&self, bytes: usize) -> Result<Handle>;

    /// Makes a queue.
    fn create_queue(&self) -> Result<Handle>;

    /// Enqueues a copy from the host. `data` stays valid until the copy is known to be done.
    unsafe fn write(&self, queue: &Handle, to: Region, data: *const u8) -> Result<()>;

    /// Enqueues a copy to the host. `data` stays valid until the copy is known to be done.
    unsafe fn read(&self, queue: &Handle, from: Region, data: *mut u8) -> Result<()>;

    /// So many bytes that a transfer reaches sooner than ordinary memory, if it has them to spare.
    fn pinned(&self, _bytes: usize) -> Option<Box<dyn DerefMut<Target = [u8]> + '_>> {
        None
    }

    /// Enqueues a copy between regions of one length, which may share a buffer but do not overlap.
    unsafe fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()>;

    /// Enqueues a fill. The pattern is 1 or 4 bytes, and the region is aligned to it at both ends.
    unsafe fn fill(&self, queue: &Handle, to: Region, pattern: &[u8]) -> Result<()>;

    /// Does the quick part of a build, which runs even if the rest is cached. A language that the
    /// device does not take is refused here.
    fn prepare(&self, source: &Source) -> Result<Prepared>;

    /// Builds a program.
    fn compile(&self, source: &Source, prepared: &Prepared) -> Result<Compiled>;

    /// What the cache should keep of a program, if the backend can [`restore`](Self::restore) it.
    fn binary(&self, program: &Handle) -> Result<Option<Vec<u8>>>;

    /// Builds a program from its [`binary`](Self::binary). On an error core compiles it afresh.
    unsafe fn restore(&self, source: &Source, prepared: &Prepared, binary: &[u8])
    -> Result<Handle>;

    /// Looks up one of a program's kernels.
    fn kernel(&self, program: &Handle, signature: &Signature) -> Result<RawKernel>;

    /// Enqueues a kernel over a grid that is not empty, with arguments that match its signature.
    /// If `timed`, gives an event for [`elapsed`](Self::elapsed).
    unsafe fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        grid: &Grid,
        args: &[RawArg],
        timed: bool,
    ) -> Result<Option<Handle>>;

    /// Submits the queue's work, and gives an event that happens once all of it is done.
    fn mark(&self, queue: &Handle) -> Result<Handle>;

    /// Makes the queue's later work wait for an event from [`mark`](Self::mark).
    fn follow(&self, queue: &Handle, event: &Handle) -> Result<()>;

    /// Waits for an event from [`mark`](Self::mark), and reports a failure of the work before it.
    fn wait(&self, event: &Handle) -> Result<()>;

    /// Waits for all of the queue's work, and reports its failure.
    fn finish(&self, queue: &Handle) -> Result<()>;

    /// Waits for a timed launch, and gives how long it ran on the device.
    fn elapsed(&self, event: &Handle) -> Result<Duration>;
}

/// What a backend whose memory is the host's offers to native code.
///
/// # Safety
///
/// An address is that of the region's first byte for as long as its buffer lives. `for_each` makes
/// each call once, and returns only when all have.
pub unsafe trait Host: Sync {
    /// Where a region is in the host's memory.
    fn address(&self, region: Region) -> *mut u8;

    /// Calls `body` with each of `0..steps`, on all cores.
    fn for_each(&self, steps: usize, body: &(dyn Fn(usize) + Sync));
}

/// What a backend adds for kernels that take images.
///
/// A launch is given an image as a [`RawArg::Buffer`] that holds its handle, and a sampler as a
/// [`RawArg::Value`].
///
/// # Safety
///
/// As for [`ComputeBackend`]. `size` is the image's own, and `data` is as long as all of its pixels.
#[allow(clippy::missing_safety_doc, reason = "the contract is stated once, above")]
pub unsafe trait Images: Sync {
    /// Allocates an image with one length for each of its dimensions, none of them 0.
    fn allocate_image(&self, lengths: &[usize], format: ImageFormat) -> Result<Handle>;

    /// Enqueues a copy from the host.
    unsafe fn write_image(
        &self,
        queue: &Handle,
        image: &Handle,
        size: [usize; 3],
        data: *const u8,
    ) -> Result<()>;

    /// Enqueues a copy to the host.
    unsafe fn read_image(
        &self,
        queue: &Handle,
        image: &Handle,
        size: [usize; 3],
        data: *mut u8,
    ) -> Result<()>;

    /// The value that stands for a sampler in a launch, for as long as the backend lives.
    fn sampler(&self, sampler: Sampler) -> Result<SmallVec<[u8; 16]>>;
}

/// A backend's own buffer, queue, program, kernel or event, which core holds but never opens.
pub struct Handle {
    object: Box<dyn Any + Send + Sync>,
    /// The object's. Asking the object costs a launch an indirect call for each argument.
    type_id: TypeId,
}

struct Guarded {
    handle: Handle,
    _guard: Handle,
}

impl Handle {
    /// Wraps a backend's object.
    pub fn new<T: Any + Send + Sync>(object: T) -> Self {
        Self { object: Box::new(object), type_id: TypeId::of::<T>() }
    }

    /// The same handle, which also drops `guard` once its object is gone. With it a backend that
    /// wraps another learns when a buffer is freed.
    pub fn with_guard(self, guard: impl Any + Send + Sync) -> Self {
        Self::new(Guarded { handle: self, _guard: Self::new(guard) })
    }

    /// The object inside.
    ///
    /// # Panics
    ///
    /// If it is not a `T`. Core hands a backend only its own handles, so that is the backend's bug.
    #[inline]
    pub fn get<T: Any>(&self) -> &T {
        let mut handle = self;
        while handle.type_id != TypeId::of::<T>() {
            handle = handle.unguarded();
        }
        // SAFETY: `new` was given a `T`.
        unsafe { &*std::ptr::from_ref(&*handle.object).cast() }
    }

    #[cold]
    fn unguarded(&self) -> &Self {
        let guarded = self.object.downcast_ref::<Guarded>();
        &guarded.expect("a backend is given only handles that it made").handle
    }
}

/// A range of bytes in a buffer.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    /// What [`ComputeBackend::allocate`] gave.
    pub buffer: &'a Handle,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
}

/// A checked argument of a launch.
#[derive(Clone)]
pub enum RawArg<'a> {
    /// Device memory, at an offset that is a multiple of [`DeviceInfo::buffer_alignment`]. It may
    /// be empty, and may overlap another argument.
    Buffer(Region<'a>),
    /// A number, vector or struct, in the parameter's own type.
    Value(SmallVec<[u8; 16]>),
    /// So many bytes of local memory.
    Local(usize),
}

/// The result of [`ComputeBackend::prepare`].
pub struct Prepared {
    /// All that the build depends on, such as the text with its includes. The cache key is made of
    /// this, the source's options, the device, its driver and atomlane's version.
    pub identity: Vec<u8>,
    /// Whatever the backend wants to hand on to its `compile`.
    pub state: Handle,
}

/// A program as a backend built it.
pub struct Compiled {
    /// The backend's program.
    pub program: Handle,
    /// Its kernels, in source order.
    pub signatures: Vec<Signature>,
    /// What the compiler had to say.
    pub log: String,
    /// Whether no launch of its kernels can stray out of bounds, so that launching is safe.
    pub memory_safe: bool,
}

/// A kernel as a backend found it.
pub struct RawKernel {
    /// The backend's kernel.
    pub handle: Handle,
    /// The most work-items that one of its groups can have.
    pub max_group_size: usize,
    /// The local memory that it declares itself, in bytes.
    pub local_bytes: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_gives_its_object_through_any_guards() {
        let handle = Handle::new(7_u64).with_guard(8_u64).with_guard("outer");
        assert_eq!(*handle.get::<u64>(), 7);
    }

    #[test]
    #[should_panic(expected = "only handles that it made")]
    fn a_handle_is_never_read_as_another_type() {
        Handle::new(7_u32).with_guard(8_u64).get::<u64>();
    }
}
