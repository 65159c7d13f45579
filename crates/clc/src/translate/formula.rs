//! Finds the variables that need not be saved for each work-item at a barrier on the host.
//!
//! A compiler knows nothing of a number that it loads, so an index that was saved keeps the loop
//! over work-items from being vectorised. Most indexes are made of an item's ids, the kernel's
//! arguments and the counters of loops. So they are worked out again after the barrier, and a
//! counter that is the same for all items is kept once for the group.

use super::function::Private;
use super::value::Value;
use crate::parse::{Shape, Type};

/// What an integer or a pointer is made of, if getting it is cheap, reads no memory and has no
/// effect. A float has none, since it might be rounded in another way the second time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Formula {
    /// A bit for each of the function's variables that it reads.
    variables: u128,
    /// Whether it asks for the work-item's id.
    per_item: bool,
}

impl Formula {
    pub(super) const ITEM: Self = Self { variables: 0, per_item: true };

    /// Whether a value of this type may have one.
    pub(super) fn suits(of: &Type) -> bool {
        !of.qualifiers.volatile && (of.is_integer() || of.target().is_some())
    }

    pub(super) fn variable(index: usize) -> Option<Self> {
        Some(Self { variables: 1_u128.checked_shl(index.try_into().ok()?)?, per_item: false })
    }

    pub(super) fn both(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        let (first, second) = first.zip(second)?;
        let per_item = first.per_item || second.per_item;
        Some(Self { variables: first.variables | second.variables, per_item })
    }

    pub(super) fn reads(self) -> impl Iterator<Item = usize> {
        (0..128).filter(move |index| self.variables >> index & 1 != 0)
    }
}

/// How a variable gets past a barrier.
#[derive(Clone, Copy)]
pub(super) enum Keeping<'f> {
    /// In an array with a slot for each item.
    Saved,
    /// It is a kernel's argument, which every step is given.
    Passed,
    /// It counts the rounds of a loop, which all items go through together.
    Counted,
    Recomputed {
        code: &'f str,
        per_item: bool,
    },
}

impl<'f> Keeping<'f> {
    /// That of each of a function's variables. `given` has those of its parameters, if unchanged.
    pub fn of_all(variables: &'f [Private], given: &[Self]) -> Vec<Self> {
        let mut all = Vec::new();
        for (index, variable) in variables.iter().enumerate() {
            let keeping = match (&variable.start, variable.writes) {
                _ if variable.addressed => Self::Saved,
                (None, 0) => given.get(index).copied().unwrap_or(Self::Saved),
                (Some(start), 0) => Self::of(start, &all),
                _ if variable.is_counter(index, &all) => Self::Counted,
                _ => Self::Saved,
            };
            all.push(keeping);
        }
        all
    }

    /// That of a variable which always holds `value`, given those of the variables before it.
    pub fn of(value: &'f Value, earlier: &[Self]) -> Self {
        match value.formula.and_then(|formula| is_per_item(formula, None, earlier)) {
            Some(per_item) => Self::Recomputed { code: &value.code, per_item },
            None => Self::Saved,
        }
    }
}

/// Whether a formula may differ between items, or `None` if it reads a variable that is saved.
fn is_per_item(formula: Formula, except: Option<usize>, earlier: &[Keeping]) -> Option<bool> {
    let mut read = formula.reads().filter(|&index| Some(index) != except);
    read.try_fold(formula.per_item, |so_far, index| match earlier.get(index)? {
        Keeping::Saved => None,
        Keeping::Passed | Keeping::Counted => Some(so_far),
        Keeping::Recomputed { per_item, .. } => Some(so_far || *per_item),
    })
}

impl Private<'_> {
    /// Whether only its loop's step changes it, and neither that nor its start differs between items.
    fn is_counter(&self, index: usize, earlier: &[Keeping]) -> bool {
        let start = self.start.as_ref().and_then(|start| start.formula);
        let whole = Formula::both(start, self.step);
        matches!(self.of.shape, Shape::Numbers(..))
            && self.writes == 1
            && whole.and_then(|whole| is_per_item(whole, Some(index), earlier)) == Some(false)
    }
}
