//! Many nested atoms, gathered on the host to be added or looked up in one call.

use std::sync::atomic::{AtomicU32, Ordering};

use super::atom::canonical_name;
use super::backend::{Atoms, Kind, Packed};
use super::limits::{self, check_kind, reserve};
use crate::parallel::{self, Scatter};
use crate::{Atom, AtomId, AtomType, Error, Result};

/// Marks a child as a position in the batch and not an id in the table. Ids never have this bit.
const IN_BATCH: u32 = limits::MAX_ATOMS as u32;

/// Fewer ids than this are not worth a thread.
const GRAIN: usize = 1 << 11;

/// Atoms to add to a table, or to look up, all at once.
///
/// ```
/// # use atomlane_core::{AtomType, Batch};
/// let mut batch = Batch::new();
/// let oak = batch.node(AtomType::CONCEPT, "oak")?;
/// let tree = batch.node(AtomType::CONCEPT, "tree")?;
/// batch.link(AtomType::INHERITANCE, &[oak, tree])?;
/// # Ok::<(), atomlane_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Batch {
    /// Nodes, then links by their depth. Each level needs only the ids of those before it.
    levels: Vec<Level>,
    len: u32,
    serial: u32,
    largest_id: Option<u32>,
}

#[derive(Debug, Default)]
struct Level {
    atoms: Packed,
    positions: Vec<u32>,
    has_unordered: bool,
}

/// An atom in a [`Batch`], or, made from an [`AtomId`], one that is in the table already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtomRef {
    /// A position in the batch, or an id if `batch` is 0.
    index: u32,
    level: u32,
    batch: u32,
}

