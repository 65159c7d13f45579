//! Input at a limit is read, and input past it is refused, on a test thread's small stack.

use std::io::{self, Read};

use atomlane_atomese::{Input, parse_value};
use atomlane_core::limits::{MAX_DEPTH, MAX_NAME_BYTES};

use super::{assert_refused, run, script, stored};

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), inner.to_owned(), close.repeat(depth)].concat()
}

#[test]
fn the_deepest_atoms_and_values_are_read_and_printed() {
    let atom = nested("(ListLink ", "(ItemNode \"a\")", ")", MAX_DEPTH);
    assert_eq!(stored(&atom), format!("{atom}\n"));
    let mut script = script();
    let inner = &atom["(ListLink ".len()..atom.len() - 1];
    let printed = run(&mut script, format!("(define x {inner}) (cog-execute! x)")).unwrap();
    assert_eq!(printed, format!("{inner}\n"));
    let value = nested("(LinkValue ", "(FloatValue)", ")", MAX_DEPTH);
    assert_eq!(atomlane_atomese::Atomese(&parse_value(&value).unwrap()).to_string(), value);
}

#[test]
fn deeper_nesting_is_refused() {
    assert_refused(nested("(List ", "(Item \"a\")", ")", MAX_DEPTH + 1), "f:1:6007:", "depth");
    let alist = "(Item \"a\" (alist (cons (Item \"k\") ";
    for open in ["(List ", "(LinkValue ", "(cog-execute! ", "(Meet ", "(List (LinkValue ", alist] {
        assert_refused(open.repeat(100_000), "f:1:", "depth");
        assert_refused(format!("(define x {}", open.repeat(100_000)), "f:1:", "depth");
    }
    let chain = "(define x (List x))".repeat(MAX_DEPTH);
    assert_refused(format!("(define x (Item \"a\")) {chain}\n(List x)"), "f:2:", "depth");
}

#[test]
fn comments_nest_without_limit() {
    assert_eq!(stored(nested("#;", "", " a", 100_000)), "");
    assert_eq!(stored(nested("#;(", "", ")", 100_000)), "");
    assert_eq!(stored(nested("#|", " ", "|#", 100_000)), "");
}

#[test]
fn definitions_that_double_are_refused_and_not_expanded() {
    let text = format!("(define x (Item \"a\")) {}", "(define x (List x x))".repeat(60));
    assert_refused(text, "f:1:", "size");
    let text = format!("(define x (Item \"a\")) {}", "(define x (List x x))".repeat(24));
    assert_refused(format!("{text}\n(List x x x x)"), "f:2:", "size");
}

#[test]
fn a_value_that_finds_itself_is_refused() {
    let text = r#"(define get (ValueOf (Item "a") (Item "k")))
        (cog-set-value! (Item "a") (Item "k") get)
        (cog-set-value! (OpenclNode "k.cl") (Predicate "*-open-*") get)"#;
    assert_refused(text, "f:3:", "depth");
}

#[test]
fn long_names_and_endless_forms_are_refused() {
    assert_refused(format!("(Item \"{}\")", "n".repeat(MAX_NAME_BYTES + 1)), "f:1:1:", "name");
    let endless = Input::reader("f", "\n(Item \"".as_bytes().chain(io::repeat(b'n')));
    let message = script().read(endless).unwrap_err().to_string();
    assert!(message.starts_with("f:2:1:") && message.contains("limit"), "{message}");
}
