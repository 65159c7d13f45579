//! Random programs of rules, beside a naive stratified evaluation.

use std::cell::Cell;

use atomlane_core::Result;
use atomlane_query::fixpoint;
use proptest::collection::vec;

use crate::datalog::{Model, facts, rule, stored};
use crate::fixture::{assert_error, for_all};
use crate::suite::ANY;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => random_programs_match_a_naive_stratified_model;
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
