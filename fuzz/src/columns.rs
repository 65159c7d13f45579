//! Column operations and nearest vectors, on any floats, beside the standard library.

#![no_main]

use atomlane_core::{Atom, AtomType, Fold, Metric, Result};
use atomlane_fuzz::CPU;
use atomlane_query::{Query, Variable, link};

/// The order of columns: the zeros are equal, and every NaN comes last.
fn key(value: f32) -> i64 {
    let magnitude = i64::from(value.abs().to_bits());
    match value.is_nan() {
        true => i64::MAX,
        false => {
            if value < 0.0 {
                -magnitude
            } else {
                magnitude
            }
        }
    }
}

fn keys(values: &[f32]) -> Vec<i64> {
    values.iter().copied().map(key).collect()
}

fn check_columns(values: &[f32]) -> Result<()> {
    let (on, x, all) = (CPU.columns()?, &CPU.upload(values)?, keys(values));
    let mut order = Vec::from_iter(0..values.len() as u32);
    order.sort_by_key(|&at| all[at as usize]);
    assert_eq!(on.argsort(x)?.to_vec()?, order);
    let (sorted, in_order) =
        (on.sort(x)?, Vec::from_iter(order.iter().map(|&at| all[at as usize])));
    assert_eq!(keys(&sorted.to_vec()?), in_order);
    let less = all.iter().map(|own| in_order.partition_point(|other| other < own) as u32);
    assert_eq!(on.search(&sorted, x)?.to_vec()?, Vec::from_iter(less));
    let least = order.first().map(|&at| at as usize).filter(|&at| !values[at].is_nan());
    assert_eq!(on.least(x)?.map(|(at, _)| at), least);

    let runs = in_order.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32));
    let (distinct, counts): (Vec<_>, Vec<_>) = runs.unzip();
    assert_eq!(keys(&on.unique(x)?.to_vec()?), distinct);
    let (each, sums) = on.reduce_by_key(x, &on.repeat(1u32, x.len())?, Fold::Sum)?;
    assert_eq!((keys(&each.to_vec()?), sums.to_vec()?), (distinct, counts));

    let edges = &values[..values.len().min(3)];
    if let Ok(bins) = on.histogram(x, edges) {
        let count =
            |bin: &[f32]| values.iter().filter(|own| (bin[0]..bin[1]).contains(own)).count();
        assert_eq!(bins.to_vec()?, Vec::from_iter(edges.windows(2).map(|bin| count(bin) as u32)));
    }

    let words = &x.cast::<u32>()?;
    let sums = values.iter().scan(0u32, |sum, own| {
        *sum = sum.wrapping_add(own.to_bits());
        Some(*sum)
    });
    assert_eq!(on.scan(words)?.to_vec()?, Vec::from_iter(sums));
    let at = |own: &f32| values.get(own.to_bits() as usize).map_or(u32::MAX, |own| own.to_bits());
    assert_eq!(on.gather(words, words)?.to_vec()?, Vec::from_iter(values.iter().map(at)));
    Ok(())
}

/// The nearest few must be the first of them all, which come in order.
fn check_nearest(values: &[f32], width: usize, most: usize, metric: Metric) -> Result<()> {
    let Some((wanted, rest)) = values.split_at_checked(width) else { return Ok(()) };
    let (table, key, x) =
        (CPU.atom_table()?, Atom::node(AtomType::ITEM, "key")?, Variable::new("x"));
    for (name, vector) in rest.chunks_exact(width).enumerate() {
        let atom = table.add_node(AtomType::CONCEPT, &name.to_string())?;
        table.add_link(AtomType::LIST, &[atom])?;
        table.set_value(atom, &key, atomlane_core::Value::Float32(vector.to_vec()))?;
    }
    let (matches, wanted) =
        (Query::new([&x], link!(AtomType::LIST, &x))?.run(&table)?, CPU.upload(wanted)?);
    let nearest = |most| -> Result<_> {
        Ok(matches.nearest(&table, &x, &key, &wanted, most, metric)?.to_vecs()?.concat())
    };
    let (all, few): (Vec<_>, Vec<_>) = (nearest(usize::MAX)?, nearest(most)?);
    assert!(all.is_sorted_by_key(|(_, distance)| self::key(*distance)));
    assert!(all.iter().take(most).map(|own| own.0).eq(few.iter().map(|own| own.0)));
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[width, most, metric], rest)) = bytes.split_first_chunk() else { return };
    let values = Vec::from_iter(rest.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)));
    check_columns(&values).unwrap();
    let metric = [Metric::Euclidean, Metric::Cosine, Metric::Dot][usize::from(metric) % 3];
    check_nearest(&values, 1 + usize::from(width) % 40, most.into(), metric).unwrap();
});
