//! The positions of the least numbers, in order. NaN comes last, and ties keep their order.

use std::num::NonZeroU32;

use atomlane_core::columns::{Column, Comparison};
use atomlane_core::{Buffer, Columns, Numeric, Result};

const SAMPLE: usize = 1 << 12;
/// So many more of a sample's numbers than are expected lie below the bound that is taken from it.
const MARGIN: usize = 16;

/// The first `most` of them. Only the numbers below a bound from a sample are sorted, if those are enough.
pub fn least<T: Numeric>(on: &Columns, numbers: &Buffer<T>, most: usize) -> Result<Column> {
    if let Some(few) = on.few_least(numbers, numbers.len(), most)? {
        return Ok(few);
    }
    let (len, keys) = (numbers.len(), on.keys_of(numbers)?);
    let (words, high) = (keys.len(), &keys[0]);
    let rank = (2 * SAMPLE).saturating_mul(most) / len.max(1) + MARGIN;
    let mut rows = None;
    if let Some(end) = NonZeroU32::new(len as u32).filter(|_| len > 4 * SAMPLE && rank < SAMPLE / 2)
    {
        let sample = on.sort_pairs(&on.gather(high, &on.draw(SAMPLE, end)?)?, None)?.keys;
        let is_above =
            on.compare(high, Comparison::AtLeast, sample.get(rank)?.saturating_add(1))?;
        let below = on.positions_where(&is_above, Comparison::Equal, 0)?;
        if below.len() >= most {
            rows = Some([on.gather_all(&keys, &below)?, vec![below]].concat());
        }
    }
    let rows = rows.map_or_else(|| on.positions(len).map(|all| [keys, vec![all]].concat()), Ok)?;
    on.sorted_by_first(words, rows)?[words].slice(..most.min(len))
}

/// The first `most` of them for each value of some `keys`, in the order of those.
pub fn least_of_each(
    on: &Columns,
    keys: &Column,
    numbers: &Buffer<f64>,
    most: usize,
) -> Result<Column> {
    if let Some(firsts) = on.least_by_key(keys, numbers, most)? {
        return Ok(firsts);
    }
    let len = numbers.len();
    let rows = [vec![keys.clone()], on.keys_of(numbers)?, vec![on.positions(len)?]].concat();
    let mut sorted = on.sorted_by_first(3, rows)?;
    let (order, keys) = (sorted.remove(3), sorted.remove(0));
    if most >= len {
        return Ok(order);
    }
    // A row is among the first of its key unless the one that many before it has the same.
    let is_early =
        on.compare(&keys.slice(most..)?, Comparison::Different, &keys.slice(..len - most)?)?;
    on.gather(&order, &on.nonzero(&on.concat([&on.repeat(1, most)?, &is_early])?)?)
}
