//! Rows, grouped by a column of keys.

use crate::columns::{Column, Comparison, NONE, Pairs};
use crate::{Columns, Result};

/// Rows in the stable order of their keys.
pub struct Sorted {
    /// Where each row was.
    pub order: Column,
    pub keys: Column,
    /// The first row of each key.
    pub starts: Column,
    /// Each key once.
    pub distinct: Column,
}

impl Sorted {
    pub fn by(on: &Columns, keys: &Column) -> Result<Self> {
        let Pairs { keys, values: order } = on.sort_pairs(keys, None)?;
        let starts = on.nonzero(&on.changes(&keys, None)?)?;
        Ok(Self { distinct: on.gather(&keys, &starts)?, order, keys, starts })
    }

    /// Where each key's last row was.
    pub fn last_rows(&self, on: &Columns) -> Result<Column> {
        if self.distinct.len() == self.keys.len() {
            return Ok(self.order.clone());
        }
        let next = on.concat([&self.keys.slice(1..)?, &on.repeat(NONE, 1)?])?;
        on.gather(&self.order, &on.nonzero(&on.compare(&self.keys, Comparison::Different, &next)?)?)
    }
}
