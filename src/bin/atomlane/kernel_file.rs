//! The arguments that name a program, which `describe` and `launch` share.

use std::path::{Path, PathBuf};

use atomlane::{Result, Source};

#[derive(clap::Args)]
pub struct KernelFile {
    /// The program, whose extension gives its language. It may be compressed, and - is OpenCL C on standard input
    file: PathBuf,
    /// Define a macro, or set a WGSL override
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Search a folder for includes
    #[arg(short = 'I', value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
    /// Pass options to the compiler, such as -cl-std=CL3.0
    #[arg(long, allow_hyphen_values = true)]
    options: Vec<String>,
}

impl KernelFile {
    pub fn source(&self) -> Result<Source> {
        let mut source = if self.file == Path::new("-") {
            Source::reader("standard input", std::io::stdin())?.include(".")
        } else {
            Source::file(&self.file)?
        };
        for definition in &self.defines {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            source = source.define(name, value);
        }
        let source = self.include_folders.iter().fold(source, Source::include);
        Ok(self.options.iter().fold(source, |source, options| source.option(options)))
    }
}

/// Prints the warnings of a build's log. Some drivers fill the rest with their progress.
pub fn show_warnings(log: &str) {
    log.lines().filter(|line| line.contains("warning")).for_each(crate::output::note);
}
