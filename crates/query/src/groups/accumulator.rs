//! Folding rows into groups by sorting, in memory that is in step with the groups.

use atomlane_core::columns::Column;
use atomlane_core::columns::backend::Fold;
use atomlane_core::{Buffer, Columns, Result};

/// Some rows, or some groups. A column of numbers that is absent is all ones.
#[derive(Clone)]
pub struct Lot {
    pub keys: Vec<Column>,
    pub numbers: Vec<Option<Buffer<f64>>>,
}

pub struct Accumulator {
    on: Columns,
    width: usize,
    folds: Vec<Fold>,
    /// Rows that wait until there are as many as a sort takes well.
    rows: Vec<Lot>,
    /// The groups of earlier rows, which wait until the later lots outgrow the first.
    groups: Vec<Lot>,
    /// The rows that are sorted at once. It stays small, and so in a CPU's caches, while they fold well.
    batch: usize,
    most_batch: usize,
}

fn len(lots: &[Lot]) -> usize {
    lots.iter().map(|lot| lot.keys[0].len()).sum()
}

impl Lot {
    fn part(&self, rows: std::ops::Range<usize>) -> Result<Self> {
        let numbers = self
            .numbers
            .iter()
            .map(|own| own.as_ref().map(|own| own.slice(rows.clone())).transpose());
        let keys = self.keys.iter().map(|own| own.slice(rows.clone()));
        Ok(Self { keys: keys.collect::<Result<_>>()?, numbers: numbers.collect::<Result<_>>()? })
    }
}

impl Accumulator {
    /// For rows with so many keys, and a column of numbers for each fold.
    pub fn new(on: &Columns, keys: usize, folds: Vec<Fold>) -> Self {
        let (batch, most_batch) =
            if on.device().info().is_gpu() { (1 << 26, 1 << 26) } else { (1 << 18, 1 << 24) };
        Self {
            on: on.clone(),
            width: keys.max(1),
            folds,
            rows: Vec::new(),
            groups: Vec::new(),
            batch,
            most_batch,
        }
    }

    pub fn add(&mut self, rows: usize, mut lot: Lot) -> Result<()> {
        if lot.keys.is_empty() {
            lot.keys.push(self.on.repeat(0, rows)?);
        }
        let mut first = 0;
        while first < rows {
            let end = rows.min(first + self.batch);
            self.rows.push(lot.part(first..end)?);
            first = end;
            if len(&self.rows) >= self.batch {
                self.fold_rows(true)?;
            }
        }
        Ok(())
    }

    fn fold_rows(&mut self, may_wait: bool) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let kept = (may_wait && self.batch < self.most_batch).then(|| rows.clone());
        let (given, groups) = (len(&rows), self.fold(rows)?);
        // Rows that hardly fold are sorted with the later ones for less than their groups are merged.
        if let Some(rows) = kept.filter(|_| 4 * groups.keys[0].len() > given) {
            (self.rows, self.batch) = (rows, self.most_batch);
            return Ok(());
        }
        self.groups.push(groups);
        if len(&self.groups[1..]) > len(&self.groups[..1]).max(self.batch) {
            let groups = std::mem::take(&mut self.groups);
            self.groups.push(self.fold(groups)?);
        }
        Ok(())
    }

    /// The groups in order, with no column absent.
    pub fn finish(mut self) -> Result<Lot> {
        if self.groups.is_empty() || !self.rows.is_empty() {
            self.fold_rows(false)?;
        }
        let mut groups = std::mem::take(&mut self.groups);
        if groups.len() == 1 { Ok(groups.remove(0)) } else { self.fold(groups) }
    }

    fn fold(&self, lots: Vec<Lot>) -> Result<Lot> {
        let (on, rows) = (&self.on, len(&lots));
        let stacked = |at: usize| {
            let own = |lot: &Lot| {
                lot.numbers[at].clone().map_or_else(|| on.repeat(1.0, lot.keys[0].len()), Ok)
            };
            on.concat(&lots.iter().map(own).collect::<Result<Vec<_>>>()?)
        };
        let numbers = (0..self.folds.len()).map(|at| {
            lots.iter().any(|lot| lot.numbers[at].is_some()).then(|| stacked(at)).transpose()
        });
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        let mut keys =
            on.stack(&Vec::from_iter(lots.into_iter().map(|lot| lot.keys)), self.width)?;
        let has_numbers = numbers.iter().any(Option::is_some);
        keys.extend(has_numbers.then(|| on.positions(rows)).transpose()?);

        let mut keys = on.sorted_by_first(self.width, keys)?;
        let order = has_numbers.then(|| keys.remove(self.width));
        let Some(starts) = on.run_starts(&keys)? else {
            let sorted = |own: Option<_>| {
                own.map_or_else(|| on.repeat(1.0, rows), |own| on.gather_some(&own, order.as_ref()))
                    .map(Some)
            };
            return Ok(Lot {
                numbers: numbers.into_iter().map(sorted).collect::<Result<_>>()?,
                keys,
            });
        };
        let offsets = on.concat([&starts, &on.repeat(rows as u32, 1)?])?;
        let runs = if has_numbers && self.width > 1 {
            on.run_numbers(&offsets, rows)?
        } else {
            keys[0].clone()
        };
        let folded = |(own, fold): (Option<_>, &Fold)| match own {
            Some(own) => {
                on.fold_runs(on.gather_some(&own, order.as_ref())?, &runs, &starts, *fold).map(Some)
            }
            None => on.lengths(&offsets).map(Some),
        };
        let numbers = numbers.into_iter().zip(&self.folds).map(folded).collect::<Result<_>>()?;
        Ok(Lot { keys: on.gather_all(&keys, &starts)?, numbers })
    }
}
