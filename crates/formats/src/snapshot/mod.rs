//! A table in one file, with its ids, types, values and incoming index. It opens on any backend.
//!
//! ```no_run
//! # use atomlane_core::{AtomTable, Device, Result};
//! use atomlane_formats::snapshot::{self, Snapshot};
//!
//! fn copy(table: &AtomTable, other: &Device) -> Result<AtomTable> {
//!     snapshot::save(table, "graph.atoms")?;
//!     Snapshot::file("graph.atoms")?.open(other)
//! }
//! ```

mod container;
mod values;

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use atomlane_atomese::roles::{self, Role};
use atomlane_atomese::{Input, dump};
use atomlane_core::contents::Outline;
use atomlane_core::scopes::free_variables;
use atomlane_core::{Atom, AtomTable, AtomType, Device, Error, Result, decompressed};
use bytemuck::cast_slice;

use self::container::{Bytes, Container, Tensor};
use crate::files::{self, spooled};

/// Writes a table's snapshot. The same table gives the same bytes on every backend. A failure of
/// `out` is an [`Error::Io`].
pub fn write(table: &AtomTable, out: impl Write) -> Result<()> {
    let (Outline { types, runs, values }, arrays) = table.contents()?;
    let values = values::Writer::write(types, values)?;
    let types = values::write_types(&values.types);
    let [names, children, offsets, links] = arrays.each_ref().map(|words| cast_slice(words));
    let (runs, atoms, numbers) =
        (cast_slice(&runs), cast_slice(&values.atoms), cast_slice(&values.numbers));
    let (types, trees) = (types.as_bytes(), &values.trees);
    container::write(
        [names, children, offsets, links, runs, atoms, numbers, &[], types, trees],
        out,
    )
    .map_err(files::output_error)
}

/// Writes a table's snapshot to a file, which replaces the old one only once it is whole.
pub fn save(table: &AtomTable, path: impl AsRef<Path>) -> Result<()> {
    files::save(path.as_ref(), |out| write(table, out).map_err(files::to_io))
}

/// A snapshot that has yet to be read or checked.
pub struct Snapshot<'a> {
    name: PathBuf,
    bytes: Box<dyn Bytes + Send + 'a>,
    len: u64,
}

/// A file that a table can start from.
pub enum Stored {
    /// Text, for a script to read.
    Atomese(Input<'static>),
    /// A snapshot.
    Snapshot(Snapshot<'static>),
}

/// The first bytes, which are enough to tell a snapshot from text.
fn start_of(bytes: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    bytes.take(9).read_to_end(&mut start).map(|_| start)
}

fn starts_a_snapshot(start: &[u8]) -> bool {
    matches!(start, [_, _, _, 0, 0, 0, 0, 0, b'{'])
}

impl Stored {
    /// Tells by a file's contents which it is. Either may be compressed.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || File::open(path);
        // A pipe can be read only once.
        if !path.is_file() {
            let pipe = open().map_err(|cause| Error::io(path, cause))?;
            return Self::reader(&path.to_string_lossy(), pipe);
        }
        // A fault is the reader of Atomese's to report.
        let is_snapshot = open().and_then(decompressed).and_then(start_of).is_ok_and(|start| {
            let is_no_text = start.len() < 9 || start.contains(&0);
            starts_a_snapshot(&start) || is_no_text && files::extension(path) == "atoms"
        });
        match is_snapshot {
            true => Snapshot::file(path).map(Self::Snapshot),
            false => Input::file(path).map(Self::Atomese),
        }
    }

    /// The same for any source of bytes, with the name that errors give it. A snapshot is copied
    /// to a temporary file.
    pub fn reader(name: &str, bytes: impl Read + Send + 'static) -> Result<Self> {
        let blame = |cause| Error::io(name, cause);
        let mut bytes = decompressed(bytes).map_err(blame)?;
        let start = start_of(&mut bytes).map_err(blame)?;
        let (is_snapshot, bytes) = (starts_a_snapshot(&start), io::Cursor::new(start).chain(bytes));
        match is_snapshot {
            true => Snapshot::of_file(name.as_ref(), spooled(bytes)).map(Self::Snapshot),
            false => Ok(Self::Atomese(Input::reader(name, bytes))),
        }
    }

    /// The text that is left for a script of `table` to read. A snapshot leaves none if it is the
    /// table's first contents, and then keeps its ids. Otherwise it is added as its dump would be, but
    /// literally if any of its atoms would act.
    pub fn into_atomese(self, table: &AtomTable) -> Result<Option<Input<'static>>> {
        let snapshot = match self {
            Self::Atomese(input) => return Ok(Some(input)),
            Self::Snapshot(snapshot) if snapshot.restore(table)? => return Ok(None),
            Self::Snapshot(snapshot) => snapshot,
        };
        let blame = |cause| files::blame(std::env::temp_dir(), cause);
        let mut text = tempfile::tempfile().map_err(blame)?;
        let opened = snapshot.open(table.device())?;
        dump(&opened, BufWriter::new(&text)).map_err(|error| blame(files::to_io(error)))?;
        text.rewind().map_err(blame)?;
        let input = Input::reader(&snapshot.name.to_string_lossy(), text);
        Ok(Some(if has_actions(&opened)? { input.literal() } else { input }))
    }
}

