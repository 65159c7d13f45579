//! The planner's rewrites give the rows that a plain join would, in far less work.

use atomlane_core::{AtomId, AtomTable, AtomType, Result, Value};
use atomlane_query::{
    Matches, OperatorReport, Pattern, Query, Reading, Rule, Test, Variable, link,
};

use super::interned::concept;
use super::queries::{EDGE, Edges, graph, sorted_ids};
use crate::suite::{ANY, F64};
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => products_are_counted_without_listing_them, a_variable_that_need_only_exist_is_not_bound,
        an_index_takes_additions_as_runs_and_outlasts_other_removals, several_attributes_are_joined_on_at_once;
    F64 => equal_values_are_joined_on, only_the_extreme_match_of_a_negation_is_compared;
};

/// Nodes from 2 on, each under one of the hubs 0 and 1.
fn hubs(t: &Fixture, nodes: u32) -> Result<AtomTable> {
    graph(t, nodes, &Edges::from_iter((2..nodes).map(|node| (node, node % 2))))
}

fn candidates(matches: &Matches) -> Result<u64> {
    fn of(report: &OperatorReport) -> u64 {
        report.candidates + report.inputs.iter().map(of).sum::<u64>()
    }
    Ok(of(&matches.explain()?.root))
}

fn products_are_counted_without_listing_them(t: &Fixture) -> Result<()> {
    const UNDER_EACH: u64 = 50_000;
    let (table, [a, b, c, hub, other]) =
        (hubs(t, 2 + 2 * UNDER_EACH as u32)?, &["a", "b", "c", "hub", "other"].map(Variable::new));
    let count = |variables: &[&Variable], pattern| {
        Query::new(variables.iter().copied(), pattern)?.run(&table)?.count()
    };
    let under = |node, hub| link!(EDGE, node, hub);
    assert_eq!(
        count(&[a, b, hub, other], under(a, hub).and(under(b, other)))?,
        (2 * UNDER_EACH).pow(2)
    );
    let siblings = under(a, hub).and(under(b, hub));
    assert_eq!(count(&[a, b, c, hub], siblings.clone().and(under(c, hub)))?, 2 * UNDER_EACH.pow(3));
    let different = siblings.and(Pattern::different(a, b));
    assert_eq!(count(&[a, b, hub], different.clone())?, 2 * UNDER_EACH * (UNDER_EACH - 1));
    let but_one =
        different.and(Pattern::different(a, concept("2"))).and(Pattern::different(b, concept("2")));
    assert_eq!(count(&[a, b, hub], but_one)?, (2 * UNDER_EACH - 2) * (UNDER_EACH - 1));
    Ok(())
}

fn a_variable_that_need_only_exist_is_not_bound(t: &Fixture) -> Result<()> {
    let (table, [x, y, z]) = (hubs(t, 200_002)?, &["x", "y", "z"].map(Variable::new));
    let has_sibling = Query::new([x, y, z], link!(EDGE, x, z).and(link!(EDGE, y, z)))?;
    assert_eq!(Rule::new(has_sibling, [x])?.apply(&table)?.len(), 200_000);
    Ok(())
}

fn an_index_takes_additions_as_runs_and_outlasts_other_removals(t: &Fixture) -> Result<()> {
    let mut edges = Edges::from_iter((0..300).map(|node| (node, (node * 7 + 1) % 300)));
    let (table, [x, y]) = (graph(t, 300, &edges)?, &["x", "y"].map(Variable::new));
    let (all, from_five) =
        (Query::new([x, y], link!(EDGE, x, y))?, Query::new([y], link!(EDGE, concept("5"), y))?);
    for step in 0..12 {
        let built = [&all, &from_five].map(|query| query.run(&table)?.explain());
        let built =
            built.into_iter().map(|effort| Ok(effort?.indexes_built)).sum::<Result<usize>>()?;
        assert!(step == 0 || built == 0, "step {step}");
        for to in [step, 100 + step] {
            edges.insert((5, to));
            table.add_link(EDGE, &[AtomId(5), AtomId(to)])?;
            assert_eq!(from_five.run(&table)?.count()?, edges.range((5, 0)..(6, 0)).count() as u64);
        }
        // It has the type of the relations' links, but is in neither.
        table.remove(&[table.add_link(EDGE, &[AtomId(5)])?])?;
    }
    assert!(
        sorted_ids(&all.run(&table)?)?
            == Vec::from_iter(edges.iter().map(|&(from, to)| vec![from, to]))
    );
    Ok(())
}

