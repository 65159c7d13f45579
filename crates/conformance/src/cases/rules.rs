//! Fixpoints of some size, and what stops them.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use atomlane_core::{AtomId, AtomTable, AtomType, Error, Result, StoredAtom};
use atomlane_query::{Pattern, Query, Rule, RuleSet, Term, Variable, fixpoint, link};

use super::interned::concept;
use super::queries::{EDGE, Edges, graph, sorted_ids, successors};
use crate::suite::ANY;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => a_closure_is_the_same_in_every_form, derived_atoms_have_ids_in_the_order_of_their_rows,
        cousins_are_found_through_a_projection, rules_in_force_join_only_what_is_new,
        a_cancelled_or_limited_fixpoint_adds_nothing, ever_deeper_links_are_an_error,
        rows_that_share_a_join_all_pass_it;
};

type Form = fn(&Variable, &Variable) -> Term;

const BINARY: Form = |x, y| link!(AtomType::MEMBER, x, y);
const EVALUATED: Form =
    |x, y| link!(AtomType::EVALUATION, concept("reach"), link!(AtomType::LIST, x, y));

/// A graph without cycles, in which each node leads to a few of the next thirty.
fn layered(nodes: u32) -> Edges {
    let ends = |from: u32| [1 + from * 7 % 11, 9 + from * 5 % 21].map(|step| (from, from + step));
    (0..nodes).flat_map(ends).filter(|(_, to)| *to < nodes).collect()
}

fn closure(edges: &Edges) -> Edges {
    let mut reached = Edges::new();
    for &(from, to) in edges.iter().rev() {
        let further = Vec::from_iter(successors(&reached, to));
        reached.extend(further.into_iter().chain([to]).map(|end| (from, end)));
    }
    reached
}

/// The rules of a closure, whose second joins two of its own rows unless it `is_linear`.
fn reach(form: Form, is_linear: bool) -> Result<[Rule; 2]> {
    let [x, y, z] = &["x", "y", "z"].map(Variable::new);
    let step = if is_linear { link!(EDGE, y, z) } else { form(y, z) };
    let first = Rule::new(Query::new([x, y], link!(EDGE, x, y))?, [form(x, y)])?;
    Ok([first, Rule::new(Query::new([x, y, z], form(x, y).and(step))?, [form(x, z)])?])
}

fn pairs(table: &AtomTable, form: Form) -> Result<Edges> {
    let [x, y] = &["x", "y"].map(Variable::new);
    Ok(sorted_ids(&Query::new([x, y], form(x, y))?.run(table)?)?
        .iter()
        .map(|row| (row[0], row[1]))
        .collect())
}

fn a_closure_is_the_same_in_every_form(t: &Fixture) -> Result<()> {
    for (nodes, form, is_linear) in
        [(400, BINARY, true), (250, EVALUATED, true), (150, BINARY, false)]
    {
        let (edges, mut rules) = (layered(nodes), Vec::from(reach(form, is_linear)?));
        let (table, wanted) = (graph(t, nodes, &edges)?, closure(&edges));
        // Some of the links that the rules make are there already.
        table.add_link(AtomType::LIST, &[AtomId(0), AtomId(nodes - 1)])?;
        let mut set = RuleSet::new(&table);
        rules.drain(..).for_each(|rule| set.push(rule));
        let (done, rewrites) = set.run_and_list()?;
        assert!(wanted.len() > 5000 && pairs(&table, form)? == wanted, "{nodes} nodes");

        let further = wanted.iter().flat_map(|&(x, y)| successors(&edges, y).map(move |z| (x, z)));
        assert_eq!(
            (rewrites[0].len(), rewrites[1].len()),
            (edges.len(), BTreeSet::from_iter(further).len())
        );
        let links =
            table.count_types()?.into_iter().filter(|(own, _)| own.is_link() && *own != EDGE);
        assert!(links.clone().all(
            |(own, count)| count == wanted.len() as u64 || (own, count) == (AtomType::LIST, 1)
        ));
        assert_eq!(fixpoint(&table, &reach(form, is_linear)?)?.added, 0, "after {done:?}");
    }
    Ok(())
}

fn derived_atoms_have_ids_in_the_order_of_their_rows(t: &Fixture) -> Result<()> {
    let edges = layered(200);
    let table = graph(t, 200, &edges)?;
    let start = table.len();
    fixpoint(&table, &reach(BINARY, true)?)?;
    let made = table.fetch(&Vec::from_iter(table.ids().skip(start)))?;
    let children = made.iter().map(|atom| match atom {
        StoredAtom::Link(AtomType::MEMBER, &[x, y]) => (x.0, y.0),
        other => panic!("{other:?}"),
    });
    assert!(children.eq(edges.iter().chain(closure(&edges).difference(&edges)).copied()));

    // The last of them were added in bulk, and are found, removed and added again like any other.
    let last = table.ids().next_back().expect("there are atoms");
    let atom = table.get(last)?;
    table.remove(&[last])?;
    assert_eq!((table.find(&atom)?, table.add(&atom)?), (None, AtomId(last.0 + 1)));
    assert_eq!(table.add(&table.get(AtomId(last.0 - 1))?)?, AtomId(last.0 - 1));
    Ok(())
}

