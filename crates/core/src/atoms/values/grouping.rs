//! Rows of values, grouped by their atoms.

use crate::columns::{Column, Comparison, NONE, Pairs};
use crate::{Columns, Result};

/// Rows in the stable order of their atoms.
pub struct Sorted {
    /// Where each row was.
    pub order: Column,
    pub keys: Column,
    /// The first row of each atom.
    pub starts: Column,
    /// Each atom once.
    pub atoms: Column,
}

impl Sorted {
    pub fn by(on: &Columns, atoms: &Column) -> Result<Self> {
        let Pairs { keys, values: order } = on.sort_pairs(atoms, None)?;
        let starts = on.nonzero(&on.changes(&keys, None)?)?;
        Ok(Self { atoms: on.gather(&keys, &starts)?, order, keys, starts })
    }

    /// Where each atom's last row was.
    pub fn last_rows(&self, on: &Columns) -> Result<Column> {
        if self.atoms.len() == self.keys.len() {
            return Ok(self.order.clone());
        }
        let next = on.concat([&self.keys.slice(1..)?, &on.repeat(NONE, 1)?])?;
        on.gather(&self.order, &on.nonzero(&on.compare(&self.keys, Comparison::Different, &next)?)?)
    }
}
