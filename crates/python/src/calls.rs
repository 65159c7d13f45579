//! Calling the library: errors, the GIL and Ctrl-C.

use std::cell::{Cell, OnceCell};
use std::ffi::CString;
use std::rc::Rc;
use std::time::{Duration, Instant};

use atomlane::query::interruptible;
use pyo3::exceptions::{PyException, PyIndexError, PyMemoryError, PyUserWarning};
use pyo3::prelude::*;

pyo3::create_exception!(atomlane, Error, PyException, "What atomlane refused, and why.");

/// How often a long call looks for a signal.
pub const POLL: Duration = Duration::from_millis(50);

/// The exception that has an error's words.
pub fn raise(error: atomlane::Error) -> PyErr {
    let message = error.to_string();
    match error.unplaced() {
        atomlane::Error::Io { cause, .. } => std::io::Error::new(cause.kind(), message).into(),
        atomlane::Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        atomlane::Error::Range { .. } => PyIndexError::new_err(message),
        _ => Error::new_err(message),
    }
}

pub fn warn(py: Python, text: String) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(text.replace('\0', "\\0"))?, 1)
}

pub fn invalid(message: impl Into<String>) -> atomlane::Error {
    atomlane::Error::Invalid(message.into())
}

/// Runs `work` without the GIL. If a signal's handler raises, as Ctrl-C's does, it stops with that.
pub fn patiently<T: Send>(
    py: Python,
    work: impl FnOnce() -> atomlane::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let (raised, looked) = (Rc::new(OnceCell::new()), Cell::new(Instant::now()));
        let own = raised.clone();
        let should_stop = move || {
            if own.get().is_none() && looked.get().elapsed() > POLL {
                if let Some(Err(exception)) = Python::try_attach(|py| py.check_signals()) {
                    own.get_or_init(|| exception);
                }
                looked.set(Instant::now());
            }
            own.get().is_some()
        };
        let outcome = interruptible(should_stop, work);
        Rc::into_inner(raised).and_then(OnceCell::into_inner).map_or(outcome.map_err(raise), Err)
    })
}
