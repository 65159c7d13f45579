//! The Atomese files that `run`, `stats`, `incoming` and `dump` start from.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use atomlane::atomese::{Form, Input, Script};
use atomlane::{Registry, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

#[derive(clap::Args)]
pub struct AtomeseFiles {
    /// Atomese files, read in order. They may be gzipped, and - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the seconds taken to load and index, and by each executed form, to standard error
    #[arg(long)]
    timing: bool,
}

impl AtomeseFiles {
    /// Reads the files and executes their forms, with nothing printed and no C kernel launched.
    pub fn load(&self, registry: &Registry) -> Result<Script> {
        let mut script = self.run(registry, |script, form| {
            let start = Instant::now();
            script.execute(form).map(|_| self.report("execute", start.elapsed()))
        })?;
        script.finish().map(|()| script)
    }

    /// Reads the files, and hands each of their forms to `execute`.
    pub fn run(
        &self,
        registry: &Registry,
        mut execute: impl FnMut(&mut Script, &Form) -> Result<()>,
    ) -> Result<Script> {
        let device = registry.best()?;
        let mut loading = self.timing.then(Instant::now);
        let mut script = Script::new(registry, &device.atom_table()?);
        let mut end_load = |script: &Script| {
            let Some(start) = loading.take() else { return Ok(()) };
            script.table().build_index().map(|()| self.report("load", start.elapsed()))
        };
        for path in &self.files {
            script.read(with_progress(open(path)?, path))?;
            while let Some(form) = script.next_form()? {
                end_load(&script)?;
                execute(&mut script, &form)?;
            }
        }
        end_load(&script)?;
        Ok(script)
    }

    pub fn report(&self, step: &str, time: Duration) {
        if self.timing {
            crate::output::note(format_args!("{step} {:.6} s", time.as_secs_f64()));
        }
    }
}

fn open(path: &Path) -> Result<Input<'static>> {
    if path == "-" { Ok(Input::reader("<stdin>", io::stdin())) } else { Input::file(path) }
}

/// The bar shows only on a terminal, and only once the file has proved slow to read.
fn with_progress(input: Input<'static>, path: &Path) -> Input<'static> {
    const QUIET: Duration = Duration::from_millis(100);
    let (bar, template) = match input.size() {
        Some(size) => (ProgressBar::new(size), "{msg} {wide_bar} {bytes}/{total_bytes}"),
        None => (ProgressBar::no_length(), "{msg} {bytes}"),
    };
    let bar = bar
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_message(path.display().to_string())
        .with_finish(ProgressFinish::AndClear);
    input.on_progress(move |bytes| {
        if bar.elapsed() > QUIET {
            bar.set_position(bytes);
        }
    })
}
