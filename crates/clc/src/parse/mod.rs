//! The front end: reads declarations and expressions, and [`lower`]s them to the tree.

mod attributes;
pub(crate) mod constant;
mod declarator;
mod expression;
mod literal;
mod lower;
mod record;
mod scope;
mod specifiers;
mod types;

use atomlane_core::Result;
use bumpalo::Bump;

pub(crate) use declarator::Declared;
pub(crate) use lower::{DRIVERS_CONSTANTS, Form, Product, Site, stops_fusion};
pub(crate) use scope::Symbol;
pub(crate) use specifiers::{Specifiers, Storage};
pub(crate) use types::{Layout, Qualifiers, Type, TypeKind, width_named};

use self::lower::Output;
use self::record::Record;
use self::scope::Scopes;
use crate::limits::{CONDITION_NESTING, NESTING};
use crate::target::Settings;
use crate::token::{Kind, Token};

/// A position in a program's tokens, and what has been declared before it.
pub(crate) struct Parser<'a> {
    pub arena: &'a Bump,
    pub settings: &'a Settings,
    /// Ends with [`Kind::End`], which is never passed.
    tokens: Vec<Token<'a>>,
    pub next: usize,
    /// Each pragma, after the index of the token that follows it.
    pragmas: Vec<(usize, Token<'a>)>,
    /// Each index from which `#pragma pack` sets another largest alignment.
    packing: Vec<(usize, Option<usize>)>,
    pub symbols: Scopes<'a, Symbol<'a>>,
    pub tags: Scopes<'a, Type<'a>>,
    pub records: Vec<Record<'a>>,
    out: Output<'a>,
    depth: usize,
    /// Whether this is the condition of an `#if`, where every integer has 64 bits.
    in_directive: bool,
}

impl<'a> Parser<'a> {
    pub fn new(mut tokens: Vec<Token<'a>>, settings: &'a Settings, arena: &'a Bump) -> Self {
        let (mut pragmas, mut kept) = (Vec::new(), 0);
        tokens.retain(|token| {
            match token.kind {
                Kind::Pragma => pragmas.push((kept, *token)),
                _ => kept += 1,
            }
            token.kind != Kind::Pragma
        });
        Self {
            arena,
            settings,
            tokens,
            next: 0,
            packing: record::packing(&pragmas),
            pragmas,
            symbols: Scopes::default(),
            tags: Scopes::default(),
            records: Vec::new(),
            out: Output::default(),
            depth: 0,
            in_directive: false,
        }
    }

    /// Reads all the tokens as the condition of an `#if`.
    pub fn directive_condition(mut self) -> Result<bool> {
        self.in_directive = true;
        let value = self.integer_constant()?;
        match self.peek() {
            Token { kind: Kind::End, .. } => Ok(value != 0),
            extra => Err(extra.unexpected("an operator")),
        }
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, by: usize) -> Token<'a> {
        self.tokens[(self.next + by).min(self.tokens.len() - 1)]
    }

    pub fn is_done(&self) -> bool {
        self.peek().kind == Kind::End
    }

    pub fn sees(&self, text: &str) -> bool {
        self.tokens[self.next].text == text
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let seen = self.sees(text);
        self.next += usize::from(seen);
        seen
    }

    pub fn expect(&mut self, text: &str) -> Result<Token<'a>> {
        if self.sees(text) {
            Ok(self.take())
        } else {
            Err(self.peek().unexpected(&format!("`{text}`")))
        }
    }

    pub fn name(&mut self) -> Result<Token<'a>> {
        match self.peek() {
            Token { kind: Kind::Name, .. } => Ok(self.take()),
            other => Err(other.unexpected("a name")),
        }
    }

    /// Passes one token, or an opening bracket and everything up to its match.
    pub fn skip(&mut self) -> Result<()> {
        let (first, mut depth) = (self.peek(), 0);
        loop {
            let token = self.take();
            match token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return Ok(());
            } else if token.kind == Kind::End {
                return Err(first.at.error(format!("this `{}` is never closed", first.text)));
            }
        }
    }

    /// Runs `read` in a scope of its own.
    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.symbols.open();
        self.tags.open();
        let result = read(self);
        self.symbols.close();
        self.tags.close();
        result
    }

    /// Runs `read` one level deeper. Every cycle of calls in the parser passes through here.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limit = if self.in_directive { CONDITION_NESTING } else { NESTING };
        if self.depth > limit {
            return Err(self.peek().at.limit("the depth of nesting", limit));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}
