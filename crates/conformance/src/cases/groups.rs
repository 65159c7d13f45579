//! Grouped queries, beside their rows grouped on the host.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use atomlane_core::{AtomId, AtomType, Result, Value};
use atomlane_query::{Pattern, Quantity, Query, Reading, Variable, link};
use proptest::collection::vec;
use proptest::prelude::*;

use super::interned::concept;
use super::queries::{EDGE, Edges, graph, ids, random_edges};
use crate::fixture::for_all;
use crate::suite::F64;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    F64 => random_groups_match_a_naive_model, large_groups_stay_on_the_device, groups_are_ranked_and_stored,
        unbound_keys_are_a_group_and_bad_groupings_are_refused, counts_are_exact_or_refused;
};

/// A node's number, which every third lacks. Sums of them are exact.
fn number(node: u32) -> Option<f64> {
    (!node.is_multiple_of(3)).then(|| f64::from(node) * 0.25 - 1.0)
}

fn random_groups_match_a_naive_model(t: &Fixture) -> Result<()> {
    const SOME: [AtomId; 5] = [AtomId(6), AtomId(1), AtomId(2), AtomId(5), AtomId(1)];
    let (all, key, tested) =
        (["a", "b", "c", "d"].map(Variable::new), concept("key"), Cell::new(0));
    let inputs = (
        vec((0..8u32, 0..8u32), 5..30),
        vec((0..4usize, 0..4usize), 1..4),
        vec(0..4usize, 0..3),
        any::<[u8; 3]>(),
    );
    for_all(36, inputs, |(edges, clauses, keys, [read, counted, choice])| {
        let table = graph(t, 8, &Edges::from_iter(edges))?;
        for (node, number) in (0..8).filter_map(|node| Some((node, number(node)?))) {
            table.set_value(AtomId(node), &key, Value::Float(vec![number]))?;
        }
        let used = BTreeSet::from_iter(clauses.iter().flat_map(|&(from, to)| [from, to]));
        let variables = Vec::from_iter(used.iter().map(|&at| &all[at]));
        let pattern = |flips: bool| {
            let clause = |&(from, to): &(usize, usize)| {
                link!(
                    EDGE,
                    &all[if flips { to } else { from }],
                    &all[if flips { from } else { to }]
                )
                .into()
            };
            Pattern::And(clauses.iter().map(clause).collect())
        };
        let query = Query::new(
            variables.clone(),
            if choice < 64 { pattern(false).or(pattern(true)) } else { pattern(false) },
        )?;
        let keys = Vec::from_iter(
            BTreeSet::from_iter(keys.iter().map(|at| at % variables.len())).into_iter().rev(),
        );
        let [read, counted] = [read, counted].map(|at| usize::from(at) % variables.len());

        let (held, some) =
            ((choice % 3 == 0).then_some(usize::from(choice) % variables.len()), t.buffer(&SOME)?);
        let mut rows = BTreeMap::<Vec<AtomId>, Vec<Vec<u32>>>::new();
        for row in ids(&query.run(&table)?)? {
            if held.is_none_or(|at| SOME.contains(&AtomId(row[at]))) {
                rows.entry(keys.iter().map(|&at| AtomId(row[at])).collect()).or_default().push(row);
            }
        }
        let aggregates = |rows: &Vec<Vec<u32>>| {
            let numbers = Vec::from_iter(rows.iter().filter_map(|row| number(row[read])));
            let (sum, extreme) =
                (numbers.iter().fold(0.0, |a, b| a + b), |how: fn(f64, f64) -> f64| {
                    numbers.iter().copied().fold(f64::NAN, how)
                });
            let distinct = BTreeSet::from_iter(rows.iter().map(|row| row[counted])).len() as f64;
            vec![
                rows.len() as f64,
                2.0 * sum,
                distinct,
                sum / numbers.len() as f64,
                extreme(f64::min),
                extreme(f64::max),
            ]
        };
        let reading = || Reading::value(variables[read], &key);
        let grouped = || {
            let all = query.group_by(keys.iter().map(|&at| variables[at]));
            held.map_or(all.clone(), |at| all.among(variables[at], &some))
        };
        let grouping = grouped()
            .count()
            .sum(Quantity::of([reading()], |[own]| own * 2.0))
            .count_distinct(variables[counted])
            .mean(reading())
            .least(reading())
            .greatest(reading());
        let wanted = Vec::from_iter(rows.iter().map(|(key, rows)| (key.clone(), aggregates(rows))));
        assert_eq!(format!("{:?}", grouping.run(&table)?.to_vecs()?), format!("{wanted:?}"));
        let counts = grouped().count().run(&table)?.to_vecs()?;
        assert!(
            counts
                .into_iter()
                .eq(rows.iter().map(|(key, rows)| (key.clone(), vec![rows.len() as f64])))
        );
        assert!(
            grouped().run(&table)?.to_vecs()?.into_iter().map(|(key, _)| key).eq(rows.into_keys())
        );
        tested.set(tested.get() + wanted.len());
        Ok(())
    })?;
    assert!(tested.get() > 60, "{tested:?}: little was tested");
    Ok(())
}

