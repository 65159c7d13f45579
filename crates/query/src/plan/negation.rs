//! A query inside a negation: whether some values of its own variables make a formula hold.
//!
//! One that is no larger than its relations is answered once, while planning. A larger one may have
//! a row for each pair of atoms, so it is asked only about the rows that reach it, as they do.

use atomlane_core::Result;

use super::access::fewest_values;
use super::order::Sizes;
use super::{Planner, Source, estimates};
use crate::execute::{Check, Execution};
use crate::formula::{Branch, Clause, Formula, Tree, Var, Vars, check_branches, set_of};
use crate::operators::Scan;

impl Planner<'_, '_> {
    /// Passes the rows of `joined`, which bind `order`, for which `formula` has a match.
    pub(super) fn exists(
        &mut self,
        formula: &Formula,
        order: &[Var],
        joined: &[Scan],
    ) -> Result<Check> {
        let branches = formula.branches(set_of(order.iter().copied()))?;
        // Each alternative has its own plan for the negations inside it.
        let around = self.negated_alternatives;
        check_branches(around * branches.len())?;
        self.negated_alternatives *= branches.len();
        let ways = branches.into_iter().map(|branch| self.has_match(branch, order, joined));
        let check = ways.collect::<Result<_>>().map(|ways| Check::combined(ways, false));
        self.negated_alternatives = around;
        check
    }

    fn has_match(&mut self, mut branch: Branch, outer: &[Var], joined: &[Scan]) -> Result<Check> {
        let shared =
            Vec::from_iter(outer.iter().copied().filter(|var| branch.bound() >> var & 1 == 1));
        let wanted = set_of(shared.iter().copied());
        // A row's own variable need not range over the table for the sake of a filter.
        let is_own = |clause: &Clause| matches!(clause, Clause { tree: Tree::Variable(var), root: None } if shared.contains(var));
        branch.clauses.retain(|clause| !is_own(clause));
        let only_filtered = wanted & !branch.bound();

        // These depend on which relations were walked, but no order of rows depends on this plan.
        let mut sets = Vec::new();
        for &var in shared.iter().filter(|var| only_filtered >> *var & 1 == 0) {
            if let Some((values, part)) = fewest_values(joined, var)? {
                sets.push(self.set_source_in(var, &values, part)?);
            }
        }
        let Some(mut sources) = self.sources(&branch, sets)? else {
            return Ok(Check::Always(false));
        };
        if only_filtered != 0 {
            self.keep_extremes(&mut branch, &mut sources, wanted)?;
        } else {
            let estimates = estimates(&sources, &branch.filters, wanted);
            let order = estimates.cheapest(&[]);
            if shared.is_empty() || estimates.stays_small(&order) {
                let pipeline =
                    self.pipeline(&Vec::from_iter(&sources), &[], &order, &branch.filters, wanted)?;
                let mut execution = Execution::of_all(&self.on, pipeline, wanted);
                return Ok(match shared.is_empty() {
                    true => Check::Always(execution.next_rows()?.is_some()),
                    false => Check::Starts(vec![execution.projection(&shared)?], shared),
                });
            }
        }
        let order = order_after(&shared, &sources, &branch, wanted);
        self.pipeline(&Vec::from_iter(&sources), &shared, &order, &branch.filters, wanted)
            .map(Check::Search)
    }
}

/// The order of a branch's own variables, in one row that binds those `given`.
fn order_after(given: &[Var], sources: &[Source], branch: &Branch, wanted: Vars) -> Vec<Var> {
    let row = Sizes::exactly(1, given.iter().map(|var| (*var, 1)).collect());
    let filters = Vec::from_iter(branch.filters.iter().map(|filter| filter.vars()));
    let sizes = sources.iter().map(|source| &source.sizes).chain([&row]);
    super::Estimates::of(sizes, &filters, wanted).cheapest(given).split_off(given.len())
}
