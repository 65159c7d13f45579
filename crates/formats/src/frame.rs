//! Named columns of atoms and numbers, brought to the host a window at a time.

use std::ops::Range;

use atomlane_atomese::Answer;
use atomlane_core::{AtomId, AtomTable, Buffer, Result};
use atomlane_query::Groups;
use bytemuck::Pod;

/// The rows of an answer or of some groups, to be read once. Its atoms come before its numbers.
pub struct Frame {
    table: AtomTable,
    fields: Vec<(String, Field)>,
    parts: Box<dyn Iterator<Item = Result<Part>> + Send>,
    /// The part that is being read, and its rows that are left.
    current: Option<(Part, Range<usize>)>,
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Atoms, with [`AtomId::NONE`] where a variable is unbound.
    Atoms,
    /// Whole numbers.
    Counts,
    /// Any numbers.
    Numbers,
}

struct Part {
    len: usize,
    atoms: Vec<Buffer<AtomId>>,
    numbers: Vec<Buffer<f64>>,
}

/// Some rows of a [`Frame`].
#[derive(Clone, Debug)]
pub struct Window {
    /// The number of rows.
    pub len: usize,
    /// The columns of atoms.
    pub atoms: Vec<Vec<AtomId>>,
    /// The other columns.
    pub numbers: Vec<Vec<f64>>,
}

/// A variable's column loses its `$`, unless it would then have another's name.
fn columns(given: Vec<(&str, Field)>) -> Vec<(String, Field)> {
    let is_free = |bare: &&str| given.iter().all(|(other, _)| other != bare);
    let column = |&(name, field): &(&str, Field)| {
        let bare = name.strip_prefix('$').filter(|_| field == Field::Atoms).filter(is_free);
        (bare.unwrap_or(name).to_owned(), field)
    };
    given.iter().map(column).collect()
}

impl Frame {
    /// The rows of an answer, which are computed as they are read.
    pub fn of_answer(answer: &Answer) -> Self {
        let mut fields = Vec::from_iter(answer.names().iter().map(|name| (&**name, Field::Atoms)));
        if let Some((_, last)) = fields.last_mut().filter(|_| answer.has_counts()) {
            *last = Field::Counts;
        }
        let parts = answer.chunks().map(|chunk| {
            chunk.map(|rows| Part {
                len: rows.len,
                atoms: rows.columns,
                numbers: Vec::from_iter(rows.counts),
            })
        });
        Self {
            table: answer.table().clone(),
            fields: columns(fields),
            parts: Box::new(parts),
            current: None,
        }
    }

    /// Groups of a table's atoms, with the name and kind of each column of their values.
    ///
    /// # Panics
    ///
    /// If `values` does not describe those columns.
    pub fn of_groups(table: &AtomTable, groups: &Groups, values: &[(String, Field)]) -> Self {
        let are_numbers = values.iter().all(|(_, field)| *field != Field::Atoms);
        assert!(are_numbers && values.len() == groups.values().len());
        let keys = groups.variables().iter().map(|key| (key.name(), Field::Atoms));
        let (atoms, numbers) = (groups.keys().to_vec(), groups.values().to_vec());
        Self {
            table: table.clone(),
            fields: columns(
                keys.chain(values.iter().map(|(name, field)| (&**name, *field))).collect(),
            ),
            parts: Box::new(std::iter::once(Ok(Part { len: groups.len(), atoms, numbers }))),
            current: None,
        }
    }

    /// The table of its atoms.
    pub fn table(&self) -> &AtomTable {
        &self.table
    }

    /// Its columns. A variable's is named without the `$`, unless another has that name.
    pub fn fields(&self) -> &[(String, Field)] {
        &self.fields
    }

    pub(crate) fn columns_of_atoms(&self) -> usize {
        self.fields.iter().filter(|(_, field)| *field == Field::Atoms).count()
    }

    /// Its next `most` rows, or as many as are left.
    pub fn read(&mut self, most: usize) -> Result<Window> {
        self.read_over(most, Vec::new)
    }

    /// The same, with each column of atoms written over a vector from `used`.
    pub(crate) fn read_over(&mut self, most: usize, used: fn() -> Vec<AtomId>) -> Result<Window> {
        let atoms = vec![Vec::new(); self.columns_of_atoms()];
        let numbers = vec![Vec::new(); self.fields.len() - atoms.len()];
        let mut window = Window { len: 0, atoms, numbers };
        while window.len < most {
            let Some((part, left)) =
                self.current.as_mut().filter(|(_, left)| left.start < left.end)
            else {
                let Some(part) = self.parts.next().transpose()? else { break };
                let rows = 0..part.len;
                self.current = Some((part, rows));
                continue;
            };
            let rows = left.start..left.start + left.len().min(most - window.len);
            if window.len == 0 {
                window.atoms.fill_with(used);
            }
            copy(&part.atoms, rows.clone(), &mut window.atoms, window.len)?;
            copy(&part.numbers, rows.clone(), &mut window.numbers, window.len)?;
            (window.len, left.start) = (window.len + rows.len(), rows.end);
        }
        window.atoms.iter_mut().for_each(|ids| ids.truncate(window.len));
        Ok(window)
    }
}

/// Copies some rows of each column to a position in its vector, which grows if it must.
fn copy<T: Pod>(
    from: &[Buffer<T>],
    rows: Range<usize>,
    to: &mut [Vec<T>],
    at: usize,
) -> Result<()> {
    to.iter_mut().zip(from).try_for_each(|(column, from)| {
        column.resize(column.len().max(at + rows.len()), T::zeroed());
        from.slice(rows.clone())?.read(&mut column[at..at + rows.len()])
    })
}
