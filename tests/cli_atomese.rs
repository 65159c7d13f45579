//! The commands that read Atomese.

mod folder;
#[path = "cli_atomese/import.rs"]
mod import;
#[path = "cli_atomese/pictures.rs"]
mod pictures;
#[path = "cli_atomese/snapshots.rs"]
mod snapshots;

use std::io::Read;
use std::process::Command;

use folder::Folder;

const TREES: &str = r#"
    (define is Inheritance)
    (define tree (Concept "tree"))
    (is (Concept "oak") tree)
    (is (Concept "pine") tree)
    (is (Concept "oak") tree)
    (Member (Concept "oak") (Gene "wood"))"#;

#[test]
fn stats_counts_files_and_standard_input_in_order() {
    let folder = Folder::with(&[("my trees.scm", TREES)]);
    let ran = folder.feed(&["stats", "my trees.scm", "-"], r#"(is (Concept "elm") tree)"#);
    let (counts, bytes) = ran.out.split_once("bytes ").unwrap();
    assert_eq!(counts, "atoms 9\nConceptNode 4\nGeneNode 1\nInheritanceLink 3\nMemberLink 1\n");
    assert!(bytes.trim_end().parse::<u64>().unwrap() >= 9 * 12);
}

#[test]
fn incoming_intersects_and_counts() {
    let folder = Folder::with(&[("t.scm", TREES)]);
    let oak = r#"(Concept "oak")"#;
    assert_eq!(folder.print(&["incoming", "t.scm", "--atom", oak, "--count"]), "2\n");
    let both = "(InheritanceLink (ConceptNode \"oak\") (ConceptNode \"tree\"))\n";
    assert_eq!(folder.print(&["incoming", "t.scm", "--atom", oak, "--atom", "tree"]), both);
    assert_eq!(folder.print(&["incoming", "t.scm", "--atom", oak, "tree"]), both);

    let absent = folder.run(&["incoming", "t.scm", "--count", "--atom", oak, r#"(Gene "x")"#]);
    assert_eq!((absent.status, &*absent.out), (Some(0), "0\n"));
    assert!(absent.err.contains("(GeneNode \"x\") is not in the table"));
    folder.assert_fails(&["incoming", "t.scm", "--atom", "(Concept"], 1, "`(Concept`:1:1");
    folder.assert_fails(&["incoming", "t.scm"], 2, "--atom");
}

#[test]
fn run_prints_results_and_times() {
    let script = r#"(cog-execute! (SetValue tree (Item "kg") (FloatValue 0.1 2)))
                    (cog-value tree (Item "kg")) (cog-value tree tree)"#;
    let folder = Folder::with(&[("t.scm", TREES), ("s.scm", script)]);
    let ran = folder.run(&["run", "t.scm", "s.scm", "--timing"]);
    assert_eq!(ran.out, "(FloatValue 0.1 2)\n#f\n");
    let step = |line: &str| {
        let (step, seconds) = line.strip_suffix(" s")?.split_once(' ')?;
        seconds.parse::<f64>().ok().map(|_| step.to_owned())
    };
    let steps: Option<Vec<_>> = ran.err.lines().map(step).collect();
    assert_eq!(steps.unwrap(), ["load", "execute", "execute", "execute"]);
}

#[test]
fn dump_keeps_what_forms_set_and_can_replace_its_input() {
    let script = r#"(cog-execute! (SetValue (Item "a") (Item "k") (OpenclFloatValue 1)))
                    (cog-value (Item "a") (Item "k"))"#;
    let folder = Folder::with(&[("s.scm", script), ("bad.scm", "(List")]);
    let dumped = "(ItemNode \"a\" (alist (cons (ItemNode \"k\") (FloatValue 1))))\n";
    assert_eq!(folder.print(&["dump", "s.scm"]), dumped);
    folder.assert_fails(&["dump", "bad.scm", "--out", "s.scm"], 1, "bad.scm:1:1");
    assert_eq!(folder.read("s.scm"), script);
    assert_eq!(folder.print(&["dump", "s.scm", "--out", "s.scm"]), "");
    assert_eq!(folder.read("s.scm"), dumped);
    assert_eq!(std::fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn a_dump_is_gzipped_or_printed_as_its_name_says() {
    let folder = Folder::with(&[("t.scm", TREES)]);
    let dumped = folder.print(&["dump", "t.scm"]);
    assert_eq!(folder.print(&["dump", "t.scm", "--out", "-"]), dumped);
    folder.print(&["dump", "t.scm", "--out", "t.scm.gz"]);
    let file = std::fs::File::open(folder.0.path().join("t.scm.gz")).unwrap();
    assert_eq!(std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap(), dumped);
}

#[test]
fn failures_name_the_file_and_print_no_results() {
    let late = "(cog-value (Item \"a\") (Item \"k\"))\n  (display 1)";
    let folder = Folder::with(&[("late.scm", late)]);
    folder.assert_fails(&["run", "late.scm"], 1, "late.scm:2:3: `display`");
    folder.assert_fails(&["stats", "absent.scm"], 1, "absent.scm");
    folder.assert_fails(&["stats", "."], 1, "directory");
    folder.assert_fails(&["run"], 2, "FILE");
}

#[test]
fn a_closed_pipe_ends_each_command_quietly() {
    let line = |n| format!("(List (Item \"hub\") (Item \"{n}\")) (cog-execute! (Item \"{n}\"))\n");
    let folder = Folder::with(&[("many.scm", &(0..20_000).map(line).collect::<String>())]);
    for args in [&["run"][..], &["dump"], &["incoming", "--atom", r#"(Item "hub")"#]] {
        let mut child = folder.command(&[&[args[0], "many.scm"], &args[1..]].concat()).spawn();
        child.as_mut().unwrap().stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.unwrap().wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}

#[test]
fn describe_prints_atomese() {
    let folder = Folder::with(&[("k.cl", "kernel void k(int n) {}")]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_atomlane"));
    command.args(["describe", "--format", "atomese"]).arg(folder.0.path().join("k.cl"));
    let wanted = "(ChoiceLink (Section (ItemNode \"k\") (ConnectorSeq (Connector \
                  (TypeNode \"FloatValue\") (SexNode \"scalar\")))))\n";
    assert_eq!(String::from_utf8_lossy(&command.output().unwrap().stdout), wanted);
}

const PAIRS: &str = r#"(cog-execute! (Meet (Inheritance (Variable "$x") (Variable "$y"))))"#;

#[test]
fn rows_print_in_each_format() {
    let data = r#"(Inheritance (Concept "=1+1") (List (Concept "a,b")))
        (Inheritance (Number -1) (Concept "two\nlines"))
        (cog-execute! (Meet (Or (Inheritance (Variable "$x") (Variable "+y")) (List (Variable "$x")))))
        (cog-execute! (Plus (Number 1)))"#;
    let folder = Folder::with(&[("a.scm", data)]);
    let print = |format| folder.print(&["run", "a.scm", "--format", format]);
    let csv =
        "$x,'+y\n'=1+1,\"(ListLink (ConceptNode \"\"a,b\"\"))\"\n-1,\"two\nlines\"\n\"a,b\",\n";
    assert_eq!(print("csv"), format!("{csv}\"(NumberNode \"\"1\"\")\"\n"));
    let objects = [
        r#"{"$x":"=1+1","+y":"(ListLink (ConceptNode \"a,b\"))"}"#,
        r#"{"$x":-1,"+y":"two\nlines"}"#,
        r#"{"$x":"a,b","+y":null}"#,
        r#"{"result":"(NumberNode \"1\")"}"#,
    ];
    assert_eq!(Vec::from_iter(print("jsonl").lines()), objects);
    assert!(print("atomese").contains(r#"(LinkValue (ConceptNode "a,b") (VariableNode "+y"))"#));
}

#[test]
fn rows_are_counted_limited_explained_and_timed() {
    let folder = Folder::with(&[("a.scm", TREES), ("q.scm", PAIRS)]);
    assert_eq!(folder.print(&["run", "a.scm", "q.scm", "q.scm", "--count"]), "2\n2\n");
    assert_eq!(folder.print(&["run", "a.scm", "q.scm", "--limit", "1"]).lines().count(), 1);
    let ran = folder.run(&["run", "a.scm", "q.scm", "--explain", "--timing"]);
    assert_eq!(ran.out.lines().count(), 2);
    assert!(
        ["\nexecute ", "q.scm:1:1: planned", " Join $y\n"]
            .iter()
            .all(|part| ran.err.contains(part)),
        "{ran:?}"
    );
}

const WEIGHTS: &str = r#"
    (cog-set-value! (Concept "oak") (Predicate "kg") (FloatValue 9))
    (cog-set-value! (Concept "pine") (Predicate "kg") (FloatValue 5))
    (cog-execute! (Query (Inheritance (Variable "$x") tree) (FloatValueOf (Variable "$x") (Predicate "kg"))))"#;

#[test]
fn rows_of_values_are_counted_and_limited() {
    let folder = Folder::with(&[("a.scm", TREES), ("w.scm", WEIGHTS)]);
    assert_eq!(folder.print(&["run", "a.scm", "w.scm", "--count"]), "2\n");
    assert_eq!(folder.print(&["run", "a.scm", "w.scm", "--limit", "1"]), "(FloatValue 5)\n");
}

#[test]
#[cfg(feature = "arrow")]
fn parquet_never_gets_an_earlier_query_in_place_of_the_last() {
    let folder = Folder::with(&[("a.scm", TREES), ("q.scm", PAIRS), ("w.scm", WEIGHTS)]);
    let args = ["run", "a.scm", "q.scm", "w.scm", "--out", "rows.parquet"];
    folder.assert_fails(&args, 1, "rows of values are not supported in Parquet");
    assert!(!folder.0.path().join("rows.parquet").exists());
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let folder = Folder::with(&[("a.scm", TREES), ("q.scm", PAIRS), ("m.csv", "gene,term\n")]);
    for (command, out, cause) in [
        ("run", "o.tsv", "`.tsv` names no format"),
        ("run", "o.atoms", "`dump` saves a snapshot"),
        ("dump", "o.csv.gz", "names a file of rows"),
    ] {
        folder.assert_fails(&[command, "a.scm", "q.scm", "--out", out], 1, cause);
        assert!(!folder.0.path().join(out).exists());
    }
    for unread in [&["dump", "none.scm"][..], &["import", "none.csv", "--as", "(Item $1)"]] {
        folder.assert_fails(&[unread, &["--out", "o.csv"]].concat(), 1, "names a file of rows");
    }
    folder.print(&["run", "a.scm", "q.scm", "--out", "o.json", "--format", "jsonl"]);
    assert_eq!(folder.read("o.json").lines().count(), 2);
    folder.assert_fails(&["run", "m.csv"], 1, "`atomlane import` reads it");
}

#[test]
fn an_option_with_nothing_to_act_on_says_so() {
    let folder = Folder::with(&[("a.scm", TREES), ("v.scm", "(Member $x (Concept \"a\"))")]);
    folder.assert_fails(&["run", "a.scm", "--group-by", "x"], 1, "the files execute none");
    let ran = folder.run(&["run", "a.scm", "--fixpoint"]);
    assert!(ran.status == Some(0) && ran.err.contains("--fixpoint has no rules"), "{ran:?}");
    folder.assert_fails(&["run", "v.scm"], 1, "(Variable \"$x\")");
}

#[test]
#[cfg(target_os = "linux")]
fn a_log_that_cannot_be_written_is_no_failure() {
    let folder = Folder::with(&[("a.scm", TREES)]);
    let mut command = folder.command_after("exec 2>/dev/full;", &["stats", "a.scm", "-v"]);
    assert!(command.env("ATOMLANE_DEVICE", "auto").status().unwrap().success());
}

#[test]
fn rules_run_together_to_a_fixpoint() {
    let chain: String =
        (0..20).map(|n| format!("(Member (Number {n}) (Number {}))", n + 1)).collect();
    let rules = r#"(define x (Variable "x")) (define y (Variable "y")) (define z (Variable "z"))
        (cog-execute! (Query (And (Inheritance x y) (Member y z)) (Inheritance x z)))
        (cog-execute! (Bind (Member x y) (Inheritance x y)))"#;
    let folder = Folder::with(&[("a.scm", &chain), ("r.scm", rules), ("q.scm", PAIRS)]);
    assert_eq!(folder.print(&["run", "a.scm", "r.scm", "q.scm", "--count"]), "0\n20\n20\n");
    assert_eq!(
        folder.print(&["run", "a.scm", "r.scm", "q.scm", "--count", "--fixpoint"]),
        "190\n20\n210\n"
    );
    assert_eq!(folder.print(&["run", "r.scm", "a.scm", "--count", "--fixpoint"]), "190\n20\n");
}

#[test]
fn a_rule_runs_to_its_fixpoint_by_its_name_too() {
    let script = r#"(List (Item "a") (Item "b")) (List (Item "b") (Item "c")) (List (Item "c") (Item "d"))
        (define x (Variable "$x")) (define y (Variable "$y")) (define z (Variable "$z"))
        (Define (DefinedSchema "onward") (Query (And (List x y) (List y z)) (List x z)))
        (cog-execute! (DefinedSchema "onward"))"#;
    let printed = Folder::with(&[("a.scm", script)]).print(&["run", "a.scm", "--fixpoint"]);
    assert!(printed.contains(r#"(ListLink (ItemNode "a") (ItemNode "d"))"#), "{printed}");
}

#[test]
fn a_snapshot_that_is_merged_does_not_act() {
    let kept = r#"(Member (Item "a") (Item "b"))"#;
    let folder = Folder::with(&[("a.scm", kept), ("d.scm", r#"(DeleteRecursive (Item "a"))"#)]);
    folder.print(&["dump", "d.scm", "--literal", "--out", "d.atoms"]);
    assert!(folder.print(&["dump", "a.scm", "d.atoms"]).contains("MemberLink"));
}

#[test]
fn a_fixpoint_sees_values_that_were_set_after_its_rules() {
    for (test, value) in [
        ("(GreaterThan (ValueOf x key) (Number 1))", "(FloatValue 2)"),
        ("(GreaterThan (ValueOf x key) (Number 1))", "(OpenclFloatValue 2)"),
        ("(Equal (ValueOf x key) key)", "key"),
    ] {
        let script = format!(
            r#"(define x (Variable "x")) (define key (Item "k")) (List (Item "a"))
            (cog-execute! (Query (And (List x) {test}) (Set x))) (cog-execute! (Meet (Set x)))
            (cog-set-value! (Item "a") key {value}) (cog-execute! (Meet (Set x)))"#
        );
        let ran = Folder::with(&[]).feed(&["run", "-", "--count", "--fixpoint"], &script);
        assert_eq!(ran.out, "0\n0\n1\n", "{test} {value}: {ran:?}");
    }
}

#[test]
fn a_closed_pipe_ends_an_endless_answer() {
    let data: String = (0..5000).map(|n| format!("(List (Number {n}))")).collect();
    let product = r#"(cog-execute! (Meet (And
        (List (Variable "a")) (List (Variable "b")) (List (Variable "c")))))"#;
    let folder = Folder::with(&[("a.scm", &data), ("q.scm", product)]);
    let mut child = folder.command(&["run", "a.scm", "q.scm"]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 1000]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[test]
fn a_dump_reads_back_from_each_kind_of_archive() {
    let folder = Folder::with(&[("t.scm", TREES)]);
    let plain = folder.print(&["dump", "t.scm"]);
    for (name, magic) in [("t.bz2", &b"BZh"[..]), ("t.xz", b"\xfd7zXZ"), ("t.zst", b"\x28\xb5\x2f")]
    {
        folder.print(&["dump", "t.scm", "--out", name]);
        assert!(std::fs::read(folder.0.path().join(name)).unwrap().starts_with(magic));
        assert_eq!(folder.print(&["dump", name]), plain);
    }
}

#[test]
fn every_command_can_derive_and_read_literally() {
    let text = r#"(State (Item "k") (Item "a")) (State (Item "k") (Item "b")) (List (Item "a"))
        (cog-execute! (Query (Set (Variable "$x")) (Member (Variable "$x"))))
        (cog-execute! (Query (List (Variable "$x")) (Set (Variable "$x"))))"#;
    let folder = Folder::with(&[("t.scm", text)]);
    let derived = "(MemberLink (ItemNode \"a\"))\n";
    assert!(!folder.print(&["dump", "t.scm"]).contains(derived));
    assert!(folder.print(&["dump", "t.scm", "--fixpoint"]).contains(derived));
    assert!(
        folder
            .print(&["incoming", "t.scm", "--fixpoint", "--atom", "(Item \"a\")"])
            .contains(derived)
    );
    assert!(folder.print(&["stats", "t.scm", "--fixpoint"]).contains("MemberLink 1\n"));
    assert!(folder.print(&["stats", "t.scm"]).contains("StateLink 1\n"));
    assert!(folder.print(&["stats", "t.scm", "--literal"]).contains("StateLink 2\n"));
}

#[test]
fn csv_escapes_can_be_undone_and_an_unknown_type_is_a_warning() {
    let text = r#"(List (Item "-ve")) (List (Item "'-ve")) (List (Number -2))
        (cog-execute! (Meet (List (Variable "x"))))"#;
    let unknown = r#"(cog-execute! (Meet (Pollinates (Variable "x"))))"#;
    let folder = Folder::with(&[("t.scm", text), ("u.scm", unknown)]);
    assert_eq!(folder.print(&["run", "t.scm", "--format", "csv"]), "x\n'-ve\n''-ve\n-2\n");
    let ran = folder.run(&["run", "u.scm"]);
    assert!(ran.status == Some(0) && ran.out.is_empty() && ran.err.lines().count() == 1, "{ran:?}");
    assert!(ran.err.contains("PollinatesLink"));
}

#[test]
fn groups_print_with_their_counts_from_the_largest() {
    let data = r#"(Member (Gene "a") (Concept "rare")) (Member (Gene "a") (Concept "common"))
        (Member (Gene "b") (Concept "common"))
        (cog-execute! (Meet (Member (Variable "$gene") (Variable "$term"))))"#;
    let folder = Folder::with(&[("a.scm", data)]);
    let print = |more: &[&str]| {
        folder.print(&[&["run", "a.scm", "--format", "csv", "--group-by"], more].concat())
    };
    assert_eq!(print(&["$term"]), "$term,count\ncommon,2\nrare,1\n");
    assert_eq!(print(&["$gene", "--top", "1"]), "$gene,count\na,2\n");
    assert_eq!(print(&["$term,$gene"]).lines().count(), 4);
    let ran = folder.run(&["run", "a.scm", "--group-by", "$paper"]);
    assert!(ran.out.is_empty() && ran.err.contains("$paper"), "{ran:?}");
}
