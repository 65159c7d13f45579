//! From the filters of a branch to [`Check`]s, which need no table.

use std::collections::hash_map::Entry;

use atomlane_core::table_backend::{FirstNumbers, NONE};
use atomlane_core::{Error, Result};

use crate::access::Resolved;
use crate::check::{Check, Number, Subject};
use crate::formula::{Clause, Formula, Input, Numbers, Tree, Var, members, set_of};
use crate::planner::Planner;

/// Stands for the atom that a term matches, while that is looked up. No query has so many variables.
const WHOLE: Var = crate::limits::MAX_VARIABLES;

impl Planner<'_, '_> {
    /// Decides `formula` for rows of `joined`, which bind `order`. It may have other variables only under a negation.
    pub fn check(
        &mut self,
        formula: &Formula,
        order: &[Var],
        joined: &[Resolved],
    ) -> Result<Check> {
        let bound = set_of(order.iter().copied());
        // Rows come sorted in the order of binding, so a search in that order goes on from the last.
        let vars_of = |clause: &Clause| {
            Vec::from_iter(order.iter().copied().filter(|var| clause.vars() >> var & 1 == 1))
        };
        let mut each = |parts: &[Formula]| {
            parts.iter().map(|part| self.check(part, order, joined)).collect::<Result<_>>()
        };
        Ok(match formula {
            Formula::And(parts) => Check::All(each(parts)?),
            Formula::Or(parts) => Check::Any(each(parts)?),
            Formula::Not(negated)
                if negated.outer_vars() & !bound == 0
                    || matches!(**negated, Formula::Clause(_)) =>
            {
                Check::Not(Box::new(self.check(negated, order, joined)?))
            }
            Formula::Not(negated) => Check::Not(Box::new(self.exists(negated, order, joined)?)),
            Formula::Defined(inputs) => Check::Defined(self.numbers(inputs, false, joined)?),
            Formula::Test(test, inputs) => {
                Check::Test(test.clone(), self.numbers(inputs, test.refuses_vectors, joined)?)
            }
            Formula::Clause(Clause { tree: Tree::Constant(atom), root: None }) => {
                Check::Always(self.id_of(atom) != NONE)
            }
            Formula::Clause(clause @ Clause { tree: Tree::Twin(of), root: Some(root) }) => {
                let (twins, vars) = (self.twins(*root, of)?, vars_of(clause));
                let twins = twins.map(|twins| self.at_hand(&twins, &vars)).transpose()?.flatten();
                twins.map_or(Check::Always(false), |twins| Check::Starts(twins, vars))
            }
            Formula::Clause(clause @ Clause { tree, root: Some(root) })
                if clause.vars() & !bound == 0 =>
            {
                Check::Same(*root, self.subject(tree, joined)?)
            }
            Formula::Clause(clause) => {
                let vars = vars_of(clause);
                Check::Starts(self.resolve(clause, &vars, joined)?.relation, vars)
            }
        })
    }

    fn subject(&mut self, tree: &Tree, joined: &[Resolved]) -> Result<Subject> {
        Ok(match tree {
            Tree::Constant(atom) => Subject::Constant(self.id_of(atom)),
            Tree::Variable(var) => Subject::Variable(*var),
            Tree::Link(..) | Tree::Scope(..) | Tree::Twin(_) => {
                let vars: Vec<_> = members(tree.vars()).collect();
                Subject::Link(
                    self.resolve(&Clause { tree: tree.clone(), root: Some(WHOLE) }, &vars, joined)?
                        .relation,
                    vars,
                )
            }
        })
    }

    fn numbers(
        &mut self,
        inputs: &[Input],
        refuses_vectors: bool,
        joined: &[Resolved],
    ) -> Result<Vec<Number>> {
        let number = |Input { tree, numbers }: &Input| {
            let among = self.first_numbers(numbers)?;
            if refuses_vectors && among.has_vectors {
                return Err(Error::Unsupported("this comparison works on single numbers, and some that it could read are vectors".to_owned()));
            }
            let is_total = matches!(numbers, Numbers::Listed(listing) if listing.is_total);
            Ok(Number { of: self.subject(tree, joined)?, among, is_total })
        };
        inputs.iter().map(number).collect()
    }

    fn first_numbers(&mut self, numbers: &Numbers) -> Result<FirstNumbers> {
        match numbers {
            Numbers::Under(key) => match self.numbers.entry(key.clone()) {
                Entry::Occupied(known) => Ok(known.get().clone()),
                Entry::Vacant(place) => Ok(place.insert(self.table.first_numbers(key)?).clone()),
            },
            Numbers::Names => self.indexes.numbers(&mut self.table),
            Numbers::Listed(listing) => {
                FirstNumbers::upload(self.table.device(), listing.vectors.iter().cloned())
            }
        }
    }
}
