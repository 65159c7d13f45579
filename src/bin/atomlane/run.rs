//! `atomlane run`.

use std::io::Write;
use std::time::{Duration, Instant};

use atomlane::atomese::{Answer, Form, Format, Output, RowWriter, Script, Settled};
use atomlane::{AtomTable, Error, Place, Registry, Result};

use crate::atomese_files::{AtomeseFiles, Event};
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
    /// Print each distinct binding of these variables of each Meet, then its number of rows, largest first
    #[arg(long, value_name = "VARIABLES", value_delimiter = ',')]
    group_by: Vec<String>,
    /// Print only the K largest groups
    #[arg(long, value_name = "K", requires = "group_by")]
    top: Option<usize>,
    /// Print each query's plan, with the rows and time of each step, to standard error
    #[arg(long)]
    explain: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Atomese,
    Csv,
    Jsonl,
}

impl Run {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let mut script = self.files.run(registry, |script, event| match event {
            Event::Form(form) => self.execute(script, form),
            Event::Settled(settled) => self.show_rules(settled, script.table()),
        })?;
        script.finish()
    }

    fn execute(&self, script: &mut Script, form: &Form) -> Result<()> {
        let start = Instant::now();
        if !self.group_by.is_empty()
            && let Some(query) = script.query(form)?
        {
            let names = Vec::from_iter(self.group_by.iter().map(|name| name.trim()));
            let answer =
                Answer::of_counts(script.table(), query, &names, self.top.unwrap_or(usize::MAX));
            let answer = answer.map_err(|error| error.at(form.place().clone()))?;
            return self.show(answer, script.table(), start, form.place());
        }
        // SAFETY: by asking to run a script, the user vouches for its kernels.
        match unsafe { script.execute_trusted(form) }? {
            Output::Rows(answer) => self.show(answer, script.table(), start, form.place()),
            replies => {
                self.files.report("execute", start.elapsed());
                output::print(|out| replies.write_as(self.format(), out).map_err(to_io))
            }
        }
    }

    fn show_rules(&self, settled: Settled, table: &AtomTable) -> Result<()> {
        if self.explain {
            let done = settled.fixpoint;
            output::note(format_args!("{} rounds added {} atoms", done.rounds, done.added));
        }
        settled
            .new_rules
            .into_iter()
            .try_for_each(|(form, answer)| self.show(answer, table, Instant::now(), form.place()))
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
