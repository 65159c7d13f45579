//! Pattern queries and rules over atom tables, planned once and run on the table's device.
//!
//! Each clause of a pattern is a [relation](atomlane_core::relations) over its variables, which the
//! table gives as a trie of sorted columns. A plan is a tree of operators over those.
//!
//! The join is worst-case optimal: it binds one variable at a time, and for each row walks the
//! shortest of the lists that the relations offer and looks its values up in the others. So neither
//! a cycle nor a hub makes more work than the answer could have rows. It goes depth first, in windows
//! of a bounded number of candidates, so memory does not grow with the answer.
//!
//! Rules are stratified and evaluated semi-naively, on rows that become atoms in bulk.

mod execute;
mod explain;
mod formula;
mod groups;
mod interrupt;
pub mod limits;
mod matches;
mod nearest;
mod operators;
mod pattern;
mod plan;
mod query;
mod rules;

pub use explain::{Explanation, OperatorReport};
pub use groups::{Grouping, Groups, Quantity};
pub use interrupt::{check_interrupt, interruptible};
pub use matches::{Matches, Rows};
pub use nearest::Neighbours;
pub use pattern::{Listing, Pattern, Reading, Term, Test, Variable};
pub use query::Query;
pub use rules::{Fixpoint, Progress, Rule, RuleSet, fixpoint};
