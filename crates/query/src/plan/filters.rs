//! From the filters of a branch to [`Check`]s, which need no table.

use atomlane_core::columns::NONE;
use atomlane_core::relations::Readings;
use atomlane_core::{Error, Result};

use super::Planner;
use crate::execute::{Check, Number, Subject};
use crate::formula::{Clause, Formula, Input, Numbers, Tree, Var, members, set_of};
use crate::operators::Scan;

/// Stands for the atom that a term matches, while that is looked up. No query has so many variables.
pub const WHOLE: Var = crate::limits::MAX_VARIABLES;

impl Planner<'_, '_> {
    /// Decides `formula` for rows of `joined`, which bind `order`. It may have other variables only under a negation.
    pub(super) fn check(
        &mut self,
        formula: &Formula,
        order: &[Var],
        joined: &[Scan],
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
            Formula::And(parts) => Check::combined(each(parts)?, true),
            Formula::Or(parts) => Check::combined(each(parts)?, false),
            Formula::Not(negated)
                if negated.outer_vars() & !bound == 0
                    || matches!(**negated, Formula::Clause(_)) =>
            {
                self.check(negated, order, joined)?.negated()
            }
            Formula::Not(negated) => self.exists(negated, order, joined)?.negated(),
            Formula::Defined(inputs) => Check::Defined(self.numbers(inputs, false, joined)?),
            Formula::Test(test, inputs) => {
                Check::Test(test.clone(), self.numbers(inputs, test.refuses_vectors, joined)?)
            }
            Formula::Clause(Clause { tree: Tree::Constant(atom), root: None }) => {
                Check::Always(self.terms.id_of(atom) != NONE)
            }
            Formula::Clause(clause @ Clause { tree: Tree::Twin(of), root: Some(root) }) => {
                let (twins, vars) = (self.twins(*root, of)?, vars_of(clause));
                let twins = twins.map(|twins| self.at_hand(&twins, &vars)).transpose()?.flatten();
                twins.map_or(Check::Always(false), |twins| Check::Starts(twins.runs, vars))
            }
            Formula::Clause(clause @ Clause { tree, root: Some(root) })
                if clause.vars() & !bound == 0 && !tree.has_wildcard() =>
            {
                Check::Same(*root, self.subject(tree, joined)?)
            }
            Formula::Clause(clause) => {
                let vars = vars_of(clause);
                Check::Starts(self.probed(clause, &vars, joined)?, vars)
            }
        })
    }

    fn subject(&mut self, tree: &Tree, joined: &[Scan]) -> Result<Subject> {
        Ok(match tree {
            Tree::Constant(atom) => Subject::Constant(self.terms.id_of(atom)),
            Tree::Variable(var) => Subject::Variable(*var),
            _ => {
                let (clause, vars) = (
                    Clause { tree: tree.clone(), root: Some(WHOLE) },
                    Vec::from_iter(members(tree.vars())),
                );
                Subject::Link(self.resolve(&clause, &vars, joined)?.0, vars)
            }
        })
    }

    pub fn numbers(
        &mut self,
        inputs: &[Input],
        refuses_vectors: bool,
        joined: &[Scan],
    ) -> Result<Vec<Number>> {
        let number = |Input { tree, numbers }: &Input| {
            if let Numbers::ClassOf(value) = numbers {
                return Ok(Number::Constant(
                    self.table.class_of(value).map_or(-1.0, |(class, _)| class),
                ));
            }
            let among = self.readings(numbers, refuses_vectors)?;
            if refuses_vectors && among.has_vectors() {
                return Err(Error::Unsupported(
                    "this comparison or aggregate works on single numbers, and some that it could read are vectors".to_owned(),
                ));
            }
            let is_total = matches!(numbers, Numbers::Listed(listing) if listing.is_total);
            Ok(Number::Read { of: self.subject(tree, joined)?, among: Box::new(among), is_total })
        };
        inputs.iter().map(number).collect()
    }

    pub(super) fn readings(&mut self, numbers: &Numbers, is_exact: bool) -> Result<Readings> {
        match numbers {
            Numbers::Under(key) => self.table.numbers_under(key, is_exact),
            Numbers::Classes(key) => self.table.classes_under(key),
            Numbers::Names => self.table.number_names(is_exact),
            Numbers::Listed(listing) => Ok(listing.numbers.clone()),
            Numbers::ClassOf(_) => unreachable!("it is the same for every atom"),
        }
    }
}
