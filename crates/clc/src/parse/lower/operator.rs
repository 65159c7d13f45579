//! What OpenCL C's operators mean.

use atomlane_core::{Error, Result, Scalar};

use super::build;
use super::sequence::Apart;
use super::value::Value;
use crate::parse::constant::{common, is_true, promoted};
use crate::parse::{Parser, Type, TypeKind};
use crate::tree::{self, Binary, Block, Compare, Expr, ExprKind, StatementKind, Unary};

fn arithmetic(symbol: &str) -> Option<Binary> {
    use Binary::*;
    let all = [Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight];
    all.into_iter().find(|operator| operator.symbol() == symbol)
}

fn comparison(symbol: &str) -> Option<Compare> {
    use Compare::*;
    let all = [Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual];
    all.into_iter().find(|test| test.symbol() == symbol)
}

fn needs_integers(operator: &str) -> bool {
    matches!(operator, "%" | "&" | "|" | "^" | "<<" | ">>" | "~")
}

impl<'a> Parser<'a> {
    /// `left operator right`, both read, where `&&` and `||` may skip what `right` needs.
    pub fn infix(
        &mut self,
        left: Value<'a>,
        operator: &str,
        (before, right): Apart<'a>,
    ) -> Result<Value<'a>> {
        if !matches!(operator, "&&" | "||") || left.of.is_vector() || right.of.is_vector() {
            let mut earlier = [left];
            self.paste_after(&mut earlier, before);
            let [left] = earlier;
            return self.binary(left, operator, right);
        }
        let (at, either) = (left.at, operator == "||");
        let (left, right) = (self.truth(left)?, self.truth(right)?);
        if before.is_empty() {
            return Ok(self.truth_value(build::logical(either, left, right), at));
        }
        let settled = (Block::new(), Value::plain(Expr::boolean(either), at));
        let right = (before, Value::plain(right, at));
        let truth = self.branch(left, if either { [settled, right] } else { [right, settled] })?;
        Ok(self.truth_value(truth.expr()?, at))
    }

    /// `condition ? yes : no` as a statement, for two arms of one type.
    fn branch(&mut self, condition: Expr, [yes, no]: [Apart<'a>; 2]) -> Result<Value<'a>> {
        if let Some(number) = condition.literal() {
            let (before, value) = if is_true(number) { yes } else { no };
            self.paste(before);
            return Ok(value);
        }
        let (of, at) = (yes.1.of, yes.1.at);
        let (ty, location) = (self.lower(&of, at)?, self.locate(at));
        let result = (ty != tree::Type::Void).then(|| self.temporary(ty, location));
        let arm = |(mut block, value): Apart<'a>| {
            if let Some(result) = &result {
                let kind = StatementKind::Assign(result.clone(), value.expr()?);
                block.push(tree::Statement { kind, at: location });
            }
            Ok::<_, Error>(block)
        };
        self.emit(at, StatementKind::If { condition, yes: arm(yes)?, no: arm(no)? });
        Ok(result.map_or(Value::void(at), |result| Value::new(of, result.load(), at)))
    }

    pub fn prefix(&mut self, operator: &str, operand: Value<'a>) -> Result<Value<'a>> {
        let operand = self.read(operand)?;
        let at = operand.at;
        let expr = match operand.of.numbers() {
            Some((_, 2..)) if operator == "!" => build::not(build::truth(operand.expr()?)),
            _ if operator == "!" => {
                let truth = self.truth(operand)?;
                return Ok(self.truth_value(build::not(truth), at));
            }
            Some((scalar, width)) if scalar.is_integer() || !needs_integers(operator) => {
                let within = if width == 1 { promoted(scalar) } else { scalar };
                let value = build::convert(operand.expr()?, within);
                match operator {
                    "-" => build::unary(Unary::Negate, value),
                    "~" => build::unary(Unary::Complement, value),
                    _ => value,
                }
            }
            _ => {
                let given = self.describe(&operand.of);
                return Err(at.error(format!("`{operator}` does not take `{given}`")));
            }
        };
        Ok(Value::plain(expr, at))
    }

    /// An operator on operands of one type, where the pragma decides whether it may fuse.
    pub(super) fn arithmetic(&self, operator: Binary, left: Expr, right: Expr) -> Expr {
        (if self.out.unfused { build::binary } else { build::contracted })(operator, left, right)
    }

    /// An operator that evaluates both its operands, which have been read.
    pub(super) fn binary(
        &mut self,
        left: Value<'a>,
        symbol: &str,
        right: Value<'a>,
    ) -> Result<Value<'a>> {
        let (Some(first), Some(second)) = (left.of.numbers(), right.of.numbers()) else {
            return self.pointer_binary(left, symbol, right);
        };
        let is_shift = matches!(symbol, "<<" | ">>");
        let (scalar, width) = match (first, second) {
            ((first, 1), (_, 1)) if is_shift => (promoted(first), 1),
            ((first, 1), (second, 1)) => (common(first, second), 1),
            ((_, 1), vector) if !is_shift => vector,
            _ => first,
        };
        let fits = |(own, lanes): (Scalar, u8)| match lanes {
            _ if needs_integers(symbol) && !own.is_integer() => false,
            1 => own.is_integer() || !scalar.is_integer(),
            _ => lanes == width && (own == scalar || is_shift),
        };
        if !fits(first) || !fits(second) {
            return Err(self.mismatch(&left, symbol, &right));
        }
        let at = left.at;
        let operand =
            |value: Value| value.expr().map(|e| build::splat(build::convert(e, scalar), width));
        let (left, right) = (operand(left)?, operand(right)?);
        let truth = match (arithmetic(symbol), comparison(symbol)) {
            (Some(operator), _) => {
                return Ok(Value::plain(self.arithmetic(operator, left, right), at));
            }
            (_, Some(test)) => build::compare(test, left, right),
            _ => build::logical(symbol == "||", build::truth(left), build::truth(right)),
        };
        Ok(self.truth_value(truth, at))
    }

    fn pointer_binary(
        &mut self,
        left: Value<'a>,
        symbol: &str,
        right: Value<'a>,
    ) -> Result<Value<'a>> {
        let (at, signed) = (left.at, self.pointer_sized(true));
        match (left.of.target(), symbol, right.of.target()) {
            (Some(target), "+" | "-", None) if right.of.is_integer() => {
                let (element, mut by) = (self.step_of(&target, &left)?, right.expr()?);
                if symbol == "-" {
                    let wide = if by.ty == Scalar::I32.into() { Scalar::I32 } else { signed };
                    by = build::unary(Unary::Negate, build::convert(by, wide));
                }
                Ok(Value::new(left.of, build::offset(left.expr()?, by, element), at))
            }
            (None, "+", Some(_)) if left.of.is_integer() => self.pointer_binary(right, "+", left),
            (Some(first), "-", Some(second)) if first.is_like(&second) => {
                let step = self.step_of(&first, &left)?.size();
                let bytes = ExprKind::Distance(left.expr()?.into(), right.expr()?.into());
                let step = build::literal(&signed.into(), step as u64);
                Ok(Value::plain(build::binary(Binary::Divide, Expr::new(signed, bytes), step), at))
            }
            (Some(_), ..) | (.., Some(_)) if let Some(test) = comparison(symbol) => {
                let of =
                    if left.is_null() && right.of.target().is_some() { right.of } else { left.of };
                let (left, right) = (self.convert(left, of)?, self.convert(right, of)?);
                Ok(self.truth_value(build::compare(test, left, right), at))
            }
            _ => Err(self.mismatch(&left, symbol, &right)),
        }
    }

    /// The type that a pointer steps by. As in GNU C, that of `void*` is a byte.
    fn step_of(&mut self, target: &Type<'a>, pointer: &Value<'a>) -> Result<tree::Type> {
        match target.kind {
            TypeKind::Void => Ok(Scalar::U8.into()),
            _ => self.lower(target, pointer.at),
        }
    }

    fn mismatch(&self, left: &Value, operator: &str, right: &Value) -> Error {
        let (first, second) = (self.describe(&left.of), self.describe(&right.of));
        left.at.error(format!("`{operator}` does not take `{first}` and `{second}`"))
    }

    /// `condition ? yes : no`, all three read.
    pub fn choose(
        &mut self,
        condition: Value<'a>,
        (before_yes, yes): Apart<'a>,
        (before_no, no): Apart<'a>,
    ) -> Result<Value<'a>> {
        // Beside a vector, `true` is 1 here, and does not set every bit as in a cast.
        let [yes, no] = [yes, no].map(|arm| match arm.of.kind {
            TypeKind::Bool => self.cast(arm, self.int().into()),
            _ => Ok(arm),
        });
        let (yes, no, at) = (yes?, no?, condition.at);
        let of = match (yes.of.kind, no.of.kind) {
            _ if let (Some(first), Some(second)) = (yes.of.scalar(), no.of.scalar()) => {
                let is_kept = first == second && condition.of.is_vector();
                if is_kept { first } else { common(first, second) }.into()
            }
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) if yes.is_null() => no.of,
            (TypeKind::Void | TypeKind::Pointer(_) | TypeKind::Numbers(_, 2..), _) => yes.of,
            _ => no.of,
        };
        if let (TypeKind::Numbers(_, width @ 2..), Some((scalar, _))) =
            (condition.of.kind, of.numbers())
        {
            let of = TypeKind::Numbers(scalar, width).into();
            let mut all = [condition, yes, no];
            self.paste_after(&mut all[..1], before_yes);
            self.paste_after(&mut all[..2], before_no);
            let [condition, yes, no] = all;
            let (yes, no) = (self.convert(yes, of)?, self.convert(no, of)?);
            return Ok(Value::plain(self.select(condition, yes, no)?, at));
        }
        let condition = self.truth(condition)?;
        let mut arm = |value: Value<'a>| match of.kind {
            TypeKind::Void => Ok(Value::void(at)),
            _ => self.convert(value, of).map(|expr| Value::new(of, expr, at)),
        };
        let (yes, no) = (arm(yes)?, arm(no)?);
        if !before_yes.is_empty() || !before_no.is_empty() || matches!(of.kind, TypeKind::Void) {
            return self.branch(condition, [(before_yes, yes), (before_no, no)]);
        }
        Ok(Value::new(of, build::choose(condition, yes.expr()?, no.expr()?), at))
    }

    /// GNU C's `value ?: other`, both read.
    pub fn or_else(&mut self, value: Value<'a>, other: Apart<'a>) -> Result<Value<'a>> {
        let (of, at) = (value.of, value.at);
        let value = Value::new(of, self.settled(value.expr()?, at), at);
        self.choose(value.clone(), (Block::new(), value), other)
    }

    /// The function `select`, where a vector's lane is true if its top bit is set.
    pub(super) fn select(&mut self, condition: Value<'a>, yes: Expr, no: Expr) -> Result<Expr> {
        let condition = match (condition.of.numbers(), yes.ty.width()) {
            (Some((_, 1)), 1) => self.truth(condition)?,
            (Some((lane, width)), same) if lane.is_integer() && width == same => {
                condition.expr()?
            }
            _ => {
                let chosen = self.describe(&Value::plain(yes, condition.at).of);
                let given = self.describe(&condition.of);
                let message = format!("`{given}` cannot choose the lanes of `{chosen}`");
                return Err(condition.at.error(message));
            }
        };
        Ok(build::choose(condition, yes, no))
    }
}
