//! Names, subscripts, members and addresses.

use atomlane_core::{Result, Scalar};

use super::sequence::Apart;
use super::value::{Category, Value, space_of};
use super::{build, refusal, unknown};
use crate::parse::{Parser, Qualifiers, Symbol, Type, TypeKind};
use crate::token::Token;
use crate::tree::{self, Expr, ExprKind, Place, PlaceKind};

/// The element of an array, or the lane of a vector.
pub(super) fn element(whole: Place, index: Expr) -> Place {
    let ty = match &whole.ty {
        tree::Type::Array(element, _) => (**element).clone(),
        vector => build::lane_type(vector).into(),
    };
    let Place { volatile, packed, at, .. } = whole;
    Place { ty, kind: PlaceKind::Element(whole.into(), build::index(index)), volatile, packed, at }
}

/// The field, element or lane with this index.
pub(super) fn part(whole: Place, index: usize) -> Place {
    let tree::Type::Record(record) = &whole.ty else {
        return element(whole, Expr::integer(Scalar::I32, index as i128));
    };
    let (ty, packed) = (record.fields[index].ty.clone(), whole.packed || record.is_packed);
    let Place { volatile, at, .. } = whole;
    Place { ty, kind: PlaceKind::Field(whole.into(), index), volatile, packed, at }
}

impl<'a> Parser<'a> {
    pub fn variable(&mut self, name: Token<'a>) -> Result<Value<'a>> {
        match self.symbols.get(name.text) {
            Some(Symbol::Constant(scalar, value)) => Ok(Value::integer(value, scalar, name.at)),
            Some(Symbol::Variable(variable)) => Ok(self.value_of(variable, name.at)),
            Some(Symbol::Function(_)) => Err(refusal("a pointer to a function", name.at)),
            Some(Symbol::Refused(index)) => Err(self.out.refusals[index].clone()),
            Some(Symbol::Typedef(_)) => Err(name.unexpected("an expression")),
            None if matches!(name.text, "true" | "false") => {
                Ok(Value::plain(Expr::boolean(name.text == "true"), name.at))
            }
            None if let Some(value) = self.drivers_constant(name) => Ok(value),
            None => Err(unknown(name.text, name.at)),
        }
    }

    /// `base[index]`, where the index has been read.
    pub fn subscript(&mut self, base: Value<'a>, (before, index): Apart<'a>) -> Result<Value<'a>> {
        let is_whole = matches!(base.of.kind, TypeKind::Array(..) | TypeKind::Numbers(_, 2..));
        let mut both = [if is_whole { self.in_memory(base)? } else { self.read(base)? }, index];
        self.paste_after(&mut both[..1], before);
        if both[0].of.is_integer() {
            both.reverse();
        }
        let [base, index] = both;
        if !index.of.is_integer() {
            return Err(index.at.error("a subscript must be an integer"));
        }
        let (at, given) = (base.at, base.of);
        let of = match given.kind {
            TypeKind::Array(element, _) => *element,
            TypeKind::Numbers(scalar, 2..) if is_whole => {
                self.qualified(scalar.into(), given.qualifiers)
            }
            TypeKind::Pointer(_) => {
                let pointer = self.binary(base, "+", index)?;
                return self.dereference(pointer);
            }
            _ => {
                let given = self.describe(&given);
                return Err(at.error(format!("`{given}` is not a pointer or an array")));
            }
        };
        Ok(Value::object(of, element(self.place_of(base)?, index.expr()?), at))
    }

    /// A value as an object. It cannot be assigned to unless it was one.
    fn in_memory(&mut self, value: Value<'a>) -> Result<Value<'a>> {
        let constant = !matches!(*value.kind, Category::Object(_));
        let (of, at) = (value.of, value.at);
        let of = self.qualified(of, Qualifiers { constant, ..Qualifiers::default() });
        Ok(Value::object(of, self.place_of(value)?, at))
    }

    pub fn dereference(&mut self, pointer: Value<'a>) -> Result<Value<'a>> {
        let pointer = self.read(pointer)?;
        let at = pointer.at;
        let Some(target) = pointer.of.target() else {
            return Err(at.error(format!("`{}` is not a pointer", self.describe(&pointer.of))));
        };
        let (ty, layout) = (self.lower(&target, at)?, self.sized(&target, at)?);
        let (packed, volatile) =
            (layout.align < ty.align(), target.innermost().qualifiers.volatile);
        let place = match pointer.expr()? {
            Expr { kind: ExprKind::Address(place), .. } if place.ty == ty => *place,
            pointer => {
                Place { packed, ..Place::new(ty, PlaceKind::Deref(pointer), self.locate(at)) }
            }
        };
        Ok(Value::object(target, Place { volatile, ..place }, at))
    }

    pub fn member(&mut self, value: Value<'a>, name: Token<'a>) -> Result<Value<'a>> {
        if value.of.is_vector() {
            return self.swizzled(value, name);
        }
        self.field(&value.of, name)?;
        let mut value = self.in_memory(value)?;
        loop {
            let (index, inner, of) = self.field(&value.of, name)?;
            let (of, at) = (self.qualified(of, value.of.qualifiers), value.at);
            let mut place = part(self.place_of(value)?, index);
            place.volatile |= of.innermost().qualifiers.volatile;
            value = Value::object(of, place, at);
            if !inner.is_empty() {
                return Ok(value);
            }
        }
    }

    /// The index, name and type of the field that is `name`, or the anonymous one that holds it.
    pub(super) fn field(&self, of: &Type, name: Token) -> Result<(usize, &'a str, Type<'a>)> {
        if let TypeKind::Record(record) = of.kind
            && let Some(&index) = self.records[record].names.get(name.text)
        {
            let (field, _) = self.records[record].fields[index];
            return Ok((index, field.name, field.of));
        }
        Err(name.at.error(format!("`{}` has no member `{}`", self.describe(of), name.text)))
    }

    pub fn address(&mut self, object: Value<'a>) -> Result<Value<'a>> {
        let Value { of, at, .. } = object;
        if !matches!(*object.kind, Category::Object(_) | Category::Text(_)) {
            return Err(at.error("this has no address"));
        }
        let ty = tree::Type::Pointer(space_of(&of));
        let pointer = match self.place_of(object)? {
            Place { kind: PlaceKind::Deref(pointer), .. } => pointer,
            place => Expr::new(ty, ExprKind::Address(place.into())),
        };
        Ok(Value::new(self.shallow(self.pointer_to(of))?, pointer, at))
    }
}
