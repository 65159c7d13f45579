//! Snapshots, as files of the commands.

use std::io::Write;

use atomlane::formats::snapshot::Snapshot;
use atomlane::{AtomId, atomese};

use crate::TREES;
use crate::folder::{Folder, Ran};

/// Written by 0.2.0. Every later version must open it, so it is never written again.
const FORMAT_1: &[u8] = include_bytes!("../snapshots/format-1.atoms");

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort();
    lines
}

#[test]
fn the_first_format_still_opens() {
    let table = Snapshot::bytes(FORMAT_1).open(&atomlane::open("cpu://").unwrap()).unwrap();
    let mut text = Vec::new();
    atomese::dump(&table, &mut text).unwrap();
    let wanted = include_str!("../snapshots/format-1.scm");
    assert_eq!(sorted_lines(str::from_utf8(&text).unwrap()), sorted_lines(wanted));
    let oak = table.find(&atomese::parse_atom(r#"(Concept "oak")"#).unwrap()).unwrap().unwrap();
    assert_eq!((oak, table.contains(AtomId(2))), (AtomId(0), false));
    assert_eq!(table.incoming(oak).unwrap().len(), 3);
}

#[test]
fn every_cut_and_every_changed_byte_is_refused() {
    let cpu = atomlane::open("cpu://").unwrap();
    for at in 0..FORMAT_1.len() {
        let error = Snapshot::bytes(&FORMAT_1[..at]).open(&cpu).err().unwrap();
        assert!(error.to_string().contains("cut short"), "{error}");
        let mut changed = FORMAT_1.to_vec();
        changed[at] ^= 1 << (at % 8);
        assert!(Snapshot::bytes(&changed).open(&cpu).is_err(), "byte {at}");
    }
}

#[test]
fn every_command_takes_one() {
    let query = r#"(cog-execute! (Meet (Inheritance (Variable "$x") (Concept "tree"))))"#;
    let folder = Folder::with(&[("t.scm", TREES), ("q.scm", query)]);
    for name in ["t.atoms", "t.ATOMS.zst"] {
        folder.print(&["dump", "t.scm", "--out", name]);
        for rest in [&["dump"][..], &["run", "q.scm"], &["incoming", "--atom", "(Concept \"oak\")"]]
        {
            let from = |file| folder.print(&[&[rest[0], file], &rest[1..]].concat());
            assert_eq!(from(name), from("t.scm"));
        }
    }
    std::fs::rename(folder.0.path().join("t.atoms"), folder.0.path().join("renamed")).unwrap();
    assert!(folder.print(&["stats", "renamed"]).starts_with("atoms 7\n"));
    let packed = std::fs::read(folder.0.path().join("t.ATOMS.zst")).unwrap();
    for name in ["-", "/dev/stdin"] {
        for (bytes, count) in [(FORMAT_1, "atoms 10\n"), (&packed, "atoms 7\n")] {
            let mut piped = folder.command(&["stats", name]).spawn().unwrap();
            piped.stdin.take().unwrap().write_all(bytes).unwrap();
            assert!(Ran::from(piped.wait_with_output().unwrap()).out.starts_with(count), "{name}");
        }
    }
}

#[test]
fn the_longest_name_of_a_type_is_saved_and_opened() {
    let folder = Folder::with(&[("t.scm", &format!("({} \"n\")", "T".repeat(256)))]);
    for name in ["t.atoms", "dumped.scm"] {
        folder.print(&["dump", "t.scm", "--out", name]);
        assert_eq!(folder.print(&["dump", name]), folder.print(&["dump", "t.scm"]));
    }
}

#[test]
fn states_scopes_and_definitions_go_on_working() {
    let text = |state: &str, variable: &str| {
        format!(
            r#"(State (Concept "light") (Concept "{state}"))
            (Lambda (Variable "{variable}") (List (Variable "{variable}")))
            (Define (DefinedSchema "two") (Number 2))"#
        )
    };
    let other = r#"(Define (DefinedSchema "two") (Number 3))"#;
    let folder = Folder::with(&[
        ("a.scm", &text("on", "$a")),
        ("b.scm", &text("off", "$b")),
        ("c.scm", other),
    ]);
    folder.print(&["dump", "a.scm", "--out", "a.atoms"]);
    folder.print(&["dump", "b.scm", "--out", "b.atoms"]);
    let wanted = folder.print(&["dump", "a.scm", "b.scm"]);
    assert_eq!((wanted.matches("StateLink").count(), wanted.matches("Lambda").count()), (1, 1));
    for [first, second] in [["a.atoms", "b.scm"], ["a.scm", "b.atoms"], ["a.atoms", "b.atoms"]] {
        assert_eq!(sorted_lines(&folder.print(&["dump", first, second])), sorted_lines(&wanted));
    }
    folder.assert_fails(&["stats", "a.atoms", "c.scm"], 1, "two");
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let (folder, last) = (Folder::with(&[]), FORMAT_1.len() - 1);
    let version = FORMAT_1.windows(14).position(|text| text == br#""atomlane":"1""#).unwrap() + 12;
    let with = |at: usize, byte| [&FORMAT_1[..at], &[byte], &FORMAT_1[at + 1..]].concat();
    for (bytes, fault) in [
        (Vec::new(), "bad.atoms: the snapshot is cut short"),
        (FORMAT_1[..last].to_vec(), "bad.atoms: the snapshot is cut short"),
        ([FORMAT_1, b"\n"].concat(), "bad.atoms: the snapshot is damaged"),
        (with(last, 0xff), "the checksum of `values.trees` is wrong"),
        (with(version, b'2'), "bad.atoms: the snapshot is in format 2"),
    ] {
        std::fs::write(folder.0.path().join("bad.atoms"), bytes).unwrap();
        folder.assert_fails(&["stats", "bad.atoms"], 1, fault);
    }
}
