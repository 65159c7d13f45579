//! Queries whose work would be out of all step with their answers, if it were done the plain way.

use std::collections::BTreeMap;

use atomlane_core::{AtomId, AtomType, Result};
use atomlane_query::{Pattern, Query, Term, Variable, link};

use super::interned::{add_numbered, concept};
use super::queries::{EDGE, Edges, graph, ids, random_edges, sorted_ids, successors, xyz};
use crate::suite::ANY;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => a_negation_is_asked_only_about_the_rows_that_reach_it, one_match_settles_a_negation_at_a_hub,
        negations_nest_deeply_but_their_alternatives_multiply, alternatives_share_their_relations,
        each_order_of_a_shape_is_indexed_once, a_wide_unordered_link_matches_around_its_constants;
};

fn rows_of(edges: &Edges, is_wanted: impl Fn(u32, u32) -> bool) -> Vec<Vec<u32>> {
    edges.iter().filter(|&&(x, y)| is_wanted(x, y)).map(|&(x, y)| vec![x, y]).collect()
}

fn a_negation_is_asked_only_about_the_rows_that_reach_it(t: &Fixture) -> Result<()> {
    let ([x, y, z], edges) = (xyz(), random_edges(50_000, 60_000));
    let table = graph(t, 50_000, &edges)?;
    let edges_without = |condition: Pattern| {
        let negation = Pattern::absent(link!(EDGE, &x, &z).and(condition));
        sorted_ids(&Query::new([&x, &y], link!(EDGE, &x, &y).and(negation))?.run(&table)?)
    };
    let is_alone = |x, y| successors(&edges, x).all(|z| z == y);
    assert!(edges_without(Pattern::different(&z, &y))? == rows_of(&edges, is_alone));

    // Its one match may be the last of many candidates.
    let leads_on = Pattern::absent(Pattern::absent(link!(EDGE, &z, &y)));
    let has_no_detour = |x, y| successors(&edges, x).all(|z| !edges.contains(&(z, y)));
    assert!(edges_without(leads_on)? == rows_of(&edges, has_no_detour));
    Ok(())
}

fn one_match_settles_a_negation_at_a_hub(t: &Fixture) -> Result<()> {
    const SPOKES: u32 = 200_000;
    let ([x, y, z], edges) = (xyz(), (1..SPOKES).map(|spoke| (spoke, 0)).chain([(5, 7)]));
    let has_sibling = link!(EDGE, &z, &y).and(Pattern::different(&z, &x));
    let query = Query::new([&x, &y], link!(EDGE, &x, &y).and(Pattern::absent(has_sibling)))?;
    assert_eq!(ids(&query.run(&graph(t, SPOKES, &Vec::from_iter(edges))?)?)?, [[5, 7]]);
    Ok(())
}

fn negations_nest_deeply_but_their_alternatives_multiply(t: &Fixture) -> Result<()> {
    let table = graph(t, 3, &Edges::from([(0, 1), (1, 1), (2, 0)]))?;
    let vars: Vec<_> = (0..60).map(|number| Variable::new(&number.to_string())).collect();
    let nested = |step: fn(&Variable, &Variable) -> Pattern| {
        let inside = vars.windows(2).rev().fold(Pattern::And(Vec::new()), |inside, pair| {
            Pattern::absent(step(&pair[0], &pair[1]).and(inside))
        });
        Query::new(&vars[..1], link!(EDGE, &vars[0], concept("1")).and(Pattern::absent(inside)))
    };
    assert_eq!(ids(&nested(|from, to| link!(EDGE, from, to).into())?.run(&table)?)?, [[0], [1]]);
    let either_way = nested(|a, b| Pattern::from(link!(EDGE, a, b)).or(link!(EDGE, b, a)))?;
    assert_error(either_way.run(&table), &["alternatives", "limit"]);
    Ok(())
}

fn alternatives_share_their_relations(t: &Fixture) -> Result<()> {
    const ENDS: std::ops::Range<u32> = 100..130;
    let ([x, ..], edges) = (xyz(), random_edges(20_000, 60_000));
    let table = graph(t, 20_000, &edges)?;
    let ends = ENDS.map(|end| Term::from(concept(&end.to_string()))).collect();
    let query = Query::new([&x], link!(AtomType::SET, &x, Term::Choice(ends)))?;
    let near = Vec::from_iter(edges.iter().filter(|(_, to)| ENDS.contains(to)));
    for &&(from, to) in &near {
        table.add_link(AtomType::SET, &[AtomId(from), AtomId(to)])?;
    }
    table.build_index()?;
    let matches = query.run(&table)?;
    let both_ways = near.iter().flat_map(|&&(a, b)| [(a, b), (b, a)]);
    let wanted = BTreeMap::from_iter(both_ways.filter(|(_, end)| ENDS.contains(end)));
    assert!(sorted_ids(&matches)?.concat().iter().eq(wanted.keys()));
    let effort = matches.explain()?;
    assert_eq!(effort.walks + effort.indexes_built, ENDS.len());
    Ok(())
}

fn each_order_of_a_shape_is_indexed_once(t: &Fixture) -> Result<()> {
    let (table, vars) = (t.device.atom_table()?, ["a", "b", "c", "d"].map(Variable::new));
    table.add_link(AtomType::LIST, &add_numbered(&table, 4)?)?;
    let orders = (0..256).map(|digits| [0, 2, 4, 6].map(|shift| digits >> shift & 3));
    let orders = orders.filter(|order| (0..4).all(|var| order.contains(&var)));
    let lists = orders.map(|order| Term::link(AtomType::LIST, order.map(|var: usize| &vars[var])));
    let matches = Query::new(&vars, Term::Choice(lists.collect()))?.run(&table)?;
    assert_eq!(matches.count()?, 24);
    assert!(matches.explain()?.indexes_built <= 24);
    Ok(())
}

fn a_wide_unordered_link_matches_around_its_constants(t: &Fixture) -> Result<()> {
    const WIDTH: u32 = 200;
    let (table, x) = (t.device.atom_table()?, Variable::new("x"));
    table.add_link(AtomType::SET, &add_numbered(&table, WIDTH)?)?;
    for open in [0, 5, WIDTH - 1] {
        let others = (0..WIDTH).filter(|&node| node != open);
        let others = others.map(|node| Term::from(concept(&node.to_string())));
        let pattern = Term::link(AtomType::SET, [Term::from(&x)].into_iter().chain(others));
        assert_eq!(ids(&Query::new([&x], pattern)?.run(&table)?)?, [[open]]);
    }
    Ok(())
}
