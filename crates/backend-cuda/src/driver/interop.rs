//! Raw handles, for working in one process with PyTorch, cuBLAS and other CUDA libraries.
//!
//! A device is always opened in its primary context, which those libraries use too. So its
//! pointers and streams are valid for them as they stand.

use std::any::Any;

use atomlane_core::backend::Handle;
use atomlane_core::{AnyBuffer, Device, Element, Error, Queue, Result};
use cust::sys::{self, CUcontext, CUdeviceptr, CUstream};

use super::context::call;
use super::objects::{Event, Memory};
use super::{CudaBackend, queue_in};

fn backend(device: &Device) -> Result<&CudaBackend> {
    device.backend().ok_or_else(|| Error::Invalid(format!("{device} is not a CUDA device")))
}

/// The primary context of `device`, valid while it lives. Its ordinal is `device.info().index`.
pub fn raw_context(device: &Device) -> Result<CUcontext> {
    Ok(backend(device)?.context.raw)
}

/// The stream behind `queue`, valid while it lives. Call [`Queue::lend`] for each buffer before
/// enqueueing work on it.
pub fn raw_stream(queue: &Queue) -> Result<CUstream> {
    backend(queue.device()).map(|_| queue_in(queue.raw()).stream.raw)
}

/// The address of `buffer`'s first element, valid while it lives.
pub fn raw_pointer(buffer: &AnyBuffer) -> Result<CUdeviceptr> {
    backend(buffer.device()).map(|_| Memory::address(&buffer.raw()))
}

/// Makes `queue`'s later work wait for what is now on another library's stream.
///
/// # Safety
///
/// `stream` is null, for the default stream, or a live stream of the device's primary context.
pub unsafe fn follow_stream(queue: &Queue, stream: CUstream) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { order(queue.device(), stream, raw_stream(queue)?) }
}

/// Makes the later work on another library's stream wait for what is now on `queue`.
///
/// # Safety
///
/// As for [`follow_stream`].
pub unsafe fn precede_stream(queue: &Queue, stream: CUstream) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { order(queue.device(), raw_stream(queue)?, stream) }
}

/// Waits for all work in the device's context, that of other libraries included. Call it before
/// dropping a buffer that one of them may still be using, whose memory would be given out again.
pub fn synchronize(device: &Device) -> Result<()> {
    backend(device)?.context.synchronize()
}

unsafe fn order(device: &Device, first: CUstream, second: CUstream) -> Result<()> {
    let context = &backend(device)?.context;
    let event = Event::new(context, false)?;
    // SAFETY: the event and both streams are alive.
    unsafe {
        context.run(|| call!(cuEventRecord(event.raw, first)))?;
        context.run(|| call!(cuStreamWaitEvent(second, event.raw, 0)))
    }
}

/// A buffer of `len` elements in another library's memory, with no copy.
///
/// `owner` is dropped once the buffer, its clones and the work on them are gone. Order that
/// library's work with [`follow_stream`] and [`precede_stream`].
///
/// # Safety
///
/// The memory at `pointer` holds so many elements for as long as `owner` lives.
pub unsafe fn adopt_pointer(
    device: &Device,
    pointer: CUdeviceptr,
    element: Element,
    len: usize,
    owner: impl Any + Send + Sync,
) -> Result<AnyBuffer> {
    if len == 0 {
        return AnyBuffer::zeros(device, element, 0);
    }
    let context = &backend(device)?.context;
    let which = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    // SAFETY: it takes any address, and only writes an `int`.
    let ask = |to: *mut i32| unsafe { call!(cuPointerGetAttribute(to.cast(), which, pointer)) };
    if context.get(-1, ask).ok() != Some(device.info().index as i32) {
        return Err(Error::Invalid(format!("{pointer:#x} is not an address on {device}")));
    }
    // Core tells from a region's offset whether it is aligned.
    let offset = pointer % device.info().buffer_alignment as u64;
    let memory = Memory::borrowed(context, pointer - offset, Handle::new(owner));
    // SAFETY: the handle is this backend's kind of buffer, and the caller vouches for its memory.
    unsafe { AnyBuffer::from_raw(device, Handle::new(memory), offset as usize, element, len) }
}
