//! The safetensors file that holds a snapshot's arrays, and their checksums.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use atomlane_core::contents::{Array, Arrays, damaged};
use atomlane_core::limits::reserve;
use atomlane_core::{Error, Result};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use crc32fast::Hasher;
use parking_lot::Mutex;
use serde_json::{Value, json};

const VERSION: u64 = 1;
const LONGEST_HEADER: u64 = 1 << 20;

/// The tensors in the order of the file. The first four are those of [`Array`].
#[derive(Clone, Copy)]
pub enum Tensor {
    Runs = 4,
    ValueAtoms,
    ValueNumbers,
    Checksums,
    Types,
    ValueTrees,
}

const NAMES: [&str; 10] = [
    "atoms.names",
    "atoms.children",
    "incoming.offsets",
    "incoming.links",
    "atoms.runs",
    "values.atoms",
    "values.numbers",
    "checksums",
    "types",
    "values.trees",
];

/// A tensor's type, and the bytes in an element.
fn dtype(tensor: usize) -> (&'static str, u64) {
    if tensor < Tensor::Types as usize { ("U32", 4) } else { ("U8", 1) }
}

fn check_byte_order() -> Result<()> {
    let refusal = || Error::Unsupported("snapshots need a little-endian machine".to_owned());
    cfg!(target_endian = "little").then_some(()).ok_or_else(refusal)
}

/// Writes the tensors, in the order of [`NAMES`]. The one in the place of the checksums is empty.
pub fn write(tensors: [&[u8]; NAMES.len()], mut out: impl Write) -> io::Result<()> {
    check_byte_order().map_err(io::Error::other)?;
    let (checksums, mut tensors) = (tensors.map(crc32fast::hash), tensors);
    tensors[Tensor::Checksums as usize] = cast_slice(&checksums);
    let mut header = json!({ "__metadata__": { "atomlane": VERSION.to_string() } });
    let mut end = 0;
    for (tensor, bytes) in tensors.iter().enumerate() {
        let ((dtype, size), len) = (dtype(tensor), bytes.len() as u64);
        header[NAMES[tensor]] =
            json!({ "dtype": dtype, "shape": [len / size], "data_offsets": [end, end + len] });
        end += len;
    }
    let mut header = header.to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    [&header[..]].into_iter().chain(tensors).try_for_each(|bytes| out.write_all(bytes))?;
    out.flush()
}

/// Bytes that many threads can read at once.
pub trait Bytes: Sync {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
}

impl Bytes for &[u8] {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(&mut self.get(offset as usize..).unwrap_or_default(), bytes)
    }
}

/// A file is read and not mapped, so nothing that another process does to it can reach a table.
impl Bytes for std::fs::File {
    #[cfg(unix)]
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, bytes, offset)
    }

    #[cfg(windows)]
    fn read_at(&self, mut offset: u64, mut bytes: &mut [u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match std::os::windows::fs::FileExt::seek_read(self, bytes, offset)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => (offset, bytes) = (offset + read as u64, &mut bytes[read..]),
            }
        }
        Ok(())
    }
}

/// A snapshot whose header has been checked.
pub struct Container<'a> {
    name: &'a Path,
    bytes: &'a dyn Bytes,
    places: Vec<Range<u64>>,
    checksums: [u32; NAMES.len()],
    /// For each large array, where each piece that was read starts, and its checksum.
    pieces: Mutex<[Vec<(usize, Hasher)>; 4]>,
}

