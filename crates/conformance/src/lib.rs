//! The test suite that every atomlane backend passes, as a library.
//!
//! It runs each case on each device, with the device in the test's name. A backend with no device,
//! or a case that a device cannot run, shows as ignored and never as passed. Naming a backend in
//! `ATOMLANE_REQUIRE`, as in `ATOMLANE_REQUIRE=opencl,cpu`, makes its absence a failure.
//!
//! Tables are compared with naive models under seeded random operations. The buffers that cases
//! hand to kernels are followed by guard bytes, which are checked when the case ends.
//!
//! A backend in another repository runs it from a test with `harness = false`:
//!
//! ```no_run
//! # fn registry_with_my_backend() -> atomlane_core::Registry { Default::default() }
//! fn main() -> std::process::ExitCode {
//!     atomlane_conformance::Suite::new(registry_with_my_backend()).run(&["mine"])
//! }
//! ```

mod cases;
mod datalog;
mod fixture;
mod suite;
mod tap;

pub use fixture::{Fixture, assert_error};
pub use suite::{Case, Needs, Suite};
