//! Decides which loops the host's compiler is told to unroll.
//!
//! The loop over work-items is vectorised only if no loop is left inside it. GCC unrolls short loops
//! by itself, but not those with a fused product, which it takes for a call.

use atomlane_core::Number;

use crate::tree::{
    Binary, Compare, Expr, ExprKind, Loop, Node, Statement, StatementKind, VariableId,
};

/// The most rounds that are unrolled where `#pragma unroll` asks for it, and where it does not.
const MOST_ASKED: u64 = 64;
const MOST_UNASKED: u64 = 32;

/// The most nodes that a loop may grow to without being asked.
const MOST_NODES: u64 = 2000;

fn integer(expr: &Expr) -> Option<i128> {
    match expr.literal()? {
        Number::Integer(value) => Some(value),
        Number::Float(_) => None,
    }
}

fn value_given(statement: &Statement, to: VariableId) -> Option<&Expr> {
    match &statement.kind {
        StatementKind::Assign(place, value) if place.variable() == Some(to) => Some(value),
        _ => None,
    }
}

/// How often a loop runs that counts up between constants, given the statements before it.
fn trip_count(rounds: &Loop, before: &[Statement]) -> Option<u64> {
    let ExprKind::Compare(test @ (Compare::Less | Compare::LessEqual), counter, end) =
        &rounds.test.as_ref()?.kind
    else {
        return None;
    };
    let counter = counter.variable()?;
    let start = integer(
        before.iter().rev().take(4).find_map(|statement| value_given(statement, counter))?,
    )?;
    let next = rounds.step.iter().find_map(|statement| value_given(statement, counter))?;
    let ExprKind::Binary(Binary::Add, _, step) = &next.kind else { return None };
    let length =
        u64::try_from(integer(end)? + i128::from(*test == Compare::LessEqual) - start).ok()?;
    Some(length.div_ceil(u64::try_from(integer(step)?).ok().filter(|&step| step > 0)?))
}

/// The nodes of a block once all its loops are unrolled, if they can be.
fn unrolled_size(block: &[Statement]) -> Option<u64> {
    block.iter().enumerate().try_fold(0, |size: u64, (index, statement)| {
        let own = match &statement.kind {
            StatementKind::Loop(rounds) => {
                trip_count(rounds, &block[..index])?.checked_mul(unrolled_size(&rounds.body)?)?
            }
            StatementKind::If { yes, no, .. } => unrolled_size(yes)? + unrolled_size(no)? + 8,
            StatementKind::Barrier(_) => return None,
            _ => {
                let mut nodes = 0;
                Node::Statement(statement).walk(&mut |_| nodes += 1);
                nodes
            }
        };
        size.checked_add(own).filter(|&size| size <= MOST_NODES)
    })
}

/// The number of rounds to unroll a loop by, given the statements before it.
pub(super) fn count(rounds: &Loop, before: &[Statement]) -> Option<u64> {
    let count = trip_count(rounds, before)?;
    let is_fused = |node| matches!(node, Node::Expr(Expr { kind: ExprKind::MulAdd(_), .. }));
    let is_wanted = match rounds.unroll {
        Some(asked) => count <= MOST_ASKED && (asked == 0 || u64::from(asked) >= count),
        None => {
            count <= MOST_UNASKED
                && unrolled_size(&rounds.body).is_some_and(|size| size * count <= MOST_NODES)
                && rounds.body.iter().any(|statement| Node::Statement(statement).any(is_fused))
        }
    };
    (is_wanted && count > 1).then_some(count)
}
