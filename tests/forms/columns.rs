//! `Filter`, `Rule` and `FloatColumn`.

use atomlane::{Atom, AtomType, Batch, Device, Language, Result};
use atomlane_conformance::{Case, Fixture, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |info| info.f64 => bodies_give_and_store_a_number_for_each_row, patterns_pick_and_unpack_rows,
        columns_keep_the_order_of_the_rows, other_bodies_go_row_by_row, misuse_is_named,
        a_variables_name_does_not_change_a_result, a_round_trip_stays_on_the_device;
    |info| info.f64 && info.takes(Language::OpenClC) => a_column_is_a_job_argument;
};

const BOXES: &str = "
    (Member :a :box (alist (cons @n (FloatValue 2)))) (Member :b :box (alist (cons @n (FloatValue 8))))
    (Member :c :bag (alist (cons @n (FloatValue 6)))) (cog-set-value! :box @size (FloatValue 4))
    (define members (Query (Member $x $y) (Member $x $y)))
    (define pairs (Meet (Member $x $y)))
    (define counts (FloatColumn (Filter (Rule $x $x (FloatValueOf $x @n)) members)))";

fn filter(rule: &str, rows: &str) -> String {
    format!("(Filter (Rule {rule}) {rows})")
}

fn total(rule: &str, rows: &str) -> String {
    format!("(Accumulate (FloatColumn {}))", filter(rule, rows))
}

fn bodies_give_and_store_a_number_for_each_row(t: &Fixture) -> Result<()> {
    let share = "(SetValue (List $x) @share (Divide (FloatValueOf $x @n) (Accumulate counts)))";
    Session::new(t, BOXES)?.check(&[
        (
            &filter("$m (ValueOf $m @n)", "members"),
            "(FloatValue 2), (FloatValue 6), (FloatValue 8)",
        ),
        (
            &total("$m (Max (ValueOf $m @n) (Number 5))", "(ValueOf members members)"),
            "(FloatValue 19)",
        ),
        (&total("$m (FloatValue 1)", "(cog-execute! members)"), "(FloatValue 3)"),
        (&total(&format!("$x $x {share}"), "members"), "(FloatValue 1)"),
        ("(ValueOf (List (Member :b :box)) @share)", "(FloatValue 0.5)"),
        (&total("$m (SetValue $m @n (Minus (ValueOf $m @n)))", "members"), "(FloatValue -16)"),
        ("(ValueOf (Member :a :box) @n)", "(FloatValue -2)"),
        (
            &format!("(FloatColumn {})", filter("$m (ValueOf $m @n)", "(Meet (Set $x))")),
            "(FloatValue)",
        ),
        ("(FloatColumn (Number 1) (Plus (Number 1) (Number 1)))", "(FloatValue 1 2)"),
    ])
}

fn patterns_pick_and_unpack_rows(t: &Fixture) -> Result<()> {
    let density = "(Divide (ValueOf (Member $a $b) @n) (ValueOf $b @size))";
    let sets =
        "(Set :box :b) (Set :a :box) (Set :a :b) (define sets (Query (Set $x $y) (Set $x $y)))";
    Session::new(t, &format!("{BOXES} {sets}"))?.check(&[
        (&total("(Member $a :box) (ValueOf (Member $a :box) @n)", "members"), "(FloatValue 10)"),
        (&total("(Set $a :box) (ValueOf (Member $a :box) @n)", "sets"), "(FloatValue 10)"),
        (&total("(Set $a $b) (FloatValue 1)", "sets"), "(FloatValue 3)"),
        (
            &total("(TypedVariable $m (Type 'Member)) $m (ValueOf $m @n)", "members"),
            "(FloatValue 16)",
        ),
        (&total("(TypedVariable $m (Type 'List)) $m (ValueOf $m @n)", "members"), "(FloatValue 0)"),
        (
            &total(
                &format!("(LinkSignature (Type 'LinkValue) $a $b) {density}"),
                "(Meet (And (Member $x $y) (Identical $y :box)))",
            ),
            "(FloatValue 2.5)",
        ),
        (&filter("(LinkSignature (Type 'LinkValue) $a :bag) $a", "pairs"), ":c"),
        (&filter("(LinkSignature (Type 'LinkValue) $a $a) $a", "pairs"), ""),
    ])
}

