//! The operations on values, as kernels that are built when they are first needed.

use std::sync::{Arc, OnceLock};

use atomlane_core::columns::Column;
use atomlane_core::columns::backend::{KeyRuns, NumberOps, Precision};
use atomlane_core::{AnyBuffer, Device, Result, Scalar, with_numeric};

use crate::kernels::{Family, Lanes};
use crate::primitives::Primitives;

/// Clones share their programs.
#[derive(Clone)]
pub struct NumberKernels {
    pub device: Device,
    lanes: Lanes,
    moves: Arc<OnceLock<Primitives>>,
    /// By the number of their [`Scalar`].
    sums: Arc<[OnceLock<Primitives>; Scalar::F64 as usize + 1]>,
}

impl NumberKernels {
    pub fn new(device: &Device, lanes: Lanes) -> Self {
        Self { device: device.clone(), lanes, moves: Arc::default(), sums: Arc::default() }
    }

    pub fn moves(&self) -> Result<&Primitives> {
        Primitives::once(&self.moves, &self.device, Family::Numbers)
    }

    pub fn sums(&self, scalar: Scalar) -> Result<&Primitives> {
        if scalar == Scalar::F64 && !self.device.info().f64 {
            let what = "f64 arithmetic, so it adds only to f32 values";
            return Err(self.device.lacks(what, |other| other.f64));
        }
        Primitives::once(
            &self.sums[scalar as usize],
            &self.device,
            Family::Sums(scalar, self.lanes),
        )
    }
}

/// The same memory, as a kernel's argument of that type.
pub fn typed(words: &Column, scalar: Scalar) -> Result<AnyBuffer> {
    with_numeric!(scalar, T => words.cast::<T>().map(|numbers| AnyBuffer::clone(&numbers)))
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

    fn lengths(&self, offsets: &Column) -> Result<Column> {
        let (on, n) = (self.moves()?, offsets.len().saturating_sub(1));
        let lengths = on.words(2 * n)?;
        // SAFETY: there are two words for each offset but the last.
        unsafe { on.each("lengths", n, (&lengths, offsets, n)) }?;
        Ok(lengths)
    }

    fn fold_runs(&self, totals: &Column, rows: &Column, runs: KeyRuns) -> Result<()> {
        let KeyRuns { fold, scalar, width, keys, starts } = runs;
        let (on, count) = (self.sums(scalar)?, keys.len());
        let typed = |words: &Column, rows: usize| {
            typed(&words.slice(..rows * width * scalar.size() / 4)?, scalar)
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
