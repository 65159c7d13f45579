//! Incoming sets and their intersections, for many rows at once.
//!
//! Work is shared out by links and not by rows, so that one hub keeps every core busy.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use atomlane_core::limits::check_words;
use atomlane_core::{Device, DeviceSets, Result, prefetch};
use smallvec::SmallVec;

use super::index::NativeIndex;
use super::intersect::Intersector;
use crate::buffer::with_words;
use crate::parallel;

/// Rows are looked up so many at a time.
const BLOCK_ROWS: usize = 1 << 10;

/// Fewer links than these are not worth a thread.
const SEARCH_GRAIN: usize = 1 << 12;
const COPY_GRAIN: usize = 1 << 17;

/// How many sets ahead their first links are prefetched.
const AHEAD: usize = 8;

/// A stretch of an answer, which may start and end inside a row.
#[derive(Default)]
struct Piece {
    links: Vec<u32>,
    /// The position in `links` of each row that starts here.
    starts: SmallVec<[u32; 4]>,
}

/// The sum of the sizes of some atoms' incoming sets.
pub fn count(index: &NativeIndex, atoms: &[u32]) -> usize {
    let parts = atoms.chunks(parallel::part_len(atoms.len(), SEARCH_GRAIN));
    let count = |atoms: &[u32]| atoms.iter().map(|&atom| index.set(atom).len()).sum::<usize>();
    parallel::map(parts, count).sum()
}

/// The incoming set of each atom.
pub fn gather(device: &Device, index: &NativeIndex, atoms: &[u32]) -> Result<DeviceSets<u32>> {
    let offsets = device.allocate(atoms.len() + 1)?;
    let links = with_words(&offsets, |offsets| {
        parallel::for_each_part(&mut offsets[1..], SEARCH_GRAIN, |first, lengths| {
            for (length, &atom) in lengths.iter_mut().zip(&atoms[first..]) {
                *length = index.set(atom).len() as u32;
            }
        });
        offsets[0] = 0;
        let mut total = 0;
        for offset in &mut *offsets {
            total += *offset as usize;
            *offset = total as u32;
        }
        check_words(total)?;
        let links = device.allocate(total)?;
        with_words(&links, |links| {
            // Each set may miss the cache, so short ones cost more for each link.
            let grain = (SEARCH_GRAIN / 2 * total / atoms.len().max(1)).clamp(1, COPY_GRAIN);
            parallel::for_each_part(links, grain, |first, mut rest| {
                let mut row = offsets.partition_point(|&offset| offset as usize <= first) - 1;
                let mut skip = first - offsets[row] as usize;
                while !rest.is_empty() {
                    if let Some(&later) = atoms.get(row + AHEAD) {
                        prefetch(index.set(later).as_ptr());
                    }
                    let set = &index.set(atoms[row])[skip..];
                    let room;
                    (room, rest) = rest.split_at_mut(set.len().min(rest.len()));
                    match room {
                        [only] => *only = set[0],
                        _ => room.copy_from_slice(&set[..room.len()]),
                    }
                    (row, skip) = (row + 1, 0);
                }
            });
            Ok(())
        })?;
        Ok(links)
    })?;
    Ok(DeviceSets { offsets, links })
}

