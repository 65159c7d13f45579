//! OpenCL C's types, and their sizes.

use atomlane_core::{AddressSpace, Element, ImageAccess, Result, Scalar};

use super::lower::{refusal, unknown};
use super::{Declared, Parser};
use crate::limits::NESTING;
use crate::token::Position;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Type<'a> {
    pub kind: TypeKind<'a>,
    /// Those of an array are kept on its elements.
    pub qualifiers: Qualifiers,
    /// The alignment that a typedef's attribute gave it.
    pub align: Option<u32>,
    /// How many pointers, arrays and functions it is made of.
    depth: u16,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum TypeKind<'a> {
    Void,
    Bool,
    /// A number, or a vector of this many. An enum is the integer that holds it.
    Numbers(Scalar, u8),
    Pointer(&'a Type<'a>),
    Array(&'a Type<'a>, Option<usize>),
    /// A struct or union, by its index in [`Parser::records`].
    Record(usize),
    Function(&'a Type<'a>, &'a [Declared<'a>]),
    /// An image, or any other type that is known only by name.
    Opaque(&'a str),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Qualifiers {
    pub constant: bool,
    pub volatile: bool,
    pub restrict: bool,
    /// `None` for private and generic memory.
    pub space: Option<AddressSpace>,
    pub access: Option<ImageAccess>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub size: usize,
    pub align: usize,
}

const SCALARS: [Scalar; 11] = {
    use Scalar::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

impl Qualifiers {
    pub fn and(self, other: Self) -> Self {
        Self {
            constant: self.constant || other.constant,
            volatile: self.volatile || other.volatile,
            restrict: self.restrict || other.restrict,
            space: self.space.or(other.space),
            access: self.access.or(other.access),
        }
    }

    pub fn is_read_only(self) -> bool {
        self.constant || self.space == Some(AddressSpace::Constant)
    }
}

impl<'a> From<TypeKind<'a>> for Type<'a> {
    fn from(kind: TypeKind<'a>) -> Self {
        let depth = match kind {
            TypeKind::Pointer(inner) | TypeKind::Array(inner, _) | TypeKind::Function(inner, _) => {
                inner.depth.saturating_add(1)
            }
            _ => 0,
        };
        Self { kind, qualifiers: Qualifiers::default(), align: None, depth }
    }
}

impl From<Scalar> for Type<'_> {
    fn from(scalar: Scalar) -> Self {
        TypeKind::Numbers(scalar, 1).into()
    }
}

impl<'a> Type<'a> {
    /// The number or vector type with a name such as `uint` or `float4`.
    pub fn numbers_named(name: &str) -> Option<Self> {
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let scalar = SCALARS.into_iter().find(|scalar| scalar.name() == stem)?;
        Some(TypeKind::Numbers(scalar, width_named(&name[stem.len()..])?).into())
    }

    /// Its number type, if it is one number.
    pub fn scalar(&self) -> Option<Scalar> {
        match self.kind {
            TypeKind::Numbers(scalar, 1) => Some(scalar),
            TypeKind::Bool => Some(Scalar::U8),
            _ => None,
        }
    }

    /// Its number type and how many it holds, if it is a number or a vector.
    pub fn numbers(&self) -> Option<(Scalar, u8)> {
        match self.kind {
            TypeKind::Numbers(scalar, width) => Some((scalar, width)),
            _ => Some((self.scalar()?, 1)),
        }
    }

    pub fn is_vector(&self) -> bool {
        matches!(self.kind, TypeKind::Numbers(_, 2..))
    }

    pub fn is_integer(&self) -> bool {
        self.scalar().is_some_and(Scalar::is_integer)
    }

    /// What it points at, if it is a pointer.
    pub fn target(&self) -> Option<Self> {
        match self.kind {
            TypeKind::Pointer(target) => Some(*target),
            _ => None,
        }
    }

