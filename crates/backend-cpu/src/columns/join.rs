//! One step of a join. Threads share out candidates and not rows, so a hub is split like the rest.

use std::ops::Range;

use atomlane_core::columns::{Column, Extension, Fanout, Lists, NONE};
use atomlane_core::{Device, Result};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::lists::{RankMap, Side, columns_of, sides_in};
use super::{GRAIN, read, split, write};
use crate::buffer::produce;
use crate::parallel;
use crate::processor::vectorised;

/// A search costs about ten times what a copy does.
const SEARCH_GRAIN: usize = GRAIN / 8;
/// A row with fewer candidates than this does not count towards a map of its lists.
const FEWEST_MAPPED: usize = 32;
/// A map sifts so many candidates at a time, with no branch.
const SIFTED: usize = 256;

/// Maps of the lists that are searched most, by their side and their start.
type Maps = HashMap<(usize, usize), RankMap>;

/// How often each list is searched, by its side and its range.
type Searches = HashMap<(usize, Range<usize>), usize>;

/// A search of one row's list on one side.
#[derive(Default)]
struct Search<'a> {
    rest: Range<usize>,
    gap: usize,
    map: Option<&'a RankMap>,
    /// The position of the last candidate.
    at: u32,
}

pub fn seek(lists: Lists, wanted: &Column) -> Result<Column> {
    let ([positions], ()) = produce(
        wanted.device(),
        &columns_of(&[lists], &[wanted]),
        [wanted.len()],
        |inputs, [positions]| {
            let (sides, others) = sides_in(&[lists], inputs, positions.len());
            let (side, wanted) = (&sides[0], others[0]);
            parallel::for_each_part(positions, SEARCH_GRAIN, |first, part| {
                if let Some(map) = &side.map {
                    return write(part, wanted[first..].iter().map(|&wanted| map.find(wanted)));
                }
                // Rows often come in order within one list, and then a search goes on from the last.
                let (mut list, mut rest, mut last, mut found) = (0..0, 0..0, 0, NONE);
                write(
                    part,
                    (first..).zip(&wanted[first..]).map(|(row, &wanted)| {
                        let range = side.range(row);
                        let goes_on = range == list && wanted >= last;
                        if goes_on && wanted == last {
                            return found;
                        }
                        if !goes_on {
                            (list, rest) = (range.clone(), range);
                        }
                        last = wanted;
                        let gap = if goes_on { 4 } else { rest.len() + 1 };
                        found = side.gallop(&mut rest, wanted, gap);
                        found
                    }),
                );
            });
            Ok(())
        },
    )?;
    Ok(positions)
}

pub fn measure(device: &Device, sides: &[Lists], rows: usize) -> Result<Fanout> {
    let ([offsets, shortest], total) = produce(
        device,
        &columns_of(sides, &[]),
        [rows + 1, rows],
        |inputs, [offsets, shortest]| {
            let (sides, _) = sides_in(sides, inputs, 0);
            let part = parallel::part_len(rows, GRAIN / 2);
            let parts = offsets[..rows]
                .chunks_mut(part)
                .zip(shortest.chunks_mut(part))
                .zip((0..).step_by(part));
            let sums = parallel::map(parts, |((lengths, shortest), first)| {
                write(lengths, (first..rows).map(|row| sides[0].range(row).len() as u32));
                shortest.fill(0);
                for (number, side) in (1..).zip(&sides[1..]) {
                    for ((length, shortest), row) in
                        lengths.iter_mut().zip(&mut *shortest).zip(first..)
                    {
                        let here = side.range(row).len() as u32;
                        (*length, *shortest) =
                            if here < *length { (here, number) } else { (*length, *shortest) };
                    }
                }
                lengths.iter().copied().map(u64::from).sum::<u64>()
            });
            let (mut total, capped) = (0, |sum: u64| sum.min(u32::MAX.into()) as u32);
            let bases: SmallVec<[u64; 8]> = sums
                .map(|sum| {
                    total += sum;
                    total - sum
                })
                .collect();
            parallel::for_each_in(
                offsets[..rows].chunks_mut(part).zip(bases),
                |(part, mut sum)| {
                    for offset in part {
                        sum += u64::from(std::mem::replace(offset, capped(sum)));
                    }
                },
            );
            offsets[rows] = capped(total);
            Ok(offsets[rows])
        },
    )?;
    Ok(Fanout { offsets, shortest, total })
}

