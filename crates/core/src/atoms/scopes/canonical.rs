//! One spelling for all atoms that are alpha-equivalent.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crate::{Atom, AtomType, Result};

use super::{Binder, Bound, parts, substitute, with_stack};

/// Telling variables apart visits a body about once for each pair of them. Past so many visits,
/// ties are left to their names.
const MOST_VISITS: usize = 1 << 26;

/// An atom that is equal for two atoms exactly if they differ only in the names that their scopes
/// bind. It is for comparing, and not for storing.
pub fn canonical(atom: &Atom) -> Result<Atom> {
    if atom.children().is_empty() {
        return Ok(atom.clone());
    }
    let each =
        |atoms: &[Atom]| with_stack(|| atoms.iter().map(canonical).collect::<Result<Vec<_>>>());
    let link = match Binder::of(atom).filter(|binder| binder.lambda.is_some()) {
        // The `Lambda` is no scope of its own.
        Some(binder) => binder.rebuilt(
            binder.declaration.cloned(),
            each(&binder.bodies())?,
            each(binder.arguments)?,
        ),
        None => Atom::link(atom.atom_type(), each(atom.children())?),
    }?;
    let Some(binder) = Binder::of(&link) else { return Ok(link) };
    // Inner scopes are shallower, so their numbers cannot clash with these.
    let height = binder.bodies().iter().map(Atom::depth).max().unwrap_or(0);
    let (mut numbered, mut declared) = (HashMap::new(), Vec::new());
    for (position, Bound { variable, types }) in binder.in_order().into_iter().enumerate() {
        let number = match variable.name() {
            Some(_) => Atom::node(variable.atom_type(), &format!("\0{height} {position}"))?,
            None => variable.clone(),
        };
        declared.push(match types {
            Some(types) => Atom::link(AtomType::link("TypedVariable")?, [number.clone(), types])?,
            None => number.clone(),
        });
        numbered.insert(variable, number);
    }
    let kind = AtomType::link(if binder.is_ordered() { "VariableList" } else { "VariableSet" })?;
    let bodies =
        binder.bodies().iter().map(|body| substitute(body, &numbered)).collect::<Result<_>>()?;
    binder.rebuilt(Some(Atom::link(kind, declared)?), bodies, binder.arguments.to_vec())
}

impl Binder<'_> {
    pub fn is_ordered(&self) -> bool {
        self.declaration.is_none_or(|declared| {
            !declared.atom_type().is_unordered() || declared.children().len() < 2
        })
    }

    /// Its variables in an order that does not depend on their names: as a list declares them, or
    /// else as they appear.
    pub fn in_order(&self) -> Vec<Bound> {
        let mut bound = self.bound();
        if self.declaration.is_some() && self.is_ordered() || bound.len() < 2 {
            return bound;
        }
        let colours = Colours::of(&bound, &self.bodies());
        let mut positions = HashMap::new();
        self.bodies().iter().for_each(|body| colours.number(body, &mut positions));
        let position = |own: &Bound| positions.get(&own.variable).copied().unwrap_or(usize::MAX);
        bound.sort_by_key(|own| (position(own), own.types.clone()));
        bound
    }
}

fn hash(part: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(part)
}

/// A number for each variable that tells where it is used, by colour refinement. The children of an
/// unordered link are kept in the order of their names, so these give them one that no name affects.
#[derive(Clone)]
struct Colours(HashMap<Atom, u64>);

impl Colours {
    fn of(bound: &[Bound], bodies: &[Atom]) -> Self {
        let first =
            |own: &Bound| (own.variable.clone(), hash((own.variable.atom_type(), &own.types)));
        let mut colours = Self(bound.iter().map(first).collect());
        let all = || bodies.iter().flat_map(parts);
        if all().all(|part| !part.atom_type().is_unordered())
            || all().count().saturating_mul(bound.len().pow(2)) > MOST_VISITS
        {
            return colours;
        }
        loop {
            let finer = colours.refined(bodies);
            let is_stable = finer.count() == colours.count();
            colours = finer;
            if is_stable {
                // Those that nothing tells apart are symmetric, so any one may come first.
                let Some(tied) = colours.first_tied() else { return colours };
                colours.0.entry(tied).and_modify(|colour| *colour = hash(*colour));
            }
        }
    }

    fn count(&self) -> usize {
        self.0.values().collect::<HashSet<_>>().len()
    }

    fn first_tied(&self) -> Option<Atom> {
        let mut sorted: Vec<_> =
            self.0.iter().map(|(variable, colour)| (colour, variable)).collect();
        sorted.sort();
        sorted.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].1.clone())
    }

    fn refined(&self, bodies: &[Atom]) -> Self {
        let uses = |(variable, &colour): (&Atom, &u64)| {
            let marked = bodies.iter().map(|body| self.fingerprint(body, Some(variable)));
            (variable.clone(), hash((colour, marked.collect::<Vec<_>>())))
        };
        Self(self.0.iter().map(uses).collect())
    }

    fn fingerprint(&self, atom: &Atom, marked: Option<&Atom>) -> u64 {
        if atom.children().is_empty() {
            return self.0.get(atom).map_or(hash(atom), |own| hash((own, marked == Some(atom))));
        }
        let children = atom.children().iter().map(|child| self.fingerprint(child, marked));
        let mut children: Vec<_> = with_stack(|| children.collect());
        if atom.atom_type().is_unordered() {
            children.sort_unstable();
        }
        hash((atom.atom_type(), children))
    }

    /// Numbers the variables as they appear.
    fn number(&self, atom: &Atom, positions: &mut HashMap<Atom, usize>) {
        if atom.children().is_empty() && self.0.contains_key(atom) {
            let next = positions.len();
            positions.entry(atom.clone()).or_insert(next);
        }
        let mut children = Vec::from_iter(atom.children());
        if atom.atom_type().is_unordered() {
            children.sort_by_cached_key(|child| self.fingerprint(child, None));
        }
        with_stack(|| children.into_iter().for_each(|child| self.number(child, positions)));
    }
}
