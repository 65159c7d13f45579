//! Gives a kernel with large private variables a stack that holds them.

use atomlane_core::{Error, Result};
use corosensei::stack::DefaultStack;

/// A kernel with more private variables than this does not run on a thread's own stack.
const THREAD_STACK_BYTES: u64 = 128 << 10;

/// Room for the C library and the compiler's spills.
const SPARE_BYTES: usize = 128 << 10;

pub fn with_room_for<T>(private_bytes: u64, work: impl FnOnce() -> T) -> Result<T> {
    if private_bytes <= THREAD_STACK_BYTES {
        return Ok(work());
    }
    // A variable may be copied as an argument, a result and an initialiser.
    let bytes = private_bytes.min(1 << 40) as usize * 4 + SPARE_BYTES;
    let stack = DefaultStack::new(bytes).map_err(|cause| Error::OutOfMemory {
        device: "the host".to_owned(),
        bytes: bytes as u64,
        reason: format!("a work-item's stack was refused: {cause}"),
    })?;
    Ok(corosensei::on_stack(stack, work))
}
