//! One side of a join, as the host sees it, and searches in it.

use std::hint::select_unpredictable;
use std::ops::Range;

use atomlane_core::columns::{Column, Lists, NONE};
use atomlane_core::prefetch;

/// How many rows before its turn a list is prefetched. Its bounds are prefetched twice as early.
const ROWS_AHEAD: usize = 8;

pub struct Side<'a> {
    pub values: &'a [u32],
    ranges: Ranges<'a>,
    /// Of the list that all rows share.
    pub map: Option<RankMap>,
}

enum Ranges<'a> {
    Shared(Range<usize>),
    Children { offsets: &'a [u32], parents: &'a [u32] },
}

/// A list as a bitmap, with the position of each word's first member: a search in one step.
pub struct RankMap {
    lowest: u32,
    words: Vec<(u32, u32)>,
}

/// The columns to read for some sides, three for each, and then `others`.
pub fn columns_of<'a>(sides: &[Lists<'a>], others: &[&'a Column]) -> Vec<&'a Column> {
    let of_side = |side: &Lists<'a>| match *side {
        Lists::Shared { values, .. } => [values; 3],
        Lists::Children { values, offsets, parents } => [values, offsets, parents],
    };
    sides.iter().flat_map(of_side).chain(others.iter().copied()).collect()
}

/// The inverse of [`columns_of`], given their contents. Each side is made ready for so many searches.
pub fn sides_in<'a>(
    sides: &[Lists],
    inputs: &'a [&'a [u32]],
    searches: usize,
) -> (Vec<Side<'a>>, &'a [&'a [u32]]) {
    let (theirs, others) = inputs.split_at(3 * sides.len());
    let side = |(lists, &[values, offsets, parents]): (&Lists, &[&'a [u32]; 3])| match *lists {
        Lists::Shared { start, end, .. } => {
            let range = start as usize..end as usize;
            Side {
                values,
                map: RankMap::if_worthwhile(values, range.clone(), searches),
                ranges: Ranges::Shared(range),
            }
        }
        Lists::Children { .. } => {
            Side { values, ranges: Ranges::Children { offsets, parents }, map: None }
        }
    };
    (sides.iter().zip(theirs.as_chunks().0).map(side).collect(), others)
}

impl Side<'_> {
    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        match self.ranges {
            Ranges::Shared(ref range) => range.clone(),
            Ranges::Children { offsets, parents } => match offsets.get(parents[row] as usize..) {
                Some(&[start, end, ..]) => start as usize..end as usize,
                _ => 0..0,
            },
        }
    }

    /// Prefetches the lists of the rows that follow `row`, which may lie anywhere.
    #[inline(always)]
    pub fn prefetch_after(&self, row: usize) {
        if let Ranges::Children { offsets, parents } = self.ranges
            && let Some(&parent) = parents.get(row + 2 * ROWS_AHEAD)
        {
            prefetch(offsets.as_ptr().wrapping_add(parent as usize));
            prefetch(self.values.as_ptr().wrapping_add(self.range(row + ROWS_AHEAD).start));
        }
    }

    /// The position of `wanted` in `rest`, or `NONE`. It drops from `rest` all that is lower.
    ///
    /// `gap` is about how far ahead it should be, given how many others are sought in the same list.
    #[inline(always)]
    pub fn gallop(&self, rest: &mut Range<usize>, wanted: u32, gap: usize) -> u32 {
        let mut step = gap;
        while rest.len() > step && self.values[rest.start + step] < wanted {
            rest.start += step;
            step *= 2;
        }
        let near = &self.values[rest.start..rest.end.min(rest.start + step)];
        rest.start += near.partition_point(|&value| value < wanted);
        if rest.start < rest.end && self.values[rest.start] == wanted {
            rest.start as u32
        } else {
            NONE
        }
    }
}

/// The words of a list's map.
fn words_of(list: &[u32]) -> usize {
    list.first()
        .zip(list.last())
        .map_or(0, |(lowest, highest)| (highest - lowest) as usize / 32 + 1)
}

impl RankMap {
    fn if_worthwhile(values: &[u32], range: Range<usize>, searches: usize) -> Option<Self> {
        // Clearing a word costs far less than entering a value, and that less than a search.
        let cost = words_of(&values[range.clone()]) / 32 + range.len() / 8;
        (!range.is_empty() && cost < searches).then(|| Self::of(values, range))
    }

    /// Whether one of many lists is worth a map. All such maps take memory in step with the searches.
    pub fn pays_among_many(list: &[u32], searches: usize) -> bool {
        words_of(list) / 4 + list.len() / 4 < searches
    }

    /// The map of a list that is not empty.
    pub fn of(values: &[u32], range: Range<usize>) -> Self {
        let (list, lowest) = (&values[range.clone()], values[range.start]);
        // The last word stays empty, and stands for all that is outside.
        let mut words = vec![(0, 0); words_of(list) + 1];
        // The bits are carried along, since reading them back would wait for each store.
        let (mut last_word, mut bits) = (0, 0);
        for (value, position) in list.iter().zip(range).rev() {
            let (word, bit) = ((value - lowest) as usize / 32, (value - lowest) % 32);
            bits = select_unpredictable(word == last_word, bits, 0) | 1 << bit;
            (words[word], last_word) = ((bits, position as u32), word);
        }
        Self { lowest, words }
    }

    /// A value's word, and its bit in that.
    #[inline(always)]
    fn place_of(&self, wanted: u32) -> (&(u32, u32), u32) {
        let above = wanted.wrapping_sub(self.lowest);
        (&self.words[(above as usize / 32).min(self.words.len() - 1)], above % 32)
    }

    #[inline(always)]
    pub fn has(&self, wanted: u32) -> bool {
        let ((bits, _), bit) = self.place_of(wanted);
        bits >> bit & 1 == 1
    }

    #[inline(always)]
    pub fn find(&self, wanted: u32) -> u32 {
        let (&(bits, first), bit) = self.place_of(wanted);
        if bits >> bit & 1 == 0 { NONE } else { first + (bits & ((1 << bit) - 1)).count_ones() }
    }
}
