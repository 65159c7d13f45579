//! The meaning of OpenCL C. Drivers are the reference, and backends that translate it must agree.

use atomlane_core::{Grid, Immediate, Result, Source};

use crate::suite::{Needs, OPENCL_C};
use crate::{Case, Fixture, assert_error, cases};

/// A backend that compiles OpenCL C itself.
pub(super) const TRANSLATES: Needs = |info| OPENCL_C(info) && info.scheme != "opencl";

/// Of the drivers that are tested, only Intel's has `half` and sub-groups.
const EXTENDED: Needs =
    |info| TRANSLATES(info) || OPENCL_C(info) && info.platform.name.contains("Intel");

pub const CASES: &[Case] = cases! {
    OPENCL_C => scalars, language, pointers, vectors, functions, unfused, faithful, groups;
    EXTENDED => halves, sub_groups;
    TRANSLATES => a_refused_kernel_leaves_the_rest_of_its_file;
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
    pointers on Grid::new(1);
    vectors on Grid::new(1);
    functions on Grid::new(1);
    unfused on Grid::new(1);
    faithful on Grid::new(1);
    halves on Grid::new(1);
    sub_groups on Grid::new(80).group(40);
    groups on Grid::new([8, 6, 4]).group([4, 3, 2]);
}

/// Runs every kernel in a file. Each checks itself, with the macros of `check.h`.
fn run_each(t: &Fixture, file: &str, text: &str, grid: Grid) -> Result<()> {
    let macros = Source::text("check.h", include_str!("../../kernels/opencl-c/check.h"));
    let source = macros.and(Source::text(file, text));
    run_built(t, file, &source, grid)?;
    // A checked build must find no fault with them, and give the same answers.
    if TRANSLATES(t.device.info()) { run_built(t, file, &source.checked(), grid) } else { Ok(()) }
}

fn run_built(t: &Fixture, file: &str, source: &Source, grid: Grid) -> Result<()> {
    let program = t.device.build(source)?;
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

fn a_refused_kernel_leaves_the_rest_of_its_file(t: &Fixture) -> Result<()> {
    let text = "kernel void taken(global int *x) { *x = 7; }
        kernel void refused(global int *x) { *x = *__func__; }";
    let (folder, x) = (t.path("cache"), [0]);
    // The second build comes from the cache.
    for _ in 0..2 {
        let device = t.device_with_cache(&folder)?;
        let (program, x) = (device.build(&Source::text("a.cl", text))?, device.upload(&x)?);
        unsafe { program.kernel("taken")?.launch(1, (&x,)) }?;
        assert_eq!(x.get(0)?, 7);
        assert_error(program.kernel("refused"), &["a.cl:2:", "`__func__` is not translated"]);
    }
    Ok(())
}
