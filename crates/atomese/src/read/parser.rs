//! One piece of text to the steps that it stands for.

use atomlane_core::{AtomRef, Error, Result};
use hashbrown::HashMap;

use super::data::{Collector, Data, Writing, cannot_store};
use super::lexer::{Lexer, Token};
use super::names::{Dependencies, Keyword, Meaning, Scope, SymbolId, Symbols};
use super::position::{At, Fault, Parsed, Position, Remedy};
use super::trees::{SCHEME, hint};
use crate::expr::{Assignment, Expr, Kind, Slot, is_stream};
use crate::print::excerpt;

/// What a file asks for, in its order. `P` is the place of a form.
pub enum Step<P> {
    Store(Data),
    Execute(Expr, P),
}

/// The outcome of parsing a piece, with positions counted from its start.
pub(super) struct Piece {
    pub steps: Vec<Step<Position>>,
    pub dependencies: Dependencies,
    /// The bytes and the extent of its whole forms, or the place and cause of its first fault.
    pub parsed: Result<(usize, Position), (Position, Error)>,
}

pub(super) struct Parser<'a> {
    pub lexer: Lexer<'a>,
    pub symbols: Symbols<'a>,
    pub collector: Collector<'a>,
    pub open_atoms: Vec<AtomRef>,
    pub open_trees: Vec<Expr>,
    /// The trees of this top-level form that have values.
    pub valued_trees: Vec<Expr>,
    /// What this top-level form needs to have been executed before it.
    prior_forms: Vec<Expr>,
    pub is_literal: bool,
    /// The number of open brackets.
    pub depth: usize,
    /// The unpacked size of the defined atoms that this top-level form names.
    pub named_bytes: usize,
    form_start: usize,
    steps: Vec<Step<Position>>,
    /// The latest offset that was measured, so that no text is measured twice.
    measured: (usize, Position),
}

