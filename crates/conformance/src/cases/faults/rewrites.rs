//! Functions and rewrites, in each of the ways that a script runs them.

use std::cell::RefCell;
use std::collections::BTreeSet;

use atomlane_atomese::Input;
use atomlane_core::{Device, Result};
use atomlane_script::Script;

use super::Faulty;
use crate::suite::F64;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    F64 => a_failed_function_can_be_called_again,
        a_failed_choice_of_rewrites_can_be_tried_again,
        a_failed_setting_of_values_can_be_tried_again, a_failed_rewrite_by_rows_can_be_tried_again;
};

const STOCK: &str = r#"(Edge (Concept "pears") (Number 4)) (Edge (Concept "plums") (Number 6))
    (Define (DefinedSchema "twice") (Lambda (Variable "$v") (Times (Variable "$v") (Number 2))))"#;

fn run(script: &RefCell<Script>, text: &str) -> Result<String> {
    let mut out = Vec::new();
    script.borrow_mut().run(Input::reader("s.scm", text.as_bytes()), &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

/// A form may take several steps, and those before a failure stay. So this asks only that a second
/// try ends as a clean run does.
fn sweep_rewrite(t: &Fixture, rewrite: &str) -> Result<()> {
    let form = format!("(cog-execute! (Query (VariableList $f $n) (Edge $f $n) {rewrite}))");
    let form = form.replace("$f", r#"(Variable "$f")"#).replace("$n", r#"(Variable "$n")"#);
    let stocked = |device: &Device| {
        let script = RefCell::new(Script::new(&t.registry, &device.atom_table()?));
        run(&script, STOCK).map(|_| script)
    };
    let run_and_dump = |script: &RefCell<Script>| {
        let (printed, mut atoms) = (run(script, &form)?, script.borrow().table().load_all()?);
        atoms.sort_by(|a, b| a.atom.cmp(&b.atom));
        Ok((BTreeSet::from_iter(printed.lines().map(str::to_owned)), atoms))
    };
    Faulty::new(t)?.sweep(stocked, run_and_dump, |_| Ok(()))
}

fn a_failed_function_can_be_called_again(t: &Fixture) -> Result<()> {
    sweep_rewrite(t, r#"(ExecutionOutput (DefinedSchema "twice") $n)"#)
}

fn a_failed_choice_of_rewrites_can_be_tried_again(t: &Fixture) -> Result<()> {
    sweep_rewrite(t, "(Cond (GreaterThan $n (Number 5)) (List $f) (Set $f))")
}

fn a_failed_setting_of_values_can_be_tried_again(t: &Fixture) -> Result<()> {
    sweep_rewrite(t, r#"(SetValue $f (Predicate "more") (Plus $n (Number 1)))"#)
}

fn a_failed_rewrite_by_rows_can_be_tried_again(t: &Fixture) -> Result<()> {
    sweep_rewrite(t, "(Cond (Present $f) (List $n $f))")
}
