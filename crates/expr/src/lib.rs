//! Arithmetic on device buffers, fused so that memory is read once.
//!
//! Operators and this crate's functions build an [`Expr`], and [`eval`] computes it.
//!
//! ```
//! # use atomlane_core::{Buffer, Result};
//! use atomlane_expr::{eval, log2, sum};
//!
//! fn entropy(counts: &Buffer<f64>) -> Result<f64> {
//!     let p = counts / sum(counts);
//!     eval(-sum(&p * log2(&p)))?.get(0)
//! }
//! ```
//!
//! A constant stands at every position, and so does a vector of one number. Other vectors that meet
//! must be equally long: [`pad`] and [`cut`] make them so.
//!
//! # Design
//!
//! A tree is cut into *passes*, each a straight list of steps over a few buffers. Only a fold that
//! is used again, a cast, padding, or sheer size ends a pass, so most are one. A pass's *blueprint* is its
//! steps without its buffers, lengths and constants. Source text is made from the blueprint alone, so
//! nothing of a user's can reach it, and the blueprint is the key under which the kernel is kept.
//!
//! The host's processor needs no compiler: it takes a block that fits in cache through one step
//! after another, and each step is a loop that vectorises.
//!
//! Every addition of a sum keeps its rounding error, and their order depends only on the length. So
//! a sum is the same at every run, and devices agree even where its terms cancel.

mod device;
mod elementary;
mod functions;
mod host;
mod pass;
mod plan;
mod source;

pub use atomlane_core::arithmetic::Expr;
use atomlane_core::arithmetic::{Binary, Operation, Unary};
use atomlane_core::{Buffer, Device, Float, Fold, Numeric, Result};

use crate::pass::Ending;

/// Computes an expression on the device of its buffers, where the result stays.
pub fn eval<T: Numeric>(expr: impl Into<Expr<T>>) -> Result<Buffer<T>> {
    eval_as(expr)
}

/// As [`eval`], on a given device. So the expression may be of constants alone, and gives one number.
pub fn eval_on<T: Numeric>(device: &Device, expr: impl Into<Expr<T>>) -> Result<Buffer<T>> {
    plan::evaluate(Some(device), expr.into().root(), Ending::Numbers(T::SCALAR), None)?.cast()
}

/// As [`eval`], with each result converted as by [`cast`].
pub fn eval_as<O: Numeric, T: Numeric>(expr: impl Into<Expr<T>>) -> Result<Buffer<O>> {
    plan::evaluate(None, expr.into().root(), Ending::Numbers(O::SCALAR), None)?.cast()
}

/// As [`eval`], into a buffer that is as long, and that the expression may read. A single number
/// fills it.
pub fn eval_into<T: Numeric>(target: &Buffer<T>, expr: impl Into<Expr<T>>) -> Result<()> {
    let ending = Ending::Numbers(T::SCALAR);
    plan::evaluate(Some(target.device()), expr.into().root(), ending, Some(target)).map(drop)
}

/// As [`eval`], but gives 1 for each number that is not 0, and otherwise 0. It suits comparisons.
pub fn flags<T: Numeric>(expr: impl Into<Expr<T>>) -> Result<Buffer<u32>> {
    plan::evaluate(None, expr.into().root(), Ending::Flags, None)?.cast()
}

/// The sum of all numbers, as a vector of one. A constant counts once.
pub fn sum<T: Numeric>(x: impl Into<Expr<T>>) -> Expr<T> {
    x.into().sum()
}

/// The least number, as a vector of one. A NaN loses to a number, and an empty `x` is an error.
pub fn least<T: Numeric>(x: impl Into<Expr<T>>) -> Expr<T> {
    x.into().apply(Operation::Fold(Fold::Least))
}

/// As [`least`], for the greatest.
pub fn greatest<T: Numeric>(x: impl Into<Expr<T>>) -> Expr<T> {
    x.into().apply(Operation::Fold(Fold::Greatest))
}

/// The mean, as a vector of one. That of no numbers is NaN.
pub fn mean<T: Float>(x: impl Into<Expr<T>>) -> Expr<T> {
    let x = x.into();
    sum(&x) / x.apply::<T>(Operation::Len)
}

/// Each number as another type, as by `as`: a float is cut towards 0 and to the range of an
/// integer, NaN becomes 0, and an integer wraps into another.
pub fn cast<O: Numeric, T: Numeric>(x: impl Into<Expr<T>>) -> Expr<O> {
    x.into().apply(Operation::Cast)
}

