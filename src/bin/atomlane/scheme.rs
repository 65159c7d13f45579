//! `atomlane scheme`.

use std::path::PathBuf;

use atomlane::atomese::Script;
use atomlane::{Registry, Result};
use atomlane_guile::Program;

/// Run a Guile script, or Guile's prompt, with a table on the device as its AtomSpace
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  atomlane scheme script.scm --device opencl://\n  \
                        atomlane scheme script.scm -- genes.scm.gz 10")]
pub struct Scheme {
    /// The script, or - for standard input [default: the prompt]
    file: Option<PathBuf>,
    /// Words that follow the script's path in (command-line)
    #[arg(last = true, requires = "file")]
    args: Vec<String>,
}

impl Scheme {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let script = Script::new(registry, &registry.best()?.atom_table()?);
        let program =
            self.file.map_or(Program::Repl, |path| Program::Script { path, args: self.args });
        // SAFETY: by asking to run a script, the user vouches for it.
        match unsafe { atomlane_guile::run(script, program) }? {
            0 => Ok(()),
            status => std::process::exit(status.into()),
        }
    }
}
