//! A queue of tasks that run in order, on a thread that starts when one first has to wait.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;

use atomlane_core::{Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

type Task = Box<dyn FnOnce() -> Result<()> + Send>;

/// Dropping it lets its tasks finish. A task owns whatever it must keep alive.
#[derive(Default)]
pub struct Queue {
    shared: Arc<Shared>,
    /// Each event holds a clone, so that the queue can tell whether any exists.
    events: Arc<()>,
}

/// A point in a queue.
#[derive(Clone)]
pub struct Event {
    shared: Arc<Shared>,
    _counted: Arc<()>,
    /// The number of tasks before it.
    tasks: u64,
    serial: u64,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    runnable: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Task>,
    submitted: u64,
    started: u64,
    done: u64,
    events_made: u64,
    failures: Vec<Failure>,
    /// The process that started the worker. A forked child has none of its threads.
    worker: Option<u32>,
    closed: bool,
}

/// A failure is reported by the next wait or finish. Events that were already made still report it
/// after a finish has, so that a stream hears of its own job's failure whatever other threads do.
struct Failure {
    task: u64,
    error: Error,
    /// Once a finish has reported it, the number of events that had been made.
    finished_after: Option<u64>,
}

impl Queue {
    /// Enqueues a task, and does not wait for it.
    pub fn submit(&self, task: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let mut state = self.shared.state.lock();
        if state.worker.is_some_and(|process| process != std::process::id()) {
            self.shared.progressed.wait_while(&mut state, |state| state.done < state.submitted);
            state.submitted += 1;
            self.shared.run(&mut state, task);
            return Ok(());
        } else if state.worker.is_none() {
            let shared = self.shared.clone();
            let worker = thread::Builder::new().name("atomlane-queue".to_owned());
            worker.spawn(move || shared.serve()).map_err(|cause| Error::Driver {
                call: "starting a thread",
                code: cause.to_string(),
            })?;
            state.worker = Some(std::process::id());
        }
        state.waiting.push_back(Box::new(task));
        state.submitted += 1;
        self.shared.runnable.notify_one();
        Ok(())
    }

    /// Runs a task on this thread if the queue is idle, and enqueues it otherwise.
    pub fn run_or_submit(&self, task: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let mut state = self.shared.state.lock();
        if state.done < state.submitted {
            drop(state);
            return self.submit(task);
        }
        state.submitted += 1;
        self.shared.run(&mut state, task);
        if !state.waiting.is_empty() {
            self.shared.runnable.notify_one();
        }
        Ok(())
    }

    pub fn mark(&self) -> Event {
        let mut state = self.shared.state.lock();
        state.events_made += 1;
        Event {
            shared: self.shared.clone(),
            _counted: self.events.clone(),
            tasks: state.submitted,
            serial: state.events_made,
        }
    }

    /// Makes later tasks wait for an event. They may read what a task before it failed to write, so
    /// this queue reports that failure too.
    pub fn follow(&self, event: &Event) -> Result<()> {
        let has_happened = event.shared.state.lock().done >= event.tasks;
        let event = event.clone();
        let task = move || event.failure(&event.shared.reach(event.tasks));
        if has_happened { self.run_or_submit(task) } else { self.submit(task) }
    }

    pub fn finish(&self) -> Result<()> {
        let mut state = self.shared.state.lock();
        let tasks = state.submitted;
        self.shared.progressed.wait_while(&mut state, |state| state.done < tasks);
        let State { failures, events_made, .. } = &mut *state;
        let mut outcome = Ok(());
        for failure in failures.iter_mut().filter(|failure| failure.task < tasks) {
            if failure.finished_after.is_none() {
                failure.finished_after = Some(*events_made);
                outcome = outcome.and(Err(failure.error.clone()));
            }
        }
        if Arc::strong_count(&self.events) == 1 {
            failures.retain(|failure| failure.finished_after.is_none());
        }
        outcome
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.shared.state.lock().closed = true;
        self.shared.runnable.notify_one();
    }
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        let mut state = self.shared.reach(self.tasks);
        let outcome = self.failure(&state);
        state.failures.retain(|failure| failure.task >= self.tasks);
        outcome
    }

    fn failure(&self, state: &State) -> Result<()> {
        let concerns = |failure: &&Failure| {
            failure.task < self.tasks
                && failure.finished_after.is_none_or(|made| self.serial <= made)
        };
        state.failures.iter().find(concerns).map_or(Ok(()), |failure| Err(failure.error.clone()))
    }
}

