//! Statements. Calls are inlined, so that each copy of a function knows where its pointers lead.

use atomlane_core::{Error, Result};
use naga::Barrier;

use super::builder::{Lane, word};
use super::jumps::Jump;
use super::lowering::{Call, Exit, Lowering, Value};
use crate::limits;
use crate::tree::{
    self, Case, Compare, Expr, Fence, FunctionId, Loop, Node, Statement, StatementKind, VariableId,
};

/// The most rounds of a loop that `#pragma unroll` writes out. Shaders have no such hint.
const MOST_UNROLLED: u32 = 128;

/// Whether a test holds of any statement in a block, at any depth.
pub fn holds_any(block: &[Statement], mut test: impl FnMut(&StatementKind) -> bool) -> bool {
    let mut found = false;
    tree::walk(block, &mut |node| {
        found = found || matches!(node, Node::Statement(statement) if test(&statement.kind));
    });
    found
}

/// Whether a loop's body has a `continue` of that loop, or a `break` of it unless those are excepted.
fn leaves_round(body: &[Statement], but_for_breaks: bool) -> bool {
    body.iter().any(|statement| match &statement.kind {
        StatementKind::Break => !but_for_breaks,
        StatementKind::Continue => true,
        StatementKind::If { yes, no, .. } => {
            leaves_round(yes, but_for_breaks) || leaves_round(no, but_for_breaks)
        }
        StatementKind::Switch { cases, .. } => {
            cases.iter().any(|case| leaves_round(&case.body, true))
        }
        _ => false,
    })
}

pub fn fenced(fence: Fence) -> Barrier {
    let mut memory = Barrier::WORK_GROUP;
    memory.set(Barrier::STORAGE, fence.global);
    memory
}

impl<'p> Lowering<'p> {
    pub fn block(&mut self, statements: &'p [Statement]) -> Result<()> {
        self.deepen(1)?;
        if statements.iter().any(|statement| matches!(statement.kind, StatementKind::Label(_))) {
            self.labelled_block(statements)?;
        } else {
            statements.iter().try_for_each(|statement| self.statement(statement))?;
        }
        self.depth -= 1;
        Ok(())
    }

    pub fn deepen(&mut self, levels: usize) -> Result<()> {
        self.depth += levels;
        if self.depth > limits::SHADER_NESTING {
            let what = "the nesting of blocks, labels and calls in a kernel for wgpu";
            return Err(self.blame(Error::limit(what, limits::SHADER_NESTING)));
        }
        Ok(())
    }

    pub fn statement(&mut self, statement: &'p Statement) -> Result<()> {
        let b = self.b;
        if b.has_jumped() {
            return Ok(());
        } else if self.call.library.is_none() {
            self.place.1 = statement.at;
        }
        match &statement.kind {
            StatementKind::Assign(place, value) => self.assignment(place, value)?,
            StatementKind::Call { callee, args, result } => {
                let value = self.call(statement, *callee, args)?;
                self.assign_variable(*result, value)?;
            }
            StatementKind::If { condition, yes, no } => self.branch(condition, yes, no)?,
            StatementKind::Loop(own) => self.repeat(own)?,
            StatementKind::Switch { value, cases } => self.switch(value, cases)?,
            StatementKind::Break => self.jump_to(self.call.on_break)?,
            StatementKind::Continue => self.jump_to(self.call.on_continue)?,
            StatementKind::Return(value) => self.leave(value.as_ref())?,
            StatementKind::Label(_) => {}
            StatementKind::Goto(label) => self.goto(*label)?,
            StatementKind::Barrier(fence) => {
                b.push(naga::Statement::ControlBarrier(fenced(*fence)))
            }
            StatementKind::Fence(fence) => b.push(naga::Statement::MemoryBarrier(fenced(*fence))),
            StatementKind::Atomic { operation, place, operand, result } => {
                let old = self.atomic(operation, place, operand)?;
                self.assign_variable(*result, old.into())?;
            }
            StatementKind::SubGroup { operation, args, result } => {
                let lanes = self.sub_group(*operation, args)?;
                self.assign_variable(*result, lanes.into())?;
            }
            StatementKind::Print { .. } => return Err(self.refusal("`printf`")),
            StatementKind::Assembly { .. } => return Err(self.refusal("`asm`")),
        }
        self.step()
    }

    fn branch(
        &mut self,
        condition: &Expr,
        yes: &'p [Statement],
        no: &'p [Statement],
    ) -> Result<()> {
        let (b, condition) = (self.b, self.lane(condition)?);
        if let Some(holds) = condition.known() {
            return self.block(if holds != 0 { yes } else { no });
        }
        let (in_yes, in_no) = (self.call.assigned_in(yes), self.call.assigned_in(no));
        let before: Vec<_> =
            in_yes.iter().map(|&variable| self.call.known[variable].clone()).collect();
        b.open();
        self.block(yes)?;
        let accept = b.close();
        in_yes.iter().zip(before).for_each(|(&variable, value)| self.call.known[variable] = value);
        b.open();
        self.block(no)?;
        b.branch(condition, accept, b.close());
        self.call.forget(&[in_yes, in_no].concat());
        Ok(())
    }

    fn test(&mut self, test: Option<&Expr>) -> Result<Lane> {
        test.map_or(Ok(Lane::truth(true)), |test| self.lane(test))
    }

