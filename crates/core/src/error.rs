//! The one error type, whose messages name the cause and the place.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A position in a source file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file, as the user named it.
    pub file: String,
    /// The line.
    pub line: u64,
    /// The column, in characters.
    pub column: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// What went wrong. Each message is complete without its [`source`](std::error::Error::source).
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    #[error("bad URL `{url}`: {reason}")]
    Url { url: String, reason: String },

    #[error("the {backend} backend is unavailable: {reason}")]
    Unavailable { backend: String, reason: String },

    #[error("no device matches {wanted}; the devices are: {}", list(.existing))]
    NoDevice { wanted: String, existing: Vec<String> },

    #[error("{}: {cause}", .path.display())]
    Io { path: PathBuf, cause: Arc<io::Error> },

    /// Any error, with the place in the user's text that caused it.
    #[error("{place}: {cause}")]
    At { place: Place, cause: Box<Error> },

    /// Malformed text. It comes inside [`Error::At`].
    #[error("{0}")]
    Syntax(String),

    #[error("{program} failed to build:\n{log}")]
    Build { program: String, log: String },

    #[error("{program} has no kernel `{name}`; its kernels are: {}", list(.existing))]
    UnknownKernel { program: String, name: String, existing: Vec<String> },

    #[error("kernel `{kernel}` takes {wanted} arguments ({params}), but was given {given}")]
    ArgumentCount { kernel: String, params: String, wanted: usize, given: usize },

    #[error("kernel `{kernel}`, parameter `{param}`: wanted {wanted}, given {given}")]
    Argument { kernel: String, param: String, wanted: String, given: String },

    #[error("kernel `{kernel}` cannot be launched: {reason}")]
    Launch { kernel: String, reason: String },

    /// What a [checked](crate::Source::checked()) kernel found. It comes inside [`Error::At`].
    #[error(
        "kernel `{kernel}` went out of bounds: work-item ({}, {}, {}) used index {index} of \
         `{buffer}`, whose length is {len}",
        .item[0], .item[1], .item[2]
    )]
    OutOfBounds { kernel: String, buffer: String, index: i64, len: u64, item: [u64; 3] },

    #[error("the range {start}..{end} is outside a buffer of {len} elements")]
    Range { start: usize, end: usize, len: usize },

    #[error("cannot allocate {bytes} bytes on {device}: {reason}")]
    OutOfMemory { device: String, bytes: u64, reason: String },

    #[error("cannot {action}: the stream is not open")]
    NotOpen { action: &'static str },

    #[error("cannot open the stream: it is open already")]
    AlreadyOpen,

    #[error("cannot read: the stream has no result pending")]
    NothingPending,

    #[error("the table never gave the id {id}")]
    UnknownAtom { id: u32 },

    #[error("the atom with the id {id} has been removed")]
    RemovedAtom { id: u32 },

    #[error("cannot remove atom {id}, since link {link} holds it; remove that too, or recursively")]
    Held { id: u32, link: u32 },

    #[error("{what} is past the limit of {limit}")]
    Limit { what: String, limit: u64 },

    #[error("{atom} has no value under {key}")]
    NoValue { atom: String, key: String },

    #[error("the work was cancelled")]
    Cancelled,

    /// A request that this device or backend cannot serve.
    #[error("{0}")]
    Unsupported(String),

    /// A request that makes no sense as it stands.
    #[error("{0}")]
    Invalid(String),

    /// A driver call failed. `code` is the symbolic name, such as `CL_OUT_OF_RESOURCES`.
    #[error("{call} failed: {code}")]
    Driver { call: &'static str, code: String },
}

impl Error {
    /// A failure to read or write `path`.
    pub fn io(path: impl AsRef<Path>, cause: io::Error) -> Self {
        Self::Io { path: path.as_ref().to_owned(), cause: Arc::new(cause) }
    }

    /// Malformed text at `place`.
    pub fn syntax(place: Place, message: impl Into<String>) -> Self {
        Self::Syntax(message.into()).at(place)
    }

    /// Input past a stated limit.
    #[cold]
    pub fn limit(what: impl Into<String>, limit: usize) -> Self {
        Self::Limit { what: what.into(), limit: limit as u64 }
    }

    /// The error itself, without any places that it was blamed on.
    pub fn unplaced(&self) -> &Self {
        match self {
            Self::At { cause, .. } => cause.unplaced(),
            _ => self,
        }
    }

    /// This error, blamed on a place in the user's text.
    pub fn at(self, place: Place) -> Self {
        Self::At { place, cause: Box::new(self) }
    }
}

fn list(names: &[String]) -> String {
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
