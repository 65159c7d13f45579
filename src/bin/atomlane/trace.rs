//! The trace of `--profile=FILE`, in the Trace Event format that Perfetto opens.

use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use atomlane::formats::files::save;
use atomlane::{Device, Profile, Result};
use serde_json::json;

struct Trace {
    start: Instant,
    /// The command's own steps, with when each started and how long it took.
    steps: Mutex<Vec<(String, Instant, Duration)>>,
}

static TRACE: OnceLock<Trace> = OnceLock::new();

pub fn start() {
    TRACE.get_or_init(|| Trace { start: Instant::now(), steps: Mutex::default() });
}

/// Notes a step that has just ended, if there is a trace.
pub fn step(name: &str, time: Duration) {
    if let Some(Trace { steps, .. }) = TRACE.get() {
        let step = (name.to_owned(), Instant::now() - time, time);
        steps.lock().unwrap_or_else(PoisonError::into_inner).push(step);
    }
}

/// Writes a track for the command, and one for each device.
pub fn write(path: &Path, profiles: &[(Device, Profile)]) -> Result<()> {
    let Some(Trace { start, steps }) = TRACE.get() else { return Ok(()) };
    let steps = std::mem::take(&mut *steps.lock().unwrap_or_else(PoisonError::into_inner));
    let devices = profiles.iter().map(|(device, profile)| {
        let launches =
            profile.launches.iter().map(|own| (own.name.clone(), own.enqueued, own.time));
        (device.to_string(), launches.collect())
    });
    let tracks = std::iter::once(("atomlane".to_owned(), steps)).chain(devices);
    let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
    save(path, |out: &mut dyn Write| {
        out.write_all(b"{\"traceEvents\":[")?;
        for ((name, spans), tid) in tracks.zip(1u32..) {
            let track = json!({
                "ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": { "name": name },
            });
            write!(out, "{}\n{track}", if tid == 1 { "" } else { "," })?;
            // A device tells how long a launch ran and not when, so each is put as early as it
            // could have been.
            let mut free = *start;
            for (name, asked, time) in spans {
                let (ts, dur) = (micros(asked.max(free) - *start), micros(time));
                let span =
                    json!({ "ph": "X", "pid": 1, "tid": tid, "name": name, "ts": ts, "dur": dur });
                write!(out, ",\n{span}")?;
                free = asked.max(free) + time + Duration::from_nanos(1);
            }
        }
        out.write_all(b"\n]}\n")
    })
}
