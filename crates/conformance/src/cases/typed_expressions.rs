//! Expressions of integers, of mixed types and of rows.

use atomlane_core::{Fold, Result};
use atomlane_expr::{
    abs, cast, eval, eval_as, eval_into, fold_rows, greater, greatest, least, ln, max, mean,
    repeat, row_dots, row_norms, row_sums, select, sqrt, sum, tanh, tile,
};

use super::columns::awkward;
use crate::fixture::skewed;
use crate::suite::{ANY, F64};
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => integers_of_32_bits_wrap, casts_and_selections_are_rusts, rows_of_any_width_are_folded,
        a_result_goes_into_an_existing_buffer;
    F64 => integers_of_64_bits_wrap;
};

macro_rules! check_integers {
    ($t:ident: $($type:ident),*) => {$(
        let (mut xs, mut ys) = (awkward::<$type>(1, 70_000), awkward::<$type>(2, 70_000));
        (xs[0], ys[0]) = ($type::MIN, !0);
        let (x, y) = (&$t.buffer(&xs)?, &$t.buffer(&ys)?);
        let formula = max::<$type>(x / y, x % y) * abs::<$type>(-x) + ($type::MAX - 2) - greater::<$type>(x, y);
        let model = |(&x, &y): (&$type, &$type)| {
            let both = if y == 0 { [0, x] } else { [x.wrapping_div(y), x.wrapping_rem(y)] };
            let product = both[0].max(both[1]).wrapping_mul(x.wrapping_neg().abs_diff(0) as $type);
            product.wrapping_add($type::MAX - 2).wrapping_sub((x > y).into())
        };
        assert!(eval(formula)?.to_vec()? == Vec::from_iter(xs.iter().zip(&ys).map(model)));
        assert_eq!(eval(sum(x))?.get(0)?, xs.iter().copied().fold(0, $type::wrapping_add));
        assert_eq!(eval(greatest(x / 3))?.get(0).ok(), xs.iter().map(|x| x / 3).max());
    )*};
}

fn integers_of_32_bits_wrap(t: &Fixture) -> Result<()> {
    check_integers!(t: u32, i32);
    let root = (&t.buffer(&[4])? + 0i32).map(atomlane_core::arithmetic::Unary::Sqrt);
    assert_error(eval(root), &["Sqrt", "cast"]);
    Ok(())
}

fn integers_of_64_bits_wrap(t: &Fixture) -> Result<()> {
    check_integers!(t: u64, i64);
    let large = t.buffer(&[u32::MAX; 3])?;
    assert_eq!(eval(sum(cast::<u64, u32>(&large)))?.get(0)?, 3 * u64::from(u32::MAX));
    Ok(())
}

fn casts_and_selections_are_rusts(t: &Fixture) -> Result<()> {
    let xs = [-3e10f32, -2.7, 0.25, 2.7, 3e10];
    let x = &t.buffer(&xs)?;
    assert_eq!(eval_as::<u32, f32>(x)?.to_vec()?, xs.map(|x| x as u32));
    let halves = cast::<f32, i32>(cast::<i32, f32>(x) / 2) + 0.5;
    assert_eq!(eval(halves)?.to_vec()?, xs.map(|x| (x as i32 / 2) as f32 + 0.5));
    let chosen = eval(select(greater(x, 0.0), ln(x) + sqrt(x), tanh(abs(x))))?.to_vec()?;
    for (found, x) in chosen.into_iter().zip(xs) {
        let wanted = if x > 0.0 { x.ln() + x.sqrt() } else { x.abs().tanh() };
        assert!((found / wanted - 1.0).abs() < 1e-4, "{found} for {wanted}");
    }
    assert_eq!(eval(least(x))?.get(0)?, -3e10);
    assert_eq!(eval(mean(&t.buffer(&[1f32, 2.0, 3.0, 8.0])?))?.get(0)?, 3.5);
    assert_error(eval(least(&x.slice(..0)?)), &["empty"]);
    Ok(())
}

fn rows_of_any_width_are_folded(t: &Fixture) -> Result<()> {
    for (rows, width) in [(0, 3), (1, 1), (700, 1), (300, 7), (200, 384), (2, 70_001)] {
        let draw =
            |seed, len| Vec::from_iter(skewed(seed, 9).take(len).map(|number| number as f32 - 2.0));
        let (xs, axis) = (draw(1, rows * width), draw(2, width));
        let (x, y) = (&t.buffer(&xs)?, &t.buffer(&axis)?);
        let each = |of: &dyn Fn(&[f32]) -> f32| Vec::from_iter(xs.chunks(width).map(of));
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        assert_eq!(
            eval(row_dots(x, tile(y, rows), width))?.to_vec()?,
            each(&|row| dot(row, &axis))
        );
        let norms =
            eval(row_norms(x, width))?.to_vec()?.into_iter().zip(each(&|row| dot(row, row).sqrt()));
        norms.for_each(|(found, wanted)| assert!((found - wanted).abs() <= 1e-6 * wanted));
        let above = x - repeat(fold_rows(x, width, Fold::Least), width);
        let lowest = each(&|row| row.iter().copied().fold(f32::MAX, f32::min));
        let wanted = xs.iter().enumerate().map(|(at, x)| x - lowest[at / width]);
        assert!(eval(above)?.to_vec()? == Vec::from_iter(wanted));
    }
    let five = &t.buffer(&[1f32; 5])?;
    assert_error(eval(row_sums(five, 2)), &["5 numbers", "rows of 2"]);
    assert_error(eval(row_sums(five, 0)), &["rows of 0"]);
    Ok(())
}

fn a_result_goes_into_an_existing_buffer(t: &Fixture) -> Result<()> {
    let (x, target) = (&t.buffer(&[1, 2, 3, 4])?, &t.buffer(&[0i32; 4])?);
    eval_into(target, x * 2)?;
    assert_eq!(target.to_vec()?, [2, 4, 6, 8]);
    eval_into(&target.slice(1..)?, target.slice(..3)? * 2)?;
    assert_eq!(target.to_vec()?, [2, 4, 8, 12]);
    eval_into(&target.slice(..2)?, sum(x))?;
    assert_eq!(target.to_vec()?, [10, 10, 8, 12]);
    assert_error(eval_into(&target.slice(..3)?, x), &["4 numbers", "3"]);
    assert_error(eval_into(&t.own_device()?.zeros::<i32>(4)?, x), &["another device"]);
    Ok(())
}
