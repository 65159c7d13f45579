//! Vector literals, swizzles, and work that is done lane by lane.

use atomlane_core::{Result, Scalar};

use super::value::{Category, Value, spell, spell_scalar};
use crate::parse::{Parser, Shape, Type};
use crate::token::{Position, Token};

/// A helper's parameters `a0`, `a1` and so on, one for each of `values`.
pub(super) fn params(values: &[Value]) -> Vec<String> {
    values
        .iter()
        .enumerate()
        .map(|(index, value)| format!("{} a{index}", spell(&value.of)))
        .collect()
}

pub(super) fn codes(values: &[Value]) -> String {
    values.iter().map(|value| &*value.code).collect::<Vec<_>>().join(", ")
}

/// One lane of a helper's parameter. A number is the same in every lane.
pub(super) fn lane(index: usize, of: &Type, lane: u8) -> String {
    match of.target() {
        Some(target) if target.is_vector() => format!("(a{index}->e + {lane})"),
        _ if of.is_vector() => format!("a{index}.e[{lane}]"),
        _ => format!("a{index}"),
    }
}

/// The statement that returns a number or vector of type `of` with these lanes.
fn returning(of: &Type, lanes: impl Iterator<Item = String>) -> String {
    let scalar = of.numbers().map_or("void", |(scalar, _)| spell_scalar(scalar));
    let lanes = lanes.map(|lane| format!("({scalar})({lane})")).collect::<Vec<_>>().join(", ");
    if of.is_vector() { format!("return {{{{{lanes}}}}};") } else { format!("return {lanes};") }
}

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
    /// Defines a helper that gives `each` lane of `result`, and returns its name.
    pub(super) fn lanewise_helper(
        &mut self,
        result: &Type,
        name: &str,
        operands: &[Value],
        each: impl Fn(&[String], u8) -> String,
    ) -> String {
        let lanes = (0..result.numbers().map_or(1, |(_, width)| width)).map(|at| {
            let operands = operands.iter().enumerate();
            each(&operands.map(|(index, value)| lane(index, &value.of, at)).collect::<Vec<_>>(), at)
        });
        self.helper(result, name, &params(operands), &returning(result, lanes))
    }

    /// The number or vector whose every lane is `each` of the operands' lanes and the lane's index.
    pub(super) fn lanewise(
        &mut self,
        result: Type<'a>,
        operands: &[Value<'a>],
        each: impl Fn(&[String], u8) -> String,
    ) -> Value<'a> {
        let name = self.lanewise_helper(&result, "", operands, each);
        Value::new(result, format!("{name}({})", codes(operands)), operands[0].at)
    }

    pub(super) fn splat(&mut self, number: Value<'a>, to: Type<'a>) -> Result<Value<'a>> {
        // `true` sets every bit of a lane.
        let sign = if matches!(number.of.shape, Shape::Bool) { "-" } else { "" };
        let number = self.cast(number, to.numbers().map_or(to, |(scalar, _)| scalar.into()))?;
        Ok(self.lanewise(to, &[number], |lanes, _| format!("{sign}{}", lanes[0])))
    }

    /// `(float4)(a, b, c)`: numbers and vectors in a row, or one number for every lane.
    pub fn vector_literal(
        &mut self,
        of: Type<'a>,
        parts: Vec<Value<'a>>,
        at: Position<'a>,
    ) -> Result<Value<'a>> {
        let (scalar, width) = of.numbers().unwrap_or((Scalar::I32, 1));
        let (mut lanes, mut converted) = (Vec::new(), Vec::new());
        for (index, part) in parts.into_iter().enumerate() {
            let count = part.of.numbers().map_or(1, |(_, count)| count);
            let part = self.convert(part, Shape::Numbers(scalar, count).into())?;
            lanes.extend((0..count).map(|at| lane(index, &part.of, at)));
            converted.push(part);
        }
        if lanes.len() != 1 && lanes.len() != usize::from(width) {
            let (name, given) = (self.describe(&of), lanes.len());
            return Err(at.error(format!("`{name}` has {width} lanes, but was given {given}")));
        }
        let value =
            self.lanewise(of, &converted, |_, at| lanes[usize::from(at) % lanes.len()].clone());
        self.read(Value { at, ..value })
    }

    pub(super) fn swizzled(&mut self, vector: Value<'a>, name: Token<'a>) -> Result<Value<'a>> {
        let (scalar, width) = vector.of.numbers().unwrap_or((Scalar::I32, 1));
        let mut lanes = swizzle(name.text, width).ok_or_else(|| {
            name.at.error(format!(
                "`{}` has no component `{}`",
                self.describe(&vector.of),
                name.text
            ))
        })?;
        let vector = match vector.kind {
            Category::Lanes(whole, outer) => {
                // The upper half of three lanes ends in one that is undefined.
                lanes.iter_mut().for_each(|at| *at = outer[usize::from(*at) % outer.len()]);
                *whole
            }
            _ => vector,
        };
        let of =
            self.qualified(Shape::Numbers(scalar, lanes.len() as u8).into(), vector.of.qualifiers);
        if let [only] = lanes[..] {
            return Ok(vector.part(of, &format!(".e[{only}]")));
        }
        let at = vector.at;
        Ok(Value { kind: Category::Lanes(Box::new(vector), lanes), ..Value::new(of, "", at) })
    }

    pub(super) fn gather(&mut self, vector: Value<'a>, lanes: &[u8], of: Type<'a>) -> Value<'a> {
        let pick = |_: &[String], at: u8| format!("a0.e[{}]", lanes[usize::from(at)]);
        self.lanewise(of.shape.into(), &[vector], pick)
    }
}
