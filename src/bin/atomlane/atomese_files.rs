//! The Atomese files and snapshots that `run`, `stats`, `incoming` and `dump` start from.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use atomlane::atomese::{Form, Input, Script, Settled};
use atomlane::formats::files::names_rows;
use atomlane::formats::snapshot::Stored;
use atomlane::{Error, Registry, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::warn;

#[derive(clap::Args)]
pub struct AtomeseFiles {
    /// Atomese files or snapshots, read in order. They may be .gz, .bz2, .xz or .zst, and - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the seconds taken to load and index, and by each executed form, to standard error
    #[arg(long)]
    timing: bool,
    /// Run the Query and Bind forms together until nothing new appears
    #[arg(long)]
    fixpoint: bool,
    /// Stop rules that add more atoms than this [default: one for each 64 bytes of the device's memory]
    #[arg(long, value_name = "N", requires = "fixpoint")]
    max_atoms: Option<usize>,
    /// Store atoms exactly as written: replace no State, merge no scopes, and trigger nothing
    #[arg(long)]
    literal: bool,
}

/// What a command may have to act on.
pub enum Event<'a> {
    /// It is yet to be executed.
    Form(&'a Form),
    /// The rules of `--fixpoint` have run. They wait for a form of another kind, or for the end.
    Settled(Settled),
}

impl AtomeseFiles {
    /// Reads the files and executes their forms, with nothing printed and no C kernel launched.
    pub fn load(&self, registry: &Registry) -> Result<Script> {
        let mut script = self.run(registry, |script, event| {
            let Event::Form(form) = event else { return Ok(()) };
            let start = Instant::now();
            script.execute(form).map(|_| self.report("execute", start.elapsed()))
        })?;
        script.finish().map(|()| script)
    }

    /// Reads the files, and hands what happens in them to `act`.
    pub fn run(
        &self,
        registry: &Registry,
        mut act: impl FnMut(&mut Script, Event) -> Result<()>,
    ) -> Result<Script> {
        let device = registry.best()?;
        let mut loading = Some(Instant::now());
        let mut script = Script::new(registry, &device.atom_table()?);
        let mut end_load = |script: &Script| {
            let Some(start) = loading.take() else { return Ok(()) };
            let indexed = if self.timing { script.table().build_index() } else { Ok(()) };
            indexed.map(|()| self.report("load", start.elapsed()))
        };
        self.max_atoms.into_iter().for_each(|most| script.limit_atoms(most));
        let line = show_rounds(&mut script);
        let mut settle_before = |script: &mut Script, form: Option<&Form>| {
            let start = Instant::now();
            line.reset();
            let settled = script.settle();
            line.finish_and_clear();
            if let Some(settled) = settled? {
                self.report("fixpoint", start.elapsed());
                act(script, Event::Settled(settled))?;
            }
            let outcome = form.map_or(Ok(()), |form| act(script, Event::Form(form)));
            script.take_warnings().into_iter().for_each(warn);
            outcome
        };
        let mut has_rules = false;
        for path in &self.files {
            let Some(input) = open(path)?.into_atomese(script.table())? else { continue };
            let input = with_progress(input, path);
            let read = script.read(if self.literal { input.literal() } else { input });
            read.map_err(|error| advise_import(path, error))?;
            while let Some(form) = script.next_form()? {
                end_load(&script)?;
                if self.fixpoint && script.keep_rule(&form) {
                    has_rules = true;
                } else {
                    settle_before(&mut script, Some(&form))?;
                }
            }
        }
        if self.fixpoint && !has_rules {
            warn("--fixpoint has no rules: a rule is a Query or a Bind inside `cog-execute!`");
        }
        end_load(&script)?;
        settle_before(&mut script, None).map(|()| script)
    }

    pub fn report(&self, step: &str, time: Duration) {
        crate::trace::step(step, time);
        if self.timing {
            crate::output::note(format_args!("{step} {:.6} s", time.as_secs_f64()));
        }
    }
}

fn open(path: &Path) -> Result<Stored> {
    if path == "-" { Stored::reader("<stdin>", io::stdin()) } else { Stored::file(path) }
}

fn advise_import(path: &Path, error: Error) -> Error {
    if !names_rows(path) {
        return error;
    }
    Error::Invalid(format!("{error}\nIf {} holds rows, `atomlane import` reads it", path.display()))
}

/// Progress shows only on a terminal, and only once the work has taken this long.
const QUIET: Duration = Duration::from_millis(100);

/// A line that tells how far a script's rules have come.
fn show_rounds(script: &mut Script) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
    let line = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let shown = line.clone();
    script.observe_rules(move |progress| {
        if shown.elapsed() > QUIET && !shown.is_hidden() {
            shown.set_message(format!(
                "round {}: {} atoms derived",
                progress.rounds, progress.atoms
            ));
        }
        ControlFlow::Continue(())
    });
    line
}

fn with_progress(input: Input<'static>, path: &Path) -> Input<'static> {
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
