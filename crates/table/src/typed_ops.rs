//! The operations on numbers of any type, as kernels.

use atomlane_core::columns::Column;
use atomlane_core::columns::backend::{FEW, Metric, Numbers, Ranking, TypedOps, Vectors};
use atomlane_core::{Number, Result, Scalar, with_numeric};
use atomlane_kernels::ROW_LANES;

use crate::number_ops::{NumberKernels, typed};

// The bits of a format, as `order.cl` reads them.
const WIDE: u32 = 1;
const SIGNED: u32 = 2;
const REAL: u32 = 4;
const EXACT: u32 = 8;
const DESCENDING: u32 = 16;

fn format_of(scalar: Scalar) -> u32 {
    let kind = match scalar {
        Scalar::F32 | Scalar::F64 => REAL,
        Scalar::I32 | Scalar::I64 => SIGNED,
        _ => 0,
    };
    kind | if scalar.size() == 8 { WIDE } else { 0 }
}

impl NumberKernels {
    fn room(&self, scalar: Scalar, len: usize) -> Result<Column> {
        self.device.allocate(len * scalar.size() / 4)
    }
}

impl TypedOps for NumberKernels {
    fn keys(&self, numbers: &Numbers, is_exact: bool) -> Result<Vec<Column>> {
        let (on, n, words) = (self.moves()?, numbers.count(), numbers.scalar.size() / 4);
        let mut keys = vec![on.words(n)?, on.words(if words == 2 { n } else { 1 })?];
        let format = format_of(numbers.scalar) | if is_exact { EXACT } else { 0 };
        // SAFETY: each word of each number has a place.
        unsafe { on.each("order_keys", n, (&keys[0], &keys[1], &numbers.words, format, n)) }?;
        keys.truncate(words);
        Ok(keys)
    }

    fn values(&self, scalar: Scalar, keys: &[Column]) -> Result<Column> {
        let n = keys[0].len();
        let (words, lows) = (self.room(scalar, n)?, keys[scalar.size() / 4 - 1].slice(..n)?);
        // SAFETY: each word of each key has a place.
        unsafe {
            self.moves()?.each("from_keys", n, (&words, &keys[0], &lows, format_of(scalar), n))
        }?;
        Ok(words)
    }

    fn scan(&self, numbers: &Numbers, is_inclusive: bool) -> Result<Column> {
        let (on, n) = (self.sums(numbers.scalar)?, numbers.count());
        let sums = self.room(numbers.scalar, n)?;
        with_numeric!(numbers.scalar, T => {
            on.scan_into::<T>(&sums.cast()?, &numbers.words.cast()?, n, is_inclusive)
        })?;
        Ok(sums)
    }

    fn partial_sums(&self, numbers: &Numbers) -> Result<Column> {
        let (scalar, n) = (numbers.scalar, numbers.count());
        if n <= FEW {
            return Ok(numbers.words.clone());
        }
        let on = self.sums(scalar)?;
        let words = self.room(scalar, n.div_ceil(on.tiling.tile()))?;
        let args = (&typed(&words, scalar)?, &typed(&numbers.words, scalar)?, n);
        // SAFETY: there is a sum for each tile.
        unsafe { on.tiles("sum_tiles", n, args) }?;
        self.partial_sums(&Numbers { scalar, words })
    }

    fn first_ranks(&self, numbers: &Numbers, ranking: Ranking) -> Result<Column> {
        let Ranking { mut width, most, is_descending } = ranking;
        let (on, rows) = (self.moves()?, numbers.count() / width);
        assert!((1..=FEW).contains(&most));
        let format = format_of(numbers.scalar) | if is_descending { DESCENDING } else { 0 };
        let (mut candidates, mut has_candidates) = (on.words(1)?, 0u32);
        loop {
            let tiles = width.div_ceil(on.tiling.tile());
            let firsts = on.words(rows * tiles * most)?;
            let args = (&firsts, &numbers.words, &candidates, has_candidates, width, most, format);
            // SAFETY: the rows are whole, each tile has `most` places, and candidates are positions
            // of numbers or `NONE`.
            unsafe { on.each("first_ranks", rows * tiles * on.tiling.group, args) }?;
            if tiles == 1 {
                return Ok(firsts);
            }
            (candidates, has_candidates, width) = (firsts, 1, tiles * most);
        }
    }

