//! Running a pipeline: depth first, in windows of bounded size.

mod check;
mod count;
mod distinct;
mod join;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atomlane_core::columns::{Column, Fanout};
use atomlane_core::relations::RowSet;
use atomlane_core::{Columns, Result};

pub use self::check::{Check, Number, Subject};
pub use self::count::{Weighed, count};
use self::distinct::Memory;
use crate::formula::{Var, Vars};
use crate::operators::{Operator, Pipeline};

/// Rows that have passed some operators.
#[derive(Clone)]
pub struct Bindings {
    pub len: usize,
    /// By variable, for those that are bound and still needed.
    pub values: Vec<Option<Column>>,
    /// By scan, while a later join goes on from it.
    cursors: Vec<Option<Cursor>>,
}

/// The run of a scan that some rows are in, and the position that each has reached.
#[derive(Clone)]
struct Cursor {
    run: usize,
    positions: Option<Column>,
}

/// What one operator has done.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub candidates: u64,
    pub rows: u64,
    pub time: Duration,
}

/// A pipeline at work. It can be [started](Self::start) again with other rows, and each `Distinct`
/// then still remembers what it has passed.
pub struct Execution {
    on: Columns,
    pub pipeline: Arc<Pipeline>,
    /// The variables that are needed after each operator.
    needed: Vec<Vars>,
    window: usize,
    stack: Vec<Frame>,
    given: Vec<Column>,
    /// By operator.
    memories: Vec<Memory>,
    pub tallies: Vec<Tally>,
    /// Whether to wait for the device after each window, so that the tallies' times are true.
    pub is_timed: bool,
    /// The most candidates that a row tries in one join, and whether that has left any untried.
    pub most_candidates: Option<u32>,
    pub has_skipped: bool,
}

/// Rows on their way through one operator.
struct Frame {
    rows: Bindings,
    at: usize,
    /// Their candidates, and the first that has not been tried.
    progress: Option<(Fanout, u32)>,
}

/// A set that takes some of the variables of rows.
struct Sink<'a> {
    set: &'a mut RowSet,
    vars: &'a [Var],
}

impl Bindings {
    pub fn column(&self, var: Var) -> &Column {
        self.values[var].as_ref().expect("a plan keeps each variable for as long as it is read")
    }

    pub fn columns(&self, vars: &[Var]) -> Vec<Column> {
        vars.iter().map(|var| self.column(*var).clone()).collect()
    }

    /// Other rows made from these, with only the `needed` variables.
    fn map(
        &self,
        len: usize,
        needed: Vars,
        change: impl Fn(&Column) -> Result<Column>,
    ) -> Result<Self> {
        let value = |(var, column): (usize, &Option<Column>)| {
            column.as_ref().filter(|_| needed >> var & 1 == 1).map(&change).transpose()
        };
        let cursor = |Cursor { run, positions }: &Cursor| {
            Ok(Cursor { run: *run, positions: positions.as_ref().map(&change).transpose()? })
        };
        Ok(Self {
            len,
            values: self.values.iter().enumerate().map(value).collect::<Result<_>>()?,
            cursors: self
                .cursors
                .iter()
                .map(|own| own.as_ref().map(cursor).transpose())
                .collect::<Result<_>>()?,
        })
    }

    fn part(&self, rows: Range<usize>) -> Result<Self> {
        self.map(rows.len(), Vars::MAX, |column| column.slice(rows.clone()))
    }
}

impl Sink<'_> {
    /// A set has a column even if its rows have no variable.
    fn insert(&mut self, on: &Columns, rows: &Bindings) -> Result<()> {
        match self.vars {
            [] => self.set.insert(&[on.repeat(0, 1)?]),
            vars => self.set.insert(&rows.columns(vars)),
        }
    }
}

impl Execution {
    /// An execution whose rows have the `wanted` variables. A `limit` on them keeps its windows small.
    pub fn new(on: &Columns, pipeline: Arc<Pipeline>, wanted: Vars, limit: u64) -> Self {
        // A CPU's window stays in its caches; a GPU's makes each launch worth its cost.
        let largest: u64 = if on.device().info().is_gpu() { 1 << 24 } else { 1 << 18 };
        // Each join holds a window of the columns before it, so long plans get smaller ones.
        let shrinking = (u64::from(pipeline.bound().count_ones()).pow(2) / 16).clamp(1, 64);
        let (mut needed, mut later) = (Vec::new(), wanted);
        for operator in pipeline.operators.iter().rev() {
            needed.push(later);
            later |= pipeline.reads(operator);
        }
        needed.reverse();
        Self {
            on: on.clone(),
            window: limit.clamp(largest / 64, largest / shrinking) as usize,
            stack: Vec::new(),
            given: Vec::new(),
            memories: needed.iter().map(|_| Memory::default()).collect(),
            tallies: vec![Tally::default(); needed.len()],
            is_timed: false,
            most_candidates: None,
            has_skipped: false,
            needed,
            pipeline,
        }
    }

