//! Transcendental functions with no branches or tables, so that a loop over one vectorises.
//!
//! Each reduces its argument to a short interval, and sums a Taylor series there. Rare arguments,
//! such as NaN and those that are huge, are left to the standard library.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

pub trait Elementary {
    /// The function of any argument.
    const ANY: fn(f64) -> f64;

    fn is_usual(x: f64) -> bool;

    /// Its result is of no use unless the argument is usual.
    fn usual(x: f64) -> f64;
}

macro_rules! elementary {
    ($($name:ident $any:ident($x:ident) if $is_usual:expr => $usual:expr;)*) => {$(
        pub struct $name;

        impl Elementary for $name {
            const ANY: fn(f64) -> f64 = f64::$any;

            #[inline(always)]
            fn is_usual($x: f64) -> bool {
                $is_usual
            }

            #[inline(always)]
            fn usual($x: f64) -> f64 {
                $usual
            }
        }
    )*};
}
elementary! {
    Exp exp(x) if x.abs() < 700.0 => exp(x);
    Tanh tanh(x) if !x.is_nan() => tanh(x);
    Ln ln(x) if (f64::MIN_POSITIVE..=f64::MAX).contains(&x) => ln(x);
    Log2 log2(x) if Ln::is_usual(x) => log2(x);
    Sin sin(x) if (x.abs() < 1e5) & (x != 0.0) => sine_and_cosine(x).0;
    Cos cos(x) if x.abs() < 1e5 => sine_and_cosine(x).1;
    Tan tan(x) if Sin::is_usual(x) => tan(x);
}

// Constants in parts, of which all but the last are short enough that their multiples are exact.
const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
const LOG2_E_PARTS: [f64; 2] = [1.442_695_040_721_446_3, 1.675_171_316_488_651_2e-10];
const HALF_PI_PARTS: [f64; 3] =
    [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21];

/// Adding this leaves the nearest whole number in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The reciprocals of the factorials of `first`, `first + step` and so on.
const fn taylor<const N: usize>(first: u64, step: u64) -> [f64; N] {
    let (mut terms, mut factorial, mut factor) = ([0.0; N], 1, 1);
    while factor < first + N as u64 * step {
        factorial *= factor;
        if factor >= first && (factor - first).is_multiple_of(step) {
            terms[((factor - first) / step) as usize] = 1.0 / factorial as f64;
        }
        factor += 1;
    }
    terms
}

/// The even and the odd terms are summed apart, which halves the chain of dependent steps.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, terms: [f64; N]) -> f64 {
    let (pairs, square) = (terms.as_chunks::<2>().0, x * x);
    let [mut even, mut odd] = pairs[N / 2 - 1];
    for pair in pairs[..N / 2 - 1].iter().rev() {
        (even, odd) = (even * square + pair[0], odd * square + pair[1]);
    }
    even + x * odd
}

/// A power of two and two small numbers, such that `exp(x)` is `power * (1 + first + rest)`.
#[inline(always)]
fn exp_parts(x: f64) -> [f64; 3] {
    let rounded = x * LOG2_E + ROUNDER;
    let (high, low) =
        (x - (rounded - ROUNDER) * LN_2_PARTS[0], (rounded - ROUNDER) * LN_2_PARTS[1]);
    let (reduced, power) = (high - low, f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52));
    [power, high, reduced * reduced * polynomial(reduced, const { taylor::<12>(2, 1) }) - low]
}

#[inline(always)]
fn exp(x: f64) -> f64 {
    let [power, first, rest] = exp_parts(x);
    power * sum_of_parts(1.0, first, rest)
}

#[inline(always)]
fn tanh(x: f64) -> f64 {
    // From here on it rounds to 1.
    let [power, first, rest] = exp_parts(2.0 * x.abs().min(20.0));
    let less_one = power * (first + rest) + (power - 1.0);
    (less_one / (less_one + 2.0)).copysign(x)
}

