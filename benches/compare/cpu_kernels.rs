//! One `.cl` file, translated for the CPU or for wgpu, beside an OpenCL driver for the same hardware.

use atomlane::{Device, DeviceInfo, DeviceKind, Grid, Source};

use crate::harness::{Bench, Outcome, pipelined};

/// Each kernel, the side of its data, and its grid.
fn workloads(scale: usize) -> Vec<(&'static str, usize, Grid)> {
    let (side, small) = (1024 * scale, 256 * scale);
    let (all, square) = (Grid::new(side * side), Grid::new([small, small]));
    vec![
        ("add", side, all),
        ("guarded_axpy", side, all),
        ("vectors", side, Grid::new(side * side / 4)),
        ("transcendental", side, all),
        ("stencil", side, Grid::new([side, side])),
        ("escape_time", small, Grid::new(small * small)),
        ("product", small, square),
        ("tiled_product", small, square.group([16, 16])),
        ("vector_product", 2 * small, Grid::new([small / 4; 2]).group([8, 8])),
        ("reduction", side, all.group(256)),
        ("reduction_in_helper", side, all.group(256)),
    ]
}

pub fn kernels(bench: &mut Bench, device: &Device) -> Outcome {
    let others = atomlane::registry()?.devices("opencl").unwrap_or_default();
    let is_same = |other: &&DeviceInfo| match device.info().scheme {
        "cpu" => other.kind == DeviceKind::Cpu,
        scheme => scheme == "wgpu" && other.name == device.info().name,
    };
    let Some(other) = others.iter().find(is_same) else { return Ok(()) };
    let source = Source::text("cpu_kernels.cl", include_str!("cpu_kernels.cl"));
    let programs = [device.build(&source)?, atomlane::open(&other.to_string())?.build(&source)?];
    // A GPU finishes the small ones in about the time of a launch.
    let scales: &[usize] = if device.info().is_gpu() { &[1, 4] } else { &[1] };
    for (name, side, grid) in scales.iter().flat_map(|&scale| workloads(scale)) {
        let set_up = |program: &atomlane::Program| -> Outcome<_> {
            let (device, kernel) = (program.device().clone(), program.kernel(name)?);
            let ramp = |period: usize| {
                let values = (0..side * side).map(|at| (at % period) as f32 / period as f32);
                device.upload(&values.collect::<Vec<_>>())
            };
            let (out, x, y) = (device.zeros::<f32>(side * side)?, ramp(251)?, ramp(509)?);
            let result = out.clone();
            // SAFETY: each kernel stays inside a square of this side, on its own grid.
            let launch = move || unsafe { kernel.launch(grid, (&out, &x, &y, side)) };
            launch()?;
            let sum: f64 = result.to_vec()?.into_iter().map(f64::from).sum();
            Ok((sum, move |times| pipelined(times, &launch, || device.finish())))
        };
        let ((our_sum, ours), (their_sum, theirs)) = (set_up(&programs[0])?, set_up(&programs[1])?);
        assert!((our_sum / their_sum - 1.0).abs() < 1e-4, "{name} gave {our_sum} and {their_sum}");
        bench.work(device, format!("Kernel `{name}`, side {side}")).in_turns(
            ours,
            &other.platform.name,
            theirs,
        )?;
    }
    Ok(())
}
