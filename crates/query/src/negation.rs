//! A query inside a negation: whether some values of its own variables make a formula hold.
//!
//! One that is no larger than its relations is answered once, while planning. A larger one may have
//! a row for each pair of atoms, so it is asked only about the rows that reach it, as they do.

use atomlane_core::Result;
use atomlane_core::table_backend::{Column, Comparison, NONE, Operand};

use crate::access::{Resolved, fewest_values};
use crate::check::Check;
use crate::formula::{Branch, Formula, Var, check_branches, set_of};
use crate::join::{Bindings, Join, Plan};
use crate::order::Estimates;
use crate::planner::Planner;
use crate::trie::{Ops, Relation, Trie};

impl Planner<'_, '_> {
    /// Passes the rows of `joined`, which bind `order`, for which `formula` has a match.
    pub fn exists(
        &mut self,
        formula: &Formula,
        order: &[Var],
        joined: &[Resolved],
    ) -> Result<Check> {
        let branches = formula.branches(set_of(order.iter().copied()))?;
        // Each alternative has its own plan for the negations inside it.
        let around = self.negated_alternatives;
        check_branches(around * branches.len())?;
        self.negated_alternatives *= branches.len();
        let ways = branches.iter().map(|branch| self.has_match(branch, order, joined));
        let check = ways.collect::<Result<_>>().map(Check::Any);
        self.negated_alternatives = around;
        check
    }

    fn has_match(&mut self, branch: &Branch, outer: &[Var], joined: &[Resolved]) -> Result<Check> {
        let shared: Vec<_> =
            outer.iter().copied().filter(|var| branch.bound() >> var & 1 == 1).collect();
        // These depend on which relations were walked, but no order of rows depends on this plan.
        let mut sets = Vec::new();
        for &var in &shared {
            if let Some((values, part)) = fewest_values(joined, var)? {
                sets.push(self.set_source_in(var, values, part)?);
            }
        }
        let Some(sources) = self.sources(branch, sets)? else { return Ok(Check::Always(false)) };
        let estimates = Estimates::of(sources.iter().map(|source| &source.sizes));
        let (sources, order) = (Vec::from_iter(&sources), estimates.cheapest(&[]));
        if !shared.is_empty() && !estimates.stays_small(&order) {
            let plan =
                self.join_in_order(&sources, &estimates.cheapest(&shared), &branch.filters)?;
            return Ok(Check::Search(plan, shared));
        }
        let plan = self.join_in_order(&sources, &order, &branch.filters)?;
        let mut join = Join::new(&self.ops, plan, set_of(shared.iter().copied()), u64::MAX)?;
        Ok(if shared.is_empty() {
            Check::Always(join.next_rows()?.is_some())
        } else {
            Check::Starts(projection(&self.ops, &mut join, &shared)?, shared)
        })
    }
}

/// What a [`Check::Search`] comes to for some rows.
pub fn search(ops: &Ops, plan: &Plan, vars: &[Var], rows: &Bindings) -> Result<Check> {
    let join_for = |asked: &[Column]| {
        let plan = plan.held_to(Relation::whole(Trie::of_sorted(ops, asked)?));
        Join::new(ops, plan, set_of(vars.iter().copied()), u64::MAX)
    };
    // One match is enough, and a row that has a hub's worth of them is likely to meet one at once.
    let asked = ops.distinct_rows(vars.iter().map(|var| rows.column(*var).clone()).collect())?;
    let mut hurried = join_for(&asked)?;
    hurried.hurries_from = vars.len();
    let mut found = vec![projection(ops, &mut hurried, vars)?];
    if hurried.has_skipped
        && let Some(positions) = found[0].descend(ops, asked.iter())?
    {
        let missed = ops.filter(&positions, Comparison::Equal, Operand::Constant(NONE))?;
        let rest = missed.map_or(Ok(asked.clone()), |missed| ops.pick_all(&asked, &missed))?;
        found.push(projection(ops, &mut join_for(&rest)?, vars)?);
    }
    Ok(Check::Any(found.into_iter().map(|found| Check::Starts(found, vars.to_vec())).collect()))
}

/// The values that some variables have in the rows of a join.
fn projection(ops: &Ops, join: &mut Join, vars: &[Var]) -> Result<Relation> {
    let columns = join.collect(vars, |columns| ops.distinct_rows(columns))?;
    Ok(Relation::whole(Trie::of_sorted(ops, &ops.sorted(columns)?)?))
}
