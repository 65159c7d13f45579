//! Reads that go on while their caller does something else.
//!
//! A large transfer keeps its thread busy, and later work must not change what it reads. So the
//! device first makes a copy, and a thread of the read's own fetches that through another queue.

use std::thread::{self, JoinHandle};

use bytemuck::Pod;

use crate::backend::Handle;
use crate::compute::host_vector::zeroed_vec;
use crate::compute::queue::Lane;
use crate::{AnyBuffer, Buffer, Error, Queue, Result};

/// A copy to the host that [`Buffer::start_read`] has begun. Dropping it waits for it.
#[must_use = "the data comes from `wait`"]
pub struct PendingRead<T>(Option<JoinHandle<Result<Vec<T>>>>);

impl<T: Pod + Send> Buffer<T> {
    /// Begins to copy it to the host, and waits for nothing.
    ///
    /// The data is as the calls before this one leave it, whatever comes after. Until it has
    /// arrived, it takes its size again on the device.
    pub fn start_read(&self) -> Result<PendingRead<T>> {
        let (copy, queue) = self.snapshot()?;
        let copied = queue.backend().mark(queue.raw())?;
        self.device().0.profiler.count_download(copy.raw().len);
        let thread = thread::Builder::new().name("atomlane-read".to_owned());
        let started = thread.spawn(move || fetch(&copy, &copied));
        let failed = |cause| Error::Driver { call: "starting a thread", code: format!("{cause}") };
        started.map(|thread| PendingRead(Some(thread))).map_err(failed)
    }
}

fn fetch<T: Pod>(copy: &AnyBuffer, copied: &Handle) -> Result<Vec<T>> {
    let (device, mut data) = (copy.device(), zeroed_vec::<T>(copy.len())?);
    let backend = &*device.0.backend;
    backend.wait(copied)?;
    if data.is_empty() {
        return Ok(data);
    }
    let lane = device.0.read_lane.get().cloned().map_or_else(|| Lane::new(backend), Ok)?;
    let queue = Queue::new(device, device.0.read_lane.get_or_init(|| lane).clone());
    // SAFETY: the only other work on the copy is done, and `data` is as long and is kept until
    // the queue has finished, whatever the outcome.
    let begun = unsafe { backend.read(queue.raw(), copy.raw(), data.as_mut_ptr().cast()) };
    begun.and(backend.finish(queue.raw())).map(|()| data)
}

impl<T> PendingRead<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the data.
    pub fn wait(mut self) -> Result<Vec<T>> {
        let thread = self.0.take().expect("only `wait` and `drop` take the thread");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// A driver that is still at work when the process exits can crash it.
impl<T> Drop for PendingRead<T> {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}
