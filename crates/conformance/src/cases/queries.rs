//! Queries and rules, case by case.

use std::collections::BTreeSet;

use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Buffer, Result, Value};
use atomlane_query::{
    Matches, Pattern, Query, Reading, Rule, Term, Test, Variable, fixpoint, link,
};

use super::interned::{add_numbered, concept};
use crate::fixture::skewed;
use crate::suite::ANY;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => triangles_of_a_skewed_graph_are_found, counts_pass_32_bits_and_chunks_stay_bounded,
        many_products_of_lengths_are_summed_exactly,
        two_constants_thin_what_lies_between_them, a_query_sees_the_table_as_it_was,
        one_call_answers_for_a_column_of_constants, tests_read_values_and_numbers,
        a_rule_stores_and_gives_distinct_rewrites, a_fixpoint_is_the_transitive_closure,
        bad_queries_are_refused,
        links_stored_in_descending_order_are_joined, a_fixpoint_sees_new_atoms_through_two_negations,
        rows_keep_their_order_as_walks_give_way_to_indexes, small_changes_cost_a_query_no_index,
        queries_share_an_index_that_has_nothing_they_exclude;
};

pub const EDGE: AtomType = AtomType::INHERITANCE;

pub type Edges = BTreeSet<(u32, u32)>;

/// Node `i` is named `i`, and has that id.
pub fn graph<'a>(
    t: &Fixture,
    nodes: u32,
    edges: impl IntoIterator<Item = &'a (u32, u32)>,
) -> Result<AtomTable> {
    let table = t.device.atom_table()?;
    add_numbered(&table, nodes)?;
    let (from, to): (Vec<_>, Vec<_>) =
        edges.into_iter().map(|&(from, to)| (AtomId(from), AtomId(to))).unzip();
    table.add_links(EDGE, &[&t.buffer(&from)?, &t.buffer(&to)?])?;
    Ok(table)
}

pub fn random_edges(nodes: u32, count: usize) -> Edges {
    skewed(1, nodes).zip(skewed(2, nodes)).take(count).collect()
}

pub fn successors(edges: &Edges, from: u32) -> impl Iterator<Item = u32> {
    edges.range((from, 0)..=(from, u32::MAX)).map(|(_, to)| *to)
}

pub fn ids(matches: &Matches) -> Result<Vec<Vec<u32>>> {
    Ok(matches.rows()?.to_vecs()?.iter().map(|row| row.iter().map(|id| id.0).collect()).collect())
}

pub fn sorted_ids(matches: &Matches) -> Result<Vec<Vec<u32>>> {
    let mut rows = ids(matches)?;
    assert_eq!(matches.count()?, rows.len() as u64);
    rows.sort();
    Ok(rows)
}

pub fn xyz() -> [Variable; 3] {
    ["x", "y", "z"].map(Variable::new)
}

fn triangles_of_a_skewed_graph_are_found(t: &Fixture) -> Result<()> {
    let ([x, y, z], edges) = (xyz(), random_edges(20_000, 60_000));
    let table = graph(t, 20_000, &edges)?;
    let clauses =
        [link!(EDGE, &x, &y), link!(EDGE, &y, &z), link!(EDGE, &x, &z)].map(Pattern::from);
    let closes = |&(x, y): &(u32, u32)| {
        successors(&edges, y)
            .filter(|&z| edges.contains(&(x, z)))
            .map(|z| vec![x, y, z])
            .collect::<Vec<_>>()
    };
    let matches = Query::new([&x, &y, &z], Pattern::And(clauses.to_vec()))?.run(&table)?;
    assert!(sorted_ids(&matches)? == edges.iter().flat_map(closes).collect::<Vec<_>>());

    let reversed =
        Query::new([&x, &y, &z], Pattern::And(clauses.into_iter().rev().collect()))?.run(&table)?;
    assert!(
        ids(&reversed)? == ids(&matches)?,
        "the order of clauses changes neither the plan nor the rows' order"
    );
    assert_eq!(ids(&reversed.limit(1000))?, ids(&matches)?[..1000]);
    let explanation = matches.explain()?;
    assert_eq!((explanation.root.name, explanation.root.rows), ("Join", matches.count()?));
    assert!(explanation.to_string().contains("candidates"));
    Ok(())
}

