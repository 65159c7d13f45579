//! Globs, quotes, signatures, and the conditions that hold queries or need the host.

use atomlane::Result;
use atomlane_conformance::{Case, Fixture, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |_| true => globs_take_runs_of_children, quotes_make_data_of_what_they_hold, signatures_admit_shapes,
        a_satisfaction_sees_outer_bindings, exclusive_and_alpha_equal_compare_atoms;
    |info| info.scheme == "cpu" => a_constant_between_globs_is_found_in_a_long_list;
    |info| info.f64 => a_query_is_an_operand, the_host_tests_what_the_device_cannot;
};

fn globs_take_runs_of_children(t: &Fixture) -> Result<()> {
    let data = "(Ordered :go :stop) (Ordered :go :a :stop) (Ordered :go :a (Number 1) :stop) (Edge :a :a :a :a)
        (Set :key :a :b) (Ordered :go *g :stop)";
    let mut session = Session::new(t, data)?;
    let middle = "(Ordered :go *g :stop)";
    session.check(&[
        (&format!("(Meet *g {middle})"), r#"(ListLink :a (NumberNode "1")), (ListLink :a)"#),
        (&format!("(Meet (TypedVariable *g (Type 'Concept)) {middle})"), "(ListLink :a)"),
        (
            &format!("(Meet (TypedVariable *g (Interval (Number 0) (Number 1))) {middle})"),
            "(ListLink :a), (ListLink)",
        ),
        ("(Meet *g (Edge *g *g))", "(ListLink :a :a)"),
        ("(Meet *g (Set :key *g))", "(UnorderedLink :a :b)"),
        ("(Meet (TypedVariable $l (Type 'ListLink)) (Present $l))", ""),
        (&format!("(Meet *g (And {middle} (Equal *g (List :a))))"), "(ListLink :a)"),
        (
            &format!("(Meet *g (And {middle} (Absent (Edge *g :a :a :a))))"),
            r#"(ListLink :a (NumberNode "1"))"#,
        ),
        ("(Query *g (Set :key *g) *g)", "(UnorderedLink :a :b)"),
        ("(Query *g (Edge *g *g) (Section *g :end *g))", "(Section :a :a :end :a :a)"),
        ("(Query *g (Edge *g *g) (State :last (Section *g)))", "(StateLink :last (Section :a :a))"),
        ("(Filter (Rule (List $x $y) $y) (Meet *g (Edge *g *g)))", ":a"),
    ])?;
    session.check_refused(&[
        ("(Meet (Set *g *h))", "two globs"),
        ("(Meet (TypedVariable *g (Interval (Number 2) (Number 1))) (List *g))", "Interval"),
    ])
}

/// To list all the ways in which the globs could divide it would pass their limit.
fn a_constant_between_globs_is_found_in_a_long_list(t: &Fixture) -> Result<()> {
    let words = String::from_iter((0..4200).map(|nth| format!(" (Edge :w{nth} :t{nth})")));
    let mut session = Session::new(t, &format!("(Ordered{words})"))?;
    session.check(&[("(Query (Ordered *l (Edge $word :t9) *r) $word)", ":w9")])
}

fn quotes_make_data_of_what_they_hold(t: &Fixture) -> Result<()> {
    let data =
        "(Edge :slot $x) (Edge :peg :round) (SequentialAnd :wet :cold) (Lambda $v (List $v :tail))";
    Session::new(t, data)?.check(&[
        ("(Meet (Edge $k (Quote $x)))", ":slot"),
        ("(Meet $k (Edge $k (Quote (Unquote (Quote :round)))))", ":peg"),
        ("(Meet (LocalQuote (SequentialAnd $x :cold)))", ":wet"),
        ("(Meet (Quote (Lambda (Unquote $vars) (Unquote $body))))", "($v (ListLink $v :tail))"),
        ("(Query $k (Edge $k :round) (List $k (Quote $k) (Quote :a)))", "(ListLink :peg (QuoteLink $k) :a)"),
        ("(Query $k (Edge $k :round) (State $k (List (Quote $k) (Quote :a))))", "(StateLink :peg (ListLink (QuoteLink $k) :a))"),
        ("(Query $k (Edge $k :round) (Quote (SizeOf (Unquote $k))))", "(SizeOfLink :peg)"),
        ("(Query $k (Edge $k :round) (DontExec (SizeOf $k)))", "(SizeOfLink :peg)"),
        ("(Query $k (Edge $k :round) (Quote (Lambda $w (List $w :tail))))", "(LambdaLink $v (ListLink $v :tail))"),
        ("(Meet $s (And (Present (SizeOf $s)) (Equal (Quote (SizeOf :peg)) (LocalQuote (SizeOf $s)))))", ":peg"),
        ("(DontExec (SizeOf :a))", "(SizeOfLink :a)"),
    ])
}

fn signatures_admit_shapes(t: &Fixture) -> Result<()> {
    let data = r#"(Member (Edge @owns (List :ada :boat)) :facts) (Member (Edge @owns (List :bo (Number 3))) :facts)
        (Member :loose :facts) (Edge :ada :boat) (Edge :ada :cart) (Edge :bo (Number 3))
        (Define (DefinedType "amount") (Signature (Edge (Type 'Predicate) (List (Type 'Concept) (Type 'Number)))))
        (Define (DefinedType "circle") (Signature (List (DefinedType "circle"))))"#;
    let (mut session, amount) =
        (Session::new(t, data)?, r#"(EdgeLink @owns (ListLink :bo (NumberNode "3")))"#);
    let facts = |types: &str| format!("(Meet (TypedVariable $f {types}) (Member $f :facts))");
    session.check(&[
        (&facts(r#"(DefinedType "amount")"#), amount),
        (&facts(r#"(TypeChoice (Type 'Concept) (DefinedType "amount"))"#), &format!("{amount}, :loose")),
        (&facts("(TypeIntersection (TypeInh 'Node) (TypeChoice (Type 'Concept) (Type 'Edge)))"), ":loose"),
        (r#"(Meet (TypedVariable $f (DefinedType "amount")) (Not (Equal $f :loose)))"#, amount),
        ("(Meet $x (Edge $x (Sign 'Concept)))", ":ada"),
        ("(Meet $x (And (Edge $x (Signature (TypeInh 'Node))) (Absent (Edge $x (Sign 'Concept)))))", ":bo"),
        ("(Satisfaction (Edge :bo (Sign 'Number)))", "(BoolValue 1)"),
        ("(Satisfaction (Edge :bo (Sign 'Concept)))", "(BoolValue 0)"),
        (r#"(Filter (Rule (TypedVariable $f (DefinedType "amount")) $f $f) (Meet (Member $x :facts)))"#, amount),
    ])?;
    session.check_refused(&[
        (&facts("(Signature (Set (Type 'Concept)))"), "unordered"),
        (&facts(r#"(DefinedType "circle")"#), "limit"),
        (&facts(r#"(DefinedType "nothing")"#), "no definition"),
    ])
}

const TEAMS: &str = "(Member :ada :red) (Member :bo :red) (Member :cy :blue) (Subset :red :league) (Subset :blue :league)
    (Subset :none :league) (Edge @fit :ada) (Edge @fit :cy)";

fn a_satisfaction_sees_outer_bindings(t: &Fixture) -> Result<()> {
    let teams = |condition: &str| format!("(Meet $t (And (Subset $t :league) {condition}))");
    Session::new(t, TEAMS)?.check(&[
        (&teams("(Satisfaction $p (Member $p $t))"), ":blue, :red"),
        (&teams("(Not (Satisfaction $p (Member $p $t)))"), ":none"),
        (&teams("(Not (Satisfaction $p (And (Member $p $t) (Absent (Edge @fit $p)))))"), ":blue, :none"),
        (&teams("(Satisfaction $t (Member $t :blue))"), ":blue, :none, :red"),
        (&teams("(Satisfaction (TypedVariable $p (Type 'Item)) (Member $p $t))"), ""),
        (&teams("(Satisfaction $p (And (Member $p $t) (Satisfaction $q (And (Member $q $t) (Exclusive $p $q)))))"), ":red"),
        ("(Meet $t (Satisfaction $p (Member $p $t)))", ":blue, :red"),
        ("(Satisfaction (Member $p :none))", "(BoolValue 0)"),
    ])
}

fn exclusive_and_alpha_equal_compare_atoms(t: &Fixture) -> Result<()> {
    let mut session = Session::new(
        t,
        &format!(
            "{TEAMS} (Context :one (List $a $b)) (Context :two (List $c $c)) (Context :three (List $d $e))"
        ),
    )?;
    session.check(&[
        (
            "(Meet (And (Member $x :red) (Member $y :red) (Exclusive $x $y :cy)))",
            "(:ada :bo), (:bo :ada)",
        ),
        ("(Meet (And (Member $x :red) (AlphaEqual $x :bo)))", ":bo"),
        ("(Query (And (Context :one $x) (Context $k $y) (AlphaEqual $x $y)) $k)", ":one, :three"),
        ("(AlphaEqual (List $a $b $a) (List $b $a $b))", "(BoolValue 1)"),
        ("(AlphaEqual (List $a $b $a) (List $a $b $b))", "(BoolValue 0)"),
    ])?;
    session.check_refused(&[
        ("(Exclusive :a :b :a)", "never hold"),
        ("(AlphaEqual :a :b)", "never hold"),
    ])
}

const CARTS: &str = "(Edge :cart (Number 4)) (Edge :cart (Number 6)) (Edge :bag (Number 5)) (Member :cart :all) (Member :bag :all)";

fn a_query_is_an_operand(t: &Fixture) -> Result<()> {
    let (mut session, [cart, bag]) = (
        Session::new(t, CARTS)?,
        [":cart", ":bag"].map(|own| format!("(Meet $n (Edge {own} $n))")),
    );
    session.check(&[
        (&format!("(Plus {cart} {bag} (Number 1))"), r#"(NumberNode "16")"#),
        (&format!("(Times (Number 2) {cart})"), r#"(NumberNode "48")"#),
        (&format!("(Minus {bag} (Number 1))"), r#"(NumberNode "4")"#),
        (&format!("(Meet $m (And (Edge :cart $m) (GreaterThan $m {bag})))"), r#"(NumberNode "6")"#),
        (&format!("(Meet $m (And (Edge :bag $m) (LessThan (Plus $m {cart}) (Number 16))))"), r#"(NumberNode "5")"#),
        ("(Meet $x (And (Member $x :all) (GreaterThan (Plus (Meet $n (Edge $x $n))) (Number 9))))", ":cart"),
        ("(Query $x (Member $x :all) (Plus (Meet $n (Edge $x $n))))", r#"(NumberNode "10"), (NumberNode "5")"#),
        ("(Plus (LinkValue (FloatValue 1 2) (FloatValue 10 20)))", "(FloatValue 11 22)"),
    ])?;
    session.check_refused(&[
        (&format!("(GreaterThan {cart} (Number 1))"), "one row"),
        (&format!("(Minus {cart} (Number 1))"), "one row"),
    ])
}

fn the_host_tests_what_the_device_cannot(t: &Fixture) -> Result<()> {
    let data = format!(
        "{CARTS} (cog-set-value! :cart @kg (FloatValue 7)) (Context :sail (True)) (Context :moor (False))"
    );
    let many = "(GreaterThan (SizeOf (Meet $n (Edge $x $n))) (Number 1))";
    let mut session = Session::new(t, &data)?;
    session.check(&[
        (&format!("(Meet $x (And (Member $x :all) (Not {many})))"), ":bag"),
        (&format!("(Meet $x (Or (And (Member $x :all) {many}) (Context $x (Quote (True)))))"), ":cart, :sail"),
        (&format!("(Meet (TypedVariable $x (Type 'Concept)) {many})"), ":cart"),
        (&format!("(Satisfaction $x (Not (And (Member $x :all) {many})))"), "(BoolValue 0)"),
        (&format!("(Query $x (And (Member $x :all) {many}) (List $x))"), "(ListLink :cart)"),
        ("(Meet $x (And (Member $x :all) (LessThan (ValueOf $x @kg (FloatValue 1)) (Number 2))))", ":bag"),
        ("(Meet $x (And (Member $x :all) (Cond (LessThan (ValueOf $x @kg) (Number 9)) (True) (True))))", ":cart"),
        ("(Query (And (Context $act $if) $if) $act)", ":sail"),
        ("(Query (And (Context $act $if) (Not $if)) $act)", ":moor"),
    ])?;
    session.check_refused(&[
        ("(Meet (And (Member $x :all) $x))", "neither true nor false"),
        (
            r#"(Meet (And (Member $x :all) (Evaluation (GroundedPredicate "scm:f") $x)))"#,
            "atomlane scheme",
        ),
    ])
}
