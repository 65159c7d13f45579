//! What an executed form gives back.

use std::fmt;
use std::io::Write;

use atomlane_atomese::print::output_error;
use atomlane_atomese::print::{Float, Quoted, write_list};
use atomlane_atomese::{Answer, Atomese, Format, RowWriter};
use atomlane_core::{Result, Value};

/// The results of one form.
#[derive(Debug)]
pub enum Output {
    /// Setting a value has none, and `*-stream-*` has any number.
    Replies(Vec<Reply>),
    /// A query's rows, which are still on the device.
    Rows(Answer),
    /// The rows of a query whose rewrites give values. They are on the host.
    Values(Vec<Reply>),
}

impl Output {
    /// Writes one result a line. A failure of `out` is an [`Error::Io`](atomlane_core::Error::Io).
    pub fn write_to(self, out: impl Write) -> Result<()> {
        self.write_as(Format::Atomese, out)
    }

    /// As [`write_to`](Self::write_to), in any format. A reply is one cell of Atomese, which JSON
    /// has under the key `result`.
    pub fn write_as(self, format: Format, mut out: impl Write) -> Result<()> {
        match self {
            Self::Replies(replies) | Self::Values(replies) => replies
                .iter()
                .try_for_each(|reply| writeln!(out, "{}", format.line(&reply.to_string())))
                .map_err(output_error),
            Self::Rows(answer) => {
                let mut writer = RowWriter::new(&answer, format, out)?;
                answer.chunks().try_for_each(|chunk| writer.write(&chunk?))
            }
        }
    }

    /// The results in order, on the host.
    pub fn into_replies(self) -> Result<Vec<Reply>> {
        match self {
            Self::Replies(replies) | Self::Values(replies) => Ok(replies),
            Self::Rows(answer) => Ok(answer.to_values()?.into_iter().map(Reply::Value).collect()),
        }
    }
}

/// One result, on the host. It displays as Atomese.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reply {
    /// An atom or a value.
    Value(Value),
    /// The numbers that an `OpenclFloatValue` held when it was looked at.
    DeviceVector(Vec<f64>),
    /// An `OpenclJobValue`.
    Job {
        /// The kernel's name.
        kernel: String,
        /// Each vector as the kernel left it, and each scalar as a `Connector`.
        args: Vec<Reply>,
    },
    /// A `LinkValue` that holds some of these.
    List(Vec<Reply>),
    /// `#f`: the atom has no value under that key.
    Missing,
}

impl Reply {
    /// The nearest thing that a table can hold.
    pub(super) fn into_value(self) -> Value {
        match self {
            Self::Value(value) => value,
            Self::DeviceVector(numbers) => Value::Float(numbers),
            Self::Job { args: replies, .. } | Self::List(replies) => {
                Value::Link(replies.into_iter().map(Self::into_value).collect())
            }
            Self::Missing => Value::Void,
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => Atomese(value).fmt(f),
            Self::DeviceVector(numbers) => {
                write_list(f, "OpenclFloatValue", numbers.iter().copied().map(Float))
            }
            Self::Job { kernel, args } => {
                write!(f, "(OpenclJobValue (ItemNode {}) ", Quoted(kernel))?;
                write_list(f, "LinkValue", args)?;
                f.write_str(")")
            }
            Self::List(replies) => write_list(f, "LinkValue", replies),
            Self::Missing => f.write_str("#f"),
        }
    }
}
