//! Running out of the host's memory is an error, where Rust's own handler would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

/// The system's allocator, which ends the command with a message when it refuses.
struct Reporting;

fn granted(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        // Standard error has no buffer, so this allocates nothing.
        let _ =
            writeln!(std::io::stderr(), "atomlane: out of memory: the host refused {bytes} bytes");
        // SAFETY: it takes no pointers. Unlike `exit`, it runs no handler that might allocate.
        unsafe { libc::_exit(1) }
    }
    memory
}

// SAFETY: each call is passed on unchanged, and none unwinds.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's terms are the same.
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
