//! Names, functions, and the rewrites that compute, choose and delete.

use atomlane::atomese::embed::{Datum, Embedding, Site};
use atomlane::{Atom, AtomType, Place, Result, Value};
use atomlane_conformance::{Case, Fixture, assert_error, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |_| true => a_lambda_lends_its_declaration, a_missing_value_settles_no_condition,
        links_are_true_or_false, atoms_are_collected_and_deleted, names_stand_for_their_definitions,
        a_named_lambda_keeps_its_declaration,
        procedures_are_called_on_the_joined_rows;
    |info| info.f64 => functions_are_applied, recursion_ends_or_is_an_error, a_trigger_stands_for_its_result,
        inlined_rewrites_give_what_each_row_would;
};

const STOCK: &str = "(Edge :pears (Number 4)) (Edge :plums (Number 6))";

fn links_are_true_or_false(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, STOCK)?;
    for (form, holds) in [
        ("(And (True) (Not (False)))", 1),
        ("(SequentialOr (False) (True) (Time))", 1),
        ("(SequentialAnd (False) (Time))", 0),
        ("(Present :pears :plums)", 1),
        ("(Absent :pears)", 0),
        ("(Evaluation (True) (List))", 1),
        ("(Member :a (Set :b :a))", 1),
        ("(Member :a :b)", 0),
        ("(Subset (Set :a :c) (Set :b :a))", 0),
        ("(Evaluation (Present (Edge $a $b)) (List :pears (Number 4)))", 1),
    ] {
        session.check(&[(form, &format!("(BoolValue {holds})"))])?;
    }
    session.check(&[(
        "(BoolOr (BoolNot (BoolValue 1 1 0)) (BoolAnd (BoolValue 1 0 0) (BoolValue 1)))",
        "(BoolValue 1 0 1)",
    )])?;
    session
        .check_refused(&[("(And :a)", "neither true nor false"), ("(Choice (True))", "ChoiceLink")])
}

