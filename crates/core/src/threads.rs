//! Work on the host that is shared among its cores, whatever the device.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use parking_lot::Mutex;

use crate::Result;

/// Calls `work` with each item, on all cores, and gives a failure if there is any. A thread takes
/// `turn` items at a time.
pub fn in_parallel<T>(
    items: impl ExactSizeIterator<Item = T> + Send,
    turn: usize,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    let (threads, items) = ((*CORES).min(items.len().div_ceil(turn)), Mutex::new(items));
    let drain = || {
        loop {
            let taken = Vec::from_iter(items.lock().by_ref().take(turn));
            if taken.is_empty() {
                return Ok(());
            }
            taken.into_iter().try_for_each(&work)?;
        }
    };
    thread::scope(|scope| {
        // The share of a thread that cannot be started goes to the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, drain).ok();
        let helpers = Vec::from_iter((1..threads).filter_map(start));
        helpers.into_iter().fold(drain(), |outcome, helper| {
            outcome.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
