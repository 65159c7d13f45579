//! No type that OpenCog acts on is taken for data, in any position.

use atomlane_atomese::Atomese;
use atomlane_core::AtomType;

use super::{run, script};

/// The executable and evaluatable types that OpenCog itself leaves as they are.
const INERT: &[&str] = &["RuleLink"];
/// These are matched as data, and can also be asked for their truth.
const STATEMENTS: &[&str] = &["MemberLink", "SubsetLink", "EvaluationLink"];

fn acts(known: AtomType) -> bool {
    let kinds = ["ExecutableLink", "EvaluatableLink", "DefinedProcedureNode", "NameNode"];
    kinds.iter().any(|kind| known.is_a(kind)) && !INERT.contains(&known.name())
}

/// An atom of a type, with `last` as a link's last child.
fn example(known: AtomType, last: &str) -> String {
    let first = match known.name() {
        "DefineLink" => r#"(DefinedSchema "d")"#,
        "PipeLink" => r#"(Name "n")"#,
        _ => r#"(Concept "a")"#,
    };
    match known {
        AtomType::NUMBER => "(Number 1)".to_owned(),
        _ if known.is_link() => format!("({known} {first} {last})"),
        _ if known.is_a("TypeNode") => format!("({known} \"ConceptNode\")"),
        _ => format!("({known} \"n\")"),
    }
}

#[test]
fn every_type_is_data_or_acts_or_is_refused_by_name() {
    const B: &str = r#"(Concept "b")"#;
    let types = Vec::from_iter(AtomType::all().into_iter().filter(|known| known.is_built_in()));
    assert!(types.len() > 150 && types.iter().filter(|known| acts(**known)).count() > 80);
    for known in types {
        let (closed, open) = (example(known, B), example(known, r#"(Variable "$x")"#));
        let outcome = |text: String| {
            let printed = run(&mut script(), &text).map_err(|error| error.to_string());
            if let Err(message) = &printed {
                let is_named = message.contains(known.name().trim_end_matches("Link"));
                assert!(is_named || !message.contains("not supported"), "{text}: {message}");
            }
            printed
        };
        // These act as they are written.
        if known.is_a("DeleteLink") || known.is_a("TriggerLink") {
            let held = outcome(format!("(List {closed})"));
            assert!(held.is_err(), "a link holds a {known}");
            continue;
        }
        assert!(outcome(closed.clone()).is_ok(), "storing a {known}");
        let itself = Ok(format!("{}\n", Atomese(&script().parse_atom(&closed).unwrap())));
        let executed = outcome(format!("(cog-execute! {closed})"));
        let found = outcome(format!(
            "(Member {closed} {B}) (cog-execute! (Meet (Member (Variable \"$y\") {B})))"
        ));
        let is_frame_tag = known.name() == "AtomSpace" && found.is_err();
        assert!(
            found == itself || known == AtomType::MEMBER || is_frame_tag,
            "a variable binds a {known}: {found:?}"
        );
        if acts(known) {
            assert_ne!(executed, itself, "executing a {known}");
        } else {
            assert!(executed == itself || executed.is_err(), "executing a {known}");
        }
        if !known.is_link() {
            continue;
        }
        // As data it would find `b` alone. A connective finds more, and anything else no row.
        let matched = outcome(format!("{closed} (cog-execute! (Meet (Variable \"$x\") {open}))"));
        let rewritten =
            outcome(format!("(Set {B}) (cog-execute! (Query (Set (Variable \"$x\")) {open}))"));
        let as_data = Ok("(ConceptNode \"b\")\n".to_owned());
        if acts(known) && !STATEMENTS.contains(&known.name()) {
            assert_ne!(matched, as_data, "a {known} as a clause");
            assert!(rewritten != itself || !known.is_a("ExecutableLink"), "a {known} as a rewrite");
        } else {
            assert!(matched == as_data || matched.is_err(), "a {known} as a clause: {matched:?}");
            // A scope with no declaration binds the variable itself.
            let made = if known.is_a("ScopeLink") { &open } else { &closed };
            let made = Ok(format!("{}\n", Atomese(&script().parse_atom(made).unwrap())));
            assert!(rewritten == made || rewritten.is_err(), "a {known} as a rewrite");
        }
    }
}
