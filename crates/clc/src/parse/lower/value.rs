//! Expressions with C's types, and the conversions between those types.

use std::sync::Arc;

use atomlane_core::{AddressSpace, Error, Number, Result, Scalar};

use super::{build, refusal, unknown};
use crate::parse::{Parser, Qualifiers, Type, TypeKind, constant};
use crate::token::Position;
use crate::tree::{self, Expr, ExprKind, Place, PlaceKind, Space};

/// An expression that has been read.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    pub of: Type<'a>,
    pub at: Position<'a>,
    /// Boxed, since a `#if` is read on the caller's stack.
    pub(super) kind: Box<Category<'a>>,
    /// What it holds, if it is a `const` variable with a known value.
    pub(super) known: Option<Number>,
}

#[derive(Clone)]
pub(super) enum Category<'a> {
    /// It is `void`.
    Nothing,
    Pure(Expr),
    /// Something in memory that has not been read yet.
    Object(Place),
    /// These lanes of a vector in memory.
    Lanes(Place, Vec<u8>),
    /// A string literal, with its closing zero.
    Text(&'a [u8]),
}

impl<'a> Value<'a> {
    pub(super) fn new(of: impl Into<Type<'a>>, expr: Expr, at: Position<'a>) -> Self {
        Self { of: of.into(), at, kind: Category::Pure(expr).into(), known: None }
    }

    /// A number, a vector or a `bool`, whose type in C is plain from the tree's.
    pub(super) fn plain(expr: Expr, at: Position<'a>) -> Self {
        let kind = match expr.ty {
            tree::Type::Numbers(scalar, width) => TypeKind::Numbers(scalar, width),
            _ => TypeKind::Bool,
        };
        Self::new(kind, expr, at)
    }

    pub(super) fn object(of: Type<'a>, place: Place, at: Position<'a>) -> Self {
        Self { of, at, kind: Category::Object(place).into(), known: None }
    }

    pub(super) fn void(at: Position<'a>) -> Self {
        Self { of: TypeKind::Void.into(), at, kind: Category::Nothing.into(), known: None }
    }

    pub fn number(number: Number, scalar: Scalar, at: Position<'a>) -> Self {
        Self::plain(build::literal(&scalar.into(), number), at)
    }

    pub fn integer(value: i128, scalar: Scalar, at: Position<'a>) -> Self {
        Self::number(Number::Integer(value), scalar, at)
    }

    pub fn text(bytes: &'a [u8], of: Type<'a>, at: Position<'a>) -> Self {
        Self { of, at, kind: Category::Text(bytes).into(), known: None }
    }

    /// The same value, blamed on another place.
    pub fn placed(self, at: Position<'a>) -> Self {
        Self { at, ..self }
    }

    /// Its value, if it has been read and is known.
    pub fn literal(&self) -> Option<Number> {
        match &*self.kind {
            Category::Pure(expr) => expr.literal(),
            _ => None,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(*self.kind, Category::Pure(Expr { kind: ExprKind::Zero, .. }))
            || self.literal() == Some(Number::Integer(0))
    }

    /// The expression of a value that has been read.
    pub(super) fn expr(self) -> Result<Expr> {
        match *self.kind {
            Category::Pure(expr) => Ok(expr),
            _ => Err(self.at.error("this has no value")),
        }
    }
}

/// The space that something of this type lies in.
pub(super) fn space_of(of: &Type) -> Space {
    match of.innermost().qualifiers.space {
        None => Space::Private,
        Some(AddressSpace::Global) => Space::Global,
        Some(AddressSpace::Constant) => Space::Constant,
        Some(AddressSpace::Local) => Space::Local,
    }
}

impl<'a> Parser<'a> {
    /// The tree's type for one of C's.
    pub(super) fn lower(&mut self, of: &Type<'a>, at: Position<'a>) -> Result<tree::Type> {
        Ok(match of.kind {
            TypeKind::Void => tree::Type::Void,
            TypeKind::Bool => tree::Type::Bool,
            TypeKind::Numbers(scalar, width) => tree::Type::Numbers(scalar, width),
            TypeKind::Pointer(Type { kind: TypeKind::Function(..), .. })
            | TypeKind::Function(..) => {
                return Err(refusal("a pointer to a function", at));
            }
            TypeKind::Pointer(target) => tree::Type::Pointer(space_of(target)),
            TypeKind::Array(element, length) => {
                let element = self.lower(element, at)?;
                self.sized(of, at)?;
                tree::Type::Array(element.into(), length.unwrap_or(0))
            }
            TypeKind::Record(index) => tree::Type::Record(self.lower_record(index, at)?),
            TypeKind::Opaque(_) if self.is_surveying() => Scalar::I32.into(),
            TypeKind::Opaque(name) => return Err(unknown(name, at)),
        })
    }

