//! A set of rows that tells which are new: a hash set, a bit matrix or sorted runs.
//!
//! It starts as a hash set. Each time that it grows, it measures the values in its columns, and
//! becomes a matrix over those if that is dense enough. Rows that are too wide or too many for either
//! are kept in sorted runs. The choice affects only speed, and the order of [`RowSet::rows_from`].

use super::Runs;
use crate::columns::backend::{MOST_SET_COLUMNS, NewRows, SetMemory, SetStatus};
use crate::columns::{Column, Comparison, Lists, NONE};
use crate::limits::{MAX_WORDS, check_words};
use crate::{Columns, Error, Result};

/// A set with less room than this is not worth measuring.
const LEAST_MEASURED: usize = 1 << 14;
/// Nor is one that expects this many times more values than it has room for rows.
const MOST_EXPECTED: usize = 16;
/// A matrix that has met new values so many times since it last grew gives way to a hash set.
const MOST_MISSES: usize = 2;
const FEWEST_CELLS: usize = 1 << 9;

/// Distinct rows of ids, in the order of their arrival. No row may hold `NONE`.
pub struct RowSet {
    on: Columns,
    width: usize,
    len: usize,
    form: Form,
    expected: Vec<Vec<Column>>,
    misses: usize,
    offered: u64,
}

enum Form {
    Empty,
    Entered(SetMemory),
    /// With the rows that each insertion added.
    Sorted(Runs, Vec<Vec<Column>>),
}

impl RowSet {
    /// An empty set of rows that have at least one column.
    pub fn new(on: &Columns, width: usize) -> Self {
        assert!(width > 0, "a row has a column");
        let is_wide = width > MOST_SET_COLUMNS;
        let form = if is_wide { Form::Sorted(Runs::default(), Vec::new()) } else { Form::Empty };
        Self { on: on.clone(), width, len: 0, form, expected: Vec::new(), misses: 0, offered: 0 }
    }

    /// The number of its rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many rows it has been given, repeats included, or fewer if the device does not count them.
    pub fn offered(&self) -> u64 {
        self.offered
    }

    /// Whether it is now sorted runs.
    pub fn is_sorted(&self) -> bool {
        matches!(self.form, Form::Sorted(..))
    }

    /// Whether it is now a bit matrix.
    pub fn is_matrix(&self) -> bool {
        matches!(&self.form, Form::Entered(set) if set.span > 0)
    }

    /// Whether it holds more than a sixteenth of the device's memory.
    pub fn is_large(&self) -> bool {
        let words = match &self.form {
            Form::Entered(set) if set.span == 0 => set.cells.len() + set.log.len(),
            _ => 2 * self.len * self.width,
        };
        words > self.device_words() / 16
    }

    fn device_words(&self) -> usize {
        let info = self.on.device().info();
        (info.global_memory.max(info.max_allocation) / 4) as usize
    }

    /// Says, for each column, where the values of the coming rows are among.
    pub fn expect(&mut self, values: Vec<Vec<Column>>) {
        self.expected = values;
    }

    /// A copy of the rows that came after the first `start`, which was once its length.
    pub fn rows_from(&self, start: usize) -> Result<Vec<Column>> {
        match &self.form {
            Form::Empty => self.on.stack(&[], self.width),
            Form::Entered(set) => {
                let firsts = (0..set.width).map(|at| at * set.capacity);
                firsts.map(|at| self.on.part(&set.log, at + start..at + self.len)).collect()
            }
            Form::Sorted(_, added) => {
                let (mut first, mut rows) = (added.len(), 0);
                while rows < self.len - start {
                    first -= 1;
                    rows += added[first][0].len();
                }
                let columns = self.on.stack(&added[first..], self.width)?;
                columns.iter().map(|column| column.slice(rows - (self.len - start)..)).collect()
            }
        }
    }

    /// All of its rows.
    pub fn into_rows(self) -> Result<Vec<Column>> {
        match &self.form {
            Form::Entered(set) => logged(set, self.len),
            _ => self.rows_from(0),
        }
    }

    /// Adds some rows.
    pub fn insert(&mut self, rows: &[Column]) -> Result<()> {
        assert!(rows.len() == self.width && rows.iter().all(|own| own.len() == rows[0].len()));
        if rows[0].is_empty() || self.enter(NewRows::Listed(rows), rows[0].len())? {
            return Ok(());
        }
        let (on, Form::Sorted(runs, added)) = (&self.on, &mut self.form) else {
            unreachable!("any other form enters listed rows")
        };
        let mut new = on.distinct_rows(rows.to_vec())?;
        runs.charge(on, new[0].len())?;
        for run in runs.tries() {
            let positions = run.descend(on, &new)?.expect("a row has a column");
            new = on.keep(new, on.filter(&positions, Comparison::Equal, NONE)?)?;
        }
        runs.add(on, new.clone())?;
        self.len += new[0].len();
        added.push(new);
        Ok(())
    }

