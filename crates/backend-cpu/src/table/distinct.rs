//! Interning links that all differ. None can be another's repeat, so the new ones are only appended.

use atomlane_core::Result;
use atomlane_core::table_backend::{Atoms, Kind, Record};

use super::lookup::{GRAIN, GROUP, Lookup, NOT_FOUND};
use super::store::Store;
use crate::parallel;

/// Writes the id of each row's link. Unless the head `is_used` already, none is looked up.
pub fn intern(
    lookup: &mut Lookup,
    store: &mut Store,
    head: u32,
    is_used: bool,
    children: &[&[u32]],
    ids: &mut [u32],
) -> Result<()> {
    let (width, part) = (children.len(), parallel::part_len(ids.len(), GRAIN));
    let record = |row: usize| Record { head, start: (row * width) as u32, len: width as u32 };
    let records = Vec::from_iter((0..GROUP).map(record));
    let transpose = |first: usize, words: &mut [u32]| {
        for (place, column) in children.iter().enumerate() {
            words
                .chunks_exact_mut(width)
                .zip(&column[first..])
                .for_each(|(row, &id)| row[place] = id);
        }
    };

    let sizes = parallel::map(ids.chunks_mut(part).zip((0..).step_by(part)), |(ids, first)| {
        let mut words = vec![0; GROUP * width];
        ids.fill(NOT_FOUND);
        for (ids, first) in ids.chunks_mut(GROUP).zip((first..).step_by(GROUP)).filter(|_| is_used)
        {
            transpose(first, &mut words);
            lookup.find(
                store,
                Atoms { kind: Kind::Link, records: &records[..ids.len()], words: &words },
                ids,
            );
        }
        let missing = ids.iter().filter(|&&id| id == NOT_FOUND).count();
        (missing, missing * width)
    });
    let sizes = Vec::from_iter(sizes);
    let missing = sizes.iter().map(|(atoms, _)| atoms).sum();
    store.reserve(Kind::Link, missing, missing * width)?;
    lookup.defer(store, head);

    let parts = ids.chunks_mut(part).zip((0..).step_by(part));
    parallel::for_each_in(
        parts.zip(store.append_in_parts(Kind::Link, &sizes)),
        |((ids, first), mut room)| {
            let mut words = vec![0; GROUP * width];
            for (ids, first) in ids.chunks_mut(GROUP).zip((first..).step_by(GROUP)) {
                transpose(first, &mut words);
                for (id, row) in ids
                    .iter_mut()
                    .zip(words.chunks_exact(width))
                    .filter(|(id, _)| **id == NOT_FOUND)
                {
                    *id = room.push(record(0), row);
                }
            }
        },
    );
    Ok(())
}
