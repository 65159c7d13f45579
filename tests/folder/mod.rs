//! A scratch folder to run the command in.

#![allow(dead_code, reason = "each test program uses a part of it")]

use std::io::Write;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub struct Folder(pub TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Self { status: output.status.code(), out, err }
    }
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("atomlane tést ").tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.prepare(Command::new(env!("CARGO_BIN_EXE_atomlane")), args)
    }

    /// The command as the last words of the shell script `setup`, which sets its limits.
    pub fn command_after(&self, setup: &str, args: &[&str]) -> Command {
        let mut shell = Command::new("sh");
        let script = format!("set -e; ulimit -c 0; {setup} \"$0\" \"$@\"");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_atomlane")]);
        self.prepare(shell, args)
    }

    fn prepare(&self, mut command: Command, args: &[&str]) -> Command {
        command.args(args).env("ATOMLANE_DEVICE", "cpu://").current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn feed(&self, args: &[&str], input: &str) -> Ran {
        let mut child = self.command(args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.feed(args, "")
    }

    #[track_caller]
    pub fn print(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert!(ran.status == Some(0) && ran.err.is_empty(), "{ran:?}");
        ran.out
    }

    #[track_caller]
    pub fn assert_fails(&self, args: &[&str], status: i32, cause: &str) {
        let ran = self.run(args);
        assert!(ran.status == Some(status) && ran.out.is_empty(), "{ran:?}");
        assert!(ran.err.contains(cause), "{ran:?}");
    }

    /// Runs Python here, with NumPy as `np`.
    #[track_caller]
    pub fn numpy(&self, code: &str) {
        let mut python = Command::new("python3");
        python.args(["-c", &format!("import numpy as np; {code}")]).current_dir(self.0.path());
        assert!(python.status().unwrap().success(), "{code}");
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}
