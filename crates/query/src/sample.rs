//! What a random sample of a shape's matches says of them all.
//!
//! A plan rests on samples and not on indexes, so it is the same whichever indexes exist, and so is
//! the order of its rows.

use atomlane_core::Result;
use atomlane_core::table_backend::{Column, Inspector};

use crate::formula::Var;
use crate::order::Sizes;
use crate::shape::{Filler, Shape};
use crate::trie::Ops;

/// About how many rows are drawn.
const SIZE: usize = 1 << 13;

/// Fewer rows than this, of a larger number, say too little.
const FEWEST: usize = 64;

const MOST_ESTIMATES: usize = 64;

pub struct Sample {
    /// The number of atoms that have the right type to match.
    pub candidates: usize,
    columns: Vec<Vec<u32>>,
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
            columns: rows.iter().map(Column::to_vec).collect::<Result<_>>()?,
            share: share_of_atoms * share_of_rows,
            estimates: Vec::new(),
        })
    }

    /// The sizes of a clause's relation, unless it is too small a part of the shape's to tell.
    /// It has no rows only if the relation has none.
    pub fn sizes(&mut self, fillers: &[Filler]) -> Option<Sizes> {
        let constants: Vec<_> = fillers.iter().map(Filler::constant).collect();
        let known = self.estimates.iter().position(|(known, _)| *known == constants);
        let entry = match known {
            Some(position) => self.estimates.remove(position),
            None => (constants.clone(), self.estimate(&constants)),
        };
        if self.estimates.len() == MOST_ESTIMATES {
            self.estimates.remove(0);
        }
        let Estimate { rows, spreads } = self.estimates.push_mut(entry).1.as_ref()?;
        let each = || fillers.iter().filter_map(Filler::variable).zip(spreads);
        let of = |(var, spread): (Var, &Spread)| ((var, spread.distinct), (var, spread.skew));
        let (distinct, skews) = each().map(of).unzip();
        Some(Sizes { rows: *rows, distinct, skews, order_is_costly: false })
    }

    fn estimate(&self, constants: &[Option<u32>]) -> Option<Estimate> {
        let mut rows: Vec<_> = (0..self.columns[0].len()).collect();
        for (column, constant) in self.columns.iter().zip(constants) {
            if let Some(constant) = constant {
                rows.retain(|&row| column[row] == *constant);
            }
        }
        if rows.len() < FEWEST && self.share < 1.0 {
            return None;
        }
        let free = self.columns.iter().zip(constants).filter(|(_, constant)| constant.is_none());
        let spread =
            |column: &[u32]| Spread::of(rows.iter().map(|&row| column[row]).collect(), self.share);
        Some(Estimate {
            rows: (rows.len() as f64 / self.share) as usize,
            spreads: free.map(|(column, _)| spread(column)).collect(),
        })
    }
}

impl Spread {
    fn of(mut values: Vec<u32>, share: f64) -> Self {
        values.sort_unstable();
        let (mut seen, mut once, mut twice, mut agreeing) = (0.0, 0.0, 0.0, 0.0);
        for run in values.chunk_by(|a, b| a == b) {
            seen += 1.0;
            once += f64::from(run.len() == 1);
            twice += f64::from(run.len() == 2);
            agreeing += (run.len() * (run.len() - 1)) as f64;
        }
        // Chao's estimate for a finite population: the more that were seen only once, the more were missed.
        let missed = if share < 1.0 && once > 0.0 {
            once * once / (2.0 * twice + once * share / (1.0 - share))
        } else {
            0.0
        };
        let pairs = (values.len() * values.len().saturating_sub(1)).max(1) as f64;
        let distinct = seen + missed;
        Self { distinct: distinct as usize, skew: (agreeing / pairs * distinct).max(1.0) }
    }
}

/// About `most` of some rows, and the chance that each had. Which they are depends only on their number.
fn thinned(ops: &Ops, columns: Vec<Column>, most: usize) -> Result<(Vec<Column>, f64)> {
    let rows = columns[0].len();
    if rows <= most {
        return Ok((columns, 1.0));
    }
    // Even steps would never draw two of a run of equal values, so the gaps are geometric.
    let (share, mut random) = (most as f64 / rows as f64, fastrand::Rng::with_seed(1));
    let scale = 1.0 / (-share).ln_1p();
    let mut gap = || ((1.0 - random.f64()).ln() * scale) as usize;
    let positions = std::iter::successors(Some(gap()), |last| Some(last + 1 + gap()));
    let positions: Vec<_> = positions.take_while(|&row| row < rows).map(|row| row as u32).collect();
    Ok((ops.pick_all(&columns, &ops.device.upload(&positions)?)?, share))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_column_is_counted_exactly() {
        let spread = Spread::of(vec![7, 1, 7, 7, 2, 7], 1.0);
        assert_eq!((spread.distinct, spread.skew), (3, 12.0 / 30.0 * 3.0));
    }

    #[test]
    fn distinct_values_are_estimated_from_a_hundredth() {
        let mut random = fastrand::Rng::with_seed(1);
        for repeats in [1, 10, 1000] {
            let drawn = (0..1_000_000).filter(|_| random.u32(..100) == 0);
            let spread = Spread::of(drawn.map(|row| row / repeats).collect(), 0.01);
            let error = spread.distinct as f64 * f64::from(repeats) / 1e6;
            assert!((0.8..1.25).contains(&error) && spread.skew < 1.25, "{repeats}: {error}");
        }
    }
}
