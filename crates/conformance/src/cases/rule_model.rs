//! Random programs of rules, and random histories, beside a naive stratified evaluation.

use std::cell::Cell;

use atomlane_core::{Atom, Result};
use atomlane_query::{RuleSet, fixpoint};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::datalog::{Clause, Model, facts, rule, stored, weighed_rule};
use crate::fixture::{assert_error, for_all};
use crate::suite::{ANY, F64};
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => random_programs_match_a_naive_stratified_model;
    F64 => random_histories_match_a_naive_model;
};

fn random_programs_match_a_naive_stratified_model(t: &Fixture) -> Result<()> {
    let (cycles, negating) = (Cell::new(0), Cell::new(0));
    for_all(80, (facts(10..30), vec(rule(), 1..6)), |(facts, program)| {
        let mut model = Model::default();
        facts.iter().for_each(|fact| model.add(fact));
        let (before, is_stratified) = (model.atoms.clone(), model.derive(&program));
        let mut rules = program.iter().map(|rule| rule.built()).collect::<Result<Vec<_>>>()?;
        for _each_order in 0..2 {
            let table = t.device.atom_table()?;
            facts.iter().try_for_each(|fact| table.add(fact).map(drop))?;
            match is_stratified {
                true => {
                    assert_eq!(fixpoint(&table, &rules)?.added, model.atoms.len() - before.len())
                }
                false => assert_error(fixpoint(&table, &rules), &["cycle through negation"]),
            }
            assert!(stored(&table)? == model.atoms);
            rules.reverse();
        }
        let negates = program.iter().any(|rule| rule.negates());
        cycles.set(cycles.get() + usize::from(!is_stratified));
        negating.set(negating.get() + usize::from(negates && model.atoms != before));
        Ok(())
    })?;
    assert!(
        cycles.get() >= 3 && negating.get() >= 15,
        "{cycles:?} {negating:?}: little was tested"
    );
    Ok(())
}

#[derive(Clone, Debug)]
enum Event {
    Add(Vec<Atom>),
    Remove(Index),
    /// Gives a node a weight, or erases it.
    Weigh(usize, Option<u8>),
    Ask(Clause),
    Keep(Clause),
    Settle,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        4 => facts(1..4).prop_map(Event::Add),
        2 => any::<Index>().prop_map(Event::Remove),
        3 => (0..4usize, proptest::option::weighted(0.9, 0..3u8)).prop_map(|(node, weight)| Event::Weigh(node, weight)),
        3 => weighed_rule().prop_map(Event::Ask),
        2 => weighed_rule().prop_map(Event::Keep),
        4 => Just(Event::Settle),
    ]
}

fn random_histories_match_a_naive_model(t: &Fixture) -> Result<()> {
    let (rows, later_atoms) = (Cell::new(0), Cell::new(0));
    for_all(20, (facts(10..25), vec(event(), 40..60)), |(facts, events)| {
        let (table, mut model) = (t.device.atom_table()?, Model::default());
        let (mut set, mut program, mut runs) = (RuleSet::new(&table), Vec::new(), 0);
        for event in [Event::Add(facts)].into_iter().chain(events) {
            match event {
                Event::Add(facts) => {
                    facts.iter().try_for_each(|fact| table.add(fact).map(|_| model.add(fact)))?
                }
                Event::Remove(index) => {
                    let atom = model.remove(index.index(model.atoms.len()));
                    table.remove_recursively(&Vec::from_iter(table.find(&atom)?))?;
                }
                Event::Weigh(node, weight) => model.weigh(&table, node, weight)?,
                Event::Ask(clause) => {
                    let matches = clause.query()?.run(&table)?;
                    let found =
                        matches.rows()?.to_vecs()?.into_iter().map(|row| table.get_many(&row));
                    let mut found = found.collect::<Result<Vec<_>>>()?;
                    found.sort();
                    assert!(found == model.rows(&clause) && matches.count()? == found.len() as u64);
                    rows.set(rows.get() + found.len());
                }
                Event::Keep(clause)
                    if Model::default()
                        .derive(&[&program[..], std::slice::from_ref(&clause)].concat()) =>
                {
                    set.push(clause.built()?);
                    program.push(clause);
                }
                Event::Keep(_) => {}
                Event::Settle => {
                    model.derive(&program);
                    let added = set.run()?.added;
                    later_atoms.set(later_atoms.get() + if runs > 0 { added } else { 0 });
                    runs += usize::from(!program.is_empty());
                    assert!(stored(&table)? == model.atoms);
                }
            }
        }
        Ok(())
    })?;
    assert!(
        rows.get() >= 40 && later_atoms.get() >= 60,
        "{rows:?} {later_atoms:?}: little was tested"
    );
    Ok(())
}
