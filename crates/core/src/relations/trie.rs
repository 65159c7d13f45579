//! Sorted rows as a trie of columns.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use hashbrown::hash_map::{Entry, HashMap};
use parking_lot::Mutex;

use crate::columns::{Column, Comparison, Lists, NONE};
use crate::{Columns, Result};

/// A search costs about what this many words of a [`Directory`] do to make.
const WORDS_PER_SEARCH: usize = 8;
/// Fewer searches than this, in all, are not worth asking how large a directory would be.
const FEWEST_SEARCHES: usize = 1 << 14;
const MOST_REMEMBERED: usize = 64;

/// Distinct rows in order, or those of them below some leading constants. Clones are cheap.
#[derive(Clone)]
pub struct Trie {
    levels: Arc<Levels>,
    /// The number of levels that the constants took.
    skipped: usize,
    roots: Range<u32>,
    directory: Arc<Directory>,
}

/// Each level has the values of one column, once for each distinct prefix.
struct Levels {
    values: Vec<Column>,
    /// For each level but the last, where each value's children start in the next.
    offsets: Vec<Column>,
    /// For each level that has been asked about.
    contents: Mutex<HashMap<usize, Contents>>,
    /// The children of some constants, by their level, their list's start and their id. A GPU takes
    /// longer to say where they are than to run a small query.
    below: Mutex<HashMap<(usize, u32, u32), Range<u32>>>,
}

/// What is known of a level's values.
struct Contents {
    largest: u32,
    has: HashMap<u32, bool>,
}

/// The position of each root by its value, made once searches for them have cost as much.
#[derive(Default)]
struct Directory {
    searches: AtomicUsize,
    len: OnceLock<usize>,
    positions: OnceLock<Column>,
}

impl Trie {
    /// The trie of rows that are in order, and have at least one column. It may share the columns.
    pub fn of_sorted(on: &Columns, sorted: &[Column]) -> Result<Self> {
        // For each level, the rows at which its values start, unless that is all of them.
        let starts = on.nested_run_starts(sorted, 1)?;
        let values =
            sorted.iter().zip(&starts).map(|(all, rows)| on.gather_some(all, rows.as_ref()));
        let values = values.collect::<Result<Vec<_>>>()?;
        let offsets = starts.windows(2).zip(&values[1..]).map(|(levels, children)| {
            let firsts = match levels {
                [Some(parents), Some(children)] => on.find(children, parents)?,
                [Some(parents), None] => parents.clone(),
                _ => return on.positions(children.len() + 1),
            };
            on.concat([&firsts, &on.repeat(children.len() as u32, 1)?])
        });
        let offsets = offsets.collect::<Result<_>>()?;
        Ok(Self::whole(values, offsets))
    }

    /// The trie of rows in any order.
    pub fn of_rows(on: &Columns, rows: Vec<Column>) -> Result<Self> {
        Self::of_sorted(on, &on.sorted_rows(rows)?)
    }

    /// The trie of one column that is sorted and has no repeats.
    pub fn of_set(values: Column) -> Self {
        Self::whole(vec![values], Vec::new())
    }

    fn whole(values: Vec<Column>, offsets: Vec<Column>) -> Self {
        let levels =
            Levels { values, offsets, contents: Mutex::default(), below: Mutex::default() };
        let roots = 0..levels.values[0].len() as u32;
        Self { levels: levels.into(), skipped: 0, roots, directory: Arc::default() }
    }

    /// The rows that start with some constants, without those. A column must be left.
    pub fn below(&self, on: &Columns, constants: impl IntoIterator<Item = u32>) -> Result<Self> {
        let mut trie = self.clone();
        for constant in constants {
            let has_none = trie.is_empty() || constant == NONE;
            trie.roots = if has_none { 0..0 } else { trie.children_of_root(on, constant)? };
            (trie.skipped, trie.directory) = (trie.skipped + 1, Arc::default());
        }
        Ok(trie)
    }

    fn children_of_root(&self, on: &Columns, id: u32) -> Result<Range<u32>> {
        let (key, mut known) = ((self.skipped, self.roots.start, id), self.levels.below.lock());
        if let Some(children) = known.get(&key) {
            return Ok(children.clone());
        }
        let children = match on.seek(self.lists(0, None), &on.repeat(id, 1)?)?.get(0)? {
            NONE => 0..0,
            position => self.children_of(0, position..position + 1)?,
        };
        if known.len() == MOST_REMEMBERED {
            known.clear();
        }
        known.insert(key, children.clone());
        Ok(children)
    }

