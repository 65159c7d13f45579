//! The operations that users call, on buffers of any [`Numeric`].
//!
//! Whatever orders numbers turns them into keys of one or two words, and is then the table's own
//! operation on ids.

use super::backend::{FEW, KeyRuns, Metric, Numbers, Ranking, Vectors};
use super::{Column, Columns, Fold, Numeric, Sorted};
use crate::{Buffer, Error, Float, Result, Scalar, limits};

impl Columns {
    /// Checks a buffer, and gives its words where they can be read as `T`.
    fn numbers_of<T: Numeric>(&self, values: &Buffer<T>) -> Result<Numbers> {
        let mut words = values.cast()?;
        self.check(&[&words])?;
        if !words.raw().offset.is_multiple_of(size_of::<T>()) {
            words = self.copy(&words)?;
        }
        Ok(Numbers { scalar: T::SCALAR, words })
    }

    fn keys<T: Numeric>(&self, values: &Buffer<T>, is_exact: bool) -> Result<Vec<Column>> {
        match self.numbers_of(values)? {
            Numbers { scalar: Scalar::U32, words } => Ok(vec![words]),
            numbers => self.backend.typed.keys(&numbers, is_exact),
        }
    }

    /// A column for each word of `T`, whose rows are in the order of the values. The zeros are
    /// equal, and every NaN is [`NONE`](super::NONE).
    #[doc(hidden)]
    pub fn keys_of<T: Numeric>(&self, values: &Buffer<T>) -> Result<Vec<Column>> {
        self.keys(values, false)
    }

    fn values_of<T: Numeric>(&self, keys: &[Column]) -> Result<Buffer<T>> {
        match T::SCALAR {
            Scalar::U32 => keys[0].cast(),
            scalar => self.backend.typed.values(scalar, keys)?.cast(),
        }
    }

    /// A step with nothing to do may give back its input, but a result is the caller's to change.
    fn apart_from<T: Numeric>(&self, input: &Buffer<T>, result: Buffer<T>) -> Result<Buffer<T>> {
        if std::ptr::eq(input.raw().buffer, result.raw().buffer) {
            self.copy(&result)
        } else {
            Ok(result)
        }
    }

    /// The keys in order, and where each was.
    fn keys_and_order<T: Numeric>(&self, values: &Buffer<T>) -> Result<(Vec<Column>, Column)> {
        let keys = self.keys_of(values)?;
        let mut sorted = self.sort_pairs(&keys[keys.len() - 1], None)?;
        let [high, low] = &keys[..] else { return Ok((vec![sorted.keys], sorted.values)) };
        sorted = self.sort_pairs(&self.gather(high, &sorted.values)?, Some(&sorted.values))?;
        Ok((vec![sorted.keys, self.gather(low, &sorted.values)?], sorted.values))
    }

    /// The values from the least to the greatest. -0 comes before 0, and NaN last.
    pub fn sort<T: Numeric>(&self, values: &Buffer<T>) -> Result<Buffer<T>> {
        self.apart_from(values, self.values_of(&self.sorted_rows(self.keys(values, true)?)?)?)
    }

    /// The positions that would sort the values. Equal ones keep their order, and NaN comes last.
    pub fn argsort<T: Numeric>(&self, values: &Buffer<T>) -> Result<Column> {
        Ok(self.keys_and_order(values)?.1)
    }

    /// Keys and their values, both in the order that [`argsort`](Self::argsort) gives the keys.
    pub fn sort_by_key<K: Numeric, V: bytemuck::Pod>(
        &self,
        keys: &Buffer<K>,
        values: &Buffer<V>,
    ) -> Result<(Buffer<K>, Buffer<V>)> {
        self.check(&[keys, values])?;
        if matches!(K::SCALAR, Scalar::U32 | Scalar::I32) && size_of::<V>() == 4 {
            let sorted = self.sort_pairs(&self.keys_of(keys)?[0], Some(&values.cast()?))?;
            return Ok((self.values_of(&[sorted.keys])?, sorted.values.cast()?));
        }
        let order = self.argsort(keys)?;
        Ok((self.gather(keys, &order)?, self.gather(values, &order)?))
    }

    /// Each value once, in order. The zeros count as 0, and all NaNs as one.
    pub fn unique<T: Numeric>(&self, values: &Buffer<T>) -> Result<Buffer<T>> {
        self.apart_from(values, self.values_of(&self.distinct_rows(self.keys_of(values)?)?)?)
    }

