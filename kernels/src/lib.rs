//! The built-in kernels of atomlane, as text. They are a crate so that packages include them.
//!
//! Every kernel runs in one dimension, in the groups of a [`Tiling`], uses 32-bit atomics at most and no
//! more than 8 buffers. No work-item loops over a whole hub or a whole long name, since that would
//! serialise a GPU and some drivers cut long loops short. A group waits for another only in the chained
//! scan and sort, which are for NVIDIA's GPUs: those start groups in order, and starve none.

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

/// The keys that each work-item of the sort by warps takes. With more, NVRTC 11.8 and 12.0 use so many
/// registers that a multiprocessor has room for only one group.
pub const WARP_SORT_ITEMS: usize = 32;

/// The local memory of the sort by warps: its tile, a word for each digit in each of 8 warps and once
/// more, and each warp's total.
pub const WARP_SORT_BYTES: usize = 4 * (WARP_SORT_ITEMS * Tiling::ALL[0].group + 9 * 256 + 8);

/// The most words of an atom's content that one work-item hashes or compares.
pub const SHORT_WORDS: usize = 256;

/// The work-items that share a vector when its distance is measured.
pub const ROW_LANES: usize = 32;

/// The numbers that each work-item of a chained scan takes. Longer tiles make a shorter chain.
pub const CHAINED_ITEMS: usize = 31;

/// How far apart the links of a chained scan lie. Groups that write to one sector of memory slow each other.
pub const LINK_STRIDE: usize = 4;

/// A file of OpenCL C, as its name and text.
pub type File = (&'static str, &'static str);

/// Kernels that are built together. Each part needs only the shared files, so it can be built apart.
#[derive(Clone, Copy)]
pub struct Files {
    /// Those that go first.
    pub shared: &'static [File],
    /// Those that have kernels.
    pub parts: &'static [&'static [File]],
}

macro_rules! files {
    ($shared:tt; $($part:tt),*) => { Files { shared: files!($shared), parts: &[$(files!($part)),*] } };
    ([$($name:literal),*]) => { &[$(($name, include_str!(concat!("../cl/", $name)))),*] };
}

/// The atom table's kernels.
pub const TABLE_CL: Files = files!(
    ["common.cl", "group_scan.cl", "atoms.cl"];
    ["index.cl"],
    ["scan.cl"],
    ["select.cl"],
    ["columns.cl"],
    ["intern.cl"],
    ["intern_rows.cl"],
    ["cells.cl"],
    ["id_sets.cl"],
    ["records.cl"],
    ["join.cl"]
);

/// The radix sort, which takes longest to build and which a small table never needs.
pub const SORT_CL: Files = files!(["common.cl", "group_scan.cl"]; ["sort.cl", "sort_warps.cl"]);

/// The kernels that move, convert and order numbers as words.
pub const NUMBERS_CL: Files = files!(["common.cl"]; ["order.cl"], ["numbers.cl"]);

/// The kernels that do arithmetic, which are built for each type of number.
pub const SUMS_CL: Files = files!(["common.cl", "group_scan.cl"]; ["scan.cl"], ["sums.cl", "sequences.cl"], ["distances.cl"]);

/// The kernels that enter rows in sets.
pub const SETS_CL: Files = files!(["common.cl"]; ["sets.cl"]);
