//! Input past a limit is refused by name, within a cap on memory and on processor time.

#![cfg(target_os = "linux")]

mod folder;

use std::io::Write;

use atomlane::limits::{MAX_ARITY, MAX_DEPTH, MAX_NAME_BYTES, MAX_UNPACKED_BYTES};
use atomlane::{SourcePart, atomese::MAX_FORM_BYTES};
use atomlane_clc::limits::{INCLUDE_DEPTH, MACRO_TOKENS, NESTING};
use flate2::write::GzEncoder;
use folder::{Folder, Ran};

/// 2 GiB and two minutes, with a standard input that never ends.
const CAPS: &str = "ulimit -d 2097152; ulimit -t 120; exec </dev/zero";

#[track_caller]
fn assert_refused(command: &str, name: &str, bytes: impl AsRef<[u8]>, limit: usize) {
    let folder = Folder::with(&[]);
    std::fs::write(folder.0.path().join(name), bytes).unwrap();
    let ran = Ran::from(folder.command_after(CAPS, &[command, name]).output().unwrap());
    assert!(ran.status == Some(1) && ran.out.is_empty() && ran.err.len() < 1000, "{ran:?}");
    assert!(ran.err.contains("limit") && ran.err.contains(&limit.to_string()), "{ran:?}");
}

/// A gzip file of `start`, and then about 4 GiB of `piece`.
fn bomb(start: &str, piece: &str) -> Vec<u8> {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    [gzip(start), gzip(&piece.repeat((1 << 20) / piece.len())).repeat(4096)].concat()
}

fn nested(open: &str, inner: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &")".repeat(depth)].concat()
}

#[test]
fn deep_atoms() {
    assert_refused("run", "f.scm", nested("(List ", "", 100_000), MAX_DEPTH);
}

#[test]
fn a_long_name() {
    let text = format!("(Item \"{}\")", "n".repeat(MAX_NAME_BYTES + 1));
    assert_refused("run", "f.scm", text, MAX_NAME_BYTES);
}

#[test]
fn a_wide_link() {
    let text = format!("(define x (Item \"a\")) (List{})", " x".repeat(MAX_ARITY + 1));
    assert_refused("run", "f.scm", text, MAX_ARITY);
}

#[test]
fn definitions_that_double() {
    let text = format!("(define x (Item \"a\")) {}", "(define x (List x x))".repeat(60));
    assert_refused("run", "f.scm", text, MAX_UNPACKED_BYTES);
}

#[test]
fn large_patterns() {
    use atomlane::query::limits::{MAX_DEPTH, MAX_PARTS, MAX_VARIABLES};
    let clauses = |count, variables| {
        let clause = |at| format!("(List (Variable \"{}\") (Item \"{at}\"))", at % variables);
        format!("(And {})", (0..count).map(clause).collect::<String>())
    };
    for (pattern, limit) in [
        (clauses(5000, 1), MAX_PARTS),
        (clauses(100, 100), MAX_VARIABLES),
        (nested("(List ", "(Variable \"x\")", 900), MAX_DEPTH),
    ] {
        assert_refused("run", "f.scm", format!("(cog-execute! (Meet {pattern}))"), limit);
    }
}

#[test]
#[ignore = "is slow; .ci/soak runs it"]
fn gzip_bombs() {
    assert_refused("run", "f.scm.gz", bomb("(Item \"", "n"), MAX_FORM_BYTES);
    assert_refused("describe", "f.cl.gz", bomb("", " "), SourcePart::MAX_BYTES);
}

#[test]
#[ignore = "is slow; .ci/soak runs it"]
fn an_unclosed_parenthesis_before_a_huge_file() {
    let line = format!("(Item \"{}\")\n", "n".repeat(4000));
    assert_refused("run", "f.scm.gz", bomb("(List\n", &line), MAX_FORM_BYTES);
}

#[test]
fn an_endless_kernel_on_standard_input() {
    assert_refused("describe", "-", "", SourcePart::MAX_BYTES);
}

#[test]
fn deep_declarations() {
    assert_refused("describe", "f.cl", format!("int {};", nested("(", "a", 100_000)), NESTING);
}

#[test]
fn macros_that_double() {
    let macros: String = (0..40).map(|at| format!("#define m{at} m{0} m{0}\n", at + 1)).collect();
    assert_refused("describe", "f.cl", macros + "m0", MACRO_TOKENS);
}

#[test]
fn a_file_that_includes_itself() {
    assert_refused("describe", "f.cl", "#include \"f.cl\"", INCLUDE_DEPTH);
}

#[test]
fn a_wide_pattern_takes_no_memory_for_narrow_links() {
    let pairs: String = (0..320_000).map(|n| format!("(List (Item \"{n}\") a)\n")).collect();
    let wide = |first| format!("(List {first}{})", " a".repeat(1900));
    let query = format!("(cog-execute! (Meet {}))", wide("(Variable \"$x\")"));
    let text = format!("(define a (Item \"a\")) {pairs} {} {query}", wide("a"));
    let folder = Folder::with(&[("f.scm", &text)]);
    let ran = Ran::from(folder.command_after(CAPS, &["run", "f.scm"]).output().unwrap());
    assert!(ran.status == Some(0) && ran.out == "(ItemNode \"a\")\n", "{ran:?}");
}

#[test]
fn running_out_of_memory_is_an_error_that_keeps_the_old_dump() {
    let name = "n".repeat(2000);
    let atoms: String = (0..40_000).map(|n| format!("(List (Item \"{n}{name}\"))\n")).collect();
    let folder = Folder::with(&[("f.scm", &atoms), ("out.scm", "old")]);
    for mebibytes in [30, 45, 60, 75] {
        let cap = format!("ulimit -d {}; exec", mebibytes << 10);
        let mut command = folder.command_after(&cap, &["dump", "f.scm", "--out", "out.scm"]);
        let ran = Ran::from(command.output().unwrap());
        let is_named = ran.err.contains("out of memory") || ran.err.contains("cannot allocate");
        assert!(ran.status == Some(1) && is_named, "{mebibytes}: {ran:?}");
        assert_eq!(folder.read("out.scm"), "old");
    }
}
