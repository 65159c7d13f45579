//! A table's atoms as text, in bounded memory.

use std::fmt::Write as _;
use std::io::Write;

use atomlane_core::{AtomId, AtomTable, AtomType, Fetched, Result, StoredAtom};
use hashbrown::HashMap;

use crate::Atomese;
use crate::print::{Quoted, output_error};

/// The most atoms in one fetch. It is enough to hide a GPU's cost for each call.
const WINDOW: usize = 1 << 15;
const FLUSH_BYTES: usize = 1 << 16;

/// Writes each atom that no link holds or that has values, one a line. Reading the text gives the
/// same atoms and values. A failure of `out` is an
/// [`Error::Io`](atomlane_core::Error::Io).
pub fn dump(table: &AtomTable, out: impl Write) -> Result<()> {
    let valued = table.atoms_with_values()?;
    let mut rest = table.ids();
    let count = rest.clone().next_back().map_or(0, |last| last.0 + 1);
    let windows = std::iter::from_fn(move || {
        Some(rest.by_ref().take(WINDOW).collect::<Vec<_>>()).filter(|ids| !ids.is_empty())
    });
    let bit = |id: AtomId| (id.0 as usize / 64, 1u64 << (id.0 % 64));
    let mut held = vec![0; count.div_ceil(64) as usize];
    for ids in windows.clone() {
        for atom in table.fetch(&ids)?.iter() {
            children(atom).iter().map(|&id| bit(id)).for_each(|(word, mask)| held[word] |= mask);
        }
    }
    valued.iter().map(|&id| bit(id)).for_each(|(word, mask)| held[word] &= !mask);
    let is_root = |&id: &AtomId| matches!(bit(id), (word, mask) if held[word] & mask == 0);

    let mut printer = Printer::new(table, out);
    for ids in windows {
        printer.print(&ids.into_iter().filter(is_root).collect::<Vec<_>>(), &valued)?;
    }
    printer.finish()
}

/// Writes some of a table's atoms without their values, one a line. A failure of `out` is an
/// [`Error::Io`](atomlane_core::Error::Io).
pub fn write_atoms(table: &AtomTable, ids: &[AtomId], out: impl Write) -> Result<()> {
    let mut printer = Printer::new(table, out);
    printer.print(ids, &[])?;
    printer.finish()
}

fn children(atom: StoredAtom<'_>) -> &[AtomId] {
    match atom {
        StoredAtom::Node(..) => &[],
        StoredAtom::Link(_, children) => children,
    }
}

/// Printing meets the atoms at each depth in the order in which their parents list them, so each
/// depth is a queue that can be fetched ahead in bulk, with no lookup by id.
struct Printer<'a, W> {
    table: &'a AtomTable,
    levels: Vec<Level>,
    /// Asking a type for its name takes a lock.
    type_names: HashMap<AtomType, &'static str>,
    text: String,
    out: W,
}

#[derive(Default)]
struct Level {
    wanted: Vec<AtomId>,
    requested: usize,
    fetched: Fetched,
    printed: usize,
}

impl Level {
    fn of(wanted: Vec<AtomId>) -> Self {
        Self { wanted, ..Self::default() }
    }
}

impl<'a, W: Write> Printer<'a, W> {
    fn new(table: &'a AtomTable, out: W) -> Self {
        Self { table, levels: Vec::new(), type_names: HashMap::new(), text: String::new(), out }
    }

    /// Prints `roots`, with the values of those that are in the sorted list `valued`.
    fn print(&mut self, roots: &[AtomId], valued: &[AtomId]) -> Result<()> {
        self.levels = vec![Level::of(roots.to_vec())];
        let mut children_left = Vec::new();
        let is_valued = |root: &AtomId| valued.binary_search(root).is_ok();
        let holders: Vec<_> = roots.iter().copied().filter(is_valued).collect();
        let mut values = holders.iter().zip(self.table.values_many(&holders)?).peekable();
        for root in roots {
            children_left.push(self.open(0)?);
            while let Some(left) = children_left.pop() {
                if left > 0 {
                    children_left.push(left - 1);
                    self.text.push(' ');
                    children_left.push(self.open(children_left.len())?);
                } else if !children_left.is_empty() {
                    self.text.push(')');
                }
            }
            if let Some((_, held)) = values.next_if(|(holder, _)| *holder == root) {
                self.text.push_str(" (alist");
                for (key, value) in held {
                    // Writing to a string cannot fail.
                    let _ = write!(self.text, " (cons {} {:#})", Atomese(&key), Atomese(&value));
                }
                self.text.push(')');
            }
            self.text.push_str(")\n");
        }
        Ok(())
    }

    /// Prints the start of the next atom at a depth, and gives the number of its children.
    fn open(&mut self, depth: usize) -> Result<usize> {
        if self.text.len() >= FLUSH_BYTES {
            self.write_out()?;
        }
        if self.levels[depth].printed == self.levels[depth].fetched.len() {
            self.fetch_ahead(depth)?;
        }
        let level = &mut self.levels[depth];
        let atom = level.fetched.get(level.printed).expect("each child of a link was requested");
        level.printed += 1;
        let (StoredAtom::Node(atom_type, _) | StoredAtom::Link(atom_type, _)) = atom;
        self.text.push('(');
        self.text.push_str(self.type_names.entry(atom_type).or_insert_with(|| atom_type.name()));
        if let StoredAtom::Node(_, name) = atom {
            self.text.push(' ');
            // Writing to a string cannot fail.
            let _ = Quoted(name).write_to(&mut self.text);
        }
        Ok(children(atom).len())
    }

    fn fetch_ahead(&mut self, depth: usize) -> Result<()> {
        let level = &mut self.levels[depth];
        let rest = &level.wanted[level.requested..];
        level.fetched = self.table.fetch(&rest[..rest.len().min(WINDOW)])?;
        level.requested += level.fetched.len();
        level.printed = 0;
        let below = level.fetched.iter().flat_map(children).copied().collect();
        self.levels.truncate(depth + 1);
        self.levels.push(Level::of(below));
        Ok(())
    }

    fn write_out(&mut self) -> Result<()> {
        self.out.write_all(self.text.as_bytes()).map_err(output_error)?;
        self.text.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.write_out()?;
        self.out.flush().map_err(output_error)
    }
}
