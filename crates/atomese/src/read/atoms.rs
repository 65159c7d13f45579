//! The grammar of atoms, written once for both of the things that they are parsed into.

use std::borrow::Cow;

use atomlane_core::limits::{MAX_ARITY, MAX_DEPTH};
use atomlane_core::{Atom, AtomRef, AtomType, Error, Number, Result};

use super::escape::parse_number;
use super::lexer::Token;
use super::names::{FRAME, Keyword, Meaning, SymbolId};
use super::parser::Parser;
use super::position::{At, Fault, Parsed};
use crate::expr::{Assignment, Expr, Kind, Size, too_deep, with_stack};
use crate::roles::{Stored, unsupported};
use crate::written_body;

/// Nesting that is less deep than this is not worth a check of the stack.
const SHALLOW: usize = 8;

/// An [`AtomRef`] for data, which needs no allocation, or an [`Expr`] for the rest.
pub(super) trait Target: Sized {
    const TAKES_SPECIAL_ATOMS: bool;
    /// The children of all the links that are open.
    fn children<'p>(parser: &'p mut Parser) -> &'p mut Vec<Self>;
    fn node(parser: &mut Parser, node: AtomType, name: &str) -> Result<Self>;
    /// A node whose name is a part of the text.
    fn plain_node<'a>(parser: &mut Parser<'a>, node: AtomType, name: &'a str) -> Result<Self> {
        Self::node(parser, node, name)
    }
    /// Takes the children from `first` on.
    fn link(parser: &mut Parser, link: AtomType, first: usize) -> Result<Self>;
    fn from_tree(parser: &mut Parser, tree: Expr) -> Result<Self>;
    fn valued(self, parser: &mut Parser, values: Vec<Assignment>) -> Self;
}

impl Target for AtomRef {
    const TAKES_SPECIAL_ATOMS: bool = false;

    #[inline(always)]
    fn children<'p>(parser: &'p mut Parser) -> &'p mut Vec<Self> {
        &mut parser.open_atoms
    }

    fn node(parser: &mut Parser, node: AtomType, name: &str) -> Result<Self> {
        parser.collector.data.batch.node(node, name)
    }

    #[inline(always)]
    fn plain_node<'a>(parser: &mut Parser<'a>, node: AtomType, name: &'a str) -> Result<Self> {
        parser.collector.node(node, name)
    }

    #[inline(always)]
    fn link(parser: &mut Parser, link: AtomType, first: usize) -> Result<Self> {
        let link = parser.collector.data.batch.link(link, &parser.open_atoms[first..]);
        parser.open_atoms.truncate(first);
        link
    }

    fn from_tree(parser: &mut Parser, tree: Expr) -> Result<Self> {
        parser.named_bytes += tree.size().bytes;
        Size { depth: parser.depth + tree.size().depth, bytes: parser.named_bytes }.checked()?;
        parser.note_pending_values(&tree);
        parser.collector.shared_tree(&tree)
    }

    fn valued(self, parser: &mut Parser, values: Vec<Assignment>) -> Self {
        parser
            .collector
            .data
            .values
            .extend(values.into_iter().map(|(key, value)| (self, key, value)));
        self
    }
}

impl Target for Expr {
    const TAKES_SPECIAL_ATOMS: bool = true;

    fn children<'p>(parser: &'p mut Parser) -> &'p mut Vec<Self> {
        &mut parser.open_trees
    }

    fn node(_: &mut Parser, node: AtomType, name: &str) -> Result<Self> {
        Ok(Self::from_atom(&Atom::node(node, name)?))
    }

    fn link(parser: &mut Parser, link: AtomType, first: usize) -> Result<Self> {
        let tree = Self::new(Kind::Atom(link), parser.open_trees.split_off(first))?;
        match tree.role().stored {
            _ if parser.is_literal => Ok(tree),
            Stored::Acts => parser.result_of(Expr::new(Kind::Execute, vec![tree])?),
            Stored::Definition(_) if let Some(note) = written_body::note_of(&tree)? => {
                Ok(tree.valued(parser, vec![note]))
            }
            _ => Ok(tree),
        }
    }

    fn from_tree(_: &mut Parser, tree: Expr) -> Result<Self> {
        Ok(tree)
    }

    fn valued(self, parser: &mut Parser, values: Vec<Assignment>) -> Self {
        let valued = self.with_values(values);
        parser.valued_trees.push(valued.clone());
        valued
    }
}

