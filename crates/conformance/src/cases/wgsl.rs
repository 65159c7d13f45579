//! What is particular to WGSL: its signatures, its safe launch, and what wgpu lacks.

use atomlane_core::{Grid, Immediate, Kernel, Language, Result, Source};

use crate::suite::Needs;
use crate::{Case, Fixture, assert_error, cases};

const WGSL: Needs = |info| info.takes(Language::Wgsl);

pub const CASES: &[Case] = cases! {
    WGSL => bindings_become_parameters, uniforms_keep_their_layout, any_grid_is_rounded_up_to_groups,
        large_grids_see_their_true_ids, overlapping_slices_are_input_and_output, an_empty_buffer_has_length_zero,
        a_stray_index_stays_in_its_buffer, workgroup_memory_starts_as_zeros, bytes_move_at_every_alignment,
        large_transfers_have_odd_ends, limits_are_named, textures_are_described_and_refused,
        errors_point_at_the_users_line, defines_and_overrides_are_constants, a_deep_expression_builds,
        files_are_read_however_they_were_saved, a_kernel_without_checks_is_unsafe, many_launches_are_timed,
        a_define_sets_an_override, a_grids_offset_shifts_global_ids, a_long_loop_is_right_or_an_error;
    |info| WGSL(info) && info.f64 => f64_keeps_its_digits, f64_is_rounded_to_whole_numbers;
    |info| WGSL(info) && !info.f64 => f64_is_refused_by_name;
};

const OUT: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n";

const F64: &str = "enable wgpu_f64;
@group(0) @binding(0) var<storage, read_write> x: array<f64>;
@group(0) @binding(1) var<uniform> by: f64;
@compute @workgroup_size(1) fn main() { x[0] += by; }";

fn kernel(t: &Fixture, name: &str) -> Result<Kernel> {
    let source = Source::text("wgsl_only.wgsl", include_str!("../../kernels/wgsl_only.wgsl"));
    t.device.build(&source.reused())?.kernel(name)
}

/// A program whose kernel `main` runs `body` once, with `out` in reach.
fn program_of(declarations: &str, body: &str) -> String {
    format!("{OUT}{declarations}\n@compute @workgroup_size(1) fn main() {{\n{body}\n}}")
}

fn answer(t: &Fixture, source: Source) -> Result<u32> {
    let mut out = [0u32];
    t.device.build(&source)?.kernel("main")?.run(1, (&mut out,))?;
    Ok(out[0])
}

fn bindings_become_parameters(t: &Fixture) -> Result<()> {
    let add = t.kernel("add")?;
    assert_eq!(
        add.signature().to_string(),
        "add(global float* out, global const float* x, global const float* y, uint n)"
    );
    let tally = kernel(t, "tally")?;
    assert_eq!(
        tally.signature().to_string(),
        "tally(global const float4* points, global uint* total, global int* hits, uint first)"
    );
    assert_eq!(tally.signature().group_size, Some([2, 1, 1]));
    let (total, hits) = (t.buffer(&[0u32])?, t.buffer(&[0i32; 4])?);
    tally.run(2, (&[[0f32, 0.0, 0.0, 2.0], [0.0, 0.0, 0.0, 3.0]], &total, &hits, 10))?;
    assert_eq!((total.get(0)?, hits.to_vec()?), (20, vec![0, 0, -1, -1]));
    assert_error(
        tally.run(2, (&[0f32; 8], &total, &hits.slice(..3)?, 0)),
        &["`hits`", "16 bytes", "12 bytes"],
    );
    Ok(())
}

fn uniforms_keep_their_layout(t: &Fixture) -> Result<()> {
    let unpack = kernel(t, "unpack")?;
    assert_eq!(
        unpack.signature().to_string(),
        "unpack(global uint* out, uint unused, uint3 corner, uint packed, uint2 pair, uint first)"
    );
    let (corner, pair) = (Immediate::value([1u32, 2, 3, 99]), Immediate::value([5u32, 6]));
    let mut out = [0u32; 7];
    unpack.run(1, (&mut out, 0, corner, 4, pair, 7))?;
    assert_eq!(out, [1, 2, 3, 4, 5, 6, 7]);
    Ok(())
}

fn any_grid_is_rounded_up_to_groups(t: &Fixture) -> Result<()> {
    let (step, state) = (t.kernel("step_all")?, t.buffer(&[0u32; 200])?);
    step.run(65, (&state, 1, 200))?;
    assert_eq!(state.to_vec()?, [&[1; 128][..], &[0; 72]].concat());
    assert_error(step.run(Grid::new(64).group(0), (&state, 1, 200)), &["step_all", "64"]);
    Ok(())
}

