//! The radix sort.

use atomlane_core::columns::Pairs;
use atomlane_core::columns::backend::ColumnOps;
use atomlane_core::{Buffer, Result};
use atomlane_kernels::WARP_SORT_ITEMS;

use crate::primitives::Primitives;

const DIGITS: usize = 256;
/// So few keys are sorted by one launch that compares them all, with no wait.
const FEW: usize = 1 << 9;
/// A chained sort counts its digits in no more groups than this, since each adds to every total.
const MOST_COUNTING_GROUPS: usize = 1 << 12;

/// What the passes of one sort share.
struct Passes<'a> {
    scans: &'a Primitives,
    on: &'a Primitives,
    tiles: usize,
    /// The `counts` of `count_digits`, which become the `places` of `scatter_pairs`.
    places: Buffer<u32>,
    /// The largest key, and whether any is out of order.
    survey: Buffer<u32>,
}

impl Primitives {
    /// Sorts by key, stably, into new buffers. Only the bytes that the largest key uses cost a pass,
    /// and keys that are in order cost none.
    pub fn sort_pairs(&self, pairs: Pairs) -> Result<Pairs> {
        self.sorted(pairs, true)
    }

    pub fn sort_keys(&self, keys: &Buffer<u32>) -> Result<Buffer<u32>> {
        Ok(self.sorted(Pairs { keys: keys.clone(), values: self.words(1)? }, false)?.keys)
    }

    /// Unless it `has_values`, those are neither read nor written.
    fn sorted(&self, mut pairs: Pairs, has_values: bool) -> Result<Pairs> {
        let n = pairs.keys.len();
        pairs.values = pairs.values.slice(..if has_values { n } else { 1 })?;
        let room = |pairs: &Pairs| -> Result<_> {
            Ok(Pairs { keys: self.words(n)?, values: self.words(pairs.values.len())? })
        };
        if n <= FEW {
            let sorted = room(&pairs)?;
            let Pairs { keys, values } = &pairs;
            let args = (&sorted.keys, &sorted.values, keys, values, u32::from(has_values), n);
            // SAFETY: the kernel keeps each place below the number of keys.
            return unsafe { self.each("sort_few", n, args) }.map(|()| sorted);
        }
        let passes = Passes::start(self, &pairs.keys, 0)?;
        let [largest, is_unsorted] = passes.survey.cast::<[u32; 2]>()?.get(0)?;
        if is_unsorted == 0 {
            let copy = |column: &Buffer<u32>| self.part(column, 0..column.len());
            return Ok(Pairs { keys: copy(&pairs.keys)?, values: copy(&pairs.values)? });
        }
        // The first pass reads the caller's buffers. Later ones take turns with two pairs of their own,
        // since the pool would free and allocate the largest each time.
        let mut spare = None;
        for shift in [0, 8, 16, 24].into_iter().filter(|&shift| shift == 0 || largest >> shift != 0)
        {
            // With chains, the first count served for every pass.
            if shift > 0 && !passes.on.has_chains {
                passes.count(&pairs.keys, shift)?;
            }
            let sorted = spare.take().map_or_else(|| room(&pairs), Ok)?;
            passes.scatter(&pairs, shift, &sorted, has_values)?;
            spare = Some(std::mem::replace(&mut pairs, sorted)).filter(|_| shift > 0);
        }
        Ok(pairs)
    }

    /// Sorts, stably, by only the 8 bits of each key from `shift` up.
    pub fn sort_by_digit(&self, pairs: &Pairs, shift: u32, sorted: &Pairs) -> Result<()> {
        assert!([&sorted.keys, &sorted.values].iter().all(|own| own.len() == pairs.keys.len()));
        Passes::start(self, &pairs.keys, shift)?.scatter(pairs, shift, sorted, true)
    }
}

impl<'a> Passes<'a> {
    /// Counts the digits for the first pass.
    fn start(scans: &'a Primitives, keys: &Buffer<u32>, shift: u32) -> Result<Self> {
        let on = scans.sort_kernels()?;
        let tile = if on.has_warps { WARP_SORT_ITEMS * on.tiling.group } else { on.tiling.tile() };
        let tiles = keys.len().div_ceil(tile);
        let places = match on.has_chains {
            true => on.device().zeros(DIGITS * (4 + 2 * tiles))?,
            false => on.words(DIGITS * tiles + 1)?,
        };
        let passes = Self { scans, on, tiles, places, survey: on.device().zeros(2)? };
        passes.count(keys, shift).map(|()| passes)
    }

    fn count(&self, keys: &Buffer<u32>, shift: u32) -> Result<()> {
        let Self { on, tiles, places, survey, .. } = self;
        let groups = if on.has_chains { MOST_COUNTING_GROUPS.min(*tiles) } else { *tiles };
        let args = (places, survey, keys, keys.len(), shift, *tiles);
        // SAFETY: there is a count for each digit of each tile, or with chains of each pass.
        unsafe { on.each("count_digits", groups * on.tiling.group, args) }
    }

    fn scatter(&self, pairs: &Pairs, shift: u32, sorted: &Pairs, has_values: bool) -> Result<()> {
        let Self { on, tiles, places, .. } = self;
        if !on.has_chains {
            self.scans.scan(places)?;
        }
        let args = (
            &sorted.keys,
            &sorted.values,
            &pairs.keys,
            &pairs.values.slice(..sorted.values.len())?,
            places,
            pairs.keys.len(),
            shift,
            *tiles,
            u32::from(has_values),
        );
        // SAFETY: the kernel keeps each place below the number of keys, and each shift is used once.
        unsafe { on.each("scatter_pairs", tiles * on.tiling.group, args) }
    }
}