    /// Writes out the rounds that are known to run, and tells whether those are all.
    fn unroll(&mut self, own: &'p Loop) -> Result<bool> {
        if own.unroll.is_none_or(|rounds| rounds == 1)
            || own.test.is_none()
            || own.repeat.is_some()
            || leaves_round(&own.body, false)
        {
            return Ok(false);
        }
        for _ in 0..MOST_UNROLLED {
            match self.test(own.test.as_ref())?.known() {
                Some(1) => self.block(&own.body).and_then(|()| self.block(&own.step))?,
                holds => return Ok(holds.is_some()),
            }
            if self.b.has_jumped() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn repeat(&mut self, own: &'p Loop) -> Result<()> {
        if self.unroll(own)? {
            return Ok(());
        }
        let assigned =
            [self.call.assigned_in(&own.body), self.call.assigned_in(&own.step)].concat();
        let (b, frame) = (self.b, self.open_frame());
        let outer = (self.call.on_break, self.call.on_continue);
        self.call.forget(&assigned);
        b.break_if(b.not(self.test(own.test.as_ref())?));
        // A skipped load gives 0, which might never end the loop. Items that meet must stay together.
        if self.body.fault.is_some()
            && !self.meets_others(&own.body)
            && !self.meets_others(&own.step)
        {
            b.break_if(self.has_faulted());
        }
        // naga's own place for the step takes no jumps, and Mesa runs a `do` loop's test there wrongly.
        let continues = leaves_round(&own.body, true);
        let is_simple = |statement: &Statement| matches!(statement.kind, StatementKind::Assign(..));
        let steps_apart = continues && own.repeat.is_none() && own.step.iter().all(is_simple);
        let round = (continues && !steps_apart).then(|| self.open_frame());
        self.call.on_break = Some(Jump::Out(frame));
        self.call.on_continue = Some(round.map_or(Jump::Again(frame), Jump::Out));
        self.block(&own.body)?;
        (self.call.on_break, self.call.on_continue) = outer;
        if round.is_some() {
            self.close_once();
        }
        if continues {
            self.call.forget(&assigned);
        }
        if steps_apart {
            b.open();
        }
        self.block(&own.step)?;
        if !b.has_jumped() {
            b.break_if(b.not(self.test(own.repeat.as_ref())?));
        }
        let continuing = if steps_apart { b.close() } else { naga::Block::new() };
        self.close_frame(|body| naga::Statement::Loop { body, continuing, break_if: None });
        self.call.forget(&assigned);
        Ok(())
    }

    /// Whether a block, or a function that it calls, waits for other work-items.
    fn meets_others(&self, block: &[Statement]) -> bool {
        let (program, mut callees) = (self.call.program, Vec::new());
        let meets =
            |kind: &_| matches!(kind, StatementKind::Barrier(_) | StatementKind::SubGroup { .. });
        let meets_here = holds_any(block, |kind| {
            if let StatementKind::Call { callee, .. } = kind {
                callees.push(*callee);
            }
            meets(kind)
        });
        meets_here
            || program
                .reached(&callees)
                .iter()
                .any(|id| holds_any(&program.functions[id.0].body, meets))
    }

    /// Each case runs if the value leads to it or to one before it, which is how C falls through.
    fn switch(&mut self, value: &Expr, cases: &'p [Case]) -> Result<()> {
        let (b, value) = (self.b, self.lane(value)?);
        let mut first =
            word(cases.iter().position(|case| case.is_default).unwrap_or(cases.len()) as u32);
        for (nth, case) in (0..).zip(cases) {
            for &label in &case.values {
                first = b.select(b.equal(value, value.like(label as u64)), word(nth), first);
            }
        }
        let frame = self.open_frame();
        let outer = self.call.on_break.replace(Jump::Out(frame));
        for (nth, case) in (0..).zip(cases) {
            let runs = b.compare(Compare::LessEqual, false, first, word(nth));
            b.open();
            self.block(&case.body)?;
            b.branch(runs, b.close(), naga::Block::new());
            self.call.forget(&self.call.assigned_in(&case.body));
        }
        self.close_once();
        self.call.on_break = outer;
        Ok(())
    }

    fn call(&mut self, site: &Statement, callee: FunctionId, args: &[Expr]) -> Result<Value> {
        let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        let (program, place) = (self.call.program, self.place);
        let (function, instance) =
            (&program.functions[callee.0], self.facts.instance(Some(self.call.instance), site));
        self.steps += function.variables.len();
        let mut call = Call::new(program, function, instance);
        call.library = self.call.library;
        let caller = std::mem::replace(&mut self.call, call);
        for (nth, arg) in args.into_iter().enumerate() {
            self.assign_variable(Some(VariableId(nth)), arg)?;
        }
        self.inline_body()?;
        let result = self.read(self.call.result());
        (self.call, self.place) = (caller, place);
        Ok(result)
    }

    /// Lowers the function's body so that a `return` leads to what follows it.
    pub fn inline_body(&mut self) -> Result<()> {
        let body = &self.call.function.body[..];
        let before_last = match body.split_last() {
            Some((Statement { kind: StatementKind::Return(_), .. }, before)) => before,
            _ => body,
        };
        if !holds_any(before_last, |kind| {
            matches!(kind, StatementKind::Return(_) | StatementKind::Label(_))
        }) {
            self.call.exit = Exit::End;
            return self.block(body);
        }
        self.call.exit = Exit::Frame(self.open_frame());
        self.block(body)?;
        self.close_once();
        self.call.forget(&[self.call.result()]);
        Ok(())
    }

    fn leave(&mut self, value: Option<&Expr>) -> Result<()> {
        let (b, value) = (self.b, value.map(|value| self.value(value)).transpose()?);
        match (self.call.exit, value) {
            (Exit::Return, value) => {
                b.push(naga::Statement::Return {
                    value: value.map(|value| b.node(value.lanes[0])),
                });
            }
            (_, Some(value)) => self.write(self.call.result(), value),
            (_, None) => {}
        }
        if let Exit::Frame(frame) = self.call.exit {
            self.jump(Jump::Out(frame));
        }
        Ok(())
    }
}
