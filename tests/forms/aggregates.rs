//! Sizes, elements, increments and sums, on their own, in rewrites and in comparisons.

use atomlane::Result;
use atomlane_conformance::{Case, Fixture, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |info| info.f64 => elements_are_counted_and_picked, rewrites_are_executed, increments_add_up,
        comparisons_read_parts_of_values, truth_values_have_their_parts,
        vectors_and_totals_stay_on_the_device;
};

const SALES: &str = "(define sold (Edge $shop $item)) (define both (VariableList $shop $item))
    (cog-set-value! (Edge :mill :flour) @kg (FloatValue 4))
    (cog-set-value! (Edge :mill :bran) @kg (FloatValue 1))
    (cog-set-value! (Edge :farm :flour) @kg (FloatValue 4))
    (cog-set-value! :mill @days (FloatValue 3 8)) (cog-set-value! :farm @days (FloatValue 9 2 5))";

fn elements_are_counted_and_picked(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, SALES)?;
    session.check(&[
        ("(SizeOf (Meet both sold))", "(FloatValue 3)"),
        ("(SizeOf (Set :a :b))", "(FloatValue 2)"),
        ("(SizeOf (ValueOf :farm @days))", "(FloatValue 3)"),
        ("(SizeOf (IncomingOf :flour))", "(FloatValue 2)"),
        ("(IncomingOf :bran (Type 'EdgeLink))", "((EdgeLink :mill :bran))"),
        ("(SizeOf (IncomingOf :bran (Type 'ListLink)))", "(FloatValue 0)"),
        ("(ElementOf (Number 2 0) (ValueOf :farm @days))", "(FloatValue 5 9)"),
        ("(ElementOf (Number 0) (Edge :a :b))", ":a"),
        ("(Decimate (Number 0 2 1) (List :a :b))", "(ListLink :b)"),
    ])?;
    session.check_refused(&[
        ("(ElementOf (Number 2) (List :a :b))", "no element 2"),
        ("(ElementOf (Number 0.5) (Number 1 2))", "no element 0.5"),
        ("(Decimate (Number 1) :a)", "no elements"),
    ])
}

fn rewrites_are_executed(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, &format!("{SALES} (List (Number 2)) (List (Number 5))"))?;
    let doubled = "(Query both sold (Times (Number 2) (FloatValueOf sold @kg)))";
    session.check(&[
        (doubled, "(FloatValue 2), (FloatValue 8)"),
        (&format!("(Accumulate {doubled})"), "(FloatValue 10)"),
        ("(Accumulate (Query both sold (ValueOf $shop @days)))", "(FloatValue 12 10 5)"),
        (
            "(Query both sold $shop (SizeOf (Meet $item sold)))",
            "(:farm (FloatValue 1)), (:mill (FloatValue 2))",
        ),
        ("(Plus (Meet (List $n)))", "(NumberNode \"7\")"),
        ("(Query (List $n) (Plus $n (Number 1)))", "(NumberNode \"3\"), (NumberNode \"6\")"),
        (
            "(Query both sold (SetValue sold @left (FloatValueOf $item @stock (Number 7))))",
            "(FloatValue 7)",
        ),
        ("(ValueOf (Edge :mill :bran) @left)", "(FloatValue 7)"),
    ])?;
    session.check_refused(&[("(Accumulate (Meet (List $n)))", "Plus adds Numbers")])
}

fn increments_add_up(t: &Fixture) -> Result<()> {
    let add = "(Query both sold (IncrementValue $item @total (FloatValueOf sold @kg)))";
    let mut session = Session::new(t, &format!("{SALES} (define done (cog-execute! {add}))"))?;
    session.check(&[
        ("(ValueOf :flour @total)", "(FloatValue 8)"),
        (add, "(FloatValue 12), (FloatValue 16), (FloatValue 2)"),
        ("(IncrementValue :bran @total (Number 1 5))", "(FloatValue 3 5)"),
        (add, "(FloatValue 20), (FloatValue 24), (FloatValue 4 5)"),
        ("(SizeOf (Query both sold (IncrementValue :all @rows (Number 1))))", "(FloatValue 3)"),
        ("(ValueOf :all @rows)", "(FloatValue 3)"),
    ])?;
    session.check(&[("(SizeOf done)", "(FloatValue 3)")])
}

