//! Where text comes from.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use atomlane_core::{Error, Result, decompressed};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

pub(crate) type Bytes<'a> = Box<dyn Read + Send + 'a>;

/// Atomese to be read: UTF-8, or UTF-16 with a byte-order mark, which may be compressed with gzip,
/// bzip2, xz or Zstandard.
pub struct Input<'a> {
    pub(crate) name: String,
    /// What the paths of kernels are relative to.
    pub(crate) folder: PathBuf,
    pub(crate) is_literal: bool,
    size: Option<u64>,
    bytes: Bytes<'a>,
}

impl<'a> Input<'a> {
    /// What the paths in it are relative to.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A file. The paths in it are relative to its folder.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        Ok(Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            size: file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len()),
            ..Self::reader(&path.to_string_lossy(), file)
        })
    }

    /// Text in memory, which errors call `<text>`.
    pub fn text(text: &'a str) -> Self {
        Self { size: Some(text.len() as u64), ..Self::reader("<text>", text.as_bytes()) }
    }

    /// Any source of bytes, with the name that errors give it.
    pub fn reader(name: &str, bytes: impl Read + Send + 'a) -> Self {
        let (name, folder) = (name.to_owned(), PathBuf::new());
        Self { name, folder, is_literal: false, size: None, bytes: Box::new(bytes) }
    }

    /// Stores its atoms exactly as they are written: no `State` replaces another, no scopes are
    /// merged, no definition is checked, and a `Trigger` or a `Delete` is data.
    pub fn literal(self) -> Self {
        Self { is_literal: true, ..self }
    }

    /// Its size in bytes as it is stored, if that is known.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Tells `report` from time to time how much of [`size`](Self::size) has been read.
    pub fn on_progress(self, report: impl FnMut(u64) + Send + 'a) -> Self {
        Self { bytes: Box::new(Counted { bytes: self.bytes, total: 0, report }), ..self }
    }

    /// Its text as UTF-8, which has yet to be validated.
    #[doc(hidden)]
    pub fn decode(self) -> io::Result<Bytes<'a>> {
        let mut plain = decompressed(self.bytes)?;
        let mut start = read_up_to('\u{feff}'.len_utf8(), &mut plain)?;
        let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
        let bytes = Box::new(Cursor::new(start.split_off(mark)).chain(plain));
        if encoding == UTF_8 {
            return Ok(bytes);
        }
        let decoder = Some(encoding.new_decoder_without_bom_handling());
        Ok(Box::new(Utf16 { bytes, decoder, text: Cursor::default(), line: 1 }))
    }
}

fn read_up_to(count: usize, bytes: &mut Bytes) -> io::Result<Vec<u8>> {
    let mut read = Vec::new();
    bytes.take(count as u64).read_to_end(&mut read).map(|_| read)
}

/// Refuses what is malformed. A replacement character would make two names one.
struct Utf16<'a> {
    bytes: Bytes<'a>,
    /// Until the end of the bytes.
    decoder: Option<Decoder>,
    text: Cursor<String>,
    line: usize,
}

impl Read for Utf16<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const PIECE: usize = 1 << 16;
        if self.text.position() == self.text.get_ref().len() as u64
            && let Some(mut decoder) = self.decoder.take()
        {
            let piece = read_up_to(PIECE, &mut self.bytes)?;
            let (mut text, is_last) = (String::with_capacity(2 * PIECE), piece.len() < PIECE);
            let (outcome, _) =
                decoder.decode_to_string_without_replacement(&piece, &mut text, is_last);
            self.line += memchr::memchr_iter(b'\n', text.as_bytes()).count();
            if outcome != DecoderResult::InputEmpty {
                let message = format!("line {} has half of a UTF-16 character", self.line);
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            (self.text, self.decoder) = (Cursor::new(text), (!is_last).then_some(decoder));
        }
        self.text.read(buffer)
    }
}

struct Counted<'a, F> {
    bytes: Bytes<'a>,
    total: u64,
    report: F,
}

impl<F: FnMut(u64)> Read for Counted<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.total += count as u64;
        (self.report)(self.total);
        Ok(count)
    }
}
