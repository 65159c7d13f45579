//! Hostile input is refused without a panic or a stack overflow, and large input is taken.

use atomlane_clc::{Dialect, Target, limits, preprocess};
use atomlane_core::{Error, Result, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn read_all(source: &Source) -> Result<String> {
    let unit = preprocess(source, &Target::translated())?;
    unit.signatures().and(unit.translate(Dialect::Host))
}

fn outcome(text: &str) -> String {
    read_all(&Source::text("a.cl", text)).err().map_or("ok".into(), |error| error.to_string())
}

#[track_caller]
fn check_refused(text: &str, what: &str) {
    let message = outcome(text);
    assert!(message.contains(what) && message.contains("past the limit"), "{message}");
}

fn in_kernel(statements: &str) -> String {
    format!("kernel void k(global int *p, int a, float4 v) {{ {statements} }}")
}

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn deep_nesting_is_refused() {
    for (open, core, close) in [
        ("(", "a", ")"),
        ("- ", "a", ""),
        ("(int)", "a", ""),
        ("a = ", "a", ""),
        ("a ? a : ", "a", ""),
        ("p[", "a", "]"),
        ("abs(", "a", ")"),
        ("sizeof ", "a", ""),
        ("{", "", "}"),
        ("if (a) ", "", ""),
        ("for (", "", ";;)"),
        ("({", "a", ";})"),
        ("struct {", "int a", "; } a"),
        ("__typeof__(", "int", ")"),
        ("int f(", "int", ")"),
        ("(int[]){", "1", "}[0]"),
    ] {
        check_refused(&in_kernel(&(nest(open, core, close, 20_000) + ";")), "nesting");
    }
    assert_eq!(outcome(&in_kernel(&(nest("(", "a", ")", 200) + ";"))), "ok");
    check_refused(&format!("int {};", nest("(", "a", ")", 20_000)), "nesting");
    check_refused(&format!("int {}a;", "*".repeat(20_000)), "depth of a type");
    check_refused(&format!("#if {}\n#endif", nest("(", "1", ")", 20_000)), "nesting");
    assert_eq!(outcome(&format!("#if {}\n#endif", nest("(", "1", ")", 63))), "ok");
    check_refused(
        &format!("#define f(x) x\n#if {}\n#endif", nest("f(", "1", ")", 1000)),
        "macro calls",
    );
    check_refused(&format!("#define f(x) x\n{}", nest("f(", "1", ")", 1000)), "macro calls");
}

#[test]
fn macros_that_explode_are_refused() {
    let doubling: String = (0..40).map(|at| format!("#define m{at} m{0} m{0}\n", at + 1)).collect();
    check_refused(&format!("{doubling}m0"), "macros expand to");
    let pasting = "#define paste(x) x ## x\n#define f(x) paste(x)\n";
    check_refused(&format!("{pasting}{}", nest("f(", "a", ")", 60)), "macros expand to");
    check_refused("constant int a[] = { [40000000] = 1 };", "a program's constants");
}

#[test]
fn includes_that_never_end_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let refusal = |name| read_all(&Source::file(folder.path().join(name)).unwrap()).unwrap_err();
    write("self.h", "#include \"self.h\"");
    assert!(refusal("self.h").to_string().contains(&limits::INCLUDE_DEPTH.to_string()));
    for at in 0..40 {
        write(&format!("{at}.h"), &format!("#include \"{}.h\"\n", at + 1).repeat(2));
    }
    write("40.h", "");
    assert!(refusal("0.h").to_string().contains(&limits::TEXT_BYTES.to_string()));
}

#[test]
fn length_is_not_nesting() {
    let many = |piece: &dyn Fn(usize) -> String| (0..20_000).map(piece).collect::<String>();
    for text in [
        in_kernel(&format!("a{};", " + a / a".repeat(20_000))),
        in_kernel(&format!("v{};", " + v * 2".repeat(20_000))),
        in_kernel(&format!("{} a++;", "if (a) a++; else ".repeat(20_000))),
        in_kernel(&format!("switch (a) {{ {} a++; }}", many(&|at| format!("case {at}: ")))),
        many(&|at| format!("#define m{at} m{}\n", at + 1)) + "typedef int m0;",
        "#if 1\n".repeat(20_000) + &"#endif\n".repeat(20_000),
        "void f0() {}".to_owned()
            + &many(&|at| format!("void f{}() {{ f{at}(); }}", at + 1))
            + &in_kernel("f20000();"),
    ] {
        assert_eq!(outcome(&text), "ok", "{}", &text[..100]);
    }
}

const WORDS: &str = "\n \n \n #define #if #else #endif #include #line #pragma defined # ## __VA_ARGS__ \
    __VA_OPT__ _Pragma ... \\ /* */ // \" ' \"%v4d\" 'a' é ( ( ( ) ) ) [ ] { } , , ; ; : ? . -> = += <<= + - * / \
    % << & && ! ~ ++ < == 0 1 99999999999999999999 0x1p3 1.5f a a p v f x xyz hi kernel void int uchar \
    float4 half bool struct union enum typedef const local global constant sizeof __attribute__ aligned \
    if else for do while switch case return goto barrier select shuffle vload4 convert_int4 as_int \
    printf atomic_add frexp dot any upsample";

fn words(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(WORDS.split(' ').collect::<Vec<_>>()), count)
}

const VALID: &str = "typedef struct { int a [ 2 ] ; union { float4 v ; uchar x ; } ; } s ; \n \
    #define f( x , ... ) x ## __VA_ARGS__ \n constant s c [ ] = { [ 1 ] . a = { 1 , 2 } , 3 } ; \
    kernel void k ( global int * p , int a , float4 v ) { local int l [ 4 ] ; \
    for ( int x = f ( 1 , 0 ) ; x < a ; x ++ ) { v . hi += ( float2 ) ( p [ x ] << 1 , c -> x ) ; \
    barrier ( 1 ) ; } * p = any ( v > 1.5f ? convert_int4 ( v ) : vload4 ( 0 , l ) ) / sizeof ( s ) ; }";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_bytes_never_panic(bytes in prop::collection::vec(1..=255u8, 0..60)) {
        let refusal = read_all(&Source::text("a.cl", bytes)).err();
        let message = refusal.map(|error| match error {
            Error::Build { log, .. } => log,
            other => other.to_string(),
        });
        prop_assert!(message.is_none_or(|message| message.starts_with("a.cl:")));
    }

    #[test]
    fn random_words_never_panic(words in words(0..25)) {
        for text in [words.join(" "), words.concat(), in_kernel(&words.join(" "))] {
            prop_assert!(!outcome(&text).is_empty());
        }
    }

    #[test]
    fn a_damaged_program_never_panics(at in any::<prop::sample::Index>(), cut in 0..3usize, words in words(0..3)) {
        let mut program: Vec<_> = VALID.split(' ').collect();
        let at = at.index(program.len() - 2);
        let is_whole = cut == 0 && words.is_empty();
        program.splice(at..at + cut, words);
        let outcome = outcome(&program.join(" "));
        prop_assert!(outcome == "ok" || !is_whole, "{outcome}");
    }
}
