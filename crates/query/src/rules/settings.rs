//! The values that rules set on what they make.

use std::cmp::Ordering;
use std::collections::HashMap;

use atomlane_core::{Atom, AtomId, Result, Transaction, Value};

use crate::formula::Tree;

/// A value that a rule sets for each row.
#[derive(Clone)]
pub struct Setting {
    pub holder: Tree,
    pub key: Atom,
    pub value: Value,
}

/// The values that rules have set in one transaction.
pub struct Written<'r> {
    values: HashMap<(AtomId, &'r Atom), &'r Value>,
    /// The number of times that one was set or raised.
    pub sets: usize,
    /// The first id that the transaction gave.
    pub start: u32,
}

impl<'r> Written<'r> {
    pub fn since(start: u32) -> Self {
        Self { values: HashMap::new(), sets: 0, start }
    }

    /// Sets a value unless a greater one was set, so that the order of rules and rows cannot matter.
    pub fn raise(
        &mut self,
        holder: AtomId,
        setting: &'r Setting,
        change: &mut Transaction,
    ) -> Result<()> {
        let Setting { key, value, .. } = setting;
        if self.values.get(&(holder, key)).is_some_and(|known| compare(known, value).is_ge()) {
            return Ok(());
        }
        self.values.insert((holder, key), value);
        self.sets += 1;
        change.set_value(holder, key, value.clone())
    }
}

/// A total order of values, in which numbers compare as numbers.
fn compare(a: &Value, b: &Value) -> Ordering {
    if std::ptr::eq(a, b) {
        return Ordering::Equal;
    }
    let [first, second] = [a, b].map(|value| value.numbers().unwrap_or_default());
    let difference = first.iter().zip(&second).map(|(a, b)| a.total_cmp(b)).find(|one| one.is_ne());
    (difference.unwrap_or(first.len().cmp(&second.len())))
        .then_with(|| format!("{a:?}").cmp(&format!("{b:?}")))
}
