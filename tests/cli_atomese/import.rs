//! `atomlane import` of text. Python's tests have Parquet and Arrow, which pyarrow writes for them.

use std::io::Write;

use crate::folder::Folder;

const MEMBER: &str = "(Member (Gene $gene) (Concept $term))";
const MEMBERS: &str = "(MemberLink (GeneNode \"007\") (ConceptNode \"a, \\\"b\\\"\"))\n\
    (MemberLink (GeneNode \"é\") (ConceptNode \"1e3\"))\n";

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let plain = "gene,term\n007,\"a, \"\"b\"\"\"\né,1e3\n";
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(plain.as_bytes()).unwrap();
    let files: [(&str, Vec<u8>); 11] = [
        ("padded.tsv", "Gene\t TERM\n007 \t a, \"b\"\né\t 1e3\n".into()),
        ("plain.csv", plain.into()),
        ("marked.csv", format!("\u{feff}{}", plain.replace('\n', "\r\n")).into()),
        ("mac.csv", plain.replace('\n', "\r").into()),
        ("blank.csv", format!("\n{} , \n", plain.replace('\n', "\n\n")).into()),
        ("unended.csv", plain.trim_end().into()),
        ("quoted.csv", "\"$term\",x, gene\n\"a, \"\"b\"\"\",,\"007\"\n\"1e3\",\"\n\",\"é\"".into()),
        ("tabs.TSV", "gene\tterm\n007\ta, \"b\"\né\t1e3\n".into()),
        (
            "wide.csv",
            format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("zipped.csv.gz", zipped.finish().unwrap()),
        ("repeats.csv", format!("{plain}é,1e3\n").into()),
    ];
    let folder = Folder::with(&[("titled.csv", "Genes\n\ngene;term\n007;a, \"b\"\né;1e3")]);
    for (name, bytes) in files {
        std::fs::write(folder.0.path().join(name), bytes).unwrap();
        assert_eq!(folder.print(&["import", name, "--as", MEMBER]), MEMBERS, "{name}");
    }
    assert_eq!(folder.feed(&["import", "-", "--as", MEMBER], plain).out, MEMBERS);
    let by_position = "(Member (Gene $1) (Concept $2))";
    assert_eq!(folder.print(&["import", "plain.csv", "--header", "--as", by_position]), MEMBERS);
    let options = ["--skip", "2", "--separator", ";"];
    assert_eq!(
        folder.print(&[&["import", "titled.csv", "--as", MEMBER][..], &options].concat()),
        MEMBERS
    );
}

#[test]
fn skipped_lines_may_hold_anything_and_end_in_any_way() {
    for end in ["\n", "\r\n", "\r"] {
        let lines = |title| [title, "", "name", "x", "\"p\"", ""].join(end);
        let folder =
            Folder::with(&[("plain.csv", &lines("Title")), ("open.csv", &lines("\"Title"))]);
        folder.assert_fails(&["import", "plain.csv", "--as", "(Item $name)"], 1, "set skip to 2");
        for file in ["plain.csv", "open.csv"] {
            let after = |skip| folder.print(&["import", file, "--as", "(Item $1)", "--skip", skip]);
            assert_eq!(after("3"), "(ItemNode \"x\")\n(ItemNode \"p\")\n", "{end:?}");
            assert_eq!(after("9"), "");
        }
    }
}

