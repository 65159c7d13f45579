//! The pinned memory that transfers pass through.

use std::cell::Cell;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use atomlane_core::Result;
use atomlane_core::backend::{CHUNK_BYTES, PinnedChunk};
use opencl3::command_queue::{enqueue_map_buffer, enqueue_unmap_mem_object, flush};
use opencl3::memory::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, create_buffer, release_mem_object,
};
use opencl3::types::{CL_BLOCKING, cl_context, cl_event};

use crate::object::{During, Object};
use crate::queue::{ClEvent, ClQueue};

/// OpenCL pins memory by mapping a buffer that the driver has put on the host.
pub struct Chunk {
    start: *mut u8,
    last_copy: Cell<Option<ClEvent>>,
    buffer: Object,
    mapped_on: Arc<ClQueue>,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Chunk {}

impl Chunk {
    pub fn new(context: cl_context, queue: &Arc<ClQueue>) -> Result<Self> {
        let mut start = null_mut();
        // SAFETY: the buffer and the event are new and ours, and the mapping covers exactly the buffer.
        unsafe {
            let buffer = create_buffer(context, CL_MEM_ALLOC_HOST_PTR, CHUNK_BYTES, null_mut());
            let buffer = Object::own(buffer.during("clCreateBuffer")?, release_mem_object);
            let mapped = enqueue_map_buffer(
                queue.raw(),
                buffer.raw(),
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                0,
                CHUNK_BYTES,
                &mut start,
                0,
                null(),
            );
            drop(ClEvent::own(mapped.during("clEnqueueMapBuffer")?));
            Ok(Self {
                start: start.cast(),
                last_copy: Cell::new(None),
                buffer,
                mapped_on: queue.clone(),
            })
        }
    }

    /// Its memory, for a caller that waits for its own transfers.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is so long, and is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start, CHUNK_BYTES) }
    }

    /// Runs `copy`, which enqueues a transfer of this memory on `queue` and stores its event.
    pub fn transfer(
        &self,
        queue: &ClQueue,
        copy: impl FnOnce(*mut u8, *mut cl_event) -> Result<()>,
    ) -> Result<()> {
        let mut event = null_mut();
        copy(self.start, &raw mut event)?;
        // SAFETY: the transfer was enqueued, so it gave us an event.
        self.last_copy.set(Some(unsafe { ClEvent::own(event) }));
        flush(queue.raw()).during("clFlush")
    }
}

impl PinnedChunk for Chunk {
    fn start(&self) -> *mut u8 {
        self.start
    }

    fn wait(&self) -> Result<()> {
        self.last_copy.take().map_or(Ok(()), |copy| copy.wait())
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let _ = self.wait();
        // SAFETY: this is the pointer that the mapping gave, no copy uses it now, and the event is ours.
        unsafe {
            let unmapped = enqueue_unmap_mem_object(
                self.mapped_on.raw(),
                self.buffer.raw(),
                self.start.cast(),
                0,
                null(),
            );
            drop(unmapped.map(|event| ClEvent::own(event)));
        }
    }
}
