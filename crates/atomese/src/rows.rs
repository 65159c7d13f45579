//! A query's rows as text, in bounded memory.

use std::fmt::Write as _;
use std::io::Write;
use std::ops::Range;

use atomlane_core::{AtomId, AtomTable, AtomType, Result, StoredAtom};
use hashbrown::HashMap;

use crate::print::{Quoted, output_error};
use crate::{Answer, Atomese, Chunk};

/// The most cells that are on the host at once.
const WINDOW_CELLS: usize = 1 << 19;
/// Atoms are rendered once, until their text is this long.
const KEPT_BYTES: usize = 32 << 20;
/// Links that are deeper than this are fetched whole, which is slower.
const KEPT_LEVELS: usize = 2;
const FLUSH_BYTES: usize = 1 << 17;

/// How results are written. In CSV and JSON a node is its name, and a link is its Atomese.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A bare atom for one column, and otherwise a `LinkValue`.
    #[default]
    Atomese,
    /// A header, then the rows. Text that a spreadsheet would take for a formula gets a `'` first,
    /// and so does text that starts with one. To undo that, drop a cell's first `'`.
    Csv,
    /// An object for each row, with the columns' names as keys.
    JsonLines,
}

impl Format {
    /// Appends text as one cell.
    fn escape(self, text: &str, out: &mut String) {
        match self {
            Self::Atomese => out.push_str(text),
            Self::JsonLines => out.push_str(&serde_json::Value::from(text).to_string()),
            Self::Csv => {
                let is_number = text.starts_with('-') && text.parse().is_ok_and(f64::is_finite);
                let is_formula = text.starts_with(['\t', '\r'])
                    || text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number;
                let guard = if is_formula || text.starts_with('\'') { "'" } else { "" };
                // Where lists are written with `;` or tabs, spreadsheets split at those too.
                if text.is_empty() || text.contains([',', '"', '\n', '\r', ';', '\t']) {
                    out.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
                } else {
                    out.extend([guard, text]);
                }
            }
        }
    }

    fn escaped(self, text: &str) -> String {
        let mut cell = String::new();
        self.escape(text, &mut cell);
        cell
    }

    /// A result that is no query's, as a row of one cell.
    #[doc(hidden)]
    pub fn line(self, text: &str) -> String {
        match self {
            Self::JsonLines => format!("{{\"result\":{}}}", self.escaped(text)),
            _ => self.escaped(text),
        }
    }
}

/// Writes the chunks of an [`Answer`], one row a line. A failure of `out` is an
/// [`Error::Io`](atomlane_core::Error::Io).
pub struct RowWriter<W> {
    cells: Cells,
    columns: Vec<Column>,
    row_end: &'static str,
    pending: Vec<u8>,
    out: W,
}

struct Column {
    /// What comes between the cell before and this one.
    prefix: String,
    unbound: String,
}

/// The text of the atoms that were met lately.
struct Cells {
    table: AtomTable,
    format: Format,
    /// Each atom's position in `spans`.
    known: HashMap<AtomId, u32>,
    spans: Vec<Range<usize>>,
    text: String,
    /// The Atomese of their children, from which an ordered link's is put together.
    below: Option<Box<Cells>>,
}

impl<W: Write> RowWriter<W> {
    /// Starts with the header, if the format has one.
    pub fn new(answer: &Answer, format: Format, mut out: W) -> Result<Self> {
        let names = answer.names();
        if format == Format::Csv {
            let header: Vec<_> = names.iter().map(|name| format.escaped(name)).collect();
            writeln!(out, "{}", header.join(",")).map_err(output_error)?;
        }
        let (start, between, row_end) = match (format, names.len()) {
            (Format::Atomese, 0) => ("", "", "(LinkValue)\n"),
            (Format::JsonLines, 0) => ("", "", "{}\n"),
            (Format::Atomese, 1) | (Format::Csv, _) => ("", ",", "\n"),
            (Format::Atomese, _) => ("(LinkValue ", " ", ")\n"),
            (Format::JsonLines, _) => ("{", ",", "}\n"),
        };
        let column = |(position, name): (usize, &String)| {
            let prefix = if position == 0 { start } else { between };
            let (key, unbound) = match format {
                Format::Atomese => (String::new(), format!("(VariableNode {})", Quoted(name))),
                Format::Csv => (String::new(), String::new()),
                Format::JsonLines => (format.escaped(name) + ":", "null".to_owned()),
            };
            Column { prefix: format!("{prefix}{key}"), unbound }
        };
        Ok(Self {
            cells: Cells::new(&answer.table, format, KEPT_LEVELS),
            columns: names.iter().enumerate().map(column).collect(),
            row_end,
            pending: Vec::new(),
            out,
        })
    }

