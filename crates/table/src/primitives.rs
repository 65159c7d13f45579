//! Launches, scans and their kin, over buffers of `u32`.

use std::sync::{Arc, OnceLock};

use atomlane_core::table_backend::TableOptions;
use atomlane_core::{Args, Buffer, Device, Grid, Numeric, Program, Result, limits};
use atomlane_kernels::{CHAINED_ITEMS, LINK_STRIDE, Tiling};
use parking_lot::Mutex;

use crate::kernels::{Family, Lanes};

/// Up to so many sums of tiles for each item, a scan's groups add them up sooner than one more launch would.
const UNSCANNED_BASES: usize = 4;

/// The links of chained scans, and the last epoch that used them. So they need no clearing.
type Chain = (Buffer<u64>, u32);

/// The built-in kernels on one device.
#[derive(Clone)]
pub struct Primitives {
    programs: Arc<[Program]>,
    pub tiling: Tiling,
    pub has_warps: bool,
    pub has_chains: bool,
    chain: Arc<Mutex<Option<Chain>>>,
    family: Family,
    sort: Arc<OnceLock<Self>>,
}

/// Elements laid end to end in segments, so that a kernel can take one element for each item.
pub struct Segments {
    /// Where each segment starts, and then the number of elements.
    pub offsets: Buffer<u32>,
    /// What `segment_of` needs in the kernels.
    pub first_segments: Buffer<u32>,
    pub elements: usize,
}

impl Primitives {
    pub fn new(device: &Device, options: TableOptions) -> Result<Self> {
        Self::build(device, Family::Table(Lanes::of(device.info(), options)))
    }