    /// Whether the two are the same but for qualifiers.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self.kind, other.kind) {
            (TypeKind::Void, TypeKind::Void) | (TypeKind::Bool, TypeKind::Bool) => true,
            (TypeKind::Numbers(..), TypeKind::Numbers(..)) => self.numbers() == other.numbers(),
            (TypeKind::Pointer(own), TypeKind::Pointer(other)) => own.is_like(other),
            (TypeKind::Array(own, length), TypeKind::Array(other, same)) => {
                length == same && own.is_like(other)
            }
            (TypeKind::Record(own), TypeKind::Record(other)) => own == other,
            (TypeKind::Opaque(own), TypeKind::Opaque(other)) => own == other,
            _ => false,
        }
    }

    /// The type of its elements if it is an array of any rank, or else itself.
    pub fn innermost(mut self) -> Self {
        while let TypeKind::Array(element, _) = self.kind {
            self = *element;
        }
        self
    }
}

/// The width that the end of a name such as `float4` or `vload4` gives.
pub(crate) fn width_named(suffix: &str) -> Option<u8> {
    matches!(suffix, "" | "2" | "3" | "4" | "8" | "16").then(|| suffix.parse().unwrap_or(1))
}

impl<'a> Parser<'a> {
    pub fn pointer_to(&self, target: Type<'a>) -> Type<'a> {
        TypeKind::Pointer(self.arena.alloc(target)).into()
    }

    pub fn qualified(&self, mut of: Type<'a>, qualifiers: Qualifiers) -> Type<'a> {
        match &mut of.kind {
            TypeKind::Array(element, _) => {
                *element = self.arena.alloc(self.qualified(**element, qualifiers));
            }
            _ => of.qualifiers = of.qualifiers.and(qualifiers),
        }
        of
    }

    /// Refuses a type so deep that walking it could overflow the stack.
    pub fn shallow(&self, of: Type<'a>) -> Result<Type<'a>> {
        if usize::from(of.depth) > NESTING {
            return Err(self.peek().at.limit("the depth of a type", NESTING));
        }
        Ok(of)
    }

    /// `size_t`, or `ptrdiff_t` if it is signed.
    pub fn pointer_sized(&self, signed: bool) -> Scalar {
        super::constant::integer(self.settings.pointer_bytes, signed)
    }

    /// The layout of a type that must have one.
    pub fn sized(&self, of: &Type, at: Position) -> Result<Layout> {
        self.layout(of).ok_or_else(|| match of.innermost().kind {
            TypeKind::Opaque(name) if self.out.is_building => unknown(name, at),
            TypeKind::Record(index) if self.out.is_building && self.records[index].is_defined => {
                let name = self.describe(of);
                refusal(&format!("`{name}`, whose layout is not known for certain,"), at)
            }
            _ => at.error(format!("`{}` has no known size", self.describe(of))),
        })
    }

    /// What messages call a type.
    pub fn describe(&self, of: &Type) -> String {
        match of.kind {
            TypeKind::Void => "void".into(),
            TypeKind::Bool => "bool".into(),
            TypeKind::Numbers(scalar, width) => Element::Numbers { scalar, width }.to_string(),
            TypeKind::Pointer(target) => self.describe(target) + "*",
            TypeKind::Array(element, _) => self.describe(element) + "[]",
            TypeKind::Record(index) => self.records[index].name.unwrap_or("struct").into(),
            TypeKind::Function(..) => "function".into(),
            TypeKind::Opaque(name) => name.into(),
        }
    }

    /// Its size and alignment, if they are known for certain.
    pub fn layout(&self, of: &Type) -> Option<Layout> {
        let natural = |size| Layout { size, align: size };
        let layout = match of.kind {
            TypeKind::Bool => natural(1),
            TypeKind::Numbers(scalar, width) => {
                natural(scalar.size() * usize::from(width).next_power_of_two())
            }
            TypeKind::Pointer(_) if self.out.is_building => natural(8),
            TypeKind::Pointer(_) => natural(self.settings.pointer_bytes),
            TypeKind::Array(element, length) => {
                let Layout { size, align } = self.layout(element)?;
                Layout { size: size.checked_mul(length?)?.checked_next_multiple_of(align)?, align }
            }
            TypeKind::Record(index) => self.records[index].layout?,
            TypeKind::Opaque(_) if self.is_surveying() => natural(4),
            TypeKind::Void | TypeKind::Function(..) | TypeKind::Opaque(_) => return None,
        };
        Some(Layout { align: of.align.map_or(layout.align, |align| align as usize), ..layout })
    }
}
