//! Values that are written inside forms, such as `stv`: where they land, and where they must not.

use atomlane::Result;
use atomlane::atomese::dump;
use atomlane_conformance::{Case, Fixture, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |_| true => a_pattern_stores_nothing, a_value_lands_on_what_is_made, a_branch_that_is_not_taken_stores_nothing,
        named_rules_keep_their_own_values, a_constant_gets_its_value_before_it_is_read,
        a_node_in_a_pattern_may_have_values, a_form_that_is_stored_after_all_keeps_its_values;
};

const TRUTH: &str = "@*-TruthValueKey-*";

impl Session<'_> {
    pub fn truth(&mut self, atom: &str) -> Result<String> {
        self.run(&format!("(cog-value {atom} {TRUTH})"))
    }
}

fn a_pattern_stores_nothing(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(Edge :a :b (stv 0.2 0.2))")?;
    let atoms = session.script.table().len();
    session.check(&[
        ("(Satisfaction (Edge :e :f (stv 1 1)))", "(BoolValue 0)"),
        ("(Present (Edge :e :f (stv 1 1)))", "(BoolValue 0)"),
        ("(Not (Absent (Edge :e :f (stv 1 1))))", "(BoolValue 0)"),
        ("(SizeOf (Meet (And (Edge :a :b (stv 1 1)) (Edge $x $y (stv 1 1)))))", "(FloatValue 1)"),
    ])?;
    assert_eq!(session.truth("(Edge :a :b)")?, "(FloatValue 0.2 0.2)");
    assert_eq!(session.script.table().len(), atoms);
    Ok(())
}

fn a_value_lands_on_what_is_made(t: &Fixture) -> Result<()> {
    const MADE: &str = "(Ordered $x :z (stv 0.4 0.5))";
    let in_rule = |rewrite: &str| format!("(cog-execute! (Query (Edge $x $y) {rewrite}))");
    for script in [
        format!("(cog-execute! (SizeOf (Query (Edge $x $y) {MADE})))"),
        format!("(Trigger (Query (Edge $x $y) {MADE}))"),
        format!("(cog-execute! (Put (Lambda $x {MADE}) :a))"),
        format!("(cog-execute! (Filter (Rule $x $x {MADE}) (Meet (Edge $x :b))))"),
        "(cog-execute! (Put $x (Ordered $x (DontExec :z) (stv 0.4 0.5)) :a))".to_owned(),
        "(Ordered :a :z) (cog-execute! (Put $x (List (Variable \"$x\" (stv 0.4 0.5))) (Ordered :a :z)))".to_owned(),
        in_rule("(Quote (Ordered (Unquote $x) :z (stv 0.4 0.5)))"),
        in_rule(&format!("(Cond (Equal $y :b) {MADE} (Ordered $x :z (stv 1 1)))")),
        in_rule(&format!("(Put (Lambda $v (List $v {MADE})) $y)")),
        in_rule(&format!("(LinkSignature (Type 'ListLink) $y {MADE})")),
        in_rule("(LinkSignature (Type 'OrderedLink) $x :z (stv 0.4 0.5))"),
    ] {
        let mut session = Session::new(t, "(Edge :a :b)")?;
        session.run(&script)?;
        assert_eq!(session.truth("(Ordered :a :z)")?, "(FloatValue 0.4 0.5)", "of {script}");
        assert_eq!(session.execute("(Meet (Ordered $p $q))")?, "(:a :z)", "of {script}");
    }
    Ok(())
}

fn a_branch_that_is_not_taken_stores_nothing(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "")?;
    session
        .check(&[("(Cond (False) (Edge :a :b (stv 1 1)) (Concept \"no\" (stv 0.5 1)))", ":no")])?;
    assert_eq!(session.truth(":no")?, "(FloatValue 0.5 1)");
    assert_eq!(session.script.table().len(), 1);
    Ok(())
}

