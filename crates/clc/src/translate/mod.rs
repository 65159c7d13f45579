//! Writes C++ for a program as it is parsed.
//!
//! Every name gets a unique one, so no keyword or scope rule of C++ applies to it. Variables are
//! declared at the top of their function and initialised by assignment, so a jump may pass them.
//! Arrays are wrapped in a struct to allow that. Types carry no qualifiers: `const` is checked
//! here, and `volatile` is applied at each access.

mod access;
mod assemble;
mod assignment;
mod builtin;
mod call;
mod declaration;
mod function;
mod initialiser;
mod memory;
mod operator;
mod printf;
mod statement;
mod steps;
mod value;
mod vector;

use atomlane_core::{Error, Result, Scalar};
use hashbrown::HashMap;

pub(crate) use self::declaration::Variable;
use self::function::{Body, Function};
pub(crate) use self::value::Value;
use crate::Dialect;
use crate::parse::{Parser, Symbol};
use crate::token::Position;

/// The C++ written so far.
#[derive(Default)]
pub(crate) struct Output<'a> {
    /// `None` while expressions are read only for their types and values.
    pub dialect: Option<Dialect>,
    /// The function that is being read.
    pub body: Body<'a>,
    functions: Vec<Function<'a>>,
    /// The definitions of generated helpers, and the name of each by its text.
    helpers: String,
    helper_names: HashMap<String, String>,
    constants: String,
    names_made: usize,
    /// Where the next `local` variable goes in the host's group memory.
    local_end: usize,
    skipped_elements: usize,
    /// Whether `#pragma OPENCL FP_CONTRACT OFF` is anywhere in the program.
    unfused: bool,
}

pub(crate) fn program(mut parser: Parser, dialect: Dialect) -> Result<String> {
    if parser.settings.cpp {
        return Err(refusal("C++ for OpenCL", parser.peek().at));
    } else if parser.settings.pointer_bytes != 8 {
        return Err(refusal("a program for 32-bit pointers", parser.peek().at));
    }
    parser.out.dialect = Some(dialect);
    parser.out.unfused = parser.pragmas.iter().any(|(_, p)| p.text.ends_with("FP_CONTRACT OFF"));
    parser.symbols.insert("event_t", Symbol::Typedef(Scalar::U32.into()));
    while !parser.is_done() {
        if !parser.eat(";") {
            parser.declaration()?;
        }
    }
    parser.assemble(dialect)
}

fn refusal(what: &str, at: Position) -> Error {
    Error::Unsupported(format!(
        "{what} is not translated for CUDA or the CPU; use an OpenCL device"
    ))
    .at(at.place())
}

/// The error for a name that is neither declared nor translated.
pub(crate) fn unknown(name: &str, at: Position) -> Error {
    const LEFT_OUT: &str = "image1d image2d image3d sampler_t read_image write_image get_image_ CLK_ \
        pipe read_pipe write_pipe reserve_ queue_t clk_event_t ndrange_ enqueue_ get_default_queue \
        atomic_ memory_order memory_scope work_group_ sub_group_ get_sub_group get_num_sub_groups \
        get_max_sub_group to_global to_local to_private get_fence intel_ amd_ __builtin_ _Generic";
    if name.contains(' ') || LEFT_OUT.split(' ').any(|stem| name.starts_with(stem)) {
        refusal(&format!("`{name}`"), at)
    } else {
        at.error(format!("`{name}` is not declared"))
    }
}
