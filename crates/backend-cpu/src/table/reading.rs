//! Columns read out of the records.

use std::ops::Range;

use atomlane_core::columns::{Column, NONE};
use atomlane_core::table_backend::Kind;
use atomlane_core::{Device, Result, prefetch};

use super::census::Census;
use super::store::Store;
use crate::buffer::produce;
use crate::columns::{GRAIN, Selection, map, mask_of};
use crate::parallel;

/// Links may lie anywhere, so each load is started for so many of them before the next.
const BLOCK: usize = 128;
const SCATTERED_GRAIN: usize = GRAIN / 8;

pub fn heads(store: &Store, ids: &Column) -> Result<Column> {
    let records = &store.records[..];
    map(ids, |id| records.get(id as usize).map_or(0, |record| record.head))
}

pub fn with_heads(
    device: &Device,
    store: &Store,
    census: &Census,
    heads: &[u32],
    from: u32,
) -> Result<Column> {
    let records = &store.records[..];
    let parts = census.stretches(heads, from as usize..records.len(), 4 * GRAIN);
    let heads_in = |ids: Range<usize>| records[ids].iter().map(|record| record.head);
    match *heads {
        [only] => Selection::of_parts(parts, |ids| mask_of(heads_in(ids).map(|head| head == only)))
            .positions(device),
        _ => {
            let is_wanted = |head| heads.binary_search(&head).is_ok();
            Selection::of_parts(parts, |ids| mask_of(heads_in(ids).map(is_wanted)))
                .positions(device)
        }
    }
}

pub fn arities(store: &Store, links: &Column, head: u32) -> Result<Column> {
    let records = &store.records[..];
    let link = |id: u32| records.get(id as usize).filter(|link| link.head == head);
    map(links, |id| link(id).map_or(NONE, |link| link.len))
}

/// Most links are pairs, so places are read two at a time, for one visit to each record.
pub fn children(
    store: &Store,
    links: &Column,
    head: u32,
    arity: u32,
    places: Range<u32>,
) -> Result<Vec<Column>> {
    let (records, pool) = (&store.records[..], store.words(Kind::Link));
    let (n, mut columns) = (links.len(), Vec::new());
    for place in (places.start..places.end.min(arity)).step_by(2) {
        let is_pair = place + 1 < arity;
        let start_of = move |id: u32| match records.get(id as usize) {
            Some(link) if link.head == head && link.len == arity => link.start + place,
            _ => NONE,
        };
        let (pair, ()) = produce(links.device(), &[links], [n, n], |inputs, [firsts, seconds]| {
            let part = parallel::part_len(n, SCATTERED_GRAIN);
            let parts =
                inputs[0].chunks(part).zip(firsts.chunks_mut(part).zip(seconds.chunks_mut(part)));
            parallel::for_each_in(parts, |(links, (firsts, seconds))| {
                let blocks = firsts.chunks_mut(BLOCK).zip(seconds.chunks_mut(BLOCK));
                for (links, (firsts, seconds)) in links.chunks(BLOCK).zip(blocks) {
                    links
                        .iter()
                        .for_each(|&id| prefetch(records.as_ptr().wrapping_add(id as usize)));
                    for (start, &link) in firsts.iter_mut().zip(links) {
                        *start = start_of(link);
                        prefetch(pool.as_ptr().wrapping_add(*start as usize));
                    }
                    for (first, second) in firsts.iter_mut().zip(seconds) {
                        [*first, *second] = match *first {
                            NONE => [NONE; 2],
                            at => [pool[at as usize], pool[at as usize + usize::from(is_pair)]],
                        };
                    }
                }
            });
            Ok(())
        })?;
        columns.extend(pair);
    }
    columns.truncate(places.len());
    Ok(columns)
}
