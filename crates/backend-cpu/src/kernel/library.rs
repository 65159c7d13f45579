//! Loads compiled OpenCL C, and runs its kernels.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use atomlane_clc::{Dialect, Fault, GroupsEntry, Traits, Unit, entry_symbol, traits_symbol};
use atomlane_core::{Error, Grid, Result, Signature};
use smallvec::SmallVec;
use tempfile::TempDir;

use super::schedule::{self, Scheduler};
use super::{Argument, Run, stack};
use crate::memory::{ALIGNMENT, Memory};

/// The most items in a group whose size the user left open.
const DEFAULT_GROUP_ITEMS: usize = 256;

/// The most items in a group of a kernel that cannot see its groups.
const BLIND_GROUP_ITEMS: usize = 1 << 16;

pub struct Library {
    loaded: libloading::Library,
    pub binary: Vec<u8>,
    /// What it was built from, which explains refusals and faults.
    unit: Unit,
}

struct Kernel {
    name: String,
    entry: GroupsEntry,
    traits: Traits,
    scheduler: Scheduler,
    library: Arc<Library>,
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
    /// `binary` is what [`Compiler::build`](super::compiler::Compiler::build) gave for `unit` on this processor.
    pub unsafe fn load(binary: Vec<u8>, unit: &Unit) -> Result<Arc<Self>> {
        let folder = scratch_folder()?;
        let path = folder.path().join("kernels.so");
        std::fs::write(&path, &binary).map_err(|cause| Error::io(&path, cause))?;
        // SAFETY: a translated program runs nothing when it is loaded or unloaded.
        let loaded = unsafe { libloading::Library::new(&path) }.map_err(loading_error)?;
        Ok(Arc::new(Self { loaded, binary, unit: unit.clone() }))
    }

    /// A kernel, and the bytes of its `local` variables.
    pub fn kernel(self: &Arc<Self>, signature: &Signature) -> Result<(Arc<dyn Run>, u64)> {
        let name = signature.name.clone();
        // SAFETY: these symbols have the types that the host dialect gives them, and the kernel
        // keeps the library loaded.
        let (traits, entry) = unsafe {
            let traits = self.loaded.get::<*const Traits>(traits_symbol(&name).as_bytes());
            let refusal =
                |cause| self.unit.refusal(Dialect::Host, &name).unwrap_or(loading_error(cause));
            let entry = self.loaded.get::<GroupsEntry>(entry_symbol(&name).as_bytes());
            (**traits.map_err(refusal)?, *entry.map_err(loading_error)?)
        };
        let kernel =
            Kernel { name, entry, traits, scheduler: Scheduler::default(), library: self.clone() };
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
        self.scheduler.run(shape.group_count.iter().product::<u64>() as usize, |groups| {
            let mut fault = Fault::default();
            let mut bounds = Vec::new();
            if self.traits.is_checked != 0 {
                bounds.push((&raw mut fault).expose_provenance() as u64);
                bounds.extend(args.iter().map(|arg| match arg {
                    Argument::Buffer(span) => span.len as u64,
                    Argument::Local(bytes) => *bytes as u64,
                    Argument::Value(_) => 0,
                }));
            }
            let addresses = args.iter().zip(&offsets).map(|(arg, offset)| match arg {
                Argument::Buffer(span) => std::ptr::from_ref(&span.start).cast(),
                Argument::Value(bytes) => bytes.as_ptr().cast(),
                Argument::Local(_) => std::ptr::from_ref(offset).cast(),
            });
            let addresses: SmallVec<[*const c_void; 8]> = addresses.chain([bounds.as_ptr().cast()]).collect();
            let memory = match GROUP_MEMORY.take().filter(|&(_, bytes)| bytes >= memory_bytes) {
                Some(kept) => kept,
                None => (Memory::zeros(memory_bytes)?, memory_bytes),
            };
            let line = stack::with_room_for(self.traits.private_bytes, || {
                let run = |part: Range<usize>| {
                    let (first, count) = (part.start as u64, part.len() as u64);
                    // SAFETY: the call is laid out as the host dialect asks, its memory is this
                    // thread's alone, and the launcher has vouched for the kernel.
                    unsafe { (self.entry)(&shape, addresses.as_ptr(), memory.0.start(), first, count) }
                };
                groups.map(run).find(|&line| line != 0).unwrap_or(0)
            });
            GROUP_MEMORY.set(Some(memory));
            match line? {
                0 => Ok(()),
                _ if fault.has_happened() => Err(self.library.unit.explain(&self.name, &fault)),
                line => Err(Error::Invalid(format!(
                    "kernel `{}`: only some work-items of a group reached the barrier on line {line}",
                    self.name
                ))),
            }
        })
    }
}
