//! The limits of a query.

/// The most variables.
pub const MAX_VARIABLES: usize = 64;

/// The most links, variables and connectives in a pattern or a rewrite.
pub const MAX_PARTS: usize = 2000;

/// The deepest nesting of those.
pub const MAX_DEPTH: usize = 200;

/// The most alternatives, once every `Or` and `Choice` is multiplied out. Those inside a negation
/// are counted apart, and are multiplied by those of the negations around it.
pub const MAX_BRANCHES: usize = 256;

pub use atomlane_core::relations::{MAX_ARRANGEMENTS, MAX_SPLIT_CHILDREN, MAX_SPLITS};
