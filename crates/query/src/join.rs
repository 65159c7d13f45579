//! Running a plan: depth first, one variable at a time, in windows of bounded size.

use std::sync::Arc;
use std::time::{Duration, Instant};

use atomlane_core::Result;
use atomlane_core::table_backend::{Column, Fanout, Lists};

use crate::check::Check;
use crate::formula::{Var, Vars};
use crate::trie::{Ops, Relation};

/// How many of a row's candidates a join in a hurry tries.
const HURRIED_CANDIDATES: u32 = 4;

/// The join of one branch.
#[derive(Clone)]
pub struct Plan {
    pub relations: Vec<Relation>,
    pub steps: Vec<Step>,
    /// Filters that need no variable.
    pub preconditions: Vec<Check>,
    pub variables: usize,
}

#[derive(Clone)]
pub struct Step {
    pub var: Var,
    /// The relations that have the variable, each with its level there.
    pub sides: Vec<(usize, usize)>,
    /// The filters whose last variable this is.
    pub checks: Vec<Check>,
    /// The variables that the filters of this and later steps read.
    pub checked_vars: Vars,
}

/// Rows that have passed some steps.
#[derive(Clone)]
pub struct Bindings {
    pub len: usize,
    /// By variable, for those that are bound and still needed.
    pub values: Vec<Option<Column>>,
    /// By relation, the position that each row has reached, while there are levels below it.
    cursors: Vec<Option<Column>>,
}

/// What one step has done.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub candidates: u64,
    pub rows: u64,
    pub time: Duration,
}

pub struct Join {
    ops: Ops,
    plan: Arc<Plan>,
    wanted: Vars,
    window: u32,
    stack: Vec<Frame>,
    pub tallies: Vec<Tally>,
    /// Whether to wait for the device after each window, so that the tallies' times are true.
    pub is_timed: bool,
    /// From this step on, each row tries only its first few candidates.
    pub hurries_from: usize,
    /// Whether any candidate was left untried for that.
    pub has_skipped: bool,
}

/// Rows on their way through one step.
struct Frame {
    rows: Bindings,
    step: usize,
    fanout: Option<Fanout>,
    next: u32,
}

impl Plan {
    /// The same join, with its first variables held to the rows of one more relation.
    pub fn held_to(&self, relation: Relation) -> Arc<Self> {
        let mut plan = self.clone();
        for (level, step) in plan.steps[..relation.width()].iter_mut().enumerate() {
            step.sides.push((self.relations.len(), level));
        }
        plan.relations.push(relation);
        Arc::new(plan)
    }
}

impl Bindings {
    pub fn column(&self, var: Var) -> &Column {
        self.values[var].as_ref().expect("a plan keeps each variable for as long as it is read")
    }

    fn map(&self, len: usize, change: impl Fn(&Column) -> Result<Column>) -> Result<Self> {
        let all = |columns: &[Option<Column>]| {
            columns
                .iter()
                .map(|column| column.as_ref().map(&change).transpose())
                .collect::<Result<_>>()
        };
        Ok(Self { len, values: all(&self.values)?, cursors: all(&self.cursors)? })
    }

    fn filtered(mut self, ops: &Ops, checks: &[Check]) -> Result<Self> {
        for check in checks {
            if self.len > 0
                && let Some(kept) = ops.where_set(&check.flags(ops, &self)?)?
            {
                self = self.map(kept.len(), |column| ops.pick(column, &kept))?;
            }
        }
        Ok(self)
    }

    fn halves(&self, ops: &Ops) -> Result<[Self; 2]> {
        let half = |range: std::ops::Range<usize>| {
            self.map(range.len(), |column| {
                let copy = ops.device.allocate(range.len())?;
                copy.copy_from(&column.slice(range.clone())?).map(|()| copy)
            })
        };
        Ok([half(0..self.len / 2)?, half(self.len / 2..self.len)?])
    }
}

impl Join {
    /// A join whose rows have the `wanted` variables. A `limit` on them keeps its windows small.
    pub fn new(ops: &Ops, plan: Arc<Plan>, wanted: Vars, limit: u64) -> Result<Self> {
        // A CPU's window stays in its caches; a GPU's makes each launch worth its cost.
        let largest: u32 = if ops.device.info().is_gpu() { 1 << 24 } else { 1 << 18 };
        // Each step holds a window of the columns before it, so long plans get smaller ones.
        let shrinking = (plan.steps.len().pow(2) as u32 / 16).clamp(1, 64);
        let window = limit.clamp((largest / 64).into(), (largest / shrinking).into()) as u32;
        let start = Bindings {
            len: 1,
            values: vec![None; plan.variables],
            cursors: vec![None; plan.relations.len()],
        };
        let mut join = Self {
            ops: ops.clone(),
            wanted,
            window,
            stack: Vec::new(),
            tallies: vec![Tally::default(); plan.steps.len()],
            is_timed: false,
            hurries_from: plan.steps.len(),
            has_skipped: false,
            plan,
        };
        join.push(start.filtered(ops, &join.plan.preconditions)?, 0);
        Ok(join)
    }

