//! Passing a slice that starts where the device allows no argument to.
//!
//! Kernels may count on aligned pointers, and OpenCL and wgpu can make no others. So such a slice is
//! copied to a buffer of its own for the launch, and copied back if the kernel may write it.
//!
//! Most pointers lack `const`, so an input often counts as writable. Where it overlaps an output,
//! copying it back whole would undo the kernel's work. There only the bytes that changed go back.

use crate::backend::{ComputeBackend, Handle, RawArg, Region};
use crate::compute::check::divides;
use crate::compute::host_vector::zeroed_vec;
use crate::compute::queue::Access;
use crate::{AnyBuffer, Device, Direction, Param, Queue, Result, Scalar, Signature};

#[inline]
pub(crate) fn is_aligned(device: &Device, param: &Param, region: Region) -> bool {
    let own = || param.element().filter(|of| of.scalar().is_some()).map_or(1, |of| of.size());
    region.offset == 0 || divides(device.info().buffer_alignment.max(own()), region.offset)
}

/// Whether a slice must be copied even if it is aligned. OpenCL leaves it undefined to write sub-buffers
/// that overlap, and NVIDIA's driver can crash as it frees them.
#[inline]
pub(crate) fn clashes(device: &Device, slice: Region, args: &[RawArg]) -> bool {
    let is_rival = |arg: &RawArg| matches!(*arg, RawArg::Buffer(other) if overlap(other, slice) && !starts_alike(other, slice));
    slice.offset != 0 && device.info().scheme == "opencl" && args.iter().any(is_rival)
}

/// The copy for all arguments that start at one place, so that they still see each other's writes.
struct StandIn<'a> {
    /// As long as the longest of them.
    slice: Region<'a>,
    /// The bytes of the longest that is writable.
    written: usize,
    /// Whether a writable argument that starts elsewhere overlaps those.
    is_shared: bool,
    buffer: AnyBuffer,
}

fn starts_alike(one: Region, other: Region) -> bool {
    std::ptr::eq(one.buffer, other.buffer) && one.offset == other.offset
}

fn overlap(one: Region, other: Region) -> bool {
    let end = (one.offset + one.len).min(other.offset + other.len);
    std::ptr::eq(one.buffer, other.buffer) && one.offset.max(other.offset) < end
}

/// Calls `launch` between the copies. No other thread's work on the buffers comes between them.
#[cold]
pub(crate) fn launch(
    queue: &Queue,
    signature: &Signature,
    accesses: &[Access],
    args: &[RawArg],
    launch: &dyn Fn(&[RawArg]) -> Result<Option<Handle>>,
) -> Result<Option<Handle>> {
    let slices = signature.params.iter().zip(args).filter_map(|(param, arg)| match arg {
        RawArg::Buffer(region) => Some((param, *region)),
        _ => None,
    });
    let writable = (slices.clone())
        .filter_map(|(param, slice)| (param.direction() == Direction::Output).then_some(slice));
    let mut stand_ins: Vec<StandIn> = Vec::new();
    for (param, slice) in slices.clone() {
        if is_aligned(queue.device(), param, slice) && !clashes(queue.device(), slice, args)
            || stand_ins.iter().any(|made| starts_alike(made.slice, slice))
        {
            continue;
        }
        let alike = |other: &Region| starts_alike(*other, slice);
        let longest = |len: usize, other: Region| len.max(other.len);
        let len = slices.clone().map(|(_, other)| other).filter(alike).fold(0, longest);
        let written = writable.clone().filter(alike).fold(0, longest);
        let is_shared = (writable.clone())
            .any(|other| !alike(&other) && overlap(other, Region { len: written, ..slice }));
        let buffer = AnyBuffer::allocate(queue, Scalar::U8.into(), len)?;
        stand_ins.push(StandIn { slice: Region { len, ..slice }, written, is_shared, buffer });
    }

    let mut args = args.to_vec();
    for arg in &mut args {
        if let RawArg::Buffer(slice) = arg
            && let Some(made) = stand_ins.iter().find(|made| starts_alike(made.slice, *slice))
        {
            *slice = Region { len: slice.len, ..made.buffer.raw() };
        }
    }
    let own = stand_ins.iter().map(|made| made.buffer.access(true));
    queue.enqueue(&mut Vec::from_iter(accesses.iter().copied().chain(own)), |backend, queue| {
        let copy = |from, to, len| match len {
            0 => Ok(()),
            // SAFETY: a slice and its stand-in are in different buffers, and both are that long.
            _ => unsafe { backend.copy(queue, Region { len, ..from }, Region { len, ..to }) },
        };
        stand_ins
            .iter()
            .try_for_each(|made| copy(made.slice, made.buffer.raw(), made.slice.len))?;
        let shared = || stand_ins.iter().filter(|made| made.is_shared);
        let before = shared().map(|made| made.fetch(backend, queue, made.slice));
        let before = before.collect::<Result<Vec<_>>>()?;
        let event = launch(&args)?;
        for made in stand_ins.iter().filter(|made| !made.is_shared) {
            copy(made.buffer.raw(), made.slice, made.written)?;
        }
        shared().zip(before).try_for_each(|(made, old)| made.merge(backend, queue, &old))?;
        Ok(event)
    })
}

impl StandIn<'_> {
    /// Waits for the writable part of the slice, or of its copy.
    fn fetch(&self, backend: &dyn ComputeBackend, queue: &Handle, of: Region) -> Result<Vec<u8>> {
        let mut bytes = zeroed_vec(self.written)?;
        // SAFETY: both are that long, and `bytes` is kept until the queue has finished.
        let begun =
            unsafe { backend.read(queue, Region { len: self.written, ..of }, bytes.as_mut_ptr()) };
        begun.and(backend.finish(queue)).map(|()| bytes)
    }

    /// Gives the slice each byte of the copy that is no longer as in `before`.
    fn merge(&self, backend: &dyn ComputeBackend, queue: &Handle, before: &[u8]) -> Result<()> {
        let after = self.fetch(backend, queue, self.buffer.raw())?;
        if after == before {
            return Ok(());
        }
        let mut merged = self.fetch(backend, queue, self.slice)?;
        for ((byte, &old), new) in merged.iter_mut().zip(before).zip(after) {
            *byte = if new == old { *byte } else { new };
        }
        let to = Region { len: self.written, ..self.slice };
        // SAFETY: `merged` is that long, and is kept until the queue has finished.
        unsafe { backend.write(queue, to, merged.as_ptr()) }.and(backend.finish(queue))
    }
}