    /// Adds each of so many rows with each value in its list, as the column at `place`, without
    /// listing them first. It gives `false` if they must be listed after all.
    pub fn insert_joined(
        &mut self,
        carried: &[Column],
        rows: usize,
        lists: Lists,
        place: usize,
    ) -> Result<bool> {
        assert!(carried.len() + 1 == self.width && carried.iter().all(|own| own.len() == rows));
        assert!(place < self.width);
        // So that a caller can be cancelled within a second or so.
        let most = if self.on.device().info().is_gpu() { u32::MAX - 1 } else { 1 << 27 };
        Ok(rows == 0 || self.enter(NewRows::Joined { carried, rows, lists, place, most }, rows)?)
    }

    /// Enters rows until none is left out, and waits once for each try.
    fn enter(&mut self, rows: NewRows, given: usize) -> Result<bool> {
        if let Form::Empty = self.form {
            let least = if self.on.device().info().is_gpu() { 1 << 16 } else { 1 << 8 };
            let capacity = (2 * given).next_power_of_two().max(least);
            self.rebuild(capacity, self.hash_cells(capacity, 0))?;
        }
        let before = self.len;
        while let Form::Entered(set) = &self.form {
            // SAFETY: `rebuild` laid the set out, its buffers are private, and the callers checked the columns.
            unsafe { self.on.enter(set, rows, true) }?;
            let header = set.cells.slice(..SetStatus::WORDS)?.cast::<SetStatus>()?;
            let (status, capacity, mask) = (header.get(0)?, set.capacity, set.mask as usize);
            self.len = capacity.min(status.rows as usize);
            match status.trouble {
                SetStatus::TOO_MANY => {
                    return header.write(&[SetStatus { trouble: 0, ..status }]).map(|()| false);
                }
                0 if status.rows as usize <= capacity => {
                    self.offered += u64::from(status.offered);
                    return self.make_room(self.len - before).map(|()| true);
                }
                SetStatus::OUTSIDE if status.rows as usize <= capacity => {
                    self.misses += 1;
                    self.rebuild(capacity, self.hash_cells(capacity, 0))?;
                }
                trouble => {
                    // Where rows share cells, those may run out long before the log does.
                    let outgrown = if status.used_cells > 0 { self.len } else { capacity };
                    let larger = self.larger(outgrown)?.max(capacity);
                    let least = if trouble == SetStatus::FULL { 2 * (mask + 1) } else { 0 };
                    self.misses = 0;
                    self.rebuild(larger, self.hash_cells(larger, status.used_cells).max(least))?;
                }
            }
        }
        Ok(false)
    }

    /// Lengthens a matrix's log before it can overflow, since the matrix would then be marked again.
    fn make_room(&mut self, added: usize) -> Result<()> {
        if let Form::Entered(set) = &self.form
            && set.span > 0
            && self.len + 2 * added > set.capacity
            && let Ok(capacity) = self.larger(set.capacity)
        {
            let log = self.log_with_room(capacity)?;
            self.form = Form::Entered(SetMemory { log, capacity, ..set.clone() });
        }
        Ok(())
    }

    fn larger(&self, capacity: usize) -> Result<usize> {
        let factor = if capacity * self.width <= self.device_words() / 128 { 4 } else { 2 };
        let largest = self.largest_buffer() / self.width / 1024 * 1024;
        check_words((capacity + 1024) * self.width)?;
        Ok((capacity * factor).min(largest).max(capacity + 1024))
    }

    /// The cells of a hash set for so many rows, if its present ones are known to share `used` cells.
    fn hash_cells(&self, capacity: usize, used: u32) -> usize {
        let wanted = match used as usize {
            0 => 2 * capacity,
            used => capacity * used.min(self.len) / self.len * 5 / 4,
        };
        wanted.next_power_of_two().max(FEWEST_CELLS)
    }

    fn largest_buffer(&self) -> usize {
        MAX_WORDS.min((self.on.device().info().max_allocation / 4) as usize)
    }

