//! Building the built-in kernels for a device.

use std::sync::OnceLock;

use atomlane_core::columns::backend::{FAN_IN, FEW, MOST_PROBES};
use atomlane_core::table_backend::TableOptions;
use atomlane_core::{Device, DeviceInfo, Program, Result, Scalar, Source, parallel};
use atomlane_kernels::{
    CHAINED_ITEMS, File, Files, LINK_STRIDE, NUMBERS_CL, ROW_LANES, SETS_CL, SHORT_WORDS, SORT_CL,
    SUMS_CL, TABLE_CL, Tiling, WARP_SORT_BYTES, WARP_SORT_ITEMS,
};

/// The kernels that are built together.
#[derive(Clone, Copy, Debug)]
pub enum Family {
    Table(Lanes),
    Sort(Lanes),
    Numbers,
    Sets,
    Sums(Scalar, Lanes),
}

/// How the sort and the scans may pass numbers between neighbouring work-items.
#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    /// Whether scans use the sub-group functions.
    has_sub_groups: bool,
    /// Whether the sort votes in warps of 32.
    has_warps: bool,
    /// Whether it does so in NVIDIA's assembly, since NVIDIA's OpenCL has no sub-group functions.
    /// There a group may also wait for an earlier one.
    has_ptx: bool,
}

