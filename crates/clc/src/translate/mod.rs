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
mod formula;
mod function;
mod hoist;
mod initialiser;
mod loops;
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
    /// The functions that were called before they were defined.
    called_early: Vec<usize>,
    /// Whether each function leads to a barrier, if the program is being read a second time.
    waiting: Vec<bool>,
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
    let mut order = read_program(&mut parser, dialect, Vec::new())?;
    let waiting: Vec<_> = parser.out.functions.iter().map(Function::waits).collect();
    // A call is hoisted as it is read, so it must be known by then to lead to a barrier.
    if dialect == Dialect::Host && parser.out.called_early.iter().any(|&callee| waiting[callee]) {
        parser = parser.rewound();
        order = read_program(&mut parser, dialect, waiting)?;
    }
    Ok(parser.assemble(dialect, &order))
}

/// Gives the functions that kernels reach, each after all that it calls.
fn read_program(parser: &mut Parser, dialect: Dialect, waiting: Vec<bool>) -> Result<Vec<usize>> {
    let unfused = parser.pragmas.iter().any(|(_, pragma)| pragma.text.ends_with("FP_CONTRACT OFF"));
    parser.out = Output { dialect: Some(dialect), unfused, waiting, ..Output::default() };
    parser.symbols.insert("event_t", Symbol::Typedef(Scalar::U32.into()));
    while !parser.is_done() {
        if !parser.eat(";") {
            parser.declaration()?;
        }
    }
    parser.call_order()
}

pub(crate) fn refusal(what: &str, at: Position) -> Error {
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
        get_max_sub_group to_global to_local to_private get_fence intel_ amd_ __builtin_ _Generic \
        __func__";
    if name.contains(' ') || LEFT_OUT.split(' ').any(|stem| name.starts_with(stem)) {
        refusal(&format!("`{name}`"), at)
    } else {
        at.error(format!("`{name}` is not declared"))
    }
}
