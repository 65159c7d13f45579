//! Tables of ids: several columns of one length.

use super::backend::{Fold, KeyRuns};
use super::{Column, Columns, Comparison, Lists, Pairs};
use crate::{Buffer, Result, Scalar};

/// Some columns in another order.
pub fn permuted(columns: &[Column], order: &[usize]) -> Vec<Column> {
    order.iter().map(|&column| columns[column].clone()).collect()
}

#[doc(hidden)]
impl Columns {
    pub fn gather_all(&self, columns: &[Column], rows: &Column) -> Result<Vec<Column>> {
        columns.iter().map(|column| self.gather(column, rows)).collect()
    }

    /// With no `rows` it keeps all, as [`filter`](Self::filter) means.
    pub fn keep(&self, columns: Vec<Column>, rows: Option<Column>) -> Result<Vec<Column>> {
        rows.map_or(Ok(columns.clone()), |rows| self.gather_all(&columns, &rows))
    }

    /// The rows that have a constant in each column for which one is given, without those columns.
    pub fn rows_with(
        &self,
        mut columns: Vec<Column>,
        constants: &[Option<u32>],
    ) -> Result<Vec<Column>> {
        for (at, constant) in constants.iter().enumerate().rev() {
            if let Some(constant) = *constant {
                let kept = self.filter(&columns.remove(at), Comparison::Equal, constant)?;
                columns = self.keep(columns, kept)?;
            }
        }
        Ok(columns)
    }

    /// Puts tables of `width` columns one below another.
    pub fn stack(&self, tables: &[Vec<Column>], width: usize) -> Result<Vec<Column>> {
        (0..width).map(|column| self.concat(tables.iter().map(|table| &table[column]))).collect()
    }

    pub fn sorted_rows(&self, columns: Vec<Column>) -> Result<Vec<Column>> {
        self.sorted_by_first(columns.len(), columns)
    }

    /// Sorts rows that are in order again, with their columns in another.
    pub fn resorted(&self, sorted: &[Column], order: &[usize]) -> Result<Vec<Column>> {
        // Rows that tie keep their order, so trailing columns that keep theirs need no sort.
        let keys = (0..order.len()).find(|&first| order[first..].is_sorted()).unwrap_or(0);
        self.sorted_by_first(keys, permuted(sorted, order))
    }

    /// Sorts rows stably by their first `keys` columns.
    pub fn sorted_by_first(&self, keys: usize, mut columns: Vec<Column>) -> Result<Vec<Column>> {
        if keys == 0 || columns[0].len() < 2 {
            return Ok(columns);
        }
        self.check(&Vec::from_iter(columns.iter().map(|column| &**column)))?;
        if let Some(sorted) = self.backend.ids.sort_rows(&columns, keys)? {
            return Ok(sorted);
        }
        // A sort carries one column with it. More are carried as a permutation, and gathered.
        if let [_, _] = columns[..] {
            for key in (0..keys).rev() {
                let sorted = self.sort_pairs(&columns[key], Some(&columns[1 - key]))?;
                (columns[key], columns[1 - key]) = (sorted.keys, sorted.values);
            }
            return Ok(columns);
        }
        let mut sorted: Option<Pairs> = None;
        for column in columns[..keys].iter().rev() {
            let order = sorted.map(|sorted| sorted.values);
            let column = self.gather_some(column, order.as_ref())?;
            sorted = Some(self.sort_pairs(&column, order.as_ref())?);
        }
        let Some(Pairs { keys, values: order }) = sorted else { return Ok(columns) };
        Ok([vec![keys], self.gather_all(&columns[1..], &order)?].concat())
    }

    /// As [`ColumnOps::run_starts`](super::backend::ColumnOps::run_starts).
    pub fn nested_run_starts(
        &self,
        sorted: &[Column],
        fewest: usize,
    ) -> Result<Vec<Option<Column>>> {
        self.check(&Vec::from_iter(sorted.iter().map(|column| &**column)))?;
        self.backend.ids.run_starts(sorted, fewest)
    }

    /// The first of each run of equal rows, unless all rows differ.
    pub fn run_starts(&self, sorted: &[Column]) -> Result<Option<Column>> {
        match sorted.len() {
            0 => Ok(None),
            width => Ok(self.nested_run_starts(sorted, width)?.remove(0)),
        }
    }

    /// The differences between neighbouring offsets.
    pub fn lengths(&self, offsets: &Column) -> Result<Buffer<f64>> {
        self.check(&[offsets])?;
        self.numbers().lengths(offsets)?.cast()
    }

    /// For each of so many rows, the number of its run, given where each starts and then the end.
    pub fn run_numbers(&self, offsets: &Column, rows: usize) -> Result<Column> {
        let (values, parents) = (&self.device.allocate(rows)?, &self.positions(offsets.len() - 1)?);
        let runs = [Lists::Children { values, offsets, parents }];
        let fanout = self.measure(&runs, parents.len())?;
        Ok(self.extend(&runs, &fanout, 0..fanout.total, &[false])?.rows)
    }

    /// One number for each run of equal sorted `keys`, given where each starts. It spends `numbers`.
    /// Sums are trees that the positions fix, so they are accurate and the same at every run.
    pub fn fold_runs(
        &self,
        numbers: Buffer<f64>,
        keys: &Column,
        starts: &Column,
        fold: Fold,
    ) -> Result<Buffer<f64>> {
        self.check(&[&numbers, keys]).and(self.check(&[starts]))?;
        let totals = self.repeat(if fold == Fold::Sum { 0.0 } else { f64::NAN }, starts.len())?;
        let runs = KeyRuns { fold, scalar: Scalar::F64, width: 1, keys, starts };
        self.numbers().fold_runs(&totals.cast()?, &numbers.cast()?, runs).map(|()| totals)
    }

    /// The distinct rows, in order.
    pub fn distinct_rows(&self, columns: Vec<Column>) -> Result<Vec<Column>> {
        let sorted = self.sorted_rows(columns)?;
        let starts = self.run_starts(&sorted)?;
        self.keep(sorted, starts)
    }
}