    /// The sum of each value and those before it. Integers wrap.
    pub fn scan<T: Numeric>(&self, values: &Buffer<T>) -> Result<Buffer<T>> {
        self.backend.typed.scan(&self.numbers_of(values)?, true)?.cast()
    }

    /// The sum of the values before each, so the first is 0. Integers wrap.
    pub fn exclusive_scan<T: Numeric>(&self, values: &Buffer<T>) -> Result<Buffer<T>> {
        self.backend.typed.scan(&self.numbers_of(values)?, false)?.cast()
    }

    /// The sum of all values, which is 0 for none. Integers wrap.
    pub fn sum<T: Numeric>(&self, values: &Buffer<T>) -> Result<T> {
        match self.numbers_of(values)? {
            _ if values.is_empty() => Ok(T::zeroed()),
            numbers => {
                let sums = self.backend.typed.partial_sums(&numbers)?.cast()?.to_vec()?;
                Ok(sums.into_iter().fold(T::zeroed(), T::plus))
            }
        }
    }

    /// The first position of the least value, and that value, unless there is none but NaN.
    pub fn least<T: Numeric>(&self, values: &Buffer<T>) -> Result<Option<(usize, T)>> {
        self.extreme(values, false)
    }

    /// The first position of the greatest value, and that value, unless there is none but NaN.
    pub fn greatest<T: Numeric>(&self, values: &Buffer<T>) -> Result<Option<(usize, T)>> {
        self.extreme(values, true)
    }

    fn extreme<T: Numeric>(
        &self,
        values: &Buffer<T>,
        is_descending: bool,
    ) -> Result<Option<(usize, T)>> {
        let numbers = self.numbers_of(values)?;
        if values.is_empty() {
            return Ok(None);
        }
        let ranking = Ranking { width: values.len(), most: 1, is_descending };
        let position = self.backend.typed.first_ranks(&numbers, ranking)?.get(0)? as usize;
        Ok(Some((position, values.get(position)?)).filter(|(_, value)| !value.is_unordered()))
    }

    /// For each row of `width` values, the positions of its `most` least, in the order of
    /// [`argsort`](Self::argsort), with no sort. It gives none unless they are from 1 to a few.
    #[doc(hidden)]
    pub fn few_least<T: Numeric>(
        &self,
        values: &Buffer<T>,
        width: usize,
        most: usize,
    ) -> Result<Option<Column>> {
        let (numbers, most) = (self.numbers_of(values)?, most.min(width));
        let fits = (1..=FEW).contains(&most) && values.len().is_multiple_of(width);
        let ranking = Ranking { width, most, is_descending: false };
        fits.then(|| self.backend.typed.first_ranks(&numbers, ranking)).transpose()
    }

    /// The values at some positions, and the label of each one's place in its row, or
    /// [`NONE`](super::NONE) if it is NaN. A row is as long as `labels`.
    #[doc(hidden)]
    pub fn labelled<T: Float>(
        &self,
        values: &Buffer<T>,
        positions: &Column,
        labels: &Column,
    ) -> Result<(Buffer<T>, Column)> {
        self.check(&[positions]).and(self.check(&[labels]))?;
        assert!(!labels.is_empty());
        let [words, labels] =
            self.backend.typed.labelled(&self.numbers_of(values)?, positions, labels)?;
        Ok((words.cast()?, labels))
    }

    /// For each of some `keys` in order, the positions of its `most` least values, in the order of
    /// [`argsort`](Self::argsort). It gives none unless the device can find them with no sort.
    #[doc(hidden)]
    pub fn least_by_key<T: Numeric>(
        &self,
        keys: &Column,
        values: &Buffer<T>,
        most: usize,
    ) -> Result<Option<Column>> {
        self.check(&[keys, values])?;
        self.backend.typed.least_by_key(keys, &self.numbers_of(values)?, most)
    }

