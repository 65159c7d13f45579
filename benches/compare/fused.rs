//! A fused expression, beside a copy that moves as many bytes.

use atomlane::Device;
use atomlane::expr::{eval, sum};

use crate::harness::{Bench, Outcome, pipelined};
use crate::peer::Peer;

pub fn sum_of_products(bench: &mut Bench, device: &Device) -> Outcome {
    if !device.info().f64 {
        return Ok(());
    }
    let len = bench.size(device, 1 << 27, 1 << 24);
    // Small whole numbers make every contender's sum exact.
    let cycle =
        |period: usize| device.upload(&Vec::from_iter((0..len).map(|at| (at % period) as f64)));
    let (x, y, z) = (&cycle(7)?, &cycle(5)?, &cycle(3)?);
    let total = || eval(sum((x * y + z) * (x - z)));
    let answer = total()?.get(0)? as i64;

    // A copy reads and writes, so half of the bytes make the same traffic.
    let (from, to) = (device.zeros::<f64>(3 * len / 2)?, device.zeros::<f64>(3 * len / 2)?);
    let peers: &[_] = match device.info().is_gpu() {
        true => &[("torch", "torch.compile")],
        false => &[("numpy", "NumPy"), ("numexpr", "numexpr")],
    };
    let folder = bench.scratch().to_owned();
    let mut work =
        bench.work(device, format!("Fused sum((x*y+z)*(x-z)), 2^{} f64", len.ilog2())).in_turns(
            |times| pipelined(times, || total().map(drop), || device.finish()),
            "a copy of the same bytes",
            |times| pipelined(times, || to.copy_from(&from), || device.finish()),
        )?;
    for (library, name) in peers {
        work = work.program(name, Peer::start(&folder, library, "fused", &[&len])?, answer)?;
    }
    Ok(())
}
