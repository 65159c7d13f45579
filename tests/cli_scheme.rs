//! `atomlane scheme`, on the real Guile.

#![cfg(target_os = "linux")]

mod folder;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command};
use std::time::Duration;

use folder::{Folder, Ran};

macro_rules! files {
    ($folder:literal: $($name:literal),*) => { [$(($name, include_str!(concat!($folder, $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] =
    &files!("scheme/": "checks.scm", "atoms.scm", "grounded.scm", "collected.scm", "endless.scm");
const EXAMPLES: &[(&str, &str)] = &files!(
    "../examples/scheme/":
    "vectors.cl", "multiply.scm", "accumulate.scm", "dot-product.scm", "unit-test.scm"
);

const DEVICES: &[&str] = &[
    "cpu://",
    "opencl://",
    #[cfg(feature = "wgpu")]
    "wgpu://",
];

/// Runs a script that checks itself.
#[track_caller]
fn assert_passes(folder: &Folder, script: &str, device: &str) {
    let ran = folder.run(&["scheme", script, "--device", device]);
    assert!(ran.status == Some(0) && ran.out.contains("# of expected passes"), "{device}: {ran:?}");
}

#[test]
fn atoms_and_values_act_as_opencogs() {
    DEVICES.iter().for_each(|device| assert_passes(&Folder::with(SCRIPTS), "atoms.scm", device));
}

#[test]
fn grounded_nodes_call_back() {
    DEVICES.iter().for_each(|device| assert_passes(&Folder::with(SCRIPTS), "grounded.scm", device));
}

#[test]
fn scripts_for_opencl_node_run() {
    for device in ["opencl://", "cpu://"] {
        let (folder, tmp) = (Folder::with(&[]), Folder::with(&[]));
        for (name, text) in EXAMPLES {
            let text = text.replace("/tmp/", &format!("{}/", tmp.0.path().display()));
            std::fs::write(folder.0.path().join(name), text.replace("opencl://", device)).unwrap();
        }
        let print = |script| folder.print(&["scheme", script, "--device", device]);
        assert_eq!(print("multiply.scm"), "(BoolValue 1)\n(OpenclFloatValue 4 10 18)\n");
        assert_eq!(
            print("accumulate.scm"),
            "(OpenclFloatValue 0 0 0)\n(OpenclFloatValue 102 204 51)\n"
        );
        assert_eq!(
            print("dot-product.scm"),
            "(LinkValue\n  (FloatValue 1 2 3)\n  (FloatValue 4 5 6))\n(FloatValue 5 7 9)\n(FloatValue 32)\n"
        );
        assert_passes(&folder, "unit-test.scm", device);
        assert_passes(&tmp, folder.0.path().join("unit-test.scm").to_str().unwrap(), device);
    }
}

#[test]
fn the_manual_shows_the_example_as_it_is() {
    assert!(include_str!("../docs/migrating.md").contains(EXAMPLES[1].1));
}

#[test]
fn a_script_has_its_arguments_and_its_status() {
    let failing = r#"(use-modules (opencog test-runner)) (opencog-test-runner) (test-begin "t")
                     (test-assert "a" #f) (test-assert "b" #t) (test-assert "c" #f) (test-end "t")"#;
    let lost_job = r#"(define node (OpenclNode "vectors.cl"))
        (cog-set-value! node (Predicate "*-open-*") (Type 'FloatValue))
        (cog-set-value! node (Predicate "*-write-*") (Section (Item "subtract") (ConnectorSeq)))"#;
    let folder = Folder::with(&[
        ("é.scm", "#!/usr/bin/env guile\n!#\n(write (command-line))"),
        ("exit.scm", "(display 1) (exit 7) (display 2)"),
        ("throws.scm", "(Concept \"a\")\n  (List 5)"),
        ("open.scm", "(Concept \"a\")\n(List"),
        ("failing.scm", failing),
        ("job.scm", lost_job),
        EXAMPLES[0],
    ]);
    let mut in_c_locale = folder.command(&["scheme", "é.scm", "--", "-1", "b"]);
    assert_eq!(
        Ran::from(in_c_locale.env("LC_ALL", "C").output().unwrap()).out,
        r#"("é.scm" "-1" "b")"#
    );
    assert_eq!(folder.feed(&["scheme", "-"], "(display (Item \"é\"))").out, "(Item \"é\")\n");
    let ran = folder.run(&["scheme", "exit.scm"]);
    assert_eq!((ran.status, &*ran.out), (Some(7), "1"));
    assert_eq!(folder.run(&["scheme", "failing.scm"]).status, Some(2));
    folder.assert_fails(&["scheme", "throws.scm"], 1, "throws.scm:2:3: In procedure ListLink");
    folder.assert_fails(&["scheme", "open.scm"], 1, "open.scm:2:6");
    folder.assert_fails(&["scheme", "absent.scm"], 1, "absent.scm");
    folder.assert_fails(&["scheme", "job.scm"], 1, "the job written at job.scm:3:9 failed");
}

#[test]
fn a_child_process_sees_every_opencl_driver() {
    let loader = r#"#include <stdlib.h>
        #include <string.h>
        extern "C" int clGetPlatformIDs() { strtok(getenv("OCL_ICD_FILENAMES"), ":"); return -1001; }"#;
    let script = r#"(define node (OpenclNode (string-append "opencl://:" (getcwd) "/vectors.cl")))
        (catch #t
          (lambda () (cog-set-value! node (Predicate "*-open-*") (Type 'FloatValue)))
          (lambda error (write error (current-error-port))))
        (system "printenv OCL_ICD_FILENAMES")"#;
    let folder = Folder::with(&[("loader.cpp", loader), ("child.scm", script), EXAMPLES[0]]);
    let mut command = folder.command(&["scheme", "child.scm", "--device", "cpu://"]);
    let mut compiler = Command::new("c++");
    compiler.args(["-shared", "-fPIC", "loader.cpp", "-o", "loader.so"]);
    assert!(compiler.current_dir(command.get_current_dir().unwrap()).status().unwrap().success());
    command.envs([("OPENCL_DYLIB_PATH", "./loader.so"), ("OCL_ICD_FILENAMES", "one.so:two.so")]);
    let ran = Ran::from(command.output().unwrap());
    assert!(ran.out == "one.so:two.so\n" && ran.err.contains("no OpenCL driver"), "{ran:?}");
}

#[test]
fn a_missing_guile_names_its_package() {
    let folder = Folder::with(&[]);
    let ran = Ran::from(
        folder.command(&["scheme"]).env("ATOMLANE_LIBGUILE", "absent.so").output().unwrap(),
    );
    assert!(ran.status == Some(1) && ran.err.contains("guile-3.0-libs"), "{ran:?}");
}

#[test]
fn other_commands_point_here() {
    let programs = [
        "(display 1)",
        "(define (f) 1)",
        "(define s \"a\")",
        "(FloatValue (iota 3))",
        "(List '())",
    ];
    for (program, command) in programs.iter().zip(["run", "stats", "dump"].iter().cycle()) {
        Folder::with(&[("p.scm", program)]).assert_fails(
            &[command, "p.scm"],
            1,
            "`atomlane scheme`",
        );
    }
    let grounded = r#"(cog-execute! (Evaluation (GroundedPredicate "scm: f") (List)))"#;
    let incoming = ["incoming", "p.scm", "--atom", "(List)"];
    Folder::with(&[("p.scm", grounded)]).assert_fails(&incoming, 1, "`atomlane scheme`");
}

#[test]
fn device_memory_is_freed_with_its_value() {
    let peak: u64 = Folder::with(SCRIPTS).print(&["scheme", "collected.scm"]).parse().unwrap();
    assert!(peak < 800, "{peak} MiB");
}

/// Sends Ctrl-C once `endless` has started, and gives the status and what is printed after that.
fn interrupted(mut child: Child) -> (Option<i32>, String) {
    let mut out = BufReader::new(child.stdout.take().unwrap());
    assert!((&mut out).lines().any(|line| line.unwrap().ends_with("started")));
    // The outcome is the same if the signal comes before the join does, but less is tested.
    std::thread::sleep(Duration::from_millis(500));
    let kill = Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status();
    assert!(kill.unwrap().success());
    let mut rest = String::new();
    out.read_to_string(&mut rest).unwrap();
    (child.wait().unwrap().code(), rest)
}

#[test]
fn ctrl_c_interrupts_a_query() {
    let folder = Folder::with(SCRIPTS);
    let start = |args: &[&str], input: &str| {
        let mut child = folder.command(args).spawn().unwrap();
        write!(child.stdin.take().unwrap(), "(primitive-load \"endless.scm\")\n{input}\n").unwrap();
        child
    };
    let after = "(display (cog-execute! (SizeOf (List (Item \"a\")))))";
    let uncaught = start(&["scheme", "-"], &format!("(endless) {after}"));
    assert_eq!(interrupted(uncaught), (Some(130), String::new()));

    let caught = start(&["scheme", "-"], &format!("(catch 'signal endless noop) {after}"));
    assert_eq!(interrupted(caught), (Some(0), "(FloatValue 1)\n".to_owned()));

    let (status, rest) = interrupted(start(&["scheme"], &format!("(endless)\n{after}")));
    assert!(
        status == Some(0) && rest.contains("User interrupt") && rest.contains("(FloatValue 1)"),
        "{rest}"
    );
}
