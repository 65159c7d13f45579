//! The nearest vectors among a pattern's matches, beside a search on the host.

use atomlane_core::{AtomId, Float, Metric, Number, Result, Value};
use atomlane_query::{Query, Variable, link};

use super::interned::concept;
use super::queries::{EDGE, graph, random_edges};
use crate::fixture::skewed;
use crate::suite::{ANY, F64};
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => nearest_f32_vectors_match_a_naive_search, atoms_without_a_distance_are_left_out;
    F64 => nearest_f64_vectors_match_a_naive_search;
};

fn distance(a: &[f64], b: &[f64], metric: Metric) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    match metric {
        Metric::Cosine => 1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
        Metric::Euclidean => (dot(a, a) + dot(b, b) - 2.0 * dot(a, b)).sqrt(),
        Metric::Dot => -dot(a, b),
    }
}

fn check_nearest<T: Float>(t: &Fixture, nodes: u32, width: usize) -> Result<()> {
    let (edges, key) = (random_edges(nodes, 4 * nodes as usize), concept("embedding"));
    let draw = |seed, rows: usize| {
        Vec::from_iter(skewed(seed, 40).take(rows * width).map(|number| f64::from(number) - 9.5))
    };
    let upload = |numbers: &[f64]| {
        t.buffer(&Vec::from_iter(numbers.iter().map(|&one| T::cast(Number::Float(one)))))
    };
    // The last few nodes have no vector.
    let (table, stored, queries) =
        (graph(t, nodes, &edges)?, draw(1, nodes as usize - 9), draw(2, 3));
    table.scatter(
        &key,
        &t.buffer(&Vec::from_iter((0..nodes - 9).map(AtomId)))?,
        &upload(&stored)?,
    )?;
    let [from, to] = ["from", "to"].map(Variable::new);
    let matches = Query::new([&from, &to], link!(EDGE, &from, &to))?.run(&table)?;
    let mut candidates =
        Vec::from_iter(edges.iter().map(|edge| edge.0).filter(|&node| node < nodes - 9));
    candidates.dedup();

    for (metric, most) in [(Metric::Cosine, 10), (Metric::Euclidean, 32), (Metric::Dot, 50)] {
        let found =
            matches.nearest(&table, &from, &key, &upload(&queries)?, most, metric)?.to_vecs()?;
        assert_eq!(found.len(), 3);
        for (mut found, query) in found.into_iter().zip(queries.chunks(width)) {
            let to = |node: u32| distance(&stored[node as usize * width..][..width], query, metric);
            let mut wanted = Vec::from_iter(candidates.iter().map(|&node| to(node)));
            wanted.sort_by(f64::total_cmp);
            for (&(AtomId(node), ours), wanted) in found.iter().zip(wanted) {
                let is_close = |other: f64| (other - wanted).abs() < 1e-5 * wanted.abs().max(1.0);
                assert!(candidates.contains(&node) && is_close(to(node)) && is_close(ours.into()));
            }
            found.sort_by_key(|row| row.0);
            found.dedup_by_key(|row| row.0);
            assert_eq!(found.len(), most);
        }
    }
    Ok(())
}

fn nearest_f32_vectors_match_a_naive_search(t: &Fixture) -> Result<()> {
    check_nearest::<f32>(t, 6000, 5).and(check_nearest::<f32>(t, 200, 200))
}

fn nearest_f64_vectors_match_a_naive_search(t: &Fixture) -> Result<()> {
    check_nearest::<f64>(t, 200, 33)
}

fn atoms_without_a_distance_are_left_out(t: &Fixture) -> Result<()> {
    let (table, key) = (graph(t, 5, &[(1, 0), (2, 0), (3, 0), (4, 0)])?, concept("embedding"));
    let node = Variable::new("node");
    let matches = Query::new([&node], link!(EDGE, &node, concept("0")))?.run(&table)?;
    let nearest = |query: &[f32], most| {
        let found =
            matches.nearest(&table, &node, &key, &t.buffer(query)?, most, Metric::Cosine)?;
        Result::Ok(Vec::from_iter(found.to_vecs()?.concat().into_iter().map(|(atom, _)| atom.0)))
    };
    assert_eq!(nearest(&[1.0, 0.0], 9)?, [0; 0]);
    for (node, vector) in [(0, [1.0, 0.0]), (1, [0.0, 1.0]), (2, [0.0, 0.0])] {
        table.set_value(AtomId(node), &key, Value::Float32(vector.into()))?;
    }
    assert_eq!(nearest(&[1.0, 0.0], 9)?, [1]);
    table.set_value(AtomId(4), &key, Value::Float(vec![1.0, 1.0]))?;
    assert_eq!(nearest(&[1.0, 0.0], 9)?, [4, 1]);
    assert_eq!([nearest(&[1.0, 0.0], 0)?, nearest(&[], 9)?], [[0; 0]; 2]);
    assert_error(nearest(&[1.0; 3], 9), &["3 numbers", "vectors of 2"]);
    Ok(())
}
