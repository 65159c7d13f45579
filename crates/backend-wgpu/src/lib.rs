//! The wgpu backend of atomlane: OpenCL C, WGSL and SPIR-V, on Vulkan, Metal and Direct3D 12.
//!
//! A kernel is called like a C function, so its bindings become a list of parameters: the storage
//! buffers that it uses, and then the members of its uniforms. naga reads the shader, and each
//! kernel's module is rewritten before wgpu sees it. That is how an unchanged shader gets what wgpu
//! lacks: large grids, one buffer as both input and output, and empty buffers. `clc` makes a module
//! of each OpenCL C kernel, which then goes the same way.
//!
//! A buffer that is larger than the adapter binds is made of pieces. A kernel of OpenCL C gets a
//! shader of its own for arguments that span several; any other is refused them.
//!
//! A submission costs as much as dozens of launches, so commands gather in a batch until somebody
//! waits or the batch is large. wgpu has one queue, which stands for all of atomlane's.
//!
//! By default wgpu panics on an error. Here, making an object happens in an error scope, and fails
//! alone. Any other error may have cost a batch that holds other callers' work, so it ends the
//! device, as a loss does: every later call returns it.

mod allocation;
mod backend;
mod batch;
mod bindings;
mod canary;
mod devices;
mod flight;
mod gpu;
mod interface;
mod ir;
mod kernel;
mod overrides;
mod rewrite;
mod rounding;
mod shader;
mod split;
mod transfer;
mod translated;

pub use backend::raw_device;
pub use devices::Wgpu;
pub use shader::{UNCHECKED, is_vulkan_spirv, signatures};
pub use wgpu;
