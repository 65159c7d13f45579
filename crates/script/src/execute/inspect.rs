//! Looking inside a [`Datum`]: its elements, its text, and what it equals.

use std::fmt::Write;
use std::ops::Range;

use atomlane_atomese::expr::{Expr, Kind};
use atomlane_atomese::print::Quoted;
use atomlane_core::scopes::{canonical, has_scope, with_stack};
use atomlane_core::{Atom, AtomType, Number, Result, Value};

use super::datum::Datum;
use super::embedding::Embedding;
use super::item::{FinishedJob, Item, random_numbers};
use super::streams::connector;

/// OpenCog takes floats for equal if they are no more steps apart than this.
const MOST_ULPS: u64 = 24;

/// One element of a vector, a link or a `LinkValue`.
#[derive(Clone, Debug)]
pub enum Element {
    /// Of a vector of floats, or of a `NumberNode`.
    Number(f64),
    /// Of a `BoolValue`.
    Bit(bool),
    /// Of a `StringValue`, or the name of any other node.
    Text(String),
    /// A child or a member.
    Datum(Datum),
}

/// The elements of a slice that are in a range, which may pass its end.
fn part<T>(all: &[T], range: &Range<usize>, element: impl Fn(&T) -> Element) -> Vec<Element> {
    all.iter().take(range.end).skip(range.start).map(element).collect()
}

fn nested(datum: impl Into<Datum>) -> Element {
    Element::Datum(datum.into())
}

fn of_atom(atom: &Atom, range: &Range<usize>) -> Vec<Element> {
    match (atom.numbers(), atom.name()) {
        (Some(numbers), _) => part(&numbers, range, |&number| Element::Number(number)),
        (_, Some(name)) => part(&[name], range, |&name| Element::Text(name.to_owned())),
        _ => part(atom.children(), range, |child| nested(child.clone())),
    }
}

fn of_value(value: &Value, range: &Range<usize>) -> Vec<Element> {
    match value {
        Value::Float(numbers) => part(numbers, range, |&number| Element::Number(number)),
        Value::Float32(numbers) => part(numbers, range, |&number| Element::Number(number.into())),
        Value::Bool(bits) => part(bits, range, |&bit| Element::Bit(bit)),
        Value::String(texts) => part(texts, range, |text| Element::Text(text.clone())),
        other => part(other.members().unwrap_or_default(), range, |own| nested(own.clone())),
    }
}

fn of_child(child: &Expr) -> Element {
    match child.kind() {
        Kind::Held(held) => nested(Datum::of_held(&**held).clone()),
        Kind::Literal(value) => nested(value.clone()),
        _ => nested(Datum::of(Item::Tree(child.clone()))),
    }
}

/// The kernel's name, and a `LinkValue` of the arguments, in which each scalar is a `Connector`.
fn of_job(job: &FinishedJob) -> Result<[Datum; 2]> {
    let argument = |arg: &Item| match arg.numbers() {
        Some(scalar) => connector(&scalar).map(Item::of_atom),
        None => Ok(arg.clone()),
    };
    let args = Item::list(job.args.iter().map(argument).collect::<Result<_>>()?)?;
    Ok([Atom::node(AtomType::ITEM, &job.kernel)?.into(), Datum::of(args)])
}

