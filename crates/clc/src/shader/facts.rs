//! What lowering learns about a kernel, and needed to know sooner.
//!
//! Lowering starts from the best case, notes each thing that proves it wrong, and runs again until
//! it learns nothing. So one walk of the tree is both the analysis and the translation.

use std::collections::BTreeSet;
use std::hash::Hash;

use atomlane_core::Scalar;
use hashbrown::{HashMap, HashSet};

use crate::tree::{Space, StaticId};

/// One place that a function is inlined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance(usize);

/// A variable of one instance of a function.
pub type Register = (Instance, usize);

/// An argument's memory, or a variable in memory. Numbers start at 1, so that null has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegionId(pub u32);

/// The regions that a pointer may lead into.
pub type Targets = BTreeSet<RegionId>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Param(usize),
    /// Of the user's program, or of the library for a type.
    Static(Option<Scalar>, StaticId),
    Variable(Register),
}

#[derive(Clone)]
pub struct Region {
    pub owner: Owner,
    pub space: Space,
    pub name: String,
    /// Its size, unless that comes with the launch.
    pub bytes: Option<usize>,
    /// The size of its elements, which messages count in.
    pub stride: usize,
    /// What it holds, if it is a constant.
    pub contents: Option<Vec<u8>>,
    pub usage: Usage,
}

/// How a region is accessed, which decides the type that it is declared with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// The most bytes that are accessed at once, and are aligned to their number.
    pub widest: usize,
    /// The fewest such bytes that are stored.
    pub narrowest_store: Option<usize>,
    /// The size of its widest atomic access, or 0.
    pub atomic: usize,
}

#[derive(Default)]
pub struct Facts {
    /// Whether anything was learned in this run.
    pub has_changed: bool,
    instances: HashMap<(Option<Instance>, usize), Instance>,
    regions: Vec<Region>,
    region_ids: HashMap<Owner, RegionId>,
    /// The variables that are read where no one expression is known to be their value.
    stored: HashSet<Register>,
    targets: HashMap<Register, Targets>,
    /// Where the pointers lead that were put in memory or made integers.
    exposed: Targets,
    /// The size of all private regions.
    pub private_bytes: usize,
    /// The size of the uniform buffer.
    pub uniform_bytes: usize,
}

impl Facts {
    /// The instance that a node of the tree makes, within another.
    pub fn instance<T>(&mut self, outer: Option<Instance>, site: &T) -> Instance {
        let next = Instance(self.instances.len());
        *self.instances.entry((outer, std::ptr::from_ref(site).addr())).or_insert(next)
    }

    pub fn find_region(&self, owner: Owner) -> Option<RegionId> {
        self.region_ids.get(&owner).copied()
    }

    pub fn add_region(&mut self, region: Region) -> RegionId {
        *self.region_ids.entry(region.owner).or_insert_with(|| {
            self.private_bytes +=
                region.bytes.filter(|_| region.space == Space::Private).unwrap_or(0);
            self.regions.push(region);
            RegionId(self.regions.len() as u32)
        })
    }

    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.0 as usize - 1]
    }

    pub fn region_mut(&mut self, id: RegionId) -> &mut Region {
        &mut self.regions[id.0 as usize - 1]
    }

    pub fn note_usage(&mut self, id: RegionId, more: Usage) {
        let old = self.region(id).usage;
        let new = Usage {
            widest: old.widest.max(more.widest),
            narrowest_store: old.narrowest_store.into_iter().chain(more.narrowest_store).min(),
            atomic: old.atomic.max(more.atomic),
        };
        self.region_mut(id).usage = new;
        self.has_changed |= new != old;
    }

    pub fn is_stored(&self, register: Register) -> bool {
        self.stored.contains(&register)
    }

    pub fn note_stored(&mut self, register: Register) {
        self.has_changed |= self.stored.insert(register);
    }

    pub fn targets(&self, register: Register) -> Targets {
        self.targets.get(&register).cloned().unwrap_or_default()
    }

    pub fn note_targets(&mut self, register: Register, more: &Targets) {
        if !more.is_empty() {
            self.has_changed |= grow(self.targets.entry(register).or_default(), more);
        }
    }

    /// Where a pointer may lead that comes from memory or from an integer.
    pub fn exposed(&self, space: Space) -> Targets {
        let fits = |id: &RegionId| space == Space::Private || self.region(*id).space == space;
        self.exposed.iter().copied().filter(fits).collect()
    }

    pub fn note_exposed(&mut self, more: &Targets) {
        self.has_changed |= grow(&mut self.exposed, more);
    }
}

fn grow(targets: &mut Targets, more: &Targets) -> bool {
    let before = targets.len();
    targets.extend(more);
    targets.len() > before
}
