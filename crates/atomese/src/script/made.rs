//! Atoms that are made one at a time, and wait on the host until the table is needed.

use atomlane_core::scopes::canonical;
use atomlane_core::{Atom, AtomType, Result, Value};
use hashbrown::HashMap;

use super::values::Values;
use super::writings::unique_links;
use crate::expr::{Expr, Size};
use crate::read::{Collector, Data, Writing};

/// Enough to hide a GPU's cost for each call.
const MOST_ATOMS: usize = 1 << 15;
const MOST_BYTES: usize = 16 << 20;

pub(super) struct Made {
    plain: Collector<'static>,
    /// Scopes, `State`s and what holds them.
    special: Vec<Writing>,
    /// The first spelling of each of those scopes, by its canonical form.
    scopes: HashMap<Atom, Atom>,
    bytes: usize,
}

impl Made {
    pub fn new() -> Box<Self> {
        let plain = Collector::new(Data::default());
        Box::new(Self { plain, special: Vec::new(), scopes: HashMap::new(), bytes: 0 })
    }

    fn len(&self) -> usize {
        self.plain.data.batch.len() + self.plain.data.values.len() + self.special.len()
    }

    /// Whether storing them could change an atom's values. Only atoms of unknown id have any here.
    pub fn may_affect(&self, has_known_id: bool) -> bool {
        !self.special.is_empty() || !has_known_id && !self.plain.data.values.is_empty()
    }
}

impl Values {
    /// Stores an atom, sooner or later. What is wrong with it is an error now.
    pub fn make(&mut self, tree: &Expr) -> Result<()> {
        let Some(atom) = tree.atom() else { return Ok(()) };
        if !tree.is_special() {
            self.made.plain.shared_tree(tree)?;
        } else if unique_links(atom)?.iter().all(|link| link.atom_type() == AtomType::STATE) {
            self.made.special.push(Writing::of(atom.clone()));
        } else {
            // Only the table can tell whether a name has another definition.
            return self.write([Writing::of(atom.clone())]);
        }
        self.count_made(atom.name().map_or(size_of_val(atom.children()), str::len))
    }

    /// As [`make`](Self::make), for a plain atom of unknown id, with a value.
    pub fn make_with_value(&mut self, tree: &Expr, key: Atom, value: Value) -> Result<()> {
        let (atom, size) = (self.made.plain.shared_tree(tree)?, Size::of_value(&value));
        self.made.plain.data.values.push((atom, key, Some(value)));
        self.count_made(size.bytes)
    }

    /// The spelling that a scope has, or will have once the waiting atoms are stored.
    pub fn first_spelling(&mut self, scope: &Atom) -> Result<Atom> {
        let stored = self.respelt(vec![scope.clone()])?.remove(0);
        Ok(self.made.scopes.entry(canonical(scope)?).or_insert(stored).clone())
    }

    fn count_made(&mut self, bytes: usize) -> Result<()> {
        self.made.bytes += bytes;
        let is_full = self.made.len() >= MOST_ATOMS || self.made.bytes >= MOST_BYTES;
        if is_full { self.store_made() } else { Ok(()) }
    }

    /// Moves the waiting atoms into the table.
    pub fn store_made(&mut self) -> Result<()> {
        if self.made.len() == 0 {
            return Ok(());
        }
        let Made { mut plain, special, .. } = *std::mem::replace(&mut self.made, Made::new());
        self.load(|store| {
            store(&mut plain.data)?;
            store(&mut Data::of(special))
        })
    }
}
