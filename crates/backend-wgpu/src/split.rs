//! Cutting a grid into dispatches that wgpu takes.

use bytemuck::{Pod, Zeroable};

/// One dispatch. Its group `(x, y, z)` is the grid's group `first + (x, 0, z) + y * row_step`.
pub struct Dispatch {
    pub groups: [u32; 3],
    pub placement: Placement,
}

/// What a rewritten shader reads to find its place in the grid: four `vec3u` in a uniform.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Placement {
    first: [u32; 4],
    row_step: [u32; 4],
    all_groups: [u32; 4],
    /// The grid's first global id.
    offset: [u32; 4],
}

/// Dispatches of at most `most` groups a dimension, which cover each of `all` groups once.
///
/// The device drains between two dispatches. So a long line, the usual large grid, is folded into
/// rows. If no length of row divides it, the rest takes a second dispatch.
pub fn split(all: [u32; 3], offset: [u32; 3], most: u32) -> impl Iterator<Item = Dispatch> {
    let pieces = move |len: u32| {
        (0..len).step_by(most as usize).map(move |start| (start, most.min(len - start)))
    };
    let dispatch = move |[x, y, z]: [u32; 3], groups, [step_x, step_y]: [u32; 2]| Dispatch {
        groups,
        placement: Placement {
            first: [x, y, z, 0],
            row_step: [step_x, step_y, 0, 0],
            all_groups: [all[0], all[1], all[2], 0],
            offset: [offset[0], offset[1], offset[2], 0],
        },
    };
    let even_rows =
        (all[0].div_ceil(most).max(1)..).take(1024).find(|&rows| all[0].is_multiple_of(rows));
    let width = even_rows.map_or(most, |rows| all[0] / rows);
    let rows = if all[1] == 1 && all[0] > most { all[0] / width } else { 0 };
    let folded = rows * width;
    pieces(all[2]).flat_map(move |(z, depth)| {
        let whole_rows = pieces(rows).map(move |(row, height)| {
            dispatch([row * width, 0, z], [width, height, depth], [width, 0])
        });
        let rest = pieces(all[1]).flat_map(move |(y, height)| {
            pieces(all[0] - folded)
                .map(move |(x, width)| dispatch([folded + x, y, z], [width, height, depth], [0, 1]))
        });
        whole_rows.chain(rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
        (0..width * height * depth)
            .map(move |i| [i / depth / height, i / depth % height, i % depth])
    }

    #[test]
    fn every_group_runs_once() {
        for all in cells([14, 8, 5]).map(|sizes| sizes.map(|size| size + 1)) {
            let mut seen = Vec::new();
            for Dispatch { groups, placement: Placement { first, row_step, .. } } in
                split(all, [0; 3], 3)
            {
                assert!(groups.iter().all(|count| (1..=3).contains(count)));
                seen.extend(cells(groups).map(|[x, y, z]| {
                    [first[0] + x + y * row_step[0], first[1] + y * row_step[1], first[2] + z]
                }));
            }
            seen.sort();
            assert!(seen.into_iter().eq(cells(all)), "{all:?}");
        }
    }

    #[test]
    fn a_long_line_takes_one_dispatch_or_two() {
        let dispatches = |groups| split([groups, 1, 1], [0; 3], 65535).count();
        assert_eq!([1 << 16, 1 << 24, 390_625, 1_000_003].map(dispatches), [1, 1, 1, 2]);
    }
}