fn cousins_are_found_through_a_projection(t: &Fixture) -> Result<()> {
    let ([a, b, x, y], edges) = (&["a", "b", "x", "y"].map(Variable::new), layered(150));
    let siblings = link!(EDGE, a, x).and(link!(EDGE, a, y)).and(Pattern::different(x, y));
    let below = BINARY(a, b).and(link!(EDGE, a, x)).and(link!(EDGE, b, y));
    let rules = [Query::new([a, x, y], siblings)?, Query::new([a, b, x, y], below)?]
        .map(|query| Rule::new(query, [BINARY(x, y)]));
    let table = graph(t, 150, &edges)?;
    fixpoint(&table, &rules.into_iter().collect::<Result<Vec<_>>>()?)?;

    let children = |(a, b)| {
        Vec::from_iter(
            successors(&edges, a).flat_map(|x| successors(&edges, b).map(move |y| (x, y))),
        )
    };
    let mut waiting =
        Vec::from_iter((0..150).flat_map(|a| children((a, a))).filter(|(x, y)| x != y));
    let mut wanted = Edges::new();
    while let Some(pair) = waiting.pop() {
        waiting.extend(if wanted.insert(pair) { children(pair) } else { Vec::new() });
    }
    assert!(wanted.len() > 5000 && pairs(&table, BINARY)? == wanted);
    Ok(())
}

fn rules_in_force_join_only_what_is_new(t: &Fixture) -> Result<()> {
    let mut edges = layered(100);
    let table = graph(t, 104, &edges)?;
    let (mut set, (sender, progress)) = (RuleSet::new(&table), std::sync::mpsc::channel());
    reach(BINARY, true)?.into_iter().for_each(|rule| set.push(rule));
    set.run()?;
    set.observe(move |now| {
        sender.send(now.atoms).unwrap_or_default();
        ControlFlow::Continue(())
    });
    for (from, to) in [(101, 102), (100, 101), (102, 103)] {
        edges.insert((from, to));
        table.add_link(EDGE, &[AtomId(from), AtomId(to)])?;
        set.run()?;
        assert!(progress.try_iter().max().is_some_and(|rows| rows <= 4), "it met few rows");
        assert!(pairs(&table, BINARY)? == closure(&edges));
    }
    Ok(())
}

fn a_cancelled_or_limited_fixpoint_adds_nothing(t: &Fixture) -> Result<()> {
    let edges = layered(120);
    let table = graph(t, 120, &edges)?;
    let (before, mut set) = (table.len(), RuleSet::new(&table));
    reach(EVALUATED, true)?.into_iter().for_each(|rule| set.push(rule));
    set.observe(
        |now| if now.rounds > 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
    );
    assert!(matches!(set.run(), Err(Error::Cancelled)) && table.len() == before);

    let all = 1 + 2 * closure(&edges).len();
    set.observe(|_| ControlFlow::Continue(()));
    let interrupted = atomlane_query::interruptible(|| true, || set.run());
    assert!(matches!(interrupted, Err(Error::Cancelled)) && table.len() == before);
    set.limit_atoms(all - 1);
    assert_error(set.run(), &["atoms that the rules add", &(all - 1).to_string()]);
    assert!(table.len() == before && table.find(&concept("reach"))?.is_none());
    set.limit_atoms(all);
    assert_eq!(set.run()?.added, all);
    assert!(pairs(&table, EVALUATED)? == closure(&edges));
    Ok(())
}

fn ever_deeper_links_are_an_error(t: &Fixture) -> Result<()> {
    let (table, [x, y]) = (graph(t, 2, &Edges::from([(0, 1)]))?, &["x", "y"].map(Variable::new));
    let doubling = link!(EDGE, link!(AtomType::LIST, x, x), y);
    let rule = Rule::new(Query::new([x, y], link!(EDGE, x, y))?, [doubling])?;
    assert_error(fixpoint(&table, [&rule]), &["ever deeper links"]);
    assert_eq!(table.len(), 3);
    Ok(())
}

/// Each round's new rows have a few values of `y` and many of `x`, which meets no other clause.
fn rows_that_share_a_join_all_pass_it(t: &Fixture) -> Result<()> {
    let (edges, [x, y, between, z]) =
        (layered(200), &["x", "y", "between", "z"].map(Variable::new));
    let two_steps = BINARY(x, y).and(link!(EDGE, y, between)).and(link!(EDGE, between, z));
    let further = Rule::new(Query::new([x, y, between, z], two_steps)?, [BINARY(x, z)])?;
    let (table, mut wanted) = (graph(t, 200, &edges)?, edges.clone());
    fixpoint(&table, [&reach(BINARY, true)?[0], &further])?;

    let mut waiting = Vec::from_iter(edges.iter().copied());
    while let Some((x, y)) = waiting.pop() {
        let ends = successors(&edges, y).flat_map(|between| successors(&edges, between));
        waiting.extend(ends.map(|z| (x, z)).filter(|row| wanted.insert(*row)));
    }
    assert!(wanted.len() > 5000 && pairs(&table, BINARY)? == wanted);
    Ok(())
}
