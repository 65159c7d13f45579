//! Fused arithmetic, beside an evaluator that works one operation at a time.

use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{Buffer, Device, Origin, Result, Source};
use atomlane_expr::{
    Expr, at_least, at_most, cos, cut, equal, eval, eval_as, eval_on, exp, flags, greater, less,
    log2, max, min, pad, pow, sin, sum, tan,
};
use proptest::prelude::*;

use crate::fixture::{for_all, skewed};
use crate::suite::{ANY, Needs, OPENCL_C};
use crate::{Case, Fixture, assert_error, cases};

const F64: Needs = |info| info.f64;

pub const CASES: &[Case] = cases! {
    ANY => functions_of_f32_are_close, every_length_is_covered_once, slices_may_start_anywhere,
        sums_of_f32_keep_small_terms, many_operands_and_deep_trees_are_split, buffers_must_share_a_device,
        unequal_lengths_are_refused_until_padded_or_cut;
    F64 => random_trees_match_the_model, large_buffers_take_one_pass, products_are_rounded,
        sums_survive_cancellation_and_repeat, comparisons_give_flags, results_change_type,
        functions_of_f64_agree_to_12_digits, infinities_and_nan_pass_through;
    OPENCL_C => a_key_spares_generating_the_source;
};

#[derive(Clone, Debug)]
enum Model {
    Vector(Vec<f64>),
    Constant(f64),
    Unary(Unary, Box<Model>),
    Binary(Binary, Box<Model>, Box<Model>),
    Sum(Box<Model>),
    Pad(Box<Model>, usize, f64),
    Cut(Box<Model>, usize),
}

impl Model {
    fn expr(&self, t: &Fixture) -> Result<Expr<f64>> {
        Ok(match self {
            Self::Vector(numbers) => t.buffer(numbers)?.into(),
            Self::Constant(number) => (*number).into(),
            Self::Unary(function, a) => a.expr(t)?.map(*function),
            Self::Binary(function, a, b) => a.expr(t)?.zip(*function, b.expr(t)?),
            Self::Sum(a) => a.expr(t)?.sum(),
            Self::Pad(a, len, padding) => a.expr(t)?.pad(*len, *padding),
            Self::Cut(a, len) => a.expr(t)?.cut(*len),
        })
    }

    /// A pair in which the second is padded or cut to the length of the first, where it must be.
    fn fitted(function: Binary, a: Box<Self>, b: Box<Self>) -> Self {
        let b = match (a.numbers().len(), b.numbers().len()) {
            (1, _) | (_, 1) => b,
            (len, other) if len > other => Self::Pad(b, len, 1.5).into(),
            (len, _) => Self::Cut(b, len).into(),
        };
        Self::Binary(function, a, b)
    }

    fn numbers(&self) -> Vec<f64> {
        let (function, a, b) = match self {
            Self::Vector(numbers) => return numbers.clone(),
            Self::Constant(number) => return vec![*number],
            Self::Sum(a) => return vec![a.numbers().iter().sum()],
            Self::Pad(a, len, padding) => {
                return a.numbers().into_iter().chain([*padding; 5]).take(*len).collect();
            }
            Self::Cut(a, len) => return a.numbers()[..*len].to_vec(),
            Self::Unary(function, a) => {
                let apply = |a: f64| match function {
                    Unary::Negate => -a,
                    Unary::Floor => a.floor(),
                    _ => f64::from(a >= 0.0),
                };
                return a.numbers().into_iter().map(apply).collect();
            }
            Self::Binary(function, a, b) => (*function, a, b),
        };
        let apply: fn(f64, f64) -> f64 = match function {
            Binary::Add => |a, b| a + b,
            Binary::Subtract => |a, b| a - b,
            Binary::Multiply => |a, b| a * b,
            Binary::Min => f64::min,
            Binary::Max => f64::max,
            _ => |a, b| f64::from(a > b),
        };
        let (mut x, mut y) = (a.numbers(), b.numbers());
        if x.len() == 1 {
            x = vec![x[0]; y.len()];
        } else if y.len() == 1 {
            y = vec![y[0]; x.len()];
        }
        x.into_iter().zip(y).map(|(a, b)| apply(a, b)).collect()
    }
}

