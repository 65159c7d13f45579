//! Atoms as they come back from a table.

use hashbrown::HashMap;

use super::backend::{AtomTableBackend, Packed, Record};
use super::limits;
use crate::{Atom, AtomId, AtomType, Result};

/// Atoms read from an [`AtomTable`](crate::AtomTable), one level deep.
#[derive(Clone, Debug, Default)]
pub struct Fetched(Packed);

/// One atom of a [`Fetched`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredAtom<'a> {
    /// A node's type and name.
    Node(AtomType, &'a str),
    /// A link's type and children.
    Link(AtomType, &'a [AtomId]),
}

impl Fetched {
    pub(super) fn read(table: &mut dyn AtomTableBackend, ids: &[AtomId]) -> Result<Self> {
        if ids.is_empty() {
            Ok(Self::default())
        } else {
            table.fetch(bytemuck::cast_slice(ids)).map(Self)
        }
    }

    /// Its atoms where `is_own` is true, and the others' between them.
    pub(super) fn interleaved(
        self,
        other: Self,
        is_own: impl Iterator<Item = bool>,
    ) -> Result<Self> {
        let Self(Packed { records, mut words }) = self;
        limits::check_words(words.len() + other.0.words.len())?;
        let moved = |record: Record| Record { start: record.start + words.len() as u32, ..record };
        let (mut own, mut others) = (records.into_iter(), other.0.records.into_iter().map(moved));
        let records = is_own.filter_map(|is_own| if is_own { own.next() } else { others.next() });
        let records = records.collect();
        words.extend(other.0.words);
        Ok(Self(Packed { records, words }))
    }

    /// The number of atoms.
    pub fn len(&self) -> usize {
        self.0.records.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.records.is_empty()
    }

    /// The atom for the id at `index`.
    pub fn get(&self, index: usize) -> Option<StoredAtom<'_>> {
        self.0.records.get(index).map(|record| self.unpack(record))
    }

    /// The atoms, in the order of their ids in the request.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = StoredAtom<'_>> {
        self.0.records.iter().map(|record| self.unpack(record))
    }

    fn unpack(&self, record: &Record) -> StoredAtom<'_> {
        let (atom_type, words) = (AtomType::from_code(record.type_code()), &self.0.words);
        if atom_type.is_link() {
            return StoredAtom::Link(atom_type, bytemuck::cast_slice(record.content(words)));
        }
        StoredAtom::Node(
            atom_type,
            str::from_utf8(record.name(words)).expect("names are stored from strings"),
        )
    }
}

/// Reads whole atoms, with one fetch for each level.
pub(crate) fn read_trees(table: &mut dyn AtomTableBackend, ids: &[AtomId]) -> Result<Vec<Atom>> {
    let mut levels = Vec::new();
    let mut found = HashMap::new();
    let mut wanted = ids.to_vec();
    loop {
        wanted.retain(|&id| !found.contains_key(&id));
        wanted.sort_unstable();
        wanted.dedup();
        if wanted.is_empty() {
            break;
        }
        if levels.len() > limits::MAX_DEPTH {
            return Err(limits::too_deep());
        }
        found.extend(wanted.iter().enumerate().map(|(index, &id)| (id, (levels.len(), index))));
        let level = Fetched::read(table, &std::mem::take(&mut wanted))?;
        for atom in level.iter() {
            if let StoredAtom::Link(_, children) = atom {
                wanted.extend_from_slice(children);
            }
        }
        levels.push(level);
    }

    // A link's id is above its children's, so in this order they are always built before it.
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_unstable();
    let mut trees: HashMap<AtomId, Atom> = HashMap::with_capacity(found.len());
    for (id, (level, index)) in found {
        let tree = match levels[level].unpack(&levels[level].0.records[index]) {
            StoredAtom::Node(atom_type, name) => Atom::node(atom_type, name),
            StoredAtom::Link(atom_type, children) => {
                Atom::link(atom_type, children.iter().map(|child| trees[child].clone()))
            }
        };
        trees.insert(id, tree?);
    }
    Ok(ids.iter().map(|id| trees[id].clone()).collect())
}
