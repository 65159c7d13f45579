//! Snapshots of tables, and rows in and out as CSV, Parquet, Arrow and DOT.
//!
//! Parquet and Arrow are behind the feature `arrow`, since their crates take long to build. So a
//! snapshot, which every build must open, is a safetensors file and not an Arrow one.

#[cfg(feature = "arrow")]
pub mod arrow;
mod dictionary;
#[doc(hidden)]
pub mod files;
mod frame;
pub mod import;
pub mod picture;
pub mod snapshot;

use std::path::Path;

use atomlane_core::{AtomTable, Result};

pub use self::dictionary::Dictionary;
pub use self::frame::{Field, Frame, Window};

/// Writes a table to a file, which replaces the old one only once it is whole: a snapshot if its
/// name ends in `.atoms`, and otherwise Atomese. A `.gz`, `.bz2`, `.xz` or `.zst` after that
/// compresses it.
pub fn save(table: &AtomTable, path: impl AsRef<Path>) -> Result<()> {
    match path.as_ref() {
        path if files::extension(path) == "atoms" => snapshot::save(table, path),
        path => files::save(path, |out| atomlane_atomese::dump(table, out).map_err(files::to_io)),
    }
}

/// The error of a build that lacks the feature `arrow`.
#[doc(hidden)]
pub fn needs_arrow() -> atomlane_core::Error {
    atomlane_core::Error::Unsupported(
        "this build has no Parquet or Arrow; build it with `--features arrow`".to_owned(),
    )
}
