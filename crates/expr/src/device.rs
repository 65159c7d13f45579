//! Running a pass as a generated kernel.

use atomlane_core::{AnyBuffer, Arg, Device, Grid, Kernel, Result, Scalar};

use crate::pass::{Blueprint, Ending, Pass, allocate};
use crate::source::{self, Tiling};

/// The widest load that a work-item makes.
pub const LOAD_BYTES: usize = 16;

/// Enough that the last wave of groups is a small part of the work on the largest GPU, and few
/// enough that one group adds up their sums in microseconds.
const MOST_SUM_GROUPS: usize = 1 << 13;
/// Under the 65,535 that wgpu allows.
const MOST_MAP_GROUPS: usize = 1 << 15;
/// A row is shared by as many work-items as leave each about so many of its numbers.
const TERMS_OF_A_LANE: usize = 8;

/// A `target` is aligned, as long as the pass, and apart from its inputs.
pub fn run(
    device: &Device,
    pass: &Pass,
    scalar: Scalar,
    ending: Ending,
    target: Option<&AnyBuffer>,
) -> Result<AnyBuffer> {
    if [scalar, ending.output(scalar)].contains(&Scalar::F64) && !device.info().f64 {
        return Err(device.lacks("f64 arithmetic", |other| other.f64));
    }
    let (blueprint, is_fold) = (pass.blueprint(scalar, ending), matches!(ending, Ending::Fold(_)));
    let output = launch(
        device,
        pass,
        blueprint,
        if is_fold { MOST_SUM_GROUPS } else { MOST_MAP_GROUPS },
        target,
    )?;
    if is_fold && output.len() > 1 {
        let partial = Pass::read(output);
        return launch(device, &partial, partial.blueprint(scalar, ending), 1, None);
    }
    Ok(output)
}

/// It has a type of its own, so that no other crate can put a kernel under it.
struct KernelKey(Vec<u8>);

impl AsRef<[u8]> for KernelKey {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A driver may allow a long formula smaller groups than the device's largest.
fn build(device: &Device, blueprint: &Blueprint, len: usize) -> Result<(Kernel, Tiling)> {
    let mut tiling = Tiling::new(device.info(), blueprint, len);
    loop {
        let generate = || Ok(source::opencl(blueprint, tiling));
        let shape = [tiling.group.ilog2() as u8, u8::from(tiling.index == "uint")];
        let key = KernelKey([blueprint.key().as_ref(), &shape].concat());
        let kernel = device.build_once(&key, generate)?.kernel(blueprint.name())?;
        if kernel.max_group_size() >= tiling.group || tiling.group == 1 {
            return Ok((kernel, tiling));
        }
        tiling.group /= 2;
    }
}

/// Of a sum, one group gives the total, and each of several gives its own sum and its error.
fn launch(
    device: &Device,
    pass: &Pass,
    blueprint: Blueprint,
    most_groups: usize,
    target: Option<&AnyBuffer>,
) -> Result<AnyBuffer> {
    let len = pass.count();
    let (kernel, tiling) = build(device, &blueprint, len)?;
    let mut groups = len.div_ceil(tiling.tile()).min(most_groups);
    let mut sizes = vec![len];
    let results = match blueprint.ending {
        Ending::Numbers(_) | Ending::Flags => len,
        Ending::Fold(_) if groups > 1 => 2 * groups,
        Ending::Fold(_) => 1,
        Ending::FoldRows(_, width) => {
            let lanes = width.div_ceil(TERMS_OF_A_LANE).min(tiling.group).next_power_of_two();
            groups = (len / width * lanes).div_ceil(tiling.group);
            sizes.extend([width, lanes]);
            len / width
        }
    };
    let output = match target {
        Some(target) => target.clone(),
        None => allocate(device, blueprint.ending.output(blueprint.scalar), results)?,
    };
    if len == 0 {
        return output.cast::<u32>()?.fill(0).map(|()| output);
    }

    let mut args: Vec<Arg> = [&output].into_iter().chain(&pass.inputs).map(Arg::from).collect();
    args.extend(pass.constants.iter().map(|&(_, constant)| Arg::from(constant)));
    args.extend(
        pass.strides.iter().flat_map(|(_, stride)| [stride.each, stride.len]).map(Arg::from),
    );
    args.extend(sizes.into_iter().map(Arg::from));
    let grid = Grid::new(groups * tiling.group).group(tiling.group);
    // SAFETY: the kernel reads no input past `len`, its first number or its stride, and a pass's
    // inputs are that long. It writes only the output, each element from one work-item.
    unsafe { kernel.launch(grid, args) }?;
    Ok(output)
}
