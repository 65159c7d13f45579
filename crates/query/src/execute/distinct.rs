//! Dropping repeated rows between two joins.
//!
//! That only saves work, since the last set drops any repeat that gets through. So a `Distinct` may
//! forget its rows, and rest if it had met few repeats by then.

use atomlane_core::Result;
use atomlane_core::relations::RowSet;

use super::{Execution, Frame, Sink};
use crate::formula::Var;

/// A set that was offered at least so many rows was in vain, unless one in so many was a repeat.
const FEWEST_JUDGED: u64 = 1 << 10;
const WORTHWHILE: u64 = 8;
/// After that, so many times its rows pass unseen.
const REST: u64 = 8;

/// What one `Distinct` knows.
#[derive(Default)]
pub(super) struct Memory {
    set: Option<RowSet>,
    /// It changes only when the set is forgotten, so that no set is judged by a part of its rows.
    pub is_resting: bool,
    /// The rows that are yet to pass unseen.
    rest: u64,
}

impl Execution {
    /// Empties the set of each `Distinct`.
    pub fn forget(&mut self) {
        for memory in &mut self.memories {
            if let Some(set) = memory.set.take()
                && let offered @ FEWEST_JUDGED.. = set.offered()
                && offered.saturating_sub(set.len() as u64) * WORTHWHILE < offered
            {
                memory.rest = REST * offered;
            }
            memory.is_resting = memory.rest > 0;
        }
    }

    pub(super) fn drop_repeats(
        &mut self,
        Frame { rows, at, .. }: Frame,
        vars: &[Var],
    ) -> Result<()> {
        let (on, memory) = (self.on.clone(), &mut self.memories[at]);
        if !memory.is_resting {
            return self
                .distinct(at, vars, |mut sink| sink.insert(&on, &rows).map(|()| true))
                .map(drop);
        }
        memory.rest = memory.rest.saturating_sub(rows.len as u64);
        self.tallies[at].rows += rows.len as u64;
        self.push(self.bindings(rows.len, vars, rows.columns(vars)), at + 1);
        Ok(())
    }

    /// Lets `insert` add to the set of a `Distinct`, and passes on what was new. It gives what that gives.
    pub(super) fn distinct(
        &mut self,
        at: usize,
        vars: &[Var],
        insert: impl FnOnce(Sink) -> Result<bool>,
    ) -> Result<bool> {
        let set = self.memories[at].set.take().filter(|set| !set.is_large());
        let mut set = set.unwrap_or_else(|| RowSet::new(&self.on, vars.len().max(1)));
        let before = set.len();
        set.expect(self.values_of(vars));
        let outcome = insert(Sink { set: &mut set, vars })?;
        let new = set.len() - before;
        if new > 0 {
            self.tallies[at].rows += new as u64;
            self.push(self.bindings(new, vars, set.rows_from(before)?), at + 1);
        }
        self.memories[at].set = Some(set);
        Ok(outcome)
    }
}
