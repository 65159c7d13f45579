//! Rows that grow, as a few sorted runs.

use super::Trie;
use crate::columns::Column;
use crate::{Columns, Result};

/// A run is merged with those after it once they have this many times its rows.
const FAN_IN: usize = 3;
const MOST_RUNS: usize = 8;
/// Merging a row costs about what this many searches do.
const SEARCHES_PER_ROW: usize = 4;

/// Sorted runs, the oldest first. New rows are a run of their own, and runs are merged in tiers, so a
/// row is sorted a logarithmic number of times. A row may be in several runs.
#[derive(Clone, Default)]
pub struct Runs {
    runs: Vec<Trie>,
    /// The searches that having several runs has cost since they were last one.
    rent: usize,
}

impl Runs {
    /// Its runs, none of which is empty.
    pub fn tries(&self) -> &[Trie] {
        &self.runs
    }

    fn rows(&self) -> usize {
        self.runs.iter().map(Trie::stored_rows).sum()
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.runs.iter().map(Trie::allocated_bytes).sum()
    }

    /// Takes in rows that are in any order.
    pub fn add(&mut self, on: &Columns, rows: Vec<Column>) -> Result<()> {
        if rows[0].is_empty() {
            return Ok(());
        }
        let (mut later, mut first) = (rows[0].len(), self.runs.len());
        for (at, run) in self.runs.iter().enumerate().rev() {
            if later >= FAN_IN * run.stored_rows() || at + 1 >= MOST_RUNS {
                first = at;
            }
            later += run.stored_rows();
        }
        self.merge_from(on, first, Some(rows))
    }

    /// Takes in a run as it is.
    pub(super) fn push(&mut self, run: Trie) {
        self.runs.extend(Some(run).filter(|run| !run.is_empty()));
    }

    /// Notes that each run is about to be searched so many times, and merges them if that has cost
    /// as much as merging does.
    pub fn charge(&mut self, on: &Columns, searches: usize) -> Result<()> {
        let extra = self.runs.len().saturating_sub(1);
        self.rent = self.rent.saturating_add(searches.saturating_mul(extra));
        if extra > 0 && self.rent >= SEARCHES_PER_ROW * self.rows() {
            self.merge_from(on, 0, None)?;
            self.rent = 0;
        }
        Ok(())
    }

    fn merge_from(&mut self, on: &Columns, first: usize, new: Option<Vec<Column>>) -> Result<()> {
        let old = self.runs[first..].iter().map(|run| run.rows(on, None));
        let tables = old.chain(new.map(Ok)).collect::<Result<Vec<_>>>()?;
        let rows = on.stack(&tables, tables[0].len())?;
        drop(tables);
        let merged = Trie::of_rows(on, rows)?;
        self.runs.truncate(first);
        self.runs.push(merged);
        Ok(())
    }
}
