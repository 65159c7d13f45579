//! The CPU backend of atomlane: host memory, threads and SIMD, with no driver.
//!
//! Opening it starts no thread. A queue runs transfers on the caller's thread while it is idle, and
//! small table calls never leave that thread, so they cost about as much as a function call.
//!
//! The atom table is native, and not the one that GPUs share, because a processor wants other
//! algorithms: its time goes to cache misses and page faults. So lookups are prefetched in groups,
//! large arrays lie on huge pages and grow without being copied, and the index is sorted in pieces
//! that fit in cache.
//!
//! A kernel is a Rust [`closure`], or OpenCL C, which alone needs a compiler: `atomlane-clc`
//! translates it to C++ with the loops over work-items written in, so that the host's compiler can
//! vectorise them. A kernel with barriers is cut into steps that such loops run.
//!
//! It has its own small thread pool. Callers hold a table's lock while they wait for it, and a
//! work-stealing pool would let a waiting thread take up a task that wants the same lock.

mod backend;
mod buffer;
mod columns;
mod interop;
mod kernel;
mod memory;
mod processor;
mod queue;
mod table;

use atomlane_core::parallel;
pub use backend::Cpu;
pub use interop::{adopt_pointer, raw_pointer};
pub use kernel::closure::{ByValue, Shared, closure};
pub use table::native_table;
