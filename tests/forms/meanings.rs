//! Where an atom means more than its text: variables, scopes, `State`s and executable values.

use atomlane::Result;
use atomlane_conformance::{Case, Fixture, assert_error, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |_| true => a_stored_clause_does_not_match_itself, scopes_that_differ_in_bound_names_are_one,
        scopes_match_under_renaming, rewrites_respect_scopes, a_state_replaces_the_last,
        a_bare_rule_is_stored_and_not_run, an_identity_binds_a_constant_that_is_not_stored,
        rewrites_set_their_values, near_misses_are_errors, calls_are_not_matched_as_data;
    |info| info.f64 => a_bit_is_a_clause, value_of_executes_what_it_finds, the_zeros_are_equal;
};

fn a_stored_clause_does_not_match_itself(t: &Fixture) -> Result<()> {
    let data = "(define clause (Member $x :box)) (Member :nail :box) (Member $other :box)
        (Member (List $x) :box) (List :nail) (Set :nail $y)";
    Session::new(t, data)?.check(&[
        ("(Meet clause)", "$other, (ListLink $x), :nail"),
        ("(Meet (Member $z :box))", "$other, $x, (ListLink $x), :nail"),
        ("(Meet (And (List $w) (Absent (Set $w $y))))", "($x $y), (:nail $y)"),
    ])
}

fn scopes_that_differ_in_bound_names_are_one(t: &Fixture) -> Result<()> {
    let data = "(Member (Lambda $a (List $a :k)) :box) (Member (Lambda $b (List $b :k)) :box)
        (Member (Lambda $a (List $a $free)) :bag) (Member (Lambda $a (List $a $other)) :bag)
        (Member (Lambda (VariableList $a $b) (List $a $b)) :tin)
        (Member (Lambda (VariableList $b $a) (List $a $b)) :tin)
        (cog-set-value! (Lambda $c (List $c :k)) @kg (FloatValue 2))";
    let mut session = Session::new(t, data)?;
    session.check(&[
        ("(Meet (Member $x :box))", "(LambdaLink $a (ListLink $a :k))"),
        ("(ValueOf (Lambda $d (List $d :k)) @kg)", "(FloatValue 2)"),
    ])?;
    for holder in [":bag", ":tin"] {
        let rows = session.execute(&format!("(Meet (Member $x {holder}))"))?;
        assert_eq!(rows.matches("LambdaLink").count(), 2, "{rows}");
    }
    Ok(())
}

fn scopes_match_under_renaming(t: &Fixture) -> Result<()> {
    let data = "(Member (Lambda $a (List $a :k)) :box) (Member (Lambda $a (List :k $a)) :bag)";
    Session::new(t, data)?.check(&[
        ("(Meet (Member (Lambda $q (List $q :k)) $x))", ":box"),
        ("(Meet (Member (Lambda $q (List $q $y)) $x))", "(:k :box)"),
        ("(Meet $x (Member (Lambda $x (List :k $x)) $x))", ":bag"),
        ("(Meet (Lambda (TypedVariable $x (Type 'Concept)) (Member (Lambda $q (List $q :k)) $x)))", ":box"),
    ])
}

fn rewrites_respect_scopes(t: &Fixture) -> Result<()> {
    Session::new(t, "(Member :nail :box)")?.check(&[
        (
            "(Query $x (Member $x :box) (Lambda $y (List $x $y)))",
            "(LambdaLink $y (ListLink :nail $y))",
        ),
        (
            "(Query $x (Member $x :box) (Lambda $z (List $x $z)))",
            "(LambdaLink $y (ListLink :nail $y))",
        ),
        ("(Query $x (Member $x :box) (Lambda $x (Set $x)))", "(LambdaLink $x (SetLink $x))"),
    ])
}

fn a_state_replaces_the_last(t: &Fixture) -> Result<()> {
    let data =
        "(List (State :door :shut)) (State :door :open) (State :door $any) (Member :ajar :next)";
    let mut session = Session::new(t, data)?;
    session.check(&[
        ("(Meet (State :door $x))", ":open"),
        ("(Meet (List $x))", ""),
        ("(Query (Member $x :next) (State :door $x))", "(StateLink :door :ajar)"),
        ("(Meet (State :door $x))", ":ajar"),
    ])?;
    session.run("(State :door :shut)")?;
    session.check(&[("(Meet (State :door $x))", ":shut")])
}

fn a_bare_rule_is_stored_and_not_run(t: &Fixture) -> Result<()> {
    Session::new(t, "(Member :nail :box) (Query (Member $y :box) (Set $y))")?.check(&[
        (
            "(Meet (TypedVariable $x (Type 'QueryLink)) (Present $x))",
            "(QueryLink (MemberLink $y :box) (SetLink $y))",
        ),
        ("(Meet (TypedVariable $x (Type 'Concept)) (Set $x))", ""),
    ])
}

