//! Building programs, and the errors of that.

use atomlane_core::{DeviceInfo, Language, Program, Result, Source};

use crate::suite::{ANY, OPENCL_C};
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => bad_urls_and_missing_files_are_named;
    OPENCL_C => a_url_names_a_device_and_a_file, a_compile_error_points_at_the_users_file,
        sources_defines_and_includes_combine, files_are_read_however_they_were_saved,
        failing_generated_text_is_saved;
    takes_opencl_spirv => a_spirv_kernel_runs;
    |info| !info.takes(Language::SpirV) => a_device_without_spirv_says_so;
};

fn takes_opencl_spirv(info: &DeviceInfo) -> bool {
    info.takes(Language::SpirV) && !info.takes(Language::Wgsl)
}

/// Runs a program's kernel `answer`, which writes one `int`.
pub(super) fn answer(program: &Program) -> Result<i32> {
    let mut out = [0];
    unsafe { program.kernel("answer")?.launch(1, (&mut out,)) }?;
    Ok(out[0])
}

fn bad_urls_and_missing_files_are_named(t: &Fixture) -> Result<()> {
    let (scheme, name) = (t.device.info().scheme, t.device.to_string());
    assert_error(
        t.registry.open(&format!("{scheme}://no-such-platform:")),
        &["no-such-platform", &name],
    );
    assert_error(t.registry.open(&format!("{scheme}://kernel.cl")), &["bad URL", "kernel.cl"]);
    assert_error(t.registry.open("quantum://"), &["quantum", scheme]);
    assert_error(t.registry.load(&name), &["no file"]);
    assert_error(t.device.load(t.path("absent.cl")), &["absent.cl"]);
    assert_eq!(t.registry.open(&name.to_uppercase())?.info().name, t.device.info().name);
    Ok(())
}

fn a_url_names_a_device_and_a_file(t: &Fixture) -> Result<()> {
    let path = t.file("my kernel.cl", "kernel void answer(global int *out) { *out = 42; }");
    let program = t.registry.load(&format!("{}{}", t.device, path.display()))?;
    assert_eq!((program.device().info().scheme, answer(&program)?), (t.device.info().scheme, 42));
    Ok(())
}

fn a_compile_error_points_at_the_users_file(t: &Fixture) -> Result<()> {
    t.file("helpers.h", "#define ONE 1\n\n");
    let path = t.file("typo.cl", "#include \"helpers.h\"\n\nkernel void answer(global int *out) {\n    *out = ONE + missing;\n}\n");
    let message = t.device.load(path).unwrap_err().to_string();
    assert!(
        message.contains("missing")
            && (message.contains("typo.cl:4") || message.contains("typo.cl(4)")),
        "{message}"
    );
    assert_error(
        t.device.load(t.file("lost.cl", "\n#include \"nowhere.h\"\n")),
        &["lost.cl:2", "nowhere.h"],
    );
    Ok(())
}

fn sources_defines_and_includes_combine(t: &Fixture) -> Result<()> {
    t.file("beside.h", "#define BESIDE 1");
    t.file("other folder/far.h", "#define FAR 20");
    let helper = Source::text("helper.cl", "int helper(void) { return 300; }");
    let main = "#include \"beside.h\"\n#include <far.h>\nkernel void answer(global int *out) { *out = BESIDE + FAR + helper() + GIVEN + OPTION; }";
    let source = helper.and(Source::file(t.file("main.cl", main))?).include(t.path("other folder"));
    assert_eq!(
        answer(&t.device.build(&source.define("GIVEN", "(2 * 2000)").option("-D OPTION=50000"))?)?,
        54321
    );
    Ok(())
}

fn files_are_read_however_they_were_saved(t: &Fixture) -> Result<()> {
    let text = "\u{feff}// café\r\n#define SEVEN \\\r\n\t7\r\nkernel void answer(global int *out) { *out = SEVEN; } // end";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().skip(1).map(|letter| letter as u8).collect();
    for bytes in [text.into(), utf16, latin1] {
        assert_eq!(answer(&t.device.load(t.file("saved.cl", bytes))?)?, 7);
    }
    Ok(())
}

fn failing_generated_text_is_saved(t: &Fixture) -> Result<()> {
    let (text, path) =
        ("kernel void answer(global int *out) { *out = nothing; }", t.path("failed.cl"));
    assert_error(
        t.device.build(&Source::text("made.cl", text).generated().save_on_failure(&path)),
        &["nothing", "failed.cl"],
    );
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
    Ok(())
}

const SCALE_SPIRV: &[u8] = include_bytes!("../../kernels/scale.spv");

fn a_spirv_kernel_runs(t: &Fixture) -> Result<()> {
    // The second device takes it from the cache.
    for _ in 0..2 {
        let kernel = t
            .device_with_cache(&t.path("cache"))?
            .load(t.file("scale.spv", SCALE_SPIRV))?
            .kernel("scale")?;
        assert_eq!(
            kernel.signature().to_string(),
            "scale(global float* out, global const float* x, float by)"
        );
        let mut out = [0f32; 3];
        unsafe { kernel.launch(3, (&mut out, &[1f32, 2.0, 3.0], 1.5)) }?;
        assert_eq!(out, [1.5, 3.0, 4.5]);
    }
    let mut words = [1u32];
    let flip = t.device.build(&Source::text("scale.spv", SCALE_SPIRV))?.kernel("flip")?;
    unsafe { flip.launch(1, (&mut words, u32::MAX)) }?;
    assert_eq!(words, [u32::MAX - 1], "the module has no signs, so unsigned numbers are taken");
    assert_error(t.device.build(&Source::text("cut.spv", &SCALE_SPIRV[..101])), &["cut.spv"]);
    Ok(())
}

fn a_device_without_spirv_says_so(t: &Fixture) -> Result<()> {
    let message =
        t.device.build(&Source::text("scale.spv", SCALE_SPIRV)).err().unwrap().to_string();
    // wgpu takes SPIR-V too, but not in OpenCL's dialect.
    assert!(message.contains("does not support SPIR-V") && !message.contains("wgpu"), "{message}");
    Ok(())
}
