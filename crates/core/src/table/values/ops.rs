//! Steps made of a backend's operations, which take empty columns and rows of no words too.

use std::sync::Arc;

use crate::table::backend::{
    AtomTableBackend, Column, ColumnOps, Comparison, Lists, NONE, NumberOps, Operand, Pairs,
    Precision,
};
use crate::{Device, Result, limits};

#[derive(Clone)]
pub struct Ops {
    pub device: Device,
    pub columns: Arc<dyn ColumnOps>,
    pub numbers: Arc<dyn NumberOps>,
}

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

impl Ops {
    pub fn new(device: &Device, backend: &dyn AtomTableBackend) -> Self {
        Self {
            device: device.clone(),
            columns: backend.column_ops(),
            numbers: backend.number_ops(),
        }
    }

    /// Rows of `width` words. One that is not there is all ones, which is NaN in both precisions.
    pub fn rows(&self, words: &Column, width: usize, positions: &Column) -> Result<Column> {
        limits::check_words(width.saturating_mul(positions.len()))?;
        if width == 0 || positions.is_empty() {
            return self.device.allocate(0);
        }
        self.columns.gather(words, width, positions)
    }

    pub fn pick(&self, column: &Column, positions: &Column) -> Result<Column> {
        self.rows(column, 1, positions)
    }

    pub fn put(&self, target: &Column, positions: &Column, rows: &Column) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.numbers.put(target, rows.len() / positions.len(), positions, rows)
    }

    pub fn convert(&self, numbers: Column, from: Precision, to: Precision) -> Result<Column> {
        if from == to || numbers.is_empty() {
            return Ok(numbers);
        }
        limits::check_words(numbers.len() / from as usize * to as usize)?;
        self.numbers.convert(&numbers, to)
    }

    pub fn flag(&self, column: &Column, how: Comparison, constant: u32) -> Result<Column> {
        self.columns.compare(column, how, Operand::Constant(constant))
    }

    pub fn positions(&self, column: &Column, how: Comparison, constant: u32) -> Result<Column> {
        self.columns.select(&self.flag(column, how, constant)?)
    }

    /// The position of each wanted id among sorted ones, or [`NONE`].
    pub fn seek(&self, sorted: &Column, wanted: &Column) -> Result<Column> {
        let whole = Lists::Shared { values: sorted, start: 0, end: sorted.len() as u32 };
        self.columns.seek(whole, wanted)
    }

    /// Where the ids that two sorted sets share are in each, at the cost of the smaller.
    pub fn shared(&self, a: &Column, b: &Column) -> Result<(Column, Column)> {
        if a.len() > b.len() {
            return self.shared(b, a).map(|(in_b, in_a)| (in_a, in_b));
        }
        let places = self.seek(b, a)?;
        let in_a = self.positions(&places, Comparison::Different, NONE)?;
        let in_b = self.pick(&places, &in_a)?;
        Ok((in_a, in_b))
    }

    pub fn concat(&self, a: &Column, b: &Column) -> Result<Column> {
        limits::check_words(a.len() + b.len())?;
        let both = self.device.allocate(a.len() + b.len())?;
        both.slice(..a.len())?.copy_from(a)?;
        both.slice(a.len()..)?.copy_from(b)?;
        Ok(both)
    }

    pub fn sort(&self, atoms: &Column) -> Result<Sorted> {
        let Pairs { keys, values: order } = self.columns.sort(atoms, None)?;
        let starts = self.columns.select(&self.columns.changes(&keys, None)?)?;
        Ok(Sorted { atoms: self.pick(&keys, &starts)?, order, keys, starts })
    }

    /// Where each atom's last row was.
    pub fn last_rows(&self, sorted: &Sorted) -> Result<Column> {
        let rows = sorted.keys.len();
        if sorted.atoms.len() == rows {
            return Ok(sorted.order.clone());
        }
        let next = self.device.allocate(rows)?;
        next.slice(..rows - 1)?.copy_from(&sorted.keys.slice(1..)?)?;
        next.slice(rows - 1..)?.fill(NONE)?;
        let is_last =
            self.columns.compare(&sorted.keys, Comparison::Different, Operand::Column(&next))?;
        self.pick(&sorted.order, &self.columns.select(&is_last)?)
    }
}
