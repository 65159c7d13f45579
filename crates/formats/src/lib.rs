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

use atomlane_core::{AtomTable, Error, Result};

pub use self::dictionary::Dictionary;
pub use self::frame::{Field, Frame, Window};

/// Writes a table to a file, which replaces the old one only once it is whole: a snapshot if its
/// name ends in `.atoms`, and otherwise Atomese. A `.gz`, `.bz2`, `.xz` or `.zst` after that
/// compresses it. A name such as `.csv`, which promises rows, is refused.
pub fn save(table: &AtomTable, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    check_table_name(path)?;
    match files::extension(path) == "atoms" {
        true => snapshot::save(table, path),
        false => files::save(path, |out| atomlane_atomese::dump(table, out).map_err(files::to_io)),
    }
}

/// Refuses the names that [`save`] does, before any work is spent on the table.
#[doc(hidden)]
pub fn check_table_name(path: &Path) -> Result<()> {
    match files::names_rows(path) {
        true => Err(Error::Invalid(format!(
            "{} names a file of rows, which only a query gives; a table is saved as .scm or .atoms",
            path.display()
        ))),
        false => Ok(()),
    }
}

/// The error of a build that lacks the feature `arrow`.
#[doc(hidden)]
pub fn needs_arrow() -> Error {
    Error::Unsupported(
        "this build has no Parquet or Arrow; build it with `--features arrow`".to_owned(),
    )
}
