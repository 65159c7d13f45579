//! The C preprocessor: [`resolve()`] follows directives, and [`expand`] expands what that leaves.

mod definition;
mod lexer;
mod macros;
mod questions;
mod resolve;

use std::ops::Range;

use atomlane_core::Result;
use bumpalo::Bump;
pub use questions::{Answers, Questions};
pub(crate) use resolve::{Resolved, resolve};

use self::lexer::Lexer;
use self::macros::{Item, Macros};
use crate::limits::NESTING;
use crate::target::Settings;
use crate::token::{Kind, Token};

/// A token, a whole call of a macro or a `#pragma` in a text, and the tokens that it becomes.
pub(crate) struct Span {
    /// With the white space before it on its line.
    pub bytes: Range<usize>,
    pub tokens: Range<usize>,
}

/// The tokens of a text that [`resolve()`] made, with macros expanded. The last is [`Kind::End`].
///
/// `spans` gets the origin of all the others.
pub(crate) fn expand<'a>(
    text: &'a str,
    settings: &'a Settings,
    arena: &'a Bump,
    spans: Option<&mut Vec<Span>>,
) -> Result<Vec<Token<'a>>> {
    let mut macros = Macros::predefined(settings, arena, NESTING)?;
    let mut lexer = Lexer::new("", text, arena);
    // The bytes of each item, and whether it is a token.
    let (mut items, mut places) = (Vec::new(), Vec::new());
    let mut end = lexer.end();
    let mut starts_line = true;
    while !lexer.is_done() {
        let (start, token) = (lexer.offset, lexer.token()?);
        let is_directive = starts_line && token.text == "#";
        starts_line = is_directive || token.kind == Kind::End;
        if is_directive {
            match lexer.line()?.as_slice() {
                [name, operands @ ..] if name.text == "line" => lexer.renumber(name, operands)?,
                directive => items.push(Item::Directive(directive.to_vec())),
            }
        } else if token.kind != Kind::End {
            end = token.replaced(Kind::End, "");
            items.push(Item::Token(token));
        }
        if spans.is_some() {
            places.resize(items.len(), (start..lexer.offset, !is_directive));
        }
    }
    macros.cuts = spans.is_some().then(Vec::new);
    let mut tokens = macros.expand_items(items)?;
    if let (Some(spans), Some(cuts)) = (spans, macros.cuts) {
        spans.extend(cuts.windows(2).filter_map(|cuts| {
            let taken = &places[places.len() - cuts[0].0..places.len() - cuts[1].0];
            // Definitions may come first, and are no part of it.
            let last = taken.last()?;
            let first = taken.iter().find(|(_, is_token)| *is_token).unwrap_or(last);
            Some(Span { bytes: first.0.start..last.0.end, tokens: cuts[0].1..cuts[1].1 })
        }));
    }
    tokens.push(end);
    Ok(tokens)
}
