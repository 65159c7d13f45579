//! Putting definitions and functions' bodies in place of their uses, so that the device sees them.
//!
//! A use that this leaves, such as a recursive one, is executed for each row.

use atomlane_atomese::binding::{declaration_and_rest, declared, free_variables, variable_of};
use atomlane_atomese::expr::{Expr, with_stack};
use atomlane_atomese::roles::{Comparison, Condition, Executed, Matched, Operation, Role};
use atomlane_core::{Atom, AtomType, Result};

use super::{Context, Scope, unsupported};
use crate::functions::{Application, executed_throughout};

/// Definitions can double a form at each step, so only so many uses are replaced.
const MOST_STEPS: usize = 256;
const MOST_BYTES: usize = 1 << 16;

pub(crate) struct Inliner<'a> {
    context: &'a mut dyn Context,
    /// The names whose definitions are being put in.
    open: Vec<Atom>,
    steps: usize,
    /// The arguments that were taken to be plain atoms, and whether each is of a `Put`.
    arguments: Vec<(Expr, bool)>,
    /// A name that stood alone for a `Lambda`, whose variables became the query's.
    pub lender: Option<Atom>,
    /// The variables that are declared around the clause, innermost last.
    declared: Vec<Expr>,
}

/// A variable for whose atoms of some types an inlined form would not give the same.
pub(crate) struct Guard {
    pub position: usize,
    pub types: Vec<AtomType>,
}

type Step = fn(&mut Inliner, &Expr) -> Result<Expr>;

/// The types whose atoms do not give themselves as operands.
pub(crate) fn executable_types() -> Vec<AtomType> {
    let mut types = AtomType::all();
    types.retain(|&own| Role::of(own).is_executable());
    types
}

/// Whether executing a tree once, twice or never comes to the same.
fn is_pure(tree: &Expr) -> bool {
    use Operation::{
        Arithmetic, ElementOf, LinkSignature, LiteralValueOf, SizeOf, TruthOf, ValueOf,
    };
    tree.descendants().all(|part| match part.operation() {
        Some(
            Arithmetic | ValueOf | LiteralValueOf | SizeOf | ElementOf | TruthOf(_) | LinkSignature,
        ) => true,
        _ => !part.is_executable(),
    })
}

impl<'a> Inliner<'a> {
    pub fn new(context: &'a mut dyn Context) -> Self {
        Self {
            context,
            open: Vec::new(),
            steps: 0,
            arguments: Vec::new(),
            lender: None,
            declared: Vec::new(),
        }
    }

    /// What must be checked of the rows, for all that it has inlined so far.
    pub fn guards(&self, scope: &Scope) -> Vec<Guard> {
        let mut guards = Vec::new();
        for (argument, is_put) in &self.arguments {
            // A `Put` maps over a set, and executes what is inside any link.
            let positions = match is_put {
                true => scope.positions_in(argument),
                false => Vec::from_iter(scope.position(argument)),
            };
            for position in positions {
                let mut types = AtomType::all();
                types.retain(|&own| {
                    scope.variables()[position].admits(own)
                        && (Role::of(own).is_executable() || *is_put && own.is_link())
                });
                guards.extend((!types.is_empty()).then_some(Guard { position, types }));
            }
        }
        guards
    }

    /// A pattern under a declaration.
    pub fn pattern(&mut self, declaration: Option<&Expr>, tree: &Expr) -> Result<Expr> {
        let outer = self.declared.len();
        self.declared.extend_from_slice(declaration.map_or(&[], declared));
        let inlined = self.clause(tree);
        self.declared.truncate(outer);
        inlined
    }

    /// Notes that a name stands for its `Lambda`'s body alone, which is right only if no type is lost.
    fn lend(&mut self, name: &Expr, declaration: Option<&Expr>) -> Result<()> {
        self.lender = name.atom().cloned();
        let is_lost = |typed: &Expr| {
            let own = self.declared.iter().rfind(|own| variable_of(own) == variable_of(typed));
            !typed.children().is_empty() && own.map(Expr::atom) != Some(typed.atom())
        };
        if declaration.map_or(&[][..], declared).iter().any(is_lost) {
            return Err(unsupported(&format!(
                "a {} as a clause, whose Lambda has types that the query does not declare alike,",
                name.head()
            )));
        }
        Ok(())
    }

    fn clause(&mut self, tree: &Expr) -> Result<Expr> {
        let clause: Step = |this, tree| this.clause(tree);
        match (tree.role().matched, tree.operation()) {
            (Matched::Condition(Condition::Present), _) => Ok(tree.clone()),
            (Matched::Condition(Condition::Exists), _) => match declaration_and_rest(tree) {
                (declaration, [body]) => {
                    let body = self.pattern(declaration, body)?;
                    tree.with_children(declaration.cloned().into_iter().chain([body]).collect())
                }
                _ => Ok(tree.clone()),
            },
            (Matched::Condition(Condition::Comparison(_)), _) => self.value(tree),
            (Matched::Condition(_) | Matched::Choice, None) if tree.head() != "AbsentLink" => {
                tree.map(|part| self.clause(part))
            }
            (_, Some(Operation::Defined)) => {
                self.within(tree, |this, body| match (body.head(), declaration_and_rest(body)) {
                    ("LambdaLink", (declaration, [body])) => {
                        this.lend(tree, declaration)?;
                        this.clause(body).map(Some)
                    }
                    _ => this.clause(body).map(Some),
                })
            }
            (_, Some(Operation::Put | Operation::Call)) => self.application(tree, clause, true),
            _ => Ok(tree.clone()),
        }
    }

