//! Peers that are Python programs. They are built into this binary, which then runs anywhere.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::harness::Outcome;

macro_rules! scripts {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../peers/", $name)))),*] };
}
const SCRIPTS: &[(&str, &str)] = scripts!(
    "serve.py",
    "members.py",
    "with_atomlane.py",
    "with_torch.py",
    "with_scipy.py",
    "with_numpy.py",
    "with_numexpr.py",
    "with_cupy.py",
    "with_duckdb.py",
    "with_pyopencl.py",
    "cub_columns.cu",
    "cub_sort.cu"
);

/// A running peer. `serve.py` is the other half of the protocol.
pub struct Peer {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
    pub answer: String,
}

impl Peer {
    /// Starts the function `work` of `with_<library>.py` in `folder`, unless the library is missing.
    pub fn start(
        folder: &Path,
        library: &str,
        work: &str,
        args: &[&dyn ToString],
    ) -> Outcome<Option<Self>> {
        let probe = format!(
            "import importlib.util, sys; sys.exit(not importlib.util.find_spec('{library}'))"
        );
        if !Command::new("python3")
            .args(["-c", &probe])
            .status()
            .is_ok_and(|status| status.success())
        {
            return Ok(None);
        }
        SCRIPTS.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))?;
        let mut python = Command::new("python3");
        python.arg(format!("with_{library}.py")).current_dir(folder);
        Self::serving(&mut python, work, args).map(Some)
    }

    /// Starts any program that keeps the protocol.
    pub fn serving(program: &mut Command, work: &str, args: &[&dyn ToString]) -> Outcome<Self> {
        let mut child = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
        let mut peer = Self { child, replies, answer: String::new() };
        peer.switch_to(work, args).map(|()| peer)
    }

    pub fn start_if(
        wanted: bool,
        folder: &Path,
        library: &str,
        work: &str,
        args: &[&dyn ToString],
    ) -> Outcome<Option<Self>> {
        if wanted { Self::start(folder, library, work, args) } else { Ok(None) }
    }

    /// Moves on to other work, which can use what the peer has loaded.
    pub fn switch_to(&mut self, work: &str, args: &[&dyn ToString]) -> Outcome {
        let words: Vec<_> =
            [work.to_owned()].into_iter().chain(args.iter().map(|arg| arg.to_string())).collect();
        self.answer = self.ask(&words.join("\t"))?;
        Ok(())
    }

    pub fn run(&mut self, times: u64) -> Outcome<Duration> {
        Ok(Duration::from_secs_f64(self.ask(&times.to_string())?.parse()?))
    }

    fn ask(&mut self, line: &str) -> Outcome<String> {
        writeln!(self.child.stdin.as_mut().ok_or("no pipe")?, "{line}")?;
        Ok(self.replies.next().ok_or("the peer ended early")??)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.child.wait();
    }
}
