//! `atomlane dump`.

use std::path::PathBuf;

use atomlane::{AtomTable, Registry, Result, atomese, formats};

use crate::atomese_files::AtomeseFiles;
use crate::output::{self, to_io};

/// Print the table as Atomese, or save it as a snapshot
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  atomlane dump old.scm.gz more.scm --out merged.scm\n  \
    atomlane dump genes.scm --out genes.atoms")]
pub struct Dump {
    #[command(flatten)]
    files: AtomeseFiles,
    #[command(flatten)]
    destination: Destination,
}

#[derive(clap::Args)]
pub struct Destination {
    /// Write to this file, which is replaced only once it is whole. A .atoms file is a snapshot, and a .gz, .bz2, .xz or .zst file is compressed
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Dump {
    pub fn run(self, registry: &Registry) -> Result<()> {
        self.destination.check()?;
        let mut script = self.files.load(registry)?;
        script.save_values()?;
        self.destination.write(script.table())
    }
}

impl Destination {
    pub fn check(&self) -> Result<()> {
        self.out.as_deref().map_or(Ok(()), formats::check_table_name)
    }

    pub fn write(&self, table: &AtomTable) -> Result<()> {
        match self.out.as_ref().filter(|path| **path != *"-") {
            Some(path) => formats::save(table, path),
            None => output::print(|out| atomese::dump(table, out).map_err(to_io)),
        }
    }
}
