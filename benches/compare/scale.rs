//! How cost grows with size: a billion links on a GPU, and ten gene graphs on the CPU.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use atomlane::query::{Query, Variable, link};
use atomlane::{Atom, AtomId, AtomType, Device};

use crate::gene_data;
use crate::graph::{self, EDGE, short};
use crate::harness::{Bench, Outcome, median_of};

pub fn scale(bench: &mut Bench, device: &Device) -> Outcome {
    let holds_a_billion = device.info().is_gpu() && device.info().max_allocation >= 16 << 30;
    if holds_a_billion || bench.is_trial {
        billion_links(bench, device)?;
    }
    if device.info().scheme == "cpu" {
        whole_commands(bench, device)?;
    }
    Ok(())
}

/// Each round links every node to the one a fixed step ahead, so the generator knows every count.
fn billion_links(bench: &mut Bench, device: &Device) -> Outcome {
    const ROUNDS: u32 = 60;
    let nodes = bench.size(device, 1 << 24, 100 << 10) as u32;
    let target = |node: u32, round: u32| (node + round * round * 4099) % nodes;
    let mut steps: Vec<_> = (0..ROUNDS).map(|round| target(0, round)).collect();
    steps.sort_unstable();
    steps.dedup();
    let (degree, links) = (steps.len(), steps.len() * nodes as usize);

    let started = Instant::now();
    let table = device.atom_table()?;
    table.add_batch(&graph::numbered_nodes(nodes as usize)?)?;
    let twice = device.upload(&(0..nodes).chain(0..nodes).map(AtomId).collect::<Vec<_>>())?;
    let from_node = |first: u32| twice.slice(first as usize..(first + nodes) as usize);
    for round in 0..ROUNDS {
        table.add_links(EDGE, &[&from_node(0)?, &from_node(target(0, round))?])?;
    }
    device.finish()?;
    let loaded = started.elapsed();
    table.build_index()?;
    let indexed = started.elapsed();
    assert_eq!(table.len(), nodes as usize + links);
    assert_eq!(table.incoming(AtomId(77))?.len(), 2 * degree - 1, "one link is a loop");

    let [y, z] = ["y", "z"].map(Variable::new);
    let start = Atom::node(AtomType::CONCEPT, "77")?;
    let two_hops = Query::new([&y, &z], link!(EDGE, start, &y).and(link!(EDGE, &y, &z)))?;
    let asked = Instant::now();
    assert_eq!(two_hops.run(&table)?.count()?, degree.pow(2) as u64);
    let times = format!(
        "{loaded:.2?} to load, {:.2?} to index, {:.2?} for a first query",
        indexed - loaded,
        asked.elapsed()
    );
    bench.figure(device, format!("{} links", short(links)), times);
    Ok(())
}

/// The path of the command.
pub fn program() -> std::ffi::OsString {
    std::env::var_os("ATOMLANE_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_atomlane").into())
}

/// Runs `atomlane`, and gives its output, the time of its whole process and its peak memory in MiB.
fn command(subcommand: &str, file: &Path) -> Outcome<(String, Duration, u64)> {
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("../peers/measure.py")]).arg(program());
    let printed = String::from_utf8(
        python.args([subcommand, "--device", "cpu://"]).arg(file).output()?.stdout,
    )?;
    let (seconds, peak) =
        printed.lines().last().and_then(|line| line.split_once(' ')).ok_or("the command failed")?;
    let (time, peak) = (Duration::from_secs_f64(seconds.parse()?), peak.parse()?);
    Ok((printed, time, peak))
}

fn whole_commands(bench: &mut Bench, device: &Device) -> Outcome {
    let (one, ten) = (gene_data::folder(bench)?.join("genes.scm"), bench.scratch().join("ten.scm"));
    let mut copies = BufWriter::new(std::fs::File::create(&ten)?);
    for copy in 0..10 {
        for line in BufReader::new(std::fs::File::open(&one)?).lines() {
            writeln!(copies, "{}", line?.replace(" \"", &format!(" \"{copy}")))?;
        }
    }
    copies.flush()?;
    let small = bench.scratch().join("small.scm");
    std::fs::write(
        &small,
        r#"(Member (Concept "a") (Concept "b")) (cog-execute! (Meet (Member (Variable "$x") (Concept "b"))))"#,
    )?;

    for (what, subcommand, file) in [
        ("`stats` on the gene graph", "stats", one),
        ("`stats` on ten copies of it", "stats", ten),
        ("`run` on a small script", "run", small),
    ] {
        let runs = (0..3).map(|_| command(subcommand, &file)).collect::<Outcome<Vec<_>>>()?;
        let (time, (printed, _, peak)) =
            (median_of(runs.iter().map(|run| run.1).collect()), &runs[0]);
        bench.figure(
            device,
            what,
            format!(
                "{time:.2?} and {peak} MiB; prints `{}`",
                printed.lines().next().unwrap_or_default()
            ),
        );
    }
    Ok(())
}
