//! From a clause to its sizes, and to its rows.

use atomlane_core::relations::{Access, AccessPath, Among, Trie};
use atomlane_core::{Error, Result};

use super::order::Sizes;
use super::{Origin, Planner, Source};
use crate::formula::{Clause, Tree, Var};
use crate::operators::Scan;

/// The positions of some `vars`: those of `first` in that order, and then the others as they come.
pub fn column_order(vars: &[Var], first: &[Var]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..vars.len());
    order.sort_by_key(|&at| {
        first.iter().position(|early| *early == vars[at]).unwrap_or(first.len())
    });
    order
}

fn in_order(vars: &[Var], order: &[usize]) -> Vec<Var> {
    order.iter().map(|&at| vars[at]).collect()
}

impl Planner<'_, '_> {
    /// A large relation's sizes are estimated. A set, or a small part of a shape, is made and measured.
    pub(super) fn source(&mut self, clause: &Clause) -> Result<Source> {
        let origin = Origin::Clause(clause.clone());
        if matches!(clause.tree, Tree::Variable(var) if self.terms.lengths[var].is_some()) {
            return Err(Error::Unsupported(
                "a glob that no clause matches is not supported".to_owned(),
            ));
        }
        if clause.vars().count_ones() > 1 {
            let (relation, vars) = self.terms.relation(clause);
            if relation.shape.has_many_arrangements() {
                let most = self.table.end() as usize;
                let sizes = Sizes::exactly(most, vars.iter().map(|var| (*var, most)).collect());
                return Ok(Source { sizes, origin: Origin::Arranged(clause.clone()) });
            }
            let statistics = self.table.statistics(&relation)?;
            if !statistics.is_guess {
                return Ok(Source { sizes: Sizes::of(&vars, &statistics), origin });
            }
        }
        let (trie, vars) = self.resolve(clause, &[], &[])?;
        let mut distinct = vec![(vars[0], trie.part(0)?.len())];
        for (level, &var) in vars.iter().enumerate().skip(1) {
            distinct.push((
                var,
                self.on.id_set(trie.values(level), trie.part(level)?, self.table.id_bound())?.len(),
            ));
        }
        Ok(Source { sizes: Sizes::exactly(trie.len()?, distinct), origin })
    }

    /// A scan of each source, with its variables in `order`.
    pub(super) fn scans(&mut self, sources: &[&Source], order: &[Var]) -> Result<Vec<Scan>> {
        let (mut scans, mut places, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (place, source) in sources.iter().enumerate() {
            if let Some(scan) = self.at_hand(source, order)? {
                scans.push(scan);
                places.push(place);
            } else if let Origin::Clause(clause) = &source.origin {
                let first = order.iter().position(|var| source.sizes.distinct_of(*var).is_some());
                waiting.push((first, source.sizes.rows, place, clause));
            } else if let Origin::Arranged(clause) = &source.origin {
                waiting.push((Some(usize::MAX), 0, place, clause));
            }
        }
        // Those that the join reaches first can narrow those that it reaches later.
        waiting.sort();
        for (.., place, clause) in waiting {
            let (trie, vars) = self.resolve(clause, order, &scans)?;
            scans.push(Scan { runs: vec![trie], vars, clause: Some(clause.clone()) });
            places.push(place);
        }
        let mut placed = Vec::from_iter(places.into_iter().zip(scans));
        placed.sort_by_key(|(place, _)| *place);
        Ok(placed.into_iter().map(|(_, scan)| scan).collect())
    }

    /// A scan of a source, with the variables of `first` first, unless that needs a walk or a new index.
    pub(super) fn at_hand(&mut self, source: &Source, first: &[Var]) -> Result<Option<Scan>> {
        match &source.origin {
            Origin::Clause(clause) | Origin::Arranged(clause) => {
                let (relation, vars) = self.terms.relation(clause);
                let order = column_order(&vars, first);
                let key = (clause.clone(), in_order(&vars, &order));
                let known = self.complete.get(&key).cloned();
                let trie = known
                    .map_or_else(|| self.table.at_hand(&relation, &order), |trie| Ok(Some(trie)))?;
                Ok(trie.map(|trie| Scan { runs: vec![trie], vars: key.1, clause: Some(key.0) }))
            }
            Origin::Computed(columns) => {
                let vars = Vec::from_iter(source.sizes.vars());
                let order = column_order(&vars, first);
                let trie = match &columns[..] {
                    [set] => Trie::of_set(set.clone()),
                    _ => Trie::of_sorted(&self.on, &self.on.resorted(columns, &order)?)?,
                };
                Ok(Some(Scan { runs: vec![trie], vars: in_order(&vars, &order), clause: None }))
            }
        }
    }

    /// A clause's matches and their variables, with those of `first` first. Matches that agree with
    /// no row of one of the scans `beside` it may be left out.
    pub(super) fn resolve(
        &mut self,
        clause: &Clause,
        first: &[Var],
        beside: &[Scan],
    ) -> Result<(Trie, Vec<Var>)> {
        let (relation, vars) = self.terms.relation(clause);
        let order = column_order(&vars, first);
        let key = (clause.clone(), in_order(&vars, &order));
        if let Some(trie) = self.complete.get(&key) {
            return Ok((trie.clone(), key.1));
        }
        let among = |column: usize| fewest_values(beside, vars[column]);
        let Access { trie, path, is_complete } = self.table.access(&relation, &order, &among)?;
        self.effort.walks += usize::from(path == AccessPath::Walked);
        self.effort.indexes_built += usize::from(path == AccessPath::Built);
        if is_complete {
            self.complete.insert(key.clone(), trie.clone());
        }
        Ok((trie, key.1))
    }

    /// As [`resolve`](Self::resolve), for a clause that rows only look themselves up in.
    pub(super) fn probed(
        &mut self,
        clause: &Clause,
        first: &[Var],
        beside: &[Scan],
    ) -> Result<Vec<Trie>> {
        if !self.takes_runs {
            return Ok(vec![self.resolve(clause, first, beside)?.0]);
        }
        let (relation, vars) = self.terms.relation(clause);
        self.table.runs(&relation, &column_order(&vars, first), 0)
    }
}

/// The shortest part of a column that has all of a variable's values in one of some scans.
pub(super) fn fewest_values(scans: &[Scan], var: Var) -> Result<Option<Among>> {
    let mut levels = Vec::new();
    for Scan { runs, vars, .. } in scans {
        if let ([trie], Some(level)) = (&runs[..], vars.iter().position(|own| *own == var)) {
            levels.push((trie.values(level).clone(), trie.part(level)?));
        }
    }
    Ok(levels.into_iter().min_by_key(|(_, part)| part.len()))
}
