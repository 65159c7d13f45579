//! Sums a vector through local memory, and prints the kernel's time on the device.

use atomlane::{Grid, Immediate};

const GROUP: usize = 128;

fn main() -> atomlane::Result<()> {
    let program =
        atomlane::load(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kernels/vectors.cl"))?;
    let (device, sum_groups) = (program.device(), program.kernel("sum_groups")?);
    let mut values = device.upload(&(1..=50_000).collect::<Vec<u32>>())?;
    device.set_profiling(true);
    while values.len() > 1 {
        let sums = device.zeros::<u32>(values.len().div_ceil(GROUP))?;
        let grid = Grid::new(values.len()).group(GROUP).rounded_up();
        // SAFETY: the kernel checks its index against the length, and each group has a sum to write.
        unsafe {
            sum_groups.launch(grid, (&sums, &values, values.len(), Immediate::local(GROUP)))?
        };
        values = sums;
    }
    println!("the sum is {}\n{}", values.get(0)?, device.take_profile()?);
    assert_eq!(values.get(0)?, 1_250_025_000);
    Ok(())
}
