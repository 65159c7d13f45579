//! Numbers in device columns: gathered, scattered and added.

use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Device, Error, Result, Value};

use super::interned::{add_numbered, concept};
use crate::fixture::skewed;
use crate::suite::ANY;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => no_value_differs_from_zero, float_types_convert_as_rust_does, bad_rows_are_refused,
        the_last_row_of_a_repeated_atom_stays, a_hub_is_summed_accurately_and_repeatably,
        adding_never_narrows_a_value, a_round_trip_stays_on_the_device, a_rare_key_costs_little,
        many_sets_reach_the_device_in_batches, first_numbers_are_a_snapshot,
        an_erased_value_is_gone_wherever_it_was;
};

fn numbered(device: &Device, count: u32) -> Result<(AtomTable, Vec<AtomId>, Atom)> {
    let table = device.atom_table()?;
    let ids = add_numbered(&table, count)?;
    Ok((table, ids, concept("key")))
}

fn an_erased_value_is_gone_wherever_it_was(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 4)?;
    let number = || Value::Float(vec![1.0]);
    for (&id, value) in ids.iter().zip([number(), Value::Void, number()]) {
        table.set_value(id, &key, value)?;
    }
    table.barrier()?;
    table.set_value(ids[3], &key, number())?;
    [0, 1, 3].into_iter().try_for_each(|at| table.remove_value(ids[at], &key))?;
    for _staged_then_sent in 0..2 {
        assert_eq!(table.atoms_with_values()?, [ids[2]]);
        assert_eq!(table.values_many(&ids)?.concat(), [(key.clone(), number())]);
        assert_eq!(table.gather::<f32>(&key, &t.buffer(&ids)?)?.present.to_vec()?, [0, 0, 1, 0]);
    }
    Ok(())
}

fn no_value_differs_from_zero(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 6)?;
    let values = [
        Value::Float(vec![0.0, -0.0]),
        Value::Float32(vec![0.5, 2.0]),
        Value::Atom(Atom::node(AtomType::NUMBER, "3 1e300")?),
        Value::Bool(vec![true]),
        Value::Float(vec![1.0; 3]),
    ];
    for (&id, value) in ids.iter().zip(&values) {
        table.set_value(id, &key, value.clone())?;
    }
    let asked = t.buffer(&[ids[5], ids[2], ids[1], ids[3], ids[0], AtomId::NONE, ids[2]])?;
    let gathered = table.gather::<f64>(&key, &asked.slice(1..)?)?;
    assert_eq!((gathered.width, gathered.missing), (2, 2));
    assert_eq!(gathered.present.to_vec()?, [1, 1, 0, 1, 0, 1]);
    assert_eq!(
        format!("{:?}", gathered.numbers.to_vec()?),
        "[3.0, 1e300, 0.5, 2.0, NaN, NaN, 0.0, -0.0, NaN, NaN, 3.0, 1e300]"
    );
    for (&id, value) in ids.iter().zip(values) {
        assert_eq!(table.value(id, &key)?, Some(value));
    }
    assert_error(table.gather::<f32>(&key, &t.buffer(&ids)?), &["different lengths", "atom 4"]);
    let unset = table.gather::<f32>(&concept("unset"), &asked)?;
    assert_eq!((unset.width, unset.missing, unset.present.to_vec()?), (1, 7, vec![0; 7]));
    assert!(unset.numbers.to_vec()?.iter().all(|number| number.is_nan()));
    assert!(table.gather::<f64>(&key, &asked.slice(..0)?)?.numbers.is_empty());
    Ok(())
}

fn float_types_convert_as_rust_does(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 1)?;
    let atom = t.buffer(&ids)?;
    let fractions = [0, 1, 2, 3, 0x40_0000, 0x55_5555, 0x7f_fffe, 0x7f_ffff];
    let singles: Vec<_> = (0..512u32)
        .flat_map(|top| fractions.map(|fraction| f32::from_bits(top << 23 | fraction)))
        .collect();
    table.scatter(&key, &atom, &t.buffer(&singles)?)?;
    let doubles = table.gather::<f64>(&key, &atom)?.numbers.to_vec()?;
    assert_eq!(
        format!("{doubles:?}"),
        format!("{:?}", Vec::from_iter(singles.iter().map(|&x| f64::from(x))))
    );

    // Each float, the tie between it and the next, and the doubles on either side of both.
    let ties = singles.iter().map(|&x| (f64::from(x) + f64::from(x.next_up())) / 2.0);
    let edges = [f64::MAX, f64::from(f32::MAX) + 2f64.powi(103), f64::from_bits(0x7ff << 52 | 1)];
    let near = doubles.into_iter().chain(ties).chain(edges);
    let doubles: Vec<_> = near.flat_map(|x| [x.next_down(), x, x.next_up()]).collect();
    table.scatter(&key, &atom, &t.buffer(&doubles)?)?;
    for (single, double) in table.gather::<f32>(&key, &atom)?.numbers.to_vec()?.iter().zip(doubles)
    {
        assert_eq!(format!("{single:?}"), format!("{:?}", double as f32), "{double:e}");
    }
    Ok(())
}

