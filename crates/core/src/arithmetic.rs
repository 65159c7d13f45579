//! The trees that Rust's operators build from buffers.
//!
//! They are here only because a type's operators must be in the type's own crate. `atomlane-expr`
//! has the other functions, and evaluates them.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{AnyBuffer, Buffer, Float};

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
    operands: SmallVec<[Arc<Node>; 2]>,
}

/// What a [`Node`] does.
#[derive(Debug)]
pub enum Operation {
    /// Reads a buffer.
    Buffer(AnyBuffer),
    /// Gives one number at every position.
    Constant(f64),
    /// Applies a function to each number of its operand.
    Unary(Unary),
    /// Applies a function to each pair from its two operands.
    Binary(Binary),
    /// Adds up its operand.
    Sum,
    /// Lengthens its operand to so many numbers, with this one.
    Pad(usize, f64),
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
}

impl Node {
    /// What it does.
    pub fn operation(&self) -> &Operation {
        &self.operation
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

impl<T: Float> Expr<T> {
    fn new(operation: Operation, operands: impl IntoIterator<Item = Self>) -> Self {
        let operands = operands.into_iter().map(|operand| operand.root).collect();
        Self { root: Arc::new(Node { operation, operands }), element: PhantomData }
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
        Self::new(Operation::Sum, [self])
    }

    /// Its numbers, and then `padding` up to a length of `len`.
    pub fn pad(self, len: usize, padding: T) -> Self {
        Self::new(Operation::Pad(len, padding.into()), [self])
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

impl<T: Float> From<T> for Expr<T> {
    fn from(constant: T) -> Self {
        Self::new(Operation::Constant(constant.into()), [])
    }
}

impl<T: Float> From<&Buffer<T>> for Expr<T> {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::new(Operation::Buffer(AnyBuffer::clone(buffer)), [])
    }
}

impl<T: Float> From<Buffer<T>> for Expr<T> {
    fn from(buffer: Buffer<T>) -> Self {
        Self::from(&buffer)
    }
}

impl<T: Float> From<&Self> for Expr<T> {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

/// Calls `$each` with the four operators.
macro_rules! for_operators {
    ($each:ident!($($arg:tt)*)) => {
        $each!(Add add Add $($arg)*);
        $each!(Sub sub Subtract $($arg)*);
        $each!(Mul mul Multiply $($arg)*);
        $each!(Div div Divide $($arg)*);
    };
}

macro_rules! vector_first {
    ($trait:ident $method:ident $function:ident $vector:ty) => {
        impl<T: Float, R: Into<Expr<T>>> $trait<R> for $vector {
            type Output = Expr<T>;

            fn $method(self, other: R) -> Expr<T> {
                Expr::<T>::from(self).zip(Binary::$function, other)
            }
        }
    };
}

macro_rules! constant_first {
    ($trait:ident $method:ident $function:ident $float:ty: $($vector:ty),*) => {$(
        impl $trait<$vector> for $float {
            type Output = Expr<$float>;

            fn $method(self, other: $vector) -> Expr<$float> {
                Expr::from(self).zip(Binary::$function, other)
            }
        }
    )*};
}

macro_rules! vectors {
    ($($vector:ty),*) => {$(
        for_operators!(vector_first!($vector));

        impl<T: Float> Neg for $vector {
            type Output = Expr<T>;

            fn neg(self) -> Expr<T> {
                Expr::<T>::from(self).map(Unary::Negate)
            }
        }
    )*};
}
vectors!(Expr<T>, &Expr<T>, Buffer<T>, &Buffer<T>);

macro_rules! floats {
    ($($float:ty),*) => {$(
        for_operators!(constant_first!(
            $float: Expr<$float>, &Expr<$float>, Buffer<$float>, &Buffer<$float>
        ));
    )*};
}
floats!(f32, f64);