    fn lower_record(&mut self, id: usize, at: Position<'a>) -> Result<Arc<tree::Record>> {
        if let Some(record) = self.out.records.get(&id) {
            return Ok(record.clone());
        }
        let layout = self.sized(&TypeKind::Record(id).into(), at)?;
        let mut fields = Vec::new();
        for (field, offset) in self.records[id].fields.clone() {
            let ty = self.lower(&field.of, field.at)?;
            fields.push(tree::Field { name: field.name.to_owned(), ty, offset });
        }
        let is_aligned =
            |field: &tree::Field| (field.offset | layout.align).is_multiple_of(field.ty.align());
        let record = Arc::new(tree::Record {
            id,
            name: self.records[id].name.unwrap_or_default().to_owned(),
            is_packed: !fields.iter().all(is_aligned),
            fields,
            is_union: self.records[id].is_union,
            size: layout.size,
            align: layout.align,
        });
        Ok(self.out.records.entry(id).or_insert(record).clone())
    }

    pub fn number_literal(&self, number: Number, scalar: Scalar, at: Position<'a>) -> Value<'a> {
        let is_narrowed = scalar == Scalar::F64 && self.settings.single_precision;
        Value::number(number, if is_narrowed { Scalar::F32 } else { scalar }, at)
    }

    /// The memory that a value is in. One that is in none is copied to a temporary.
    pub(super) fn place_of(&mut self, value: Value<'a>) -> Result<Place> {
        let at = self.locate(value.at);
        match *value.kind {
            Category::Object(place) => Ok(place),
            Category::Text(bytes) => {
                let ty = self.lower(&value.of, value.at)?;
                let constant = tree::Constant { bytes: bytes.to_vec(), pointers: Vec::new() };
                let id = self.add_static("string", ty.clone(), 1, Some(constant), value.at);
                Ok(Place::new(ty, PlaceKind::Static(id), at))
            }
            _ => match self.read(value)?.expr()? {
                Expr { kind: ExprKind::Load(place), .. } => Ok(*place),
                expr => Ok(self.copy(expr, at)),
            },
        }
    }

    /// What an expression gives when it is read: no array, no qualifiers, and no lanes to gather.
    pub fn read(&mut self, value: Value<'a>) -> Result<Value<'a>> {
        let Value { mut of, at, known, .. } = value;
        if let TypeKind::Array(element, _) = of.kind {
            let address = ExprKind::Address(self.place_of(value)?.into());
            let pointer = Expr::new(tree::Type::Pointer(space_of(element)), address);
            return Ok(Value::new(self.pointer_to(*element), pointer, at));
        }
        of.qualifiers = Qualifiers::default();
        let expr = match (*value.kind, known) {
            (Category::Nothing | Category::Text(_), _) => return Ok(Value::void(at)),
            (Category::Pure(expr), _) => expr,
            (Category::Object(place), Some(number)) => {
                Expr::new(place.ty, ExprKind::Literal(number))
            }
            (Category::Object(place), None) => self.load(place),
            (Category::Lanes(place, lanes), _) => build::swizzle(self.load(place), &lanes),
        };
        Ok(Value::new(of, expr, at))
    }

    fn load(&mut self, place: Place) -> Expr {
        let at = place.at;
        if place.volatile { self.copy(place.load(), at).load() } else { place.load() }
    }

    /// Reads something that is true or false, as a `Bool`.
    pub(super) fn truth(&mut self, value: Value<'a>) -> Result<Expr> {
        let value = self.read(value)?;
        if value.of.scalar().is_none() && value.of.target().is_none() {
            let given = self.describe(&value.of);
            let message = format!("a condition must be a number or a pointer, not `{given}`");
            return Err(value.at.error(message));
        }
        value.expr().map(build::truth)
    }

    /// The value in C of a truth: an `int`, or a vector's mask.
    pub(super) fn truth_value(&self, truth: Expr, at: Position<'a>) -> Value<'a> {
        Value::plain(
            if truth.ty.width() > 1 { truth } else { build::convert(truth, self.int()) },
            at,
        )
    }

    /// Converts as an assignment does.
    pub(super) fn convert(&mut self, value: Value<'a>, to: Type<'a>) -> Result<Expr> {
        let value = self.read(value)?;
        let needs_cast = match (value.of.kind, to.kind) {
            (TypeKind::Pointer(_), TypeKind::Pointer(_) | TypeKind::Bool) => false,
            (_, TypeKind::Pointer(_)) => !value.is_null(),
            (TypeKind::Pointer(_), _) | (_, TypeKind::Void) => true,
            _ => false,
        };
        if needs_cast {
            return Err(self.inconvertible(&value, &to));
        }
        self.cast(value, to)?.expr()
    }

    pub fn cast(&mut self, value: Value<'a>, to: Type<'a>) -> Result<Value<'a>> {
        let value = self.read(value)?;
        let (at, ty) = (value.at, self.lower(&to, value.at)?);
        let (is_number, is_pointer) = (value.of.scalar().is_some(), value.of.target().is_some());
        let expr = match to.kind {
            TypeKind::Void => {
                self.discard(value);
                return Ok(Value::void(at));
            }
            TypeKind::Numbers(_, 2..) | TypeKind::Record(_) if value.of.is_like(&to) => {
                value.expr()?
            }
            // Only a survey comes this far with an image or a sampler.
            TypeKind::Opaque(_) => Expr::integer(Scalar::I32, 0),
            TypeKind::Bool if is_number || is_pointer => self.truth(value)?,
            // `true` sets every bit of a lane.
            TypeKind::Numbers(scalar, width @ 2..) if matches!(value.of.kind, TypeKind::Bool) => {
                let one = build::convert(value.expr()?, Scalar::I32);
                build::splat(build::convert(build::unary(tree::Unary::Negate, one), scalar), width)
            }
            TypeKind::Numbers(scalar, width) if is_number => {
                build::splat(build::convert(value.expr()?, scalar), width)
            }
            TypeKind::Numbers(scalar, 1) if is_pointer && scalar.is_integer() => {
                let (pointer, word) = (value.expr()?, self.pointer_sized(false));
                match self.evaluate_pointer(&pointer) {
                    // This is how programs spell `offsetof`.
                    Some((None, offset)) => Expr::integer(scalar, constant::wrap(offset, scalar)),
                    _ => build::convert(build::convert_pointer(pointer, word.into()), scalar),
                }
            }
            TypeKind::Pointer(_) if is_pointer => build::convert_pointer(value.expr()?, ty),
            TypeKind::Pointer(_) if value.of.is_integer() => {
                build::convert_pointer(build::convert(value.expr()?, self.pointer_sized(false)), ty)
            }
            _ => return Err(self.inconvertible(&value, &to)),
        };
        Ok(Value::new(to, expr, at))
    }

    fn inconvertible(&self, value: &Value, to: &Type) -> Error {
        let hint =
            if value.of.is_vector() && to.is_vector() { "; use `convert_` or `as_`" } else { "" };
        let (from, to) = (self.describe(&value.of), self.describe(to));
        value.at.error(format!("cannot convert `{from}` to `{to}`{hint}"))
    }
}
