//! Expressions, which give values and have no effects, and places, which hold values.

use atomlane_core::{Number, Scalar};

use super::{Location, Math, StaticId, Type, VariableId};

/// A value.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    /// Its type, which is never `Void`.
    pub ty: Type,
    /// How it is worked out.
    pub kind: ExprKind,
}

/// The ways to work out a value. Work on vectors is lane by lane unless it says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// One number, exact in the type, or a `Bool` as 0 or 1. It may be infinite or NaN.
    Literal(Number),
    /// Any type with all its bytes zero. For a pointer that is null.
    Zero,
    /// What a place holds, which may be a whole array or record.
    Load(Box<Place>),
    /// A pointer to a place, which is not accessed. An array that decays gives its own address.
    Address(Box<Place>),
    /// A pointer, moved by a number of elements.
    Offset {
        /// It has the result's type.
        pointer: Box<Expr>,
        /// An `int`, `uint`, `long` or `ulong`.
        index: Box<Expr>,
        /// The type whose size is one step.
        element: Type,
    },
    /// The bytes from the second pointer to the first, as a `ptrdiff_t`.
    Distance(Box<Expr>, Box<Expr>),
    /// An operand of the result's type.
    Unary(Unary, Box<Expr>),
    /// Two operands of the result's type. A lone integer has at least 32 bits.
    Binary(Binary, Box<Expr>, Box<Expr>),
    /// `a * b + c` in `float` or `double`, with one rounding or with two.
    MulAdd(Box<[Expr; 3]>),
    /// Two numbers, vectors or pointers of one type. The result is that type's [`Type::truth`].
    Compare(Compare, Box<Expr>, Box<Expr>),
    /// Of two `Bool`s. The second may access memory that is valid only if the first is true.
    And(Box<Expr>, Box<Expr>),
    /// Of two `Bool`s. The second may access memory that is valid only if the first is false.
    Or(Box<Expr>, Box<Expr>),
    /// `[condition, yes, no]`, where the condition is a `Bool` and the others have any one type.
    /// The arm that is not chosen may access memory that is not valid.
    Conditional(Box<[Expr; 3]>),
    /// `[mask, yes, no]`, all vectors of one width. A lane is `yes`'s if the mask's top bit is set.
    Select(Box<[Expr; 3]>),
    /// The same value in another type of the same width: between numbers, from `Bool` to a number,
    /// between a pointer and `size_t`, or between pointers of two spaces.
    Convert {
        /// What is converted.
        value: Box<Expr>,
        /// For a result that is not exact. C's casts go to zero for integers, else to nearest.
        rounding: Rounding,
        /// Whether an integer result is clamped, with 0 for NaN. If not, an integer wraps and a
        /// float that is out of range gives any value.
        saturate: bool,
    },
    /// The bytes of a number or vector as another of the same size, which may differ in width.
    Bitcast(Box<Expr>),
    /// One number in every lane.
    Splat(Box<Expr>),
    /// The lanes of these numbers and vectors, in a row.
    Compose(Vec<Expr>),
    /// These lanes of a vector. One lane gives a number.
    Swizzle(Box<Expr>, Vec<u8>),
    /// A built-in function of numbers.
    Math(Math, Vec<Expr>),
    /// A fact about the work-item or the launch.
    WorkItem(WorkItem),
}

/// Operators with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `-`.
    Negate,
    /// `~`.
    Complement,
    /// `!`, of a `Bool`.
    Not,
}

/// Arithmetic and bitwise operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they are C's")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// An integer division by zero, or one that overflows, gives any value and must not trap.
    Divide,
    /// Of integers, with the sign of the first. It must not trap either.
    Remainder,
    And,
    Or,
    Xor,
    /// The count is taken modulo the bits of a lane.
    ShiftLeft,
    /// The count is taken modulo the bits of a lane. A signed number keeps its sign.
    ShiftRight,
}

