//! Timing through criterion, with the medians kept for the report.

use std::borrow::BorrowMut;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use atomlane::Device;
use criterion::{Criterion, SamplingMode};
use tempfile::TempDir;

use crate::peer::Peer;
use crate::report::{self, Comparison, Figure};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const SAMPLES: usize = 10;

/// The turns that two contenders take in one sample.
const TURNS: u64 = 4;

/// Work that takes longer than this is sampled three times, and only once if it takes ten times as long.
const SLOW: Duration = Duration::from_secs(1);

pub struct Bench {
    criterion: Criterion,
    comparisons: Vec<Comparison>,
    figures: Vec<Figure>,
    scratch: TempDir,
    /// Whether this run only checks that the benchmarks work.
    pub is_trial: bool,
}

/// One piece of work on one device: atomlane's time, and then each peer's.
pub struct Work<'a> {
    bench: &'a mut Bench,
    device: Device,
    name: String,
    ours: Duration,
}

impl Bench {
    pub fn new() -> Outcome<Self> {
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_millis(800));
        let has = |flag: &str| std::env::args().any(|arg| arg == flag);
        Ok(Self {
            criterion: criterion.configure_from_args(),
            comparisons: Vec::new(),
            figures: Vec::new(),
            scratch: TempDir::new()?,
            is_trial: has("--test") || !has("--bench"),
        })
    }

    /// A folder for the data that peers read.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The size of a benchmark on this device.
    pub fn size(&self, device: &Device, on_gpu: usize, on_cpu: usize) -> usize {
        match (self.is_trial, device.info().is_gpu()) {
            (true, _) => on_cpu / 100,
            (false, true) => on_gpu,
            (false, false) => on_cpu,
        }
    }

    /// Records a measurement that has no peer.
    pub fn figure(&mut self, device: &Device, what: impl Into<String>, value: String) {
        self.figures.push(Figure { device: device.to_string(), what: what.into(), value });
    }

    /// Records work that was timed elsewhere.
    pub fn record(&mut self, row: Comparison) {
        self.comparisons.push(row);
    }

    /// Records the first three runs after `forget`, which build what later runs use. They stand
    /// beside the peer's repeated runs of the work called `what`.
    pub fn early_runs<T>(
        &mut self,
        device: &Device,
        what: &str,
        forget: impl Fn() -> Outcome,
        run: impl Fn() -> Outcome<T>,
    ) -> Outcome {
        let mut samples = ["first", "second", "third"].map(|nth| (nth, Vec::new()));
        for _ in 0..5 {
            forget()?;
            for (_, times) in &mut samples {
                times.push(repeated(&run)(1)?);
            }
        }
        let repeated = self.comparisons.iter().rfind(|row| row.work == what).cloned();
        for (nth, times) in samples {
            let (work, ours) = (format!("{what}, {nth} run"), median_of(times));
            match &repeated {
                Some(row) => self.comparisons.push(Comparison { work, ours, ..row.clone() }),
                None => self.figure(device, work, format!("{ours:.2?}")),
            }
        }
        forget()?;
        profile_if_asked(device, run)
    }

    /// Records the geometric mean of the ratios of all work on a device whose name ends so.
    pub fn mean(&mut self, device: &Device, ending: &str) {
        let is_meant =
            |row: &&Comparison| row.device == device.to_string() && row.work.ends_with(ending);
        let logs =
            Vec::from_iter(self.comparisons.iter().filter(is_meant).map(|row| row.speedup().ln()));
        if !logs.is_empty() {
            let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
            let what =
                format!("Geometric mean of the {} rows that end in \"{ending}\"", logs.len());
            self.figure(device, what, format!("{mean:.2}"));
        }
    }

    pub fn work(&mut self, device: &Device, name: impl Into<String>) -> Work<'_> {
        Work { bench: self, device: device.clone(), name: name.into(), ours: Duration::ZERO }
    }

    pub fn finish(self) -> Outcome {
        self.criterion.final_summary();
        if self.is_trial {
            return Ok(());
        }
        let folder =
            PathBuf::from(std::env::var_os("CRITERION_HOME").unwrap_or("target/criterion".into()));
        report::write(&self.comparisons, &self.figures, &folder)
    }
}

