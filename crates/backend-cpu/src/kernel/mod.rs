//! Kernels: Rust closures, and OpenCL C that the host's C++ compiler has built.

pub mod closure;
pub mod compiler;
mod library;
mod schedule;
mod stack;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use atomlane_core::backend::{Handle, RawArg, RawKernel};
use atomlane_core::{Grid, Result, Signature};
use smallvec::SmallVec;

pub use self::library::Library;
use crate::buffer::Span;
use crate::queue::Queue;

/// What a program's handle holds.
pub enum Code {
    Closure(Arc<dyn Run>),
    Library(Arc<Library>),
}

/// A checked argument, which keeps its buffer alive.
pub enum Argument {
    Buffer(Span),
    Value(SmallVec<[u8; 16]>),
    Local(usize),
}

/// A kernel of either sort.
pub trait Run: Send + Sync {
    /// Runs the whole grid.
    ///
    /// # Safety
    ///
    /// The arguments match the kernel's signature, no other work conflicts with them, and the
    /// kernel is memory-safe or its launcher has vouched for it.
    unsafe fn run(&self, grid: &Grid, args: &[Argument]) -> Result<()>;
}

/// How long a launch ran, once it has.
pub type Timing = Arc<OnceLock<Duration>>;

/// Stops when it is dropped, so that a panic leaves nobody waiting.
struct Stopwatch(Instant, Timing);

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.1.get_or_init(|| self.0.elapsed());
    }
}

impl Code {
    pub fn kernel(&self, signature: &Signature) -> Result<RawKernel> {
        let (kernel, local_bytes) = match self {
            Self::Closure(closure) => (closure.clone(), 0),
            Self::Library(library) => library.kernel(signature)?,
        };
        let max_group_size = atomlane_clc::Grid::HOST_GROUP_ITEMS;
        Ok(RawKernel { handle: Handle::new(kernel), max_group_size, local_bytes })
    }
}

/// # Safety
///
/// When the queue comes to it, the contract of [`Run::run`] holds.
pub unsafe fn launch(
    queue: &Queue,
    kernel: &Handle,
    grid: Grid,
    args: &[RawArg],
    timing: Option<Timing>,
) -> Result<()> {
    let kernel = kernel.get::<Arc<dyn Run>>().clone();
    let owned = |arg: &RawArg| match arg {
        RawArg::Buffer(region) => Argument::Buffer(Span::of(*region)),
        RawArg::Value(bytes) => Argument::Value(bytes.clone()),
        RawArg::Local(bytes) => Argument::Local(*bytes),
    };
    let args: SmallVec<[_; 6]> = args.iter().map(owned).collect();
    queue.submit(move || {
        let _stopwatch = timing.map(|timing| Stopwatch(Instant::now(), timing));
        // SAFETY: as the caller promised.
        unsafe { kernel.run(&grid, &args) }
    })
}