fn bad_rows_are_refused(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 2)?;
    let (both, numbers) = (t.buffer(&ids)?, t.buffer(&[1f32, 2.0, 3.0, 4.0])?);
    assert_error(table.scatter(&key, &both, &numbers.slice(1..)?), &["3 numbers", "2 atoms"]);
    assert_error(table.scatter(&key, &both, &numbers.slice(..0)?), &["0 numbers"]);
    assert_error(
        table.scatter(&key, &both, &t.own_device()?.zeros::<f32>(2)?),
        &["another device"],
    );
    let unknown = t.buffer(&[ids[0], AtomId(2)])?;
    for outcome in [
        table.scatter(&key, &unknown, &numbers),
        table.scatter_add(&key, &unknown, &numbers),
        table.gather::<f32>(&key, &unknown).map(drop),
    ] {
        assert!(matches!(outcome, Err(Error::UnknownAtom { id: 2 })), "{outcome:?}");
    }
    table.set_value(ids[1], &key, Value::Float32(vec![7.0]))?;
    assert_error(table.scatter_add(&key, &both, &numbers), &["2 numbers", "lengths differ"]);
    table.set_value(ids[1], &key, Value::Bool(vec![true]))?;
    assert_error(table.scatter_add(&key, &both, &numbers), &["atom 1", "not numbers"]);
    assert_eq!(table.atoms_with_values()?, [ids[1]]);
    Ok(())
}

fn the_last_row_of_a_repeated_atom_stays(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 500)?;
    table.set_value(ids[0], &key, Value::String(vec!["replaced".to_owned()]))?;
    let mut wanted = vec![Vec::new(); ids.len()];
    for (seed, rows) in [(1, 300), (2, 50_000), (3, 9)] {
        let atoms: Vec<_> = skewed(seed, 500).take(rows).map(AtomId).collect();
        let numbers: Vec<_> = (0..2 * rows).map(|at| at as f64 + 0.1).collect();
        table.scatter(&key, &t.buffer(&atoms)?, &t.buffer(&numbers)?)?;
        for (atom, row) in atoms.iter().zip(numbers.chunks(2)) {
            wanted[atom.0 as usize] = vec![(key.clone(), Value::Float(row.to_vec()))];
        }
        assert_eq!(table.values_many(&ids)?, wanted);
    }
    Ok(())
}

fn a_hub_is_summed_accurately_and_repeatably(t: &Fixture) -> Result<()> {
    const ROWS: usize = 1_000_000;
    let (table, ids, _) = numbered(&t.device, 50)?;
    let atoms: Vec<_> = skewed(1, 50_000)
        .take(ROWS)
        .map(|at| ids[at.saturating_sub(49_000) as usize / 20])
        .collect();
    let numbers: Vec<_> = (0..ROWS).map(|at| 0.1 + (at % 7) as f32).collect();
    let mut exact = [0.0; 50];
    atoms.iter().zip(&numbers).for_each(|(atom, &x)| exact[atom.0 as usize] += f64::from(x));
    let (atoms, numbers, all) = (t.buffer(&atoms)?, t.buffer(&numbers)?, t.buffer(&ids)?);
    let sums = |key: &Atom| {
        table.scatter_add(key, &atoms, &numbers)?;
        table.gather::<f32>(key, &all)?.numbers.to_vec()
    };
    let first = sums(&concept("a"))?;
    assert_eq!(sums(&concept("b"))?, first);
    for (&sum, exact) in first.iter().zip(exact) {
        assert!((f64::from(sum) / exact - 1.0).abs() < 2e-6, "{sum} for {exact}");
    }
    Ok(())
}

