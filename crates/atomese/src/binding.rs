//! The variables in forms: which are free, and putting other forms in their place.

use std::collections::HashMap;

use atomlane_core::scopes::{self, declares};
use atomlane_core::{Atom, AtomType, Result};

use crate::expr::{Expr, Kind, with_stack};
use crate::roles::{Matched, Operation, Stored};

/// A `VariableNode` or a `GlobNode`, and what takes its place.
pub type Binding = (Atom, Expr);

/// The declaration of a scope, if it has one, and its other parts.
pub fn declaration_and_rest(link: &Expr) -> (Option<&Expr>, &[Expr]) {
    let is_declaration = |first: &Expr| {
        let types = link.atom_type().zip(first.atom_type());
        types.is_some_and(|(scope, first)| declares(scope, first, link.children().len()))
    };
    match link.children() {
        [first, rest @ ..] if is_declaration(first) => (Some(first), rest),
        parts => (None, parts),
    }
}

/// The `Lambda` whose declaration a scope takes for its own.
fn lender(scope: &Expr) -> Option<&Expr> {
    let first = scope.children().first()?;
    scopes::borrows_declaration(scope.atom_type()?, first.atom_type()?).then_some(first)
}

fn declaration_of(scope: &Expr) -> Option<&Expr> {
    declaration_and_rest(lender(scope).unwrap_or(scope)).0
}

/// Each variable of a declaration, with its type if it has one.
pub fn declared(declaration: &Expr) -> &[Expr] {
    match declaration.head() {
        "VariableList" | "VariableSet" => declaration.children(),
        _ => std::slice::from_ref(declaration),
    }
}

/// The node of a variable or a glob. A pattern may give its type where it uses it.
pub fn variable_of(tree: &Expr) -> Option<&Atom> {
    let node = match tree.children() {
        [node, _] if tree.head() == "TypedVariableLink" => node,
        _ => tree,
    };
    node.atom().filter(|atom| matches!(atom.atom_type(), AtomType::VARIABLE | AtomType::GLOB))
}

/// The quotes around a place in a form.
#[derive(Clone, Copy, Default)]
pub struct Quotation {
    level: u32,
    /// Whether a `LocalQuote` is directly around it.
    is_local: bool,
}

impl Quotation {
    /// Whether an atom here is only data.
    pub fn hides_meaning(self) -> bool {
        self.level > 0 || self.is_local
    }

    /// That of the children of a tree that is here, and whether the tree is a mark that stands for
    /// its child. A quote inside another is data.
    pub fn below(self, tree: &Expr) -> (Self, bool) {
        let at = |level, is_local| Self { level, is_local };
        if tree.role().matched != Matched::Quotation || tree.children().len() != 1 || self.is_local
        {
            return (at(self.level, false), false);
        }
        match (tree.head(), self.level) {
            ("QuoteLink", level) => (at(level + 1, false), level == 0),
            ("UnquoteLink", level) => (at(level.saturating_sub(1), false), level == 1),
            (_, level) => (at(level, level == 0), level == 0),
        }
    }
}

/// What a link does to the variables in one of its children.
enum Reach<'t> {
    Free,
    /// The child is a declaration, or a scope with no declaration binds all in it.
    Closed,
    Binds(&'t [Expr]),
}

impl<'t> Reach<'t> {
    fn of(link: &'t Expr, quotation: Quotation, child: usize) -> Self {
        if link.role().stored != Stored::Scope || quotation.hides_meaning() {
            return Self::Free;
        }
        let is_argument =
            link.operation() == Some(Operation::Put) && child + 1 == link.children().len();
        match declaration_of(link) {
            _ if is_argument || child == 0 && lender(link).is_some() => Self::Free,
            Some(declaration) if child > 0 => Self::Binds(declared(declaration)),
            _ => Self::Closed,
        }
    }

    fn hides(&self, variable: &Atom) -> bool {
        match self {
            Self::Free => false,
            Self::Closed => true,
            Self::Binds(own) => own.iter().any(|own| variable_of(own) == Some(variable)),
        }
    }
}

