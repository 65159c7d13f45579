//! Scopes: the links, such as `Lambda`, that bind variables inside an atom.
//!
//! Scopes that differ only in the names that they bind are *alpha-equivalent*, and are one atom.
//! A table interns by spelling, so whatever stores or seeks a scope first respells it. Scopes are
//! few and small beside the data, so all of this is done on the host.

mod canonical;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

pub use self::canonical::canonical;
use crate::{Atom, AtomType, Error, Result};

/// Runs one level of a recursion over an atom, on a new stack if this one is low. What it leaves
/// free is enough to clone, compare or drop the deepest atom.
#[doc(hidden)]
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 16 << 20, level)
}

pub(crate) fn scope_types() -> &'static [AtomType] {
    static TYPES: LazyLock<Vec<AtomType>> = LazyLock::new(|| {
        AtomType::all().into_iter().filter(|known| known.is_a("ScopeLink")).collect()
    });
    &TYPES
}

/// Whether links of a type bind variables.
pub fn is_scope(atom_type: AtomType) -> bool {
    atom_type.is_link() && scope_types().contains(&atom_type)
}

/// Whether an atom is or holds a scope.
pub fn has_scope(atom: &Atom) -> bool {
    parts(atom).any(|part| is_scope(part.atom_type()))
}

/// Whether a scope's first child, of the type `first`, declares its variables.
pub fn declares(scope: AtomType, first: AtomType, arity: usize) -> bool {
    let needed = match scope.name() {
        "RuleLink" | "QueryLink" | "BindLink" | "PutLink" => 2,
        _ => 1,
    };
    match first.name() {
        // With nothing to spare, a bare variable is the body.
        "VariableNode" | "GlobNode" | "TypedVariableLink" => arity > needed,
        name => matches!(name, "VariableList" | "VariableSet"),
    }
}

/// Whether a scope with no declaration takes that of its first child, of the type `first`.
pub fn borrows_declaration(scope: AtomType, first: AtomType) -> bool {
    first.name() == "LambdaLink"
        && matches!(
            scope.name(),
            "PutLink" | "MeetLink" | "GetLink" | "QueryLink" | "BindLink" | "SatisfactionLink"
        )
}

/// An atom and all that it holds, outermost first.
pub fn parts(atom: &Atom) -> impl Iterator<Item = &Atom> {
    let mut waiting = vec![atom];
    std::iter::from_fn(move || {
        waiting.pop().inspect(|next| waiting.extend(next.children().iter().rev()))
    })
}

pub(crate) fn is_variable(atom: &Atom) -> bool {
    matches!(atom.atom_type(), AtomType::VARIABLE | AtomType::GLOB)
}

/// How many quotes are around an atom's children, if so many are around it.
fn quotes_below(atom: &Atom, quotes: isize) -> isize {
    match atom.atom_type().name() {
        "QuoteLink" => quotes + 1,
        "UnquoteLink" => quotes - 1,
        _ => quotes,
    }
}

/// A scope, taken apart.
pub(crate) struct Binder<'a> {
    scope: AtomType,
    /// The type of the `Lambda` that holds its declaration and its first body, if one does.
    pub lambda: Option<AtomType>,
    declaration: Option<&'a Atom>,
    /// Where its variables are bound: inside that `Lambda`, and among its own children.
    pub body_runs: [&'a [Atom]; 2],
    /// What a `Put` puts in their place.
    pub arguments: &'a [Atom],
}

/// A variable that a scope binds, and its types.
#[derive(Clone)]
pub(crate) struct Bound {
    pub variable: Atom,
    pub types: Option<Atom>,
}

impl<'a> Binder<'a> {
    pub fn of(atom: &'a Atom) -> Option<Self> {
        let (scope, children) = (atom.atom_type(), atom.children());
        if !is_scope(scope) || is_template(atom, 0) {
            return None;
        }
        let (declaration, rest) = match children {
            [first, rest @ ..] if declares(scope, first.atom_type(), children.len()) => {
                (Some(first), rest)
            }
            all => (None, all),
        };
        let bodies = if scope.name() == "PutLink" { rest.len().min(1) } else { rest.len() };
        let (bodies, arguments) = rest.split_at(bodies);
        if let (None, [first, others @ ..]) = (declaration, bodies)
            && borrows_declaration(scope, first.atom_type())
            && let Some(Self { declaration, body_runs: [_, body @ [_]], .. }) = Self::of(first)
        {
            let (lambda, body_runs) = (Some(first.atom_type()), [body, others]);
            return Some(Self { scope, lambda, declaration, body_runs, arguments });
        }
        Some(Self { scope, lambda: None, declaration, body_runs: [&[], bodies], arguments })
    }

    fn bodies(&self) -> Vec<Atom> {
        self.body_runs.concat()
    }

    /// A scope of the same form, from other parts.
    fn rebuilt(
        &self,
        declaration: Option<Atom>,
        bodies: Vec<Atom>,
        arguments: Vec<Atom>,
    ) -> Result<Atom> {
        let inside = usize::from(declaration.is_some()) + 1;
        let mut children = Vec::from_iter(declaration.into_iter().chain(bodies).chain(arguments));
        if let Some(lambda) = self.lambda {
            let first = Atom::link(lambda, children.drain(..inside))?;
            children.insert(0, first);
        }
        Atom::link(self.scope, children)
    }

