//! Shares a launch out among the cores.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use atomlane_core::Result;
use smallvec::SmallVec;

use crate::parallel;

/// Work-items differ in cost more than bytes do, so a launch is cut finer than a copy is.
const PARTS_PER_THREAD: usize = 16;

/// Work shorter than this is done before another thread has woken.
const QUICK: Duration = Duration::from_micros(30);

/// The number of parts that a launch is best cut into.
pub fn parts() -> usize {
    parallel::threads() * PARTS_PER_THREAD
}

/// One kernel's scheduler. It wakes no thread for a kernel that has been quick, until it is not.
#[derive(Default)]
pub struct Scheduler {
    was_quick: AtomicBool,
}

/// A launch's parts, in one stretch for each thread. A thread takes its own first, so that launch
/// after launch it tends to meet the data that is in its cache.
struct Shares {
    len: usize,
    part: usize,
    parts_each: usize,
    /// For each stretch, how many of its parts have been asked for.
    next: SmallVec<[AtomicUsize; 16]>,
}

impl Shares {
    fn of(len: usize, threads: usize) -> Self {
        let part = len.div_ceil(parts());
        let parts_each = len.div_ceil(part).div_ceil(threads);
        Self { len, part, parts_each, next: (0..threads).map(|_| AtomicUsize::new(0)).collect() }
    }

    fn parts_in(&self, share: usize) -> usize {
        self.len.div_ceil(self.part).saturating_sub(share * self.parts_each).min(self.parts_each)
    }

    fn parts_left(&self) -> usize {
        let left = |share| self.parts_in(share).saturating_sub(self.next[share].load(Relaxed));
        (0..self.next.len()).map(left).sum()
    }

    fn claim(&self, own: usize) -> Option<Range<usize>> {
        (own..self.next.len()).chain(0..own).find_map(|share| {
            let nth = self.next[share].fetch_add(1, Relaxed);
            (nth < self.parts_in(share)).then(|| {
                let start = (share * self.parts_each + nth) * self.part;
                start..start + self.part.min(self.len - start)
            })
        })
    }
}

impl Scheduler {
    /// Calls `work` on several threads, which between them are given all of `0..len`.
    pub fn run(
        &self,
        len: usize,
        work: impl Fn(&mut dyn Iterator<Item = Range<usize>>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (shares, failure) = (Shares::of(len, parallel::threads()), OnceLock::new());
        let start = Instant::now();
        if self.was_quick.load(Relaxed) {
            work(&mut std::iter::from_fn(|| {
                (start.elapsed() < QUICK).then(|| shares.claim(0))?
            }))?;
        }
        parallel::for_each(shares.parts_left().min(shares.next.len()), |own| {
            let mut parts =
                std::iter::from_fn(|| failure.get().is_none().then(|| shares.claim(own))?);
            if let Err(error) = work(&mut parts) {
                failure.get_or_init(|| error);
            }
        });
        self.was_quick.store(start.elapsed() < QUICK, Relaxed);
        failure.into_inner().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_thread_can_claim_all_of_a_launch_once() {
        for (len, threads) in [(1, 1), (1, 5), (7, 3), (1000, 16), (usize::MAX, 3)] {
            let shares = Shares::of(len, threads);
            let mut parts = Vec::from_iter(std::iter::from_fn(|| shares.claim(threads - 1)));
            parts.sort_by_key(|part| part.start);
            let end = parts.iter().try_fold(0, |end, part| (part.start == end).then_some(part.end));
            assert_eq!((end, shares.parts_left()), (Some(len), 0));
        }
    }
}