    /// The same ways to launch, for another built-in program, which is built when it is first needed.
    pub fn once<'a>(
        place: &'a OnceLock<Self>,
        device: &Device,
        family: Family,
    ) -> Result<&'a Self> {
        if let Some(built) = place.get() {
            return Ok(built);
        }
        let built = Self::build(device, family)?;
        Ok(place.get_or_init(|| built))
    }

    fn build(device: &Device, family: Family) -> Result<Self> {
        let (programs, tiling) = family.build(device)?;
        let (has_warps, has_chains) = (family.has_warps(tiling), family.has_chains(tiling));
        let (programs, (chain, sort)) = (programs.into(), Default::default());
        Ok(Self { programs, tiling, has_warps, has_chains, chain, family, sort })
    }

    /// The radix sort that goes with a table's kernels.
    pub fn sort_kernels(&self) -> Result<&Self> {
        let Family::Table(lanes) = self.family else { unreachable!("only a table's kernels sort") };
        Self::once(&self.sort, self.device(), Family::Sort(lanes))
    }

    pub fn device(&self) -> &Device {
        self.programs[0].device()
    }

    pub fn words(&self, len: usize) -> Result<Buffer<u32>> {
        self.device().allocate(len)
    }

    /// Launches a kernel that takes one element for each item.
    ///
    /// # Safety
    ///
    /// The buffers must hold what the kernel's source expects for these counts.
    pub unsafe fn each<'a>(
        &self,
        kernel: &str,
        elements: usize,
        args: impl Args<'a>,
    ) -> Result<()> {
        let has_it = |own: &&Program| own.signatures().iter().any(|own| own.name == kernel);
        let program = self.programs.iter().find(has_it).expect("the kernel is in its family");
        let grid = Grid::new(elements).group(self.tiling.group).rounded_up();
        // SAFETY: the caller's promise; every kernel ignores the items past its count.
        unsafe { program.kernel(kernel)?.launch(grid, args) }
    }

    /// Launches a kernel that takes its elements by `FOUR_OF`.
    ///
    /// # Safety
    ///
    /// As for [`each`](Self::each).
    pub unsafe fn fours<'a>(
        &self,
        kernel: &str,
        elements: usize,
        args: impl Args<'a>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.each(kernel, elements.div_ceil(4), args) }
    }

    /// Launches a kernel that takes a tile of elements for each group.
    ///
    /// # Safety
    ///
    /// As for [`each`](Self::each).
    pub unsafe fn tiles<'a>(
        &self,
        kernel: &str,
        elements: usize,
        args: impl Args<'a>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.each(kernel, elements.div_ceil(self.tiling.tile()) * self.tiling.group, args)
        }
    }

    /// Replaces each value by the sum of those before it. The last is only a place for the total.
    pub fn scan(&self, values: &Buffer<u32>) -> Result<()> {
        self.scan_into(values, values, values.len() - 1, false)
    }

    /// Writes the running sums of `n` values to `sums`, which has that many places or one more.
    /// `T` is the program's type of number.
    pub fn scan_into<T: Numeric>(
        &self,
        sums: &Buffer<T>,
        values: &Buffer<T>,
        n: usize,
        is_inclusive: bool,
    ) -> Result<()> {
        assert!(n <= values.len() && sums.len() <= n + 1);
        if self.has_chains {
            let groups = sums.len().div_ceil(CHAINED_ITEMS * self.tiling.group);
            let (links, epoch) = self.unused_links(groups * LINK_STRIDE)?;
            let args = (sums, values, &links, epoch, n, sums.len(), u32::from(is_inclusive));
            // SAFETY: there are `n` values, and a link for each group that no other launch tags alike.
            return unsafe { self.each("scan_tiles", groups * self.tiling.group, args) };
        }
        let tile = self.tiling.tile();
        let bases = self.device().allocate::<T>(n / tile + 1)?;
        // SAFETY: there is a sum for each whole tile.
        unsafe { self.tiles("sum_tiles", n / tile * tile, (&bases, values, n)) }?;
        let is_scanned = bases.len() > UNSCANNED_BASES * self.tiling.group;
        if is_scanned {
            self.scan_into(&bases, &bases, n / tile, false)?;
        }
        let args =
            (sums, values, &bases, u32::from(is_scanned), n, sums.len(), u32::from(is_inclusive));
        // SAFETY: there are `n` values, and a base for each tile of the sums.
        unsafe { self.tiles("scan_tiles", sums.len(), args) }
    }

    /// At least so many links, and an epoch that none of them has.
    fn unused_links(&self, count: usize) -> Result<Chain> {
        let mut chain = self.chain.lock();
        let unused = match chain.take() {
            Some((links, epoch)) if links.len() >= count && epoch < u32::MAX / 2 => {
                (links, epoch + 1)
            }
            _ => (self.device().zeros(count.next_power_of_two().max(1 << 10))?, 1),
        };
        Ok(chain.insert(unused).clone())
    }

    /// Scans, and waits for the total.
    pub fn scan_to_total(&self, values: &Buffer<u32>) -> Result<usize> {
        self.scan(values)?;
        let total = values.get(values.len() - 1)? as usize;
        limits::check_words(total).map(|()| total)
    }

    /// Lays out segments of these sizes, after which the buffer has one spare place.
    pub fn segments(&self, sizes: Buffer<u32>) -> Result<Segments> {
        let elements = self.scan_to_total(&sizes)?;
        let first_segments = self.first_segments(&sizes, 0, elements, self.tiling.group)?;
        Ok(Segments { offsets: sizes, first_segments, elements })
    }

    /// What `segment_of` needs for a launch over so many elements, from `first` on.
    pub fn first_segments(
        &self,
        offsets: &Buffer<u32>,
        first: u32,
        elements: usize,
        per_group: usize,
    ) -> Result<Buffer<u32>> {
        let groups = elements.div_ceil(per_group);
        let first_segments = self.words(groups + 1)?;
        if elements > 0 {
            let args =
                (&first_segments, offsets, offsets.len() - 1, first, elements, per_group, groups);
            // SAFETY: there is a place for each group and one more, and the search stays in the offsets.
            unsafe { self.each("find_first_segments", groups + 1, args) }?;
        }
        Ok(first_segments)
    }

    /// `first` plus the position of each flag that is 1. `flags` has one spare place, and is scanned.
    pub fn positions_of(&self, flags: Buffer<u32>, first: usize) -> Result<Buffer<u32>> {
        self.compact(&flags, self.scan_to_total(&flags)?, first)
    }

    /// The second half of [`positions_of`](Self::positions_of), once the flags are scanned to `total`.
    pub fn compact(&self, ranks: &Buffer<u32>, total: usize, first: usize) -> Result<Buffer<u32>> {
        let (kept, n) = (self.words(total)?, ranks.len() - 1);
        // SAFETY: each rank that steps up is below the total.
        unsafe { self.fours("compact_positions", n, (&kept, ranks, first, n)) }?;
        Ok(kept)
    }

    /// For each word of `bits`, the bits that are set in those before it; and how many are in all.
    pub fn count_bits(&self, bits: &Buffer<u32>) -> Result<(Buffer<u32>, usize)> {
        let before = self.words(bits.len() + 1)?;
        // SAFETY: there is a count for each word.
        unsafe { self.each("count_marks", bits.len(), (&before, bits, bits.len())) }?;
        self.scan_to_total(&before).map(|total| (before, total))
    }
}
