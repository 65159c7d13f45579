//! The interface description of a kernel: what it takes, in terms that no backend owns.

use std::any::{TypeId, type_name};
use std::borrow::Cow;
use std::fmt;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::{AtomId, Scalar};

/// A kernel's name and parameters. Every launch is checked against it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// The kernel's name.
    pub name: String,
    /// Its parameters, in order.
    pub params: Vec<Param>,
    /// The work-group size that its source demands, as `reqd_work_group_size` does.
    pub group_size: Option<[usize; 3]>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    /// Its name in the source.
    pub name: String,
    /// What it takes.
    pub kind: ParamKind,
}

/// What a parameter takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamKind {
    /// A number, vector or struct, passed by value.
    Value(Element),
    /// A pointer to memory.
    Pointer {
        /// What it points at.
        element: Element,
        /// Where that lives.
        space: AddressSpace,
        /// False for `const` and `constant` pointers.
        writable: bool,
    },
    /// An image, such as `write_only image2d_t`.
    Image {
        /// 1, 2 or 3.
        dimensions: u8,
        /// What the kernel may do with it.
        access: ImageAccess,
    },
    /// A `sampler_t`.
    Sampler,
    /// A pipe, a texture or the like, by its type's name. It is described but cannot be passed.
    Opaque(String),
}

/// What a kernel may do with an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named after OpenCL's qualifiers")]
pub enum ImageAccess {
    #[default]
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressSpace {
    /// Device memory.
    Global,
    /// Device memory that kernels only read.
    Constant,
    /// Scratch memory that one work-group shares.
    Local,
}

/// The way that data moves through a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// A pointer or image that is only read.
    Input,
    /// A pointer or image that may be written, and read too.
    Output,
    /// Anything passed by value.
    Scalar,
}

/// The type of one element of a buffer, or of a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Element {
    /// A number, or a vector of them such as `float4`.
    Numbers {
        /// The type of each number.
        scalar: Scalar,
        /// How many there are: 1, 2, 3, 4, 8 or 16.
        width: u8,
    },
    /// A struct or union. A Rust type fits it if their sizes agree.
    Struct {
        /// Its name.
        name: Cow<'static, str>,
        /// Its size in bytes, padding included.
        size: usize,
        /// Its fields in order, or none if they are not known. Those of a union overlap.
        fields: Box<[Field]>,
    },
    /// The target of `void*` or of a pointer to an incomplete type. Any buffer fits.
    Void,
}

/// One field of a struct or union.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Its name, which is empty for an anonymous struct or union.
    pub name: String,
    /// Its first byte within the struct.
    pub offset: usize,
    /// Its type, or that of its elements if it is an array.
    pub element: Element,
    /// The lengths of an array, the outermost first.
    pub lengths: Vec<usize>,
}

impl Field {
    /// The most fields that describe one struct, counting those of the structs within it.
    /// A struct with more is described by its size alone.
    pub const MOST: usize = 1024;

    /// How many elements it has: 1, unless it is an array.
    pub fn count(&self) -> usize {
        self.lengths.iter().product()
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.count() * self.element.size()
    }
}

impl Param {
    /// The way that data moves through it.
    pub fn direction(&self) -> Direction {
        match self.kind {
            ParamKind::Pointer { writable: true, .. } => Direction::Output,
            ParamKind::Pointer { .. } | ParamKind::Image { access: ImageAccess::ReadOnly, .. } => {
                Direction::Input
            }
            ParamKind::Image { .. } => Direction::Output,
            ParamKind::Value(_) | ParamKind::Sampler | ParamKind::Opaque(_) => Direction::Scalar,
        }
    }

    /// What an error says that it wants: its type, and a struct's fields with their offsets.
    pub fn wanted(&self) -> String {
        match self.element().map_or(&[][..], Element::fields) {
            [] => self.kind.to_string(),
            fields => format!("{} with the fields {}", self.kind, placed(fields)),
        }
    }

    /// The type that it holds or points at.
    pub fn element(&self) -> Option<&Element> {
        match &self.kind {
            ParamKind::Value(element) | ParamKind::Pointer { element, .. } => Some(element),
            ParamKind::Image { .. } | ParamKind::Sampler | ParamKind::Opaque(_) => None,
        }
    }
}

