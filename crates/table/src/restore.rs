//! Filling a table from whole arrays. The incoming index is left behind: a GPU builds it sooner
//! than it could be sent.

use atomlane_core::table_backend::{Atoms, Kind, Layout, Record, TableArrays};
use atomlane_core::{Result, limits};
use bytemuck::Pod;

use crate::intern::Interner;
use crate::primitives::Primitives;
use crate::storage::{Storage, grow};

fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let mut zeros = Vec::new();
    limits::reserve(&mut zeros, len)?;
    zeros.resize(len, T::zeroed());
    Ok(zeros)
}

/// Gives the storage, and has an empty interner take its hashes.
pub fn restore(
    on: &Primitives,
    interner: &mut Interner,
    layout: &Layout,
    fill: &dyn Fn(TableArrays) -> Result<()>,
) -> Result<Storage> {
    let (extent, mut storage) = (layout.extent, Storage::new(on)?);
    let all_words = extent.name_words as usize + extent.child_words as usize;
    limits::check_words(all_words)?;
    let (mut records, mut words) = (zeros::<Record>(extent.atoms as usize)?, zeros(all_words)?);
    let (names, children) = words.split_at_mut(extent.name_words as usize);
    let (offsets, links) = (&mut zeros(records.len() + 1)?, &mut zeros(layout.pairs)?);
    fill(TableArrays { records: &mut records, names, children, offsets, links })?;
    if records.is_empty() {
        return Ok(storage);
    }
    for (kind, words) in [(Kind::Node, names), (Kind::Link, children)] {
        let pool = storage.pool_mut(kind).0;
        grow(pool, 0, words.len())?;
        pool.slice(..words.len())?.write(words)?;
    }
    (storage.records, storage.extent) = (on.device().upload(&records)?, extent);

    // With the pools end to end, atoms of both kinds are hashed as one batch.
    let mut removed = Vec::new();
    for (record, id) in records.iter_mut().zip(0u32..) {
        match record.kind() {
            Some(Kind::Link) => {
                record.start += extent.name_words;
                storage.widest_link = storage.widest_link.max(record.len as usize);
            }
            Some(Kind::Node) => {}
            None => removed.push(id),
        }
    }
    let atoms = Atoms { kind: Kind::Link, records: &records, words: &words };
    let (hashes, removed) = (interner.upload(on, atoms)?.hashes, on.device().upload(&removed)?);
    let args = (&storage.records, &hashes, &removed, storage.atoms(), removed.len());
    // SAFETY: the kernel writes only to the atoms that there are, each of which has a hash.
    unsafe { on.each("erase_atoms", removed.len(), args) }?;
    interner.hashes = hashes;
    interner.invalidate();
    Ok(storage)
}
