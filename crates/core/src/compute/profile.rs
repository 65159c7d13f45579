//! Device time by kernel.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::backend::{ComputeBackend, Handle};
use crate::compute::kernel::KernelCode;
use crate::{Error, Result};

/// What a device did while profiling was on. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The kernels that ran, the costliest first.
    pub kernels: Vec<KernelProfile>,
    /// Bytes copied from the host.
    pub uploaded: u64,
    /// Bytes copied to the host.
    pub downloaded: u64,
    /// The first [`MOST_LISTED`](Self::MOST_LISTED) launches, in order.
    pub launches: Vec<TimedLaunch>,
}

impl Profile {
    /// The most launches that are listed one by one. The totals count all.
    pub const MOST_LISTED: usize = 1 << 18;
}

/// One launch of a kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TimedLaunch {
    /// The kernel's name.
    pub name: String,
    /// When the host enqueued it.
    pub enqueued: Instant,
    /// Its time on the device.
    pub time: Duration,
}

/// The launches of the kernels of one name.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct KernelProfile {
    /// The kernel's name.
    pub name: String,
    /// How often it ran.
    pub count: u64,
    /// Its total time on the device.
    pub time: Duration,
    /// Its part of all kernels' time, from 0 to 1.
    pub share: f64,
}

#[derive(Default)]
pub(crate) struct Profiler {
    on: AtomicBool,
    uploaded: AtomicU64,
    downloaded: AtomicU64,
    launches: Mutex<Launches>,
}

#[derive(Default)]
struct Launches {
    unread: Vec<(Arc<KernelCode>, Handle, Instant)>,
    listed: Vec<TimedLaunch>,
    totals: Vec<KernelProfile>,
    failure: Option<Error>,
}

impl Profiler {
    /// Events cost driver memory, so the older half is read whenever this many have gathered.
    const MOST_UNREAD: usize = 4096;

    pub fn switch(&self, on: bool) {
        self.on.store(on, Relaxed);
    }

    pub fn is_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    pub fn count_upload(&self, bytes: usize) {
        if self.is_on() {
            self.uploaded.fetch_add(bytes as u64, Relaxed);
        }
    }

    pub fn count_download(&self, bytes: usize) {
        if self.is_on() {
            self.downloaded.fetch_add(bytes as u64, Relaxed);
        }
    }

    pub fn record(&self, backend: &dyn ComputeBackend, kernel: Arc<KernelCode>, event: Handle) {
        let mut launches = self.launches.lock();
        launches.unread.push((kernel, event, Instant::now()));
        if launches.unread.len() >= Self::MOST_UNREAD {
            launches.read_oldest(backend, Self::MOST_UNREAD / 2);
        }
    }

    /// Records work that was done without a kernel.
    pub fn record_finished(&self, name: &str, time: Duration) {
        if self.is_on() {
            self.launches.lock().count(name, Instant::now() - time, time);
        }
    }

    pub fn take(&self, backend: &dyn ComputeBackend) -> Result<Profile> {
        let mut launches = std::mem::take(&mut *self.launches.lock());
        let (uploaded, downloaded) =
            (self.uploaded.swap(0, Relaxed), self.downloaded.swap(0, Relaxed));
        launches.read_oldest(backend, launches.unread.len());
        let mut kernels = launches.totals;
        let total: Duration = kernels.iter().map(|kernel| kernel.time).sum();
        for kernel in &mut kernels {
            kernel.share = kernel.time.div_duration_f64(total.max(Duration::from_nanos(1)));
        }
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.time));
        launches.listed.sort_by_key(|launch| launch.enqueued);
        let profile = Profile { kernels, uploaded, downloaded, launches: launches.listed };
        launches.failure.map_or(Ok(profile), Err)
    }
}

impl Launches {
    fn read_oldest(&mut self, backend: &dyn ComputeBackend, count: usize) {
        for (kernel, event, enqueued) in self.unread.drain(..count).collect::<Vec<_>>() {
            let time = backend.elapsed(&event).unwrap_or_else(|error| {
                self.failure.get_or_insert(error);
                Duration::ZERO
            });
            self.count(&kernel.signature.name, enqueued, time);
        }
    }

    fn count(&mut self, name: &str, enqueued: Instant, time: Duration) {
        if self.listed.len() < Profile::MOST_LISTED {
            self.listed.push(TimedLaunch { name: name.to_owned(), enqueued, time });
        }
        let position =
            self.totals.iter().position(|total| total.name == name).unwrap_or_else(|| {
                self.totals
                    .push(KernelProfile { name: name.to_owned(), ..KernelProfile::default() });
                self.totals.len() - 1
            });
        self.totals[position].count += 1;
        self.totals[position].time += time;
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            self.kernels.iter().map(|kernel| kernel.name.len()).fold("kernel".len(), usize::max);
        writeln!(f, "{:width$}  {:>8}  {:>12}  {:>6}", "kernel", "count", "time (ms)", "share")?;
        for KernelProfile { name, count, time, share } in &self.kernels {
            let (milliseconds, percent) = (time.as_secs_f64() * 1e3, share * 100.0);
            writeln!(f, "{name:width$}  {count:>8}  {milliseconds:>12.3}  {percent:>5.1}%")?;
        }
        write!(f, "{} bytes uploaded, {} bytes downloaded", self.uploaded, self.downloaded)
    }
}
