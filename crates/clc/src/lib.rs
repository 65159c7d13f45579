//! Preprocesses OpenCL C, reads its kernels' signatures, and compiles it for other backends.
//!
//! Drivers cannot be asked for a signature: they leave typedefs unresolved, and say nothing about
//! cached binaries. So this crate reads it from the source, in two steps.
//!
//! [`preprocess`] runs on every load, cached or not, and looks only at directives. It inlines
//! includes and resolves conditionals, and gives one self-contained text to hash and to compile.
//! [`Unit::signatures`] runs only when a program is built. It expands the macros of that same text,
//! so it cannot take another branch of an `#if` than the driver does.
//!
//! For the backends that have no compiler of OpenCL C, it is a small compiler. The front end checks
//! types and builds a [`tree`], which [`Unit::with_tree`] hands to a back end. The tree settles all
//! that the language leaves open, so every back end gives the same answers. [`Unit::translate`] is the
//! back end for CUDA and the host's C++ compiler, and `shader` that for wgpu. Neither end knows of the other.
//!
//! ```
//! use atomlane_clc::{Target, preprocess};
//! use atomlane_core::Source;
//!
//! let text = "typedef REAL real; kernel void scale(global real *x, real by) { *x *= by; }";
//! let unit = preprocess(&Source::text("scale.cl", text).define("REAL", "float"), &Target::default())?;
//! assert_eq!(unit.signatures()?[0].to_string(), "scale(global float* x, float by)");
//! # Ok::<(), atomlane_core::Error>(())
//! ```

mod abi;
mod cpp;
mod fusion;
mod group;
pub mod limits;
mod parse;
mod preprocess;
#[cfg(feature = "naga")]
pub mod shader;
mod signature;
mod spirv;
mod target;
mod token;
pub mod tree;
mod unit;

pub use self::spirv::spirv_signatures;
pub use abi::{Dialect, Fault, Grid, GroupsEntry, Traits, entry_symbol, traits_symbol};
pub use fusion::Fusion;
pub use group::group_for;
pub use preprocess::{Answers, Questions};
pub use target::Target;
pub use unit::{Unit, preprocess, preprocess_asking};