/// An atom whose `)` has not been reached.
struct OpenAtom<'a> {
    head: SymbolId,
    start: usize,
    first_child: usize,
    name: Option<Cow<'a, str>>,
    /// Whether the name is a list of bare numbers, to which more may be added.
    takes_numbers: bool,
    values: Vec<Assignment>,
}

impl<'a> Parser<'a> {
    /// Parses the rest of the atom whose `(` is at `start`, and appends it to [`Target::children`].
    /// Returning it would pass it through memory, which stalls the processor.
    #[inline(always)]
    pub fn atom<T: Target>(&mut self, head: SymbolId, start: usize) -> Parsed<()> {
        match self.lexer.plain_name() {
            Some(name) => {
                let node = self.symbols.node_type(head).at(start)?;
                let node = T::plain_node(self, node, name).at(start)?;
                T::children(self).push(node);
                Ok(())
            }
            None if self.depth < SHALLOW => self.any_atom::<T>(head, start),
            None => with_stack(|| self.any_atom::<T>(head, start)),
        }
    }

    fn any_atom<T: Target>(&mut self, head: SymbolId, start: usize) -> Parsed<()> {
        let first_child = T::children(self).len();
        let mut open =
            OpenAtom { head, start, first_child, name: None, takes_numbers: false, values: vec![] };
        self.depth += 1;
        loop {
            match self.lexer.token()? {
                Token::Close => break,
                Token::Open => self.inner_form::<T>(&mut open)?,
                token => self.inner_token::<T>(&mut open, token)?,
            }
        }
        self.depth -= 1;
        if open.name.is_none()
            && open.values.is_empty()
            && let Ok(link) = self.symbols.link_type(head)
        {
            let link = T::link(self, link, first_child).at(start)?;
            T::children(self).push(link);
            return Ok(());
        }
        self.close::<T>(open)
    }

    #[inline(always)]
    fn inner_form<T: Target>(&mut self, open: &mut OpenAtom<'a>) -> Parsed<()> {
        let start = self.lexer.start;
        let head = self.head()?;
        let symbol = self.symbols.get(head);
        if !matches!(symbol.meaning, Meaning::Type(_)) {
            return self.inner_value::<T>(open, head, start);
        }
        if symbol.is_special {
            self.admit_special::<T>(head, start)?;
        }
        self.check_room::<T>(open, start)?;
        self.atom::<T>(head, start)
    }

    #[cold]
    fn admit_special<T: Target>(&self, head: SymbolId, start: usize) -> Parsed<()> {
        if self.symbols.get(head).type_name() == FRAME {
            return Err(Fault::new(
                start,
                unsupported("a frame tag, (AtomSpace ...) inside an atom,"),
            ));
        }
        if T::TAKES_SPECIAL_ATOMS { Ok(()) } else { Err(Fault::needs_tree(start)) }
    }

    /// The symbol that follows a `(`.
    #[inline(always)]
    pub fn head(&mut self) -> Parsed<SymbolId> {
        if self.depth > MAX_DEPTH {
            return Err(Fault::new(self.lexer.start, too_deep()));
        }
        match self.lexer.token()? {
            Token::Word(name) => Ok(self.symbols.find(name)),
            token => Err(self.unexpected(token, "the name of a type")),
        }
    }

    #[inline(always)]
    fn check_room<T: Target>(&mut self, open: &OpenAtom<'a>, child_start: usize) -> Parsed<()> {
        if open.name.is_some() {
            return Err(Fault::syntax(child_start, "an atom with a name cannot hold atoms too"));
        }
        if T::children(self).len() - open.first_child == MAX_ARITY {
            return Err(Fault::new(open.start, Error::limit("the arity of a link", MAX_ARITY)));
        }
        Ok(())
    }

