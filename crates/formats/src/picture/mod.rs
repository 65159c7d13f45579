//! Atoms and rows as a graph, for Graphviz or a notebook.

mod svg;

use std::fmt::{self, Write};

use atomlane_core::scopes::with_stack;
use atomlane_core::{Atom, AtomId, AtomTable, Error, Number, Result};
use hashbrown::{HashMap, HashSet};

use crate::Frame;

/// The most rows or atoms that are drawn.
pub const MAX_ROWS: usize = 1 << 18;

/// A graph of atoms. It displays in Graphviz's DOT language.
///
/// A node is a vertex with its name. A link of two atoms is an edge with its type, unless something
/// points at it. Any other link is a box, with a numbered edge to each child.
#[derive(Debug, Default)]
pub struct Picture {
    vertices: Vec<Atom>,
    positions: HashMap<Atom, usize>,
    edges: Vec<Edge>,
    known_edges: HashSet<Edge>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Edge {
    ends: [usize; 2],
    label: String,
    is_directed: bool,
}

fn check_size(rows: usize) -> Result<()> {
    let too_many = || Error::limit("the number of rows or atoms in a picture", MAX_ROWS);
    (rows <= MAX_ROWS).then_some(()).ok_or_else(too_many)
}

fn label(atom: &Atom) -> &str {
    let of_type = atom.atom_type().name();
    atom.name()
        .unwrap_or(of_type.strip_suffix("Link").filter(|own| !own.is_empty()).unwrap_or(of_type))
}

impl Picture {
    /// Some of a table's atoms, with all that they hold.
    pub fn of_atoms(table: &AtomTable, ids: &[AtomId]) -> Result<Self> {
        check_size(ids.len())?;
        let mut picture = Self::default();
        table.get_many(ids)?.iter().for_each(|atom| picture.draw(atom));
        Ok(picture)
    }

    /// Rows. Each atom of a row has an edge to the next, which is labelled with that one's column
    /// and with the row's numbers. An atom that is alone in its row has its numbers on a loop.
    pub fn of_rows(mut frame: Frame) -> Result<Self> {
        let (window, mut picture) = (frame.read(MAX_ROWS + 1)?, Self::default());
        check_size(window.len)?;
        let mut ids = window.atoms.concat();
        ids.retain(|&id| id != AtomId::NONE);
        let atoms: HashMap<_, _> = ids.iter().zip(frame.table().get_many(&ids)?).collect();
        for row in 0..window.len {
            let cells = window.atoms.iter().zip(frame.fields());
            let cells = Vec::from_iter(
                cells.filter_map(|(ids, (name, _))| Some((atoms.get(&ids[row])?, name))),
            );
            let numbers = window.numbers.iter().map(|own| format!(" {}", Number::Float(own[row])));
            let numbers = String::from_iter(numbers);
            match cells[..] {
                [(only, _)] if numbers.is_empty() => picture.draw(only),
                [(only, _)] => picture.join([only, only], numbers.trim_start().to_owned(), false),
                _ => cells.windows(2).for_each(|pair| {
                    picture.join([pair[0].0, pair[1].0], format!("{}{numbers}", pair[1].1), true);
                }),
            }
        }
        Ok(picture)
    }

    /// Whether anything in it is joined.
    pub fn has_edges(&self) -> bool {
        !self.edges.is_empty()
    }

    fn draw(&mut self, atom: &Atom) {
        match atom.children() {
            [from, to] => {
                self.join([from, to], label(atom).to_owned(), !atom.atom_type().is_unordered())
            }
            _ => _ = self.vertex(atom),
        }
    }

    fn join(&mut self, ends: [&Atom; 2], label: String, is_directed: bool) {
        let edge = Edge { ends: ends.map(|end| self.vertex(end)), label, is_directed };
        if self.known_edges.insert(edge.clone()) {
            self.edges.push(edge);
        }
    }

    fn vertex(&mut self, atom: &Atom) -> usize {
        with_stack(|| {
            if let Some(&known) = self.positions.get(atom) {
                return known;
            }
            let position = self.vertices.len();
            self.positions.insert(atom.clone(), position);
            self.vertices.push(atom.clone());
            for (child, place) in atom.children().iter().zip(1u32..) {
                let is_ordered = !atom.atom_type().is_unordered();
                self.join(
                    [atom, child],
                    if is_ordered { place.to_string() } else { String::new() },
                    true,
                );
            }
            position
        })
    }
}

/// Text in a DOT string, where Graphviz would act on a backslash or an entity.
struct Dot<'a>(&'a str);

impl fmt::Display for Dot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Graphviz refuses a string of over 16 KiB, and joins those that have a `+` between them.
        const PART: usize = 1000;
        f.write_char('"')?;
        for (character, count) in self.0.chars().zip(1usize..) {
            match character {
                '"' | '\\' => write!(f, "\\{character}"),
                '&' => f.write_str("&amp;"),
                '\n' => f.write_str("\\n"),
                _ if character.is_control() => write!(f, "\\{}", character.escape_default()),
                _ => f.write_char(character),
            }?;
            if count.is_multiple_of(PART) {
                f.write_str("\" + \"")?;
            }
        }
        f.write_char('"')
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph {{")?;
        for (position, atom) in self.vertices.iter().enumerate() {
            let (of_type, label) = (atom.atom_type(), Dot(label(atom)));
            let shape = if of_type.is_link() { "box" } else { "ellipse" };
            writeln!(
                f,
                "  {position} [label={label}, shape={shape}, tooltip={}]",
                Dot(of_type.name())
            )?;
        }
        for Edge { ends: [from, to], label, is_directed } in &self.edges {
            let arrow = if *is_directed { "" } else { ", dir=none" };
            writeln!(f, "  {from} -> {to} [label={}{arrow}]", Dot(label))?;
        }
        writeln!(f, "}}")
    }
}

/// Displays text so that HTML and SVG show it as it is.
#[derive(Clone, Copy, Debug)]
pub struct Markup<'a>(pub &'a str);

impl fmt::Display for Markup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            '\n' | '\t' => f.write_char(character),
            '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ if character.is_control() => write!(f, "{}", character.escape_default()),
            _ => f.write_char(character),
        })
    }
}