/// The ids of a [`Batch`]'s atoms.
#[derive(Clone, Debug)]
pub struct BatchIds {
    ids: Vec<AtomId>,
    batch: u32,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let serial = MADE.fetch_add(2, Ordering::Relaxed) | 1;
        Self { levels: Vec::new(), len: 0, serial, largest_id: None }
    }

    /// The number of its atoms, repeats included.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether it has no atoms.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Empties it and keeps its memory. Its earlier [`AtomRef`]s no longer belong to it.
    pub fn clear(&mut self) {
        for level in &mut self.levels {
            level.atoms.clear();
            level.positions.clear();
            level.has_unordered = false;
        }
        *self = Self { levels: std::mem::take(&mut self.levels), ..Self::new() };
    }

    /// Appends a node.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn node(&mut self, atom_type: AtomType, name: &str) -> Result<AtomRef> {
        let name = canonical_name(atom_type, name)?;
        self.level(0)?.push_node(atom_type.code(), name.as_bytes())?;
        Ok(self.count_in(0))
    }

    /// Appends a link.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn link(&mut self, atom_type: AtomType, children: &[AtomRef]) -> Result<AtomRef> {
        check_kind(atom_type, true)?;
        limits::check_arity(children.len())?;
        let (mut level, mut largest_id) = (1, self.largest_id);
        for child in children {
            match child.batch {
                0 if child.index >= IN_BATCH => return Err(Error::UnknownAtom { id: child.index }),
                0 => largest_id = largest_id.max(Some(child.index)),
                batch if batch == self.serial => level = level.max(child.level + 1),
                _ => {
                    return Err(Error::Invalid(
                        "a link's child belongs to another batch".to_owned(),
                    ));
                }
            }
        }
        // One more than an `Atom`'s depth, where an empty link counts as a leaf.
        if level as usize > limits::MAX_DEPTH + 1 {
            return Err(limits::too_deep());
        }
        self.largest_id = largest_id;
        let words = children
            .iter()
            .map(|child| if child.batch == 0 { child.index } else { child.index | IN_BATCH });
        self.level(level)?.push_link(atom_type.code(), words)?;
        self.levels[level as usize].has_unordered |= atom_type.is_unordered();
        Ok(self.count_in(level))
    }

    /// Appends an atom with all that it holds.
    pub fn atom(&mut self, atom: &Atom) -> Result<AtomRef> {
        if let Some(name) = atom.name() {
            return self.node(atom.atom_type(), name);
        }
        let mut children = Vec::with_capacity(atom.children().len());
        for child in atom.children() {
            children.push(self.atom(child)?);
        }
        self.link(atom.atom_type(), &children)
    }

    /// The atoms of a level, if there is room for one more.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn level(&mut self, level: u32) -> Result<&mut Packed> {
        limits::check_atoms(self.len() + 1)?;
        if self.levels.len() <= level as usize {
            self.levels.resize_with(level as usize + 1, Level::default);
        }
        let Level { atoms, positions, .. } = &mut self.levels[level as usize];
        reserve(positions, 1).map(|()| atoms)
    }

    /// Gives a position to the atom that was just appended to a level.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn count_in(&mut self, level: u32) -> AtomRef {
        let index = self.len;
        self.levels[level as usize].positions.push(index);
        self.len += 1;
        AtomRef { index, level, batch: self.serial }
    }

    /// The largest id that it names, which the table must have given.
    pub(super) fn largest_id(&self) -> Option<u32> {
        self.largest_id
    }

    /// The ids in the table that its links hold.
    pub(super) fn ids(&self) -> impl Iterator<Item = AtomId> {
        let children = self.levels.iter().skip(1).flat_map(|level| &level.atoms.words);
        children.filter(|&word| word & IN_BATCH == 0).map(|&id| AtomId(id))
    }

    /// Gives each level to `identify`, with its children turned into ids.
    pub(crate) fn resolve(
        &self,
        mut identify: impl FnMut(Atoms) -> Result<Vec<u32>>,
    ) -> Result<BatchIds> {
        // With few cores, the others are busy making the next batches.
        let grain = if parallel::has_many_threads() { GRAIN } else { usize::MAX };
        let (mut ids, mut children) = (Vec::new(), Vec::new());
        reserve(&mut ids, self.len())?;
        ids.resize(self.len(), AtomId::NONE);
        for (depth, Level { atoms, positions, has_unordered }) in self.levels.iter().enumerate() {
            if positions.is_empty() {
                continue;
            }
            let mut found = if depth == 0 {
                identify(atoms.as_atoms(Kind::Node))?
            } else {
                let id_of = |word: u32| {
                    if word & IN_BATCH == 0 { word } else { ids[(word ^ IN_BATCH) as usize].0 }
                };
                let more = atoms.words.len().saturating_sub(children.len());
                reserve(&mut children, more)?;
                children.resize(atoms.words.len(), 0);
                parallel::for_each_part(&mut children, grain, |first, part| {
                    part.iter_mut()
                        .zip(&atoms.words[first..])
                        .for_each(|(to, &word)| *to = id_of(word));
                });
                let links = if *has_unordered { &atoms.records[..] } else { &[] };
                for link in
                    links.iter().filter(|link| AtomType::from_code(link.type_code()).is_unordered())
                {
                    children[link.start as usize..][..link.len as usize].sort_unstable();
                }
                identify(Atoms { words: &children, ..atoms.as_atoms(Kind::Link) })?
            };
            let all = Scatter::new(&mut ids);
            parallel::for_each_part(&mut found, grain, |first, part| {
                for (&position, &id) in positions[first..].iter().zip(&*part) {
                    // SAFETY: each atom of the batch has a position of its own.
                    unsafe { all.put(position as usize, AtomId(id)) };
                }
            });
        }
        Ok(BatchIds { ids, batch: self.serial })
    }
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

impl From<AtomId> for AtomRef {
    fn from(id: AtomId) -> Self {
        Self { index: id.0, level: 0, batch: 0 }
    }
}

impl BatchIds {
    /// The id of one atom, unless it was looked up and not found, or belongs to another batch.
    pub fn get(&self, atom: AtomRef) -> Option<AtomId> {
        match atom.batch {
            0 => AtomId::found(atom.index),
            batch if batch == self.batch => AtomId::found(self.ids.get(atom.index as usize)?.0),
            _ => None,
        }
    }

    /// All ids, in the order in which their atoms were appended. One not found is [`AtomId::NONE`].
    pub fn as_slice(&self) -> &[AtomId] {
        &self.ids
    }
}
