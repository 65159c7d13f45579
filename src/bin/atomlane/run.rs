//! `atomlane run`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use atomlane::atomese::{Answer, Form, Format, Output, RowWriter, Script, Settled};
use atomlane::formats::files::{self, extension};
use atomlane::formats::picture::Picture;
use atomlane::formats::{self, Frame};
use atomlane::{Error, Place, Registry, Result};
use clap::ValueEnum;

use crate::atomese_files::{AtomeseFiles, Event};
use crate::output::{self, blame, buffered, to_io};

/// Store the atoms of Atomese files, execute their forms, and print the results
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  atomlane run data.scm.gz script.scm --timing\n  \
                        atomlane run data.scm.gz query.scm --format csv --limit 10\n  \
    atomlane run data.atoms query.scm --out rows.parquet")]
pub struct Run {
    #[command(flatten)]
    files: AtomeseFiles,
    /// Print only each query's number of rows
    #[arg(long)]
    count: bool,
    /// How to write results [default: as the extension of --out says, or atomese]
    #[arg(long, value_enum)]
    format: Option<FormatName>,
    /// Write results to this file, which is replaced only once it is whole
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FormatName {
    Atomese,
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
    /// A graph of each query's rows, for Graphviz
    #[value(alias = "gv")]
    Dot,
    /// The last query's rows
    Parquet,
    /// The last query's rows, as an Arrow IPC file
    #[value(alias = "feather")]
    Arrow,
}

impl FormatName {
    fn of_file(path: Option<&Path>) -> Result<Self> {
        match &*path.map(extension).unwrap_or_default() {
            "" | "scm" | "txt" => Ok(Self::Atomese),
            own => Self::from_str(own, true).map_err(|_| {
                Error::Invalid(match own {
                    "atoms" => "`run` writes rows; `dump` saves a snapshot".to_owned(),
                    _ => format!("`.{own}` names no format that `run` writes; give --format"),
                })
            }),
        }
    }

    fn lines(self) -> Option<Format> {
        match self {
            Self::Atomese => Some(Format::Atomese),
            Self::Csv => Some(Format::Csv),
            Self::Jsonl => Some(Format::JsonLines),
            Self::Dot | Self::Parquet | Self::Arrow => None,
        }
    }

    fn is_binary(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }
}

/// A run in progress.
struct Running<'a> {
    options: &'a Run,
    format: FormatName,
    out: &'a mut dyn Write,
    out_name: &'a Path,
    /// The latest query, if only the last is written. One that gives values has no answer.
    latest: Option<(Option<Answer>, Place)>,
    has_grouped: bool,
}

impl Run {
    pub fn run(self, registry: &Registry) -> Result<()> {
        let path = self.out.as_deref().filter(|path| *path != "-");
        let format = self.format.map_or_else(|| FormatName::of_file(path), Ok)?;
        let refusal = match format.is_binary() {
            true if !cfg!(feature = "arrow") => return Err(formats::needs_arrow()),
            true if self.count => Some("--count prints text, and not Parquet or Arrow"),
            true if path.is_none() && io::stdout().is_terminal() => {
                Some("Parquet and Arrow are not for a terminal; give --out FILE")
            }
            _ => None,
        };
        refusal.map_or(Ok(()), |reason| Err(Error::Invalid(reason.to_owned())))?;
        let run = |out: &mut dyn Write, out_name: &Path| {
            Running { options: &self, format, out, out_name, latest: None, has_grouped: false }
                .run(registry)
        };
        match path {
            Some(path) => files::save(path, |out| run(out, path).map_err(io::Error::other)),
            None => run(&mut io::stdout(), "standard output".as_ref()),
        }
    }
}

