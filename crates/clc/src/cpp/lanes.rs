//! Joins statements that set each lane of a vector in the same way into one that sets the vector.
//!
//! Tuned kernels spell `sum.x += a.x * b; sum.y += a.y * b; ...` out for the sake of GPUs. GCC finds
//! the vector again only in simple cases.

use atomlane_core::Number;

use crate::tree::{
    Expr, ExprKind, Location, Node, NodeMut, Place, PlaceKind, Statement, StatementKind, Type,
    VariableId,
};

struct Joiner<'j> {
    /// For each variable, whether its address is taken.
    addressed: &'j [bool],
    /// The variable that the statements change, if they name one.
    target: Option<VariableId>,
    ty: &'j Type,
}

/// The vector that `place` is this lane of.
fn vector_of(place: &Place, lane: usize) -> Option<&Place> {
    let PlaceKind::Element(whole, index) = &place.kind else { return None };
    let is_lane = index.literal() == Some(Number::Integer(lane as i128));
    (is_lane && whole.ty.width() >= 4 && !place.volatile && !place.packed).then_some(whole)
}

/// The expression that all of `each` are, wherever they were written.
fn common(each: impl Iterator<Item = Option<Expr>>) -> Option<Expr> {
    let mut each = each.collect::<Option<Vec<_>>>()?;
    for expr in &mut each {
        NodeMut::Expr(expr).walk(&mut |node| {
            if let NodeMut::Place(place) = node {
                place.at = Location::default();
            }
        });
    }
    // 0.0 is equal to -0.0, but no stand-in for it.
    let is_zero =
        |node: Node| matches!(node, Node::Expr(expr) if expr.literal() == Some(0f64.into()));
    let first = each.pop().filter(|first| !Node::Expr(first).any(is_zero))?;
    each.iter().all(|expr| *expr == first).then_some(first)
}

impl Joiner<'_> {
    /// Whether no store to a lane can change what `node` gives.
    fn is_steady(&self, node: Node) -> bool {
        !node.any(|inner| match inner {
            Node::Expr(Expr { kind: ExprKind::Load(place), .. }) => {
                let variable = place.root().variable();
                variable.is_none_or(|id| self.addressed[id.0]) || variable == self.target
            }
            _ => false,
        })
    }

    /// The vector whose lanes are `places`, in order. It is the target or does not overlap it.
    fn place<'p>(&self, places: impl Iterator<Item = Option<&'p Place>>) -> Option<Place> {
        let loads =
            places.enumerate().map(|(lane, own)| Some(vector_of(own?, lane)?.clone().load()));
        let ExprKind::Load(place) = common(loads)?.kind else { return None };
        (place.ty == *self.ty && self.is_steady(Node::Place(&place))).then_some(*place)
    }

    /// The vector whose lanes are these, which all have its lanes' type.
    fn expr(&self, lanes: &[&Expr]) -> Option<Expr> {
        let operand = |position: usize| {
            let each = lanes.iter().map(|&lane| match (&lane.kind, &lanes[0].kind) {
                (ExprKind::MulAdd(three), ExprKind::MulAdd(_)) => Some(&three[position]),
                (ExprKind::Binary(own, left, right), ExprKind::Binary(first, ..))
                    if own == first =>
                {
                    Some(&**[left, right][position])
                }
                _ => None,
            });
            self.expr(&each.collect::<Option<Vec<_>>>()?)
        };
        let places = lanes.iter().map(|lane| match &lane.kind {
            ExprKind::Load(place) => Some(&**place),
            _ => None,
        });
        let kind = match &lanes[0].kind {
            ExprKind::MulAdd(_) => ExprKind::MulAdd([operand(0)?, operand(1)?, operand(2)?].into()),
            ExprKind::Binary(operator, ..) => {
                ExprKind::Binary(*operator, operand(0)?.into(), operand(1)?.into())
            }
            _ if let Some(place) = self.place(places) => ExprKind::Load(place.into()),
            _ if self.is_steady(Node::Expr(lanes[0])) => {
                ExprKind::Splat(common(lanes.iter().map(|&lane| Some(lane.clone())))?.into())
            }
            _ => return None,
        };
        Some(Expr::new(self.ty.clone(), kind))
    }
}

fn assignment(statement: &Statement) -> Option<(&Place, &Expr)> {
    match &statement.kind {
        StatementKind::Assign(place, value) => Some((place, value)),
        _ => None,
    }
}

/// The one assignment that does the work of the first statements of `block`, one for each of its lanes.
pub(super) fn joined(block: &[Statement], addressed: &[bool]) -> Option<(Place, Expr)> {
    let first = vector_of(assignment(block.first()?)?.0, 0)?;
    let run = block.get(..first.ty.width().into()).filter(|_| first.ty.is_float())?;
    let (places, values): (Vec<_>, Vec<_>) = run.iter().map(assignment).collect::<Option<_>>()?;
    let joiner = Joiner { addressed, target: first.root().variable(), ty: &first.ty };
    Some((joiner.place(places.into_iter().map(Some))?, joiner.expr(&values)?))
}