    fn push(&mut self, rows: Bindings, step: usize) {
        if rows.len > 0 {
            self.stack.push(Frame { rows, step, fanout: None, next: 0 });
        }
    }

    /// The next rows that have passed every step. If no variable is wanted, only their number is real.
    pub fn next_rows(&mut self) -> Result<Option<Bindings>> {
        while let Some(frame) = self.stack.pop() {
            let (step, started) = (frame.step, Instant::now());
            if step == self.plan.steps.len() {
                return Ok(Some(frame.rows));
            }
            self.advance(frame).inspect_err(|_| self.stack.clear())?;
            if self.is_timed {
                self.ops.device.queue().finish()?;
                self.tallies[step].time += started.elapsed();
            }
        }
        Ok(None)
    }

    fn measure(&mut self, step: usize, sides: &[Lists], rows: usize) -> Result<Fanout> {
        let all = self.ops.measure(sides, rows)?;
        if step < self.hurries_from {
            return Ok(all);
        }
        let few = self.ops.measure_up_to(HURRIED_CANDIDATES, sides, rows)?;
        self.has_skipped |= few.total < all.total;
        Ok(Fanout { shortest: all.shortest, ..few })
    }

    /// Takes a frame through one window of its step.
    fn advance(&mut self, Frame { rows, step: number, fanout, next }: Frame) -> Result<()> {
        let (ops, plan) = (&self.ops.clone(), self.plan.clone());
        let step = &plan.steps[number];
        let lists = |&(relation, level): &(usize, usize)| {
            plan.relations[relation].lists(level, rows.cursors[relation].as_ref())
        };
        let sides: Vec<Lists> = step.sides.iter().map(lists).collect();
        let fanout = fanout.map_or_else(|| self.measure(number, &sides, rows.len), Ok)?;
        if fanout.total == u32::MAX {
            // One row's candidates can always be numbered.
            rows.halves(ops)?.into_iter().rev().for_each(|half| self.push(half, number));
            return Ok(());
        }

        let needed = self.wanted | step.checked_vars;
        let only_counts = number + 1 == plan.steps.len() && needed == 0 && sides.len() == 1;
        let end = if only_counts {
            fanout.total
        } else {
            fanout.total.min(next.saturating_add(self.window))
        };
        let mut extended = Bindings {
            len: (end - next) as usize,
            values: vec![None; plan.variables],
            cursors: vec![None; plan.relations.len()],
        };
        if !only_counts && end > next {
            let goes_deeper: Vec<_> = step
                .sides
                .iter()
                .map(|&(relation, level)| level + 1 < plan.relations[relation].width())
                .collect();
            let extension = ops.extend(&sides, &fanout, next..end, &goes_deeper)?;
            let carry = |column: &Option<Column>, is_kept: bool| {
                column
                    .as_ref()
                    .filter(|_| is_kept)
                    .map(|column| ops.pick(column, &extension.rows))
                    .transpose()
            };
            for (var, column) in rows.values.iter().enumerate() {
                extended.values[var] = carry(column, needed >> var & 1 == 1)?;
            }
            for (relation, cursor) in rows.cursors.iter().enumerate() {
                extended.cursors[relation] =
                    carry(cursor, step.sides.iter().all(|(side, _)| *side != relation))?;
            }
            for (&(relation, _), positions) in step.sides.iter().zip(extension.positions) {
                extended.cursors[relation] = positions;
            }
            extended.len = extension.rows.len();
            extended.values[step.var] = Some(extension.values);
            extended = extended.filtered(ops, &step.checks)?;
        }

        self.tallies[number].candidates += u64::from(end - next);
        self.tallies[number].rows += extended.len as u64;
        if end < fanout.total {
            self.stack.push(Frame { rows, step: number, fanout: Some(fanout), next: end });
        }
        self.push(extended, number + 1);
        Ok(())
    }

    /// All rows, as a column for each of `vars`. Each window's columns pass through `thin` first.
    pub fn collect(
        &mut self,
        vars: &[Var],
        thin: impl Fn(Vec<Column>) -> Result<Vec<Column>>,
    ) -> Result<Vec<Column>> {
        let mut tables = Vec::new();
        while let Some(rows) = self.next_rows()? {
            tables.push(thin(vars.iter().map(|var| rows.column(*var).clone()).collect())?);
        }
        self.ops.stack(&tables, vars.len())
    }
}