fn large_groups_stay_on_the_device(t: &Fixture) -> Result<()> {
    let (device, edges, [x, y, z]) =
        (t.own_device()?, random_edges(300, 9000), &["x", "y", "z"].map(Variable::new));
    let table = device.atom_table()?;
    table.store_all(&graph(t, 300, &edges)?)?;
    let paths = Query::new([x, y, z], link!(EDGE, x, y).and(link!(EDGE, y, z)))?;
    let rows = ids(&paths.run(&table)?.select([z, x])?)?;
    let mut wanted = BTreeMap::new();
    rows.iter().for_each(|row| *wanted.entry([row[0], row[1]].map(AtomId)).or_insert(0.0) += 1.0);
    assert!(rows.len() > 1 << 18 && wanted.len() > 20_000);

    device.set_profiling(true);
    let groups = paths.group_by([z, x]).count().run(&table)?;
    let top = groups.top(50, &groups.values()[0])?;
    let reached = paths.group_by([z]).count_distinct(x).run(&table)?;
    let profile = device.take_profile()?;
    assert!(profile.uploaded + profile.downloaded < 4000, "{profile}");

    let mut wanted =
        Vec::from_iter(wanted.into_iter().map(|(key, count)| (key.to_vec(), vec![count])));
    assert!(groups.to_vecs()? == wanted);
    let starts = wanted
        .chunk_by(|a, b| a.0[0] == b.0[0])
        .map(|run| (vec![run[0].0[0]], vec![run.len() as f64]));
    assert!(reached.to_vecs()?.into_iter().eq(starts));
    wanted.sort_by(|a, b| b.1[0].total_cmp(&a.1[0]));
    assert_eq!(top.to_vecs()?, wanted[..50]);
    for (side, variable, most) in [(0, z, 3), (1, x, 70)] {
        let mut wanted = wanted.clone();
        wanted.sort_by_key(|(key, _)| key[side]);
        let runs = wanted.chunk_by(|a, b| a.0[side] == b.0[side]);
        let best = groups.top_of_each(variable, most, &groups.values()[0])?.to_vecs()?;
        assert!(best.iter().eq(runs.flat_map(|run| run.iter().take(most))), "{most} of each");
    }
    Ok(())
}

