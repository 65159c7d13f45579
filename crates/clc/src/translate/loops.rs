//! Loops.

use atomlane_core::Result;

use super::hoist::Hoisted;
use super::value::{Category, Value};
use crate::parse::{Parser, Shape};
use crate::token::Position;

/// The statement that ends a loop whose condition is false. An empty one is true.
fn leave_unless(condition: &str) -> String {
    if condition.is_empty() { String::new() } else { format!("if (!({condition})) break;") }
}

impl<'a> Parser<'a> {
    pub(super) fn do_loop(&mut self, unroll: &str) -> Result<()> {
        let start = self.take().at;
        let (body, ()) = self.apart(Self::controlled)?;
        let at = self.expect("while")?.at;
        let (before, condition) = self.apart(Self::condition)?;
        if before.is_empty() {
            self.write(start, &format!("{unroll}do"));
            self.paste(body);
            self.write(at, &format!("while ({});", condition.code));
        } else {
            self.open_loop(at, (before, leave_unless(&condition.code)))?;
            self.paste(body);
            self.append("}");
        }
        self.expect(";").map(drop)
    }

    pub(super) fn while_loop(&mut self, unroll: &str) -> Result<()> {
        let at = self.take().at;
        let test = self.apart(|parser| Ok(parser.condition()?.code))?;
        self.loop_body(at, unroll, test, Default::default())
    }

    pub(super) fn for_loop(&mut self, unroll: &str) -> Result<()> {
        let (at, first) = (self.take().at, self.out.body.variables.len());
        self.expect("(")?;
        self.nested(Self::statement)?;
        // These start only once, so one cannot be worked out again from another that has moved on.
        for variable in &mut self.out.body.variables[first..] {
            let formula = variable.start.as_ref().and_then(|start| start.formula);
            if formula.is_some_and(|formula| formula.reads().any(|index| index >= first)) {
                variable.start = None;
            }
        }
        let test = self.apart(|parser| match parser.optional_expression(";")? {
            Some(value) => Ok(parser.truth(value)?.code),
            None => Ok(String::new()),
        })?;
        let step = self.apart(|parser| parser.loop_steps(first))?;
        self.loop_body(at, unroll, test, step)
    }

    /// Reads the last part of a `for`, whose own variables are those from `first` on.
    fn loop_steps(&mut self, first: usize) -> Result<String> {
        if self.eat(")") {
            return Ok(String::new());
        }
        let mut all = self.loop_step(first)?;
        while self.eat(",") {
            let next = self.apart(|parser| parser.loop_step(first))?;
            all = self.comma(all, next)?;
        }
        self.expect(")")?;
        Ok(self.read(all)?.code)
    }

    fn loop_step(&mut self, first: usize) -> Result<Value<'a>> {
        let value = self.assignment()?;
        if let Category::Update(index, formula) = value.kind
            && index >= first
        {
            self.out.body.variables[index].step = Some(formula);
        }
        Ok(value)
    }

    /// Writes a loop that tests before each round, and reads its body.
    fn loop_body(
        &mut self,
        at: Position<'a>,
        unroll: &str,
        (before_test, test): Hoisted<'a, String>,
        (before_step, step): Hoisted<'a, String>,
    ) -> Result<()> {
        if before_test.is_empty() && before_step.is_empty() {
            self.write(at, &format!("{unroll}for (; {test}; {step})"));
            return self.controlled();
        }
        self.open_loop(at, (before_step, step + ";"))?;
        self.paste(before_test);
        self.write(at, &leave_unless(&test));
        self.controlled()?;
        self.append("}");
        Ok(())
    }

    /// Opens an endless loop that runs some statements between its rounds, also after `continue`.
    fn open_loop(
        &mut self,
        at: Position<'a>,
        (before, between): Hoisted<'a, String>,
    ) -> Result<()> {
        // The flag is set just before it is read, so it need not be in scope at any barrier.
        let flag = self.scoped(|parser| parser.stand_in(Shape::Bool.into(), at))?.value.code;
        self.write(at, &format!("for ({flag} = false;; {flag} = true) {{ if ({flag}) {{"));
        self.paste(before);
        self.write(at, &(between + "}"));
        Ok(())
    }
}
