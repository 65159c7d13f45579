//! Command queues and events.

use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use atomlane_core::Result;
use opencl3::command_queue::{self as calls, CL_QUEUE_PROFILING_ENABLE, release_command_queue};
use opencl3::event::{
    CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START, get_event_profiling_info, release_event,
    wait_for_events,
};
use opencl3::types::{cl_command_queue, cl_command_queue_properties, cl_event};

use crate::OpenClBackend;
use crate::object::{During, Object};

pub struct ClQueue {
    queue: Arc<Object>,
    /// Profiling is fixed when a queue is made and slows every launch, so timed launches take a
    /// detour through a queue of their own.
    timed: OnceLock<Box<ClQueue>>,
}

pub struct ClEvent(Object);

impl ClQueue {
    pub fn new(backend: &OpenClBackend, properties: cl_command_queue_properties) -> Result<Self> {
        // SAFETY: the device belongs to the context, and the new queue's one reference is ours.
        unsafe {
            calls::create_command_queue(backend.raw_context(), backend.raw_device(), properties)
                .during("clCreateCommandQueue")
                .map(|raw| Self::own(raw))
        }
    }

    /// # Safety
    ///
    /// The caller gives up one reference to an in-order queue.
    pub unsafe fn own(raw: cl_command_queue) -> Self {
        // SAFETY: the caller's promise.
        let queue = Arc::new(unsafe { Object::own(raw, release_command_queue) });
        Self { queue, timed: OnceLock::new() }
    }

    pub fn raw(&self) -> cl_command_queue {
        self.queue.raw()
    }

    pub fn weak(&self) -> Weak<Object> {
        Arc::downgrade(&self.queue)
    }

    /// Runs `launch` on the profiling queue, in this queue's order. It stores an event where it is told.
    pub fn timed(
        &self,
        backend: &OpenClBackend,
        launch: impl FnOnce(&Self, *mut cl_event) -> Result<()>,
    ) -> Result<ClEvent> {
        let timed = match self.timed.get() {
            Some(timed) => timed,
            None => {
                let made = Self::new(backend, CL_QUEUE_PROFILING_ENABLE)?;
                self.timed.get_or_init(|| Box::new(made))
            }
        };
        timed.follow(&self.mark()?)?;
        let mut raw = null_mut();
        launch(timed, &raw mut raw)?;
        // SAFETY: the launch succeeded, so it gave us an event.
        let event = unsafe { ClEvent::own(raw) };
        calls::flush(timed.raw()).during("clFlush")?;
        self.follow(&event)?;
        Ok(event)
    }

    pub fn mark(&self) -> Result<ClEvent> {
        // SAFETY: the queue is alive, the wait list is empty, and the new event is ours.
        let event = unsafe {
            ClEvent::own(
                calls::enqueue_marker_with_wait_list(self.raw(), 0, null())
                    .during("clEnqueueMarkerWithWaitList")?,
            )
        };
        // Another queue may wait for this event, which is allowed only after a flush.
        calls::flush(self.raw()).during("clFlush")?;
        Ok(event)
    }

    pub fn follow(&self, event: &ClEvent) -> Result<()> {
        // SAFETY: the queue and the one event are alive, and the new event is ours.
        unsafe {
            let barrier = calls::enqueue_barrier_with_wait_list(self.raw(), 1, &event.0.raw());
            drop(ClEvent::own(barrier.during("clEnqueueBarrierWithWaitList")?));
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        calls::finish(self.raw()).during("clFinish")
    }
}

impl Drop for ClQueue {
    fn drop(&mut self) {
        // A driver's threads that are still at work when the process exits can crash it.
        let _ = self.finish();
    }
}

impl ClEvent {
    /// # Safety
    ///
    /// The caller gives up one reference to an event.
    pub unsafe fn own(raw: cl_event) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Object::own(raw, release_event) })
    }

    pub fn wait(&self) -> Result<()> {
        wait_for_events(&[self.0.raw()]).during("clWaitForEvents")
    }

    pub fn elapsed(&self) -> Result<Duration> {
        self.wait()?;
        let clock = |moment| {
            get_event_profiling_info(self.0.raw(), moment)
                .map(u64::from)
                .during("clGetEventProfilingInfo")
        };
        Ok(Duration::from_nanos(
            clock(CL_PROFILING_COMMAND_END)?.saturating_sub(clock(CL_PROFILING_COMMAND_START)?),
        ))
    }
}
