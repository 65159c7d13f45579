//! Column operations, beside a naive model.

use std::cmp::Ordering;

use atomlane_core::{Buffer, Fold, Number, Numeric, Result};

use crate::fixture::skewed;
use crate::suite::{ANY, F64};
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => numbers_of_every_type_are_ordered, numbers_of_32_bits_are_summed, long_columns_take_several_rounds,
        one_key_out_of_order_is_found, values_are_compacted_and_scattered, bad_columns_are_refused;
    F64 => numbers_of_64_bits_are_summed;
};

/// Empty, single, and more than a tile of any kernel.
const LENGTHS: [usize; 4] = [0, 1, 70, 8201];

/// Any bits, mixed with small numbers that repeat and with the type's edges.
pub fn awkward<T: Numeric>(seed: u64, len: usize) -> Vec<T> {
    let edges = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0];
    let draw = |bits: u32| {
        let mixed = u64::from(bits).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
        match mixed % 8 {
            0 => T::cast(Number::Float(edges[bits as usize % edges.len()])),
            1..4 => T::cast(Number::Integer(i128::from(bits % 21) - 10)),
            _ => bytemuck::pod_read_unaligned(&mixed.to_le_bytes()[..size_of::<T>()]),
        }
    };
    skewed(seed, u32::MAX).take(len).map(draw).collect()
}

/// Integers that overflow, or floats whose sums are exact.
fn terms<T: Numeric>(len: usize) -> Vec<T> {
    let small = |bits: u32| T::cast(Number::Integer(i128::from(bits % 21) - 10));
    if T::SCALAR.is_integer() {
        awkward(3, len)
    } else {
        skewed(3, u32::MAX).take(len).map(small).collect()
    }
}

fn order<T: Numeric>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or(a.is_unordered().cmp(&b.is_unordered()))
}

#[track_caller]
fn assert_same<T: Numeric>(found: Buffer<T>, wanted: &[T]) -> Result<()> {
    let found = found.to_vec()?;
    assert_eq!(found.len(), wanted.len(), "of {}", T::SCALAR);
    let mut pairs = found.iter().zip(wanted).enumerate();
    assert_eq!(pairs.find(|(_, (a, b))| order(*a, *b).is_ne()), None, "of {}", T::SCALAR);
    Ok(())
}

fn check_order<T: Numeric>(t: &Fixture, len: usize) -> Result<()> {
    let (on, values) = (t.device.columns()?, awkward::<T>(1, len));
    let (given, value) = (&t.buffer(&values)?, |at: &u32| values[*at as usize]);
    let mut positions = Vec::from_iter(0..len as u32);
    positions.sort_by(|a, b| order(&value(a), &value(b)));
    let mut sorted = Vec::from_iter(positions.iter().map(value));
    assert_same(on.argsort(given)?, &positions)?;
    let (keys, moved) = on.sort_by_key(given, &on.positions(len)?)?;
    assert_same(keys, &sorted).and(assert_same(moved, &positions))?;

    let ours = on.sort(given)?;
    let patterns = |numbers: &[T]| {
        let mut patterns =
            Vec::from_iter(numbers.iter().map(|one| bytemuck::bytes_of(one).to_vec()));
        patterns.sort();
        patterns
    };
    assert!(patterns(&ours.to_vec()?) == patterns(&values), "a sort keeps every bit");
    let wanted = awkward::<T>(2, 70);
    let less = |one: &T| values.iter().filter(|other| order(*other, one).is_lt()).count() as u32;
    assert_same(on.search(&ours, &t.buffer(&wanted)?)?, &Vec::from_iter(wanted.iter().map(less)))?;
    assert_same(ours, &sorted)?;

    let numbers = || values.iter().copied().enumerate().filter(|(_, one)| !one.is_unordered());
    assert_eq!(on.least(given)?, numbers().min_by(|a, b| order(&a.1, &b.1)));
    assert_eq!(on.greatest(given)?, numbers().min_by(|a, b| order(&b.1, &a.1)));
    let mut edges = Vec::from_iter(wanted.into_iter().filter(|edge| !edge.is_unordered()));
    edges.sort_by(order);
    let count =
        |bin: &[T]| numbers().filter(|(_, one)| (bin[0]..bin[1]).contains(one)).count() as u32;
    assert_same(on.histogram(given, &edges)?, &Vec::from_iter(edges.windows(2).map(count)))?;

    let same = |a: &T, b: &T| order(a, b).is_eq();
    let counts = Vec::from_iter(sorted.chunk_by(same).map(|run| run.len() as u32));
    let (keys, totals) = on.reduce_by_key(given, &on.repeat(1u32, len)?, Fold::Sum)?;
    sorted.dedup_by(|a, b| same(a, b));
    assert_same(keys, &sorted).and(assert_same(totals, &counts))?;
    assert_same(on.unique(given)?, &sorted)?;
    let in_order = &t.buffer(&sorted)?;
    on.sort(in_order)?.fill(T::zeroed()).and(on.unique(in_order)?.fill(T::zeroed()))?;
    assert_same(in_order.clone(), &sorted)
}

