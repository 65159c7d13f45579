//! Failures of the device, injected at every call of an operation in turn.

pub mod compute;
pub mod files;
pub mod queries;
pub mod rewrites;
pub mod tables;

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use atomlane_core::{AtomId, AtomTable, AtomType, Device, Error, Result, Value};

use super::interned::{add_numbered, concept};
use crate::Fixture;
use crate::tap::Call;

/// About how many of an operation's calls are made to fail on a GPU, or through wgpu.
const GPU_FAILURES: usize = 10;

/// A device on which the nth allocation, transfer or launch can be made to fail.
struct Faulty {
    device: Device,
    countdown: Arc<AtomicI64>,
    /// After the device, so that it is dropped last.
    live: LiveBuffers,
}

/// Counts the backend's buffers, of which none may be left in the end.
struct LiveBuffers(Arc<AtomicI64>);

impl LiveBuffers {
    /// Waits, since a stream's threads may be the last to let go of a buffer.
    fn assert_at_most(&self, most: i64, when: &str) {
        let give_up = Instant::now() + Duration::from_secs(30);
        while self.0.load(SeqCst) > most {
            assert!(Instant::now() < give_up, "{:?} buffers, not {most}, are left {when}", self.0);
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for LiveBuffers {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.assert_at_most(0, "once the device is dropped");
        }
    }
}

impl Faulty {
    fn new(t: &Fixture) -> Result<Self> {
        let countdown = Arc::new(AtomicI64::new(-1));
        let live = Arc::new(AtomicI64::new(0));
        let (counter, buffers) = (countdown.clone(), live.clone());
        let device = t.tapped_device(move |call| match call {
            Call::Allocate | Call::Transfer | Call::Launch if counter.fetch_sub(1, SeqCst) == 0 => {
                Err(Error::Driver { call: "the call", code: "INJECTED".to_owned() })
            }
            Call::Allocated | Call::Freed => {
                buffers.fetch_add(if call == Call::Freed { -1 } else { 1 }, SeqCst);
                Ok(())
            }
            _ => Ok(()),
        })?;
        device.set_pool_limit(0);
        Ok(Self { device, countdown, live: LiveBuffers(live) })
    }

    /// For each n, runs `operation` on a fresh subject with its nth call failing. The error must
    /// reach the caller, `observe` must see no change, and a second try must do what a clean run does.
    /// No more buffers may outlive the subject than after a clean run.
    fn sweep<S, O: PartialEq + Debug, T: PartialEq + Debug>(
        &self,
        make: impl Fn(&Device) -> Result<S>,
        operation: impl Fn(&S) -> Result<T>,
        observe: impl Fn(&S) -> Result<O>,
    ) -> Result<()> {
        let before = observe(&make(&self.device)?)?;
        let clean = make(&self.device)?;
        let start = self.countdown.load(SeqCst);
        let wanted = operation(&clean)?;
        let (calls, after) = (start - self.countdown.load(SeqCst), observe(&clean)?);
        drop(clean);
        self.device.finish()?;
        let kept = self.live.0.load(SeqCst);
        // The cost is the square of the calls, and a GPU or wgpu takes far longer to allocate and free.
        // What handles the failure is the same code that other devices run for every n.
        let is_slow = self.device.info().is_gpu() || self.device.info().scheme == "wgpu";
        let stride = if is_slow { calls as usize / GPU_FAILURES + 1 } else { 1 };
        for nth in (0..).step_by(stride) {
            let subject = make(&self.device)?;
            self.countdown.store(nth, SeqCst);
            let outcome = operation(&subject);
            if self.countdown.swap(-1, SeqCst) >= 0 {
                break;
            }
            let is_named =
                outcome.as_ref().is_err_and(|error| error.to_string().contains("INJECTED"));
            assert!(is_named, "call {nth} gave {outcome:?}");
            assert_eq!(observe(&subject)?, before, "after call {nth} failed");
            assert_eq!(operation(&subject)?, wanted, "after call {nth} failed");
            assert_eq!(observe(&subject)?, after, "after call {nth} failed");
            drop(subject);
            self.device.finish()?;
            self.live.assert_at_most(kept, &format!("after call {nth} failed"));
        }
        Ok(())
    }
}

fn contents(table: &AtomTable) -> Result<impl PartialEq + Debug + use<>> {
    let ids: Vec<_> = table.ids().collect();
    Ok((table.load_all()?, table.incoming_many(&ids)?, table.find(&concept("new"))?))
}

fn small_table(device: &Device) -> Result<AtomTable> {
    let table = device.atom_table()?;
    let nodes = add_numbered(&table, 3)?;
    table.add_link(AtomType::LIST, &nodes)?;
    Ok(table)
}

/// A table with values on the device, on the host and staged, and with a removed link.
fn valued_table(device: &Device) -> Result<AtomTable> {
    let (table, key) = (small_table(device)?, concept("key"));
    let doomed = table.add_link(AtomType::MEMBER, &[AtomId(0), AtomId(1)])?;
    table.set_value(doomed, &key, Value::Float32(vec![9.0]))?;
    table.set_value(AtomId(0), &key, Value::Float32(vec![1.0]))?;
    table.set_value(AtomId(3), &key, Value::Bool(vec![true]))?;
    table.barrier()?;
    table.set_value(AtomId(1), &key, Value::Float32(vec![2.0]))?;
    table.remove(&[doomed]).map(|()| table)
}
