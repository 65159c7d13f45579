//! The translation for wgpu, on adapters that the tests cannot have: what it needs of one, what it
//! refuses, and its limits. The conformance suite runs what it makes.

use atomlane::wgpu::wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};
use atomlane::{Result, Source};
use atomlane_clc::preprocess;
use atomlane_clc::shader::{Features, STACK_BYTES, Variant, translate};
use atomlane_conformance::assert_error;

/// What WebGPU promises, and no more.
const PLAINEST: Features = Features {
    f64: false,
    int64: false,
    int64_atomics: false,
    sub_groups: false,
    sub_group_barriers: false,
    has_fma: true,
    is_vulkan: false,
    is_lavapipe: false,
    is_nvidia: false,
    buffers: 8,
    uniform_bytes: 1 << 14,
    piece_bytes: 1 << 27,
};

/// Translates each kernel, and checks that its module asks for nothing optional.
fn translate_all(source: &Source) -> Result<()> {
    translate_in_pieces(source, Vec::new())
}

fn translate_in_pieces(source: &Source, pieces: Vec<(usize, usize)>) -> Result<()> {
    let program = preprocess(source, &PLAINEST.target())?.with_tree(Ok)?;
    let variant = Variant {
        group_size: [64, 1, 1],
        turns: 1,
        local_bytes: Vec::new(),
        same_buffers: Vec::new(),
        pieces,
        is_checked: source.checked,
    };
    let work = move || {
        assert!(!program.kernels.is_empty());
        program.kernels.iter().try_for_each(|&kernel| {
            let (module, _) = translate(&program, kernel, &PLAINEST, &variant)?;
            Validator::new(ValidationFlags::all(), Capabilities::empty())
                .validate(&module)
                .unwrap();
            Ok(())
        })
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap().join().unwrap()
}

/// The kernel's body is on line 3.
fn kernel(before: &str, body: &str) -> Result<()> {
    translate_all(&Source::text(
        "k.cl",
        format!("{before}\nkernel void k(global int *p, int n) {{\n{body}\n}}"),
    ))
}

#[test]
fn the_portable_table_needs_nothing_optional() {
    let has = |source: &Source, name: &str| source.defines.contains(&(name.into(), "1".into()));
    let mut sources = atomlane_table::kernel_sources();
    // Only NVIDIA's own compilers get the first two, and only 64-bit columns the others.
    let optional = ["HAS_PTX", "HAS_CHAINS", "IS_DOUBLE", "IS_LONG"];
    sources.retain(|source| !optional.iter().any(|name| has(source, name)));
    assert!(sources.len() >= 3);
    sources.iter().for_each(|source| translate_all(source).unwrap());
}

#[test]
fn the_library_for_floats_needs_nothing_optional() {
    let text = "kernel void k(global float *p, int n) {
               float x = p[get_global_id(0)] * 0.1;
               p[1] = tan(x) + pow(x, p[2]) + tgamma(x) + erfc(x) + acos(x) + remainder(x, p[3]) + mad_sat(n, n, n);
               vstore_half_rtp(x, 0, (global half *)p);
           }";
    translate_all(&Source::text("k.cl", text)).unwrap();
    translate_all(&Source::text("k.cl", text).checked()).unwrap();
}

#[test]
fn pieces_need_nothing_optional_and_count_as_buffers() {
    let source = Source::text("k.cl", "kernel void k(global int *p) { atomic_add(p + p[1], 1); }");
    translate_in_pieces(&source, vec![(0, 8)]).unwrap();
    assert_error(translate_in_pieces(&source, vec![(0, 9)]), &["pieces", "`k`", "8"]);
}

#[test]
fn what_an_adapter_lacks_is_refused_by_name_and_line() {
    assert_error(kernel("", "*p = (long)n * n >> 32;"), &["k.cl:3", "`long`"]);
    assert_error(kernel("", "*p = sqrt((double)n);"), &["k.cl:3", "double"]);
    assert_error(kernel("", "*p = sub_group_reduce_add(n);"), &["k.cl:3", "sub"]);
    assert_error(kernel("", "atom_inc((global long *)p);"), &["k.cl:3", "64-bit"]);
}

#[test]
fn what_no_shader_can_do_is_refused_by_name_and_line() {
    assert_error(kernel("", r#"printf("%d", n);"#), &["k.cl:3", "`printf`"]);
    assert_error(kernel("", "goto in; while (n--) { ++*p; in: ++*p; }"), &["k.cl:3", "`goto`"]);
}

#[test]
fn limits_are_named() {
    let params: String = (0..9).map(|nth| format!("global int *p{nth}, ")).collect();
    let stores: String = (0..9).map(|nth| format!("*p{nth} = n; ")).collect();
    let source = Source::text("k.cl", format!("kernel void k({params}int n) {{ {stores}}}"));
    assert_error(translate_all(&source), &["k.cl:1", "buffers", "limit of 8"]);

    let calls = |times: usize, depth: usize| {
        let function = |nth: usize| {
            format!(
                "void f{}(global int *p) {{ {} }} ",
                nth + 1,
                format!("f{nth}(p);").repeat(times)
            )
        };
        let functions: String = (0..depth).map(function).collect();
        kernel(&format!("void f0(global int *p) {{ ++*p; }} {functions}"), &format!("f{depth}(p);"))
    };
    calls(1, 500).unwrap();
    assert_error(calls(1, 600), &["nesting", "limit"]);
    assert_error(calls(2, 60), &["operations", "limit"]);
    assert_error(kernel("", "int a[1 << 17]; a[n] = n;"), &["k.cl:3", "arrays", "limit"]);
}
