//! Where results go.

use std::io::{self, Write};

pub use atomlane::formats::files::{blame, buffered, to_io};
use atomlane::{Error, Result};

/// Writes to standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout().lock(), write).map_err(|cause| blame("standard output", cause))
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

pub fn warn(line: impl std::fmt::Display) {
    note(format_args!("atomlane: warning: {line}"));
}