impl Running<'_> {
    fn run(mut self, registry: &Registry) -> Result<()> {
        let mut script = self.options.files.run(registry, |script, event| match event {
            Event::Form(form) => self.execute(script, form),
            Event::Settled(settled) => self.show_rules(settled),
        })?;
        script.finish()?;
        if !self.options.group_by.is_empty() && !self.has_grouped {
            let reason =
                "--group-by groups the rows of a Meet or a Get, and the files execute none";
            return Err(Error::Invalid(reason.to_owned()));
        }
        match self.latest.take() {
            Some((Some(answer), place)) => self.write(answer, Instant::now(), &place),
            Some((None, place)) => {
                let reason =
                    "rows of values are not supported in Parquet or Arrow; use csv or jsonl";
                Err(Error::Unsupported(reason.to_owned()).at(place))
            }
            None if self.format.is_binary() => Err(Error::Invalid(
                "the files run no query, so there are no rows to write".to_owned(),
            )),
            None => Ok(()),
        }
    }

    fn print(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let written = buffered(&mut *self.out, |out| write(out).map_err(to_io));
        written.map_err(|cause| blame(self.out_name, cause))
    }

    fn print_text(&mut self, text: impl std::fmt::Display) -> Result<()> {
        let written = buffered(&mut *self.out, |out| write!(out, "{text}"));
        written.map_err(|cause| blame(self.out_name, cause))
    }

    fn execute(&mut self, script: &mut Script, form: &Form) -> Result<()> {
        let (start, Run { group_by, top, files, count, limit, .. }) =
            (Instant::now(), self.options);
        if !group_by.is_empty()
            && let Some(query) = script.query(form)?
        {
            let names = Vec::from_iter(group_by.iter().map(|name| name.trim()));
            let answer =
                Answer::of_counts(script.table(), query, &names, top.unwrap_or(usize::MAX));
            let answer = answer.map_err(|error| error.at(form.place().clone()))?;
            self.has_grouped = true;
            return self.show(answer, start, form.place());
        }
        // SAFETY: by asking to run a script, the user vouches for its kernels.
        match unsafe { script.execute_trusted(form) }? {
            Output::Rows(answer) => self.show(answer, start, form.place()),
            Output::Values(mut rows) => {
                rows.truncate(limit.map_or(usize::MAX, |most| most as usize));
                if *count {
                    files.report("execute", start.elapsed());
                    return self.print_text(format_args!("{}\n", rows.len()));
                } else if self.format.is_binary() {
                    self.keep_latest(None, form.place());
                }
                self.show_replies(Output::Values(rows), start)
            }
            replies => self.show_replies(replies, start),
        }
    }

    fn show_replies(&mut self, replies: Output, start: Instant) -> Result<()> {
        self.options.files.report("execute", start.elapsed());
        match self.format.lines() {
            Some(format) => self.print(|out| replies.write_as(format, out)),
            None => replies.write_to(io::stderr()),
        }
    }

    fn show_rules(&mut self, settled: Settled) -> Result<()> {
        if self.options.explain {
            let done = settled.fixpoint;
            output::note(format_args!("{} rounds added {} atoms", done.rounds, done.added));
        }
        let mut rules = settled.new_rules.into_iter();
        rules.try_for_each(|(form, answer)| self.show(answer, Instant::now(), form.place()))
    }

    fn show(&mut self, answer: Answer, start: Instant, place: &Place) -> Result<()> {
        if !self.format.is_binary() {
            return self.write(answer, start, place);
        }
        self.keep_latest(Some(answer), place);
        Ok(())
    }

    fn keep_latest(&mut self, answer: Option<Answer>, place: &Place) {
        if let Some((_, earlier)) = self.latest.replace((answer, place.clone())) {
            output::warn(format_args!(
                "{earlier}: these rows are left out, since the file holds one query's"
            ));
        }
    }

    fn write(&mut self, answer: Answer, start: Instant, place: &Place) -> Result<()> {
        let Run { limit, count, files, explain, .. } = self.options;
        let write = || {
            let answer = answer.limit(limit.unwrap_or(u64::MAX))?;
            if *count {
                let count = answer.count()?;
                files.report("execute", start.elapsed());
                self.print_text(format_args!("{count}\n"))?;
            } else {
                let printing = match self.format.lines() {
                    Some(format) => self.list(&answer, format)?,
                    None => self.write_whole(Frame::of_answer(&answer)).map(|()| Duration::ZERO)?,
                };
                files.report("execute", start.elapsed().saturating_sub(printing));
            }
            if *explain {
                output::note(format_args!("{place}: {}", answer.explain()?));
            }
            Ok(())
        };
        write().map_err(|error: Error| error.at(place.clone()))
    }

    fn write_whole(&mut self, frame: Frame) -> Result<()> {
        match self.format {
            #[cfg(feature = "arrow")]
            FormatName::Parquet => self.print(|out| formats::arrow::write_parquet(frame, out)),
            #[cfg(feature = "arrow")]
            FormatName::Arrow => self.print(|out| formats::arrow::write_arrow(frame, out)),
            _ => self.print_text(Picture::of_rows(frame)?),
        }
    }

    /// Prints each chunk as it is computed, and gives the time that the printing took.
    fn list(&mut self, answer: &Answer, format: Format) -> Result<Duration> {
        let mut printing = Duration::ZERO;
        self.print(|out| {
            let mut writer = RowWriter::new(answer, format, out)?;
            for chunk in answer.chunks() {
                let chunk = chunk?;
                answer.table().device().finish()?;
                let start = Instant::now();
                writer.write(&chunk)?;
                printing += start.elapsed();
            }
            Ok(())
        })?;
        Ok(printing)
    }
}
