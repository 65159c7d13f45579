//! Memory objects, and the sub-buffers that launches have made of them.

use atomlane_core::backend::Region;
use opencl3::memory::{CL_MEM_REFERENCE_COUNT, get_mem_object_info};
use opencl3::types::cl_mem;
use parking_lot::Mutex;

use crate::object::Object;

/// A buffer or an image.
pub struct ClBuffer {
    /// For each command on a buffer, PoCL 7 walks its sub-buffers with no lock. One that a worker
    /// thread freed meanwhile would abort the process, so the last reference to each is kept here.
    sub_buffers: Mutex<Vec<Object>>,
    object: Object,
}

impl ClBuffer {
    pub fn new(object: Object) -> Self {
        Self { sub_buffers: Mutex::default(), object }
    }

    pub fn raw(&self) -> cl_mem {
        self.object.raw()
    }

    /// Holds a sub-buffer until the driver is done with it.
    pub fn keep(&self, sub_buffer: Object) {
        self.sub_buffers.lock().push(sub_buffer);
    }
}

/// The buffer for a command that is about to be enqueued. Core lets no other thread enqueue on it
/// meanwhile, so this is when its idle sub-buffers are freed.
pub fn memory(region: Region) -> cl_mem {
    let buffer = region.buffer.get::<ClBuffer>();
    buffer.sub_buffers.lock().retain(|sub_buffer| {
        get_mem_object_info(sub_buffer.raw(), CL_MEM_REFERENCE_COUNT)
            .is_ok_and(|references| u32::from(references) > 1)
    });
    buffer.raw()
}
