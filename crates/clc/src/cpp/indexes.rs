//! Finds the arithmetic that need not wrap, because it works out an index or counts a loop.
//!
//! Signed overflow is undefined, but hashes wrap on OpenCL's drivers, and rely on it. A compiler can
//! vectorise a loop, or step a pointer through it, only if it may assume that indexes do not, as those
//! drivers do. A hash gets to be an index only by way of `%`, `&` or a shift, which ends the search.

use hashbrown::HashSet;

use super::Module;
use crate::tree::{
    Binary, Expr, ExprKind, Function, Node, Place, PlaceKind, Statement, StatementKind, VariableId,
    walk,
};

pub(super) struct Indexes {
    /// For each variable, whether its address is taken.
    pub addressed: Vec<bool>,
    /// For each variable, whether all the values that it is given are indexes.
    variables: Vec<bool>,
    /// The statements that step a loop's counter.
    steps: HashSet<*const Statement>,
}

/// Adds the variables that `index` is a sum or product of.
fn terms(index: &Expr, found: &mut Vec<VariableId>) {
    match &index.kind {
        _ if !index.ty.is_integer() || index.ty.width() > 1 || index.ty.size() < 4 => {}
        ExprKind::Binary(Binary::Add | Binary::Subtract | Binary::Multiply, left, right) => {
            terms(left, found);
            terms(right, found);
        }
        ExprKind::Convert { value, saturate: false, .. } => terms(value, found),
        _ => found.extend(index.variable()),
    }
}

fn reads(expr: &Expr, variable: VariableId) -> bool {
    Node::Expr(expr)
        .any(|node| matches!(node, Node::Place(place) if place.variable() == Some(variable)))
}

/// Whether `value` moves `variable` by something that does not depend on it.
fn is_step(variable: VariableId, value: &Expr) -> bool {
    matches!(&value.kind, ExprKind::Binary(Binary::Add | Binary::Subtract, old, by)
        if old.variable() == Some(variable) && !reads(by, variable))
}

fn assignment(statement: &Statement) -> Option<(VariableId, &Expr)> {
    match &statement.kind {
        StatementKind::Assign(place, value) => Some((place.variable()?, value)),
        _ => None,
    }
}

impl Indexes {
    pub fn of(function: &Function, module: &Module) -> Self {
        let (mut used, mut steps) = (Vec::new(), HashSet::new());
        let mut values = vec![Vec::new(); function.variables.len()];
        walk(&function.body, &mut |node| match node {
            Node::Expr(Expr { kind: ExprKind::Offset { index, .. }, .. }) => {
                terms(index, &mut used)
            }
            Node::Place(Place { kind: PlaceKind::Element(_, index), .. }) => {
                terms(index, &mut used)
            }
            Node::Statement(statement) => match &statement.kind {
                StatementKind::Call { callee, args, .. } => {
                    let indexes = args.iter().zip(&module.index_params[callee.0]);
                    indexes
                        .filter(|(_, is_index)| **is_index)
                        .for_each(|(arg, _)| terms(arg, &mut used));
                }
                StatementKind::Loop(rounds) => {
                    let counts = |step: &&Statement| {
                        let (variable, value) = assignment(step)?;
                        let ExprKind::Binary(_, _, by) = &value.kind else { return None };
                        let is_simple = !matches!(by.kind, ExprKind::Binary(..));
                        (is_simple
                            && is_step(variable, value)
                            && reads(rounds.test.as_ref()?, variable))
                        .then_some(())
                    };
                    steps.extend(
                        rounds
                            .step
                            .iter()
                            .filter(|step| counts(step).is_some())
                            .map(std::ptr::from_ref),
                    );
                }
                _ => assignment(statement)
                    .into_iter()
                    .for_each(|(id, value)| values[id.0].push(value)),
            },
            _ => {}
        });
        let (addressed, mut variables) = (function.addressed(), vec![false; values.len()]);
        let mut seen = variables.clone();
        while let Some(id) = used.pop() {
            if std::mem::replace(&mut seen[id.0], true) {
                continue;
            }
            // With two starts, one may be a hash and the other what brings it into range.
            let starts = values[id.0].iter().filter(|value| !is_step(id, value)).count();
            if starts + usize::from(id.0 < function.param_count) <= 1 && !addressed[id.0] {
                variables[id.0] = true;
                values[id.0].iter().for_each(|value| terms(value, &mut used));
            }
        }
        Self { addressed, variables, steps }
    }

    pub fn of_params(&self, function: &Function) -> Vec<bool> {
        self.variables[..function.param_count].to_vec()
    }

    /// Whether the value of an assignment may be assumed not to overflow.
    pub fn is_exact(&self, statement: &Statement) -> bool {
        assignment(statement).is_some_and(|(id, _)| self.variables[id.0])
            || self.steps.contains(&std::ptr::from_ref(statement))
    }
}
