//! Stands in for the crate with which cust's build looks for the CUDA toolkit.
//!
//! That one stops the build if it finds none. atomlane loads the driver at run time, and needs none.

/// Links nothing.
pub fn include_cuda() {}
