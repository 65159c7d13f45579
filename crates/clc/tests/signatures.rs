//! Signatures read from source.

use atomlane_clc::{Target, preprocess};
use atomlane_core::{Result, Signature, Source};

fn signatures(name: &str, text: &str) -> Result<Vec<Signature>> {
    preprocess(&Source::text(name, text), &Target::default())?.signatures()
}

fn described(name: &str, text: &str) -> String {
    match signatures(name, text) {
        Ok(all) => all.iter().map(Signature::to_string).collect::<Vec<_>>().join("; "),
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn check(text: &str, wanted: &str) {
    assert_eq!(described("a.cl", text), wanted);
}

#[test]
fn types_are_resolved() {
    check(
        "typedef unsigned long int big; typedef const big cbig; typedef __global cbig *input;
         enum mode { A, B = A + 4 }; typedef float row[4];
         typedef short __attribute__((ext_vector_type(8))) octet;
         __kernel void k(input a, long unsigned b, signed char c, unsigned d, enum mode e,
                         local float3 *f, constant octet *g, global row *h, global void *i) {}",
        "k(global const ulong* a, ulong b, char c, uint d, int e, local float3* f, \
         constant short8* g, global float* h, global void* i)",
    );
}

#[test]
fn const_is_read_from_the_target_and_not_the_pointer() {
    check(
        "kernel void k(float const global *a, global float *const restrict b,
                       volatile global int c[], const global int d[static 4][2], global int (*e)[3]) {}",
        "k(global const float* a, global float* b, global int* c, global const int* d, global int* e)",
    );
}

#[test]
fn a_no_break_space_ends_a_name_or_a_number() {
    let text = "kernel void k(global int *é, global int a[2 ]) {}";
    check(&text.replace(' ', "\u{a0}"), "k(global int* é, global int* a)");
}

#[test]
fn only_definitions_of_kernels_count() {
    check(
        "kernel void later(int a); // kernel void comment() {}
         constant char text[] = \"kernel void string() {}\";
         constant int table[2] = { 1, 2 }, one = 1;
         static inline int helper(int x) { return x; }
         #define MAKE(T) kernel void fill_##T(global T *out, T value) { *out = value; }
         MAKE(int) MAKE(float);
         #ifdef cl_khr_fp64
         void kernel later(double a) {}
         #else
         kernel void later(float a) {}
         #endif
         kernel void none(void) {}",
        "fill_int(global int* out, int value); fill_float(global float* out, float value); \
         later(double a); none()",
    );
}

#[test]
fn structs_have_opencl_layout() {
    for (definition, size) in [
        ("typedef struct { char a; double b; short c; } T;", 24),
        ("typedef struct { char a; float3 b; } T;", 32),
        ("typedef union { char a[5]; int b; } T;", 8),
        ("enum { N = 2, M }; typedef struct { int a[N * M + 1][2], *p; } T;", 64),
        ("struct in { char a; short b; }; typedef struct { struct in a[3]; char b; } T;", 14),
        ("typedef struct { char a; union { int b; struct { char c, d[6]; }; }; } T;", 12),
        ("typedef struct __attribute__((packed)) { char a; int b; } T;", 5),
        ("typedef struct { char a; int b __attribute__((packed)); short c; } T;", 8),
        ("typedef struct { int a; } __attribute__((aligned(32))) T;", 32),
        ("typedef struct { int a; } T __attribute__((aligned(32)));", 4),
        (
            "typedef int wide __attribute__((aligned(16))); typedef struct { char a; wide b; } T;",
            32,
        ),
        ("typedef struct { char a[sizeof(float3) + (int)2.5f]; } T;", 18),
        ("constant int n = 3; typedef struct { char a[n]; } T;", 3),
        ("typedef struct T T; struct T { global T *next; bool last; };", 16),
        ("#pragma pack(push, 2)\ntypedef struct { char a; long b; } T;\n#pragma pack(pop)\n", 10),
    ] {
        let text = format!("{definition} kernel void k(global T *p, T v) {{}}");
        check(&text, &format!("k(global T ({size} bytes)* p, T ({size} bytes) v)"));
    }
}

#[test]
fn a_size_that_is_not_certain_is_not_given() {
    for definition in [
        "typedef struct T T;",
        "typedef struct T { int a : 3; } T;",
        "typedef struct T { vendor_t a; } T;",
        "typedef struct T { int a[unknown]; } T;",
        "typedef struct T { int a; } __attribute__((aligned)) T;",
    ] {
        check(
            &format!("{definition} kernel void k(global T *p, T v) {{}}"),
            "k(global void* p, T v)",
        );
    }
}

#[test]
fn images_have_their_dimensions_and_access() {
    check(
        "kernel void k(read_only image2d_t a, __write_only image3d_t b, const sampler_t c) {}",
        "k(image2d_t a, write_only image3d_t b, sampler_t c)",
    );
    let source =
        Source::text("a.cl", "kernel void k(read_only pipe int p) {}").option("-cl-std=CL2.0");
    let unit = preprocess(&source, &Target::default()).unwrap();
    assert_eq!(unit.signatures().unwrap()[0].to_string(), "k(pipe p)");
}

#[test]
fn attributes_may_be_anywhere() {
    let text =
        "#define SIZE __attribute__((vec_type_hint(float4), reqd_work_group_size(4 * 2, 2, 1)))
        SIZE kernel void a(global int *__attribute__((aligned(8))) p __attribute__((unused))) {}
        kernel SIZE void b() {}
        kernel void SIZE c() {}
        kernel void d() SIZE; kernel void d() {}
        kernel void e() {}";
    let sizes: Vec<_> = signatures("a.cl", text).unwrap().iter().map(|k| k.group_size).collect();
    assert_eq!(sizes, [Some([8, 2, 1]), Some([8, 2, 1]), Some([8, 2, 1]), Some([8, 2, 1]), None]);
}

#[test]
fn cpp_is_passed_over() {
    let text = "template <class T, int N = (1 > 0)> struct box { T a[N]; };
        template <typename T> T twice(T x) { return x + x; }
        namespace n { struct hidden { int a; }; }
        class shape { public: shape() : a{1} {} int a; };
        struct plain { int a, b; }; struct derived : plain { int c; };
        using real = float;
        extern \"C\" { kernel void k(global real *a, global box<box<int>> *b, global n::hidden *c,
                                     global shape *d, plain e, derived f) {} }";
    assert_eq!(
        described("a.clcpp", text),
        "k(global float* a, global void* b, global void* c, global void* d, plain (8 bytes) e, derived f)"
    );
}