/// Each row that has candidates in `window`, and which of its own they are.
#[inline(always)]
pub fn rows_in(
    offsets: &[u32],
    window: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let first = offsets.partition_point(|&offset| offset as usize <= window.start) - 1;
    let rows = (first..)
        .zip(offsets[first..].windows(2))
        .map(|(row, bounds)| (row, bounds[0] as usize, bounds[1] as usize));
    rows.take_while(move |&(_, start, _)| start < window.end).map(move |(row, start, end)| {
        (row, start.max(window.start) - start..end.min(window.end) - start)
    })
}

/// With one side every candidate is kept, so each goes straight to its place.
pub fn expand(
    lists: Lists,
    fanout: &Fanout,
    window: Range<u32>,
    wants_positions: bool,
) -> Result<Extension> {
    const BLOCK: usize = 8;
    let (n, device) = (window.len(), fanout.offsets.device());
    let lens = [n, n, if wants_positions { n } else { 0 }];
    let ([rows, values, positions], ()) = produce(
        device,
        &columns_of(&[lists], &[&fanout.offsets]),
        lens,
        |inputs, [rows, values, positions]| {
            let (sides, others) = sides_in(&[lists], inputs, 0);
            let (side, part) = (&sides[0], parallel::part_len(n, GRAIN));
            let positions =
                positions.chunks_mut(part).chain(std::iter::repeat_with(Default::default));
            let parts = rows
                .chunks_mut(part)
                .zip(values.chunks_mut(part))
                .zip(positions)
                .zip((window.start as usize..).step_by(part));
            parallel::for_each_in(parts, |(((rows, values), positions), first)| {
                let (mut at, room) = (0, rows.len());
                for (row, own) in rows_in(others[0], first..first + rows.len()) {
                    let from = side.range(row).start + own.start;
                    let mut copy = |len: usize| {
                        rows[at..at + len].fill(row as u32);
                        values[at..at + len].copy_from_slice(&side.values[from..from + len]);
                        if wants_positions {
                            write(
                                &mut positions[at..at + len],
                                (0..len).map(|nth| (from + nth) as u32),
                            );
                        }
                    };
                    // Most lists are short. A whole block takes no branch, and the next row overwrites its excess.
                    if own.len() <= BLOCK && at + BLOCK <= room && from + BLOCK <= side.values.len()
                    {
                        copy(BLOCK);
                    } else {
                        copy(own.len());
                    }
                    at += own.len();
                }
            });
            Ok(())
        },
    )?;
    Ok(Extension { rows, values, positions: vec![wants_positions.then_some(positions)] })
}

pub fn intersect(
    sides: &[Lists],
    fanout: &Fanout,
    window: Range<u32>,
    wants_positions: &[bool],
) -> Result<Extension> {
    let parts: Vec<Vec<u32>> =
        read(&columns_of(sides, &[&fanout.offsets, &fanout.shortest]), |inputs| {
            let (sides, others) = sides_in(sides, inputs, window.len());
            let parts =
                parallel::ranges(window.len(), parallel::part_len(window.len(), SEARCH_GRAIN));
            let first = window.start as usize;
            let maps = maps_for(&sides, others[0], others[1], first..window.end as usize);
            Ok(parallel::map(parts, |part| {
                let part = first + part.start..first + part.end;
                vectorised(
                    #[inline(always)]
                    || matches(&sides, &maps, others[0], others[1], part),
                )
            })
            .collect())
        })?;
    let stride = 2 + sides.len();
    let lens = || parts.iter().map(|part| part.len() / stride);
    let field = |field: usize| {
        let ([column], ()) =
            produce(fanout.offsets.device(), &[], [lens().sum()], |_, [column]| {
                let is_large = column.len() >= GRAIN;
                let copy = |(to, part): (&mut [u32], &Vec<u32>)| {
                    write(to, part.chunks_exact(stride).map(|found| found[field]))
                };
                let pairs = split(column, lens()).zip(&parts);
                if is_large {
                    parallel::for_each_in(pairs, copy)
                } else {
                    pairs.for_each(copy)
                }
                Ok(())
            })?;
        Ok(column)
    };
    let positions =
        (2..).zip(wants_positions).map(|(index, wanted)| wanted.then(|| field(index)).transpose());
    Ok(Extension {
        rows: field(0)?,
        values: field(1)?,
        positions: positions.collect::<Result<_>>()?,
    })
}

