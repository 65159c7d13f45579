//! What the wgpu backend does beyond the conformance suite: SPIR-V, device loss, large buffers, and
//! freeing memory.

mod large;

use atomlane::wgpu::raw_device;
use atomlane::wgpu::wgpu::naga;
use atomlane::{Job, Result, Source, Stream};
use atomlane_conformance::{Case, Fixture, Suite, assert_error, cases};

const CASES: &[Case] = cases! {
    |_| true => vulkan_spirv_runs, other_spirv_is_refused, a_lost_device_is_a_lasting_error;
    |info| info.f64 => spirv_rounds_f64_to_whole_numbers;
    |info| info.platform.name != "Metal" => a_bound_buffer_is_freed;
};

const SCALE: &str = "
struct Settings { by: f32, skipped: u32 }
@group(0) @binding(0) var<storage, read_write> out: array<f32>;
@group(0) @binding(1) var<storage> x: array<f32>;
@group(0) @binding(2) var<uniform> settings: Settings;

@compute @workgroup_size(2)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= settings.skipped && id.x < arrayLength(&x) { out[id.x] = x[id.x] * settings.by; }
}";

fn main() -> Result<std::process::ExitCode> {
    Ok(Suite::of(atomlane::new_registry()?, &[CASES, large::CASES].concat()).run(&["wgpu"]))
}

fn spirv_of(wgsl: &str) -> Vec<u8> {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let module = naga::front::wgsl::parse_str(wgsl).unwrap();
    let info = Validator::new(ValidationFlags::all(), Capabilities::FLOAT64).validate(&module);
    let words = naga::back::spv::write_vec(&module, &info.unwrap(), &Default::default(), None);
    words.unwrap().into_iter().flat_map(u32::to_le_bytes).collect()
}

fn vulkan_spirv_runs(t: &Fixture) -> Result<()> {
    let source = Source::text("scale.spv", spirv_of(SCALE));
    let program = t.device.build(&source)?;
    let kinds = |source: &Source| -> Result<Vec<_>> {
        Ok(atomlane::signatures(source)?.remove(0).params.into_iter().map(|p| p.kind).collect())
    };
    assert_eq!(program.signatures(), atomlane::signatures(&source)?);
    assert_eq!(kinds(&source)?, kinds(&Source::text("scale.wgsl", SCALE))?);

    let n = 2 * 70_000 + 1;
    let (scale, x) = (program.kernel("scale")?, t.buffer(&vec![2f32; n])?);
    scale.run(n, (&x, &x, 1.5, 1))?;
    scale.run(n, (&x, &x.slice(..0)?, 0.0, 0))?;
    assert!(x.to_vec()? == [vec![2.0], vec![3.0; n - 1]].concat());
    Ok(())
}

fn spirv_rounds_f64_to_whole_numbers(t: &Fixture) -> Result<()> {
    let text = "enable wgpu_f64;
        @group(0) @binding(0) var<storage, read_write> x: array<f64>;
        fn cut(x: f64) -> f64 { return trunc(x); }
        @compute @workgroup_size(1) fn whole() { x[0] = cut(x[0]); x[1] = round(x[1]); }";
    let kernel = t.device.build(&Source::text("whole.spv", spirv_of(text)))?.kernel("whole")?;
    let mut x = [100_000_000.75_f64, 1.5];
    kernel.run(1, (&mut x[..],))?;
    assert_eq!(x, [100_000_000.0, 2.0]);
    Ok(())
}

fn other_spirv_is_refused(t: &Fixture) -> Result<()> {
    let for_opencl = Source::text("cl.spv", include_bytes!("../../examples/kernels/scale.spv"));
    assert_error(t.device.build(&for_opencl), &["cl.spv", "Vulkan's dialect"]);
    assert_error(t.device.build(&Source::text("cut.spv", &spirv_of(SCALE)[..101])), &["cut.spv"]);
    let defined = Source::text("scale.spv", spirv_of(SCALE)).define("N", 1);
    assert_error(t.device.build(&defined), &["scale.spv", "no macros"]);
    Ok(())
}

fn a_lost_device_is_a_lasting_error(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let program = device.build(&Source::text("scale.wgsl", SCALE))?;
    let (scale, x) = (program.kernel("scale")?, device.upload(&[1f32; 4])?);
    scale.run(4, (&x, &x, 2.0, 0))?;
    raw_device(&device)?.destroy();

    assert_error(x.to_vec(), &["lost"]);
    assert_error(scale.run(4, (&x, &x, 2.0, 0)), &["lost"]);
    assert_error(device.zeros::<u8>(1 << 20), &["lost"]);
    let stream = Stream::to(&program)?;
    stream.send(Job::new("scale", 1).arg(vec![0f32]).arg(&x).arg(2.0).arg(0))?;
    assert_error(stream.read(), &["lost"]);
    assert_eq!(t.buffer(&[4, 2])?.to_vec()?, [4, 2], "another device works on");
    Ok(())
}

fn a_bound_buffer_is_freed(t: &Fixture) -> Result<()> {
    const BYTES: u64 = 64 << 20;
    let device = t.own_device()?;
    device.set_pool_limit(0);
    let raw = raw_device(&device)?;
    let in_use = || raw.generate_allocator_report().unwrap().total_allocated_bytes;
    let scale = device.build(&Source::text("scale.wgsl", SCALE))?.kernel("scale")?;
    let x = device.zeros::<f32>(BYTES as usize / 4)?;
    scale.run(4, (&x, &x, 2.0, 0))?;
    assert!(in_use() >= BYTES);
    drop(x);
    device.finish()?;
    assert!(in_use() < BYTES);
    Ok(())
}
