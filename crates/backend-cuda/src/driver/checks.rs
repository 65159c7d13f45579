//! The last argument of a checked kernel, and the fault that it reports.

use std::ffi::c_void;

use atomlane_clc::{Fault, Unit};
use atomlane_core::Result;
use atomlane_core::backend::RawArg;

use super::objects::{Pinned, Stream};

pub struct Checks {
    /// Devices address pinned memory as the host does.
    fault: Pinned,
    bounds: Vec<u64>,
}

impl Checks {
    pub fn new(stream: &Stream, args: &[RawArg]) -> Result<Self> {
        let fault = Pinned::new(&stream.context, size_of::<Fault>())?;
        // SAFETY: the memory is new, aligned to a page and large enough.
        unsafe { fault.raw.cast::<Fault>().write(Fault::default()) };
        let bytes = args.iter().map(|arg| match arg {
            RawArg::Buffer(region) => region.len,
            RawArg::Local(bytes) => *bytes,
            RawArg::Value(_) => 0,
        });
        let bounds =
            std::iter::once(fault.raw.addr()).chain(bytes).map(|word| word as u64).collect();
        Ok(Self { fault, bounds })
    }

    pub fn argument(&self) -> *mut c_void {
        self.bounds.as_ptr().cast_mut().cast()
    }

    /// Waits for the launch, and gives its fault if it had one.
    pub fn finish(self, stream: &Stream, unit: &Unit, kernel: &str) -> Result<()> {
        stream.wait()?;
        // SAFETY: it holds a fault, which the device has finished with.
        let fault = unsafe { self.fault.raw.cast::<Fault>().read() };
        if fault.has_happened() { Err(unit.explain(kernel, &fault)) } else { Ok(()) }
    }
}