    fn labelled(
        &self,
        numbers: &Numbers,
        positions: &Column,
        labels: &Column,
    ) -> Result<[Column; 2]> {
        let (on, n, format) = (self.moves()?, positions.len(), format_of(numbers.scalar));
        let (picked, picked_labels) = (self.room(numbers.scalar, n)?, on.words(n)?);
        let args = (
            &picked,
            &picked_labels,
            &numbers.words,
            positions,
            labels,
            numbers.count(),
            labels.len(),
            format,
            n,
        );
        // SAFETY: the counts are the buffers' own, and the kernel checks each position.
        unsafe { on.each("pick_labelled", n, args) }?;
        Ok([picked, picked_labels])
    }

    fn search(&self, sorted: &Numbers, wanted: &Numbers) -> Result<Column> {
        assert_eq!(sorted.scalar, wanted.scalar);
        let (on, n, format) = (self.moves()?, wanted.count(), format_of(sorted.scalar));
        let positions = on.words(n)?;
        let args = (&positions, &sorted.words, &wanted.words, sorted.count(), format, n);
        // SAFETY: the counts are the buffers' own.
        unsafe { on.each("search", n, args) }?;
        Ok(positions)
    }

    fn histogram(&self, numbers: &Numbers, edges: &Numbers) -> Result<Column> {
        assert_eq!(numbers.scalar, edges.scalar);
        let (counts, n) = (self.device.zeros::<u32>(edges.count() - 1)?, numbers.count());
        let args =
            (&counts, &numbers.words, &edges.words, counts.len(), format_of(edges.scalar), n);
        // SAFETY: there is an edge for each bin and one more, and the kernel checks each bin.
        unsafe { self.moves()?.tiles("histogram", n, args) }?;
        Ok(counts)
    }

    fn range(&self, scalar: Scalar, [start, step]: [Number; 2], len: usize) -> Result<Column> {
        let (on, words) = (self.sums(scalar)?, self.room(scalar, len)?);
        // SAFETY: the count is the buffer's own.
        unsafe { on.each("range", len, (&typed(&words, scalar)?, start, step, len)) }?;
        Ok(words)
    }

    fn random(&self, scalar: Scalar, [low, high]: [u32; 2], len: usize) -> Result<Column> {
        let (on, words) = (self.sums(scalar)?, self.room(scalar, len)?);
        // SAFETY: the count is the buffer's own.
        unsafe { on.each("random_numbers", len, (&typed(&words, scalar)?, low, high, len)) }?;
        Ok(words)
    }

    fn distances(&self, vectors: Vectors, queries: &Numbers, metric: Metric) -> Result<Column> {
        let Vectors { rows, width, positions } = vectors;
        let (scalar, n, query_count) = (rows.scalar, positions.len(), queries.count() / width);
        assert_eq!(scalar, queries.scalar);
        let (on, distances) = (self.sums(scalar)?, self.room(scalar, query_count * n)?);
        let items = (n * ROW_LANES).next_multiple_of(on.tiling.group) * query_count;
        let (stored, rows) = (rows.count() / width, &typed(&rows.words, scalar)?);
        let queries = &typed(&queries.words, scalar)?;
        let args =
            (&distances, rows, positions, queries, stored, width, query_count, metric as u32, n);
        // SAFETY: each query and position have a place, and the kernel checks each position.
        unsafe { on.each("distances", items, args) }?;
        Ok(distances)
    }
}
