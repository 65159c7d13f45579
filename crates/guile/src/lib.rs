//! Runs Guile scripts with an atomlane table as their AtomSpace.
//!
//! Guile is the system's own, loaded at run time. Its exceptions and continuations are `longjmp`s,
//! which must not pass a Rust frame. So Rust has one primitive, which checks every type before it
//! converts and *returns* its failures; a wrapper in Scheme throws them. A call back into Scheme
//! goes through a barrier that turns every way out into a return.
//!
//! Guile's collector scans whole stacks, so Scheme runs on a thread whose stack is large enough that
//! no recursion over an atom has to move to another.

mod boundary;
mod call;
mod collector;
mod constructors;
mod interrupt;
mod libguile;
mod object;
mod procedures;
mod scm;
mod session;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use atomlane_core::{Error, Result};
use atomlane_script::Script;

const STACK_BYTES: usize = 128 << 20;

/// What Guile is to run.
pub enum Program {
    /// A script, which is standard input if its path is `-`.
    Script {
        /// The first word of its `(command-line)`.
        path: PathBuf,
        /// The other words.
        args: Vec<String>,
    },
    /// Guile's prompt.
    Repl,
}

/// Runs a program to its end, and gives the status that it exits with. An exception that it does
/// not catch is an error, and so is a job that failed unseen.
///
/// A process can call this once. Guile keeps its threads and its handler of Ctrl-C afterwards.
///
/// # Safety
///
/// The program can launch any kernel and call any C function, so the caller must trust it.
pub unsafe fn run(script: Script, program: Program) -> Result<u8> {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if HAS_STARTED.swap(true, Ordering::Relaxed) {
        return Err(Error::Invalid("Guile runs only once in a process".to_owned()));
    }
    libguile::load()?;
    let (done, outcome) = mpsc::channel();
    let body = move || {
        // SAFETY: the library is loaded, this is the only call, and the caller trusts the program.
        let _ = done.send(unsafe { session::run(script, program) });
        // The collector expects the thread that started it to last as long as the process.
        loop {
            thread::park();
        }
    };
    let failure = |code| Error::Driver { call: "running Guile's thread", code };
    let builder = thread::Builder::new().name("guile".to_owned()).stack_size(STACK_BYTES);
    builder.spawn(body).map_err(|cause| failure(cause.to_string()))?;
    outcome.recv().map_err(|cause| failure(cause.to_string()))?
}
