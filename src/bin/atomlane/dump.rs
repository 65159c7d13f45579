//! `atomlane dump`.

use std::io::Write;
use std::path::PathBuf;

use atomlane::{Registry, Result, atomese};

use crate::atomese_files::AtomeseFiles;
use crate::compress::compress_for;
use crate::output::{self, to_io};
use crate::save::save;

/// Print the table as Atomese: each atom that no link holds or that has values
#[derive(clap::Args)]
#[command(after_help = "Example:\n  atomlane dump old.scm.gz more.scm --out merged.scm")]
pub struct Dump {
    #[command(flatten)]
    files: AtomeseFiles,
    /// Write to this file, which is replaced only once the dump is whole. A .gz, .bz2, .xz or .zst file is compressed
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Dump {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let mut script = self.files.load(registry)?;
        script.save_values()?;
        let write = |out: &mut dyn Write| atomese::dump(script.table(), out).map_err(to_io);
        match self.out.as_ref().filter(|path| **path != *"-") {
            Some(path) => save(path, |out| compress_for(path, out, write)),
            None => output::print(write),
        }
    }
}
