//! A device's context, and calls into the driver.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::{Arc, OnceLock};

use atomlane_core::{Error, Result};
use cust::sys;

pub const OUT_OF_MEMORY: c_int = 2;
pub const STUB_LIBRARY: c_int = 34;
pub const NO_DEVICE: c_int = 100;
pub const NOT_FOUND: c_int = 500;

/// The errors after which a context is of no more use: a memory error that cannot be corrected, an
/// illegal address, a timeout, a failed assertion, and the other faults of a kernel.
const FATAL: [c_int; 14] = [214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

/// The outcome of a call.
#[derive(Clone, Copy)]
#[must_use]
pub struct Status {
    pub call: &'static str,
    pub code: c_int,
}

/// Calls one of cust's bindings, and gives a [`Status`].
///
/// The bindings return an enum that lacks the codes of newer drivers, and a value outside an enum is
/// undefined behaviour. So the function is called as what it is in C, one that returns an `int`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let declared: unsafe extern "C" fn($(call!(@infer $argument)),*) -> _ = cust::sys::$function;
        let actual = $crate::driver::context::ReturnsInt::returning_int(declared);
        $crate::driver::context::Status { call: stringify!($function), code: actual($($argument),*) }
    }};
    (@infer $argument:expr) => { _ };
}
pub(super) use call;

pub trait ReturnsInt {
    type Function;
    fn returning_int(self) -> Self::Function;
}

macro_rules! returns_int {
    () => {};
    ($first:ident $($param:ident)*) => {
        returns_int!($($param)*);
        impl<$($param),*> ReturnsInt for unsafe extern "C" fn($($param),*) -> sys::CUresult {
            type Function = unsafe extern "C" fn($($param),*) -> c_int;

            #[inline(always)]
            fn returning_int(self) -> Self::Function {
                // SAFETY: both are pointers to functions, and the enum is passed as an `int`.
                std::hint::black_box(unsafe { std::mem::transmute::<Self, Self::Function>(self) })
            }
        }
    };
}
returns_int!(A B C D E F G H I J K L);

impl Status {
    #[inline]
    pub fn check(self) -> Result<()> {
        if self.code == 0 {
            Ok(())
        } else {
            Err(Error::Driver { call: self.call, code: self.name() })
        }
    }

    /// Its symbol, such as `CUDA_ERROR_ILLEGAL_ADDRESS`.
    #[cold]
    pub fn name(self) -> String {
        #[allow(clashing_extern_declarations, reason = "cust's takes only the codes that it knows")]
        unsafe extern "C" {
            fn cuGetErrorName(code: c_int, name: *mut *const c_char) -> c_int;
        }
        let mut name = ptr::null();
        // SAFETY: it takes any number, and on success points `name` to a static text.
        unsafe {
            if cuGetErrorName(self.code, &mut name) == 0 && !name.is_null() {
                return CStr::from_ptr(name).to_string_lossy().into_owned();
            }
        }
        format!("CUDA error {}", self.code)
    }
}

/// A hold on a device's primary context, the one that other CUDA libraries use too.
pub struct Context {
    pub raw: sys::CUcontext,
    device: sys::CUdevice,
    fault: OnceLock<Error>,
}

// SAFETY: the driver lets any thread use a context, and any number at once.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    pub fn retain(device: sys::CUdevice) -> Result<Arc<Self>> {
        let mut raw = ptr::null_mut();
        // SAFETY: it only writes `raw`.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, device)) }.check()?;
        Ok(Arc::new(Self { raw, device, fault: OnceLock::new() }))
    }

    /// Runs a call in this context. After a fault, gives that instead.
    #[inline]
    pub fn run(&self, call: impl FnOnce() -> Status) -> Result<()> {
        if let Some(fault) = self.fault.get() {
            return Err(fault.clone());
        }
        let status = self.bound(call);
        if status.code != 0 && FATAL.contains(&status.code) {
            let code =
                format!("{}; a fault has made the device unusable to this process", status.name());
            return Err(self
                .fault
                .get_or_init(|| Error::Driver { call: status.call, code })
                .clone());
        }
        status.check()
    }

    /// Another library's context on this thread is put back afterwards.
    #[inline]
    fn bound(&self, call: impl FnOnce() -> Status) -> Status {
        let mut current = ptr::null_mut();
        // SAFETY: it only writes `current`, which stays null if it fails.
        _ = unsafe { call!(cuCtxGetCurrent(&raw mut current)) };
        if current == self.raw {
            return call();
        }
        // SAFETY: the context is retained.
        let bound = unsafe { call!(cuCtxSetCurrent(self.raw)) };
        let status = if bound.code == 0 { call() } else { bound };
        if !current.is_null() {
            // SAFETY: it was this thread's context a moment ago.
            _ = unsafe { call!(cuCtxSetCurrent(current)) };
        }
        status
    }

    /// As [`run`](Self::run), for a call that gives a value through a pointer.
    pub fn get<T>(&self, mut value: T, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        self.run(|| call(&raw mut value)).map(|()| value)
    }

    /// Frees what work in flight may still use. A failure can only mean that the context is lost,
    /// and all that it held with it.
    pub fn free_when_idle(&self, free: impl FnOnce() -> Status) {
        _ = self.synchronize().and_then(|()| self.run(free));
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: `run` makes a context current.
        self.run(|| unsafe { call!(cuCtxSynchronize()) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        _ = self.synchronize();
        // SAFETY: this gives up the one hold that `retain` took.
        _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