    /// The number of its columns.
    pub fn width(&self) -> usize {
        self.levels.values.len() - self.skipped
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// Its rows, with those below other constants.
    pub(super) fn stored_rows(&self) -> usize {
        self.values(self.width() - 1).len()
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let Levels { values, offsets, .. } = &*self.levels;
        let columns = values.iter().chain(offsets).chain(self.directory.positions.get());
        columns.map(|column| column.allocated_bytes()).sum()
    }

    /// The values of a level, with those below other constants.
    pub fn values(&self, level: usize) -> &Column {
        &self.levels.values[self.skipped + level]
    }

    /// Whether an id is among the [values](Self::values) of a level. Asking again costs nothing.
    pub(super) fn may_have(&self, on: &Columns, level: usize, id: u32) -> Result<bool> {
        let (values, mut all) = (self.values(level), self.levels.contents.lock());
        let contents = match all.entry(self.skipped + level) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Contents { largest: on.largest(values)?, has: HashMap::new() })
            }
        };
        if id > contents.largest {
            return Ok(false);
        }
        Ok(match contents.has.entry(id) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                *new.insert(on.filter(values, Comparison::Different, id)?.is_some())
            }
        })
    }

    /// Each row's list at a level. Below the first, `parents` are the rows' positions in the one above.
    pub fn lists<'a>(&'a self, level: usize, parents: Option<&'a Column>) -> Lists<'a> {
        let values = self.values(level);
        match parents {
            Some(parents) => Lists::Children {
                values,
                offsets: &self.levels.offsets[self.skipped + level - 1],
                parents,
            },
            None => Lists::Shared { values, start: self.roots.start, end: self.roots.end },
        }
    }

    /// The part of a level's [values](Self::values) that is its own.
    pub fn part(&self, level: usize) -> Result<Range<u32>> {
        (0..level).try_fold(self.roots.clone(), |parents, above| self.children_of(above, parents))
    }

    /// The number of its rows.
    pub fn len(&self) -> Result<usize> {
        Ok(self.part(self.width() - 1)?.len())
    }

    fn children_of(&self, level: usize, parents: Range<u32>) -> Result<Range<u32>> {
        let offsets = &self.levels.offsets[self.skipped + level];
        let (start, end) = (parents.start as usize, parents.end as usize);
        match parents.len() {
            0 => Ok(0..0),
            all if all + 1 == offsets.len() => Ok(0..self.values(level + 1).len() as u32),
            1 => offsets.slice(start..=end)?.to_vec().map(|bounds| bounds[0]..bounds[1]),
            _ => Ok(offsets.get(start)?..offsets.get(end)?),
        }
    }

    /// Follows each row's values down from the top. It ends at a position in the last of their
    /// levels, or at `NONE` if no row starts so.
    pub fn descend<'a>(
        &self,
        on: &Columns,
        columns: impl IntoIterator<Item = &'a Column>,
    ) -> Result<Option<Column>> {
        columns.into_iter().enumerate().try_fold(
            None,
            |parents: Option<Column>, (level, wanted)| {
                match if level == 0 { self.directory(on, wanted.len())? } else { None } {
                    Some(directory) => on.gather(directory, wanted),
                    None => on.seek(self.lists(level, parents.as_ref()), wanted),
                }
                .map(Some)
            },
        )
    }

    fn directory(&self, on: &Columns, searches: usize) -> Result<Option<&Column>> {
        let Directory { searches: earlier, len, positions } = &*self.directory;
        let searches = searches + earlier.fetch_add(searches, Ordering::Relaxed);
        if positions.get().is_some() || searches < FEWEST_SEARCHES || self.is_empty() {
            return Ok(positions.get());
        }
        let roots = self.roots.start as usize..self.roots.end as usize;
        let values = self.values(0).slice(roots.clone())?;
        if len.get().is_none() {
            _ = len.set(values.get(values.len() - 1)? as usize + 1);
        }
        let Some(&len) = len.get().filter(|&&len| len <= searches * WORDS_PER_SEARCH) else {
            return Ok(None);
        };
        let made = on.repeat(NONE, len)?;
        on.put(&made, &values, &on.positions(roots.end)?.slice(roots)?)?;
        Ok(Some(positions.get_or_init(|| made)))
    }

    /// The first value of the last level below each of `parents`, where each has one alone.
    pub fn only_children(&self, on: &Columns, parents: &Column) -> Result<Column> {
        let last = self.levels.values.len() - 1;
        on.gather(&self.levels.values[last], &on.gather(&self.levels.offsets[last - 1], parents)?)
    }

    /// Its rows in order: all, or those that start with one of some sorted `keys`.
    pub fn rows(&self, on: &Columns, keys: Option<&Column>) -> Result<Vec<Column>> {
        let (mut columns, mut parents) = (Vec::<Column>::new(), None);
        for level in 0..self.width() {
            let own = self.lists(level, parents.as_ref());
            let wanted = keys.filter(|_| level == 0);
            let wanted =
                wanted.map(|values| Lists::Shared { values, start: 0, end: values.len() as u32 });
            let sides = Vec::from_iter([own].into_iter().chain(wanted));
            let fanout = on.measure(&sides, columns.first().map_or(1, |column| column.len()))?;
            if fanout.total == 0 {
                return Ok(vec![on.device().allocate(0)?; self.width()]);
            }
            let wants_positions = &[level + 1 < self.width(), false][..sides.len()];
            let mut found = on.extend(&sides, &fanout, 0..fanout.total, wants_positions)?;
            columns = on.gather_all(&columns, &found.rows)?;
            columns.push(found.values);
            parents = found.positions.swap_remove(0);
        }
        Ok(columns)
    }
}