/// Each use of a variable that nothing in a tree binds or quotes, in the order of the text.
pub fn free_variables(tree: &Expr) -> Vec<&Expr> {
    fn gather<'t>(tree: &'t Expr, quotation: Quotation, found: &mut Vec<&'t Expr>) {
        if variable_of(tree).is_some() && !quotation.hides_meaning() {
            return found.push(tree);
        }
        let below = quotation.below(tree).0;
        for (at, child) in tree.children().iter().enumerate() {
            match Reach::of(tree, quotation, at) {
                Reach::Closed => {}
                Reach::Free => with_stack(|| gather(child, below, found)),
                reach => {
                    let mut inside = Vec::new();
                    with_stack(|| gather(child, below, &mut inside));
                    inside.retain(|own| variable_of(own).is_some_and(|node| !reach.hides(node)));
                    found.append(&mut inside);
                }
            }
        }
    }
    let mut found = Vec::new();
    gather(tree, Quotation::default(), &mut found);
    found
}

/// A tree with others in place of some of its free variables. A glob's list is spliced into a link.
pub fn substitute(tree: &Expr, bindings: &[Binding]) -> Result<Expr> {
    Substitution { bindings: &Vec::from_iter(bindings), drops_quotes: false }
        .of(tree, Quotation::default())
}

/// The same for what is built and not executed. Its quotes vanish, unless one is directly around one
/// of the variables.
pub fn instantiate(tree: &Expr, bindings: &[Binding]) -> Result<Expr> {
    Substitution { bindings: &Vec::from_iter(bindings), drops_quotes: true }
        .of(tree, Quotation::default())
}

#[derive(Clone, Copy)]
struct Substitution<'a> {
    bindings: &'a [&'a Binding],
    drops_quotes: bool,
}

impl Substitution<'_> {
    fn value(&self, tree: &Expr) -> Option<&Expr> {
        let variable = variable_of(tree)?;
        self.bindings.iter().find(|(own, _)| own == variable).map(|(_, value)| value)
    }

    fn of(self, tree: &Expr, quotation: Quotation) -> Result<Expr> {
        if let Some(value) = self.value(tree).filter(|_| !quotation.hides_meaning()) {
            return Ok(match tree.values() {
                [] => value.clone(),
                own => value.with_values([value.values(), own].concat()),
            });
        }
        // Scheme makes its calls before any rule is applied.
        if tree.children().is_empty() || !matches!(tree.kind(), Kind::Atom(_) | Kind::List) {
            return Ok(tree.clone());
        }
        let (below, is_mark) = quotation.below(tree);
        if let (true, [only]) = (is_mark && self.drops_quotes, tree.children())
            && (self.value(only).is_none() || !below.hides_meaning())
        {
            return with_stack(|| self.of(only, below));
        }
        let is_scope = tree.role().stored == Stored::Scope && !quotation.hides_meaning();
        if is_scope && let Some(renamed) = self.without_capture(tree)? {
            return Ok(renamed);
        }
        let splices = matches!(
            tree.operation(),
            None | Some(Operation::Arithmetic | Operation::LinkSignature)
        );
        let mut children = Vec::with_capacity(tree.children().len());
        for (at, child) in tree.children().iter().enumerate() {
            let (reach, mut visible) = (Reach::of(tree, quotation, at), Vec::new());
            let inner = match reach {
                Reach::Free => self,
                _ => {
                    visible.extend(self.bindings.iter().filter(|(own, _)| !reach.hides(own)));
                    Substitution { bindings: &visible, drops_quotes: false }
                }
            };
            let made = with_stack(|| inner.of(child, below))?;
            let is_glob = variable_of(child).is_some_and(|own| own.atom_type() == AtomType::GLOB);
            match splices && is_glob && made.address() != child.address() {
                true if made.atom_type().is_some_and(AtomType::is_link) => {
                    children.extend_from_slice(made.children());
                }
                _ => children.push(made),
            }
        }
        tree.with_children(children)
    }

    /// The result for a scope, if that must rename a variable which one of the values brings.
    fn without_capture(&self, scope: &Expr) -> Result<Option<Expr>> {
        let own = declaration_of(scope).map_or(&[][..], declared);
        let is_captured = |brought: &Expr| {
            variable_of(brought).is_some_and(|brought| Reach::Binds(own).hides(brought))
        };
        let captures = |(_, value): &&Binding| free_variables(value).into_iter().any(is_captured);
        let (Some(atom), true) = (scope.atom(), self.bindings.iter().any(captures)) else {
            return Ok(None);
        };
        let atom_of =
            |(variable, value): &&Binding| Some((variable.clone(), value.atom()?.clone()));
        let Some(values) = self.bindings.iter().map(atom_of).collect::<Option<HashMap<_, _>>>()
        else {
            return Ok(None);
        };
        Ok(Some(Expr::from_atom(&scopes::substitute(atom, &values)?)))
    }
}
