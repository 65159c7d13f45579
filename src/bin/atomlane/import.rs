//! `atomlane import`.

use std::io;
use std::path::PathBuf;

use atomlane::formats::import::{self, Dialect, Template};
use atomlane::{Registry, Result};

use crate::dump::Destination;

/// Make atoms and values of the rows of CSV, TSV, Parquet or Arrow files
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    atomlane import members.csv --as '(Member (Gene $gene) (Concept $term))' --out genes.atoms\n  \
    atomlane import a.tsv --as '(Gene $1)' b.tsv --as '(Concept $1)' --out both.atoms")]
pub struct Import {
    /// Files of rows, which may be compressed. - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Atomese in which $name, $"a name" and $1 are cells. Give one for all files, or one for each
    #[arg(long = "as", value_name = "TEMPLATE", required = true)]
    templates: Vec<String>,
    /// What comes between cells, such as ';' or tab [default: tab in a .tsv file, else a comma]
    #[arg(long, value_name = "CHARACTER", value_parser = Dialect::separator_named)]
    separator: Option<u8>,
    /// The first row is a header, although the template names no column
    #[arg(long)]
    header: bool,
    /// Skip so many lines above the table
    #[arg(long, value_name = "N", default_value = "0")]
    skip: u64,
    /// No cell is quoted, so a " is text like any other
    #[arg(long)]
    no_quotes: bool,
    #[command(flatten)]
    destination: Destination,
}

impl Import {
    pub fn run(self, registry: &Registry) -> Result<()> {
        if ![1, self.files.len()].contains(&self.templates.len()) {
            return Err(atomlane::Error::Invalid(format!(
                "give one --as, or one for each of the {} files",
                self.files.len()
            )));
        }
        self.destination.check()?;
        let templates: Vec<Template> =
            self.templates.iter().map(|text| text.parse()).collect::<Result<_>>()?;
        let (separator, has_header) = (self.separator, self.header.then_some(true));
        let (dialect, table) = (
            Dialect { separator, has_header, skip: self.skip, is_unquoted: self.no_quotes },
            registry.best()?.atom_table()?,
        );
        for (path, template) in self.files.iter().zip(templates.iter().cycle()) {
            match path == "-" {
                true => import::reader(&table, "<stdin>", io::stdin(), template, dialect),
                false => import::file(&table, path, template, dialect),
            }?;
        }
        self.destination.write(&table)
    }
}
