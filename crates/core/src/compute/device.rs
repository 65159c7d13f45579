//! An open device, from which everything else is made.

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use bytemuck::Pod;
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::atoms::backend::{Builtins, TableOptions};
use crate::backend::{ComputeBackend, Driver};
use crate::compute::kernel::KernelCode;
use crate::compute::pool::Pool;
use crate::compute::profile::Profiler;
use crate::compute::program::ProgramMemory;
use crate::compute::queue::Lane;
use crate::compute::stream::PipelineSlot;
use crate::{
    AnyBuffer, AtomTable, Buffer, Cache, Columns, DeviceInfo, Element, Error, Kernel, Profile,
    Program, Queue, Result, SlotTable, Source,
};

/// An open device. Clones are cheap, and all mean the same device.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<DeviceState>);

pub(crate) struct DeviceState {
    pub pool: Pool,
    pub profiler: Profiler,
    pub programs: ProgramMemory,
    pub pipeline: PipelineSlot,
    pub cache: Option<Cache>,
    pub builtins: Builtins,
    /// Its registry's, in `auto`'s order, so that an error can name a device that would do.
    pub drivers: Vec<Arc<dyn Driver>>,
    /// The queue of [`PendingRead`](crate::PendingRead)s.
    pub read_lane: OnceLock<Arc<Lane>>,
    named_kernels: Mutex<HashMap<String, Arc<KernelCode>>>,
    main_lane: Arc<Lane>,
    other_lanes: Mutex<Vec<Weak<Lane>>>,
    // Last, so that it outlives the handles in the fields above.
    pub backend: Box<dyn ComputeBackend>,
}

pub(crate) struct WeakDevice(Weak<DeviceState>);

impl Device {
    pub(crate) fn new(
        backend: Box<dyn ComputeBackend>,
        builtins: Builtins,
        cache: Option<Cache>,
        drivers: Vec<Arc<dyn Driver>>,
    ) -> Result<Self> {
        tracing::info!("using {}", backend.info());
        if let (Some(notes), Some(cache)) = (backend.notes(), &cache) {
            notes.keep_in(cache, backend.info());
        }
        Ok(Self(Arc::new(DeviceState {
            pool: Pool::new(backend.info()),
            profiler: Profiler::default(),
            programs: ProgramMemory::default(),
            pipeline: PipelineSlot::default(),
            cache,
            builtins,
            drivers,
            read_lane: OnceLock::new(),
            named_kernels: Mutex::default(),
            main_lane: Lane::new(&*backend)?,
            other_lanes: Mutex::default(),
            backend,
        })))
    }

    pub(crate) fn downgrade(&self) -> WeakDevice {
        WeakDevice(Arc::downgrade(&self.0))
    }

    /// Its names and limits.
    pub fn info(&self) -> &DeviceInfo {
        self.0.backend.info()
    }

    /// Its backend, if that is a `B`.
    pub fn backend<B: ComputeBackend>(&self) -> Option<&B> {
        std::iter::successors(Some(&*self.0.backend), |backend| backend.inner())
            .find_map(|backend| (backend as &dyn Any).downcast_ref())
    }

