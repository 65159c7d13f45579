//! Atoms' values as a script sees them.

use atomlane_core::{Atom, AtomId, AtomTable, Result};
use hashbrown::HashMap;

use super::item::Item;
use super::streams::Streams;
use crate::read::Data;

/// The table's values, under those that a table cannot hold, such as device vectors.
pub(super) struct Values {
    pub table: AtomTable,
    /// On a GPU a lookup waits for the jobs before it, so each atom is looked up only once.
    ids: HashMap<Atom, AtomId>,
    held: HashMap<(AtomId, Atom), Item>,
}

impl Values {
    pub fn new(table: AtomTable) -> Self {
        Self { table, ids: HashMap::new(), held: HashMap::new() }
    }

    pub fn get(&mut self, atom: Atom, key: Atom) -> Result<Item> {
        let Some(id) = self.id(&atom, AtomTable::find)? else {
            return Ok(Item::Missing(atom, key));
        };
        if let Some(item) = self.held.get(&(id, key.clone())) {
            return Ok(item.clone());
        }
        Ok(self.table.value(id, &key)?.map_or(Item::Missing(atom, key), Item::Value))
    }

    /// Stores the atom, and sets its value.
    pub fn set(&mut self, atom: &Atom, key: Atom, item: Item) -> Result<()> {
        let Some(id) = self.id(atom, |table, atom| table.add(atom).map(Some))? else {
            unreachable!("adding an atom gives its id")
        };
        if let Item::Value(value) = item {
            self.table.set_value(id, &key, value)?;
            self.held.remove(&(id, key));
        } else {
            self.held.insert((id, key), item);
        }
        Ok(())
    }

    /// Runs `fill` with a function that moves data into the table. All of it is stored, or none.
    pub fn load<T>(
        &mut self,
        fill: impl FnOnce(&mut dyn FnMut(&mut Data) -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        let mut replaced = Vec::new();
        let mut note = |id, key: &Atom| {
            let address = (id, key.clone());
            replaced.extend(self.held.contains_key(&address).then_some(address));
        };
        let outcome =
            self.table.transaction(|change| fill(&mut |data| data.store(change, &mut note)))?;
        replaced.iter().for_each(|address| drop(self.held.remove(address)));
        Ok(outcome)
    }

    /// The atoms that have a value under a key that the table cannot hold.
    pub fn holders_under(&self, key: &Atom) -> Vec<u32> {
        self.held.keys().filter(|(_, held_key)| held_key == key).map(|(id, _)| id.0).collect()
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

    fn id(
        &mut self,
        atom: &Atom,
        look_up: fn(&AtomTable, &Atom) -> Result<Option<AtomId>>,
    ) -> Result<Option<AtomId>> {
        if let Some(&known) = self.ids.get(atom).filter(|&&id| self.table.contains(id)) {
            return Ok(Some(known));
        }
        let found = look_up(&self.table, atom)?;
        self.ids.extend(found.map(|id| (atom.clone(), id)));
        Ok(found)
    }
}
