//! Terms in the planner's words, and the clauses that seek them.

use std::sync::Arc;

use atomlane_core::relations::ScopePattern;
use atomlane_core::{Atom, AtomType, Error, Result};

use super::{Var, Vars, set_of};

/// A term whose parts without variables are whole atoms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Constant(Atom),
    Variable(Var),
    Link(AtomType, Vec<Tree>),
    /// With the number of each of its variables.
    Scope(Arc<ScopePattern>, Vec<Var>),
    /// Any atom that a variable admits. It binds nothing.
    Any(Var),
    /// It is only ever a child of a link.
    Glob(Var),
    /// Any `NumberNode` that equals a variable or a constant which has a zero. It is only ever the
    /// whole of a clause that has a root.
    Twin(Box<Tree>),
}

/// The tree is in the table, and if there is a `root`, that variable is bound to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clause {
    pub tree: Tree,
    pub root: Option<Var>,
}

impl Tree {
    pub(super) fn link(atom_type: AtomType, children: Vec<Self>) -> Result<Self> {
        let constant =
            |child: &Self| if let Self::Constant(atom) = child { Some(atom.clone()) } else { None };
        match children.iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(atoms) => Atom::link(atom_type, atoms).map(Self::Constant),
            None if atom_type.is_link() => Ok(Self::Link(atom_type, children)),
            None => Err(Error::Invalid(format!("{atom_type} is not a link type"))),
        }
    }

    pub fn vars(&self) -> Vars {
        match self {
            Self::Constant(_) | Self::Any(_) => 0,
            Self::Variable(var) | Self::Glob(var) => 1 << var,
            Self::Link(_, children) => children.iter().fold(0, |vars, child| vars | child.vars()),
            Self::Scope(_, vars) => set_of(vars.iter().copied()),
            Self::Twin(tree) => tree.vars(),
        }
    }

    fn has(&self, is_wanted: fn(&Self) -> bool) -> bool {
        is_wanted(self)
            || matches!(self, Self::Link(_, children) if children.iter().any(|own| own.has(is_wanted)))
    }

    pub fn has_wildcard(&self) -> bool {
        self.has(|part| matches!(part, Self::Any(_)))
    }

    pub fn has_glob(&self) -> bool {
        self.has(|part| matches!(part, Self::Glob(_)))
    }

    /// Nothing says how two globs would share the children of an unordered link.
    pub(super) fn matchable(self) -> Result<Self> {
        let has_two_globs = |part: &Self| {
            let Self::Link(link, children) = part else { return false };
            link.is_unordered()
                && children.iter().filter(|own| matches!(own, Self::Glob(_))).count() > 1
        };
        match self.has(has_two_globs) {
            true => Err(Error::Unsupported(
                "matching two globs in one unordered link is not supported".to_owned(),
            )),
            false => Ok(self),
        }
    }

    /// Makes its first wildcard a variable, and tells whether it had one.
    pub(super) fn name_wildcard(&mut self) -> bool {
        match self {
            Self::Any(var) => *self = Self::Variable(*var),
            Self::Link(_, children) => return children.iter_mut().any(Self::name_wildcard),
            _ => return false,
        }
        true
    }

    /// The same for trees that differ only in the order of unordered links' children.
    pub fn normalised(&self) -> Self {
        let Self::Link(link, children) = self else { return self.clone() };
        let mut children: Vec<_> = children.iter().map(Self::normalised).collect();
        if link.is_unordered() {
            children.sort();
        }
        Self::Link(*link, children)
    }

    pub(super) fn opened(&self) -> Option<(AtomType, Vec<Self>)> {
        match self {
            Self::Link(..) if self.has_glob() => None,
            Self::Link(atom_type, children) => Some((*atom_type, children.clone())),
            Self::Constant(atom) => Some((
                atom.atom_type(),
                atom.children().iter().cloned().map(Self::Constant).collect(),
            )),
            _ => None,
        }
    }
}

impl Clause {
    /// The atom that it asks for, if it has no variable.
    pub fn constant(&self) -> Option<&Atom> {
        if let (Tree::Constant(atom), None) = (&self.tree, self.root) { Some(atom) } else { None }
    }

    pub fn vars(&self) -> Vars {
        self.tree.vars() | set_of(self.root)
    }
}
