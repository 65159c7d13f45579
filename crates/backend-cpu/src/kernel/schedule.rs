//! Shares a launch out among the cores.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use atomlane_core::Result;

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

impl Scheduler {
    /// Calls `work` on at most `threads` threads, which between them are given all of `0..len`.
    pub fn run(
        &self,
        len: usize,
        threads: usize,
        work: impl Fn(&mut dyn Iterator<Item = Range<usize>>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (part, next, failure) = (len.div_ceil(parts()), AtomicUsize::new(0), OnceLock::new());
        let count = len.div_ceil(part);
        let claim = || {
            let index = next.fetch_add(1, Relaxed);
            (index < count).then(|| index * part..index * part + part.min(len - index * part))
        };
        let start = Instant::now();
        if self.was_quick.load(Relaxed) {
            work(&mut std::iter::from_fn(|| (start.elapsed() < QUICK).then(claim)?))?;
        }
        let left = count.saturating_sub(next.load(Relaxed));
        parallel::for_each(left.min(threads).min(parallel::threads()), |_| {
            if let Err(error) = work(&mut std::iter::from_fn(claim)) {
                next.store(count, Relaxed);
                failure.get_or_init(|| error);
            }
        });
        self.was_quick.store(start.elapsed() < QUICK, Relaxed);
        failure.into_inner().map_or(Ok(()), Err)
    }
}
