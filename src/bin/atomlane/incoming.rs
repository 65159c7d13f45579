//! `atomlane incoming`.

use atomlane::atomese::{Atomese, Script, write_atoms};
use atomlane::formats::picture::Picture;
use atomlane::{AtomId, Registry, Result};

use crate::atomese_files::AtomeseFiles;
use crate::output::{self, to_io};

/// Print the links that hold every given atom
#[derive(clap::Args)]
#[command(after_help = "Example:\n  atomlane incoming genes.scm --atom '(Gene \"TP53\")' --count")]
pub struct Incoming {
    #[command(flatten)]
    files: AtomeseFiles,
    /// An atom in Atomese, which may use the names that the files define
    #[arg(long = "atom", value_name = "ATOM", required = true, num_args = 1..)]
    atoms: Vec<String>,
    /// Print only the number of links
    #[arg(long)]
    count: bool,
    /// How to print the links
    #[arg(long, value_enum, default_value = "atomese", conflicts_with = "count")]
    format: FormatName,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FormatName {
    Atomese,
    /// A graph for Graphviz
    Dot,
}

impl Incoming {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let script = self.files.load(registry)?;
        let links = self.links(&script)?;
        if self.format == FormatName::Dot {
            let picture = Picture::of_atoms(script.table(), &links)?;
            return output::print(|out| write!(out, "{picture}"));
        }
        output::print(|out| {
            if self.count {
                return writeln!(out, "{}", links.len());
            }
            write_atoms(script.table(), &links, out).map_err(to_io)
        })
    }

    fn links(&self, script: &Script) -> Result<Vec<AtomId>> {
        let mut ids = Vec::new();
        for text in &self.atoms {
            let atom = script.parse_atom(text)?;
            match script.table().find(&atom)? {
                Some(id) => ids.push(id),
                None => output::note(format_args!("{} is not in the table", Atomese(&atom))),
            }
        }
        if ids.len() == self.atoms.len() { script.table().intersect(&ids) } else { Ok(Vec::new()) }
    }
}
