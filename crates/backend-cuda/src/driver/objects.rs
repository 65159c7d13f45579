//! The driver's memory, streams and events, each freed when it is dropped, on whichever thread.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use atomlane_core::backend::{Handle, Region};
use atomlane_core::{DeviceInfo, Result};
use cust::sys;

use super::context::{Context, OUT_OF_MEMORY, call};

/// An owner of one of the driver's handles.
macro_rules! object {
    ($(#[$doc:meta])* $name:ident($raw:ty), $release:ident, $free:ident) => {
        $(#[$doc])*
        pub struct $name {
            pub raw: $raw,
            pub context: std::sync::Arc<Context>,
        }

        // SAFETY: the driver lets any thread use its objects, and any number at once.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the handle is alive, and is not used again.
                _ = self.context.$release(|| unsafe { call!($free(self.raw)) });
            }
        }
    };
}

object!(Allocation(sys::CUdeviceptr), free_when_idle, cuMemFree_v2);
object!(
    /// Host memory that the device can copy to and from by itself.
    Pinned(*mut std::ffi::c_void),
    free_when_idle,
    cuMemFreeHost
);
object!(Module(sys::CUmodule), free_when_idle, cuModuleUnload);
// The driver keeps these two until their work is done.
object!(Stream(sys::CUstream), run, cuStreamDestroy_v2);
object!(Event(sys::CUevent), run, cuEventDestroy_v2);

/// A buffer, which is an [`Allocation`] or another library's memory.
pub struct Memory {
    start: sys::CUdeviceptr,
    _owner: Handle,
}

/// Keeps another library's memory until no work in flight can use it.
struct Loan {
    context: Arc<Context>,
    _lender: Handle,
}

impl Drop for Loan {
    fn drop(&mut self) {
        _ = self.context.synchronize();
    }
}

impl Memory {
    pub fn borrowed(context: &Arc<Context>, start: sys::CUdeviceptr, lender: Handle) -> Self {
        Self { start, _owner: Handle::new(Loan { context: context.clone(), _lender: lender }) }
    }

    pub fn new(context: &Arc<Context>, info: &DeviceInfo, bytes: usize) -> Result<Self> {
        let mut code = 0;
        let raw = context.get(0, |raw| {
            // SAFETY: it only writes `raw`.
            let status = unsafe { call!(cuMemAlloc_v2(raw, bytes)) };
            code = status.code;
            status
        });
        if code == OUT_OF_MEMORY {
            return Err(info.out_of_memory(bytes as u64, "CUDA_ERROR_OUT_OF_MEMORY"));
        }
        let allocation = Allocation { raw: raw?, context: context.clone() };
        Ok(Self { start: allocation.raw, _owner: Handle::new(allocation) })
    }

    /// Where a region of one starts.
    #[inline]
    pub fn address(region: &Region) -> sys::CUdeviceptr {
        region.buffer.get::<Self>().start + region.offset as sys::CUdeviceptr
    }
}

impl Pinned {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        // SAFETY: it only writes `raw`.
        let raw =
            context.get(ptr::null_mut(), |raw| unsafe { call!(cuMemHostAlloc(raw, bytes, 0)) })?;
        Ok(Self { raw, context: context.clone() })
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.raw.cast::<u8>().wrapping_add(offset)
    }
}

impl Stream {
    /// A stream that does not wait for other libraries' work on the default stream.
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: it only writes `raw`.
        let raw =
            context.get(ptr::null_mut(), |raw| unsafe { call!(cuStreamCreate(raw, flags)) })?;
        Ok(Self { raw, context: context.clone() })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.context.run(|| unsafe { call!(cuStreamSynchronize(self.raw)) })
    }

    pub fn follow(&self, event: &Event) -> Result<()> {
        // SAFETY: both are alive.
        self.context.run(|| unsafe { call!(cuStreamWaitEvent(self.raw, event.raw, 0)) })
    }

    /// # Safety
    ///
    /// Both places have `len` bytes, and stay valid until the stream has done the copy.
    pub unsafe fn upload(&self, from: *const u8, to: sys::CUdeviceptr, len: usize) -> Result<()> {
        // SAFETY: as the caller promises.
        self.context.run(|| unsafe { call!(cuMemcpyHtoDAsync_v2(to, from.cast(), len, self.raw)) })
    }

    /// # Safety
    ///
    /// As for [`upload`](Self::upload).
    pub unsafe fn download(&self, from: sys::CUdeviceptr, to: *mut u8, len: usize) -> Result<()> {
        // SAFETY: as the caller promises.
        self.context.run(|| unsafe { call!(cuMemcpyDtoHAsync_v2(to.cast(), from, len, self.raw)) })
    }
}

impl Event {
    /// An event that counts as having happened until it is recorded.
    pub fn new(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let flags = if timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        // SAFETY: it only writes `raw`.
        let raw =
            context.get(ptr::null_mut(), |raw| unsafe { call!(cuEventCreate(raw, flags)) })?;
        Ok(Self { raw, context: context.clone() })
    }

    /// Makes it happen once the stream's work so far is done.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive.
        self.context.run(|| unsafe { call!(cuEventRecord(self.raw, stream.raw)) })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        self.context.run(|| unsafe { call!(cuEventSynchronize(self.raw)) })
    }

    /// Waits for it, and gives the time since an earlier one. Both are timed.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        self.wait()?;
        // SAFETY: both are alive.
        let read = |time| unsafe { call!(cuEventElapsedTime(time, start.raw, self.raw)) };
        let milliseconds = self.context.get(0.0, read)?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default())
    }
}
