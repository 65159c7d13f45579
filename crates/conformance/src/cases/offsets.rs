//! Grids and slices that do not start at zero.

use atomlane_core::{Grid, Result, Source};

use crate::suite::{KERNELS, OPENCL_C};
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    KERNELS => a_slice_may_start_anywhere, slices_of_one_buffer_are_written_from_two_threads,
        a_buffer_is_used_whole_as_launches_on_its_slices_end;
    OPENCL_C => a_grids_offset_shifts_global_ids_only, slices_are_aligned_and_alias_as_given,
        overlapping_slices_keep_each_others_writes, aligned_slices_of_one_buffer_go_to_one_launch,
        each_item_of_a_large_grid_runs_once;
};

const IDS: &str = "
    void note(global uint *out) {
        size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
        out += 2 * (y * get_global_size(0) + x);
        out[0] = get_global_id(0), out[1] = get_global_id(1);
    }
    kernel void plain(global uint *out) { note(out); }
    kernel void waits(global uint *out, global uint *groups) {
        barrier(CLK_LOCAL_MEM_FENCE);
        note(out);
        if (get_local_id(0) + get_local_id(1) == 0) groups[get_group_id(0)] = get_global_id(0);
    }";

/// A backend may run several in one thread, where none may see another's arguments or end its turn.
fn each_item_of_a_large_grid_runs_once(t: &Fixture) -> Result<()> {
    let text = "kernel void count(global uint *out, uint step) {
        size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0) - 7;
        out += i, step += i % 3;
        if (step == 2) return;
        *out += step;
    }";
    let kernel = t.device.build(&Source::text("count.cl", text))?.kernel("count")?;
    for [x, y] in [[(1 << 20) + 259, 1], [1000, 1100]] {
        let out = t.buffer(&vec![0_u32; x * y])?;
        unsafe { kernel.launch(Grid::new([x, y]).offset([7, 0]), (&out, 1)) }?;
        assert!(out.to_vec()?.into_iter().eq([1, 0, 3].into_iter().cycle().take(x * y)), "{x}");
    }
    Ok(())
}

fn a_grids_offset_shifts_global_ids_only(t: &Fixture) -> Result<()> {
    let program = t.device.build(&Source::text("ids.cl", IDS))?;
    let (out, groups) = (t.buffer(&[0_u32; 24])?, t.buffer(&[0_u32; 2])?);
    for [x, y] in [[5, 7], [i32::MAX as usize - 2, 0]] {
        let ids = (0..12).flat_map(|item| [(x + item % 6) as u32, (y + item / 6) as u32]);
        let (grid, ids) = (Grid::new([6, 2]).offset([x, y]), Vec::from_iter(ids));
        unsafe { program.kernel("plain")?.launch(grid, (&out,)) }?;
        assert_eq!(out.to_vec()?, ids);
        out.fill(0)?;
        unsafe { program.kernel("waits")?.launch(grid.group([3, 2]), (&out, &groups)) }?;
        assert_eq!((out.to_vec()?, groups.to_vec()?), (ids, vec![x as u32, x as u32 + 3]));
    }
    let too_far = Grid::new(2).offset(usize::MAX - 1);
    assert_error(unsafe { program.kernel("plain")?.launch(too_far, (&out,)) }, &["offset"]);
    Ok(())
}

fn a_slice_may_start_anywhere(t: &Fixture) -> Result<()> {
    let add = t.kernel("add")?;
    for start in [1, 2, 3, 5, 33] {
        let mut wanted = Vec::from_iter((0..100_u8).map(f32::from));
        let all = t.buffer(&wanted)?;
        let (sum, x) = (all.slice(start..start + 9)?, all.slice(start + 50..)?);
        unsafe { add.launch(7, (&sum, &sum, &x, 7)) }?;
        unsafe { add.launch(1, (&all.slice(start..start)?, &x, &x, 0)) }?;
        (start..start + 7).for_each(|at| wanted[at] += wanted[at + 50]);
        assert_eq!(all.to_vec()?, wanted, "from {start}");
    }
    Ok(())
}

