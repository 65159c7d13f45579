//! Addresses, for sharing memory with NumPy and other libraries.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use atomlane_core::backend::Handle;
use atomlane_core::{AnyBuffer, Device, Element, Error, Result};

use crate::backend::CpuBackend;
use crate::buffer::Span;
use crate::memory::{ALIGNMENT, Memory};

fn check_is_cpu(device: &Device) -> Result<()> {
    let refusal = || Error::Invalid(format!("{device} is not the CPU"));
    device.backend::<CpuBackend>().map(drop).ok_or_else(refusal)
}

/// The address of `buffer`'s first element, valid while it lives. Let the device
/// [finish](Device::finish) before using it.
pub fn raw_pointer(buffer: &AnyBuffer) -> Result<*mut u8> {
    check_is_cpu(buffer.device()).map(|()| Span::of(buffer.raw()).start)
}

/// A buffer of `len` elements in another library's memory, with no copy. `owner` is dropped once
/// the buffer, its clones and the work on them are gone.
///
/// # Safety
///
/// The memory at `pointer` holds so many elements for as long as `owner` lives, and nothing else
/// uses it while work on the buffer is unfinished.
pub unsafe fn adopt_pointer(
    device: &Device,
    pointer: *mut u8,
    element: Element,
    len: usize,
    owner: impl Any + Send + Sync,
) -> Result<AnyBuffer> {
    check_is_cpu(device)?;
    if len == 0 {
        return AnyBuffer::zeros(device, element, 0);
    }
    // Core tells from a region's offset whether it is aligned.
    let offset = pointer.addr() % ALIGNMENT;
    let is_aligned = offset.is_multiple_of(element.scalar().map_or(1, |scalar| scalar.size()));
    let Some(start) = NonNull::new(pointer.wrapping_sub(offset)).filter(|_| is_aligned) else {
        return Err(Error::Invalid(format!("{pointer:p} is not aligned for {element}")));
    };
    let memory = Memory::borrowed(start, offset + len * element.size(), Handle::new(owner));
    // SAFETY: the handle is this backend's kind of buffer, and the caller vouches for its memory.
    unsafe { AnyBuffer::from_raw(device, Handle::new(Arc::new(memory)), offset, element, len) }
}
