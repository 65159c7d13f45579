//! `Put`, `ExecutionOutput` and `Evaluation` as the application of a function to arguments.

use atomlane_atomese::binding::{
    declaration_and_rest, declared, free_variables, substitute, variable_of,
};
use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Operation, Stored, unsupported};
use atomlane_core::{Atom, AtomType, Error, Result};

/// A link that applies a function.
pub(crate) struct Application<'t> {
    link: &'t Expr,
    declaration: Option<&'t Expr>,
    /// A `Lambda`, a name for one, or a body.
    pub function: &'t Expr,
    pub argument: &'t Expr,
}

/// A body, and the variables that it takes.
pub(crate) struct Function {
    pub declaration: Option<Expr>,
    pub parameters: Vec<Atom>,
    pub body: Expr,
}

impl<'t> Application<'t> {
    pub fn of(link: &'t Expr) -> Result<Self> {
        let (declaration, parts) = match link.operation() {
            Some(Operation::Put) => declaration_and_rest(link),
            _ => (None, link.children()),
        };
        let [function, argument] = parts else {
            return Err(Error::Invalid(format!(
                "{} takes a function and its arguments",
                link.head()
            )));
        };
        Ok(Self { link, declaration, function, argument })
    }

    pub fn is_put(&self) -> bool {
        self.link.operation() == Some(Operation::Put)
    }

    /// Whether its function is a name, or something else that gives a function when it is executed.
    pub fn is_indirect(&self) -> bool {
        match self.function.operation() {
            _ if self.declaration.is_some() => false,
            Some(Operation::Defined) => true,
            Some(Operation::ValueOf | Operation::LiteralValueOf) => !self.is_put(),
            _ => false,
        }
    }

    /// Its function, which has come to `tree`. One that declares no variables takes its free ones.
    pub fn function(&self, tree: &Expr) -> Result<Function> {
        let (declaration, body) = match (self.declaration, tree.head(), declaration_and_rest(tree))
        {
            (None, "LambdaLink", (declaration, [body])) => (declaration, body),
            (None, "LambdaLink", _) => {
                return Err(Error::Invalid(
                    "Lambda takes optional variables and one body".to_owned(),
                ));
            }
            _ if !self.is_put()
                && !tree.atom_type().is_some_and(AtomType::is_link)
                && !tree.is_executable() =>
            {
                let (link, called) = (self.link.head(), tree.describe());
                return Err(Error::Invalid(format!(
                    "{link} cannot call {called}, which is no function"
                )));
            }
            (declaration, ..) => (declaration, tree),
        };
        let variables =
            declaration.map_or_else(|| free_variables(body), |all| declared(all).iter().collect());
        let mut parameters = Vec::new();
        for variable in variables {
            match variable_of(variable) {
                Some(node) if parameters.contains(node) => {}
                Some(node) if node.atom_type() == AtomType::VARIABLE => {
                    parameters.push(node.clone())
                }
                _ => {
                    let head = variable_of(variable)
                        .map_or(variable.head(), |node| node.atom_type().name());
                    return Err(unsupported(format_args!(
                        "{head} as a parameter of {}",
                        self.link.head()
                    )));
                }
            }
        }
        Ok(Function { declaration: declaration.cloned(), parameters, body: body.clone() })
    }

    /// The arguments in a `List`. A `Put` with one variable takes a `List` as it is.
    pub fn arguments<'a>(&self, function: &Function, given: &'a Expr) -> Result<&'a [Expr]> {
        let wanted = function.parameters.len();
        let arguments = match self.is_put() && wanted == 1 {
            true => std::slice::from_ref(given),
            false => unlisted(given),
        };
        if arguments.len() == wanted {
            return Ok(arguments);
        }
        let (link, given) = (self.link.head(), arguments.len());
        Err(Error::Invalid(format!("{link} has {given} arguments for {wanted} variables")))
    }
}

/// The children of a `List`, or else the one tree.
pub(crate) fn unlisted(tree: &Expr) -> &[Expr] {
    if tree.atom_type() == Some(AtomType::LIST) {
        tree.children()
    } else {
        std::slice::from_ref(tree)
    }
}

impl Function {
    pub fn has_types(&self) -> bool {
        let all = self.declaration.as_ref().map_or(&[][..], declared);
        all.iter().any(|variable| !variable.children().is_empty())
    }

    pub fn applied_to(&self, arguments: &[Expr]) -> Result<Expr> {
        let bindings = self.parameters.iter().cloned().zip(arguments.iter().cloned());
        substitute(&self.body, &Vec::from_iter(bindings))
    }
}

/// A form that executes each executable part of a tree, and builds its links around the results.
pub(crate) fn executed_throughout(tree: &Expr) -> Result<Expr> {
    let Some(link) = tree.atom_type().filter(|own| own.is_link()) else { return Ok(tree.clone()) };
    if tree.is_executable() || tree.role().stored == Stored::Scope {
        return Ok(tree.clone());
    }
    let inside = tree.map(executed_throughout)?;
    if !inside.children().iter().any(Expr::is_executable) {
        return Ok(inside);
    }
    let link = Expr::from_atom(&Atom::node(AtomType::TYPE, link.name())?);
    let maker = Expr::link("LinkSignatureLink", [&[link], inside.children()].concat())?;
    Ok(if tree.values().is_empty() { maker } else { maker.with_values(tree.values().to_vec()) })
}

/// Each test of a `Cond` with its branch, and the branch for when none holds.
pub(crate) fn cases(cond: &Expr) -> (Vec<(&Expr, &Expr)>, Option<&Expr>) {
    let (mut cases, mut rest) = (Vec::new(), cond.children());
    loop {
        rest = match rest {
            [pair, rest @ ..]
                if let [test, branch] = unlisted(pair)
                    && (is_test(test) || !rest.is_empty()) =>
            {
                cases.push((test, branch));
                rest
            }
            [test, branch, rest @ ..] => {
                cases.push((test, branch));
                rest
            }
            _ => return (cases, rest.first()),
        };
    }
}

fn is_test(tree: &Expr) -> bool {
    tree.atom_type()
        .is_some_and(|own| own.is_a("EvaluatableLink") || own.is_a("DefinedPredicateNode"))
}
