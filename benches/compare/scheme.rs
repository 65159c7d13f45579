//! Loops in Guile that make atoms and queue jobs, one at a time.

use std::process::Command;
use std::time::Duration;

use atomlane::Device;

use crate::harness::{Bench, Outcome, median_of};
use crate::launches::ADD_CL;
use crate::scale::program;

pub fn loops(bench: &mut Bench, device: &Device) -> Outcome {
    std::fs::write(bench.scratch().join("add.cl"), ADD_CL)?;
    std::fs::write(bench.scratch().join("loops.scm"), include_str!("loops.scm"))?;
    let (atoms, jobs) =
        (bench.size(device, 1_000_000, 1_000_000), bench.size(device, 20_000, 20_000));
    let median = |work: &str, count: usize| -> Outcome<Duration> {
        let run = |_| {
            let mut command = Command::new(program());
            command.args(["scheme", "loops.scm", "--device", &device.to_string(), "--", work]);
            let ran = command.arg(count.to_string()).current_dir(bench.scratch()).output()?;
            let seconds = String::from_utf8(ran.stdout)?.parse();
            let failure = |_| String::from_utf8_lossy(&ran.stderr).into_owned();
            Ok(Duration::from_secs_f64(seconds.map_err(failure)?))
        };
        (0..if bench.is_trial { 1 } else { 3 }).map(run).collect::<Outcome<_>>().map(median_of)
    };
    let figures = [
        (format!("{atoms} atoms from a loop in Guile"), median("atoms", atoms)?),
        ("A small job from Guile".to_owned(), median("jobs", jobs)? / jobs as u32),
    ];
    figures.into_iter().for_each(|(what, time)| bench.figure(device, what, format!("{time:.2?}")));
    Ok(())
}