    /// The declared variables, or else all that are free in its bodies.
    fn bound(&self) -> Vec<Bound> {
        let Some(declaration) = self.declaration else {
            let free = free_in(&self.bodies()).into_iter();
            return free.map(|variable| Bound { variable, types: None }).collect();
        };
        let declared = match declaration.atom_type().name() {
            "VariableList" | "VariableSet" => declaration.children(),
            _ => std::slice::from_ref(declaration),
        };
        let bound = |one: &Atom| match one.children() {
            [variable, types] if is_variable(variable) => {
                Bound { variable: variable.clone(), types: Some(types.clone()) }
            }
            _ => Bound { variable: one.clone(), types: None },
        };
        declared.iter().map(bound).collect()
    }
}

/// If a rule has its variables from a `Lambda` that is now spelt otherwise, its rewrites in that spelling.
pub(crate) fn rewrites_for(rule: &Atom, lambda: &Atom) -> Result<Option<Vec<Atom>>> {
    let [written, rewrites @ ..] = rule.children() else { return Ok(None) };
    let is_renamed = is_scope(lambda.atom_type())
        && written != lambda
        && Binder::of(rule).is_some_and(|own| own.lambda.is_some() && !own.body_runs[1].is_empty());
    let Some((Some(old), Some(new))) =
        is_renamed.then(|| (Binder::of(written), Binder::of(lambda)))
    else {
        return Ok(None);
    };
    let pairs = old.in_order().into_iter().zip(new.in_order());
    let names = HashMap::from_iter(pairs.map(|(old, new)| (old.variable, new.variable)));
    if free_in(rewrites)
        .iter()
        .any(|own| !names.contains_key(own) && names.values().any(|new| new == own))
    {
        return Err(Error::Unsupported("a rewrite has a free variable that the stored spelling of its rule's Lambda binds; declare the variables in the rule".to_owned()));
    }
    rewrites.iter().map(|rewrite| substitute(rewrite, &names)).collect::<Result<_>>().map(Some)
}

/// Whether it has an `Unquote` whose `Quote` is outside it. Such a scope binds nothing as yet.
fn is_template(atom: &Atom, quotes: isize) -> bool {
    let below = if atom.children().is_empty() { quotes } else { quotes_below(atom, quotes) };
    below < 0 || with_stack(|| atom.children().iter().any(|child| is_template(child, below)))
}

/// The variables in an atom that nothing in it binds or quotes, in order of appearance.
pub fn free_variables(atom: &Atom) -> Vec<Atom> {
    free_in(std::slice::from_ref(atom))
}

fn free_in(atoms: &[Atom]) -> Vec<Atom> {
    fn gather(atoms: &[Atom], quotes: isize, found: &mut Vec<Atom>) {
        for atom in atoms {
            if atom.children().is_empty() {
                found.extend((is_variable(atom) && quotes <= 0).then(|| atom.clone()));
                continue;
            }
            with_stack(|| match Binder::of(atom) {
                None => gather(atom.children(), quotes_below(atom, quotes), found),
                Some(binder) => {
                    if binder.declaration.is_some() {
                        let bound: HashSet<_> =
                            binder.bound().into_iter().map(|bound| bound.variable).collect();
                        let mut inside = Vec::new();
                        gather(&binder.bodies(), quotes, &mut inside);
                        found.extend(inside.into_iter().filter(|one| !bound.contains(one)));
                    }
                    gather(binder.arguments, quotes, found);
                }
            });
        }
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    gather(atoms, 0, &mut found);
    found.retain(|variable| seen.insert(variable.clone()));
    found
}

/// An atom with others in place of some of its free variables. A scope that would capture a
/// variable of one of those gets a new name for its own.
pub fn substitute(atom: &Atom, values: &HashMap<Atom, Atom>) -> Result<Atom> {
    replace(atom, values, 0)
}

fn replace(atom: &Atom, values: &HashMap<Atom, Atom>, quotes: isize) -> Result<Atom> {
    if atom.children().is_empty() || values.is_empty() {
        let value = (is_variable(atom) && quotes <= 0).then(|| values.get(atom)).flatten();
        return Ok(value.unwrap_or(atom).clone());
    }
    let each = |atoms: &[Atom], values: &HashMap<Atom, Atom>, quotes| {
        with_stack(|| atoms.iter().map(|atom| replace(atom, values, quotes)).collect())
    };
    let Some(binder) = Binder::of(atom) else {
        let children: Result<Vec<_>> = each(atom.children(), values, quotes_below(atom, quotes));
        return Atom::link(atom.atom_type(), children?);
    };
    let (bound, mut inside) = (binder.bound(), values.clone());
    let free = free_in(&binder.bodies());
    inside.retain(|name, _| free.contains(name) && bound.iter().all(|own| own.variable != *name));
    let brought = free_in(&Vec::from_iter(inside.values().cloned()));
    let mut renamed = HashMap::new();
    for Bound { variable, .. } in bound.into_iter().filter(|own| brought.contains(&own.variable)) {
        let mut fresh = variable.clone();
        while brought.iter().chain(parts(atom)).chain(renamed.values()).any(|used| *used == fresh) {
            fresh = Atom::node(fresh.atom_type(), &format!("{}'", fresh.name().unwrap_or("")))?;
        }
        renamed.insert(variable, fresh);
    }
    let declaration = binder.declaration.map(|declared| replace(declared, &renamed, 0));
    inside.extend(renamed);
    let bodies = each(&binder.bodies(), &inside, quotes)?;
    binder.rebuilt(declaration.transpose()?, bodies, each(binder.arguments, values, quotes)?)
}
