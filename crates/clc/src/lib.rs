//! Preprocesses OpenCL C, reads its kernels' signatures, and translates it to C++.
//!
//! Drivers cannot be asked for a signature: they leave typedefs unresolved, and say nothing about
//! cached binaries. So this crate reads it from the source, in two steps.
//!
//! [`preprocess`] runs on every load, cached or not, and looks only at directives. It inlines
//! includes and resolves conditionals, and gives one self-contained text to hash and to compile.
//! [`Unit::signatures`] runs only when a program is built. It expands the macros of that same text,
//! so it cannot take another branch of an `#if` than the driver does.
//!
//! [`Unit::translate`] lets CUDA and the host's compiler run the same file. Much OpenCL C is also
//! valid C++ that means something else, so the translation works out the type of every expression
//! and writes each conversion out. It builds no tree: C++ is written as the tokens are read.
//! Vector operations are generated for just the types that a program uses, which keeps the prelude
//! small and quick to compile.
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
pub mod limits;
mod parse;
mod preprocess;
mod signature;
mod spirv;
mod target;
mod token;
mod translate;
mod unit;

pub use self::spirv::spirv_signatures;
pub use abi::{Dialect, Fiber, Grid, GroupsEntry, ItemEntry, Traits, entry_symbol, traits_symbol};
pub use preprocess::{Answers, Questions};
pub use target::Target;
pub use unit::{Unit, preprocess, preprocess_asking};
