//! The seam between [`Columns`](super::Columns) and its two implementations: kernels, and the CPU's.

pub use super::ids::ColumnOps;
pub use super::numbers::{FAN_IN, Fold, KeyRuns, NumberOps, Precision};
pub use super::sets::{MOST_PROBES, MOST_SET_COLUMNS, NewRows, SetMemory, SetOps, SetStatus};

/// The operations on columns of one device.
pub struct ColumnBackend {
    /// Those on ids and positions.
    pub ids: Box<dyn ColumnOps>,
    /// Those on floats.
    pub numbers: Box<dyn NumberOps>,
    /// Those on sets of rows.
    pub sets: Box<dyn SetOps>,
}
