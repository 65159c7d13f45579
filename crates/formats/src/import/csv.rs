//! The rows of CSV and TSV files.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use atomlane_core::{Error, Result};
use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::pieces::{Builder, Row, Sink, parse_number};
use super::{Dialect, Template, at_row};

const SEPARATORS: [u8; 4] = *b",\t;|";

/// The longest row of a CSV or TSV file.
pub const MAX_ROW_BYTES: usize = 1 << 28;

/// A last line of our own. The parser takes a quote that is never closed to run to the end of the
/// file, which shows only in that it swallows this.
const LAST_LINE: &[u8] = b"\n\0end\0\n";

/// Where a row's bytes so far have ended. The parser drops the quotes of `"a" b` without a word.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    BeforeCell,
    Unquoted,
    Open,
    Closed,
    Stray,
}

impl Quoting {
    fn after(self, byte: u8, separator: u8) -> Self {
        match (self, byte) {
            (Self::Stray, _) => Self::Stray,
            (Self::Open, b'"') => Self::Closed,
            (Self::Open, _) | (Self::BeforeCell | Self::Closed, b'"') => Self::Open,
            _ if [separator, b'\r', b'\n'].contains(&byte) => Self::BeforeCell,
            (Self::Closed, _) => Self::Stray,
            _ => Self::Unquoted,
        }
    }
}

struct Records<'a> {
    name: &'a Path,
    input: Box<dyn BufRead + 'a>,
    parser: Reader,
    /// The separator, unless quotes are text.
    quoted_between: Option<u8>,
    quoting: Quoting,
    /// The cells of the current row end to end, and where each ends. Both have room to spare.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
    count: u64,
    last_line: u64,
}

impl Records<'_> {
    /// Moves to the next row that is not blank, if there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.read()?;
            if self.text() == LAST_LINE.trim_ascii() && self.is_at_end()? {
                return Ok(false);
            } else if self.text().ends_with(LAST_LINE) && self.is_at_end()? {
                return Err(at_row(
                    self.row(),
                    "a quote is opened and never closed; if no cell is quoted, turn quotes off",
                ));
            } else if !self.text().iter().all(u8::is_ascii_whitespace) {
                return Ok(true);
            }
        }
    }

    fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.input.fill_buf().map_err(|cause| Error::io(self.name, cause))?.is_empty())
    }

    #[inline]
    fn read(&mut self) -> Result<()> {
        let (mut len, mut width) = (0, 0);
        self.quoting = Quoting::BeforeCell;
        loop {
            let input = self.input.fill_buf().map_err(|cause| Error::io(self.name, cause))?;
            if (len, width, self.quoting) == (0, 0, Quoting::BeforeCell) {
                // The parser passes over blank lines, and counts only those that end in LF.
                self.count += input.iter().take_while(|&&byte| byte == b'\r').count() as u64;
            }
            let (outcome, read, written, ended) =
                self.parser.read_record(input, &mut self.bytes[len..], &mut self.ends[width..]);
            let took_line_end = input[..read].last() == Some(&b'\n');
            // A row from which no two bytes were dropped has no quoted cell.
            let is_plain = outcome == ReadRecordResult::Record
                && (len, width, self.quoting) == (0, 0, Quoting::BeforeCell)
                && read < written + ended + 2;
            if let Some(separator) = self.quoted_between.filter(|_| !is_plain) {
                self.quoting = input[..read]
                    .iter()
                    .fold(self.quoting, |so_far, &byte| so_far.after(byte, separator));
            }
            self.input.consume(read);
            (len, width) = (len + written, width + ended);
            match outcome {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::Record => {
                    (self.width, self.count) = (width, self.count + 1);
                    self.last_line = self.parser.line() - u64::from(took_line_end);
                    return Ok(());
                }
                ReadRecordResult::End => return Err(at_row(self.last_line, "the file ends here")),
                _ if len + 8 * width >= MAX_ROW_BYTES => {
                    let limit = Error::limit("the size in bytes of a row", MAX_ROW_BYTES);
                    return Err(at_row(
                        self.last_line + 1,
                        format_args!("{limit}; is a quote left open?"),
                    ));
                }
                ReadRecordResult::OutputFull => self.bytes.resize(2 * len, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * width, 0),
            }
        }
    }

    #[inline]
    fn check_quotes(&self) -> Result<()> {
        match self.quoting {
            Quoting::Stray => Err(at_row(
                self.row(),
                "text follows a closing quote; if no cell is quoted, turn quotes off",
            )),
            _ => Ok(()),
        }
    }

    #[inline]
    fn text(&self) -> &[u8] {
        &self.bytes[..self.ends[self.width - 1]]
    }

    #[inline]
    fn cell(&self, at: usize) -> &[u8] {
        &self.bytes[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }

    fn cells(&self) -> Vec<String> {
        (0..self.width).map(|at| String::from_utf8_lossy(self.cell(at)).into_owned()).collect()
    }

    /// The line on which the row starts. Lines that end in a bare CR are counted as rows.
    fn row(&self) -> u64 {
        let inner_lines = self.text().iter().filter(|&&byte| byte == b'\n').count();
        (self.last_line - inner_lines as u64).max(self.count)
    }

    /// Another separator with which the row would have the template's columns, or more than one.
    fn likely_separator(&self, template: &Template, own: u8) -> Option<u8> {
        let line = self.cells().join(char::from(own).encode_utf8(&mut [0; 4]));
        SEPARATORS.into_iter().filter(|&other| other != own).find(|&other| {
            let names =
                Vec::from_iter(line.split(char::from(other)).map(|name| name.trim_matches('"')));
            names.len() > 1 && template.find_columns(&names).is_ok()
        })
    }

    /// Says why the first row lacks the template's columns, after a look at those below it.
    #[cold]
    fn explain(&mut self, template: &Template, separator: u8, fault: String) -> Error {
        const MOST_TITLE_ROWS: usize = 30;
        let first = self.row();
        for _ in 0..MOST_TITLE_ROWS {
            let (row, mut causes) = (self.row(), Vec::new());
            let fits = template.find_columns(&self.cells()).is_ok();
            let other = self.likely_separator(template, separator).filter(|_| !fits);
            causes.extend(other.map(wrong_separator));
            if row > first && (fits || other.is_some()) {
                let skip = row - 1;
                causes
                    .push(format!("the table seems to start at row {row}, so set skip to {skip}"));
            }
            if !causes.is_empty() {
                return at_row(first, format_args!("{fault}; {}", causes.join("; ")));
            }
            if !self.advance().unwrap_or(false) {
                break;
            }
        }
        at_row(first, fault)
    }
}

