//! What is particular to OpenCL: its drivers' own macros, and working beside another library.

use std::collections::BTreeSet;

use atomlane::opencl::{OpenCl, OpenClBackend, raw_buffer, raw_program, raw_queue};
use atomlane::{Grid, Result, Source};
use atomlane_clc::{Fusion, Target, preprocess};
use atomlane_conformance::{Case, Fixture, Suite, assert_error, cases};
use opencl3::command_queue::{CommandQueue, enqueue_fill_buffer};
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::program::Program;

const CASES: &[Case] = cases! {
    |_| true => existing_handles_are_adopted, another_library_works_on_a_lent_buffer, driver_errors_have_their_names,
        conditions_see_what_the_driver_defines, small_and_large_grids_of_one_kernel_run_at_once;
    |info| info.f64 => products_that_are_written_out_fuse_as_clangs_do;
};

const DOUBLE: &str = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }";

fn existing_handles_are_adopted(t: &Fixture) -> Result<()> {
    let id = t.device.backend::<OpenClBackend>().unwrap().raw_device();
    let context = Context::from_device(&opencl3::device::Device::new(id)).unwrap();
    let queue = CommandQueue::create_default(&context, 0).unwrap();
    // SAFETY: both handles are alive.
    let devices = unsafe {
        [
            OpenCl::adopt_context(&t.registry, context.get(), id)?,
            OpenCl::adopt_queue(&t.registry, queue.get())?,
        ]
    };
    assert_eq!(raw_queue(&devices[1].queue())?, queue.get());
    let raw_context = context.get();
    drop((queue, context));
    for device in devices {
        assert_eq!(device.backend::<OpenClBackend>().unwrap().raw_context(), raw_context);
        let (program, mut numbers) = (device.build(&Source::text("twice.cl", DOUBLE))?, [1, 2]);
        assert!(!raw_program(&program)?.is_null());
        // SAFETY: there is one work-item for each number.
        unsafe { program.kernel("twice")?.launch(2, (&mut numbers,)) }?;
        assert_eq!((numbers, device.info()), ([2, 4], t.device.info()));
    }
    Ok(())
}

/// PoCL 5 loads a kernel again for a wider grid, and has aborted if the kernel was running meanwhile.
fn small_and_large_grids_of_one_kernel_run_at_once(t: &Fixture) -> Result<()> {
    const ROUNDS: u32 = 200_000_000;
    let text = "kernel void count(volatile global uint *x, uint rounds) {
        if (get_global_id(0) == 0) while (rounds--) ++*x;
    }";
    let count = t.device.build(&Source::text("count.cl", text))?.kernel("count")?;
    let launch = |items: usize, rounds: u32| -> Result<_> {
        let (count, x) = (count.on(&t.device.new_queue()?)?, t.device.zeros::<u32>(1)?);
        // SAFETY: one work-item touches the one number.
        unsafe { count.launch(Grid::new(items).group(32), (&x, rounds)) }?;
        Ok((x, count))
    };
    assert_eq!(launch(32, 1)?.0.get(0)?, 1);
    let rounds = if t.device.info().is_gpu() { ROUNDS / 1000 } else { ROUNDS };
    let slow = launch(32, rounds)?;
    // Time for it to start, without which there is only less to find.
    std::thread::sleep(std::time::Duration::from_millis(10));
    let large = launch(64, 2)?;
    assert_eq!([large.0.get(0)?, slow.0.get(0)?], [2, rounds]);
    Ok(())
}

fn another_library_works_on_a_lent_buffer(t: &Fixture) -> Result<()> {
    let twice = t.device.build(&Source::text("twice.cl", DOUBLE))?.kernel("twice")?;
    let (buffer, theirs) = (t.buffer(&[1; 4])?, t.device.new_queue()?);
    let (memory, offset) = raw_buffer(&*buffer.slice(2..)?)?;
    // SAFETY: there is one work-item for each number, and the fill covers the last two.
    unsafe {
        twice.launch(4, (&buffer,))?;
        theirs.lend(&buffer)?;
        let fill = enqueue_fill_buffer(
            raw_queue(&theirs)?,
            memory,
            [50].as_ptr().cast(),
            4,
            offset,
            8,
            0,
            std::ptr::null(),
        );
        drop(Event::new(fill.unwrap()));
        twice.launch(4, (&buffer,))?;
    }
    assert_eq!(buffer.to_vec()?, [4, 4, 100, 100]);
    Ok(())
}

fn driver_errors_have_their_names(t: &Fixture) -> Result<()> {
    assert_error(
        t.device.build(&Source::text("twice.cl", DOUBLE).option("-no-such-option")),
        &["twice.cl", "CL_"],
    );
    Ok(())
}

fn conditions_see_what_the_driver_defines(t: &Fixture) -> Result<()> {
    let conditions = [
        "defined __SPIR__",
        "defined __clang__",
        "__clang_major__ >= 15",
        "defined __x86_64__",
        "__NV_CL_C_VERSION >= 110",
        "defined __FAST_RELAXED_MATH__",
        "__OPENCL_C_VERSION__ == 120",
        "defined NO_DRIVER_HAS_THIS",
    ];
    let kernel =
        |(nth, test)| format!("#if {test}\nkernel void k{nth}(global int *x) {{}}\n#endif\n");
    let text = conditions.iter().enumerate().map(kernel).collect::<String>() + DOUBLE;
    let id = t.device.backend::<OpenClBackend>().unwrap().raw_device();
    let context = Context::from_device(&opencl3::device::Device::new(id)).unwrap();
    for options in ["", "-cl-fast-relaxed-math"] {
        let raw = Program::create_and_build_from_source(&context, &text, options).unwrap();
        let wanted: BTreeSet<_> = raw.kernel_names().split(';').collect();
        // The second device finds the answers on disk.
        for _ in 0..2 {
            let source = Source::text("macros.cl", &*text).option(options);
            let program = t.device_with_cache(&t.path("cache"))?.build(&source)?;
            let names = program.signatures().iter().map(|kernel| &*kernel.name);
            assert_eq!(names.collect::<BTreeSet<_>>(), wanted, "with `{options}`");
        }
    }
    Ok(())
}

/// Any driver builds the text that NVIDIA's is given.
fn products_that_are_written_out_fuse_as_clangs_do(t: &Fixture) -> Result<()> {
    let source = Source::text("fused.cl", include_str!("kernels/fused.cl"));
    let unit = preprocess(&source, &Target::default())?.with_fusion(Fusion::Explicit)?.unwrap();
    let is_nvidia = t.device.info().platform.name.contains("NVIDIA");
    let source = if is_nvidia { source } else { Source::text("fused.cl", unit.driver_text()) };
    let (program, wrong) = (t.device.build(&source)?, t.buffer(&[0])?);
    let (x, square) = (1.0 + 0.5f32.powi(12), 1.0 + 0.5f32.powi(11));
    // SAFETY: it writes one number.
    unsafe { program.kernel("forms")?.launch(1, (&wrong, x, square, 1)) }?;
    assert_eq!(wrong.get(0)?, 0, "the check on this line failed\n{}", program.log());
    Ok(())
}

fn main() -> Result<std::process::ExitCode> {
    Ok(Suite::of(atomlane::new_registry()?, CASES).run(&["opencl"]))
}
