//! The operation from which sets of rows are made: entering rows, and logging those that are new.

use super::{Column, Lists};
use crate::Result;

/// The widest row that a hash set or a bit matrix holds.
pub const MOST_SET_COLUMNS: usize = 4;

/// A row that has passed so many cells reports that the set is [full](SetStatus::FULL).
pub const MOST_PROBES: u32 = 256;

/// A hash set or a bit matrix, with a log of its rows in the order of their arrival.
///
/// A hash set has `mask + 1` cells of `width` words, all `NONE` at first, and is probed linearly. A
/// row claims a cell's words one by one, and moves on at the first that holds another value. So rows
/// of any width need only 32-bit atomics, and whoever sets the last word has entered a new row.
///
/// A matrix has `span` places for each column, by id, and then its bits. The last column's place is
/// a number of bits, and each other's a number of words. A row's bit is at their sum.
#[derive(Clone, Debug)]
pub struct SetMemory {
    /// The columns of a row, at most [`MOST_SET_COLUMNS`].
    pub width: usize,
    /// A [`SetStatus`], and then the hash set or the matrix.
    pub cells: Column,
    /// One less than the power of two that is the number of a hash set's cells.
    pub mask: u32,
    /// The ids for which a matrix has places, or 0 in a hash set. One that it lacks has `NONE`.
    pub span: u32,
    /// Column `c` of row `r` is at `c * capacity + r`.
    pub log: Column,
    /// The rows that the log has room for.
    pub capacity: usize,
}

/// The first words of [`SetMemory::cells`].
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct SetStatus {
    /// The rows that were new. Once that passes the log's capacity, others may be left out.
    pub rows: u32,
    /// Why some rows were left out, or 0.
    pub trouble: u32,
    /// The cells that are in use, in a hash set whose rows [share](SetOps::shares_cells) them.
    pub used_cells: u32,
    /// The rows that the last call was given, repeats included, or 0 if the device does not count.
    pub offered: u32,
}

impl SetStatus {
    /// Its size in words.
    pub const WORDS: usize = size_of::<Self>() / 4;
    /// A hash set had too few free cells.
    pub const FULL: u32 = 1;
    /// A matrix had no place for an id.
    pub const OUTSIDE: u32 = 2;
    /// A join had too many candidates, so none was entered.
    pub const TOO_MANY: u32 = 3;
}

/// Rows to enter, none of which holds `NONE`.
#[derive(Clone, Copy, Debug)]
pub enum NewRows<'a> {
    /// A column for each of the set's.
    Listed(&'a [Column]),
    /// Each of so many rows with each value in its list. They are never written out.
    Joined {
        /// The set's columns, but for the values'.
        carried: &'a [Column],
        /// The number of rows.
        rows: usize,
        /// Their lists.
        lists: Lists<'a>,
        /// Which of the set's columns the values are.
        place: usize,
        /// The most candidates that one call takes on.
        most: u32,
    },
}

/// Sets of rows on one device.
pub trait SetOps: Send + Sync {
    /// Whether rows that differ only in the lowest 5 bits of their last id share a hash set's cell.
    /// It then has one more word, with a bit set for each such row that it lacks.
    fn shares_cells(&self) -> bool {
        false
    }

    /// Enters some rows. If it `logs`, those that are new are counted and logged, in any order.
    ///
    /// # Safety
    ///
    /// The set is laid out as its type says, and nothing else uses its buffers. The columns are as
    /// many as it needs, and equally long.
    unsafe fn enter(&self, set: &SetMemory, rows: NewRows, logs: bool) -> Result<()>;
}
