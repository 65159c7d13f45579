//! The atom table in device memory, written once for every backend that runs the built-in kernels.
//!
//! The host holds only sizes. Everything else is made of a few primitives (scan, sort, search,
//! gather, compact), and work is spread by element, never by atom or by set: a hub or a long name
//! costs what the same number of small ones does.
//!
//! Derived structures, the hash cells and the incoming index, are taken out of the table while
//! they change and put back on success. So a failure, or a roll-back, needs no device work: what
//! is missing is rebuilt when it is next needed.

mod column_ops;
mod index;
mod intern;
mod kernels;
mod number_ops;
mod primitives;
mod reading;
mod removal;
mod restore;
mod set_ops;
mod sort;
mod storage;
mod table;
mod typed_ops;

pub use kernels::kernel_sources;
pub use table::device_table;
