//! Large transfers, through pinned memory on several threads.
//!
//! The bus is several times as fast as one thread can copy, and one thread is what the driver uses
//! for ordinary memory. Here each thread has two pinned chunks, and copies one while the device
//! copies the other. A transfer has finished with the caller's memory when it returns.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use parking_lot::Mutex;

use crate::Result;

const BYTES_PER_THREAD: usize = 4 * CHUNK_BYTES;
const MOST_THREADS: usize = 12;

/// The size of a [`PinnedChunk`].
pub const CHUNK_BYTES: usize = 2 << 20;

/// Host memory that the device can copy at the bus's full speed.
pub trait PinnedChunk: Send {
    /// Its first byte.
    fn start(&self) -> *mut u8;

    /// Waits until the device has finished the last copy to or from it.
    fn wait(&self) -> Result<()>;
}

/// Carries a backend's large transfers through pinned chunks, on several threads.
///
/// Pinning memory is slow, so it keeps the chunks that no transfer is using.
pub struct Bulk<C>(Mutex<Vec<[C; 2]>>);

impl<C> Default for Bulk<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Gives the offset and length of a part of the transfer that no thread has taken.
type Parts<'a> = &'a (dyn Fn() -> Option<(usize, usize)> + Sync);

/// The caller's side of a transfer.
struct Host(*mut u8);

// SAFETY: each thread touches only the parts that it has taken.
unsafe impl Sync for Host {}

impl Host {
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.wrapping_add(offset)
    }
}

impl<C: PinnedChunk> Bulk<C> {
    /// Copies from the host. `upload` enqueues the copy of a chunk to an offset, for a length.
    ///
    /// # Safety
    ///
    /// `from` has `len` bytes, and a chunk has [`CHUNK_BYTES`].
    pub unsafe fn write(
        &self,
        from: *const u8,
        len: usize,
        pin: impl Fn() -> Result<C> + Sync,
        upload: impl Fn(&C, usize, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let host = Host(from.cast_mut());
        self.share(len, pin, |chunks, parts| {
            for ((offset, len), chunk) in std::iter::from_fn(parts).zip(chunks.iter().cycle()) {
                chunk.wait()?;
                // SAFETY: the chunk is idle and large enough, and the part is inside the host's bytes.
                unsafe { chunk.start().copy_from_nonoverlapping(host.at(offset), len) };
                upload(chunk, offset, len)?;
            }
            Ok(())
        })
    }

    /// Copies to the host. `download` enqueues the copy to a chunk from an offset, for a length.
    ///
    /// # Safety
    ///
    /// `to` has `len` bytes, and a chunk has [`CHUNK_BYTES`].
    pub unsafe fn read(
        &self,
        to: *mut u8,
        len: usize,
        pin: impl Fn() -> Result<C> + Sync,
        download: impl Fn(&C, usize, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let host = Host(to);
        self.share(len, pin, |chunks, parts| {
            let start = |chunk: &C| -> Result<_> {
                let Some((offset, len)) = parts() else { return Ok(None) };
                chunk.wait()?;
                download(chunk, offset, len).map(|()| Some((offset, len)))
            };
            let [mut chunk, mut other] = chunks.each_ref();
            let mut arriving = start(chunk)?;
            while let Some((offset, len)) = arriving {
                arriving = start(other)?;
                chunk.wait()?;
                // SAFETY: the part has arrived, and its place on the host is this thread's.
                unsafe { host.at(offset).copy_from_nonoverlapping(chunk.start(), len) };
                (chunk, other) = (other, chunk);
            }
            Ok(())
        })
    }

    fn share(
        &self,
        len: usize,
        pin: impl Fn() -> Result<C> + Sync,
        transfer: impl Fn(&[C; 2], Parts) -> Result<()> + Sync,
    ) -> Result<()> {
        let taken = AtomicUsize::new(0);
        let parts = || {
            let offset = taken.fetch_add(CHUNK_BYTES, Ordering::Relaxed);
            (offset < len).then(|| (offset, CHUNK_BYTES.min(len - offset)))
        };
        let work = || {
            let spare = self.0.lock().pop();
            let chunks = match spare {
                Some(chunks) => chunks,
                None => [pin()?, pin()?],
            };
            transfer(&chunks, &parts).map(|()| self.0.lock().push(chunks))
        };
        let threads = match len / BYTES_PER_THREAD {
            0 | 1 => return work(),
            wanted => {
                wanted.min(MOST_THREADS).min(thread::available_parallelism().map_or(1, usize::from))
            }
        };
        thread::scope(|scope| {
            // The parts of a thread that cannot be started go to the others.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads).filter_map(start).collect();
            helpers.into_iter().fold(work(), |outcome, helper| {
                outcome.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })
    }
}