/// Small halves keep every result exact, in any order of addition.
fn models() -> impl Strategy<Value = Model> {
    use Binary::{Add, Greater, Max, Min, Multiply, Subtract};
    let number = (-6..=6).prop_map(|halves| f64::from(halves) / 2.0);
    let len = prop::sample::select(&[0, 1, 3, 5, 5, 5][..]);
    let vector = len.prop_flat_map({
        let number = number.clone();
        move |len| prop::collection::vec(number.clone(), len)
    });
    let leaf =
        prop_oneof![3 => vector.prop_map(Model::Vector), 1 => number.prop_map(Model::Constant)];
    leaf.prop_recursive(3, 12, 2, |inner| {
        let unary = prop::sample::select(&[Unary::Negate, Unary::Floor, Unary::Heaviside][..]);
        let binary = prop::sample::select(&[Add, Subtract, Multiply, Min, Max, Greater][..]);
        let inner = inner.prop_map(Box::new);
        prop_oneof![
            1 => (unary, inner.clone()).prop_map(|(function, a)| Model::Unary(function, a)),
            1 => inner.clone().prop_map(Model::Sum),
            5 => (binary, inner.clone(), inner).prop_map(|(function, a, b)| Model::fitted(function, a, b)),
        ]
    })
}

fn random_trees_match_the_model(t: &Fixture) -> Result<()> {
    // Elsewhere each tree is a build.
    let trees = if t.device.is_host() { 2000 } else { 16 };
    for_all(trees, models(), |model| {
        assert_eq!(eval_on(&t.device, model.expr(t)?)?.to_vec()?, model.numbers());
        Ok(())
    })
}

type Function = fn(f64) -> f64;

macro_rules! check_functions {
    ($t:expr, $float:ty, $tolerance:expr) => {{
        let numbers: Vec<$float> = (1..40u8).map(|step| <$float>::from(step) / 32.0).collect();
        let x = &$t.buffer(&numbers)?;
        let all: [(Expr<$float>, Function); 4] = [
            (log2(x) - 2.0 * exp(x), |x| x.log2() - 2.0 * x.exp()),
            (sin(x) + cos(x) * 2.0 + tan(x) * 4.0, |x| x.sin() + x.cos() * 2.0 + x.tan() * 4.0),
            (pow(x, 2.5) + pow(2.0, x) / x, |x| x.powf(2.5) + x.exp2() / x),
            (pow(-x, 3.0) - pow(-x, 2.0) - pow(x * 0.0, 0.0), |x| -x * x * x - x * x - 1.0),
        ];
        for (expr, function) in all {
            for (got, &x) in eval(expr)?.to_vec()?.into_iter().zip(&numbers) {
                let wanted = function(x.into());
                assert!((f64::from(got) / wanted - 1.0).abs() < $tolerance, "{got} for {wanted}");
            }
        }
        Ok(())
    }};
}

fn functions_of_f32_are_close(t: &Fixture) -> Result<()> {
    check_functions!(t, f32, 1e-5)
}

fn functions_of_f64_agree_to_12_digits(t: &Fixture) -> Result<()> {
    check_functions!(t, f64, 1e-13)
}

fn infinities_and_nan_pass_through(t: &Fixture) -> Result<()> {
    let x = &t.buffer(&[1.0, -1.0, 0.0])?;
    let quotients: Buffer<f64> = eval(x / 0.0)?;
    assert_eq!(format!("{:?}", quotients.to_vec()?), "[inf, -inf, NaN]");
    assert_eq!(eval(min(&quotients, 2.0))?.to_vec()?, [2.0, f64::NEG_INFINITY, 2.0]);
    let mut terms = vec![1.0; 100_000];
    terms[777] = f64::INFINITY;
    assert_eq!(eval(sum(t.buffer(&terms)?))?.get(0)?, f64::INFINITY);
    assert!(eval(sum(&quotients))?.get(0)?.is_nan());
    Ok(())
}

