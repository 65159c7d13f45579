//! What the translation refuses, and when it needs fibers. What it gives is run by the conformance suite.

use atomlane_clc::{Dialect, Target, preprocess};
use atomlane_core::{Error, Source};

fn error(dialect: Dialect, text: &str) -> String {
    let unit = preprocess(&Source::text("a.cl", text), &Target::translated()).unwrap();
    match unit.translate(dialect).expect_err(text) {
        Error::Build { log, .. } => log,
        refusal => {
            assert!(matches!(refusal.unplaced(), Error::Unsupported(_)), "{refusal}");
            refusal.to_string()
        }
    }
}

#[track_caller]
fn check(text: &str, wanted: &str) {
    for dialect in [Dialect::Cuda, Dialect::Host] {
        let message = error(dialect, text);
        assert!(message.starts_with(&format!("a.cl:{wanted}")), "{text}\n{message}");
    }
}

#[track_caller]
fn check_body(statements: &str, wanted: &str) {
    let head = "kernel void k(global const int *in, global half *h, float4 v, int4 n) {";
    check(&format!("{head}\n{statements} }}"), &format!("2:{wanted}"));
}

#[test]
fn what_is_left_out_is_refused_by_name_and_line() {
    check("\nkernel void k(read_only image2d_t i) {}", "2:25: `image2d_t` is not translated");
    check("constant sampler_t s = 0;", "1:10: `sampler_t` is not translated");
    check("global int count;", "1:12: `count`, a variable that outlives its kernel, is not");
    check("long long wide(void);", "1:1: `long long` is not translated");
    check("struct list { int n, rest[]; };", "1:22: `rest`, a flexible array member, is not");
    check("int f(a, b) int a, b; { return a; }", "1:7: a K&R definition is not translated");
    check_body("n.x = L'a';", "7: a wide literal is not translated");
    check_body("n.x = *__func__;", "8: `__func__` is not translated");
    check_body("sub_group_barrier(0);", "1: `sub_group_barrier` is not translated");
    check_body("atomic_fetch_add(in, 1);", "1: `atomic_fetch_add` is not translated");
    check_body("v.x = *h;", "7: arithmetic on `half` is not translated");
    check_body("n.x = ({ return; 1; });", "10: `return` inside an expression is not translated");
    assert!(error(Dialect::Host, "void f() { asm(\"nop\"); }").contains("inline assembly"));
}

#[test]
fn mistakes_point_at_the_users_text() {
    check_body("n.x = missing;", "7: `missing` is not declared");
    check_body("flaot x;", "1: `flaot` is not declared");
    check_body("n.x = 1 n.y = 2;", "9: expected `;`, found `n`");
    check_body("in[0] = 1;", "1: cannot assign to something that is `const`");
    check_body("v = (float4)(1, 2, 3);", "5: `float4` has 4 lanes, but was given 3");
    check_body("v = n;", "5: cannot convert `int4` to `float4`; use `convert_` or `as_`");
    check_body("v + n;", "1: `+` does not take `float4` and `int4`");
    check_body("n * 0.5f;", "1: `*` does not take `int4` and `float`");
    check_body("v.xx = v.yz;", "1: cannot assign to a swizzle that repeats");
    check_body("v.xy.z;", "6: `float2` has no component `z`");
    check_body("if (v > 0) {}", "5: a condition must be a number or a pointer");
    check_body("sqrt(n);", "1: `sqrt` does not take (int4)");
    check_body("dot(v);", "1: `dot` takes 2 arguments, but was given 1");
    check_body("vstore4(n, 0, in);", "15: cannot assign to something that is `const`");
    check_body("int a[2] = { 1, 2, 3 };", "20: this initialiser has too many values");
    check_body("int a[n.x];", "7: this is not an integer constant");
    check_body("printf(\"%d\", v);", "1: the format of `printf` does not match");
    check("void f(void) { f(); }\nkernel void k() { f(); }", "1:16: `f` is recursive");
    check("void f(void);\nkernel void k() { f(); }", "2:19: `f` is called but never defined");
    check("void f(void) { local int a; }", "1:26: only a kernel can declare a `local` variable");
}

#[test]
fn only_the_documented_kernels_need_fibers() {
    let needs_fibers = |statements: &str| {
        let text = format!(
            "int f(int); int labelled(void) {{ here: return f(1); }}
             kernel void k(global int *p, int flags) {{ event_t copied; {statements}; }}
             int f(int x) {{ barrier(CLK_LOCAL_MEM_FENCE); return x; }}"
        );
        let unit = preprocess(&Source::text("a.cl", text), &Target::translated()).unwrap();
        unit.translate(Dialect::Host).unwrap().contains("\nCLC_ITEM_ENTRY(")
    };
    for statements in [
        "barrier(flags); wait_group_events(1, &copied)",
        "*p = *p ? f(1) : p[1] && f(2), f(3)",
        "if (f(1)) f(2); else if (f(3)) switch (f(4))",
        "while (f(1)) do for (f(2); f(3); f(4)); while (f(5))",
        "int all[] = { f(1), ({ f(2); }), sizeof f(3) }",
        &"f(1);".repeat(31),
    ] {
        assert!(!needs_fibers(statements), "{statements}");
    }
    for statements in ["labelled()", &"f(1);".repeat(32), "int large[5000]; f(1)"] {
        assert!(needs_fibers(statements), "{statements}");
    }
}
