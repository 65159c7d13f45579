//! What a random sample of a shape's matches says of them all.

use std::num::NonZeroU32;

use super::reader::Reader;
use super::{Shape, Trie};
use crate::columns::{Column, Comparison, Fanout, NONE};
use crate::{Columns, Result};

/// About how many rows are drawn.
pub const SIZE: usize = 1 << 13;
/// Fewer rows than this say too little.
const FEWEST: usize = 64;
const MOST_ESTIMATES: usize = 64;
/// A type that one in so many atoms has is sampled without listing its atoms, if that is many.
const COMMON: usize = 8;

/// Estimates for a relation.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// About how many rows it has.
    pub rows: usize,
    /// For each of its columns.
    pub spreads: Vec<Spread>,
    /// Whether too few of its rows were drawn to say more than that it is small.
    pub is_guess: bool,
}

/// How the rows of a relation spread over the values of a column.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// About how many values there are.
    pub distinct: usize,
    /// How many times more often two rows agree than if they were spread evenly.
    pub skew: f64,
}

pub(super) struct Sample {
    /// About how many atoms have the right type to match.
    pub candidates: usize,
    columns: Vec<Column>,
    /// The chance that a match was drawn.
    share: f64,
    /// By the constant in each column, if it has one.
    estimates: Vec<(Vec<Option<u32>>, Statistics)>,
}

impl Statistics {
    /// From a sample of some rows.
    pub fn of_rows(on: &Columns, rows: Vec<Column>) -> Result<Self> {
        let (drawn, share) = thinned(on, rows, SIZE)?;
        Self::of_sample(on, &drawn, share)
    }

    fn of_sample(on: &Columns, drawn: &[Column], share: f64) -> Result<Self> {
        let rows = (drawn[0].len() as f64 / share) as usize;
        let is_guess = drawn[0].len() < FEWEST;
        let spread = |column| match is_guess {
            true => Ok(Spread { distinct: rows, skew: 1.0 }),
            false => Ok(Frequencies::of(on, column)?.spread(share)),
        };
        Ok(Self { rows, spreads: drawn.iter().map(spread).collect::<Result<_>>()?, is_guess })
    }
}

impl Sample {
    /// If it lists all `candidates`, it leaves them there.
    pub fn draw(
        table: &mut Reader,
        shape: &Shape,
        candidates: &mut Option<Column>,
    ) -> Result<Self> {
        let on = table.columns;
        let (drawn, share_of_atoms) = match Self::draw_if_common(table, shape)? {
            Some(drawn) => drawn,
            None => {
                let all = candidates.insert(shape.candidates(table, 0)?);
                thinned(on, vec![all.clone()], SIZE)?
            }
        };
        // An unordered link can match in many ways.
        let (rows, share_of_rows) = thinned(on, shape.rows(table, &drawn[0])?, 4 * SIZE)?;
        Ok(Self {
            candidates: (drawn[0].len() as f64 / share_of_atoms).round() as usize,
            columns: rows,
            share: share_of_atoms * share_of_rows,
            estimates: Vec::new(),
        })
    }

    fn draw_if_common(table: &mut Reader, shape: &Shape) -> Result<Option<(Vec<Column>, f64)>> {
        let (on, end) = (table.columns, table.end());
        let (Some(head), true) = (shape.head(), end as usize >= COMMON * COMMON * SIZE) else {
            return Ok(None);
        };
        let mut of_type =
            |ids: &Column| on.positions_where(&table.backend.heads(ids)?, Comparison::Equal, head);
        // The trial is only counted, so it is spared the sorting, whose cost grows with the table.
        let found = of_type(&drawn_with_repeats(on, end, FEWEST * COMMON)?)?.len();
        if found < FEWEST {
            return Ok(None);
        }
        let ids = drawn_below(on, end, SIZE * FEWEST * COMMON / found)?;
        Ok(Some((vec![on.gather(&ids, &of_type(&ids)?)?], ids.len() as f64 / f64::from(end))))
    }

    /// Whether few of its rows have one of some sorted atoms in a column.
    pub fn seldom_has(&self, on: &Columns, column: usize, atoms: &Column) -> Result<bool> {
        let drawn = &self.columns[column];
        let having = on.positions_where(&on.find(atoms, drawn)?, Comparison::Different, NONE)?;
        Ok(having.len() * COMMON <= drawn.len())
    }

