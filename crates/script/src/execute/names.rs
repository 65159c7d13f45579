//! What `Define` and `Pipe` have given names to.

use std::collections::BTreeMap;

use atomlane_atomese::expr::Expr;
use atomlane_atomese::print::excerpt;
use atomlane_atomese::{Atomese, written_body};
use atomlane_core::{Atom, AtomId, AtomType, Error, Result};
use hashbrown::HashMap;

use super::values::Values;

/// The table's definitions, which are few, read as they arrive.
#[derive(Default)]
pub(super) struct Names {
    bodies: HashMap<Atom, (AtomId, Expr)>,
    /// The table's end when they were read.
    end: u32,
    /// That of their written bodies.
    version: u64,
}

impl Names {
    pub fn body_of(&mut self, name: &Atom, values: &mut Values) -> Result<Expr> {
        self.find(name, values)?.ok_or_else(|| {
            Error::Invalid(format!("{} has no definition", excerpt(&Atomese(name).to_string())))
        })
    }

    pub fn find(&mut self, name: &Atom, values: &mut Values) -> Result<Option<Expr>> {
        let version = values.table.transaction(|table| Ok(table.version_of(&written_body::KEY)))?;
        if version != self.version {
            *self = Self { version, ..Self::default() };
        }
        if !self.bodies.get(name).is_some_and(|(link, _)| values.table.contains(*link)) {
            self.bodies.remove(name);
            self.catch_up(values)?;
        }
        Ok(self.bodies.get(name).map(|(_, body)| body.clone()))
    }

    fn catch_up(&mut self, values: &mut Values) -> Result<()> {
        values.store_made()?;
        let types = [AtomType::link("DefineLink")?, AtomType::link("PipeLink")?];
        let (ids, links, end) = values.table.transaction(|table| {
            let ids = table.atoms_of_types(&types, self.end)?.to_vec()?;
            Ok((ids.clone(), table.get_many(&ids)?, table.end()))
        })?;
        let notes = if ids.is_empty() {
            BTreeMap::new()
        } else {
            values.table.transaction(|table| table.values_under(&written_body::KEY))?
        };
        for (id, link) in ids.into_iter().zip(links) {
            if let [name, body] = link.children() {
                self.bodies
                    .insert(name.clone(), (id, written_body::restored(body, notes.get(&id))?));
            }
        }
        self.end = end;
        Ok(())
    }
}
