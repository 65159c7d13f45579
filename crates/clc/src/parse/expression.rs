//! The grammar of expressions. What each operator means is in [`super::lower`].

use atomlane_core::{Number, Result, Scalar};

use super::constant::integer;
use super::lower::{Value, refusal};
use super::{Parser, Type, TypeKind, literal};
use crate::limits::NESTING;
use crate::token::{Kind, Token, unquote};

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub fn integer_constant(&mut self) -> Result<i128> {
        let (effects, value) = self.operand(|parser| parser.nested(Self::conditional))?;
        match value.literal() {
            Some(Number::Integer(value)) if effects.is_empty() => Ok(value),
            _ => Err(value.at.error("this is not an integer constant, or it divides by zero")),
        }
    }

    /// The type of `int`, and so of a comparison.
    pub fn int(&self) -> Scalar {
        integer(if self.in_directive { 8 } else { 4 }, true)
    }

    /// Reads the operand of `sizeof` or its kin, which is a type or an expression.
    pub(super) fn type_of_operand(&mut self) -> Result<Type<'a>> {
        // It is not evaluated, so any statements that it needs are dropped.
        if !(self.sees("(") && self.sees_type(1)) {
            return Ok(self.apart(|parser| parser.nested(Self::unary))?.1.of);
        }
        self.take();
        let of = self.type_name()?;
        self.expect(")")?;
        if self.sees("{") {
            Ok(self.apart(|parser| parser.compound_literal(of))?.1.of)
        } else {
            Ok(of)
        }
    }

    pub fn expression(&mut self) -> Result<Value<'a>> {
        let mut value = self.assignment()?;
        while self.eat(",") {
            self.read(value).map(|unused| self.discard(unused))?;
            value = self.assignment().and_then(|next| self.read(next))?;
        }
        Ok(value)
    }

    pub fn assignment(&mut self) -> Result<Value<'a>> {
        let (mark, start) = (self.mark(), self.next);
        let target = self.nested(Self::conditional)?;
        let operator = self.peek();
        match operator.text {
            "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=" => {
                let target = (self.cut(mark), target);
                // A target that takes statements to find cannot be written twice.
                let left = self.surveyed(start, &target.1).filter(|_| target.0.is_empty());
                self.take();
                let start = self.next;
                let value = self.operand(|parser| parser.nested(Self::assignment))?;
                let operands = [left, self.surveyed(start, &value.1)];
                self.assign(target, operator.text.trim_end_matches('='), value, operands)
            }
            _ => Ok(target),
        }
    }

    /// Reads the values of expressions up to and including `close`.
    pub fn list(&mut self, close: &str) -> Result<Vec<Value<'a>>> {
        let mut values = Vec::new();
        while !self.eat(close) {
            let (before, value) = self.operand(Self::assignment)?;
            self.paste_after(&mut values, before);
            values.push(value);
            if !self.sees(close) && !self.eat(",") {
                return Err(self.peek().unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(values)
    }

    fn conditional(&mut self) -> Result<Value<'a>> {
        let condition = self.operators(1)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let condition = self.read(condition)?;
        let last = |parser: &mut Self| parser.operand(|parser| parser.nested(Self::conditional));
        if self.eat(":") {
            return last(self).and_then(|other| self.or_else(condition, other));
        }
        let yes = self.operand(Self::expression)?;
        self.expect(":")?;
        let no = last(self)?;
        self.choose(condition, yes, no)
    }

    /// Reads operands joined by binary operators of precedence `least` or higher.
    fn operators(&mut self, least: u8) -> Result<Value<'a>> {
        let start = self.next;
        let mut left = self.unary()?;
        while let Some(level) = precedence(self.peek().text).filter(|&level| level >= least) {
            let first = self.surveyed(start, &left);
            let (operator, middle) = (self.take().text, self.next);
            left = self.read(left)?;
            let right =
                self.operand(|parser| parser.nested(|parser| parser.operators(level + 1)))?;
            let operands = [first, self.surveyed(middle, &right.1)];
            left = self.infix(left, operator, right)?;
            self.note_operator(operands, &left);
            left = self.bounded(left);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value<'a>> {
        let token = self.take();
        let value = match token.text {
            "+" | "-" | "~" | "!" | "*" | "&" | "++" | "--" | "__extension__" => {
                let operand = self.nested(Self::unary)?.placed(token.at);
                return match token.text {
                    "*" => self.dereference(operand),
                    "&" => self.address(operand),
                    "++" | "--" => self.increment(operand, token.text, false),
                    "__extension__" => Ok(operand),
                    operator => self.prefix(operator, operand),
                };
            }
            "sizeof" | "vec_step" | "_Alignof" | "__alignof" | "__alignof__" => {
                return self.measure(token);
            }
            "(" if self.sees_type(0) => {
                let to = self.type_name()?;
                self.expect(")")?;
                if self.sees("{") {
                    self.compound_literal(to)?
                } else if to.is_vector() && self.sees("(") && !self.sees_type(1) {
                    self.take();
                    let parts = self.list(")")?;
                    self.vector_literal(to, parts, token.at)?
                } else {
                    let operand = self.nested(Self::unary)?;
                    return self.cast(operand.placed(token.at), to);
                }
            }
            _ => self.primary(token)?,
        };
        self.postfix(value)
    }

    fn measure(&mut self, word: Token<'a>) -> Result<Value<'a>> {
        let of = self.type_of_operand()?;
        let layout = self.sized(&of, word.at)?;
        let (scalar, measure) = match (word.text, of.kind) {
            ("vec_step", TypeKind::Numbers(scalar, _)) => {
                (Scalar::I32, layout.size / scalar.size())
            }
            ("vec_step", _) => return Err(word.at.error("`vec_step` takes a number or a vector")),
            ("sizeof", _) => (self.pointer_sized(false), layout.size),
            _ => (self.pointer_sized(false), layout.align),
        };
        Ok(Value::integer(measure as i128, scalar, word.at))
    }

    fn primary(&mut self, token: Token<'a>) -> Result<Value<'a>> {
        match token.kind {
            Kind::Number => {
                let (scalar, number) = literal::number(&token, self.int().size())?;
                Ok(self.number_literal(number, scalar, token.at))
            }
            Kind::Character => {
                Ok(Value::integer(literal::character(&token)?, self.int(), token.at))
            }
            Kind::String => {
                let mut bytes = unquote(token.text);
                while self.peek().kind == Kind::String {
                    bytes.extend(unquote(self.take().text));
                }
                Ok(self.string_literal(&bytes, token.at))
            }
            Kind::Name
                if token.text == "L"
                    && matches!(self.peek().kind, Kind::Character | Kind::String) =>
            {
                Err(refusal("a wide literal", token.at))
            }
            Kind::Name if self.eat("(") => self.call(token).map(|result| self.bounded(result)),
            Kind::Name => self.variable(token),
            _ if token.text == "(" && self.sees("{") => self.statement_expression(token.at),
            _ if token.text == "(" => {
                let inner = self.expression()?;
                self.expect(")")?;
                Ok(self.bounded(inner))
            }
            _ if token.text == "^" && self.sees("{") => Err(refusal("a block", token.at)),
            _ => Err(token.unexpected("an expression")),
        }
    }

    fn postfix(&mut self, mut value: Value<'a>) -> Result<Value<'a>> {
        let mut count = 0;
        while let operator @ ("[" | "." | "->" | "++" | "--") = self.peek().text {
            count += 1;
            if count > NESTING {
                return Err(value.at.limit("the nesting of members and subscripts", NESTING));
            }
            self.take();
            value = match operator {
                "[" => {
                    let index = self.operand(Self::expression)?;
                    self.expect("]")?;
                    self.subscript(value, index)?
                }
                "." | "->" => {
                    let name = self.name()?;
                    if operator == "->" {
                        value = self.dereference(value)?;
                    }
                    self.member(value, name)?
                }
                _ => self.increment(value, operator, true)?,
            };
            value = self.bounded(value);
        }
        Ok(value)
    }
}
