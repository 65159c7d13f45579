//! The command when it is killed, the disk is full, a kernel overruns, or names look like shell syntax.
//!
//! A limit on the size of files stops a write at a chosen byte. By default its signal kills the
//! process there; if that is ignored, the write fails as it does on a full disk.

#![cfg(target_os = "linux")]

mod folder;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use folder::{Folder, Ran};

fn killed_at(bytes: u64) -> String {
    format!("exec prlimit --fsize={bytes}:")
}

fn full_at(bytes: u64) -> String {
    format!("trap '' XFSZ; {}", killed_at(bytes))
}

/// A folder whose `cxx` runs `prologue`, and then the real compiler.
fn with_compiler(prologue: &str, files: &[(&str, &str)]) -> Folder {
    let script = format!("#!/bin/sh\n{prologue}\nexec c++ \"$@\"\n");
    let folder = Folder::with(&[files, &[("cxx", &script)]].concat());
    fs::set_permissions(folder.0.path().join("cxx"), fs::Permissions::from_mode(0o700)).unwrap();
    folder
}

fn run(folder: &Folder, setup: &str, args: &[&str]) -> Ran {
    let mut command = folder.command_after(setup, args);
    command.env("CXX", folder.0.path().join("cxx")).env("ATOMLANE_CACHE_DIR", "cache");
    command.env_remove("ATOMLANE_NO_CACHE").output().unwrap().into()
}

#[test]
fn an_output_that_is_cut_short_keeps_the_old_file() {
    let atoms: String = (0..2000).map(|name| format!("(ItemNode \"{name}\")\n")).collect();
    let rows: String = (0..2000).map(|name| format!("{name}\n")).collect();
    let query = r#"(define x (Variable "x"))
        (cog-execute! (Meet (TypedVariable x (Type 'Item)) (Present x)))"#;
    let (dump, import) = (["dump", "new.scm"], ["import", "new.csv", "--as", "(Item $1)"]);
    let answer = ["run", "new.scm", "query.scm"];
    for (command, out) in [
        (&dump[..], "out.scm"),
        (&dump, "out.atoms"),
        (&dump, "out.atoms.gz"),
        (&import, "out.scm"),
        (&import, "out.atoms"),
        (&answer, "out.csv"),
        (&answer, "out.dot"),
    ] {
        let folder = Folder::with(&[
            ("new.scm", &atoms),
            ("new.csv", &rows),
            ("query.scm", query),
            (out, "old"),
        ]);
        let args = [command, &["--out", out]].concat();
        let full = run(&folder, &full_at(1000), &args);
        assert!(
            full.status == Some(1) && full.err.contains(&format!("{out}: File too large")),
            "{full:?}"
        );
        assert_eq!(run(&folder, &killed_at(1000), &args).status, None);
        assert_eq!(
            fs::read_dir(folder.0.path()).unwrap().count(),
            4,
            "nothing is left beside {out}"
        );
        assert_eq!(folder.read(out), "old");

        folder.print(&args);
        match command == answer {
            true => assert!(folder.read(out).lines().count() > 2000),
            false => assert_eq!(folder.print(&["dump", out]), atoms),
        }
    }
}

#[test]
fn a_snapshot_with_no_room_to_be_unpacked_is_an_error() {
    let atoms: String = (0..2000).map(|name| format!("(ItemNode \"{name}\")\n")).collect();
    let folder = Folder::with(&[("a.scm", &atoms)]);
    for out in ["a.atoms", "a.atoms.gz"] {
        folder.print(&["dump", "a.scm", "--out", out]);
    }
    // After other atoms, a snapshot is added by way of a temporary file too.
    let (packed, second) = (&["stats", "a.atoms.gz"][..], &["stats", "a.scm", "a.atoms"][..]);
    for (args, room) in [(packed, 1000), (second, 1000), (second, atoms.len() as u64 - 1)] {
        let full = run(&folder, &full_at(room), args);
        assert!(full.status == Some(1) && full.err.contains("File too large"), "{full:?}");
    }
}

#[test]
fn a_cache_entry_that_is_cut_short_does_no_harm() {
    // The table makes the entry the largest file that the command writes.
    let kernel = "constant int table[50000] = { 42 };
                  kernel void k(global int *out) { *out = table[*out]; }";
    let folder = with_compiler("ulimit -S -f unlimited", &[("k.cl", kernel)]);
    let launch = |setup: &str| run(&folder, setup, &["launch", "k.cl", "k", "zeros:1"]);
    let sizes = || -> Vec<u64> {
        let files = fs::read_dir(folder.0.path().join("cache")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).collect()
    };
    assert_eq!(launch("exec").out, "out = 42\n");
    let almost = sizes()[0] - 16;
    run(&folder, "exec", &["cache", "clear"]);

    assert_eq!((&*launch(&full_at(almost)).out, sizes()), ("out = 42\n", vec![]));
    assert_eq!((launch(&killed_at(almost)).status, sizes()), (None, vec![almost]));
    for _compiled_then_cached in 0..2 {
        assert_eq!(launch("exec").out, "out = 42\n");
    }
}

#[test]
fn shell_syntax_reaches_the_compiler_as_it_is() {
    const ODD: &str = "$(echo);`echo`|&'*";
    let (file, option) = (format!("a \"{ODD}.cl"), format!("-frandom-seed={ODD}"));
    let kernel = "kernel void k(global int *out) { *out = 42; }";
    let folder = with_compiler("printf '%s\\n' \"$@\" >>arguments", &[(&file, kernel)]);
    let scratch = folder.0.path().join(ODD);
    fs::create_dir(&scratch).unwrap();

    let mut command = folder.command(&["launch", &file, "k", "zeros:1", "--options", &option]);
    command.env("CXX", "./cxx").env("TMPDIR", &scratch).env("ATOMLANE_NO_CACHE", "1");
    let ran = Ran::from(command.output().unwrap());
    assert_eq!(ran.out, "out = 42\n", "{ran:?}");
    let arguments = folder.read("arguments");
    assert!(arguments.lines().any(|word| word == option), "{arguments}");
    assert!(arguments.lines().any(|word| word.starts_with(scratch.to_str().unwrap())));
}

#[test]
fn a_kernel_that_overruns_is_an_error_unless_checks_are_off() {
    let text = "kernel void k(global int *out, global const int *in) {\n*out = 1 + in[*out]; }";
    let folder = Folder::with(&[("a.cl", text)]);
    let launch = |at, flags: &[&'static str]| [&["launch", "a.cl", "k", at, "5"], flags].concat();
    let cause =
        "a.cl:2:12: kernel `k` went out of bounds: work-item (0, 0, 0) used index 1 of `in`";
    folder.assert_fails(&launch("1", &[]), 1, cause);
    folder.assert_fails(&launch("1", &["--no-check", "--check"]), 1, cause);
    assert_eq!(folder.print(&launch("0", &[])), "out = 6\n");
    // It reads what the allocation was rounded up by.
    assert!(folder.print(&launch("1", &["--no-check"])).starts_with("out = "));
}
