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
//! A tree is cut into *passes*, each a straight list of steps over a few buffers. Only a sum that
//! is used again, padding, or sheer size ends a pass, so most trees are one. A pass's *shape* is its
//! steps without its buffers, lengths and constants. Source text is made from the shape alone, so
//! nothing of a user's can reach it, and the shape is the key under which the kernel is kept.
//!
//! The host's processor needs no compiler: it takes a block that fits in cache through one step
//! after another, and each step is a loop that vectorises.
//!
//! Every addition of a sum keeps its rounding error, and their order depends only on the length. So
//! a sum is the same at every run, and devices agree even where its terms cancel.

mod device;
mod host;
mod pass;
mod plan;
mod source;

pub use atomlane_core::arithmetic::Expr;
use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{Buffer, Device, Float, Result};

use crate::pass::Ending;

/// Computes an expression on the device of its buffers, where the result stays.
pub fn eval<T: Float>(expr: impl Into<Expr<T>>) -> Result<Buffer<T>> {
    eval_as(expr)
}

/// As [`eval`], on a given device. So the expression may be of constants alone, and gives one number.
pub fn eval_on<T: Float>(device: &Device, expr: impl Into<Expr<T>>) -> Result<Buffer<T>> {
    plan::evaluate(Some(device), &expr.into(), Ending::numbers::<T>())?.cast()
}

/// As [`eval`], with each result rounded or widened to another type.
pub fn eval_as<O: Float, T: Float>(expr: impl Into<Expr<T>>) -> Result<Buffer<O>> {
    plan::evaluate(None, &expr.into(), Ending::numbers::<O>())?.cast()
}

/// As [`eval`], but gives 1 for each number that is not 0, and otherwise 0. It suits comparisons.
pub fn flags<T: Float>(expr: impl Into<Expr<T>>) -> Result<Buffer<u32>> {
    plan::evaluate(None, &expr.into(), Ending::Flags)?.cast()
}

/// The sum of all numbers, as a vector of one. A constant counts once.
pub fn sum<T: Float>(x: impl Into<Expr<T>>) -> Expr<T> {
    x.into().sum()
}

/// The numbers of `x`, and then `padding` up to a length of `len`. A longer `x` is an error.
pub fn pad<T: Float>(x: impl Into<Expr<T>>, len: usize, padding: T) -> Expr<T> {
    x.into().pad(len, padding)
}

/// The first `len` numbers of `x`. A shorter `x` is an error.
pub fn cut<T: Float>(x: impl Into<Expr<T>>, len: usize) -> Expr<T> {
    x.into().cut(len)
}

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident $function:ident)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Float>(x: impl Into<Expr<T>>) -> Expr<T> {
            x.into().map(Unary::$function)
        }
    )*};
}
unary! {
    /// The logarithm to base 2 of each number.
    log2 Log2
    /// *e* to the power of each number.
    exp Exp
    /// The sine of each number of radians.
    sin Sin
    /// The cosine of each number of radians.
    cos Cos
    /// The tangent of each number of radians.
    tan Tan
    /// Each number rounded down.
    floor Floor
    /// 1 for each number that is at least 0, and otherwise 0.
    heaviside Heaviside
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident $function:ident($first:ident, $second:ident) of $a:ident $b:ident)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Float>($a: impl Into<Expr<T>>, $b: impl Into<Expr<T>>) -> Expr<T> {
            $first.into().zip(Binary::$function, $second)
        }
    )*};
}
binary! {
    /// The smaller of each pair. A NaN loses to a number.
    min Min(a, b) of a b
    /// The larger of each pair. A NaN loses to a number.
    max Max(a, b) of a b
    /// Each `a` to the power of `b`.
    pow Pow(a, b) of a b
    /// 1 where `a > b`, and otherwise 0.
    greater Greater(a, b) of a b
    /// 1 where `a < b`, and otherwise 0.
    less Greater(b, a) of a b
    /// 1 where `a >= b`, and otherwise 0.
    at_least AtLeast(a, b) of a b
    /// 1 where `a <= b`, and otherwise 0.
    at_most AtLeast(b, a) of a b
    /// 1 where `a == b`, and otherwise 0.
    equal Equal(a, b) of a b
}
