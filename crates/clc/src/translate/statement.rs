//! Statements.

use std::fmt::Write;

use atomlane_core::Result;

use super::hoist::Action;
use super::refusal;
use super::value::{Category, Value, spell};
use crate::Dialect;
use crate::abi::ascii;
use crate::parse::constant::{promoted, wrap};
use crate::parse::{Parser, Shape};
use crate::token::{Kind, Position, quote};

/// The directive that blames what follows on the user's line.
pub(super) fn marker(at: Position) -> String {
    format!("\n#line {} {}\n", at.line.max(1), quote(at.file))
}

impl<'a> Parser<'a> {
    /// Appends code that stands for the source at `at` to the function.
    pub(super) fn write(&mut self, at: Position<'a>, code: &str) {
        let body = &mut self.out.body;
        if std::mem::replace(&mut body.file, at.file) == *at.file {
            _ = write!(body.text, "\n#line {}\n{code}", at.line.max(1));
        } else {
            body.text.extend([&marker(at), code]);
        }
    }

    pub(super) fn append(&mut self, code: &str) {
        self.out.body.text += code;
    }

    /// Reads `{ ... }` in the current scope. Gives the last statement's value, if it has one.
    pub(super) fn block(&mut self) -> Result<Option<Value<'a>>> {
        let open = self.expect("{")?;
        self.append("{");
        let mut last = None;
        while !self.eat("}") {
            if self.is_done() {
                return Err(open.at.error("this `{` is never closed"));
            }
            last = self.nested(Self::statement)?;
        }
        self.append("}");
        Ok(last)
    }

    /// GNU C's `({ ... })`, after its first bracket. NVRTC lacks it, so it becomes a lambda,
    /// unless it holds a barrier and is hoisted.
    pub fn statement_expression(&mut self, at: Position<'a>) -> Result<Value<'a>> {
        if self.out.body.result.is_none() || self.out.body.in_constant {
            return Err(at.error("a block is not a constant"));
        }
        let (start, hoisted) = (self.out.body.text.len(), self.out.body.hoisted);
        let outer = std::mem::replace(&mut self.out.body.in_expression, true);
        let last = self.scoped(Self::block)?;
        self.out.body.in_expression = outer;
        self.expect(")")?;

        // The last statement is written again, to hand on its value.
        let text = &mut self.out.body.text;
        text.truncate(text.len() - last.as_ref().map_or(0, |last| last.code.len() + 1) - 1);
        let (of, code) =
            last.map_or((Shape::Void.into(), String::new()), |last| (last.of, last.code));
        if self.out.body.hoisted > hoisted {
            let result = self.stand_in(of, at)?;
            self.append(&(result.set_to(&code) + "}"));
            return Ok(result.value);
        }
        let block = self.out.body.text.split_off(start);
        self.out.body.file = "";
        Ok(Value::new(of, format!("([&]() -> {} {block}return {code};}}())", spell(&of)), at))
    }

    pub(super) fn statement(&mut self) -> Result<Option<Value<'a>>> {
        let unroll = self.unroll_hint();
        self.labels()?;
        let word = self.peek();
        let is_declaration =
            self.sees_type(0) || self.sees_attribute() || self.sees("_Static_assert");
        let mut value = None;
        match word.text {
            "{" => _ = self.scoped(Self::block)?,
            "}" => {}
            "if" => self.if_statement()?,
            "switch" => self.scoped(Self::switch_statement)?,
            "do" => self.scoped(|parser| parser.do_loop(&unroll))?,
            "for" => self.scoped(|parser| parser.for_loop(&unroll))?,
            "while" => self.scoped(|parser| parser.while_loop(&unroll))?,
            "break" | "continue" | "goto" | "return" | ";" => self.jump()?,
            "asm" | "__asm" | "__asm__" => self.assembly()?,
            _ if is_declaration => self.declaration()?,
            _ => value = Some(self.expression_statement()?),
        }
        Ok(value)
    }

    /// The directive for a `#pragma unroll` before the next token. Attributes there are passed over.
    fn unroll_hint(&mut self) -> String {
        let first = self.pragmas.partition_point(|&(index, _)| index < self.next);
        let mut here = self.pragmas[first..].iter().take_while(|(index, _)| *index == self.next);
        let count = here.find_map(|(_, pragma)| pragma.text.strip_prefix("unroll"));
        let count = count.map(|count| count.trim_matches([' ', '(', ')']));
        let start = self.next;
        let is_hint = self.attributes(&mut Default::default()).is_ok()
            && matches!(self.peek().text, "for" | "while" | "do" | ";");
        if !is_hint {
            self.next = start;
        }
        match (self.out.dialect, count) {
            (Some(Dialect::Cuda), Some(count)) if count.bytes().all(|b| b.is_ascii_digit()) => {
                format!("\n#pragma unroll {count}\n")
            }
            _ => String::new(),
        }
    }

    fn labels(&mut self) -> Result<()> {
        loop {
            let word = self.peek();
            let label = if self.eat("case") {
                let scalar = self
                    .out
                    .body
                    .switched
                    .ok_or_else(|| word.at.error("this `case` is in no `switch`"))?;
                format!(
                    "case {}",
                    Value::integer(wrap(self.integer_constant()?, scalar), scalar, word.at).code
                )
            } else if self.eat("default") {
                word.text.to_owned()
            } else if word.kind == Kind::Name && self.ahead(1).text == ":" {
                self.out.body.has_labels = true;
                format!("label_{}", ascii(self.take().text))
            } else {
                return Ok(());
            };
            self.expect(":")?;
            self.write(word.at, &format!("{label}:;"));
        }
    }

    fn expression_statement(&mut self) -> Result<Value<'a>> {
        let first = self.peek();
        let value = self.expression()?;
        let value = self.read(value)?;
        self.expect(";")?;
        self.write(first.at, &format!("{};", value.code));
        Ok(value)
    }

    /// The statement that an `if` or a loop controls.
    pub(super) fn controlled(&mut self) -> Result<()> {
        self.append("{");
        self.scoped(|parser| parser.nested(Self::statement))?;
        self.append("}");
        Ok(())
    }

    pub(super) fn condition(&mut self) -> Result<Value<'a>> {
        self.expect("(")?;
        let value = self.expression()?;
        self.expect(")")?;
        self.truth(value)
    }

    /// A loop reads the chain of `else if`, so that its length is not nesting.
    fn if_statement(&mut self) -> Result<()> {
        let mut closing = String::new();
        loop {
            let at = self.take().at;
            let (before, condition) = self.apart(Self::condition)?;
            if !before.is_empty() {
                self.append("{");
                self.paste(before);
                closing.push('}');
            }
            self.write(at, &format!("if ({})", condition.code));
            self.controlled()?;
            if !self.eat("else") {
                break;
            }
            self.append(" else ");
            if !self.sees("if") {
                self.controlled()?;
                break;
            }
        }
        self.append(&closing);
        Ok(())
    }

    fn switch_statement(&mut self) -> Result<()> {
        let at = self.take().at;
        let value = self.condition()?;
        let scalar = value.of.scalar().filter(|scalar| scalar.is_integer()).map(promoted);
        let scalar = scalar.ok_or_else(|| value.at.error("`switch` takes an integer"))?;
        let value = self.cast(value, scalar.into())?;
        self.write(at, &format!("switch ({})", value.code));
        let outer = self.out.body.switched.replace(scalar);
        self.controlled()?;
        self.out.body.switched = outer;
        Ok(())
    }

    pub(super) fn optional_expression(&mut self, close: &str) -> Result<Option<Value<'a>>> {
        if self.eat(close) {
            return Ok(None);
        }
        let value = self.expression()?;
        self.expect(close)?;
        self.read(value).map(Some)
    }

    fn jump(&mut self) -> Result<()> {
        let word = self.take();
        let operand = match word.text {
            ";" => return Ok(()),
            "return" | "goto" if self.out.body.in_expression => {
                return Err(refusal(&format!("`{}` inside an expression", word.text), word.at));
            }
            "return" => match (self.optional_expression(";")?, self.out.body.result) {
                (Some(value), Some(result)) if !value.of.is_like(&result) => {
                    self.convert(value, result)?.code
                }
                (Some(value), _) => value.code,
                (None, _) => String::new(),
            },
            "goto" => format!("label_{}", ascii(self.name()?.text)),
            _ => String::new(),
        };
        let statement = format!("{} {operand};", word.text);
        if word.text == "return" {
            self.mark(word.at, &statement, Action::Return(operand));
            return Ok(());
        }
        self.write(word.at, &statement);
        self.expect(";").map(drop)
    }

    /// Inline PTX, which NVIDIA's OpenCL takes too.
    fn assembly(&mut self) -> Result<()> {
        let at = self.take().at;
        if self.out.dialect != Some(Dialect::Cuda) {
            return Err(refusal("inline assembly", at));
        }
        let is_volatile = self.eat("volatile") || self.eat("__volatile__");
        let mut code = String::from(if is_volatile { "asm volatile(" } else { "asm(" });
        self.expect("(")?;
        while !self.eat(")") {
            let token = self.take();
            if token.text == "(" {
                let mut operand = self.expression()?;
                if !matches!(operand.kind, Category::Object(_)) || operand.number.is_some() {
                    operand = self.read(operand)?;
                }
                code += &operand.parenthesised().code;
                self.expect(")")?;
            } else if token.kind == Kind::String || matches!(token.text, ":" | ",") {
                code.extend([" ", token.text]);
            } else {
                return Err(token.unexpected("a string or an operand"));
            }
        }
        self.write(at, &(code + ");"));
        self.expect(";").map(drop)
    }
}
