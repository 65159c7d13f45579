//! Whether an atom that one rule makes could be one that another seeks.

use std::collections::HashMap;

use atomlane_core::scopes::{is_scope, parts, with_stack};
use atomlane_core::{Atom, AtomType};

use crate::Variable;
use crate::formula::{Tree, Var};

/// Unordered links are tried in each order. After so many tries they are taken to unify.
const MOST_TRIES: usize = 10_000;

/// A term as unification sees it.
#[derive(Debug)]
pub enum Template {
    /// Any atom of some types. Those with one number are one atom.
    Hole(Option<Var>, Option<Vec<AtomType>>),
    Node(Atom),
    Link(AtomType, Vec<Template>),
}

impl Template {
    pub fn of(tree: &Tree, variables: &[Variable]) -> Self {
        match tree {
            Tree::Variable(var) => Self::Hole(Some(*var), variables[*var].types()),
            Tree::Any(var) | Tree::Glob(var) => Self::Hole(None, variables[*var].types()),
            Tree::Constant(atom) => Self::of_atom(atom, false),
            // It has any arity.
            Tree::Link(link, children)
                if children.iter().any(|own| matches!(own, Tree::Glob(_))) =>
            {
                Self::Hole(None, Some(vec![*link]))
            }
            Tree::Link(link, children) => {
                Self::Link(*link, children.iter().map(|child| Self::of(child, variables)).collect())
            }
            Tree::Scope(pattern, _) => Self::of_atom(&pattern.scope, true),
            Tree::Twin(_) => Self::Hole(None, Some(vec![AtomType::NUMBER])),
        }
    }

    /// A scope is any of its type, as it has many spellings. The variables in one may be anything.
    fn of_atom(atom: &Atom, is_in_scope: bool) -> Self {
        match atom.atom_type() {
            AtomType::VARIABLE if is_in_scope => Self::Hole(None, None),
            scope if is_scope(scope) => Self::Hole(None, Some(vec![scope])),
            link if link.is_link() => {
                let children =
                    atom.children().iter().map(|child| Self::of_atom(child, is_in_scope));
                Self::Link(link, with_stack(|| children.collect()))
            }
            _ => Self::Node(atom.clone()),
        }
    }

    /// Adds each atom that building a tree may store, with its own tree if it is a link of columns.
    pub fn products<'t>(
        tree: &'t Tree,
        variables: &[Variable],
        found: &mut Vec<(Self, Option<&'t Tree>)>,
    ) {
        let whole = match tree {
            Tree::Constant(atom) => atom,
            Tree::Scope(pattern, _) => &pattern.scope,
            Tree::Link(_, children) => {
                found.push((Self::of(tree, variables), Some(tree)));
                return children.iter().for_each(|child| Self::products(child, variables, found));
            }
            _ => return,
        };
        let has_holes = parts(whole).any(|part| is_scope(part.atom_type()));
        let product = |part: &Atom| Self::of_atom(part, has_holes && !part.children().is_empty());
        found.extend(parts(whole).map(|part| (product(part), None)));
    }

    fn atom_type(&self) -> Option<AtomType> {
        match self {
            Self::Hole(..) => None,
            Self::Node(node) => Some(node.atom_type()),
            Self::Link(link, _) => Some(*link),
        }
    }

    /// Whether some atom is an instance of both. They share no variables.
    pub fn unifies(&self, other: &Self) -> bool {
        self.may_unify(other) && {
            let goals = vec![Goal::Same((self, false), (other, true))];
            Unifier { goals, bound: Vec::new() }.solve(&mut 0)
        }
    }

    /// A test that needs no memory, and rules out most pairs.
    fn may_unify(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hole(..), _) | (_, Self::Hole(..)) => true,
            (Self::Node(a), Self::Node(b)) => a == b,
            (Self::Link(link, a), Self::Link(other, b)) if link == other && a.len() == b.len() => {
                link.is_unordered() || a.iter().zip(b).all(|(a, b)| a.may_unify(b))
            }
            _ => false,
        }
    }
}