fn wrong_separator(other: u8) -> String {
    let name = if other == b'\t' { "tab".to_owned() } else { format!("`{}`", char::from(other)) };
    format!("the cells seem to be separated by {name}, so set the separator to that")
}

struct Cells<'a> {
    records: &'a Records<'a>,
    places: &'a [usize],
    /// Whether the header has a space after a separator, which is then no part of any cell.
    is_padded: bool,
}

impl Cells<'_> {
    #[inline]
    fn cell(&self, column: usize) -> Result<&str, String> {
        let text = str::from_utf8(self.records.cell(self.places[column]));
        match text.map_err(|_| "is not UTF-8; save the file in that encoding".to_owned())? {
            text if !self.is_padded => Ok(text),
            text if text.starts_with(' ') && text.trim_start().starts_with('"') => {
                Err("has a space before its quote; remove the spaces after separators".to_owned())
            }
            text => Ok(text.trim_matches(' ')),
        }
    }
}

impl Row for Cells<'_> {
    #[inline]
    fn text(&self, column: usize, text: &mut String) -> Result<(), String> {
        self.cell(column).map(|cell| text.push_str(cell))
    }

    fn numbers(&self, column: usize, numbers: &mut Vec<f64>) -> Result<(), String> {
        parse_number(self.cell(column)?).map(|number| numbers.push(number))
    }
}

/// Passes over some lines, whose quotes mean nothing, and gives how many there were.
fn skip_lines(text: &mut impl BufRead, most: u64) -> io::Result<u64> {
    for skipped in 0..most {
        match text.bytes().find(|byte| matches!(byte, Ok(b'\r' | b'\n') | Err(_))).transpose()? {
            None => return Ok(skipped),
            Some(b'\r') if text.fill_buf()?.starts_with(b"\n") => text.consume(1),
            Some(_) => {}
        }
    }
    Ok(most)
}

/// `text` is unpacked, and has no byte-order mark.
pub fn read(
    name: &Path,
    text: impl Read,
    template: &Template,
    dialect: Dialect,
    sink: Sink,
) -> Result<()> {
    let has_tabs = matches!(&*crate::files::extension(name), "tsv" | "tab");
    let separator = dialect.separator.unwrap_or(if has_tabs { b'\t' } else { b',' });
    let has_header = dialect.has_header.unwrap_or(template.has_names());
    if template.has_names() && !has_header {
        return Err(Error::Invalid("with no header, columns are `$1`, `$2` and so on".to_owned()));
    }
    let mut text = BufReader::with_capacity(1 << 18, text);
    let skipped = skip_lines(&mut text, dialect.skip).map_err(|cause| Error::io(name, cause))?;
    let mut records = Records {
        name,
        input: Box::new(text.chain(LAST_LINE)),
        parser: ReaderBuilder::new().delimiter(separator).quoting(!dialect.is_unquoted).build(),
        quoted_between: (!dialect.is_unquoted).then_some(separator),
        quoting: Quoting::BeforeCell,
        bytes: vec![0; 1 << 10],
        ends: vec![0; 16],
        width: 0,
        count: skipped,
        last_line: skipped,
    };
    records.parser.set_line(skipped + 1);
    let mut has_row = records.advance()?;
    if !has_row {
        return if has_header {
            Err(Error::Invalid("it has no header".to_owned()))
        } else {
            Ok(())
        };
    }
    let (first, width) = (records.row(), records.width);
    if records.text().contains(&0) {
        return Err(at_row(first, "this is not text, or is UTF-16 with no byte-order mark"));
    }
    let places = match template.find_columns(&records.cells()) {
        Ok(places) => places,
        Err(fault) => return Err(records.explain(template, separator, fault)),
    };
    if let (1, None, Some(other)) =
        (width, dialect.separator, records.likely_separator(template, separator))
    {
        return Err(at_row(first, wrong_separator(other)));
    }
    let is_padded = has_header && (1..width).any(|at| records.cell(at).starts_with(b" "));
    let mut builder = Builder::new(template, sink);
    has_row = !has_header || records.advance()?;
    while has_row {
        records.check_quotes()?;
        if records.width != width {
            let cells = |count| format!("{count} cell{}", if count == 1 { "" } else { "s" });
            let (own, theirs) = (cells(records.width), cells(width));
            return Err(at_row(
                records.row(),
                format_args!("it has {own}, and row {first} has {theirs}"),
            ));
        }
        builder.push(&Cells { records: &records, places: &places, is_padded }, || records.row())?;
        has_row = records.advance()?;
    }
    builder.finish()
}
