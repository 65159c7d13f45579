//! Rules that stay in force in a script.

use atomlane::Result;
use atomlane_conformance::{Case, Fixture, assert_error, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |_| true => negation_waits_for_recursion_in_any_order, a_cycle_through_negation_names_its_rules,
        a_guard_against_the_head_is_no_cycle, types_keep_relations_apart,
        a_later_fact_withdraws_what_rested_on_its_absence, the_greatest_value_stays_in_any_order,
        a_later_fact_withdraws_values_too, a_value_that_a_filter_wrote_outlives_a_withdrawal,
        a_later_row_sets_its_value_once, a_value_that_was_written_again_stays, a_greater_value_withdraws_what_read_the_lesser,
        a_rule_reads_the_truth_of_what_no_rule_sets, a_guarded_value_lasts_as_long_as_its_atom;
};

const MAP: &str = "(Member :a :place) (Member :b :place) (Member :c :place) (Member :d :place)
    (Member :a :reached) (Inheritance :a :b) (Inheritance :b :c)";
const REACH: &str = "(Query (And (Member $x :reached) (Inheritance $x $y)) (Member $y :reached))";
const MISS: &str =
    "(Query (And (Member $x :place) (Absent (Member $x :reached))) (Member $x :missed))";

impl Session<'_> {
    /// Puts some rules in force, a line each, and runs all to their fixpoint.
    fn settle(&mut self, rules: &[&str]) -> Result<()> {
        let forms = rules.iter().map(|rule| crate::expand(&format!("(cog-execute! {rule})")));
        let path = self.fixture.file("s.scm", Vec::from_iter(forms).join("\n"));
        self.script.read(atomlane::atomese::Input::file(path)?)?;
        while let Some(form) = self.script.next_form()? {
            assert!(self.script.keep_rule(&form));
        }
        self.script.settle().map(drop)
    }
}

fn negation_waits_for_recursion_in_any_order(t: &Fixture) -> Result<()> {
    for rules in [[REACH, MISS], [MISS, REACH]] {
        let mut session = Session::new(t, MAP)?;
        session.settle(&rules)?;
        session.check(&[
            ("(Meet (Member $x :reached))", ":a, :b, :c"),
            ("(Meet (Member $x :missed))", ":d"),
        ])?;
    }
    Ok(())
}

fn a_cycle_through_negation_names_its_rules(t: &Fixture) -> Result<()> {
    let back = "(Query (Member $x :missed) (List (Member $x :reached)))";
    let mut session = Session::new(t, MAP)?;
    let atoms = session.script.table().len();
    assert_error(
        session.settle(&[MISS, back]),
        &["cycle through negation", "s.scm:1:1", "s.scm:2:1"],
    );
    assert_eq!(session.script.table().len(), atoms);
    Ok(())
}

fn a_guard_against_the_head_is_no_cycle(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, MAP)?;
    session.settle(&["(Query
        (And (Member $x :reached) (Inheritance $x $y) (Absent (Member $y :reached)))
        (Member $y :reached))"])?;
    session.check(&[("(Meet (Member $x :reached))", ":a, :b, :c")])
}

fn types_keep_relations_apart(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(List :a @p) (List :b @q) (Set @q)")?;
    session.settle(&["(Query
        (VariableList (TypedVariable $x (Type 'Concept)) (TypedVariable $p (Type 'Predicate)))
        (And (List $x $p) (Absent (Set $p))) (Set $x))"])?;
    session.check(&[("(Meet (Set $x))", ":a, @q")])
}

fn a_later_fact_withdraws_what_rested_on_its_absence(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, &format!("{MAP} (Member :e :place) (Member :f :place)"))?;
    session.settle(&[REACH, MISS])?;
    session.check(&[("(Meet (Member $x :missed))", ":d, :e, :f")])?;
    session.run("(Inheritance :c :d) (Inheritance :d :e) (Member :e :missed)")?;
    session.settle(&[])?;
    // What the script itself has written stays.
    session.check(&[("(Meet (Member $x :missed))", ":e, :f")])
}

fn the_greatest_value_stays_in_any_order(t: &Fixture) -> Result<()> {
    let low = "(Query (List $x) (Set $x (stv 0.2 1)))";
    let high = "(Query (List $x) (Set $x (stv 0.7 1)))";
    for rules in [[low, high], [high, low]] {
        let mut session = Session::new(t, "(List :a)")?;
        session.settle(&rules)?;
        session.check(&[("(ValueOf (Set :a) @*-TruthValueKey-*)", "(FloatValue 0.7 1)")])?;
    }
    Ok(())
}