    /// Writes one of the answer's chunks.
    pub fn write(&mut self, chunk: &Chunk) -> Result<()> {
        let window = WINDOW_CELLS / self.columns.len().max(1);
        for start in (0..chunk.len).step_by(window) {
            let rows = start..chunk.len.min(start + window);
            self.cells.forget_if_full();
            let cells = chunk
                .columns
                .iter()
                .map(|ids| self.cells.render(ids.slice(rows.clone())?.to_vec()?));
            let cells = cells.collect::<Result<Vec<_>>>()?;
            let counts = chunk
                .counts
                .as_ref()
                .map(|counts| counts.slice(rows.clone())?.to_vec())
                .transpose()?;
            for row in 0..rows.len() {
                for (column, cells) in self.columns.iter().zip(&cells) {
                    let text = match self.cells.spans.get(cells[row] as usize) {
                        Some(span) => &self.cells.text.as_bytes()[span.clone()],
                        None => column.unbound.as_bytes(),
                    };
                    self.pending.extend_from_slice(column.prefix.as_bytes());
                    self.pending.extend_from_slice(text);
                }
                if let Some((counts, Column { prefix, .. })) =
                    counts.as_ref().zip(self.columns.last())
                {
                    let (count, pending) = (counts[row] as u64, &mut self.pending);
                    // Writing to memory cannot fail.
                    _ = match self.cells.format {
                        Format::Atomese => write!(pending, "{prefix}(FloatValue {count})"),
                        _ => write!(pending, "{prefix}{count}"),
                    };
                }
                self.pending.extend_from_slice(self.row_end.as_bytes());
                if self.pending.len() >= FLUSH_BYTES || row + 1 == rows.len() {
                    self.out.write_all(&self.pending).map_err(output_error)?;
                    self.pending.clear();
                }
            }
        }
        Ok(())
    }
}

impl Cells {
    fn new(table: &AtomTable, format: Format, levels: usize) -> Self {
        let below =
            levels.checked_sub(1).map(|rest| Self::new(table, Format::Atomese, rest).into());
        let (known, spans, text) = Default::default();
        Self { table: table.clone(), format, known, spans, text, below }
    }

    fn forget_if_full(&mut self) {
        self.below.iter_mut().for_each(|below| below.forget_if_full());
        if self.text.len() + size_of_val(&self.spans[..]) > KEPT_BYTES {
            self.known.clear();
            self.spans.clear();
            self.text.clear();
        }
    }

    /// Each atom's position in `spans`. [`AtomId::NONE`] gets one past any end.
    fn render(&mut self, ids: Vec<AtomId>) -> Result<Vec<u32>> {
        let (mut fresh, mut last) = (Vec::new(), (AtomId::NONE, u32::MAX));
        let position = |id: AtomId| {
            // A join gives long runs of one atom.
            if id != last.0 && id != AtomId::NONE {
                let known = self.known.entry(id).or_insert_with(|| {
                    fresh.push(id);
                    (self.spans.len() + fresh.len() - 1) as u32
                });
                last = (id, *known);
            }
            if id == last.0 { last.1 } else { u32::MAX }
        };
        let positions = ids.into_iter().map(position).collect();

        let fetched = self.table.fetch(&fresh)?;
        // An unordered link's children are printed in the order of their content.
        let has_below = self.below.is_some();
        let is_joined = |link: AtomType| has_below && !link.is_unordered();
        let (mut children, mut whole, mut link_text) = (Vec::new(), Vec::new(), String::new());
        for (id, atom) in fresh.iter().zip(fetched.iter()) {
            match atom {
                StoredAtom::Link(link, own) if is_joined(link) => children.extend_from_slice(own),
                StoredAtom::Link(..) => whole.push(*id),
                StoredAtom::Node(..) => {}
            }
        }
        let children = self.below.as_mut().map(|below| below.render(children)).transpose()?;
        let (mut children, mut whole) =
            (children.into_iter().flatten(), self.table.get_many(&whole)?.into_iter());
        for atom in fetched.iter() {
            let start = self.text.len();
            match (atom, &self.below) {
                (StoredAtom::Node(atom_type, name), _) => self.push_node(atom_type, name),
                (StoredAtom::Link(link, own), Some(below)) if is_joined(link) => {
                    link_text.clear();
                    link_text.extend(["(", link.name()]);
                    for child in children.by_ref().take(own.len()) {
                        link_text.extend([" ", &below.text[below.spans[child as usize].clone()]]);
                    }
                    link_text.push(')');
                    self.format.escape(&link_text, &mut self.text);
                }
                (StoredAtom::Link(..), _) => {
                    let link = whole.next().expect("each such link was fetched whole");
                    self.format.escape(&Atomese(&link).to_string(), &mut self.text);
                }
            }
            self.spans.push(start..self.text.len());
        }
        Ok(positions)
    }

    fn push_node(&mut self, atom_type: AtomType, name: &str) {
        let is_number = || atom_type == AtomType::NUMBER && name.parse().is_ok_and(f64::is_finite);
        match self.format {
            // Writing to a string cannot fail.
            Format::Atomese => _ = write!(self.text, "({} {})", atom_type.name(), Quoted(name)),
            _ if is_number() => self.text.push_str(name),
            format => format.escape(name, &mut self.text),
        }
    }
}
