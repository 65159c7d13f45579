//! Runs Atomese's queries, arithmetic and columns with the table on each device.

mod aggregates;
mod arithmetic;
mod columns;
mod functions;
mod meanings;
mod patterns;
mod queries;
mod rules;
mod values;

use atomlane::atomese::{Input, Script};
use atomlane::{Registry, Result};
use atomlane_conformance::{Fixture, Suite, assert_error};

struct Session<'a> {
    script: Script,
    fixture: &'a Fixture,
}

/// Spells out `$x`, `*x`, `@key` and `:name` as a variable, a glob, a predicate and a concept.
fn expand(text: &str) -> String {
    let word = |word: &str| {
        let (name, closing) = word.split_at(word.trim_end_matches(')').len());
        match name.split_at_checked(1) {
            Some(("$", _)) => format!("(Variable \"{name}\"){closing}"),
            Some(("*", glob)) => format!("(Glob \"{glob}\"){closing}"),
            Some(("@", key)) => format!("(Predicate \"{key}\"){closing}"),
            Some((":", name)) => format!("(Concept \"{name}\"){closing}"),
            _ => word.to_owned(),
        }
    };
    text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}

/// The opposite of [`expand`], for what is printed.
fn abridge(line: &str) -> String {
    let mut line = line.to_owned();
    for (start, mark) in
        [("(ConceptNode \"", ":"), ("(VariableNode \"", ""), ("(PredicateNode \"", "@")]
    {
        while let Some((before, rest)) = line.split_once(start) {
            let (name, after) = rest.split_once("\")").unwrap();
            line = format!("{before}{mark}{name}{after}");
        }
    }
    line.replace("(LinkValue ", "(")
}

impl<'a> Session<'a> {
    fn new(fixture: &'a Fixture, data: &str) -> Result<Self> {
        Self::in_registry(fixture, fixture.registry.clone(), data)
    }

    /// With a device of its own, whose profile shows no other case's work.
    fn alone(fixture: &'a Fixture, data: &str) -> Result<Self> {
        Self::in_registry(fixture, atomlane::new_registry()?, data)
    }

    fn in_registry(fixture: &'a Fixture, mut registry: Registry, data: &str) -> Result<Self> {
        registry.set_default_device(&fixture.device.to_string());
        let mut session =
            Self { script: Script::new(&registry, &registry.best()?.atom_table()?), fixture };
        assert_eq!(session.run(data)?, "");
        Ok(session)
    }

    fn input(&self, text: &str) -> Result<Input<'static>> {
        Input::file(self.fixture.file("s.scm", expand(text)))
    }

    /// The lines that it prints, sorted, with commas between.
    fn run(&mut self, text: &str) -> Result<String> {
        let (input, mut out) = (self.input(text)?, Vec::new());
        // SAFETY: each of these kernels touches only the elements of its own work-item.
        unsafe { self.script.run_trusted(input, &mut out) }?;
        let mut lines: Vec<_> = String::from_utf8(out).unwrap().lines().map(abridge).collect();
        lines.sort();
        Ok(lines.join(", "))
    }

    fn execute(&mut self, form: &str) -> Result<String> {
        self.run(&format!("(cog-execute! {form})"))
    }

    fn check(&mut self, forms_and_results: &[(&str, &str)]) -> Result<()> {
        for (form, wanted) in forms_and_results {
            assert_eq!(self.execute(form)?, *wanted, "of {form}");
        }
        Ok(())
    }

    fn check_refused(&mut self, forms_and_causes: &[(&str, &str)]) -> Result<()> {
        for (form, cause) in forms_and_causes {
            assert_error(self.execute(form), &["s.scm:1:1", cause]);
        }
        Ok(())
    }
}

fn main() -> Result<std::process::ExitCode> {
    let registry = atomlane::new_registry()?;
    let cases = [
        queries::CASES,
        meanings::CASES,
        patterns::CASES,
        functions::CASES,
        rules::CASES,
        values::CASES,
        aggregates::CASES,
        arithmetic::CASES,
        columns::CASES,
    ];
    let schemes: Vec<_> = registry.schemes().collect();
    Ok(Suite::of(registry.clone(), &cases.concat()).run(&schemes))
}
