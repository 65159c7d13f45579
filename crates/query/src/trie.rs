//! Relations as tries of sorted columns, and other things made of the backend's operations.

use std::ops::{Deref, Range};
use std::sync::Arc;

use atomlane_core::table_backend::{
    Column, ColumnOps, Comparison, Fanout, Lists, NONE, Operand, Pairs,
};
use atomlane_core::{Device, Result};

/// A backend's operations, and the device that they run on.
#[derive(Clone)]
pub struct Ops {
    pub backend: Arc<dyn ColumnOps>,
    pub device: Device,
}

/// Distinct rows in order. Each level has the values of one column, once for each distinct prefix.
pub struct Trie {
    values: Vec<Column>,
    /// For each level but the last, where each value's children start in the next.
    offsets: Vec<Column>,
}

/// The part of a trie below some leading constants.
#[derive(Clone)]
pub struct Relation {
    trie: Arc<Trie>,
    /// The number of levels that the constants took.
    skipped: usize,
    roots: Range<u32>,
}

impl Deref for Ops {
    type Target = dyn ColumnOps;

    fn deref(&self) -> &Self::Target {
        &*self.backend
    }
}

impl Ops {
    pub fn repeated(&self, value: u32, rows: usize) -> Result<Column> {
        let column = self.device.allocate(rows)?;
        column.fill(value).map(|()| column)
    }

    pub fn pick(&self, column: &Column, rows: &Column) -> Result<Column> {
        self.gather(column, 1, rows)
    }

    /// With no `rows`, it picks all, as [`ColumnOps::filter`] means.
    pub fn pick_some(&self, column: &Column, rows: Option<&Column>) -> Result<Column> {
        rows.map_or(Ok(column.clone()), |rows| self.pick(column, rows))
    }

    /// The positions of the flags that are set, unless all are.
    pub fn where_set(&self, flags: &Column) -> Result<Option<Column>> {
        self.filter(flags, Comparison::Different, Operand::Constant(0))
    }

    pub fn pick_all(&self, columns: &[Column], rows: &Column) -> Result<Vec<Column>> {
        columns.iter().map(|column| self.pick(column, rows)).collect()
    }

    /// The rows that have a constant in each column for which one is given.
    pub fn rows_with(
        &self,
        mut columns: Vec<Column>,
        constants: impl Iterator<Item = Option<u32>>,
    ) -> Result<Vec<Column>> {
        for (column, constant) in constants.enumerate() {
            if let Some(wanted) = constant.map(Operand::Constant)
                && let Some(kept) = self.filter(&columns[column], Comparison::Equal, wanted)?
            {
                columns = self.pick_all(&columns, &kept)?;
            }
        }
        Ok(columns)
    }

    pub fn is_found(&self, positions: &Column) -> Result<Column> {
        self.compare(positions, Comparison::Different, Operand::Constant(NONE))
    }

    /// The position of each wanted value in a whole sorted column.
    pub fn seek_in(&self, sorted: &Column, wanted: &Column) -> Result<Column> {
        self.seek(Lists::Shared { values: sorted, start: 0, end: sorted.len() as u32 }, wanted)
    }

    /// As `measure`, but no row counts more than `most` candidates.
    pub fn measure_up_to(&self, most: u32, sides: &[Lists], rows: usize) -> Result<Fanout> {
        // A row takes its shortest list, so one more of that length is a bound.
        let values = &self.device.upload(&Vec::from_iter(0..most))?;
        self.measure(&[sides, &[Lists::Shared { values, start: 0, end: most }]].concat(), rows)
    }

