//! Ctrl-C.
//!
//! Guile runs a signal's handler only between Scheme's steps. So ours comes first, and raises a flag
//! that queries look at. Whichever of the two takes the flag throws the one exception.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_RAISED: AtomicBool = AtomicBool::new(false);
static IS_AT_PROMPT: AtomicBool = AtomicBool::new(false);

pub fn is_raised() -> bool {
    IS_RAISED.load(Ordering::Relaxed)
}

pub fn take() -> bool {
    IS_RAISED.swap(false, Ordering::Relaxed)
}

/// Ctrl-C is ignored at the prompt, where Guile would hold it against the next input.
pub fn set_at_prompt(is_at_prompt: bool) {
    IS_AT_PROMPT.store(is_at_prompt, Ordering::Relaxed);
}

/// Puts our handler ahead of the one that Guile has just installed.
#[cfg(unix)]
pub fn install() {
    use std::ffi::c_int;
    use std::sync::OnceLock;

    static GUILES: OnceLock<unsafe extern "C" fn(c_int)> = OnceLock::new();

    unsafe extern "C" fn handle(signal: c_int) {
        if IS_AT_PROMPT.load(Ordering::Relaxed) {
            return;
        }
        // A second one ends a process that has not heeded the first.
        let is_stuck = IS_RAISED.swap(true, Ordering::Relaxed);
        // SAFETY: all of these may be called from a signal's handler.
        unsafe {
            if is_stuck {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            } else if let Some(guiles) = GUILES.get() {
                guiles(signal);
            }
        }
    }

    // SAFETY: the old action is known to be a plain function before it is taken for one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGINT, std::ptr::null(), &mut action);
        let old = action.sa_sigaction;
        if old != libc::SIG_DFL && old != libc::SIG_IGN && action.sa_flags & libc::SA_SIGINFO == 0 {
            GUILES.get_or_init(|| std::mem::transmute::<usize, unsafe extern "C" fn(c_int)>(old));
            action.sa_sigaction = handle as *const () as usize;
            libc::sigaction(libc::SIGINT, &action, std::ptr::null_mut());
        }
    }
}

/// Ctrl-C ends the process there.
#[cfg(not(unix))]
pub fn install() {}