#[test]
fn errors_name_their_place() {
    check("kernel void k(int a b) {}", "a.cl:1:21: expected `,` or `)`, found `b`");
    check("\nkernel void k() { if (1) {", "a.cl:2:17: this `{` is never closed");
    check(
        "kernel void k(int *p) {}",
        "a.cl:1:20: kernel parameter `p` must point at `global`, `constant` or `local` memory",
    );
}

#[test]
fn structs_have_their_fields_and_offsets() {
    let element =
        |text: &str| signatures("a.cl", text).unwrap()[0].params[0].element().unwrap().clone();
    let node = element(
        "typedef struct { char tag; double weights[2][3]; union { int i; float3 v; } u; bool on; } Node;
         kernel void k(global Node *nodes) {}",
    );
    let wanted =
        "Node (96 bytes: char tag at 0, double weights[2][3] at 8, struct u at 64, uchar on at 80)";
    assert_eq!(node.with_fields(), wanted);
    assert_eq!(
        node.fields()[2].element.with_fields(),
        "struct (16 bytes: int i at 0, float3 v at 0)"
    );
    let packed = element(
        "struct __attribute__((packed)) P { char a; int b; }; kernel void k(struct P p) {}",
    );
    assert_eq!(packed.with_fields(), "P (5 bytes: char a at 0, int b at 1)");

    let doubled: String =
        (0..24).map(|n| format!("typedef struct {{ T{n} a, b; }} T{};", n + 1)).collect();
    let huge = element(&format!("typedef char T0; {doubled} kernel void k(global T24 *x) {{}}"));
    assert_eq!(huge.with_fields(), "T24 (16777216 bytes)");
}
