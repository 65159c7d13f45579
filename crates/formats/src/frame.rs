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

fn field(name: &str, field: Field) -> (String, Field) {
    (name.strip_prefix('$').unwrap_or(name).to_owned(), field)
}

impl Frame {
    /// The rows of an answer, which are computed as they are read.
    pub fn of_answer(answer: &Answer) -> Self {
        let mut fields =
            Vec::from_iter(answer.names().iter().map(|name| field(name, Field::Atoms)));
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
        Self { table: answer.table().clone(), fields, parts: Box::new(parts), current: None }
    }

    /// Groups of a table's atoms, with the name and kind of each column of their values.
    ///
    /// # Panics
    ///
    /// If `values` does not describe those columns.
    pub fn of_groups(table: &AtomTable, groups: &Groups, values: &[(String, Field)]) -> Self {
        let are_numbers = values.iter().all(|(_, field)| *field != Field::Atoms);
        assert!(are_numbers && values.len() == groups.values().len());
        let keys = groups.variables().iter().map(|key| field(key.name(), Field::Atoms));
        let (atoms, numbers) = (groups.keys().to_vec(), groups.values().to_vec());
        Self {
            table: table.clone(),
            fields: keys.chain(values.iter().cloned()).collect(),
            parts: Box::new(std::iter::once(Ok(Part { len: groups.len(), atoms, numbers }))),
            current: None,
        }
    }

    /// The table of its atoms.
    pub fn table(&self) -> &AtomTable {
        &self.table
    }

    /// Its columns. A variable's is named without the `$`.
    pub fn fields(&self) -> &[(String, Field)] {
        &self.fields
    }

    /// Its next `most` rows, or as many as are left.
    pub fn read(&mut self, most: usize) -> Result<Window> {
        let atoms = self.fields.iter().filter(|(_, field)| *field == Field::Atoms).count();
        let numbers = vec![Vec::new(); self.fields.len() - atoms];
        let mut window = Window { len: 0, atoms: vec![Vec::new(); atoms], numbers };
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
            append(&mut window.atoms, &part.atoms, rows.clone())?;
            append(&mut window.numbers, &part.numbers, rows.clone())?;
            (window.len, left.start) = (window.len + rows.len(), rows.end);
        }
        Ok(window)
    }
}

fn append<T: Pod>(columns: &mut [Vec<T>], from: &[Buffer<T>], rows: Range<usize>) -> Result<()> {
    columns.iter_mut().zip(from).try_for_each(|(column, from)| {
        let end = column.len();
        column.resize(end + rows.len(), T::zeroed());
        from.slice(rows.clone())?.read(&mut column[end..])
    })
}
