//! Queues, and the ordering of work on different queues that shares a buffer.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{ComputeBackend, Handle};
use crate::compute::pool::Block;
use crate::{AnyBuffer, Device, Result};

/// A sequence of work on a device.
///
/// Work on different queues may overlap, except where it shares a buffer that one side may write:
/// that runs in the order of the calls. [`Kernel::on`](crate::Kernel::on) and
/// [`Buffer::on`](crate::Buffer::on) direct work to a queue.
#[derive(Clone)]
pub struct Queue {
    lane: Arc<Lane>,
    device: Device,
}

/// A backend's queue. It holds no [`Device`], so that the device can hold it.
pub(crate) struct Lane(Handle);

/// The queues with work on a block: the last to write it, then those that have read it since.
#[derive(Default)]
pub(crate) struct Users(SmallVec<[Arc<Lane>; 2]>);

/// One operation's use of a block.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub block: &'a Block,
    pub writes: bool,
}

impl Queue {
    pub(crate) fn new(device: &Device, lane: Arc<Lane>) -> Self {
        Self { lane, device: device.clone() }
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits for all of its work.
    pub fn finish(&self) -> Result<()> {
        self.catch_up();
        self.backend().finish(self.raw())
    }

    /// Hands a buffer to another library that enqueues on this queue's raw handle.
    ///
    /// That library's work follows all earlier work on the buffer, and whatever it has enqueued
    /// precedes the next use of the buffer through atomlane.
    pub fn lend(&self, buffer: &AnyBuffer) -> Result<()> {
        self.device.check_owns(buffer.device(), "the buffer")?;
        self.catch_up();
        self.enqueue(&mut [buffer.access(true)], |_, _| Ok(()))
    }

    /// Waits for all work on some buffers, and runs `work` while no more can be enqueued. A backend
    /// whose memory is the host's can then touch it directly. `work` must make no call on them.
    #[doc(hidden)]
    pub fn hold<T>(&self, buffers: &[&AnyBuffer], work: impl FnOnce() -> Result<T>) -> Result<T> {
        buffers
            .iter()
            .try_for_each(|buffer| self.device.check_owns(buffer.device(), "a buffer"))?;
        self.catch_up();
        let mut accesses: SmallVec<[_; 8]> =
            buffers.iter().map(|buffer| buffer.access(true)).collect();
        self.enqueue(&mut accesses, |backend, queue| backend.finish(queue).and_then(|()| work()))
    }

    /// The backend's own queue.
    pub fn raw(&self) -> &Handle {
        &self.lane.0
    }

    pub(crate) fn backend(&self) -> &dyn ComputeBackend {
        &*self.device.0.backend
    }

    /// Waits until the jobs written to streams so far are enqueued, so that what follows is after them.
    pub(crate) fn catch_up(&self) {
        self.device.0.pipeline.catch_up();
    }

    /// Calls `work` once this queue follows all conflicting work, with the blocks locked so that
    /// no other thread can come between.
    pub(crate) fn enqueue<T>(
        &self,
        accesses: &mut [Access],
        work: impl FnOnce(&dyn ComputeBackend, &Handle) -> Result<T>,
    ) -> Result<T> {
        // Locking in address order rules out deadlock. Of a block's repeats, a write sorts first.
        accesses.sort_unstable_by_key(|access| (std::ptr::from_ref(access.block), !access.writes));
        let mut locks = SmallVec::<[_; 8]>::new();
        for repeats in accesses.chunk_by(|a, b| std::ptr::eq(a.block, b.block)) {
            let mut users = repeats[0].block.users.lock();
            users.admit(self, repeats[0].writes)?;
            locks.push(users);
        }
        work(self.backend(), self.raw())
    }
}

impl Lane {
    pub fn new(backend: &dyn ComputeBackend) -> Result<Arc<Self>> {
        Ok(Arc::new(Self(backend.create_queue()?)))
    }
}

impl Users {
    #[inline]
    fn admit(&mut self, queue: &Queue, writes: bool) -> Result<()> {
        match &self.0[..] {
            [only] if Arc::ptr_eq(only, &queue.lane) => Ok(()),
            _ => self.share_with(queue, writes),
        }
    }

    /// Events are made only here, when a block changes queues, so one queue alone pays for none.
    #[cold]
    fn share_with(&mut self, queue: &Queue, writes: bool) -> Result<()> {
        let is_ours = |lane: &Arc<Lane>| Arc::ptr_eq(lane, &queue.lane);
        if !writes && self.0.iter().any(is_ours) {
            return Ok(());
        }
        let conflicting = if writes { self.0.len() } else { 1 };
        for lane in self.0.iter().take(conflicting).filter(|lane| !is_ours(lane)) {
            queue.backend().follow(queue.raw(), &queue.backend().mark(&lane.0)?)?;
        }
        if writes {
            self.0.clear();
        }
        self.0.push(queue.lane.clone());
        Ok(())
    }

    pub fn finish(self, backend: &dyn ComputeBackend) -> Result<()> {
        self.0.iter().try_for_each(|lane| backend.finish(&lane.0))
    }
}