fn an_identity_binds_a_constant_that_is_not_stored(t: &Fixture) -> Result<()> {
    Session::new(t, "(List :a)")?
        .check(&[("(Query (And (List $x) (Identical $y :new)) (Set $x $y))", "(SetLink :a :new)")])
}

fn rewrites_set_their_values(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(List :a) (List :b)")?;
    session.execute("(Query (List $x) (Set (Member $x :box (stv 0.9 0.8)) (stv 1 0.5)))")?;
    session.check(&[
        ("(ValueOf (Member :b :box) @*-TruthValueKey-*)", "(FloatValue 0.9 0.8)"),
        ("(ValueOf (Set (Member :a :box)) @*-TruthValueKey-*)", "(FloatValue 1 0.5)"),
    ])
}

fn near_misses_are_errors(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(Inheritance :oak :tree) (Shades :oak :fern)")?;
    session.check_refused(&[
        ("(Meet (Inheritence $x :tree))", "did you mean InheritanceLink"),
        ("(Meet (Shadse $x :fern))", "did you mean ShadesLink"),
        ("(Meet (TypedVariable $x (Type 'Concpet)) (Shades $x :fern))", "did you mean ConceptNode"),
        ("(Query $x (Shades $x :fern) (List $X))", "differs from $x only in letter case"),
    ])?;
    assert_eq!(session.script.take_warnings(), [""; 0]);
    session.check(&[("(Meet (Pollinates $x :oak))", "")])?;
    let warnings = session.script.take_warnings();
    assert!(matches!(&warnings[..], [only] if only.contains("PollinatesLink")), "{warnings:?}");
    Ok(())
}

fn calls_are_not_matched_as_data(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(List :a)")?;
    session.check(&[
        ("(Meet $x (Evaluation (Present (List $y)) (List $x)))", ":a"),
        ("(Meet $x (And (List $x) (Not (Evaluation (Present (List $y)) $x))))", ""),
    ])?;
    session.check_refused(&[
        (r#"(Name "n")"#, "NameNode"),
        (r#"(DefinedProcedure "p")"#, "DefinedProcedureNode"),
        ("(Meet (And (List $x) (Plus $x)))", "PlusLink as a clause"),
    ])
}

fn a_bit_is_a_clause(t: &Fixture) -> Result<()> {
    let data = "(List :on) (List :off) (List :unset) (Set :odd)
        (cog-set-value! :on @lit (BoolValue 1 0)) (cog-set-value! :off @lit (BoolValue 0 1))
        (cog-set-value! :odd @lit (FloatValue 1))";
    let mut session = Session::new(t, data)?;
    session.check(&[
        ("(Meet (And (List $x) (BoolValueOf $x @lit)))", ":on"),
        ("(Meet (And (List $x) (Not (BoolValueOf $x @lit))))", ":off"),
        ("(Meet (And (List $x) (Or (Identical $x :off) (BoolValueOf $x @lit))))", ":off, :on"),
    ])?;
    assert_error(session.execute("(Meet (And (Set $x) (BoolValueOf $x @lit)))"), &["FloatValue"]);
    Ok(())
}

fn value_of_executes_what_it_finds(t: &Fixture) -> Result<()> {
    let data = "(List :a) (List :b) (cog-set-value! :a @kg (FloatValue 1))
        (cog-set-value! :b @kg (Plus (FloatValueOf :a @kg) (Number 10)))";
    let mut session = Session::new(t, data)?;
    session.check(&[
        ("(ValueOf :b @kg)", "(FloatValue 11)"),
        ("(LiteralValueOf :b @kg)", r#"(PlusLink (FloatValueOfLink :a @kg) (NumberNode "10"))"#),
        ("(Meet (And (List $x) (GreaterThan (ValueOf $x @kg) (Number 5))))", ":b"),
    ])?;
    session.run("(cog-set-value! :a @kg (FloatValue 2))")?;
    session.check(&[("(ValueOf :b @kg)", "(FloatValue 12)")])
}

fn the_zeros_are_equal(t: &Fixture) -> Result<()> {
    let both = r#"(NumberNode "-0"), (NumberNode "0")"#;
    Session::new(t, "(List (Number 0)) (List (Number -0.0))")?.check(&[
        ("(Equal (Number 0) (Number -0.0))", "(BoolValue 1)"),
        ("(Identical (Number 0) (Number -0.0))", "(BoolValue 0)"),
        ("(Meet (And (List $x) (Equal $x (Number 0))))", both),
        ("(Meet (And (List $x) (Equal (Plus $x (Number 0)) (Number -0.0))))", both),
        ("(Meet (And (List $x) (Not (Equal $x (Number -0.0)))))", ""),
        ("(Meet (And (List $x) (Identical $x (Number 0))))", r#"(NumberNode "0")"#),
    ])
}
