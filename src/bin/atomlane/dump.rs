//! `atomlane dump`.

use std::io::Write;
use std::path::PathBuf;

use atomlane::{Registry, Result, atomese};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::atomese_files::AtomeseFiles;
use crate::output::{self, to_io};
use crate::save::save;

/// Print the table as Atomese: each atom that no link holds or that has values
#[derive(clap::Args)]
#[command(after_help = "Example:\n  atomlane dump old.scm.gz more.scm --out merged.scm")]
pub struct Dump {
    #[command(flatten)]
    files: AtomeseFiles,
    /// Write to this file, which is replaced only once the dump is whole. A .gz file is gzipped
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Dump {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let mut script = self.files.load(registry)?;
        script.save_values()?;
        let write = |out: &mut dyn Write| atomese::dump(script.table(), out).map_err(to_io);
        match self.out.as_ref().filter(|path| **path != *"-") {
            Some(path) if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz")) => {
                save(path, |out| {
                    let mut zipped = GzEncoder::new(out, Compression::default());
                    write(&mut zipped).and_then(|()| zipped.try_finish())
                })
            }
            Some(path) => save(path, write),
            None => output::print(write),
        }
    }
}
