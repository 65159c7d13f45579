//! One window of a join: the values that all sides offer each row.

use atomlane_core::Result;
use atomlane_core::columns::{Column, Comparison, Extension, Fanout, Lists, NONE};

use super::{Bindings, Cursor, Execution, Frame, Sink, Tally};
use crate::formula::{Var, Vars};
use crate::operators::{Operator, Pipeline, Side};

/// So few rows are not worth halving, when they have too many candidates for a set to take at once.
const FEWEST_HALVED: usize = 1 << 10;
const MOST_WIDENING: u64 = 16;

/// Each row's list on a side, for rows that have entered it.
pub(super) fn lists<'a>(pipeline: &'a Pipeline, side: &Side, rows: &'a Bindings) -> Lists<'a> {
    let cursor = rows.cursors[side.scan].as_ref();
    let run = &pipeline.scans[side.scan].runs[cursor.map_or(0, |cursor| cursor.run)];
    run.lists(side.level, cursor.and_then(|cursor| cursor.positions.as_ref()))
}

impl Execution {
    pub(super) fn join(
        &mut self,
        Frame { mut rows, at, progress }: Frame,
        var: Var,
        sides: &[Side],
        sink: Option<&mut Sink>,
    ) -> Result<()> {
        let (on, pipeline) = (&self.on.clone(), &self.pipeline.clone());
        if !self.enter(&mut rows, at, sides)? {
            return Ok(());
        }
        let window = if sink.is_some() { self.wide_window(at) } else { self.window };
        let offered = Vec::from_iter(sides.iter().map(|side| lists(pipeline, side, &rows)));
        if let ([only], None, None) = (&offered[..], &progress, self.most_candidates)
            && self.join_into_set(&rows, at, var, *only, sink)?
        {
            return Ok(());
        }
        // This is how most plans start, and the host knows the list's length without asking.
        if let ([Lists::Shared { values, start, end }], 1, None, None) =
            (&offered[..], rows.len, &progress, self.most_candidates)
            && (1..=window).contains(&(*start..*end).len())
        {
            let values = on.part(values, *start as usize..*end as usize)?;
            let positions = sides[0].goes_on.then(|| on.numbers_in(*start..*end)).transpose()?;
            let len = values.len();
            let repeated = |column: &Column| on.gather(column, &on.device().zeros(len)?);
            self.tallies[at].candidates += len as u64;
            let passed =
                self.extended(rows, at, (var, values), sides, vec![positions], repeated)?;
            self.push(passed, at + 1);
            return Ok(());
        }
        let (fanout, next) =
            progress.map_or_else(|| self.measure(&offered, rows.len).map(|all| (all, 0)), Ok)?;
        if fanout.total == u32::MAX {
            // One row's candidates can always be numbered.
            return self.split(&rows, rows.len / 2, at);
        }
        if fanout.total == 0 {
            return Ok(());
        }

        let end = fanout.total.min(next.saturating_add(window as u32));
        let goes_on = Vec::from_iter(sides.iter().map(|side| side.goes_on));
        let Extension { rows: origins, values, positions } =
            on.extend(&offered, &fanout, next..end, &goes_on)?;
        let gathered = |column: &Column| on.gather(column, &origins);
        let passed = self.extended(rows.clone(), at, (var, values), sides, positions, gathered)?;
        self.tallies[at].candidates += u64::from(end - next);
        if end < fanout.total {
            self.stack.push(Frame { rows, at, progress: Some((fanout, end)) });
        }
        self.push(passed, at + 1);
        Ok(())
    }

    /// A row for each of a variable's values, with what `carry` makes of the columns that go on.
    fn extended(
        &mut self,
        mut rows: Bindings,
        at: usize,
        (var, values): (Var, Column),
        sides: &[Side],
        positions: Vec<Option<Column>>,
        carry: impl Fn(&Column) -> Result<Column>,
    ) -> Result<Bindings> {
        let runs = Vec::from_iter(
            sides.iter().map(|side| rows.cursors[side.scan].take().map_or(0, |own| own.run)),
        );
        let mut passed = rows.map(values.len(), self.needed[at], carry)?;
        for ((side, run), positions) in sides.iter().zip(runs).zip(positions) {
            passed.cursors[side.scan] = side.goes_on.then_some(Cursor { run, positions });
        }
        passed.values[var] = Some(values);
        self.tallies[at].rows += passed.len as u64;
        Ok(passed)
    }

