//! Statements and temporaries, which keep an expression's effects in their order.

use atomlane_core::Result;

use super::value::{Category, Value};
use crate::parse::Parser;
use crate::token::Position;
use crate::tree::{
    Binary, Block, Expr, ExprKind, Location, Node, NodeMut, Place, PlaceKind, Statement,
    StatementKind, Type, Variable, VariableId,
};

/// An expression that is deeper than this is cut by a temporary, so that a long sum is not nesting.
const DEEPEST: usize = 48;

/// An operand, and the statements that must run just before it is evaluated.
pub(crate) type Apart<'a, T = Value<'a>> = (Block, T);

fn depth(node: Node) -> usize {
    let mut below = 0;
    node.children(|child| below = below.max(depth(child)));
    below + 1
}

impl<'a> Parser<'a> {
    pub(super) fn emit(&mut self, at: Position<'a>, kind: StatementKind) {
        let at = self.locate(at);
        self.out.body.block.push(Statement { kind, at });
    }

    /// How many statements the current block has.
    pub fn mark(&self) -> usize {
        self.out.body.block.len()
    }

    /// Cuts out the statements since a [`mark`](Self::mark).
    pub fn cut(&mut self, mark: usize) -> Block {
        self.out.body.block.split_off(mark)
    }

    /// Runs `read`, and cuts out the statements that it makes.
    pub fn apart<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Apart<'a, T>> {
        let mark = self.mark();
        let outcome = read(self)?;
        Ok((self.cut(mark), outcome))
    }

    /// Reads an operand's value, apart from the statements that it needs.
    pub fn operand(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<Value<'a>>,
    ) -> Result<Apart<'a>> {
        self.apart(|parser| read(parser).and_then(|value| parser.read(value)))
    }

    pub(super) fn paste(&mut self, statements: Block) {
        self.out.body.block.extend(statements);
    }

    /// Appends `statements`, and makes sure that they do not change the `earlier` operands.
    pub fn paste_after(&mut self, earlier: &mut [Value<'a>], statements: Block) {
        let is_harmless = |statement: &Statement| matches!(&statement.kind, StatementKind::Assign(place, _) if self.is_temporary(place));
        if !statements.iter().all(is_harmless) {
            for value in earlier {
                let at = self.locate(value.at);
                match &mut *value.kind {
                    Category::Pure(expr) => self.freeze(expr, at),
                    Category::Object(place) | Category::Lanes(place, _) => self.pin(place),
                    Category::Nothing | Category::Text(_) => {}
                }
            }
        }
        self.paste(statements);
    }

    fn is_temporary(&self, place: &Place) -> bool {
        place.variable().is_some_and(|id| self.out.body.variables[id.0].name.is_empty())
    }

    pub(super) fn temporary(&mut self, ty: Type, at: Location) -> Place {
        let id = VariableId(self.out.body.variables.len());
        self.out.body.variables.push(Variable::temporary(ty.clone()));
        Place::new(ty, PlaceKind::Variable(id), at)
    }

    /// A new temporary that is set to `value` now.
    pub(super) fn copy(&mut self, value: Expr, at: Location) -> Place {
        let place = self.temporary(value.ty.clone(), at);
        self.out
            .body
            .block
            .push(Statement { kind: StatementKind::Assign(place.clone(), value), at });
        place
    }

    /// Makes `expr` one that no later statement changes, and that is cheap to repeat.
    pub(super) fn settle(&mut self, expr: &mut Expr, at: Location) {
        match &mut expr.kind {
            ExprKind::Literal(_) | ExprKind::Zero | ExprKind::WorkItem(_) => {}
            ExprKind::Load(place) if self.is_temporary(place) => {}
            ExprKind::Splat(lane) => self.settle(lane, at),
            ExprKind::Address(place) => self.pin(place),
            _ => {
                let value = std::mem::replace(expr, Expr::boolean(false));
                *expr = self.copy(value, at).load();
            }
        }
    }

    pub(super) fn settled(&mut self, mut expr: Expr, at: Position<'a>) -> Expr {
        let at = self.locate(at);
        self.settle(&mut expr, at);
        expr
    }

    /// As [`settle`](Self::settle), but a product stays one, so that it can still be fused.
    fn freeze(&mut self, expr: &mut Expr, at: Location) {
        match &mut expr.kind {
            ExprKind::Binary(Binary::Multiply, left, right) if expr.ty.is_float() => {
                self.settle(left, at);
                self.settle(right, at);
            }
            _ => self.settle(expr, at),
        }
    }

    /// Makes `place` one that no later statement moves.
    pub(super) fn pin(&mut self, place: &mut Place) {
        match &mut place.kind {
            PlaceKind::Variable(_) | PlaceKind::Static(_) => {}
            PlaceKind::Deref(pointer) | PlaceKind::Run(pointer) => self.settle(pointer, place.at),
            PlaceKind::Field(whole, _) => self.pin(whole),
            PlaceKind::Element(whole, index) => {
                self.pin(whole);
                self.settle(index, place.at);
            }
        }
    }

    /// The same value, with a tree that is not too deep.
    pub fn bounded(&mut self, mut value: Value<'a>) -> Value<'a> {
        match &mut *value.kind {
            Category::Pure(expr) if depth(Node::Expr(expr)) > DEEPEST => {
                let at = self.locate(value.at);
                self.freeze(expr, at);
            }
            Category::Object(place) if depth(Node::Place(place)) > DEEPEST => self.pin(place),
            _ => {}
        }
        value
    }

    /// Emits a statement that gives a result of type `ty`, and gives that result.
    pub(super) fn emit_giving(
        &mut self,
        ty: Type,
        at: Position<'a>,
        statement: impl FnOnce(Option<VariableId>) -> StatementKind,
    ) -> Expr {
        let location = self.locate(at);
        let result = self.temporary(ty, location);
        self.emit(at, statement(result.variable()));
        result.load()
    }

    /// Drops a value that is not used, and the temporary that was made only to hold it.
    pub fn discard(&mut self, value: Value<'a>) {
        let body = &mut self.out.body;
        let Category::Pure(expr) = *value.kind else { return };
        let is_newest = |id: &VariableId| {
            id.0 + 1 == body.variables.len() && body.variables[id.0].name.is_empty()
        };
        let Some(held) = expr.variable().filter(is_newest) else { return };
        let is_held =
            |node: Node| matches!(node, Node::Place(place) if place.variable() == Some(held));
        match &mut body.block[..] {
            [
                ..,
                Statement {
                    kind:
                        StatementKind::Call { result, .. }
                        | StatementKind::Atomic { result, .. }
                        | StatementKind::Print { result, .. },
                    ..
                },
            ] if *result == Some(held) => *result = None,
            [
                ..,
                Statement { kind: StatementKind::Assign(temporary, first), .. },
                Statement { kind: StatementKind::Assign(target, stored), .. },
            ] if temporary.variable() == Some(held)
                && !matches!(&first.kind, ExprKind::Load(place) if place.volatile)
                && !Node::Place(target).any(is_held) =>
            {
                NodeMut::Expr(stored).walk(&mut |node| match node {
                    NodeMut::Expr(expr) if expr.variable() == Some(held) => *expr = first.clone(),
                    _ => {}
                });
                body.block.swap_remove(body.block.len() - 2);
            }
            _ => return,
        }
        body.variables.pop();
    }
}
