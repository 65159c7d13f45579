//! The variables of a query or a rule.

use std::sync::Arc;

use atomlane_atomese::Atomese;
use atomlane_atomese::binding::{Binding, declared, free_variables, variable_of};
use atomlane_atomese::expr::{Expr, MOST_ATOMS};
use atomlane_atomese::print::excerpt;
use atomlane_core::{Atom, AtomType, Error, Result};
use atomlane_query::limits::MAX_VARIABLES;
use atomlane_query::{Pattern, Term, Variable};

use super::Context;
use super::types::{Types, has_shape};

/// Any other `VariableNode` or `GlobNode` is a constant.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    variables: Vec<Variable>,
    nodes: Vec<Atom>,
    /// What each one's atom must be like, if it has a signature.
    shapes: Vec<Option<Term>>,
    /// The types that its declarations name.
    pub types: Vec<AtomType>,
}

impl Scope {
    /// The declared variables, or else all that are free in the pattern, in order of appearance.
    pub fn new(
        declaration: Option<&Expr>,
        pattern: &Expr,
        context: &mut dyn Context,
    ) -> Result<Self> {
        let (mut scope, mut types) = (Self::default(), Types::new(context));
        let all = declaration
            .map_or_else(|| free_variables(pattern), |all| declared(all).iter().collect());
        for tree in all {
            let node = variable_of(tree).ok_or_else(|| {
                Error::Invalid(format!(
                    "a declaration is (Variable NAME) or (TypedVariable (Variable NAME) TYPE), unlike this {}",
                    tree.head()
                ))
            })?;
            let (variable, shape) = types.variable(node, tree.children().get(1))?;
            match scope.position(tree).filter(|_| declaration.is_none()) {
                Some(_) if tree.children().is_empty() => {}
                Some(known) => (scope.variables[known], scope.shapes[known]) = (variable, shape),
                None => scope.add(variable, shape)?,
            }
        }
        Ok(Self { types: types.named, ..scope })
    }

    /// Keeps its variables from being bound to their own names, so that a stored copy of a clause
    /// does not match that clause. Inside a `Quote`, such a copy has an `Unquote` around each.
    pub fn without_self_matches(mut self, pattern: &Expr) -> Self {
        let is_unquoted = |part: &&Expr| {
            matches!(part.children(), [only] if self.position(only).is_some())
                && part.head() == "UnquoteLink"
        };
        let parts = pattern.descendants().take(MOST_ATOMS);
        let unquoted = parts.filter(is_unquoted).filter_map(Expr::atom);
        let names: Arc<[Atom]> = self.nodes.iter().chain(unquoted).cloned().collect();
        self.variables = self.variables.into_iter().map(|own| own.except(names.clone())).collect();
        self
    }

    /// With those of a scope inside it too, under names that nothing else has, and that renaming.
    pub fn around(&self, inner: &Self, number: usize) -> Result<(Self, Vec<Binding>)> {
        let (mut both, mut renaming) = (self.clone(), Vec::new());
        let excluded: Arc<[Atom]> = [&self.nodes[..], &inner.nodes].concat().into();
        for ((own, shape), node) in inner.variables.iter().zip(&inner.shapes).zip(&inner.nodes) {
            let name = format!("{} of Satisfaction {number}", own.name());
            let variable = own.clone().renamed(&name).except(excluded.clone());
            renaming.push((node.clone(), Expr::from_atom(&variable.node()?)));
            both.add(variable, shape.clone())?;
        }
        Ok((both, renaming))
    }

    /// Only those at some positions.
    pub fn only(&self, positions: &[usize]) -> Result<Self> {
        let mut part = Self::default();
        for &at in positions {
            part.add(self.variables[at].clone(), self.shapes[at].clone())?;
        }
        Ok(part)
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The `VariableNode` or `GlobNode` of each.
    pub fn nodes(&self) -> &[Atom] {
        &self.nodes
    }

    /// Which of them a tree is.
    pub fn position(&self, tree: &Expr) -> Option<usize> {
        let node = variable_of(tree)?;
        self.nodes.iter().position(|own| own == node)
    }

    /// Those that are free in a tree, in order.
    pub fn positions_in(&self, tree: &Expr) -> Vec<usize> {
        let free = free_variables(tree).into_iter();
        let mut positions = Vec::from_iter(free.filter_map(|own| self.position(own)));
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    pub fn occurs_in(&self, tree: &Expr) -> bool {
        !self.positions_in(tree).is_empty()
    }

    /// The parts of a rewrite on whose atoms it sets values. A constant that a `define` has stored got
    /// its own then.
    pub fn parts_with_values<'t>(&self, rewrite: &'t Expr) -> impl Iterator<Item = &'t Expr> {
        let parts = rewrite.valued_parts().into_iter().map(|(part, _)| part);
        parts.filter(|part| part.has_pending_values() || self.occurs_in(part))
    }

    pub fn has_glob_in(&self, tree: &Expr) -> bool {
        self.positions_in(tree).into_iter().any(|at| self.variables[at].is_glob())
    }

    /// That one's atom has its signature, if it has one.
    pub fn shape_of(&self, position: usize) -> Option<Pattern> {
        let shape = self.shapes[position].clone()?;
        Some(Pattern::Identical((&self.variables[position]).into(), shape))
    }

    pub fn admits(&self, position: usize, atom: &Atom) -> bool {
        self.variables[position].admits(atom.atom_type())
            && self.shapes[position].as_ref().is_none_or(|shape| has_shape(atom, shape))
    }

    /// Refuses a variable that is none of them, but for letter case.
    pub fn refuse_slip(&self, constant: &Expr) -> Result<()> {
        let Some(name) = variable_of(constant).and_then(Atom::name) else { return Ok(()) };
        let is_alike = |own: &&Variable| {
            own.name() != name && own.name().to_lowercase() == name.to_lowercase()
        };
        self.variables.iter().find(is_alike).map_or(Ok(()), |meant| {
            Err(Error::Invalid(format!(
                "the variable {name} is not declared, and differs from {} only in letter case",
                meant.name()
            )))
        })
    }

    /// Refuses a free variable that is none of them, in a query to which a named `Lambda` lends its own.
    /// That may be stored under other names than it was written with, so the two would silently differ.
    pub fn refuse_unbound(&self, tree: &Expr, lender: &Atom) -> Result<()> {
        let mut free = free_variables(tree).into_iter().filter_map(variable_of);
        free.find(|own| !self.nodes.contains(own)).map_or(Ok(()), |unbound| {
            let [unbound, lender] = [unbound, lender].map(|own| excerpt(&Atomese(own).to_string()));
            Err(Error::Invalid(format!(
                "the query does not bind {unbound}, and the Lambda of {lender} has the variables of its first spelling; give it arguments with Put or Evaluation"
            )))
        })
    }

    fn add(&mut self, variable: Variable, shape: Option<Term>) -> Result<()> {
        if self.variables.len() == MAX_VARIABLES {
            return Err(Error::limit("the number of variables of a query", MAX_VARIABLES));
        }
        self.nodes.push(variable.node()?);
        self.variables.push(variable);
        self.shapes.push(shape);
        Ok(())
    }
}