fn named_rules_keep_their_own_values(t: &Fixture) -> Result<()> {
    let rule = |from: &str, value: &str| format!("(Query ({from} $x $y) (Ordered $x $y {value}))");
    let (low, high, plain) =
        (rule("Edge", "(stv 0.2 1)"), rule("List", "(stv 0.7 1)"), rule("Member", ""));
    let mut first = Session::new(
        t,
        &format!(
            "(Edge :a :b) (List :c :d) (Member :e :f) (Define (DefinedProcedure \"low\") {low})
         (Pipe (Name \"high\") {high}) (Pipe (Name \"plain\") {plain})
         (Define (DefinedSchema \"make\") (Lambda $x (Ordered $x $x (stv 0.9 1))))"
        ),
    )?;
    let mut text = Vec::new();
    dump(first.script.table(), &mut text)?;
    let mut reread = Session::new(t, "")?;
    reread
        .script
        .run(atomlane::atomese::Input::text(str::from_utf8(&text).unwrap()), std::io::sink())?;
    for session in [&mut first, &mut reread] {
        for (form, atom, truth) in [
            ("(DefinedProcedure \"low\")", "(Ordered :a :b)", "(FloatValue 0.2 1)"),
            ("(Name \"high\")", "(Ordered :c :d)", "(FloatValue 0.7 1)"),
            ("(Name \"plain\")", "(Ordered :e :f)", "#f"),
            (
                "(ExecutionOutput (DefinedSchema \"make\") :a)",
                "(Ordered :a :a)",
                "(FloatValue 0.9 1)",
            ),
        ] {
            session.execute(form)?;
            assert_eq!(session.truth(atom)?, truth, "of {form}");
        }
    }
    first.run(&format!("(Pipe (Name \"high\") {})", rule("List", "(stv 0.8 1)")))?;
    first.execute("(Name \"high\")")?;
    assert_eq!(first.truth("(Ordered :c :d)")?, "(FloatValue 0.8 1)");
    Ok(())
}

fn a_constant_gets_its_value_before_it_is_read(t: &Fixture) -> Result<()> {
    let read = |name: &str| format!("(StrengthOf (Concept \"{name}\" (stv 0.5 1)))");
    Session::new(t, "")?.check(&[
        (&read("a"), "(FloatValue 0.5)"),
        (&format!("(Plus (Trigger {}) (Number 0))", read("b")), "(FloatValue 0.5)"),
        (&format!("(Put $x (Times $x {}) (Number 1))", read("c")), "(FloatValue 0.5)"),
        (&format!("(Cond (GreaterThan {} (Number 0.6)) :high :low)", read("d")), ":low"),
    ])
}

fn a_node_in_a_pattern_may_have_values(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(define b (Concept \"b\" (stv 0.2 1))) (Edge :a b)")?;
    session.check(&[
        ("(Meet (Edge $x b))", ":a"),
        ("(Meet (Edge $x (Concept \"b\" (stv 1 1))))", ":a"),
    ])?;
    assert_eq!(session.truth(":b")?, "(FloatValue 0.2 1)");
    Ok(())
}

fn a_form_that_is_stored_after_all_keeps_its_values(t: &Fixture) -> Result<()> {
    const VALUED: &str = "(Concept \"k\" (stv 0.5 1))";
    for script in [
        format!("(define r (Rule (List $x) (Member $x {VALUED}))) (Member r :rules)"),
        format!("(define c (Cond (False) {VALUED})) (List c)"),
        format!("(define p (Put $x {VALUED} :a)) (define all (List p))"),
        format!("(cog-set-value! (Lambda $x (List $x {VALUED})) @w (FloatValue 1))"),
        format!("(cog-set-value! (Lambda $x (List $x {VALUED})) @w (cog-execute! (Number 1)))"),
    ] {
        assert_eq!(Session::new(t, &script)?.truth(":k")?, "(FloatValue 0.5 1)", "of {script}");
    }
    Ok(())
}