fn links_stored_in_descending_order_are_joined(t: &Fixture) -> Result<()> {
    // Enough of them that the planner samples the relation.
    const LINKS: u32 = 10_000;
    let ([x, y, z], edges) = (xyz(), Edges::from_iter((0..LINKS).map(|node| (node, node + 1))));
    let table = graph(t, LINKS + 1, edges.iter().rev())?;
    let paths = Query::new([&x, &y, &z], link!(EDGE, &x, &y).and(link!(EDGE, &y, &z)))?;
    let wanted: Vec<_> = (0..LINKS - 1).map(|node| vec![node, node + 1, node + 2]).collect();
    assert!(sorted_ids(&paths.run(&table)?)? == wanted);
    Ok(())
}

fn counts_pass_32_bits_and_chunks_stay_bounded(t: &Fixture) -> Result<()> {
    const SPOKES: u32 = 110_000;
    let ([x, y, z], edges) = (xyz(), Edges::from_iter((1..=SPOKES).map(|spoke| (spoke, 0))));
    let matches = Query::new([&x, &y, &z], link!(EDGE, &x, &z).and(link!(EDGE, &y, &z)))?
        .run(&graph(t, SPOKES + 1, &edges)?)?;
    assert_eq!(matches.count()?, u64::from(SPOKES).pow(2));
    assert!(matches.chunks().take(2).all(|rows| rows.unwrap().len() <= 1 << 24));
    assert_eq!(matches.limit(300_001).rows()?.len(), 300_001);

    let spokes: Vec<_> = (0..32).map(|number| Variable::new(&number.to_string())).collect();
    let star = spokes.iter().map(|spoke| link!(EDGE, spoke, concept("0")).into()).collect();
    let table = graph(t, 9, edges.iter().take(8))?;
    let first = Query::new(&spokes, Pattern::And(star))?.run(&table)?.chunks().next();
    assert!(first.unwrap()?.len() <= 1 << 18, "a chunk of many columns has fewer rows");
    Ok(())
}

fn many_products_of_lengths_are_summed_exactly(t: &Fixture) -> Result<()> {
    const NODES: u32 = 20_000;
    // One hub's product has more digits than an `f64`, once there are five factors.
    let degree = |node: u32| if node == 0 { 3001 } else { 1 + node % 3 };
    let edges = (0..NODES).flat_map(|node| (1..=degree(node)).map(move |to| (node, to)));
    let table = graph(t, NODES, &Edges::from_iter(edges))?;
    for factors in [2, 5] {
        let all = Vec::from_iter((0..=factors).map(|number| Variable::new(&number.to_string())));
        let star = all[1..].iter().map(|spoke| link!(EDGE, &all[0], spoke).into()).collect();
        let wanted: u64 = (0..NODES).map(|node| u64::from(degree(node)).pow(factors)).sum();
        assert_eq!(Query::new(&all, Pattern::And(star))?.run(&table)?.count()?, wanted);
    }
    Ok(())
}

fn two_constants_thin_what_lies_between_them(t: &Fixture) -> Result<()> {
    let ([x, y, z], edges) = (xyz(), random_edges(3000, 20_000));
    let path = link!(EDGE, concept("20"), &x)
        .and(link!(EDGE, &x, &y))
        .and(link!(EDGE, &y, &z))
        .and(link!(EDGE, &z, concept("30")));
    let mut wanted = Vec::new();
    for (x, y) in successors(&edges, 20).flat_map(|x| successors(&edges, x).map(move |y| (x, y))) {
        wanted.extend(
            successors(&edges, y).filter(|&z| edges.contains(&(z, 30))).map(|z| vec![x, y, z]),
        );
    }
    assert!(wanted.len() > 100);
    assert!(sorted_ids(&Query::new([&x, &y, &z], path)?.run(&graph(t, 3000, &edges)?)?)? == wanted);
    Ok(())
}

