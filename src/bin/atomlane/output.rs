//! Where results go.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomlane::{Error, Result};

/// Writes to standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout().lock(), write).map_err(|cause| blame("standard output", cause))
}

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

/// Whether the reader has gone, as `head` does, which is no failure.
pub fn is_closed_pipe(error: &Error) -> bool {
    matches!(error.unplaced(), Error::Io { cause, .. } if cause.kind() == io::ErrorKind::BrokenPipe)
}

/// A size such as `1.5 GiB`.
pub fn human_bytes(bytes: u64) -> String {
    match bytes.max(1).ilog(1024).min(4) as usize {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}iB",
            bytes as f64 / (1u64 << (10 * power)) as f64,
            &" KMGT"[power..=power]
        ),
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic on a closed pipe.
pub fn note(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