/// Comparisons. Only `NotEqual` holds of NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they are C's")]
pub enum Compare {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

/// Which way a value goes that lies between two of the target type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// `_rte`: to the nearest, and on a tie to the even one.
    Nearest,
    /// `_rtz`.
    TowardZero,
    /// `_rtp`.
    Up,
    /// `_rtn`.
    Down,
}

/// The work-item functions. Those with an axis, which is 0, 1 or 2, give a `size_t`; the rest a `uint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after OpenCL's `get_` functions")]
pub enum WorkItem {
    /// It includes the grid's offset.
    GlobalId(u8),
    GlobalSize(u8),
    GlobalOffset(u8),
    LocalId(u8),
    LocalSize(u8),
    GroupId(u8),
    NumGroups(u8),
    WorkDim,
    SubGroupSize,
    MaxSubGroupSize,
    NumSubGroups,
    SubGroupId,
    SubGroupLocalId,
}

/// Somewhere that holds a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The type of what it holds.
    pub ty: Type,
    /// How it is found.
    pub kind: PlaceKind,
    /// Whether each access must really happen. It is then loaded only as the whole of the value of
    /// an assignment to a temporary.
    pub volatile: bool,
    /// Whether it may lie at any byte, as in a packed struct.
    pub packed: bool,
    /// Where the user named it.
    pub at: Location,
}

/// The ways to find a place.
#[derive(Clone, Debug, PartialEq)]
pub enum PlaceKind {
    /// One of the function's own.
    Variable(VariableId),
    /// A `constant` or `local` variable.
    Static(StaticId),
    /// What a pointer leads to. `p[i]` is this of an [`ExprKind::Offset`].
    Deref(Expr),
    /// The numbers from a pointer on, seen as a vector, as `vload4` and `vstore4` see them. They are
    /// aligned only as one number is, and three of them take the room of three.
    Run(Expr),
    /// A record's field, by its index.
    Field(Box<Place>, usize),
    /// An array's element or a vector's lane, by an `int`, `uint`, `long` or `ulong`.
    Element(Box<Place>, Expr),
}

impl Expr {
    /// An expression of this type.
    pub fn new(ty: impl Into<Type>, kind: ExprKind) -> Self {
        Self { ty: ty.into(), kind }
    }

    /// An integer literal. The type must hold the value.
    pub fn integer(scalar: Scalar, value: i128) -> Self {
        Self::new(scalar, ExprKind::Literal(Number::Integer(value)))
    }

    /// `true` or `false`.
    pub fn boolean(value: bool) -> Self {
        Self::new(Type::Bool, ExprKind::Literal(Number::Integer(value.into())))
    }

    /// Its value, if it is a literal.
    pub fn literal(&self) -> Option<Number> {
        match self.kind {
            ExprKind::Literal(number) => Some(number),
            _ => None,
        }
    }

    /// The variable that it reads, if it does nothing else.
    pub fn variable(&self) -> Option<VariableId> {
        match &self.kind {
            ExprKind::Load(place) => place.variable(),
            _ => None,
        }
    }
}

impl Place {
    /// A place that is neither volatile nor packed.
    pub fn new(ty: Type, kind: PlaceKind, at: Location) -> Self {
        Self { ty, kind, volatile: false, packed: false, at }
    }

    /// What it holds.
    pub fn load(self) -> Expr {
        Expr::new(self.ty.clone(), ExprKind::Load(Box::new(self)))
    }

    /// The variable that it is the whole of.
    pub fn variable(&self) -> Option<VariableId> {
        match self.kind {
            PlaceKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    /// The place that it is a field or element of, at any depth, or else itself.
    pub fn root(&self) -> &Self {
        match &self.kind {
            PlaceKind::Field(whole, _) | PlaceKind::Element(whole, _) => whole.root(),
            _ => self,
        }
    }
}

impl Binary {
    /// Its symbol in C.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
        }
    }
}

impl Compare {
    /// Its symbol in C.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessEqual => "<=",
            Self::Greater => ">",
            Self::GreaterEqual => ">=",
        }
    }
}