fn rows_keep_their_order_as_walks_give_way_to_indexes(t: &Fixture) -> Result<()> {
    let ([x, y, z], edges) = (xyz(), random_edges(20_000, 60_000));
    let table = graph(t, 20_000, &edges)?;
    let path = link!(EDGE, concept("30"), &x).and(link!(EDGE, &x, &y)).and(link!(EDGE, &y, &z));
    let query = Query::new([&x, &y, &z], path.and(Pattern::absent(link!(EDGE, &x, &z))))?;
    let mut wanted = Vec::new();
    for (x, y) in successors(&edges, 30).flat_map(|x| successors(&edges, x).map(move |y| (x, y))) {
        let ends = successors(&edges, y).filter(|&z| !edges.contains(&(x, z)));
        wanted.extend(ends.map(|z| vec![x, y, z]));
    }
    let first = query.run(&table)?;
    assert!(wanted.len() > 100 && sorted_ids(&first)? == wanted);
    assert!(first.explain()?.walks > 0);
    let mut walks = Vec::new();
    while walks.last() != Some(&(0, 0)) {
        let again = query.run(&table)?;
        assert!(ids(&again)? == ids(&first)? && walks.len() < 30, "{walks:?}");
        walks.push(again.explain().map(|effort| (effort.walks, effort.indexes_built))?);
    }
    Ok(())
}

fn small_changes_cost_a_query_no_index(t: &Fixture) -> Result<()> {
    let ([x, ..], mut edges) = (xyz(), random_edges(20_000, 60_000));
    let table = graph(t, 20_000, &edges)?;
    let query = Query::new([&x], link!(EDGE, concept("30"), &x))?;
    let mut last = None;
    for to in 19_000..19_004 {
        edges.insert((30, to));
        let added = table.add_link(EDGE, &[AtomId(30), AtomId(to)])?;
        if let Some((earlier, link)) = last.replace((to, added)).filter(|_| to % 2 == 1) {
            edges.remove(&(30, earlier));
            table.remove(&[link])?;
        }
        let matches = query.run(&table)?;
        assert!(ids(&matches)?.concat().into_iter().eq(successors(&edges, 30)));
        assert_eq!(matches.explain()?.indexes_built, 0);
    }
    Ok(())
}

fn queries_share_an_index_that_has_nothing_they_exclude(t: &Fixture) -> Result<()> {
    let table = graph(t, 9, &Edges::from([(0, 1), (0, 4), (2, 1)]))?;
    let without = |name: &str| -> Result<_> {
        let (x, y) = (Variable::new("x"), Variable::new("y").except([concept(name)]));
        let matches = Query::new([&x, &y], link!(EDGE, &x, &y))?.run(&table)?;
        Ok((matches.count()?, matches.explain()?.indexes_built))
    };
    assert_eq!(without("8")?.0, 3);
    assert_eq!([without("7")?, without("3")?], [(3, 0); 2]);
    assert_eq!([without("1")?.0, without("4")?.0], [1, 2]);
    table.add_link(EDGE, &[AtomId(2), AtomId(3)])?;
    assert_eq!([without("3")?.0, without("7")?.0], [3, 4]);
    Ok(())
}

fn a_query_sees_the_table_as_it_was(t: &Fixture) -> Result<()> {
    let (table, x) = (graph(t, 4, &Edges::from([(1, 0)]))?, Variable::new("x"));
    let query = Query::new([&x], link!(EDGE, &x, concept("0")))?;
    let before = query.run(&table)?;
    before.rows()?.columns()[0].fill(AtomId(3))?;
    table.add(&concept("unrelated"))?;
    assert_eq!(ids(&query.run(&table)?)?, [[1]], "changing an answer does not change an index");
    table.add_link(EDGE, &[AtomId(2), AtomId(0)])?;
    assert_eq!((ids(&before)?, ids(&query.run(&table)?)?), (vec![vec![1]], vec![vec![1], vec![2]]));
    Ok(())
}