    pub fn concat<'a>(&self, parts: impl Iterator<Item = &'a Column> + Clone) -> Result<Column> {
        let len = parts.clone().map(|part| part.len()).sum();
        if let Some(whole) = parts.clone().find(|part| part.len() == len) {
            return Ok(whole.clone());
        }
        atomlane_core::limits::check_words(len)?;
        let (all, mut at) = (self.device.allocate(len)?, 0);
        for part in parts {
            all.slice(at..at + part.len())?.copy_from(part)?;
            at += part.len();
        }
        Ok(all)
    }

    /// Puts tables of `width` columns one below another.
    pub fn stack(&self, tables: &[Vec<Column>], width: usize) -> Result<Vec<Column>> {
        (0..width).map(|column| self.concat(tables.iter().map(|table| &table[column]))).collect()
    }

    pub fn sorted(&self, columns: Vec<Column>) -> Result<Vec<Column>> {
        let keys = columns.len();
        self.sorted_by_first(keys, columns)
    }

    /// Sorts rows that are in order again, with their columns in another.
    pub fn resorted(&self, sorted: Vec<Column>, order: &[usize]) -> Result<Vec<Column>> {
        // Rows that tie keep their order, so trailing columns that keep theirs need no sort.
        let keys = (0..order.len()).find(|&first| order[first..].is_sorted()).unwrap_or(0);
        self.sorted_by_first(keys, in_order(sorted, order))
    }

    fn sorted_by_first(&self, keys: usize, mut columns: Vec<Column>) -> Result<Vec<Column>> {
        // A sort carries one column with it. More are carried as a permutation, and gathered.
        if let [_, _] = columns[..] {
            for key in (0..keys).rev() {
                let sorted = self.sort(&columns[key], Some(&columns[1 - key]))?;
                (columns[key], columns[1 - key]) = (sorted.keys, sorted.values);
            }
            return Ok(columns);
        }
        let mut sorted: Option<Pairs> = None;
        for column in columns[..keys].iter().rev() {
            let order = sorted.map(|sorted| sorted.values);
            sorted = Some(self.sort(&self.pick_some(column, order.as_ref())?, order.as_ref())?);
        }
        let Some(Pairs { keys, values: order }) = sorted else { return Ok(columns) };
        Ok([vec![keys], self.pick_all(&columns[1..], &order)?].concat())
    }

    /// For each column of sorted rows, flags for the rows at which it or one before it changes.
    fn all_changes(&self, sorted: &[Column]) -> impl Iterator<Item = Result<Column>> {
        sorted.iter().scan(None, |earlier, column| {
            let changes = self.changes(column, earlier.as_ref());
            *earlier = changes.as_ref().ok().cloned();
            Some(changes)
        })
    }

    /// The distinct rows of at least one column, in order and in new columns.
    pub fn distinct_rows(&self, columns: Vec<Column>) -> Result<Vec<Column>> {
        let sorted = self.sorted(columns)?;
        let changes = self.all_changes(&sorted).try_fold(None, |_, flags| flags.map(Some))?;
        changes.map_or(Ok(Vec::new()), |flags| self.pick_all(&sorted, &self.select(&flags)?))
    }
}

pub fn in_order(columns: Vec<Column>, order: &[usize]) -> Vec<Column> {
    order.iter().map(|&column| columns[column].clone()).collect()
}

impl Trie {
    /// The trie of rows that are in order, and have at least one column. It may share the columns.
    pub fn of_sorted(ops: &Ops, sorted: &[Column]) -> Result<Arc<Self>> {
        // For each level, the rows at which its values start, unless that is all of them.
        let starts = ops.all_changes(sorted).map(|changes| ops.where_set(&changes?));
        let starts = starts.collect::<Result<Vec<_>>>()?;
        let values =
            sorted.iter().zip(&starts).map(|(all, rows)| ops.pick_some(all, rows.as_ref()));
        let values = values.collect::<Result<Vec<_>>>()?;
        let offsets = starts.windows(2).zip(&values[1..]).map(|(levels, children)| {
            let firsts = match levels {
                [Some(parents), Some(children)] => ops.seek_in(children, parents)?,
                [Some(parents), None] => parents.clone(),
                _ => ops.select(&ops.repeated(1, children.len())?)?,
            };
            ops.concat([&firsts, &ops.repeated(children.len() as u32, 1)?].into_iter())
        });
        Ok(Arc::new(Self { offsets: offsets.collect::<Result<_>>()?, values }))
    }

