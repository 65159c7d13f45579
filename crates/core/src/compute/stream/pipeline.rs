//! The two threads that carry a device's jobs: one enqueues them, the other waits for them.
//!
//! All streams of a device share one pipeline, so jobs that share a buffer run in the order in
//! which they were written. The dispatcher takes every waiting job at once and marks the batch
//! with a single event: the busier it is, the less each job costs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex};

use super::outbox::Outbox;
use crate::backend::Handle;
use crate::{Device, Error, Job, Program, Queue, Result};

/// A write waits while this many jobs, or jobs with this many bytes of host vectors, are unfinished.
const MOST_JOBS: usize = 4096;
const MOST_BYTES: usize = 256 << 20;

/// The dispatcher marks at least this often, so that results flow while it is busy.
const BATCH_JOBS: usize = 512;

/// What a job needs of its stream.
pub(super) struct Route {
    pub program: Program,
    pub outbox: Arc<Outbox>,
}

struct Work {
    job: Job,
    route: Arc<Route>,
    outcome: Result<()>,
}

struct Batch {
    work: Vec<Work>,
    done: Result<Handle>,
}

/// A device's hold on its pipeline, which lives only while a stream is open.
#[derive(Default)]
pub(crate) struct PipelineSlot {
    pipeline: Mutex<Weak<Pipeline>>,
    /// Jobs written but not yet enqueued. Every direct operation reads it, so it takes no lock.
    backlog: AtomicUsize,
}

pub(super) struct Pipeline {
    inbox: Arc<Inbox>,
    threads: Vec<JoinHandle<()>>,
}

struct Inbox {
    queue: Queue,
    state: Mutex<InboxState>,
    arrived: Condvar,
    dispatched: Condvar,
    retired: Condvar,
}

#[derive(Default)]
struct InboxState {
    waiting: Vec<Work>,
    written: u64,
    dispatched: u64,
    unfinished_jobs: usize,
    unfinished_bytes: usize,
    stopping: bool,
}

impl PipelineSlot {
    /// Waits until the jobs written so far are on the device's queue.
    #[inline]
    pub fn catch_up(&self) {
        if self.backlog.load(Ordering::Acquire) > 0 {
            self.wait_for_dispatch();
        }
    }

    #[cold]
    fn wait_for_dispatch(&self) {
        let Some(pipeline) = self.pipeline.lock().upgrade() else { return };
        let mut state = pipeline.inbox.state.lock();
        let written = state.written;
        pipeline.inbox.dispatched.wait_while(&mut state, |state| state.dispatched < written);
    }
}

impl Pipeline {
    pub fn of(device: &Device) -> Result<Arc<Self>> {
        let mut slot = device.0.pipeline.pipeline.lock();
        if let Some(running) = slot.upgrade() {
            return Ok(running);
        }
        let inbox = Arc::new(Inbox {
            queue: device.queue(),
            state: Mutex::default(),
            arrived: Condvar::new(),
            dispatched: Condvar::new(),
            retired: Condvar::new(),
        });
        let mut pipeline = Self { inbox, threads: Vec::new() };
        let (batches, enqueued) = mpsc::channel();
        pipeline.spawn("atomlane-dispatch", move |inbox| inbox.dispatch(&batches))?;
        pipeline.spawn("atomlane-retire", move |inbox| {
            enqueued.iter().for_each(|batch| inbox.retire(batch))
        })?;
        let pipeline = Arc::new(pipeline);
        *slot = Arc::downgrade(&pipeline);
        Ok(pipeline)
    }

    fn spawn(&mut self, name: &str, body: impl FnOnce(&Inbox) + Send + 'static) -> Result<()> {
        let inbox = self.inbox.clone();
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || body(&inbox));
        self.threads.push(thread.map_err(|cause| Error::Driver {
            call: "starting a thread",
            code: cause.to_string(),
        })?);
        Ok(())
    }

    /// Whether the caller is one of the pipeline's own threads, as a waker's code is.
    pub fn runs_caller(&self) -> bool {
        self.threads.iter().any(|handle| handle.thread().id() == thread::current().id())
    }

    /// # Safety
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    pub unsafe fn submit(&self, job: Job, route: &Arc<Route>) {
        let (inbox, bytes) = (&self.inbox, job.host_bytes());
        let mut state = inbox.state.lock();
        inbox.retired.wait_while(&mut state, |state| {
            state.unfinished_jobs >= MOST_JOBS || state.unfinished_bytes >= MOST_BYTES
        });
        route.outbox.expect_one();
        inbox.backlog().fetch_add(1, Ordering::Release);
        state.written += 1;
        state.unfinished_jobs += 1;
        state.unfinished_bytes += bytes;
        state.waiting.push(Work { job, route: route.clone(), outcome: Ok(()) });
        drop(state);
        inbox.arrived.notify_one();
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.inbox.state.lock().stopping = true;
        self.inbox.arrived.notify_one();
        if !self.runs_caller() {
            // A thread that panicked has reported it already, and `drop` must not.
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}

impl Inbox {
    fn backlog(&self) -> &AtomicUsize {
        &self.queue.device().0.pipeline.backlog
    }

    fn dispatch(&self, batches: &mpsc::Sender<Batch>) {
        let mut taken = Vec::new();
        loop {
            let mut state = self.state.lock();
            self.arrived
                .wait_while(&mut state, |state| state.waiting.is_empty() && !state.stopping);
            if state.waiting.is_empty() {
                return;
            }
            std::mem::swap(&mut state.waiting, &mut taken);
            drop(state);
            let mut jobs = taken.drain(..);
            while jobs.len() > 0 {
                let batch = self.enqueue(jobs.by_ref().take(BATCH_JOBS).collect());
                if let Err(mpsc::SendError(batch)) = batches.send(batch) {
                    self.retire(batch);
                }
            }
        }
    }

    fn enqueue(&self, mut work: Vec<Work>) -> Batch {
        for Work { job, route, outcome } in &mut work {
            // SAFETY: the writer vouched for the kernel, and `retire` waits before it touches the job.
            *outcome = unsafe { job.enqueue(&route.program, &self.queue) };
        }
        let done = self.queue.backend().mark(self.queue.raw());
        self.backlog().fetch_sub(work.len(), Ordering::Release);
        self.state.lock().dispatched += work.len() as u64;
        self.dispatched.notify_all();
        Batch { work, done }
    }

    fn retire(&self, Batch { work, done }: Batch) {
        let backend = self.queue.backend();
        let finished = match done {
            Ok(event) => backend.wait(&event),
            Err(_) => backend.finish(self.queue.raw()),
        };
        let bytes: usize = work.iter().map(|work| work.job.host_bytes()).sum();
        let mut state = self.state.lock();
        state.unfinished_jobs -= work.len();
        state.unfinished_bytes -= bytes;
        drop(state);
        self.retired.notify_all();

        let mut work = work.into_iter().peekable();
        while let Some(route) = work.peek().map(|first| first.route.clone()) {
            let same_stream =
                std::iter::from_fn(|| work.next_if(|next| Arc::ptr_eq(&next.route, &route)));
            route.outbox.deliver(
                same_stream.map(|done| done.outcome.and(finished.clone()).map(|()| done.job)),
            );
        }
    }
}