impl Element {
    /// The element that the Rust type `T` stands for. `[f32; 4]` is `float4`, and so on.
    pub fn of<T: Pod>() -> Self {
        fn width<T: 'static, S: 'static>() -> Option<u8> {
            let shapes = [
                TypeId::of::<S>(),
                TypeId::of::<[S; 2]>(),
                TypeId::of::<[S; 4]>(),
                TypeId::of::<[S; 8]>(),
                TypeId::of::<[S; 16]>(),
            ];
            shapes.iter().position(|&shape| shape == TypeId::of::<T>()).map(|at| 1 << at)
        }
        macro_rules! recognise {
            ($($type:ty => $scalar:ident),*) => {$(
                if let Some(width) = width::<T, $type>() {
                    return Self::Numbers { scalar: Scalar::$scalar, width };
                }
            )*};
        }
        recognise!(f32 => F32, f64 => F64, half::f16 => F16, u32 => U32, i32 => I32, u64 => U64);
        recognise!(i64 => I64, u8 => U8, i8 => I8, u16 => U16, i16 => I16, AtomId => U32);
        Self::opaque_struct(type_name::<T>(), size_of::<T>())
    }

    /// A struct whose fields are not known.
    pub fn opaque_struct(name: impl Into<Cow<'static, str>>, size: usize) -> Self {
        Self::Struct { name: name.into(), size, fields: Box::default() }
    }

    /// A struct with these fields, which are left out if they are more than [`Field::MOST`].
    pub fn struct_of(name: impl Into<Cow<'static, str>>, size: usize, fields: Vec<Field>) -> Self {
        fn total(fields: &[Field]) -> usize {
            fields.iter().map(|field| 1 + total(field.element.fields())).sum()
        }
        let fields = if total(&fields) > Field::MOST { Vec::new() } else { fields };
        Self::Struct { name: name.into(), size, fields: fields.into() }
    }

    /// Its fields, if it is a struct and they are known.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Struct { fields, .. } => fields,
            _ => &[],
        }
    }

    /// Its name, with its fields and their offsets, if it has any.
    pub fn with_fields(&self) -> String {
        match self {
            Self::Struct { name, size, fields } if !fields.is_empty() => {
                format!("{name} ({size} bytes: {})", placed(fields))
            }
            _ => self.to_string(),
        }
    }

    /// Its size in bytes. A vector of three takes the room of four, and `void` counts as one byte.
    pub fn size(&self) -> usize {
        match *self {
            Self::Numbers { scalar, width } => {
                scalar.size() * usize::from(width).next_power_of_two()
            }
            Self::Struct { size, .. } => size,
            Self::Void => 1,
        }
    }

    /// The type of its numbers, unless it is a struct or `void`.
    pub fn scalar(&self) -> Option<Scalar> {
        match *self {
            Self::Numbers { scalar, .. } => Some(scalar),
            _ => None,
        }
    }
}

fn placed(fields: &[Field]) -> String {
    let placed: Vec<_> =
        fields.iter().map(|field| format!("{field} at {}", field.offset)).collect();
    placed.join(", ")
}

impl From<Scalar> for Element {
    fn from(scalar: Scalar) -> Self {
        Self::Numbers { scalar, width: 1 }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(Param::to_string).collect();
        write!(f, "{}({})", self.name, params.join(", "))
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl fmt::Display for ParamKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(element) => element.fmt(f),
            Self::Pointer { element, space, writable } => {
                let constness =
                    if *writable || *space == AddressSpace::Constant { "" } else { "const " };
                write!(f, "{space} {constness}{element}*")
            }
            Self::Image { dimensions, access } => {
                let qualifier = match access {
                    ImageAccess::ReadOnly => "",
                    ImageAccess::WriteOnly => "write_only ",
                    ImageAccess::ReadWrite => "read_write ",
                };
                write!(f, "{qualifier}image{dimensions}d_t")
            }
            Self::Sampler => f.write_str("sampler_t"),
            Self::Opaque(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Global => "global",
            Self::Constant => "constant",
            Self::Local => "local",
        })
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "input",
            Self::Output => "output",
            Self::Scalar => "scalar",
        })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbers { scalar, width: 1 } => scalar.fmt(f),
            Self::Numbers { scalar, width } => write!(f, "{scalar}{width}"),
            Self::Struct { name, size, .. } => write!(f, "{name} ({size} bytes)"),
            Self::Void => f.write_str("void"),
        }
    }
}

/// Prints its declaration, such as `float weights[3]`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.element {
            Element::Struct { name, .. } => f.write_str(name),
            other => other.fmt(f),
        }?;
        if !self.name.is_empty() {
            write!(f, " {}", self.name)?;
        }
        self.lengths.iter().try_for_each(|length| write!(f, "[{length}]"))
    }
}
