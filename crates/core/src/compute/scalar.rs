//! The number types of kernels, and conversions between them that never give garbage.

use std::fmt;
use std::str::FromStr;

use half::f16;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A number type that a kernel can declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "named after Rust's types")]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// Its size in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it holds whole numbers only.
    pub const fn is_integer(self) -> bool {
        !matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Its name in OpenCL C.
    pub const fn name(self) -> &'static str {
        match self {
            Self::I8 => "char",
            Self::U8 => "uchar",
            Self::I16 => "short",
            Self::U16 => "ushort",
            Self::I32 => "int",
            Self::U32 => "uint",
            Self::I64 => "long",
            Self::U64 => "ulong",
            Self::F16 => "half",
            Self::F32 => "float",
            Self::F64 => "double",
        }
    }

    /// `number` as this type, in the first [`size`](Self::size) bytes, if it fits.
    ///
    /// An integer fits where it is exact. A float fits an integer type if it is whole and in
    /// range, and a narrower float type if rounding does not make it infinite.
    pub fn encode(self, number: Number) -> Option<[u8; 8]> {
        fn padded<const N: usize>(bytes: [u8; N]) -> [u8; 8] {
            let mut all = [0; 8];
            all[..N].copy_from_slice(&bytes);
            all
        }
        let faithful = |rounded: f64| match number {
            Number::Integer(whole) => rounded.is_finite() && rounded as i128 == whole,
            Number::Float(float) => rounded.is_finite() == float.is_finite(),
        };
        macro_rules! integer {
            ($type:ty) => {
                Some(padded(<$type>::try_from(number.to_integer()?).ok()?.to_ne_bytes()))
            };
        }
        match self {
            Self::I8 => integer!(i8),
            Self::U8 => integer!(u8),
            Self::I16 => integer!(i16),
            Self::U16 => integer!(u16),
            Self::I32 => integer!(i32),
            Self::U32 => integer!(u32),
            Self::I64 => integer!(i64),
            Self::U64 => integer!(u64),
            Self::F16 => {
                let rounded = f16::from_f64(number.to_f64());
                faithful(rounded.into()).then(|| padded(rounded.to_ne_bytes()))
            }
            Self::F32 => {
                let rounded = number.to_f64() as f32;
                faithful(rounded.into()).then(|| padded(rounded.to_ne_bytes()))
            }
            Self::F64 => faithful(number.to_f64()).then(|| number.to_f64().to_ne_bytes()),
        }
    }

    /// The number in `bytes`, which are exactly [`size`](Self::size) long.
    #[doc(hidden)]
    pub fn decode(self, bytes: &[u8]) -> Number {
        use bytemuck::pod_read_unaligned as read;
        match self {
            Self::I8 => read::<i8>(bytes).into(),
            Self::U8 => read::<u8>(bytes).into(),
            Self::I16 => read::<i16>(bytes).into(),
            Self::U16 => read::<u16>(bytes).into(),
            Self::I32 => read::<i32>(bytes).into(),
            Self::U32 => read::<u32>(bytes).into(),
            Self::I64 => read::<i64>(bytes).into(),
            Self::U64 => read::<u64>(bytes).into(),
            Self::F16 => f16::from_bits(read(bytes)).to_f64().into(),
            Self::F32 => read::<f32>(bytes).into(),
            Self::F64 => read::<f64>(bytes).into(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A number of any [`Scalar`] type, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A value of an integer type.
    Integer(i128),
    /// A value of a floating-point type.
    Float(f64),
}

impl Number {
    /// The number with the fewest digits that rounds to `float`: 0.1, not 0.10000000149011612.
    #[doc(hidden)]
    pub fn shortest_of(float: f32) -> Self {
        Self::Float(float.to_string().parse().unwrap_or(float.into()))
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(whole) => whole as f64,
            Self::Float(float) => float,
        }
    }

    fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(whole) => Some(whole),
            Self::Float(float) => (float.fract() == 0.0).then_some(float as i128),
        }
    }
}

macro_rules! number_from {
    ($variant:ident($wide:ty): $($type:ty),*) => {$(
        impl From<$type> for Number {
            fn from(number: $type) -> Self {
                Self::$variant(number as $wide)
            }
        }
    )*};
}
number_from!(Integer(i128): i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);
number_from!(Float(f64): f32, f64);

/// Prints the fewest digits that read back exactly, with an exponent only for extreme sizes.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(whole) => write!(f, "{whole}"),
            Self::Float(float) if float.is_nan() => f.write_str("nan"),
            Self::Float(float) if float == 0.0 || (1e-5..1e16).contains(&float.abs()) => {
                write!(f, "{float}")
            }
            Self::Float(float) => write!(f, "{float:e}"),
        }
    }
}

impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        if let Some(hex) = digits.strip_prefix("0x").or(digits.strip_prefix("0X"))
            && let (false, Ok(size)) = (hex.starts_with('+'), u64::from_str_radix(hex, 16))
        {
            let sign = if text.starts_with('-') { -1 } else { 1 };
            return Ok(Self::Integer(sign * i128::from(size)));
        }
        match text.parse() {
            // An integer would lose the sign of `-0`.
            Ok(whole) if whole != 0 => Ok(Self::Integer(whole)),
            _ => text
                .parse()
                .map(Self::Float)
                .map_err(|_| Error::Invalid(format!("`{text}` is not a number"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(scalar: Scalar, number: impl Into<Number>) -> Option<Number> {
        scalar.encode(number.into()).map(|bytes| scalar.decode(&bytes[..scalar.size()]))
    }

    #[test]
    fn numbers_convert_where_they_fit() {
        assert_eq!(converted(Scalar::U8, 255), Some(255.into()));
        assert_eq!(converted(Scalar::I32, -5.0), Some((-5).into()));
        assert_eq!(converted(Scalar::U64, u64::MAX), Some(u64::MAX.into()));
        assert_eq!(converted(Scalar::F32, 0.1), Some(0.1f32.into()));
        assert_eq!(converted(Scalar::F32, f64::INFINITY), Some(f64::INFINITY.into()));
        assert_eq!(converted(Scalar::F16, 2048), Some(2048.0.into()));
    }

    #[test]
    fn numbers_that_do_not_fit_are_refused() {
        assert_eq!(converted(Scalar::U8, 256), None);
        assert_eq!(converted(Scalar::U32, -1), None);
        assert_eq!(converted(Scalar::I32, 2.5), None);
        assert_eq!(converted(Scalar::I64, f64::NAN), None);
        assert_eq!(converted(Scalar::I64, f64::INFINITY), None);
        assert_eq!(converted(Scalar::U64, 1e300), None);
        assert_eq!(converted(Scalar::F32, 1e39), None);
        assert_eq!(converted(Scalar::F32, (1 << 24) + 1), None);
        assert_eq!(converted(Scalar::F64, u64::MAX), None);
    }

    #[test]
    fn whole_numbers_may_be_hex() {
        let read = |text: &str| text.parse::<Number>().ok();
        assert_eq!(["0xfF", "-0X10"].map(read), [Some(255.into()), Some((-16).into())]);
        assert_eq!(["0x", "0x+1", "0x-1", "0x1.8", "0x10000000000000000"].map(read), [None; 5]);
    }

    #[test]
    fn text_reads_back_exactly() {
        for text in ["0", "-0", "0.1", "1e21", "1e-7", "inf", "-inf", "nan", "18446744073709551615"]
        {
            assert_eq!(text.parse::<Number>().unwrap().to_string(), text);
        }
    }
}
