//! The preprocessor, through the tokens and the driver's text that it gives.

use std::fs;

use atomlane_clc::{Answers, Target, Unit, preprocess, preprocess_asking};
use atomlane_core::{Result, Source};

fn unit(source: &Source) -> Result<Unit> {
    preprocess(source, &Target::default())
}

fn expanded(source: &Source) -> String {
    match unit(source).and_then(|unit| unit.tokens()) {
        Ok(tokens) => tokens.join(" "),
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn check(text: &str, wanted: &str) {
    assert_eq!(expanded(&Source::text("a.cl", text)), wanted, "{text}");
}

#[test]
fn expansions_are_rescanned_but_never_recurse() {
    check("#define a a b\n#define b a\na b", "a a a b");
    check("#define f(x) x g\n#define g(x) x f\nf(1)(2)(3)", "1 2 3 g");
    check("#define f(x) [x]\nf(f(1)) f + f\n(2)", "[ [ 1 ] ] f + [ 2 ]");
    check("#define id(x) x\n#define me id(me)\nid(me)", "me");
    check("#define open f(\n#define f(x) <x>\nopen 1)", "< 1 >");
    check("#define f() 1\n#define g (x) x\nf() g", "1 ( x ) x");
    check("#define e\n#define f(x) 1\n#define id(x) x\nf e (0) id(f e (0))", "f ( 0 ) 1");
}

#[test]
fn arguments_are_stringified_and_pasted_unexpanded() {
    let macros = "#define N 4\n#define s(x) #x\n#define xs(x) s(x)\n#define cat(a, b) a ## b\n\
                  #define xcat(a, b) cat(a, b)\n#define three(a, b, c) a ## b ## c\n";
    let with = |text: &str| format!("{macros}{text}");
    check(&with("s(N) xs(N) s( a  +\n b ) s()"), r#""N" "4" "a + b" """#);
    check(&with(r#"s("a\n" '"')"#), r#""\"a\\n\" '\"'""#);
    check(
        &with("cat(float, N) xcat(float, N) cat(<, <=) cat(,) cat(x y, 1 2)"),
        "floatN float4 <<= x y1 2",
    );
    check(&with("q three(,,c) three(a,,c) three(,N,)"), "q c ac 4");
    check(&with("cat(+, -)"), "a.cl:7:5: pasting `+` and `-` does not give one token");
}

#[test]
fn variadic_macros_take_any_number_of_arguments() {
    check("#define f(a, ...) a: __VA_ARGS__\nf(1) f(1, 2, (3, 4))", "1 : 1 : 2 , ( 3 , 4 )");
    check("#define f(a, rest...) g(a, ## rest)\nf(1) f(1, 2)", "g ( 1 ) g ( 1 , 2 )");
    check("#define f(...) g(0 __VA_OPT__(,) __VA_ARGS__)\nf() f(1)", "g ( 0 ) g ( 0 , 1 )");
}

#[test]
fn conditions_follow_c_arithmetic() {
    for condition in [
        "1 + 2 * 3 == 7 && -7 / 2 == -3 && -7 % 2 == -1",
        "-1 > 0u && (1 ? -1 : 0u) > 0 && ~0 == -1",
        "1 << 40 > 0xffffffff && (1 < 2) << 40 && -8 >> 1 == -4 && 0xffffffff > -1",
        "(1 || 1 / 0) && !(0 && 1 / 0) && (1 ? 2 : 1 / 0)",
        "'a' == 97 && '\\377' < 0 && 010 == 8 && !unknown",
        "defined FLT_MAX && defined(M_PI_F) && !defined(nothing) && defined __FILE__",
        "INT_MAX == 2147483647 && LONG_MIN < 0 && __OPENCL_C_VERSION__ == CL_VERSION_1_2",
        "cl_khr_fp64 && __ENDIAN_LITTLE__ && !__IMAGE_SUPPORT__ && !__has_include(<no.h>)",
    ] {
        check(&format!("#if {condition}\nyes\n#else\nno\n#endif"), "yes");
    }
    check(
        "#if 0\n#if 1/0\n#bad\n#else\ndon't\n#endif\n#elif 1\na\n#elif 1/0\n#else\nb\n#endif",
        "a",
    );
}

#[test]
fn options_and_the_target_set_macros() {
    let source = Source::text("a.cl", "__OPENCL_C_VERSION__ __FAST_RELAXED_MATH__ TWICE(N) __NV__")
        .option("-cl-std=CL2.0 -cl-fast-relaxed-math -DN=3")
        .define("TWICE(x)", "x x");
    let target = Target { macros: vec![("__NV__".into(), "7".into())], ..Target::default() };
    let unit = preprocess(&source, &target).unwrap();
    assert_eq!(unit.tokens().unwrap(), ["200", "1", "3", "3", "7"]);
    assert!(!unit.driver_text().contains("define __"));
}

#[test]
fn lines_are_spliced_and_counted() {
    check("#define A 1 \\\r\n + 2\r\nA fl\\ \r\noat __LINE__ // \\\r\nhidden\r", "1 + 2 float 4");
    check("/*\n#error no\n*/ \"/*\" x\n/**/ # /*\n*/ define B 2\nB", "\"/*\" x 2");
    check("#line 40 \"b\\\\.cl\"\n__LINE__ __FILE__", r#"40 "b\\.cl""#);
    check("#define U _Pragma(\"unroll\")\nU for __COUNTER__ __COUNTER__", "for 0 1");
    let utf16: Vec<u8> = "\u{feff}é\tx".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(expanded(&Source::text("a.cl", utf16)), "é x");
}

#[test]
fn driver_text_keeps_lines_and_columns() {
    let source =
        Source::text("a\"b.cl", "#if N\n  yes  N // why\n#else\nno\n#endif\nend").define("N", 1);
    assert_eq!(
        unit(&source).unwrap().driver_text(),
        "#line 1 \"<command line>\"\n#define N 1\n\n#line 1 \"a\\\"b.cl\"\n\n  yes  N // why\n\n\n\nend\n\n"
    );
}

#[test]
fn includes_are_found_beside_the_file_first() {
    let root = tempfile::tempdir().unwrap();
    let (own, other) = (root.path().join("é own"), root.path().join("other"));
    for (folder, name, text) in [
        (
            &own,
            "a.cl",
            "#include <x.h>\n#define Y \"y.h\"\n#include Y\n#include \"../other/y.h\"\n__LINE__",
        ),
        (&own, "x.h", "own_x"),
        (&other, "x.h", "other_x"),
        (&other, "y.h", "#pragma once\n#if __has_include(\"x.h\")\n#include \"x.h\"\n#endif"),
    ] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    let source = Source::file(own.join("a.cl")).unwrap();
    assert!(expanded(&source).contains("a.cl:3:2: cannot find `y.h` in"));
    assert_eq!(expanded(&source.include(other)), "own_x other_x 5");
}

#[test]
fn parts_make_one_unit() {
    let source = Source::text("a.cl", "#define A 1 // \\").and(Source::text("b.cl", "A __FILE__"));
    assert_eq!(expanded(&source), "1 \"b.cl\"");
}

#[test]
fn errors_name_their_place() {
    check("\n  #error too   old", "a.cl:2:4: #error too old");
    check("é /* x", "a.cl:1:3: this comment is never closed");
    check("#ifdef A\n", "a.cl:1:2: this conditional has no `#endif`");
    check("#endif", "a.cl:1:2: `#endif` has no `#if`");
    check("#if 1 +\n#endif", "a.cl:1:7: expected an expression, but nothing follows");
    check("#define f(a) a\nf(1, 2)", "a.cl:2:1: macro `f` takes 1 arguments, but was given 2");
    check("#define f(a) a\nf(1", "a.cl:2:1: the call of macro `f` is never closed");
    check("#inclde <a.h>", "a.cl:1:2: `#inclde` is not a directive");
}

#[test]
fn a_compiler_is_asked_once_about_the_names_that_conditions_test() {
    let text =
        "#define OWN\n#ifndef VENDOR\n#error unknown\n#elif LEVEL > 2 && defined OWN\nhigh\n#endif
                #ifdef cl_khr_fp64\nwide\n#endif\n#if __has_builtin(fast)\nfast\n#endif";
    let known = [("VENDOR", ""), ("LEVEL", "(1 + 2)"), ("__has_builtin(fast)", "1")];
    let (source, mut answers) = (Source::text("a.cl", text), Answers::new());
    for may_ask in [true, false] {
        let unit = preprocess_asking(&source, &Target::default(), &mut answers, |questions| {
            assert!(may_ask && !questions.literal().contains("OWN"));
            let mut given = questions.all_undefined();
            for (question, answer) in &mut given {
                *answer = known.iter().find(|own| own.0 == question).map(|own| own.1.to_owned());
            }
            Ok(given)
        });
        assert_eq!(unit.unwrap().tokens().unwrap(), ["high", "fast"]);
    }
}

#[test]
fn warnings_are_logged_with_their_place() {
    let source = Source::text("a.cl", "#if 0\n#warning no\n#endif\n  #warning don't trust it");
    assert_eq!(unit(&source).unwrap().log("more"), "a.cl:4:4: warning: don't trust it\nmore");
    assert!(unit(&source.option("-Werror")).unwrap_err().to_string().contains("don't trust it"));
    let version = Source::text("a.cl", "__OPENCL_C_VERSION__").option("-cl-std=CL3.1");
    assert_eq!(expanded(&version), "310");
}
