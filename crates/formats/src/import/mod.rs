//! Atoms and values from the rows of CSV, TSV, Parquet and Arrow, through a [`Template`].
//!
//! Cells go straight into batches of atoms on one thread, while the caller's adds finished batches
//! to the table. Each call is one transaction, so a fault in any row adds nothing.
//!
//! ```
//! # use atomlane_core::{AtomTable, Result};
//! use atomlane_formats::import::{self, Dialect};
//!
//! fn add_members(table: &AtomTable) -> Result<u64> {
//!     let template = "(Member (Gene $gene) (Concept $term))".parse()?;
//!     import::file(table, "members.csv", &template, Dialect::default())
//! }
//! ```

#[cfg(feature = "arrow")]
mod batches;
mod csv;
mod pieces;
mod template;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc;
use std::{fmt, thread};

use atomlane_atomese::Input;
use atomlane_core::{AtomId, AtomTable, Error, Result, Transaction, decompressed};
use atomlane_query::check_interrupt;

pub use self::csv::MAX_ROW_BYTES;
use self::pieces::{Piece, Sink};
pub use self::template::{MAX_TEMPLATE_DEPTH, Template};
use crate::files::in_file;

/// How a CSV or TSV file is laid out. Parquet and Arrow files need none of this.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    /// What comes between cells. The default is a tab in a `.tsv` or `.tab` file, and else a comma.
    pub separator: Option<u8>,
    /// Whether the first row names the columns. By default it does if the template names any.
    pub has_header: Option<bool>,
    /// The number of lines above the table.
    pub skip: u64,
    /// Whether a `"` is text like any other, even at the start of a cell.
    pub is_unquoted: bool,
}

impl Dialect {
    /// The separator that some text names: one ASCII character, `tab` or `\t`.
    pub fn separator_named(name: &str) -> Result<u8> {
        match name.as_bytes() {
            b"tab" | b"\\t" => Ok(b'\t'),
            &[only] if !b"\"\r\n\0".contains(&only) && !only.is_ascii_alphanumeric() => Ok(only),
            _ => Err(Error::Invalid(format!("{} cannot be a separator", shown(name)))),
        }
    }
}

/// What rows are added to. An [`AtomTable`] is one.
pub trait Destination {
    /// The table.
    fn table(&self) -> &AtomTable;

    /// Hears of atoms that the rows have, new or not, while the table is locked.
    fn note(&self, _ids: &[AtomId]) {}
}

impl Destination for AtomTable {
    fn table(&self) -> &AtomTable {
        self
    }
}

#[derive(Clone, Copy)]
enum Binary {
    Parquet,
    Arrow,
    ArrowStream,
}

/// Adds the atoms of each row of a file, and gives the number of rows. The file's contents tell its
/// format, and it may be compressed.
pub fn file(
    table: &impl Destination,
    path: impl AsRef<Path>,
    template: &Template,
    dialect: Dialect,
) -> Result<u64> {
    let path = path.as_ref();
    let bytes = File::open(path).map_err(|cause| Error::io(path, cause))?;
    add(table, path, bytes, path.is_file(), template, dialect)
}

/// The same for any source of bytes, with the name that errors give it.
pub fn reader(
    table: &impl Destination,
    name: &str,
    bytes: impl Read + Send,
    template: &Template,
    dialect: Dialect,
) -> Result<u64> {
    add(table, name.as_ref(), bytes, false, template, dialect)
}

/// The same for Arrow batches. They are all read before the table is locked, so they may be its
/// own rows.
#[cfg(feature = "arrow")]
pub fn batches(
    table: &impl Destination,
    mut rows: impl arrow_array::RecordBatchReader,
    template: &Template,
) -> Result<u64> {
    let mut pieces = Vec::new();
    batches::read(&mut rows, template, &mut |piece| {
        check_interrupt().map(|()| pieces.push(piece))
    })?;
    table.table().transaction(|change| add_pieces(table, change, template, pieces))
}

fn add_pieces(
    destination: &impl Destination,
    table: &mut Transaction,
    template: &Template,
    pieces: impl IntoIterator<Item = Piece>,
) -> Result<u64> {
    pieces.into_iter().try_fold(0, |rows, piece| {
        let rows = rows + piece.rows;
        check_interrupt()?;
        destination.note(piece.add_to(table, template)?.as_slice());
        Ok(rows)
    })
}

fn add(
    table: &impl Destination,
    name: &Path,
    bytes: impl Read + Send,
    is_file: bool,
    template: &Template,
    dialect: Dialect,
) -> Result<u64> {
    const PIECES_AHEAD: usize = 8;
    let (sender, pieces) = mpsc::sync_channel(PIECES_AHEAD);
    let read = move || {
        let sink = &mut |piece| sender.send(piece).map_err(|_| Error::Cancelled);
        read_rows(name, bytes, is_file, template, dialect, sink)
            .map_err(|error| in_file(name, error))
    };
    thread::scope(|scope| {
        let reader = thread::Builder::new().name("atomlane-import".to_owned());
        let reader = reader.spawn_scoped(scope, read).map_err(|cause| Error::io(name, cause))?;
        table.table().transaction(|change| {
            let rows = add_pieces(table, change, template, pieces)?;
            reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| rows)
        })
    })
}

fn read_rows(
    name: &Path,
    bytes: impl Read + Send,
    is_file: bool,
    template: &Template,
    dialect: Dialect,
    sink: Sink,
) -> Result<()> {
    let blame = |cause| Error::io(name, cause);
    let (mut plain, mut start) = (decompressed(bytes).map_err(blame)?, Vec::new());
    plain.by_ref().take(8).read_to_end(&mut start).map_err(blame)?;
    let format = match &start[..] {
        // PAR1 is also a gene, which a tab or a comma would follow.
        [b'P', b'A', b'R', b'1', 0x15 | 0x16 | 0x19 | 0x26, ..] => Some(Binary::Parquet),
        b"ARROW1\0\0" => Some(Binary::Arrow),
        [0xff, 0xff, 0xff, 0xff, ..] => Some(Binary::ArrowStream),
        _ => None,
    };
    let bytes = io::Cursor::new(start.clone()).chain(plain);
    match format {
        None => csv::read(
            name,
            Input::reader("", bytes).decode().map_err(blame)?,
            template,
            dialect,
            sink,
        ),
        #[cfg(feature = "arrow")]
        Some(format) => {
            // These are read from the end, so one that is compressed or piped is copied first.
            let is_plain = |mut file: &File| {
                let mut own = [0; 8];
                file.read_exact(&mut own).and_then(|()| io::Seek::rewind(&mut file)).is_ok()
                    && own[..] == start
            };
            let file =
                is_file.then(|| File::open(name).ok().filter(|file| is_plain(file))).flatten();
            let file = file.map_or_else(|| crate::files::spooled(bytes), Ok).map_err(blame)?;
            batches::read_file(format, file, template, sink)
        }
        #[cfg(not(feature = "arrow"))]
        Some(_) => {
            let _ = is_file;
            Err(crate::needs_arrow())
        }
    }
}

#[cold]
fn at_row(row: u64, fault: impl fmt::Display) -> Error {
    Error::Invalid(format!("row {row}: {fault}"))
}

/// The start of a user's text, fit for a message.
fn shown(text: &str) -> String {
    const LONGEST: usize = 60;
    let plain =
        |own: char| if own.is_control() { own.escape_default().to_string() } else { own.into() };
    let more = if text.chars().nth(LONGEST).is_some() { "..." } else { "" };
    format!("`{}{more}`", String::from_iter(text.chars().take(LONGEST).map(plain)))
}
