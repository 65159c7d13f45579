//! Names, subscripts, members and addresses.

use atomlane_core::{Result, Scalar};

use super::formula::Formula;
use super::value::{Category, Value, spell};
use super::{refusal, unknown};
use crate::abi::ascii;
use crate::parse::{Parser, Shape, Symbol, Type};
use crate::token::Token;

/// What the field with this index and name is called in C++.
pub(super) fn field_name(index: usize, name: &str) -> String {
    format!("m{index}_{}", ascii(name))
}

impl<'a> Value<'a> {
    /// The element or member of type `of` that `path` leads to.
    pub(super) fn part(mut self, of: Type<'a>, path: &str) -> Self {
        self.code += path;
        if let Category::Text(_) = self.kind {
            self.kind = Category::Object(None);
        }
        Self { of, number: None, formula: None, ..self }.with_volatility()
    }

    /// C++ cannot copy a volatile struct, so only numbers and pointers are made volatile.
    pub(super) fn is_volatile(&self) -> bool {
        let is_simple = self.of.scalar().is_some() || self.of.target().is_some();
        self.of.qualifiers.volatile && is_simple && matches!(self.kind, Category::Object(_))
    }

    fn with_volatility(mut self) -> Self {
        if self.is_volatile() {
            self.code = format!("(*({} volatile*)&{})", spell(&self.of), self.code);
        }
        self
    }
}

impl<'a> Parser<'a> {
    pub fn variable(&mut self, name: Token<'a>) -> Result<Value<'a>> {
        match self.symbols.get(name.text) {
            Some(Symbol::Constant(scalar, value)) => Ok(Value::integer(value, scalar, name.at)),
            Some(Symbol::Variable(variable)) => {
                let value = variable.value(name.at).with_volatility();
                Ok(match (&value.kind, value.of.shape) {
                    (&Category::Object(Some(index)), _) => value.made_by(Formula::variable(index)),
                    // A `local` or `constant` array stays in one place.
                    (_, Shape::Array(..)) => Value { formula: Some(Formula::default()), ..value },
                    _ => value,
                })
            }
            Some(Symbol::Function(_)) => Err(refusal("a pointer to a function", name.at)),
            Some(Symbol::Typedef(_)) => Err(name.unexpected("an expression")),
            None if matches!(name.text, "true" | "false") => {
                let truth = Value::integer((name.text == "true").into(), Scalar::I32, name.at);
                self.cast(truth, Shape::Bool.into())
            }
            None => Err(unknown(name.text, name.at)),
        }
    }

    pub fn subscript(&mut self, mut base: Value<'a>, mut index: Value<'a>) -> Result<Value<'a>> {
        if base.of.is_integer() {
            (base, index) = (index.parenthesised(), base);
        }
        let index = self.read(index)?;
        if !index.of.is_integer() {
            return Err(index.at.error("a subscript must be an integer"));
        }
        if let Category::Lanes(..) = base.kind {
            base = self.read(base)?;
        }
        match base.of.shape {
            Shape::Array(element, _) => Ok(base.part(*element, &format!(".e[{}]", index.code))),
            Shape::Numbers(scalar, 2..) => {
                let of = self.qualified(scalar.into(), base.of.qualifiers);
                Ok(base.part(of, &format!(".e[{}]", index.code)))
            }
            Shape::Pointer(target) => {
                self.sized(target, base.at)?;
                base.kind = Category::Object(None);
                Ok(base.part(*target, &format!("[{}]", index.widened.unwrap_or(index.code))))
            }
            _ => Err(base
                .at
                .error(format!("`{}` is not a pointer or an array", self.describe(&base.of)))),
        }
    }

    pub fn dereference(&mut self, pointer: Value<'a>) -> Result<Value<'a>> {
        let pointer = self.read(pointer)?.parenthesised();
        if pointer.of.target().is_none() {
            return Err(pointer
                .at
                .error(format!("`{}` is not a pointer", self.describe(&pointer.of))));
        }
        let first = Value::integer(0, Scalar::I32, pointer.at);
        self.subscript(pointer, first)
    }

    pub fn member(&mut self, mut value: Value<'a>, name: Token<'a>) -> Result<Value<'a>> {
        if value.of.is_vector() {
            return self.swizzled(value, name);
        }
        loop {
            let (index, inner, of) = self.field(&value.of, name)?;
            let mut qualifiers = value.of.qualifiers;
            qualifiers.packed |=
                matches!(value.of.shape, Shape::Record(record) if self.records[record].is_packed);
            let of = self.qualified(of, qualifiers);
            value = value.part(of, &format!(".{}", field_name(index, inner)));
            if !inner.is_empty() {
                return Ok(value);
            }
        }
    }

    /// The index, name and type of the field that is `name`, or the anonymous one that holds it.
    pub(super) fn field(&self, of: &Type, name: Token) -> Result<(usize, &'a str, Type<'a>)> {
        if let Shape::Record(record) = of.shape
            && let Some(&index) = self.records[record].names.get(name.text)
        {
            let (field, _) = self.records[record].fields[index];
            return Ok((index, field.name, field.of));
        }
        Err(name.at.error(format!("`{}` has no member `{}`", self.describe(of), name.text)))
    }

    pub fn address(&mut self, object: Value<'a>) -> Result<Value<'a>> {
        if !matches!(object.kind, Category::Object(_) | Category::Text(_)) {
            return Err(object.at.error("this has no address"));
        }
        self.note_address(&object.kind);
        let pointer = self.shallow(self.pointer_to(object.of))?;
        Ok(Value::new(pointer, format!("(({})&{})", spell(&pointer), object.code), object.at))
    }

    pub(super) fn note_address(&mut self, of: &Category) {
        if let Category::Object(Some(index)) = *of {
            self.out.body.variables[index].addressed = true;
        }
    }

    /// Checks that `target` may be assigned to, and notes that it is.
    pub(super) fn note_write(&mut self, target: &Value) -> Result<()> {
        match &target.kind {
            _ if target.of.qualifiers.is_read_only() => {
                Err(target.at.error("cannot assign to something that is `const` or `constant`"))
            }
            Category::Lanes(vector, _) => self.note_write(vector),
            Category::Object(variable) if !matches!(target.of.shape, Shape::Array(..)) => {
                if let Some(index) = *variable {
                    self.out.body.variables[index].writes += 1;
                }
                Ok(())
            }
            _ => Err(target.at.error("this cannot be assigned to")),
        }
    }
}
