//! The operations of queries, as kernels.

use std::num::NonZeroU32;
use std::ops::Range;

use atomlane_core::columns::backend::ColumnOps;
use atomlane_core::columns::{Column, Comparison, Extension, Fanout, Lists, NONE, Operand, Pairs};
use atomlane_core::{Arg, Result};

use crate::primitives::Primitives;

impl Primitives {
    /// Launches a kernel whose `LISTS` parameters lie between some buffers and some numbers.
    ///
    /// # Safety
    ///
    /// As for [`each`](Self::each). The kernel keeps inside the lists by itself.
    pub unsafe fn each_in(
        &self,
        kernel: &str,
        n: usize,
        buffers: &[&Column],
        lists: Lists,
        numbers: &[u32],
    ) -> Result<()> {
        let (values, offsets, parents, bounds) = match lists {
            Lists::Shared { values, start, end } => {
                let end = end.min(values.len() as u32);
                (values, values, values, [NONE, start.min(end), end])
            }
            Lists::Children { values, offsets, parents } => (
                values,
                offsets,
                parents,
                [offsets.len().saturating_sub(1) as u32, 0, values.len() as u32],
            ),
        };
        let buffers = buffers.iter().copied().chain([values, offsets, parents]).map(Arg::from);
        let numbers = bounds.into_iter().chain(numbers.iter().copied()).map(Arg::from);
        // SAFETY: the caller's promise.
        unsafe {
            self.each(kernel, n, buffers.chain(numbers).chain([n.into()]).collect::<Vec<_>>())
        }
    }

    /// With a spare place after the flags, which a scan needs.
    pub fn compared(&self, a: &Column, how: Comparison, b: Operand) -> Result<Column> {
        let (flags, n) = (self.words(a.len() + 1)?, a.len());
        let (b, fixed, is_fixed) = match b {
            Operand::Column(b) => (b.slice(..n)?, 0, 0),
            Operand::Constant(fixed) => (a.clone(), fixed, 1),
        };
        // SAFETY: both columns have `n` rows.
        unsafe { self.fours("compare", n, (&flags, a, &b, fixed, is_fixed, how as u32, n)) }?;
        Ok(flags)
    }
}

pub fn check_rows(sides: &[Lists], rows: usize) -> Result<()> {
    sides.iter().try_for_each(|side| match side {
        Lists::Children { parents, .. } => parents.slice(..rows).map(drop),
        Lists::Shared { .. } => Ok(()),
    })
}

impl ColumnOps for Primitives {
    fn gather(&self, values: &Column, width: usize, positions: &Column) -> Result<Column> {
        let (gathered, n) = (self.words(positions.len() * width)?, positions.len() * width);
        // SAFETY: the kernel checks each position against the number of rows.
        unsafe {
            self.fours("gather", n, (&gathered, values, positions, values.len() / width, width, n))
        }?;
        Ok(gathered)
    }

    fn part(&self, values: &Column, part: Range<usize>) -> Result<Column> {
        let copy = self.words(values.slice(part.clone())?.len())?;
        // SAFETY: the part lies inside the values, and is as long as the copy.
        unsafe { self.fours("copy_words", copy.len(), (&copy, values, part.start, copy.len())) }?;
        Ok(copy)
    }

    fn count_up(&self, start: u32, len: usize, step: u32) -> Result<Column> {
        let positions = self.words(len)?;
        // SAFETY: the count is the buffer's own.
        unsafe { self.fours("count_up", len, (&positions, start, step, len)) }?;
        Ok(positions)
    }

    fn largest(&self, values: &Column) -> Result<u32> {
        let largest = self.device().zeros::<u32>(1)?;
        // SAFETY: the count is the buffer's own.
        unsafe { self.tiles("raise_to_largest", values.len(), (&largest, values, values.len())) }?;
        largest.get(0)
    }

    fn draw(&self, count: usize, end: NonZeroU32) -> Result<Column> {
        let positions = self.words(count)?;
        // SAFETY: the count is the buffer's own.
        unsafe { self.each("draw_positions", count, (&positions, end.get(), count)) }?;
        Ok(positions)
    }

    fn select(&self, flags: &Column, values: Option<&Column>) -> Result<Column> {
        let n = flags.len();
        let bases = self.words(n.div_ceil(self.tiling.tile()) + 1)?;
        // SAFETY: there is a count for each tile.
        unsafe { self.tiles("count_flagged", n, (&bases, flags, n)) }?;
        let kept = self.words(self.scan_to_total(&bases)?)?;
        let (has_values, values) =
            (u32::from(values.is_some()), values.unwrap_or(flags).slice(..n)?);
        // SAFETY: each flag has a value and each tile a base, and the kernel keeps inside `kept`.
        unsafe {
            self.tiles(
                "keep_flagged",
                n,
                (&kept, flags, &values, &bases, has_values, kept.len(), n),
            )
        }?;
        Ok(kept)
    }

    fn compare(&self, a: &Column, how: Comparison, b: Operand) -> Result<Column> {
        self.compared(a, how, b)?.slice(..a.len())
    }

