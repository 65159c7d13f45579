//! Conversions, with their rounding and saturation.

use atomlane_core::{Result, Scalar};
use naga::{Expression, MathFunction, ScalarKind};

use super::builder::{Kind, Lane, word};
use super::lowering::{Lowering, Value, is_signed, kind_of};
use crate::tree::{Compare, Expr, Rounding, Type};

/// The least and the greatest value of an integer type.
pub fn range(scalar: Scalar) -> (i128, i128) {
    let bits = 8 * scalar.size() - usize::from(is_signed(scalar));
    (if is_signed(scalar) { -1 << bits } else { 0 }, (1 << bits) - 1)
}

impl Lowering<'_> {
    pub fn conversion(
        &mut self,
        operand: &Expr,
        to: &Type,
        rounding: Rounding,
        saturate: bool,
    ) -> Result<Value> {
        let (b, from) = (self.b, &operand.ty);
        match (from, to) {
            (Type::Pointer(_), Type::Pointer(_)) | (Type::Bool, Type::Bool) => self.value(operand),
            (Type::Pointer(_), Type::Bool) => {
                Ok(b.is_nonzero(self.value(operand)?.lanes[1]).into())
            }
            (Type::Pointer(_), _) => {
                let words = self.value(operand).map(|pointer| self.encode(from, pointer))?;
                Ok(self.decode(to, words))
            }
            (_, Type::Pointer(_)) => match b.words_of(self.lane(operand)?) {
                words if words.len() == 2 => Ok(self.decode(to, words)),
                _ => Err(self.lacking("64-bit integers, so an integer cannot become a pointer")),
            },
            (_, Type::Bool) => self.lanewise(&[operand], |_, x| Ok(b.is_nonzero(x[0]))),
            _ => self.lanewise(&[operand], |this, x| {
                let to = to.scalar().unwrap_or(Scalar::U32);
                match from.scalar() {
                    Some(from) => this.convert(x[0], from, to, rounding, saturate),
                    None => this.convert(b.words_of(x[0])[0], Scalar::U8, to, rounding, false),
                }
            }),
        }
    }

    fn convert(
        &mut self,
        x: Lane,
        from: Scalar,
        to: Scalar,
        rounding: Rounding,
        saturate: bool,
    ) -> Result<Lane> {
        match (from, to) {
            _ if from == to => Ok(x),
            (Scalar::F16, _) => {
                let float = self.library_call(Scalar::F32, "from_half_bits", &[x])?;
                self.convert(float, Scalar::F32, to, rounding, saturate)
            }
            (_, Scalar::F16) => {
                // A float holds every integer that does not overflow a half.
                let wide = if from == Scalar::F64 { from } else { Scalar::F32 };
                let float = self.convert(x, from, wide, Rounding::Nearest, false)?;
                let mode = match rounding {
                    Rounding::Nearest => 0,
                    Rounding::TowardZero => 1,
                    Rounding::Up => 2,
                    Rounding::Down => 3,
                };
                self.library_call(wide, "half_bits", &[float, word(mode)])
            }
            _ if !to.is_integer() => self.float_from(x, from, to, rounding),
            _ if from.is_integer() => Ok(self.integer_from_integer(x, from, to, saturate)),
            _ => self.integer_from_float(x, from, to, rounding, saturate),
        }
    }

    fn integer_from_integer(&self, mut x: Lane, from: Scalar, to: Scalar, saturate: bool) -> Lane {
        let (b, ((own_least, own_most), (least, most))) = (self.b, (range(from), range(to)));
        if saturate && own_least < least {
            x = b.extreme(true, is_signed(from), x, x.like(least as u64));
        }
        if saturate && own_most > most {
            x = b.extreme(false, is_signed(from), x, x.like(most as u64));
        }
        let resized = b.resize(x, is_signed(from), kind_of(to));
        if least <= own_least && own_most <= most { resized } else { self.wrap(resized, to) }
    }

    fn integer_from_float(
        &mut self,
        x: Lane,
        from: Scalar,
        to: Scalar,
        rounding: Rounding,
        saturate: bool,
    ) -> Result<Lane> {
        let (b, kind) = (self.b, kind_of(to));
        if to.size() < 4 {
            let int = self.integer_from_float(x, from, Scalar::I32, rounding, saturate)?;
            return Ok(self.integer_from_integer(int, Scalar::I32, to, saturate));
        }
        let whole = match rounding {
            Rounding::TowardZero => x,
            Rounding::Nearest => b.math(MathFunction::Round, false, &[x]),
            Rounding::Up => b.math(MathFunction::Ceil, false, &[x]),
            Rounding::Down => b.math(MathFunction::Floor, false, &[x]),
        };
        let (least, most) = range(to);
        if let Some(value) = whole.known_float() {
            return Ok(Lane::of(kind, (value as i128).clamp(least, most) as u64));
        }
        let sign = if is_signed(to) { ScalarKind::Sint } else { ScalarKind::Uint };
        let target = naga::Scalar { kind: sign, ..kind.scalar() };
        // naga clamps the float. Compilers would turn a way there and back into `trunc`, which can be -0.
        let cast = Expression::As { expr: b.node(whole), target };
        let int = b.hidden(b.result(kind, cast, is_signed(to)));
        if !saturate {
            return Ok(int);
        }
        let past = Lane::float(x.kind(), (most + 1) as f64);
        let int = b.select(
            b.compare(Compare::GreaterEqual, false, whole, past),
            int.like(most as u64),
            int,
        );
        Ok(b.select(b.is_nonzero(self.library_call(from, "isnan", &[x])?), int.like(0), int))
    }

    fn float_from(
        &mut self,
        x: Lane,
        from: Scalar,
        to: Scalar,
        rounding: Rounding,
    ) -> Result<Lane> {
        let (b, kind) = (self.b, kind_of(to));
        let cast =
            |x: Lane, kind: Kind, is_signed| match (x.known_float(), x.known_integer(is_signed)) {
                (Some(value), _) => Lane::float(kind, value),
                (_, Some(value)) if kind == Kind::F32 => Lane::float(kind, (value as f32).into()),
                (_, Some(value)) => Lane::float(kind, value as f64),
                _ => b.lane(
                    kind,
                    Expression::As { expr: b.operand(x, is_signed), target: kind.scalar() },
                ),
            };
        let nearest = cast(x, kind, is_signed(from));
        if from.size() < to.size() {
            return Ok(nearest);
        }
        let nearest = if x.known().is_some() { nearest } else { b.hidden(nearest) };
        if rounding == Rounding::Nearest {
            return Ok(nearest);
        }
        let (back, is_past_range) = if from.is_integer() {
            let past = Lane::float(kind, (range(from).1 + 1) as f64);
            let back = self.integer_from_float(nearest, to, from, Rounding::TowardZero, true)?;
            (back, b.compare(Compare::GreaterEqual, false, nearest, past))
        } else {
            (cast(nearest, x.kind(), false), Lane::truth(false))
        };
        let is_high =
            b.either(is_past_range, b.compare(Compare::Greater, is_signed(from), back, x));
        let is_low = b.compare(Compare::Less, is_signed(from), back, x);
        let is_negative = b.is_nonzero(self.library_call(to, "signbit", &[nearest])?);
        let (is_wrong, is_further) = match rounding {
            Rounding::Up => (is_low, b.not(is_negative)),
            Rounding::Down => (is_high, is_negative),
            _ => (b.select(is_negative, is_low, is_high), Lane::truth(false)),
        };
        let neighbour =
            self.library_call(to, "neighbour", &[nearest, b.words_of(is_further)[0]])?;
        Ok(b.select(is_wrong, neighbour, nearest))
    }
}
