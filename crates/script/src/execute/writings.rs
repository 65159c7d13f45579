//! Storing the atoms that do more than sit in the table: scopes, `State`s and definitions.

use atomlane_atomese::Atomese;
use atomlane_atomese::expr::with_stack;
use atomlane_atomese::print::excerpt;
use atomlane_atomese::read::{Data, Writing};
use atomlane_atomese::roles::{Role, Stored, unsupported};
use atomlane_core::scopes::{free_variables, parts};
use atomlane_core::{Atom, AtomId, AtomType, Batch, Error, Result, StoredAtom, Transaction};
use hashbrown::HashMap;

/// What some writings come to, if each takes effect before the next.
#[derive(Default)]
pub(super) struct Outcome {
    /// Those that are left, and the parts that are left of the others.
    lasting: Vec<Writing>,
    /// The stored `State`s that they replace, which go with all that holds them.
    pub replaced: Vec<AtomId>,
    /// Whether they write one of those again, so that it must be stored anew once it has gone.
    pub revives: bool,
}

/// The links that are one of a kind, by their type and first child.
type Latest = HashMap<(AtomType, Atom), Atom>;

impl Outcome {
    pub fn of(mut writings: Vec<Writing>, table: &mut Transaction) -> Result<Self> {
        let mut atoms = Vec::from_iter(writings.iter().map(|writing| writing.atom.clone()));
        table.respell(&mut atoms)?;
        writings.iter_mut().zip(atoms).for_each(|(writing, atom)| writing.atom = atom);

        let unique = |writing: &Writing| unique_links(&writing.atom).map_err(|e| writing.blame(e));
        let unique = writings.iter().map(unique).collect::<Result<Vec<_>>>()?;
        let stored = stored_rivals(unique.iter().flatten(), table)?;
        let mut latest =
            Latest::from_iter(stored.iter().map(|(link, _)| (slot(link), link.clone())));
        // For each `State` that was replaced, the last writing that did so.
        let mut replaced_by = HashMap::new();
        for (position, (writing, links)) in writings.iter().zip(&unique).enumerate() {
            for link in links {
                match latest.insert(slot(link), link.clone()).filter(|old| old != link) {
                    Some(old) if link.atom_type() == AtomType::STATE => {
                        replaced_by.insert(old, position);
                    }
                    Some(_) => return Err(writing.blame(defined_twice(link))),
                    None => {}
                }
            }
        }

        let mut outcome = Self::default();
        for (link, id) in stored.iter().filter(|(link, _)| link.atom_type() == AtomType::STATE) {
            let is_latest = latest[&slot(link)] == *link;
            if !is_latest || replaced_by.contains_key(link) {
                outcome.replaced.push(*id);
                outcome.revives |= is_latest;
            }
        }
        for (position, (writing, links)) in writings.into_iter().zip(&unique).enumerate() {
            // One that this very writing both replaces and restores is there at its end.
            let is_gone = |link: &Atom| match replaced_by.get(link) {
                Some(&by) => by > position || by == position && latest[&slot(link)] != *link,
                None => false,
            };
            let gone = Vec::from_iter(links.iter().filter(|link| is_gone(link)));
            let mut left = Vec::new();
            if gone.is_empty() || survives(&writing.atom, &gone, &mut left) {
                outcome.lasting.push(writing);
            }
            outcome.lasting.extend(left.into_iter().map(Writing::of));
        }
        Ok(outcome)
    }

    /// What to store.
    pub fn data(&self) -> Result<Data> {
        let mut data = Data::default();
        for Writing { atom, value, .. } in &self.lasting {
            let atom = data.batch.atom(atom)?;
            data.values.extend(value.clone().map(|(key, value)| (atom, key, value)));
        }
        Ok(data)
    }
}

fn slot(link: &Atom) -> (AtomType, Atom) {
    (link.atom_type(), link.children()[0].clone())
}