    /// Builds the program in a file.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Program> {
        self.build(&Source::file(path)?)
    }

    /// Builds a program, or takes it from the cache.
    pub fn build(&self, source: &Source) -> Result<Program> {
        Program::build(self, source)
    }

    /// Builds the source that `generate` gives, unless one was built lately under the same `key`,
    /// which must stand for all that the source depends on.
    ///
    /// Keys of different types differ. So no other code can put a program under a key of a private
    /// type, which matters to a caller that goes on to vouch for that program.
    pub fn build_once(
        &self,
        key: &(impl AsRef<[u8]> + Any),
        generate: impl FnOnce() -> Result<Source>,
    ) -> Result<Program> {
        Program::build_once(self, (Any::type_id(key), key.as_ref()), generate)
    }

    /// A buffer that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = self.allocate(data.len())?;
        buffer.write(data)?;
        Ok(buffer)
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.allocate(len)?;
        buffer.fill(T::zeroed())?;
        Ok(buffer)
    }

    /// A buffer of `len` elements with unspecified values, for a kernel that writes them all.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        AnyBuffer::allocate(&self.queue(), Element::of::<T>(), len).map(Buffer::assume)
    }

    /// Its bulk operations on buffers, such as sorting. Keep them for repeated use.
    pub fn columns(&self) -> Result<Columns> {
        Columns::new(self, TableOptions::default())
    }

    /// A new table that gives each distinct atom an id.
    pub fn atom_table(&self) -> Result<AtomTable> {
        AtomTable::new(self)
    }

    /// A new table in which the caller picks each atom's slot.
    pub fn slot_table(&self) -> Result<SlotTable> {
        SlotTable::new(self)
    }

    /// The queue that kernels and buffers use unless they are given another.
    pub fn queue(&self) -> Queue {
        Queue::new(self, self.0.main_lane.clone())
    }

    /// Another queue, whose work may overlap with that of the others.
    pub fn new_queue(&self) -> Result<Queue> {
        let lane = Lane::new(&*self.0.backend)?;
        let mut lanes = self.0.other_lanes.lock();
        lanes.retain(|lane| lane.strong_count() > 0);
        lanes.push(Arc::downgrade(&lane));
        Ok(Queue::new(self, lane))
    }

    /// Waits for the work on all queues.
    pub fn finish(&self) -> Result<()> {
        let others: Vec<_> = self.0.other_lanes.lock().iter().filter_map(Weak::upgrade).collect();
        self.queue().finish()?;
        others.into_iter().try_for_each(|lane| Queue::new(self, lane).finish())
    }

    /// Keeps a kernel under a name. Using a name twice is an error.
    pub fn store_kernel(&self, name: &str, kernel: &Kernel) -> Result<()> {
        self.check_owns(kernel.device(), "the kernel")?;
        let mut kernels = self.0.named_kernels.lock();
        if kernels.contains_key(name) {
            return Err(Error::Invalid(format!(
                "a kernel is already stored under the name `{name}`"
            )));
        }
        kernels.insert(name.to_owned(), kernel.code().clone());
        Ok(())
    }

    /// The kernel stored under a name.
    pub fn stored_kernel(&self, name: &str) -> Result<Kernel> {
        let kernels = self.0.named_kernels.lock();
        let code = kernels.get(name).ok_or_else(|| {
            let mut existing: Vec<_> = kernels.keys().cloned().collect();
            existing.sort();
            Error::UnknownKernel { program: self.to_string(), name: name.to_owned(), existing }
        })?;
        Ok(Kernel::new(self.queue(), code.clone()))
    }

    /// Whether a kernel is stored under a name.
    pub fn has_kernel(&self, name: &str) -> bool {
        self.0.named_kernels.lock().contains_key(name)
    }

    /// Starts or stops the timing of launches and the counting of transfers.
    pub fn set_profiling(&self, on: bool) {
        self.0.pipeline.catch_up();
        self.0.profiler.switch(on);
    }

    /// Waits for the timed launches, and gives all that was recorded since the last call.
    pub fn take_profile(&self) -> Result<Profile> {
        self.0.pipeline.catch_up();
        self.0.profiler.take(&*self.0.backend)
    }

    /// Caps the memory of dropped buffers that is kept for reuse. 0 turns the pool off.
    pub fn set_pool_limit(&self, bytes: usize) {
        self.0.pool.set_limit(bytes);
    }

    /// Frees the memory of dropped buffers, for other programs or libraries to use.
    pub fn empty_pool(&self) {
        self.0.pool.release();
    }

    /// The memory of dropped buffers that is now kept for reuse.
    pub fn pooled_bytes(&self) -> usize {
        self.0.pool.held()
    }

    pub(crate) fn check_owns(&self, owner: &Device, what: &str) -> Result<()> {
        if self == owner {
            return Ok(());
        }
        Err(Error::Invalid(format!("{what} belongs to another device ({owner}), not to {self}")))
    }
}

impl WeakDevice {
    pub fn upgrade(&self) -> Option<Device> {
        self.0.upgrade().map(Device)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
