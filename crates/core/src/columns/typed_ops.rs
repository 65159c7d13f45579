//! What a device does to numbers of each [`Numeric`](super::Numeric) type.

use super::Column;
use crate::{Number, Result, Scalar};

/// The most positions that [`TypedOps::first_ranks`] finds in a row, and the most sums that the host adds.
pub const FEW: usize = 32;

/// Numbers, as words that are aligned for their type.
#[derive(Clone, Debug)]
pub struct Numbers {
    /// Their type.
    pub scalar: Scalar,
    /// One or two for each.
    pub words: Column,
}

impl Numbers {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.words.len() * 4 / self.scalar.size()
    }
}

/// Which positions [`TypedOps::first_ranks`] finds.
#[derive(Clone, Copy, Debug)]
pub struct Ranking {
    /// The numbers in a row.
    pub width: usize,
    /// The positions for each row: from 1 to the lesser of its width and [`FEW`].
    pub most: usize,
    /// Whether the greatest comes first.
    pub is_descending: bool,
}

/// Some rows of floats, where they are stored.
#[derive(Clone, Copy, Debug)]
pub struct Vectors<'a> {
    /// All rows.
    pub rows: &'a Numbers,
    /// The floats in one.
    pub width: usize,
    /// The rows that are meant.
    pub positions: &'a Column,
}

/// How far apart two vectors are. Less is nearer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// 1 minus the cosine of their angle, which is NaN if one is all zeros.
    Cosine = 0,
    /// The length of their difference.
    Euclidean = 1,
    /// Their dot product, negated.
    Dot = 2,
}

/// Bulk operations on one device. Each is described by the method of [`Columns`](super::Columns)
/// that has its name, and numbers that meet are of one type.
pub trait TypedOps: Send + Sync {
    /// The words of each number's [`key`](super::backend::Arithmetic::key) or exact key, the
    /// highest first.
    fn keys(&self, numbers: &Numbers, is_exact: bool) -> Result<Vec<Column>>;

    /// The numbers that have some exact keys.
    fn values(&self, scalar: Scalar, keys: &[Column]) -> Result<Column>;

    /// Running sums.
    fn scan(&self, numbers: &Numbers, is_inclusive: bool) -> Result<Column>;

    /// At most [`FEW`] numbers that have the same sum as these, of which there is one or more.
    fn partial_sums(&self, numbers: &Numbers) -> Result<Column>;

    /// The positions that come first in each row. NaN is last, and ties keep their order.
    fn first_ranks(&self, numbers: &Numbers, ranking: Ranking) -> Result<Column>;

    /// The words of the numbers at some positions, and their labels. There is at least one label.
    fn labelled(
        &self,
        numbers: &Numbers,
        positions: &Column,
        labels: &Column,
    ) -> Result<[Column; 2]>;

    /// The positions that come first for each key, if it has a faster way than a sort.
    fn least_by_key(
        &self,
        _keys: &Column,
        _numbers: &Numbers,
        _most: usize,
    ) -> Result<Option<Column>> {
        Ok(None)
    }

    /// How many of `sorted` are less than each wanted number.
    fn search(&self, sorted: &Numbers, wanted: &Numbers) -> Result<Column>;

    /// A count for each of two or more edges but the last.
    fn histogram(&self, numbers: &Numbers, edges: &Numbers) -> Result<Column>;

    /// Evenly spaced numbers.
    fn range(&self, scalar: Scalar, start_and_step: [Number; 2], len: usize) -> Result<Column>;

    /// Threefry-2x32, in 20 rounds, of each position. A 32-bit type takes the first word, and a
    /// float takes the highest bits.
    fn random(&self, scalar: Scalar, seed: [u32; 2], len: usize) -> Result<Column>;

    /// A distance to each vector, for one query after another.
    fn distances(&self, vectors: Vectors, queries: &Numbers, metric: Metric) -> Result<Column>;
}
