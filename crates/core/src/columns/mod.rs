//! Bulk operations on any buffers of a device.
//!
//! The table, the planner, scripts and users all call [`Columns`]. It knows nothing of a table, so a
//! query that has its relations runs without the table's lock.

pub mod backend;
mod grouping;
mod ids;
mod numbers;
mod numeric;
mod rows;
mod sets;
mod typed;
mod typed_ops;

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use self::backend::{ColumnBackend, NewRows, NumberOps, SetMemory};
pub(crate) use self::grouping::Sorted;
pub use self::ids::{Column, Comparison, Extension, Fanout, Lists, NONE, Operand, Pairs};
pub use self::numbers::Fold;
pub use self::numeric::Numeric;
pub use self::rows::permuted;
pub use self::typed_ops::Metric;
use crate::atoms::backend::TableOptions;
use crate::{AnyBuffer, Buffer, Device, Error, Result, limits};

/// The bulk operations of one device, from [`Device::columns`]. Clones are cheap.
///
/// Positions and flags are `u32`. A position outside its buffer, such as `u32::MAX`, finds nothing.
#[derive(Clone)]
pub struct Columns {
    device: Device,
    backend: Arc<ColumnBackend>,
}

/// The words in a `T`.
const fn words<T>() -> usize {
    assert!(size_of::<T>().is_multiple_of(4), "an element is a whole number of 32-bit words");
    size_of::<T>() / 4
}

impl Columns {
    pub(crate) fn new(device: &Device, options: TableOptions) -> Result<Self> {
        let backend = (device.0.builtins.columns)(device, options)?.into();
        Ok(Self { device: device.clone(), backend })
    }

    /// Their device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Refuses buffers of another device, or of different lengths.
    fn check(&self, alike: &[&AnyBuffer]) -> Result<()> {
        alike.iter().try_for_each(|buffer| self.device.check_owns(buffer.device(), "a column"))?;
        limits::check_words(alike[0].len())?;
        match alike.iter().find(|other| other.len() != alike[0].len()) {
            None => Ok(()),
            Some(other) => Err(Error::Invalid(format!(
                "columns must be of one length, but one has {} elements and another {}",
                alike[0].len(),
                other.len()
            ))),
        }
    }

    fn check_each(&self, buffers: &[&AnyBuffer]) -> Result<()> {
        buffers.iter().try_for_each(|buffer| self.check(&[buffer]))
    }

    /// So many copies of a value.
    pub fn repeat<T: Pod>(&self, value: T, len: usize) -> Result<Buffer<T>> {
        let column = self.device.allocate(len)?;
        column.fill(value).map(|()| column)
    }

    /// The positions from 0 up to `len`.
    pub fn positions(&self, len: usize) -> Result<Column> {
        self.multiples(len, 1)
    }

    pub(crate) fn multiples(&self, len: usize, step: u32) -> Result<Column> {
        limits::check_words(len)?;
        self.backend.ids.count_up(0, len, step)
    }

    /// A copy in memory of its own.
    pub fn copy<T: Pod>(&self, values: &Buffer<T>) -> Result<Buffer<T>> {
        let copy = self.device.allocate(values.len())?;
        copy.copy_from(values).map(|()| copy)
    }

