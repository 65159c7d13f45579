//! Loads compiled OpenCL C, and runs its kernels.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use atomlane_clc::{GroupsEntry, ItemEntry, Traits, entry_symbol, traits_symbol};
use atomlane_core::{Error, Grid, Result, Signature};
use smallvec::SmallVec;
use tempfile::TempDir;

use super::schedule::{self, Scheduler};
use super::{Argument, Run, fibers};
use crate::memory::{ALIGNMENT, Memory};

/// The most items in a group whose size the user left open.
const DEFAULT_GROUP_ITEMS: usize = 256;

/// The most items in a group of a kernel that cannot see its groups.
const BLIND_GROUP_ITEMS: usize = 1 << 16;

/// A kernel with more private variables than this does not run on a thread's own stack.
const THREAD_STACK_BYTES: u64 = 128 << 10;

pub struct Library {
    loaded: libloading::Library,
    pub binary: Vec<u8>,
}

enum Entry {
    Groups(GroupsEntry),
    Item(ItemEntry),
}

struct Kernel {
    name: String,
    entry: Entry,
    traits: Traits,
    scheduler: Scheduler,
    _library: Arc<Library>,
}

/// What every call of an entry takes first, for one thread.
#[derive(Clone, Copy)]
pub struct Call {
    pub grid: *const atomlane_clc::Grid,
    pub args: *const *const c_void,
    pub group_memory: *mut u8,
}

/// A folder that no other user can put code in.
pub fn scratch_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("atomlane-").tempdir().map_err(|cause| Error::io(std::env::temp_dir(), cause))
}

fn loading_error(cause: libloading::Error) -> Error {
    let detail = std::error::Error::source(&cause).map(|detail| format!(": {detail}"));
    Error::Driver {
        call: "loading compiled kernels",
        code: format!("{cause}{}", detail.unwrap_or_default()),
    }
}

impl Library {
    /// # Safety
    ///
    /// `binary` is what [`Compiler::build`](super::compiler::Compiler::build) gave on this processor.
    pub unsafe fn load(binary: Vec<u8>) -> Result<Arc<Self>> {
        let folder = scratch_folder()?;
        let path = folder.path().join("kernels.so");
        std::fs::write(&path, &binary).map_err(|cause| Error::io(&path, cause))?;
        // SAFETY: a translated program runs nothing when it is loaded or unloaded.
        let loaded = unsafe { libloading::Library::new(&path) }.map_err(loading_error)?;
        Ok(Arc::new(Self { loaded, binary }))
    }

    /// A kernel, and the bytes of its `local` variables.
    pub fn kernel(self: &Arc<Self>, signature: &Signature) -> Result<(Arc<dyn Run>, u64)> {
        let name = signature.name.clone();
        // SAFETY: these symbols have the types that the host dialect gives them, and the kernel
        // keeps the library loaded.
        let (traits, entry) = unsafe {
            let traits = self.loaded.get::<*const Traits>(traits_symbol(&name).as_bytes());
            let (traits, symbol) = (**traits.map_err(loading_error)?, entry_symbol(&name));
            let entry = match traits.needs_fibers {
                0 => self.loaded.get(symbol.as_bytes()).map(|entry| Entry::Groups(*entry)),
                _ => self.loaded.get(symbol.as_bytes()).map(|entry| Entry::Item(*entry)),
            };
            (traits, entry.map_err(loading_error)?)
        };
        let kernel =
            Kernel { name, entry, traits, scheduler: Scheduler::default(), _library: self.clone() };
        Ok((Arc::new(kernel), traits.local_bytes))
    }
}

