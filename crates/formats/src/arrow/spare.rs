//! The memory of keys that a reader is done with. Touching fresh pages costs more than filling them.

use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{Buffer, ScalarBuffer};
use atomlane_core::AtomId;
use parking_lot::Mutex;

use super::BATCH_CELLS;

/// The allocator reuses smaller vectors by itself.
const FEWEST_KEYS: usize = 1 << 14;

static SPARE: Mutex<Vec<Vec<i32>>> = Mutex::new(Vec::new());

/// A vector of any length and contents.
pub fn take() -> Vec<AtomId> {
    bytemuck::cast_vec(SPARE.lock().pop().unwrap_or_default())
}

/// Keys for Arrow, whose memory can be [taken](take) once the last array has let go of it.
pub fn lend(keys: Vec<i32>) -> ScalarBuffer<i32> {
    let owner = Lent(keys);
    // A few rows that are kept must not hold much memory.
    if owner.0.len() <= owner.0.capacity() / 4 {
        return owner.0.clone().into();
    }
    let (start, bytes) = (NonNull::from(&owner.0[..]).cast(), size_of_val(&owner.0[..]));
    // SAFETY: the keys neither move nor change until their owner is dropped.
    unsafe { Buffer::from_custom_allocation(start, bytes, Arc::new(owner)) }.into()
}

struct Lent(Vec<i32>);

impl Drop for Lent {
    fn drop(&mut self) {
        let mut spare = SPARE.lock();
        let held: usize = spare.iter().chain([&self.0]).map(Vec::capacity).sum();
        if self.0.capacity() >= FEWEST_KEYS && held <= 4 * BATCH_CELLS {
            spare.push(std::mem::take(&mut self.0));
        }
    }
}
