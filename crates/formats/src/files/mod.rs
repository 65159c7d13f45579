//! Writing files whole, and naming them in errors.

mod compress;
mod save;

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use atomlane_core::Error;
pub use atomlane_core::extension;

pub use self::save::save;

/// Writes through a buffer, and flushes it.
pub fn buffered(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out).and_then(|()| out.flush())
}

/// Carries the library's error through a write, to [`blame`].
pub fn to_io(error: Error) -> io::Error {
    match error {
        Error::Io { cause, .. } => io::Error::new(cause.kind(), cause),
        other => io::Error::other(other),
    }
}

/// Names the place that a write went to, unless it is the device that failed.
pub fn blame(place: impl AsRef<Path>, cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| Error::io(place, cause))
}

/// Whether a file's extension is that of a format for rows.
pub fn names_rows(path: &Path) -> bool {
    ["csv", "tsv", "tab", "json", "jsonl", "ndjson", "parquet", "arrow", "feather", "dot"]
        .contains(&&*extension(path))
}

pub(crate) fn output_error(cause: io::Error) -> Error {
    Error::io("the output", cause)
}

/// Names the file in an error that is about its contents.
pub(crate) fn in_file(name: &Path, error: Error) -> Error {
    match error {
        Error::Invalid(_) | Error::Limit { .. } => {
            Error::Invalid(format!("{}: {error}", name.display()))
        }
        Error::Unsupported(_) => Error::Unsupported(format!("{}: {error}", name.display())),
        other => other,
    }
}

/// A temporary file with some bytes.
pub(crate) fn spooled(mut bytes: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut bytes, &mut file)?;
    file.rewind().map(|()| file)
}