impl Kernel {
    fn shape(&self, grid: &Grid) -> atomlane_clc::Grid {
        let global = grid.global();
        let group = if self.traits.sees_groups == 0 {
            // Long rows vectorise best, and it cannot tell that they are not what was asked for.
            let share = global.iter().product::<usize>().div_ceil(schedule::parts());
            let mut room = share.min(BLIND_GROUP_ITEMS).next_power_of_two();
            global.map(|items| {
                let size = items.min(room);
                room /= size;
                size
            })
        } else {
            grid.local().unwrap_or_else(|| {
                let divisor =
                    (1..=DEFAULT_GROUP_ITEMS).rfind(|&size| global[0].is_multiple_of(size));
                [divisor.unwrap_or(1), 1, 1]
            })
        };
        atomlane_clc::Grid::new(grid, group)
    }

    /// Runs `groups` on this thread. Gives 0, or the line of a barrier that only some items reached.
    ///
    /// # Safety
    ///
    /// `call` is fit for this kernel, as [`Run::run`] makes it.
    unsafe fn run_groups(
        &self,
        call: Call,
        groups: &mut dyn Iterator<Item = Range<usize>>,
    ) -> Result<u32> {
        let private_bytes = self.traits.private_bytes;
        let entry = match self.entry {
            Entry::Item(entry) => {
                // SAFETY: as the caller promises.
                return unsafe { fibers::run(entry, call, private_bytes, groups.flatten()) };
            }
            Entry::Groups(entry) => entry,
        };
        let mut run = || {
            // SAFETY: as the caller promises.
            let mut lines = groups.map(|part| unsafe {
                entry(call.grid, call.args, call.group_memory, part.start as u64, part.len() as u64)
            });
            lines.find(|&line| line != 0).unwrap_or(0)
        };
        if private_bytes > THREAD_STACK_BYTES {
            fibers::on_own_stack(private_bytes, run)
        } else {
            Ok(run())
        }
    }
}

impl Run for Kernel {
    unsafe fn run(&self, grid: &Grid, args: &[Argument]) -> Result<()> {
        thread_local!(static GROUP_MEMORY: Cell<Option<(Memory, usize)>> = const { Cell::new(None) });

        let shape = self.shape(grid);
        let mut memory_bytes = self.traits.reserved_bytes as usize;
        let offset = |arg: &Argument| {
            let Argument::Local(bytes) = arg else { return 0 };
            let offset = memory_bytes.next_multiple_of(ALIGNMENT);
            memory_bytes = offset + bytes;
            offset as u32
        };
        let offsets: SmallVec<[u32; 8]> = args.iter().map(offset).collect();
        if u32::try_from(memory_bytes).is_err() {
            return Err(Error::limit("the local memory of a program's kernels", u32::MAX as usize));
        }
        let threads = match self.entry {
            Entry::Groups(_) => usize::MAX,
            Entry::Item(_) => fibers::MOST / shape.group_size.iter().product::<u32>() as usize,
        };
        self.scheduler.run(shape.group_count.iter().product::<u64>() as usize, threads, |groups| {
            let addresses = args.iter().zip(&offsets).map(|(arg, offset)| match arg {
                Argument::Buffer(span) => std::ptr::from_ref(&span.start).cast(),
                Argument::Value(bytes) => bytes.as_ptr().cast(),
                Argument::Local(_) => std::ptr::from_ref(offset).cast(),
            });
            let addresses: SmallVec<[*const c_void; 8]> = addresses.collect();
            let memory = match GROUP_MEMORY.take().filter(|&(_, bytes)| bytes >= memory_bytes) {
                Some(kept) => kept,
                None => (Memory::zeros(memory_bytes)?, memory_bytes),
            };
            let call = Call { grid: &shape, args: addresses.as_ptr(), group_memory: memory.0.start() };
            // SAFETY: the call is laid out as the host dialect asks, its memory is this thread's
            // alone, and the launcher has vouched for the kernel.
            let line = unsafe { self.run_groups(call, groups) };
            GROUP_MEMORY.set(Some(memory));
            match line? {
                0 => Ok(()),
                line => Err(Error::Invalid(format!(
                    "kernel `{}`: only some work-items of a group reached the barrier on line {line}",
                    self.name
                ))),
            }
        })
    }
}
