//! Interning, indexing and intersecting a large graph.

use atomlane::{AtomId, AtomTable, Device};

use crate::graph::{self, EDGE, Graph, short};
use crate::harness::{Bench, Outcome, pipelined, prepared};
use crate::peer::Peer;

const SKEW: i32 = 3;

fn graph_for(bench: &Bench, device: &Device) -> Graph {
    Graph::skewed(bench.size(device, 100_000_000, 10_000_000), SKEW)
}

/// The peers of this work need a GPU. A trial runs it anyway, to see that it works.
fn has_no_peer(bench: &Bench, device: &Device) -> bool {
    !device.info().is_gpu() && !bench.is_trial
}

fn gpu_peer(
    bench: &Bench,
    device: &Device,
    library: &str,
    work: &str,
    args: &[&dyn ToString],
) -> Outcome<Option<Peer>> {
    Peer::start_if(device.info().is_gpu(), bench.scratch(), library, work, args)
}

/// Links are numbered from 0 for the peers.
fn sum_of<'a>(links: impl IntoIterator<Item = &'a AtomId>, graph: &Graph) -> u64 {
    links.into_iter().map(|link| u64::from(link.0) - graph.nodes as u64).sum()
}

pub fn build(bench: &mut Bench, device: &Device) -> Outcome {
    let mut graph = graph_for(bench, device);
    let (links, table) = (short(graph.ends.len()), graph.store(device)?);
    graph.save(bench.scratch())?;
    let sampled: Vec<_> = (0..graph.nodes.ilog2()).map(|power| AtomId((1 << power) - 1)).collect();
    let answer = sum_of(table.incoming_many(&sampled)?.iter().flatten(), &graph);

    let (library, name) = if device.info().is_gpu() {
        ("torch", "PyTorch sort and search")
    } else {
        ("scipy", "SciPy tocsr")
    };
    let peer = Peer::start(bench.scratch(), library, "index", &[&graph.nodes])?;
    let forget = || {
        table.drop_indexes();
        Ok(())
    };
    bench
        .work(device, format!("Incoming index, {links} links"))
        .ours(|times| prepared(times, forget, |()| Ok(table.build_index()?)))?
        .program(name, peer, answer)?;
    Ok(())
}

pub fn sort(bench: &mut Bench, device: &Device) -> Outcome {
    if device.info().scheme != "cuda" && !bench.is_trial {
        return Ok(());
    }
    let graph = graph_for(bench, device);
    graph.save(bench.scratch())?;
    let keys = device.upload(graph.ends.as_flattened())?;
    let values = device.upload(&(0..keys.len() as u32).collect::<Vec<_>>())?;
    let columns = device.columns()?;
    let answer = columns.sort_pairs(&keys, Some(&values))?.values.get(keys.len() / 2)?;
    let peer = gpu_peer(bench, device, "cupy", "sort", &[&graph.nodes.ilog2()])?;
    bench
        .work(
            device,
            format!("Radix sort, {} pairs on {} bits", short(keys.len()), graph.nodes.ilog2()),
        )
        .ours(|times| {
            pipelined(
                times,
                || columns.sort_pairs(&keys, Some(&values)).map(drop),
                || device.finish(),
            )
        })?
        .program("CUB SortPairs", peer, answer)?;
    Ok(())
}

pub fn intern(bench: &mut Bench, device: &Device) -> Outcome {
    if has_no_peer(bench, device) {
        return Ok(());
    }
    let graph = graph_for(bench, device);
    graph.save(bench.scratch())?;
    let (nodes, [from, to]) =
        (graph::numbered_nodes(graph.nodes)?, graph::columns(device, &graph.ends)?);
    let with_nodes = || -> Outcome<AtomTable> {
        let table = device.atom_table()?;
        table.add_batch(&nodes)?;
        Ok(table)
    };
    let add_links = |table: &AtomTable| -> Outcome<usize> {
        table.add_links(EDGE, &[&from, &to])?;
        device.finish()?;
        Ok(table.len() - graph.nodes)
    };
    let (answer, peer) =
        (add_links(&with_nodes()?)?, gpu_peer(bench, device, "torch", "intern", &[])?);
    bench
        .work(device, format!("Interning {} links", short(graph.ends.len())))
        .ours(|times| prepared(times, with_nodes, add_links))?
        .program("torch.unique", peer, answer)?;
    Ok(())
}

pub fn intersect(bench: &mut Bench, device: &Device) -> Outcome {
    if has_no_peer(bench, device) {
        return Ok(());
    }
    let mut graph = graph_for(bench, device);
    let pairs = graph::skewed_pairs(graph.ends.len() / 10, graph.nodes, SKEW, 2);
    let (table, [a, b]) = (graph.store(device)?, graph::columns(device, &pairs)?);
    graph.save(bench.scratch())?;
    std::fs::write(bench.scratch().join("pairs.u32"), bytemuck::cast_slice(&pairs))?;
    let answer = sum_of(&table.intersect_columns(&[&a, &b])?.links.to_vec()?, &graph);
    let peer = gpu_peer(bench, device, "torch", "intersect", &[&graph.nodes])?;
    bench
        .work(device, format!("{} intersections", short(pairs.len())))
        .ours(|times| {
            pipelined(times, || table.intersect_columns(&[&a, &b]).map(drop), || device.finish())
        })?
        .program("PyTorch", peer, answer)?;
    Ok(())
}