fn a_later_fact_withdraws_values_too(t: &Fixture) -> Result<()> {
    let unless = "(Query (And (List $x) (Absent (Member $x :bad))) (Set $x (stv 0.9 1)))";
    let weak = "(Query (Member $x :weak) (Set $x (stv 0.2 1)))";
    let strong = "(Query (And (Set $x) (GreaterThan (FloatValueOf (Set $x) @*-TruthValueKey-*) (Number 0.5))) (Ordered $x))";
    let data =
        "(List :a) (List :b) (List :c) (List :d) (List :e) (Member :a :weak) (Member :d :weak)
        (Set :b (stv 0.4 1)) (Set :c) (Set :e)";
    let mut session = Session::new(t, data)?;
    session.settle(&[unless, weak, strong])?;
    session.check(&[("(Meet (Ordered $x))", ":a, :b, :c, :d, :e")])?;
    session.run(
        "(Set :e (stv 0.3 1)) (Member :a :bad) (Member :b :bad) (Member :c :bad) (Member :e :bad)",
    )?;
    session.settle(&[])?;
    for (atom, truth) in [(":a", "0.2"), (":b", "0.4"), (":d", "0.9"), (":e", "0.3")] {
        assert_eq!(session.truth(&format!("(Set {atom})"))?, format!("(FloatValue {truth} 1)"));
    }
    assert_eq!(session.truth("(Set :c)")?, "#f");
    session.check(&[("(Meet (Ordered $x))", ":d")])
}

fn a_value_that_a_filter_wrote_outlives_a_withdrawal(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(List :a) (List :b)")?;
    session.settle(&["(Query (And (List $x) (Absent (Member $x :bad))) (Set $x (alist (cons @k (FloatValue 1)))))"])?;
    session.execute("(Filter (Rule $x $x (SetValue (Set $x) @k (Plus (FloatValueOf (Set $x) @k) (Number 5)))) (Meet (Set $x)))")?;
    session.run("(Member :a :bad)")?;
    session.settle(&[])?;
    session.check(&[("(ValueOf (Set :b) @k)", "(FloatValue 6)")])
}

fn a_later_row_sets_its_value_once(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(Set :a) (Edge :b :one)")?;
    session.settle(&["(Query (Edge $x $y) (Set $x (stv 0.7 1)))"])?;
    session.run("(Set :b (stv 0.1 1)) (Edge :a :one) (Edge :b :two)")?;
    session.settle(&["(Query (Edge $x :one) (Set $x (stv 0.2 1)))"])?;
    assert_eq!(session.truth("(Set :a)")?, "(FloatValue 0.7 1)");
    assert_eq!(session.truth("(Set :b)")?, "(FloatValue 0.1 1)");
    Ok(())
}

fn a_rule_reads_the_truth_of_what_no_rule_sets(t: &Fixture) -> Result<()> {
    let rule = |made: &str| {
        format!(
            "(Query (And (List $x) (GreaterThan (StrengthOf (List $x)) (Number 0.5))) ({made} $x (stv 0.8 1)))"
        )
    };
    let mut session = Session::new(t, "(List :a (stv 0.9 1)) (List :b (stv 0.1 1))")?;
    session.settle(&[&rule("Set")])?;
    session.check(&[("(Meet (Set $x))", ":a")])?;
    assert_error(session.settle(&[&rule("List")]), &["FloatValueOf"]);
    Ok(())
}

fn a_value_that_was_written_again_stays(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(List :a) (List :b)")?;
    session.settle(&["(Query (And (List $x) (Absent (Member $x :bad))) (Set $x (stv 0.2 1)))"])?;
    for change in ["(Set :a (stv 0.2 1)) (Member :a :bad)", "(Member :b :bad)"] {
        session.run(change)?;
        session.settle(&[])?;
        assert_eq!(session.truth("(Set :a)")?, "(FloatValue 0.2 1)");
    }
    Ok(())
}

fn a_greater_value_withdraws_what_read_the_lesser(t: &Fixture) -> Result<()> {
    let weak = "(Query (And (Set $x) (LessThan (FloatValueOf (Set $x) @*-TruthValueKey-*) (Number 0.5))) (Ordered $x))";
    let mut session = Session::new(t, "(List :a) (List :b)")?;
    session.settle(&[
        "(Query (List $x) (Set $x (stv 0.2 1)))",
        "(Query (Member $x :sure) (Set $x (stv 0.9 1)))",
        weak,
    ])?;
    session.check(&[("(Meet (Ordered $x))", ":a, :b")])?;
    session.run("(Member :a :sure)")?;
    session.settle(&[])?;
    session.check(&[("(Meet (Ordered $x))", ":b")])
}

fn a_guarded_value_lasts_as_long_as_its_atom(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(List :a) (List :b) (List :c)")?;
    session.settle(&[
        "(Query (And (List $x) (Absent (Member $x :bad)) (Absent (Set $x))) (Set $x (stv 0.2 1)))",
    ])?;
    session.run("(Edge (Set :a) :seen) (Member :b :bad)")?;
    session.settle(&[])?;
    session.check(&[("(Meet (Set $x))", ":a, :c")])?;
    for kept in ["(Set :a)", "(Set :c)"] {
        assert_eq!(session.truth(kept)?, "(FloatValue 0.2 1)");
    }
    Ok(())
}
