//! Loops over all cores.
//!
//! A caller works on its own loop and on nothing else, so it may hold locks. Loops may nest, and
//! may be started by many threads at once. A loop of one step wakes no thread.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;

/// More parts than threads, so that a thread that is slow or busy elsewhere delays little.
const PARTS_PER_THREAD: usize = 4;

/// A thread stays awake so long before it sleeps. A query is many loops of about this length, and
/// waking a thread can take as long.
const LINGER: Duration = Duration::from_micros(100);

/// The number of loops that have been opened. It changes only while [`OPEN`] is locked.
static EVER_OPEN: AtomicUsize = AtomicUsize::new(0);
/// The loops that helpers may join.
static OPEN: Mutex<Vec<Arc<Loop>>> = Mutex::new(Vec::new());
static OPENED: Condvar = Condvar::new();

type Body<'a> = dyn Fn(usize) + Sync + 'a;

struct Loop {
    /// Valid while any step is unfinished.
    body: *const Body<'static>,
    steps: usize,
    next: AtomicUsize,
    progress: Mutex<Progress>,
    is_finished: AtomicBool,
    finished: Condvar,
}

#[derive(Default)]
struct Progress {
    steps: usize,
    panic: Option<Box<dyn Any + Send>>,
}

// SAFETY: the one field that is not `Send` and `Sync` points to a closure that is `Sync`.
unsafe impl Send for Loop {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loop {}

/// The number of threads that can work on a loop.
pub fn threads() -> usize {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *THREADS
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

fn share(steps: usize, body: &Body) {
    static START: Once = Once::new();
    START.call_once(|| {
        for _ in 1..threads() {
            // Callers do the steps that nobody else takes, so a refused thread only costs time.
            drop(thread::Builder::new().name("atomlane-cpu".to_owned()).spawn(help));
        }
    });
    let shared = Arc::new(Loop {
        // SAFETY: only the lifetime changes, and this function outlasts the last step.
        body: unsafe { std::mem::transmute::<*const Body, *const Body<'static>>(body) },
        steps,
        next: AtomicUsize::new(0),
        progress: Mutex::default(),
        is_finished: AtomicBool::new(false),
        finished: Condvar::new(),
    });
    let mut open = OPEN.lock();
    open.push(shared.clone());
    EVER_OPEN.fetch_add(1, Ordering::Relaxed);
    drop(open);
    for _ in 1..steps.min(threads()) {
        OPENED.notify_one();
    }
    shared.work();
    OPEN.lock().retain(|open| !Arc::ptr_eq(open, &shared));
    linger_until(|| shared.is_finished.load(Ordering::Relaxed));
    let mut progress = shared.progress.lock();
    shared.finished.wait_while(&mut progress, |progress| progress.steps < steps);
    if let Some(payload) = progress.panic.take() {
        panic::resume_unwind(payload);
    }
}

fn linger_until(has_news: impl Fn() -> bool) {
    let start = Instant::now();
    while !has_news() && start.elapsed() < LINGER {
        std::hint::spin_loop();
    }
}

fn help() {
    let mut open = OPEN.lock();
    loop {
        // The newest loop first, since an older one may be waiting for it.
        match open.iter().rfind(|open| open.next.load(Ordering::Relaxed) < open.steps).cloned() {
            Some(joined) => parking_lot::MutexGuard::unlocked(&mut open, || joined.work()),
            None => {
                let seen = EVER_OPEN.load(Ordering::Relaxed);
                let has_news = || EVER_OPEN.load(Ordering::Relaxed) != seen;
                parking_lot::MutexGuard::unlocked(&mut open, || linger_until(has_news));
                if !has_news() {
                    OPENED.wait(&mut open);
                }
            }
        }
    }
}

impl Loop {
    fn work(&self) {
        let (mut done, mut panic) = (0, None);
        loop {
            let step = self.next.fetch_add(1, Ordering::Relaxed);
            if step >= self.steps {
                break;
            }
            // SAFETY: this step is unfinished, so `share` has not returned.
            let body = unsafe { &*self.body };
            panic = panic.or(panic::catch_unwind(AssertUnwindSafe(|| body(step))).err());
            done += 1;
        }
        let mut progress = self.progress.lock();
        progress.steps += done;
        progress.panic = progress.panic.take().or(panic);
        if progress.steps == self.steps {
            self.is_finished.store(true, Ordering::Relaxed);
            self.finished.notify_one();
        }
    }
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
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { slice, borrow: PhantomData }
    }

    pub fn room(self) -> usize {
        self.slice.len()
    }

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
