//! Choosing the order in which to bind variables, from estimates of each step's work.

use atomlane_core::relations::Statistics;

use crate::formula::{Var, Vars, members, set_of};

/// Of the partial orders of each length, only so many of the cheapest are taken further, and
/// fewer where there are more than 8 variables or relations.
const BEAM: usize = 64;

// Costs for one element, in units of a sequential copy.
const SEARCH: f64 = 6.0;
const OPEN_LIST: f64 = 3.0;
const SORT: f64 = 15.0;

/// What is known of a relation.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub rows: usize,
    /// Its variables, each with the number of its distinct values.
    pub distinct: Vec<(Var, usize)>,
    /// For those variables whose rows crowd onto few values, how many times more often two rows
    /// agree than if they were spread evenly.
    pub skews: Vec<(Var, f64)>,
    /// Whether taking its variables in any other order means a sort that no later query gains by.
    pub order_is_costly: bool,
}

/// The variables of some relations that a join must bind. Any other is only asked to exist: it is in
/// one relation and in no filter, and is not wanted.
pub fn joined(relations: impl Iterator<Item = Vars>, filters: &[Vars], wanted: Vars) -> Vars {
    let (all, repeated) =
        relations.fold((0, 0), |(all, repeated), own| (all | own, repeated | all & own));
    all & filters.iter().fold(repeated | wanted, |vars, own| vars | own)
}

impl Sizes {
    pub fn of(vars: &[Var], statistics: &Statistics) -> Self {
        let each = vars.iter().zip(&statistics.spreads);
        let (distinct, skews) =
            each.map(|(var, spread)| ((*var, spread.distinct), (*var, spread.skew))).unzip();
        Self { rows: statistics.rows, distinct, skews, order_is_costly: false }
    }

    pub fn exactly(rows: usize, distinct: Vec<(Var, usize)>) -> Self {
        Self { rows, distinct, skews: Vec::new(), order_is_costly: false }
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> + Clone {
        self.distinct.iter().map(|(var, _)| *var)
    }

    pub fn distinct_of(&self, var: Var) -> Option<usize> {
        self.distinct.iter().find(|(own, _)| *own == var).map(|(_, count)| *count)
    }

    /// About how many distinct rows it has over those of its variables that are `bound`.
    fn projected(&self, bound: Vars) -> f64 {
        let counts = self.distinct.iter().filter(|(var, _)| bound >> var & 1 == 1);
        counts.map(|(_, count)| *count as f64).product::<f64>().min(self.rows as f64).max(1.0)
    }

    /// Whether binding `var` next is what first departs from its own order.
    fn is_resorted_by(&self, order: &[Var], var: Var) -> bool {
        let own = set_of(self.vars());
        let taken = || order.iter().copied().filter(|earlier| own >> earlier & 1 == 1);
        let count = taken().count();
        self.order_is_costly
            && taken().eq(self.vars().take(count))
            && self.vars().nth(count) != Some(var)
    }
}

/// What is known of the relations of one join.
pub struct Estimates<'a> {
    relations: Vec<&'a Sizes>,
    /// Those that the join binds, and those that it gives.
    vars: Vars,
    wanted: Vars,
    /// The joined variables of each relation and filter.
    ties: Vec<Vars>,
    /// By variable.
    meetings: Vec<Meeting<'a>>,
}

/// The relations that have one variable.
struct Meeting<'a> {
    sides: Vec<&'a Sizes>,
    /// The logarithm of how many times fewer rows there are for their having to agree on it.
    agreement: f64,
    /// For each side that has a skew, its variables, and half of the skew's logarithm.
    skews: Vec<(Vars, f64)>,
}

impl<'a> Meeting<'a> {
    fn at(var: Var, relations: &[&'a Sizes]) -> Self {
        let sides: Vec<_> =
            relations.iter().copied().filter(|sizes| sizes.distinct_of(var).is_some()).collect();
        let counts = sides.iter().filter_map(|sizes| sizes.distinct_of(var));
        let counts = counts.map(|count| (count.max(1) as f64).ln());
        let skews = sides.iter().filter_map(|sizes| {
            let (_, skew) = sizes.skews.iter().find(|(own, _)| *own == var)?;
            Some((set_of(sizes.vars()), skew.ln() / 2.0))
        });
        Self {
            agreement: counts.clone().sum::<f64>() - counts.fold(f64::INFINITY, f64::min),
            skews: skews.collect(),
            sides,
        }
    }

    /// Hubs multiply rows where two relations fan out from one variable, since theirs tend to be the same.
    fn crowding(&self, bound: Vars) -> f64 {
        let fanning = self.skews.iter().filter(|(vars, _)| (vars & bound).count_ones() > 1);
        if fanning.clone().count() > 1 { fanning.map(|(_, skew)| skew).sum() } else { 0.0 }
    }
}

impl<'a> Estimates<'a> {
    /// Of a join with filters that read some variables.
    pub fn of(
        relations: impl IntoIterator<Item = &'a Sizes>,
        filters: &[Vars],
        wanted: Vars,
    ) -> Self {
        let relations = Vec::from_iter(relations);
        let each = relations.iter().map(|sizes| set_of(sizes.vars()));
        let vars = joined(each.clone(), filters, wanted);
        let end =
            members(each.clone().fold(0, |all, own| all | own)).last().map_or(0, |last| last + 1);
        let meetings = (0..end).map(|var| Meeting::at(var, &relations)).collect();
        let ties = each.chain(filters.iter().copied()).map(|own| own & vars).collect();
        Self { relations, vars, wanted, ties, meetings }
    }

