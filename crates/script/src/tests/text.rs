//! What each piece of syntax means, and how each fault is reported.

use std::io::Write;

use atomlane_atomese::{Atomese, Input, parse_atom, parse_value};

use super::{assert_refused, dump_of, run, script, stored};

#[test]
fn spellings_of_one_atom_are_stored_once() {
    for (text, dumped) in [
        (r#"(Concept "a") (ConceptNode"a") ( Concept  "a" )"#, r#"(ConceptNode "a")"#),
        (r#"(Gene "g") (GeneNode "g")"#, r#"(GeneNode "g")"#),
        (r#"(Tag) (TagLink )"#, "(TagLink)"),
        (r#"(Binds (Gene "g")) (BindsLink (Gene "g"))"#, r#"(BindsLink (GeneNode "g"))"#),
        (r#"(Number 1 2.50) (NumberNode "1.0, 2.5") (Number +1 5/2)"#, r#"(NumberNode "1 2.5")"#),
        ("(Number -inf.0 +nan.0 1e21) (Number -inf nan 1e+21)", r#"(NumberNode "-inf nan 1e21")"#),
        (r#"(Type 'Concept) (TypeNode "ConceptNode")"#, r#"(TypeNode "ConceptNode")"#),
        (
            r#"(Item "\x41;\x41\u0041\U000041") (Item "AA\
            AA")"#,
            r#"(ItemNode "AAAA")"#,
        ),
        (r#"(Item "\t\"\\;(#|")"#, "(ItemNode \"\t\\\"\\\\;(#|\")"),
        (
            r#"(Set (Item "a") (Item "b") (Item "a")) (Set (Item "b") (Item "a") (Item "a"))"#,
            r#"(SetLink (ItemNode "a") (ItemNode "a") (ItemNode "b"))"#,
        ),
    ] {
        assert_eq!(stored(text), format!("{dumped}\n"), "{text}");
    }
}

#[test]
fn comments_and_module_forms_are_skipped() {
    let text = r#"#!/usr/bin/env guile
        (Item "no") !#
        (use-modules (opencog) ((srfi srfi-1) #:select (fold))) (setlocale LC_ALL "")
        #| (Item "no") #| nested |# " |#
        #;(Item "no)" #\) #;x) #; #; '(a) b
        (List ; (Item "no")
          #;(Item "no") (Item #|x|# "yes" #;"no")) ; no line end"#;
    assert_eq!(stored(text), "(ListLink (ItemNode \"yes\"))\n");
}

#[test]
fn definitions_hold_for_later_forms_and_files() {
    let mut script = script();
    run(&mut script, r#"(define g Gene) (define l List) (define x (g "a")) (define y x)"#).unwrap();
    run(&mut script, r#"(l x y) (define x (g "b")) (l x y)"#).unwrap();
    let link = |first| format!("(ListLink (GeneNode \"{first}\") (GeneNode \"a\"))\n");
    assert_eq!(dump_of(&script), link("a") + &link("b"));
    assert_eq!(script.parse_atom("x").unwrap(), parse_atom(r#"(Gene "b")"#).unwrap());
}

#[test]
fn executable_forms_are_stored_when_bare_and_not_when_named() {
    let text = r#"
        (define query (Meet (List (stv 1 1) (Variable "$x"))))
        (define old (Bind (Variable "$x") (Variable "$x")))
        (define job (Section (Item "k") (ConnectorSeq (Number 1) (FloatValue 2))))
        (define plain-job (Section (Item "k") (ConnectorSeq (Number 1))))
        (define sum (Plus (Number 1) (Number 2)))
        (define get (ValueOf (Item "a") (Item "k")))
        (define set (SetValue (Item "a") (Item "k") (Number 1)))
        (Get (Variable "$bare"))
        (cog-value (Item "a") (Item "k"))
        (define kept (Item "kept"))"#;
    assert_eq!(stored(text), "(GetLink (VariableNode \"$bare\"))\n(ItemNode \"kept\")\n");
}

#[test]
fn values_come_in_three_ways_and_their_keys_are_not_atoms() {
    let mut script = script();
    let text = r#"
        (List (av 1 2 3) (Item "a" (stv 0.9 0.8)) (alist (cons (Item "k") (Item "v"))))
        (define b (Item (stv 1 0) "b"))
        (cog-set-value! b (Item "k") (LinkValue (Float32Value 0.1) (BoolValue #t 0) (StringValue "")))
        (cog-value (Item "a") (Predicate "*-TruthValueKey-*"))
        (cog-value (List (Item "a")) (Predicate "*-AttentionValueKey-*"))
        (cog-value (List (Item "a")) (Item "k"))
        (cog-value b (Predicate "*-TruthValueKey-*"))
        (cog-value b (Item "k"))
        (cog-value b (Item "other"))"#;
    let printed = "(FloatValue 0.9 0.8)\n(FloatValue 1 2 3)\n(ItemNode \"v\")\n(FloatValue 1 0)\n\
                   (LinkValue (Float32Value 0.1) (BoolValue 1 0) (StringValue \"\"))\n#f\n";
    assert_eq!(run(&mut script, text).unwrap(), printed);
    assert_eq!(script.table().len(), 3);
}

#[test]
fn a_form_sees_only_what_comes_before_it() {
    let text = r#"
        (define get (ValueOf (Item "a") (Item "k")))
        (cog-execute! get)
        (cog-set-value! (Item "a") (Item "k") (OpenclFloatValue 1))
        (cog-execute! get)
        (cog-set-value! (Item "a") (Item "k") (FloatValue 2))
        (cog-execute! get)
        (cog-set-value! (Item "b") (Item "k") (cog-execute! get))
        (cog-execute! (SetValue (Item "a") (Item "k") (Number 3)))
        (cog-execute! get)
        (cog-value (Item "b") (Item "k"))
        (cog-execute! (List (Item "a")))"#;
    let printed = "#f\n(OpenclFloatValue 1)\n(FloatValue 2)\n(NumberNode \"3\")\n(FloatValue 2)\n\
                   (ListLink (ItemNode \"a\"))\n";
    assert_eq!(run(&mut script(), text).unwrap(), printed);
}

#[test]
fn a_later_file_replaces_a_device_vector() {
    let mut script = script();
    run(&mut script, r#"(cog-set-value! (Item "a") (Item "k") (OpenclFloatValue 1))"#).unwrap();
    let replace = r#"(Item "a" (alist (cons (Item "k") (FloatValue 2))))"#;
    let get = r#"(cog-value (Item "a") (Item "k"))"#;
    run(&mut script, format!("{replace} (")).unwrap_err();
    assert_eq!(run(&mut script, get).unwrap(), "(OpenclFloatValue 1)\n");
    assert_eq!(run(&mut script, format!("{replace} {get}")).unwrap(), "(FloatValue 2)\n");
}

#[test]
fn a_file_that_fails_changes_nothing() {
    let mut script = script();
    run(&mut script, r#"(define a (Item "a" (stv 1 1)))"#).unwrap();
    let before = dump_of(&script);
    let many: String = (0..20_000).map(|n| format!("(List a (Item \"{n}\"))\n")).collect();
    let text = format!(
        r#"(Item "a" (stv 0 0)) (define a (Item "b")) (define new a) {many}
           (cog-execute! (SetValue a a a)) (cog-value a a) {many} (oops)"#
    );
    let mut out = Vec::new();
    script.run(Input::text(&text), &mut out).unwrap_err();
    assert_eq!((dump_of(&script), out), (before, Vec::new()));
    assert!(script.next_form().unwrap().is_none() && script.parse_atom("new").is_err());
    assert_eq!(script.parse_atom("a").unwrap().name(), Some("a"));
}

#[test]
fn faults_name_their_cause_and_place() {
    for (text, place, cause) in [
        ("(Item \"a\")\n\n(List (Item \"b\")\n(Item \"c\")", "f:3:1:", "`)` is missing"),
        ("(List\n (Item \"é))", "f:2:8:", "string"),
        ("(Item \"é\") #| open", "f:1:12:", "comment"),
        ("(Item \"a\"))", "f:1:11:", "closes nothing"),
        ("(List #;)", "f:1:7:", "`#;`"),
        ("\n(for-each f (list 1))", "f:2:1:", "`for-each`"),
        ("(List\n  (map f))", "f:2:3:", "`map`"),
        ("(define (f x) x)", "f:1:1:", "procedure"),
        ("(define n 5)", "f:1:1:", "`5`"),
        ("(define v (FloatValue 1))", "f:1:1:", "FloatValue"),
        ("(List (define a List))", "f:1:7:", "top level"),
        ("(List unknown)", "f:1:7:", "`unknown`"),
        ("(Concept)", "f:1:1:", "needs a name"),
        ("(Concept 5)", "f:1:10:", "number"),
        ("(Concept “a”)", "f:1:10:", "curly"),
        ("(Concept \"a\" \"b\")", "f:1:14:", "expected `)`"),
        ("(Concept \"a\" (Item \"b\"))", "f:1:14:", "name"),
        ("(List \"a\")", "f:1:1:", "ListLink"),
        ("(Conceptnode \"a\")", "f:1:1:", "letter case"),
        ("(Item \"C:\\dir\")", "f:1:10:", "escape"),
        ("(Item \"\\ud800\")", "f:1:8:", "escape"),
        ("(Number 1 two)", "f:1:11:", "`two`"),
        ("(List (FloatValue 1))", "f:1:7:", "FloatValue"),
        ("(FloatValue 1)", "f:1:1:", "no atom"),
        ("(Item \"a\" (stv 1))", "f:1:11:", "two numbers"),
        ("(Item \"a\" (alist (cons (Item \"k\") (Float32Value 1e39))))", "f:1:49:", "32 bits"),
        ("(cog-value (Item \"a\"))", "f:1:1:", "an atom and a key"),
        ("()", "f:1:2:", "type"),
        ("(\0I\0t\0", "f:1:1:", "UTF-16"),
        ("\n (cog-execute! (Sleep (Number 1)))", "f:2:2:", "SleepLink"),
    ] {
        assert_refused(text, place, cause);
    }
    assert_refused(b"(Item \"a\")\n(Item \"caf\xe9\")", "f:2:11:", "0xe9 is not valid UTF-8");
    assert_refused(b"; \xc3", "f:1:3:", "UTF-8");
    assert_refused(b"(first)\n\xff", "f:1:1:", "`first`");
}

#[test]
fn encodings_and_gzip_make_no_difference() {
    let clean = "; trees\n(List\n\t(Item \"chêne 木\"))\n";
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let plain: [Vec<u8>; 4] = [
        marked.repeat(2).into(),
        clean.replace('\n', "\r").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in plain {
        let (first, second) = bytes.split_at(9);
        assert_eq!(stored(&bytes), stored(clean));
        assert_eq!(stored([gzip(first), gzip(second)].concat()), stored(clean));
    }
    let whole = gzip(clean.as_bytes());
    assert_refused(&whole[..whole.len() - 3], "f:", "");
    assert_eq!(stored(""), "");
}

#[test]
fn joined_files_of_each_compression_are_read_whole() {
    use niffler::{Format, Level};
    for format in [Format::Gzip, Format::Bzip, Format::Lzma, Format::Zstd] {
        let mut packed = Vec::new();
        for text in ["(Set)", "(List)"] {
            let mut writer =
                niffler::get_writer(Box::new(&mut packed), format, Level::One).unwrap();
            writer.write_all(text.as_bytes()).unwrap();
        }
        assert_eq!(stored(&packed), "(SetLink)\n(ListLink)\n", "{format:?}");
        assert_refused(&packed[..packed.len() - 3], "f:", "");
    }
    assert_eq!(stored(";\n"), "");
}

#[test]
fn half_of_a_utf16_character_is_refused() {
    let file = |name: &[u16]| -> Vec<u8> {
        let units = "\u{feff}\n(Item \"".encode_utf16().chain(name.iter().copied());
        units.chain("\")".encode_utf16()).flat_map(u16::to_le_bytes).collect()
    };
    for bytes in [file(&[0xd800]), file(&[0xdc00, 97]), [file(&[97]), vec![32]].concat()] {
        assert_refused(bytes, "f:", "line 2 has half of a UTF-16 character");
    }
    let name = "\u{fffd}🌳".repeat(40_000);
    let whole = file(&name.encode_utf16().collect::<Vec<_>>());
    assert!(stored(whole) == stored(format!("(Item \"{name}\")")));
}

#[test]
fn progress_reaches_the_size() {
    let text = "(Item \"a\")\n".repeat(20_000);
    let (input, mut latest) = (Input::text(&text), 0);
    let size = input.size();
    script().read(input.on_progress(|bytes| latest = bytes)).unwrap();
    assert_eq!(Some(latest), size);
}

#[test]
fn single_atoms_and_values_parse_and_print() {
    let text = r#"(LinkValue (FloatValue 0.1 -0 1e-7) (ListLink (ItemNode "a")))"#;
    assert_eq!(Atomese(&parse_value(text).unwrap()).to_string(), text);
    let special = parse_value("(Float32Value NaN -INF)").unwrap();
    assert_eq!(Atomese(&special).to_string(), "(Float32Value nan -inf)");
    for text in ["", "(FloatValue 1)", "(List) (List)", "(List"] {
        assert!(parse_atom(text).is_err(), "{text}");
    }
}
