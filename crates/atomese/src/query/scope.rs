//! The variables of a query or a rule, and their types.

use std::sync::Arc;

use atomlane_core::scopes::declares;
use atomlane_core::{Atom, AtomType, Error, Result};
use atomlane_query::Variable;
use atomlane_query::limits::{MAX_DEPTH, MAX_VARIABLES};

use super::unsupported;
use crate::expr::{Expr, with_stack};
use crate::roles::Stored;

/// Any other `VariableNode` is a constant.
pub(crate) struct Scope {
    variables: Vec<Variable>,
    /// The types that its declarations name.
    pub types: Vec<AtomType>,
}

/// The declaration of a scope, if it has one, and its other parts.
pub(crate) fn declaration_and_rest(link: &Expr) -> (Option<&Expr>, &[Expr]) {
    let is_declaration = |first: &Expr| {
        let types = link.atom_type().zip(first.atom_type());
        types.is_some_and(|(scope, first)| declares(scope, first, link.children().len()))
    };
    match link.children() {
        [first, rest @ ..] if is_declaration(first) => (Some(first), rest),
        parts => (None, parts),
    }
}

fn declared(declaration: &Expr) -> &[Expr] {
    match declaration.head() {
        "VariableList" | "VariableSet" => declaration.children(),
        _ => std::slice::from_ref(declaration),
    }
}

impl Scope {
    /// The declared variables, or else all that are free in the pattern, in order of appearance.
    pub fn new(declaration: Option<&Expr>, pattern: &Expr) -> Result<Self> {
        let mut scope = Self { variables: Vec::new(), types: Vec::new() };
        let Some(declaration) = declaration else {
            return scope.add_free(pattern, &[]).map(|()| scope);
        };
        for one in declared(declaration) {
            let variable = scope.variable(one)?;
            scope.add(variable)?;
        }
        Ok(scope)
    }

    /// Keeps its variables from being bound to their own names, so that a stored copy of a clause
    /// does not match that clause.
    pub fn without_self_matches(mut self) -> Result<Self> {
        let names: Arc<[Atom]> = self.nodes()?.into();
        self.variables = self.variables.into_iter().map(|own| own.except(names.clone())).collect();
        Ok(self)
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The `VariableNode` of each.
    pub fn nodes(&self) -> Result<Vec<Atom>> {
        self.variables.iter().map(|own| Atom::node(AtomType::VARIABLE, own.name())).collect()
    }

    /// Which of them a tree is. A pattern may give a variable's type where it uses it.
    pub fn position(&self, tree: &Expr) -> Option<usize> {
        let name = variable_name(tree)?;
        self.variables.iter().position(|variable| variable.name() == name)
    }

    /// Whether a tree has any of them, outside an inner scope that has its own of that name.
    pub fn occurs_in(&self, tree: &Expr) -> bool {
        let mut open = vec![(tree, 0)];
        while let Some((part, hidden)) = open.pop() {
            if self.position(part).is_some_and(|position| hidden >> position & 1 == 0) {
                return true;
            }
            let hidden = hidden | self.hidden_by(part);
            open.extend(part.children().iter().map(|child| (child, hidden)));
        }
        false
    }

    /// A bit for each of them whose name an inner scope takes for itself.
    pub fn hidden_by(&self, link: &Expr) -> u64 {
        if link.role().stored != Stored::Scope {
            return 0;
        }
        declaration_and_rest(link).0.map_or(u64::MAX, |declaration| {
            let positions = declaration.descendants().filter_map(|part| self.position(part));
            positions.fold(0, |hidden, position| hidden | 1 << position)
        })
    }

    /// Refuses a `VariableNode` that is none of them, but for letter case.
    pub fn refuse_slip(&self, constant: &Expr) -> Result<()> {
        let Some(name) = variable_name(constant) else { return Ok(()) };
        let is_alike = |own: &&Variable| own.name().to_lowercase() == name.to_lowercase();
        self.variables.iter().find(is_alike).map_or(Ok(()), |meant| {
            Err(Error::Invalid(format!(
                "the variable {name} is not declared, and differs from {} only in letter case",
                meant.name()
            )))
        })
    }

    fn add(&mut self, variable: Variable) -> Result<()> {
        if self.variables.len() == MAX_VARIABLES {
            return Err(Error::limit("the number of variables of a query", MAX_VARIABLES));
        }
        self.variables.push(variable);
        Ok(())
    }

    fn add_free(&mut self, tree: &Expr, bound: &[&str]) -> Result<()> {
        if let Some(name) = variable_name(tree) {
            if bound.contains(&name) {
                return Ok(());
            }
            let variable = self.variable(tree)?;
            match self.position(tree) {
                Some(known) if !tree.children().is_empty() => self.variables[known] = variable,
                Some(_) => {}
                None => self.add(variable)?,
            }
            return Ok(());
        }
        let (mut bound, mut parts) = (bound.to_vec(), tree.children());
        if tree.role().stored == Stored::Scope {
            // With no declaration it binds them all.
            let (Some(declaration), rest) = declaration_and_rest(tree) else { return Ok(()) };
            bound.extend(declared(declaration).iter().filter_map(variable_name));
            parts = rest;
        }
        with_stack(|| parts.iter().try_for_each(|part| self.add_free(part, &bound)))
    }

    fn variable(&mut self, tree: &Expr) -> Result<Variable> {
        match (variable_name(tree), tree.children()) {
            (Some(name), [_, types]) if types.size().depth <= MAX_DEPTH => {
                self.admit(Variable::of_no_type(name), types)
            }
            (Some(_), [_, _]) => Err(Error::limit("the nesting depth of a query", MAX_DEPTH)),
            (Some(name), _) => Ok(Variable::new(name)),
            _ if tree.descendants().any(|part| part.head() == "GlobNode") => {
                Err(unsupported("GlobNode"))
            }
            _ => Err(Error::Invalid(format!(
                "a declaration is (Variable NAME) or (TypedVariable (Variable NAME) TYPE), unlike this {}",
                tree.head()
            ))),
        }
    }

    /// A type that nothing has named yet is made, since its atoms may come before the query runs.
    fn admit(&mut self, variable: Variable, types: &Expr) -> Result<Variable> {
        let name = types.atom().and_then(|atom| atom.name()).unwrap_or_default();
        let mut meant = || AtomType::meant_by(name).inspect(|meant| self.types.extend(meant));
        match types.head() {
            "TypeNode" => Ok(meant()?.into_iter().fold(variable, Variable::or_type)),
            "TypeInhNode" => {
                Ok(variable.or_subtypes_of(meant()?.map_or(name, |known| known.name())))
            }
            "TypeChoice" => {
                types.children().iter().try_fold(variable, |so_far, more| self.admit(so_far, more))
            }
            other => Err(unsupported(&format!("{other} as a variable's type"))),
        }
    }
}

fn variable_name(tree: &Expr) -> Option<&str> {
    let node = match tree.children() {
        [node, _] if tree.head() == "TypedVariableLink" => node,
        _ => tree,
    };
    node.atom().filter(|atom| atom.atom_type() == AtomType::VARIABLE)?.name()
}
