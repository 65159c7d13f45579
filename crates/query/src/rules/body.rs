//! One branch of a rule, and its joins: one of all rows, and one for the new rows of each clause.

use std::sync::Arc;

use atomlane_core::columns::{Column, permuted};
use atomlane_core::relations::{RowSet, Trie};
use atomlane_core::{Columns, Result, Transaction};

use super::derivation::Derivation;
use super::feed::Feed;
use crate::execute::Execution;
use crate::formula::{Branch, Clause, Formula, Tree, Var, Vars};
use crate::plan::{Planner, Terms, column_order};

/// A join is planned again when one of its relations has grown so many times over.
const MOST_GROWTH: usize = 8;
/// Taking rows through one more run costs about what this many searches do, however few they are.
const SEARCHES_PER_RUN: usize = 512;
/// Fewer new rows than this are not worth a sort.
const FEWEST_FACTORED: usize = 1 << 6;

pub struct Body {
    pub derivation: usize,
    pub branch: Branch,
    /// By clause.
    pub literals: Vec<Literal>,
    /// Whether the stratum's atoms can change what its filters pass, so that each round joins it all.
    pub is_volatile: bool,
}

/// What a stratum knows of a clause.
#[derive(Default)]
pub struct Literal {
    /// Whether the stratum can make atoms that match it.
    pub is_recursive: bool,
    /// Where those come from, if they come as rows.
    pub feed: Option<usize>,
    /// The join of its new rows with the other clauses, and the sizes of those when it was planned:
    /// one for rows as they are, and one for rows that are [factored](Delta::factored).
    pub planned: [Option<(Execution, Vec<usize>)>; 2],
}

/// The new rows of a clause.
struct Delta {
    vars: Vec<Var>,
    rows: Vec<Column>,
    /// The variables that were factored out, and all rows with those last.
    riders: Option<(Vec<Var>, Trie)>,
}

/// What a join works on.
pub struct Context<'a, 't, 'r> {
    pub table: &'a mut Transaction<'t>,
    pub terms: &'a Terms,
    pub feeds: &'a mut [Feed],
    pub into: &'a mut Derivation<'r>,
    pub watch: &'a mut dyn FnMut(&RowSet) -> Result<()>,
}

impl Delta {
    /// Takes out the variables that are wanted but meet no other clause, if that halves the rows.
    /// The join is then done once for all rows that differ only in those.
    fn factored(self, on: &Columns, met: Vars, wanted: Vars) -> Result<Self> {
        let among =
            |set: Vars| Vec::from_iter(self.vars.iter().copied().filter(|var| set >> var & 1 == 1));
        let (keys, riders, len) = (among(met), among(wanted & !met), self.rows[0].len());
        if keys.is_empty() || riders.is_empty() || len < FEWEST_FACTORED {
            return Ok(self);
        }
        let order = column_order(&self.vars, &[&keys[..], &riders].concat());
        let sorted = on.sorted_rows(permuted(&self.rows, &order[..keys.len() + riders.len()]))?;
        let starts = on.run_starts(&sorted[..keys.len()])?;
        let Some(starts) = starts.filter(|starts| 2 * starts.len() <= len) else { return Ok(self) };
        let rows = on.gather_all(&sorted[..keys.len()], &starts)?;
        Ok(Self { vars: keys, rows, riders: Some((riders, Trie::of_sorted(on, &sorted)?)) })
    }
}

impl Body {
    /// Whether more atoms can let an old row pass its filters, or it has a clause that has no relation.
    pub fn needs_whole_join(&self) -> bool {
        fn may_start_to_hold(formula: &Formula, is_negated: bool) -> bool {
            match formula {
                Formula::Clause(clause) => !is_negated && clause.root.is_none(),
                // Two negations ask whether some atom exists, and a new one may be it.
                Formula::Not(negated) if is_negated && negated.looked_up() != 0 => true,
                Formula::Not(negated) => may_start_to_hold(negated, !is_negated),
                _ => formula.parts().iter().any(|part| may_start_to_hold(part, is_negated)),
            }
        }
        self.branch.filters.iter().any(|filter| may_start_to_hold(filter, false))
            || self.branch.clauses.iter().any(|clause| matches!(clause.tree, Tree::Twin(_)))
    }

    /// Joins all rows that the table has.
    pub fn join_all(&self, Context { table, terms, into, watch, .. }: Context) -> Result<()> {
        let (on, wanted) = (table.columns().clone(), into.wanted());
        match Planner::new(table, terms).plan(&self.branch, Vec::new(), wanted)? {
            Some(pipeline) => Execution::of_all(&on, pipeline, wanted).drain_into(
                &mut into.rows,
                &into.vars,
                watch,
            ),
            None => Ok(()),
        }
    }