    /// Some buffers end to end. If only one has elements, the result shares its memory.
    pub fn concat<'a, T: Pod>(
        &self,
        parts: impl IntoIterator<Item = &'a Buffer<T>, IntoIter: Clone>,
    ) -> Result<Buffer<T>> {
        let parts = parts.into_iter();
        let len = parts.clone().map(|part| part.len()).sum();
        if let Some(whole) = parts.clone().find(|part| part.len() == len) {
            return Ok(whole.clone());
        }
        limits::check_words(len * const { words::<T>() })?;
        let (all, mut at) = (self.device.allocate(len)?, 0);
        for part in parts {
            all.slice(at..at + part.len())?.copy_from(part)?;
            at += part.len();
        }
        Ok(all)
    }

    /// The value at each position. One that is not there has all bits set, which is NaN in a float.
    pub fn gather<T: Pod>(&self, values: &Buffer<T>, positions: &Column) -> Result<Buffer<T>> {
        self.gather_rows(values, 1, positions)
    }

    /// As [`gather`](Self::gather), for rows of `width` values.
    pub fn gather_rows<T: Pod>(
        &self,
        values: &Buffer<T>,
        width: usize,
        positions: &Column,
    ) -> Result<Buffer<T>> {
        let (values, width) = (values.cast()?, width.saturating_mul(const { words::<T>() }));
        self.check_each(&[&values, positions])?;
        limits::check_words(width.saturating_mul(positions.len()))?;
        if width == 0 || positions.is_empty() {
            return self.device.allocate(0);
        }
        self.backend.ids.gather(&values, width, positions)?.cast()
    }

    /// The positions of the flags that are not 0, in order.
    pub fn nonzero(&self, flags: &Column) -> Result<Column> {
        self.check(&[flags])?;
        self.backend.ids.select(flags, None)
    }

    /// Writes a row of `rows` at each position of `target`. The positions are distinct, and the
    /// buffers do not overlap.
    #[doc(hidden)]
    pub fn put<T: Pod>(
        &self,
        target: &Buffer<T>,
        positions: &Column,
        rows: &Buffer<T>,
    ) -> Result<()> {
        let rows = rows.cast::<u32>()?;
        if rows.is_empty() {
            return Ok(());
        }
        self.backend.numbers.put(&target.cast()?, rows.len() / positions.len(), positions, &rows)
    }

    /// The words in a cell of a hash set of rows that have so many columns.
    pub(crate) fn cell_words(&self, width: usize) -> usize {
        width + usize::from(self.backend.sets.shares_cells())
    }

    pub(crate) fn numbers(&self) -> &dyn NumberOps {
        &*self.backend.numbers
    }

    /// # Safety
    ///
    /// As for [`SetOps::enter`](backend::SetOps::enter).
    pub(crate) unsafe fn enter(&self, set: &SetMemory, rows: NewRows, logs: bool) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.backend.sets.enter(set, rows, logs) }
    }
}

/// The steps of a query, on columns of ids.
#[doc(hidden)]
impl Columns {
    /// With no `positions` it gathers all, as [`filter`](Self::filter) means.
    pub fn gather_some<T: Pod>(
        &self,
        values: &Buffer<T>,
        positions: Option<&Column>,
    ) -> Result<Buffer<T>> {
        positions.map_or(Ok(values.clone()), |positions| self.gather(values, positions))
    }

    pub fn largest(&self, values: &Column) -> Result<u32> {
        self.check(&[values])?;
        self.backend.ids.largest(values)
    }

    /// So many positions below `end`, which look random but are the same on every call and backend.
    pub fn draw(&self, count: usize, end: NonZeroU32) -> Result<Column> {
        limits::check_words(count)?;
        self.backend.ids.draw(count, end)
    }

    /// As [`nonzero`](Self::nonzero), unless that is all of them.
    pub fn nonzero_unless_all(&self, flags: &Column) -> Result<Option<Column>> {
        self.filter(flags, Comparison::Different, 0)
    }

    fn check_operands(&self, a: &Column, b: Operand) -> Result<()> {
        match b {
            Operand::Column(b) => self.check(&[a, b]),
            Operand::Constant(_) => self.check(&[a]),
        }
    }

