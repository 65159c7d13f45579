//! What OpenCL C's operators mean, in C++.

use atomlane_core::{Error, Number, Result, Scalar};

use super::formula::Formula;
use super::hoist::{Hoisted, Statements};
use super::value::{Value, spell_scalar};
use crate::Dialect;
use crate::parse::constant::{common, fold, integer, is_true, promoted};
use crate::parse::{Parser, Shape, Type};

fn gives_truth(operator: &str) -> bool {
    matches!(operator, "==" | "!=" | "<" | ">" | "<=" | ">=" | "&&" | "||" | "!")
}

fn needs_integers(operator: &str) -> bool {
    matches!(operator, "%" | "&" | "|" | "^" | "<<" | ">>" | "~")
}

/// The vector of -1 and 0 that comparing vectors of this shape gives.
pub(super) fn mask<'a>(scalar: Scalar, width: u8) -> Type<'a> {
    Shape::Numbers(integer(scalar.size(), true), width).into()
}

/// `left` with an operator and its right operand appended, so that a long chain costs no copies.
pub(super) fn joined<'a>(
    mut left: Value<'a>,
    of: Type<'a>,
    operator: &str,
    right: &str,
) -> Value<'a> {
    left.code.extend([" ", operator, " ", right]);
    Value::new(of, left.code, left.at)
}

