//! The values that rules set on what they make.

use std::cmp::Ordering;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use atomlane_core::{Atom, AtomId, AtomTable, Result, Transaction, Value};

use crate::formula::Tree;

/// A value that a rule sets for each row.
#[derive(Clone)]
pub struct Setting {
    pub holder: Tree,
    pub key: Atom,
    pub value: Arc<Value>,
    /// Whether the rule asks that the holder be absent. It could then never set the value again, so
    /// that lasts as long as the atom does.
    pub is_guarded: bool,
}

/// What rules have given one atom under one key.
#[derive(Clone, Default)]
struct Given {
    /// The greatest that rests on no negation.
    sure: Option<Arc<Value>>,
    /// The greatest that does, and the atom's value before any rule gave it one.
    provisional: Option<(Arc<Value>, Option<Arc<Value>>)>,
}

impl Given {
    fn greatest(&self) -> Option<&Value> {
        let both = self.sure.iter().chain(self.provisional.as_ref().map(|(own, _)| own));
        both.map(|own| &**own).max_by(|a, b| compare(a, b))
    }
}

/// The values that some rules have set, from run to run. None is set twice, so a caller's later change stays.
#[derive(Default)]
pub struct Ledger {
    given: HashMap<(AtomId, Atom), Given>,
    pub has_provisional: bool,
}

/// The values under some keys, each fetched when it is first needed.
#[derive(Default)]
struct Stored(HashMap<Atom, BTreeMap<AtomId, Value>>);

impl Stored {
    fn value(
        &mut self,
        holder: AtomId,
        key: &Atom,
        table: &mut Transaction,
    ) -> Result<Option<&Value>> {
        let values = match self.0.entry(key.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(table.values_under(key)?),
        };
        Ok(values.get(&holder))
    }
}

impl Ledger {
    pub fn add(&mut self, newer: Self) {
        self.has_provisional |= newer.has_provisional;
        match self.given.is_empty() {
            true => self.given = newer.given,
            false => self.given.extend(newer.given),
        }
    }

    /// Makes what an atom was given under a key final.
    pub fn keep(&mut self, place: &(AtomId, Atom)) {
        if let Some(given) = self.given.get_mut(place) {
            *given = Given { sure: given.greatest().cloned().map(Arc::new), provisional: None };
        }
    }

    pub fn forget_removed(&mut self, table: &AtomTable) {
        self.given.retain(|(holder, _), _| table.contains(*holder));
    }

    /// Takes back each value that rests on a negation, unless a caller has changed it since.
    pub fn withdraw(&mut self, table: &AtomTable) -> Result<()> {
        self.forget_removed(table);
        let withdrawn = table.transaction(|change| {
            let (mut stored, mut withdrawn) = (Stored::default(), Vec::new());
            for (place @ (holder, key), given) in &self.given {
                let Some((_, before)) = &given.provisional else { continue };
                let now = stored.value(*holder, key, change)?.zip(given.greatest());
                if now.is_some_and(|(now, own)| compare(now, own).is_eq()) {
                    match given.sure.as_ref().or(before.as_ref()) {
                        Some(value) => change.set_value(*holder, key, Value::clone(value)),
                        None => change.remove_value(*holder, key),
                    }?;
                    withdrawn.push(place.clone());
                }
            }
            Ok(withdrawn)
        })?;
        for place in withdrawn {
            self.given.entry(place).or_default().provisional = None;
        }
        Ok(())
    }
}

/// The values that rules have set in one transaction.
pub struct Written<'r> {
    earlier: &'r Ledger,
    pub ledger: Ledger,
    stored: Stored,
    /// Whether the rules that are running rest on a negation.
    pub is_provisional: bool,
    /// The number of times that one was set or raised.
    pub sets: usize,
    /// The first id that the transaction gave.
    pub start: u32,
}

impl<'r> Written<'r> {
    pub fn since(start: u32, earlier: &'r Ledger) -> Self {
        let (ledger, stored) = Default::default();
        Self { earlier, ledger, stored, is_provisional: false, sets: 0, start }
    }

    /// Sets a value unless a greater one was set, so that the order of rules and rows cannot matter.
    pub fn raise(
        &mut self,
        holder: AtomId,
        setting: &Setting,
        change: &mut Transaction,
    ) -> Result<()> {
        let (Setting { key, value, .. }, place) = (setting, (holder, setting.key.clone()));
        let known = self.ledger.given.get(&place).or_else(|| self.earlier.given.get(&place));
        let mut given = known.cloned().unwrap_or_default();
        let is_above =
            |other: Option<&Value>| other.is_none_or(|other| compare(other, value).is_lt());
        let is_greatest = is_above(given.greatest());
        let is_provisional = self.is_provisional && !setting.is_guarded;
        if is_provisional && is_greatest {
            let before = match given.provisional {
                Some((_, before)) => before,
                None if given.sure.is_some() || holder.0 >= self.start => None,
                None => self.stored.value(holder, key, change)?.cloned().map(Arc::new),
            };
            (given.provisional, self.ledger.has_provisional) =
                (Some((value.clone(), before)), true);
        } else if !is_provisional && is_above(given.sure.as_deref()) {
            given.sure = Some(value.clone());
        } else {
            return Ok(());
        }
        self.ledger.given.insert(place, given);
        self.sets += usize::from(is_greatest);
        if is_greatest { change.set_value(holder, key, Value::clone(value)) } else { Ok(()) }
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
