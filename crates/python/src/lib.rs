//! `atomlane._native`, the Python module. It converts arguments and results, and decides nothing.
//!
//! The calls are documented, each with an example that pytest runs, in `atomlane/__init__.pyi`.
//!
//! Whatever may wait goes through [`calls::patiently`], which releases the GIL. That is more than a
//! courtesy: a query takes the GIL to look for Ctrl-C while its table is locked, so no thread may
//! wait for a table while it has the GIL.

#![cfg(feature = "module")]

mod arguments;
mod atoms;
mod buffer;
mod calls;
mod device;
mod display;
mod dlpack;
mod expr;
mod forms;
mod groups;
mod inputs;
mod kernels;
mod rows;
mod sharing;
mod streams;
mod table;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        atoms::{Atom, variables},
        buffer::Buffer,
        calls::Error,
        device::{Device, devices},
        display::Plan,
        expr::Expr,
        groups::Groups,
        kernels::{Kernel, Program, Stream, load},
        rows::Rows,
        table::Table,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
