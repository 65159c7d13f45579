//! A cached build, beside a cold one and one from the driver's own cache; and what the cache adds to
//! a first launch.

use std::time::SystemTime;

use atomlane::{Cache, Device, Language, Origin, Program, Source};

use crate::harness::{Bench, Outcome, prepared};
use crate::launches::ADD_CL;
use crate::raw_opencl::RawOpenCl;

/// The time is until the first result, since some drivers put off their work until a launch.
fn first_result(device: &Device, text: &str) -> Outcome<Program> {
    let (program, mut out) = (device.build(&Source::text("add.cl", text))?, [0f32]);
    // SAFETY: one work-item touches the one element of each buffer.
    unsafe {
        program
            .kernel("add")?
            .launch(atomlane::Grid::new(1).group(1), (&mut out, &[1f32], &[2f32], 1))
    }?;
    assert_eq!(out, [3.0]);
    Ok(program)
}

pub fn builds(bench: &mut Bench, device: &Device) -> Outcome {
    // wgpu has no binaries to cache.
    if !device.info().takes(Language::OpenClC) || device.info().scheme == "wgpu" {
        return Ok(());
    }
    let mut registry = atomlane::new_registry()?;
    registry.set_cache(Some(Cache::new(bench.scratch().join("cache"))));
    let cached = registry.open(&device.to_string())?;
    first_result(&cached, ADD_CL)?;
    assert_eq!(first_result(&cached, ADD_CL)?.origin(), Origin::Disk);

    // Text that no cache has seen.
    let novel = || -> Outcome<String> {
        Ok(format!(
            "{ADD_CL} constant long made = {};",
            SystemTime::UNIX_EPOCH.elapsed()?.as_nanos()
        ))
    };
    registry.set_cache(None);
    let uncached = registry.adopt(registry.driver(device.info().scheme)?.open(device.info())?)?;
    let first_of_twenty = |device: &Device, times| {
        let others = (1..20).map(|nth| ADD_CL.replace("void add(", &format!("void add_{nth}(")));
        let others: String = others.collect();
        prepared(times, || Ok(novel()? + &others), |text| first_result(device, text))
    };
    bench.work(device, "First launch of one kernel in twenty").in_turns(
        |times| first_of_twenty(&cached, times),
        "the same with no cache",
        |times| first_of_twenty(&uncached, times),
    )?;

    let work = bench
        .work(device, "Cached build and first launch")
        .ours(|times| prepared(times, || Ok(()), |()| first_result(&cached, ADD_CL)))?
        .peer("a cold build", |times| prepared(times, novel, |text| first_result(&cached, text)))?;

    if let Some(raw) = RawOpenCl::beside(device)? {
        let buffers = [raw.filled(0.0, 1)?, raw.filled(1.0, 1)?, raw.filled(2.0, 1)?];
        let build_and_launch = |_: &()| {
            // SAFETY: the buffers hold one number each.
            unsafe { raw.add(&raw.kernel(ADD_CL, "add")?, &buffers, 1, 1) }?;
            Ok(raw.queue.finish()?)
        };
        build_and_launch(&())?;
        work.peer("the driver's warm cache", |times| prepared(times, || Ok(()), build_and_launch))?;
    }
    Ok(())
}
