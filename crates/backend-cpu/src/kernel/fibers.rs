//! Runs each work-item of a group on a stack of its own, so that it can wait at a barrier anywhere.

use std::cell::Cell;
use std::ffi::c_void;

use atomlane_clc::{Fiber, ItemEntry};
use atomlane_core::{Error, Result};
use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, Yielder};
use parking_lot::Mutex;

use super::library::Call;

/// The most fibers that one launch has at once. Each takes two of Linux's 65,530 mappings.
pub const MOST: usize = 8192;

/// The size of the stacks that are kept between launches. Only pages that are touched cost memory.
const USUAL_BYTES: usize = 256 << 10;

/// Room for the C library and the compiler's spills.
const SPARE_BYTES: usize = 128 << 10;

const PAGE: usize = 4096;

static IDLE: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

/// What an item yields when it has run to its end. At a barrier it yields that line.
const FINISHED: u32 = 0;

/// A stack that starts a little way down, or else the top of every one would be in one cache set.
struct Staggered {
    stack: DefaultStack,
    skipped: usize,
}

// SAFETY: this is the inner stack with its guard page, less an aligned part of its top page.
unsafe impl Stack for Staggered {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.stack.base().get() - self.skipped).unwrap_or(self.stack.base())
    }

    fn limit(&self) -> StackPointer {
        self.stack.limit()
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        self.stack.teb_fields()
    }

    #[cfg(windows)]
    fn update_teb_fields(&mut self, stack_limit: usize, guaranteed_stack_bytes: usize) {
        self.stack.update_teb_fields(stack_limit, guaranteed_stack_bytes);
    }
}

/// A variable may be copied as an argument, a result and an initialiser.
fn stack_bytes(private_bytes: u64) -> usize {
    (private_bytes.min(1 << 40) as usize * 4 + SPARE_BYTES).max(USUAL_BYTES)
}

fn new_stack(bytes: usize) -> Result<DefaultStack> {
    DefaultStack::new(bytes).map_err(|cause| Error::OutOfMemory {
        device: "the host".to_owned(),
        bytes: bytes as u64,
        reason: format!("a work-item's stack was refused: {cause}"),
    })
}

pub fn on_own_stack<T>(private_bytes: u64, work: impl FnOnce() -> T) -> Result<T> {
    Ok(corosensei::on_stack(new_stack(stack_bytes(private_bytes))?, work))
}

unsafe extern "C" fn wait(yielder: *const c_void, line: u32) {
    // SAFETY: it is the context that `run` gave to the fiber that this runs on.
    unsafe { &*yielder.cast::<Yielder<(), u32>>() }.suspend(line);
}

/// The position of the `index`th point in a box, with x changing fastest.
fn position(index: usize, [across, down, _]: [u64; 3]) -> [u64; 3] {
    let index = index as u64;
    [index % across, index / across % down, index / across / down]
}

/// Runs `groups` on this thread. Gives 0, or the line of a barrier that only some items reached.
///
/// # Safety
///
/// `entry` may be called with `call` for every item of those groups.
pub unsafe fn run(
    entry: ItemEntry,
    call: Call,
    private_bytes: u64,
    groups: impl Iterator<Item = usize>,
) -> Result<u32> {
    // SAFETY: a call's grid is valid.
    let grid = unsafe { *call.grid };
    let (size, bytes) = (grid.group_size.map(u64::from), stack_bytes(private_bytes));
    let items = size.iter().product::<u64>() as usize;
    let mut stacks = Vec::new();
    if bytes == USUAL_BYTES {
        let mut idle = IDLE.lock();
        let left = idle.len().saturating_sub(items);
        stacks.extend(idle.drain(left..));
    }
    while stacks.len() < items {
        stacks.push(new_stack(bytes)?);
    }

    let group_id = Cell::new([0; 3]);
    let fiber = |(index, stack)| {
        let (group_id, local_id) = (&raw const group_id, position(index, size));
        let stack = Staggered { stack, skipped: index * 320 % PAGE };
        Coroutine::<(), u32, (), _>::with_stack(stack, move |yielder, ()| {
            loop {
                // SAFETY: the cell outlives the fibers, and the caller vouches for the call.
                unsafe {
                    let context = std::ptr::from_ref(yielder).cast();
                    let fiber = Fiber { group_id: (*group_id).get(), local_id, wait, context };
                    entry(call.grid, call.args, call.group_memory, &fiber);
                }
                yielder.suspend(FINISHED);
            }
        })
    };
    let mut fibers: Vec<_> = stacks.into_iter().enumerate().map(fiber).collect();

    let mut run_group = |group| {
        group_id.set(position(group, grid.group_count));
        loop {
            let (mut least, mut most) = (u32::MAX, FINISHED);
            for fiber in &mut fibers {
                let line = fiber.resume(()).as_yield().unwrap_or(FINISHED);
                (least, most) = (least.min(line), most.max(line));
            }
            if least != most || most == FINISHED {
                return most;
            }
        }
    };
    let line = groups.map(&mut run_group).find(|&line| line != FINISHED).unwrap_or(FINISHED);

    let stacks = fibers.into_iter().map(|mut fiber| {
        // SAFETY: nothing on the stack has a destructor, in Rust or in translated C.
        unsafe { fiber.force_reset() };
        fiber.into_stack().stack
    });
    let stacks: Vec<_> = stacks.filter(|_| bytes == USUAL_BYTES).collect();
    let mut idle = IDLE.lock();
    idle.extend(stacks);
    idle.truncate(MOST);
    Ok(line)
}
