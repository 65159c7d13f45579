//! The number types of columns and expressions.

use bytemuck::Pod;

use crate::{Number, Scalar};

/// `u32`, `i32`, `u64`, `i64`, `f32` or `f64`.
pub trait Numeric: Arithmetic {}

/// What the implementations of columns need of a [`Numeric`]. Integers wrap.
pub trait Arithmetic: Pod + PartialOrd + std::fmt::Debug + Send + Sync + Sealed {
    /// Its name at run time.
    const SCALAR: Scalar;

    /// Its exact value.
    fn number(self) -> Number;

    /// Converts as `as` does.
    fn cast(number: Number) -> Self;

    /// The sum.
    fn plus(self, other: Self) -> Self;

    /// The difference.
    fn minus(self, other: Self) -> Self;

    /// The product.
    fn times(self, other: Self) -> Self;

    /// The lesser, where a NaN loses to a number.
    fn lesser(self, other: Self) -> Self;

    /// The greater, where a NaN loses to a number.
    fn greater(self, other: Self) -> Self;

    /// A number whose place in the order is the opposite.
    fn reflected(self) -> Self;

    /// As many bits as it has, which differ for all values and are in their order. NaNs come last.
    fn exact_key(self) -> u64;

    /// The number that has an [`exact_key`](Self::exact_key).
    fn from_key(key: u64) -> Self;

    /// Whether it is a NaN.
    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// As [`exact_key`](Self::exact_key), but the zeros have one key, and every NaN has all bits set.
    #[inline(always)]
    fn key(self) -> u64 {
        match self.is_unordered() {
            true => u64::MAX >> (64 - 8 * size_of::<Self>()),
            false => self.plus(Self::zeroed()).exact_key(),
        }
    }
}

pub trait Sealed {}

macro_rules! numeric {
    ($type:ident $scalar:ident { $($methods:tt)* }) => {
        impl Sealed for $type {}
        impl Numeric for $type {}
        impl Arithmetic for $type {
            const SCALAR: Scalar = Scalar::$scalar;

            #[inline(always)]
            fn number(self) -> Number {
                self.into()
            }

            #[inline(always)]
            fn cast(number: Number) -> Self {
                match number {
                    Number::Integer(whole) => whole as Self,
                    Number::Float(float) => float as Self,
                }
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }

            $($methods)*
        }
    };
}

macro_rules! operators {
    ($($name:ident $function:path),*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            $function(self, other)
        }
    )*};
}

macro_rules! integers {
    ($($type:ident $scalar:ident $bits:ident),*) => {$(
        numeric!($type $scalar {
            operators!(plus Self::wrapping_add, minus Self::wrapping_sub, times Self::wrapping_mul);

            #[inline(always)]
            fn reflected(self) -> Self {
                !self
            }

            #[inline(always)]
            fn exact_key(self) -> u64 {
                (self ^ Self::MIN) as $bits as u64
            }

            #[inline(always)]
            fn from_key(key: u64) -> Self {
                key as Self ^ Self::MIN
            }
        });
    )*};
}
integers!(u32 U32 u32, i32 I32 u32, u64 U64 u64, i64 I64 u64);

macro_rules! floats {
    ($($type:ident $scalar:ident $bits:ident $signed:ident),*) => {$(
        numeric!($type $scalar {
            operators!(plus std::ops::Add::add, minus std::ops::Sub::sub, times std::ops::Mul::mul);

            #[inline(always)]
            fn reflected(self) -> Self {
                -self
            }

            // Counting from minus infinity wraps the negative NaNs round to the top.
            #[inline(always)]
            fn exact_key(self) -> u64 {
                let size = self.abs().to_bits();
                let from_zero = if self.is_sign_negative() { !size } else { size };
                from_zero.wrapping_add(Self::INFINITY.to_bits() + 1) as u64
            }

            #[inline(always)]
            fn from_key(key: u64) -> Self {
                let from_zero = (key as $bits).wrapping_sub(Self::INFINITY.to_bits() + 1) as $signed;
                Self::from_bits((if from_zero < 0 { from_zero ^ $signed::MAX } else { from_zero }) as $bits)
            }
        });
    )*};
}
floats!(f32 F32 u32 i32, f64 F64 u64 i64);

/// Evaluates an expression with a name for the [`Numeric`] that a [`Scalar`] is.
#[doc(hidden)]
#[macro_export]
macro_rules! with_numeric {
    ($scalar:expr, $name:ident => $body:expr) => {
        $crate::with_numeric!($scalar, $name, $body, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($scalar:expr, $name:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $scalar {
            $($crate::Scalar::$variant => {
                type $name = $type;
                $body
            })*
            other => unreachable!("no column is of {other}"),
        }
    };
}
