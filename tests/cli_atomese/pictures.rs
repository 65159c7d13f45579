//! DOT, traces, and results in a file.

use crate::folder::Folder;

const GRAPH: &str = r#"
    (Member (Concept "a\"]\\N &lt;") (Concept "b"))
    (List (Concept "b") (Concept "b") (Concept "c"))
    (cog-execute! (Meet (Member (Variable "$x") (Variable "$set"))))"#;

#[test]
fn names_stay_text_in_dot() {
    let folder = Folder::with(&[("g.scm", GRAPH)]);
    let start = r#"digraph {
  0 [label="a\"]\\N &amp;lt;", shape=ellipse, tooltip="ConceptNode"]
  1 [label="b", shape=ellipse, tooltip="ConceptNode"]
"#;
    folder.print(&["run", "g.scm", "--out", "rows.dot"]);
    assert_eq!(folder.read("rows.dot"), format!("{start}  0 -> 1 [label=\"set\"]\n}}\n"));
    let rest = r#"  2 [label="List", shape=box, tooltip="ListLink"]
  3 [label="c", shape=ellipse, tooltip="ConceptNode"]
  0 -> 1 [label="Member"]
  2 -> 1 [label="1"]
  2 -> 1 [label="2"]
  2 -> 3 [label="3"]
}
"#;
    let links =
        folder.print(&["incoming", "g.scm", "--format", "dot", "--atom", "(Concept \"b\")"]);
    assert_eq!(links, [start, rest].concat());
}

#[test]
fn a_run_that_fails_keeps_the_old_file() {
    let folder = Folder::with(&[("g.scm", GRAPH), ("rows.csv", "kept")]);
    folder.assert_fails(&["run", "g.scm", "missing.scm", "--out", "rows.csv"], 1, "missing.scm");
    assert_eq!(folder.read("rows.csv"), "kept");
    folder.print(&["run", "g.scm", "--out", "rows.csv"]);
    assert_eq!(folder.read("rows.csv"), folder.print(&["run", "g.scm", "--format", "csv"]));
}

#[test]
fn a_trace_has_the_steps_and_the_kernels() {
    let folder =
        Folder::with(&[("g.scm", GRAPH), ("k.cl", "kernel void one(global int *x) { *x = 1; }")]);
    for (args, names) in [
        (&["run", "g.scm"][..], &["load", "execute"][..]),
        (&["launch", "k.cl", "one", "zeros:1"], &["one"]),
    ] {
        assert_eq!(folder.run(&[&["--profile=t.json"], args].concat()).status, Some(0));
        let trace: serde_json::Value = serde_json::from_str(&folder.read("t.json")).unwrap();
        let spans =
            trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
        assert_eq!(Vec::from_iter(spans.map(|span| span["name"].as_str().unwrap())), names);
    }
}
