//! Work that starts from Python. It needs atomlane's wheel to be installed.

use atomlane::{Device, Language};

use crate::gene_data;
use crate::genes::{QUERIES, is_for_users};
use crate::harness::{Bench, Outcome};
use crate::launches::{ADD_CL, GROUP, from_rust, in_bursts};
use crate::peer::Peer;

fn ours(bench: &Bench, work: &str, args: &[&dyn ToString]) -> Outcome<Option<Peer>> {
    let module = Peer::start(bench.scratch(), "atomlane", work, args)?;
    if module.is_none() {
        println!("atomlane's Python module is not installed, so `{work}` is not timed");
    }
    Ok(module)
}

pub fn small_launches(bench: &mut Bench, device: &Device) -> Outcome {
    const WORK: &str = "Small launch from Python";
    let info = device.info();
    if !info.takes(Language::OpenClC) || info.takes(Language::Wgsl) {
        return Ok(());
    }
    std::fs::write(bench.scratch().join("add.cl"), ADD_CL)?;
    let Some(mut module) = ours(bench, "launch", &[device, &GROUP])? else { return Ok(()) };
    assert_eq!(module.answer, "3.75");
    let mut ours = in_bursts(|burst| module.run(burst));
    bench.work(device, WORK).in_turns(&mut ours, "The same from Rust", from_rust(device)?)?;
    let (name, peer) = match info.scheme {
        "cuda" => ("CuPy RawKernel", Peer::start(bench.scratch(), "cupy", "launch", &[&GROUP])?),
        "opencl" => {
            ("PyOpenCL", Peer::start(bench.scratch(), "pyopencl", "launch", &[&info.name, &GROUP])?)
        }
        _ => return Ok(()),
    };
    let Some(mut peer) = peer else {
        println!("{WORK}: {name} is not installed, so it is not compared");
        return Ok(());
    };
    assert_eq!(peer.answer, "3.75");
    bench.work(device, WORK).in_turns(ours, name, in_bursts(|burst| peer.run(burst))).map(drop)
}

pub fn rows_with_names(bench: &mut Bench, device: &Device) -> Outcome {
    const MANNER: &str = "from Python into Arrow, with names";
    if !is_for_users(bench, device) {
        return Ok(());
    }
    let (folder, query) = (gene_data::folder(bench)?, bench.scratch().join("query.scm"));
    let folder = &folder.display();
    std::fs::write(&query, QUERIES[0].1)?;
    let Some(mut module) = ours(bench, "named", &[device, folder])? else { return Ok(()) };
    let mut peer = Peer::start(bench.scratch(), "duckdb", "load", &[folder])?;
    for (name, text) in QUERIES {
        std::fs::write(&query, text)?;
        module.switch_to("named", &[device, folder])?;
        peer.iter_mut().try_for_each(|peer| peer.switch_to("named", &[folder, name]))?;
        let work = bench.work(device, format!("`{name}`, {MANNER}"));
        work.ours(|times| module.run(times))?.program("DuckDB", peer.as_mut(), &module.answer)?;
    }
    bench.mean(device, MANNER);
    Ok(())
}
