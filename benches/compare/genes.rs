//! Loading and querying the gene graph, beside DuckDB on all the host's cores.

use atomlane::Device;
use atomlane::atomese::parse_query;

use crate::gene_data;
use crate::harness::{Bench, Outcome, is_profiling, repeated};
use crate::peer::Peer;

macro_rules! queries {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../queries/", $name, ".scm")))),*] };
}
const QUERIES: &[(&str, &str)] = queries!(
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
