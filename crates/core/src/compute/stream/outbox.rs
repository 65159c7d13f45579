//! Where a stream's results wait for their reader.

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::{Job, Result};

/// An unbounded queue, so that the device never waits for a reader.
#[derive(Default)]
pub(super) struct Outbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    results: VecDeque<Result<Job>>,
    written: u64,
    delivered: u64,
    open: bool,
    wakers: Vec<Waker>,
}

/// How long a reader waits when no job is pending.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    None,
    UntilClosed,
    /// This deadline also ends the wait for a pending job.
    Until(Instant),
}

impl State {
    fn is_drained(&self) -> bool {
        self.delivered == self.written
    }
}

impl Outbox {
    pub fn expect_one(&self) {
        self.state.lock().written += 1;
    }

    pub fn deliver(&self, results: impl Iterator<Item = Result<Job>>) {
        self.announce(|state| {
            for result in results {
                state.results.push_back(result);
                state.delivered += 1;
            }
        });
    }

    pub fn set_open(&self, open: bool) {
        self.announce(|state| state.open = open);
    }

    fn announce(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        self.changed.notify_all();
        wakers.into_iter().for_each(Waker::wake);
    }

    pub fn unread(&self) -> usize {
        let state = self.state.lock();
        state.results.len() + (state.written - state.delivered) as usize
    }

    /// Waits for the results of the jobs written so far.
    pub fn wait_for_written(&self) {
        let mut state = self.state.lock();
        let written = state.written;
        self.changed.wait_while(&mut state, |state| state.delivered < written);
    }

    pub fn try_take(&self) -> Option<Result<Job>> {
        self.state.lock().results.pop_front()
    }

    pub fn take(&self, patience: Patience) -> Option<Result<Job>> {
        let mut state = self.state.lock();
        let waits_for_writers = !matches!(patience, Patience::None);
        let more_may_come = |state: &mut State| {
            state.results.is_empty() && (!state.is_drained() || (waits_for_writers && state.open))
        };
        match patience {
            Patience::Until(deadline) => {
                self.changed.wait_while_until(&mut state, more_may_come, deadline);
            }
            _ => self.changed.wait_while(&mut state, more_may_come),
        }
        state.results.pop_front()
    }

    pub fn poll(&self, waker: &Waker) -> Poll<Option<Result<Job>>> {
        let mut state = self.state.lock();
        if !state.results.is_empty() || (state.is_drained() && !state.open) {
            return Poll::Ready(state.results.pop_front());
        }
        if !state.wakers.iter().any(|known| known.will_wake(waker)) {
            state.wakers.push(waker.clone());
        }
        Poll::Pending
    }
}