impl<'a> Parser<'a> {
    pub fn comma(&mut self, first: Value<'a>, (before, second): Hoisted<'a>) -> Result<Value<'a>> {
        let (first, second) = (self.read(first)?, self.read(second)?);
        if before.is_empty() {
            return Ok(joined(first, second.of, ",", &second.code));
        }
        self.write(first.at, &format!("{};", first.code));
        self.paste(before);
        Ok(second)
    }

    /// `left operator right`, where `&&` and `||` may skip the statements that `right` needs.
    pub fn infix(
        &mut self,
        left: Value<'a>,
        operator: &str,
        (before, right): Hoisted<'a>,
    ) -> Result<Value<'a>> {
        let is_lazy =
            matches!(operator, "&&" | "||") && !left.of.is_vector() && !right.of.is_vector();
        if before.is_empty() || !is_lazy {
            self.paste(before);
            return self.binary(left, operator, right);
        }
        let (left, right) = (self.truth(left)?, self.truth(right)?);
        let right = (before, Value::new(self.int(), format!("!!({})", right.code), right.at));
        let settled = Value::integer((operator == "||").into(), self.int(), left.at);
        let settled = (Statements::default(), settled);
        self.branch(left, if operator == "&&" { [right, settled] } else { [settled, right] })
    }

    pub fn prefix(&mut self, operator: &str, operand: Value<'a>) -> Result<Value<'a>> {
        let operand = self.read(operand)?;
        let code = format!("({operator} {})", operand.code);
        match operand.of.numbers() {
            None if operator == "!" => Ok(Value::new(self.int(), code, self.truth(operand)?.at)),
            Some((scalar, width)) if scalar.is_integer() || !needs_integers(operator) => {
                if width > 1 {
                    let (of, sign) =
                        if operator == "!" { (mask(scalar, width), "-") } else { (operand.of, "") };
                    return Ok(
                        self.lanewise(of, &[operand], |a, _| format!("{sign}{operator}{}", a[0]))
                    );
                }
                let (binary, left, of) = match operator {
                    "!" => ("==", 0, self.int()),
                    "~" => ("^", -1, promoted(scalar)),
                    "-" => ("*", -1, promoted(scalar)),
                    _ => ("*", 1, promoted(scalar)),
                };
                let number =
                    operand.number.and_then(|n| fold(binary, left.into(), n, promoted(scalar)));
                Ok(Value::new(of, code, operand.at).known(number))
            }
            _ => {
                let given = self.describe(&operand.of);
                Err(operand.at.error(format!("`{operator}` does not take `{given}`")))
            }
        }
    }

    pub(super) fn binary(
        &mut self,
        left: Value<'a>,
        operator: &str,
        right: Value<'a>,
    ) -> Result<Value<'a>> {
        let (left, right) = (self.read(left)?, self.read(right)?);
        let (Some((first, first_width)), Some((second, second_width))) =
            (left.of.numbers(), right.of.numbers())
        else {
            return self.pointer_binary(left, operator, right);
        };
        if needs_integers(operator) && !(first.is_integer() && second.is_integer()) {
            return Err(self.mismatch(&left, operator, &right));
        } else if first_width > 1 || second_width > 1 {
            return self.vector_binary(left, operator, right);
        }
        let within =
            if matches!(operator, "<<" | ">>") { promoted(first) } else { common(first, second) };
        let number = match (operator, left.number) {
            ("&&" | "||", Some(first)) if is_true(first) == (operator == "||") => {
                Some(u8::from(operator == "||").into())
            }
            ("&&" | "||", Some(_)) => right.number.map(|second| u8::from(is_true(second)).into()),
            _ => left.number.zip(right.number).and_then(|(a, b)| fold(operator, a, b, within)),
        };
        let of = if gives_truth(operator) { self.int() } else { within };
        // A division by an unknown number costs more than loading its result.
        let is_cheap = wrapper(operator, right.number, within, false).is_none();
        let formula = Formula::both(left.formula, right.formula).filter(|_| is_cheap);
        let widened = self.widened(&left, operator, &right).filter(|_| within == Scalar::I32);
        let right = guarded(operator, &right.code, right.number, within, self.out.unfused);
        let value = Value { widened, ..joined(left, of.into(), operator, &right) };
        Ok(value.made_by(formula).known(number))
    }

    /// Under a condition, GCC lets `int` arithmetic wrap, and then cannot see that `in[i + 1]` moves in
    /// step with the work-item. In 64 bits it can, and vectorises the loop.
    fn widened(&self, left: &Value, operator: &str, right: &Value) -> Option<String> {
        // Each operator copies its operands' text, which for a long sum would take too long.
        const LONGEST: usize = 400;
        let wide = |side: &Value| side.widened.clone().unwrap_or(format!("(slong)({})", side.code));
        (self.out.dialect == Some(Dialect::Host)
            && matches!(operator, "+" | "-" | "*")
            && left.code.len() + right.code.len() <= LONGEST)
            .then(|| format!("({} {operator} {})", wide(left), wide(right)))
    }

    fn vector_binary(
        &mut self,
        left: Value<'a>,
        operator: &str,
        right: Value<'a>,
    ) -> Result<Value<'a>> {
        let is_shift = matches!(operator, "<<" | ">>");
        let of = if left.of.is_vector() { left.of } else { right.of };
        let (scalar, width) = of.numbers().unwrap_or((Scalar::I32, 1));
        let fits = |operand: &Value| match operand.of.numbers() {
            Some((own, 1)) => own.is_integer() || !scalar.is_integer(),
            Some((own, lanes)) => lanes == width && (own == scalar || is_shift),
            None => false,
        };
        if !fits(&left) || !fits(&right) || is_shift && !left.of.is_vector() {
            return Err(self.mismatch(&left, operator, &right));
        }
        let result = if gives_truth(operator) { mask(scalar, width) } else { of };
        let (lane, unfused) = (spell_scalar(scalar), self.out.unfused);
        let each = |operands: &[String], _| {
            let [a, b] = [0, 1].map(|side| format!("({lane}){}", operands[side]));
            match operator {
                _ if gives_truth(operator) => format!("-({a} {operator} {b})"),
                // Lanes wrap round, where C++ would leave an overflow undefined.
                "+" | "-" | "*" if scalar.is_integer() => {
                    let wide = spell_scalar(integer(scalar.size().max(4), false));
                    format!("({wide}){a} {operator} ({wide}){b}")
                }
                _ => format!("{a} {operator} {}", guarded(operator, &b, None, scalar, unfused)),
            }
        };
        let operands = [left, right];
        self.lanewise_helper(&result, &format!("operator{operator}"), &operands, each);
        let [left, right] = operands;
        // The cast picks the overload that was just defined, even for C++'s `bool`.
        let left = if left.of.is_vector() { left } else { self.cast(left.clone(), left.of)? };
        let right = if right.of.is_vector() { right } else { self.cast(right.clone(), right.of)? };
        Ok(joined(left, result, operator, &right.code))
    }

    fn pointer_binary(
        &mut self,
        left: Value<'a>,
        operator: &str,
        right: Value<'a>,
    ) -> Result<Value<'a>> {
        let of = match (left.of.target(), operator, right.of.target()) {
            (_, "&&" | "||", _) => {
                let (left, right) = (self.truth(left)?, self.truth(right)?);
                return Ok(joined(left, self.int().into(), operator, &right.code));
            }
            (Some(_), "+" | "-", None) if right.of.is_integer() => left.of,
            (None, "+", Some(_)) if left.of.is_integer() => right.of,
            (Some(first), "-", Some(second)) if first.is_like(&second) => {
                self.pointer_sized(true).into()
            }
            (Some(_), ..) | (.., Some(_)) if gives_truth(operator) => {
                let any = self.pointer_to(Shape::Void.into());
                let (left, right) = (self.convert(left, any)?, self.convert(right, any)?);
                return Ok(joined(left, self.int().into(), operator, &right.code));
            }
            _ => return Err(self.mismatch(&left, operator, &right)),
        };
        if let Some(Type { shape: Shape::Void, .. }) = left.of.target().or(right.of.target()) {
            let bytes = self.pointer_to(Scalar::U8.into());
            let [left, right] = [left, right].map(|side| match side.of.target() {
                Some(_) => self.cast(side, bytes),
                None => Ok(side),
            });
            return self.cast(joined(left?, of, operator, &right?.code), of);
        }
        let formula = Formula::both(left.formula, right.formula);
        Ok(joined(left, of, operator, &right.code).made_by(formula))
    }

    fn mismatch(&self, left: &Value, operator: &str, right: &Value) -> Error {
        let (first, second) = (self.describe(&left.of), self.describe(&right.of));
        left.at.error(format!("`{operator}` does not take `{first}` and `{second}`"))
    }

    /// `condition ? yes : no`.
    pub fn choose(
        &mut self,
        condition: Value<'a>,
        (before_yes, yes): Hoisted<'a>,
        (before_no, no): Hoisted<'a>,
    ) -> Result<Value<'a>> {
        let condition = self.read(condition)?;
        // Beside a vector, `true` is 1 here, and does not set every bit as in a cast.
        let [yes, no] = [yes, no].map(|arm| match arm.of.shape {
            Shape::Bool => self.cast(arm, self.int().into()),
            _ => self.read(arm),
        });
        let (yes, no) = (yes?, no?);
        let of = match (yes.of.shape, no.of.shape) {
            _ if let (Some(first), Some(second)) = (yes.of.scalar(), no.of.scalar()) => {
                if first == second && condition.of.is_vector() {
                    first
                } else {
                    common(first, second)
                }
                .into()
            }
            (Shape::Pointer(_), Shape::Pointer(_)) if yes.is_null() => no.of,
            (Shape::Pointer(_) | Shape::Numbers(_, 2..), _) => yes.of,
            _ => no.of,
        };
        if let (Shape::Numbers(_, width @ 2..), Some((scalar, _))) =
            (condition.of.shape, of.numbers())
        {
            let of = Shape::Numbers(scalar, width).into();
            let (yes, no) = (self.convert(yes, of)?, self.convert(no, of)?);
            self.paste(before_yes);
            self.paste(before_no);
            return self.select(no, yes, condition);
        }
        let condition = self.truth(condition)?;
        let (yes, no) = match of.shape {
            Shape::Void => (self.cast(yes, of)?, self.cast(no, of)?),
            _ => (self.convert(yes, of)?, self.convert(no, of)?),
        };
        if !before_yes.is_empty() || !before_no.is_empty() {
            return self.branch(condition, [(before_yes, yes), (before_no, no)]);
        }
        let number = condition.number.and_then(|c| if is_true(c) { yes.number } else { no.number });
        let code = format!("({} ? {} : {})", condition.code, yes.code, no.code);
        Ok(Value::new(of, code, condition.at).known(number))
    }
}

/// The prelude's type that the right operand is wrapped in, where C++'s operator will not do.
pub(super) fn wrapper(
    operator: &str,
    known: Option<Number>,
    within: Scalar,
    unfused: bool,
) -> Option<&'static str> {
    let is_safe_divisor = matches!(known, Some(Number::Integer(1..)));
    match operator {
        "/" | "%" if within.is_integer() && !is_safe_divisor => Some("Divisor"),
        "*" if unfused && !within.is_integer() => Some("Unfused"),
        _ => None,
    }
}

/// The right operand of an operator, changed where C++ would give another answer than OpenCL C.
pub(super) fn guarded(
    operator: &str,
    code: &str,
    known: Option<Number>,
    within: Scalar,
    unfused: bool,
) -> String {
    let name = spell_scalar(within);
    match wrapper(operator, known, within, unfused) {
        Some(wrapper) => format!("{wrapper}<{name}>{{({name})({code})}}"),
        None if matches!(operator, "<<" | ">>") => {
            format!("(({code}) & {})", 8 * within.size() - 1)
        }
        None => code.to_owned(),
    }
}
