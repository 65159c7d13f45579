//! Vector literals and swizzles.

use atomlane_core::{Result, Scalar};

use super::value::{Category, Value};
use super::{access, build};
use crate::parse::{Parser, Type, TypeKind};
use crate::token::{Position, Token};
use crate::tree::{Expr, ExprKind};

/// The lanes that a swizzle such as `xy`, `s03` or `odd` picks from a vector of `width`.
fn swizzle(name: &str, width: u8) -> Option<Vec<u8>> {
    let half = width.div_ceil(2);
    let from = |alphabet: &str, letters: &str| {
        let lane = |letter| alphabet.find(letter).map(|at| at as u8).filter(|&at| at < width);
        letters.chars().map(lane).collect::<Option<Vec<_>>>()
    };
    let lanes = match name {
        "lo" => (0..half).collect(),
        "hi" => (half..2 * half).collect(),
        "even" => (0..half).map(|at| 2 * at).collect(),
        "odd" => (0..half).map(|at| 2 * at + 1).collect(),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => from("0123456789abcdef", &digits.to_ascii_lowercase())?,
            None => from("xyzw", name).or_else(|| from("rgba", name))?,
        },
    };
    matches!(lanes.len(), 1 | 2 | 3 | 4 | 8 | 16).then_some(lanes)
}

impl<'a> Parser<'a> {
    /// `(float4)(a, b, c)`: numbers and vectors in a row, or one number for every lane.
    pub fn vector_literal(
        &mut self,
        of: Type<'a>,
        parts: Vec<Value<'a>>,
        at: Position<'a>,
    ) -> Result<Value<'a>> {
        let (scalar, width) = of.numbers().unwrap_or((Scalar::I32, 1));
        let mut converted = Vec::new();
        for part in parts {
            let count = part.of.numbers().map_or(1, |(_, count)| count);
            converted.push(self.convert(part, TypeKind::Numbers(scalar, count).into())?);
        }
        let given: usize = converted.iter().map(|part| usize::from(part.ty.width())).sum();
        if given != 1 && given != usize::from(width) {
            let name = self.describe(&of);
            return Err(at.error(format!("`{name}` has {width} lanes, but was given {given}")));
        }
        let expr = match <[_; 1]>::try_from(converted) {
            Ok([only]) => build::splat(only, width),
            Err(parts) => Expr::new(self.lower(&of, at)?, ExprKind::Compose(parts)),
        };
        Ok(Value::plain(expr, at))
    }

    pub(super) fn swizzled(&mut self, vector: Value<'a>, name: Token<'a>) -> Result<Value<'a>> {
        let (scalar, width) = vector.of.numbers().unwrap_or((Scalar::I32, 1));
        let mut lanes = swizzle(name.text, width).ok_or_else(|| {
            let given = self.describe(&vector.of);
            name.at.error(format!("`{given}` has no component `{}`", name.text))
        })?;
        let (kind, at) = (TypeKind::Numbers(scalar, lanes.len() as u8), vector.at);
        let of = self.qualified(kind.into(), vector.of.qualifiers);
        let whole = match *vector.kind {
            Category::Object(whole) => whole,
            Category::Lanes(whole, outer) => {
                // The upper half of three lanes ends in one that is undefined.
                let inner = |lane: &u8| outer.get(usize::from(*lane)).copied().unwrap_or(u8::MAX);
                lanes = lanes.iter().map(inner).collect();
                whole
            }
            _ => return Ok(Value::plain(build::swizzle(vector.expr()?, &lanes), at)),
        };
        Ok(match lanes[..] {
            [only] if only < whole.ty.width() => {
                Value::object(of, access::part(whole, only.into()), at)
            }
            _ => Value { of, at, kind: Category::Lanes(whole, lanes).into(), known: None },
        })
    }
}
