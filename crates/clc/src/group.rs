//! The size of a GPU's work-groups, where the caller leaves it open.

/// The most work-items along each dimension.
const USUAL_DIMENSIONS: [usize; 3] = [256, 256, 64];

const WARP: usize = 32;

/// A group of at most `room` items. It divides the grid, unless the grid may be rounded up.
pub fn group_for(global: [usize; 3], mut room: usize, may_round_up: bool) -> [usize; 3] {
    [0, 1, 2].map(|axis| {
        let (items, most) = (global[axis], room.min(USUAL_DIMENSIONS[axis]));
        let size = if may_round_up || items <= most {
            items.min(most)
        } else {
            let whole_warps = (1..=most / WARP).rev().map(|warps| warps * WARP);
            whole_warps
                .chain((1..=most).rev())
                .find(|&size| items.is_multiple_of(size))
                .unwrap_or(1)
        };
        room /= size;
        size
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_group_is_large_and_divides_the_grid_if_it_must() {
        assert_eq!(group_for([1_000_003, 1, 1], 256, true), [256, 1, 1]);
        assert_eq!(group_for([1_000_003, 1, 1], 256, false), [1, 1, 1]);
        assert_eq!(group_for([1_000_000, 1, 1], 256, false), [160, 1, 1]);
        assert_eq!(group_for([1000, 7, 1], 256, false), [250, 1, 1]);
        assert_eq!(group_for([10, 100, 9], 128, false), [10, 10, 1]);
        assert_eq!(group_for([1, 1, 1 << 20], 256, true), [1, 1, 64]);
    }
}
