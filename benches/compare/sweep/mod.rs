//! The same everyday work through each interface, beside Rust, at a small and a large size.

mod slots;
mod works;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use atomlane::Device;

use self::works::{Parcels, SAVED, STEPS, Start, WORKS, Work};
use crate::harness::{Bench, Outcome};
use crate::peer::Peer;
use crate::report::Comparison;
use crate::scale::program;

const RUST: &str = "Rust";

/// Each run begins only within so long of the first. The first may have built a kernel.
const DEADLINES: [Duration; 5] = {
    let soon = Duration::from_millis(100);
    [Duration::MAX, Duration::from_secs(1), soon, soon, soon]
};

/// An answer, and the time that it took.
type Timed = Outcome<(usize, Duration)>;

struct Row {
    work: &'static Work,
    face: &'static str,
    links: usize,
    time: Duration,
    from_rust: Duration,
}

pub fn sweep(bench: &mut Bench, device: &Device) -> Outcome {
    let (sizes, runs) = match bench.is_trial {
        true if device.info().scheme != "cpu" => return Ok(()),
        true => ([1000, 3000], 1),
        false => ([1000, 300_000], DEADLINES.len() as u32),
    };
    let mut rows = Vec::new();
    for links in sizes {
        let parcels = Parcels::new(device, bench.scratch(), links)?;
        rows.extend(through_each_face(&parcels, runs)?);
        rows.extend(slots::through_c(&parcels, runs)?);
    }
    // The same faces ran at both sizes.
    let (small, large) = rows.split_at(rows.len() / 2);
    for (small, large) in small.iter().zip(large) {
        let [first, second] = [small, large].map(|row| {
            let items = if row.work.is_stepwise { STEPS } else { row.links };
            row.time.as_secs_f64() * 1e9 / items as f64
        });
        let item = if small.work.is_stepwise { "step" } else { "link" };
        let what = format!("{}, from {}, at {sizes:?} links", small.work.name, small.face);
        let growth = second / first;
        let value = format!("{first:.0} and {second:.0} ns a {item}, a ratio of {growth:.2}");
        bench.figure(device, what, value);
    }
    let compared = |row: &Row| Comparison {
        work: format!("{}, {} links, from {}", row.work.name, row.links, row.face),
        device: device.to_string(),
        ours: row.time,
        peer: "The same from Rust".to_owned(),
        theirs: row.from_rust,
    };
    let mut ranked = Vec::from_iter(rows.iter().filter(|row| row.face != RUST).map(compared));
    ranked.sort_by(|a, b| a.speedup().total_cmp(&b.speedup()));
    println!("The sweep on {device}, as times slower than Rust:");
    for row in ranked {
        let Comparison { work, ours, theirs, .. } = &row;
        println!("{:9.2}  {work}: {ours:.2?} against {theirs:.2?}", row.speedup().recip());
        bench.record(row);
    }
    Ok(())
}