    /// About how many rows the join has, before any filter.
    pub fn all_rows(&self) -> f64 {
        self.rows(self.vars)
    }

    /// About how many rows go on once `bound` is bound, with the variables that are done with dropped.
    fn carried(&self, bound: Vars) -> f64 {
        let open = self.ties.iter().filter(|tie| *tie & !bound != 0);
        match bound & open.fold(self.wanted, |live, tie| live | tie) {
            live if live == bound => self.rows(bound),
            live => self.rows(bound).min(self.rows(live)),
        }
    }

    /// About how many rows bind `bound`, if each variable's rarer values are among its commoner
    /// ones. It does not depend on an order.
    fn rows(&self, bound: Vars) -> f64 {
        let product: f64 = self.relations.iter().map(|sizes| sizes.projected(bound).ln()).sum();
        let meetings = members(bound).map(|var| &self.meetings[var]);
        let agreement: f64 = meetings.clone().map(|meeting| meeting.agreement).sum();
        let crowding: f64 = meetings.map(|meeting| meeting.crowding(bound)).sum();
        (product - agreement + crowding).exp().max(1.0)
    }

    /// The cost of binding `var` in so many rows, which are a share of all that bind `order`.
    fn step_cost(&self, order: &[Var], (rows, share): (f64, f64), var: Var) -> f64 {
        let before = set_of(order.iter().copied());
        let after = before | 1 << var;
        let (sides, kept) = (self.meetings[var].sides.iter(), self.rows(after) * share);
        let fanouts = sides.clone().map(|sizes| sizes.projected(after) / sizes.projected(before));
        let candidates = rows * fanouts.fold(f64::INFINITY, f64::min);
        let resorted = sides.clone().filter(|sizes| sizes.is_resorted_by(order, var));
        let sorted: usize = resorted.map(|sizes| sizes.rows * sizes.distinct.len()).sum();
        let sides = sides.len() as f64;
        rows * sides * OPEN_LIST
            + candidates.max(kept) * (1.0 + SEARCH * (sides - 1.0))
            + kept * order.len() as f64
            + sorted as f64 * SORT
    }

    /// The variables in the order that looks cheapest, of those that start with `first`.
    pub fn cheapest(&self, first: &[Var]) -> Vec<Var> {
        self.search(first).1
    }

    /// The cost of the order that looks cheapest.
    pub fn least_cost(&self) -> f64 {
        self.search(&[]).0
    }

    fn search(&self, first: &[Var]) -> (f64, Vec<Var>) {
        let size = members(self.vars).count().max(self.relations.len());
        let beam = (BEAM * 8 / size.max(8)).max(1);
        let mut best = vec![(0.0, first.to_vec())];
        for _ in members(self.vars & !set_of(first.iter().copied())) {
            let extend = |(cost, order): &(f64, Vec<Var>)| {
                let bound = set_of(order.iter().copied());
                let carried = self.carried(bound);
                let rows = (carried, carried / self.rows(bound));
                let then =
                    |var| (cost + self.step_cost(order, rows, var), [order, &[var][..]].concat());
                members(self.vars & !bound).map(then).collect::<Vec<_>>()
            };
            best = best.iter().flat_map(extend).collect();
            best.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut seen = std::collections::HashSet::new();
            best.retain(|(_, order)| seen.insert(set_of(order.iter().copied())));
            best.truncate(beam);
        }
        best.swap_remove(0)
    }

    /// Whether no step of `order` looks to give more rows than the relations have together.
    pub fn stays_small(&self, order: &[Var]) -> bool {
        let given: usize = self.relations.iter().map(|sizes| sizes.rows).sum();
        (1..=order.len()).all(|end| self.rows(set_of(order[..end].iter().copied())) <= given as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(rows: usize, distinct: &[(Var, usize)]) -> Sizes {
        Sizes::exactly(rows, distinct.to_vec())
    }

    #[test]
    fn a_diamond_is_not_walked_down_from_its_hubs() {
        let edge = |from, to| Sizes {
            skews: vec![(from, 1.2), (to, 20.0)],
            ..sizes(85_000, &[(from, 43_000), (to, 20_000)])
        };
        let edges = [edge(0, 1), edge(0, 2), edge(1, 3), edge(2, 3)];
        assert!(Estimates::of(&edges, &[], !0).cheapest(&[])[..3].contains(&0));
    }

    #[test]
    fn a_variable_that_is_done_with_is_bound_before_a_hub_multiplies_it() {
        let under_hub = |var| sizes(10_000, &[(var, 10_000), (2, 1)]);
        let (first, second, marked) = (under_hub(0), under_hub(1), sizes(9_000, &[(1, 9_000)]));
        assert_eq!(Estimates::of([&first, &second, &marked], &[], 1).cheapest(&[])[2], 0);
        assert_eq!(Estimates::of([&first, &second], &[], 1).cheapest(&[]).len(), 2);
    }

    #[test]
    fn a_path_is_walked_from_its_selective_end() {
        let edge = |from, to| sizes(1_000_000, &[(from, 100_000), (to, 100_000)]);
        let (first, second, start) = (edge(0, 1), edge(1, 2), sizes(3, &[(2, 3)]));
        assert_eq!(Estimates::of([&first, &second, &start], &[], !0).cheapest(&[]), [2, 1, 0]);
        assert_eq!(Estimates::of([&start, &second, &first], &[], !0).cheapest(&[]), [2, 1, 0]);
    }
}
