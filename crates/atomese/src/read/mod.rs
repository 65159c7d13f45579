//! Text to atoms, values and forms.

mod atoms;
mod chunks;
mod data;
mod escape;
mod lexer;
mod names;
mod parser;
mod pipeline;
mod position;
mod sketch;
mod trees;

use atomlane_core::{Atom, Result, Value};

pub use self::data::{Data, Writing, cannot_store};
use self::lexer::Token;
pub use self::names::Definitions;
use self::names::Scope;
use self::parser::Parser;
pub use self::parser::Step;
pub use self::pipeline::{Division, read};
use self::position::{Fault, Position};
pub use self::trees::TRUTH_KEY;
use crate::expr::Expr;
use crate::print::excerpt;

/// The longest text of one top-level form or comment, in bytes.
pub const MAX_FORM_BYTES: usize = 1 << 28;

/// The one atom that `text` holds, as it is written. Any values written inside it are left out.
pub fn parse_atom(text: &str) -> Result<Atom> {
    parse_atom_with(text, &Definitions::new())
}

/// The one value that `text` holds, which may be an atom.
pub fn parse_value(text: &str) -> Result<Value> {
    parse_one(text, &Definitions::new(), "a value that a table can hold", Expr::value)
}

pub fn parse_tree(text: &str) -> Result<Expr> {
    parse_one(text, &Definitions::new(), "a form", |tree| Some(tree.clone()))
}

pub fn parse_atom_with(text: &str, definitions: &Definitions) -> Result<Atom> {
    parse_one(text, definitions, "an atom", |tree| tree.atom().cloned())
}

fn parse_one<T>(
    text: &str,
    definitions: &Definitions,
    wanted: &str,
    convert: impl FnOnce(&Expr) -> Option<T>,
) -> Result<T> {
    let scope = Scope::new(definitions, true);
    let mut parser = Parser::new(text, true, &scope, Data::default());
    let not_wanted = || Fault::syntax(0, format!("this is not {wanted}"));
    let parse = || {
        let tree = match parser.lexer.token()? {
            Token::End => return Err(not_wanted()),
            first => parser.tree(first)?,
        };
        match parser.lexer.token()? {
            Token::End => convert(&tree).ok_or_else(not_wanted),
            extra => Err(parser.unexpected(extra, "nothing more")),
        }
    };
    parse().map_err(|fault| {
        let name = format!("`{}`", excerpt(text));
        fault.cause.at(Position::after(&text[..fault.offset]).in_file(&name))
    })
}
