//! A dump reads back as the same atoms and values.

use atomlane_atomese::write_atoms;
use atomlane_core::{Atom, AtomType, Value};
use proptest::collection::vec;
use proptest::prelude::*;

use super::{contents, dump_of, run, script, seeded, stored};

fn name() -> impl Strategy<Value = String> {
    r#"(["\\;()#|! \t\r\n\x00\u{feff}xn']|\PC){0,6}"#
}

/// Any number but a NaN with a payload, which Atomese cannot spell.
fn number() -> impl Strategy<Value = f64> {
    let plain = |bits| Some(f64::from_bits(bits)).filter(|number| !number.is_nan()).unwrap_or(0.1);
    let special = prop::sample::select(&[-0.0, f64::NAN, -f64::NAN, f64::INFINITY, 5e-324][..]);
    prop_oneof![any::<u64>().prop_map(plain), -9.0..9.0, special]
}

fn atom() -> impl Strategy<Value = Atom> {
    let node =
        |type_name, name: &str| Atom::node(AtomType::node(type_name).unwrap(), name).unwrap();
    let leaf = prop_oneof![
        name().prop_map(move |name| node("Concept", &name)),
        name().prop_map(move |name| node("Gene", &name)),
        name().prop_map(move |name| node("Type", &name)),
        number().prop_map(move |number| node("Number", &number.to_string())),
    ];
    leaf.prop_recursive(4, 20, 4, |child| {
        (prop::sample::select(&["List", "Set", "Section", "Plus", "Novel"][..]), vec(child, 0..4))
            .prop_map(|(link, children)| {
                Atom::link(AtomType::link(link).unwrap(), children).unwrap()
            })
    })
}

fn value() -> impl Strategy<Value = Value> {
    let single = |bits| Some(f32::from_bits(bits)).filter(|number| !number.is_nan()).unwrap_or(0.1);
    let leaf = prop_oneof![
        vec(number(), 0..5).prop_map(Value::Float),
        vec(any::<u32>().prop_map(single), 0..5).prop_map(Value::Float32),
        vec(any::<bool>(), 0..3).prop_map(Value::Bool),
        vec(name(), 0..3).prop_map(Value::String),
        atom().prop_map(Value::Atom),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| vec(inner, 0..3).prop_map(Value::Link))
}

fn bits(value: &Value) -> Vec<u64> {
    match value {
        Value::Float(numbers) => numbers.iter().map(|number| number.to_bits()).collect(),
        Value::Float32(numbers) => numbers.iter().map(|number| number.to_bits().into()).collect(),
        Value::Link(values) => values.iter().flat_map(bits).collect(),
        _ => Vec::new(),
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn dumps_read_back_exactly(atoms in vec((atom(), vec((atom(), value()), 0..3)), 0..6)) {
        let (original, mut reloaded) = (script(), script());
        let table = original.table();
        for (atom, values) in &atoms {
            let id = table.add(atom)?;
            for (key, value) in values {
                table.set_value(id, key, value.clone())?;
            }
        }
        run(&mut reloaded, dump_of(&original))?;
        prop_assert_eq!(contents(&original), contents(&reloaded));
        for (atom, _) in &atoms {
            let [before, after] = [table, reloaded.table()].map(|table| {
                let values = table.values(table.find(atom).unwrap().unwrap()).unwrap();
                values.into_iter().map(|(key, value)| (key, bits(&value))).collect::<Vec<_>>()
            });
            prop_assert_eq!(before, after);
        }
    }
}

#[test]
fn a_held_atom_has_a_line_only_if_it_has_values() {
    let dumped = "(ItemNode \"b\" (alist (cons (ItemNode \"k\") (FloatValue 1))))\n\
                  (ListLink (ItemNode \"a\") (ItemNode \"b\"))\n";
    let text = r#"(List (Item "a") (Item "b" (alist (cons (Item "k") (FloatValue 1)))))"#;
    assert_eq!(stored(text), dumped);
}

#[test]
fn atoms_past_one_fetch_print_in_order() {
    let line = |n: usize| {
        let pairs =
            (0..n % 4).map(|m| format!(" (ListLink (ItemNode \"{n}\") (ItemNode \"{m}\"))"));
        format!("(EdgeLink (ItemNode \"{n}\"){})\n", pairs.collect::<String>())
    };
    let text: String = (0..40_000).map(line).collect();
    let sorted = |text: &str| {
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let mut script = script();
    run(&mut script, &text).unwrap();
    assert!(sorted(&dump_of(&script)) == sorted(&text));

    let table = script.table();
    let id = |n| table.find(&script.parse_atom(&line(n)).unwrap()).unwrap().unwrap();
    let mut out = Vec::new();
    write_atoms(table, &[id(7), id(2)].repeat(20_000), &mut out).unwrap();
    assert!(out == (line(7) + &line(2)).repeat(20_000).as_bytes());
}

#[test]
fn dumps_and_scripts_see_a_removal() {
    let mut script = script();
    let set = r#"(cog-set-value! (Item "a") (Item "k") (FloatValue 1))"#;
    let get = r#"(cog-value (Item "a") (Item "k"))"#;
    run(&mut script, format!(r#"{set} {get} (List (Item "a") (Item "b")) (Item "c")"#)).unwrap();
    let gone = script.table().find(&script.parse_atom(r#"(Item "a")"#).unwrap()).unwrap().unwrap();
    script.table().remove_recursively(&[gone]).unwrap();
    assert_eq!(dump_of(&script), "(ItemNode \"b\")\n(ItemNode \"c\")\n");
    assert_eq!(run(&mut script, get).unwrap(), "#f\n");
}

#[test]
fn what_opencog_writes_is_read() {
    let value = |text: &str| {
        let set = format!(r#"(Item "a" (alist (cons (Item "k") {text})))"#);
        let mut script = script();
        let printed = run(&mut script, set + r#"(cog-value (Item "a") (Item "k"))"#).unwrap();
        assert_eq!(stored(dump_of(&script)), dump_of(&script));
        printed.trim_end().to_owned()
    };
    assert_eq!(value(r#"(UnisetValue (Item "b"))"#), r#"(UnisetValue (ItemNode "b"))"#);
    assert_eq!(value("(QueueValue (VoidValue))"), "(QueueValue (VoidValue))");
    assert_eq!(value("(BoolValue #x80f1)"), "(BoolValue 1 0 0 0 0 0 0 0 1 1 1 1 0 0 0 1)");
    assert_eq!(value("#f"), "#f");
    assert_eq!(stored(r##"(Number "[1, 2]") (Number "#(1 2)")"##), "(NumberNode \"1 2\")\n");
    super::assert_refused(r#"(Item "a" (AtomSpace "frame"))"#, "f:1:", "frame");
}

#[test]
fn a_dump_of_the_first_release_opens_whole() {
    let old = include_str!("dump-0.1.0.scm");
    let mut script = script();
    script.run(atomlane_atomese::Input::text(old).literal(), std::io::sink()).unwrap();
    let sorted =
        |text: &str| std::collections::BTreeSet::from_iter(text.lines().map(str::to_owned));
    assert_eq!(sorted(&dump_of(&script)), sorted(old));
    assert!(old.matches("(StateLink").count() >= 2 && old.matches("(LambdaLink").count() >= 2);
}