    fn filter(&self, a: &Column, how: Comparison, b: Operand) -> Result<Option<Column>> {
        let flags = self.compared(a, how, b)?;
        let kept = self.scan_to_total(&flags)?;
        (kept < a.len()).then(|| self.compact(&flags, kept, 0)).transpose()
    }

    fn changes(&self, values: &Column, earlier: Option<&Column>) -> Result<Column> {
        let (flags, n) = (self.words(values.len())?, values.len());
        let args = (
            &flags,
            values,
            &earlier.unwrap_or(values).slice(..n)?,
            u32::from(earlier.is_some()),
            n,
        );
        // SAFETY: all three columns have `n` rows.
        unsafe { self.fours("flag_changes", n, args) }?;
        Ok(flags)
    }

    fn sort(&self, keys: &Column, values: Option<&Column>) -> Result<Pairs> {
        let values = values.cloned().map_or_else(|| self.count_up(0, keys.len(), 1), Ok)?;
        self.sort_pairs(Pairs { keys: keys.clone(), values })
    }

    fn sort_rows(&self, columns: &[Column], _: usize) -> Result<Option<Vec<Column>>> {
        let [keys] = columns else { return Ok(None) };
        Ok(Some(vec![self.sort_keys(keys)?]))
    }

    fn distinct(&self, ids: &Column, part: Range<u32>, end: u32) -> Result<Column> {
        let (n, words) =
            (ids.slice(part.start as usize..part.end as usize)?.len(), end.div_ceil(32) as usize);
        let bits = self.device().zeros::<u32>(words)?;
        // SAFETY: the part lies inside the ids, and there is a bit for each id below `end`.
        unsafe { self.each("mark_ids", n, (&bits, ids, part.start, end, n)) }?;
        let (ranks, count) = self.count_bits(&bits)?;
        let distinct = self.words(count)?;
        // SAFETY: the ranks were counted from these bits.
        unsafe { self.each("list_marks", words, (&distinct, &bits, &ranks, words)) }?;
        Ok(distinct)
    }

    fn seek(&self, lists: Lists, wanted: &Column) -> Result<Column> {
        check_rows(&[lists], wanted.len())?;
        let positions = self.words(wanted.len())?;
        // SAFETY: each row has a position, a wanted value and a parent.
        unsafe { self.each_in("seek", wanted.len(), &[&positions, wanted], lists, &[]) }?;
        Ok(positions)
    }

    fn measure(&self, sides: &[Lists], rows: usize) -> Result<Fanout> {
        check_rows(sides, rows)?;
        let (offsets, shortest) = (self.words(rows + 1)?, self.words(rows)?);
        for (side, &lists) in (0..).zip(sides) {
            // SAFETY: each row has a length, a side and a parent.
            unsafe { self.each_in("keep_shortest", rows, &[&offsets, &shortest], lists, &[side]) }?;
        }
        self.scan(&offsets)?;
        Ok(Fanout { total: offsets.get(rows)?, offsets, shortest })
    }

    fn extend(
        &self,
        sides: &[Lists],
        fanout: &Fanout,
        window: Range<u32>,
        wanted: &[bool],
    ) -> Result<Extension> {
        let Fanout { offsets, shortest, .. } = fanout;
        assert!(!shortest.is_empty() && offsets.len() == shortest.len() + 1);
        check_rows(sides, shortest.len())?;
        let n = window.len();
        let (rows, values) = (self.words(n)?, self.words(n)?);
        let first_segments = self.first_segments(offsets, window.start, n, self.tiling.group)?;
        // SAFETY: the search stays between the first segments, which are rows.
        unsafe { self.each("find_rows", n, (&rows, offsets, &first_segments, window.start, n)) }?;

        let positions = sides.iter().map(|_| self.words(n)).collect::<Result<Vec<_>>>()?;
        let each_side = || (0..).zip(sides.iter().copied().zip(&positions));
        for (side, (lists, positions)) in each_side() {
            // SAFETY: each candidate's row has an offset, a side and a parent.
            unsafe {
                self.each_in(
                    "propose",
                    n,
                    &[&values, positions, &rows, offsets, shortest],
                    lists,
                    &[side, window.start],
                )
            }?;
        }
        let mut matches = None;
        if sides.len() > 1 {
            let is_match = self.words(n + 1)?;
            for (side, (lists, positions)) in each_side() {
                // SAFETY: as above.
                unsafe {
                    self.each_in(
                        "confirm",
                        n,
                        &[&is_match, positions, &values, &rows, shortest],
                        lists,
                        &[side],
                    )
                }?;
            }
            matches = Some(self.positions_of(is_match, 0)?);
        }
        let kept = |column: Column| {
            matches.as_ref().map_or(Ok(column.clone()), |at| self.gather(&column, 1, at))
        };
        let positions = positions
            .into_iter()
            .zip(wanted)
            .map(|(column, wanted)| wanted.then(|| kept(column)).transpose());
        Ok(Extension {
            positions: positions.collect::<Result<_>>()?,
            rows: kept(rows)?,
            values: kept(values)?,
        })
    }
}
