//! The table of macros, and their expansion.
//!
//! Input is a stack. An expansion is pushed back on it above a marker, and its macro is inactive
//! again once that marker is popped. Only arguments are expanded by recursion.

use std::rc::Rc;

use atomlane_core::Result;
use bumpalo::Bump;
use hashbrown::{HashMap, HashSet};

use super::definition::{Macro, Role};
use super::lexer::Lexer;
use super::questions::{Answers, FEATURE_TESTS, Inquiry};
use crate::limits::MACRO_TOKENS;
use crate::target::Settings;
use crate::token::{Kind, Token, quote, spell, unquote};

pub(super) enum Item<'a> {
    Token(Token<'a>),
    /// A directive without its `#`, which takes effect when expansion reaches it.
    Directive(Vec<Token<'a>>),
    EndOf(Rc<Macro<'a>>),
}

pub(super) struct Macros<'a> {
    arena: &'a Bump,
    table: HashMap<&'a str, Rc<Macro<'a>>>,
    /// What `#pragma push_macro` has saved.
    saved: HashMap<&'a str, Vec<Option<Rc<Macro<'a>>>>>,
    spent: usize,
    depth: usize,
    most_depth: usize,
    counter: usize,
    /// Whether an `#if` is being expanded, where the operand of `defined` is left alone.
    pub in_condition: bool,
    /// Set if the compiler can be asked for its macros.
    pub inquiry: Option<Inquiry<'a>>,
    /// The names that the program has defined or undefined, of which nothing is asked.
    own: HashSet<&'a str>,
    /// If it is set, gets the numbers of items left and of tokens made wherever no macro is open.
    pub cuts: Option<Vec<(usize, usize)>>,
}

impl<'a> Macros<'a> {
    pub fn predefined(settings: &'a Settings, arena: &'a Bump, most_depth: usize) -> Result<Self> {
        let mut macros = Self {
            arena,
            table: HashMap::with_capacity(200),
            saved: HashMap::new(),
            spent: 0,
            depth: 0,
            most_depth,
            counter: 0,
            in_condition: false,
            inquiry: None,
            own: HashSet::new(),
            cuts: None,
        };
        macros.follow_lines(&settings.predefined)?;
        Ok(macros)
    }

    /// Puts a compiler's own answers in place of what is predefined, and notes further questions.
    pub fn heed(&mut self, answers: &'a Answers) -> Result<()> {
        let names = answers.iter().filter(|(question, _)| !question.contains('('));
        let lines = names.map(|(name, answer)| match answer {
            Some(expansion) => format!("#define {name} {expansion}\n"),
            None => format!("#undef {name}\n"),
        });
        self.follow_lines(self.arena.alloc_str(&lines.collect::<String>()))?;
        self.inquiry = Some(Inquiry { answers, open: Default::default(), has_guessed: false });
        Ok(())
    }

    fn follow_lines(&mut self, text: &'a str) -> Result<()> {
        let mut lexer = Lexer::new("<built-in>", text, self.arena);
        while !lexer.is_done() {
            if let [_hash, directive @ ..] = lexer.line()?.as_slice() {
                self.follow(directive)?;
            }
        }
        self.own = HashSet::new();
        Ok(())
    }

    /// Notes that a condition tests `name`. One that is not evaluated does not need the answer.
    pub fn note(&mut self, name: &str, is_needed: bool) {
        if let Some(inquiry) = self.inquiry.as_mut().filter(|_| !self.own.contains(name)) {
            inquiry.note(name, is_needed);
        }
    }

    pub fn is_defined(&mut self, name: &str) -> bool {
        self.note(name, true);
        self.table.contains_key(name)
            || matches!(name, "__LINE__" | "__FILE__" | "__COUNTER__" | "__has_include")
    }

    /// Whether the compiler has said yes to a test such as `__has_builtin(name)`.
    pub fn has_feature(&mut self, test: &str, name: &str) -> bool {
        let question = format!("{test}({name})");
        self.note(&question, true);
        let answer = self.inquiry.as_ref().and_then(|inquiry| inquiry.answers.get(&question));
        answer.is_some_and(Option::is_some)
    }

    /// Follows a directive, given without its `#`, if it is one that changes macros.
    pub fn follow(&mut self, directive: &[Token<'a>]) -> Result<()> {
        let [word, operands @ ..] = directive else { return Ok(()) };
        match (word.text, operands) {
            ("define", [name, rest @ ..]) if name.kind == Kind::Name && name.text != "defined" => {
                self.table.insert(name.text, Rc::new(Macro::read(name, rest)?));
                self.own.insert(name.text);
            }
            ("undef", [name, ..]) if name.kind == Kind::Name => {
                self.table.remove(name.text);
                self.own.insert(name.text);
            }
            ("define" | "undef", _) => {
                return Err(word.at.error(format!("`#{}` needs a macro's name", word.text)));
            }
            ("pragma", [action, _, name, _]) => {
                let name = name.text.trim_matches('"');
                let saved = self.saved.entry(name).or_default();
                match action.text {
                    "push_macro" => saved.push(self.table.get(name).cloned()),
                    "pop_macro" => match saved.pop() {
                        Some(Some(definition)) => _ = self.table.insert(name, definition),
                        Some(None) => _ = self.table.remove(name),
                        None => {}
                    },
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn expand(&mut self, tokens: &[Token<'a>]) -> Result<Vec<Token<'a>>> {
        self.expand_items(tokens.iter().copied().map(Item::Token).collect())
    }

    pub fn expand_items(&mut self, mut input: Vec<Item<'a>>) -> Result<Vec<Token<'a>>> {
        input.reverse();
        let mut output: Vec<Token> = Vec::with_capacity(input.len());
        // The items below this are those that were given.
        let mut floor = input.len();
        loop {
            if let (Some(cuts), 0) = (&mut self.cuts, self.depth) {
                close_finished(&mut input);
                cuts.extend((input.len() <= floor).then_some((input.len(), output.len())));
            }
            let Some(token) = self.pop(&mut input)? else { return Ok(output) };
            if token.kind != Kind::Name || token.painted || self.is_asked_about(&output) {
                output.push(token);
                continue;
            }
            if self.in_condition {
                self.note(token.text, true);
            }
            match self.table.get(token.text).cloned() {
                Some(definition) if definition.arity.is_none() || opens_call(&mut input) => {
                    let arguments = self.arguments(&token, &definition, &mut input)?;
                    let expansion = self.substitute(&token, &definition, &arguments)?;
                    definition.active.set(true);
                    floor = floor.min(input.len());
                    input.push(Item::EndOf(definition));
                    input.extend(expansion.into_iter().rev().map(Item::Token));
                }
                Some(_) => output.push(token),
                None => output.push(self.built_in(token, &mut input)?),
            }
        }
    }

    /// Whether the next name is the operand of `defined`, or of a test for a feature.
    fn is_asked_about(&self, before: &[Token]) -> bool {
        self.in_condition
            && match before {
                [.., word, open] if open.text == "(" => {
                    word.text == "defined" || FEATURE_TESTS.contains(&word.text)
                }
                [.., word] => word.text == "defined",
                [] => false,
            }
    }

    fn pop(&mut self, input: &mut Vec<Item<'a>>) -> Result<Option<Token<'a>>> {
        while let Some(item) = input.pop() {
            match item {
                Item::Token(mut token) => {
                    token.painted |= token.kind == Kind::Name
                        && self.table.get(token.text).is_some_and(|found| found.active.get());
                    return Ok(Some(token));
                }
                Item::EndOf(definition) => definition.active.set(false),
                Item::Directive(directive) => {
                    self.follow(&directive)?;
                    if let [word @ Token { text: "pragma", .. }, operands @ ..] = &directive[..] {
                        return self.pragma(*word, operands).map(Some);
                    }
                }
            }
        }
        Ok(None)
    }

    fn pragma(&mut self, place: Token<'a>, operands: &[Token<'a>]) -> Result<Token<'a>> {
        let text = match operands.first().map(|word| word.text) {
            Some("unroll" | "pack") => spell(&self.expand_nested(&place, operands)?),
            _ => spell(operands),
        };
        self.make(place, Kind::Pragma, &text)
    }

    fn built_in(&mut self, name: Token<'a>, input: &mut Vec<Item<'a>>) -> Result<Token<'a>> {
        match name.text {
            "__LINE__" => self.make(name, Kind::Number, &name.at.line.to_string()),
            "__FILE__" => self.make(name, Kind::String, &quote(name.at.file)),
            "__COUNTER__" => {
                self.counter += 1;
                self.make(name, Kind::Number, &(self.counter - 1).to_string())
            }
            // Inside an argument it waits for the rescan, as its operand may not be whole yet.
            "_Pragma" if self.depth == 0 && opens_call(input) => {
                let operand = self.split_call(&name, 1, input)?.concat();
                let [Token { kind: Kind::String, text, .. }] =
                    self.expand_nested(&name, &operand)?[..]
                else {
                    return Err(name.at.error("`_Pragma` takes one string"));
                };
                let text =
                    self.make(name, Kind::Pragma, &String::from_utf8_lossy(&unquote(text)))?;
                let mut lexer = Lexer::new("", text.text, self.arena);
                lexer.at = name.at;
                let mut directive = vec![name.replaced(Kind::Name, "pragma")];
                directive.extend(lexer.line()?);
                self.follow(&directive)?;
                self.pragma(name, &directive[1..])
            }
            _ => Ok(name),
        }
    }

    fn arguments(
        &mut self,
        name: &Token<'a>,
        definition: &Macro,
        input: &mut Vec<Item<'a>>,
    ) -> Result<Vec<Vec<Token<'a>>>> {
        let Some(arity) = definition.arity else { return Ok(Vec::new()) };
        let most = if definition.variadic { arity } else { usize::MAX };
        let mut arguments = self.split_call(name, most, input)?;
        if arity == 0 && arguments.len() == 1 && arguments[0].is_empty() {
            arguments.clear();
        } else if definition.variadic && arguments.len() + 1 == arity {
            arguments.push(Vec::new());
        }
        if arguments.len() != arity {
            let given = arguments.len();
            let wanted = arity - usize::from(definition.variadic);
            let message =
                format!("macro `{}` takes {wanted} arguments, but was given {given}", name.text);
            return Err(name.at.error(message));
        }
        Ok(arguments)
    }

    /// Reads from `(` to its `)`, and splits what is between at commas into at most `most` parts.
    fn split_call(
        &mut self,
        name: &Token<'a>,
        most: usize,
        input: &mut Vec<Item<'a>>,
    ) -> Result<Vec<Vec<Token<'a>>>> {
        input.pop();
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        while let Some(token) = self.pop(input)? {
            self.spend(name, 1)?;
            match token.text {
                ")" if depth == 0 => {
                    arguments.push(current);
                    return Ok(arguments);
                }
                "," if depth == 0 && arguments.len() + 1 < most => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
        Err(name.at.error(format!("the call of macro `{}` is never closed", name.text)))
    }

    fn substitute(
        &mut self,
        name: &Token<'a>,
        definition: &Macro<'a>,
        arguments: &[Vec<Token<'a>>],
    ) -> Result<Vec<Token<'a>>> {
        self.spend(name, definition.body.len())?;
        let mut expanded = vec![None; arguments.len()];
        let mut output: Vec<Token> = Vec::with_capacity(definition.body.len());
        // Whether the left operand of a `##` here would be a token, and not an empty argument.
        let mut has_left = false;
        let mut pieces = definition.body.iter().enumerate();
        let mut paste_into_optional = false;
        while let Some((index, piece)) = pieces.next() {
            let mut pasted = piece.pasted | std::mem::take(&mut paste_into_optional);
            let mut own = [Token { at: name.at, ..piece.token }];
            let tokens: &[Token] = match piece.role {
                Role::Literal => &own,
                Role::Stringified(at) => {
                    own[0] = self.make(own[0], Kind::String, &stringify(&arguments[at]))?;
                    &own
                }
                Role::Optional(covered) => {
                    let rest = arguments.len() - 1;
                    if !self.expanded(name, &arguments[rest], &mut expanded[rest])?.is_empty() {
                        paste_into_optional = pasted && covered > 0;
                    } else if covered > 0 {
                        pieces.nth(covered - 1);
                    }
                    &[]
                }
                Role::Argument(at) if pasted => {
                    // GNU C's `, ## __VA_ARGS__` drops the comma or else pastes nothing.
                    if definition.variadic
                        && at + 1 == arguments.len()
                        && definition.body[index - 1].token.text == ","
                    {
                        pasted = false;
                        output.pop_if(|_| arguments[at].is_empty());
                    }
                    &arguments[at]
                }
                Role::Argument(at) if definition.body.get(index + 1).is_some_and(|p| p.pasted) => {
                    &arguments[at]
                }
                Role::Argument(at) => self.expanded(name, &arguments[at], &mut expanded[at])?,
            };
            if let [first, rest @ ..] = tokens {
                self.spend(name, rest.len())?;
                let first = match output.pop_if(|_| pasted && has_left) {
                    Some(left) => self.paste(left, first)?,
                    None => Token { spaced: piece.token.spaced, ..*first },
                };
                output.push(first);
                output.extend(rest);
            }
            has_left = !tokens.is_empty() || (pasted && has_left);
        }
        if let Some(first) = output.first_mut() {
            first.spaced = name.spaced;
        }
        Ok(output)
    }

    fn expanded<'m>(
        &mut self,
        name: &Token<'a>,
        argument: &[Token<'a>],
        memo: &'m mut Option<Vec<Token<'a>>>,
    ) -> Result<&'m [Token<'a>]> {
        Ok(match memo {
            Some(tokens) => tokens,
            None => memo.insert(self.expand_nested(name, argument)?),
        })
    }

    fn expand_nested(&mut self, name: &Token<'a>, tokens: &[Token<'a>]) -> Result<Vec<Token<'a>>> {
        if self.depth == self.most_depth {
            return Err(name.at.limit("the nesting of macro calls", self.most_depth));
        }
        self.depth += 1;
        let expansion = self.expand(tokens);
        self.depth -= 1;
        expansion
    }

    fn paste(&mut self, left: Token<'a>, right: &Token<'a>) -> Result<Token<'a>> {
        let joined = self.make(left, left.kind, &[left.text, right.text].concat())?;
        match Lexer::new("", joined.text, self.arena).token() {
            Ok(token) if token.text == joined.text => Ok(Token { kind: token.kind, ..joined }),
            _ => Err(left.at.error(format!(
                "pasting `{}` and `{}` does not give one token",
                left.text, right.text
            ))),
        }
    }

    fn make(&mut self, place: Token<'a>, kind: Kind, text: &str) -> Result<Token<'a>> {
        self.spend(&place, text.len())?;
        Ok(place.replaced(kind, self.arena.alloc_str(text)))
    }

    fn spend(&mut self, name: &Token, tokens: usize) -> Result<()> {
        self.spent += tokens;
        if self.spent > MACRO_TOKENS {
            return Err(name.at.limit("the number of tokens that macros expand to", MACRO_TOKENS));
        }
        Ok(())
    }
}

fn close_finished(input: &mut Vec<Item>) {
    while let Some(Item::EndOf(definition)) = input.last() {
        definition.active.set(false);
        input.pop();
    }
}

/// Whether `(` comes next. Expansions that end before it are closed.
fn opens_call(input: &mut Vec<Item>) -> bool {
    close_finished(input);
    matches!(input.last(), Some(Item::Token(Token { text: "(", .. })))
}

fn stringify(argument: &[Token]) -> String {
    let mut literal = String::from('"');
    for (index, token) in argument.iter().enumerate() {
        if token.spaced && index > 0 {
            literal.push(' ');
        }
        let is_quoted = token.text.starts_with(['"', '\'']);
        for character in token.text.chars() {
            if is_quoted && matches!(character, '"' | '\\') {
                literal.push('\\');
            }
            literal.push(character);
        }
    }
    literal + "\""
}
