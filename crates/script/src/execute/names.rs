//! What `Define` and `Pipe` have given names to.

use atomlane_atomese::Atomese;
use atomlane_atomese::expr::Expr;
use atomlane_atomese::print::excerpt;
use atomlane_core::{Atom, AtomId, AtomType, Error, Result};
use hashbrown::HashMap;

use super::values::Values;

/// The table's definitions, which are few, read as they arrive.
#[derive(Default)]
pub(super) struct Names {
    bodies: HashMap<Atom, (AtomId, Expr)>,
    /// The table's end when they were read.
    end: u32,
}

impl Names {
    pub fn body_of(&mut self, name: &Atom, values: &mut Values) -> Result<Expr> {
        match self.bodies.get(name) {
            Some((link, body)) if values.table.contains(*link) => return Ok(body.clone()),
            Some(_) => *self = Self::default(),
            None => {}
        }
        self.catch_up(values)?;
        self.bodies.get(name).map(|(_, body)| body.clone()).ok_or_else(|| {
            Error::Invalid(format!("{} has no definition", excerpt(&Atomese(name).to_string())))
        })
    }

    fn catch_up(&mut self, values: &mut Values) -> Result<()> {
        values.store_made()?;
        let types = [AtomType::link("DefineLink")?, AtomType::link("PipeLink")?];
        let (ids, links, end) = values.table.transaction(|table| {
            let ids = table.atoms_of_types(&types, self.end)?.to_vec()?;
            Ok((ids.clone(), table.get_many(&ids)?, table.end()))
        })?;
        for (id, link) in ids.into_iter().zip(links) {
            if let [name, body] = link.children() {
                self.bodies.insert(name.clone(), (id, Expr::from_atom(body)));
            }
        }
        self.end = end;
        Ok(())
    }
}
