//! The trees that Rust's operators build from buffers.
//!
//! They are here only because a type's operators must be in the type's own crate. `atomlane-expr`
//! has the other functions, and evaluates them.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{AnyBuffer, Buffer, Fold, Number, Numeric, Scalar};

/// Arithmetic on buffers and constants that is yet to be done. Clones are cheap.
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated"]
pub struct Expr<T> {
    root: Arc<Node>,
    element: PhantomData<T>,
}

/// One operation of an [`Expr`].
pub struct Node {
    operation: Operation,
    scalar: Scalar,
    operands: SmallVec<[Arc<Node>; 2]>,
}

/// What a [`Node`] does.
#[derive(Debug)]
pub enum Operation {
    /// Reads a buffer.
    Buffer(AnyBuffer),
    /// Gives one number at every position.
    Constant(Number),
    /// Applies a function to each number of its operand.
    Unary(Unary),
    /// Applies a function to each pair from its two operands.
    Binary(Binary),
    /// Makes one number of its operand.
    Fold(Fold),
    /// Makes one number of each row of so many.
    FoldRows(Fold, usize),
    /// Gives the length of its operand at every position.
    Len,
    /// Converts its operand to the node's type.
    Cast,
    /// Gives each number of its operand so many times running.
    Repeat(usize),
    /// Gives all of its operand so many times over.
    Tile(usize),
    /// Lengthens its operand to so many numbers, with this one.
    Pad(usize, Number),
    /// Keeps so many of its operand's first numbers.
    Cut(usize),
}

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Unary {
    Negate,
    Log2,
    Exp,
    Sin,
    Cos,
    Tan,
    Floor,
    Heaviside,
    Abs,
    Sqrt,
    Ln,
    Tanh,
}

/// A function of two numbers. A comparison gives 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Pow,
    Greater,
    AtLeast,
    Equal,
    Remainder,
    /// The second where the first is not 0, and elsewhere -0, whose addition changes nothing.
    If,
    /// The same where the first is 0.
    Unless,
}

impl Node {
    /// What it does.
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// The type of its numbers.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// What it does that to.
    pub fn operands(&self) -> &[Arc<Self>] {
        &self.operands
    }
}

/// A loop can build a tree of any depth, which recursion could not drop.
impl Drop for Node {
    fn drop(&mut self) {
        while let Some(operand) = self.operands.pop() {
            if let Some(mut last_use) = Arc::into_inner(operand) {
                self.operands.append(&mut last_use.operands);
            }
        }
    }
}

impl<T: Numeric> Expr<T> {
    fn new(operation: Operation, operands: impl IntoIterator<Item = Self>) -> Self {
        let operands = operands.into_iter().map(|operand| operand.root).collect();
        Self {
            root: Arc::new(Node { operation, scalar: T::SCALAR, operands }),
            element: PhantomData,
        }
    }

    /// Applies a function to each of its numbers.
    pub fn map(self, function: Unary) -> Self {
        Self::new(Operation::Unary(function), [self])
    }

    /// Applies a function to each of its numbers and the other's.
    pub fn zip(self, function: Binary, other: impl Into<Self>) -> Self {
        Self::new(Operation::Binary(function), [self, other.into()])
    }

    /// The sum of its numbers, as a vector of one.
    pub fn sum(self) -> Self {
        self.apply(Operation::Fold(Fold::Sum))
    }

    /// An operation of one operand, whose result is of any type.
    #[doc(hidden)]
    pub fn apply<O: Numeric>(self, operation: Operation) -> Expr<O> {
        assert!(O::SCALAR == T::SCALAR || matches!(operation, Operation::Cast));
        assert!(!matches!(operation, Operation::Buffer(_) | Operation::Binary(_)));
        Expr::new(operation, [Expr { root: self.root, element: PhantomData }])
    }

    /// Its numbers, and then `padding` up to a length of `len`.
    pub fn pad(self, len: usize, padding: T) -> Self {
        Self::new(Operation::Pad(len, padding.number()), [self])
    }

    /// Its first `len` numbers.
    pub fn cut(self, len: usize) -> Self {
        Self::new(Operation::Cut(len), [self])
    }

    /// Its last operation.
    pub fn root(&self) -> &Node {
        &self.root
    }
}

impl<T> std::fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Expr").field(&self.root.operation).finish_non_exhaustive()
    }
}

impl<T: Numeric> From<T> for Expr<T> {
    fn from(constant: T) -> Self {
        Self::new(Operation::Constant(constant.number()), [])
    }
}

impl<T: Numeric> From<&Buffer<T>> for Expr<T> {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::new(Operation::Buffer(AnyBuffer::clone(buffer)), [])
    }
}

impl<T: Numeric> From<Buffer<T>> for Expr<T> {
    fn from(buffer: Buffer<T>) -> Self {
        Self::from(&buffer)
    }
}

impl<T: Numeric> From<&Self> for Expr<T> {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

/// Calls `$each` with each operator.
macro_rules! for_operators {
    ($each:ident!($($arg:tt)*)) => {
        $each!(Add add Add $($arg)*);
        $each!(Sub sub Subtract $($arg)*);
        $each!(Mul mul Multiply $($arg)*);
        $each!(Div div Divide $($arg)*);
        $each!(Rem rem Remainder $($arg)*);
    };
}

macro_rules! vector_first {
    ($trait:ident $method:ident $function:ident $vector:ty) => {
        impl<T: Numeric, R: Into<Expr<T>>> $trait<R> for $vector {
            type Output = Expr<T>;

            fn $method(self, other: R) -> Expr<T> {
                Expr::<T>::from(self).zip(Binary::$function, other)
            }
        }
    };
}

macro_rules! constant_first {
    ($trait:ident $method:ident $function:ident $number:ty: $($vector:ty),*) => {$(
        impl $trait<$vector> for $number {
            type Output = Expr<$number>;

            fn $method(self, other: $vector) -> Expr<$number> {
                Expr::from(self).zip(Binary::$function, other)
            }
        }
    )*};
}

macro_rules! vectors {
    ($($vector:ty),*) => {$(
        for_operators!(vector_first!($vector));

        impl<T: Numeric> Neg for $vector {
            type Output = Expr<T>;

            fn neg(self) -> Expr<T> {
                Expr::<T>::from(self).map(Unary::Negate)
            }
        }
    )*};
}
vectors!(Expr<T>, &Expr<T>, Buffer<T>, &Buffer<T>);

macro_rules! numbers {
    ($($number:ty),*) => {$(
        for_operators!(constant_first!(
            $number: Expr<$number>, &Expr<$number>, Buffer<$number>, &Buffer<$number>
        ));
    )*};
}
numbers!(u32, i32, u64, i64, f32, f64);