    fn log_with_room(&self, capacity: usize) -> Result<Column> {
        let log = self.on.device().allocate(capacity * self.width)?;
        if let Form::Entered(old) = &self.form {
            for (at, column) in logged(old, self.len)?.iter().enumerate() {
                log.slice(at * capacity..at * capacity + self.len)?.copy_from(column)?;
            }
        }
        Ok(log)
    }

    /// Chooses its form afresh, with room for so many rows.
    fn rebuild(&mut self, capacity: usize, hash_cells: usize) -> Result<()> {
        let (on, width) = (&self.on.clone(), self.width);
        let log = self.log_with_room(capacity)?;
        let cells = on.device().allocate(0)?;
        let mut set = SetMemory { width, cells, mask: 0, span: 0, log, capacity };
        self.form = Form::Empty;
        let rows = logged(&set, self.len)?;
        let hash_words = hash_cells * on.cell_words(width);
        if let Some(matrix) = self.matrix(&rows, capacity, hash_words)? {
            (set.cells, set.span) = matrix;
        } else if let Some(cells) = self.cells(hash_words, NONE)? {
            (set.cells, set.mask) = (cells, hash_cells as u32 - 1);
        } else {
            let mut runs = Runs::default();
            runs.add(on, rows.clone())?;
            self.form = Form::Sorted(runs, vec![rows]);
            return Ok(());
        }
        let status = SetStatus { rows: self.len as u32, ..SetStatus::default() };
        set.cells.slice(..SetStatus::WORDS)?.cast()?.write(&[status])?;
        if self.len > 0 {
            // SAFETY: it was just laid out, and the log is not written by this call.
            unsafe { on.enter(&set, NewRows::Listed(&rows), false) }?;
        }
        self.form = Form::Entered(set);
        Ok(())
    }

    /// Room for a status and so many words, unless the device can hardly spare it.
    fn cells(&self, words: usize, value: u32) -> Result<Option<Column>> {
        let words = SetStatus::WORDS + words;
        if words > self.largest_buffer().min(self.device_words() / 4) {
            return Ok(None);
        }
        match self.on.repeat(value, words) {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            cells => cells.map(Some),
        }
    }

    /// An empty matrix over the values that it has and expects, with its span, if that beats a hash
    /// set of so many words.
    fn matrix(
        &self,
        rows: &[Column],
        capacity: usize,
        hash_words: usize,
    ) -> Result<Option<(Column, u32)>> {
        let (on, expected) = (&self.on, self.expected.iter().flatten());
        if capacity < LEAST_MEASURED
            || self.misses > MOST_MISSES
            || self.expected.len() != self.width
            || expected.clone().map(|values| values.len()).sum::<usize>() > MOST_EXPECTED * capacity
        {
            return Ok(None);
        }
        // A bit is far cheaper to reach than a cell, and a GPU clears memory at almost no cost.
        let affordable = hash_words * if on.device().info().is_gpu() { 64 } else { 2 };
        let largest = expected.chain(rows).map(|values| on.largest(values));
        let span = largest.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(0) as usize + 1;
        let places = span * self.width;
        if places > affordable.min(MAX_WORDS) {
            return Ok(None);
        }
        let set = |values: &Column| on.id_set(values, 0..values.len() as u32, span as u32);
        let mut domains = Vec::new();
        for (own, expected) in rows.iter().zip(&self.expected) {
            let sets = expected.iter().chain([own]).map(set).collect::<Result<Vec<_>>>()?;
            domains.push(set(&on.concat(&sets)?)?);
        }
        let (last, others) = domains.split_last().expect("a row has a column");
        let (mut strides, mut words) = (vec![1], last.len().div_ceil(32));
        for domain in others.iter().rev() {
            strides.insert(0, words);
            words = words.saturating_mul(domain.len());
        }
        if words > affordable - places {
            return Ok(None);
        }
        let Some(cells) = self.cells(places + words, 0)? else { return Ok(None) };
        for (at, (domain, stride)) in domains.iter().zip(strides).enumerate() {
            let own = on.repeat(NONE, span)?;
            on.put(&own, domain, &on.multiples(domain.len(), stride as u32)?)?;
            let start = SetStatus::WORDS + at * span;
            cells.slice(start..start + span)?.copy_from(&own)?;
        }
        Ok(Some((cells, span as u32)))
    }
}

/// The first rows of a log, in place.
fn logged(set: &SetMemory, rows: usize) -> Result<Vec<Column>> {
    (0..set.width).map(|at| set.log.slice(at * set.capacity..at * set.capacity + rows)).collect()
}
