//! The grammar of values and calls.

use std::str::FromStr;
use std::sync::LazyLock;

use atomlane_core::{Atom, AtomType, Value};

use super::escape::parse_number;
use super::lexer::Token;
use super::names::{Keyword, Meaning, SymbolId, ValueType};
use super::parser::{Parser, assignment};
use super::position::{At, Fault, Parsed};
use crate::expr::{Assignment, Expr, Kind, with_stack};
use crate::print::excerpt;

/// Ends the message for what a Scheme program could have there.
pub(super) const SCHEME: &str = "; other Scheme runs only under `atomlane scheme`";

pub static TRUTH_KEY: LazyLock<Atom> = LazyLock::new(|| predicate("*-TruthValueKey-*"));
static ATTENTION_KEY: LazyLock<Atom> = LazyLock::new(|| predicate("*-AttentionValueKey-*"));

fn predicate(name: &str) -> Atom {
    Atom::node(AtomType::PREDICATE, name).expect("any short name suits a predicate")
}

impl<'a> Parser<'a> {
    /// The atom, value or call that starts with `token`.
    pub fn tree(&mut self, token: Token<'a>) -> Parsed<Expr> {
        match token {
            Token::Open => {
                let start = self.lexer.start;
                let head = self.head()?;
                self.tree_after(head, start)
            }
            Token::Word("#f" | "#false") => Expr::new(Kind::False, Vec::new()).at(self.lexer.start),
            Token::Word(name) => self.named_atom(name),
            _ => Err(self.unexpected(token, "an atom or a value")),
        }
    }

    pub fn next_tree(&mut self) -> Parsed<Expr> {
        let token = self.next_token()?;
        self.tree(token)
    }

    /// The rest of the form whose `(` is at `start`.
    pub fn tree_after(&mut self, head: SymbolId, start: usize) -> Parsed<Expr> {
        match self.symbols.get(head).meaning {
            Meaning::Type(_) => self.atom_tree(head, start),
            Meaning::Value(ValueType::Link) => self.call(Kind::List, start),
            Meaning::Value(ValueType::Uniset) => self.container(Value::Uniset, start),
            Meaning::Value(ValueType::Queue) => self.container(Value::Queue, start),
            Meaning::Value(value_type) => self.flat_value(value_type, start),
            Meaning::Keyword(Keyword::Execute) => self.call(Kind::Execute, start),
            Meaning::Keyword(Keyword::GetValue) => self.call(Kind::GetValue, start),
            Meaning::Keyword(Keyword::SetValue) => self.call(Kind::SetValue, start),
            _ => Err(self.misplaced(head, start)),
        }
    }

    fn atom_tree(&mut self, head: SymbolId, start: usize) -> Parsed<Expr> {
        self.atom::<Expr>(head, start)?;
        Ok(self.open_trees.pop().expect("an atom was just parsed"))
    }

    fn container(&mut self, kind: fn(Vec<Value>) -> Value, start: usize) -> Parsed<Expr> {
        let Some(Value::Link(members)) = self.call(Kind::List, start)?.value() else {
            return Err(Fault::syntax(start, "this holds what a table cannot"));
        };
        Expr::new(Kind::Literal(kind(members)), Vec::new()).at(start)
    }

    #[cold]
    fn misplaced(&self, head: SymbolId, start: usize) -> Box<Fault> {
        let symbol = self.symbols.get(head);
        let reason = match symbol.meaning {
            Meaning::Keyword(Keyword::Define | Keyword::Skipped) => "belongs at the top level",
            Meaning::Keyword(Keyword::Cons) => "belongs in an `alist`",
            Meaning::Keyword(_) => "belongs directly inside an atom",
            Meaning::Atom(_) => "names an atom, not a type",
            _ => &format!("is not a type or a defined name{SCHEME}"),
        };
        Fault::syntax(start, format!("`{}` {reason}{}", excerpt(symbol.name), hint(symbol.name)))
    }

    pub fn named_atom(&mut self, name: &'a str) -> Parsed<Expr> {
        let symbol = self.symbols.find(name);
        let reason = match &self.symbols.get(symbol).meaning {
            Meaning::Atom(tree) => return Ok(tree.clone()),
            _ if parse_number::<f64>(name).is_some() => "is a bare number, where an atom belongs",
            _ if name.starts_with('$') => {
                &format!("is not defined; a variable is written (Variable \"{}\")", excerpt(name))
            }
            _ => &format!("is not the name of a defined atom{SCHEME}"),
        };
        Err(Fault::syntax(self.lexer.start, format!("`{}` {reason}{}", excerpt(name), hint(name))))
    }

    fn call(&mut self, kind: Kind, start: usize) -> Parsed<Expr> {
        let mut args = Vec::new();
        self.depth += 1;
        loop {
            match self.next_token()? {
                Token::Close => break,
                token => args.push(with_stack(|| self.tree(token))?),
            }
        }
        self.depth -= 1;
        finish_call(kind, args, start)
    }

