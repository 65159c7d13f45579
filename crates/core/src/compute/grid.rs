//! The work-items of a launch.

/// How many work-items a launch runs, in one to three dimensions, and how they are grouped.
///
/// A number or an array converts to a grid whose group size is left to the launch.
///
/// ```
/// # use atomlane_core::Grid;
/// let grid = Grid::new([100, 30]).group([16, 16]).rounded_up();
/// assert_eq!(grid.global(), [112, 32, 1]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    dimensions: usize,
    global: [usize; 3],
    local: Option<[usize; 3]>,
    offset: [usize; 3],
}

impl Grid {
    /// A grid of so many work-items.
    #[inline]
    pub fn new(global: impl Into<Self>) -> Self {
        global.into()
    }

    /// Sets the size of a work-group, which must divide the grid in each dimension.
    #[inline]
    pub fn group(self, size: impl Into<Self>) -> Self {
        let size = size.into();
        Self { dimensions: self.dimensions.max(size.dimensions), local: Some(size.global), ..self }
    }

    /// Makes the global ids start at `first`, as OpenCL's global offset does. The ids of groups
    /// still start at 0.
    #[inline]
    pub fn offset(self, first: impl Into<Self>) -> Self {
        let first = first.into();
        let mut offset = first.global;
        offset[first.dimensions..].fill(0);
        Self { dimensions: self.dimensions.max(first.dimensions), offset, ..self }
    }

    /// Enlarges the grid to whole groups. The kernel must ignore the extra work-items.
    #[inline]
    pub fn rounded_up(mut self) -> Self {
        for (global, local) in self.global.iter_mut().zip(self.local.unwrap_or([1; 3])) {
            // Sizes that cannot be rounded are left for the launch to refuse.
            *global = global.checked_next_multiple_of(local).unwrap_or(*global);
        }
        self
    }

    /// The number of dimensions: 1, 2 or 3.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The work-items along each dimension; 1 along the unused ones.
    pub fn global(&self) -> [usize; 3] {
        self.global
    }

    /// The size of a work-group, if one was set.
    pub fn local(&self) -> Option<[usize; 3]> {
        self.local
    }

    /// The first global id along each dimension.
    pub fn global_offset(&self) -> [usize; 3] {
        self.offset
    }

    /// Whether it has no work-items, so that a launch does nothing.
    pub fn is_empty(&self) -> bool {
        self.global.contains(&0)
    }

    pub(crate) fn set_local(&mut self, local: [usize; 3]) {
        self.local = Some(local);
    }
}

impl From<usize> for Grid {
    #[inline]
    fn from(items: usize) -> Self {
        [items].into()
    }
}

impl<const N: usize> From<[usize; N]> for Grid {
    #[inline]
    fn from(items: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a grid has 1 to 3 dimensions") };
        let mut global = [1; 3];
        global[..N].copy_from_slice(&items);
        Self { dimensions: N, global, local: None, offset: [0; 3] }
    }
}