    /// A rewrite or an operand. If the result is not executable, it is built as a plain rewrite is.
    pub fn value(&mut self, tree: &Expr) -> Result<Expr> {
        match tree.operation() {
            Some(Operation::Defined) => self.within(tree, |this, body| {
                let is_plain = free_variables(body).is_empty() && gives_no_truth(body);
                is_plain.then(|| this.value(body)).transpose()
            }),
            Some(Operation::Put | Operation::Call) => {
                self.application(tree, |this, tree| this.value(tree), false)
            }
            Some(Operation::Comparison(Comparison::Identical)) => Ok(tree.clone()),
            Some(
                Operation::Arithmetic
                | Operation::Comparison(_)
                | Operation::LinkSignature
                | Operation::Cond,
            ) => tree.map(|operand| self.value(operand)),
            _ if let (true, [atom, key, value]) = (tree.is_assignment(), tree.children()) => {
                tree.with_children(vec![atom.clone(), key.clone(), self.value(value)?])
            }
            _ => Ok(tree.clone()),
        }
    }

    /// What `inline` makes of a name's definition, or else the name.
    fn within(
        &mut self,
        tree: &Expr,
        inline: impl FnOnce(&mut Self, &Expr) -> Result<Option<Expr>>,
    ) -> Result<Expr> {
        let name = tree.atom().expect("a name is a node");
        self.steps += 1;
        if self.open.contains(name) || self.steps > MOST_STEPS {
            return Ok(tree.clone());
        }
        let body = self.context.definition(name)?;
        self.open.push(name.clone());
        let inlined = with_stack(|| inline(self, &body));
        self.open.pop();
        Ok(inlined?.filter(|own| own.size().bytes <= MOST_BYTES).unwrap_or_else(|| tree.clone()))
    }

    fn application(&mut self, tree: &Expr, step: Step, is_clause: bool) -> Result<Expr> {
        let application = Application::of(tree)?;
        let given = match application.argument.atom_type() {
            Some(AtomType::LIST) => application.argument.map(|own| self.value(own))?,
            _ => self.value(application.argument)?,
        };
        let mut inlined = None;
        let mut apply = |this: &mut Self, function: &Expr| {
            let reduced = this.reduced(&application, function, &given, is_clause)?;
            inlined = reduced.map(|reduced| step(this, &reduced)).transpose()?;
            Ok(None)
        };
        match application.function.operation() {
            Some(Operation::Defined) if application.is_indirect() => {
                self.within(application.function, |this, function| {
                    if free_variables(function).is_empty() {
                        apply(this, function)
                    } else {
                        Ok(None)
                    }
                })?;
            }
            _ if application.is_indirect() => {}
            _ if application.function.role().executed == Executed::Refused => {}
            _ => _ = with_stack(|| apply(self, application.function))?,
        }
        Ok(inlined.unwrap_or_else(|| tree.clone()))
    }

    /// A function's body with its arguments in it, if executing that gives the same.
    fn reduced(
        &mut self,
        application: &Application,
        function: &Expr,
        given: &Expr,
        is_clause: bool,
    ) -> Result<Option<Expr>> {
        let (is_put, is_named) =
            (application.is_put(), function.operation() == Some(Operation::Defined));
        let function = application.function(function)?;
        let Ok(arguments) = application.arguments(&function, given) else { return Ok(None) };
        self.steps += 1;
        if self.steps > MOST_STEPS
            || is_named
            || !is_pure(given)
            || is_put && (function.has_types() || given.atom_type() == Some(AtomType::SET))
            || given.descendants().any(|part| part.atom_type() == Some(AtomType::GLOB))
        {
            return Ok(None);
        }
        let (is_computed, body) = (arguments.iter().any(Expr::is_executable), &function.body);
        // An argument inside a link of data, or that is not executed, would not be computed.
        let takes_results = || {
            body.descendants().all(|part| {
                part.children().is_empty()
                    || matches!(part.operation(), Some(Operation::Arithmetic))
                    || matches!(part.operation(), Some(Operation::Comparison(how)) if how != Comparison::Identical)
                    || is_clause && matches!(part.head(), "AndLink" | "OrLink" | "NotLink")
            })
        };
        let is_data = || body.descendants().all(|part| !part.is_executable() && !part.is_special());
        let reduced = function.applied_to(arguments)?;
        let has_quote = reduced.descendants().any(|part| part.role().matched == Matched::Quotation);
        let inlined = match is_clause {
            _ if reduced.size().bytes > MOST_BYTES || has_quote && !is_clause => return Ok(None),
            _ if !is_clause && !gives_no_truth(&reduced) => return Ok(None),
            true if !is_computed || takes_results() => reduced,
            false if is_put && (!is_computed || takes_results() || is_data()) => {
                executed_throughout(&reduced)?
            }
            false if !is_computed || takes_results() => reduced,
            false
                if is_data()
                    && arguments
                        .iter()
                        .all(|own| own.is_executable() || own.children().is_empty()) =>
            {
                executed_throughout(&reduced)?
            }
            _ => return Ok(None),
        };
        self.arguments.extend(arguments.iter().map(|own| (own.clone(), is_put)));
        Ok(Some(inlined))
    }
}

/// Whether it means the same as a function's result as it does as a plain rewrite or an operand.
fn gives_no_truth(tree: &Expr) -> bool {
    tree.role().executed != Executed::Connective
        && !matches!(tree.head(), "MemberLink" | "SubsetLink")
}
