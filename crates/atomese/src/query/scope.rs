//! The variables of a query or a rule, and their types.

use atomlane_core::{AtomType, Error, Result};
use atomlane_query::Variable;
use atomlane_query::limits::{MAX_DEPTH, MAX_VARIABLES};

use super::unsupported;
use crate::expr::{Expr, is_query};

/// Any other `VariableNode` is a constant.
pub(crate) struct Scope(Vec<Variable>);

/// The declaration of a query or a rule, if it has one, and its other parts.
pub(crate) fn declaration_and_rest(link: &Expr) -> (Option<&Expr>, &[Expr]) {
    let needed = if matches!(link.head(), "MeetLink" | "GetLink") { 1 } else { 2 };
    let declares = |first: &Expr| match first.head() {
        // With nothing to spare, a bare variable is the pattern.
        "VariableNode" | "TypedVariableLink" => link.children().len() > needed,
        head => matches!(head, "VariableList" | "VariableSet" | "GlobNode"),
    };
    match link.children() {
        [first, rest @ ..] if declares(first) => (Some(first), rest),
        parts => (None, parts),
    }
}

impl Scope {
    /// The declared variables, or else all those of the pattern in order of appearance.
    pub fn new(declaration: Option<&Expr>, pattern: &Expr) -> Result<Self> {
        let mut scope = Self(Vec::new());
        let Some(declaration) = declaration else {
            return scope.add_free(pattern).map(|()| scope);
        };
        let declared = match declaration.head() {
            "VariableList" | "VariableSet" => declaration.children(),
            _ => std::slice::from_ref(declaration),
        };
        declared.iter().try_for_each(|one| scope.add(variable(one)?))?;
        Ok(scope)
    }

    pub fn variables(&self) -> &[Variable] {
        &self.0
    }

    /// Which of them a tree is. A pattern may give a variable's type where it uses it.
    pub fn position(&self, tree: &Expr) -> Option<usize> {
        let name = variable_name(tree)?;
        self.0.iter().position(|variable| variable.name() == name)
    }

    /// Whether a tree has any of them, outside an inner query or rule that has its own of that name.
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

    /// A bit for each of them whose name a query or a rule takes for itself.
    pub fn hidden_by(&self, link: &Expr) -> u64 {
        if !is_query(link.head()) && link.head() != "RuleLink" {
            return 0;
        }
        declaration_and_rest(link).0.map_or(u64::MAX, |declaration| {
            let positions = declaration.descendants().filter_map(|part| self.position(part));
            positions.fold(0, |hidden, position| hidden | 1 << position)
        })
    }

    fn add(&mut self, variable: Variable) -> Result<()> {
        if self.0.len() == MAX_VARIABLES {
            return Err(Error::limit("the number of variables of a query", MAX_VARIABLES));
        }
        self.0.push(variable);
        Ok(())
    }

    fn add_free(&mut self, pattern: &Expr) -> Result<()> {
        for part in pattern.descendants().filter(|part| variable_name(part).is_some()) {
            match self.position(part) {
                Some(known) if !part.children().is_empty() => self.0[known] = variable(part)?,
                Some(_) => {}
                None => self.add(variable(part)?)?,
            }
        }
        Ok(())
    }
}

fn variable_name(tree: &Expr) -> Option<&str> {
    let node = match tree.children() {
        [node, _] if tree.head() == "TypedVariableLink" => node,
        _ => tree,
    };
    node.atom().filter(|atom| atom.atom_type() == AtomType::VARIABLE)?.name()
}

fn variable(tree: &Expr) -> Result<Variable> {
    match (variable_name(tree), tree.children()) {
        (Some(name), [_, types]) if types.size().depth <= MAX_DEPTH => {
            admit(Variable::of_no_type(name), types)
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
fn admit(variable: Variable, types: &Expr) -> Result<Variable> {
    let name = types.atom().and_then(|atom| atom.name()).unwrap_or_default();
    match types.head() {
        "TypeNode" => Ok(AtomType::meant_by(name)?.into_iter().fold(variable, Variable::or_type)),
        "TypeInhNode" => {
            Ok(variable
                .or_subtypes_of(AtomType::meant_by(name)?.map_or(name, |known| known.name())))
        }
        "TypeChoice" => types.children().iter().try_fold(variable, admit),
        other => Err(unsupported(&format!("{other} as a variable's type"))),
    }
}
