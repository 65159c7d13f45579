//! Jobs in, results out, without blocking the writer.

mod job;
mod outbox;
mod pipeline;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

pub use self::job::{Job, JobArg};
use self::outbox::{Outbox, Patience};
pub(crate) use self::pipeline::PipelineSlot;
use self::pipeline::{Pipeline, Route};
use crate::{Error, Program, Registry, Result};

/// A stream of [`Job`]s to one program.
///
/// Each job that is written gives exactly one result, in order, and a bad job fails alone. A write
/// waits only while much work is unfinished on the device, never for a reader. Results stay
/// readable after a close. Clones share the stream, and dropping the last one closes it.
#[derive(Clone)]
pub struct Stream(Arc<StreamState>);

struct StreamState {
    build: Box<dyn Fn() -> Result<Program> + Send + Sync>,
    connection: RwLock<Option<Connection>>,
    outbox: Arc<Outbox>,
}

struct Connection {
    route: Arc<Route>,
    pipeline: Arc<Pipeline>,
}

impl Stream {
    /// A stream, not yet open, to the program that `url` names. Each open reads the file afresh.
    pub fn new(registry: &Registry, url: &str) -> Self {
        let (registry, url) = (registry.clone(), url.to_owned());
        Self::closed(move || registry.load(&url))
    }

    /// An open stream to a program that is built already.
    pub fn to(program: &Program) -> Result<Self> {
        let program = program.clone();
        let stream = Self::closed(move || Ok(program.clone()));
        stream.open()?;
        Ok(stream)
    }

    fn closed(build: impl Fn() -> Result<Program> + Send + Sync + 'static) -> Self {
        Self(Arc::new(StreamState {
            build: Box::new(build),
            connection: RwLock::new(None),
            outbox: Arc::default(),
        }))
    }

    /// Finds the device and builds the program. It is an error if the stream is open already.
    pub fn open(&self) -> Result<()> {
        let mut connection = self.0.connection.write();
        if connection.is_some() {
            return Err(Error::AlreadyOpen);
        }
        let program = (self.0.build)()?;
        let pipeline = Pipeline::of(program.device())?;
        *connection = Some(Connection {
            route: Arc::new(Route { program, outbox: self.0.outbox.clone() }),
            pipeline,
        });
        self.0.outbox.set_open(true);
        Ok(())
    }

    /// Finishes the queued jobs and disconnects. The stream can be opened again.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether it is open.
    pub fn connected(&self) -> bool {
        self.0.connection.read().is_some()
    }

    /// The program of an open stream.
    pub fn program(&self) -> Result<Program> {
        self.while_open("look at the program", |connection| Ok(connection.route.program.clone()))
    }

    /// Queues a job. The only error is that the stream is not open: the job's own is its result.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    pub unsafe fn write(&self, job: Job) -> Result<()> {
        self.while_open("write", |connection| {
            // SAFETY: the caller's promise.
            unsafe { connection.pipeline.submit(job, &connection.route) };
            Ok(())
        })
    }

    /// Queues a job for a program that is [memory safe](Program::is_memory_safe), and refuses any other.
    pub fn send(&self, job: Job) -> Result<()> {
        self.while_open("write", |Connection { route, pipeline }| {
            if !route.program.is_memory_safe() {
                route.program.kernel_code(job.kernel())?.check_memory_safe()?;
            }
            // SAFETY: the backend vouches for this program.
            unsafe { pipeline.submit(job, route) };
            Ok(())
        })
    }

    /// Waits for the jobs written so far. Their results stay to be read.
    pub fn barrier(&self) {
        self.0.outbox.wait_for_written();
    }

    /// How many jobs have been written and not yet read, finished or not.
    pub fn unread(&self) -> usize {
        self.0.outbox.unread()
    }

    /// Waits for the oldest unread result. With no job pending it is [`Error::NothingPending`].
    pub fn read(&self) -> Result<Job> {
        self.0.outbox.take(Patience::None).unwrap_or(Err(Error::NothingPending))
    }

    /// The oldest unread result, if it is ready.
    pub fn try_read(&self) -> Option<Result<Job>> {
        self.0.outbox.try_take()
    }

    /// Waits at most `timeout` for a result, even of a job that another thread has yet to write.
    pub fn read_timeout(&self, timeout: Duration) -> Option<Result<Job>> {
        self.0.outbox.take(
            Instant::now().checked_add(timeout).map_or(Patience::UntilClosed, Patience::Until),
        )
    }

    /// The next result, or `None` once the stream is closed and all are read. It works with any
    /// executor, and dropping the future loses nothing.
    ///
    /// The waker is called on the thread that delivers results or closes the stream. It must
    /// schedule its task and not run it there, or a write could wait for itself.
    pub async fn read_async(&self) -> Option<Result<Job>> {
        std::future::poll_fn(|context| self.0.outbox.poll(context.waker())).await
    }

    /// The unread results in order, ending when no job is pending.
    pub fn results(&self) -> impl Iterator<Item = Result<Job>> {
        std::iter::from_fn(|| self.0.outbox.take(Patience::None))
    }

    /// The results in order, ending when the stream is closed and all are read. This is for a
    /// reader on a thread of its own.
    pub fn results_until_closed(&self) -> impl Iterator<Item = Result<Job>> {
        std::iter::from_fn(|| self.0.outbox.take(Patience::UntilClosed))
    }

    fn while_open<T>(
        &self,
        action: &'static str,
        act: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        act(self.0.connection.read().as_ref().ok_or(Error::NotOpen { action })?)
    }
}

impl StreamState {
    fn close(&self) {
        // The lock is held throughout, so that a reopened stream's results cannot overtake these.
        let mut connection = self.connection.write();
        if let Some(closing) = connection.take() {
            if !closing.pipeline.runs_caller() {
                self.outbox.wait_for_written();
            }
            self.outbox.set_open(false);
        }
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        self.close();
    }
}