/// An exponent and two small numbers, such that `ln(x)` is `exponent * ln(2) + first + rest`. The
/// first has few digits.
#[inline(always)]
fn ln_parts(x: f64) -> [f64; 3] {
    const ATANH: [f64; 10] = {
        let (mut terms, mut nth) = ([0.0; 10], 0);
        while nth < terms.len() {
            terms[nth] = 2.0 / (2 * nth + 3) as f64;
            nth += 1;
        }
        terms
    };
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let exponent = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + 1023.0);
    let excess = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52)) - 1.0;
    let (ratio, half_square) = (excess / (2.0 + excess), 0.5 * excess * excess);
    let tail = ratio * (half_square + ratio * ratio * polynomial(ratio * ratio, ATANH));
    let first = f64::from_bits((excess - half_square).to_bits() >> 32 << 32);
    [exponent, first, excess - first - half_square + tail]
}

/// `large + small + rest`, without losing the error of the first addition.
#[inline(always)]
fn sum_of_parts(large: f64, small: f64, rest: f64) -> f64 {
    let head = large + small;
    head + (large - head + small + rest)
}

#[inline(always)]
fn ln(x: f64) -> f64 {
    let [exponent, first, rest] = ln_parts(x);
    sum_of_parts(exponent * LN_2_PARTS[0], first, rest + exponent * LN_2_PARTS[1])
}

#[inline(always)]
fn log2(x: f64) -> f64 {
    let ([exponent, first, rest], [high, low]) = (ln_parts(x), LOG2_E_PARTS);
    sum_of_parts(exponent, first * high, (first + rest) * low + rest * high)
}

#[inline(always)]
fn sine_and_cosine(x: f64) -> (f64, f64) {
    let rounded = x * FRAC_2_PI + ROUNDER;
    let (quarters, [high, middle, low]) =
        (rounded.to_bits(), HALF_PI_PARTS.map(|part| (rounded - ROUNDER) * part));
    let near = x - high - middle;
    let reduced = near - low;
    let lost = (x - high - near - middle) + (near - reduced - low);
    let square = reduced * reduced;
    let sine =
        reduced + (lost - reduced * square * polynomial(-square, const { taylor::<8>(3, 2) }));
    let tail = square * square * polynomial(-square, const { taylor::<8>(4, 2) }) - reduced * lost;
    let cosine = sum_of_parts(1.0, -0.5 * square, tail);
    let (sine, cosine) = if quarters & 1 == 0 { (sine, cosine) } else { (cosine, -sine) };
    let turned = |value: f64| f64::from_bits(value.to_bits() ^ (quarters & 2) << 62);
    (turned(sine), turned(cosine))
}

#[inline(always)]
fn tan(x: f64) -> f64 {
    let (sine, cosine) = sine_and_cosine(x);
    sine / cosine
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most units in the last place by which it differs from the standard library's.
    fn error<F: Elementary>(_: F) -> u64 {
        let sizes = (-40_000..40_000).map(|nth| 1.0004f64.powi(nth));
        let others = (1..2000).flat_map(|nth| {
            let nth = f64::from(nth);
            [
                nth * std::f64::consts::FRAC_PI_2,
                1.0 + nth * 1e-9,
                1.4f64.powf(nth),
                0.7f64.powf(nth),
            ]
        });
        let arguments = sizes.chain(others).flat_map(|x| [x, -x]).filter(|&x| F::is_usual(x));
        arguments.map(|x| F::usual(x).to_bits().abs_diff(F::ANY(x).to_bits())).max().unwrap()
    }

    #[test]
    fn functions_are_within_a_few_units_of_the_last_place() {
        let errors = [error(Exp), error(Ln), error(Log2), error(Sin), error(Cos)];
        assert!(errors.iter().all(|&error| error <= 1), "{errors:?}");
        let errors = [error(Tan), error(Tanh)];
        assert!(errors.iter().all(|&error| error <= 4), "{errors:?}");
        assert!((-1022..1024).all(|power| log2(2f64.powi(power)) == f64::from(power)));
    }
}
