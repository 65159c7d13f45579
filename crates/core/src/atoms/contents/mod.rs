//! A whole table as flat arrays, which is what a snapshot holds.
//!
//! The arrays are the same on every backend. Files are `atomlane-formats`' business, and the checks
//! are here, since a backend trusts whatever it is given.

mod restore;

use bytemuck::{Pod, Zeroable};

use super::backend::{IdRows, Kind, Packed};
use super::limits::reserve;
pub use super::values::{KeyValues, VectorForm, Vectors};
use crate::{AtomTable, AtomType, Error, Result};

/// The most atoms in a run that is saved, and in one fetch. Threads share out whole runs.
const PIECE: usize = 1 << 15;

/// Atoms with consecutive ids, of one type and one length.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Run {
    /// One more than the type's position in [`Outline::types`], or 0 for ids that were removed.
    pub type_number: u32,
    /// The bytes of each name, or the arity of each link.
    pub len: u32,
    /// The number of ids.
    pub count: u32,
}

/// The large arrays of a table, all of 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Array {
    /// The names in the order of their ids, each padded with zeros to whole words.
    Names,
    /// The children of the links, in the order of their ids.
    Children,
    /// Where each id's incoming set starts, and where the last ends.
    Offsets,
    /// The incoming sets.
    Links,
}

/// All of a table but its large arrays.
#[derive(Default)]
pub struct Outline {
    /// The types that its atoms have.
    pub types: Vec<AtomType>,
    /// All ids from 0 on.
    pub runs: Vec<Run>,
    /// The values, by key.
    pub values: Vec<KeyValues>,
}

/// Where a table's large arrays come from. Each word is read once, by any thread.
pub trait Arrays: Sync {
    /// The words in one.
    fn len(&self, array: Array) -> usize;
    /// Fills `words` from the position `first` on.
    fn read(&self, array: Array, first: usize, words: &mut [u32]) -> Result<()>;
    /// Fails if what was read is not what was written.
    fn verify(&self) -> Result<()>;
}

/// The error for contents that no table has.
#[cold]
pub fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the snapshot is damaged: {fault}"))
}

#[doc(hidden)]
impl AtomTable {
    /// Copies all that it holds to the host. The arrays are in the order of [`Array`].
    pub fn contents(&self) -> Result<(Outline, [Vec<u32>; 4])> {
        let mut state = self.lock();
        let mut outline = Outline { values: state.values.export()?, ..Outline::default() };
        let [mut names, mut children, mut offsets, mut links] = [const { Vec::new() }; 4];
        let (end, mut numbers) = (state.backend.extent().atoms, vec![0; 1 << u16::BITS]);
        reserve(&mut offsets, end as usize + 1)?;
        offsets.push(0);
        for first in (0..end).step_by(PIECE) {
            let ids = Vec::from_iter(first..end.min(first + PIECE as u32));
            let Packed { records, words } = state.backend.fetch(&ids)?;
            for run in records.chunk_by(|a, b| (a.head, a.len) == (b.head, b.len)) {
                let (mut type_number, len, count) = (0, run[0].len, run.len() as u32);
                if let Some(kind) = run[0].kind() {
                    let number = &mut numbers[usize::from(run[0].type_code())];
                    if *number == 0 {
                        outline.types.push(AtomType::from_code(run[0].type_code()));
                        *number = outline.types.len() as u32;
                    }
                    type_number = *number;
                    let pool = if kind == Kind::Node { &mut names } else { &mut children };
                    reserve(pool, run.len() * run[0].words() as usize)?;
                    run.iter().for_each(|record| pool.extend_from_slice(record.content(&words)));
                }
                reserve(&mut outline.runs, 1)?;
                outline.runs.push(Run { type_number, len, count });
            }
            let ids = &self.device().upload(&ids)?;
            let sets = state.backend.incoming(IdRows { ids, width: 1 })?.download()?;
            offsets.extend(sets.offsets[1..].iter().map(|offset| offset + links.len() as u32));
            reserve(&mut links, sets.links.len())?;
            links.extend(sets.links);
        }
        Ok((outline, [names, children, offsets, links]))
    }
}
