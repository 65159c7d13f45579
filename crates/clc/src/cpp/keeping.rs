//! Decides how each variable gets past a barrier on the host.
//!
//! A compiler knows nothing of a number that it loads, so an index that was saved keeps the loop
//! over work-items from being vectorised. Most indexes are made of an item's ids, the kernel's
//! arguments and the counters of loops. So they are worked out again after the barrier, and a
//! counter that is the same for all items is kept once for the group.

use std::ops::Range;

use atomlane_core::Number;
use hashbrown::{HashMap, HashSet};

use super::flow::Flow;
use crate::tree::{
    Binary, Expr, ExprKind, Function, Node, Space, Statement, StatementKind, Type, VariableId,
    WorkItem, walk,
};

/// A variable that is larger than this is not copied to and from its slot, but lives there.
const MOST_COPIED_BYTES: usize = 1024;

/// The most assignments that the value of a recomputed variable may rest on.
const MOST_SOURCES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Keeping {
    /// No barrier needs it.
    Dropped,
    /// It is a kernel's argument that never changes, which every step is given.
    Passed,
    /// It counts the rounds of a loop, which all items go through together.
    Counted,
    /// The assignment at this node is run again.
    Recomputed(usize),
    /// It is copied to and from an array with a slot for each item.
    Saved,
    /// It lives in its slot.
    Resident,
}

pub(super) struct Plan {
    pub keepings: Vec<Keeping>,
    /// The variables that must get past the barrier at each node.
    pub alive: HashMap<usize, Vec<VariableId>>,
}

/// What an integer or a pointer is made of, if getting it is cheap and reads no memory.
#[derive(Clone)]
struct Formula {
    per_item: bool,
    /// The nodes that change the variables that it reads, directly or not.
    sources: Vec<usize>,
    /// The nodes where the counters that it reads are known.
    within: Range<usize>,
}

const FIXED: Formula = Formula { per_item: false, sources: Vec::new(), within: 0..usize::MAX };

fn formula(expr: &Expr, known: &[Option<Formula>]) -> Option<Formula> {
    let mut whole = FIXED;
    let is_costly = Node::Expr(expr).any(|node| match node {
        Node::Expr(inner)
            if inner.ty.is_float()
                || inner.ty.width() > 1
                || matches!(inner.ty, Type::Array(..) | Type::Record(_)) =>
        {
            true
        }
        Node::Expr(Expr {
            kind: ExprKind::Binary(Binary::Divide | Binary::Remainder, _, by),
            ..
        }) => !matches!(by.literal(), Some(Number::Integer(1..))),
        Node::Expr(Expr { kind: ExprKind::Address(place), .. }) => {
            whole.per_item |= place.root().variable().is_some();
            false
        }
        Node::Expr(Expr { kind: ExprKind::WorkItem(fact), .. }) => {
            use WorkItem::{GlobalId, LocalId, SubGroupId};
            whole.per_item |= matches!(fact, GlobalId(_) | LocalId(_) | SubGroupId);
            false
        }
        Node::Expr(Expr { kind: ExprKind::Load(place), .. }) => {
            let read = place.variable().filter(|_| !place.volatile);
            let Some(read) = read.and_then(|variable| known[variable.0].as_ref()) else {
                return true;
            };
            whole.per_item |= read.per_item;
            whole.sources.extend(&read.sources);
            whole.within =
                whole.within.start.max(read.within.start)..whole.within.end.min(read.within.end);
            false
        }
        _ => false,
    });
    whole.sources.sort_unstable();
    whole.sources.dedup();
    (!is_costly && whole.sources.len() <= MOST_SOURCES).then_some(whole)
}

/// The value that the node gives to the whole of a variable.
fn assigned<'f>(flow: &Flow<'f>, node: usize) -> Option<&'f Expr> {
    match &flow.nodes[node].statement?.kind {
        StatementKind::Assign(place, value) if place.variable().is_some() && !place.volatile => {
            Some(value)
        }
        _ => None,
    }
}