fn several_attributes_are_joined_on_at_once(t: &Fixture) -> Result<()> {
    const NODES: u32 = 20_000;
    // Two nodes have each pair of a city and a trade.
    let table = graph(t, NODES + 100, &Edges::new())?;
    let kinds = [AtomType::MEMBER, AtomType::INHERITANCE];
    let columns =
        |of: &dyn Fn(u32) -> u32| t.device.upload(&Vec::from_iter((0..NODES).map(of).map(AtomId)));
    let nodes = columns(&|node| node)?;
    table.add_links(kinds[0], &[&nodes, &columns(&|node| NODES + node % 100)?])?;
    table.add_links(kinds[1], &[&nodes, &columns(&|node| NODES + node / 200)?])?;
    let [a, b, city, trade] = &["a", "b", "city", "trade"].map(Variable::new);
    let has = |node| link!(kinds[0], node, city).and(link!(kinds[1], node, trade));
    let alike = Query::new([a, b, city, trade], has(a).and(has(b)))?.run(&table)?;
    let pairs = (0..NODES).flat_map(|node| {
        let first = node / 200 * 200 + node % 100;
        [first, first + 100].map(|other| vec![node, other, NODES + node % 100, NODES + node / 200])
    });
    assert!(sorted_ids(&alike)? == Vec::from_iter(pairs));
    assert!(candidates(&alike)? < 10 * u64::from(NODES));
    Ok(())
}

fn equal_values_are_joined_on(t: &Fixture) -> Result<()> {
    const NODES: u32 = 2002;
    let (table, [x, y], number, name) =
        (hubs(t, NODES)?, &["x", "y"].map(Variable::new), concept("number"), concept("name"));
    for node in 2..NODES {
        let own = if node == 3 { -0.0 } else { f64::from(node / 2 - 1) };
        table.set_value(
            AtomId(node),
            &number,
            Value::Float(vec![if node > 1999 { f64::NAN } else { own }]),
        )?;
        table.set_value(AtomId(node), &name, Value::String(vec![(node / 2).to_string()]))?;
    }
    let sides = link!(EDGE, x, concept("0")).and(link!(EDGE, y, concept("1")));
    let pairs = |test: Test| Query::new([x, y], sides.clone().and(test))?.run(&table);
    let twins = |end: u32| Vec::from_iter((2..end).step_by(2).map(|node| vec![node, node + 1]));
    for (test, end) in [
        (Test::equal(Reading::value(x, &number), Reading::value(y, &number)), 2000),
        (Test::same_value(x, &name, y, &name), NODES),
    ] {
        let matches = pairs(test)?;
        assert!(sorted_ids(&matches)? == twins(end) && candidates(&matches)? < 10_000);
    }

    let seven = Value::String(vec!["7".to_owned()]);
    let named =
        Query::new([x, y], link!(EDGE, x, y).and(Test::has_value(x, &name, seven.clone())))?;
    table.set_value(AtomId(14), &name, Value::Bool(vec![true]))?;
    table.set_value(AtomId(40), &name, seven)?;
    let matches = named.run(&table)?;
    assert!(sorted_ids(&matches)? == [[15, 1], [40, 0]] && candidates(&matches)? < 20);
    Ok(())
}

fn only_the_extreme_match_of_a_negation_is_compared(t: &Fixture) -> Result<()> {
    const NODES: u32 = 100_002;
    let (table, [x, y, z], key) =
        (hubs(t, NODES)?, &["x", "y", "z"].map(Variable::new), concept("key"));
    // With so many ties, trying the siblings one by one would take billions of steps.
    let number = |node: u32| if node == 9 { f64::NAN } else { f64::from(node % 6) - 2.5 };
    let valued = Vec::from_iter((3..NODES).map(AtomId));
    table.scatter(
        &key,
        &t.buffer(&valued)?,
        &t.buffer(&Vec::from_iter(valued.iter().map(|id| number(id.0))))?,
    )?;
    for (first, second, extremes) in [(y, x, 4..6), (x, y, 0..2)] {
        let beyond = link!(EDGE, y, z)
            .and(Test::greater(Reading::value(first, &key), Reading::value(second, &key)));
        let query = Query::new([x, z], link!(EDGE, x, z).and(Pattern::absent(beyond)))?;
        // Nothing is greater or less than no number, or than NaN.
        let wanted =
            (2..NODES).filter(|node| extremes.contains(&(node % 6)) || [2, 9].contains(node));
        assert!(
            sorted_ids(&query.run(&table)?)?
                == Vec::from_iter(wanted.map(|node| vec![node, node % 2]))
        );
    }
    Ok(())
}
