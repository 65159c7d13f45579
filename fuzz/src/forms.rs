//! Forms of globs, functions, rewrites and arithmetic give a result or an error. A query's rows agree
//! with its count, its groups, its top groups and its names.
//!
//! The bytes choose the parts of a form, since few changes to text would leave it well formed.
//! `SHOW_FORMS=1` prints each one.

#![no_main]

use std::cell::Cell;
use std::collections::BTreeMap;

use atomlane_atomese::{Answer, Input};
use atomlane_core::Result;
use atomlane_formats::picture::Picture;
use atomlane_formats::{Dictionary, Frame};
use atomlane_fuzz::script;
use atomlane_query::interruptible;
use atomlane_script::{Output, parse_query};

const DATA: &str = r#"(define a (Concept "a")) (define b (Concept "b")) (define k (Predicate "k"))
    (List a b) (List b a (Number 1)) (List (List a b) b) (List) (Set a b) (Set a (Number 2) (Set a b))
    (Edge a (Number 4)) (Edge b (Number 1 2)) (Member a b) (Member b b) (State a b)
    (cog-set-value! a k (FloatValue 3)) (cog-set-value! b k (Float32Value 1 -2))
    (Define (DefinedSchema "f") (Lambda (Variable "x") (Times (Variable "x") (Number 2))))
    (Define (DefinedPredicate "p") (Lambda (Variable "x") (Present (Edge (Variable "x") (Number 4)))))"#;

const LEAVES: &str = r#"(Variable "x")|(Variable "y")|(Variable "z")|(Glob "g")|(Glob "h")|(Concept "a")|
    (Concept "b")|(Predicate "k")|(Number 0)|(Number 1)|(Number -1)|(Number 1 2)|(Number 1e300)|
    (FloatValue)|(FloatValue 2 3)|(BoolValue 1 0)|(StringValue "a")|(Type 'Concept)|(Type 'Number)|
    (Type 'List)|(Type 'LinkValue)|(Type 'FloatValue)|(TypeInh 'Link)|(Sign 'Concept)|
    (DefinedSchema "f")|(DefinedSchema "new")|(DefinedPredicate "p")|(Name "n")|(True)"#;

const HEADS: &str = "List Set Edge Member Subset State And Or Not Absent Present Choice Identical Equal
    AlphaEqual Exclusive GreaterThan LessThan Satisfaction Meet Query VariableList TypedVariable
    TypeChoice TypeIntersection Signature Interval Quote Unquote LocalQuote DontExec Lambda Put
    ExecutionOutput Evaluation Cond Define Pipe Trigger CollectionOf LinkSignature Delete DeleteRecursive
    SetValue SetValueOn IncrementValue ValueOf FloatValueOf BoolValueOf SizeOf ElementOf Decimate
    IncomingOf Accumulate Plus Minus Times Divide Min StrengthOf Filter Rule FloatColumn BoolAnd";

/// Each `_` is filled from the bytes.
const FRAMES: [&str; 8] = [
    "_",
    "(Meet _)",
    "(Meet (And _ _))",
    r#"(Meet (And (Edge (Variable "x") (Variable "y")) _))"#,
    "(Query _ _)",
    r#"(Query (Edge (Variable "x") (Variable "y")) _)"#,
    r#"(Query (List (Variable "x") (Glob "g")) _ _)"#,
    r#"(Filter (Rule (Variable "x") (Variable "x") _) (Meet (Member (Variable "x") (Concept "b"))))"#,
];

const MOST_ROWS: u64 = 10_000;

fn tree(bytes: &mut impl Iterator<Item = usize>, depth: usize) -> String {
    let (shape, choice) = (bytes.next().unwrap_or(0) % 8, bytes.next().unwrap_or(0));
    let pick = |words: Vec<&'static str>| words[choice % words.len()].trim();
    match [0, 0, 0, 1, 2, 2, 2, 3][shape] {
        arity if arity > 0 && depth < 6 => {
            let children = Vec::from_iter((0..arity).map(|_| tree(bytes, depth + 1)));
            format!("({} {})", pick(HEADS.split_whitespace().collect()), children.join(" "))
        }
        _ => pick(LEAVES.split('|').collect()).to_owned(),
    }
}

fn check_rows(answer: &Answer, form: &str) -> Result<()> {
    let window = Frame::of_answer(answer).read(MOST_ROWS as usize + 1)?;
    if window.len as u64 > MOST_ROWS {
        return Ok(());
    }
    assert_eq!(answer.count()?, window.len as u64);
    Dictionary::of_each(answer.table(), window.atoms)?;
    Picture::of_rows(Frame::of_answer(answer))?.to_svg();

    let (table, query) = (answer.table(), parse_query(form)?);
    let rows = query.run(table)?.limit(MOST_ROWS).rows()?.to_vecs()?;
    let Some(first) = query.variables().first().filter(|_| (rows.len() as u64) < MOST_ROWS) else {
        return Ok(());
    };
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row[0]).or_insert(0.0) += 1.0);
    let mut wanted = Vec::from_iter(counts.into_iter().map(|(id, count)| (vec![id], vec![count])));
    let groups = query.group_by([first]).count().run(table)?;
    assert_eq!(groups.to_vecs()?, wanted);
    wanted.sort_by(|a, b| f64::total_cmp(&b.1[0], &a.1[0]));
    wanted.truncate(2);
    assert_eq!(groups.top(2, &groups.values()[0])?.to_vecs()?, wanted);
    Ok(())
}

fn run(form: &str) -> Result<()> {
    let mut script = script()?;
    script.read(Input::reader("f", format!("{DATA} (cog-execute! {form})").as_bytes()))?;
    while let Some(next) = script.next_form()? {
        match script.execute(&next)? {
            Output::Rows(answer) => check_rows(&answer, form)?,
            replies => replies.write_to(std::io::sink())?,
        }
    }
    script.finish()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.iter().map(|&byte| usize::from(byte));
    let mut parts = FRAMES[bytes.next().unwrap_or(0) % FRAMES.len()].split('_');
    let start = parts.next().unwrap().to_owned();
    let form = parts.fold(start, |form, rest| form + &tree(&mut bytes, 0) + rest);
    if std::env::var_os("SHOW_FORMS").is_some() {
        eprintln!("{form}");
    }
    let steps = Cell::new(0);
    let _ = interruptible(move || steps.replace(steps.get() + 1) > 20_000, || run(&form));
});
