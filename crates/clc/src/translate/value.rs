//! Typed pieces of C++, and conversions between their types.

use std::fmt::Write;

use atomlane_core::{Error, Number, Result, Scalar};

use super::formula::Formula;
use super::refusal;
use crate::abi::ascii;
use crate::parse::constant::{convert, is_true};
use crate::parse::{Parser, Qualifiers, Shape, Type};
use crate::token::{Position, Token};

/// An expression that has been read.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    pub of: Type<'a>,
    /// It binds at least as tightly as the source did, so it can take the source's place.
    pub code: String,
    pub at: Position<'a>,
    /// Its value, if that is known and getting it has no effect.
    pub number: Option<Number>,
    pub formula: Option<Formula>,
    pub kind: Category<'a>,
    /// For a sum or product of `int`s, the same in 64 bits.
    pub widened: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Category<'a> {
    Temporary,
    /// Something in memory. It is all or part of the function's variable with this index, if any.
    Object(Option<usize>),
    /// These lanes of another vector. The value's own code is unused.
    Lanes(Box<Value<'a>>, Vec<u8>),
    /// A string literal, with its closing zero.
    Text(&'a [u8]),
    /// The result of changing the whole of the variable with this index, by way of this formula.
    Update(usize, Formula),
}

impl<'a> Value<'a> {
    pub fn new(of: impl Into<Type<'a>>, code: impl Into<String>, at: Position<'a>) -> Self {
        let (of, code) = (of.into(), code.into());
        Self { of, code, at, number: None, formula: None, kind: Category::Temporary, widened: None }
    }

    pub fn integer(value: i128, scalar: Scalar, at: Position<'a>) -> Self {
        let code = match scalar {
            Scalar::I32 if value >= 0 => value.to_string(),
            _ => format!("(({}){}ull)", spell_scalar(scalar), value as u64),
        };
        let (number, formula) = (Some(Number::Integer(value)), Some(Formula::default()));
        Self { number, formula, ..Self::new(scalar, code, at) }
    }

    /// This value, now known to be `number`. Its code becomes a literal, which needs no variable.
    pub(super) fn known(self, number: Option<Number>) -> Self {
        match (number, self.of.shape) {
            (Some(Number::Integer(value)), Shape::Numbers(scalar, 1)) => {
                Self::integer(value, scalar, self.at)
            }
            (Some(Number::Integer(value)), Shape::Bool) => {
                Self { number, ..Self::new(self.of, (value != 0).to_string(), self.at) }
            }
            (Some(Number::Float(value)), Shape::Numbers(Scalar::F32 | Scalar::F64, 1))
                if value.is_finite() =>
            {
                Self {
                    number,
                    ..Self::new(self.of, format!("(({}){value:e})", spell(&self.of)), self.at)
                }
            }
            _ => Self { number, ..self },
        }
    }

    /// This value, now known to be made by `formula`.
    pub(super) fn made_by(self, formula: Option<Formula>) -> Self {
        Self { formula: formula.filter(|_| Formula::suits(&self.of)), ..self }
    }

    pub fn parenthesised(self) -> Self {
        Self { code: format!("({})", self.code), ..self }
    }

    pub(super) fn is_null(&self) -> bool {
        self.number == Some(Number::Integer(0))
    }
}

pub(super) fn spell_scalar(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I8 => "schar",
        Scalar::I64 => "slong",
        _ => scalar.name(),
    }
}

/// A type's name in C++.
pub(super) fn spell(of: &Type) -> String {
    match of.shape {
        Shape::Bool => "bool".into(),
        Shape::Numbers(scalar, 1) => spell_scalar(scalar).into(),
        Shape::Numbers(scalar, width) => format!("Vector<{}, {width}>", spell_scalar(scalar)),
        Shape::Pointer(target) => spell(target) + "*",
        Shape::Array(element, length) => {
            format!("Array<{}, {}>", spell(element), length.unwrap_or(1))
        }
        Shape::Record(index) => format!("Record{index}"),
        Shape::Void | Shape::Function(..) | Shape::Opaque(_) => "void".into(),
    }
}

