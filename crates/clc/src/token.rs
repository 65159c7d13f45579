//! Tokens, which borrow their text and know where the user wrote them.

use std::fmt::Write;

use atomlane_core::{Error, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    Character,
    String,
    Punctuator,
    /// A character that C has no use for, or a quote that is never closed.
    Stray,
    /// A whole `#pragma` or `_Pragma`. Its text is what follows that word.
    Pragma,
    /// The end of a line or of the input.
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Position<'a> {
    /// Behind a second reference, to keep tokens small.
    pub file: &'a &'a str,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub at: Position<'a>,
    pub kind: Kind,
    /// Whether white space comes before it.
    pub spaced: bool,
    /// Whether it named a macro inside that macro's own expansion, and so never expands.
    pub painted: bool,
}

impl Position<'_> {
    pub fn place(self) -> Place {
        Place { file: (*self.file).to_owned(), line: self.line.into(), column: self.column.into() }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error::syntax(self.place(), message)
    }

    pub fn limit(self, what: &str, limit: usize) -> Error {
        Error::limit(what, limit).at(self.place())
    }
}

impl<'a> Token<'a> {
    /// Another token in this one's place.
    pub fn replaced(self, kind: Kind, text: &'a str) -> Self {
        Self { kind, text, painted: false, ..self }
    }

    /// The error for finding this token instead of `wanted`.
    pub fn unexpected(&self, wanted: &str) -> Error {
        self.at.error(match self.kind {
            Kind::End => format!("expected {wanted}, but nothing follows"),
            _ => format!("expected {wanted}, found `{}`", self.text),
        })
    }
}

/// The text of `tokens`, with one space wherever the source had any.
pub(crate) fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.spaced && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(token.text);
    }
    text
}

/// `text` as a C string literal.
pub(crate) fn quote(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => literal.extend(['\\', character]),
            // Two question marks could start a trigraph.
            '?' if literal.ends_with('?') => literal.push_str("\\?"),
            _ if character.is_ascii_control() => {
                _ = write!(literal, "\\{:03o}", u32::from(character));
            }
            _ => literal.push(character),
        }
    }
    literal + "\""
}

/// The bytes that a string or character literal stands for.
pub(crate) fn unquote(literal: &str) -> Vec<u8> {
    let mut input = literal.as_bytes()[1..literal.len() - 1].iter().copied().peekable();
    let mut bytes = Vec::new();
    while let Some(byte) = input.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        let escape = input.next().unwrap_or(byte);
        let mut digits = |radix: u32, most: usize, first: u8| {
            let digit = |byte: &u8| char::from(*byte).to_digit(radix);
            std::iter::from_fn(|| digit(&input.next_if(|byte| digit(byte).is_some())?))
                .take(most)
                .fold(u32::from(first), |value, digit| value.wrapping_mul(radix) | digit)
        };
        match escape {
            b'0'..=b'7' => bytes.push(digits(8, 2, escape - b'0') as u8),
            b'x' => bytes.push(digits(16, usize::MAX, 0) as u8),
            b'u' | b'U' => {
                let code = digits(16, if escape == b'u' { 4 } else { 8 }, 0);
                let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
                bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
            }
            _ => {
                let control = b"abtnvfr".iter().position(|&letter| letter == escape);
                bytes.push(control.map_or(escape, |at| 7 + at as u8));
            }
        }
    }
    bytes
}
