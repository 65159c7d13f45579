//! `Meet` and `Query`.

use atomlane::Result;
use atomlane::atomese::parse_query;
use atomlane_conformance::{Case, Fixture, assert_error, cases};

use crate::{Session, expand};

pub const CASES: &[Case] = cases! {
    |_| true => declarations_and_types, a_slip_in_a_type_is_named, connectives, unordered_links_and_products,
        rules_store_distinct_rewrites, what_is_unsupported_is_named, text_gives_a_query;
    |info| info.f64 => comparisons, equal_compares_any_values, equal_evaluates_and_identical_does_not;
};

const PLANTS: &str = "
    (Inheritance :oak :tree) (Inheritance :pine :tree) (Inheritance :elm :tree)
    (Inheritance :tree :plant) (Inheritance :fern :plant) (Member :pine :evergreen)";

fn declarations_and_types(t: &Fixture) -> Result<()> {
    let data = r#"(Member :nail :box) (Member @sharp :box) (Member (Item "glue") :box)
        (Member (List :nut) :box) (Member (Gene "g") :box) (Member $y :bag) (List :a :a)"#;
    let of_type = |types: &str| format!("(Meet (TypedVariable $x {types}) (Member $x :box))");
    Session::new(t, data)?.check(&[
        (&of_type("(Type 'PredicateNode)"), "@sharp"),
        (&of_type("(Type 'Gene)"), r#"(GeneNode "g")"#),
        (&of_type("(Type 'NeverSeenNode)"), ""),
        (&of_type("(Type 'FloatValue)"), ""),
        (&of_type("(TypeInh 'PredicateNode)"), r#"(ItemNode "glue"), @sharp"#),
        (&of_type("(TypeInh 'Link)"), "(ListLink :nut)"),
        (&of_type("(TypeChoice (Type 'Concept) (Type 'List))"), "(ListLink :nut), :nail"),
        ("(Get (Member (TypedVariable $x (Type 'Concept)) :box))", ":nail"),
        ("(Meet (Member (List $z) $a))", "(:nut :box)"),
        ("(Meet (VariableList $a $z) (Member (List $z) $a))", "(:box :nut)"),
        ("(Meet $x (Member $y $x))", ":bag"),
        ("(Meet (List $x $y))", "(:a :a)"),
        (
            "(Meet (TypedVariable $x (Type 'ListLink)) (Present $x))",
            "(ListLink :a :a), (ListLink :nut)",
        ),
    ])
}

fn a_slip_in_a_type_is_named(t: &Fixture) -> Result<()> {
    let of_type = |types: &str| format!("(Meet (TypedVariable $x {types}) (List $x))");
    let mut session = Session::new(t, "(List (Binds :a))")?;
    session.check_refused(&[
        (&of_type("(Type 'Binds)"), "for BindsLink"),
        (&of_type("(Type 'Conceptnode)"), "for ConceptNode"),
        (&of_type("(Type 'concept)"), "for ConceptNode"),
        (&of_type("(TypeInh 'LIST)"), "for ListLink"),
        (&of_type(r#"(Type "two words")"#), "not a type's name"),
    ])?;
    session.check(&[(&of_type("(Type 'BindsLink)"), "(BindsLink :a)")])
}

fn connectives(t: &Fixture) -> Result<()> {
    Session::new(t, PLANTS)?.check(&[
        ("(Meet (And (Inheritance $x :tree) (Absent (Member $x :evergreen))))", ":elm, :oak"),
        (
            "(Meet (And (Inheritance $x :tree) (Not (Present (Member $x :evergreen)))))",
            ":elm, :oak",
        ),
        ("(Meet (And (Inheritance $x :plant) (Absent (Inheritance $y $x))))", "(:fern $y)"),
        ("(Meet (Present (Inheritance $x :tree) (Member $x :evergreen)))", ":pine"),
        ("(Meet (Or (Inheritance $x :tree) (Member $x :evergreen)))", ":elm, :oak, :pine"),
        ("(Meet (Choice (Inheritance $x :plant) (Member $x :evergreen)))", ":fern, :pine, :tree"),
        ("(Meet (Inheritance (Choice :oak :fern) $x))", ":plant, :tree"),
        ("(Meet (And (Inheritance $x :plant) (Not (Identical $x :fern))))", ":tree"),
        ("(Meet (And (Inheritance $x :plant) (Inheritance :oak :tree)))", ":fern, :tree"),
        ("(Meet (And (Inheritance $x :plant) (Inheritance :oak :fern)))", ""),
    ])
}

fn unordered_links_and_products(t: &Fixture) -> Result<()> {
    Session::new(t, "(Set :a :b) (List :c) (List :d) (And :e :f)")?.check(&[
        ("(Meet (Set $x $y))", "(:a :b), (:b :a)"),
        ("(Meet (And (Set :a $x) (List $y)))", "(:b :c), (:b :d)"),
        ("(Meet (Present (And :e $x)))", ":f"),
    ])
}

fn rules_store_distinct_rewrites(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, PLANTS)?;
    session.check(&[
        ("(Query (Inheritance $x $y) (List $y))", "(ListLink :plant), (ListLink :tree)"),
        ("(Meet (List $x))", ":plant, :tree"),
        ("(Bind $x (Member $x :evergreen) $x (Set $x $y))", "(:pine (SetLink :pine $y))"),
        ("(Query (Member $x $y) (Member $y $x))", "(MemberLink :evergreen :pine)"),
        ("(Meet (TypedVariable $x (Type 'MeetLink)) (Present $x))", ""),
    ])?;
    session.run("(cog-set-value! :a @rows (cog-execute! (Meet (Inheritance :oak $x))))")?;
    session.check(&[("(ValueOf :a @rows)", "(:tree)")])
}

fn comparisons(t: &Fixture) -> Result<()> {
    let values =
        "(cog-set-value! :oak @kg (FloatValue 900 1)) (cog-set-value! :pine @kg (Number 400))
        (cog-set-value! :scale @most (OpenclFloatValue 500)) (List (Number 4)) (List (Number 6))";
    let trees = |test: &str| format!("(Meet (And (Inheritance $x :tree) {test}))");
    Session::new(t, &format!("{PLANTS} {values}"))?.check(&[
        (&trees("(GreaterThan (FloatValueOf $x @kg) (Number 400 1000))"), ":oak"),
        (&trees("(LessThan (ValueOf $x @kg) (FloatValueOf :scale @most))"), ":pine"),
        (&trees("(Not (GreaterThan (FloatValueOf $x @kg) (FloatValue 500)))"), ":pine"),
        (
            &trees(
                "(GreaterThan (Min (Times (Number 2) (ValueOf $x @kg)) (Number 900)) (Number 850))",
            ),
            ":oak",
        ),
        (&trees("(LessThan (ValueOf $x @kg) (Accumulate (Number 300 300)))"), ":pine"),
        (&trees("(LessThan (ValueOf $x @kg) (ValueOf :scale @none))"), ""),
        (
            &trees("(Or (Member $x :evergreen) (GreaterThan (ValueOf $x @kg) (Number 500)))"),
            ":oak, :pine",
        ),
        (&trees("(GreaterThan (Number 1) (Plus (Number 1) (Number 1)))"), ""),
        (
            "(Meet (And (List $x) (List $y) (LessThan $x $y)))",
            r#"((NumberNode "4") (NumberNode "6"))"#,
        ),
        ("(GreaterThan (Number 2 0) (Number 1 5))", "(BoolValue 1)"),
    ])
}

fn equal_evaluates_and_identical_does_not(t: &Fixture) -> Result<()> {
    let data = "(List (Number 4)) (List (Number 5)) (List (Plus (Number 2) (Number 3))) (List :a)
        (cog-set-value! :a @kg (FloatValue 7)) (cog-set-value! :b @friend :a)";
    let listed = |test: &str| format!("(Meet (And (List $x) {test}))");
    Session::new(t, data)?.check(&[
        (&listed("(Equal $x (Plus (Number 2) (Number 3)))"), r#"(NumberNode "5")"#),
        (
            &listed("(Identical $x (Plus (Number 2) (Number 3)))"),
            r#"(PlusLink (NumberNode "2") (NumberNode "3"))"#,
        ),
        (&listed("(Equal (Plus $x (Number 1)) (Number 5))"), r#"(NumberNode "4")"#),
        (&listed("(Equal (FloatValueOf $x @kg) (Number 7))"), ":a"),
        (&listed("(Equal $x (ValueOf :b @friend))"), ":a"),
        ("(Equal (Number 5) (Plus (Number 2) (Number 3)))", "(BoolValue 1)"),
        ("(Identical (Number 5) (Plus (Number 2) (Number 3)))", "(BoolValue 0)"),
    ])
}

fn equal_compares_any_values(t: &Fixture) -> Result<()> {
    let values = "(cog-set-value! :oak @leaf :broad) (cog-set-value! :pine @leaf :needle)
        (cog-set-value! :fern @leaf :broad) (cog-set-value! :oak @size (FloatValue 1 2))
        (cog-set-value! :pine @size (FloatValue 1 3)) (List :needle)";
    let trees = |test: &str| format!("(Meet (And (Inheritance $x :tree) {test}))");
    Session::new(t, &format!("{PLANTS} {values}"))?.check(&[
        (&trees("(Equal (ValueOf $x @leaf) :broad)"), ":oak"),
        (&trees("(Not (Equal :broad (ValueOf $x @leaf)))"), ":pine"),
        (&trees("(Equal (ValueOf $x @none) :broad)"), ""),
        (&trees("(Equal (ValueOf $x @size) (Number 1 3))"), ":pine"),
        (&trees("(List $y) (Equal $y (ValueOf $x @leaf))"), "(:pine :needle)"),
        (
            &trees("(Inheritance $y :plant) (Equal (ValueOf $x @leaf) (ValueOf $y @leaf))"),
            "(:oak :fern)",
        ),
    ])
}

fn what_is_unsupported_is_named(t: &Fixture) -> Result<()> {
    let deep = format!("(Meet {} $x {})", "(List ".repeat(900), ")".repeat(900));
    let doubling = "(define types (TypeChoice types types)) ".repeat(24);
    Session::new(t, &format!("(define types (Type 'Concept)) {doubling}"))?.check_refused(&[
        ("(Meet (TypedVariable $x types) (List $x))", "atoms in a query"),
        ("(Meet (And (List $x) (Always (Set $x))))", "Always"),
        ("(Meet (List $x (Group $x)))", "Group"),
        ("(Meet (And (List $x) (Equal $x (Time))))", "Time"),
        ("(Meet (TypedVariable $x (Arrow (List))) (List $x))", "Arrow"),
        ("(Query (List $x) (Dual $x))", "Dual"),
        ("(Meet (VariableList $x $y) (List $x))", "$y"),
        ("(Meet (List $x) (Set $x))", "one pattern"),
        ("(Query (List $x))", "rewrites"),
        (&deep, "nesting depth"),
    ])
}

fn text_gives_a_query(t: &Fixture) -> Result<()> {
    let session = Session::new(t, PLANTS)?;
    let text = format!("; Trees.\n{}\n", expand("(cog-execute! (Meet (Inheritance $x :tree)))"));
    assert_eq!(parse_query(&text)?.run(session.script.table())?.count()?, 3);
    assert_error(parse_query("(List)"), &["ListLink is not a query"]);
    Ok(())
}
