//! Random patterns on random graphs, beside a matcher that tries every assignment.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Batch, Result};
use atomlane_query::{Pattern, Query, Term, Variable};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::interned::concept;
use crate::fixture::for_all;
use crate::suite::ANY;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => random_patterns_match_a_brute_force_matcher, random_walks_match_a_brute_force_matcher;
};

const LINK_TYPES: &[AtomType] = &[AtomType::LIST, AtomType::LIST, AtomType::SET];

/// `none` occurs only under a negation, where it means "for none".
fn variable(name: &str) -> Variable {
    if name == "z" { Variable::typed(name, AtomType::CONCEPT) } else { Variable::new(name) }
}

fn node() -> impl Strategy<Value = Atom> {
    select(&["a", "b", "c"][..]).prop_map(concept)
}

fn atom() -> impl Strategy<Value = Atom> {
    let link = |child: BoxedStrategy<Atom>| {
        (select(LINK_TYPES), vec(child, 1..=3))
            .prop_map(|(atom_type, children)| Atom::link(atom_type, children).unwrap())
    };
    link(prop_oneof![6 => node(), 1 => link(node().boxed())].boxed())
}

fn clause(names: &'static [&'static str]) -> impl Strategy<Value = Term> {
    let leaf = move || prop_oneof![3 => select(names).prop_map(|name| Term::from(variable(name))), 1 => node().prop_map(Term::from)];
    let link = |child: BoxedStrategy<Term>| {
        (select(LINK_TYPES), vec(child, 1..=3))
            .prop_map(|(atom_type, children)| Term::Link(atom_type, children))
    };
    link(prop_oneof![12 => leaf(), 1 => link(leaf().boxed())].boxed())
}

fn conjunct() -> impl Strategy<Value = Pattern> {
    const OUTER: &[&str] = &["x", "y", "z"];
    let present = || clause(OUTER).prop_map(Pattern::from);
    let outer = || select(OUTER).prop_map(|name| Term::from(variable(name)));
    let identical = || {
        (outer(), prop_oneof![outer(), node().prop_map(Term::from), clause(OUTER)])
            .prop_map(|(a, b)| Pattern::Identical(a, b))
    };
    let inner = || clause(&["x", "y", "none"]).prop_map(Pattern::from);
    prop_oneof![
        5 => present(),
        2 => vec(present(), 2).prop_map(Pattern::Or),
        2 => inner().prop_map(Pattern::absent),
        1 => vec(inner(), 2).prop_map(|both| Pattern::absent(Pattern::And(both))),
        1 => identical(),
        2 => identical().prop_map(Pattern::absent),
        1 => (present(), present()).prop_map(|(a, b)| a.or(Pattern::absent(b))),
    ]
}

type Assignment<'a> = BTreeMap<&'a str, Atom>;

fn instance(term: &Term, values: &Assignment) -> Atom {
    match term {
        Term::Variable(variable) => values[variable.name()].clone(),
        Term::Atom(atom) => atom.clone(),
        Term::Link(atom_type, terms) => {
            Atom::link(*atom_type, terms.iter().map(|term| instance(term, values))).unwrap()
        }
        _ => unreachable!("no choice, wildcard or scope is generated"),
    }
}

fn holds(pattern: &Pattern, values: &mut Assignment, atoms: &BTreeSet<Atom>) -> bool {
    match pattern {
        Pattern::Present(term) => atoms.contains(&instance(term, values)),
        Pattern::Identical(a, b) | Pattern::Equal(a, b) => {
            instance(a, values) == instance(b, values)
        }
        Pattern::And(parts) => parts.iter().all(|part| holds(part, values, atoms)),
        Pattern::Or(parts) => parts.iter().any(|part| holds(part, values, atoms)),
        Pattern::Not(negated) => !atoms.iter().any(|atom| {
            values.insert("none", atom.clone());
            holds(negated, values, atoms)
        }),
        Pattern::Test(_) => unreachable!("no test is generated"),
    }
}

fn random_patterns_match_a_brute_force_matcher(t: &Fixture) -> Result<()> {
    compare(t, &["x", "y", "z"].map(variable), |_| Ok(())).map(drop)
}

/// Among many atoms that no variable admits, a walk of the incoming sets is cheaper than an index.
fn random_walks_match_a_brute_force_matcher(t: &Fixture) -> Result<()> {
    let in_graph = |name| {
        Variable::typed(name, AtomType::CONCEPT).or_type(AtomType::LIST).or_type(AtomType::SET)
    };
    let mut padding = Batch::new();
    for number in 0..5000 {
        padding.node(AtomType::PREDICATE, &number.to_string())?;
    }
    let walks = compare(t, &[in_graph("x"), in_graph("y"), variable("z")], |table| {
        table.add_batch(&padding)?;
        table.drop_indexes();
        table.build_index()
    })?;
    assert!(walks >= 75, "only {walks} clauses were walked, so little was tested");
    Ok(())
}

/// Calls `prepare` before each query, and gives the number of walks that they made.
fn compare(
    t: &Fixture,
    variables: &[Variable; 3],
    prepare: impl Fn(&AtomTable) -> Result<()>,
) -> Result<usize> {
    let (with_rows, walks) = (Cell::new(0), Cell::new(0));
    for_all(12, (vec(atom(), 8..14), vec(vec(conjunct(), 1..4), 8)), |(graph, patterns)| {
        let table = t.device.atom_table()?;
        graph.iter().try_for_each(|atom| table.add(atom).map(drop))?;
        let by_id = table.get_many(&(0..table.len() as u32).map(AtomId).collect::<Vec<_>>())?;
        let atoms: BTreeSet<_> = by_id.iter().cloned().collect();
        for mut conjuncts in patterns {
            // With every variable bound in every alternative, the answer is plain logic.
            conjuncts.extend(variables.iter().map(|variable| Pattern::Present(variable.into())));
            let pattern = Pattern::And(conjuncts);
            let mut wanted = Vec::new();
            for (x, y) in atoms.iter().flat_map(|x| atoms.iter().map(move |y| (x, y))) {
                for z in atoms.iter().filter(|z| z.atom_type() == AtomType::CONCEPT) {
                    let mut values =
                        Assignment::from([("x", x.clone()), ("y", y.clone()), ("z", z.clone())]);
                    wanted.extend(holds(&pattern, &mut values, &atoms).then_some([x, y, z]));
                }
            }
            prepare(&table)?;
            let matches = Query::new(variables, pattern.clone())?.run(&table)?;
            let rows = matches.rows()?.to_vecs()?;
            let mut found: Vec<_> = rows
                .iter()
                .map(|row| [0, 1, 2].map(|column| &by_id[row[column].0 as usize]))
                .collect();
            found.sort();
            assert!(
                found == wanted && matches.count()? == wanted.len() as u64,
                "{} rows, not {}, for {pattern:?}",
                found.len(),
                wanted.len()
            );
            walks.set(walks.get() + matches.explain()?.walks);
            with_rows.set(with_rows.get() + usize::from(!wanted.is_empty()));
        }
        Ok(())
    })?;
    assert!(
        with_rows.get() >= 25,
        "only {} patterns had rows, so little was tested",
        with_rows.get()
    );
    Ok(walks.get())
}
