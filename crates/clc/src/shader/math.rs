//! The built-in functions of numbers. A shader's own serve only where they are exact, or where the
//! kernel asks for `native_`; the rest are the library's.

use std::f64::consts::{LOG2_10, LOG10_2};

use atomlane_core::{Result, Scalar};
use naga::MathFunction as Native;

use super::builder::{Kind, Lane, word};
use super::lowering::{Lowering, Value, is_signed};
use crate::tree::{Binary, Expr, Math, Type};

impl Lowering<'_> {
    pub fn math(&mut self, function: Math, args: &[Expr], ty: &Type) -> Result<Value> {
        use Math::*;
        let (b, scalar) = (self.b, args[0].ty.scalar().unwrap_or(Scalar::F32));
        let operands: Vec<_> = args.iter().collect();
        match function {
            Dot | Cross | Length | Normalize | FastLength | FastNormalize => {
                let (x, y) =
                    (self.value(&args[0])?, args.get(1).map(|y| self.value(y)).transpose()?);
                self.geometric(function, scalar, &x.lanes, &y.unwrap_or_default().lanes)
                    .map(Value::from)
            }
            Any | All => {
                let tops =
                    self.lanewise(&operands, |this, x| Ok(this.is_top_set(x[0], &args[0].ty)))?;
                let join = |x, y| if function == Any { b.either(x, y) } else { b.both(x, y) };
                Ok(tops.lanes.into_iter().fold(Lane::truth(function == All), join).into())
            }
            Isfinite | Isinf | Isnan | Isnormal | Signbit => self.lanewise(&operands, |this, x| {
                let holds = b.is_nonzero(this.library_call(scalar, function.name(), x)?);
                Ok(this.truth(holds, ty))
            }),
            _ => self.lanewise(&operands, |this, x| this.of_numbers(function, scalar, x)),
        }
    }

    fn of_numbers(&mut self, function: Math, scalar: Scalar, x: &[Lane]) -> Result<Lane> {
        use Math::*;
        let (b, signed) = (self.b, is_signed(scalar));
        let native = |fun, x: &[Lane]| b.math(fun, false, x);
        let times = |x: Lane, factor| b.float(Binary::Multiply, x, Lane::float(Kind::F32, factor));
        Ok(match function {
            Fabs => native(Native::Abs, x),
            Floor => native(Native::Floor, x),
            Ceil => native(Native::Ceil, x),
            Trunc => native(Native::Trunc, x),
            Rint => native(Native::Round, x),
            Sqrt if !self.refines(x[0]) => b.hidden(native(Native::Sqrt, x)),
            Fma if self.features.has_fma => b.fused(x[0], x[1], x[2]),
            Min | Max => b.extreme(function == Max, signed, x[0], x[1]),
            Clamp => b.extreme(false, signed, b.extreme(true, signed, x[0], x[1]), x[2]),
            Fmin | Fmax => {
                let mut is_nan =
                    |x| self.library_call(scalar, "isnan", &[x]).map(|is| b.is_nonzero(is));
                let extreme = b.extreme(function == Fmax, false, x[0], x[1]);
                b.select(is_nan(x[0])?, x[1], b.select(is_nan(x[1])?, x[0], extreme))
            }
            NativeSin => native(Native::Sin, x),
            NativeCos => native(Native::Cos, x),
            NativeTan => native(Native::Tan, x),
            NativeExp => native(Native::Exp, x),
            NativeExp2 => native(Native::Exp2, x),
            NativeExp10 => native(Native::Exp2, &[times(x[0], LOG2_10)]),
            NativeLog => native(Native::Log, x),
            NativeLog2 => native(Native::Log2, x),
            NativeLog10 => times(native(Native::Log2, x), LOG10_2),
            NativePowr => native(Native::Pow, x),
            NativeSqrt => native(Native::Sqrt, x),
            NativeRsqrt => native(Native::InverseSqrt, x),
            NativeDivide => b.float(Binary::Divide, x[0], x[1]),
            NativeRecip => b.float(Binary::Divide, Lane::float(Kind::F32, 1.0), x[0]),
            Popcount | Clz => self.count_bits(function, scalar, x[0]),
            _ => self.library_call(scalar, function.name(), x)?,
        })
    }

    /// Shaders count the bits of words only.
    fn count_bits(&self, function: Math, scalar: Scalar, x: Lane) -> Lane {
        let (b, bits) = (self.b, 8 * scalar.size() as u32);
        let fun =
            if function == Math::Clz { Native::CountLeadingZeros } else { Native::CountOneBits };
        let words = b.words_of(b.extend(x, bits, false));
        let counts: Vec<_> = words.iter().map(|&word| b.math(fun, false, &[word])).collect();
        let count = match (function, &counts[..]) {
            (Math::Clz, &[low, high]) => {
                b.select(b.is_nonzero(words[1]), high, b.add(low, word(32)))
            }
            (Math::Clz, _) => b.subtract(counts[0], word(32 - bits)),
            _ => counts.iter().fold(word(0), |sum, &count| b.add(sum, count)),
        };
        b.resize(count, false, x.kind())
    }

    fn geometric(
        &mut self,
        function: Math,
        scalar: Scalar,
        x: &[Lane],
        y: &[Lane],
    ) -> Result<Vec<Lane>> {
        let (b, zero) = (self.b, x[0].like(0));
        let product = |x, y| b.float(Binary::Multiply, x, y);
        let dot = |y: &[Lane]| {
            let products = x.iter().zip(y).map(|(&x, &y)| product(x, y));
            products.reduce(|sum, next| b.float(Binary::Add, sum, next)).unwrap_or(zero)
        };
        let four: Vec<_> = x.iter().copied().chain([zero; 3]).take(4).collect();
        match function {
            Math::Dot => Ok(vec![dot(y)]),
            Math::Cross => {
                let minor = |i: usize, j| {
                    b.float(Binary::Subtract, product(x[i], y[j]), product(x[j], y[i]))
                };
                Ok([minor(1, 2), minor(2, 0), minor(0, 1), zero][..x.len()].into())
            }
            Math::FastLength => Ok(vec![b.math(Native::Sqrt, false, &[dot(x)])]),
            Math::Length => Ok(vec![self.library_call(scalar, "length", &four)?]),
            _ => {
                let lanes = x.iter().map(|&lane| [&[lane], &four[..]].concat());
                lanes.map(|args| self.library_call(scalar, "normalize", &args)).collect()
            }
        }
    }
}
