//! A stream whose small transfers do not wait.
//!
//! The driver copies in the background only to and from pinned memory. With any other it may make
//! the caller wait for all earlier work, which would leave the device idle between a stream's jobs.
//! So a queue has some pinned memory. A write is copied there at once, and a read is copied from
//! there by whichever wait first learns that it has arrived.

use std::collections::VecDeque;
use std::sync::Arc;

use atomlane_core::{Error, Result};
use cust::sys::CUdeviceptr;
use parking_lot::Mutex;

use super::context::Context;
use super::objects::{Event, Pinned, Stream};

/// The largest transfer that a queue stages.
pub const STAGED_BYTES: usize = 2 << 20;

const ROOM_BYTES: usize = 4 * STAGED_BYTES;

/// Pinning a whole room takes milliseconds, and many queues never need more than this.
const ANTEROOM_BYTES: usize = 64 << 10;

pub struct Queue {
    pub stream: Stream,
    staging: Mutex<Staging>,
}

/// A point in a queue.
pub struct Mark {
    pub event: Event,
    queue: Arc<Queue>,
    /// The number of staged transfers before it.
    transfers: u64,
}

#[derive(Default)]
struct Staging {
    /// Handed out from start to end, and again once no transfer is unfinished.
    room: Option<Pinned>,
    /// Stands in for the start of the room.
    anteroom: Option<Pinned>,
    used: usize,
    transfers: u64,
    reads: VecDeque<Read>,
    /// Why reads were given up. Another thread may still be waiting for one of them.
    failure: Option<Error>,
}

/// A read that has yet to be copied from pinned memory to its caller's.
struct Read {
    transfer: u64,
    from: *const u8,
    to: *mut u8,
    len: usize,
}

// SAFETY: the caller of a read lends its memory to whichever thread waits for it.
unsafe impl Send for Read {}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { stream: Stream::new(context)?, staging: Mutex::default() }))
    }

    /// # Safety
    ///
    /// Both places have `len` bytes, which is at most [`STAGED_BYTES`].
    pub unsafe fn write(&self, from: *const u8, to: CUdeviceptr, len: usize) -> Result<()> {
        let mut staging = self.staging.lock();
        let pinned = staging.take(&self.stream, len)?;
        // SAFETY: that much pinned memory is this transfer's until it is known to be done.
        unsafe {
            pinned.copy_from_nonoverlapping(from, len);
            self.stream.upload(pinned, to, len)
        }
    }

    /// # Safety
    ///
    /// As for [`write`](Self::write), and `to` stays valid until the read is known to be done.
    pub unsafe fn read(&self, from: CUdeviceptr, to: *mut u8, len: usize) -> Result<()> {
        let mut staging = self.staging.lock();
        let pinned = staging.take(&self.stream, len)?;
        // SAFETY: that much pinned memory is this transfer's until it is known to be done.
        unsafe { self.stream.download(from, pinned, len) }?;
        let transfer = staging.transfers;
        staging.reads.push_back(Read { transfer, from: pinned, to, len });
        Ok(())
    }

    pub fn mark(self: &Arc<Self>) -> Result<Mark> {
        let transfers = self.staging.lock().transfers;
        let event = Event::new(&self.stream.context, false)?;
        event.record(&self.stream)?;
        Ok(Mark { event, queue: self.clone(), transfers })
    }

    pub fn finish(&self) -> Result<()> {
        let transfers = self.staging.lock().transfers;
        let waited = self.stream.wait();
        self.staging.lock().settle(transfers, waited)
    }
}

impl Mark {
    pub fn wait(&self) -> Result<()> {
        let waited = self.event.wait();
        self.queue.staging.lock().settle(self.transfers, waited)
    }
}

impl Staging {
    /// Pinned memory for one more transfer. If none is left, it waits for the earlier ones.
    fn take(&mut self, stream: &Stream, len: usize) -> Result<*mut u8> {
        if self.used + len > ROOM_BYTES {
            self.settle(self.transfers, stream.wait())?;
        }
        let (room, bytes) = match self.used + len {
            ..=ANTEROOM_BYTES => (&mut self.anteroom, ANTEROOM_BYTES),
            _ => (&mut self.room, ROOM_BYTES),
        };
        let room = match room {
            Some(room) => room,
            none => none.insert(Pinned::new(&stream.context, bytes)?),
        };
        let start = room.at(self.used);
        self.used += len.next_multiple_of(64);
        self.transfers += 1;
        Ok(start)
    }

    /// Completes the first so many transfers, once they have been waited for.
    fn settle(&mut self, transfers: u64, waited: Result<()>) -> Result<()> {
        while let Some(read) = self.reads.pop_front_if(|read| read.transfer <= transfers) {
            match &waited {
                // SAFETY: the bytes have arrived, and no wait has yet told the caller so.
                Ok(()) => unsafe { read.to.copy_from_nonoverlapping(read.from, read.len) },
                Err(error) => self.failure = Some(error.clone()),
            }
        }
        waited?;
        if transfers == self.transfers {
            self.used = 0;
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}
