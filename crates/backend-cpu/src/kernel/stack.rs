//! Gives a kernel with large private variables a stack that holds them.

use atomlane_core::{Error, Result};

/// A kernel with more private variables than this does not run on a thread's own stack.
const THREAD_STACK_BYTES: u64 = 128 << 10;

pub fn with_room_for<T>(private_bytes: u64, work: impl FnOnce() -> T) -> Result<T> {
    if private_bytes <= THREAD_STACK_BYTES { Ok(work()) } else { on_new_stack(private_bytes, work) }
}

/// corosensei cannot switch stacks there.
#[cfg(all(windows, target_arch = "aarch64"))]
fn on_new_stack<T>(_: u64, _: impl FnOnce() -> T) -> Result<T> {
    let what = "on Windows on ARM, the size of a work-item's private variables";
    Err(Error::limit(what, THREAD_STACK_BYTES as usize))
}

#[cfg(not(all(windows, target_arch = "aarch64")))]
fn on_new_stack<T>(private_bytes: u64, work: impl FnOnce() -> T) -> Result<T> {
    use corosensei::stack::DefaultStack;

    /// Room for the C library and the compiler's spills.
    const SPARE_BYTES: usize = 128 << 10;

    // A variable may be copied as an argument, a result and an initialiser.
    let bytes = private_bytes.min(1 << 40) as usize * 4 + SPARE_BYTES;
    let stack = DefaultStack::new(bytes).map_err(|cause| Error::OutOfMemory {
        device: "the host".to_owned(),
        bytes: bytes as u64,
        reason: format!("a work-item's stack was refused: {cause}"),
    })?;
    Ok(corosensei::on_stack(stack, work))
}
