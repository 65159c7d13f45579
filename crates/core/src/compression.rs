//! Input that may be compressed.

use std::io::{self, Cursor, Read};
use std::path::Path;

use liblzma::read::XzDecoder;
use niffler::send::compression::Format;

/// The bytes of a file or stream, unpacked if they are gzip, bzip2, xz or Zstandard.
pub fn decompressed<'a>(
    mut stored: impl Read + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    // niffler takes anything shorter for an error.
    const SHORTEST: usize = 5;
    let mut start = Vec::new();
    if stored.by_ref().take(SHORTEST as u64).read_to_end(&mut start)? < SHORTEST {
        return Ok(Box::new(Cursor::new(start)));
    }
    let whole = Box::new(Cursor::new(start).chain(stored));
    match niffler::send::sniff(whole).map_err(io::Error::other)? {
        // niffler would drop all but the first of several joined xz files.
        (whole, Format::Lzma) => Ok(Box::new(XzDecoder::new_multi_decoder(whole))),
        (whole, _) => Ok(niffler::send::get_reader(whole).map_err(io::Error::other)?.0),
    }
}

/// A file's extension in lower case, apart from that of any compression.
pub fn extension(path: &Path) -> String {
    let of = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match of(path) {
        own if matches!(&*own, "gz" | "bz2" | "xz" | "zst") => of(&path.with_extension("")),
        own => own,
    }
}
