//! Each step of a pass on the host, as a loop over a block that vectorises.

use atomlane_core::Numeric;
use atomlane_core::arithmetic::{Binary, Unary};

use crate::elementary::{self, Elementary};

pub trait Functions: Numeric + From<bool> {
    /// What changes nothing when it is added.
    const NOTHING: Self;

    fn map(function: Unary, a: &[Self], out: &mut [Self]);

    /// Division, its remainder, or a power.
    fn zip_own(function: Binary, a: &[Self], b: &[Self], out: &mut [Self]);

    #[inline(always)]
    fn zip(function: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
        let zero = Self::zeroed();
        match function {
            Binary::Add => zip_with(a, b, out, Self::plus),
            Binary::Subtract => zip_with(a, b, out, Self::minus),
            Binary::Multiply => zip_with(a, b, out, Self::times),
            Binary::Min => zip_with(a, b, out, Self::lesser),
            Binary::Max => zip_with(a, b, out, Self::greater),
            Binary::Greater => zip_with(a, b, out, |a, b| Self::from(a > b)),
            Binary::AtLeast => zip_with(a, b, out, |a, b| Self::from(a >= b)),
            Binary::Equal => zip_with(a, b, out, |a, b| Self::from(a == b)),
            Binary::If => zip_with(a, b, out, |a, b| if a != zero { b } else { Self::NOTHING }),
            Binary::Unless => zip_with(a, b, out, |a, b| if a != zero { Self::NOTHING } else { b }),
            Binary::Divide | Binary::Remainder | Binary::Pow => Self::zip_own(function, a, b, out),
        }
    }
}

#[inline(always)]
pub fn map_with<T: Copy, O>(a: &[T], out: &mut [O], function: impl Fn(T) -> O) {
    for (out, &a) in out.iter_mut().zip(a) {
        *out = function(a);
    }
}

#[inline(always)]
fn zip_with<T: Copy>(a: &[T], b: &[T], out: &mut [T], function: impl Fn(T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = function(a, b);
    }
}

/// An `f32` is widened, so its result is rounded once.
#[inline(always)]
fn map_elementary<F: Elementary, T: Numeric + Into<f64>>(_: F, a: &[T], out: &mut [T]) {
    let mut has_unusual = false;
    for (out, &a) in out.iter_mut().zip(a) {
        *out = T::cast(F::usual(a.into()).into());
        has_unusual |= !F::is_usual(a.into());
    }
    if has_unusual {
        for (out, &a) in out.iter_mut().zip(a).filter(|(_, a)| !F::is_usual((**a).into())) {
            *out = T::cast(F::ANY(a.into()).into());
        }
    }
}

macro_rules! floats {
    ($($float:ident),*) => {$(
        impl Functions for $float {
            const NOTHING: Self = -0.0;

            #[inline(always)]
            fn map(function: Unary, a: &[Self], out: &mut [Self]) {
                match function {
                    Unary::Negate => map_with(a, out, |a| -a),
                    Unary::Abs => map_with(a, out, Self::abs),
                    Unary::Sqrt => map_with(a, out, Self::sqrt),
                    Unary::Floor => map_with(a, out, Self::floor),
                    Unary::Heaviside => map_with(a, out, |a| Self::from(a >= 0.0)),
                    Unary::Log2 => map_elementary(elementary::Log2, a, out),
                    Unary::Ln => map_elementary(elementary::Ln, a, out),
                    Unary::Exp => map_elementary(elementary::Exp, a, out),
                    Unary::Tanh => map_elementary(elementary::Tanh, a, out),
                    Unary::Sin => map_elementary(elementary::Sin, a, out),
                    Unary::Cos => map_elementary(elementary::Cos, a, out),
                    Unary::Tan => map_elementary(elementary::Tan, a, out),
                }
            }

            #[inline(always)]
            fn zip_own(function: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                match function {
                    Binary::Divide => zip_with(a, b, out, |a, b| a / b),
                    Binary::Remainder => zip_with(a, b, out, |a, b| a % b),
                    _ => zip_with(a, b, out, Self::powf),
                }
            }
        }
    )*};
}
floats!(f32, f64);

macro_rules! integers {
    ($($integer:ident),*) => {$(
        impl Functions for $integer {
            const NOTHING: Self = 0;

            #[inline(always)]
            fn map(function: Unary, a: &[Self], out: &mut [Self]) {
                match function {
                    Unary::Negate => map_with(a, out, Self::wrapping_neg),
                    Unary::Abs => map_with(a, out, |a| a.abs_diff(0) as Self),
                    Unary::Heaviside => map_with(a, out, |a| Self::from(a.cmp(&0).is_ge())),
                    _ => unreachable!("a plan refuses {function:?} of integers"),
                }
            }

            #[inline(always)]
            fn zip_own(function: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                match function {
                    Binary::Divide => zip_with(a, b, out, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
                    Binary::Remainder => zip_with(a, b, out, |a, b| if b == 0 { a } else { a.wrapping_rem(b) }),
                    _ => unreachable!("a plan refuses {function:?} of integers"),
                }
            }
        }
    )*};
}
integers!(u32, i32, u64, i64);
