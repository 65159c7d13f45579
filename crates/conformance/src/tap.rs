//! A backend that lets a test watch, delay or fail the calls to another.

use std::sync::Arc;
use std::time::Duration;

use atomlane_core::backend::{
    Compiled, ComputeBackend, Handle, Prepared, RawArg, RawKernel, Region,
};
use atomlane_core::{DeviceInfo, Grid, Result, Signature, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Allocate,
    Transfer,
    Launch,
    Restore,
    /// An error from the hook is ignored here, since a wait must always happen.
    Wait,
    /// A buffer has been allocated. The hook cannot fail this or the next.
    Allocated,
    Freed,
}

pub type Hook = Box<dyn Fn(Call) -> Result<()> + Send + Sync>;

pub struct Tap {
    pub inner: Box<dyn ComputeBackend>,
    pub hook: Arc<Hook>,
    /// What it claims to be.
    pub info: DeviceInfo,
}

struct ReportsFreed(Arc<Hook>);

impl Drop for ReportsFreed {
    fn drop(&mut self) {
        let _ = (self.0)(Call::Freed);
    }
}

/// Forwards `unsafe` calls, after the hook.
macro_rules! forward {
    ($($call:ident: fn $name:ident($($arg:ident: $type:ty),*) -> $output:ty;)*) => {$(
        unsafe fn $name(&self, $($arg: $type),*) -> Result<$output> {
            (self.hook)(Call::$call)?;
            // SAFETY: the handles are the inner backend's own, so core's promise holds for it too.
            unsafe { self.inner.$name($($arg),*) }
        }
    )*};
}

// SAFETY: each call is forwarded or not made at all, and every wait is forwarded.
unsafe impl ComputeBackend for Tap {
    forward! {
        Transfer: fn write(queue: &Handle, to: Region, data: *const u8) -> ();
        Transfer: fn read(queue: &Handle, from: Region, data: *mut u8) -> ();
        Transfer: fn copy(queue: &Handle, from: Region, to: Region) -> ();
        Transfer: fn fill(queue: &Handle, to: Region, pattern: &[u8]) -> ();
        Restore: fn restore(source: &Source, prepared: &Prepared, binary: &[u8]) -> Handle;
        Launch: fn launch(queue: &Handle, kernel: &Handle, grid: &Grid, args: &[RawArg], timed: bool) -> Option<Handle>;
    }

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn inner(&self) -> Option<&dyn ComputeBackend> {
        Some(&*self.inner)
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        (self.hook)(Call::Allocate)?;
        let buffer = self.inner.allocate(bytes)?;
        let _ = (self.hook)(Call::Allocated);
        Ok(buffer.with_guard(ReportsFreed(self.hook.clone())))
    }

    fn create_queue(&self) -> Result<Handle> {
        self.inner.create_queue()
    }

    fn prepare(&self, source: &Source) -> Result<Prepared> {
        self.inner.prepare(source)
    }

    fn compile(&self, source: &Source, prepared: &Prepared) -> Result<Compiled> {
        self.inner.compile(source, prepared)
    }

    fn binary(&self, program: &Handle) -> Result<Option<Vec<u8>>> {
        self.inner.binary(program)
    }

    fn kernel(&self, program: &Handle, signature: &Signature) -> Result<RawKernel> {
        self.inner.kernel(program, signature)
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        self.inner.mark(queue)
    }

    fn follow(&self, queue: &Handle, event: &Handle) -> Result<()> {
        self.inner.follow(queue, event)
    }

    fn wait(&self, event: &Handle) -> Result<()> {
        let _ = (self.hook)(Call::Wait);
        self.inner.wait(event)
    }

    fn finish(&self, queue: &Handle) -> Result<()> {
        let _ = (self.hook)(Call::Wait);
        self.inner.finish(queue)
    }

    fn elapsed(&self, event: &Handle) -> Result<Duration> {
        self.inner.elapsed(event)
    }
}
