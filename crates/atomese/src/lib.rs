//! Atomese, the text format of OpenCog's atoms: reading it and writing it.
//!
//! A file is mostly data, with a few forms to execute. The two take different paths.
//!
//! **Data** goes from bytes straight into [`Batch`](atomlane_core::Batch)es, on all cores, while
//! the caller's thread adds finished batches to the table. No pass over the text is serial: a file
//! is cut where a form seems to end, and each piece is parsed with the `define`s known so far. Both
//! guesses are checked in the file's order, and a piece for which one was wrong is parsed again.
//!
//! Scopes, `State`s and definitions are data that does more than sit in the table. A form that holds
//! one is parsed again as a tree, and is stored through the host once the file's other data is in.
//!
//! **Forms** become trees, which a script (`atomlane-script`) executes only once the whole file has been read, so
//! that a fault in the text leaves everything as it was. The atoms that follow a form wait with it,
//! since it must not see them.

#[doc(hidden)]
pub mod answer;
#[doc(hidden)]
pub mod binding;
mod dump;
#[doc(hidden)]
pub mod expr;
mod input;
#[doc(hidden)]
pub mod print;
#[doc(hidden)]
pub mod read;
#[doc(hidden)]
pub mod roles;
mod rows;
#[doc(hidden)]
pub mod written_body;

pub use answer::{Answer, Chunk, MAX_HOST_ROWS};
pub use dump::{dump, write_atoms};
pub use input::Input;
pub use print::Atomese;
pub use read::{MAX_FORM_BYTES, parse_atom, parse_value};
pub use rows::{Format, RowWriter};

/// Whether storing an atom of a type only adds it, as storing a scope or a `State` does not.
pub fn is_plain_data(atom_type: atomlane_core::AtomType) -> bool {
    roles::Role::of(atom_type).stored == roles::Stored::Data
}
