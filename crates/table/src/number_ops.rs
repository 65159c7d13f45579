//! The operations on values, as kernels that are built when they are first needed.

use std::sync::OnceLock;

use atomlane_core::columns::Column;
use atomlane_core::columns::backend::{KeyRuns, NumberOps, Precision};
use atomlane_core::{Device, Result};

use crate::kernels::Family;
use crate::primitives::Primitives;

pub struct NumberKernels {
    device: Device,
    moves: OnceLock<Primitives>,
    single_sums: OnceLock<Primitives>,
    double_sums: OnceLock<Primitives>,
}

impl NumberKernels {
    pub fn new(device: &Device) -> Self {
        let [moves, single_sums, double_sums] = Default::default();
        Self { device: device.clone(), moves, single_sums, double_sums }
    }

    fn moves(&self) -> Result<&Primitives> {
        Primitives::once(&self.moves, &self.device, Family::Numbers)
    }

    fn sums(&self, precision: Precision) -> Result<&Primitives> {
        let place = match precision {
            Precision::Single => &self.single_sums,
            Precision::Double if self.device.info().f64 => &self.double_sums,
            Precision::Double => {
                let what = "f64 arithmetic, so it adds only to f32 values";
                return Err(self.device.lacks(what, |other| other.f64));
            }
        };
        Primitives::once(place, &self.device, Family::Sums(precision))
    }
}

impl NumberOps for NumberKernels {
    fn put(&self, target: &Column, width: usize, positions: &Column, rows: &Column) -> Result<()> {
        let n = positions.len() * width;
        let args = (target, positions, &rows.slice(..n)?, target.len() / width, width, n);
        // SAFETY: each position has a row, and the kernel checks it against the target's.
        unsafe { self.moves()?.each("put_rows", n, args) }
    }

    fn firsts(&self, rows: &Column, width: usize, precision: Precision) -> Result<Column> {
        let (on, n, kept) = (self.moves()?, rows.len() / width, precision as usize);
        let firsts = on.words(n)?;
        assert!(rows.len().is_multiple_of(width * kept));
        // SAFETY: the rows are whole, and there is a place for the first number of each.
        unsafe { on.each("cut_rows", n, (&firsts, rows, width * kept, kept, n)) }?;
        Ok(firsts)
    }

    fn convert(&self, numbers: &Column, to: Precision) -> Result<Column> {
        let (kernel, n) = match to {
            Precision::Single => ("narrow", numbers.len() / 2),
            Precision::Double => ("widen", numbers.len()),
        };
        let converted = self.device.allocate(n * to as usize)?;
        // SAFETY: both buffers hold `n` numbers.
        unsafe { self.moves()?.each(kernel, n, (&converted, numbers, n)) }?;
        Ok(converted)
    }

    fn order_keys(&self, numbers: &Column) -> Result<[Column; 2]> {
        let (on, n) = (self.moves()?, numbers.len() / 2);
        let [highs, lows] = [on.words(n)?, on.words(n)?];
        // SAFETY: there are two words for each number, and a place in each column.
        unsafe { on.each("order_keys", n, (&highs, &lows, numbers, n)) }?;
        Ok([highs, lows])
    }

    fn lengths(&self, offsets: &Column) -> Result<Column> {
        let (on, n) = (self.moves()?, offsets.len().saturating_sub(1));
        let lengths = on.words(2 * n)?;
        // SAFETY: there are two words for each offset but the last.
        unsafe { on.each("lengths", n, (&lengths, offsets, n)) }?;
        Ok(lengths)
    }

    fn fold_runs(&self, totals: &Column, rows: &Column, runs: KeyRuns) -> Result<()> {
        let KeyRuns { fold, precision, width, keys, starts } = runs;
        let (on, count) = (self.sums(precision)?, keys.len());
        let typed = |words: &Column, rows: usize| {
            let words = words.slice(..rows * width * precision as usize)?;
            match precision {
                Precision::Single => words.cast::<f32>().map(|floats| (*floats).clone()),
                Precision::Double => words.cast::<f64>().map(|floats| (*floats).clone()),
            }
        };
        let (totals, rows) = (typed(totals, starts.len())?, typed(rows, count)?);
        for stride in runs.strides() {
            let args = (&rows, keys, fold as u32, stride, count, width, rows.len());
            // SAFETY: each key has a row.
            unsafe { on.each("fold_runs", rows.len(), args) }?;
        }
        let args = (&totals, &rows, starts, fold as u32, count, width, totals.len());
        // SAFETY: each start has a total, and the kernel checks it against the rows.
        unsafe { on.each("add_folded", totals.len(), args) }
    }
}