#[test]
fn quotes_are_text_when_turned_off() {
    let folder = Folder::with(&[("t.tsv", "\"a\" b\t1\n\"c\t2\nd\"\t3\n")]);
    let printed = folder.print(&["import", "t.tsv", "--no-quotes", "--as", "(Item $1)"]);
    let names = [r#"\"a\" b"#, r#"\"c"#, r#"d\""#];
    assert_eq!(printed, names.map(|name| format!("(ItemNode \"{name}\")\n")).concat());
}

#[test]
fn a_fault_is_named_with_its_row_and_writes_nothing() {
    let weighed = "(Gene $gene (alist (cons (Predicate \"w\") (Float32Value $w))))";
    let long = format!("gene,term\n{}x,\n", "a,b\n".repeat(50_000));
    let long_quote = format!("gene,term\na,\"{}\"x\n", "b,".repeat(200_000));
    for (text, template, fault) in [
        (
            "gene;term\na;b\n",
            MEMBER,
            "row 1: there is no column `gene`, only `gene;term`; the cells seem to be separated by `;`",
        ),
        ("a\tb\n", "(Gene $1)", "row 1: the cells seem to be separated by tab"),
        (
            "My genes\n\ngene,term\na,b\n",
            MEMBER,
            "the table seems to start at row 3, so set skip to 2",
        ),
        ("gene,terms\na,b\n", MEMBER, "row 1: there is no column `term`, only `gene`, `terms`"),
        ("gene,term,gene\n", MEMBER, "row 1: two columns are called `gene`"),
        (
            "gene,term\r\n\r\n\"a\r\nb\",c\r\nd, \r\n",
            MEMBER,
            "row 5: the cell in column `term` is empty",
        ),
        (&long, MEMBER, "row 50002: the cell in column `term` is empty"),
        ("gene,term\na,b\nc\n", MEMBER, "row 3: it has 1 cell, and row 1 has 2 cells"),
        ("gene,term\na,\"b\nc,d\n", MEMBER, "row 2: a quote is opened and never closed"),
        (
            "gene,w\na,\"1,5\"\n",
            weighed,
            "row 2: the cell in column `w` has `1,5`, which is not a number",
        ),
        ("gene,w\na,1e39\n", weighed, "row 2: the cell in column `w` is too large"),
        ("\"1,5\"\n", "(Number $1)", "row 1: the cell in column 1 has `1,5`"),
        ("gene, term\na, \"b\"\n", MEMBER, "row 2: the cell in column `term` has a space before"),
        ("gene,term\na,b\n\"c\" d,e\n", MEMBER, "row 3: text follows a closing quote"),
        (&long_quote, MEMBER, "row 2: text follows a closing quote"),
        ("\"gene\";\"term\"\n", MEMBER, "the cells seem to be separated by `;`"),
        ("", MEMBER, "f.csv: it has no header"),
        ("a\n", "(Gene \"$1\")", "names no column"),
        ("a,b\n", "(Member $1 $2)", "a column names a node"),
        ("a\n", "(List (Gene $1)", "lacks a `)`"),
        ("a\n", "(State (Gene $1) (Concept \"on\"))", "cannot make a StateLink"),
    ] {
        let folder = Folder::with(&[("f.csv", text), ("old.atoms", "kept")]);
        folder.assert_fails(&["import", "f.csv", "--as", template, "--out", "old.atoms"], 1, fault);
        assert_eq!(folder.read("old.atoms"), "kept");
    }
}

#[test]
fn each_file_can_have_a_template_with_values() {
    let folder =
        Folder::with(&[("a.csv", "name,p value,note\nb,0.50,x\nb,1e-3,y\n"), ("n.tsv", "02.50\n")]);
    let valued = r#"(Set (stv $"p value" 1) (Concept "all")
        (Gene $name (alist (cons (Predicate "notes") (StringValue $note "$1"))))) ; the last stays"#;
    folder.print(&[
        "import",
        "a.csv",
        "--as",
        valued,
        "n.tsv",
        "--as",
        "(Number $1)",
        "--out",
        "o.atoms",
    ]);
    let wanted = r#"(GeneNode "b" (alist (cons (PredicateNode "notes") (StringValue "y" "$1"))))
(SetLink (ConceptNode "all") (GeneNode "b") (alist (cons (PredicateNode "*-TruthValueKey-*") (FloatValue 0.001 1))))
(NumberNode "2.5")
"#;
    assert_eq!(folder.print(&["dump", "o.atoms"]), wanted);
}
