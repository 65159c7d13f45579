//! Cutting large relations down by the selective ones beside them, before the join.
//!
//! A join starts from one selective set and reaches the others late, with all that it has gathered
//! on the way. So where there are several, each first thins the relations that it touches.

use atomlane_core::Result;

use super::{Origin, Planner, Source};
use crate::execute::Execution;
use crate::formula::{Var, Vars, set_of};

/// A set is selective for a relation if it has at most one in so many of its values.
const SELECTIVE: usize = 4;

/// About how many rows of `relation` the one-variable `set` keeps, if it is selective for it.
fn kept_by(set: &Source, relation: &Source) -> Option<(usize, Var)> {
    let [(var, members)] = set.sizes.distinct[..] else { return None };
    let values = relation.sizes.distinct_of(var).filter(|values| members * SELECTIVE < *values)?;
    let can_shrink =
        relation.sizes.distinct.len() > 1 && matches!(relation.origin, Origin::Clause(_));
    can_shrink.then(|| (relation.sizes.rows * members / values, var))
}

impl Planner<'_, '_> {
    pub(super) fn reduce(&mut self, sources: &mut Vec<Source>) -> Result<()> {
        let anchors = sources
            .iter()
            .flat_map(|set| sources.iter().filter_map(|relation| kept_by(set, relation)));
        if set_of(anchors.map(|(_, var)| var)).count_ones() < 2 {
            return Ok(());
        }
        // The values that are left in a thinned relation can thin the next, but add nothing to the join.
        let mut implied: Vec<Source> = Vec::new();
        while sources.iter().all(|source| source.sizes.rows > 0) {
            let sets = sources.iter().chain(&implied).enumerate();
            let pairs = sets.flat_map(|(set_at, set)| {
                sources
                    .iter()
                    .enumerate()
                    .filter_map(move |(at, relation)| Some((kept_by(set, relation)?, set_at, at)))
            });
            let Some(((_, var), set_at, at)) = pairs.min() else { break };
            let set = sources.get(set_at).unwrap_or_else(|| &implied[set_at - sources.len()]);
            let order: Vec<_> = [var]
                .into_iter()
                .chain(sources[at].sizes.vars().filter(|other| *other != var))
                .collect();
            let pipeline = self.pipeline(&[set, &sources[at]], &[], &order, &[], Vars::MAX)?;
            let columns = Execution::of_all(&self.on, pipeline, Vars::MAX).collect(&order)?;
            let (thinned, sets) = self.computed(&order, columns)?;
            sources[at] = thinned;
            // Only a variable's smallest set would ever be chosen.
            implied.extend(sets);
            implied.sort_by_key(|set| set.sizes.distinct[0]);
            implied.dedup_by_key(|set| set.sizes.distinct[0].0);
            if set_at < sources.len() {
                sources.remove(set_at);
            }
        }
        Ok(())
    }
}
