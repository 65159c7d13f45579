//! On the host, makes each barrier, and each call that leads to one, a statement of its own.
//!
//! [`steps`](super::steps) resumes a work-item by a jump, and nothing can jump into an expression.
//! So such a call is written as soon as it is read, ahead of the statement that holds it, and a
//! variable takes its place. Where C might skip the call or must do something else first, as after
//! `&&` or in a loop's condition, what was written is cut out and pasted where it belongs.

use std::ops::Range;

use atomlane_core::Result;

use super::value::Value;
use crate::parse::{Parser, Shape, Type};
use crate::token::Position;

/// Each barrier is a bit in a `uint`, and one bit is for the kernel's end.
pub(super) const MOST_BARRIERS: usize = 31;

/// A statement that is written anew when its function runs in steps.
pub(super) struct Mark<'a> {
    /// Where it is in the function's text.
    pub statement: Range<usize>,
    pub action: Action<'a>,
    pub in_scope: Vec<usize>,
}

pub(super) enum Action<'a> {
    /// A barrier on this line.
    Barrier(u32),
    /// A call of a function with barriers, and the variable that gets its result.
    Call {
        callee: usize,
        args: Vec<Value<'a>>,
        result: Option<String>,
    },
    Return(String),
}

/// Statements that have been cut out of a function.
#[derive(Default)]
pub(crate) struct Statements<'a> {
    text: String,
    marks: Vec<Mark<'a>>,
}

impl Statements<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }
}

/// An operand, and the statements that must run just before it is evaluated.
pub(crate) type Hoisted<'a, T = Value<'a>> = (Statements<'a>, T);

impl<'a> Parser<'a> {
    /// Appends a statement, and notes what it does.
    pub(super) fn mark(&mut self, at: Position<'a>, statement: &str, action: Action<'a>) {
        self.write(at, statement);
        let body = &mut self.out.body;
        let statement = body.text.len() - statement.len()..body.text.len();
        if let Action::Return(_) = action {
            return body.marks.push(Mark { statement, action, in_scope: Vec::new() });
        }
        body.hoisted += 1;
        if body.hoisted <= MOST_BARRIERS {
            body.marks.push(Mark { statement, action, in_scope: body.in_scope.clone() });
        }
    }

    /// Runs `read`, and cuts out the statements that it writes.
    pub fn apart<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Hoisted<'a, T>> {
        let (start, marks) = (self.out.body.text.len(), self.out.body.marks.len());
        let outcome = read(self)?;
        let body = &mut self.out.body;
        let mut cut =
            Statements { text: body.text.split_off(start), marks: body.marks.split_off(marks) };
        for Mark { statement, .. } in &mut cut.marks {
            *statement = statement.start - start..statement.end - start;
        }
        if !cut.is_empty() {
            body.file = "";
        }
        Ok((cut, outcome))
    }

    pub(super) fn paste(&mut self, Statements { text, marks }: Statements<'a>) {
        let body = &mut self.out.body;
        let start = body.text.len();
        body.text += &text;
        body.marks.extend(marks.into_iter().map(|mark| Mark {
            statement: start + mark.statement.start..start + mark.statement.end,
            ..mark
        }));
    }

    /// A new variable to stand for an expression of type `of`, unless that is `void`.
    pub(super) fn stand_in(&mut self, of: Type<'a>, at: Position<'a>) -> Result<StandIn<'a>> {
        let name = match of.shape {
            Shape::Void => None,
            shape => Some(self.private_variable("", shape.into(), None, at)?.value(at).code),
        };
        Ok(StandIn { value: Value::new(of, name.as_deref().unwrap_or("((void)0)"), at), name })
    }

    /// `condition ? yes : no` as a statement, for two arms of one type.
    pub(super) fn branch(
        &mut self,
        condition: Value<'a>,
        [yes, no]: [Hoisted<'a>; 2],
    ) -> Result<Value<'a>> {
        let result = self.stand_in(yes.1.of, condition.at)?;
        for (head, (before, value)) in [(&*format!("if ({})", condition.code), yes), ("else", no)] {
            self.write(condition.at, &format!("{head} {{"));
            self.paste(before);
            self.write(value.at, &(result.set_to(&value.code) + "}"));
        }
        Ok(result.value)
    }
}

/// What is left in an expression in place of a part that has been hoisted.
pub(super) struct StandIn<'a> {
    pub value: Value<'a>,
    pub name: Option<String>,
}

impl StandIn<'_> {
    pub fn set_to(&self, code: &str) -> String {
        self.name.as_ref().map_or(format!("{code};"), |name| format!("{name} = ({code});"))
    }
}
