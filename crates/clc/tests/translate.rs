//! What the translation refuses. What it gives is run by the conformance suite.

use atomlane_clc::{Dialect, Fusion, Target, entry_symbol, preprocess};
use atomlane_core::{Error, Source};

fn error(dialect: Dialect, text: &str) -> String {
    let unit = preprocess(&Source::text("a.cl", text), &Target::translated()).unwrap();
    match unit.refusal(dialect, "k").expect(text) {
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
    check("\nkernel void k(read_only image2d_t i) {}", "2:35: `image2d_t` is not translated");
    let used = |name: &str| format!("\nkernel void k() {{ {name}; }}");
    check(
        &format!("constant sampler_t s = 0;{}", used("s")),
        "1:20: `sampler_t` is not translated",
    );
    check(
        &format!("global int count;{}", used("count")),
        "1:12: `count`, a variable that outlives",
    );
    check(
        &format!("long long wide(void);{}", used("wide()")),
        "2:19: `long long` is not translated",
    );
    check(
        &format!("int f(a) int a; {{ return a; }}{}", used("f(1)")),
        "1:7: a K&R definition is not",
    );
    check(
        &format!("void f(void);{}\nvoid f(void) {{ L'a'; }}", used("f()")),
        "3:16: a wide literal",
    );
    check_body("n.x = L'a';", "7: a wide literal is not translated");
    check_body("n.x = *__func__;", "8: `__func__` is not translated");
    check_body("_Generic(n, int4: 1);", "1: `_Generic` is not translated");
    check_body("bit_reverse(n);", "1: `bit_reverse` is not translated");
    check_body("int (^twice)(int);", "6: a block is not translated");
    check_body("long double wide;", "13: `long double` is not translated");
    check_body("asm(\"\" : [to] \"=r\"(n.x));", "10: a named operand of `asm` is not");
    check_body("work_group_all(0);", "1: `work_group_all` is not translated");
    check_body("atomic_fetch_add(in, 1);", "1: `atomic_fetch_add` is not translated");
    check_body("switch (n.x) { case 1 ... 3:; }", "16: a range of cases is not translated");
    assert!(error(Dialect::Host, "kernel void k() { asm(\"nop\"); }").contains("inline assembly"));
}

#[test]
fn a_refusal_leaves_the_other_kernels_alone() {
    let text = "typedef struct { image2d_t image; } Picture;
        constant sampler_t nearest = CLK_FILTER_NEAREST, linear = CLK_FILTER_LINEAR;
        global int count = 0;
        float4 pixel(read_only image2d_t image) { return read_imagef(image, nearest, (int2)0); }
        kernel void refused(read_only image2d_t image, global float4 *x) { *x = pixel(image); }
        kernel void taken(global int *x) { *x = 1; }";
    let unit = preprocess(&Source::text("a.cl", text), &Target::translated()).unwrap();
    for dialect in [Dialect::Cuda, Dialect::Host] {
        let translation = unit.translate(dialect).unwrap();
        for (kernel, is_taken) in [("refused", false), ("taken", true)] {
            assert_eq!(translation.contains(&entry_symbol(kernel)), is_taken);
            assert_eq!(unit.refusal(dialect, kernel).is_none(), is_taken);
        }
    }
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
    check_body("goto nowhere;", "6: the label `nowhere` is not defined");
    check_body("continue;", "1: this `continue` is in no loop");
    check_body("switch (n.x) { case 1: case 1:; }", "24: the `switch` has this `case` already");
    check("int f g() {}\nkernel void k() {}", "1:7: expected `;`, found `g`");
    check("void f(void) { f(); }\nkernel void k() { f(); }", "1:16: `f` is recursive");
    check("void f(void);\nkernel void k() { f(); }", "2:19: `f` is called but never defined");
    check("void f(void) { local int a; }", "1:26: only a kernel can declare a `local` variable");
}

/// The last line of a program as NVIDIA's driver gets it, with its spaces and prefixes taken out.
fn written_out(text: &str, option: &str) -> Option<String> {
    let unit = preprocess(&Source::text("a.cl", text).option(option), &Target::default()).unwrap();
    let unit = unit.with_fusion(Fusion::Explicit).unwrap()?;
    let lines: Vec<_> = unit.driver_text().trim_end().lines().collect();
    assert_eq!(unit.origin_of(lines.len()), Some(("a.cl".to_owned(), text.lines().count())));
    Some(lines.last()?.replace(' ', "").replace("atomlane_", ""))
}

#[test]
fn products_are_written_out_beside_what_is_not_translated() {
    let head = "#define TWO(a, b) a * \\\n b\n\
        kernel void k(read_only image2d_t i, global float4 *p, float x) {\n\
        sampler_t s = CLK_FILTER_NEAREST; float y = vendors(x), z = TWO(x,\n x) + 1;\n\
        if (vendors(y)) vendors(z);\n";
    let last = |line: &str| written_out(&format!("{head}{line} }}"), "").unwrap();
    assert_eq!(
        last("*p += y * read_imagef(i, s, (int2)(0));"),
        "*p=product_plus_float4(y,read_imagef(i,s,(int2)(0)),*p);}"
    );
    assert_eq!(last("y = z - dot(*p, 1) * x;"), "y=minus_product_float(z,dot_float4(*p,1),x);}");
    for kept in ["*p++ += x * *p;", "{ vendors_t x; y = x * x + z; }", "p += 2 * (int)x + 1;"] {
        assert_eq!(last(kept), kept.replace(' ', "") + "}");
    }
}

#[test]
fn a_program_keeps_its_text_where_fusing_is_settled_or_free() {
    let sum = "float f(float x) { return x * x + 1; }";
    assert_eq!(written_out(sum, "").unwrap(), "floatf(floatx){returnproduct_plus_float(x,x,1);}");
    assert_eq!(written_out(sum, "-cl-mad-enable"), None);
    assert_eq!(written_out(&sum.replace("float", "int"), ""), None);
    assert_eq!(written_out(&format!("#pragma OPENCL FP_CONTRACT OFF\n{sum}"), ""), None);
    let own = "float dot(float a, float b) { return a; } float f() { return dot(1.0f, 2.0f); }";
    assert_eq!(written_out(own, "").unwrap(), own.replace(' ', ""));
}
