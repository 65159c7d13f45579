//! Input that may be gzipped.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;

const MAGIC: &[u8] = b"\x1f\x8b";

/// The bytes of a file or stream, unpacked if they start as gzip does.
pub fn unzipped<'a>(mut stored: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut start = Vec::new();
    stored.by_ref().take(MAGIC.len() as u64).read_to_end(&mut start)?;
    let (is_gzipped, whole) = (start == MAGIC, Cursor::new(start).chain(stored));
    Ok(if is_gzipped { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) })
}
