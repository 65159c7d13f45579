//! The operations on columns of floats from which a table's values are made.
//!
//! Floats travel as words, so that a device with no `f64` can still store and move them.

use super::Column;
use crate::{Result, Scalar};

/// In one round of [`NumberOps::fold_runs`], a row takes in at most so many, itself included.
pub const FAN_IN: usize = 16;

/// A float type, numbered by the words that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// `f32`.
    Single = 1,
    /// `f64`.
    Double = 2,
}

impl Precision {
    /// Its type.
    pub fn scalar(self) -> Scalar {
        if self == Self::Single { Scalar::F32 } else { Scalar::F64 }
    }
}

/// Bulk operations on one device. No width is 0, and a position outside its column is skipped.
pub trait NumberOps: Send + Sync {
    /// Writes `rows`, each of `width` words, at distinct `positions` of `target`: all or none.
    fn put(&self, target: &Column, width: usize, positions: &Column, rows: &Column) -> Result<()>;

    /// The first number of each row of `width` numbers.
    fn firsts(&self, rows: &Column, width: usize, precision: Precision) -> Result<Column>;

    /// Floats of the other precision in this one, rounded to nearest, with ties to even.
    fn convert(&self, numbers: &Column, to: Precision) -> Result<Column>;

    /// The differences between neighbouring offsets, as `f64`.
    fn lengths(&self, offsets: &Column) -> Result<Column>;

    /// Folds each run of rows into that run's row of `totals`, and spends `rows`.
    ///
    /// Sums are trees of one shape on every device. In each round the stride grows by [`FAN_IN`],
    /// from 1. The rows are cut into blocks of `FAN_IN` strides, and the row at each further stride
    /// of a block is added, in order, to the first row of its run in that block.
    fn fold_runs(&self, totals: &Column, rows: &Column, runs: KeyRuns) -> Result<()>;
}

/// How two numbers become one. The least and the greatest pass over a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Their sum. Integers wrap.
    Sum = 0,
    /// The lesser.
    Least = 1,
    /// The greater.
    Greatest = 2,
}

/// Rows of numbers, in runs of equal keys.
#[derive(Clone, Copy, Debug)]
pub struct KeyRuns<'a> {
    /// How the rows of a run are combined.
    pub fold: Fold,
    /// The type of the numbers.
    pub scalar: Scalar,
    /// The numbers in a row.
    pub width: usize,
    /// Each row's key. They are sorted.
    pub keys: &'a Column,
    /// Each run's first row.
    pub starts: &'a Column,
}

impl KeyRuns<'_> {
    /// The stride of each round.
    pub fn strides(&self) -> impl Iterator<Item = usize> + use<> {
        let longest = (self.keys.len() + 1).saturating_sub(self.starts.len());
        let rows = if longest > 1 { self.keys.len() } else { 0 };
        std::iter::successors(Some(1usize), |stride| stride.checked_mul(FAN_IN))
            .take_while(move |&stride| stride < rows)
    }
}