    /// Joins some new rows of one clause with all rows of the others.
    pub fn join_new(&mut self, at: usize, rows: Vec<Column>, mut context: Context) -> Result<()> {
        let (mut others, on) = (self.branch.clone(), context.table.columns().clone());
        let (_, vars) = context.terms.relation(&others.clauses.remove(at));
        let mut delta = Delta { vars, rows, riders: None };
        // A join with one other clause has no step that rows could share.
        if others.clauses.len() > 1 {
            let filters = others.filters.iter().map(|filter| filter.vars());
            let met = others
                .clauses
                .iter()
                .map(Clause::vars)
                .chain(filters)
                .fold(0, |all, own| all | own);
            delta = delta.factored(&on, met, context.into.wanted())?;
        }
        let (rows, form) = (&delta.rows, usize::from(delta.riders.is_some()));
        let mut planned = self.literals[at].planned[form].take();
        let execution = loop {
            let is_new = planned.is_none();
            let (mut execution, mut sizes) = match planned.take() {
                Some(planned) => planned,
                None => match self.plan(&others, &delta, &mut context)? {
                    Some(execution) => (execution, Vec::new()),
                    None => return Ok(()),
                },
            };
            let now = self.refresh(&mut execution, rows[0].len(), is_new, &mut context)?;
            if is_new {
                sizes.clone_from(&now);
            }
            let has_choice = execution.pipeline.bound().count_ones() as usize > rows.len() + 1;
            if !has_choice
                || now.iter().zip(&sizes).all(|(now, then)| *now <= MOST_GROWTH * (then + 8))
            {
                break &mut self.literals[at].planned[form].insert((execution, sizes)).0;
            }
        };
        if let Some((_, trie)) = delta.riders {
            let scans = &mut Arc::make_mut(&mut execution.pipeline).scans;
            scans.last_mut().expect("riders have the last scan").runs = vec![trie];
            // A row that has passed before now has other riders.
            execution.forget();
        }
        if execution.pipeline.scans.iter().any(|scan| scan.runs.is_empty()) {
            return Ok(());
        }
        execution.start(delta.rows);
        execution.drain_into(&mut context.into.rows, &context.into.vars, context.watch)
    }

    fn literal(&self, clause: &Clause) -> &Literal {
        &self.literals
            [self.branch.clauses.binary_search(clause).expect("a scan is of one of its clauses")]
    }

    fn plan(
        &self,
        others: &Branch,
        delta: &Delta,
        context: &mut Context,
    ) -> Result<Option<Execution>> {
        let (on, wanted) = (context.table.columns().clone(), context.into.wanted());
        let feeds = &*context.feeds;
        let mut derived = |clause: &Clause| {
            self.literal(clause).feed.map_or(Ok(None), |feed| feeds[feed].statistics(&on))
        };
        let pipeline = Planner::new(context.table, context.terms).plan_from(
            (&delta.vars, delta.rows[0].len()),
            delta.riders.as_ref().map_or(&[], |(riders, _)| riders),
            others,
            wanted,
            &mut derived,
        )?;
        Ok(pipeline.map(|pipeline| Execution::new(&on, pipeline.into(), wanted, u64::MAX)))
    }

    /// Gives the scans that can have grown, or all of a new plan, their runs. It gives the size of each.
    fn refresh(
        &self,
        execution: &mut Execution,
        rows: usize,
        is_new: bool,
        context: &mut Context,
    ) -> Result<Vec<usize>> {
        let (on, mut searches) = (context.table.columns().clone(), rows + SEARCHES_PER_RUN);
        let scans = &mut Arc::make_mut(&mut execution.pipeline).scans;
        for scan in scans.iter_mut() {
            let Some(clause) = &scan.clause else { continue };
            let Literal { is_recursive, feed, .. } = self.literal(clause);
            if is_new || *is_recursive || scan.runs.len() > 1 {
                let (relation, vars) = context.terms.relation(clause);
                let order = column_order(&vars, &scan.vars);
                scan.runs = context.table.runs(&relation, &order, searches)?;
                if let Some(feed) = feed {
                    scan.runs.extend_from_slice(context.feeds[*feed].runs(&on, &order, searches)?);
                }
            }
            // Rows go through each run of a scan for each run of those before it.
            searches = searches.saturating_mul(scan.runs.len().max(1));
        }
        let size = |runs: &[Trie]| runs.iter().map(|run| run.values(run.width() - 1).len()).sum();
        Ok(scans.iter().filter(|scan| scan.clause.is_some()).map(|scan| size(&scan.runs)).collect())
    }
}