fn one_call_answers_for_a_column_of_constants(t: &Fixture) -> Result<()> {
    let ([x, y, z], edges) = (xyz(), random_edges(500, 2000));
    let (table, query) = (graph(t, 500, &edges)?, Query::new([&x, &y], link!(EDGE, &x, &y))?);
    let starts = t.buffer(&[40, 7, 40, 499, u32::MAX].map(AtomId))?;
    let wanted: Vec<_> = [7, 40, 499]
        .into_iter()
        .flat_map(|x| successors(&edges, x).map(move |y| vec![x, y]))
        .collect();
    assert_eq!(sorted_ids(&query.run_for(&table, &x, &starts)?)?, wanted);
    assert_error(query.run_for(&table, &z, &starts), &["bind z"]);
    Ok(())
}

/// Decides on the host, since only the plumbing is under test.
fn above(reading: Reading, bound: f64) -> Test {
    Test::new([reading], move |numbers: &[Buffer<f64>]| {
        let flags: Vec<_> =
            numbers[0].to_vec()?.into_iter().map(|number| u32::from(number > bound)).collect();
        numbers[0].device().upload(&flags)
    })
}

fn tests_read_values_and_numbers(t: &Fixture) -> Result<()> {
    let (table, [x, y, _], key) =
        (graph(t, 4, &Edges::from([(1, 0), (2, 0), (3, 0)]))?, xyz(), concept("key"));
    for (atom, value) in [
        (1, Value::Float(vec![9.0, 0.0])),
        (2, Value::Float32(vec![1.0])),
        (6, Value::Float(vec![7.0])),
    ] {
        table.set_value(AtomId(atom), &key, value)?;
    }
    let child = || link!(EDGE, &x, concept("0"));
    let passing = |test: Pattern| sorted_ids(&Query::new([&x], child().and(test))?.run(&table)?);
    let heavy = || above(Reading::Value((&x).into(), key.clone()), 5.0);
    assert_eq!(passing(heavy().into())?, [[1]]);
    assert_eq!(
        passing(Pattern::absent(heavy()))?,
        [[2]],
        "a missing value fails its row either way"
    );
    let neither = || Pattern::absent(Pattern::from(link!(EDGE, &x, &x)).or(heavy()));
    assert_eq!(passing(neither())?, [[2]], "even beside an alternative that seeks an atom");
    assert_eq!(passing(Pattern::absent(neither()))?, [[1]]);
    assert_eq!(passing(above(Reading::Value(child(), key.clone()), 5.0).into())?, [[3]]);
    assert_error(passing(heavy().of_single_numbers().into()), &["vectors"]);

    let numbers = ["4", "6.5"].map(|name| table.add_node(AtomType::NUMBER, name).unwrap());
    assert_eq!(
        ids(&Query::new([&y], above(Reading::Number(y.clone()), 5.0))?.run(&table)?)?,
        [[numbers[1].0]]
    );
    Ok(())
}

fn a_rule_stores_and_gives_distinct_rewrites(t: &Fixture) -> Result<()> {
    let (table, [x, y, z]) = (graph(t, 3, &Edges::from([(0, 1), (0, 2), (1, 2)]))?, xyz());
    let edges = Query::new([&x, &y], link!(EDGE, &x, &y))?;
    let made = Rule::new(edges.clone(), [link!(AtomType::MEMBER, &x, concept("sources"))])?
        .apply(&table)?;
    let member = |name| Atom::link(AtomType::MEMBER, [concept(name), concept("sources")]).unwrap();
    assert_eq!(table.get_many(&made.columns()[0].to_vec()?)?, [member("0"), member("1")]);

    assert_eq!(
        Rule::new(edges, [link!(EDGE, &y, &x), Term::from(&x)])?.apply(&table)?.len(),
        3,
        "it does not see its own rewrites"
    );
    let (before, never) = (table.len(), Query::new([&z], link!(EDGE, &z, &z))?);
    assert!(Rule::new(never, [link!(EDGE, &z, concept("unused"))])?.apply(&table)?.is_empty());
    assert_eq!(table.len(), before);
    let never_equal = Pattern::Identical(link!(AtomType::LIST, &x), link!(EDGE, &y));
    assert_eq!(Query::new([&x, &y], never_equal)?.run(&table)?.count()?, 0);
    Ok(())
}