impl<'a> Container<'a> {
    pub fn open(name: &'a Path, bytes: &'a dyn Bytes, len: u64) -> Result<Self> {
        check_byte_order()?;
        let (places, checksums, pieces) = Default::default();
        let mut container = Self { name, bytes, places, checksums, pieces };
        let check_len = |needed: u64| match needed > len {
            true => Err(Error::Invalid(format!(
                "the snapshot is cut short: it has {len} bytes, and needs {needed} or more"
            ))),
            false => Ok(()),
        };
        let mut header_len = [0; 8];
        check_len(8).and_then(|()| container.read_at(0, &mut header_len))?;
        let header_len = u64::from_le_bytes(header_len);
        if header_len > LONGEST_HEADER {
            return Err(not_a_snapshot());
        }
        let (mut header, mut end) = (vec![0; header_len as usize], 8 + header_len);
        check_len(end).and_then(|()| container.read_at(8, &mut header))?;
        let header: Value =
            serde_json::from_slice(&header).map_err(|_| damaged("its header is not JSON"))?;
        check_version(&header)?;
        for (tensor, name) in NAMES.iter().enumerate() {
            let ((dtype, size), first) = (dtype(tensor), end - 8 - header_len);
            let count = header[name]["shape"][0].as_u64().filter(|&count| count < 1 << 48);
            let (count, start) = (count.unwrap_or_default(), end);
            let offsets = [first, first + count * size];
            if header[name] != json!({ "dtype": dtype, "shape": [count], "data_offsets": offsets })
            {
                return Err(damaged(format_args!("its header misplaces `{name}`")));
            }
            end += count * size;
            container.places.push(start..end);
        }
        check_len(end)?;
        let place = container.places[Tensor::Checksums as usize].clone();
        if end < len || place.end - place.start != size_of_val(&checksums) as u64 {
            return Err(damaged("it is not as long as its header says"));
        }
        let mut checksums = checksums;
        container.read_at(place.start, cast_slice_mut(&mut checksums))?;
        container.checksums = checksums;
        container.check(Tensor::Checksums as usize, 0).map(|()| container)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.bytes.read_at(offset, bytes).map_err(|cause| Error::io(self.name, cause))
    }

    fn check(&self, tensor: usize, checksum: u32) -> Result<()> {
        let fault = || damaged(format_args!("the checksum of `{}` is wrong", NAMES[tensor]));
        (checksum == self.checksums[tensor]).then_some(()).ok_or_else(fault)
    }

    /// All of a tensor, with its checksum verified.
    pub fn whole<T: Pod>(&self, tensor: Tensor) -> Result<Vec<T>> {
        let (Range { start, end }, mut all) = (self.places[tensor as usize].clone(), Vec::new());
        let len = (end - start) as usize / size_of::<T>();
        reserve(&mut all, len)?;
        all.resize(len, T::zeroed());
        self.read_at(start, cast_slice_mut(&mut all))?;
        self.check(tensor as usize, crc32fast::hash(cast_slice(&all))).map(|()| all)
    }
}

fn not_a_snapshot() -> Error {
    Error::Invalid("this is not a snapshot of a table, or its header is damaged".to_owned())
}

fn check_version(header: &Value) -> Result<()> {
    match header["__metadata__"]["atomlane"].as_str().and_then(|text| text.parse::<u64>().ok()) {
        Some(VERSION) => Ok(()),
        Some(newer) if newer > VERSION => Err(Error::Unsupported(format!(
            "the snapshot is in format {newer}, and this atomlane reads up to {VERSION}; upgrade it"
        ))),
        _ => Err(not_a_snapshot()),
    }
}

impl Arrays for Container<'_> {
    fn len(&self, array: Array) -> usize {
        let place = &self.places[array as usize];
        (place.end - place.start) as usize / 4
    }

    fn read(&self, array: Array, first: usize, words: &mut [u32]) -> Result<()> {
        // A part is summed while the read has left it in the cache.
        const PART: usize = 1 << 18;
        let (start, mut sum) =
            (self.places[array as usize].start + 4 * first as u64, Hasher::new());
        let parts = cast_slice_mut(words).chunks_mut(PART).zip((start..).step_by(PART));
        for (part, offset) in parts {
            self.read_at(offset, part)?;
            sum.update(part);
        }
        if !words.is_empty() {
            self.pieces.lock()[array as usize].push((first, sum));
        }
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        self.pieces.lock().iter_mut().enumerate().try_for_each(|(tensor, pieces)| {
            let mut sum = Hasher::new();
            pieces.sort_unstable_by_key(|(first, _)| *first);
            pieces.iter().for_each(|(_, piece)| sum.combine(piece));
            self.check(tensor, sum.finalize())
        })
    }
}
