//! Atoms and values as text.

use std::fmt::{self, Display, Formatter, Write};

use atomlane_core::{Atom, Error, Number, Value};

/// Displays an [`Atom`] or a [`Value`] as Atomese: on one line, with long type names, and with the
/// fewest digits that read back exactly. `{:#}` keeps even the sign of a NaN in a value.
///
/// ```
/// # use atomlane_atomese::{Atomese, parse_atom};
/// let atom = parse_atom("(List (Concept \"oak\") (Number 2.50))")?;
/// assert_eq!(Atomese(&atom).to_string(), r#"(ListLink (ConceptNode "oak") (NumberNode "2.5"))"#);
/// # Ok::<(), atomlane_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Atomese<'a, T>(pub &'a T);

impl Display for Atomese<'_, Atom> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let head = self.0.atom_type().name();
        match self.0.name() {
            Some(name) => write_list(f, head, [Quoted(name)]),
            None => write_list(f, head, self.0.children().iter().map(Atomese)),
        }
    }
}

impl Display for Atomese<'_, Value> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let head = type_name(self.0);
        match self.0 {
            Value::Float(numbers) => write_list(f, head, numbers.iter().copied().map(Float)),
            Value::Float32(numbers) => write_list(f, head, numbers.iter().map(Float::shortest)),
            Value::Bool(bits) => write_list(f, head, bits.iter().map(|&bit| u8::from(bit))),
            Value::String(texts) => write_list(f, head, texts.iter().map(|text| Quoted(text))),
            Value::Atom(atom) => Atomese(atom).fmt(f),
            other => write_list(f, head, other.members().into_iter().flatten().map(Atomese)),
        }
    }
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Float(_) => "FloatValue",
        Value::Float32(_) => "Float32Value",
        Value::Bool(_) => "BoolValue",
        Value::String(_) => "StringValue",
        Value::Link(_) => "LinkValue",
        Value::Uniset(_) => "UnisetValue",
        Value::Queue(_) => "QueueValue",
        Value::Void => "VoidValue",
        Value::Atom(atom) => atom.atom_type().name(),
    }
}

pub fn write_list(
    f: &mut Formatter<'_>,
    head: &str,
    items: impl IntoIterator<Item: Display>,
) -> fmt::Result {
    f.write_char('(')?;
    f.write_str(head)?;
    for item in items {
        f.write_char(' ')?;
        item.fmt(f)?;
    }
    f.write_char(')')
}

pub struct Float(pub f64);

impl Float {
    /// The `f64` with the same shortest digits as `number`.
    fn shortest(number: &f32) -> Self {
        let wide = Number::shortest_of(*number).to_f64();
        Self(wide.copysign(if number.is_sign_negative() { -1.0 } else { 1.0 }))
    }
}

impl Display for Float {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if f.alternate() && self.0.is_nan() && self.0.is_sign_negative() {
            f.write_char('-')?;
        }
        Number::Float(self.0).fmt(f)
    }
}

/// A string in quotes, with only the two escapes that every reader of Atomese knows.
pub struct Quoted<'a>(pub &'a str);

impl Quoted<'_> {
    pub fn write_to(&self, out: &mut impl Write) -> fmt::Result {
        out.write_char('"')?;
        let mut written = 0;
        for special in memchr::memchr2_iter(b'"', b'\\', self.0.as_bytes()) {
            out.write_str(&self.0[written..special])?;
            out.write_char('\\')?;
            written = special;
        }
        out.write_str(&self.0[written..])?;
        out.write_char('"')
    }
}

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_to(f)
    }
}

/// The start of some text, short enough for a message.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 100;
    let mut shown = String::new();
    for character in text.chars().take(LONGEST) {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    if text.chars().nth(LONGEST).is_some() { shown + "..." } else { shown }
}

pub fn output_error(cause: std::io::Error) -> Error {
    Error::io("the output", cause)
}
