//! Prints the C++ that OpenCL C files become: `translate cuda|host [--check] FILE...`.

use std::process::ExitCode;

use atomlane_clc::{Dialect, Target, preprocess};
use atomlane_core::{Error, Result, Source};

fn translate() -> Result<String> {
    let usage = || Error::Invalid("usage: translate cuda|host [--check] FILE...".into());
    let mut args = std::env::args().skip(1).peekable();
    let dialect = match args.next().as_deref() {
        Some("cuda") => Dialect::Cuda,
        Some("host") => Dialect::Host,
        _ => return Err(usage()),
    };
    let checked = args.next_if_eq("--check").is_some();
    let files = args.map(Source::file).collect::<Result<Vec<_>>>()?;
    let mut source = files.into_iter().reduce(Source::and).ok_or_else(usage)?;
    source.checked = checked;
    preprocess(&source, &Target::translated())?.translate(dialect)
}

fn main() -> ExitCode {
    match translate() {
        Ok(text) => print!("{text}"),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
