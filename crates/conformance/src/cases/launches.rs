//! Grids, queues, threads and the profiler.

use std::time::Duration;

use atomlane_core::{Grid, Immediate, Result, Source};

use crate::suite::{KERNELS, OPENCL_C};
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    KERNELS => one_buffer_is_input_and_output, grids_have_three_dimensions, a_grid_passes_65535_groups,
        an_empty_grid_does_nothing, a_demanded_group_size_is_used, queues_that_share_a_buffer_keep_call_order,
        eight_threads_share_one_kernel, dropping_everything_with_work_in_flight_is_safe,
        kernels_are_kept_by_name, the_profile_counts_what_ran_while_it_was_on;
    OPENCL_C => a_grid_has_exactly_its_items, local_memory_is_an_argument, bad_groups_are_refused,
        the_safe_launch_refuses_c, a_long_loop_is_right_or_an_error;
};

pub(super) fn c_only() -> Source {
    Source::text("c_only.cl", include_str!("../../kernels/c_only.cl")).reused()
}

/// What `step_all` makes of 0 after each of `steps`.
pub(super) fn stepped(steps: impl IntoIterator<Item = u32>) -> u32 {
    steps.into_iter().fold(0, |state: u32, by| state.wrapping_mul(31).wrapping_add(by))
}

fn one_buffer_is_input_and_output(t: &Fixture) -> Result<()> {
    let (add, sum, x) =
        (t.kernel("add")?, t.buffer(&[100f32, 200.0, 300.0])?, t.buffer(&[1f32, 2.0, 3.0])?);
    for _ in 0..3 {
        unsafe { add.launch(3, (&sum, &sum, &x, 3)) }?;
    }
    assert_eq!(sum.to_vec()?, [103.0, 206.0, 309.0]);
    Ok(())
}

fn grids_have_three_dimensions(t: &Fixture) -> Result<()> {
    let kernel = t.kernel("coordinates")?;
    let wanted: Vec<u32> =
        (0..7 * 5 * 3).map(|i| i % 7 + i / 7 % 5 * 100 + i / 35 * 10000).collect();
    for grid in [Grid::new([7, 5, 3]), Grid::new([7, 5, 3]).group([4, 2, 2]).rounded_up()] {
        let out = t.buffer(&vec![0u32; wanted.len()])?;
        unsafe { kernel.launch(grid, (&out, 7, 5, 3)) }?;
        assert_eq!(out.to_vec()?, wanted);
    }
    Ok(())
}

fn a_grid_passes_65535_groups(t: &Fixture) -> Result<()> {
    let group = t.kernel("step_all")?.max_group_size().min(64);
    let n = 70_001 * group + 3;
    let state = t.buffer(&vec![1u32; n])?;
    unsafe {
        t.kernel("step_all")?.launch(Grid::new(n).group(group).rounded_up(), (&state, 2, n))
    }?;
    assert!(state.to_vec()?.iter().all(|&word| word == 33));

    let tall = 2 * 70_001;
    let out = t.buffer(&vec![0u32; tall])?;
    unsafe {
        t.kernel("coordinates")?
            .launch(Grid::new([4, tall, 2]).group([4, 2, 2]), (&out, 1, tall, 1))
    }?;
    assert!(out.to_vec()?.into_iter().eq((0..tall as u32).map(|y| 100 * y)));
    Ok(())
}

fn a_long_loop_is_right_or_an_error(t: &Fixture) -> Result<()> {
    let text = include_str!("../../kernels/long_loops.cl");
    let program = t.device.build(&Source::text("long_loops.cl", text))?;
    let may_cut = t.device.info().name.starts_with("llvmpipe");
    for name in ["nested", "shared"] {
        for [outer, inner] in [[1_u32, 100_000], [1, 65_000], [400, 400], [3, 5]] {
            let (kernel, out) = (program.kernel(name)?, t.buffer(&[0_u32])?);
            let outcome = unsafe { kernel.launch(64, (&out, Immediate::value([outer, inner]))) };
            if may_cut && outer * inner > 65_535 && outcome.is_err() {
                assert_error(outcome, &[&format!("`{name}`"), "65535"]);
            } else {
                assert_eq!(outcome.and_then(|()| out.get(0))?, outer * inner, "{name}");
            }
        }
    }
    unsafe { program.kernel("idle")?.launch(1, ()) }
}