impl Piece {
    /// Parses bytes that start between two forms, into the memory of an empty `data`.
    pub fn parse(bytes: &[u8], is_last: bool, scope: &Scope, data: Data) -> Self {
        let (text, is_invalid) = match str::from_utf8(bytes) {
            Ok(text) => (text, false),
            Err(error) => {
                let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                (valid, is_last || error.error_len().is_some())
            }
        };
        let is_last = is_last && !is_invalid;
        let mut parser = Parser::new(text, is_last, scope, data);
        let parsed = match parser.forms() {
            Err(fault) if is_last || fault.remedy != Some(Remedy::MoreText) => {
                Err((Position::after(&text[..fault.offset]), fault.cause))
            }
            _ if is_invalid => {
                let message = format!("the byte {:#04x} is not valid UTF-8", bytes[text.len()]);
                Err((Position::after(text), Error::Syntax(message)))
            }
            _ => Ok((parser.form_start, parser.position_of_form())),
        };
        parser.end_data();
        Self { steps: parser.steps, dependencies: parser.symbols.dependencies, parsed }
    }
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, is_last: bool, scope: &'a Scope<'a>, data: Data) -> Self {
        Self {
            lexer: Lexer::new(text, is_last),
            symbols: Symbols::new(scope),
            collector: Collector::new(data),
            open_atoms: Vec::new(),
            open_trees: Vec::new(),
            valued_trees: Vec::new(),
            prior_forms: Vec::new(),
            is_literal: scope.is_literal,
            depth: 0,
            named_bytes: 0,
            form_start: 0,
            steps: Vec::new(),
            measured: (0, Position::default()),
        }
    }

    /// A form that the text cuts short may leave some of its atoms in the data. That is harmless:
    /// the next piece stores them again, or else the file fails.
    fn forms(&mut self) -> Parsed<()> {
        loop {
            self.form_start = self.lexer.end;
            let token = self.lexer.token_or_comment()?;
            self.form_start = self.lexer.start;
            self.named_bytes = 0;
            match token {
                Token::End => return Ok(()),
                Token::Comment => {}
                Token::Open => {
                    let head = self.head()?;
                    let symbol = self.symbols.get(head);
                    if matches!(symbol.meaning, Meaning::Type(_)) && !symbol.is_special {
                        self.plain_data(head)?;
                    } else {
                        self.statement(head)?;
                    }
                }
                Token::Word(name) => drop(self.named_atom(name)?),
                Token::Close => return Err(Fault::syntax(self.form_start, "`)` closes nothing")),
                token => return Err(self.unexpected(token, "`(`")),
            }
        }
    }

    #[inline(always)]
    fn plain_data(&mut self, head: SymbolId) -> Parsed<()> {
        let after_head = self.lexer.end;
        let parsed = self.atom::<AtomRef>(head, self.form_start);
        self.open_atoms.clear();
        match parsed {
            Ok(()) if self.valued_trees.is_empty() => Ok(()),
            Ok(()) => self.store_tree_values(),
            // The parts that it has stored so far are only stored twice.
            Err(fault) if fault.remedy == Some(Remedy::ParsingAsTree) => {
                (self.lexer.end, self.depth) = (after_head, 0);
                self.statement(head)
            }
            Err(fault) => Err(fault),
        }
    }

    #[inline(never)]
    fn statement(&mut self, head: SymbolId) -> Parsed<()> {
        let start = self.form_start;
        self.prior_forms.clear();
        match self.symbols.get(head).meaning {
            Meaning::Keyword(Keyword::Skipped) => return self.lexer.skip_rest(start),
            Meaning::Keyword(Keyword::Define) => return self.define(),
            _ => {}
        }
        let tree = self.tree_after(head, start)?;
        let tree = self.after_prior_forms(tree)?;
        if tree.atom_type().is_none() {
            self.take_values_in(&tree)?;
        }
        self.store_tree_values()?;
        match (tree.kind(), plain_assignment(&tree)) {
            (_, Some((atom, assignment))) => {
                self.store_pending_values(atom)?;
                self.store(atom, Some(assignment))?;
            }
            (Kind::Atom(_), _) => {
                self.store_pending_values(&tree)?;
                self.store(&tree, None)?;
            }
            (Kind::Result(_), _) => {}
            (Kind::Execute | Kind::GetValue | Kind::SetValue, _) => self.execute(tree),
            _ => {
                let message = format!("this {} is under no atom and key", tree.head());
                return Err(Fault::syntax(start, message));
            }
        }
        Ok(())
    }

    /// Stands for the result of a call, which is made before the form that is being read.
    pub fn result_of(&mut self, call: Expr) -> Result<Expr> {
        let slot = Slot::default();
        self.prior_forms.push(Expr::new(Kind::Keep(slot.clone()), vec![call])?);
        Expr::new(Kind::Result(slot), Vec::new())
    }

    /// Lets what acts as it is written do so, now that the whole form has been read.
    fn after_prior_forms(&mut self, mut tree: Expr) -> Parsed<Expr> {
        if tree.acts_as_written() && !self.is_literal {
            let call = Expr::new(Kind::Execute, vec![tree]).at(self.form_start)?;
            tree = self.result_of(call).at(self.form_start)?;
        }
        for form in std::mem::take(&mut self.prior_forms) {
            self.take_values_in(&form)?;
            self.execute(form);
        }
        Ok(tree)
    }

    fn execute(&mut self, tree: Expr) {
        self.end_data();
        let position = self.position_of_form();
        self.steps.push(Step::Execute(tree, position));
    }

    fn define(&mut self) -> Parsed<()> {
        let start = self.form_start;
        let refusal = |what: &str| {
            let message =
                format!("`define` gives a new name to a type or an atom, not {what}{SCHEME}");
            Fault::syntax(start, message)
        };
        let name = match self.next_token()? {
            Token::Word(name) if !matches!(Meaning::built_in(name), Meaning::Keyword(_)) => name,
            Token::Open => return Err(refusal("a procedure")),
            token => return Err(self.unexpected(token, "a new name after `define`")),
        };
        let mut meaning = match self.next_token()? {
            Token::Word(word) => {
                let symbol = self.symbols.find(word);
                match &self.symbols.get(symbol).meaning {
                    Meaning::Keyword(_) | Meaning::Unknown => {
                        return Err(refusal(&format!("`{}`", excerpt(word))));
                    }
                    known => known.clone(),
                }
            }
            Token::Open => Meaning::Atom(self.tree(Token::Open)?),
            token => return Err(self.unexpected(token, "a type or an atom to `define`")),
        };
        self.expect_close()?;
        let mut data = None;
        if let Meaning::Atom(tree) = &mut meaning {
            if let Kind::Execute | Kind::GetValue = tree.kind() {
                *tree = self.result_of(tree.clone()).at(start)?;
            }
            *tree = self.after_prior_forms(tree.clone())?;
            if tree.atom_type().is_none() && !matches!(tree.kind(), Kind::Result(_)) {
                return Err(refusal(&format!("`{}`", tree.head())));
            }
            let is_code = tree.is_executable() || tree.head() == "RuleLink" || tree.job().is_some();
            let is_atom = tree.atom().is_some() || tree.is_deferred() && tree.atom_type().is_some();
            if is_code {
                self.take_values_in(tree)?;
            }
            data = (is_atom && !is_code).then_some(&*tree);
        }
        let data = data.cloned();
        match &data {
            Some(tree) if tree.is_special() => self.store(tree, None)?,
            Some(tree) => drop(self.collector.shared_tree(tree).at(start)?),
            None => {}
        }
        self.store_tree_values()?;
        data.iter().try_for_each(|tree| self.store_pending_values(tree))?;
        self.symbols.define(name, meaning);
        Ok(())
    }

    /// Sets the values in a form that is not stored itself. Setting one stores its atom, so those that
    /// the form defers are left to its execution.
    fn take_values_in(&mut self, form: &Expr) -> Parsed<()> {
        if !form.holds_values() {
            return Ok(());
        }
        let parts = form.valued_parts().into_iter().map(|(part, waits)| (part.address(), waits));
        let waits = HashMap::<_, _>::from_iter(parts);
        let own = Vec::from_iter(
            self.valued_trees.extract_if(.., |tree| waits.contains_key(&tree.address())),
        );
        own.iter()
            .filter(|tree| !waits[&tree.address()])
            .try_for_each(|tree| self.store_values(tree))
    }

    fn store_tree_values(&mut self) -> Parsed<()> {
        std::mem::take(&mut self.valued_trees).iter().try_for_each(|tree| self.store_values(tree))
    }

    /// Notes the values that wait in a tree which is stored after all. They are copied, since a form
    /// that `define` has named may also be executed.
    pub fn note_pending_values(&mut self, tree: &Expr) {
        if tree.holds_values() {
            self.valued_trees
                .extend(tree.pending_parts().map(|part| part.with_values(part.values().to_vec())));
        }
    }

    fn store_pending_values(&mut self, tree: &Expr) -> Parsed<()> {
        self.note_pending_values(tree);
        self.store_tree_values()
    }

    fn store_values(&mut self, tree: &Expr) -> Parsed<()> {
        tree.take_values().iter().try_for_each(|value| self.store(tree, Some(value.clone())))
    }

    fn store(&mut self, tree: &Expr, value: Option<Assignment>) -> Parsed<()> {
        if tree.is_deferred() {
            let form = deferred_store(tree, value).at(self.form_start)?;
            self.execute(form);
        } else if tree.is_special() && !self.is_literal {
            let atom = tree.atom().ok_or_else(|| cannot_store(tree));
            let writing = Writing { value, ..Writing::of(atom.at(self.form_start)?.clone()) };
            let position = self.position_of_form();
            self.collector.data.writings.push((writing, position));
        } else {
            let atom = self.collector.tree(tree).at(self.form_start)?;
            self.collector.data.values.extend(value.map(|(key, value)| (atom, key, value)));
        }
        Ok(())
    }

    fn end_data(&mut self) {
        if !self.collector.data.is_empty() {
            let full = std::mem::replace(&mut self.collector, Collector::new(Data::default()));
            self.steps.push(Step::Store(Data { is_literal: self.is_literal, ..full.data }));
        }
    }

    fn position_of_form(&mut self) -> Position {
        let (offset, position) = self.measured;
        let more = Position::after(&self.lexer.text[offset..self.form_start]);
        self.measured = (self.form_start, position.then(more));
        self.measured.1
    }

    /// The next token of a form that is still open.
    pub fn next_token(&mut self) -> Parsed<Token<'a>> {
        match self.lexer.token()? {
            Token::End => Err(self.unexpected(Token::End, "`)`")),
            token => Ok(token),
        }
    }

    pub fn expect_close(&mut self) -> Parsed<()> {
        match self.next_token()? {
            Token::Close => Ok(()),
            token => Err(self.unexpected(token, "`)`")),
        }
    }

    /// The fault of finding the latest token in place of `wanted`.
    #[cold]
    pub fn unexpected(&self, token: Token, wanted: &str) -> Box<Fault> {
        if token == Token::End {
            return Fault::unfinished(self.form_start, "form: a `)` is missing");
        }
        let found = &self.lexer.text[self.lexer.start..self.lexer.end];
        let may_be_scheme = matches!(token, Token::Open | Token::Quote | Token::Word(_))
            || wanted.contains("`define`");
        let scheme = if may_be_scheme && hint(found).is_empty() { SCHEME } else { "" };
        let message =
            format!("expected {wanted}, found `{}`{}{scheme}", excerpt(found), hint(found));
        Fault::syntax(self.lexer.start, message)
    }
}

/// A form that stores an atom, or sets its value, once the results in it are known.
fn deferred_store(tree: &Expr, value: Option<Assignment>) -> Result<Expr> {
    let Some((key, value)) = value else { return Expr::new(Kind::Store, vec![tree.clone()]) };
    let value = value.map_or_else(|| Expr::new(Kind::False, Vec::new()), Expr::from_value)?;
    Expr::new(Kind::SetValue, vec![tree.clone(), Expr::from_atom(&key), value])
}

/// The parts of a `cog-set-value!` that is only data, with nothing to evaluate or to send.
fn plain_assignment(tree: &Expr) -> Option<(&Expr, Assignment)> {
    let (Kind::SetValue, [atom, key, value]) = (tree.kind(), tree.children()) else { return None };
    atom.atom().filter(|atom| !is_stream(atom) && !value.sets_values())?;
    Some((atom, assignment(key, value)?))
}

/// A key with a value that a table can hold, or with `#f`.
pub(super) fn assignment(key: &Expr, value: &Expr) -> Option<Assignment> {
    let value = if let Kind::False = value.kind() { None } else { Some(value.value()?) };
    Some((key.atom()?.clone(), value))
}
