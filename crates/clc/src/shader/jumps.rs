//! Jumps. A shader can only leave or continue its innermost loop or switch, here called a frame.
//! A longer jump notes where it is going, and is taken up again after each frame that it leaves.

use atomlane_core::Result;
use naga::{Block, SwitchCase, SwitchValue};

use super::builder::{Kind, Slot, word};
use super::lowering::Lowering;
use super::statement::holds_any;
use crate::tree::{Label, Statement, StatementKind};

/// A jump to the end of a frame, or to its next round.
#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Out(usize),
    Again(usize),
}

impl Jump {
    fn code(self) -> u32 {
        match self {
            Self::Out(frame) => 2 * frame as u32 + 1,
            Self::Again(frame) => 2 * frame as u32 + 2,
        }
    }
}

#[derive(Default)]
pub struct Frame {
    /// The jumps that leave it on their way further.
    passing: Vec<Jump>,
}

/// The labels of one block.
pub struct Labels {
    /// Each one, and the frame that ends at it, until it has been passed.
    ends: Vec<(Label, Option<usize>)>,
    /// The loop that jumps back go round, and which label they want, counted from 1.
    back: Option<(usize, Slot)>,
}

impl<'p> Lowering<'p> {
    pub fn open_frame(&mut self) -> usize {
        self.b.open();
        self.body.frames.push(Frame::default());
        self.body.frames.len() - 1
    }

    pub fn close_frame(&mut self, statement: impl FnOnce(Block) -> naga::Statement) {
        let b = self.b;
        b.push(statement(b.close()));
        for jump in self.body.frames.pop().unwrap_or_default().passing {
            let escape = self.escape();
            b.when(b.equal(b.get(escape), word(jump.code())), || {
                b.set(escape, word(0));
                self.jump(jump);
            });
        }
    }

    /// Closes a frame that runs once.
    pub fn close_once(&mut self) {
        let selector = self.b.node(word(0));
        self.close_frame(|body| naga::Statement::Switch {
            selector,
            cases: vec![SwitchCase { value: SwitchValue::Default, body, fall_through: false }],
        });
    }

    /// Closes a frame that runs until something breaks out of it.
    pub fn close_loop(&mut self) {
        let continuing = Block::new();
        self.close_frame(|body| naga::Statement::Loop { body, continuing, break_if: None });
    }

    fn escape(&mut self) -> Slot {
        *self.body.escape.get_or_insert_with(|| self.b.slot(Kind::U32))
    }

    pub fn jump(&mut self, jump: Jump) {
        let innermost = self.body.frames.len() - 1;
        if jump == Jump::Again(innermost) {
            return self.b.push(naga::Statement::Continue);
        } else if jump != Jump::Out(innermost) {
            self.b.set(self.escape(), word(jump.code()));
            let passing = &mut self.body.frames[innermost].passing;
            passing.retain(|&other| other != jump);
            passing.push(jump);
        }
        self.b.push(naga::Statement::Break);
    }

    pub fn jump_to(&mut self, jump: Option<Jump>) -> Result<()> {
        self.jump(jump.ok_or_else(|| self.refusal("a jump into a block"))?);
        Ok(())
    }

    pub fn goto(&mut self, label: Label) -> Result<()> {
        let jump = self.call.labels.iter().find_map(|Labels { ends, back }| {
            let nth = ends.iter().position(|&(own, _)| own == label)?;
            ends[nth].1.map(Jump::Out).or_else(|| {
                let (frame, wanted) = (*back)?;
                self.b.set(wanted, word(nth as u32 + 1));
                Some(Jump::Again(frame))
            })
        });
        self.jump(jump.ok_or_else(|| self.refusal("a `goto` or `case` that leads into a block"))?);
        Ok(())
    }

    /// Each label ends a frame that starts with the block, so that work-items meet again there. A
    /// loop goes round as much of the block as jumps back.
    pub fn labelled_block(&mut self, statements: &'p [Statement]) -> Result<()> {
        let (b, assigned) = (self.b, self.call.assigned_in(statements));
        let (mut labels, mut loop_end) = (Vec::new(), None);
        for (at, statement) in statements.iter().enumerate() {
            let is_back = |kind: &_| matches!(kind, StatementKind::Goto(to) if labels.iter().any(|(_, own)| own == to));
            if let StatementKind::Label(label) = statement.kind {
                self.deepen(1)?;
                labels.push((at, label));
            } else if holds_any(&statements[at..=at], is_back) {
                loop_end = Some(at);
            }
        }
        let in_loop = labels.iter().filter(|&&(at, _)| Some(at) < loop_end).count();
        let mut own =
            Labels { ends: labels.iter().map(|&(_, label)| (label, None)).collect(), back: None };
        for nth in (0..labels.len()).rev() {
            if nth + 1 == in_loop {
                let wanted = b.slot(Kind::U32);
                b.set(wanted, word(0));
                own.back = Some((self.open_frame(), wanted));
                self.call.forget(&assigned);
            }
            own.ends[nth].1 = Some(self.open_frame());
        }
        for (nth, &(_, frame)) in (1..).zip(&own.ends[..in_loop]) {
            if let Some(((_, wanted), frame)) = own.back.zip(frame) {
                b.when(b.equal(b.get(wanted), word(nth)), || self.jump(Jump::Out(frame)));
            }
        }
        let (depth, mut passed) = (self.call.labels.len(), 0);
        self.call.labels.push(own);
        for (at, statement) in statements.iter().enumerate() {
            self.statement(statement)?;
            if let StatementKind::Label(_) = statement.kind {
                self.close_once();
                self.call.labels[depth].ends[passed].1 = None;
                passed += 1;
            } else if Some(at) == loop_end {
                if !b.has_jumped() {
                    b.push(naga::Statement::Break);
                }
                self.close_loop();
            } else {
                continue;
            }
            self.call.forget(&assigned);
        }
        self.call.labels.pop();
        self.depth -= labels.len();
        Ok(())
    }
}
