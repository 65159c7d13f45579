//! Pattern queries over atom tables, planned once and run on the table's device.
//!
//! Each clause of a pattern is a relation over its variables, held as a trie of sorted columns.
//! The tries are indexes by a clause's *shape*, with its constants as leading columns, so that one
//! serves every query of that shape; they stay with the table until atoms of their type arrive.
//! The first queries of a shape climb the incoming sets from their constants instead, where that is cheaper.
//!
//! The join binds one variable at a time. For each row it walks the shortest of the lists that the
//! relations offer, and looks its values up in the others, so neither a cycle nor a hub makes more
//! work than the answer could have rows. It goes depth first, in windows of a bounded number of
//! candidates, so memory does not grow with the answer.
//!
//! A backend supplies only [`ColumnOps`](atomlane_core::table_backend::ColumnOps).

mod access;
mod check;
mod filters;
mod fixpoint;
mod formula;
mod index;
mod join;
pub mod limits;
mod matches;
mod negation;
mod order;
mod pattern;
mod planner;
mod query;
mod reduce;
mod rule;
mod sample;
pub mod scopes;
mod shape;
mod strata;
mod trie;
mod unify;
mod walk;
mod zeros;

pub use fixpoint::{Fixpoint, fixpoint};
pub use matches::{Explanation, Matches, Rows, StepReport};
pub use pattern::{Listing, Pattern, Reading, Term, Test, Variable};
pub use query::Query;
pub use rule::Rule;
