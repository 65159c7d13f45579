//! How a table spells its scopes.

use std::collections::HashMap;

use super::reader::Reader;
use super::sorted_heads;
use crate::scopes::{canonical, has_scope, is_scope, rewrites_for, scope_types, with_stack};
use crate::{Atom, AtomId, Result};

/// A table's scopes, by their canonical forms. Only a table that was filled literally has several
/// spellings of one.
#[derive(Default)]
pub(super) struct Spellings {
    stored: HashMap<Atom, Vec<Atom>>,
    /// The table's end when they were read.
    end: u32,
}

impl Spellings {
    pub fn respell(&mut self, table: &mut Reader, atoms: &mut [Atom]) -> Result<()> {
        let mut new = HashMap::new();
        for atom in atoms.iter_mut().filter(|atom| has_scope(atom)) {
            self.catch_up(table)?;
            *atom = self.spelling_of(atom, &mut new)?;
        }
        Ok(())
    }

    fn catch_up(&mut self, table: &mut Reader) -> Result<()> {
        if self.end == table.end() {
            return Ok(());
        }
        let ids = table.with_heads(&sorted_heads(scope_types().to_vec()), self.end)?;
        for scope in table.trees(&ids.cast::<AtomId>()?.to_vec()?)? {
            self.stored.entry(canonical(&scope)?).or_default().push(scope);
        }
        self.end = table.end();
        Ok(())
    }

    fn spelling_of(&self, atom: &Atom, new: &mut HashMap<Atom, Atom>) -> Result<Atom> {
        if atom.children().is_empty() {
            return Ok(atom.clone());
        }
        let key = is_scope(atom.atom_type()).then(|| canonical(atom)).transpose()?;
        if let Some(key) = &key {
            let stored = self.stored.get(key);
            let stored = stored.map(|all| if all.contains(atom) { atom } else { &all[0] });
            if let Some(known) = stored.or_else(|| new.get(key)) {
                return Ok(known.clone());
            }
        }
        let children = atom.children().iter().map(|child| self.spelling_of(child, new));
        let mut children = with_stack(|| children.collect::<Result<Vec<_>>>())?;
        if let Some(renamed) = rewrites_for(atom, &children[0])? {
            children.truncate(1);
            for rewrite in &renamed {
                children.push(with_stack(|| self.spelling_of(rewrite, new))?);
            }
        }
        let spelt = Atom::link(atom.atom_type(), children)?;
        new.extend(key.map(|key| (key, spelt.clone())));
        Ok(spelt)
    }
}