fn atoms_are_collected_and_deleted(t: &Fixture) -> Result<()> {
    let mut session = Session::new(
        t,
        "(Member :a :box) (Member :b :box) (List (Member :b :box)) (Member :c :bag)",
    )?;
    let boxed = "(Meet (Member $x :box))";
    session.check(&[
        (&format!("(CollectionOf {boxed})"), "(SetLink :a :b)"),
        ("(Meet (Set $x :b))", ":a"),
        ("(CollectionOf (Type 'Ordered) (Meet (And (Member $x $y) (Equal $y :bag))))", "(OrderedLink (ListLink :c :bag))"),
        ("(LinkSignature (Type 'LinkValue) :a (SizeOf :a))", "(:a (FloatValue 1))"),
        (r#"(LinkSignature (Type 'Concept) (StringValue "new"))"#, ":new"),
        // A link holds the second, so it stays.
        ("(Query (Member $x :box) (Delete (Member $x :box)) (Member $x :bin))", "((VoidValue) (MemberLink :a :bin)), ((VoidValue) (MemberLink :b :bin))"),
        (boxed, ":b"),
        ("(Query (And (Member $x :bin) (Identical $m (Member $x :bin))) (Delete $m) (Context $m))", "((VoidValue) (ContextLink (MemberLink :a :bin))), ((VoidValue) (ContextLink (MemberLink :b :bin)))"),
        ("(Cond (False) (DeleteRecursive :b) :kept)", ":kept"),
        (boxed, ":b"),
    ])?;
    assert_eq!(
        session.run(&format!("(DeleteRecursive :b) (Member :d :box) (cog-execute! {boxed})"))?,
        ":d"
    );
    assert_error(session.run("(List (Delete :c))"), &["DeleteLink", "acts"]);
    session.check_refused(&[("(LinkSignature (Type 'SortedValue) :a)", "SortedValue")])
}

fn names_stand_for_their_definitions(t: &Fixture) -> Result<()> {
    let data = r#"(Member :tin :metal) (Member :oak :wood)
        (Pipe (Name "metals") (Meet (Member $x :metal)))
        (Define (DefinedPredicate "metallic") (Member $x :metal))
        (Define (DefinedPredicate "is in") (Lambda (VariableList $a $b) (Present (Member $a $b))))
        (Define (DefinedSchema "tag") (Lambda $a (Inheritance $a :tagged)))"#;
    let mut session = Session::new(t, data)?;
    session.check(&[
        (r#"(Name "metals")"#, ":tin"),
        (r#"(Meet $x (DefinedPredicate "metallic"))"#, ":tin"),
        (r#"(Meet $x (Evaluation (DefinedPredicate "is in") (List $x :wood)))"#, ":oak"),
        (
            r#"(Put (DefinedSchema "tag") (Name "metals"))"#,
            "(SetLink (InheritanceLink :tin :tagged))",
        ),
    ])?;
    let redefined = r#"(DeleteRecursive (Name "metals")) (Pipe (Name "metals") :none) (cog-execute! (Name "metals"))"#;
    assert_eq!(session.run(redefined)?, ":none");

    let rule =
        r#"(cog-execute! (Query $x (Member $x :wood) (ExecutionOutput (DefinedSchema "tag") $x)))"#;
    session.script.read(session.input(rule)?)?;
    let form = session.script.next_form()?.unwrap();
    assert!(session.script.keep_rule(&form));
    assert_eq!(session.script.settle()?.unwrap().fixpoint.added, 1);
    session.check_refused(&[(r#"(DefinedSchema "lost")"#, "no definition")])
}

fn a_named_lambda_keeps_its_declaration(t: &Fixture) -> Result<()> {
    let (first, twin) = (r#"(DefinedPredicate "first")"#, r#"(DefinedPredicate "twin")"#);
    let (holds, typed) = (r#"(DefinedPredicate "holds")"#, "(TypedVariable $x (Type 'Concept))");
    let data = format!(
        "(Inheritance :tin :metal) (Inheritance @shiny :metal) (Member :tin :box) (Member @shiny :box)
        (Define {first} (Lambda {typed} (Inheritance $x :metal)))
        (Define {twin} (Lambda (TypedVariable $y (Type 'Concept)) (Inheritance $y :metal)))
        (Define {holds} (Lambda (VariableList $b $a) (Subset $a $b)))
        (Subset :part :whole)"
    );
    let mut session = Session::new(t, &data)?;
    session.check(&[
        (&format!("(Query {first} (List $x))"), "(ListLink :tin)"),
        (&format!("(Meet {typed} (And (Member $x :box) {first}))"), ":tin"),
        (&format!("(Meet {holds})"), "(:whole :part)"),
    ])?;
    session.check_refused(&[
        (&format!("(Query {twin} (List $y))"), "first spelling"),
        (&format!("(Meet $y (And (Member $y :box) {holds}))"), "first spelling"),
        (&format!("(Meet $x (And (Member $x :box) {first}))"), "types"),
        (&format!("(Meet {typed} (And (Member $x :box) (Satisfaction $x {first})))"), "types"),
    ])
}

fn procedures_are_called_on_the_joined_rows(t: &Fixture) -> Result<()> {
    let mut session =
        Session::new(t, "(Member :tin :metal) (Member :zinc :metal) (Member :oak :wood)")?;
    session.script.set_procedures(|script, name, args| {
        let site = Site::new(Place { file: String::new(), line: 1, column: 1 }, ".".as_ref());
        let argument = args[0].atom().and_then(Atom::name).unwrap();
        let seen = Embedding::new(script, &site).node(Atom::node(AtomType::ITEM, argument)?)?;
        Ok(if name == "short?" {
            Datum::from(Value::Bool(vec![argument.len() == 3]))
        } else {
            seen
        })
    });
    session.check(&[
        (r#"(Meet (And (Member $x :metal) (Evaluation (GroundedPredicate "scm:short?") (List $x))))"#, ":tin"),
        ("(SizeOf (Meet (TypedVariable $i (Type 'Item)) (Present $i)))", "(FloatValue 2)"),
        (r#"(Query (Member $x :wood) (ExecutionOutput (GroundedSchema "scm:item") $x))"#, r#"(ItemNode "oak")"#),
    ])?;
    session
        .check_refused(&[(r#"(ExecutionOutput (GroundedSchema "py:f") :a)"#, "GroundedSchemaNode")])
}

fn functions_are_applied(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, STOCK)?;
    session.check(&[
        (
            "(Put (List $x (Plus $x (Number 1))) (Times (Number 2) (Number 2)))",
            r#"(ListLink (NumberNode "4") (NumberNode "5"))"#,
        ),
        (
            "(ExecutionOutput (Lambda $x (List $x (SizeOf $x))) (Plus (Number 4)))",
            r#"(ListLink (NumberNode "4") (SizeOfLink (NumberNode "4")))"#,
        ),
        ("(ExecutionOutput (Lambda $x (Times $x $x)) (FloatValue 2 3))", "(FloatValue 4 9)"),
        ("(Put (Member $x (Set :a)) :a)", "(BoolValue 1)"),
        ("(Put (Edge $x :k) (Set :a :b))", "(SetLink (EdgeLink :a :k) (EdgeLink :b :k))"),
        ("(Put $x (Lambda $y (List $x $y)) $y)", "(LambdaLink $y' (ListLink $y $y'))"),
        ("(Cond (List (False) :a) (List (True) :b) :c)", ":b"),
        ("(Cond (False) :a (List :b :c))", "(ListLink :b :c)"),
        ("(SetValueOn :a @k (FloatValue 1))", ":a"),
    ])?;
    session.check_refused(&[
        ("(Put (TypedVariable $x (Type 'Item)) (List $x) :a)", "type"),
        ("(Put (Edge $x $y) (List :a))", "1 arguments for 2"),
        ("(ExecutionOutput (Schema \"plain\") :a)", "no function"),
    ])
}

fn recursion_ends_or_is_an_error(t: &Fixture) -> Result<()> {
    let data = r#"(Define (DefinedSchema "sum") (Lambda $n (Cond (GreaterThan $n (Number 0))
            (Plus $n (ExecutionOutput (DefinedSchema "sum") (Minus $n (Number 1)))) (Number 0))))
        (Define (DefinedSchema "loop") (Lambda $n (ExecutionOutput (DefinedSchema "loop") $n)))
        (Pipe (Name "echo") (Name "echo")) (Define (DefinedPredicate "again") (Not (DefinedPredicate "again")))"#;
    let mut session = Session::new(t, &format!("{STOCK} {data}"))?;
    session.check(&[
        (r#"(ExecutionOutput (DefinedSchema "sum") (Number 200))"#, r#"(NumberNode "20100")"#),
        (r#"(Query (Edge $f $n) (ExecutionOutput (DefinedSchema "sum") $n))"#, r#"(NumberNode "10"), (NumberNode "21")"#),
        (r#"(Query (And (Edge $f $n) (Equal (ExecutionOutput (DefinedSchema "sum") $n) (Number 21))) $f)"#, ":plums"),
    ])?;
    session.run(r#"(Inheritance :a :b) (Inheritance :b :c) (Inheritance :c :d) (Inheritance :d :e)
        (Define (DefinedPredicate "under") (Lambda (VariableList $a $b) (Or (Present (Inheritance $a $b))
            (Satisfaction $m (And (Inheritance $a $m) (Evaluation (DefinedPredicate "under") (List $m $b)))))))"#)?;
    let under = r#"(Evaluation (DefinedPredicate "under") (List $x :d))"#;
    session.check(&[
        (&format!("(Meet (TypedVariable $x (Type 'Concept)) {under})"), ":a, :b, :c"),
        (&format!("(Meet (TypedVariable $x (Type 'Concept)) (And (Inheritance :c $x) (Absent (And {under}))))"), ":d"),
    ])?;
    session.check_refused(&[
        (r#"(ExecutionOutput (DefinedSchema "loop") :a)"#, "nesting depth"),
        (r#"(Name "echo")"#, "nesting depth"),
        (r#"(Meet (And (Edge $f $n) (DefinedPredicate "again")))"#, "nesting depth"),
    ])
}

fn a_trigger_stands_for_its_result(t: &Fixture) -> Result<()> {
    let mut session = Session::new(
        t,
        "(define once (Trigger (IncrementValueOn :a @n (Number 1)))) (List once once (stv 1 0.5))",
    )?;
    assert_eq!(
        session.run(
            "(List :sum (Trigger (Plus (Trigger (Times (Number 2) (Number 2))) (Number 5))))"
        )?,
        ""
    );
    session.check(&[
        ("(ValueOf once @n)", "(FloatValue 1)"),
        ("(ConfidenceOf (List :a :a))", "(FloatValue 0.5)"),
        ("(Meet (List :sum $x))", r#"(NumberNode "9")"#),
        ("(Meet (TypedVariable $t (Type 'Trigger)) (Present $t))", ""),
    ])?;
    assert_eq!(
        session
            .run("(define all (cog-execute! (Meet (List $x $y)))) (cog-execute! (SizeOf all))")?,
        "(FloatValue 2)"
    );
    assert_error(session.run("(List (Trigger (SizeOf :a)))"), &["FloatValue", "not an atom"]);
    assert_error(session.run("(Trigger (SetValue :b @n (Number 1))) (List"), &["missing"]);
    assert_eq!(session.run("(cog-value :b @n)")?, "#f");
    let opens = session
        .input(r#"(Trigger (SetValue (OpenclNode "k.cl") @*-open-* (Type 'FloatValue)))"#)?;
    assert_error(session.script.run(opens, std::io::sink()), &["Trigger", "only under"]);
    Ok(())
}

/// Each is run for all rows at once, and again as a body that is too opaque to be inlined.
fn inlined_rewrites_give_what_each_row_would(t: &Fixture) -> Result<()> {
    let data = |rows| {
        let edges =
            Vec::from_iter((0..rows).map(|at| format!("(Edge :f{} (Number {}))", at / 2, at % 13)));
        format!(
            r#"{} (Define (DefinedSchema "twice") (Lambda $v (Times $v (Number 2))))"#,
            edges.join(" ")
        )
    };
    let (mut session, mut large) = (Session::new(t, &data(40))?, Session::alone(t, &data(10_000))?);
    let device = large.script.table().device().clone();
    device.set_profiling(true);
    for rewrite in [
        r#"(ExecutionOutput (DefinedSchema "twice") (Plus $n (Number 1)))"#,
        "(Put (VariableList $a $b) (List $a (Context $b)) (List $f (Minus $n (Number 1))))",
        "(ExecutionOutput (Lambda (VariableList $a $b) (Inheritance $b $a)) (List $f $n))",
        "(LinkSignature (Type 'Ordered) $f (Divide $n (Number 4)))",
        "(Cond (GreaterThan $n (Number 9)) (List $f) (Not (Equal $f :f3)) (Plus $n $n) :other)",
    ] {
        let query = |rewrite: &str| {
            format!(
                "(Query (VariableList (TypedVariable $f (Type 'Concept)) (TypedVariable $n (Type 'Number))) (Edge $f $n) {rewrite})"
            )
        };
        let by_row = session.execute(&query(&format!("(Cond (Present $f) {rewrite})")))?;
        assert!(session.execute(&query(rewrite))? == by_row && by_row.len() > 100, "of {rewrite}");
        large.execute(&format!("(SizeOf {})", query(rewrite)))?;
        let profile = device.take_profile()?;
        assert!(profile.downloaded < 10_000, "of {rewrite}: {profile}");
    }
    // The atoms of an untyped variable may be sets, or be executable.
    session.run("(Context :k (Set :a :b)) (Context :j (Plus (Number 1) (Number 2)))")?;
    session.check(&[
        ("(Query (Context :k $x) (Put (List $y) $x))", "(SetLink (ListLink :a) (ListLink :b))"),
        (
            "(Query (Context :j $x) (ExecutionOutput (Lambda $y (List $y)) $x))",
            r#"(ListLink (NumberNode "3"))"#,
        ),
        ("(Query (Context :j $x) $x)", r#"(NumberNode "3")"#),
    ])
}

fn a_lambda_lends_its_declaration(t: &Fixture) -> Result<()> {
    const TYPED: &str = "(TypedVariable $v (Type 'Concept))";
    let mut session = Session::new(t, "(Edge :a :b)")?;
    session.check(&[
        ("(Put (Lambda $x (Put (Lambda $y (List $x $y)) :b)) :a)", "(ListLink :a :b)"),
        (&format!("(Query (Edge $x $y) (Put (Lambda {TYPED} (List $v $x)) $y))"), "(ListLink :b :a)"),
        (&format!("(Meet (And (Edge $x $y) (Put (Lambda {TYPED} (Equal $x :a)) $y)))"), "(:a :b)"),
        ("(Meet (And (Edge $x :b) (GreaterThan (SizeOf (Meet (Lambda $y (Edge $x $y)))) (Number 0))))", ":a"),
        ("(Put $x (Query (Lambda $y (Edge $x $y)) (List $y $x)) :a)", "(ListLink :b :a)"),
    ])?;
    let stored = "(Put (Lambda $v (List $v $x)) :a) (Put (Lambda $v (List $v $y)) :a) (Put (Lambda $w (List $w $x)) :a)
        (Query (Lambda (VariableList $x $y) (Edge $x $y)) (List $x))
        (Query (Lambda (VariableList $y $x) (Edge $y $x)) (List $x))
        (Query (Lambda (VariableList $p $q) (Edge $p $q)) (List $p))";
    session.run(stored)?;
    for link in ["Put", "Query"] {
        let all = session
            .script
            .table()
            .atoms_of_type(atomlane::AtomType::link(link)?, atomlane::Subtypes::Excluded)?;
        assert_eq!(all.len(), 2, "of {link}");
    }
    session.run(
        "(Pipe (Name \"one\") (Query (Lambda (Edge $p $q)) (List $q $p)))
        (Pipe (Name \"two\") (Query (Lambda (Edge $m $n)) (Ordered $n $m)))",
    )?;
    session.check(&[("(Name \"two\")", "(OrderedLink :b :a)")])
}

/// A default for a value leaves a condition to the host.
fn a_missing_value_settles_no_condition(t: &Fixture) -> Result<()> {
    let mut session = Session::new(t, "(List :a) (List :b) (cog-set-value! :a @k (FloatValue 1))")?;
    let (lacking, holds) = (
        "(GreaterThan (ValueOf $x @k) (Number 0))",
        "(GreaterThan (ValueOf $x @j (Number 1)) (Number 0))",
    );
    for (condition, rows) in [
        (format!("(Or {lacking} {holds})"), ":a, :b"),
        (format!("(Or {holds} {lacking})"), ":a, :b"),
        (format!("(Or {lacking} (Not {holds}))"), ":a"),
        (format!("(Not (And {lacking} (Not {holds})))"), ":a"),
        (format!("(Not (And (Not {holds}) {lacking}))"), ":a"),
        (format!("(Not (And (List $x) {holds} {lacking}))"), ":b"),
        (format!("(Not (Or (Not {holds}) (Not {lacking})))"), ":a"),
    ] {
        session.check(&[(&format!("(Meet (And (List $x) {condition}))"), rows)])?;
    }
    Ok(())
}