fn groups_are_ranked_and_stored(t: &Fixture) -> Result<()> {
    let (edges, [x, y], key) = (
        Edges::from([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 0)]),
        &["x", "y"].map(Variable::new),
        concept("key"),
    );
    let table = graph(t, 4, &edges)?;
    let groups = Query::new([x, y], link!(EDGE, x, y))?.distinct(&table, [x, y])?;
    let groups = groups.with(&t.buffer(&[2.0, f64::NAN, 5.0, -0.0, 0.0, -7.0])?)?;
    let (score, pairs) =
        (&groups.values()[0], |groups: atomlane_query::Groups| -> Result<Vec<_>> {
            Ok(groups.to_vecs()?.iter().map(|(key, _)| (key[0].0, key[1].0)).collect())
        });
    assert_eq!(pairs(groups.ordered_by(score)?)?, [(2, 0), (1, 2), (1, 3), (0, 1), (0, 3), (0, 2)]);
    assert_eq!(pairs(groups.top(3, score)?)?, [(0, 3), (0, 1), (1, 2)]);
    assert_eq!(pairs(groups.top_of_each(x, 2, score)?)?, [(0, 3), (0, 1), (1, 2), (1, 3), (2, 0)]);
    assert_eq!(pairs(groups.having(atomlane_expr::greater(score, 0.0))?)?, [(0, 1), (0, 3)]);
    assert!(groups.top(0, score)?.is_empty() && groups.top_of_each(y, 0, score)?.is_empty());
    assert_error(groups.top(1, &score.slice(..2)?), &["2 numbers", "6 groups"]);

    groups.store(&table, link!(AtomType::LIST, y, x), &key, score * 2.0)?;
    assert_eq!(
        table.value(table.add_link(AtomType::LIST, &[AtomId(3), AtomId(0)])?, &key)?,
        Some(Value::Float(vec![10.0]))
    );
    Ok(())
}

fn unbound_keys_are_a_group_and_bad_groupings_are_refused(t: &Fixture) -> Result<()> {
    let (table, [x, y, z], key) = (
        graph(t, 3, &Edges::from([(0, 1), (0, 2), (1, 2)]))?,
        &["x", "y", "z"].map(Variable::new),
        concept("key"),
    );
    let either =
        Query::new([x, y], Pattern::from(link!(EDGE, x, y)).or(link!(EDGE, x, concept("2"))))?;
    let wanted =
        [(1, 1.0), (2, 2.0), (u32::MAX, 2.0)].map(|(id, count)| (vec![AtomId(id)], vec![count]));
    assert_eq!(either.group_by([y]).count().run(&table)?.to_vecs()?, wanted);
    assert_eq!(either.distinct(&table, [y])?.len(), 3);
    assert_error(either.group_by([z]).run(&table), &["bind z", "x, y"]);
    assert_error(either.group_by([x, x]).run(&table), &["twice"]);
    assert_error(either.group_by([x]).count_distinct(y).run(&table), &["always bind y"]);
    table.set_value(AtomId(0), &key, Value::Float(vec![1.0, 2.0]))?;
    assert_error(either.group_by([]).sum(Reading::value(x, &key)).run(&table), &["vectors"]);
    assert!(
        Query::new([x], link!(EDGE, concept("2"), x))?.group_by([]).count().run(&table)?.is_empty()
    );
    Ok(())
}

fn counts_are_exact_or_refused(t: &Fixture) -> Result<()> {
    // Each of 20 hubs has 999 links.
    let edges = Edges::from_iter((0..20).flat_map(|hub| (20..1019).map(move |end| (hub, end))));
    let (table, hub) = (graph(t, 1019, &edges)?, &Variable::new("hub"));
    let stars = |arms: usize| {
        let ends = Vec::from_iter((0..arms).map(|nth| Variable::new(&format!("end{nth}"))));
        let star = ends.iter().map(|end| Pattern::from(link!(EDGE, hub, end))).reduce(Pattern::and);
        let query = Query::new(ends.iter().chain([hub]), star.expect("it has arms"))?;
        query.group_by([hub]).count().run(&table)?.values()[0].to_vec()
    };
    assert_eq!(stars(5)?, [999_u64.pow(5) as f64; 20]);
    assert_error(stars(6), &["rows in a group"]);
    Ok(())
}