/// Whether it has atoms that act as they are read, which only a literal reading can have stored.
fn has_actions(table: &AtomTable) -> Result<bool> {
    let acts_always = |own: AtomType| Role::of(own).stored == roles::Stored::Acts;
    let mut types = AtomType::all();
    types.retain(|&own| Role::of(own).may_act());
    let links = table.transaction(|table| table.atoms_of_types(&types, 0))?.to_vec()?;
    let acts = |link: &Atom| acts_always(link.atom_type()) || free_variables(link).is_empty();
    Ok(table.get_many(&links)?.iter().any(acts))
}

impl<'a> Snapshot<'a> {
    /// A file. One that is compressed is first unpacked to a temporary file.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let open = || {
            let mut file = File::open(&path)?;
            if starts_a_snapshot(&start_of(&file)?) {
                return Ok(file);
            }
            file.rewind().and_then(|()| spooled(decompressed(file)?))
        };
        Self::of_file(path.as_ref(), open())
    }

    fn of_file(name: &Path, file: io::Result<File>) -> Result<Self> {
        let with_len = file.and_then(|file| Ok((file.metadata()?.len(), file)));
        let (len, file) = with_len.map_err(|cause| Error::io(name, cause))?;
        Ok(Self { name: name.to_owned(), bytes: Box::new(file), len })
    }

    /// Bytes in memory, which errors call `<snapshot>`.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { name: "<snapshot>".into(), bytes: Box::new(bytes), len: bytes.len() as u64 }
    }

    /// A new table with its atoms, ids and values.
    pub fn open(&self, device: &Device) -> Result<AtomTable> {
        let table = device.atom_table()?;
        self.restore(&table).map(|_| table)
    }

    /// Fills a table and gives true, unless that has ever given an id.
    fn restore(&self, table: &AtomTable) -> Result<bool> {
        let restore = || {
            let file = Container::open(&self.name, &*self.bytes, self.len)?;
            let types = values::read_types(&file.whole(Tensor::Types)?)?;
            let values = values::Reader {
                trees: &file.whole(Tensor::ValueTrees)?,
                atoms: &file.whole(Tensor::ValueAtoms)?,
                numbers: &file.whole(Tensor::ValueNumbers)?,
                types: &types,
            }
            .read()?;
            table.restore(Outline { types, runs: file.whole(Tensor::Runs)?, values }, &file)
        };
        restore().map_err(|error| files::in_file(&self.name, error))
    }
}