fn defined_twice(link: &Atom) -> Error {
    let name = excerpt(&Atomese(&link.children()[0]).to_string());
    Error::Invalid(format!("{name} has a different {} already", link.atom_type()))
}

/// Whether a `State` or a definition is one, and not a pattern for one.
fn takes_effect(link: &Atom) -> bool {
    let [name, _] = link.children() else { return false };
    free_variables(if link.atom_type() == AtomType::STATE { link } else { name }).is_empty()
}

/// The `State`s and definitions in an atom, in the order of the text.
pub(super) fn unique_links(atom: &Atom) -> Result<Vec<Atom>> {
    let mut links = Vec::new();
    for link in parts(atom).filter(|part| part.atom_type().is_link()) {
        let (wanted, names) = match Role::of(link.atom_type()).stored {
            Stored::State => ("a key", &["Atom"][..]),
            Stored::Definition(names) => ("a name", names),
            Stored::ActsIfClosed if !free_variables(link).is_empty() => continue,
            Stored::Acts | Stored::ActsIfClosed => {
                let what = format!("storing a {}, which acts as it is written,", link.atom_type());
                return Err(unsupported(what));
            }
            _ => continue,
        };
        let is_name = |first: &Atom| names.iter().any(|name| first.atom_type().is_a(name));
        match link.children() {
            [first, _] if takes_effect(link) && is_name(first) => links.push(link.clone()),
            [first, _] if takes_effect(link) => {
                return Err(Error::Invalid(format!(
                    "{} cannot define a {}; it takes a {}",
                    link.atom_type(),
                    first.atom_type(),
                    names.join(" or a ")
                )));
            }
            _ if free_variables(link).is_empty() => {
                let message = format!("{} takes {wanted} and one more atom", link.atom_type());
                return Err(Error::Invalid(message));
            }
            _ => {}
        }
    }
    Ok(links)
}

/// The stored links that have the same type and first child as one of some others.
fn stored_rivals<'a>(
    links: impl Iterator<Item = &'a Atom>,
    table: &mut Transaction,
) -> Result<Vec<(Atom, AtomId)>> {
    let (mut batch, mut wanted) = (Batch::new(), Vec::new());
    for link in links {
        wanted.push((link.atom_type(), batch.atom(&link.children()[0])?));
    }
    let types = Vec::from_iter(wanted.iter().map(|(link, _)| *link));
    // A first load should not build the incoming index only to find nothing.
    if types.is_empty()
        || !table.has_incoming_index() && table.atoms_of_types(&types, 0)?.is_empty()
    {
        return Ok(Vec::new());
    }
    let ids = table.find_batch(&batch)?;
    let slots = wanted.into_iter().filter_map(|(link, first)| Some((ids.get(first)?, link)));
    let slots = std::collections::BTreeSet::from_iter(slots);
    let mut holders = table.incoming(&Vec::from_iter(slots.iter().map(|(first, _)| *first)))?;
    holders.sort_unstable();
    holders.dedup();
    let fetched = table.fetch(&holders)?;
    let mut fetched = fetched.iter();
    holders.retain(|_| {
        matches!(fetched.next(), Some(StoredAtom::Link(link, [first, _])) if slots.contains(&(*first, link)))
    });
    let rivals = table.get_many(&holders)?.into_iter().zip(holders);
    Ok(rivals.filter(|(link, _)| takes_effect(link)).collect())
}

/// Whether an atom holds none of those that are gone. If it does, its other parts are left.
fn survives(atom: &Atom, gone: &[&Atom], left: &mut Vec<Atom>) -> bool {
    let whole = atom.children().iter().filter(|child| survives(child, gone, left));
    let whole: Vec<_> = with_stack(|| whole.cloned().collect());
    let is_whole = whole.len() == atom.children().len() && !gone.contains(&atom);
    left.extend(whole.into_iter().filter(|_| !is_whole));
    is_whole
}
