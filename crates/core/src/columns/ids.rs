//! The operations on columns of ids from which queries are made.
//!
//! Each checks its own bounds: a position outside its column, such as [`NONE`], finds nothing.

use std::num::NonZeroU32;
use std::ops::Range;

use crate::{Buffer, Result};

/// Ids, positions, or flags that are 0 or 1.
pub type Column = Buffer<u32>;

/// The id or position of what was not found.
pub const NONE: u32 = u32::MAX;

/// Bulk operations on one device. The columns of one call are equally long unless it says otherwise.
pub trait ColumnOps: Send + Sync {
    /// The rows of `values`, each of `width` words, at `positions`. One not there is all [`NONE`].
    fn gather(&self, values: &Column, width: usize, positions: &Column) -> Result<Column>;

    /// A copy of some values. A GPU starts a kernel sooner than a transfer.
    fn part(&self, values: &Column, part: Range<usize>) -> Result<Column> {
        let copy = values.device().allocate(part.len())?;
        copy.copy_from(&values.slice(part)?).map(|()| copy)
    }

    /// So many numbers, from `start` on by `step`. They wrap.
    fn count_up(&self, start: u32, len: usize, step: u32) -> Result<Column>;

    /// The largest value, or 0 if there is none.
    fn largest(&self, values: &Column) -> Result<u32>;

    /// So many positions below `end`, which look random but are the same on every call and backend.
    fn draw(&self, count: usize, end: NonZeroU32) -> Result<Column>;

    /// The positions of the flags that are not 0, in order, or else the `values` there.
    fn select(&self, flags: &Column, values: Option<&Column>) -> Result<Column>;

    /// A flag for each pair.
    fn compare(&self, a: &Column, how: Comparison, b: Operand) -> Result<Column>;

    /// The positions of the pairs for which a comparison holds, or `None` if it holds for all.
    fn filter(&self, a: &Column, how: Comparison, b: Operand) -> Result<Option<Column>>;

    /// Flags the first row, each whose value differs from the one before, and those of `earlier`.
    fn changes(&self, values: &Column, earlier: Option<&Column>) -> Result<Column>;

    /// For the first `fewest` of some sorted columns, at least one, and then with each further column:
    /// the first of each run of equal rows, unless all rows differ.
    fn run_starts(&self, sorted: &[Column], fewest: usize) -> Result<Vec<Option<Column>>> {
        let (mut starts, mut earlier) = (Vec::new(), None);
        for (column, width) in sorted.iter().zip(1..) {
            let changes = earlier.insert(self.changes(column, earlier.as_ref())?);
            if width >= fewest {
                starts.push(self.filter(changes, Comparison::Different, Operand::Constant(0))?);
            }
        }
        Ok(starts)
    }

    /// Sorts stably by `keys`. The values are `values`, or else the rows' positions.
    fn sort(&self, keys: &Column, values: Option<&Column>) -> Result<Pairs>;

    /// Sorts rows stably by their first `keys` columns, if it has a faster way than one at a time.
    fn sort_rows(&self, columns: &[Column], keys: usize) -> Result<Option<Vec<Column>>>;

    /// The ids in part of a column, sorted and without repeats. Any from `end` on are left out.
    fn distinct(&self, ids: &Column, part: Range<u32>, end: u32) -> Result<Column>;

    /// The position of each row's wanted value in that row's list, or [`NONE`].
    fn seek(&self, lists: Lists, wanted: &Column) -> Result<Column>;

    /// Finds each row's shortest list, whose values are its candidates.
    fn measure(&self, sides: &[Lists], rows: usize) -> Result<Fanout>;

    /// Of the candidates in `window`, those that are in all of their row's lists, in order.
    /// `positions` says for which sides the positions are wanted. The fanout may number only the
    /// first few of a row's candidates.
    fn extend(
        &self,
        sides: &[Lists],
        fanout: &Fanout,
        window: Range<u32>,
        positions: &[bool],
    ) -> Result<Extension>;
}

/// What makes a flag of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// They are equal.
    Equal = 0,
    /// They differ.
    Different = 1,
    /// Neither is 0.
    Both = 2,
    /// One or both is not 0.
    Either = 3,
    /// The first is no less than the second.
    AtLeast = 4,
}

/// The second number of a [`Comparison`].
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// One for each row.
    Column(&'a Column),
    /// The same for all.
    Constant(u32),
}

/// Keys, and a value for each.
#[derive(Debug)]
pub struct Pairs {
    /// The keys.
    pub keys: Column,
    /// The values.
    pub values: Column,
}

/// For each row, a list that is sorted and has no repeats.
#[derive(Clone, Copy, Debug)]
pub enum Lists<'a> {
    /// `values[start..end]`, for every row.
    Shared {
        /// What holds the list.
        values: &'a Column,
        /// Its first position.
        start: u32,
        /// The position after its last.
        end: u32,
    },
    /// `values[offsets[parent]..offsets[parent + 1]]`, where each row has its own parent.
    Children {
        /// What holds the lists.
        values: &'a Column,
        /// Where each parent's list starts, and then the last one's end.
        offsets: &'a Column,
        /// Each row's parent.
        parents: &'a Column,
    },
}

/// The candidates of some rows, numbered in order.
#[derive(Debug)]
pub struct Fanout {
    /// Each row's first candidate, and then `total`.
    pub offsets: Column,
    /// The side that has each row's shortest list; the first, of several as short.
    pub shortest: Column,
    /// The number of candidates, or `u32::MAX` if there are that many or more.
    pub total: u32,
}

/// The candidates that were in all lists.
#[derive(Debug)]
pub struct Extension {
    /// The row of each.
    pub rows: Column,
    /// Its value.
    pub values: Column,
    /// Its position in each side for which that was wanted.
    pub positions: Vec<Option<Column>>,
}