    fn flat_value(&mut self, value_type: ValueType, start: usize) -> Parsed<Expr> {
        let kind = match value_type {
            ValueType::Float => Kind::Literal(Value::Float(self.numbers()?)),
            ValueType::DeviceVector => Kind::DeviceVector(self.numbers()?),
            ValueType::Float32 => {
                let fits =
                    |word: &str, number: &f32| number.is_finite() || word.contains(['n', 'N']);
                let numbers = self.words("a number that fits in 32 bits", |word| {
                    parse_number(word).filter(|number| fits(word, number))
                });
                Kind::Literal(Value::Float32(numbers?))
            }
            ValueType::Bool => {
                Kind::Literal(Value::Bool(self.words("0 or 1", parse_bits)?.concat()))
            }
            ValueType::String => Kind::Literal(Value::String(self.strings()?)),
            ValueType::Random => match self.words("a count", |word| word.parse().ok())?[..] {
                [count] => Kind::Random(count),
                _ => return Err(Fault::syntax(start, "RandomStream takes one count")),
            },
            _ => self.expect_close().map(|()| Kind::Literal(Value::Void))?,
        };
        Expr::new(kind, Vec::new()).at(start)
    }

    fn numbers<T: FromStr>(&mut self) -> Parsed<Vec<T>> {
        self.words("a number", parse_number)
    }

    fn words<T>(&mut self, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Parsed<Vec<T>> {
        self.items(wanted, |_, token| {
            Ok(if let Token::Word(word) = token { parse(word) } else { None })
        })
    }

    fn strings(&mut self) -> Parsed<Vec<String>> {
        self.items("a string", |parser, token| Ok(parser.lexer.string_of(token)?.map(Into::into)))
    }

    /// The tokens up to the next `)`, each of which `parse` must accept.
    fn items<T>(
        &mut self,
        wanted: &str,
        parse: impl Fn(&Self, Token<'a>) -> Parsed<Option<T>>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        loop {
            match self.next_token()? {
                Token::Close => return Ok(items),
                token => {
                    items.push(parse(self, token)?.ok_or_else(|| self.unexpected(token, wanted))?);
                }
            }
        }
    }

    /// The rest of an `stv` or `av`, as a key and a value.
    pub fn old_value(&mut self, keyword: Keyword, start: usize) -> Parsed<Assignment> {
        let (key, count, usage) = match keyword {
            Keyword::TruthValue => (&TRUTH_KEY, 2, "`stv` takes two numbers"),
            _ => (&ATTENTION_KEY, 3, "`av` takes three numbers"),
        };
        let numbers = self.numbers()?;
        if numbers.len() != count {
            return Err(Fault::syntax(start, usage));
        }
        Ok((Atom::clone(key), Some(Value::Float(numbers))))
    }

    /// The rest of an `alist`.
    pub fn alist(&mut self, pairs: &mut Vec<Assignment>) -> Parsed<()> {
        while let Some(start) = self.open_cons()? {
            let (key, value) = (self.next_tree()?, self.next_tree()?);
            self.expect_close()?;
            pairs.push(assignment(&key, &value).ok_or_else(|| {
                Fault::syntax(start, "`cons` takes an atom and a value that a table can hold")
            })?);
        }
        Ok(())
    }

    /// Where the next `cons` starts, unless the `alist` ends.
    fn open_cons(&mut self) -> Parsed<Option<usize>> {
        let token = self.next_token()?;
        let start = self.lexer.start;
        match token {
            Token::Close => Ok(None),
            Token::Open if self.next_token()? == Token::Word("cons") => Ok(Some(start)),
            _ => Err(self.unexpected(token, "`(cons KEY VALUE)`")),
        }
    }
}

fn finish_call(kind: Kind, args: Vec<Expr>, start: usize) -> Parsed<Expr> {
    let usage = match (&kind, args.len()) {
        (Kind::List, _) => {
            let tree = match args.iter().map(Expr::value).collect() {
                Some(values) => Expr::new(Kind::Literal(Value::Link(values)), Vec::new()),
                None => Expr::new(kind, args),
            };
            return tree.at(start);
        }
        (Kind::Execute, 1) | (Kind::GetValue, 2) | (Kind::SetValue, 3) => {
            return Expr::new(kind, args).at(start);
        }
        (Kind::Execute, _) => "`cog-execute!` takes one atom",
        (Kind::GetValue, _) => "`cog-value` takes an atom and a key",
        _ => "`cog-set-value!` takes an atom, a key and a value",
    };
    Err(Fault::syntax(start, usage))
}

/// One bit, or four for each hexadecimal digit after `#x`, the highest first.
fn parse_bits(word: &str) -> Option<Vec<bool>> {
    match word {
        "0" | "#f" | "#false" => Some(vec![false]),
        "1" | "#t" | "#true" => Some(vec![true]),
        _ => {
            let digits = word.strip_prefix("#x").filter(|digits| !digits.is_empty())?;
            let bits =
                |digit: char| digit.to_digit(16).map(|all| [8, 4, 2, 1].map(|bit| all & bit != 0));
            Some(digits.chars().map(bits).collect::<Option<Vec<_>>>()?.concat())
        }
    }
}

/// The likely cause of a stray word, where the word itself does not show it.
pub(super) fn hint(word: &str) -> &'static str {
    if word.contains('\0') {
        " (this is not text, or is UTF-16 with no byte-order mark)"
    } else if word.contains(|c: char| c.is_whitespace()) {
        " (it holds a space that is not ASCII)"
    } else if word.contains(['“', '”', '‘', '’']) {
        " (its quotes are curly)"
    } else {
        ""
    }
}
