//! Templates: Atomese in which `$name` and `$1` stand for the cells of a row.

use std::fmt;
use std::str::FromStr;

use atomlane_atomese::{is_plain_data, parse_atom, parse_value};
use atomlane_core::{Atom, AtomType, Error, Result, Value};

/// The deepest nesting of a template.
pub const MAX_TEMPLATE_DEPTH: usize = 100;

/// The atoms and values to make of each row.
///
/// ```
/// let template: atomlane_formats::import::Template =
///     r#"(Member (stv $strength 1) (Gene $gene) (Concept $"GO term"))"#.parse()?;
/// # Ok::<(), atomlane_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Template {
    pub(super) columns: Vec<Column>,
    /// Each comes after those that it holds.
    pub(super) steps: Vec<Step>,
    pub(super) settings: Vec<Setting>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Column {
    Named(String),
    /// From 0.
    At(usize),
}

/// An atom of the template. The numbers are positions among its columns or its steps.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Constant(Atom),
    Node(AtomType, usize),
    Link(AtomType, Vec<usize>),
}

#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub step: usize,
    pub key: Atom,
    pub value: Recipe,
}

#[derive(Clone, Debug)]
pub(super) enum Recipe {
    Constant(Value),
    Floats { items: Vec<Item<f64>>, is_single: bool },
    Strings(Vec<Item<String>>),
}

#[derive(Clone, Debug)]
pub(super) enum Item<T> {
    Cell(usize),
    Constant(T),
}

/// A word, a string or a list, with the text that it was read from.
struct Form<'a> {
    text: &'a str,
    items: Option<Vec<Form<'a>>>,
}

fn fault(form: &str, problem: impl fmt::Display) -> Error {
    Error::Invalid(format!("in the template, `{form}` {problem}"))
}

/// Reads forms up to a `)`, or at the top level to the end.
fn read_forms<'a>(rest: &mut &'a str, depth: usize) -> Result<Vec<Form<'a>>> {
    let (mut forms, all) = (Vec::new(), *rest);
    if depth > MAX_TEMPLATE_DEPTH {
        return Err(Error::limit("the nesting depth of a template", MAX_TEMPLATE_DEPTH));
    }
    loop {
        let (start, mut items) = (rest.trim_start(), None);
        match start.chars().next() {
            None if depth == 0 => return Ok(forms),
            None => return Err(fault(&format!("({all}"), "lacks a `)`")),
            Some(')') if depth == 0 => return Err(fault(all, "has a `)` too many")),
            Some(')') => {
                *rest = &start[1..];
                return Ok(forms);
            }
            Some(';') => {
                *rest = start.trim_start_matches(|character| character != '\n');
                continue;
            }
            Some('(') => {
                *rest = &start[1..];
                items = Some(read_forms(rest, depth + 1)?);
            }
            Some(_) => *rest = &start[word_len(start)?..],
        }
        forms.push(Form { text: &start[..start.len() - rest.len()], items });
    }
}

fn word_len(text: &str) -> Result<usize> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (at, character) in text.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' if is_quoted => is_escaped = true,
            '"' if is_quoted => return Ok(at + 1),
            '"' if matches!(&text[..at], "" | "$") => is_quoted = true,
            _ if is_quoted => {}
            _ if character.is_whitespace() || "()\";".contains(character) => return Ok(at),
            _ => {}
        }
    }
    if is_quoted { Err(fault(text, "lacks a closing quote")) } else { Ok(text.len()) }
}

fn unquoted(text: &str) -> Result<String> {
    match parse_value(&format!("(StringValue {text})")) {
        Ok(Value::String(mut texts)) if texts.len() == 1 => Ok(texts.remove(0)),
        _ => Err(fault(text, "is neither a column nor a string")),
    }
}

impl Form<'_> {
    /// The head of a list, and its other items.
    fn list(&self) -> Option<(&str, &[Self])> {
        self.items.as_ref()?.split_first().map(|(head, rest)| (head.text, rest))
    }

    fn is_column(&self) -> bool {
        self.text.starts_with('$')
    }

    fn has_column(&self) -> bool {
        self.is_column() || self.items.iter().flatten().any(Self::has_column)
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut template = Self::default();
        for form in read_forms(&mut &*text, 0)? {
            template.atom(&form)?;
        }
        if template.columns.is_empty() {
            return Err(fault(
                text,
                "names no column; write one as `$name` or `$1`, with no quotes",
            ));
        }
        Ok(template)
    }
}