impl Shared {
    fn reach(&self, tasks: u64) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        self.progressed.wait_while(&mut state, |state| state.done < tasks);
        state
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            // A task that has started and is not done is running on the thread that brought it.
            if state.started == state.done
                && let Some(task) = state.waiting.pop_front()
            {
                self.run(&mut state, task);
            } else if state.closed {
                return;
            } else {
                self.runnable.wait(&mut state);
            }
        }
    }

    fn run(&self, state: &mut MutexGuard<State>, task: impl FnOnce() -> Result<()>) {
        state.started += 1;
        let outcome = MutexGuard::unlocked(state, || {
            panic::catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|payload| {
                let message = payload.downcast_ref::<String>().map(String::as_str);
                let message = message.or(payload.downcast_ref::<&str>().copied());
                let code = format!("it panicked: {}", message.unwrap_or("no message"));
                Err(Error::Driver { call: "work on the CPU", code })
            })
        });
        if let Err(error) = outcome {
            let task = state.done;
            state.failures.push(Failure { task, error, finished_after: None });
        }
        state.done += 1;
        self.progressed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn fail() -> Result<()> {
        Err(Error::Invalid("it broke".to_owned()))
    }

    #[test]
    fn an_idle_queue_starts_no_thread() {
        let (queue, (sender, ran_on)) = (Queue::default(), mpsc::channel());
        queue
            .run_or_submit(move || sender.send(thread::current().id()).or_else(|_| panic!()))
            .unwrap();
        queue.follow(&Queue::default().mark()).unwrap();
        assert_eq!(ran_on.try_recv(), Ok(thread::current().id()));
        assert_eq!(queue.shared.state.lock().worker, None);
    }

    #[test]
    fn tasks_keep_their_order_across_queues_and_outlive_them() {
        let (first, second) = (Queue::default(), Queue::default());
        let ((open, gate), (log, logged)) = (mpsc::channel::<()>(), mpsc::channel());
        let note = |step: u32| {
            let log = log.clone();
            move || log.send(step).or_else(|_| fail())
        };
        first.submit(move || gate.recv().or_else(|_| fail())).unwrap();
        first.run_or_submit(note(1)).unwrap();
        first.submit(note(2)).unwrap();
        second.follow(&first.mark()).unwrap();
        second.run_or_submit(note(3)).unwrap();
        drop(first);
        assert!(logged.try_recv().is_err());
        open.send(()).unwrap();
        second.finish().unwrap();
        assert_eq!(logged.try_iter().collect::<Vec<_>>(), [1, 2, 3]);
    }

    #[test]
    fn a_failure_reaches_those_who_waited_for_it_and_nobody_later() {
        let (queue, follower) = (Queue::default(), Queue::default());
        let before = queue.mark();
        queue.submit(fail).unwrap();
        let after = queue.mark();
        follower.follow(&after).unwrap();
        assert!(follower.finish().is_err());
        assert!(queue.finish().is_err());
        assert!(before.wait().is_ok() && after.wait().is_err());
        assert!(queue.finish().is_ok() && queue.mark().wait().is_ok());

        queue.submit(|| panic!("oh dear")).unwrap();
        assert!(queue.finish().unwrap_err().to_string().contains("oh dear"));
        assert!(queue.mark().wait().is_ok());
    }
}