/// The intersection of the incoming sets of each row of two or more columns.
pub fn intersect(
    device: &Device,
    index: &NativeIndex,
    columns: &[u32],
    width: usize,
) -> Result<DeviceSets<u32>> {
    let rows = columns.len() / width;
    let found = AtomicUsize::new(0);
    let blocks = parallel::map(parallel::ranges(rows, BLOCK_ROWS), |block| {
        let mut sets = SmallVec::<[_; 4]>::with_capacity(block.len() * width);
        for row in block {
            sets.extend((0..width).map(|column| index.set(columns[column * rows + row])));
        }
        sets.chunks_mut(width).for_each(|row| row.sort_unstable_by_key(|set| set.len()));
        let steps = sets.iter().step_by(width).map(|shortest| 1 + shortest.len()).sum();
        let pieces = parallel::ranges(steps, parallel::part_len(steps, SEARCH_GRAIN));
        parallel::map(pieces, |steps| search(&sets, width, steps, &found))
            .collect::<Result<SmallVec<[_; 1]>>>()
    });
    let blocks = blocks.collect::<Result<SmallVec<[_; 1]>>>()?;

    let total = found.into_inner();
    let sets = DeviceSets { offsets: device.allocate(rows + 1)?, links: device.allocate(total)? };
    with_words(&sets.offsets, |mut offsets| {
        offsets[rows] = total as u32;
        with_words(&sets.links, |mut links| {
            let mut next = 0;
            let places = blocks.iter().flatten().map(|piece| {
                let (base, to_offsets, to_links);
                (to_offsets, offsets) =
                    std::mem::take(&mut offsets).split_at_mut(piece.starts.len());
                (to_links, links) = std::mem::take(&mut links).split_at_mut(piece.links.len());
                (base, next) = (next, next + piece.links.len() as u32);
                (piece, base, to_offsets, to_links)
            });
            let place = |(piece, base, offsets, links): (&Piece, u32, &mut [u32], &mut [u32])| {
                offsets.iter_mut().zip(&piece.starts).for_each(|(to, start)| *to = base + start);
                links.copy_from_slice(&piece.links);
            };
            if rows + total < COPY_GRAIN {
                places.for_each(place);
            } else {
                parallel::for_each_in(places, place);
            }
            Ok(())
        })
    })?;
    Ok(sets)
}

/// Does a range of a block's steps, and counts its links into `found`. A row's sets are in order of
/// length, and it has one step for its start and one for each link of its shortest.
fn search(
    sets: &[&[u32]],
    width: usize,
    steps: Range<usize>,
    found: &AtomicUsize,
) -> Result<Piece> {
    let intersector = Intersector::fastest();
    let (mut piece, mut kept, mut narrowed) = (Piece::default(), Vec::new(), Vec::new());
    let mut next_row = 0;
    for (row, own) in sets.chunks(width).enumerate() {
        let first = next_row + 1;
        next_row = first + own[0].len();
        if next_row <= steps.start {
            continue;
        } else if first > steps.end {
            break;
        } else if first > steps.start {
            piece.starts.push(piece.links.len() as u32);
        }
        for later in sets.iter().skip((row + AHEAD) * width).take(2) {
            prefetch(later.as_ptr());
        }
        let part = &own[0][steps.start.saturating_sub(first)..steps.end.min(next_row) - first];
        let (Some(&least), Some(&most)) = (part.first(), part.last()) else { continue };
        for (column, &set) in own.iter().enumerate().skip(1) {
            let set = if part.len() < own[0].len() { between(set, least, most) } else { set };
            let candidates = if column == 1 { part } else { &kept };
            if column + 1 == width {
                let before = piece.links.len();
                intersector.append(candidates, set, &mut piece.links)?;
                // Threads share the count, so only a long row pays to stop a runaway answer early.
                if piece.links.len() - before > COPY_GRAIN {
                    check_words(found.load(Ordering::Relaxed) + piece.links.len())?;
                }
            } else {
                narrowed.clear();
                intersector.append(candidates, set, &mut narrowed)?;
                std::mem::swap(&mut kept, &mut narrowed);
            }
        }
    }
    check_words(found.fetch_add(piece.links.len(), Ordering::Relaxed) + piece.links.len())?;
    if piece.links.capacity() > BLOCK_ROWS {
        piece.links.shrink_to_fit();
    }
    Ok(piece)
}

fn between(set: &[u32], least: u32, most: u32) -> &[u32] {
    &set[set.partition_point(|&link| link < least)..set.partition_point(|&link| link <= most)]
}
