//! Every benchmark, on every device, each beside its peers in the same run.
//!
//! `ATOMLANE_BENCH` picks subjects and `ATOMLANE_BENCH_DEVICE` picks devices, each by a list of
//! substrings with commas between. Under `cargo test` everything runs once, on small data.

mod analyses;
mod ascent_programs;
mod builds;
mod chart;
mod columns;
mod cpu_kernels;
mod fused;
mod gene_data;
mod genes;
mod globs;
mod graph;
mod harness;
mod index;
mod joins;
mod launches;
mod peer;
mod python;
#[cfg(feature = "cuda")]
mod raw_cuda;
mod raw_opencl;
#[cfg(feature = "wgpu")]
mod raw_wgpu;
mod report;
mod rule_inputs;
mod rules;
mod scale;
mod scheme;
#[path = "../../examples/similar_genes.rs"]
#[expect(dead_code, reason = "the example has its own `main`")]
mod similar_genes;
mod store;
mod sweep;
mod transfers;

use atomlane::Device;

use crate::harness::{Bench, Outcome};

type Subject = fn(&mut Bench, &Device) -> Outcome;

const SUBJECTS: &[(&str, Subject)] = &[
    ("launch", launches::small_launches),
    ("bandwidth", launches::bandwidth),
    ("build", builds::builds),
    ("transfer", transfers::transfers),
    ("kernels", cpu_kernels::kernels),
    ("index", index::build),
    ("sort", index::sort),
    ("intern", index::intern),
    ("intersect", index::intersect),
    ("fused", fused::sum_of_products),
    ("columns", columns::operations),
    ("nearest", columns::nearest),
    ("load", genes::load),
    ("import", genes::import),
    ("snapshot", genes::snapshot),
    ("python launch", python::small_launches),
    ("python rows", python::rows_with_names),
    ("changes", store::size_and_small_changes),
    ("slots", store::stores_in_slots),
    ("queries", genes::queries),
    ("analyses", analyses::analyses),
    ("cosine", analyses::cosine),
    ("joins", joins::paths_and_triangles),
    ("globs", globs::lists),
    ("rules", rules::rules),
    ("scheme", scheme::loops),
    ("sweep", sweep::sweep),
    ("scale", scale::scale),
];

fn is_picked(variable: &str, name: &str) -> bool {
    std::env::var(variable).map_or(true, |picks| picks.split(',').any(|pick| name.contains(pick)))
}

fn main() -> Outcome {
    let registry = atomlane::registry()?;
    let mut bench = Bench::new()?;
    let devices =
        registry.schemes().flat_map(|scheme| registry.devices(scheme).unwrap_or_default());
    for info in devices.filter(|info| is_picked("ATOMLANE_BENCH_DEVICE", &info.to_string())) {
        let device = registry.open(&info.to_string())?;
        for (_, subject) in SUBJECTS.iter().filter(|(name, _)| is_picked("ATOMLANE_BENCH", name)) {
            subject(&mut bench, &device)?;
            // The next subject, or the next device on the same hardware, may need all the memory.
            device.empty_pool();
        }
    }
    bench.finish()
}
