//! Atom tables: what users call, over the [`backend`] that stores them.

mod atom;
pub mod backend;
mod batch;
pub mod contents;
mod fetched;
mod interned;
pub mod limits;
mod removal;
pub mod scopes;
pub(crate) mod sequences;
mod sets;
mod slotted;
mod state;
mod storage;
mod transaction;
mod types;
mod values;

pub use atom::{Atom, AtomId, Value};
pub use batch::{AtomRef, Batch, BatchIds};
pub(crate) use fetched::read_trees;
pub use fetched::{Fetched, StoredAtom};
pub use interned::AtomTable;
pub use sets::{DeviceSets, Sets};
pub use slotted::{SlotAtom, SlotTable};
pub use storage::{Subtypes, ValuedAtom};
pub use transaction::Transaction;
pub use types::{AtomType, NamedType};
pub(crate) use values::{FirstNumbers, Set};
pub use values::{Float, Gathered, ValueKinds};