    /// The trie of one column that is sorted and has no repeats.
    pub fn of_set(values: Column) -> Arc<Self> {
        Arc::new(Self { values: vec![values], offsets: Vec::new() })
    }

    pub fn allocated_bytes(&self) -> usize {
        self.values.iter().chain(&self.offsets).map(|column| column.allocated_bytes()).sum()
    }
}

impl Relation {
    pub fn whole(trie: Arc<Trie>) -> Self {
        Self { roots: 0..trie.values[0].len() as u32, trie, skipped: 0 }
    }

    /// The rows of a trie that start with some constants, without those. A column must be left.
    pub fn below(trie: Arc<Trie>, ops: &Ops, constants: impl Iterator<Item = u32>) -> Result<Self> {
        let mut relation = Self::whole(trie);
        for constant in constants {
            let position =
                ops.seek(relation.lists(0, None), &ops.repeated(constant, 1)?)?.get(0)?;
            relation.roots = if position == NONE {
                0..0
            } else {
                relation.children_of(0, position..position + 1)?
            };
            relation.skipped += 1;
        }
        Ok(relation)
    }

    pub fn width(&self) -> usize {
        self.trie.values.len() - self.skipped
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// Each row's list at a level. Below the first, `parents` are the rows' positions in the one above.
    pub fn lists<'a>(&'a self, level: usize, parents: Option<&'a Column>) -> Lists<'a> {
        let values = &self.trie.values[self.skipped + level];
        match parents {
            Some(parents) => Lists::Children {
                values,
                offsets: &self.trie.offsets[self.skipped + level - 1],
                parents,
            },
            None => Lists::Shared { values, start: self.roots.start, end: self.roots.end },
        }
    }

    /// The values of each level, and the part of them that is in this relation.
    pub fn levels(&self) -> Result<Vec<(&Column, Range<u32>)>> {
        let mut levels = vec![(&self.trie.values[self.skipped], self.roots.clone())];
        for level in 1..self.width() {
            levels.push((
                &self.trie.values[self.skipped + level],
                self.children_of(level - 1, levels[level - 1].1.clone())?,
            ));
        }
        Ok(levels)
    }

    fn children_of(&self, level: usize, parents: Range<u32>) -> Result<Range<u32>> {
        let offsets = &self.trie.offsets[self.skipped + level];
        let (start, end) = (parents.start as usize, parents.end as usize);
        if parents.len() + 1 == offsets.len() {
            return Ok(0..self.trie.values[self.skipped + level + 1].len() as u32);
        }
        if parents.len() == 1 {
            let bounds = offsets.slice(start..=end)?.to_vec()?;
            return Ok(bounds[0]..bounds[1]);
        }
        Ok(offsets.get(start)?..offsets.get(end)?)
    }

    /// Follows each row's values down from the top. It ends at a position in the last of their
    /// levels, or at `NONE` if no row of the relation starts so.
    pub fn descend<'a>(
        &self,
        ops: &Ops,
        columns: impl Iterator<Item = &'a Column>,
    ) -> Result<Option<Column>> {
        columns.enumerate().try_fold(None, |parents: Option<Column>, (level, wanted)| {
            ops.seek(self.lists(level, parents.as_ref()), wanted).map(Some)
        })
    }

    /// The first value of the last level below each of `parents`, where each has one alone.
    pub fn only_children(&self, ops: &Ops, parents: &Column) -> Result<Column> {
        let last = self.trie.values.len() - 1;
        ops.pick(&self.trie.values[last], &ops.pick(&self.trie.offsets[last - 1], parents)?)
    }
}
