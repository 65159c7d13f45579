//! Loops over all of the host's cores, whatever the device.
//!
//! A caller works on its own loop and on nothing else, so it may hold locks. Loops may nest, and
//! may be started by many threads at once. A loop of one step wakes no thread.

mod pool;

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::LazyLock;
use std::thread;

use parking_lot::Mutex;
use smallvec::SmallVec;

use self::pool::share;
use crate::Result;

/// More parts than threads, so that a thread that is slow or busy elsewhere delays little.
const PARTS_PER_THREAD: usize = 4;

/// The number of threads that can work on a loop.
pub fn threads() -> usize {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *THREADS
}

/// Whether there are so many that it pays to do more work in all, if that lets them share it.
pub fn has_many_threads() -> bool {
    threads() > 4
}

/// The length of the parts that share out `len` items, where fewer than `grain` are not worth a
/// thread.
pub fn part_len(len: usize, grain: usize) -> usize {
    len.div_ceil((len / grain).clamp(1, threads() * PARTS_PER_THREAD)).max(1)
}

/// Cuts `0..len` into ranges of `part`, and one for the rest.
pub fn ranges(len: usize, part: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    (0..len).step_by(part).map(move |start| start..len.min(start + part))
}

/// Calls `body` with each of `0..steps`, and waits for all. A step's panic resumes here.
pub fn for_each(steps: usize, body: impl Fn(usize) + Sync) {
    if steps <= 1 || threads() == 1 { (0..steps).for_each(body) } else { share(steps, &body) }
}

/// The results of `body` for each item, in order.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    body: impl Fn(T) -> R + Sync,
) -> impl Iterator<Item = R> {
    let cells: SmallVec<[_; 1]> =
        items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each(cells.len(), |step| {
        let (item, result) = &mut *cells[step].lock();
        *result = item.take().map(&body);
    });
    cells.into_iter().filter_map(|cell| cell.into_inner().1)
}

/// Calls `body` with each item.
pub fn for_each_in<T: Send>(items: impl IntoIterator<Item = T>, body: impl Fn(T) + Sync) {
    map(items, body).for_each(drop);
}

/// Calls `body` with each part of `items`, and the position where it starts.
pub fn for_each_part<T: Send>(
    items: &mut [T],
    grain: usize,
    body: impl Fn(usize, &mut [T]) + Sync,
) {
    if items.len() < grain {
        return body(0, items);
    }
    let len = part_len(items.len(), grain);
    for_each_in(items.chunks_mut(len).enumerate(), |(index, part)| body(index * len, part));
}

/// Calls `body` with each item, and gives the first failure. A thread takes `turn` items at a time,
/// and the items are made only as they are taken.
pub fn try_for_each_in<T>(
    items: impl ExactSizeIterator<Item = T> + Send,
    turn: usize,
    body: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let (threads, items) = (threads().min(items.len().div_ceil(turn)), Mutex::new(items));
    let drain = |_| loop {
        let taken = Vec::from_iter(items.lock().by_ref().take(turn));
        if taken.is_empty() {
            return Ok(());
        }
        taken.into_iter().try_for_each(&body)?;
    };
    map(0..threads, drain).collect()
}

/// A slice that many threads write, each at its own scattered positions.
#[derive(Clone, Copy)]
pub struct Scatter<'a, T> {
    slice: *mut [T],
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: sharing it only moves values to other threads, under the contract of `put`.
unsafe impl<T: Send> Sync for Scatter<'_, T> {}

impl<'a, T: Copy> Scatter<'a, T> {
    /// Borrows a slice for as long as any copy of it lives.
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { slice, borrow: PhantomData }
    }

    /// The slice's length.
    pub fn room(self) -> usize {
        self.slice.len()
    }

    /// Writes one item.
    ///
    /// # Safety
    ///
    /// `position` is in bounds, and no other thread writes there.
    #[inline(always)]
    pub unsafe fn put(self, position: usize, value: T) {
        debug_assert!(position < self.slice.len());
        // SAFETY: the slice is borrowed exclusively, and the caller vouches for the position.
        unsafe { self.slice.cast::<T>().add(position).write(value) };
    }
}

#[cfg(test)]
mod tests {
    use std::panic;

    use super::*;

    #[test]
    fn nested_loops_from_many_threads_do_each_step_once() {
        let sum_to = |n: usize| map(0..n, |step| step).sum::<usize>();
        let wanted: Vec<_> = (0..60).map(|n| (0..n).sum::<usize>()).collect();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(map(0..60, sum_to).collect::<Vec<_>>(), wanted));
            }
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_and_spares_the_pool() {
        assert!(panic::catch_unwind(|| for_each(50, |step| assert_ne!(step, 37))).is_err());
        assert_eq!(map(0..50, |step| step).sum::<usize>(), 1225);
    }
}
