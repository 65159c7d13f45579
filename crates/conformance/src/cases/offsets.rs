//! Grids that do not start at zero.

use atomlane_core::{Grid, Result, Source};

use crate::suite::OPENCL_C;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    OPENCL_C => a_grids_offset_shifts_global_ids_only;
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
