//! Fitting Guile's garbage collector into a process that also has drivers.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::libguile::guile;

/// Memory outside Guile's heap is reported in steps of this size, each of which may start a collection.
const REPORTED_BYTES: usize = 64 << 20;

type OutOfMemory = unsafe extern "C" fn(usize) -> *mut c_void;
type RootFilter = unsafe extern "C" fn(*const c_char, *mut c_void, usize) -> c_int;

/// A function of the collector, where the system finds those of the libraries that Guile links.
///
/// # Safety
///
/// `F` is its type.
unsafe fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe { guile().library.get(name).ok().map(|found| *found) }
}

/// # Safety
///
/// Guile has not started.
pub unsafe fn before_start() {
    // `boundary.scm` runs finalisers after each collection. A thread of their own would fight the
    // script's for locks, and could free a buffer while its driver shuts down.
    // SAFETY: it may be called before Guile starts.
    unsafe { (guile().scm_set_automatic_finalization_enabled)(0) };
    // The signals that it stops threads with by default are among those that LLVM takes for a crash.
    #[cfg(target_os = "linux")]
    for (name, offset) in [("GC_set_suspend_signal", 6), ("GC_set_thr_restart_signal", 5)] {
        // SAFETY: both take a signal, before the collector starts.
        unsafe {
            if let Some(set) = function::<unsafe extern "C" fn(c_int)>(name) {
                set(libc::SIGRTMIN() + offset);
            }
        }
    }
    // SAFETY: this is the type in `gc.h`.
    unsafe {
        let name = "GC_register_has_static_roots_callback";
        if let Some(register) = function::<unsafe extern "C" fn(RootFilter)>(name) {
            register(may_hold_scheme);
        }
    }
}

/// Scanning every library would be slow beside LLVM, and fatal while a driver unloads a kernel.
unsafe extern "C" fn may_hold_scheme(path: *const c_char, _: *mut c_void, _: usize) -> c_int {
    // SAFETY: the collector gives the path of a loaded library, if it knows that.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes());
    let has = |part: &[u8]| path.is_none_or(|path| path.windows(part.len()).any(|own| own == part));
    c_int::from(has(b"guile") || has(b"libgc."))
}

/// # Safety
///
/// Guile has started.
pub unsafe fn after_start() {
    // SAFETY: this is the type in `gc.h`.
    unsafe {
        if let Some(set) = function::<unsafe extern "C" fn(OutOfMemory)>("GC_set_oom_fn") {
            set(out_of_memory);
        }
    }
}

/// Guile's own handler throws, from whichever frame asked for memory.
unsafe extern "C" fn out_of_memory(bytes: usize) -> *mut c_void {
    let _ = writeln!(std::io::stderr(), "atomlane: out of memory: Guile was refused {bytes} bytes");
    // SAFETY: it takes no pointers. Unlike `exit`, it runs no handler that might allocate.
    unsafe { _exit(1) }
}

unsafe extern "C" {
    fn _exit(status: c_int) -> !;
}

/// Notes memory that a new object keeps alive, so that garbage which is small in Guile's heap and
/// large on a device is still collected.
pub fn note_allocation(bytes: usize) {
    static UNREPORTED: AtomicUsize = AtomicUsize::new(0);
    if UNREPORTED.fetch_add(bytes, Ordering::Relaxed) + bytes >= REPORTED_BYTES {
        // SAFETY: objects are made only in Guile mode. A collection runs no finaliser by itself.
        unsafe { (guile().scm_gc_register_allocation)(UNREPORTED.swap(0, Ordering::Relaxed)) }
    }
}