fn large_grids_see_their_true_ids(t: &Fixture) -> Result<()> {
    const LONG: u32 = 2 * 65_535 + 7;
    for groups in [[LONG, 1, 1], [LONG, 1, 2], [LONG, 2, 1], [2, LONG, 1], [1, 2, LONG]] {
        let count = groups.iter().product::<u32>() as usize;
        let (visits, ids) = (t.buffer(&vec![0u32; count])?, t.buffer(&[0u32; 6])?);
        let items = groups.map(|groups| 2 * groups);
        kernel(t, "visit")?.run(items.map(|items| items as usize), (&ids, &visits))?;
        assert_eq!(ids.to_vec()?, [groups, items.map(|items| items - 1)].concat());
        assert!(visits.to_vec()?.iter().all(|&items| items == 8), "{groups:?}");
    }
    Ok(())
}

fn overlapping_slices_are_input_and_output(t: &Fixture) -> Result<()> {
    let gap = t.device.info().buffer_alignment.div_ceil(4).max(2);
    let mut wanted: Vec<u32> = (0..3 * gap as u32).collect();
    let all = t.buffer(&wanted)?;
    t.kernel("copy_words")?.run(2, (&all.slice(..2 * gap)?, &all.slice(gap..)?, 2))?;
    wanted.copy_within(gap..gap + 2, 0);
    assert_eq!(all.to_vec()?, wanted);

    let both = t.buffer(&[0u32; 4])?;
    kernel(t, "write_both")?.run(1, (&both, &both))?;
    assert_eq!(both.to_vec()?, [1, 2, 0, 0]);
    Ok(())
}

fn an_empty_buffer_has_length_zero(t: &Fixture) -> Result<()> {
    let (measure, points) = (kernel(t, "measure")?, t.buffer(&[[1f32; 4]; 3])?);
    for len in [0, 3, 0, 1] {
        let mut out = [9u32; 2];
        measure.run(1, (&mut out, &points.slice(..len)?))?;
        assert_eq!(out, [len as u32; 2]);
    }
    measure.run(1, (&t.buffer::<u32>(&[])?, &points))
}

fn a_stray_index_stays_in_its_buffer(t: &Fixture) -> Result<()> {
    // The fixture checks the bytes that follow.
    t.kernel("step_all")?.run(1024, (&t.buffer(&[0u32; 4])?, 1, u32::MAX))
}

fn workgroup_memory_starts_as_zeros(t: &Fixture) -> Result<()> {
    let out = t.buffer(&[9u32; 500])?;
    kernel(t, "peek")?.run(500, (&out,))?;
    assert_eq!(out.to_vec()?, [0; 500]);
    Ok(())
}

fn bytes_move_at_every_alignment(t: &Fixture) -> Result<()> {
    let (first, second): (Vec<u8>, Vec<u8>) = ((0..32).collect(), (100..132).collect());
    let (buffer, other) = (t.buffer(&first)?, t.buffer(&second)?);
    for (to, from, len) in (0..4 * 4 * 9).map(|n| (n % 4, 16 + n / 4 % 4, 1 + n / 16)) {
        let (part, source) = (buffer.slice(to..to + len)?, from..from + len);
        let holds = |bytes: &[u8]| {
            let wanted = [&first[..to], bytes, &first[to + len..]].concat();
            buffer.to_vec().map(|all| assert_eq!(all, wanted, "{len} bytes from {from} to {to}"))
        };
        part.copy_from(&buffer.slice(source.clone())?).and(holds(&first[source.clone()]))?;
        part.copy_from(&other.slice(source.clone())?).and(holds(&second[source]))?;
        part.fill(0).and(holds(&vec![0; len]))?;
        part.write(&first[to..to + len])?;
        assert_eq!(part.to_vec()?, first[to..to + len]);
    }
    Ok(())
}

fn large_transfers_have_odd_ends(t: &Fixture) -> Result<()> {
    const LEN: usize = 30_000_003;
    let mut data = (0..251).collect::<Vec<u8>>().repeat(LEN / 250);
    data.truncate(LEN);
    let buffer = t.device.zeros::<u8>(LEN + 8)?;
    buffer.fill(7)?;
    buffer.slice(3..3 + LEN)?.write(&data)?;
    assert!(buffer.slice(1..)?.to_vec()? == [&[7; 2], &data[..], &[7; 5]].concat());
    Ok(())
}

