//! Joining on equal values, where a filter would have to look at every pair.
//!
//! The filter stays, so a relation that is added here need only keep all the rows that it would pass.

use atomlane_core::Result;
use atomlane_core::arithmetic::Binary;
use atomlane_core::columns::{Column, Comparison, NONE};
use atomlane_core::relations::{Readings, Trie};

use super::order::Sizes;
use super::{Origin, Planner, Source, estimates};
use crate::formula::{Branch, Formula, Input, Numbers, Tree, Var, Vars};
use crate::limits::MAX_VARIABLES;

/// Making a relation of a value costs about what filtering this many rows does.
const ROWS_PER_VALUE: f64 = 4.0;

impl Planner<'_, '_> {
    pub(super) fn join_on_values(
        &mut self,
        branch: &Branch,
        sources: &mut Vec<Source>,
    ) -> Result<()> {
        for filter in &branch.filters {
            let Formula::Test(test, inputs) = &**filter else { continue };
            let (Some(Binary::Equal), [a, b]) = (test.comparison, &inputs[..]) else { continue };
            let var_of = |input: &Input| match input.tree {
                Tree::Variable(var) if branch.bound() >> var & 1 == 1 => Some(var),
                _ => None,
            };
            let (Some(first), Some(second)) = (var_of(a), var_of(b)) else { continue };
            let rows = estimates(sources, &[], Vars::MAX).all_rows();
            let firsts = self.readings(&a.numbers, false)?;
            if let Numbers::ClassOf(value) = &b.numbers {
                let holders = self.table.class_of(value).map_or(&[][..], |(_, holders)| holders);
                if holders.len() as f64 <= rows {
                    sources
                        .push(self.set_source(first, &self.on.device().upload(holders)?.cast()?)?);
                }
                continue;
            }
            let seconds = self.readings(&b.numbers, false)?;
            let cost = ROWS_PER_VALUE * (firsts.atoms() + seconds.atoms()) as f64;
            if first != second && cost < rows && self.variables < MAX_VARIABLES {
                sources.extend(self.by_value([(first, firsts), (second, seconds)])?);
            }
        }
        Ok(())
    }

    /// For each of two variables, its atoms beside a new variable that numbers their values.
    fn by_value(&mut self, sides: [(Var, Readings); 2]) -> Result<Vec<Source>> {
        let (on, value) = (&self.on, self.variables);
        self.variables += 1;
        let (mut numbered, mut sources) = (None::<Trie>, Vec::new());
        for (var, readings) in sides {
            let (atoms, numbers) = readings.all(on)?;
            let keys = on.keys_of(&numbers)?;
            let numbered = match &mut numbered {
                Some(known) => known,
                none => none.insert(Trie::of_rows(on, keys.clone())?),
            };
            let values: Column = numbered.descend(on, &keys)?.expect("a key has columns");
            let shared = on.filter(&values, Comparison::Different, NONE)?;
            let rows = on.keep(vec![atoms, values], shared)?;
            let len = rows[0].len();
            let sizes = Sizes::exactly(len, vec![(var, len), (value, len.min(numbered.len()?))]);
            sources.push(Source { sizes, origin: Origin::Computed(rows) });
        }
        Ok(sources)
    }
}
