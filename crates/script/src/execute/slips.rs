//! Types that a query seeks and that nothing has. The set of types is open, so any name parses.

use atomlane_atomese::expr::{Expr, MOST_ATOMS};
use atomlane_atomese::roles::Operation;
use atomlane_core::{AtomTable, AtomType, Error, Result};
use hashbrown::HashSet;

use crate::lower::parts_of;

#[derive(Default)]
pub(super) struct Slips {
    /// The types that an atom has been seen to have, or that a rule makes.
    used: HashSet<AtomType>,
    warned: HashSet<AtomType>,
    pub warnings: Vec<String>,
}

impl Slips {
    /// Notes the types that the rules in a form make.
    pub fn note_rules(&mut self, form: &Expr) {
        for part in form.descendants().take(MOST_ATOMS) {
            if part.role().operation() == Some(Operation::Query)
                && let Ok((.., rewrites)) = parts_of(part)
            {
                let made = rewrites.iter().flat_map(Expr::descendants).take(MOST_ATOMS);
                self.used.extend(made.filter_map(Expr::atom_type));
            }
        }
    }

    /// Gives the types to warn of, unless one is close to a known type, which is an error.
    pub fn check(&mut self, table: &AtomTable, sought: &[AtomType]) -> Result<Vec<AtomType>> {
        let mut unused = Vec::new();
        for &wanted in sought {
            if self.warned.contains(&wanted) || self.is_known(table, wanted)? {
                continue;
            }
            let distance = |known: AtomType| Some((slip(wanted, known)?, known));
            let mut close = Vec::from_iter(AtomType::all().into_iter().filter_map(distance));
            close.sort_by_key(|&(edits, known)| (edits, known.is_link() != wanted.is_link()));
            for (_, known) in close {
                if known != wanted && self.is_known(table, known)? {
                    return Err(Error::Invalid(format!(
                        "no atom has the type {wanted}, and no rule makes it; did you mean {known}?"
                    )));
                }
            }
            self.warned.insert(wanted);
            unused.push(wanted);
        }
        Ok(unused)
    }

    fn is_known(&mut self, table: &AtomTable, wanted: AtomType) -> Result<bool> {
        if wanted.is_built_in() || self.used.contains(&wanted) {
            return Ok(true);
        }
        let is_used = !table.transaction(|change| change.atoms_of_types(&[wanted], 0))?.is_empty();
        self.used.extend(is_used.then_some(wanted));
        Ok(is_used)
    }
}

/// The number of edits between two types' short names, if that is few enough for a slip.
fn slip(a: AtomType, b: AtomType) -> Option<usize> {
    let [a, b] = [a, b].map(|known| {
        let short = ["Node", "Link"].iter().find_map(|suffix| known.name().strip_suffix(suffix));
        short.unwrap_or(known.name()).to_lowercase()
    });
    // Numbered types are a family, and not misspellings of each other.
    let letters = |name: &str| name.replace(char::is_numeric, "");
    let most = match a.len().max(b.len()) {
        _ if a != b && letters(&a) == letters(&b) => return None,
        ..4 => 0,
        4..9 => 1,
        _ => 2,
    };
    Some(strsim::osa_distance(&a, &b)).filter(|&edits| edits <= most)
}