    #[inline(never)]
    fn inner_value<T: Target>(
        &mut self,
        open: &mut OpenAtom<'a>,
        head: SymbolId,
        start: usize,
    ) -> Parsed<()> {
        match self.symbols.get(head).meaning {
            Meaning::Keyword(Keyword::Alist) => self.alist(&mut open.values),
            Meaning::Keyword(old @ (Keyword::TruthValue | Keyword::AttentionValue)) => {
                self.old_value(old, start).map(|pair| open.values.push(pair))
            }
            _ => {
                let tree = self.tree_after(head, start)?;
                self.push_tree::<T>(open, tree, start)
            }
        }
    }

    fn push_tree<T: Target>(&mut self, open: &OpenAtom<'a>, tree: Expr, at: usize) -> Parsed<()> {
        if tree.is_special() && !self.is_literal && !T::TAKES_SPECIAL_ATOMS {
            return Err(Fault::needs_tree(at));
        }
        self.check_room::<T>(open, at)?;
        let child = T::from_tree(self, tree).at(at)?;
        T::children(self).push(child);
        Ok(())
    }

    #[inline(never)]
    fn inner_token<T: Target>(&mut self, open: &mut OpenAtom<'a>, token: Token<'a>) -> Parsed<()> {
        let start = self.lexer.start;
        let has_children = T::children(self).len() > open.first_child;
        let is_empty = !has_children && open.name.is_none();
        match token {
            Token::String(_) | Token::EscapedString(_) if is_empty => {
                open.name = self.lexer.string_of(token)?;
            }
            Token::Quote if is_empty && self.is_node_of(open.head, "TypeNode") => {
                open.name = Some(match self.lexer.token()? {
                    Token::Word(name) => name.into(),
                    token => return Err(self.unexpected(token, "the name of a type")),
                });
            }
            Token::Word(word) if open.takes_numbers || (is_empty && self.is_number(open.head)) => {
                let number = parse_number(word).ok_or_else(|| self.unexpected(token, "a number"));
                let name = open.name.get_or_insert_default().to_mut();
                name.extend([" ", &Number::Float(number?).to_string()]);
                open.takes_numbers = true;
            }
            Token::Word(word) if open.name.is_none() => {
                let tree = self.named_atom(word)?;
                self.push_tree::<T>(open, tree, start)?;
            }
            _ if is_empty => return Err(self.unexpected(token, "an atom or a name in quotes")),
            _ if has_children => return Err(self.unexpected(token, "an atom or `)`")),
            _ => return Err(self.unexpected(token, "`)`")),
        }
        Ok(())
    }

    fn is_number(&self, head: SymbolId) -> bool {
        matches!(self.symbols.get(head).type_name(), "Number" | "NumberNode")
    }

    fn is_node_of(&mut self, head: SymbolId, ancestor: &str) -> bool {
        self.symbols.node_type(head).is_ok_and(|node| node.is_a(ancestor))
    }

    /// Ends any atom but a link with no values.
    #[inline(never)]
    fn close<T: Target>(&mut self, open: OpenAtom<'a>) -> Parsed<()> {
        let OpenAtom { head, start, first_child, name, values, .. } = open;
        let atom = match name {
            Some(name) => self.symbols.node_type(head).and_then(|node| T::node(self, node, &name)),
            None => self.nameless::<T>(head, first_child),
        };
        let atom = atom.at(start)?;
        let atom = if values.is_empty() { atom } else { atom.valued(self, values) };
        T::children(self).push(atom);
        Ok(())
    }

    fn nameless<T: Target>(&mut self, head: SymbolId, first_child: usize) -> Result<T> {
        let cause = match self.symbols.link_type(head) {
            Ok(link) => return T::link(self, link, first_child),
            Err(cause) => cause,
        };
        match self.symbols.node_type(head) {
            _ if T::children(self).len() > first_child => Err(cause),
            Ok(AtomType::NUMBER) => T::node(self, AtomType::NUMBER, ""),
            Ok(node) => Err(Error::Syntax(format!("{node} needs a name in quotes"))),
            Err(_) => Err(cause),
        }
    }
}
