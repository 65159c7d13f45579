//! Output that is compressed as its name says.

use std::io::{self, Write};
use std::path::Path;

/// Each encoder is finished by hand, since one that is dropped hides a failure to write its end.
pub fn compress_for(
    path: &Path,
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    macro_rules! through {
        ($encoder:expr) => {{
            let mut encoder = $encoder;
            write(&mut encoder).and_then(|()| encoder.finish().map(drop))
        }};
    }
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("gz") => through!(flate2::write::GzEncoder::new(out, Default::default())),
        Some("bz2") => through!(bzip2::write::BzEncoder::new(out, Default::default())),
        Some("xz") => through!(liblzma::write::XzEncoder::new(out, 6)),
        Some("zst") => through!(zstd::Encoder::new(out, 0)?),
        _ => write(out),
    }
}