    pub fn statistics(&mut self, on: &Columns, constants: &[Option<u32>]) -> Result<Statistics> {
        let entry = match self.estimates.iter().position(|(known, _)| known == constants) {
            Some(position) => self.estimates.remove(position),
            None => {
                let drawn = on.rows_with(self.columns.clone(), constants)?;
                (constants.to_vec(), Statistics::of_sample(on, &drawn, self.share)?)
            }
        };
        if self.estimates.len() == MOST_ESTIMATES {
            self.estimates.remove(0);
        }
        Ok(self.estimates.push_mut(entry).1.clone())
    }
}

/// How often the values of a column repeat.
struct Frequencies {
    rows: f64,
    values: f64,
    /// The values that occur once, and twice.
    singles: f64,
    doubles: f64,
    /// The ordered pairs of different rows that agree.
    agreeing: f64,
}

impl Frequencies {
    /// It joins the column with itself, so that only counts leave the device.
    fn of(on: &Columns, column: &Column) -> Result<Self> {
        let sorted = on.sort_pairs(column, None)?;
        let by_value = Trie::of_sorted(on, &[sorted.keys, sorted.values])?;
        let parents = on.seek(by_value.lists(0, None), column)?;
        let own = by_value.lists(1, Some(&parents));
        let rows = column.len() as f64;
        let pairs = |fanout: Fanout| f64::from(fanout.total);
        let at_most = |most| on.measure_up_to(most, &[own], column.len()).map(pairs);
        let singles = 2.0 * rows - at_most(2)?;
        Ok(Self {
            rows,
            values: by_value.values(0).len() as f64,
            singles,
            doubles: (3.0 * rows - 2.0 * singles - at_most(3)?) / 2.0,
            agreeing: pairs(on.measure(&[own], column.len())?) - rows,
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

fn drawn_with_repeats(on: &Columns, end: u32, count: usize) -> Result<Column> {
    on.draw(count, NonZeroU32::new(end).unwrap_or(NonZeroU32::MIN))
}

/// About so many different positions below `end`, in order.
fn drawn_below(on: &Columns, end: u32, count: usize) -> Result<Column> {
    on.id_set(&drawn_with_repeats(on, end, count)?, 0..count as u32, end)
}

/// About `most` of some rows, and the chance that each had. Which they are depends only on their number.
fn thinned(on: &Columns, columns: Vec<Column>, most: usize) -> Result<(Vec<Column>, f64)> {
    let rows = columns[0].len();
    if rows <= most {
        return Ok((columns, 1.0));
    }
    let drawn = drawn_below(on, rows as u32, most)?;
    Ok((on.gather_all(&columns, &drawn)?, drawn.len() as f64 / rows as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frequencies_of(sorted: &[u32]) -> Frequencies {
        let lengths = || sorted.chunk_by(|a, b| a == b).map(<[_]>::len);
        Frequencies {
            rows: sorted.len() as f64,
            values: lengths().count() as f64,
            singles: lengths().filter(|&length| length == 1).count() as f64,
            doubles: lengths().filter(|&length| length == 2).count() as f64,
            agreeing: lengths().map(|length| length * (length - 1)).sum::<usize>() as f64,
        }
    }

    #[test]
    fn a_whole_column_is_counted_exactly() {
        let spread = frequencies_of(&[1, 2, 7, 7, 7, 7]).spread(1.0);
        assert_eq!((spread.distinct, spread.skew), (3, 12.0 / 30.0 * 3.0));
    }

    #[test]
    fn distinct_values_are_estimated_from_a_hundredth() {
        let mut random = fastrand::Rng::with_seed(1);
        for repeats in [1, 10, 1000] {
            let drawn = (0..1_000_000).filter(|_| random.u32(..100) == 0);
            let spread =
                frequencies_of(&drawn.map(|row| row / repeats).collect::<Vec<_>>()).spread(0.01);
            let error = spread.distinct as f64 * f64::from(repeats) / 1e6;
            assert!((0.8..1.25).contains(&error) && spread.skew < 1.25, "{repeats}: {error}");
        }
    }
}
