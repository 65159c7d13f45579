//! Atoms and their values as a script sees them.

use std::collections::BTreeSet;

use atomlane_atomese::read::{Data, Writing};
use atomlane_atomese::roles::{Role, Stored};
use atomlane_core::scopes::{canonical, has_scope, parts};
use atomlane_core::{Atom, AtomId, AtomTable, Batch, Result, Transaction};
use hashbrown::{HashMap, HashSet};

use super::item::Item;
use super::made::Made;
use super::provisional::Provisional;
use super::streams::Streams;
use super::writings::Outcome;

/// The table's values, under those that a table cannot hold, such as device vectors.
pub(super) struct Values {
    pub table: AtomTable,
    /// On a GPU a lookup waits for the jobs before it, so each atom is looked up only once.
    ids: HashMap<Atom, AtomId>,
    held: HashMap<(AtomId, Atom), Item>,
    /// The first spelling of each key that has a scope in it, by its canonical form.
    keys: HashMap<Atom, Atom>,
    has_read_keys: bool,
    pub provisional: Provisional,
    pub made: Made,
}

impl Values {
    pub fn new(table: AtomTable) -> Self {
        let (ids, held, keys, has_read_keys, provisional) = Default::default();
        Self { table, ids, held, keys, has_read_keys, provisional, made: Made::new() }
    }

    pub fn get(&mut self, atom: Atom, key: Atom) -> Result<Item> {
        let key = self.key(key)?;
        let Some(id) = self.id(&atom)? else { return Ok(Item::Missing(atom, key)) };
        if let Some(item) = self.held.get(&(id, key.clone())) {
            return Ok(item.clone());
        }
        Ok(self.table.value(id, &key)?.map_or(Item::Missing(atom, key), Item::Value))
    }

    /// Stores the atom, and sets or erases its value.
    pub fn set(&mut self, atom: &Atom, key: Atom, item: Option<Item>) -> Result<()> {
        let (Some(id), key) = (self.add(atom)?, self.key(key)?) else { return Ok(()) };
        self.provisional.assert_values(&[id], &key);
        match item {
            Some(Item::Value(value)) => self.table.set_value(id, &key, value)?,
            None => self.table.remove_value(id, &key)?,
            Some(item) => {
                self.held.insert((id, key), item);
                return Ok(());
            }
        }
        self.held.remove(&(id, key));
        Ok(())
    }

