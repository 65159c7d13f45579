//! From a branch and a locked table to a pipeline that needs neither.

mod access;
mod attributes;
mod equality;
mod extreme;
mod filters;
mod negation;
mod order;
mod reduce;
mod terms;
mod zeros;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use atomlane_core::columns::{Column, NONE};
use atomlane_core::relations::{Statistics, Trie};
use atomlane_core::{Columns, Result, Transaction};

pub use self::access::column_order;
pub use self::filters::WHOLE;
use self::order::{Estimates, Sizes};
pub use self::terms::Terms;
use crate::execute::Check;
use crate::formula::{Branch, Clause, Formula, Tree, Var, Vars, members, set_of};
use crate::operators::{Pipeline, Scan};

pub struct Planner<'a, 't> {
    pub table: &'a mut Transaction<'t>,
    pub on: Columns,
    terms: &'a Terms,
    pub effort: Effort,
    /// The tries made so far that have all of a clause's matches, by their order of variables.
    complete: BTreeMap<(Clause, Vec<Var>), Trie>,
    /// The alternatives of the negations around what is being planned, multiplied.
    negated_alternatives: usize,
    /// The query's variables, and then the planner's own.
    variables: usize,
    /// Whether the pipeline is for a rule's new rows, so that it must not merge what it only probes.
    takes_runs: bool,
}

/// How the clauses that had no index were answered.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub walks: usize,
    pub indexes_built: usize,
}

/// A relation whose order of columns is still to be chosen.
pub struct Source {
    sizes: Sizes,
    origin: Origin,
}

enum Origin {
    Clause(Clause),
    /// A clause that can match in so many ways that it waits for what the others leave of its variables.
    Arranged(Clause),
    /// Made for this query: a column for each variable of its `sizes`, with the rows in order.
    Computed(Vec<Column>),
}

impl<'a, 't> Planner<'a, 't> {
    pub fn new(table: &'a mut Transaction<'t>, terms: &'a Terms) -> Self {
        Self {
            on: table.columns().clone(),
            table,
            terms,
            effort: Effort::default(),
            complete: BTreeMap::new(),
            negated_alternatives: 1,
            variables: terms.domains.len(),
            takes_runs: false,
        }
    }

    /// The join of a branch and some other relations, unless it is plain that it has no rows. Its
    /// rows are distinct and in a fixed order if all variables are `wanted`.
    pub fn plan(
        &mut self,
        branch: &Branch,
        others: Vec<Source>,
        wanted: Vars,
    ) -> Result<Option<Arc<Pipeline>>> {
        let Some(sources) = self.sources(branch, others)? else { return Ok(None) };
        let order = estimates(&sources, &branch.filters, wanted).cheapest(&[]);
        self.pipeline(&Vec::from_iter(&sources), &[], &order, &branch.filters, wanted).map(Some)
    }

    /// The same with every variable bound, but last those that only multiply the rows of the `wanted` ones.
    pub fn plan_counted(
        &mut self,
        branch: &Branch,
        others: Vec<Source>,
        wanted: Vars,
    ) -> Result<Option<Arc<Pipeline>>> {
        let Some(sources) = self.sources(branch, others)? else { return Ok(None) };
        let each = sources.iter().map(|source| set_of(source.sizes.vars()));
        let filters = Vec::from_iter(branch.filters.iter().map(|filter| filter.vars()));
        let joined = order::joined(each.clone(), &filters, wanted);
        let mut order = estimates(&sources, &branch.filters, joined).cheapest(&[]);
        order.extend(members(each.fold(0, |all, own| all | own) & !joined));
        self.pipeline(&Vec::from_iter(&sources), &[], &order, &branch.filters, Vars::MAX).map(Some)
    }

    /// The join of a branch with so many rows that will be given to it, unless a constant that it
    /// needs is missing. Its scans are left without runs. `derived` may say more of each clause.
    /// Any `riders` are bound last, by one more scan that has the given variables first.
    pub fn plan_from(
        &mut self,
        (given, rows): (&[Var], usize),
        riders: &[Var],
        branch: &Branch,
        wanted: Vars,
        derived: &mut dyn FnMut(&Clause) -> Result<Option<Statistics>>,
    ) -> Result<Option<Pipeline>> {
        self.takes_runs = true;
        if branch
            .clauses
            .iter()
            .filter_map(Clause::constant)
            .any(|atom| self.terms.id_of(atom) == NONE)
        {
            return Ok(None);
        }
        let clauses =
            Vec::from_iter(branch.clauses.iter().filter(|clause| clause.constant().is_none()));
        let bound = set_of(given.iter().copied());
        let filters = Vec::from_iter(branch.filters.iter().map(|filter| filter.vars()));
        let joined =
            order::joined(clauses.iter().map(|clause| clause.vars()), &filters, wanted | bound);
        let mut order = Vec::from_iter(members(joined & !bound));
        if order.len() > 1 {
            let mut all = Vec::new();
            for clause in &clauses {
                let (relation, vars) = self.terms.relation(clause);
                let stored = self.table.statistics(&relation)?;
                let larger = derived(clause)?.filter(|derived| derived.rows > stored.rows);
                all.push(Sizes::of(&vars, &larger.unwrap_or(stored)));
            }
            let distinct = |var: &Var| {
                all.iter().filter_map(|sizes| sizes.distinct_of(*var)).fold(rows, usize::min)
            };
            all.push(Sizes::exactly(rows, given.iter().map(|var| (*var, distinct(var))).collect()));
            let kept = if riders.is_empty() { wanted } else { wanted | bound };
            order = Estimates::of(&all, &filters, kept).cheapest(given).split_off(given.len());
        }
        let scan = |clause: &&Clause| {
            let (_, mut vars) = self.terms.relation(clause);
            let rank =
                |var: &Var| order.iter().position(|own| own == var).map_or(usize::MAX, |at| at + 1);
            vars.sort_by_key(|var| if given.contains(var) { 0 } else { rank(var) });
            Scan { runs: Vec::new(), vars, clause: Some((*clause).clone()) }
        };
        let mut scans = Vec::from_iter(clauses.iter().map(scan));
        let checks = self.checks(&branch.filters, &[given, &order].concat(), &[])?;
        if !riders.is_empty() {
            scans.push(Scan { runs: Vec::new(), vars: [given, riders].concat(), clause: None });
            order.extend(riders);
        }
        Ok(Some(Pipeline::new(scans, given, &order, checks, wanted, self.variables)))
    }

