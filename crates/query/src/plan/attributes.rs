//! Joining on several attributes at once, as on a composite key.
//!
//! To find the atoms with a given city and a given age, a join intersects two long lists, and does
//! so again for each row. One relation of the atoms with all of their attributes needs one search.

use atomlane_core::Result;

use super::order::{Estimates, Sizes};
use super::{Origin, Planner, Source};
use crate::execute::Execution;
use crate::formula::{Var, Vars, members, set_of};

/// The most rows that an attribute has for each atom, on average.
const MOST_VALUES: f64 = 1.25;
/// Indexes are kept and a combined relation is not, so it must look this many times cheaper.
const LEAST_GAIN: f64 = 3.0;

/// Some relations that each give one variable's atoms about one value.
struct Attributes {
    /// Positions among the sources.
    relations: Vec<usize>,
    /// Of their join. The variable of the atoms is first.
    sizes: Sizes,
}

impl Attributes {
    /// Those of a variable that are not `taken` and that the rest of the join meets, if there are several.
    fn of(var: Var, sources: &[Source], taken: &[usize]) -> Option<Self> {
        let is_met = |value: Var| {
            let mut others = sources.iter().filter(|own| own.sizes.distinct_of(var).is_none());
            others.any(|own| own.sizes.distinct_of(value).is_some())
        };
        let attribute = |(at, Source { sizes, origin }): (usize, &Source)| {
            let atoms = sizes.distinct_of(var)?;
            let &value = sizes.distinct.iter().find(|(own, _)| *own != var)?;
            let is_single =
                sizes.distinct.len() == 2 && sizes.rows as f64 <= MOST_VALUES * atoms as f64;
            let is_free = !taken.contains(&at) && !matches!(origin, Origin::Arranged(_));
            (is_single && is_free && is_met(value.0)).then_some((at, atoms, value))
        };
        let mut found = Vec::from_iter(sources.iter().enumerate().filter_map(attribute));
        found.sort_by_key(|(.., value)| *value);
        found.dedup_by_key(|(.., (value, _))| *value);
        let atoms = found.iter().map(|(_, atoms, _)| *atoms).min().filter(|_| found.len() > 1)?;
        let distinct = [(var, atoms)].into_iter().chain(found.iter().map(|(.., value)| *value));
        Some(Self {
            relations: found.iter().map(|(at, ..)| *at).collect(),
            sizes: Sizes { order_is_costly: true, ..Sizes::exactly(atoms, distinct.collect()) },
        })
    }
}

impl Planner<'_, '_> {
    pub(super) fn combine_attributes(&mut self, sources: &mut Vec<Source>) -> Result<()> {
        let (mut groups, mut taken) = (Vec::new(), Vec::new());
        for var in members(set_of(sources.iter().flat_map(|source| source.sizes.vars()))) {
            if let Some(group) = Attributes::of(var, sources, &taken) {
                taken.extend(&group.relations);
                groups.push(group);
            }
        }
        if groups.is_empty() || !is_worthwhile(sources, &groups, &taken) {
            return Ok(());
        }
        for Attributes { relations, sizes } in groups {
            let (parts, order) =
                (relations.iter().map(|&at| &sources[at]), Vec::from_iter(sizes.vars()));
            let pipeline = self.pipeline(&Vec::from_iter(parts), &[], &order, &[], Vars::MAX)?;
            let columns = Execution::of_all(&self.on, pipeline, Vars::MAX).collect(&order)?;
            let sizes = Sizes { rows: columns[0].len(), ..sizes };
            sources.push(Source { sizes, origin: Origin::Computed(columns) });
        }
        let mut positions = 0..;
        sources.retain(|_| positions.next().is_some_and(|at| !taken.contains(&at)));
        Ok(())
    }
}

fn is_worthwhile(sources: &[Source], groups: &[Attributes], taken: &[usize]) -> bool {
    let cost = |relations: Vec<&Sizes>| Estimates::of(relations, &[], Vars::MAX).least_cost();
    let rest = sources.iter().enumerate().filter(|(at, _)| !taken.contains(at));
    let combined = rest.map(|(_, own)| &own.sizes).chain(groups.iter().map(|own| &own.sizes));
    let making: f64 = groups
        .iter()
        .map(|own| cost(own.relations.iter().map(|&at| &sources[at].sizes).collect()))
        .sum();
    LEAST_GAIN * (making + cost(combined.collect()))
        < cost(sources.iter().map(|own| &own.sizes).collect())
}