    /// An execution of all rows of a pipeline that is given none.
    pub fn of_all(on: &Columns, pipeline: Arc<Pipeline>, wanted: Vars) -> Self {
        let mut execution = Self::new(on, pipeline, wanted, u64::MAX);
        execution.start(Vec::new());
        execution
    }

    /// Feeds it a column for each variable that is given, or else one row that binds nothing.
    pub fn start(&mut self, given: Vec<Column>) {
        let len = given.first().map_or(1, |column| column.len());
        self.push(self.bindings(len, &self.pipeline.given, given.clone()), 0);
        self.given = given;
    }

    fn bindings(&self, len: usize, vars: &[Var], columns: Vec<Column>) -> Bindings {
        let mut values = vec![None; self.pipeline.variables];
        vars.iter().zip(columns).for_each(|(var, column)| values[*var] = Some(column));
        Bindings { len, values, cursors: vec![None; self.pipeline.scans.len()] }
    }

    fn push(&mut self, rows: Bindings, at: usize) {
        if rows.len > 0 {
            self.stack.push(Frame { rows, at, progress: None });
        }
    }

    /// Takes up the first so many of some rows before the others.
    fn split(&mut self, rows: &Bindings, first: usize, at: usize) -> Result<()> {
        self.push(rows.part(first..rows.len)?, at);
        self.push(rows.part(0..first)?, at);
        Ok(())
    }

    /// The next rows that have passed every operator.
    pub fn next_rows(&mut self) -> Result<Option<Bindings>> {
        while let Some(frame) = self.stack.pop() {
            if frame.at == self.pipeline.operators.len() {
                return Ok(Some(frame.rows));
            }
            self.advance(frame, None)?;
        }
        Ok(None)
    }

    /// All rows, as a column for each of `vars`.
    pub fn collect(&mut self, vars: &[Var]) -> Result<Vec<Column>> {
        let mut tables = Vec::new();
        while let Some(rows) = self.next_rows()? {
            tables.push(rows.columns(vars));
        }
        self.on.stack(&tables, vars.len())
    }

    /// Puts some variables of all rows in a set. `watch` sees that after each window, and may stop it.
    pub fn drain_into(
        &mut self,
        set: &mut RowSet,
        vars: &[Var],
        watch: &mut dyn FnMut(&RowSet) -> Result<()>,
    ) -> Result<()> {
        set.expect(self.values_of(vars));
        let mut sink = Sink { set, vars };
        while let Some(frame) = self.stack.pop() {
            match frame.at == self.pipeline.operators.len() {
                true => sink.insert(&self.on, &frame.rows)?,
                false => self.advance(frame, Some(&mut sink))?,
            }
            watch(sink.set)?;
        }
        self.given.clear();
        Ok(())
    }

    /// For each of some variables, columns among which are all of its values.
    fn values_of(&self, vars: &[Var]) -> Vec<Vec<Column>> {
        let of = |var: &Var| {
            let levels = self.pipeline.scans.iter().filter_map(|scan| {
                let level = scan.vars.iter().position(|own| own == var)?;
                Some(Vec::from_iter(scan.runs.iter().map(|run| run.values(level).clone())))
            });
            let shortest =
                levels.min_by_key(|runs| runs.iter().map(|values| values.len()).sum::<usize>());
            // What a scan has for a given variable is likely to be given later.
            let given = self.pipeline.given.iter().position(|own| own == var);
            shortest.into_iter().flatten().chain(given.map(|at| self.given[at].clone())).collect()
        };
        vars.iter().map(of).collect()
    }

    /// Takes a frame through one window of its operator.
    fn advance(&mut self, frame: Frame, sink: Option<&mut Sink>) -> Result<()> {
        crate::check_interrupt().inspect_err(|_| self.stack.clear())?;
        let (at, started, pipeline) = (frame.at, Instant::now(), self.pipeline.clone());
        let outcome = match &pipeline.operators[at] {
            _ if frame.rows.len > self.window => self.split(&frame.rows, self.window, at),
            Operator::Join(var, sides) => self.join(frame, *var, sides, sink),
            Operator::SemiJoin(scan, levels) => {
                let scan = &pipeline.scans[*scan];
                self.filter(frame, &Check::Starts(scan.runs.clone(), scan.vars[..*levels].to_vec()))
            }
            Operator::Filter(check, _) => self.filter(frame, check),
            Operator::Distinct(vars) => self.drop_repeats(frame, vars),
        };
        outcome.inspect_err(|_| self.stack.clear())?;
        if self.is_timed {
            self.on.device().queue().finish()?;
            self.tallies[at].time += started.elapsed();
        }
        Ok(())
    }

    fn filter(&mut self, Frame { mut rows, at, .. }: Frame, check: &Check) -> Result<()> {
        self.tallies[at].candidates += rows.len as u64;
        if let Some(kept) = self.on.nonzero_unless_all(&check.flags(&self.on, &rows)?)? {
            rows = rows.map(kept.len(), self.needed[at], |column| self.on.gather(column, &kept))?;
        }
        self.tallies[at].rows += rows.len as u64;
        self.push(rows, at + 1);
        Ok(())
    }
}
