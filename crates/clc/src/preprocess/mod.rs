//! The C preprocessor: [`resolve()`] follows directives, and [`expand`] expands what that leaves.

mod definition;
mod lexer;
mod macros;
mod questions;
mod resolve;

use atomlane_core::Result;
use bumpalo::Bump;
pub use questions::{Answers, Questions};
pub(crate) use resolve::{Resolved, resolve};

use self::lexer::Lexer;
use self::macros::{Item, Macros};
use crate::limits::NESTING;
use crate::target::Settings;
use crate::token::{Kind, Token};

/// The tokens of a text that [`resolve()`] made, with macros expanded. The last is [`Kind::End`].
pub(crate) fn expand<'a>(
    text: &'a str,
    settings: &'a Settings,
    arena: &'a Bump,
) -> Result<Vec<Token<'a>>> {
    let mut macros = Macros::predefined(settings, arena, NESTING)?;
    let mut lexer = Lexer::new("", text, arena);
    let mut items = Vec::new();
    let mut end = lexer.end();
    while !lexer.is_done() {
        let line = lexer.line()?;
        match line.as_slice() {
            [hash, name, operands @ ..] if hash.text == "#" && name.text == "line" => {
                lexer.renumber(name, operands)?;
            }
            [hash, directive @ ..] if hash.text == "#" => {
                items.push(Item::Directive(directive.to_vec()));
            }
            [.., last] => {
                end = last.replaced(Kind::End, "");
                items.extend(line.into_iter().map(Item::Token));
            }
            [] => {}
        }
    }
    let mut tokens = macros.expand_items(items)?;
    tokens.push(end);
    Ok(tokens)
}
