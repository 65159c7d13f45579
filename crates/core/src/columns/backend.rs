//! The seam between [`Columns`](super::Columns) and its two implementations: kernels, and the CPU's.

pub use super::ids::ColumnOps;
pub use super::numbers::{FAN_IN, Fold, KeyRuns, NumberOps, Precision};
pub use super::numeric::Arithmetic;
pub use super::sets::{MOST_PROBES, MOST_SET_COLUMNS, NewRows, SetMemory, SetOps, SetStatus};
pub use super::typed_ops::{FEW, Metric, Numbers, Ranking, TypedOps, Vectors};

/// The operations on columns of one device.
pub struct ColumnBackend {
    /// Those on ids and positions.
    pub ids: Box<dyn ColumnOps>,
    /// Those on floats.
    pub numbers: Box<dyn NumberOps>,
    /// Those on numbers of any type.
    pub typed: Box<dyn TypedOps>,
    /// Those on sets of rows.
    pub sets: Box<dyn SetOps>,
}
