//! An `OpenclNode`: a stream, and the results that it owes.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use atomlane_core::{
    Error, Job, JobArg, Place, Program, Queue, Registry, Result, Source, Stream, Url,
};

use super::item::{FinishedJob, Item};
use super::job::{Bound, Request};
use super::vector::Vector;

/// Which kernels a script may launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trust {
    MemorySafe,
    /// Only an `unsafe` call makes this.
    Any,
}

#[derive(Default)]
pub(super) struct Node {
    connection: Option<Connection>,
    /// One for each write that has not been read.
    unread: VecDeque<Entry>,
    /// How many entries at the front are known not to be running.
    settled: usize,
    /// How many entries are failures that nobody has been told of.
    unreported: usize,
}

struct Connection {
    stream: Stream,
    program: Program,
    /// On the device's own queue, an upload would wait for the jobs before it.
    uploads: Queue,
}

struct Entry {
    place: Place,
    outputs: Vec<Vector>,
    state: State,
}

enum State {
    Running { length: usize, shown: Vec<Option<Item>> },
    Done(Item),
    Failed { cause: Error, is_reported: bool },
}

impl Node {
    pub fn open(&mut self, registry: &Registry, url: &str, folder: &Path) -> Result<()> {
        if self.is_open() {
            return Err(Error::AlreadyOpen);
        }
        let program = match url.parse()? {
            Url { device: None, path: Some(path) } => {
                registry.build(&Source::file(folder.join(path))?)?
            }
            _ => registry.load(url)?,
        };
        let (stream, uploads) = (Stream::to(&program)?, program.device().new_queue()?);
        self.connection = Some(Connection { stream, program, uploads });
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.connection.is_some()
    }

    pub fn close(&mut self) {
        self.barrier();
        self.connection = None;
    }

    pub fn program(&self, action: &'static str) -> Result<&Program> {
        Ok(&self.connection(action)?.program)
    }

    fn connection(&self, action: &'static str) -> Result<&Connection> {
        self.connection.as_ref().ok_or(Error::NotOpen { action })
    }

    /// Queues a job. What is wrong with the job itself is its result, and no error here.
    pub fn write(&mut self, request: Request, trust: Trust, place: Place) -> Result<()> {
        let Connection { stream, program, uploads } = self.connection("write")?;
        let outputs = request.outputs(program);
        let state = match request.bind(program, uploads) {
            Err(cause) => State::failed(cause),
            Ok(Bound { job, length, shown, written }) => {
                match trust {
                    Trust::MemorySafe if !program.is_memory_safe() => {
                        return Err(untrusted(job.kernel()));
                    }
                    Trust::MemorySafe => stream.send(job)?,
                    // SAFETY: the caller of `Script::execute_trusted` vouches for the kernel.
                    Trust::Any => unsafe { stream.write(job) }?,
                }
                for (vector, buffer, covered) in written {
                    vector.set_written(buffer, covered);
                }
                State::Running { length, shown }
            }
        };
        self.push(Entry { place, outputs, state });
        Ok(())
    }

    pub fn upload(&mut self, vector: Vector, place: Place) -> Result<()> {
        let uploaded = vector.upload(&self.connection("write")?.uploads);
        let state = uploaded.map_or_else(State::failed, |()| State::Done(Item::Vector(vector)));
        self.push(Entry { place, outputs: Vec::new(), state });
        Ok(())
    }

    fn push(&mut self, entry: Entry) {
        self.unreported += usize::from(entry.state.is_unreported());
        self.unread.push_back(entry);
    }

    pub fn read(&mut self) -> Result<Item> {
        if self.unread.is_empty() {
            self.connection("read")?;
        }
        self.settle(1);
        self.take(0)
    }

    /// All unread results. If any has failed, it takes only the first such, and leaves the rest.
    pub fn read_all(&mut self) -> Result<Vec<Item>> {
        self.barrier();
        let failed = |entry: &Entry| matches!(entry.state, State::Failed { .. });
        if let Some(index) = self.unread.iter().position(failed) {
            self.take(index)?;
        }
        (0..self.unread.len()).map(|_| self.take(0)).collect()
    }

    /// Removes an entry that is settled.
    fn take(&mut self, index: usize) -> Result<Item> {
        let Entry { place, state, .. } = self.unread.remove(index).ok_or(Error::NothingPending)?;
        self.settled -= 1;
        self.unreported -= usize::from(state.is_unreported());
        match state {
            State::Done(item) => Ok(item),
            State::Failed { cause, .. } => Err(failure(&place, &cause)),
            State::Running { .. } => unreachable!("a settled job has its result"),
        }
    }

    pub fn barrier(&mut self) {
        self.settle(usize::MAX);
    }

    /// Waits for the results of the first `count` entries.
    fn settle(&mut self, count: usize) {
        let end = count.clamp(self.settled, self.unread.len());
        for Entry { state, .. } in self.unread.range_mut(self.settled..end) {
            if let (State::Running { length, shown }, Some(open)) = (&mut *state, &self.connection)
            {
                *state = match open.stream.read() {
                    Ok(job) => State::Done(read_back(&job, *length, std::mem::take(shown))),
                    Err(cause) => State::failed(cause),
                };
                self.unreported += usize::from(state.is_unreported());
            }
        }
        self.settled = end;
    }

    /// Gives the first unread failure so far of a job that writes `vector`, or else of any job.
    /// It gives each only once.
    pub fn report_failure(&mut self, vector: Option<&Vector>) -> Result<()> {
        if self.unreported == 0 {
            return Ok(());
        }
        for Entry { place, outputs, state } in &mut self.unread {
            if let State::Failed { cause, is_reported: is_reported @ false } = state
                && vector.is_none_or(|vector| outputs.iter().any(|output| output.is_same(vector)))
            {
                *is_reported = true;
                self.unreported -= 1;
                return Err(failure(place, cause));
            }
        }
        Ok(())
    }
}

impl State {
    fn failed(cause: Error) -> Self {
        Self::Failed { cause, is_reported: false }
    }

    fn is_unreported(&self) -> bool {
        matches!(self, Self::Failed { is_reported: false, .. })
    }
}

fn read_back(job: &Job, length: usize, shown: Vec<Option<Item>>) -> Item {
    let args = job.args().iter().zip(shown).filter_map(|pair| match pair {
        (JobArg::Vector(numbers), _) => Some(Item::Vector(Vector::new(numbers.clone()))),
        (_, shown) => shown,
    });
    Item::Job(Arc::new(FinishedJob { kernel: job.kernel().into(), length, args: args.collect() }))
}

fn failure(place: &Place, cause: &Error) -> Error {
    Error::Invalid(format!("the job written at {place} failed: {cause}"))
}

fn untrusted(kernel: &str) -> Error {
    let reason = "nothing proves that it stays inside its buffers, so only `atomlane run` and the \
                  `unsafe` calls of a script launch it";
    Error::Launch { kernel: kernel.to_owned(), reason: reason.to_owned() }
}
