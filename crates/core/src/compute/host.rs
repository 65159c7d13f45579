//! Native code on a device whose memory is the host's.

use std::time::Instant;

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::{AnyBuffer, Buffer, Device, Error, Result};

/// Starts loading the cache line at `place`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(place.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) place, options(nostack, readonly));
    }
    let _ = place;
}

impl Device {
    /// Whether its memory is the host's, so that it can [`compute_on_host`](Self::compute_on_host).
    pub fn is_host(&self) -> bool {
        self.0.backend.host().is_some()
    }

    /// Makes a buffer of `len` elements on all cores, and waits for it. The profile lists it as `name`.
    ///
    /// `fill` is given the inputs, and the number and elements of a part of `part_len`, or less for
    /// the last. It must make no call on this device.
    pub fn compute_on_host<T: Pod + Sync, O: Pod + Send>(
        &self,
        name: &str,
        inputs: &[Buffer<T>],
        (len, part_len): (usize, usize),
        fill: impl Fn(&[&[T]], usize, &mut [O]) + Sync,
    ) -> Result<Buffer<O>> {
        let output = self.allocate(len)?;
        self.compute_on_host_into(name, inputs, (&output, part_len), fill).map(|()| output)
    }

    /// The same in an existing buffer, which must be of another allocation than the inputs.
    #[doc(hidden)]
    pub fn compute_on_host_into<T: Pod + Sync, O: Pod + Send>(
        &self,
        name: &str,
        inputs: &[Buffer<T>],
        (output, part_len): (&Buffer<O>, usize),
        fill: impl Fn(&[&[T]], usize, &mut [O]) + Sync,
    ) -> Result<()> {
        assert!(inputs.iter().all(|input| !std::ptr::eq(input.raw().buffer, output.raw().buffer)));
        let host =
            self.0.backend.host().ok_or_else(|| {
                Error::Unsupported(format!("the memory of {self} is not the host's"))
            })?;
        let (len, part_len) = (output.len(), part_len.max(1));
        let all: SmallVec<[&AnyBuffer; 8]> =
            inputs.iter().map(|input| &**input).chain([&**output]).collect();
        self.queue().hold(&all, || {
            let start = Instant::now();
            let bytes = |buffer: &AnyBuffer, offset: usize, len: usize| {
                std::ptr::slice_from_raw_parts_mut(
                    host.address(buffer.raw()).wrapping_add(offset),
                    len,
                )
            };
            let read = inputs.iter().map(|input| {
                // SAFETY: the buffer outlives the slice, and `hold` keeps all other work from it.
                bytemuck::try_cast_slice(unsafe { &*bytes(input, 0, input.raw().len) })
                    .map_err(|_| Error::Invalid(format!("{} is not aligned", **input)))
            });
            let read = read.collect::<Result<SmallVec<[&[T]; 8]>>>()?;
            host.for_each(len.div_ceil(part_len), &|part| {
                let (first, size) = (part * part_len, size_of::<O>());
                let own = bytes(output, first * size, part_len.min(len - first) * size);
                // SAFETY: the output overlaps no input, and each part of it is handed out once.
                fill(&read, part, bytemuck::cast_slice_mut(unsafe { &mut *own }));
            });
            self.0.profiler.record_finished(name, start.elapsed());
            Ok(())
        })
    }
}