impl Template {
    fn column(&mut self, form: &Form) -> Result<usize> {
        let column = match (&form.text[1..], form.text[1..].parse::<usize>()) {
            ("", _) | (_, Ok(0)) => {
                return Err(fault(form.text, "is no column; the first is `$1`"));
            }
            (_, Ok(position)) => Column::At(position - 1),
            (quoted, _) if quoted.starts_with('"') => Column::Named(unquoted(quoted)?),
            (name, _) => Column::Named(name.to_owned()),
        };
        Ok(self.columns.iter().position(|own| *own == column).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        }))
    }

    fn atom(&mut self, form: &Form) -> Result<usize> {
        let Some((head, items)) = form.list() else {
            return Err(fault(
                form.text,
                "is not an atom; a column names a node, as in `(Concept $1)`",
            ));
        };
        let (values, parts): (Vec<_>, Vec<_>) =
            items.iter().partition(|item| matches!(item.list(), Some(("alist" | "stv", _))));
        let step = match parts[..] {
            [name] if name.is_column() => Step::Node(AtomType::node(head)?, self.column(name)?),
            _ if parts.iter().all(|part| part.items.is_none() && !part.is_column()) => {
                let words = Vec::from_iter(parts.iter().map(|part| part.text)).join(" ");
                Step::Constant(parse_atom(&format!("({head} {words})"))?)
            }
            _ => {
                let children = parts.iter().map(|part| self.atom(part)).collect::<Result<_>>()?;
                Step::Link(AtomType::link(head)?, children)
            }
        };
        let atom_type = match &step {
            Step::Constant(atom) => atom.atom_type(),
            Step::Node(own, _) | Step::Link(own, _) => *own,
        };
        if !is_plain_data(atom_type) {
            return Err(Error::Unsupported(format!(
                "a template cannot make a {atom_type}, since storing one does more than add it"
            )));
        }
        self.steps.push(step);
        let step = self.steps.len() - 1;
        values.into_iter().try_for_each(|values| self.values(step, values)).map(|()| step)
    }

    fn values(&mut self, step: usize, form: &Form) -> Result<()> {
        let (head, items) = form.list().expect("it was seen to be a list");
        if head == "stv" {
            if items.len() != 2 {
                return Err(fault(form.text, "needs two numbers"));
            }
            let key = Atom::node(AtomType::PREDICATE, "*-TruthValueKey-*")?;
            let value = self.floats(items, false)?;
            self.settings.push(Setting { step, key, value });
            return Ok(());
        }
        for pair in items {
            let Some(("cons", [key, value])) = pair.list() else {
                return Err(fault(pair.text, "is not `(cons KEY VALUE)`"));
            };
            if key.has_column() {
                return Err(fault(key.text, "is a key, which cannot come from a column"));
            }
            let (key, value) = (parse_atom(key.text)?, self.recipe(value)?);
            self.settings.push(Setting { step, key, value });
        }
        Ok(())
    }

    fn recipe(&mut self, form: &Form) -> Result<Recipe> {
        match form.list() {
            _ if !form.has_column() => parse_value(form.text).map(Recipe::Constant),
            Some(("FloatValue", items)) => self.floats(items, false),
            Some(("Float32Value", items)) => self.floats(items, true),
            Some(("StringValue", items)) => self.items(items, unquoted).map(Recipe::Strings),
            _ => Err(fault(form.text, "is not a FloatValue, a Float32Value or a StringValue")),
        }
    }

    fn floats(&mut self, forms: &[Form], is_single: bool) -> Result<Recipe> {
        let number = |text: &str| text.parse().map_err(|_| fault(text, "is not a number"));
        Ok(Recipe::Floats { items: self.items(forms, number)?, is_single })
    }

    fn items<T>(
        &mut self,
        forms: &[Form],
        parse: impl Fn(&str) -> Result<T>,
    ) -> Result<Vec<Item<T>>> {
        let item = |form: &Form| match form.is_column() {
            true => self.column(form).map(Item::Cell),
            false => parse(form.text).map(Item::Constant),
        };
        forms.iter().map(item).collect()
    }

    pub(super) fn has_names(&self) -> bool {
        self.columns.iter().any(|column| matches!(column, Column::Named(_)))
    }

    /// Where each of its columns is among some names, or what is wrong.
    pub(super) fn find_columns(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>, String> {
        let names = Vec::from_iter(names.iter().map(|name| name.as_ref().trim()));
        let find = |column: &Column| {
            let with = |is_same: fn(&str, &str) -> bool| {
                let is_it = |&at: &usize| match column {
                    // The header that `run --format csv` writes has the `$` of each variable.
                    Column::Named(name) => {
                        is_same(names[at], name) || names[at].strip_prefix('$') == Some(name)
                    }
                    Column::At(position) => at == *position,
                };
                Vec::from_iter((0..names.len()).filter(is_it))
            };
            let exact = Some(with(|a, b| a == b)).filter(|found| !found.is_empty());
            let mut found = exact
                .unwrap_or_else(|| with(|a, b| a.to_lowercase() == b.to_lowercase()))
                .into_iter();
            match (found.next(), found.next()) {
                (Some(only), None) => Ok(only),
                (Some(_), Some(_)) => Err(format!("two columns are called {column}")),
                (None, _) => {
                    let shown =
                        Vec::from_iter(names.iter().take(30).map(|name| super::shown(name)));
                    let more = if names.len() > shown.len() { ", ..." } else { "" };
                    Err(format!("there is no column {column}, only {}{more}", shown.join(", ")))
                }
            }
        };
        self.columns.iter().map(find).collect()
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "`{name}`"),
            Self::At(position) => write!(f, "{}", position + 1),
        }
    }
}
