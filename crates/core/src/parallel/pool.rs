//! The threads that help with loops.
//!
//! Each starts on the same share of every loop, and only then takes from the others' shares. So what
//! one loop of a query writes is still in that core's cache when the next reads it.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};

use super::{ranges, threads};

/// A thread stays awake so long before it sleeps. A query is many loops of about this length, and
/// waking a thread can take as long.
const LINGER: Duration = Duration::from_micros(100);

/// Each thread that joins a loop wakes so many more, so that its caller need not wake them all.
const WOKEN: usize = 3;

/// The loops that helpers may join, and the number that have ever been opened.
static OPEN: RwLock<Vec<Arc<Loop>>> = RwLock::new(Vec::new());
static EVER_OPEN: Padded<AtomicUsize> = Padded(AtomicUsize::new(0));
static ASLEEP: Mutex<()> = Mutex::new(());
static OPENED: Condvar = Condvar::new();

type Body<'a> = dyn Fn(usize) + Sync + 'a;

/// On cache lines of its own.
#[repr(align(128))]
struct Padded<T>(T);

struct Loop {
    /// Valid while any step is unfinished.
    body: *const Body<'static>,
    shares: Vec<Padded<Share>>,
    unfinished: Padded<AtomicUsize>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    caller: Thread,
}

/// Steps that one thread takes first.
struct Share {
    next: AtomicUsize,
    end: usize,
}

// SAFETY: the one field that is not `Send` and `Sync` points to a closure that is `Sync`.
unsafe impl Send for Loop {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loop {}

/// Calls `body` with each of `0..steps`, and waits for all. The caller takes its steps in order.
pub fn share(steps: usize, body: &Body) {
    static START: Once = Once::new();
    START.call_once(|| {
        for nth in 1..threads() {
            // Callers do the steps that nobody else takes, so a refused thread only costs time.
            drop(thread::Builder::new().name("atomlane-cpu".to_owned()).spawn(move || help(nth)));
        }
    });
    let shares = ranges(steps, steps.div_ceil(threads()));
    let shared = Arc::new(Loop {
        // SAFETY: only the lifetime changes, and this function outlasts the last step.
        body: unsafe { std::mem::transmute::<*const Body, *const Body<'static>>(body) },
        shares: shares.map(|own| Padded(Share { next: own.start.into(), end: own.end })).collect(),
        unfinished: Padded(steps.into()),
        panic: Mutex::default(),
        caller: thread::current(),
    });
    OPEN.write().push(shared.clone());
    EVER_OPEN.0.fetch_add(1, Ordering::Release);
    wake(steps - 1);
    shared.work(0);
    let is_finished = || shared.unfinished.0.load(Ordering::Acquire) == 0;
    linger_until(is_finished);
    while !is_finished() {
        thread::park();
    }
    OPEN.write().retain(|open| !Arc::ptr_eq(open, &shared));
    if let Some(payload) = shared.panic.lock().take() {
        panic::resume_unwind(payload);
    }
}

fn wake(most: usize) {
    // A thread that is about to sleep holds the lock until it can be woken.
    drop(ASLEEP.lock());
    for _ in 0..most.min(WOKEN) {
        OPENED.notify_one();
    }
}

fn linger_until(has_news: impl Fn() -> bool) {
    let start = Instant::now();
    while !has_news() && start.elapsed() < LINGER {
        std::hint::spin_loop();
    }
}

fn help(nth: usize) {
    let mut has_slept = false;
    loop {
        let seen = EVER_OPEN.0.load(Ordering::Acquire);
        let has_news = || EVER_OPEN.0.load(Ordering::Relaxed) != seen;
        // The newest loop first, since an older one may be waiting for it.
        let (joined, is_alone) = {
            let open = OPEN.read();
            (open.iter().rfind(|own| own.has_steps(nth)).cloned(), open.len() == 1)
        };
        if let Some(joined) = joined {
            if std::mem::take(&mut has_slept) {
                wake(joined.shares.len() - 2);
            }
            joined.work(nth);
            if !is_alone {
                continue;
            }
        }
        linger_until(has_news);
        if !has_news() {
            OPENED.wait_while(&mut ASLEEP.lock(), |()| !has_news());
            has_slept = true;
        }
    }
}

impl Loop {
    /// All shares, from the `nth` thread's own on.
    fn shares_for(&self, nth: usize) -> impl Iterator<Item = &Share> {
        let (before, after) = self.shares.split_at(nth % self.shares.len());
        after.iter().chain(before).map(|share| &share.0)
    }

    fn has_steps(&self, nth: usize) -> bool {
        self.shares_for(nth).any(Share::has_steps)
    }

    fn work(&self, nth: usize) {
        let mut done = 0;
        for step in self.shares_for(nth).flat_map(|share| std::iter::from_fn(|| share.take())) {
            // SAFETY: this step is unfinished, so `share` has not returned.
            let body = unsafe { &*self.body };
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| body(step))) {
                self.panic.lock().get_or_insert(payload);
            }
            done += 1;
        }
        if done > 0 && self.unfinished.0.fetch_sub(done, Ordering::Release) == done && nth > 0 {
            self.caller.unpark();
        }
    }
}

impl Share {
    fn has_steps(&self) -> bool {
        self.next.load(Ordering::Relaxed) < self.end
    }

    fn take(&self) -> Option<usize> {
        let step = self.has_steps().then(|| self.next.fetch_add(1, Ordering::Relaxed));
        step.filter(|&step| step < self.end)
    }
}