fn a_fixpoint_is_the_transitive_closure(t: &Fixture) -> Result<()> {
    let [x, y, z] = xyz();
    let mut closure: Edges =
        random_edges(400, 300).into_iter().chain((300..340).map(|node| (node, node + 1))).collect();
    let (table, before) = (graph(t, 400, &closure)?, closure.len());
    for via in 0..400 {
        let sources = closure.iter().filter(|(_, to)| *to == via);
        let shortcuts: Vec<_> = sources
            .flat_map(|&(from, _)| successors(&closure, via).map(move |to| (from, to)))
            .collect();
        closure.extend(shortcuts);
    }
    let rule = Rule::new(
        Query::new([&x, &y, &z], link!(EDGE, &x, &y).and(link!(EDGE, &y, &z)))?,
        [link!(EDGE, &x, &z)],
    )?;
    assert_eq!(fixpoint(&table, [&rule])?.added, closure.len() - before);
    let found = sorted_ids(&Query::new([&x, &y], link!(EDGE, &x, &y))?.run(&table)?)?;
    assert!(found.into_iter().eq(closure.into_iter().map(|(from, to)| vec![from, to])));
    let again = fixpoint(&table, [&rule])?;
    assert!(again.added == 0 && again.rounds <= 2, "{again:?}");
    Ok(())
}

fn a_fixpoint_sees_new_atoms_through_two_negations(t: &Fixture) -> Result<()> {
    let ([x, n, _], table) = (xyz(), graph(t, 1, &Edges::from([(0, 0)]))?);
    let looped = || link!(EDGE, &x, &x);
    let adds_nine = Rule::new(Query::new([&x], looped())?, [Atom::node(AtomType::NUMBER, "9")?])?;
    let is_large = Pattern::from(above(Reading::Number(n.clone()), 5.0));
    let lacks_a_large = is_large.and(Pattern::absent(link!(AtomType::MEMBER, &x, &n)));
    let query = Query::new([&x], looped().and(Pattern::absent(Pattern::absent(lacks_a_large))))?;
    let marks = Rule::new(query, [link!(AtomType::LIST, &x)])?;
    assert_eq!(fixpoint(&table, [&adds_nine, &marks])?.added, 2);
    Ok(())
}

fn bad_queries_are_refused(_: &Fixture) -> Result<()> {
    let [x, y, z] = xyz();
    let edge = || link!(EDGE, &x, &y);
    assert_error(Query::new([&x], edge()), &["y", "not declared"]);
    assert_error(Query::new([&x, &y, &z], edge()), &["z", "not in the pattern"]);
    assert_error(Query::new([&x, &y, &x], edge()), &["x", "twice"]);
    assert_error(Query::new([&x], link!(AtomType::CONCEPT, &x)), &["not a link"]);
    assert_error(Rule::new(Query::new([&x, &y], edge())?, [&z]), &["z", "rewrite"]);
    let deep = (0..300).fold(Term::from(&x), |term, _| link!(AtomType::LIST, term));
    assert_error(Query::new([&x], deep), &["depth", "limit"]);
    let choices = vec![Pattern::from(edge()).or(link!(EDGE, &y, &x)); 20];
    assert_error(Query::new([&x, &y], Pattern::And(choices)), &["alternatives", "limit"]);
    Ok(())
}
