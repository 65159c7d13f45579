//! Guile's thread, and the script that its calls act on.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::path::Path;
use std::ptr::NonNull;
use std::rc::Rc;

use atomlane_core::{Error, Place, Result};
use atomlane_script::Script;
use atomlane_script::embed::{Datum, Embedding, Site};

use crate::libguile::guile;
use crate::scm::Scm;
use crate::{Program, boundary, collector, interrupt};

const SCHEME: &str = concat!(
    include_str!("scheme/boundary.scm"),
    include_str!("scheme/modules.scm"),
    include_str!("scheme/logger.scm"),
    include_str!("scheme/main.scm"),
    "\0"
);

thread_local! {
    /// It is here only while Scheme runs, and no call has it.
    static LENT: Cell<Option<NonNull<Script>>> = const { Cell::new(None) };
    static SITE: RefCell<Option<Rc<Site>>> = const { RefCell::new(None) };
    static COMMAND_LINE: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    /// What went wrong in an `equal?`, which cannot throw. The next call does.
    static UNTOLD: Cell<Option<Error>> = const { Cell::new(None) };
}

/// # Safety
///
/// As for [`crate::run`], which is its one caller.
pub unsafe fn run(mut script: Script, program: Program) -> Result<u8> {
    let (file, folder) = match &program {
        Program::Script { path, args } => {
            let file = path.to_string_lossy().into_owned();
            COMMAND_LINE.set([std::slice::from_ref(&file), args].concat());
            let folder = std::path::absolute(path).map_err(|cause| Error::io(path, cause))?;
            let folder = folder.parent().unwrap_or(&folder).to_owned();
            (if path == "-" { "<stdin>".to_owned() } else { file }, folder)
        }
        Program::Repl => ("<prompt>".to_owned(), Path::new("").to_owned()),
    };
    // SAFETY: the caller trusts the program's kernels.
    SITE.set(Some(Rc::new(unsafe {
        Site::new(Place { file, line: 1, column: 1 }, &folder).trusted()
    })));
    // SAFETY: Guile starts here, once.
    unsafe {
        collector::before_start();
        (guile().scm_init_guile)();
        collector::after_start();
        boundary::install(&mut script);
    }
    let evaluate = guile().scm_c_eval_string as *const _;
    // SAFETY: it takes a string that ends in a zero.
    let main = || unsafe { boundary::behind_barrier(evaluate, SCHEME.as_ptr().cast()) };
    let ending = atomlane_query::interruptible(interrupt::is_raised, || lend(&mut script, main));
    let status = status_of(ending)?;
    if status == 0 {
        UNTOLD.take().map_or_else(|| script.finish(), Err)?;
    }
    Ok(status)
}

/// Scheme ends with a status, or with the text of an exception and whether a form threw that.
fn status_of(ending: Option<Scm>) -> Result<u8> {
    if let Some(status) = ending.and_then(Scm::as_integer) {
        return Ok(status as u8);
    }
    let (text, has_place) = ending.and_then(Scm::as_pair).unzip();
    let text = text.and_then(Scm::as_string).unwrap_or_else(|| "Guile failed".to_owned());
    let error = Error::Invalid(text);
    Err(if has_place == Some(Scm::TRUE) { error.at(site()?.place.clone()) } else { error })
}

/// Puts back what was lent, also in a panic.
struct Restore(Option<NonNull<Script>>);

impl Drop for Restore {
    fn drop(&mut self) {
        LENT.set(self.0);
    }
}

/// Lets the calls that Scheme makes during `work` use a script.
pub fn lend<T>(script: &mut Script, work: impl FnOnce() -> T) -> T {
    let _before = Restore(LENT.replace(Some(script.into())));
    work()
}

fn wrong_thread() -> Error {
    Error::Unsupported("threads are not supported: only the script's own can use atoms".to_owned())
}

fn site() -> Result<Rc<Site>> {
    SITE.with_borrow(Clone::clone).ok_or_else(wrong_thread)
}

/// Runs one call on the script that is lent.
pub fn with_space<T>(call: impl FnOnce(&mut Embedding) -> T) -> Result<T> {
    let (lent, site) = (Restore(LENT.take()), site()?);
    // SAFETY: `lend` has the script's only reference and does not use it, and it is lent to one call.
    let script = unsafe { lent.0.ok_or_else(wrong_thread)?.as_mut() };
    let mut space = Embedding::new(script, &site);
    let outcome = call(&mut space);
    for warning in space.take_warnings() {
        let _ = writeln!(std::io::stderr(), "atomlane: warning: {warning}");
    }
    Ok(outcome)
}

pub fn are_equal(a: &Datum, b: &Datum) -> bool {
    match with_space(|space| space.are_equal(a, b)) {
        Ok(outcome) => outcome.map_err(|error| UNTOLD.set(Some(error))).unwrap_or(false),
        Err(_) => a.atom().is_some() && a.atom() == b.atom(),
    }
}

pub fn take_untold() -> Result<()> {
    UNTOLD.take().map_or(Ok(()), Err)
}

/// It is empty at the prompt.
pub fn command_line() -> Vec<String> {
    COMMAND_LINE.with_borrow(Clone::clone)
}

pub fn set_place(line: u64, column: u64) {
    SITE.with_borrow_mut(|site| {
        if let Some(site) = site.as_mut().map(Rc::make_mut) {
            (site.place.line, site.place.column) = (line, column);
        }
    });
}
