//! Statements.

use atomlane_core::Result;

use super::sequence::Apart;
use super::value::Value;
use super::{build, refusal};
use crate::parse::{Parser, TypeKind};
use crate::token::{Kind, Position, Token};
use crate::tree::{AssemblyPart, Block, Expr, Label, Location, Loop, Statement, StatementKind};

/// One `if` of a chain of `else if`.
struct Arm {
    at: Location,
    /// What its condition needs.
    before: Block,
    condition: Expr,
    body: Block,
}

fn nest(arms: Vec<Arm>, otherwise: Block) -> Block {
    arms.into_iter().rfold(otherwise, |no, Arm { at, mut before, condition, body }| {
        before.push(Statement { kind: StatementKind::If { condition, yes: body, no }, at });
        before
    })
}

impl<'a> Parser<'a> {
    /// Reads `{ ... }` in the current scope. Gives the last statement's value, if it has one.
    fn block(&mut self) -> Result<Option<Value<'a>>> {
        let (open, unfused, mut last) = (self.expect("{")?, self.out.unfused, None);
        while !self.eat("}") {
            if self.is_done() {
                return Err(open.at.error("this `{` is never closed"));
            } else if let Some(unused) = last {
                self.discard(unused);
            }
            last = self.nested(Self::statement)?;
        }
        self.out.unfused = unfused;
        Ok(last)
    }

    pub(super) fn compound_statement(&mut self) -> Result<()> {
        self.block().map(|last| last.into_iter().for_each(|unused| self.discard(unused)))
    }

    /// GNU C's `({ ... })`, after its first bracket.
    pub fn statement_expression(&mut self, at: Position<'a>) -> Result<Value<'a>> {
        if !self.in_function() || self.out.body.in_constant {
            return Err(at.error("a block is not a constant"));
        }
        // No `case` may lead into it.
        let outer = self.out.body.switch.take();
        let last = self.scoped(Self::block)?;
        self.out.body.switch = outer;
        self.expect(")")?;
        Ok(last.unwrap_or(Value::void(at)))
    }

    fn statement(&mut self) -> Result<Option<Value<'a>>> {
        self.follow_pragmas();
        self.labels()?;
        let unroll = self.unroll_hint();
        let is_declaration =
            self.sees_type(0) || self.sees_attribute() || self.sees("_Static_assert");
        match self.peek().text {
            "{" => self.scoped(Self::compound_statement)?,
            "}" => {}
            "if" => self.if_statement()?,
            "switch" => self.scoped(Self::switch_statement)?,
            "do" => self.scoped(|parser| parser.do_loop(unroll))?,
            "for" | "while" => self.scoped(|parser| parser.tested_loop(unroll))?,
            "break" | "continue" | "goto" | "return" | ";" => self.jump()?,
            "asm" | "__asm" | "__asm__" => self.assembly()?,
            _ if is_declaration => self.declaration()?,
            _ => {
                let value = self.leniently(&[";"], |parser| {
                    parser.expression().and_then(|value| parser.read(value))
                })?;
                return self.expect(";").map(|_| value);
            }
        }
        Ok(None)
    }

    fn whole_statement(&mut self) -> Result<()> {
        let value = self.nested(Self::statement)?;
        value.into_iter().for_each(|unused| self.discard(unused));
        Ok(())
    }

    /// What a `#pragma unroll` before the next token asks for. Attributes there are passed over.
    fn unroll_hint(&mut self) -> Option<u32> {
        let count = self.pragmas_here().find_map(|text| match text {
            "nounroll" => Some("1"),
            _ => text.strip_prefix("unroll"),
        });
        let start = self.next;
        let is_hint = self.attributes(&mut Default::default()).is_ok()
            && matches!(self.peek().text, "for" | "while" | "do" | ";");
        if !is_hint {
            self.next = start;
        }
        match count?.trim_matches([' ', '(', ')']) {
            "" => Some(0),
            count => count.parse().ok(),
        }
    }

    fn labels(&mut self) -> Result<()> {
        loop {
            let word = self.peek();
            let label = if self.eat("case") || self.eat("default") {
                self.case_label(word)?
            } else if word.kind == Kind::Name && self.ahead(1).text == ":" {
                let label = self.label(word);
                if self
                    .out
                    .body
                    .labels
                    .insert(word.text, (label, None))
                    .is_some_and(|(_, goto)| goto.is_none())
                {
                    return Err(word
                        .at
                        .error(format!("the label `{}` is defined twice", word.text)));
                }
                self.take();
                label
            } else {
                return Ok(());
            };
            self.expect(":")?;
            self.emit(word.at, StatementKind::Label(label));
        }
    }

    fn label(&mut self, name: Token<'a>) -> Label {
        let body = &mut self.out.body;
        if let Some(&(label, _)) = body.labels.get(name.text) {
            return label;
        }
        let label = body.new_label();
        body.labels.insert(name.text, (label, Some(name.at)));
        label
    }

    /// The statement that an `if` or a loop controls.
    pub(super) fn controlled(&mut self) -> Result<Block> {
        Ok(self.apart(|parser| parser.scoped(Self::whole_statement))?.0)
    }

    /// Runs `read` where `break` and `continue` are allowed or not.
    pub(super) fn with_jumps<T>(
        &mut self,
        can_break: bool,
        can_continue: bool,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = (self.out.body.can_break, self.out.body.can_continue);
        (self.out.body.can_break, self.out.body.can_continue) = (can_break, can_continue);
        let outcome = read(self);
        (self.out.body.can_break, self.out.body.can_continue) = outer;
        outcome
    }

    /// Reads a condition and the token that closes it.
    fn condition(&mut self, close: &str) -> Result<Apart<'a, Expr>> {
        let condition = self.leniently(&[close], |parser| {
            parser.apart(|parser| parser.expression().and_then(|value| parser.truth(value)))
        })?;
        self.expect(close).map(|_| condition.unwrap_or((Block::new(), Expr::boolean(true))))
    }

    /// A loop reads the chain of `else if`, so that its length is not nesting.
    fn if_statement(&mut self) -> Result<()> {
        let (mut arms, mut otherwise) = (Vec::new(), Block::new());
        loop {
            let at = self.take().at;
            self.expect("(")?;
            let (before, condition) = self.condition(")")?;
            arms.push(Arm { at: self.locate(at), before, condition, body: self.controlled()? });
            if !self.eat("else") {
                break;
            } else if !self.sees("if") {
                otherwise = self.controlled()?;
                break;
            }
        }
        let longest = if self.depth < 32 { 32 } else { 2 };
        if arms.len() <= longest {
            self.paste(nest(arms, otherwise));
            return Ok(());
        }
        // Nor is it nesting in the tree: it is cut into runs, and a flag says whether to go on.
        let at = arms[0].at;
        let flag = self.copy(Expr::boolean(true), at);
        let set =
            |to| Statement { kind: StatementKind::Assign(flag.clone(), Expr::boolean(to)), at };
        arms.iter_mut().for_each(|arm| arm.body.push(set(false)));
        let mut arms = arms.into_iter().peekable();
        while arms.peek().is_some() {
            let run = arms.by_ref().take(longest).collect();
            let rest =
                if arms.peek().is_none() { std::mem::take(&mut otherwise) } else { Block::new() };
            let (condition, body) = (flag.clone().load(), nest(run, rest));
            self.paste(nest(vec![Arm { at, before: Block::new(), condition, body }], Block::new()));
        }
        Ok(())
    }

    fn do_loop(&mut self, unroll: Option<u32>) -> Result<()> {
        let at = self.take().at;
        let body = self.with_jumps(true, true, Self::controlled)?;
        self.expect("while").and_then(|_| self.expect("("))?;
        let (step, repeat) = self.with_jumps(false, false, |parser| parser.condition(")"))?;
        let rounds = Loop { test: None, body, step, repeat: Some(repeat), unroll };
        self.emit(at, StatementKind::Loop(rounds.into()));
        self.expect(";").map(drop)
    }

    /// `for` or `while`.
    fn tested_loop(&mut self, unroll: Option<u32>) -> Result<()> {
        let (word, mut rounds) = (self.take(), Loop { unroll, ..Loop::default() });
        self.expect("(")?;
        let is_for = word.text == "for";
        if is_for {
            self.whole_statement()?;
        }
        self.with_jumps(false, false, |parser| {
            if !(is_for && parser.eat(";")) {
                let (before, test) = parser.condition(if is_for { ";" } else { ")" })?;
                if before.is_empty() {
                    rounds.test = Some(test);
                } else {
                    let at = parser.locate(word.at);
                    let body = vec![Statement { kind: StatementKind::Break, at }];
                    let leave = Arm { at, before, condition: build::not(test), body };
                    rounds.body = nest(vec![leave], Block::new());
                }
            }
            if is_for && !parser.eat(")") {
                (rounds.step, ()) =
                    parser.apart(|parser| parser.expression().map(|last| parser.discard(last)))?;
                parser.expect(")")?;
            }
            Ok(())
        })?;
        rounds.body.extend(self.with_jumps(true, true, Self::controlled)?);
        self.emit(word.at, StatementKind::Loop(rounds.into()));
        Ok(())
    }

    fn jump(&mut self) -> Result<()> {
        let word = self.take();
        let statement = match word.text {
            ";" => return Ok(()),
            "break" if self.out.body.can_break => StatementKind::Break,
            "continue" if self.out.body.can_continue => StatementKind::Continue,
            "goto" => StatementKind::Goto(self.name().map(|name| self.label(name))?),
            "return" => StatementKind::Return(self.returned(word.at)?),
            _ => return Err(word.at.error(format!("this `{}` is in no loop's body", word.text))),
        };
        self.emit(word.at, statement);
        self.expect(";").map(drop)
    }

    fn returned(&mut self, at: Position<'a>) -> Result<Option<Expr>> {
        let result = self.out.body.result.unwrap_or(TypeKind::Void.into());
        let value = if self.sees(";") { Value::void(at) } else { self.expression()? };
        match (result.kind, value.of.kind) {
            (TypeKind::Void, TypeKind::Void) => Ok(None),
            _ => self.convert(value, result).map(Some),
        }
    }

    /// Inline PTX, which NVIDIA's OpenCL takes too.
    fn assembly(&mut self) -> Result<()> {
        let at = self.take().at;
        let volatile = self.eat("volatile") || self.eat("__volatile__");
        let (mut parts, mut colons) = (Vec::new(), 0);
        self.expect("(")?;
        while !self.eat(")") {
            let token = self.take();
            colons += usize::from(token.text == ":");
            if token.text == "(" {
                let operand = self.expression()?;
                self.expect(")")?;
                parts.push(if colons == 1 {
                    self.check_writable(&operand)?;
                    AssemblyPart::Output(self.place_of(operand)?)
                } else {
                    let input = self.read(operand)?.expr()?;
                    AssemblyPart::Input(self.settled(input, at))
                });
            } else if token.kind == Kind::String || matches!(token.text, ":" | ",") {
                parts.push(AssemblyPart::Text(token.text.to_owned()));
            } else if token.text == "[" {
                return Err(refusal("a named operand of `asm`", token.at));
            } else {
                return Err(token.unexpected("a string or an operand"));
            }
        }
        self.emit(at, StatementKind::Assembly { volatile, parts });
        self.expect(";").map(drop)
    }
}
