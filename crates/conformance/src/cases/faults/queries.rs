//! Queries, rules, groups and nearest vectors.

use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Device, Metric, Result, Value};
use atomlane_expr::greater;
use atomlane_query::{Groups, Matches, Query, Reading, Rule, Variable, fixpoint, link};

use super::{Faulty, contents};
use crate::cases::interned::{add_numbered, concept};
use crate::suite::{ANY, F64};
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => a_failed_match_can_be_tried_again, a_failed_walk_can_be_tried_again,
        a_failed_rule_adds_nothing, a_failed_fixpoint_adds_nothing, a_failed_splice_adds_nothing,
        a_failed_search_for_the_nearest_can_be_tried_again,
        a_failed_match_of_globs_can_be_tried_again;
    F64 => failed_groups_can_be_tried_again, a_failed_ranking_keeps_the_groups;
};

/// The lists 0-1 and 1-2.
fn chain(device: &Device) -> Result<AtomTable> {
    let table = device.atom_table()?;
    for pair in add_numbered(&table, 3)?.windows(2) {
        table.add_link(AtomType::LIST, pair)?;
    }
    Ok(table)
}

fn transitivity() -> Result<Rule> {
    let [x, y, z] = ["x", "y", "z"].map(Variable::new);
    let path = link!(AtomType::LIST, &x, &y).and(link!(AtomType::LIST, &y, &z));
    Rule::new(Query::new([&x, &y, &z], path)?, [link!(AtomType::LIST, &x, &z)])
}

fn a_failed_match_can_be_tried_again(t: &Fixture) -> Result<()> {
    let rule = transitivity()?;
    let answer = |table: &AtomTable| {
        let matches = rule.query().run(table)?;
        Ok((matches.count()?, matches.rows()?.to_vecs()?))
    };
    Faulty::new(t)?.sweep(chain, answer, contents)
}

fn a_failed_walk_can_be_tried_again(t: &Fixture) -> Result<()> {
    let x = Variable::new("x");
    let query = Query::new([&x], link!(AtomType::LIST, concept("1"), &x))?;
    let indexed = |device: &Device| {
        let table = chain(device)?;
        add_numbered(&table, 200)?;
        table.build_index().map(|()| table)
    };
    assert_eq!(query.run(&indexed(&t.device)?)?.explain()?.walks, 1);
    Faulty::new(t)?.sweep(indexed, |table| query.run(table)?.rows()?.to_vecs(), contents)
}

fn a_failed_rule_adds_nothing(t: &Fixture) -> Result<()> {
    let rule = transitivity()?;
    Faulty::new(t)?.sweep(chain, |table| Ok(rule.apply(table)?.len()), contents)
}

fn a_failed_fixpoint_adds_nothing(t: &Fixture) -> Result<()> {
    let (query, [x, y]) = pairs()?;
    let symmetry = Rule::new(query, [link!(AtomType::LIST, &y, &x)])?;
    Faulty::new(t)?.sweep(chain, |table| Ok(fixpoint(table, [&symmetry])?.added), contents)
}

fn a_failed_splice_adds_nothing(t: &Fixture) -> Result<()> {
    let all = Variable::new("all").glob(1..);
    let rule =
        Rule::new(Query::new([&all], link!(AtomType::LIST, &all))?, [link!(AtomType::EDGE, &all)])?;
    Faulty::new(t)?.sweep(chain, |table| Ok(rule.apply(table)?.len()), contents)
}

/// The chain, with a number on each node.
fn weighed_chain(device: &Device) -> Result<AtomTable> {
    let table = chain(device)?;
    for id in 0..3 {
        table.set_value(AtomId(id), &concept("kg"), Value::Float32(vec![id as f32]))?;
    }
    table.barrier().map(|()| table)
}

fn pairs() -> Result<(Query, [Variable; 2])> {
    let [x, y] = ["x", "y"].map(Variable::new);
    Ok((Query::new([&x, &y], link!(AtomType::LIST, &x, &y))?, [x, y]))
}

fn failed_groups_can_be_tried_again(t: &Fixture) -> Result<()> {
    let (query, [x, y]) = pairs()?;
    let grouping = query.group_by([&x]).count_distinct(&y).mean(Reading::value(&y, &concept("kg")));
    Faulty::new(t)?.sweep(weighed_chain, |table| grouping.run(table)?.to_vecs(), values)
}

fn a_failed_ranking_keeps_the_groups(t: &Fixture) -> Result<()> {
    let (faulty, (query, [x, y])) = (Faulty::new(t)?, pairs()?);
    let grouping = query.group_by([&x, &y]).sum(Reading::value(&y, &concept("kg")));
    let groups = &grouping.run(&weighed_chain(&faulty.device)?)?;
    let sums = &groups.values()[0];
    let operations: [&dyn Fn() -> Result<Groups>; 4] = [
        &|| groups.top(1, sums),
        &|| groups.top_of_each(&x, 1, sums),
        &|| groups.ordered_by(-sums),
        &|| groups.having(greater(sums, 1.0)),
    ];
    for operation in operations {
        faulty.sweep(|_| Ok(()), |()| operation()?.to_vecs(), |()| groups.to_vecs())?;
    }
    let store = |table: &AtomTable| groups.store(table, &x, &concept("kg"), sums).map(drop);
    faulty.sweep(weighed_chain, store, values)
}

fn a_failed_search_for_the_nearest_can_be_tried_again(t: &Fixture) -> Result<()> {
    let (faulty, (query, [x, _])) = (Faulty::new(t)?, pairs()?);
    let wanted = faulty.device.upload(&[0.9f32, 0.1])?;
    let matched = |device: &Device| {
        let table = weighed_chain(device)?;
        Ok((query.run(&table)?, table))
    };
    let search = |(matches, table): &(Matches, AtomTable)| {
        matches.nearest(table, &x, &concept("kg"), &wanted, 1, Metric::Euclidean)?.to_vecs()
    };
    faulty.sweep(matched, search, |(_, table)| values(table))
}

fn a_failed_match_of_globs_can_be_tried_again(t: &Fixture) -> Result<()> {
    let [front, back] = ["front", "back"].map(|name| Variable::new(name).glob(0..));
    let query = Query::new([&front, &back], link!(AtomType::LIST, &front, concept("1"), &back))?;
    let runs = |table: &AtomTable| table.get_many(&query.run(table)?.rows()?.to_vecs()?.concat());
    Faulty::new(t)?.sweep(chain, runs, |table| Ok(table.len()))
}

fn values(table: &AtomTable) -> Result<Vec<Vec<(Atom, Value)>>> {
    table.values_many(&Vec::from_iter(table.ids()))
}
