//! Atoms that are made one at a time, and wait on the host until the table is needed.

use std::sync::atomic::{AtomicU64, Ordering};

use atomlane_atomese::expr::Size;
use atomlane_atomese::read::{Data, Writing};
use atomlane_core::scopes::canonical;
use atomlane_core::{Atom, AtomRef, AtomType, Result, Value};
use hashbrown::HashMap;

use super::datum::Datum;
use super::values::Values;
use super::writings::unique_links;

/// Enough to hide a GPU's cost for each call.
const MOST_ATOMS: usize = 1 << 15;
const MOST_BYTES: usize = 16 << 20;

pub(super) struct Made {
    /// It tells this batch from all others.
    serial: u64,
    plain: Data,
    /// Scopes, `State`s and what holds them.
    special: Vec<Writing>,
    /// The first spelling of each of those scopes, by its canonical form.
    scopes: HashMap<Atom, Atom>,
    bytes: usize,
}

impl Made {
    pub fn new() -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (plain, special, scopes, bytes) = Default::default();
        Self { serial: SERIALS.fetch_add(1, Ordering::Relaxed), plain, special, scopes, bytes }
    }

    fn len(&self) -> usize {
        self.plain.batch.len() + self.plain.values.len() + self.special.len()
    }

    /// Whether storing them could change an atom's values. Only atoms of unknown id have any here.
    pub fn may_affect(&self, has_known_id: bool) -> bool {
        !self.special.is_empty() || !has_known_id && !self.plain.values.is_empty()
    }

    /// A plain atom's place in the batch, which it joins if it has none.
    fn place_of(&mut self, datum: &Datum) -> Result<AtomRef> {
        let mut latest = datum.0.batched.lock();
        if let Some((_, place)) = latest.filter(|(serial, _)| *serial == self.serial) {
            return Ok(place);
        }
        let atom = datum.atom().expect("what is plain is an atom");
        self.bytes += atom.unpacked_bytes();
        Ok(latest.insert((self.serial, self.plain.batch.atom(atom)?)).1)
    }
}

impl Values {
    /// Stores an atom, sooner or later. What is wrong with it is an error now.
    pub fn make(&mut self, datum: &Datum) -> Result<()> {
        let Some(atom) = datum.atom() else { return Ok(()) };
        if datum.is_plain() {
            self.made.place_of(datum)?;
        } else if unique_links(atom)?.iter().all(|link| link.atom_type() == AtomType::STATE) {
            self.made.bytes += atom.unpacked_bytes();
            self.made.special.push(Writing::of(atom.clone()));
        } else {
            // Only the table can tell whether a name has another definition.
            return self.write([Writing::of(atom.clone())]);
        }
        self.store_made_if_full()
    }

    /// As [`make`](Self::make), for a plain link, with no walk over the children that are waiting.
    pub fn make_link(&mut self, link: AtomType, children: &[Datum]) -> Result<Datum> {
        let atom = Atom::link(link, children.iter().filter_map(Datum::atom).cloned())?;
        let places = children.iter().map(|child| self.made.place_of(child));
        let places = places.collect::<Result<Vec<_>>>()?;
        let (datum, place) = (Datum::plain(atom), self.made.plain.batch.link(link, &places)?);
        *datum.0.batched.lock() = Some((self.made.serial, place));
        self.made.bytes += size_of_val(&places[..]);
        self.store_made_if_full().map(|()| datum)
    }

    /// As [`make`](Self::make), for a plain atom of unknown id, with a value.
    pub fn make_with_value(&mut self, atom: &Datum, key: Atom, value: Value) -> Result<()> {
        let place = self.made.place_of(atom)?;
        self.made.bytes += Size::of_value(&value).bytes;
        self.made.plain.values.push((place, key, Some(value)));
        self.store_made_if_full()
    }

    /// The spelling that a scope has, or will have once the waiting atoms are stored.
    pub fn first_spelling(&mut self, scope: &Atom) -> Result<Atom> {
        let stored = self.respelt(vec![scope.clone()])?.remove(0);
        Ok(self.made.scopes.entry(canonical(scope)?).or_insert(stored).clone())
    }

    fn store_made_if_full(&mut self) -> Result<()> {
        let is_full = self.made.len() >= MOST_ATOMS || self.made.bytes >= MOST_BYTES;
        if is_full { self.store_made() } else { Ok(()) }
    }

    /// Moves the waiting atoms into the table.
    pub fn store_made(&mut self) -> Result<()> {
        if self.made.len() == 0 {
            return Ok(());
        }
        let Made { mut plain, special, .. } = std::mem::replace(&mut self.made, Made::new());
        self.load(|store| {
            store(&mut plain)?;
            store(&mut Data::of(special))
        })
    }
}
