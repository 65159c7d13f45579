//! One side of a join, as the host sees it, and searches in it.

use std::ops::Range;

use atomlane_core::columns::{Column, Lists, NONE};

pub struct Side<'a> {
    pub values: &'a [u32],
    ranges: Ranges<'a>,
    map: Option<RankMap>,
}

enum Ranges<'a> {
    Shared(Range<usize>),
    Children { offsets: &'a [u32], parents: &'a [u32] },
}

/// A list as a bitmap, with the position of each word's first member: a search in one step.
struct RankMap {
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
                map: RankMap::if_worthwhile(&values[range.clone()], start, searches),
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

    /// The position of `wanted` in `rest`, or `NONE`. It drops from `rest` all that is lower.
    ///
    /// `gap` is about how far ahead it should be, given how many others are sought in the same list.
    #[inline(always)]
    pub fn find(&self, rest: &mut Range<usize>, wanted: u32, gap: usize) -> u32 {
        if let Some(map) = &self.map {
            return map.find(wanted);
        }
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

impl RankMap {
    fn if_worthwhile(list: &[u32], first_position: u32, searches: usize) -> Option<Self> {
        let (&lowest, &highest) = (list.first()?, list.last()?);
        let len = (highest - lowest) as usize / 32 + 1;
        // Clearing a word costs far less than entering a value, and that less than a search.
        if len / 32 + list.len() / 8 >= searches {
            return None;
        }
        let mut words = vec![(0, 0); len];
        for (index, value) in list.iter().enumerate().rev() {
            let (bits, position) = &mut words[(value - lowest) as usize / 32];
            *bits |= 1 << ((value - lowest) % 32);
            *position = first_position + index as u32;
        }
        Some(Self { lowest, words })
    }

    #[inline(always)]
    fn find(&self, wanted: u32) -> u32 {
        let above = wanted.wrapping_sub(self.lowest);
        let (bits, position) = self.words.get(above as usize / 32).copied().unwrap_or_default();
        let bit = 1 << (above % 32);
        if bits & bit == 0 { NONE } else { position + (bits & (bit - 1)).count_ones() }
    }
}