fn an_empty_grid_does_nothing(t: &Fixture) -> Result<()> {
    let (kernel, state) = (t.kernel("step_all")?, t.buffer(&[5u32])?);
    unsafe { kernel.launch(0, (&state, 1, 1)) }?;
    unsafe { kernel.launch(1, (&state.slice(..0)?, 1, 0)) }?;
    assert_eq!(state.to_vec()?, [5]);
    Ok(())
}

fn a_demanded_group_size_is_used(t: &Fixture) -> Result<()> {
    let (kernel, sums) = (t.kernel("sum_of_64")?, t.buffer(&[0u32; 2])?);
    let x = t.buffer(&(0..128).collect::<Vec<u32>>())?;
    if kernel.max_group_size() < 64 {
        assert_error(unsafe { kernel.launch(128, (&sums, &x)) }, &["sum_of_64", "64", "more than"]);
        return Ok(());
    }
    unsafe { kernel.launch(128, (&sums, &x)) }?;
    assert_eq!(sums.to_vec()?, [2016, 6112]);
    assert_error(
        unsafe { kernel.launch(Grid::new(128).group(32), (&sums, &x)) },
        &["sum_of_64", "32", "64"],
    );
    Ok(())
}

fn queues_that_share_a_buffer_keep_call_order(t: &Fixture) -> Result<()> {
    const N: usize = 1 << 18;
    let queues = [t.device.queue(), t.device.new_queue()?, t.device.new_queue()?];
    let (step, copy) = (t.kernel("step_all")?, t.kernel("copy_words")?);
    let state = t.buffer(&vec![0u32; N])?;
    let snapshots = (0..12).map(|_| t.buffer(&vec![0u32; N])).collect::<Result<Vec<_>>>()?;
    for (round, snapshot) in snapshots.iter().enumerate() {
        unsafe { step.on(&queues[round % 3])?.launch(N, (&state, round + 1, N)) }?;
        unsafe { copy.on(&queues[(round + 2) % 3])?.launch(N, (snapshot, &state, N)) }?;
    }
    for (round, snapshot) in (1..).zip(&snapshots) {
        let wanted = stepped(1..=round);
        assert!(snapshot.to_vec()?.iter().all(|&word| word == wanted), "round {round}");
    }
    Ok(())
}

fn eight_threads_share_one_kernel(t: &Fixture) -> Result<()> {
    let kernel = &t.kernel("step_all")?;
    let work = |thread: u32| -> Result<()> {
        let state = t.buffer(&[0u32; 64])?;
        let steps = (0..300).map(|round| round * 8 + thread);
        steps.clone().try_for_each(|by| unsafe { kernel.launch(64, (&state, by, 64)) })?;
        assert_eq!(state.to_vec()?, [stepped(steps); 64]);
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn dropping_everything_with_work_in_flight_is_safe(t: &Fixture) -> Result<()> {
    const N: usize = 1 << 20;
    let device = t.own_device()?;
    device.set_pool_limit(0);
    let copy = device.build(&t.source())?.kernel("copy_words")?.on(&device.new_queue()?)?;
    let (source, kept) = (device.upload(&vec![9u32; N])?, device.zeros::<u32>(N)?);
    for _ in 0..20 {
        unsafe { copy.launch(N, (&device.zeros::<u32>(N)?, &source, N)) }?;
    }
    unsafe { copy.launch(N, (&kept, &source, N)) }?;
    drop((source, copy, device));
    assert_eq!(kept.get(N - 1)?, 9);
    kept.fill(1)
}

fn kernels_are_kept_by_name(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let kernel = device.build(&t.source())?.kernel("step_all")?;
    assert!(!device.has_kernel("mine"));
    device.store_kernel("mine", &kernel)?;
    assert_error(device.store_kernel("mine", &kernel), &["already", "mine"]);
    assert_error(device.store_kernel("theirs", &t.kernel("add")?), &["another device"]);
    assert_error(device.stored_kernel("other"), &["other", "mine"]);
    drop(kernel);
    let mut state = [1u32];
    unsafe { device.stored_kernel("mine")?.launch(1, (&mut state, 1, 1)) }?;
    assert_eq!((device.has_kernel("mine"), state), (true, [32]));
    Ok(())
}

fn the_profile_counts_what_ran_while_it_was_on(t: &Fixture) -> Result<()> {
    const N: usize = 1 << 16;
    let device = t.own_device()?;
    let (program, state) = (device.build(&t.source())?, device.zeros::<u32>(N)?);
    let step = |by: u32| unsafe { program.kernel("step_all")?.launch(N, (&state, by, N)) };
    step(1)?;
    device.set_profiling(true);
    (2..=4).try_for_each(step)?;
    unsafe { program.kernel("copy_words")?.launch(2, (&device.upload(&[0u32; 2])?, &state, 2)) }?;
    state.get(0)?;
    device.set_profiling(false);
    step(5)?;

    let profile = device.take_profile()?;
    let mut counts: Vec<_> =
        profile.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.count)).collect();
    counts.sort();
    assert_eq!(counts, [("copy_words", 1), ("step_all", 3)]);
    assert!(profile.kernels[0].time > Duration::ZERO);
    assert!((profile.kernels.iter().map(|kernel| kernel.share).sum::<f64>() - 1.0).abs() < 1e-9);
    assert_eq!((profile.uploaded, profile.downloaded), (8, 4));
    assert!(profile.to_string().contains("step_all"));
    assert!(device.take_profile()?.kernels.is_empty());
    assert_eq!(state.get(N - 1)?, stepped(1..=5), "timed launches keep their place in the queue");
    Ok(())
}

