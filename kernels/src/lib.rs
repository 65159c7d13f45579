//! The built-in kernels of atomlane, as text. They are a crate so that packages include them.
//!
//! Every kernel runs in one dimension, in the groups of a [`Tiling`], uses 32-bit atomics at most and no
//! more than 8 buffers, and never waits for another group. No work-item loops over a whole hub or a
//! whole long name, since that would serialise a GPU and some drivers cut long loops short.

/// How the kernels share out their work, which is fixed when they are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The work-items in a group.
    pub group: usize,
}

impl Tiling {
    /// All that the kernels are written for, the fastest first.
    pub const ALL: [Self; 4] =
        [Self { group: 256 }, Self { group: 128 }, Self { group: 64 }, Self { group: 32 }];

    /// The elements that one group of a scan, a sort or a reduction takes. Each work-item has 15:
    /// an odd number spreads them over the banks of local memory, and four bits can count them.
    pub const fn tile(self) -> usize {
        self.group * 15
    }

    /// The local memory of the kernel that needs most, the portable sort: a tile, its counters, the
    /// scratch of a scan, and a word for each digit.
    pub const fn local_bytes(self) -> usize {
        4 * (self.tile() + 9 * self.group + (self.group + self.group / 16) + 256)
    }
}

/// The local memory of the sort by warps: two of the largest tiles, a word for each digit in each of
/// 8 warps and once more, and each warp's total.
pub const WARP_SORT_BYTES: usize = 4 * (2 * Tiling::ALL[0].tile() + 9 * 256 + 8);

/// The most words of an atom's content that one work-item hashes or compares.
pub const SHORT_WORDS: usize = 256;

/// The work-items that share a vector when its distance is measured.
pub const ROW_LANES: usize = 32;

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../cl/", $name)))),*]
    };
}

/// The atom table's kernels in OpenCL C, as file name and text. In this order they are one program.
pub const TABLE_CL: &[(&str, &str)] = files!(
    "common.cl",
    "scan.cl",
    "sort.cl",
    "sort_warps.cl",
    "records.cl",
    "intern.cl",
    "index.cl",
    "columns.cl",
    "join.cl"
);

/// The kernels that move, convert and order numbers as words, a program of their own.
pub const NUMBERS_CL: &[(&str, &str)] = files!("common.cl", "numbers.cl", "order.cl");

/// The kernels that do arithmetic, a program for each type of number.
pub const SUMS_CL: &[(&str, &str)] =
    files!("common.cl", "scan.cl", "sums.cl", "sequences.cl", "distances.cl");

/// The kernels that enter rows in sets, a program of their own.
pub const SETS_CL: &[(&str, &str)] = files!("common.cl", "sets.cl");