impl Work<'_> {
    /// Times atomlane. `run` does the work so many times, and gives how long that took.
    pub fn ours(mut self, mut run: impl FnMut(u64) -> Outcome<Duration>) -> Outcome<Self> {
        self.ours = self.median("atomlane", &mut run)?;
        profile_if_asked(&self.device, || run(1))?;
        Ok(self)
    }

    pub fn peer(
        mut self,
        name: &str,
        mut run: impl FnMut(u64) -> Outcome<Duration>,
    ) -> Outcome<Self> {
        let theirs = self.median(name, &mut run)?;
        Ok(self.beside(name, theirs))
    }

    /// Times atomlane and a close peer. They take turns, so that the machine's drift slows both alike.
    pub fn in_turns(
        mut self,
        mut ours: impl FnMut(u64) -> Outcome<Duration>,
        name: &str,
        mut theirs: impl FnMut(u64) -> Outcome<Duration>,
    ) -> Outcome<Self> {
        let mut each = Vec::new();
        self.ours = self.median("atomlane", &mut |times| {
            let mut took = [Duration::ZERO; 2];
            for turn in (0..TURNS).map(|nth| (times + nth) / TURNS).filter(|&turn| turn > 0) {
                took = [took[0] + ours(turn)?, took[1] + theirs(turn)?];
            }
            each.push(took[1].div_f64(times as f64));
            Ok(took[0])
        })?;
        profile_if_asked(&self.device, || ours(1))?;
        Ok(self.beside(name, median_of_last(each)))
    }

    fn beside(self, peer: &str, theirs: Duration) -> Self {
        let (work, device, peer) = (self.name.clone(), self.device.to_string(), peer.to_owned());
        self.bench.comparisons.push(Comparison { work, device, ours: self.ours, peer, theirs });
        self
    }

    /// Times a peer in another process, if it is installed, once its answer is seen to be ours.
    pub fn program(
        self,
        name: &str,
        peer: Option<impl BorrowMut<Peer>>,
        answer: impl ToString,
    ) -> Outcome<Self> {
        let Some(mut peer) = peer else {
            println!("{}: {name} is not installed, so it is not compared", self.name);
            return Ok(self);
        };
        let peer = peer.borrow_mut();
        if peer.answer != answer.to_string() {
            return Err(format!(
                "{}: {name} answers {}, and atomlane {}",
                self.name,
                peer.answer,
                answer.to_string()
            )
            .into());
        }
        self.peer(name, |times| peer.run(times))
    }

    fn median(
        &mut self,
        contender: &str,
        run: &mut dyn FnMut(u64) -> Outcome<Duration>,
    ) -> Outcome<Duration> {
        let first = run(1)?;
        if first > 10 * SLOW {
            return Ok(first);
        }
        if first > SLOW {
            return Ok(median_of(vec![first, run(1)?, run(1)?]));
        }
        let mut each = Vec::new();
        let mut group = self.bench.criterion.benchmark_group(format!(
            "{} on {}",
            self.name,
            self.device.info().scheme
        ));
        group.sampling_mode(SamplingMode::Flat).bench_function(
            format!("{contender}, {}", self.device.info().name),
            |bencher| {
                bencher.iter_custom(|times| {
                    let took = run(times).unwrap_or_else(|error| panic!("{contender}: {error}"));
                    each.push(took.div_f64(times as f64));
                    took
                });
            },
        );
        group.finish();
        Ok(median_of_last(each))
    }
}

/// The earlier samples were the warm-up.
fn median_of_last(mut samples: Vec<Duration>) -> Duration {
    median_of(samples.split_off(samples.len().saturating_sub(SAMPLES)))
}

pub fn is_profiling() -> bool {
    std::env::var_os("ATOMLANE_BENCH_PROFILE").is_some()
}

fn profile_if_asked<T>(device: &Device, run: impl FnOnce() -> Outcome<T>) -> Outcome {
    if is_profiling() {
        device.set_profiling(true);
        run()?;
        device.set_profiling(false);
        println!("{}", device.take_profile()?);
    }
    Ok(())
}

pub fn median_of(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples.get(samples.len() / 2).copied().unwrap_or_default()
}

/// Times `step`, done `times` times, and then `finish`.
pub fn pipelined<A: Into<Box<dyn std::error::Error>>, B: Into<Box<dyn std::error::Error>>>(
    times: u64,
    mut step: impl FnMut() -> Result<(), A>,
    finish: impl FnOnce() -> Result<(), B>,
) -> Outcome<Duration> {
    let start = Instant::now();
    (0..times).try_for_each(|_| step()).map_err(Into::into)?;
    finish().map_err(Into::into)?;
    Ok(start.elapsed())
}

/// Times `step` alone, with a fresh `prepare` before each.
pub fn prepared<S, T>(
    times: u64,
    mut prepare: impl FnMut() -> Outcome<S>,
    mut step: impl FnMut(&S) -> Outcome<T>,
) -> Outcome<Duration> {
    (0..times).try_fold(Duration::ZERO, |total, _| {
        let subject = prepare()?;
        let start = Instant::now();
        let _result = step(&subject)?;
        Ok(total + start.elapsed())
    })
}

/// Times `step`, which waits for its own result.
pub fn repeated<T>(mut step: impl FnMut() -> Outcome<T>) -> impl FnMut(u64) -> Outcome<Duration> {
    move |times| prepared(times, || Ok(()), |()| step())
}