fn maps_for(sides: &[Side], offsets: &[u32], shortest: &[u32], window: Range<usize>) -> Maps {
    let first = window.start;
    let parts = parallel::ranges(window.len(), parallel::part_len(window.len(), GRAIN));
    let counted = parallel::map(parts, |part| {
        let mut searches = Searches::new();
        let rows = rows_in(offsets, first + part.start..first + part.end);
        for (row, own) in rows.filter(|(_, own)| own.len() >= FEWEST_MAPPED) {
            for (number, side) in sides.iter().enumerate() {
                if number != shortest[row] as usize && side.map.is_none() {
                    *searches.entry((number, side.range(row))).or_default() += own.len();
                }
            }
        }
        searches
    });
    let merged = counted.reduce(|mut all, own| {
        own.into_iter().for_each(|(list, count)| *all.entry(list).or_default() += count);
        all
    });
    let mut searches = merged.unwrap_or_default();
    searches.retain(|(side, list), searches| {
        RankMap::pays_among_many(&sides[*side].values[list.clone()], *searches)
    });
    let lists = Vec::from_iter(searches.into_keys());
    let map = |(side, list): &(usize, Range<usize>)| {
        ((*side, list.start), RankMap::of(sides[*side].values, list.clone()))
    };
    let parts = lists.chunks(parallel::part_len(lists.len(), 2));
    parallel::map(parts, |lists| Vec::from_iter(lists.iter().map(map))).flatten().collect()
}

/// For each match in `window`: its row, its value, and its position on each side.
#[inline(always)]
fn matches(
    sides: &[Side],
    maps: &Maps,
    offsets: &[u32],
    shortest: &[u32],
    window: Range<usize>,
) -> Vec<u32> {
    let (mut found, mut passed) = (Vec::new(), [0; SIFTED]);
    let mut searches: SmallVec<[Search; 4]> = sides.iter().map(|_| Search::default()).collect();
    let searches = &mut searches[..];
    for (row, own) in rows_in(offsets, window).filter(|(_, own)| !own.is_empty()) {
        let (lead, is_long, mut sieve) = (shortest[row] as usize, own.len() >= 4, None);
        for (number, (search, side)) in searches.iter_mut().zip(sides).enumerate() {
            side.prefetch_after(row);
            search.rest = side.range(row);
            search.gap = (search.rest.len() >> own.len().ilog2()).max(1);
            search.map = side.map.as_ref();
            if is_long && number != lead {
                search.map = search.map.or_else(|| maps.get(&(number, search.rest.start)));
                sieve = sieve.or(search.map);
            }
        }
        let (values, from) = (sides[lead].values, searches[lead].rest.start + own.start);
        let mut look_up = |position: usize| {
            let value = values[position];
            for (number, (search, side)) in searches.iter_mut().zip(sides).enumerate() {
                search.at = match search.map {
                    _ if number == lead => position as u32,
                    Some(map) => map.find(value),
                    None => side.gallop(&mut search.rest, value, search.gap),
                };
                if search.at == NONE {
                    return;
                }
            }
            found.extend([row as u32, value]);
            found.extend(searches.iter().map(|search| search.at));
        };
        for first in (from..from + own.len()).step_by(SIFTED) {
            let (block, mut count) = (&values[first..(from + own.len()).min(first + SIFTED)], 0);
            if let Some(sieve) = sieve {
                for (nth, &value) in block.iter().enumerate() {
                    passed[count % SIFTED] = nth as u8;
                    count += usize::from(sieve.has(value));
                }
            }
            #[expect(clippy::needless_range_loop, reason = "with one call, `look_up` is inlined")]
            for nth in 0..if sieve.is_some() { count } else { block.len() } {
                look_up(first + if sieve.is_some() { passed[nth].into() } else { nth });
            }
        }
    }
    found
}
