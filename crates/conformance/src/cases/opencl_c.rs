//! The meaning of OpenCL C. Drivers are the reference, and backends that translate it must agree.

use atomlane_core::{Grid, Immediate, Result, Source};

use crate::suite::OPENCL_C;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    OPENCL_C => scalars, language, vectors, functions, unfused, groups;
};

/// Defines a case for each file of kernels, given the grid that they run on.
macro_rules! files {
    ($($name:ident on $grid:expr;)*) => {$(
        fn $name(t: &Fixture) -> Result<()> {
            let text = include_str!(concat!("../../kernels/opencl-c/", stringify!($name), ".cl"));
            run_each(t, concat!(stringify!($name), ".cl"), text, $grid)
        }
    )*};
}
files! {
    scalars on Grid::new(1);
    language on Grid::new(1);
    vectors on Grid::new(1);
    functions on Grid::new(1);
    unfused on Grid::new(1);
    groups on Grid::new([8, 6, 4]).group([4, 3, 2]);
}

/// Runs every kernel in a file. Each checks itself, with the macros of `check.h`.
fn run_each(t: &Fixture, file: &str, text: &str, grid: Grid) -> Result<()> {
    let macros = Source::text("check.h", include_str!("../../kernels/opencl-c/check.h"));
    let program = t.device.build(&macros.and(Source::text(file, text)))?;
    let items: usize = grid.global().iter().product();
    let mut failures = Vec::new();
    assert!(!program.signatures().is_empty());
    for name in program.signatures().iter().map(|signature| &signature.name) {
        let (kernel, report) = (program.kernel(name)?, t.buffer(&[0, 0])?);
        match grid.local().map(|size| Immediate::local(size.iter().product())) {
            Some(scratch) => {
                let shared = t.buffer(&vec![0; items])?;
                unsafe { kernel.launch(grid, (&report, 0, scratch.clone(), scratch, &shared)) }?;
            }
            None => unsafe { kernel.launch(grid, (&report, 0)) }?,
        }
        let (checks, line) = (report.get(0)? as usize, report.get(1)?);
        assert!(checks >= items, "`{name}` made {checks} checks on {items} work-items");
        failures.extend((line != 0).then(|| format!("{file}:{line} in `{name}`")));
    }
    assert!(failures.is_empty(), "these checks failed: {}", failures.join(", "));
    Ok(())
}