fn comparisons_read_parts_of_values(t: &Fixture) -> Result<()> {
    let data = format!("{SALES} (Member :a :bag) (Member (List) :bag) (Member (List :a :b) :bag)");
    Session::new(t, &data)?.check(&[
        ("(Meet (And (Member $x :bag) (Equal (SizeOf $x) (Number 1))))", ":a"),
        ("(Meet (And (Member $x :bag) (LessThan (Number 1) (SizeOf $x))))", "(ListLink :a :b)"),
        ("(Meet (And (Edge $x :flour) (Equal (SizeOf (ValueOf $x @days)) (Number 3))))", ":farm"),
        ("(Meet (And (Edge $x :flour) (GreaterThan (ElementOf (Number 1) (ValueOf $x @days)) (Number 5))))", ":mill"),
    ])
}

fn truth_values_have_their_parts(t: &Fixture) -> Result<()> {
    let data = "(Member :a :bag (stv 0.25 0.5)) (Member :b :bag)";
    Session::new(t, data)?.check(&[
        ("(StrengthOf (Member :a :bag))", "(FloatValue 0.25)"),
        ("(CountOf (Member :a :bag))", "(FloatValue 800)"),
        ("(Query (Member $x :bag) (ConfidenceOf (Member $x :bag)))", "(FloatValue 0), (FloatValue 0.5)"),
        ("(Meet (And (Member $x :bag) (GreaterThan (StrengthOf (Member $x :bag)) (Number 0.5))))", ":b"),
    ])
}

/// Each body is run for all rows at once, and again behind a test that needs the host.
fn vectors_and_totals_stay_on_the_device(t: &Fixture) -> Result<()> {
    let data = |rows: usize| {
        let row = |at: usize| {
            let (link, vector) = (
                format!("(Edge :n{at} :g{})", at % 7),
                format!("(FloatValue {} 2 -{})", at % 5, at % 3),
            );
            format!(
                "(Edge :n{at} :g{} (stv 0.{} 0.5)) (cog-set-value! {link} @v {vector})",
                at % 7,
                at % 9
            )
        };
        format!(
            "{} (Edge :bare :g0) (cog-set-value! (Edge :bare :g0) @v (FloatValue 1 1 1))",
            Vec::from_iter((0..rows).map(row)).join(" ")
        )
    };
    let [mut by_row, mut in_bulk] = [Session::new(t, &data(30))?, Session::new(t, &data(30))?];
    let mut large = Session::alone(t, &data(5000))?;
    let device = large.script.table().device().clone();
    large.execute("(SizeOf (Meet (And (Edge $x $g) (GreaterThan (ValueOf (Edge $x $g) @v) (StrengthOf $x)))))")?;
    device.set_profiling(true);
    let (v, rows) = ("(FloatValueOf (Edge $x $g) @v)", "(Meet (Edge $x $g))");
    let filter = |body: &str| format!("(Filter (Rule (List $x $g) {body}) {rows})");
    for body in [
        format!("(Divide {v} (Accumulate (Times {v} {v} (FloatValue 1 2 3))))"),
        format!(
            "(SetValue $x @w (Plus {v} (FloatValueOf $g @none (FloatValue 7 8 9)) (Number 1)))"
        ),
        format!("(IncrementValue $g @total {v})"),
        format!("(IncrementValue $g @total (Times {v} (ElementOf (Number 2) {v})))"),
        format!("(IncrementValue :all @n (Plus (SizeOf $x) (SizeOf {v})))"),
        "(Plus (StrengthOf (Edge $x $g)) (CountOf (Edge $x $g)))".to_owned(),
    ] {
        let wanted = by_row.execute(&filter(&format!("(Cond (Present $x) {body})")))?;
        assert_eq!(in_bulk.execute(&filter(&body))?, wanted, "of {body}");
        large.execute(&format!("(SizeOf {})", filter(&body)))?;
        let profile = device.take_profile()?;
        assert!(profile.downloaded < 5000, "of {body}: {profile}");
    }
    for test in [
        format!("(ElementOf (Number 2) {v})"),
        "(ConfidenceOf (Edge $x $g))".to_owned(),
        "(SizeOf $x)".to_owned(),
    ] {
        large.execute(&format!(
            "(SizeOf (Meet (And (Edge $x $g) (GreaterThan {test} (Number 0)))))"
        ))?;
        let profile = device.take_profile()?;
        assert!(profile.downloaded < 5000, "of {test}: {profile}");
    }
    // These lengths differ, so each row is padded on its own.
    in_bulk.check(&[(
        &format!(
            "(SizeOf (ElementOf (Number 0) {}))",
            filter(&format!("(Plus {v} (FloatValue 1 1 1 1))"))
        ),
        "(FloatValue 4)",
    )])
}
