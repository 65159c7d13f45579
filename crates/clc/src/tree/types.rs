//! Types, with OpenCL's layout. Typedefs, enums and qualifiers are gone.

use std::sync::Arc;

use atomlane_core::Scalar;

/// The memory that something lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// A work-item's own. A pointer with no qualifier has this space, even where it leads elsewhere:
    /// it may be OpenCL 2's generic pointer, or lead to a `const` table that became a static.
    Private,
    /// Device memory.
    Global,
    /// Device memory that is only read.
    Constant,
    /// Memory that one group shares.
    Local,
}

/// The type of a value or a place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Only a function's result has it.
    Void,
    /// One byte that holds 0 or 1. It is only converted, tested and moved.
    Bool,
    /// A number, or a vector of 2, 3, 4, 8 or 16. One of 3 takes the room of 4.
    Numbers(Scalar, u8),
    /// An address, of 8 bytes.
    Pointer(Space),
    /// This many elements.
    Array(Arc<Type>, usize),
    /// A struct or union.
    Record(Arc<Record>),
}

/// A struct or union.
#[derive(Debug)]
pub struct Record {
    /// What tells it from the program's other records.
    pub id: usize,
    /// Its tag or typedef. It may be empty.
    pub name: String,
    /// Its fields, in order.
    pub fields: Vec<Field>,
    /// Whether all its fields start at 0.
    pub is_union: bool,
    /// Whether some field may not be aligned as its type asks.
    pub is_packed: bool,
    /// Its size in bytes, with padding.
    pub size: usize,
    /// Its alignment in bytes.
    pub align: usize,
}

/// A member of a [`Record`].
#[derive(Debug)]
pub struct Field {
    /// It is empty for an anonymous struct or union.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its first byte. In a packed record that need not suit its type's alignment.
    pub offset: usize,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Record {}

impl std::hash::Hash for Record {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Numbers(scalar, 1)
    }
}

impl Type {
    /// Its size in bytes, which is also its stride in an array.
    pub fn size(&self) -> usize {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::Numbers(scalar, width) => scalar.size() * usize::from(*width).next_power_of_two(),
            Self::Pointer(_) => 8,
            Self::Array(element, length) => element.size() * length,
            Self::Record(record) => record.size,
        }
    }

    /// Its alignment in bytes.
    pub fn align(&self) -> usize {
        match self {
            Self::Array(element, _) => element.align(),
            Self::Record(record) => record.align,
            _ => self.size().max(1),
        }
    }

    /// The type of its lanes, if it is a number or a vector.
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Numbers(scalar, _) => Some(*scalar),
            _ => None,
        }
    }

    /// Its number of lanes, which is 1 for anything but a vector.
    pub fn width(&self) -> u8 {
        match self {
            Self::Numbers(_, width) => *width,
            _ => 1,
        }
    }

    /// Whether it is an integer or a vector of them.
    pub fn is_integer(&self) -> bool {
        self.scalar().is_some_and(Scalar::is_integer)
    }

    /// Whether it is a signed integer or a vector of them.
    pub fn is_signed(&self) -> bool {
        matches!(self.scalar(), Some(Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64))
    }

    /// Whether it is a floating-point number or a vector of them.
    pub fn is_float(&self) -> bool {
        self.scalar().is_some_and(|scalar| !scalar.is_integer())
    }

    /// As many lanes of another type.
    pub fn with_scalar(&self, scalar: Scalar) -> Self {
        Self::Numbers(scalar, self.width())
    }

    /// What a test of it gives: [`Bool`](Self::Bool), or for a vector signed lanes of the same size
    /// that hold -1 or 0.
    pub fn truth(&self) -> Self {
        match self {
            Self::Numbers(scalar, 2..) => self.with_scalar(match scalar.size() {
                1 => Scalar::I8,
                2 => Scalar::I16,
                4 => Scalar::I32,
                _ => Scalar::I64,
            }),
            _ => Self::Bool,
        }
    }
}
