//! Entering rows in sets, by kernels that are built when they are first needed.

use std::sync::OnceLock;

use atomlane_core::Result;
use atomlane_core::columns::Column;
use atomlane_core::columns::backend::{NewRows, SetMemory, SetOps};

use crate::column_ops::check_rows;
use crate::kernels::Family;
use crate::primitives::Primitives;

/// Enough groups to fill a large GPU several times over. More would each have less to share out.
const MOST_GROUPS: usize = 1 << 13;

pub struct SetKernels {
    scans: Primitives,
    built: OnceLock<Primitives>,
    /// Stands in for the columns that a launch does not read.
    unused: OnceLock<Column>,
}

impl SetKernels {
    pub fn new(scans: Primitives) -> Self {
        Self { scans, built: OnceLock::new(), unused: OnceLock::new() }
    }

    fn unused(&self) -> Result<&Column> {
        if let Some(unused) = self.unused.get() {
            return Ok(unused);
        }
        let unused = self.scans.words(1)?;
        Ok(self.unused.get_or_init(|| unused))
    }
}

impl SetOps for SetKernels {
    unsafe fn enter(&self, set: &SetMemory, rows: NewRows, logs: bool) -> Result<()> {
        let on = Primitives::once(&self.built, self.scans.device(), Family::Sets)?;
        let (unused, group) = (self.unused()?, on.tiling.group);
        let (mut offsets, mut starts) = (unused.clone(), unused.clone());
        let (carried, values, n, place, most, candidates) = match rows {
            NewRows::Listed(columns) => {
                let (values, carried) = columns.split_last().expect("a row has a column");
                (carried, values, values.len(), carried.len(), 0, values.len())
            }
            NewRows::Joined { carried, rows, lists, place, most } => {
                check_rows(&[lists], rows)?;
                (offsets, starts) = (on.words(rows + 1)?, on.words(rows)?);
                // SAFETY: each row has a length, a start and a parent.
                unsafe { on.each_in("locate_lists", rows, &[&offsets, &starts], lists, &[]) }?;
                self.scans.scan(&offsets)?;
                // Only the device knows how many there are, and any guess gives the same result.
                (carried, lists.values(), rows, place, most, 2 * rows + lists.values().len() / 16)
            }
        };
        let [first, second, third] = std::array::from_fn(|at| carried.get(at).unwrap_or(unused));
        let (log, capacity) = if logs { (&set.log, set.capacity) } else { (&on.words(1)?, 0) };
        let SetMemory { cells, width, mask, span, .. } = set;
        let args = (
            cells, log, &offsets, &starts, values, first, second, third, *width, *mask, *span,
            capacity, place, most, n,
        );
        // SAFETY: the caller's promise. Each list was cut to lie inside the values.
        unsafe { on.each("enter_rows", candidates.min(MOST_GROUPS * group), args) }
    }
}
