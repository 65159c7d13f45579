//! Working on a script's table from outside its forms.
//!
//! A script holds the values that a table cannot, and knows which atoms rest only on a negation. A
//! write that it did not hear of could be undone by either.

use atomlane_core::{Atom, AtomId, Buffer, Result, Value};
use atomlane_query::{Rule, RuleSet};
use parking_lot::Mutex;

use super::Script;
use super::provisional::Provisional;

/// A write that goes straight to a script's table.
#[must_use = "give it to `Script::end_write`"]
pub struct DirectWrite {
    /// The table's copies of the values that the script holds, from before the write.
    copies: Vec<(AtomId, Atom, Option<Value>)>,
    provisional: Mutex<Provisional>,
    /// If it writes only the values under one key.
    key: Option<Atom>,
}

impl DirectWrite {
    /// Notes atoms that it has added or given a value, which are facts from now on.
    pub fn note(&self, ids: &[AtomId]) {
        match &self.key {
            Some(key) => self.provisional.lock().assert_values(ids, key),
            None => self.provisional.lock().assert(ids),
        }
    }

    /// The same for a column.
    pub fn note_column(&self, ids: &Buffer<AtomId>) -> Result<()> {
        match &self.key {
            Some(key) => self.provisional.lock().assert_column_of_values(ids, key),
            None => self.provisional.lock().assert_all(std::slice::from_ref(ids)),
        }
    }
}

impl Script {
    /// A key as the table has it, with any scope under its first names.
    pub fn spelling_of_key(&mut self, key: &Atom) -> Result<Atom> {
        self.values.key(key.clone())
    }

    /// The same, and the table gets a copy of each value that only the script had under it, as from
    /// [`save_values`](Self::save_values).
    pub fn share_key(&mut self, key: &Atom) -> Result<Atom> {
        let key = self.spelling_of_key(key)?;
        self.values.save_held(&mut self.streams, |own| *own == key).map(|()| key)
    }

    /// Call this before writing straight to the table: the values under one key, or anything.
    pub fn begin_write(&mut self, only: Option<&Atom>) -> Result<DirectWrite> {
        let is_written = |key: &Atom| only.is_none_or(|only| only == key);
        self.values.save_held(&mut self.streams, is_written)?;
        let copy =
            |(id, key): &(AtomId, Atom)| Ok((*id, key.clone(), self.table().value(*id, key)?));
        let held = self.values.held_places().filter(|(_, key)| is_written(key));
        let provisional = self.values.provisional.unasserted().into();
        Ok(DirectWrite {
            copies: held.map(copy).collect::<Result<_>>()?,
            provisional,
            key: only.cloned(),
        })
    }

    /// Takes in a write that has succeeded, and [settles](Self::settle) the rules in force.
    pub fn end_write(&mut self, write: DirectWrite) -> Result<()> {
        for (id, key, copy) in write.copies {
            if self.table().contains(id) && self.table().value(id, &key)? != copy {
                self.values.release(id, key);
            }
        }
        let (noted, own) = (write.provisional.into_inner(), &mut self.values.provisional);
        own.asserted.extend(noted.asserted);
        if let Some(written) = &mut own.written_values {
            written.extend(noted.written_values.into_iter().flatten());
        }
        self.settle().map(drop)
    }

    /// Runs some rules to their fixpoint once, and gives the number of atoms that they added. What they
    /// make stays, whatever the rules in force come to say.
    pub fn derive(&mut self, rules: impl IntoIterator<Item = Rule>) -> Result<usize> {
        let mut set = RuleSet::new(self.table());
        rules.into_iter().for_each(|rule| set.push(rule));
        if self.values.provisional.is_empty() {
            return Ok(set.run()?.added);
        }
        let (done, rewrites) = set.run_and_list()?;
        rewrites.iter().try_for_each(|rows| self.values.provisional.assert_all(rows.columns()))?;
        Ok(done.added)
    }
}
