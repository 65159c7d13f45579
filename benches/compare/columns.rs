//! Column operations and nearest vectors, beside libraries of arrays.

use atomlane::expr::eval;
use atomlane::query::{Query, Variable, link};
use atomlane::{Atom, AtomId, AtomType, Buffer, Device, Metric};

use crate::graph::{EDGE, columns, numbered_nodes, short};
use crate::harness::{Bench, Outcome, pipelined, repeated};
use crate::peer::Peer;

const WIDTH: usize = 384;

fn save<T: bytemuck::Pod>(bench: &Bench, name: &str, values: &Buffer<T>) -> Outcome {
    Ok(std::fs::write(bench.scratch().join(name), bytemuck::cast_slice(&values.to_vec()?))?)
}

/// Each contender's answer is the middle number of its result.
pub fn operations(bench: &mut Bench, device: &Device) -> Outcome {
    let (library, peer_name) = match (device.info().scheme, device.info().is_gpu()) {
        ("cpu", _) => ("numpy", "NumPy"),
        ("cuda", _) => ("cupy", "CUB"),
        ("opencl", true) => ("pyopencl", "PyOpenCL"),
        _ => return Ok(()),
    };
    let (on, len) = (device.columns()?, bench.size(device, 1 << 27, 1 << 24));
    let values = &on.random::<u32>(1, len)?;
    let flags = &eval(values % 2)?;
    save(bench, "values.u32", values)?;
    let mut peer = Peer::start(bench.scratch(), library, "column", &[&"sum"])?;
    let name = |what: &str| format!("Column {what}, 2^{} u32", len.ilog2());
    bench.work(device, name("sum")).ours(repeated(|| Ok(on.sum(values)?)))?.program(
        peer_name,
        peer.as_mut(),
        on.sum(values)?,
    )?;

    let works: [(_, &dyn Fn() -> atomlane::Result<Buffer<u32>>); 3] = [
        ("sort", &|| on.sort(values)),
        ("scan", &|| on.scan(values)),
        ("compact", &|| on.compact(values, flags)),
    ];
    for (what, run) in works {
        let answer = run().and_then(|result| result.get(result.len() / 2))?;
        peer.iter_mut().try_for_each(|peer| peer.switch_to("column", &[&what]))?;
        bench
            .work(device, name(what))
            .ours(|times| pipelined(times, || run().map(drop), || device.finish()))?
            .program(peer_name, peer.as_mut(), answer)?;
    }
    Ok(())
}

/// Ours runs the pattern each time, and the peers are given the rows that it picks.
pub fn nearest(bench: &mut Bench, device: &Device) -> Outcome {
    let (library, peer_name) = match (device.info().scheme, device.info().is_gpu()) {
        ("cpu", _) => ("numpy", "NumPy"),
        ("cuda" | "opencl", true) => ("torch", "PyTorch"),
        _ => return Ok(()),
    };
    let (on, table, nodes) =
        (device.columns()?, device.atom_table()?, bench.size(device, 1_000_000, 1_000_000));
    let concept = |name| Atom::node(AtomType::CONCEPT, name);
    table.add_batch(&numbered_nodes(nodes)?)?;
    let (key, kind) = (concept("embedding")?, concept("picked")?);
    let (AtomId(kind_id), mut random) = (table.add(&kind)?, fastrand::Rng::with_seed(1));
    let picked = random.choose_multiple(0..nodes as u32, nodes / 10);
    let [members, kinds] =
        columns(device, &Vec::from_iter(picked.iter().map(|&node| [node, kind_id])))?;
    table.add_links(EDGE, &[&members, &kinds])?;
    save(bench, "picked.u32", &on.sort(&members.cast::<u32>()?)?)?;
    let (vectors, wanted) = (on.random::<f32>(2, nodes * WIDTH)?, on.random::<f32>(3, WIDTH)?);
    save(bench, "vectors.f32", &vectors).and(save(bench, "query.f32", &wanted))?;
    table.scatter(&key, &on.positions(nodes)?.cast()?, &vectors)?;
    drop(vectors);
    device.empty_pool();

    let member = Variable::new("member");
    let query = Query::new([&member], link!(EDGE, &member, &kind))?;
    let run = || -> Outcome<_> {
        let found = query.run(&table)?.nearest(&table, &member, &key, &wanted, 10, Metric::Dot)?;
        Ok(found.atoms.to_vec()?)
    };
    let answer: u32 = run()?.iter().map(|atom| atom.0).sum();
    let peer = Peer::start(bench.scratch(), library, "nearest", &[])?;
    let name = format!("The 10 nearest of {WIDTH}-wide vectors, among a tenth of {}", short(nodes));
    bench.work(device, name).ours(repeated(run))?.program(peer_name, peer, answer)?;
    Ok(())
}
