//! C's arithmetic: the types that operators give, and their values on constants.

use std::cmp::Ordering;

use atomlane_core::{Number, Scalar};

pub(crate) fn integer(bytes: usize, signed: bool) -> Scalar {
    match (bytes, signed) {
        (1, true) => Scalar::I8,
        (1, false) => Scalar::U8,
        (2, true) => Scalar::I16,
        (2, false) => Scalar::U16,
        (4, true) => Scalar::I32,
        (4, false) => Scalar::U32,
        (_, true) => Scalar::I64,
        (_, false) => Scalar::U64,
    }
}

pub(crate) fn is_signed(scalar: Scalar) -> bool {
    !matches!(scalar, Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64)
}

/// The integer promotion.
pub(crate) fn promoted(scalar: Scalar) -> Scalar {
    if scalar.is_integer() && scalar.size() < 4 { Scalar::I32 } else { scalar }
}

/// The type that the usual arithmetic conversions bring two operands to.
pub(crate) fn common(left: Scalar, right: Scalar) -> Scalar {
    let rank = |scalar: &Scalar| (!scalar.is_integer(), scalar.size(), !is_signed(*scalar));
    std::cmp::max_by_key(promoted(left), promoted(right), rank)
}

/// `value` reduced to the range of an integer type.
pub(crate) fn wrap(value: i128, to: Scalar) -> i128 {
    let spare = 128 - 8 * to.size() as u32;
    let high = value << spare;
    if is_signed(to) { high >> spare } else { (high as u128 >> spare) as i128 }
}

pub(crate) fn is_true(number: Number) -> bool {
    number.to_f64() != 0.0
}

pub(crate) fn convert(number: Number, to: Scalar) -> Number {
    match (number, to) {
        (Number::Integer(whole), Scalar::F32) => (whole as f32).into(),
        (Number::Float(float), Scalar::F32) => (float as f32).into(),
        (_, Scalar::F16) => half::f16::from_f64(number.to_f64()).to_f64().into(),
        (_, Scalar::F64) => number.to_f64().into(),
        (Number::Integer(whole), _) => Number::Integer(wrap(whole, to)),
        (Number::Float(float), _) => Number::Integer(wrap(float as i128, to)),
    }
}

/// `left operator right`, worked out in the type `within`. `None` if C gives it no value.
pub(crate) fn fold(operator: &str, left: Number, right: Number, within: Scalar) -> Option<Number> {
    let (left, right) = (convert(left, within), convert(right, within));
    let order = match (left, right) {
        (Number::Integer(left), Number::Integer(right)) => Some(left.cmp(&right)),
        _ => left.to_f64().partial_cmp(&right.to_f64()),
    };
    let truth = |holds: bool| Some(Number::Integer(holds.into()));
    let result = match (operator, left, right) {
        ("==", ..) => return truth(order.is_some_and(Ordering::is_eq)),
        ("!=", ..) => return truth(order.is_none_or(Ordering::is_ne)),
        ("<", ..) => return truth(order.is_some_and(Ordering::is_lt)),
        (">", ..) => return truth(order.is_some_and(Ordering::is_gt)),
        ("<=", ..) => return truth(order.is_some_and(Ordering::is_le)),
        (">=", ..) => return truth(order.is_some_and(Ordering::is_ge)),
        (_, Number::Integer(left), Number::Integer(right)) => {
            let count = right & (8 * within.size() as i128 - 1);
            Number::Integer(match operator {
                "+" => left + right,
                "-" => left - right,
                "*" => left.wrapping_mul(right),
                "/" => left.checked_div(right)?,
                "%" => left.checked_rem(right)?,
                "&" => left & right,
                "|" => left | right,
                "^" => left ^ right,
                "<<" => left << count,
                ">>" => left >> count,
                _ => return None,
            })
        }
        ("+", ..) => (left.to_f64() + right.to_f64()).into(),
        ("-", ..) => (left.to_f64() - right.to_f64()).into(),
        ("*", ..) => (left.to_f64() * right.to_f64()).into(),
        ("/", ..) => (left.to_f64() / right.to_f64()).into(),
        _ => return None,
    };
    Some(convert(result, within))
}