fn every_length_is_covered_once(t: &Fixture) -> Result<()> {
    for len in [0, 2, 255, 257, 4095, 4096, 4097, 65_536, 65_537, 200_003] {
        let numbers: Vec<_> = skewed(3, 16).take(len).map(|number| number as f32).collect();
        let x = &t.buffer(&numbers)?;
        let wanted: Vec<_> = numbers.iter().map(|x| x * 2.0 + 1.0).collect();
        assert_eq!(eval(x * 2.0 + 1.0)?.to_vec()?, wanted);
        assert_eq!(eval(sum(x * 2.0 + 1.0))?.to_vec()?, [wanted.iter().sum::<f32>()], "of {len}");
    }
    Ok(())
}

fn unequal_lengths_are_refused_until_padded_or_cut(t: &Fixture) -> Result<()> {
    let (long, short) = (&t.buffer(&[1f32, 2.0, 3.0, 4.0])?, &t.buffer(&[0.0, 5.0])?);
    for unequal in [sum(long * short), short + long, min(long, short), greater(short, long)] {
        assert_error(eval(unequal), &["unequal lengths", "2", "4", "pad"]);
    }
    assert_error(eval(pad(long, 3, 0.0)), &["pad", "4", "3"]);
    assert_error(eval(cut(short, 3)), &["cut", "2", "3"]);
    assert_eq!(eval(long * pad(short, 4, -1.0))?.to_vec()?, [0.0, 10.0, -3.0, -4.0]);
    assert_eq!(eval(sum(cut(long * 2.0, 2) * short))?.to_vec()?, [20.0]);
    assert_eq!(eval(max(long, cut(long + 2.0, 1)))?.to_vec()?, [3.0, 3.0, 3.0, 4.0]);
    Ok(())
}

fn slices_may_start_anywhere(t: &Fixture) -> Result<()> {
    let x = t.buffer(&[1f32, 4.0, 9.0, 16.0])?;
    assert_eq!(eval(x.slice(1..)? - x.slice(..3)?)?.to_vec()?, [3.0, 5.0, 7.0]);
    Ok(())
}

fn sums_of_f32_keep_small_terms(t: &Fixture) -> Result<()> {
    let total = eval(sum(t.buffer(&vec![0.1f32; 3_000_000])?))?.get(0)?;
    assert_eq!(total, (f64::from(0.1f32) * 3e6) as f32);
    Ok(())
}

fn sums_survive_cancellation_and_repeat(t: &Fixture) -> Result<()> {
    let terms = t.buffer(&[1e17, 1.0, -1e17].repeat(100_001))?;
    assert_eq!(eval(sum(&terms))?.to_vec()?, [100_001.0]);
    let uneven: Vec<_> = skewed(5, 1 << 30).take(300_000).map(|n| f64::from(n).sin()).collect();
    let uneven = t.buffer(&uneven)?;
    let first = eval(sum(&uneven))?.to_vec()?;
    (0..5).try_for_each(|_| eval(sum(&uneven))?.to_vec().map(|again| assert_eq!(again, first)))
}

fn products_are_rounded(t: &Fixture) -> Result<()> {
    let near_one = 1.0 + 2f64.powi(-30);
    let (x, square) = (&t.buffer(&[near_one; 3000])?, &t.buffer(&[near_one * near_one; 3000])?);
    assert_eq!(eval(x * x - square)?.to_vec()?, [0.0; 3000]);
    Ok(())
}

fn comparisons_give_flags(t: &Fixture) -> Result<()> {
    let x = &t.buffer(&[1f64, 2.0, 3.0].repeat(1000))?;
    let all = [
        (greater(x, 2.0), [0, 0, 1]),
        (less(x, 2.0), [1, 0, 0]),
        (at_least(x, 2.0) * at_most(x, 2.0), [0, 1, 0]),
        (max(equal(x, 1.0), equal(x, 3.0)), [1, 0, 1]),
    ];
    all.into_iter().try_for_each(|(expr, wanted)| {
        flags(expr)?.to_vec().map(|got| assert_eq!(got, wanted.repeat(1000)))
    })
}

