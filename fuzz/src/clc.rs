//! Any bytes are translated for each target or refused, with no panic, and each shader is valid.

#![no_main]

use atomlane_clc::shader::{self, Features, Variant};
use atomlane_clc::tree::Program;
use atomlane_clc::{Dialect, Fusion, Target, preprocess};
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
        piece_bytes: 1 << 27,
    }
}

fn make_shaders(program: &Program, features: &Features, is_checked: bool) {
    let variant = Variant {
        group_size: [4, 2, 1],
        turns: if features.is_nvidia && !is_checked { 4 } else { 1 },
        local_bytes: Vec::new(),
        same_buffers: Vec::new(),
        pieces: if program.functions.len().is_multiple_of(2) { vec![(0, 2)] } else { Vec::new() },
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
        let _ = unit.with_fusion(Fusion::Explicit);
    }
    if let Ok(unit) = preprocess(&source, &features.target()) {
        let work = || unit.with_tree(Ok).map(|tree| make_shaders(&tree, &features, source.checked));
        let thread = std::thread::Builder::new().stack_size(shader::STACK_BYTES);
        std::thread::scope(|scope| _ = thread.spawn_scoped(scope, work).unwrap());
    }
});

/// Rows of words that can mostly stand for each other.
const KINDS: &str = "bool char uchar short ushort int uint long ulong half float double
    char3 uchar4 short8 int2 int4 uint3 long2 half2 float2 float3 float4 float16 double4
    global local constant private const volatile
    + - * / % & | ^ << >> < == != && || ,
    = += -= *= /= %= <<= |=
    0 1 2 3 7 32 65536 2147483647 0xffffffffu 18446744073709551615ul 0.0f 1.5 1e38f
    x y w xy zyx lo hi odd
    break continue return
    if while switch
    abs clz popcount sqrt exp sin rint isnan length normalize any convert_int_sat as_uint
    min max dot pow fmod rotate mul_hi add_sat ldexp atomic_add atomic_max sub_group_shuffle";

// Most changes to bytes end in the parser. Changes to whole words and statements reach the back ends.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], len: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let text = bytes[..len].to_vec();
    let class =
        |byte: &u8| (byte.is_ascii_alphanumeric() || *byte == b'_', b"<>=&|+-".contains(byte));
    let mut pieces: Vec<_> = match random.u8(..4) {
        0 => text.split_inclusive(|byte| b";{".contains(byte)).collect(),
        1 => Vec::new(),
        _ => text.chunk_by(|a, b| class(a) == class(b) && class(a) != (false, false)).collect(),
    };
    if pieces.is_empty() {
        return libfuzzer_sys::fuzzer_mutate(bytes, len, most);
    }
    let kind_of = |piece: &[u8]| {
        let mut kinds = KINDS.lines().map(|kind| kind.split_whitespace().map(str::as_bytes));
        kinds.find(|kind| kind.clone().any(|word| word == piece)).map(Vec::from_iter)
    };
    let is_code = |at: &usize| {
        pieces[*at].len() > 1 || kind_of(pieces[*at]).is_some() || class(&pieces[*at][0]).0
    };
    let code = Vec::from_iter((0..pieces.len()).filter(is_code));
    let (Some(&at), Some(&other)) = (random.choice(&code), random.choice(&code)) else {
        return libfuzzer_sys::fuzzer_mutate(bytes, len, most);
    };
    match kind_of(pieces[at]).and_then(|kind| random.choice(kind)) {
        Some(word) => pieces[at] = word,
        None if pieces[other].ends_with(b";") => pieces.insert(at, pieces[other]),
        None => pieces[at] = pieces[other],
    }
    let changed = pieces.concat();
    let len = changed.len().min(most);
    bytes[..len].copy_from_slice(&changed[..len]);
    len
});
