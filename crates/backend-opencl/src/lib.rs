//! The OpenCL backend of atomlane. The OpenCL library is loaded at run time, so a program that
//! has this backend still starts on a machine without it.
//!
//! Signatures come from `atomlane-clc` and from SPIR-V modules, never from the driver, whose
//! argument info leaves typedefs unresolved and is missing for binaries. The driver is given the
//! text with its includes and conditionals already resolved, so that it compiles exactly what was
//! read and hashed. For that the driver is first asked about the macros that the conditions test.
//!
//! opencl3's owning types panic if a release fails, so objects are held by a wrapper of our own.

mod backend;
mod buffer;
mod canary;
mod chunk;
mod devices;
mod image;
mod interop;
mod launch;
mod macros;
mod object;
mod program;
mod queue;
mod rival_grids;

pub use backend::OpenClBackend;
pub use devices::OpenCl;
pub use interop::{raw_buffer, raw_program, raw_queue};
pub use opencl3::types::{cl_command_queue, cl_context, cl_device_id, cl_mem, cl_program};
