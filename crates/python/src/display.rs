//! Rows as lists, as text and as HTML.

use atomlane::formats::picture::{Markup, Picture};
use atomlane::formats::{Dictionary, Field, Frame};
use atomlane::{Number, Result};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::arguments::to_python;
use crate::calls::patiently;

const SHOWN_ROWS: usize = 10;
const DRAWN_ROWS: usize = 50;

/// The class keeps a notebook from typesetting what is between two dollars.
const HTML: &str = "<div class='tex2jax_ignore mathjax_ignore'>";

/// Some rows on the host.
struct Page {
    len: usize,
    names: Vec<Dictionary>,
    numbers: Vec<Vec<Number>>,
}

impl Page {
    fn read(frame: &mut Frame, most: usize) -> Result<Self> {
        let window = frame.read(most)?;
        let fields = &frame.fields()[window.atoms.len()..];
        let numbers = window.numbers.iter().zip(fields).map(|(numbers, (_, field))| {
            let number =
                |&own: &f64| if *field == Field::Counts { (own as u64).into() } else { own.into() };
            numbers.iter().map(number).collect()
        });
        let names = Dictionary::of_each(frame.table(), window.atoms)?;
        Ok(Self { len: window.len, numbers: numbers.collect(), names })
    }

    fn texts(&self) -> Vec<Vec<String>> {
        let mut rows = vec![Vec::new(); self.len];
        for column in &self.names {
            rows.iter_mut()
                .zip(column.iter())
                .for_each(|(row, name)| row.push(name.unwrap_or("").to_owned()));
        }
        for column in &self.numbers {
            rows.iter_mut().zip(column).for_each(|(row, number)| row.push(number.to_string()));
        }
        rows
    }
}

/// Each row's name or `None`. Rows that have one name share its string.
pub fn names<'py>(
    py: Python<'py>,
    column: &Dictionary,
) -> impl ExactSizeIterator<Item = Bound<'py, PyAny>> {
    let texts = Vec::from_iter(column.entries().map(|text| PyString::new(py, text).into_any()));
    column
        .keys()
        .map(move |key| key.map_or_else(|| py.None().into_bound(py), |key| texts[key].clone()))
}

pub fn tuples(py: Python<'_>, mut frame: Frame) -> PyResult<Vec<Bound<'_, PyTuple>>> {
    let (mut tuples, mut cells) = (Vec::new(), Vec::new());
    while let page @ Page { len: 1.., .. } = patiently(py, || Page::read(&mut frame, 1 << 18))? {
        let mut columns = Vec::from_iter(page.names.iter().map(|column| names(py, column)));
        for row in 0..page.len {
            cells.extend(columns.iter_mut().filter_map(Iterator::next));
            for column in &page.numbers {
                cells.push(to_python(py, column[row])?);
            }
            tuples.push(PyTuple::new(py, cells.drain(..))?);
        }
        py.check_signals()?;
    }
    Ok(tuples)
}

/// The header and the first rows, with a row of dots if there are more.
fn first_rows(mut frame: Frame) -> Result<Vec<Vec<String>>> {
    let header = Vec::from_iter(frame.fields().iter().map(|(name, _)| name.clone()));
    let mut rows = Page::read(&mut frame, SHOWN_ROWS + 1)?.texts();
    rows.get_mut(SHOWN_ROWS).into_iter().for_each(|row| row.fill("...".to_owned()));
    Ok([header].into_iter().chain(rows).collect())
}

pub fn text(frame: Frame) -> Result<String> {
    let mut rows = first_rows(frame)?;
    for cell in rows.iter_mut().flatten().filter(|cell| cell.contains(char::is_control)) {
        *cell = cell.escape_debug().to_string();
    }
    let width =
        |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0).min(60);
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}  ", width(at)));
        String::from_iter(cells).trim_end().to_owned()
    };
    Ok(Vec::from_iter(rows.iter().map(line)).join("\n"))
}

/// A table whose first row is its header, and any markup to follow it.
pub fn html_table(rows: &[Vec<String>], after: &str) -> String {
    let row = |(position, row): (usize, &Vec<String>)| {
        let tag = if position == 0 { "th" } else { "td" };
        let cells = row.iter().map(|cell| format!("<{tag}>{}</{tag}>", Markup(cell)));
        format!("<tr>{}</tr>", String::from_iter(cells))
    };
    format!(
        "{HTML}<table>{}</table>{after}</div>",
        String::from_iter(rows.iter().enumerate().map(row))
    )
}

/// The first rows, and a graph of all if they are few and have anything to join.
pub fn html(frame: impl Fn() -> Frame) -> Result<String> {
    let is_small = frame().read(DRAWN_ROWS + 1)?.len <= DRAWN_ROWS;
    let picture = is_small.then(|| Picture::of_rows(frame())).transpose()?;
    let svg = picture.filter(Picture::has_edges).and_then(|picture| picture.to_svg());
    Ok(html_table(&first_rows(frame())?, &svg.unwrap_or_default()))
}

/// A query's operators, with the rows and time of each.
#[pyclass(module = "atomlane", frozen)]
pub struct Plan(pub String);

#[pymethods]
impl Plan {
    fn __repr__(&self) -> &str {
        &self.0
    }

    fn _repr_html_(&self) -> String {
        format!("{HTML}<pre>{}</pre></div>", Markup(&self.0))
    }
}
