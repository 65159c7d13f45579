//! Counting paths and triangles in a large graph, beside DuckDB on all the host's cores.

use atomlane::Device;
use atomlane::query::{Query, Variable, link};

use crate::genes::is_for_users;
use crate::graph::{EDGE, Graph, short};
use crate::harness::{Bench, Outcome, repeated};
use crate::peer::Peer;

/// Milder than the index's graph, on which DuckDB would walk some 10^11 paths to find the triangles.
const SKEW: i32 = 2;

pub fn paths_and_triangles(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) {
        return Ok(());
    }
    let mut graph = Graph::skewed(bench.size(device, 100_000_000, 2_000_000), SKEW);
    let (links, table) = (short(graph.ends.len()), graph.store(device)?);
    graph.save(bench.scratch())?;
    let [x, y, z] = ["x", "y", "z"].map(Variable::new);
    let paths = link!(EDGE, &x, &y).and(link!(EDGE, &y, &z));
    let mut peer = Peer::start(bench.scratch(), "duckdb", "join", &[&"paths"])?;
    for (name, pattern) in [("paths", paths.clone()), ("triangles", paths.and(link!(EDGE, &x, &z)))]
    {
        if let Some(peer) = peer.as_mut().filter(|_| name != "paths") {
            peer.switch_to("join", &[&name])?;
        }
        let query = Query::new([&x, &y, &z], pattern)?;
        let count = || -> Outcome<u64> { Ok(query.run(&table)?.count()?) };
        let forget = || {
            table.drop_indexes();
            Ok(())
        };
        let work = format!("Count of {name}, {links} links");
        bench.early_runs(device, &work, forget, count)?;
        bench.work(device, work).ours(repeated(count))?.program(
            "DuckDB",
            peer.as_mut(),
            count()?,
        )?;
    }
    Ok(())
}