    /// A flag for each pair.
    pub fn compare<'a>(
        &self,
        a: &Column,
        how: Comparison,
        b: impl Into<Operand<'a>>,
    ) -> Result<Column> {
        let b = b.into();
        self.check_operands(a, b)?;
        self.backend.ids.compare(a, how, b)
    }

    /// The positions of the pairs for which a comparison holds, or `None` if it holds for all.
    pub fn filter<'a>(
        &self,
        a: &Column,
        how: Comparison,
        b: impl Into<Operand<'a>>,
    ) -> Result<Option<Column>> {
        let b = b.into();
        self.check_operands(a, b)?;
        self.backend.ids.filter(a, how, b)
    }

    /// The positions of the values for which a comparison with a constant holds.
    pub fn positions_where(&self, values: &Column, how: Comparison, b: u32) -> Result<Column> {
        self.filter(values, how, b)?.map_or_else(|| self.positions(values.len()), Ok)
    }

    /// Flags the positions that are not [`NONE`].
    pub fn is_found(&self, positions: &Column) -> Result<Column> {
        self.compare(positions, Comparison::Different, NONE)
    }

    /// Flags the first row, each whose value differs from the one before, and those of `earlier`.
    pub fn changes(&self, values: &Column, earlier: Option<&Column>) -> Result<Column> {
        self.check(&[values, earlier.unwrap_or(values)])?;
        self.backend.ids.changes(values, earlier)
    }

    /// Sorts stably by `keys`. The values are `values`, or else the rows' positions.
    pub fn sort_pairs(&self, keys: &Column, values: Option<&Column>) -> Result<Pairs> {
        self.check(&[keys, values.unwrap_or(keys)])?;
        self.backend.ids.sort(keys, values)
    }

    /// The ids in part of a column, sorted and without repeats. Any from `end` on are left out.
    pub fn id_set(&self, ids: &Column, part: Range<u32>, end: u32) -> Result<Column> {
        self.check(&[ids])?;
        // Marking costs a bit for each id that there is, so a few are sorted instead.
        if part.len() >= end as usize / 4096 {
            return self.backend.ids.distinct(ids, part, end);
        }
        let few = self.copy(&ids.slice(part.start as usize..part.end as usize)?)?;
        let sorted = self.distinct_rows(vec![few])?.remove(0);
        let past = self.positions_where(&sorted, Comparison::AtLeast, end)?;
        sorted.slice(..sorted.len() - past.len())
    }

    /// The position of each wanted id in a sorted column that has no repeats, or [`NONE`].
    pub fn find(&self, sorted: &Column, wanted: &Column) -> Result<Column> {
        self.seek(Lists::Shared { values: sorted, start: 0, end: sorted.len() as u32 }, wanted)
    }

    /// Where the ids that two sorted sets share are in each, at the cost of the smaller.
    pub fn shared(&self, a: &Column, b: &Column) -> Result<(Column, Column)> {
        if a.len() > b.len() {
            return self.shared(b, a).map(|(in_b, in_a)| (in_a, in_b));
        }
        let places = self.find(b, a)?;
        let in_a = self.positions_where(&places, Comparison::Different, NONE)?;
        Ok((in_a.clone(), self.gather(&places, &in_a)?))
    }

    /// The position of each row's wanted value in that row's list, or [`NONE`].
    pub fn seek(&self, lists: Lists, wanted: &Column) -> Result<Column> {
        self.check_each(&[lists.values(), wanted])?;
        self.backend.ids.seek(lists, wanted)
    }

    /// Finds each row's shortest list, whose values are its candidates.
    pub fn measure(&self, sides: &[Lists], rows: usize) -> Result<Fanout> {
        self.backend.ids.measure(sides, rows)
    }

    /// As [`measure`](Self::measure), but no row counts more than `most` candidates.
    pub fn measure_up_to(&self, most: u32, sides: &[Lists], rows: usize) -> Result<Fanout> {
        // A row takes its shortest list, so one more of that length is a bound.
        let values = &self.positions(most as usize)?;
        self.measure(&[sides, &[Lists::Shared { values, start: 0, end: most }]].concat(), rows)
    }

    /// As [`ColumnOps::extend`](backend::ColumnOps::extend).
    pub fn extend(
        &self,
        sides: &[Lists],
        fanout: &Fanout,
        window: Range<u32>,
        positions: &[bool],
    ) -> Result<Extension> {
        self.backend.ids.extend(sides, fanout, window, positions)
    }

    /// As [`ColumnOps::part`](backend::ColumnOps::part).
    pub fn part(&self, values: &Column, part: Range<usize>) -> Result<Column> {
        self.backend.ids.part(values, part)
    }

    /// The numbers of a range, in order.
    pub fn numbers_in(&self, range: Range<u32>) -> Result<Column> {
        self.backend.ids.count_up(range.start, range.len(), 1)
    }
}

impl From<u32> for Operand<'_> {
    fn from(constant: u32) -> Self {
        Self::Constant(constant)
    }
}

impl<'a> From<&'a Column> for Operand<'a> {
    fn from(column: &'a Column) -> Self {
        Self::Column(column)
    }
}

impl<'a> Lists<'a> {
    /// What holds the lists.
    pub fn values(self) -> &'a Column {
        let (Self::Shared { values, .. } | Self::Children { values, .. }) = self;
        values
    }
}
