//! Random kernels whose results OpenCL C defines, on each backend that translates and on PoCL.
//!
//! `ATOMLANE_SEEDS=100..200` runs other kernels than the usual ones. One that differs is saved.
//! On a machine without PoCL, `ATOMLANE_REFERENCE` names the device to compare with.

mod expressions;
mod statements;

use std::process::ExitCode;

use atomlane::{Device, DeviceInfo, Grid, Language, Result, Source};
use atomlane_conformance::{Case, Fixture, Suite, cases};

use self::expressions::Generator;

const POCL: &str = "opencl://Portable Computing Language:";

const ITEMS: usize = 48;
const GROUP: usize = 16;
/// The words that each work-item has of the input, and of each output.
const WORDS: usize = 32;

const CASES: &[Case] = cases! {
    |info: &DeviceInfo| info.takes(Language::OpenClC) && info.f64 => random_kernels_agree_with_pocl;
};

/// These have found faults in a GPU's compiler, which atomlane works round.
const GPU_SEEDS: [u64; 5] = [6, 7, 29, 42, 57];

fn seeds(info: &DeviceInfo) -> Vec<u64> {
    let Ok(given) = std::env::var("ATOMLANE_SEEDS") else {
        return (0..3).chain(GPU_SEEDS.into_iter().filter(|_| info.is_gpu())).collect();
    };
    let (first, end) = given.split_once("..").expect("ATOMLANE_SEEDS is a range such as 0..9");
    (first.parse().unwrap()..end.parse().unwrap()).collect()
}

/// The kernel's outputs, one after another.
fn run(device: &Device, source: &Source, seed: u64) -> Result<Vec<u32>> {
    let mut random = fastrand::Rng::with_seed(seed);
    // Most numbers are small or at the ends of a range, where operations differ.
    let edges = [0, 1, 2, 0x80, 0x7fff, 0x8000_0000, 0x7fff_ffff, !0, !1];
    let mut word =
        || if random.bool() { edges[random.usize(..edges.len())] } else { random.u32(..) };
    let input = device.upload(&(0..ITEMS * WORDS).map(|_| word()).collect::<Vec<u32>>())?;
    let (out, own, counts) = (
        device.zeros::<u32>(ITEMS * WORDS)?,
        device.upload(&input.to_vec()?)?,
        device.zeros::<u32>(8)?,
    );
    let kernel = device.build(source)?.kernel("random")?;
    // SAFETY: every index is taken modulo its array's length, and each work-item has its own words.
    unsafe { kernel.launch(Grid::new(ITEMS).group(GROUP), (&out, &own, &counts, &input)) }?;
    Ok([out.to_vec()?, own.to_vec()?, counts.to_vec()?].concat())
}

fn random_kernels_agree_with_pocl(t: &Fixture) -> Result<()> {
    let url = std::env::var("ATOMLANE_REFERENCE");
    let reference = t.registry.open(url.as_deref().unwrap_or(POCL))?;
    let mut failures = Vec::new();
    for seed in seeds(t.device.info()) {
        let text = Generator::new(seed).program();
        let source = Source::text("random.cl", text.clone()).option("-w");
        let wanted = run(&reference, &source, seed)?;
        // Every third is built with checks, which must then find nothing and change nothing.
        let is_checked = seed % 3 == 2 && !GPU_SEEDS.contains(&seed);
        let fault = match run(&t.device, &if is_checked { source.checked() } else { source }, seed)
        {
            Ok(got) => (0..got.len()).find(|&at| got[at] != wanted[at]).map(|at| {
                format!(
                    "word {} of item {} is {:#x}, not {:#x}",
                    at % WORDS,
                    at / WORDS,
                    got[at],
                    wanted[at]
                )
            }),
            Err(error) => Some(error.to_string()),
        };
        if let Some(fault) = fault {
            let path = std::env::temp_dir().join(format!("atomlane-random-{seed}.cl"));
            std::fs::write(&path, text).unwrap();
            failures.push(format!("{}: {fault}", path.display()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn main() -> Result<ExitCode> {
    Ok(Suite::of(atomlane::new_registry()?, CASES).run(&["cuda", "wgpu", "cpu"]))
}