impl Embedding<'_> {
    /// All of its elements. For a device vector, it waits for the jobs that write them.
    pub fn elements(&mut self, datum: &Datum) -> Result<Vec<Element>> {
        self.elements_in(datum, 0..usize::MAX)
    }

    /// The element at an index, unless that is past the end.
    pub fn element(&mut self, datum: &Datum, index: usize) -> Result<Option<Element>> {
        Ok(self.elements_in(datum, index..index.saturating_add(1))?.pop())
    }

    fn elements_in(&mut self, datum: &Datum, range: Range<usize>) -> Result<Vec<Element>> {
        if let Some(atom) = datum.atom() {
            return Ok(of_atom(atom, &range));
        }
        let within = |len: usize| range.start.min(len)..range.end.min(len);
        Ok(match &datum.0.item {
            Item::Value(value) => of_value(value, &range),
            Item::Tree(tree) => part(tree.children(), &range, of_child),
            Item::List(items) => part(items, &range, |item| nested(Datum::of(item.clone()))),
            Item::Job(job) => part(&of_job(job)?, &range, |own| nested(own.clone())),
            Item::Vector(vector) => {
                self.script.streams.await_writers(vector)?;
                part(&vector.snapshot()?, &range, |&number| Element::Number(number))
            }
            Item::Column(numbers) => {
                let wanted = numbers.slice(within(numbers.len()))?.to_vec()?;
                wanted.into_iter().map(Element::Number).collect()
            }
            Item::Random(count) => random_numbers(within(*count).len(), f64::MANTISSA_DIGITS)
                .map(Element::Number)
                .collect(),
            _ => Vec::new(),
        })
    }

    /// Its text as OpenCog prints it: short names, a child a line, and a final newline.
    pub fn show(&mut self, datum: &Datum) -> Result<String> {
        let mut text = String::new();
        self.show_at(datum, 0, &mut text).map(|()| text + "\n")
    }

    fn show_at(&mut self, datum: &Datum, depth: usize, text: &mut String) -> Result<()> {
        let head = datum.atom_type().map_or_else(|| datum.type_name(), AtomType::short_name);
        text.extend(["(", head]);
        let elements = match datum.atom().and_then(Atom::name) {
            Some(name) => vec![Element::Text(name.to_owned())],
            None => self.elements(datum)?,
        };
        for element in elements {
            // Writing to a string cannot fail.
            let _ = match element {
                Element::Number(number) if head == "Float32Value" => {
                    write!(text, " {}", c_style(Number::shortest_of(number as f32).to_f64()))
                }
                Element::Number(number) => write!(text, " {}", c_style(number)),
                Element::Bit(bit) => write!(text, " {}", u8::from(bit)),
                Element::Text(own) => write!(text, " {}", Quoted(&own)),
                Element::Datum(child) => {
                    text.extend(["\n"].into_iter().chain(std::iter::repeat_n("  ", depth + 1)));
                    with_stack(|| self.show_at(&child, depth + 1, text)).map(Ok)?
                }
            };
        }
        text.push(')');
        Ok(())
    }

    /// Whether two have the same content. Floats may differ in their last digit, and a device
    /// vector can equal a `FloatValue`.
    pub fn are_equal(&mut self, a: &Datum, b: &Datum) -> Result<bool> {
        let family = |datum: &Datum| datum.type_name().trim_start_matches("Opencl");
        match (a.atom(), b.atom()) {
            (Some(a), Some(b)) => {
                return Ok(a == b || has_scope(a) && canonical(a)? == canonical(b)?);
            }
            (None, None) if family(a) == family(b) => {}
            _ => return Ok(false),
        }
        let (own, mut others) = (self.elements(a)?, self.elements(b)?);
        if own.len() != others.len() {
            return Ok(false);
        }
        let is_set = a.type_name() == "UnisetValue";
        'elements: for (index, element) in own.iter().enumerate() {
            for other in index..if is_set { others.len() } else { index + 1 } {
                if self.are_equal_elements(element, &others[other])? {
                    others.swap(index, other);
                    continue 'elements;
                }
            }
            return Ok(false);
        }
        Ok(true)
    }

    fn are_equal_elements(&mut self, a: &Element, b: &Element) -> Result<bool> {
        Ok(match (a, b) {
            (Element::Number(a), Element::Number(b)) => {
                a == b || a.to_bits().abs_diff(b.to_bits()) <= MOST_ULPS
            }
            (Element::Bit(a), Element::Bit(b)) => a == b,
            (Element::Text(a), Element::Text(b)) => a == b,
            (Element::Datum(a), Element::Datum(b)) => with_stack(|| self.are_equal(a, b))?,
            _ => false,
        })
    }
}

/// The fewest digits that read back exactly, laid out as C's `%g` would.
fn c_style(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power @ (..-4 | 16..)))) => format!("{digits}e{power:+03}"),
        _ => Number::Float(number).to_string(),
    }
}
