//! Input past a limit is refused by name, within a cap on memory and on processor time.

#![cfg(target_os = "linux")]

mod folder;

use std::io::Write;

use atomlane::SourcePart;
use atomlane::atomese::{MAX_EXECUTION_DEPTH, MAX_FORM_BYTES, MAX_HOST_ROWS};
use atomlane::formats::import::{MAX_ROW_BYTES, MAX_TEMPLATE_DEPTH};
use atomlane::formats::picture;
use atomlane::limits::{MAX_ARITY, MAX_DEPTH, MAX_NAME_BYTES, MAX_UNPACKED_BYTES};
use atomlane::query::limits::{MAX_ARRANGEMENTS, MAX_SPLIT_CHILDREN, MAX_SPLITS};
use atomlane_clc::limits::{INCLUDE_DEPTH, MACRO_TOKENS, NESTING};
use flate2::write::GzEncoder;
use folder::{Folder, Ran};

/// 2 GiB and two minutes, with a standard input that never ends.
const CAPS: &str = "ulimit -d 2097152; ulimit -t 120; exec </dev/zero";

#[track_caller]
fn assert_refused(command: &str, name: &str, bytes: impl AsRef<[u8]>, limit: usize) {
    assert_refused_with(&[command, name], bytes, limit);
}

/// The second argument is the file that has the bytes.
#[track_caller]
fn assert_refused_with(args: &[&str], bytes: impl AsRef<[u8]>, limit: usize) {
    let folder = Folder::with(&[]);
    std::fs::write(folder.0.path().join(args[1]), bytes).unwrap();
    let ran = Ran::from(folder.command_after(CAPS, args).output().unwrap());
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

/// So many nodes of a type, named from 0.
fn numbered(node: &str, count: usize) -> String {
    (0..count).map(|at| format!("({node} \"{at}\")")).collect()
}

/// A set of so many members, and a pattern that takes each combination of a few of them.
fn product(members: usize, variables: usize) -> [String; 2] {
    let in_set =
        |node, count| numbered(node, count).replace('(', "(Member (").replace(')', ") (Set))");
    [in_set("Item", members), format!("(And {})", in_set("Variable", variables))]
}

#[test]
fn too_many_ways_to_match() {
    for (link, children, pattern, limit) in [
        ("Set", 14, numbered("Variable", 14), MAX_ARRANGEMENTS),
        ("List", 800, numbered("Glob", 3) + "(Edge (Variable \"x\"))", MAX_SPLITS),
        ("List", 20_000, numbered("Glob", 2), MAX_SPLIT_CHILDREN),
    ] {
        let items = numbered("Item", children);
        let text = format!("({link} {items}) (cog-execute! (Meet ({link} {pattern})))");
        assert_refused("run", "f.scm", text, limit);
    }
}

#[test]
fn too_many_rows() {
    let by_rows = r#"(Query _ (Cond (Present (Variable "0")) (Variable "1")))"#;
    for (members, variables, form, options, limit) in [
        (1000, 8, "(Meet _)", &["--count"][..], usize::MAX),
        (1000, 7, "(Meet _)", &["--group-by", "0", "--top", "1"], (1 << 53) - 1),
        (1000, 2, "(Meet _)", &["--format", "dot"], picture::MAX_ROWS),
        (1000, 3, "(CollectionOf (Meet _))", &[], MAX_HOST_ROWS),
        (4100, 2, by_rows, &[], MAX_HOST_ROWS),
        (
            10,
            2,
            r#"(Query _ (List (Variable "0") (Variable "1")))"#,
            &["--fixpoint", "--max-atoms", "77"],
            77,
        ),
    ] {
        let [members, pattern] = product(members, variables);
        let text = format!("{members} (cog-execute! {})", form.replace('_', &pattern));
        assert_refused_with(&[&["run", "f.scm"], options].concat(), text, limit);
    }
}

#[test]
fn functions_and_types_that_grow() {
    let call = |name: usize, argument: &str| {
        format!("(ExecutionOutput (DefinedSchema \"{name}\") {argument})")
    };
    let define =
        |name, body: &str| format!("(Define (DefinedSchema \"{name}\") (Lambda x {body}))");
    let run = |forms: &str, last: &str| {
        format!("(define x (Variable \"x\")) {forms} (cog-execute! {last})")
    };

    let endless = run(&define(0, &call(0, "x")), &call(0, "(Set)"));
    assert_refused("run", "f.scm", endless, MAX_EXECUTION_DEPTH);

    let twice = (1..=11).map(|name| define(name, &call(name - 1, &call(name - 1, "x"))));
    let wrapping = define(0, "(LinkSignature (Type 'LinkValue) x)") + &String::from_iter(twice);
    assert_refused("run", "f.scm", run(&wrapping, &call(11, "(Set)")), MAX_DEPTH);

    let name = |at: usize| format!("(DefinedType \"{at}\")");
    let choices =
        (0..40).map(|at| format!("(Define {} (TypeChoice {1} {1}))", name(at), name(at + 1)));
    let types = format!("(Define {} (Type 'Item)) {}", name(40), String::from_iter(choices));
    let query = format!("(Meet (TypedVariable x {}) (List x))", name(0));
    assert_refused("run", "f.scm", run(&types, &query), atomlane::query::limits::MAX_PARTS);
}

#[test]
fn a_deep_template() {
    let template = nested("(List ", "(Item $1)", 10_000);
    assert_refused_with(&["import", "f.csv", "--as", &template], "a\n", MAX_TEMPLATE_DEPTH);
}

#[test]
fn long_names_that_repeat_take_little_memory_to_import() {
    let rows = ["a", "b"].map(|letter| letter.repeat(1 << 16) + "\n").concat().repeat(25);
    let (folder, template) = (Folder::with(&[("f.csv", &rows)]), "(Item $1)".repeat(100));
    let args = ["import", "f.csv", "--as", &template];
    let ran = Ran::from(folder.command_after("ulimit -d 262144; exec", &args).output().unwrap());
    assert!(ran.status == Some(0) && ran.out.lines().count() == 2, "{}", ran.err);
}

#[test]
#[ignore = "is slow; .ci/soak runs it"]
fn gzip_bombs() {
    assert_refused_with(&["import", "f.gz", "--as", "(Item $1)"], bomb("\"", "n"), MAX_ROW_BYTES);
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
