//! How a translated kernel is launched.

use std::ffi::c_void;

use bytemuck::{Pod, Zeroable};

/// The compiler that [`Unit::translate`](crate::Unit::translate) writes C++17 for.
///
/// The text needs no header. For each kernel it defines a function named by [`entry_symbol`], and a
/// [`Traits`] named by [`traits_symbol`]. In both dialects the argument for a `local` pointer is a
/// `u32`: an offset in bytes into the group's memory, aligned for the type that it points at.
/// A kernel that is refused has neither symbol, and [`Unit::refusal`](crate::Unit::refusal) says why.
///
/// With [`Traits::is_checked`] an entry takes one more argument, last: an array of `u64`. That has the
/// address of a zeroed [`Fault`], then for each parameter the bytes that it points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// NVRTC, with `--fmad=false`.
    ///
    /// The entry is an `extern "C" __global__` function. It takes the kernel's own parameters in
    /// order, then one [`Grid`] by value. Offsets of `local` pointers count from the start of
    /// dynamic shared memory. The traits are a `__device__` variable.
    ///
    /// A block is a work-group. Threads past [`Grid::global_size`] return at once, so the number of
    /// blocks may be rounded up, unless [`Traits::sees_groups`] is set. A grid with more groups than
    /// CUDA allows is launched in parts, each with its own [`Grid::first_group`].
    Cuda,
    /// g++ or clang++, with `-std=c++17 -fno-strict-aliasing -ffp-contract=off`, for a 64-bit host.
    ///
    /// The entry is a [`GroupsEntry`].
    /// Each thread has group memory of its own, aligned to 128 bytes. The first
    /// [`Traits::reserved_bytes`] of it are the kernel's, and `local` pointers' offsets lie past them.
    Host,
}

/// The name of a kernel's function. It is not the kernel's own, which C++ or a library may have taken.
pub fn entry_symbol(kernel: &str) -> String {
    format!("clc_kernel_{}", ascii(kernel))
}

/// The name of a kernel's [`Traits`].
pub fn traits_symbol(kernel: &str) -> String {
    format!("clc_traits_{}", ascii(kernel))
}

/// `name` in characters that every compiler takes.
pub(crate) fn ascii(name: &str) -> String {
    name.escape_default()
        .filter(|&c| c != '{')
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect()
}

/// The shape of a launch. Unused dimensions have sizes of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Grid {
    /// The number of work-items, not rounded up.
    pub global_size: [u64; 3],
    /// The number of groups in the whole launch.
    pub group_count: [u64; 3],
    /// What is added to CUDA's block index to give the group's id. The host ignores it.
    pub first_group: [u64; 3],
    /// The first global id.
    pub global_offset: [u64; 3],
    /// The number of work-items in a group.
    pub group_size: [u32; 3],
    /// The number of dimensions that the user gave.
    pub work_dim: u32,
}

impl Grid {
    /// The most work-items in a group on the host.
    pub const HOST_GROUP_ITEMS: usize = 1024;

    /// A whole launch of `grid`, in groups of a size that is not zero.
    #[inline]
    pub fn new(grid: &atomlane_core::Grid, group_size: [usize; 3]) -> Self {
        let global_size = grid.global().map(|items| items as u64);
        let along = |axis: usize| global_size[axis].div_ceil(group_size[axis] as u64);
        Self {
            global_size,
            group_count: [along(0), along(1), along(2)],
            first_group: [0; 3],
            global_offset: grid.global_offset().map(|first| first as u64),
            group_size: group_size.map(|items| items as u32),
            work_dim: grid.dimensions() as u32,
        }
    }
}

/// What a launch must know about a kernel and the functions that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Traits {
    /// The bytes of its `local` variables.
    pub local_bytes: u64,
    /// On the host, the bytes at the start of group memory that it keeps for itself.
    pub reserved_bytes: u64,
    /// The bytes of one work-item's private variables.
    pub private_bytes: u64,
    /// 1 if it can tell how its work-items are grouped: it asks, or has barriers or local memory.
    /// The group size must then divide the global size, and on the host a group may have at most
    /// [`Grid::HOST_GROUP_ITEMS`] items. If 0, any group size will do.
    pub sees_groups: u32,
    /// 1 if it checks its accesses.
    pub is_checked: u32,
}

/// A checked kernel's first access out of bounds, for [`Unit::explain`](crate::Unit::explain).
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fault {
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) file: u32,
    /// The tag of what was overrun, the access's offset from its start, and its size.
    pub(crate) object: u32,
    pub(crate) offset: i64,
    pub(crate) bytes: u64,
    pub(crate) item: [u64; 3],
}

impl Fault {
    /// Whether a kernel has filled it in.
    pub fn has_happened(&self) -> bool {
        self.line != 0
    }
}

/// Runs `count` whole groups from `first`, where groups are numbered with x changing fastest.
///
/// `args` holds the address of each argument: of a value, of a pointer, or of an offset. The result
/// is 0, or the line of a barrier that only some items of a group reached. After a [`Fault`] it is 1.
pub type GroupsEntry = unsafe extern "C" fn(
    grid: *const Grid,
    args: *const *const c_void,
    group_memory: *mut u8,
    first: u64,
    count: u64,
) -> u32;