fn limits_are_named(t: &Fixture) -> Result<()> {
    let info = t.device.info();
    let largest = (info.max_allocation / 16 * 16).to_string();
    assert_error(t.device.zeros::<u8>(info.max_allocation as usize + 1), &["largest", &largest]);

    let (step, state) = (t.kernel("step_all")?, t.buffer(&[0u32])?);
    assert_error(step.run(1usize << 32, (&state, 1, 1)), &["step_all", "4294967295"]);

    let large = format!("var<workgroup> all: array<u32, {}>;", info.local_memory);
    let greedy = Source::text("greedy.wgsl", program_of(&large, "out[0] = all[1];"));
    assert_error(answer(t, greedy), &["local memory", &info.local_memory.to_string()]);

    let wide = program_of("", "out[0] = 1;").replace("size(1)", "size(4096)");
    assert_error(answer(t, Source::text("wide.wgsl", wide)), &["wide.wgsl", "4096"]);
    step.run(1, (&state, 5, 1))?;
    assert_eq!(state.get(0)?, 5);
    Ok(())
}

fn textures_are_described_and_refused(t: &Fixture) -> Result<()> {
    let picture = "@group(0) @binding(1) var picture: texture_2d<f32>;";
    let text = program_of(picture, "out[0] = textureDimensions(picture).x;");
    assert_error(answer(t, Source::text("picture.wgsl", text)), &["`picture`", "texture"]);
    Ok(())
}

fn errors_point_at_the_users_line(t: &Fixture) -> Result<()> {
    let build = |body| {
        let main = Source::file(t.file("typo.wgsl", program_of("", body)))?;
        t.device.build(&Source::text("helper.wgsl", "\n\nconst ONE = 1;\n").and(main))
    };
    assert_error(build("out[0] = ONE + missing;"), &["typo.wgsl:4:16", "missing"]);
    // This one is found after parsing.
    assert_error(build("let x = out[0];\nif x { }"), &["typo.wgsl:", "boolean"]);
    Ok(())
}

fn defines_and_overrides_are_constants(t: &Fixture) -> Result<()> {
    let text = program_of("override size = 4u;", "out[0] = GIVEN + size;");
    let source = Source::text("sized.wgsl", text.replace("size(1)", "size(size)"));
    let with = |value| source.clone().define("GIVEN", value).reused();
    assert_eq!((answer(t, with(10))?, answer(t, with(20))?), (14, 24));
    assert_eq!(t.device.build(&with(10))?.signature("main")?.group_size, Some([4, 1, 1]));
    assert_error(t.device.build(&with(10).option("-cl-mad-enable")), &["-cl-mad-enable"]);
    Ok(())
}

fn a_deep_expression_builds(t: &Fixture) -> Result<()> {
    let body = format!("let x = out[0] + 1; out[0] = x{};", "+x".repeat(2000));
    assert_eq!(answer(t, Source::text("deep.wgsl", program_of("", &body)))?, 2001);
    assert_error(t.device.build(&Source::text("long.wgsl", vec![b' '; 2 << 20])), &["limit"]);
    Ok(())
}

fn files_are_read_however_they_were_saved(t: &Fixture) -> Result<()> {
    let text = format!("\u{feff}// café\n{} // end", program_of("", "\tout[0] = 7;"));
    let text = text.replace('\n', "\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), utf16] {
        assert_eq!(answer(t, Source::file(t.file("saved.wgsl", bytes))?)?, 7);
    }
    Ok(())
}

fn a_kernel_without_checks_is_unsafe(t: &Fixture) -> Result<()> {
    let step = t.device.build(&t.source().option("-unchecked"))?.kernel("step_all")?;
    let state = t.buffer(&[0u32; 64])?;
    assert_error(step.run(64, (&state, 1, 64)), &["unsafe"]);
    unsafe { step.launch(64, (&state, 2, 64)) }?;
    assert_eq!(state.to_vec()?, [2; 64]);
    Ok(())
}

fn many_launches_are_timed(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let (step, state) = (device.build(&t.source())?.kernel("step_all")?, device.zeros::<u32>(1)?);
    device.set_profiling(true);
    (0..700).try_for_each(|by| step.run(1, (&state, by, 1)))?;
    let profile = device.take_profile()?;
    assert!(profile.kernels[0].count == 700 && !profile.kernels[0].time.is_zero());
    assert_eq!(state.get(0)?, super::launches::stepped(0..700));
    Ok(())
}

