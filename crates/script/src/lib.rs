//! Executes the forms that `atomlane-atomese` reads, by lowering them to plans, expressions and jobs.
//!
//! `lower` turns a query into the engine's terms, with definitions and functions inlined. `execute`
//! runs each form, for all rows at once where it can, and keeps what a table cannot: names, streams
//! and device vectors.

mod arithmetic;
mod elements;
mod execute;
mod functions;
mod lower;
#[cfg(test)]
mod tests;

pub use arithmetic::MAX_ARITHMETIC_PARTS;
pub use execute::{
    DirectWrite, Form, MAX_EXECUTION_DEPTH, Output, Reply, Script, Settled, kernel_description,
};
pub use lower::parse_query;

/// What another language needs, to have a [`Script`] as its AtomSpace.
pub mod embed {
    pub use crate::execute::{Datum, Element, Embedding, Site};
}