fn through_each_face(parcels: &Parcels, runs: u32) -> Outcome<Vec<Row>> {
    let Parcels { device, folder, links, .. } = parcels;
    let mut python = Peer::start(folder, "atomlane", "parcels", &[device, links, &STEPS])?;
    if python.is_none() {
        println!("atomlane's Python module is not installed, so the sweep does not time it");
    }
    let (shared, mut guile, mut rows) = (parcels.loaded()?, start_guile(parcels)?, Vec::new());
    for work in &WORKS {
        let in_rust = |round| {
            let table = match work.start {
                Start::Empty => device.atom_table()?,
                Start::Fresh => parcels.loaded()?,
                Start::Shared => shared.clone(),
            };
            timed(|| (work.rust)(parcels, &table, round))
        };
        // This run also builds the kernels, which the other faces then find in the cache.
        let (answer, _) = in_rust(runs)?;
        let time = |face, runs, run: &mut dyn FnMut(u32) -> Timed| {
            best(work, face, answer, runs, |round| {
                if work.key != "save" {
                    return run(round);
                }
                std::fs::remove_file(folder.join(SAVED))?;
                let (_, time) = run(round)?;
                Ok((parcels.saved_atoms()?, time))
            })
        };
        let mut add = |face, time, from_rust| {
            rows.push(Row { work, face, links: *links, time, from_rust });
        };
        let from_rust = time(RUST, runs, &mut |round| in_rust(round))?;
        add(RUST, from_rust, from_rust);

        if let Some(python) = &mut python {
            let run = &mut |round| ask(python, "sweep", &[&work.key, &work.start, &round]);
            add("Python", time("Python", runs, run)?, from_rust);
        }
        if work.key == "open" && guile.is_some() {
            guile = start_guile(parcels)?;
        }
        if let Some(guile) = guile.as_mut().filter(|_| work.is_in_guile) {
            // A process has one AtomSpace, which is empty only once.
            let (face, runs) = match work.key {
                "load" | "open" => ("Guile, as its first call", 1),
                _ => ("Guile", runs),
            };
            add(face, time(face, runs, &mut |round| ask(guile, work.key, &[&round]))?, from_rust);
        }
        if let Some((args, read)) = work.command {
            let face = "the command, start to exit";
            // A driver takes long to start.
            let starts = if device.info().scheme == "cpu" { runs } else { 1 };
            let whole = time(face, starts, &mut |_| {
                let (printed, time) = timed(|| printed_by(command(parcels, args)))?;
                Ok((read(&printed).ok_or("the command printed no answer")?, time))
            })?;
            let with_loading = match work.start {
                Start::Empty => from_rust,
                _ => time(RUST, runs, &mut |round| {
                    timed(|| (work.rust)(parcels, &parcels.loaded()?, round))
                })?,
            };
            add(face, whole, with_loading);
        }
    }
    Ok(rows)
}

/// The least time of a few runs, each of which must give Rust's answer.
fn best(
    work: &Work,
    face: &str,
    wanted: usize,
    runs: u32,
    mut run: impl FnMut(u32) -> Timed,
) -> Outcome<Duration> {
    let (started, mut least) = (Instant::now(), Duration::MAX);
    for round in (0..runs).take_while(|&round| started.elapsed() < DEADLINES[round as usize]) {
        let (answer, time) = run(round)?;
        if answer != wanted {
            return Err(format!("{}: {face} answers {answer}, and Rust {wanted}", work.name).into());
        }
        least = least.min(time);
    }
    Ok(least)
}

fn timed<T>(run: impl FnOnce() -> Outcome<T>) -> Outcome<(T, Duration)> {
    let started = Instant::now();
    Ok((run()?, started.elapsed()))
}

/// Python and Guile time themselves, and reply with the answer and the seconds.
fn ask(face: &mut Peer, work: &str, args: &[&dyn ToString]) -> Timed {
    face.switch_to(work, args)?;
    let (answer, seconds) = face.answer.split_once(' ').ok_or("a reply has two numbers")?;
    Ok((answer.parse()?, Duration::from_secs_f64(seconds.parse()?)))
}

/// The command with some arguments, which have commas between.
fn command(parcels: &Parcels, args: &str) -> Command {
    let (mut command, args) =
        (Command::new(program()), args.replace("LINKS", &parcels.links.to_string()));
    command.args(["--device", &parcels.device.to_string()]).args(args.split(','));
    command.current_dir(&parcels.folder).stdin(Stdio::null());
    command
}

fn printed_by(mut command: Command) -> Outcome<String> {
    let ran = command.output()?;
    match ran.status.success() {
        true => Ok(String::from_utf8(ran.stdout)?),
        false => Err(String::from_utf8(ran.stderr)?.into()),
    }
}

fn start_guile(parcels: &Parcels) -> Outcome<Option<Peer>> {
    let mut probe = Command::new(program());
    probe.args(["scheme", "--device", "cpu://", "-"]).stdin(Stdio::null());
    match printed_by(probe) {
        Err(error) if error.to_string().contains("Guile 3 is needed") => {
            println!("Guile is not installed, so the sweep does not time it");
            Ok(None)
        }
        probed => {
            probed?;
            std::fs::write(parcels.folder.join("sweep.scm"), include_str!("sweep.scm"))?;
            let script = &mut command(parcels, "scheme,sweep.scm");
            Peer::serving(script, "parcels", &[&parcels.links, &STEPS]).map(Some)
        }
    }
}