fn f64_keeps_its_digits(t: &Fixture) -> Result<()> {
    let mut x = [1f64];
    t.device.build(&Source::text("f64.wgsl", F64))?.kernel("main")?.run(1, (&mut x, 1e-15))?;
    assert_eq!(x, [1.0 + 1e-15]);
    Ok(())
}

fn f64_is_rounded_to_whole_numbers(t: &Fixture) -> Result<()> {
    let text = "enable wgpu_f64;
        @group(0) @binding(0) var<storage, read_write> out: array<f64>;
        @group(0) @binding(1) var<storage> all: array<f64>;
        fn cut(x: vec2<f64>) -> vec2<f64> { return trunc(x); }
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            let x = all[id.x];
            let results = array(
                trunc(x), cut(vec2(0, x)).y, modf(x).whole, round(x), round(vec3(0, 0, x)).z,
                abs(x % 4), abs(f64(i32(x))));
            for (var nth = 0u; nth < 7; nth++) { out[7 * id.x + nth] = results[nth]; }
        }";
    let sizes: [f64; 9] = [0.0, 0.25, 0.5, 0.75, 1.5, 2.5, 3.0, 100_000_000.5, 2_000_000_001.5];
    let all: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let mut out = vec![0_f64; 7 * all.len()];
    let kernel = t.device.build(&Source::text("whole.wgsl", text))?.kernel("main")?;
    kernel.run(all.len(), (&mut out[..], &all[..]))?;
    for (got, x) in out.chunks(7).zip(all) {
        let (cut, even) = (x.trunc(), x.round_ties_even());
        assert_eq!(got, [cut, cut, cut, even, even, (x % 4.0).abs(), cut.abs()], "{x}");
    }
    Ok(())
}

fn f64_is_refused_by_name(t: &Fixture) -> Result<()> {
    assert_error(t.device.build(&Source::text("wide.wgsl", F64)), &["wide.wgsl:1", "f64"]);
    Ok(())
}

fn a_define_sets_an_override(t: &Fixture) -> Result<()> {
    let declarations = "override size = 4u; @id(7) override on: bool; override scale = 1.0;
        // override ADDED
        /* /* nested */ override ADDED */";
    let text = program_of(declarations, "out[0] = select(0u, u32(f32(size) * scale) + ADDED, on);");
    let source = Source::text("tuned.wgsl", text).option("-D on -D ADDED=100 -D scale=1.5f");
    let out = t.buffer(&[0_u32])?;
    t.device.build(&source.clone().define("size", "0x10u"))?.kernel("main")?.run(1, (&out,))?;
    assert_eq!(out.get(0)?, 124);
    for wrong in ["2.5", "-1", "big"] {
        assert_error(t.device.build(&source.clone().define("size", wrong)), &["`size`", wrong]);
    }
    Ok(())
}

fn a_grids_offset_shifts_global_ids(t: &Fixture) -> Result<()> {
    let text = OUT.to_owned()
        + "@compute @workgroup_size(2)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
            out[id.x] = 10 * id.y + group.x;
        }";
    let kernel = t.device.build(&Source::text("offset.wgsl", text))?.kernel("main")?;
    let out = t.buffer(&[9_u32; 6])?;
    kernel.run(Grid::new(4).offset([1, 3]), (&out,))?;
    assert_eq!(out.to_vec()?, [9, 30, 30, 31, 31, 9]);
    assert_error(kernel.run(Grid::new(4).offset(u32::MAX as usize), (&out,)), &["`u32`"]);
    Ok(())
}

fn a_long_loop_is_right_or_an_error(t: &Fixture) -> Result<()> {
    let text = OUT.to_owned()
        + "struct Rounds { outer: u32, inner: u32 }
        @group(0) @binding(1) var<uniform> rounds: Rounds;
        fn step() { for (var j = 0u; j < rounds.inner; j++) { out[0] += 1; } }
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x != 77 { return; }
            for (var i = 0u; i < rounds.outer; i++) { step(); }
        }";
    let kernel = t.device.build(&Source::text("loops.wgsl", text))?.kernel("main")?;
    for (outer, inner) in [(1, 100_000), (1, 65_000), (400, 400), (3, 5)] {
        let out = t.buffer(&[0_u32])?;
        let outcome = kernel.run(256, (&out, outer, inner));
        if t.device.info().driver.contains("llvmpipe") && outer * inner > 65_535 && outcome.is_err()
        {
            assert_error(outcome, &["`main`", "65535"]);
        } else {
            assert_eq!(outcome.and_then(|()| out.get(0))?, outer * inner);
        }
    }
    Ok(())
}
