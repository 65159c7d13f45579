//! Whether any match has a greater number than a row's own depends only on the greatest of them.

use atomlane_core::Result;
use atomlane_core::arithmetic::Binary;
use atomlane_core::columns::{Comparison, NONE};

use super::{Planner, Source, estimates};
use crate::execute::Execution;
use crate::formula::{Branch, Formula, Input, Tree, Vars, members};

impl Planner<'_, '_> {
    /// If one comparison is all that ties a negated branch to the `outer` variables that its clauses
    /// lack, this keeps only the extreme match for each binding of the outer ones that they have.
    pub(super) fn keep_extremes(
        &mut self,
        branch: &mut Branch,
        sources: &mut Vec<Source>,
        outer: Vars,
    ) -> Result<()> {
        let (keys, only_filtered) = (outer & branch.bound(), outer & !branch.bound());
        let (tying, own): (Vec<_>, Vec<_>) =
            branch.filters.iter().cloned().partition(|filter| filter.vars() & only_filtered != 0);
        let [filter] = &tying[..] else { return Ok(()) };
        let Formula::Test(test, inputs) = &**filter else { return Ok(()) };
        let is_outer = |input: &Input| input.tree.vars() & !outer == 0;
        let (inner, is_greatest) = match (test.comparison, &inputs[..]) {
            (Some(Binary::Greater), [inner, row]) if is_outer(row) => (inner, true),
            (Some(Binary::Greater), [row, inner]) if is_outer(row) => (inner, false),
            _ => return Ok(()),
        };
        let (Tree::Variable(var), false) = (&inner.tree, is_outer(inner)) else { return Ok(()) };
        let (wanted, vars) = (keys | 1 << var, Vec::from_iter(members(keys).chain([*var])));
        let estimates = estimates(sources, &own, wanted);
        let order = estimates.cheapest(&[]);
        if !estimates.stays_small(&order) {
            return Ok(());
        }

        let (on, width) = (&self.on.clone(), vars.len() - 1);
        let pipeline = self.pipeline(&Vec::from_iter(&*sources), &[], &order, &own, wanted)?;
        let mut rows = Execution::of_all(on, pipeline, wanted).collect(&vars)?;
        let (_, numbers) = self.readings(&inner.numbers, false)?.read(on, &rows[width])?;
        rows.splice(width..width, on.keys_of(&numbers)?);
        // A missing number reads as NaN, which passes no comparison.
        let numbered = on.filter(&rows[width], Comparison::Different, NONE)?;
        let mut rows = on.sorted_by_first(width + 2, on.keep(rows, numbered)?)?;
        let (atoms, len) = (rows.remove(width + 2), rows[0].len());
        rows.truncate(width);
        let starts = match width {
            0 => on.positions(len.min(1))?,
            _ => on.run_starts(&rows)?.map_or_else(|| on.positions(len), Ok)?,
        };
        let chosen = match is_greatest && len > 0 {
            // With one more in front, the last of each group is where the next one started.
            true => {
                let ends = on.concat([&starts.slice(1..)?, &on.repeat(len as u32, 1)?])?;
                on.gather(&on.concat([&on.repeat(NONE, 1)?, &atoms])?, &ends)?
            }
            false => on.gather(&atoms, &starts)?,
        };
        let extremes = [on.gather_all(&rows, &starts)?, vec![chosen]].concat();
        (*sources, branch.filters) = (vec![self.computed(&vars, extremes)?.0], tying);
        Ok(())
    }
}