fn columns_keep_the_order_of_the_rows(t: &Fixture) -> Result<()> {
    let link = |n: u32| {
        format!("(List (Number {}) (Number {n}) (alist (cons @n (FloatValue {n}))))", n * 7 % 5)
    };
    let mut session = Session::new(t, &(0..20).map(link).collect::<String>())?;
    let column = |rule: &str, rows: &str| format!("(FloatColumn {})", filter(rule, rows));
    let pair = "(LinkSignature (Type 'LinkValue) $a $b)";
    let by_value = column(&format!("{pair} (ValueOf (List $a $b) @n)"), "(Meet (List $x $y))");
    let by_name = session.execute(&column(&format!("{pair} $b"), "(Meet (List $x $y))"))?;
    let links = "(Query (List $x $y) (List $x $y))";
    let whole = session.execute(&column("$m (ValueOf $m @n)", links))?;
    session.check(&[
        (&by_value, &by_name),
        (&column("(List $a $b) (ValueOf (List $a $b) @n)", links), &whole),
    ])
}

fn other_bodies_go_row_by_row(t: &Fixture) -> Result<()> {
    let vectors =
        "(cog-set-value! :a @v (FloatValue 1 2)) (cog-set-value! :b @v (OpenclFloatValue 3 4 5))
        (cog-set-value! :bag @size (FloatValue 0))";
    let boxed = "(Meet (Member $x :box))";
    let unbound = "(Meet (And (Member $x :bag) (Absent (Set $x $y))))";
    let add_up = "(SetValue $y @size (Plus (ValueOf $y @size) (ValueOf (Member $x $y) @n)))";
    let mut session = Session::new(t, &format!("{BOXES} {vectors}"))?;
    session.execute(&filter(&format!("(Member $x $y) {add_up}"), "members"))?;
    session.check(&[
        ("(ValueOf :box @size)", "(FloatValue 14)"),
        (&filter("$x (Times (Number 2) (ValueOf $x @v))", boxed), "(FloatValue 2 4), (FloatValue 6 8 10)"),
        (&total("$x (Accumulate (ValueOf $x @v))", boxed), "(FloatValue 15)"),
        (&total("$x (FloatValueOf $x @none (FloatValue 3))", boxed), "(FloatValue 6)"),
        (&filter("$y (Accumulate (FloatColumn (Filter (Rule $x (FloatValue 1)) (Meet $x (Member $x $y)))))", "(Meet (Member :a $y))"), "(FloatValue 2)"),
        (&total("$x (SetValue $x @v (FloatValue 9))", boxed), "(FloatValue 18)"),
        ("(ValueOf :b @v)", "(FloatValue 9)"),
        (&total("(List $a $b) (SetValue (List $a $b) @v (FloatValue 7))", unbound), "(FloatValue 7)"),
        ("(ValueOf (List :c $y) @v)", "(FloatValue 7)"),
    ])
}

fn a_variables_name_does_not_change_a_result(t: &Fixture) -> Result<()> {
    let data = "(List :a) (List :b) (define all (Meet $x (List $x)))
        (cog-set-value! :a @n (FloatValue 1)) (cog-set-value! :b @n (FloatValue 1))";
    let sum = total("$x $x (ValueOf $x @n)", "all");
    ["$x", "$y"].into_iter().try_for_each(|name| {
        let rule = format!("{name} {name} (SetValue {name} @n {sum})");
        Session::new(t, data)?.check(&[(&filter(&rule, "all"), "(FloatValue 2), (FloatValue 3)")])
    })
}

