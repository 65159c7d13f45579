//! Running Atomese text, and what its forms give.

use atomlane::Result;
use atomlane::atomese::{Answer, Input, Output, Reply, Script};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::atoms::{AtomArg, from_value};
use crate::calls::invalid;

pub enum Outcome {
    Rows(Box<Answer>),
    Reply(Reply),
}

pub fn run(
    script: &mut Script,
    input: Input,
    fixpoint: bool,
    trusted: bool,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    let ran = script.for_each_form(input, |script, form| {
        if fixpoint && script.keep_rule(&form) {
            return Ok(());
        }
        script.settle()?;
        let output = match trusted {
            // SAFETY: the caller vouches for the script's kernels.
            true => unsafe { script.execute_trusted(&form) },
            false => script.execute(&form),
        };
        match output? {
            Output::Rows(answer) => outcomes.push(Outcome::Rows(answer.into())),
            Output::Replies(replies) | Output::Values(replies) => {
                outcomes.extend(replies.into_iter().map(Outcome::Reply))
            }
        }
        Ok(())
    });
    // What came before a failure stays, so the rules in force must catch up with it.
    let settled = script.settle();
    if settled.is_err() {
        // The new rules are dropped now, and what was withdrawn for them can be derived again.
        _ = script.settle();
    }
    ran.and(settled).and_then(|_| script.finish()).map(|()| outcomes)
}

/// The form that executes a query, or that seeks all of some patterns.
pub fn executed(script: &Script, patterns: &[AtomArg]) -> Result<String> {
    let texts = Vec::from_iter(patterns.iter().map(AtomArg::atomese));
    let is_query = |own: &atomlane::Atom| {
        ["MeetLink", "GetLink", "QueryLink", "BindLink"].contains(&own.atom_type().name())
    };
    Ok(match &texts[..] {
        [] => return Err(invalid("a query needs a pattern")),
        [only] => match script.parse_atom(only) {
            Ok(query) if is_query(&query) => format!("(cog-execute! {only}\n)"),
            Ok(_) => format!("(cog-execute! (Meet {only}\n))"),
            Err(_) if only.contains("cog-execute!") => only.clone(),
            Err(error) => return Err(error),
        },
        all => format!("(cog-execute! (Meet (And {}\n)))", all.join("\n")),
    })
}

pub fn reply(py: Python, own: Reply) -> PyResult<Py<PyAny>> {
    match own {
        Reply::Value(value) => from_value(py, value),
        Reply::DeviceVector(numbers) => numbers.into_py_any(py),
        Reply::Job { args: all, .. } | Reply::List(all) => {
            all.into_iter().map(|own| reply(py, own)).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
        }
        Reply::Missing => Ok(py.None()),
        other => other.to_string().into_py_any(py),
    }
}
