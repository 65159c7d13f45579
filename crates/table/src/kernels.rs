//! Building the built-in kernels for a device.

use atomlane_core::columns::backend::{FAN_IN, MOST_PROBES};
use atomlane_core::{Device, DeviceInfo, Program, Result, Scalar, Source};
use atomlane_kernels::{
    NUMBERS_CL, ROW_LANES, SETS_CL, SHORT_WORDS, SUMS_CL, TABLE_CL, Tiling, WARP_SORT_BYTES,
};

/// The kernels that are one program.
#[derive(Clone, Copy)]
pub enum Family {
    Table(Lanes),
    Numbers,
    Sets,
    Sums(Scalar),
}

/// How the sort and the scans may pass numbers between neighbouring work-items.
#[derive(Clone, Copy)]
pub struct Lanes {
    /// Whether scans use the sub-group functions.
    has_sub_groups: bool,
    /// Whether the sort votes in warps of 32.
    has_warps: bool,
    /// Whether it does so in NVIDIA's assembly, since NVIDIA's OpenCL has no sub-group functions.
    has_ptx: bool,
}

impl Lanes {
    pub const PORTABLE: Self = Self { has_sub_groups: false, has_warps: false, has_ptx: false };
    const CUDA: Self = Self { has_sub_groups: true, has_warps: true, has_ptx: true };

    pub fn of(info: &DeviceInfo) -> Self {
        let has_ptx = info.scheme == "cuda" || info.platform.name == "NVIDIA CUDA";
        let fits_warps =
            info.min_sub_group_size >= 32 && info.local_memory >= WARP_SORT_BYTES as u64;
        Self {
            has_sub_groups: info.min_sub_group_size > 0,
            has_warps: has_ptx || fits_warps,
            has_ptx,
        }
    }
}

/// Each program that a device table runs on NVIDIA's GPUs, and then the portable sort
/// for the largest and the smallest groups, so that a backend can check that they build.
pub fn kernel_sources() -> Vec<Source> {
    let [largest, .., smallest] = Tiling::ALL;
    let programs = [
        (Family::Table(Lanes::CUDA), largest),
        (Family::Numbers, largest),
        (Family::Sets, largest),
        (Family::Sums(Scalar::I32), largest),
        (Family::Sums(Scalar::I64), largest),
        (Family::Sums(Scalar::F32), largest),
        (Family::Sums(Scalar::F64), largest),
        (Family::Table(Lanes::PORTABLE), largest),
        (Family::Table(Lanes::PORTABLE), smallest),
    ];
    programs.map(|(family, tiling)| family.source(tiling)).into()
}

impl Family {
    /// Every name that a condition tests is defined, so that no driver need be asked about it.
    fn source(self, tiling: Tiling) -> Source {
        let of = |files| joined(files, tiling);
        let of_type = |files, scalar: Scalar, saturates: bool| {
            let unsigned = if matches!(scalar, Scalar::I32 | Scalar::I64) { "u" } else { "" };
            of(files)
                .define("NUMBER", scalar.name())
                .define("WRAPPING", format!("{unsigned}{scalar}"))
                .define("SATURATES", u8::from(saturates))
                .define("IS_FLOAT", u8::from(!scalar.is_integer()))
                .define("IS_DOUBLE", u8::from(scalar == Scalar::F64))
                .define("IS_LONG", u8::from(scalar.is_integer() && scalar.size() == 8))
        };
        match self {
            Self::Table(lanes) => of_type(TABLE_CL, Scalar::U32, true)
                .define("HAS_SUB_GROUPS", u8::from(lanes.has_sub_groups))
                .define("HAS_WARPS", u8::from(self.has_warps(tiling)))
                .define("HAS_PTX", u8::from(lanes.has_ptx)),
            Self::Sets => of(SETS_CL).define("MOST_PROBES", MOST_PROBES),
            Self::Numbers => of(NUMBERS_CL),
            Self::Sums(scalar) => of_type(SUMS_CL, scalar, false)
                .define("HAS_SUB_GROUPS", 0)
                .define("ROW_LANES", ROW_LANES),
        }
    }

    /// Whether it has the sort by warps, which is written for the largest groups.
    pub fn has_warps(self, tiling: Tiling) -> bool {
        matches!(self, Self::Table(lanes) if lanes.has_warps) && tiling == Tiling::ALL[0]
    }

    fn local_bytes(self, tiling: Tiling) -> u64 {
        match self {
            // A scan has a tile and its scratch.
            Self::Sums(scalar) => (scalar.size() * (tiling.tile() + 2 * tiling.group)) as u64,
            _ => tiling.local_bytes() as u64,
        }
    }

    /// Builds it for the largest groups that the device and each kernel allow.
    pub fn build(self, device: &Device) -> Result<(Program, Tiling)> {
        let info = device.info();
        let most_items = info.max_group_size.min(info.max_group_dimensions[0]);
        for tiling in Tiling::ALL {
            if tiling.group <= most_items && self.local_bytes(tiling) <= info.local_memory {
                let program = device.build(&self.source(tiling).reused())?;
                if fits(&program, tiling)? {
                    return Ok((program, tiling));
                }
            }
        }
        let [.., smallest] = Tiling::ALL;
        let (group, bytes) = (smallest.group, self.local_bytes(smallest));
        let what = format!(
            "room for an atom table's kernels, which need groups of {group} work-items and {bytes} \
             bytes of local memory"
        );
        Err(device
            .lacks(&what, |other| other.max_group_size >= group && other.local_memory >= bytes))
    }
}

fn joined(files: &[(&'static str, &str)], tiling: Tiling) -> Source {
    let files = files.iter().map(|&(name, text)| Source::text(name, text));
    let source = files.reduce(Source::and).expect("the program has files");
    let constants = [
        ("GROUP", tiling.group),
        ("TILE", tiling.tile()),
        ("SHORT_WORDS", SHORT_WORDS),
        ("FAN_IN", FAN_IN),
    ];
    constants.iter().fold(source, |source, (name, value)| source.define(name, value))
}

/// Whether each kernel can run in such groups. A driver may allow one that needs many registers
/// less than the device's most, and may add local memory of its own.
fn fits(program: &Program, tiling: Tiling) -> Result<bool> {
    let info = program.device().info();
    // These compile for the group that is demanded, and finding a kernel is slow on them.
    if matches!(info.scheme, "cuda" | "wgpu") {
        return Ok(true);
    }
    program.signatures().iter().try_fold(true, |all, signature| {
        let kernel = program.kernel(&signature.name)?;
        Ok(all
            && kernel.max_group_size() >= tiling.group
            && kernel.local_bytes() <= info.local_memory)
    })
}