    /// Adds a branch's clauses to some `sources`, and thins them; unless one has no rows.
    fn sources(
        &mut self,
        branch: &Branch,
        mut sources: Vec<Source>,
    ) -> Result<Option<Vec<Source>>> {
        // Twins come last, and there are seldom any.
        let twins = branch.clauses.partition_point(|clause| !matches!(clause.tree, Tree::Twin(_)));
        for clause in branch.clauses[twins..].iter().chain(&branch.clauses[..twins]) {
            match (clause, clause.constant()) {
                (Clause { tree: Tree::Twin(of), root: Some(root) }, _) => {
                    match self.twins(*root, of)? {
                        Some(twins) => sources.push(twins),
                        None => return Ok(None),
                    }
                }
                (_, Some(atom)) if self.terms.id_of(atom) == NONE => return Ok(None),
                (_, Some(_)) => {}
                _ => sources.push(self.source(clause)?),
            }
        }
        self.join_on_values(branch, &mut sources)?;
        self.reduce(&mut sources)?;
        let has_rows = |sources: &[Source]| sources.iter().all(|source| source.sizes.rows > 0);
        if has_rows(&sources) {
            self.combine_attributes(&mut sources)?;
        }
        Ok(has_rows(&sources).then_some(sources))
    }

    /// Joins some sources, binding the variables of `order` in rows that bind those `given`.
    fn pipeline(
        &mut self,
        sources: &[&Source],
        given: &[Var],
        order: &[Var],
        filters: &[Arc<Formula>],
        wanted: Vars,
    ) -> Result<Arc<Pipeline>> {
        let all = [given, order].concat();
        let scans = self.scans(sources, &all)?;
        let checks = self.checks(filters, &all, &scans)?;
        Ok(Pipeline::new(scans, given, order, checks, wanted, self.variables).into())
    }

    fn checks(
        &mut self,
        filters: &[Arc<Formula>],
        order: &[Var],
        joined: &[Scan],
    ) -> Result<Vec<(Check, Vars)>> {
        let (bound, mut checks) = (set_of(order.iter().copied()), Vec::new());
        for filter in filters {
            match self.check(filter, order, joined)? {
                Check::Always(true) => {}
                check @ Check::Always(false) => checks.push((check, 0)),
                check => checks.push((check, filter.vars() & bound)),
            }
        }
        Ok(checks)
    }

    /// What a join needs beside its clauses, if one variable is held to some ids.
    pub fn holding(&self, held: Option<(Var, &Column)>) -> Result<Vec<Source>> {
        held.into_iter().map(|(var, ids)| self.set_source(var, ids)).collect()
    }

    /// A relation of one variable, from ids in any order.
    pub fn set_source(&self, var: Var, ids: &Column) -> Result<Source> {
        self.set_source_in(var, ids, 0..ids.len() as u32)
    }

    fn set_source_in(&self, var: Var, ids: &Column, part: Range<u32>) -> Result<Source> {
        let set = self.on.id_set(ids, part, self.table.id_bound())?;
        Ok(Source {
            sizes: Sizes::exactly(set.len(), vec![(var, set.len())]),
            origin: Origin::Computed(vec![set]),
        })
    }

    /// A relation from rows that are in order and distinct, and the set of each variable's values.
    fn computed(&self, vars: &[Var], columns: Vec<Column>) -> Result<(Source, Vec<Source>)> {
        let sets = vars.iter().zip(&columns).map(|(var, column)| self.set_source(*var, column));
        let sets = sets.collect::<Result<Vec<_>>>()?;
        let sizes = Sizes::exactly(
            columns[0].len(),
            sets.iter().map(|set| set.sizes.distinct[0]).collect(),
        );
        Ok((
            Source {
                sizes: Sizes { order_is_costly: true, ..sizes },
                origin: Origin::Computed(columns),
            },
            sets,
        ))
    }
}

fn estimates<'a>(sources: &'a [Source], filters: &[Arc<Formula>], wanted: Vars) -> Estimates<'a> {
    let filters = Vec::from_iter(filters.iter().map(|filter| filter.vars()));
    Estimates::of(sources.iter().map(|source| &source.sizes), &filters, wanted)
}
