//! Working on a script's table from outside its forms.
//!
//! A script holds the values that a table cannot, and knows which atoms rest only on a negation. A
//! write that it did not hear of could be undone by either.

use atomlane_core::{Atom, AtomId, Result, Value};
use atomlane_query::{Rule, RuleSet};

use super::Script;

/// The table's copies of the values that a script holds, from before a write.
#[must_use = "give it to `Script::end_write`"]
pub struct Copies(Vec<(AtomId, Atom, Option<Value>)>);

impl Script {
    /// A key as the table has it. The table gets a copy of each value that only the script had
    /// under it, as from [`save_values`](Self::save_values).
    pub fn share_key(&mut self, key: &Atom) -> Result<Atom> {
        let key = self.values.key(key.clone())?;
        self.values.save_held(&mut self.streams, |own| *own == key).map(|()| key)
    }

    /// Call this before writing the values under a key straight to the table.
    pub fn begin_values(&mut self, key: &Atom) -> Result<Copies> {
        let key = self.share_key(key)?;
        self.copies(|own| *own == key)
    }

    /// Call this before adding atoms straight to the table. It withdraws what rules have derived
    /// through a negation, so that any of it that is added becomes a fact.
    pub fn begin_additions(&mut self) -> Result<Copies> {
        if !self.values.provisional.is_empty() {
            self.withdraw()?;
        }
        self.save_values()?;
        self.copies(|_| true)
    }

    /// Lets go of the values that a write has replaced, and [settles](Self::settle) the rules in force.
    /// Call it even if the write failed.
    pub fn end_write(&mut self, Copies(copies): Copies) -> Result<()> {
        for (id, key, copy) in copies {
            if self.table().contains(id) && self.table().value(id, &key)? != copy {
                self.values.release(id, key);
            }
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

    fn copies(&self, is_wanted: impl Fn(&Atom) -> bool) -> Result<Copies> {
        let copy =
            |(id, key): &(AtomId, Atom)| Ok((*id, key.clone(), self.table().value(*id, key)?));
        let held = self.values.held_places().filter(|(_, key)| is_wanted(key));
        held.map(copy).collect::<Result<_>>().map(Copies)
    }
}