/// Templates, indexed so that another is not tried against them all.
#[derive(Default)]
pub struct Templates<'a> {
    all: Vec<&'a Template>,
    buckets: HashMap<Bucket<'a>, Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Bucket<'a> {
    Holes,
    Node(&'a Atom),
    Links(AtomType),
    /// The links of a type whose child at a place is a node, or else is no node.
    Child(AtomType, usize, Option<&'a Atom>),
}

impl Template {
    /// Each place of an ordered link, with its node if it has one.
    fn places(&self) -> impl Iterator<Item = (usize, Option<&Atom>)> {
        let children = match self {
            Self::Link(link, children) if !link.is_unordered() => &children[..],
            _ => &[],
        };
        children
            .iter()
            .map(|child| if let Self::Node(node) = child { Some(node) } else { None })
            .enumerate()
    }
}

impl<'a> Templates<'a> {
    pub fn new(templates: impl IntoIterator<Item = &'a Template>) -> Self {
        let mut index = Self { all: Vec::from_iter(templates), buckets: HashMap::new() };
        for (at, template) in index.all.iter().enumerate() {
            let mut add = |bucket| index.buckets.entry(bucket).or_default().push(at);
            match template {
                Template::Hole(..) => add(Bucket::Holes),
                Template::Node(node) => add(Bucket::Node(node)),
                Template::Link(link, _) => {
                    add(Bucket::Links(*link));
                    template
                        .places()
                        .for_each(|(place, node)| add(Bucket::Child(*link, place, node)));
                }
            }
        }
        index
    }

    /// The positions of those that unify with a template, in order.
    pub fn unifying(&self, wanted: &Template) -> Vec<usize> {
        let of = |bucket| self.buckets.get(&bucket).map_or(&[][..], |found| &found[..]);
        let mut found = match wanted {
            Template::Hole(..) => Vec::from_iter(0..self.all.len()),
            Template::Node(node) => [of(Bucket::Holes), of(Bucket::Node(node))].concat(),
            Template::Link(link, _) => {
                let nodes = wanted.places().filter(|(_, node)| node.is_some());
                let ways = nodes
                    .map(|(at, node)| [node, None].map(|node| of(Bucket::Child(*link, at, node))));
                let ways = ways.chain([[of(Bucket::Links(*link)), &[]]]);
                let [a, b] = ways.min_by_key(|[a, b]| a.len() + b.len()).unwrap_or_default();
                [of(Bucket::Holes), a, b].concat()
            }
        };
        found.retain(|&at| self.all[at].unifies(wanted));
        found.sort_unstable();
        found
    }
}

/// A template, and which of the two sides its variables are of.
type Sided<'a> = (&'a Template, bool);

#[derive(Clone)]
enum Goal<'a> {
    Same(Sided<'a>, Sided<'a>),
    /// Each of the first is the same as its own one of the second.
    SameInSomeOrder(Vec<Sided<'a>>, Vec<Sided<'a>>),
}

#[derive(Clone)]
struct Unifier<'a> {
    goals: Vec<Goal<'a>>,
    /// Variables with what they stand for.
    bound: Vec<((Var, bool), Sided<'a>)>,
}

impl<'a> Unifier<'a> {
    /// What a template stands for, and the types that the variables on the way there admit.
    fn resolve(&self, mut sided: Sided<'a>, admitted: &mut Vec<&'a [AtomType]>) -> Sided<'a> {
        while let (Template::Hole(var, types), side) = sided {
            admitted.extend(types.as_deref());
            match self.bound.iter().find(|(own, _)| Some(*own) == var.map(|var| (var, side))) {
                Some((_, value)) => sided = *value,
                None => break,
            }
        }
        sided
    }

    fn occurs(&self, var: (Var, bool), sided: Sided<'a>) -> bool {
        match self.resolve(sided, &mut Vec::new()) {
            (Template::Hole(own, _), side) => own.map(|own| (own, side)) == Some(var),
            (Template::Link(_, children), side) => {
                with_stack(|| children.iter().any(|child| self.occurs(var, (child, side))))
            }
            (Template::Node(_), _) => false,
        }
    }

    fn solve(mut self, tries: &mut usize) -> bool {
        while let Some(goal) = self.goals.pop() {
            match goal {
                Goal::Same(a, b) if self.unify(a, b) => {}
                Goal::Same(..) => return false,
                Goal::SameInSomeOrder(mut all, others) => {
                    let Some(first) = all.pop() else { continue };
                    return (0..others.len()).any(|at| {
                        *tries += 1;
                        *tries > MOST_TRIES || {
                            let (mut branch, mut others) = (self.clone(), others.clone());
                            let same = Goal::Same(first, others.remove(at));
                            branch.goals.extend([Goal::SameInSomeOrder(all.clone(), others), same]);
                            with_stack(|| branch.solve(tries))
                        }
                    });
                }
            }
        }
        true
    }

    /// Does the outermost part of making two templates the same, and leaves goals for the rest.
    fn unify(&mut self, a: Sided<'a>, b: Sided<'a>) -> bool {
        let mut admitted = Vec::new();
        let (a, b) = (self.resolve(a, &mut admitted), self.resolve(b, &mut admitted));
        let is_admitted = |known: &AtomType| admitted.iter().all(|types| types.contains(known));
        let has_a_type = match (a.0.atom_type().or(b.0.atom_type()), admitted.first()) {
            (Some(known), _) => is_admitted(&known),
            (None, types) => types.is_none_or(|types| types.iter().any(is_admitted)),
        };
        if !has_a_type || !a.0.may_unify(b.0) {
            return false;
        }
        let sided = |all: &'a [Template], side| all.iter().map(move |one| (one, side));
        match (a, b) {
            ((Template::Hole(None, _), _), _) | (_, (Template::Hole(None, _), _)) => {}
            ((Template::Hole(Some(var), _), side), value)
            | (value, (Template::Hole(Some(var), _), side)) => {
                if self.occurs((*var, side), value) {
                    return value.0.atom_type().is_none();
                }
                self.bound.push(((*var, side), value));
            }
            ((Template::Link(link, all), side), (Template::Link(_, others), other_side)) => {
                let (all, others) = (sided(all, side), sided(others, other_side));
                if link.is_unordered() {
                    self.goals.push(Goal::SameInSomeOrder(all.collect(), others.collect()));
                } else {
                    self.goals.extend(all.zip(others).map(|(a, b)| Goal::Same(a, b)));
                }
            }
            _ => {}
        }
        true
    }
}
