//! The CUDA backend of atomlane: `.cu`, `.ptx` and `.cl` kernels on NVIDIA's driver.
//!
//! [`Compiler`] turns source into a cubin with NVRTC, which is loaded at run time. It needs no GPU,
//! so kernels can be checked anywhere. It makes PTX only for a GPU that is newer than itself,
//! because a driver refuses the PTX of a toolkit that is newer than the driver.
//!
//! `Cuda`, the driver of the `cuda` scheme, is behind the feature `driver`. It calls cust's raw
//! bindings, which reach NVIDIA's library at run time too. The safe wrappers tie a context to one
//! thread, and report the errors of newer drivers as unknown.

mod compile;
#[cfg(feature = "driver")]
mod driver;

pub use compile::{Compiler, Cubin};
#[cfg(feature = "driver")]
pub use {cust, driver::Cuda, driver::interop::*};

const SCHEME: &str = "cuda";

fn unavailable(reason: impl Into<String>) -> atomlane_core::Error {
    atomlane_core::Error::Unavailable { backend: SCHEME.to_owned(), reason: reason.into() }
}

/// libloading keeps the system's message in an error's source.
fn explained(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}
