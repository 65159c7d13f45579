//! One step of a join. Threads share out candidates and not rows, so a hub is split like the rest.

use std::ops::Range;

use atomlane_core::columns::{Column, Extension, Fanout, Lists, NONE};
use atomlane_core::{Device, Result};
use smallvec::SmallVec;

use super::lists::{Side, columns_of, sides_in};
use super::{GRAIN, read, split, write};
use crate::buffer::produce;
use crate::parallel;

/// A search costs about ten times what a copy does.
const SEARCH_GRAIN: usize = GRAIN / 8;

pub fn seek(lists: Lists, wanted: &Column) -> Result<Column> {
    let ([positions], ()) = produce(
        wanted.device(),
        &columns_of(&[lists], &[wanted]),
        [wanted.len()],
        |inputs, [positions]| {
            let (sides, others) = sides_in(&[lists], inputs, positions.len());
            let (side, wanted) = (&sides[0], others[0]);
            parallel::for_each_part(positions, SEARCH_GRAIN, |first, part| {
                // Rows often come in order within one list, and then a search goes on from the last.
                let (mut list, mut rest, mut last) = (0..0, 0..0, 0);
                write(
                    part,
                    (first..).zip(&wanted[first..]).map(|(row, &wanted)| {
                        let range = side.range(row);
                        let goes_on = range == list && wanted >= last;
                        if !goes_on {
                            (list, rest) = (range.clone(), range);
                        }
                        last = wanted;
                        let gap = if goes_on { 4 } else { rest.len() + 1 };
                        side.find(&mut rest, wanted, gap)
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
            parallel::for_each_in(parts, |((lengths, shortest), first)| {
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
            });
            let mut sum = 0u64;
            for offset in &mut *offsets {
                sum += u64::from(std::mem::replace(offset, sum.min(u32::MAX.into()) as u32));
            }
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
            Ok(parallel::map(parts, |part| {
                matches(&sides, others[0], others[1], first + part.start..first + part.end)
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

/// For each match in `window`: its row, its value, and its position on each side.
fn matches(sides: &[Side], offsets: &[u32], shortest: &[u32], window: Range<usize>) -> Vec<u32> {
    let mut found = Vec::new();
    let mut cursors: SmallVec<[(Range<usize>, usize, u32); 4]> =
        sides.iter().map(|_| (0..0, 0, 0)).collect();
    let cursors = &mut cursors[..];
    for (row, own) in rows_in(offsets, window).filter(|(_, own)| !own.is_empty()) {
        let lead = shortest[row] as usize;
        for ((rest, gap, _), side) in cursors.iter_mut().zip(sides) {
            *rest = side.range(row);
            *gap = (rest.len() >> own.len().ilog2()).max(1);
        }
        let from = cursors[lead].0.start + own.start;
        'candidates: for (position, &value) in
            (from as u32..).zip(&sides[lead].values[from..from + own.len()])
        {
            for (number, ((rest, gap, at), side)) in cursors.iter_mut().zip(sides).enumerate() {
                *at = if number == lead { position } else { side.find(rest, value, *gap) };
                if *at == NONE {
                    continue 'candidates;
                }
            }
            found.extend([row as u32, value]);
            found.extend(cursors.iter().map(|(.., at)| at));
        }
    }
    found
}