/// Names one built-in program among a device's.
struct Key(String);

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Lanes {
    const PORTABLE: Self = Self { has_sub_groups: false, has_warps: false, has_ptx: false };
    const CUDA: Self = Self { has_sub_groups: true, has_warps: true, has_ptx: true };

    pub fn of(info: &DeviceInfo, options: TableOptions) -> Self {
        if options.is_portable {
            return Self::PORTABLE;
        }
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

/// Each program that a device table runs on NVIDIA's GPUs, and then the portable scans and
/// sort, so that a backend can check that they build.
pub fn kernel_sources() -> Vec<Source> {
    let [largest, .., smallest] = Tiling::ALL;
    let on_cuda = [
        (Family::Table(Lanes::CUDA), largest),
        (Family::Sort(Lanes::CUDA), largest),
        (Family::Numbers, largest),
        (Family::Sets, largest),
        (Family::Sums(Scalar::I32, Lanes::CUDA), largest),
        (Family::Sums(Scalar::I64, Lanes::CUDA), largest),
        (Family::Sums(Scalar::F32, Lanes::CUDA), largest),
        (Family::Sums(Scalar::F64, Lanes::CUDA), largest),
    ];
    let portable = [
        (Family::Sums(Scalar::I32, Lanes::PORTABLE), largest),
        (Family::Table(Lanes::PORTABLE), largest),
        (Family::Sort(Lanes::PORTABLE), largest),
        (Family::Sort(Lanes::PORTABLE), smallest),
    ];
    let parts = |(family, tiling): (Family, _)| {
        family.files().parts.chunks(1).map(move |part| family.source(tiling, part))
    };
    let whole = |(family, tiling): (Family, _)| family.source(tiling, family.files().parts);
    on_cuda.into_iter().flat_map(parts).chain(portable.map(whole)).collect()
}

impl Family {
    fn files(self) -> Files {
        match self {
            Self::Table(_) => TABLE_CL,
            Self::Sort(_) => SORT_CL,
            Self::Numbers => NUMBERS_CL,
            Self::Sets => SETS_CL,
            Self::Sums(..) => SUMS_CL,
        }
    }

    /// Every name that a condition tests is defined, so that no driver need be asked about it.
    fn source(self, tiling: Tiling, parts: &[&[File]]) -> Source {
        let files = self.files().shared.iter().chain(parts.iter().copied().flatten());
        let source = joined(files, tiling);
        let of_type = |source: Source, scalar: Scalar, saturates: bool| {
            let unsigned = if matches!(scalar, Scalar::I32 | Scalar::I64) { "u" } else { "" };
            source
                .define("NUMBER", scalar.name())
                .define("WRAPPING", format!("{unsigned}{scalar}"))
                .define("SATURATES", u8::from(saturates))
                .define("IS_FLOAT", u8::from(!scalar.is_integer()))
                .define("IS_DOUBLE", u8::from(scalar == Scalar::F64))
                .define("IS_LONG", u8::from(scalar.is_integer() && scalar.size() == 8))
                .define("HAS_CHAINS", u8::from(self.has_chains(tiling)))
                .define("CHAINED_ITEMS", CHAINED_ITEMS)
                .define("LINK_STRIDE", LINK_STRIDE)
        };
        match self {
            Self::Table(lanes) | Self::Sort(lanes) => of_type(source, Scalar::U32, true)
                .define("HAS_SUB_GROUPS", u8::from(lanes.has_sub_groups))
                .define("HAS_WARPS", u8::from(self.has_warps(tiling)))
                .define("WARP_SORT_ITEMS", WARP_SORT_ITEMS)
                .define("HAS_PTX", u8::from(lanes.has_ptx)),
            Self::Sets => source.define("MOST_PROBES", MOST_PROBES),
            Self::Numbers => source.define("FEW", FEW),
            Self::Sums(scalar, _) => of_type(source, scalar, false)
                .define("HAS_SUB_GROUPS", 0)
                .define("ROW_LANES", ROW_LANES),
        }
    }

    /// Whether its groups pass sums down a chain. A link has room for 32 bits, and floats would be
    /// added in another order at each run.
    pub fn has_chains(self, tiling: Tiling) -> bool {
        matches!(self, Self::Table(lanes) | Self::Sort(lanes) | Self::Sums(Scalar::I32 | Scalar::U32, lanes) if lanes.has_ptx)
            && tiling == Tiling::ALL[0]
    }

    /// Whether it has the sort by warps, which is written for the largest groups.
    pub fn has_warps(self, tiling: Tiling) -> bool {
        matches!(self, Self::Sort(lanes) if lanes.has_warps) && tiling == Tiling::ALL[0]
    }

    fn local_bytes(self, tiling: Tiling) -> u64 {
        match self {
            // A scan has a tile and its scratch.
            Self::Sums(scalar, _) => (scalar.size() * (tiling.tile() + 2 * tiling.group)) as u64,
            _ => tiling.local_bytes() as u64,
        }
    }

    /// Builds it for the largest groups that the device and each kernel allow.
    pub fn build(self, device: &Device) -> Result<(Vec<Program>, Tiling)> {
        let info = device.info();
        let most_items = info.max_group_size.min(info.max_group_dimensions[0]);
        for tiling in Tiling::ALL {
            if tiling.group <= most_items && self.local_bytes(tiling) <= info.local_memory {
                let programs = self.programs(device, tiling)?;
                if fits(&programs, tiling)? {
                    return Ok((programs, tiling));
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

    /// NVRTC takes seconds over all parts, so there each is a program, and gets a core. Drivers
    /// compile one program at a time, or a kernel only when it is first launched.
    fn programs(self, device: &Device, tiling: Tiling) -> Result<Vec<Program>> {
        let (info, parts) = (device.info(), self.files().parts);
        let pieces = parts.chunks(if info.scheme == "cuda" { 1 } else { parts.len() });
        let built = Vec::from_iter(pieces.clone().map(|_| OnceLock::new()));
        parallel::try_for_each_in(pieces.zip(&built).enumerate(), 1, |(nth, (parts, place))| {
            let key = Key(format!("{self:?} {tiling:?} {nth}"));
            _ = place.set(device.build_once(&key, || Ok(self.source(tiling, parts)))?);
            Ok(())
        })?;
        Ok(built.into_iter().filter_map(OnceLock::into_inner).collect())
    }
}

fn joined<'a>(files: impl Iterator<Item = &'a File>, tiling: Tiling) -> Source {
    let files = files.map(|&(name, text)| Source::text(name, text));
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
fn fits(programs: &[Program], tiling: Tiling) -> Result<bool> {
    let info = programs[0].device().info();
    // These compile for the group that is demanded, and finding a kernel is slow on them.
    if matches!(info.scheme, "cuda" | "wgpu") {
        return Ok(true);
    }
    let kernels = programs.iter().flat_map(|program| {
        program.signatures().iter().map(|signature| program.kernel(&signature.name))
    });
    Ok(kernels.collect::<Result<Vec<_>>>()?.iter().all(|kernel| {
        kernel.max_group_size() >= tiling.group && kernel.local_bytes() <= info.local_memory
    }))
}