fn slices_of_one_buffer_are_written_from_two_threads(t: &Fixture) -> Result<()> {
    let (add, all, ones) = (t.kernel("add")?, t.buffer(&[0_f32; 4])?, t.buffer(&[1_f32; 2])?);
    let work = |start: usize| {
        let (add, part) = (add.on(&t.device.new_queue()?)?, all.slice(start..start + 2)?);
        (0..200).try_for_each(|_| unsafe { add.launch(2, (&part, &part, &ones, 2)) })
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| work(1));
        work(2).and(other.join().unwrap())
    })?;
    assert_eq!(all.to_vec()?, [0.0, 200.0, 400.0, 200.0]);
    Ok(())
}

fn a_buffer_is_used_whole_as_launches_on_its_slices_end(t: &Fixture) -> Result<()> {
    const PART: usize = 256;
    let (add, ones) = (t.kernel("add")?, t.buffer(&[1_f32; PART])?);
    let all = t.device.zeros::<f32>(8 * PART)?;
    for round in 0..1000_u16 {
        for start in (PART..all.len()).step_by(PART) {
            let part = all.slice(start..start + PART)?;
            unsafe { add.launch(PART, (&part, &part, &ones, PART)) }?;
        }
        assert_eq!(all.get(all.len() - 1)?, f32::from(round + 1));
    }
    Ok(())
}

fn slices_are_aligned_and_alias_as_given(t: &Fixture) -> Result<()> {
    let text = "kernel void k(global int *a, global int *same, global int *low, global int *high) {
        *(global int4 *)a += high[0] - low[0];
        same[4] = same[3];
    }";
    let kernel = t.device.build(&Source::text("slices.cl", text))?.kernel("k")?;
    let all = t.buffer(&[0, 1, 2, 3, 4, 5, 6, 10, 110, 9])?;
    let [a, same, low, high] = [1..5, 1..6, 7..9, 8..10].map(|range| all.slice(range));
    unsafe { kernel.launch(1, (&a?, &same?, &low?, &high?)) }?;
    assert_eq!(all.to_vec()?, [0, 101, 102, 103, 104, 104, 6, 10, 110, 9]);
    Ok(())
}

fn overlapping_slices_keep_each_others_writes(t: &Fixture) -> Result<()> {
    let text =
        "kernel void k(global int *a, global int *b, int at) { a[0] = b[0] + 100; b[at] = -1; }";
    let kernel = t.device.build(&Source::text("overlap.cl", text))?.kernel("k")?;
    for (a, b) in [(5, 1), (1, 5), (0, 3), (3, 0)] {
        let mut wanted = Vec::from_iter(0..12);
        let all = t.buffer(&wanted)?;
        unsafe { kernel.launch(1, (&all.slice(a..)?, &all.slice(b..)?, 6)) }?;
        (wanted[a], wanted[b + 6]) = (wanted[b] + 100, -1);
        assert_eq!(all.to_vec()?, wanted, "from {a} and {b}");
    }
    Ok(())
}

/// A driver may be given these in place, as sub-buffers.
fn aligned_slices_of_one_buffer_go_to_one_launch(t: &Fixture) -> Result<()> {
    const PART: usize = 1024;
    let text = "kernel void add(global int *sum, global const int *x, global const int *y) {
        sum[get_global_id(0)] = x[get_global_id(0)] + y[get_global_id(0)];
    }";
    let device = t.own_device()?;
    let add = device.build(&Source::text("add.cl", text))?.kernel("add")?;
    for starts in [[6, 0, 3], [0, 3, 6], [6, 0, 1], [0, 4, 5], [3, 0, 0]] {
        for is_profiled in [false, true] {
            device.set_profiling(is_profiled);
            let mut wanted = Vec::from_iter(0..9 * PART as i32);
            let (all, starts) = (device.upload(&wanted)?, starts.map(|start| start * PART));
            let [sum, x, y] = starts.map(|start| all.slice(start..start + 3 * PART));
            unsafe { add.launch(3 * PART, (&sum?, &x?, &y?)) }?;
            let [sum, x, y] = starts;
            (0..3 * PART).for_each(|at| wanted[sum + at] = wanted[x + at] + wanted[y + at]);
            assert!(all.to_vec()? == wanted, "from {starts:?}");
        }
    }
    Ok(())
}
