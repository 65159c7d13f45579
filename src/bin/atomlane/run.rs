//! `atomlane run`.

use std::io::Write;
use std::time::{Duration, Instant};

use atomlane::atomese::{Answer, Form, Format, Output, RowWriter, Script};
use atomlane::query::{Rule, fixpoint};
use atomlane::{AtomTable, Error, Place, Registry, Result};

use crate::atomese_files::AtomeseFiles;
use crate::output::{self, to_io};

/// Store the atoms of Atomese files, execute their forms, and print the results
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  atomlane run data.scm.gz script.scm --timing\n  \
                        atomlane run data.scm.gz query.scm --format csv --limit 10")]
pub struct Run {
    #[command(flatten)]
    files: AtomeseFiles,
    /// Print only each query's number of rows
    #[arg(long)]
    count: bool,
    /// How to print results
    #[arg(long, value_enum, default_value = "atomese")]
    format: FormatName,
    /// Print or count no more than this many rows of each query
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print each query's plan, with the rows and time of each step, to standard error
    #[arg(long)]
    explain: bool,
    /// Run the Query and Bind forms together until nothing new appears
    #[arg(long)]
    fixpoint: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Atomese,
    Csv,
    Jsonl,
}

/// The rules of `--fixpoint`. They wait for the next form of another kind, or for the end.
#[derive(Default)]
struct Rules {
    all: Vec<(Rule, Form)>,
    shown: usize,
    /// The size of the table when they last had nothing to add.
    settled_at: Option<usize>,
}

impl Run {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let mut rules = Rules::default();
        let mut script = self.files.run(registry, |script, form| {
            if self.fixpoint
                && let Some(rule) = script.rule(form)?
            {
                rules.all.push((rule, form.clone()));
                rules.settled_at = None;
                return Ok(());
            }
            self.settle(&mut rules, script)?;
            self.execute(script, form)
        })?;
        self.settle(&mut rules, &mut script)?;
        script.finish()
    }

    fn execute(&self, script: &mut Script, form: &Form) -> Result<()> {
        let start = Instant::now();
        // SAFETY: by asking to run a script, the user vouches for its kernels.
        match unsafe { script.execute_trusted(form) }? {
            Output::Rows(answer) => self.show(answer, script.table(), start, form.place()),
            replies => {
                self.files.report("execute", start.elapsed());
                output::print(|out| replies.write_as(self.format(), out).map_err(to_io))
            }
        }
    }

    fn settle(&self, rules: &mut Rules, script: &mut Script) -> Result<()> {
        // Values may have changed since these rules were made or last run.
        for (rule, form) in rules.all.iter_mut().filter(|(_, form)| form.reads_values()) {
            *rule = script.rule(form)?.expect("this form gave a rule before");
            rules.settled_at = None;
        }
        let (table, Some((_, last))) = (script.table(), rules.all.last()) else { return Ok(()) };
        if rules.settled_at == Some(table.len()) {
            return Ok(());
        }
        let start = Instant::now();
        let done = fixpoint(table, rules.all.iter().map(|(rule, _)| rule));
        let done = done.map_err(|error| error.at(last.place().clone()))?;
        self.files.report("fixpoint", start.elapsed());
        if self.explain {
            output::note(format_args!("{} rounds added {} atoms", done.rounds, done.added));
        }
        for (rule, form) in &rules.all[rules.shown..] {
            let start = Instant::now();
            self.show(Answer::of_rule(table, rule.clone())?, table, start, form.place())?;
        }
        (rules.shown, rules.settled_at) = (rules.all.len(), Some(table.len()));
        Ok(())
    }

    fn show(&self, answer: Answer, table: &AtomTable, start: Instant, place: &Place) -> Result<()> {
        let show = || {
            let answer = answer.limit(self.limit.unwrap_or(u64::MAX))?;
            if self.count {
                let count = answer.count()?;
                self.files.report("execute", start.elapsed());
                output::print(|out| writeln!(out, "{count}"))?;
            } else {
                let printing = self.list(&answer, table)?;
                self.files.report("execute", start.elapsed().saturating_sub(printing));
            }
            if self.explain {
                output::note(format_args!("{place}: {}", answer.explain()?));
            }
            Ok(())
        };
        show().map_err(|error: Error| error.at(place.clone()))
    }

    /// Prints each chunk as it is computed, and gives the time that the printing took.
    fn list(&self, answer: &Answer, table: &AtomTable) -> Result<Duration> {
        let mut printing = Duration::ZERO;
        let mut write = |out: &mut dyn Write| {
            let mut writer = RowWriter::new(answer, self.format(), out)?;
            for chunk in answer.chunks() {
                let chunk = chunk?;
                table.device().finish()?;
                let start = Instant::now();
                writer.write(&chunk)?;
                printing += start.elapsed();
            }
            Ok(())
        };
        output::print(|out| write(out).map_err(to_io))?;
        Ok(printing)
    }

    fn format(&self) -> Format {
        match self.format {
            FormatName::Atomese => Format::Atomese,
            FormatName::Csv => Format::Csv,
            FormatName::Jsonl => Format::JsonLines,
        }
    }
}