fn misuse_is_named(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, &format!("{BOXES} (cog-set-value! :c @v (FloatValue 1 2))"))?;
    session.check_refused(&[
        (
            &filter("(Member $x $y) (SetValue $x @copy (ValueOf $y @size))", "members"),
            "\"bag\") has no value",
        ),
        (&total("$x (ValueOf $x @v)", "(Meet (Member $x :bag))"), "a row has 2"),
        (&filter("$x $x", "pairs"), "LinkSignature"),
        (&filter("$x $x", ":a"), "rows of a query"),
        ("(Filter :a members)", "Rule"),
    ])?;
    session.check(&[("(ValueOf :a @copy)", "#f")])
}

const ROWS: u32 = 50_000;

/// Each of `ROWS` concepts is in a list and has an `@n` of 2. `counts` is their column.
fn large(t: &Fixture) -> Result<(Session<'_>, Device)> {
    let counts = filter("(List $x) (FloatValueOf $x @n)", "(Query (List $x) (List $x))");
    let session = Session::alone(t, &format!("(define counts (FloatColumn {counts}))"))?;
    let (table, mut batch) = (session.script.table(), Batch::new());
    let device = table.device().clone();
    (0..ROWS).try_for_each(|row| batch.node(AtomType::CONCEPT, &row.to_string()).map(drop))?;
    let nodes = device.upload(table.add_batch(&batch)?.as_slice())?;
    table.add_links(AtomType::LIST, &[&nodes])?;
    table.scatter(
        &Atom::node(AtomType::PREDICATE, "n")?,
        &nodes,
        &device.upload(&vec![2.0; nodes.len()])?,
    )?;
    Ok((session, device))
}

fn a_round_trip_stays_on_the_device(t: &Fixture) -> Result<()> {
    let (mut session, device) = large(t)?;
    let body = "$x (SetValue $x @scaled (Times (FloatValueOf $x @n) (Accumulate counts)))";
    device.set_profiling(true);
    let stored = total(body, "(Meet (List $x))");
    session.check(&[
        (&stored, "(FloatValue 10000000000)"),
        ("(ValueOf :777 @scaled)", "(FloatValue 200000)"),
    ])?;
    // Only the sizes of columns cross, where one column of ids would be 200,000 bytes.
    let profile = device.take_profile()?;
    assert!(profile.downloaded + profile.uploaded < 2000, "{profile}");
    Ok(())
}

fn a_column_is_a_job_argument(t: &Fixture) -> Result<()> {
    t.file(
        "k.cl",
        "kernel void grow(global float* out, global double* in) {
            in[get_global_id(0)] += 1; out[get_global_id(0)] += in[get_global_id(0)]; }",
    );
    let (mut session, device) = large(t)?;
    session.run(&format!(
        r#"(define node (OpenclNode "k.cl")) (cog-set-value! node @*-open-* (Type 'FloatValue))
        (cog-set-value! :v @out (OpenclFloatValue {}))
        (define column (ValueOf :v @column))
        (define job (Section (Item "grow") (ConnectorSeq (ValueOf :v @out) column)))
        (cog-execute! (SetValue :v @column counts))
        (cog-set-value! node @*-write-* job)"#,
        "0 ".repeat(ROWS as usize)
    ))?;
    device.set_profiling(true);
    session.run(
        r#"(cog-set-value! node @*-write-* job)
        (cog-set-value! node @*-write-* (Section (Item "grow") (ConnectorSeq column column)))"#,
    )?;
    session.check(&[
        ("(Accumulate (ValueOf :v @out))", "(FloatValue 300000)"),
        ("(Accumulate column)", "(FloatValue 100000)"),
    ])?;
    session.script.finish()?;
    let profile = device.take_profile()?;
    assert!(
        profile.kernels.iter().any(|kernel| kernel.name == "grow" && kernel.count == 2),
        "{profile}"
    );
    assert!(profile.downloaded + profile.uploaded < 100, "{profile}");
    Ok(())
}
