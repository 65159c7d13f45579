//! The positions of the least numbers, found without sorting the others.

use std::ops::Range;

use atomlane_core::columns::Column;
use atomlane_core::columns::backend::Ranking;
use atomlane_core::{Numeric, Result};

use super::{GRAIN, read, sort, write};
use crate::parallel;

/// A number's key above its position, so that comparing two takes no branch.
type Rank = u128;

/// Leaves the first `most` ranks of some keys in `best`, in order. Their positions must rise.
#[inline(always)]
fn firsts(keys: impl Iterator<Item = (u64, u32)>, most: usize, best: &mut Vec<Rank>) {
    let (room, mut bound) = (most.saturating_mul(2).max(48), None);
    let trim = |best: &mut Vec<Rank>| {
        let last = *best.select_nth_unstable(most.saturating_sub(1)).1;
        best.truncate(most);
        (last >> u64::BITS) as u64
    };
    best.clear();
    for (key, position) in keys {
        if bound.is_none_or(|bound| key < bound) {
            best.push(Rank::from(key) << u64::BITS | Rank::from(position));
            if best.len() == room {
                bound = Some(trim(best));
            }
        }
    }
    if best.len() > most {
        trim(best);
    }
    best.sort_unstable();
}

/// Ranks the row that starts at `start`.
pub fn of_row<T: Numeric>(numbers: &[T], start: usize, ranking: Ranking, positions: &mut [u32]) {
    let Ranking { width, most, is_descending } = ranking;
    let of_part = |part: Range<usize>| {
        let (mut best, part) = (Vec::new(), start + part.start..start + part.end);
        let key = |number: &T| if is_descending { number.reflected() } else { *number }.key();
        firsts(numbers[part.clone()].iter().map(key).zip(part.start as u32..), most, &mut best);
        best
    };
    let parts = parallel::ranges(width, parallel::part_len(width, 4 * GRAIN));
    let mut best = Vec::from_iter(parallel::map(parts, of_part).flatten());
    best.sort_unstable();
    write(positions, best.into_iter().map(|rank| rank as u32));
}

pub fn by_key<T: Numeric>(keys: &Column, numbers: &Column, most: usize) -> Result<Column> {
    let is_sorted = read(&[keys], |inputs| Ok(inputs[0].is_sorted()))?;
    let sorted = (!is_sorted).then(|| sort::by_key(keys, None)).transpose()?;
    let inputs =
        sorted.as_ref().map_or([numbers, keys, keys], |own| [numbers, &own.keys, &own.values]);
    let positions = read(&inputs, |inputs| {
        let (numbers, keys, order): (&[T], _, _) =
            (bytemuck::cast_slice(inputs[0]), inputs[1], inputs[2]);
        let end_of_run = |at: usize| at + keys[at..].partition_point(|&key| key == keys[at]);
        // A run belongs to the part that it starts in.
        let of_part = |part: Range<usize>| {
            let (mut positions, mut best) = (Vec::new(), Vec::new());
            let mut start = part.start.checked_sub(1).map_or(0, end_of_run);
            while start < part.end {
                let is_alone = keys.get(start + 1) != Some(&keys[start]);
                let run = start..if is_alone { start + 1 } else { end_of_run(start) };
                start = run.end;
                let own = run.map(|at| if is_sorted { at as u32 } else { order[at] });
                firsts(own.map(|at| (numbers[at as usize].key(), at)), most, &mut best);
                positions.extend(best.iter().map(|&rank| rank as u32));
            }
            positions
        };
        let parts = parallel::ranges(keys.len(), parallel::part_len(keys.len(), GRAIN));
        Ok(Vec::from_iter(parallel::map(parts, of_part)).concat())
    })?;
    keys.device().upload(&positions)
}
