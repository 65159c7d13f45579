//! The types and values of number and character literals.

use atomlane_core::{Number, Result, Scalar};

use super::constant::{integer, wrap};
use crate::token::{Token, unquote};

/// A number literal, where `int` has `int_bytes`.
pub(super) fn number(token: &Token, int_bytes: usize) -> Result<(Scalar, Number)> {
    let text = token.text.to_ascii_lowercase();
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, &*text),
    };
    let read = if digits.contains(['.', if radix == 16 { 'p' } else { 'e' }]) {
        float(digits, radix)
    } else {
        whole(digits, if radix == 10 && digits.starts_with('0') { 8 } else { radix }, int_bytes)
    };
    read.ok_or_else(|| {
        token.at.error(format!("`{}` is not a number that OpenCL C has", token.text))
    })
}

fn whole(text: &str, radix: u32, int_bytes: usize) -> Option<(Scalar, Number)> {
    let digits = text.trim_end_matches(['u', 'l']);
    let (least_bytes, unsigned) = match &text[digits.len()..] {
        "" => (int_bytes, false),
        "u" => (int_bytes, true),
        "l" | "ll" => (8, false),
        "ul" | "lu" | "ull" | "llu" => (8, true),
        _ => return None,
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let may_be =
        |bytes, signed| if signed { !unsigned } else { unsigned || radix != 10 || bytes == 8 };
    let scalar = [(4, true), (4, false), (8, true), (8, false)]
        .into_iter()
        .filter(|&(bytes, signed)| bytes >= least_bytes && may_be(bytes, signed))
        .map(|(bytes, signed)| integer(bytes, signed))
        .find(|&scalar| wrap(value, scalar) == value)?;
    Some((scalar, Number::Integer(value)))
}

fn float(text: &str, radix: u32) -> Option<(Scalar, Number)> {
    let (scalar, digits) = match (text.strip_suffix('f'), text.strip_suffix('h')) {
        (Some(digits), _) => (Scalar::F32, digits),
        (_, Some(digits)) => (Scalar::F16, digits),
        _ => (Scalar::F64, text),
    };
    if radix == 10 {
        // Going by way of `f64` would round twice.
        let value = match scalar {
            Scalar::F32 => digits.parse::<f32>().ok()?.into(),
            _ => digits.parse::<f64>().ok()?.into(),
        };
        return Some((scalar, value));
    }
    let (mantissa, exponent) = digits.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut bits = 0_u128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        // Digits past what any type holds matter only for whether they are zero.
        if bits >> 120 == 0 {
            bits = bits << 4 | digit;
        } else {
            (bits, exponent) = (bits | u128::from(digit != 0), exponent + 4);
        }
    }
    let rounded = if scalar == Scalar::F32 { f64::from(bits as f32) } else { bits as f64 };
    // In two steps, since one power of two may not reach from the mantissa to the result.
    let exponent = exponent.clamp(-1500, 1500) as i32;
    let value = rounded * 2_f64.powi(exponent / 3 * 2) * 2_f64.powi(exponent - exponent / 3 * 2);
    (mantissa.len() > usize::from(mantissa.contains('.'))).then_some((scalar, value.into()))
}

pub(super) fn character(token: &Token) -> Result<i128> {
    Ok(match unquote(token.text)[..] {
        [] => return Err(token.at.error("a character literal cannot be empty")),
        [only] => wrap(only.into(), Scalar::I8),
        ref several => {
            several.iter().fold(0, |value, &byte| wrap(value << 8 | i128::from(byte), Scalar::I32))
        }
    })
}