/// `a` where the condition is not 0, and `b` elsewhere. A NaN that is not chosen does no harm.
pub fn select<T: Numeric>(
    condition: impl Into<Expr<T>>,
    a: impl Into<Expr<T>>,
    b: impl Into<Expr<T>>,
) -> Expr<T> {
    let condition = condition.into();
    condition.clone().zip(Binary::If, a) + condition.zip(Binary::Unless, b)
}

/// Each number so many times running, which spreads a number for each row over that row.
pub fn repeat<T: Numeric>(x: impl Into<Expr<T>>, each: usize) -> Expr<T> {
    x.into().apply(Operation::Repeat(each))
}

/// All of `x` so many times over, which sets one row beside each of many.
pub fn tile<T: Numeric>(x: impl Into<Expr<T>>, times: usize) -> Expr<T> {
    x.into().apply(Operation::Tile(times))
}

/// The sum, least or greatest of each row of `width` numbers. A last row that is short is an error.
pub fn fold_rows<T: Numeric>(x: impl Into<Expr<T>>, width: usize, fold: Fold) -> Expr<T> {
    x.into().apply(Operation::FoldRows(fold, width))
}

/// The sum of each row.
pub fn row_sums<T: Numeric>(x: impl Into<Expr<T>>, width: usize) -> Expr<T> {
    fold_rows(x, width, Fold::Sum)
}

/// The dot product of each row of `a` with that of `b`.
pub fn row_dots<T: Numeric>(a: impl Into<Expr<T>>, b: impl Into<Expr<T>>, width: usize) -> Expr<T> {
    row_sums(a.into() * b, width)
}

/// The Euclidean length of each row.
pub fn row_norms<T: Float>(x: impl Into<Expr<T>>, width: usize) -> Expr<T> {
    let x = x.into();
    sqrt(row_dots::<T>(&x, &x, width))
}

/// The numbers of `x`, and then `padding` up to a length of `len`. A longer `x` is an error.
pub fn pad<T: Numeric>(x: impl Into<Expr<T>>, len: usize, padding: T) -> Expr<T> {
    x.into().pad(len, padding)
}

/// The first `len` numbers of `x`. A shorter `x` is an error.
pub fn cut<T: Numeric>(x: impl Into<Expr<T>>, len: usize) -> Expr<T> {
    x.into().cut(len)
}

macro_rules! unary {
    ($($(#[$doc:meta])* $bound:ident $name:ident $function:ident)*) => {$(
        $(#[$doc])*
        pub fn $name<T: $bound>(x: impl Into<Expr<T>>) -> Expr<T> {
            x.into().map(Unary::$function)
        }
    )*};
}
unary! {
    /// The logarithm to base 2 of each number.
    Float log2 Log2
    /// *e* to the power of each number.
    Float exp Exp
    /// The sine of each number of radians.
    Float sin Sin
    /// The cosine of each number of radians.
    Float cos Cos
    /// The tangent of each number of radians.
    Float tan Tan
    /// Each number rounded down.
    Float floor Floor
    /// 1 for each number that is at least 0, and otherwise 0.
    Numeric heaviside Heaviside
    /// Each number without its sign. The least signed integer wraps to itself.
    Numeric abs Abs
    /// The square root of each number.
    Float sqrt Sqrt
    /// The natural logarithm of each number.
    Float ln Ln
    /// The hyperbolic tangent of each number.
    Float tanh Tanh
}

macro_rules! binary {
    ($($(#[$doc:meta])* $bound:ident $name:ident $function:ident($first:ident, $second:ident) of $a:ident $b:ident)*) => {$(
        $(#[$doc])*
        pub fn $name<T: $bound>($a: impl Into<Expr<T>>, $b: impl Into<Expr<T>>) -> Expr<T> {
            $first.into().zip(Binary::$function, $second)
        }
    )*};
}
binary! {
    /// The smaller of each pair. A NaN loses to a number.
    Numeric min Min(a, b) of a b
    /// The larger of each pair. A NaN loses to a number.
    Numeric max Max(a, b) of a b
    /// Each `a` to the power of `b`.
    Float pow Pow(a, b) of a b
    /// 1 where `a > b`, and otherwise 0.
    Numeric greater Greater(a, b) of a b
    /// 1 where `a < b`, and otherwise 0.
    Numeric less Greater(b, a) of a b
    /// 1 where `a >= b`, and otherwise 0.
    Numeric at_least AtLeast(a, b) of a b
    /// 1 where `a <= b`, and otherwise 0.
    Numeric at_most AtLeast(b, a) of a b
    /// 1 where `a == b`, and otherwise 0.
    Numeric equal Equal(a, b) of a b
}