fn a_grid_has_exactly_its_items(t: &Fixture) -> Result<()> {
    let out = t.buffer(&[0u64; 5])?;
    unsafe { t.device.build(&c_only())?.kernel("sizes")?.launch([1009, 3], (&out, -3, u64::MAX)) }?;
    assert_eq!(out.to_vec()?, [1009, 3, 2, 125, u64::MAX]);

    let state = t.buffer(&[0u32; 1009])?;
    unsafe { t.kernel("step_all")?.launch(1009, (&state, 1, u32::MAX)) }?;
    assert_eq!(state.to_vec()?, [1; 1009]);
    Ok(())
}

fn local_memory_is_an_argument(t: &Fixture) -> Result<()> {
    let (reverse, data) =
        (t.device.build(&c_only())?.kernel("reverse_groups")?, t.buffer(&[1, 2, 3, 4, 5, 6])?);
    let launch =
        |len| unsafe { reverse.launch(Grid::new(6).group(3), (&data, Immediate::local(len))) };
    assert_error(launch(1 << 40), &["reverse_groups", "local memory"]);
    assert_error(launch(0), &["scratch", "0 elements"]);
    launch(3)?;
    assert_eq!(data.to_vec()?, [3, 2, 1, 6, 5, 4]);

    // With no group size given, none is picked that would overrun the array.
    unsafe { reverse.launch(6, (&data, Immediate::local(5))) }?;
    assert_eq!(data.to_vec()?, [1, 2, 3, 4, 5, 6]);

    // The whole group size is usable, though NVIDIA's OpenCL says 256 of every kernel.
    let size = t.device.info().max_group_dimensions[0].min(reverse.max_group_size()).min(1024);
    assert!(size == 1024 || t.device.info().platform.name != "NVIDIA CUDA");
    let data = t.buffer(&(0..size as i32).collect::<Vec<_>>())?;
    unsafe { reverse.launch(Grid::new(size).group(size), (&data, Immediate::local(size))) }?;
    assert!(data.to_vec()?.into_iter().eq((0..size as i32).rev()));
    Ok(())
}

fn bad_groups_are_refused(t: &Fixture) -> Result<()> {
    let (kernel, state) = (t.kernel("step_all")?, t.buffer(&[0u32; 10])?);
    let launch = |grid: Grid| unsafe { kernel.launch(grid, (&state, 1, 10)) };
    assert_error(launch(Grid::new(10).group(4)), &["step_all", "4 does not divide the grid 10"]);
    assert_error(launch(Grid::new(10).group(0).rounded_up()), &["empty"]);
    assert_error(launch(Grid::new(1 << 20).group(1 << 20)), &["1048576", "more than"]);
    assert_error(launch(Grid::new([usize::MAX, 3])), &["too large"]);
    assert_eq!(state.to_vec()?, [0; 10]);
    Ok(())
}

fn the_safe_launch_refuses_c(t: &Fixture) -> Result<()> {
    assert_error(
        t.kernel("step_all")?.run(1, (&t.buffer(&[0u32])?, 1, 1)),
        &["step_all", "unsafe"],
    );
    Ok(())
}