    /// The keys as [`unique`](Self::unique) gives them, and for each the fold of its values.
    pub fn reduce_by_key<K: Numeric, V: Numeric>(
        &self,
        keys: &Buffer<K>,
        values: &Buffer<V>,
        fold: Fold,
    ) -> Result<(Buffer<K>, Buffer<V>)> {
        self.check(&[keys, values])?;
        let (sorted, order) = self.keys_and_order(keys)?;
        let changes = self.changes(&sorted[0], None)?;
        let changes =
            sorted[1..].iter().try_fold(changes, |all, low| self.changes(low, Some(&all)))?;
        let (starts, rows) = (&self.nonzero(&changes)?, self.gather(values, &order)?);
        let totals = match fold {
            Fold::Sum => self.device.zeros(starts.len())?,
            Fold::Least | Fold::Greatest => self.gather(&rows, starts)?,
        };
        let keys = &if sorted.len() == 1 { sorted[0].clone() } else { self.scan(&changes)? };
        let runs = KeyRuns { fold, scalar: V::SCALAR, width: 1, keys, starts };
        self.numbers().fold_runs(&totals.cast()?, &rows.cast()?, runs)?;
        Ok((self.values_of(&self.gather_all(&sorted, starts)?)?, totals))
    }

    /// The values whose flags are not 0, in order.
    pub fn compact<T: bytemuck::Pod>(
        &self,
        values: &Buffer<T>,
        flags: &Column,
    ) -> Result<Buffer<T>> {
        self.check(&[values, flags])?;
        match size_of::<T>() {
            4 => self.backend.ids.select(flags, Some(&values.cast()?))?.cast(),
            _ => self.gather(values, &self.nonzero(flags)?),
        }
    }

    /// For each wanted value, how many of some sorted ones are less: the position of the first
    /// that is equal, if any is. If they are not sorted, it is any number up to their length.
    pub fn search<T: Numeric>(&self, sorted: &Buffer<T>, wanted: &Buffer<T>) -> Result<Column> {
        self.backend.typed.search(&self.numbers_of(sorted)?, &self.numbers_of(wanted)?)
    }

    /// How many values are in each bin, from one edge up to but not including the next. Values
    /// that are in none, such as NaN, are not counted.
    pub fn histogram<T: Numeric>(&self, values: &Buffer<T>, edges: &[T]) -> Result<Column> {
        if edges.len() < 2 || !edges.is_sorted() {
            return Err(Error::Invalid(
                "a histogram needs two or more edges, in rising order and none NaN".to_owned(),
            ));
        }
        let edges = self.numbers_of(&self.device.upload(edges)?)?;
        self.backend.typed.histogram(&self.numbers_of(values)?, &edges)
    }

    /// Writes each value at its position of `target`. Of several for one position the last stays,
    /// and a position past the end is skipped. The buffers may overlap.
    pub fn scatter<T: bytemuck::Pod>(
        &self,
        target: &Buffer<T>,
        positions: &Column,
        values: &Buffer<T>,
    ) -> Result<()> {
        let words = target.cast::<u32>()?;
        self.check(&[positions, values]).and(self.check(&[&words]))?;
        let last = Sorted::by(self, positions)?.last_rows(self)?;
        self.put(target, &self.gather(positions, &last)?, &self.gather(values, &last)?)
    }

    /// `len` numbers, of which the one at position `i` is `start + i * step`. Integers wrap.
    pub fn range<T: Numeric>(&self, start: T, step: T, len: usize) -> Result<Buffer<T>> {
        limits::check_words(len.saturating_mul(size_of::<T>() / 4))?;
        self.backend.typed.range(T::SCALAR, [start.number(), step.number()], len)?.cast()
    }

    /// Uniform random numbers: any integer, or a float from 0 up to but not including 1. Each
    /// depends only on the seed and its position, on every device. They are not for secrets.
    pub fn random<T: Numeric>(&self, seed: u64, len: usize) -> Result<Buffer<T>> {
        limits::check_words(len.saturating_mul(size_of::<T>() / 4))?;
        self.backend.typed.random(T::SCALAR, [seed as u32, (seed >> 32) as u32], len)?.cast()
    }

    /// For each of some queries in turn, its distance to the row of `rows` at each position. That
    /// is NaN if there is no such row.
    #[doc(hidden)]
    pub fn distances<T: Float>(
        &self,
        rows: &Buffer<T>,
        width: usize,
        positions: &Column,
        queries: &Buffer<T>,
        metric: Metric,
    ) -> Result<Buffer<T>> {
        assert!(width > 0 && queries.len().is_multiple_of(width));
        self.check(&[positions])?;
        limits::check_words((queries.len() / width).saturating_mul(2 * positions.len()))?;
        let vectors = Vectors { rows: &self.numbers_of(rows)?, width, positions };
        self.backend.typed.distances(vectors, &self.numbers_of(queries)?, metric)?.cast()
    }
}