fn adding_never_narrows_a_value(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 2)?;
    table.set_value(ids[0], &key, Value::Float(vec![0.1]))?;
    let added =
        table.scatter_add(&key, &t.buffer(&[ids[0], ids[1], ids[0]])?, &t.buffer(&[1f32; 3])?);
    let wanted = if t.device.info().f64 {
        added?;
        [Some(Value::Float(vec![2.1])), Some(Value::Float(vec![1.0]))]
    } else {
        assert_error(added, &["no f64"]);
        [Some(Value::Float(vec![0.1])), None]
    };
    assert_eq!([table.value(ids[0], &key)?, table.value(ids[1], &key)?], wanted);
    Ok(())
}

fn a_round_trip_stays_on_the_device(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let (table, ids, key) = numbered(&device, 50_000)?;
    let (atoms, ones) = (device.upload(&ids)?, device.upload(&vec![1f32; 2 * ids.len()])?);
    device.set_profiling(true);
    table.scatter(&key, &atoms.slice(1000..)?, &ones.slice(2000..)?)?;
    table.scatter_add(&key, &atoms, &ones)?;
    table.scatter(&key, &atoms, &table.gather::<f64>(&key, &atoms)?.numbers)?;
    table.transaction(|change| change.numbers_under(&key, true))?;
    let profile = device.take_profile()?;
    assert!(profile.uploaded + profile.downloaded < 200, "{profile}");
    assert_eq!(table.value(ids[999], &key)?, Some(Value::Float(vec![1.0; 2])));
    assert_eq!(table.value(ids[1000], &key)?, Some(Value::Float(vec![2.0; 2])));
    Ok(())
}

fn a_rare_key_costs_little(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 20_000)?;
    let before = table.allocated_bytes();
    table.scatter(&key, &t.buffer(&[ids[19_999], ids[3]])?, &t.buffer(&[1.0, 2.0])?)?;
    assert!((24..100).contains(&(table.allocated_bytes() - before)));
    Ok(())
}

fn many_sets_reach_the_device_in_batches(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let (table, ids, key) = numbered(&device, 40_000)?;
    let value = |id: AtomId, round| {
        Value::Float(vec![f64::from(id.0 + round); 1 + (id.0 + round) as usize % 3])
    };
    let check = |round| {
        let wanted: Vec<_> = ids.iter().map(|&id| vec![(key.clone(), value(id, round))]).collect();
        table.values_many(&ids).map(|found| assert!(found == wanted))
    };
    let before = table.allocated_bytes();
    device.set_profiling(true);
    ids.iter().try_for_each(|&id| table.set_value(id, &key, value(id, 0)))?;
    let launches: u64 = device.take_profile()?.kernels.iter().map(|kernel| kernel.count).sum();
    assert!(launches < 1000 && table.allocated_bytes() > before + 400_000);
    check(0)?;
    table.transaction(|change| {
        let mut sets = [1, 2].into_iter().flat_map(|round| ids.iter().map(move |&id| (id, round)));
        sets.try_for_each(|(id, round)| change.set_value(id, &key, value(id, round)))
    })?;
    check(2)
}

fn first_numbers_are_a_snapshot(t: &Fixture) -> Result<()> {
    let (table, ids, key) = numbered(&t.device, 4)?;
    let snapshot = || table.transaction(|change| change.numbers_under(&key, true));
    table.set_value(ids[2], &key, Value::Float(vec![1.5]))?;
    let early = snapshot()?;
    table.scatter(&key, &t.buffer(&ids[2..3])?, &t.buffer(&[9.0])?)?;
    table.set_value(ids[0], &key, Value::Float32(vec![2.5, 7.0]))?;
    table.set_value(ids[1], &key, Value::Float(vec![]))?;
    table.set_value(ids[3], &key, Value::Float(vec![3.5, 7.0, 8.0]))?;
    let late = snapshot()?;
    table.set_value(ids[1], &key, Value::Float(vec![4.5]))?;
    table.set_value(ids[2], &key, Value::Float(vec![5.5]))?;
    let latest = table.transaction(|change| change.numbers_under(&key, false))?;
    for (readings, atoms, numbers, has_vectors) in [
        (early, vec![2], vec![1.5], false),
        (late, vec![0, 2, 3], vec![2.5, 9.0, 3.5], true),
        (latest, vec![0, 1, 2, 3], vec![2.5, 4.5, 5.5, 3.5], true),
    ] {
        let all = readings.all(table.columns())?;
        assert_eq!(
            (all.0.to_vec()?, all.1.to_vec()?, readings.has_vectors()),
            (atoms, numbers, has_vectors)
        );
    }
    Ok(())
}