fn numbers_of_every_type_are_ordered(t: &Fixture) -> Result<()> {
    let checks = [
        check_order::<u32>,
        check_order::<i32>,
        check_order::<f32>,
        check_order::<u64>,
        check_order::<i64>,
        check_order::<f64>,
    ];
    checks.iter().try_for_each(|check| LENGTHS.iter().try_for_each(|&len| check(t, len)))
}

/// A sort makes no pass over keys that are in order.
fn one_key_out_of_order_is_found(t: &Fixture) -> Result<()> {
    const LEN: u32 = 9001;
    let on = t.device.columns()?;
    // These are at the ends of the column, and at the seams of groups and tiles.
    for at in [1, 256, 480, 3840, 8192, LEN - 1] {
        let mut keys = Vec::from_iter(0..LEN);
        keys.swap(at as usize - 1, at as usize);
        assert_same(on.argsort(&t.buffer(&keys)?)?, &keys)?;
    }
    let (keys, values) = (on.positions(LEN as usize)?, awkward::<u32>(1, LEN as usize));
    let given = t.buffer(&values)?;
    let (sorted, moved) = on.sort_by_key(&keys, &given)?;
    keys.fill(0).and(given.fill(0))?;
    assert_same(sorted, &Vec::from_iter(0..LEN)).and(assert_same(moved, &values))
}

fn check_scans<T: Numeric>(t: &Fixture, values: &[T]) -> Result<()> {
    let (on, given, mut sums) = (t.device.columns()?, &t.buffer(values)?, vec![T::zeroed()]);
    values.iter().for_each(|&value| sums.push(sums[sums.len() - 1].plus(value)));
    assert_eq!(on.sum(given)?, sums[values.len()]);
    assert_same(on.scan(given)?, &sums[1..])?;
    assert_same(on.exclusive_scan(given)?, &sums[..values.len()])
}

/// `first` is what Threefry's published answer for a key and a counter of 0 makes in this type.
fn check_sums<T: Numeric>(t: &Fixture, first: T) -> Result<()> {
    let on = t.device.columns()?;
    for len in LENGTHS {
        let (values, keys) = (terms::<T>(len), Vec::from_iter(skewed(4, 30).take(len)));
        check_scans(t, &values)?;
        let folds = [T::plus as fn(T, T) -> T, T::lesser, T::greater];
        for (fold, how) in [Fold::Sum, Fold::Least, Fold::Greatest].into_iter().zip(folds) {
            let of =
                |key| keys.iter().zip(&values).filter(move |row| *row.0 == key).map(|row| *row.1);
            let totals = on.reduce_by_key(&t.buffer(&keys)?, &t.buffer(&values)?, fold)?.1;
            assert_same(totals, &Vec::from_iter((0..30).filter_map(|key| of(key).reduce(how))))?;
        }
        let [start, step] = [-7.3, 1e9 + 0.7].map(|number| T::cast(Number::Float(number)));
        let nth = |at: usize| start.plus(T::cast(at.into()).times(step));
        assert_same(on.range(start, step, len)?, &Vec::from_iter((0..len).map(nth)))?;
    }
    assert_eq!(on.random::<T>(0, 3)?.get(0)?, first);
    Ok(())
}

const THREEFRY_OF_ZERO: u64 = 0x6b20_0159_99ba_4efe;

fn numbers_of_32_bits_are_summed(t: &Fixture) -> Result<()> {
    let first = (THREEFRY_OF_ZERO >> 32) as u32;
    check_sums(t, first).and(check_sums(t, first as i32))?;
    check_sums(t, (first >> 8) as f32 / 2f32.powi(24))?;
    let random = t.device.columns()?.random::<u32>(0x0123_4567_89ab_cdef, 5000)?.to_vec()?;
    assert_eq!(random.iter().map(|&number| u64::from(number)).sum::<u64>(), 10_731_288_010_213);
    Ok(())
}

