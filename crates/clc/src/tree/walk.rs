//! Visits the nodes of a tree.

use super::{AssemblyPart, Atomic, Expr, ExprKind, Place, PlaceKind, Statement, StatementKind};

/// Any node of a function's body.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "named after what they hold")]
pub enum Node<'t> {
    Statement(&'t Statement),
    Expr(&'t Expr),
    Place(&'t Place),
}

/// A [`Node`] that may be changed.
#[derive(Debug)]
#[allow(missing_docs, reason = "named after what they hold")]
pub enum NodeMut<'t> {
    Statement(&'t mut Statement),
    Expr(&'t mut Expr),
    Place(&'t mut Place),
}

/// The body of both `children` methods, which differ only in how they borrow.
macro_rules! children {
    ($node:ident, $visit:ident, $Node:ident, $iter:ident $(, $mut:tt)?) => {
        match $node {
            $Node::Expr(expr) => match &$($mut)? expr.kind {
                ExprKind::Literal(_) | ExprKind::Zero | ExprKind::WorkItem(_) => {}
                ExprKind::Load(place) | ExprKind::Address(place) => $visit($Node::Place(place)),
                ExprKind::Unary(_, value)
                | ExprKind::Convert { value, .. }
                | ExprKind::Bitcast(value)
                | ExprKind::Splat(value)
                | ExprKind::Swizzle(value, _) => $visit($Node::Expr(value)),
                ExprKind::Offset { pointer: left, index: right, .. }
                | ExprKind::Distance(left, right)
                | ExprKind::Binary(_, left, right)
                | ExprKind::Compare(_, left, right)
                | ExprKind::And(left, right)
                | ExprKind::Or(left, right) => {
                    $visit($Node::Expr(left));
                    $visit($Node::Expr(right));
                }
                ExprKind::MulAdd(three) | ExprKind::Conditional(three) | ExprKind::Select(three) => {
                    three.$iter().map($Node::Expr).for_each($visit)
                }
                ExprKind::Compose(all) | ExprKind::Math(_, all) => {
                    all.$iter().map($Node::Expr).for_each($visit)
                }
            },
            $Node::Place(place) => match &$($mut)? place.kind {
                PlaceKind::Variable(_) | PlaceKind::Static(_) => {}
                PlaceKind::Deref(pointer) | PlaceKind::Run(pointer) => $visit($Node::Expr(pointer)),
                PlaceKind::Field(whole, _) => $visit($Node::Place(whole)),
                PlaceKind::Element(whole, index) => {
                    $visit($Node::Place(whole));
                    $visit($Node::Expr(index));
                }
            },
            $Node::Statement(statement) => match &$($mut)? statement.kind {
                StatementKind::Break
                | StatementKind::Continue
                | StatementKind::Label(_)
                | StatementKind::Goto(_)
                | StatementKind::Barrier(_)
                | StatementKind::Fence(_) => {}
                StatementKind::Assign(place, value) => {
                    $visit($Node::Expr(value));
                    $visit($Node::Place(place));
                }
                StatementKind::Call { args, .. }
                | StatementKind::SubGroup { args, .. }
                | StatementKind::Print { args, .. } => args.$iter().map($Node::Expr).for_each($visit),
                StatementKind::If { condition, yes, no } => {
                    $visit($Node::Expr(condition));
                    yes.$iter().chain(no).map($Node::Statement).for_each($visit);
                }
                StatementKind::Loop(own) => {
                    own.test.$iter().map($Node::Expr).for_each(&mut $visit);
                    let statements = own.body.$iter().chain(own.step.$iter());
                    statements.map($Node::Statement).for_each(&mut $visit);
                    own.repeat.$iter().map($Node::Expr).for_each($visit);
                }
                StatementKind::Switch { value, cases } => {
                    $visit($Node::Expr(value));
                    let statements = cases.$iter().flat_map(|case| case.body.$iter());
                    statements.map($Node::Statement).for_each($visit);
                }
                StatementKind::Return(value) => value.$iter().map($Node::Expr).for_each($visit),
                StatementKind::Atomic { operation, place, operand, .. } => {
                    $visit($Node::Place(place));
                    if let Atomic::CompareExchange(expected) = operation {
                        $visit($Node::Expr(expected));
                    }
                    $visit($Node::Expr(operand));
                }
                StatementKind::Assembly { parts, .. } => {
                    for part in parts {
                        match part {
                            AssemblyPart::Text(_) => {}
                            AssemblyPart::Input(value) => $visit($Node::Expr(value)),
                            AssemblyPart::Output(place) => $visit($Node::Place(place)),
                        }
                    }
                }
            },
        }
    };
}

impl<'t> Node<'t> {
    /// Visits the nodes directly below this one.
    pub fn children(self, mut visit: impl FnMut(Node<'t>)) {
        children!(self, visit, Node, iter)
    }

    /// Visits this node, then all below it.
    pub fn walk(self, visit: &mut impl FnMut(Node<'t>)) {
        visit(self);
        self.children(|child| child.walk(visit));
    }

    /// Whether `test` holds of this node or of any below it.
    pub fn any(self, mut test: impl FnMut(Node<'t>) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |node| found = found || test(node));
        found
    }
}

impl<'t> NodeMut<'t> {
    /// Visits the nodes directly below this one.
    pub fn children(self, mut visit: impl FnMut(NodeMut<'t>)) {
        children!(self, visit, NodeMut, iter_mut, mut)
    }

    /// Visits all below this node, then the node. So what replaces a node is not visited again.
    pub fn walk(mut self, visit: &mut impl FnMut(NodeMut)) {
        let again = match &mut self {
            Self::Statement(statement) => NodeMut::Statement(statement),
            Self::Expr(expr) => NodeMut::Expr(expr),
            Self::Place(place) => NodeMut::Place(place),
        };
        again.children(|child| child.walk(visit));
        visit(self);
    }
}

/// Visits every node of a block, each before those below it.
pub fn walk<'t>(block: &'t [Statement], visit: &mut impl FnMut(Node<'t>)) {
    block.iter().for_each(|statement| Node::Statement(statement).walk(visit));
}

/// Visits every node of a block, each after those below it.
pub fn walk_mut(block: &mut [Statement], visit: &mut impl FnMut(NodeMut)) {
    block.iter_mut().for_each(|statement| NodeMut::Statement(statement).walk(visit));
}
