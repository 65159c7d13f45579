//! What a random sample of a shape's matches says of them all.
//!
//! A plan rests on samples and not on indexes, so it is the same whichever indexes exist, and so is
//! the order of its rows.

use std::num::NonZeroU32;

use atomlane_core::Result;
use atomlane_core::table_backend::{Column, Fanout, Inspector};

use crate::formula::Var;
use crate::order::Sizes;
use crate::shape::{Filler, Shape};
use crate::trie::{Ops, Relation, Trie};

/// About how many rows are drawn.
pub const SIZE: usize = 1 << 13;

/// Fewer rows than this say too little.
const FEWEST: usize = 64;

const MOST_ESTIMATES: usize = 64;

pub struct Sample {
    /// The number of atoms that have the right type to match.
    pub candidates: usize,
    columns: Vec<Column>,
    /// The chance that a match was drawn.
    share: f64,
    /// By the constant in each column, if it has one.
    estimates: Vec<(Vec<Option<u32>>, Option<Estimate>)>,
}

struct Estimate {
    rows: usize,
    /// For each column without a constant.
    spreads: Vec<Spread>,
}

/// See [`Sizes`].
struct Spread {
    distinct: usize,
    skew: f64,
}

impl Sample {
    pub fn draw(table: &mut Inspector, ops: &Ops, shape: &Shape, atoms: &Column) -> Result<Self> {
        let (drawn, share_of_atoms) = thinned(ops, vec![atoms.clone()], SIZE)?;
        // An unordered link can match in many ways.
        let (rows, share_of_rows) = thinned(ops, shape.rows(table, ops, &drawn[0])?, 4 * SIZE)?;
        Ok(Self {
            candidates: atoms.len(),
            columns: rows,
            share: share_of_atoms * share_of_rows,
            estimates: Vec::new(),
        })
    }

    /// The sizes of a clause's relation, unless it is too small a part of the shape's to tell.
    pub fn sizes(&mut self, ops: &Ops, fillers: &[Filler]) -> Result<Option<Sizes>> {
        let constants: Vec<_> = fillers.iter().map(Filler::constant).collect();
        let known = self.estimates.iter().position(|(known, _)| *known == constants);
        let entry = match known {
            Some(position) => self.estimates.remove(position),
            None => (constants.clone(), self.estimate(ops, &constants)?),
        };
        if self.estimates.len() == MOST_ESTIMATES {
            self.estimates.remove(0);
        }
        let (_, Some(Estimate { rows, spreads })) = &*self.estimates.push_mut(entry) else {
            return Ok(None);
        };
        let each = fillers.iter().filter_map(Filler::variable).zip(spreads);
        let of = |(var, spread): (Var, &Spread)| ((var, spread.distinct), (var, spread.skew));
        let (distinct, skews) = each.map(of).unzip();
        Ok(Some(Sizes { rows: *rows, distinct, skews, order_is_costly: false }))
    }

    fn estimate(&self, ops: &Ops, constants: &[Option<u32>]) -> Result<Option<Estimate>> {
        let columns = ops.rows_with(self.columns.clone(), constants.iter().copied())?;
        if columns[0].len() < FEWEST {
            return Ok(None);
        }
        let free = columns.iter().zip(constants).filter(|(_, constant)| constant.is_none());
        let spreads = free.map(|(column, _)| Ok(Runs::of(ops, column)?.spread(self.share)));
        Ok(Some(Estimate {
            rows: (columns[0].len() as f64 / self.share) as usize,
            spreads: spreads.collect::<Result<_>>()?,
        }))
    }
}

/// How often the values of a column repeat.
struct Runs {
    rows: f64,
    values: f64,
    /// The values that occur once, and twice.
    singles: f64,
    doubles: f64,
    /// The ordered pairs of different rows that agree.
    agreeing: f64,
}

impl Runs {
    /// It joins the column with itself, so that only counts leave the device.
    fn of(ops: &Ops, column: &Column) -> Result<Self> {
        let sorted = ops.sort(column, None)?;
        let by_value = Relation::whole(Trie::of_sorted(ops, &[sorted.keys, sorted.values])?);
        let parents = ops.seek(by_value.lists(0, None), column)?;
        let own = by_value.lists(1, Some(&parents));
        let rows = column.len() as f64;
        let pairs = |fanout: Fanout| f64::from(fanout.total);
        let at_most = |most| ops.measure_up_to(most, &[own], column.len()).map(pairs);
        let singles = 2.0 * rows - at_most(2)?;
        Ok(Self {
            rows,
            values: by_value.levels()?[0].1.len() as f64,
            singles,
            doubles: (3.0 * rows - 2.0 * singles - at_most(3)?) / 2.0,
            agreeing: pairs(ops.measure(&[own], column.len())?) - rows,
        })
    }

    /// Of the column from which these rows were drawn, each with a chance of `share`.
    fn spread(&self, share: f64) -> Spread {
        let Self { rows, values, singles, doubles, agreeing } = *self;
        // Chao's estimate for a finite population: the more that were seen once, the more were missed.
        let missed = if share < 1.0 && singles > 0.0 {
            singles * singles / (2.0 * doubles + singles * share / (1.0 - share))
        } else {
            0.0
        };
        let distinct = values + missed;
        let skew = agreeing / (rows * (rows - 1.0)) * distinct;
        Spread { distinct: distinct as usize, skew: skew.max(1.0) }
    }
}

/// About `most` of some rows, and the chance that each had. Which they are depends only on their number.
fn thinned(ops: &Ops, columns: Vec<Column>, most: usize) -> Result<(Vec<Column>, f64)> {
    let Some(rows) = NonZeroU32::new(columns[0].len() as u32).filter(|n| n.get() as usize > most)
    else {
        return Ok((columns, 1.0));
    };
    let drawn = ops.distinct(&ops.draw(most, rows)?, 0..most as u32, rows.get())?;
    Ok((ops.pick_all(&columns, &drawn)?, drawn.len() as f64 / f64::from(rows.get())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_of(sorted: &[u32]) -> Runs {
        let lengths = || sorted.chunk_by(|a, b| a == b).map(<[_]>::len);
        Runs {
            rows: sorted.len() as f64,
            values: lengths().count() as f64,
            singles: lengths().filter(|&length| length == 1).count() as f64,
            doubles: lengths().filter(|&length| length == 2).count() as f64,
            agreeing: lengths().map(|length| length * (length - 1)).sum::<usize>() as f64,
        }
    }

    #[test]
    fn a_whole_column_is_counted_exactly() {
        let spread = runs_of(&[1, 2, 7, 7, 7, 7]).spread(1.0);
        assert_eq!((spread.distinct, spread.skew), (3, 12.0 / 30.0 * 3.0));
    }

    #[test]
    fn distinct_values_are_estimated_from_a_hundredth() {
        let mut random = fastrand::Rng::with_seed(1);
        for repeats in [1, 10, 1000] {
            let drawn = (0..1_000_000).filter(|_| random.u32(..100) == 0);
            let spread = runs_of(&drawn.map(|row| row / repeats).collect::<Vec<_>>()).spread(0.01);
            let error = spread.distinct as f64 * f64::from(repeats) / 1e6;
            assert!((0.8..1.25).contains(&error) && spread.skew < 1.25, "{repeats}: {error}");
        }
    }
}
