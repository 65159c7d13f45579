//! Any bytes are translated for each target or refused, with no panic, and each shader is valid.

#![no_main]

use atomlane_clc::shader::{self, Features, Variant};
use atomlane_clc::tree::Program;
use atomlane_clc::{Dialect, Target, preprocess};
use atomlane_core::Source;
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// An adapter with all that is optional, or with none of it.
fn adapter(is_rich: bool) -> Features {
    Features {
        f64: is_rich,
        int64: is_rich,
        int64_atomics: is_rich,
        sub_groups: is_rich,
        sub_group_barriers: is_rich,
        has_fma: is_rich,
        is_vulkan: is_rich,
        is_lavapipe: !is_rich,
        is_nvidia: is_rich,
        buffers: 8,
        uniform_bytes: 1 << 14,
    }
}

fn make_shaders(program: &Program, features: &Features, is_checked: bool) {
    let variant = Variant {
        group_size: [4, 2, 1],
        turns: if features.is_nvidia && !is_checked { 4 } else { 1 },
        local_bytes: Vec::new(),
        same_buffers: Vec::new(),
        is_checked,
    };
    for &kernel in &program.kernels {
        if let Ok((module, _)) = shader::translate(program, kernel, features, &variant) {
            Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).unwrap();
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A made-up `#include` could open any file of this machine.
    if String::from_utf8_lossy(bytes).replace(['\0', '\\', '\r', '\n'], "").contains("include") {
        return;
    }
    // The length picks the kind of build, so that a seed is plain OpenCL C.
    let (mut source, features) = (Source::text("a.cl", bytes), adapter(bytes.len() & 2 == 0));
    source.checked = bytes.len() & 1 == 1;
    if let Ok(unit) = preprocess(&source, &Target::translated()) {
        let _ = (unit.signatures(), unit.translate(Dialect::Host), unit.translate(Dialect::Cuda));
    }
    if let Ok(unit) = preprocess(&source, &features.target()) {
        let work = || unit.with_tree(Ok).map(|tree| make_shaders(&tree, &features, source.checked));
        let thread = std::thread::Builder::new().stack_size(shader::STACK_BYTES);
        std::thread::scope(|scope| _ = thread.spawn_scoped(scope, work).unwrap());
    }
});