impl<'a> Parser<'a> {
    /// A name that nothing else has, with the user's `name` in it for the compiler's messages.
    pub(super) fn unique(&mut self, name: &str) -> &'a str {
        self.out.names_made += 1;
        self.arena.alloc_str(&format!("u{}_{}", self.out.names_made, ascii(name)))
    }

    /// The name of a generated function, which is defined the first time that it is asked for.
    /// An empty `name` has one made up.
    pub(super) fn helper(
        &mut self,
        result: &Type,
        name: &str,
        params: &[String],
        body: &str,
    ) -> String {
        let (result, rest) = (spell(result), format!("({}) {{ {body} }}", params.join(", ")));
        let out = &mut self.out;
        let count = out.helper_names.len();
        let entry = out.helper_names.entry(format!("{result} {name}{rest}"));
        let named = entry.or_insert_with(|| {
            let name = if name.is_empty() { format!("helper{count}") } else { name.to_owned() };
            _ = writeln!(out.helpers, "CLC_HELPER {result} {name}{rest}");
            name
        });
        named.clone()
    }

    pub fn number_literal(
        &self,
        token: Token<'a>,
        scalar: Scalar,
        number: Option<Number>,
    ) -> Value<'a> {
        if scalar == Scalar::F64 && self.settings.single_precision {
            let number = number.map(|number| convert(number, Scalar::F32));
            return Value::new(Scalar::F32, format!("{}f", token.text), token.at).known(number);
        }
        Value::new(scalar, token.text, token.at).known(number)
    }

    /// What an expression gives when it is read: no array, no qualifiers, and no lanes to gather.
    pub(super) fn read(&mut self, value: Value<'a>) -> Result<Value<'a>> {
        let Value { of, at, formula, .. } = value;
        match (of.shape, value.kind) {
            (Shape::Numbers(Scalar::F16, _), _) => Err(refusal("arithmetic on `half`", at)),
            (Shape::Array(element, _), kind) => {
                self.note_address(&kind);
                let pointer = self.pointer_to(*element);
                let code = format!("(({}){}.e)", spell(&pointer), value.code);
                Ok(Value::new(pointer, code, at).made_by(formula))
            }
            (_, Category::Lanes(vector, lanes)) => Ok(self.gather(*vector, &lanes, of)),
            _ => {
                let mut plain = of;
                plain.qualifiers = Qualifiers::default();
                let plain = Value { widened: value.widened, ..Value::new(plain, value.code, at) };
                Ok(plain.made_by(formula).known(value.number))
            }
        }
    }

    /// Reads something that is true or false.
    pub(super) fn truth(&mut self, value: Value<'a>) -> Result<Value<'a>> {
        let value = self.read(value)?;
        if value.of.scalar().is_none() && value.of.target().is_none() {
            let given = self.describe(&value.of);
            return Err(value
                .at
                .error(format!("a condition must be a number or a pointer, not `{given}`")));
        }
        Ok(value)
    }

    /// Converts as an assignment does.
    pub(super) fn convert(&mut self, value: Value<'a>, to: Type<'a>) -> Result<Value<'a>> {
        let value = self.read(value)?;
        let needs_cast = match (value.of.shape, to.shape) {
            (Shape::Pointer(_), Shape::Pointer(_) | Shape::Bool) => false,
            (_, Shape::Pointer(_)) => !value.is_null(),
            (Shape::Pointer(_), _) | (_, Shape::Void) => true,
            _ => false,
        };
        if needs_cast {
            return Err(self.inconvertible(&value, &to));
        }
        self.cast(value, to)
    }

    pub fn cast(&mut self, value: Value<'a>, to: Type<'a>) -> Result<Value<'a>> {
        let value = self.read(value)?;
        let (is_number, is_pointer) = (value.of.scalar().is_some(), value.of.target().is_some());
        let number = match to.shape {
            Shape::Numbers(Scalar::F16, _) => {
                return Err(refusal("arithmetic on `half`", value.at));
            }
            Shape::Numbers(_, 2..) if is_number => return self.splat(value, to),
            Shape::Numbers(_, 2..) | Shape::Record(_) if value.of.is_like(&to) => return Ok(value),
            Shape::Void => None,
            Shape::Bool if is_number || is_pointer => {
                value.number.map(|n| u8::from(is_true(n)).into())
            }
            Shape::Numbers(scalar, 1) if is_number => value.number.map(|n| convert(n, scalar)),
            Shape::Numbers(scalar, 1) if is_pointer && scalar.is_integer() => {
                let address =
                    Value::new(Scalar::U64, format!("((ulong)({}))", value.code), value.at);
                return self.cast(address, to);
            }
            Shape::Pointer(_) if value.is_null() => {
                let null = Value::new(to, format!("(({})0)", spell(&to)), value.at);
                return Ok(null.known(value.number));
            }
            Shape::Pointer(_) if is_pointer || value.of.is_integer() => None,
            _ => return Err(self.inconvertible(&value, &to)),
        };
        let truncates =
            matches!(to.shape, Shape::Numbers(..)) && to.is_integer() && !value.of.is_integer();
        let code =
            if truncates { format!("before_truncation(({}))", value.code) } else { value.code };
        // Even between like types: a comparison is `int` here, but `bool` in C++.
        let cast = Value::new(to, format!("(({})({code}))", spell(&to)), value.at);
        Ok(cast.made_by(value.formula).known(number))
    }

    fn inconvertible(&self, value: &Value, to: &Type) -> Error {
        let hint =
            if value.of.is_vector() && to.is_vector() { "; use `convert_` or `as_`" } else { "" };
        let (from, to) = (self.describe(&value.of), self.describe(to));
        value.at.error(format!("cannot convert `{from}` to `{to}`{hint}"))
    }
}