fn results_change_type(t: &Fixture) -> Result<()> {
    let narrow: Buffer<f32> = eval_as(t.buffer(&[0.1f64; 5000])?)?;
    assert_eq!(narrow.to_vec()?, [0.1; 5000]);
    assert_eq!(eval_as::<f64, _>(narrow)?.to_vec()?, [f64::from(0.1f32); 5000]);
    Ok(())
}

fn many_operands_and_deep_trees_are_split(t: &Fixture) -> Result<()> {
    let mut wide = Expr::from(0f32);
    for number in 1..=60u8 {
        wide = wide + t.buffer(&[number.into(), 1f32])?;
    }
    assert_eq!(eval(wide)?.to_vec()?, [1830.0, 60.0]);

    let x = t.buffer(&[1f32, 2.0])?;
    let deep = (0..20_000).fold(Expr::from(&x), |sum, _| sum + &x);
    assert_eq!(eval(deep)?.to_vec()?, [20_001.0, 40_002.0]);
    drop((0..1_000_000).fold(Expr::from(&x), |negated, _| -negated));

    // Written out, this has 2^100 leaves.
    let shared = (0..100).fold(Expr::from(&x), |half, _| &half + &half);
    assert_eq!(eval(shared)?.to_vec()?, [2f32.powi(100), 2f32.powi(101)]);
    Ok(())
}

fn buffers_must_share_a_device(t: &Fixture) -> Result<()> {
    let other = t.own_device()?;
    assert_error(eval(t.buffer(&[1f32])? + other.upload(&[1f32])?), &["another device"]);
    assert_error(eval(Expr::from(1f32) + 2.0), &["eval_on"]);
    Ok(())
}

/// The kernels that `work` ran, by name, with nothing copied to or from the host.
fn kernels_of(device: &Device, work: impl FnOnce() -> Result<()>) -> Result<Vec<(String, u64)>> {
    device.set_profiling(true);
    work()?;
    device.set_profiling(false);
    let profile = device.take_profile()?;
    assert_eq!((profile.uploaded, profile.downloaded), (0, 0));
    let mut kernels: Vec<_> =
        profile.kernels.into_iter().map(|run| (run.name, run.count)).collect();
    kernels.sort();
    Ok(kernels)
}

fn large_buffers_take_one_pass(t: &Fixture) -> Result<()> {
    const LEN: usize = 1 << 20;
    let device = t.own_device()?;
    let [x, y, z] = &[3.0, 2.0, 1.0].map(|number: f64| device.upload(&vec![number; LEN]).unwrap());
    let (formula, mut results) = ((x * y + z) * (x - z), Vec::new());

    let map = kernels_of(&device, || eval(&formula).map(|result| results.push(result)))?;
    assert_eq!(map, [("fused_map".to_owned(), 1)]);
    // The second kernel only adds up the first one's partial sums.
    let total = kernels_of(&device, || eval(sum(&formula)).map(|result| results.push(result)))?;
    assert_eq!(total, [("fused_sum".to_owned(), 1), ("plain_sum".to_owned(), 1)]);
    assert_eq!((results[0].get(LEN - 1)?, results[1].get(0)?), (14.0, 14.0 * LEN as f64));
    Ok(())
}

fn a_key_spares_generating_the_source(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let source = Source::text("empty.cl", "kernel void empty() {}").generated();
    assert_eq!(device.build_once(b"empty", || Ok(source))?.origin(), Origin::Compiler);
    let again = device.build_once(b"empty", || panic!("the source was generated again"))?;
    assert_eq!(again.origin(), Origin::Memory);
    let other = Source::text("other.cl", "kernel void other() {}").generated();
    let of_another_type = device.build_once(&b"empty".to_vec(), || Ok(other))?;
    assert_eq!(of_another_type.signatures()[0].name, "other");
    Ok(())
}
