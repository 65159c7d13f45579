//! Columns read out of the records.

use std::ops::Range;

use atomlane_core::table_backend::{Column, Kind, NONE};
use atomlane_core::{Device, Result};

use super::census::Census;
use super::store::Store;
use crate::columns::{GRAIN, Selection, map};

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
    let parts = census.stretches(heads, from as usize..records.len(), GRAIN);
    let heads_in = |ids: Range<usize>| records[ids].iter().map(|record| record.head);
    match *heads {
        [only] => Selection::count(parts, |ids| heads_in(ids).map(move |head| head == only))
            .positions(device),
        _ => {
            let is_wanted = |head| heads.binary_search(&head).is_ok();
            Selection::count(parts, |ids| heads_in(ids).map(is_wanted)).positions(device)
        }
    }
}

pub fn children(
    store: &Store,
    links: &Column,
    head: u32,
    arity: u32,
    position: u32,
) -> Result<Column> {
    let (records, pool) = (&store.records[..], store.words(Kind::Link));
    map(links, |id| match records.get(id as usize) {
        Some(link) if link.head == head && link.len == arity => {
            pool[(link.start + position) as usize]
        }
        _ => NONE,
    })
}