fn numbers_of_64_bits_are_summed(t: &Fixture) -> Result<()> {
    check_sums(t, THREEFRY_OF_ZERO).and(check_sums(t, THREEFRY_OF_ZERO as i64))?;
    check_sums(t, (THREEFRY_OF_ZERO >> 11) as f64 / 2f64.powi(53))?;
    let askew = t.buffer(&[9u32, 5, 0, 2, 0])?.slice(1..)?.cast::<u64>()?;
    assert_same(t.device.columns()?.scan(&askew)?, &[5, 7])
}

fn long_columns_take_several_rounds(t: &Fixture) -> Result<()> {
    let (on, len) =
        (t.device.columns()?, if t.device.info().is_gpu() { 4_000_000 } else { 600_000 });
    let given = on.random::<u32>(7, len)?;
    let mut values = given.to_vec()?;
    check_scans(t, &values).and(check_scans(t, &terms::<f32>(4_000_000)))?;
    assert_eq!(on.least(&given)?, values.iter().copied().enumerate().min_by_key(|row| row.1));
    let edges = Vec::from_iter((0..4096).map(|bin| bin << 20));
    let mut counts = vec![0; edges.len()];
    values.iter().for_each(|value| counts[*value as usize >> 20] += 1);
    assert_same(on.histogram(&given, &edges)?, &counts[..edges.len() - 1])?;
    values.sort_unstable();
    assert_same(on.sort(&given)?, &values)?;

    // Nearly all of these have one highest digit.
    let mut narrow = Vec::from_iter(skewed(5, 1 << 20).take(len.min(600_000)).chain([u32::MAX]));
    let ours = on.sort(&t.buffer(&narrow)?)?;
    narrow.sort_unstable();
    assert_same(ours, &narrow)
}

fn values_are_compacted_and_scattered(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    for len in LENGTHS {
        let (flags, wide) = (Vec::from_iter(skewed(6, 9).take(len)), awkward::<u64>(7, len));
        let (narrow, given) = (awkward::<i32>(8, len), &t.buffer(&flags)?);
        let kept = || (0..len).filter(|&at| flags[at] != 0);
        assert_same(on.nonzero(given)?, &Vec::from_iter(kept().map(|at| at as u32)))?;
        assert_same(
            on.compact(&t.buffer(&narrow)?, given)?,
            &Vec::from_iter(kept().map(|at| narrow[at])),
        )?;
        assert_same(
            on.compact(&t.buffer(&wide)?, given)?,
            &Vec::from_iter(kept().map(|at| wide[at])),
        )?;

        let (positions, mut model) = (Vec::from_iter(skewed(9, 60).take(len)), vec![1u64; 50]);
        let target = t.buffer(&model)?;
        on.scatter(&target, &t.buffer(&positions)?, &t.buffer(&wide)?)?;
        for (&position, &value) in positions.iter().zip(&wide).filter(|row| *row.0 < 50) {
            model[position as usize] = value;
        }
        assert_same(target, &model)?;
    }
    let own = t.buffer(&[2u32, 0, 1, u32::MAX])?;
    on.scatter(&own, &own, &t.buffer(&[7, 8, 9, 6])?)?;
    assert_same(on.gather(&own, &t.buffer(&[0, 1, 2, 4])?)?, &[8, 9, 7, u32::MAX])
}

fn bad_columns_are_refused(t: &Fixture) -> Result<()> {
    let (on, three, two) = (t.device.columns()?, &t.buffer(&[1f32; 3])?, &t.buffer(&[0u32; 2])?);
    assert_error(on.sort_by_key(three, two), &["one length", "3", "2"]);
    assert_error(on.reduce_by_key(two, three, Fold::Sum), &["one length"]);
    assert_error(on.compact(three, two), &["one length"]);
    assert_error(on.scatter(three, two, three), &["one length"]);
    for edges in [&[1.0][..], &[2.0, 1.0], &[0.0, f32::NAN]] {
        assert_error(on.histogram(three, edges), &["edges"]);
    }
    assert_error(on.random::<u64>(1, usize::MAX), &["words"]);
    assert_error(on.sort(&t.own_device()?.upload(&[1u32])?), &["device"]);
    Ok(())
}
