//! Running a pass as a generated kernel.

use atomlane_core::{AnyBuffer, Arg, Device, Float, Grid, Kernel, Result};

use crate::pass::{Ending, Pass, Shape, is_f64};
use crate::source::{self, Tiling};

/// The widest load that a work-item makes.
pub const LOAD_BYTES: usize = 16;

/// Enough that the last wave of groups is a small part of the work on the largest GPU, and few
/// enough that one group adds up their sums in microseconds.
const MOST_SUM_GROUPS: usize = 1 << 13;
/// Under the 65,535 that wgpu allows.
const MOST_MAP_GROUPS: usize = 1 << 15;

pub fn run<T: Float>(device: &Device, pass: &Pass, ending: Ending) -> Result<AnyBuffer> {
    if (is_f64::<T>() || ending == Ending::F64) && !device.info().f64 {
        return Err(device.lacks("f64 arithmetic", |other| other.f64));
    }
    let most_groups = if ending == Ending::Sum { MOST_SUM_GROUPS } else { MOST_MAP_GROUPS };
    let output = launch::<T>(device, pass, ending, most_groups)?;
    if ending == Ending::Sum && output.len() > 1 {
        return launch::<T>(device, &Pass::read(output), ending, 1);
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
fn build(device: &Device, shape: &Shape) -> Result<(Kernel, Tiling)> {
    let mut tiling = Tiling::new(device.info(), shape);
    loop {
        let generate = || Ok(source::opencl(shape, tiling));
        let key = KernelKey([shape.key().as_ref(), &[tiling.group.ilog2() as u8]].concat());
        let kernel = device.build_once(&key, generate)?.kernel(shape.name())?;
        if kernel.max_group_size() >= tiling.group || tiling.group == 1 {
            return Ok((kernel, tiling));
        }
        tiling.group /= 2;
    }
}

/// Of a sum, one group gives the total, and each of several gives its own sum and its error.
fn launch<T: Float>(
    device: &Device,
    pass: &Pass,
    ending: Ending,
    most_groups: usize,
) -> Result<AnyBuffer> {
    let (shape, len) = (pass.shape(is_f64::<T>(), ending), pass.count());
    let (kernel, tiling) = build(device, &shape)?;
    let groups = len.div_ceil(tiling.tile()).min(most_groups);
    let output = match ending {
        Ending::F32 => AnyBuffer::clone(&*device.allocate::<f32>(len)?),
        Ending::F64 => AnyBuffer::clone(&*device.allocate::<f64>(len)?),
        Ending::Flags => AnyBuffer::clone(&*device.allocate::<u32>(len)?),
        Ending::Sum if len == 0 => AnyBuffer::clone(&*device.zeros::<T>(1)?),
        Ending::Sum => {
            AnyBuffer::clone(&*device.allocate::<T>(if groups > 1 { 2 * groups } else { 1 })?)
        }
    };
    if len == 0 {
        return Ok(output);
    }

    let mut args: Vec<Arg> = [&output].into_iter().chain(&pass.inputs).map(Arg::from).collect();
    args.extend(pass.constants.iter().map(|&(_, constant)| Arg::from(constant)));
    args.push((len as u64).into());
    let grid = Grid::new(groups * tiling.group).group(tiling.group);
    // SAFETY: the kernel reads no input past `len`, or past its first number, and a pass's inputs
    // are that long. It writes only the new output, each element from one work-item.
    unsafe { kernel.launch(grid, args) }?;
    Ok(output)
}
