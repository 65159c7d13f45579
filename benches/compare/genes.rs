//! Loading and querying the gene graph, beside DuckDB on all the host's cores.

use std::process::Command;

use atomlane::Device;
use atomlane::atomese::parse_query;
use atomlane::formats::{import, snapshot};

use crate::gene_data;
use crate::harness::{Bench, Outcome, is_profiling, repeated};
use crate::peer::Peer;

macro_rules! queries {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../queries/", $name, ".scm")))),*] };
}
pub const QUERIES: &[(&str, &str)] = queries!(
    "papers", "cocited", "twohop", "triangle", "absent", "diamond", "square", "pentagon",
    "siblings"
);

/// A software driver of another API is for tests: on a CPU, users take `cpu://`.
pub fn is_for_users(bench: &Bench, device: &Device) -> bool {
    device.info().is_gpu() || device.info().scheme == "cpu" || bench.is_trial
}

pub fn load(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) {
        return Ok(());
    }
    let folder = gene_data::folder(bench)?;
    let load = || -> Outcome<_> {
        let table = gene_data::load(device, &folder.join("genes.scm"))?;
        table.build_index()?;
        Ok(table)
    };
    let (atoms, peer) =
        (load()?.len(), Peer::start(bench.scratch(), "duckdb", "load", &[&folder.display()])?);
    bench
        .work(device, "Load and index the gene graph")
        .ours(repeated(load))?
        .program("DuckDB", peer, atoms)?;
    Ok(())
}

pub fn import(bench: &mut Bench, device: &Device) -> Outcome {
    const FILES: [(&str, &str); 3] = [
        ("cited.tsv", r#"(Evaluation (Predicate "cited_in") (List (Gene $1) (Concept $2)))"#),
        ("member.tsv", "(Member (Gene $1) (Concept $2))"),
        ("parent.tsv", "(Inheritance (Concept $1) (Concept $2))"),
    ];
    if !is_for_users(bench, device) {
        return Ok(());
    }
    let folder = gene_data::folder(bench)?;
    let import = || -> Outcome<_> {
        let table = device.atom_table()?;
        for (name, template) in FILES {
            import::file(&table, folder.join(name), &template.parse()?, Default::default())?;
        }
        device.finish()?;
        Ok(table)
    };
    let peer = Peer::start(bench.scratch(), "duckdb", "load", &[&folder.display()])?;
    let work = bench.work(device, "Import the gene graph's three TSV files");
    work.ours(repeated(import))?.program("DuckDB", peer, import()?.len()).map(drop)
}

/// The whole command, from its start to its end.
pub fn snapshot(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) {
        return Ok(());
    }
    let text = gene_data::folder(bench)?.join("genes.scm");
    let [saved, query] = ["genes.atoms", "papers.scm"].map(|name| bench.scratch().join(name));
    snapshot::save(&gene_data::load(device, &text)?, &saved)?;
    std::fs::write(&query, QUERIES[0].1)?;
    let answer = |file| -> Outcome<Vec<u8>> {
        let mut command = Command::new(crate::scale::program());
        let ran =
            command.args(["run", "--device", &device.to_string()]).args([file, &query]).output()?;
        if ran.status.success() {
            Ok(ran.stdout)
        } else {
            Err(String::from_utf8(ran.stderr)?.into())
        }
    };
    assert!(answer(&saved)? == answer(&text)?);
    let work =
        bench.work(device, "The command: open the gene graph's snapshot and answer `papers`");
    work.in_turns(repeated(|| answer(&saved)), "The same from Atomese", repeated(|| answer(&text)))
        .map(drop)
}

pub fn queries(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) {
        return Ok(());
    }
    let folder = gene_data::folder(bench)?;
    let table = gene_data::load(device, &folder.join("genes.scm"))?;
    let mut peer = Peer::start(bench.scratch(), "duckdb", "load", &[&folder.display()])?;
    for (name, text) in QUERIES {
        let query = parse_query(text)?;
        let counted = || -> Outcome<u64> { Ok(query.run(&table)?.count()?) };
        let listed = || -> Outcome<u64> {
            let rows = query
                .run(&table)?
                .chunks()
                .map(|rows| Ok(rows?.len() as u64))
                .sum::<Outcome<u64>>();
            device.finish()?;
            rows
        };
        for (manner, run) in
            [("listed", &listed as &dyn Fn() -> Outcome<u64>), ("counted", &counted)]
        {
            if let Some(peer) = &mut peer {
                peer.switch_to("query", &[&folder.display(), name, &manner])?;
            }
            let rows = run()?;
            bench.work(device, format!("`{name}`, {manner}")).ours(repeated(run))?.program(
                "DuckDB",
                peer.as_mut(),
                rows,
            )?;
        }
        // The table is as its load left it: with the incoming index, and no query's.
        let forget = || {
            table.drop_indexes();
            Ok(table.build_index()?)
        };
        bench.early_runs(device, &format!("`{name}`, listed"), forget, listed)?;
        if is_profiling() {
            println!("{name}: {}", query.run(&table)?.explain()?);
        }
    }
    bench.mean(device, "listed");
    bench.mean(device, "listed, first run");
    Ok(())
}