    /// Runs `fill` with a function that moves data into the table. All of it is stored, or none.
    pub fn load<T>(
        &mut self,
        fill: impl FnOnce(&mut dyn FnMut(&mut Data) -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        self.store_made()?;
        let (table, mut overwritten) = (self.table.clone(), Vec::new());
        let (filled, outcome) = table.transaction(|change| {
            let mut writings = Vec::new();
            let filled = fill(&mut |data| {
                writings.extend(data.take_writings());
                self.store(data, change, &mut overwritten)
            })?;
            if writings.is_empty() {
                return Ok((filled, Outcome::default()));
            }
            let outcome = Outcome::of(writings, change)?;
            self.store(&mut outcome.data()?, change, &mut overwritten)?;
            Ok((filled, outcome))
        })?;
        overwritten.iter().for_each(|address| drop(self.held.remove(address)));
        // A removal cannot be undone, so it comes last.
        if !outcome.replaced.is_empty() {
            self.forget(&table.remove_recursively(&outcome.replaced)?);
        }
        if outcome.revives {
            table
                .transaction(|change| self.store(&mut outcome.data()?, change, &mut Vec::new()))?;
        }
        Ok(filled)
    }

    /// Stores some atoms in order, as a file would.
    pub fn write(&mut self, writings: impl IntoIterator<Item = Writing>) -> Result<()> {
        self.load(|store| store(&mut Data::of(writings)))
    }

    /// Empties data into the table, and notes the held values that it replaces.
    fn store(
        &mut self,
        data: &mut Data,
        change: &mut Transaction,
        overwritten: &mut Vec<(AtomId, Atom)>,
    ) -> Result<()> {
        let ids = change.add_batch(&data.batch)?;
        self.provisional.assert(ids.as_slice());
        for (atom, written, value) in data.values.drain(..) {
            let id = ids.get(atom).expect("every atom of a batch that was added has an id");
            let merged = self.key_in(change, written.clone())?;
            let key = if data.is_literal { written } else { merged };
            match value {
                Some(value) => change.set_value(id, &key, value)?,
                None => change.remove_value(id, &key)?,
            }
            self.provisional.assert_values(&[id], &key);
            let address = (id, key);
            overwritten.extend(self.held.contains_key(&address).then_some(address));
        }
        data.batch.clear();
        Ok(())
    }

    /// Removes some atoms, and keeps their children. If other links hold one, they go too, or else
    /// it stays.
    pub fn delete(&mut self, mut ids: Vec<AtomId>, is_recursive: bool) -> Result<()> {
        ids.retain(|&id| id != AtomId::NONE);
        ids.sort_unstable();
        ids.dedup();
        if ids.is_empty() {
            return Ok(());
        }
        if is_recursive {
            ids = self.table.remove_recursively(&ids)?;
        } else {
            // A link's id is above its children's, so its fate is known before theirs.
            let (holders, mut doomed) = (self.table.incoming_many(&ids)?, HashSet::new());
            for (at, &id) in ids.iter().enumerate().rev() {
                let is_free =
                    holders.get(at).into_iter().flatten().all(|link| doomed.contains(link));
                doomed.extend(is_free.then_some(id));
            }
            ids.retain(|id| doomed.contains(id));
            self.table.remove(&ids)?;
        }
        self.forget(&ids);
        Ok(())
    }

    /// Drops what is held for some atoms that have been removed, which are sorted.
    pub fn forget(&mut self, removed: &[AtomId]) {
        self.held.retain(|(id, _), _| removed.binary_search(id).is_err());
    }

    /// The id that the next new atom will get.
    pub fn end(&self) -> Result<u32> {
        self.table.transaction(|change| Ok(change.end()))
    }

    /// A key as it was first spelt.
    pub fn key(&mut self, key: Atom) -> Result<Atom> {
        if key.children().is_empty() {
            return Ok(key);
        }
        self.table.clone().transaction(|change| self.key_in(change, key))
    }

    fn key_in(&mut self, change: &Transaction, key: Atom) -> Result<Atom> {
        if key.children().is_empty() || !has_scope(&key) {
            return Ok(key);
        }
        // A snapshot may have given the table its first contents.
        if !self.has_read_keys && change.end() > 0 {
            for own in BTreeSet::from_iter(change.keys().filter(|own| has_scope(own))) {
                self.keys.insert(canonical(own)?, own.clone());
            }
            self.has_read_keys = true;
        }
        Ok(self.keys.entry(canonical(&key)?).or_insert(key).clone())
    }

    /// Some atoms, with their scopes spelt as the table has them.
    pub fn respelt(&self, mut atoms: Vec<Atom>) -> Result<Vec<Atom>> {
        if atoms.iter().any(has_scope) {
            self.table.transaction(|change| change.respell(&mut atoms))?;
        }
        Ok(atoms)
    }

    /// The id of each atom that is stored.
    pub fn find(&mut self, atoms: Vec<Atom>) -> Result<Vec<Option<AtomId>>> {
        self.store_made()?;
        let mut batch = Batch::new();
        let wanted =
            self.respelt(atoms)?.iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?;
        let ids = self.table.find_batch(&batch)?;
        Ok(wanted.into_iter().map(|atom| ids.get(atom)).collect())
    }

    /// The atoms that have a value under a key that the table cannot hold.
    pub fn holders_under(&self, key: &Atom) -> Vec<u32> {
        self.held.keys().filter(|(_, held_key)| held_key == key).map(|(id, _)| id.0).collect()
    }

    /// Each atom and key that has a value which the table cannot hold.
    pub fn held_places(&self) -> impl Iterator<Item = &(AtomId, Atom)> {
        self.held.keys().filter(|(id, _)| self.table.contains(*id))
    }

    /// Lets the table's own value show.
    pub fn release(&mut self, id: AtomId, key: Atom) {
        self.held.remove(&(id, key));
    }

    /// Gives the table a copy of what is held under some keys, as it is now.
    pub fn save_held(
        &self,
        streams: &mut Streams,
        is_wanted: impl Fn(&Atom) -> bool,
    ) -> Result<()> {
        let mut wanted =
            self.held.iter().filter(|((id, key), _)| is_wanted(key) && self.table.contains(*id));
        wanted.try_for_each(|((id, key), item)| {
            self.table.set_value(*id, key, streams.look(item.clone())?.into_value())
        })
    }

    /// The keys under which an atom has a value that the table cannot hold.
    pub fn held_keys(&self, holder: AtomId) -> impl Iterator<Item = Atom> {
        self.held.keys().filter(move |(id, _)| *id == holder).map(|(_, key)| key.clone())
    }

    pub fn known_id(&self, atom: &Atom) -> Option<AtomId> {
        self.ids.get(atom).copied().filter(|&id| self.table.contains(id))
    }

    /// As `known_id`, once the waiting atoms that could affect this one are stored.
    fn current_id(&mut self, atom: &Atom) -> Result<Option<AtomId>> {
        let known = self.known_id(atom);
        if !self.made.may_affect(known.is_some()) {
            return Ok(known);
        }
        self.store_made().map(|()| self.known_id(atom))
    }

    fn id(&mut self, atom: &Atom) -> Result<Option<AtomId>> {
        if let Some(known) = self.current_id(atom)? {
            return Ok(Some(known));
        }
        let found = self.find(vec![atom.clone()])?[0];
        self.ids.extend(found.map(|id| (atom.clone(), id)));
        Ok(found)
    }

    /// An atom that holds two `State`s of one key is gone as soon as it is stored.
    fn add(&mut self, atom: &Atom) -> Result<Option<AtomId>> {
        if let Some(known) = self.current_id(atom)? {
            return Ok(Some(known));
        }
        if parts(atom).any(|part| Role::of(part.atom_type()).stored != Stored::Data) {
            self.write([Writing::of(atom.clone())])?;
            return self.id(atom);
        }
        let id = self.table.add(atom)?;
        self.ids.insert(atom.clone(), id);
        Ok(Some(id))
    }
}