/// The formula of a variable that is set just before a loop, moved only by that loop's step, read only
/// inside it, and the same for all items in each round.
fn counter(flow: &Flow, id: VariableId, known: &mut [Option<Formula>]) -> Option<Formula> {
    let [start, step] = flow.variables[id.0].writes[..] else { return None };
    let head = (start + 1..step).find(|&node| assigned(flow, node).is_none())?;
    let statement @ Statement { kind: StatementKind::Loop(rounds), .. } =
        flow.nodes[head].statement?
    else {
        return None;
    };
    let within = flow.span(statement);
    let is_entered_once = (start + 1..=head).all(|node| flow.follows_only(node, node - 1, &within))
        && (head + 1..within.end).all(|node| flow.follows_only(node, head, &within));
    if !is_entered_once
        || !rounds.step.iter().any(|own| flow.span(own).start == step)
        || !flow.variables[id.0].reads.iter().all(|read| within.contains(read))
    {
        return None;
    }
    let first = formula(assigned(flow, start)?, known)?;
    known[id.0] = Some(FIXED);
    let next = assigned(flow, step).and_then(|value| formula(value, known));
    known[id.0] = None;
    (!first.per_item && !next?.per_item).then(|| Formula {
        per_item: false,
        sources: vec![start, step],
        within,
    })
}

fn may_point_at_private(ty: &Type, seen: &mut HashSet<usize>) -> bool {
    match ty {
        Type::Array(element, _) => may_point_at_private(element, seen),
        Type::Record(record) => {
            seen.insert(record.id)
                && record.fields.iter().any(|field| may_point_at_private(&field.ty, seen))
        }
        _ => *ty == Type::Pointer(Space::Private),
    }
}

/// `spend` is told of the work that is done, and may end it.
pub(super) fn plan<E>(
    function: &Function,
    flow: &Flow,
    mut spend: impl FnMut(usize) -> Result<(), E>,
) -> Result<Plan, E> {
    let count = function.variables.len();
    let mut plan = Plan { keepings: vec![Keeping::Dropped; count], alive: HashMap::new() };
    let (mut known, mut is_pointed_at) = (vec![None; count], false);
    let mut order: Vec<_> = (0..count).map(VariableId).collect();
    order.sort_by_key(|id| flow.variables[id.0].writes.first());
    for id in order {
        let (accesses, ty) = (&flow.variables[id.0], &function.variables[id.0].ty);
        if id.0 < function.param_count && accesses.writes.is_empty() {
            (plan.keepings[id.0], known[id.0]) = (Keeping::Passed, Some(FIXED));
            continue;
        }
        let live = flow.live_after(id);
        spend(live.len())?;
        let mut barriers: Vec<_> =
            live.iter().copied().filter(|&node| flow.is_barrier(node)).collect();
        let is_plain = id.0 >= function.param_count && !accesses.is_addressed;
        let recomputed = match accesses.writes[..] {
            [only] if is_plain => assigned(flow, only).and_then(|value| formula(value, &known)),
            _ => None,
        };
        let holds = |formula: &Formula| {
            !formula.sources.iter().any(|source| live.contains(source))
                && accesses.reads.iter().chain(&barriers).all(|node| formula.within.contains(node))
        };
        plan.keepings[id.0] = if let Some(mut formula) = recomputed.filter(holds) {
            formula.sources.push(accesses.writes[0]);
            known[id.0] = Some(formula);
            Keeping::Recomputed(accesses.writes[0])
        } else if is_plain
            && ty.is_integer()
            && let Some(formula) = counter(flow, id, &mut known)
        {
            spend(formula.within.len())?;
            barriers = formula.within.clone().filter(|&node| flow.is_barrier(node)).collect();
            known[id.0] = Some(formula);
            if barriers.is_empty() { Keeping::Dropped } else { Keeping::Counted }
        } else if barriers.is_empty() {
            Keeping::Dropped
        } else {
            is_pointed_at |= may_point_at_private(ty, &mut HashSet::new());
            if ty.size() > MOST_COPIED_BYTES { Keeping::Resident } else { Keeping::Saved }
        };
        barriers.into_iter().for_each(|node| plan.alive.entry(node).or_default().push(id));
    }
    // A pointer that is saved, or hidden in another type, needs its target to stay where it is.
    walk(&function.body, &mut |node| {
        if let Node::Expr(Expr { kind: ExprKind::Convert { value, .. }, .. }) = node {
            is_pointed_at |= value.ty == Type::Pointer(Space::Private);
        }
    });
    for (keeping, accesses) in plan.keepings.iter_mut().zip(&flow.variables) {
        if is_pointed_at && accesses.is_addressed {
            *keeping = Keeping::Resident;
        }
    }
    Ok(plan)
}
