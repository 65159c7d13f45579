//! Checks types and builds the tree, as the grammar reads each construct.
//!
//! An effect becomes a statement the moment that it is read, and leaves a pure expression behind.
//! Operands that were read before it are first copied to temporaries, which is what makes the
//! order of evaluation clang's. See [`sequence`].

mod access;
mod assignment;
mod build;
mod builtin;
mod call;
mod declaration;
mod evaluate;
mod function;
mod fusion;
mod initialiser;
mod math;
mod memory;
mod operator;
mod printf;
mod sequence;
mod statement;
mod sub_group;
mod switch;
mod value;
mod vector;

use std::sync::Arc;

use atomlane_core::{Error, Result, Scalar};
use hashbrown::HashMap;

pub(crate) use self::declaration::Variable;
use self::function::{Body, Prototype};
use self::fusion::Survey;
pub(crate) use self::fusion::{DRIVERS_CONSTANTS, Form, Operand, Product, Site};
pub(crate) use self::value::Value;
use super::{Parser, Symbol};
use crate::token::Position;
use crate::tree::{self, Location, Program};

/// The tree so far.
#[derive(Default)]
pub(crate) struct Output<'a> {
    /// It is false while expressions are read only for their types and values.
    pub is_building: bool,
    program: Program,
    /// The function that is being read. Outside one, what is put here is dropped.
    body: Body<'a>,
    /// One for each of the program's functions.
    prototypes: Vec<Prototype<'a>>,
    files: HashMap<&'a str, u32>,
    /// The records that have been used, by their index in [`Parser::records`].
    records: HashMap<usize, Arc<tree::Record>>,
    /// What [`Symbol::Refused`] refers to.
    refusals: Vec<Error>,
    constant_bytes: usize,
    /// Whether `#pragma OPENCL FP_CONTRACT OFF` is in force.
    unfused: bool,
    /// Set if the program is read only to find where products fuse.
    survey: Option<Survey>,
}

impl<'a> Parser<'a> {
    /// Reads all the tokens as a program.
    pub fn program(mut self) -> Result<Program> {
        self.declarations()?;
        self.check_calls()?;
        Ok(self.out.program)
    }

    fn declarations(&mut self) -> Result<()> {
        if self.settings.cpp {
            return Err(refusal("C++ for OpenCL", self.peek().at));
        }
        self.out.is_building = true;
        self.symbols.insert("event_t", Symbol::Typedef(Scalar::U32.into()));
        while !self.is_done() {
            self.follow_pragmas();
            if !self.eat(";") {
                self.declaration()?;
            }
        }
        Ok(())
    }

    fn locate(&mut self, at: Position<'a>) -> Location {
        let names = &mut self.out.program.files;
        let file = *self.out.files.entry(*at.file).or_insert_with(|| {
            names.push((*at.file).to_owned());
            names.len() as u32 - 1
        });
        Location { file, line: at.line.max(1), column: at.column }
    }

    /// The text of each pragma just before the next token.
    fn pragmas_here(&self) -> impl Iterator<Item = &'a str> {
        let first = self.pragmas.partition_point(|&(index, _)| index < self.next);
        let here = self.pragmas[first..].iter().take_while(|(index, _)| *index == self.next);
        here.map(|(_, pragma)| pragma.text)
    }

    fn follow_pragmas(&mut self) {
        let unfused = self.pragmas_here().filter_map(stops_fusion).last();
        self.out.unfused = unfused.unwrap_or(self.out.unfused);
    }
}

/// Whether a pragma turns contraction off or on, if it does either.
pub(crate) fn stops_fusion(pragma: &str) -> Option<bool> {
    let words = pragma.split([' ', '(', ')']).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>()[..] {
        [_, "FP_CONTRACT", state] | ["clang", "fp", "contract", state] => {
            Some(state.eq_ignore_ascii_case("off"))
        }
        _ => None,
    }
}

pub(crate) fn refusal(what: &str, at: Position) -> Error {
    Error::Unsupported(format!("{what} is not translated for this backend; use an OpenCL device"))
        .at(at.place())
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.unplaced(), Error::Unsupported(_))
}

/// Whether `name` is OpenCL's or a vendor's, and is not translated.
pub(crate) fn is_left_out(name: &str) -> bool {
    const LEFT_OUT: &str = "image1d image2d image3d sampler_t read_image write_image get_image_ CLK_ \
        pipe read_pipe write_pipe reserve_ queue_t clk_event_t ndrange_ enqueue_ get_default_queue \
        atomic_ memory_order memory_scope work_group_ sub_group_ get_sub_group to_global to_local \
        to_private get_fence bitfield_ bit_reverse dot_acc_sat dot_4x8packed_ intel_ amd_ arm_ qcom_ \
        __builtin_ __int128 _Generic __func__";
    name.contains(' ') || LEFT_OUT.split(' ').any(|stem| name.starts_with(stem))
}

/// The error for a name that is neither declared nor translated.
pub(crate) fn unknown(name: &str, at: Position) -> Error {
    match is_left_out(name) {
        true if name.starts_with("a ") => refusal(name, at),
        true => refusal(&format!("`{name}`"), at),
        false => at.error(format!("`{name}` is not declared")),
    }
}