    /// A join that has kept few of its candidates can try more at once, and still fill no more of a
    /// CPU's caches.
    fn wide_window(&self, at: usize) -> usize {
        let Tally { candidates, rows, .. } = self.tallies[at];
        let most = if self.on.device().info().is_gpu() { 1 } else { MOST_WIDENING };
        self.window * (candidates / (rows + 1)).clamp(1, most) as usize
    }

    /// Gives rows their places on each side. Where one has several runs it takes the rows up again
    /// once for each, and gives `false`.
    fn enter(&mut self, rows: &mut Bindings, at: usize, sides: &[Side]) -> Result<bool> {
        let pipeline = self.pipeline.clone();
        let forks = |rows: &Bindings, side: &Side| {
            rows.cursors[side.scan].is_none() && pipeline.scans[side.scan].runs.len() != 1
        };
        let fork = sides.iter().find(|side| forks(rows, side));
        for side in sides {
            let (scan, cursor) = (&pipeline.scans[side.scan], &rows.cursors[side.scan]);
            let has_entered = cursor.as_ref().is_some_and(|cursor| cursor.positions.is_some());
            if !side.descends || has_entered || forks(rows, side) {
                continue;
            }
            let run = cursor.as_ref().map_or(0, |cursor| cursor.run);
            let prefix = scan.vars[..side.level].iter().map(|var| rows.column(*var));
            let positions = scan.runs[run].descend(&self.on, prefix)?;
            // A row that has no place need not go through each run. A GPU would wait to count them.
            let kept = match &positions {
                Some(positions) if fork.is_some() && !self.on.device().info().is_gpu() => {
                    self.on.filter(positions, Comparison::Different, NONE)?
                }
                _ => None,
            };
            rows.cursors[side.scan] = Some(Cursor { run, positions });
            if let Some(kept) = kept.filter(|kept| 2 * kept.len() <= rows.len) {
                *rows = rows.map(kept.len(), Vars::MAX, |column| self.on.gather(column, &kept))?;
            }
        }
        let Some(side) = fork else { return Ok(true) };
        for run in 0..pipeline.scans[side.scan].runs.len() {
            rows.cursors[side.scan] = Some(Cursor { run, positions: None });
            self.push(rows.clone(), at);
        }
        Ok(false)
    }

    /// If a set comes next, puts the candidates straight into it, and tells whether it has dealt with them.
    fn join_into_set(
        &mut self,
        rows: &Bindings,
        at: usize,
        var: Var,
        lists: Lists,
        sink: Option<&mut Sink>,
    ) -> Result<bool> {
        let mut is_too_many = false;
        let mut insert = |Sink { set, vars }: Sink| {
            let Some(place) = vars.iter().position(|own| *own == var) else { return Ok(false) };
            let carried = rows.columns(&[&vars[..place], &vars[place + 1..]].concat());
            let is_done = set.insert_joined(&carried, rows.len, lists, place)?;
            is_too_many = !is_done && !set.is_sorted();
            Ok(is_done)
        };
        let is_done = match (self.pipeline.clone().operators.get(at + 1), sink) {
            (Some(Operator::Distinct(vars)), _) if !self.memories[at + 1].is_resting => {
                self.distinct(at + 1, vars, &mut insert)?
            }
            (None, Some(Sink { set, vars })) => insert(Sink { set, vars })?,
            _ => false,
        };
        if is_too_many && rows.len >= FEWEST_HALVED {
            return self.split(rows, rows.len / 2, at).map(|()| true);
        }
        Ok(is_done)
    }

    fn measure(&mut self, sides: &[Lists], rows: usize) -> Result<Fanout> {
        let all = self.on.measure(sides, rows)?;
        let Some(most) = self.most_candidates else { return Ok(all) };
        let few = self.on.measure_up_to(most, sides, rows)?;
        self.has_skipped |= few.total < all.total;
        Ok(Fanout { shortest: all.shortest, ..few })
    }
}
