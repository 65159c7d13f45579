//! Rules that stay in force, and run together to a fixpoint.

use atomlane_core::{Atom, Error, Result, StoredAtom};
use atomlane_query::{Fixpoint, Rule, fixpoint};
use hashbrown::HashSet;

use super::node::Trust;
use super::values::Provisional;
use super::{Form, Script};
use crate::expr::{Expr, Kind};
use crate::query::Lowered;
use crate::roles::Operation;

#[derive(Default)]
pub(super) struct Standing {
    /// Those that have run.
    rules: Vec<(Rule, Form)>,
    waiting: Vec<Form>,
    /// The number of the table's atoms and its end, when the rules last had nothing to add.
    settled_at: Option<(usize, u32)>,
}

/// What [`Script::settle`] did.
#[non_exhaustive]
pub struct Settled {
    /// The rounds, and the atoms that they added.
    pub fixpoint: Fixpoint,
    /// The rules that ran for the first time. Applying one now gives its rewrites and changes nothing.
    pub new_rules: Vec<(Rule, Form)>,
}

impl Form {
    fn rule(&self) -> Option<&Expr> {
        let (Kind::Execute, [link]) = (self.tree.kind(), self.tree.children()) else { return None };
        (link.role().operation() == Some(Operation::Query)).then_some(link)
    }
}

impl Script {
    /// The rule that a form would apply, if it executes a `Query` or a `Bind`. Rules can then be
    /// run together, by [`fixpoint`].
    pub fn rule(&mut self, form: &Form) -> Result<Option<Rule>> {
        let Some(link) = form.rule() else { return Ok(None) };
        let rule = match Lowered::new(link, &mut self.evaluator(form, Trust::MemorySafe)) {
            Ok(Lowered::Rule(rule)) => Ok(Some(rule.named(format!("the rule at {}", form.place)))),
            Ok(Lowered::OnHost(rule)) => Err(Error::Unsupported(format!(
                "a rule that makes a {} is not supported in a fixpoint, where rules only add atoms",
                rule.cause
            ))),
            other => other.map(|_| None),
        };
        rule.map_err(|error| error.at(form.place.clone()))
    }

    /// Keeps a form in force if it executes a `Query` or a `Bind`, and tells whether it does. It runs
    /// at each [`settle`](Self::settle) from now on.
    pub fn keep_rule(&mut self, form: &Form) -> bool {
        self.standing.waiting.extend(form.rule().map(|_| form.clone()));
        form.rule().is_some()
    }

    /// Runs the rules that are in force to their fixpoint, unless nothing has changed for them.
    /// What they derived through a negation before is withdrawn first, as it may no longer hold.
    pub fn settle(&mut self) -> Result<Option<Settled>> {
        let extent = Some((self.table().len(), self.values.end()?));
        let Standing { rules, waiting, settled_at } = &self.standing;
        let is_settled =
            *settled_at == extent && rules.iter().all(|(_, form)| !form.reads_values());
        if waiting.is_empty() && (rules.is_empty() || is_settled) {
            return Ok(None);
        }
        self.standing.settled_at = None;
        self.withdraw()?;
        let mut rules = self.standing.rules.clone();
        // Values may have changed since these were made.
        for (rule, form) in rules.iter_mut().filter(|(_, form)| form.reads_values()) {
            *rule = self.rule(form)?.expect("it gave a rule before").keeping_old_values();
        }
        let old = rules.len();
        for form in std::mem::take(&mut self.standing.waiting) {
            rules.extend(self.rule(&form)?.map(|rule| (rule, form)));
        }
        let done = fixpoint(self.table(), rules.iter().map(|(rule, _)| rule));
        let done = done.map_err(|error| error.at(rules[rules.len() - 1].1.place.clone()))?;

        let end = self.values.end()?;
        self.values.provisional.ids = end - done.through_negation as u32..end;
        rules[old..].iter_mut().for_each(|(rule, _)| *rule = rule.clone().keeping_old_values());
        let new_rules = rules[old..].to_vec();
        (self.standing.rules, self.standing.settled_at) = (rules, Some((self.table().len(), end)));
        Ok(Some(Settled { fixpoint: done, new_rules }))
    }

    /// Removes the provisional atoms, but for those that something else has written, holds, or has
    /// given a value.
    fn withdraw(&mut self) -> Result<()> {
        let (table, Provisional { ids, asserted }) = (self.table(), &self.values.provisional);
        if ids.is_empty() {
            return Ok(());
        }
        let forms = self.standing.rules.iter().flat_map(|(_, form)| form.tree.descendants());
        let own_keys: HashSet<&Atom> = forms.flat_map(Expr::values).map(|(key, _)| key).collect();
        let mut valued = table.atoms_with_values()?;
        valued.retain(|id| ids.contains(&id.0));
        let mut values = table.values_many(&valued)?.into_iter();
        valued.retain(|_| values.next().iter().flatten().any(|(key, _)| !own_keys.contains(key)));

        let later = table.ids().rev().take_while(|id| id.0 >= ids.end);
        let asserted = asserted.iter().copied().filter(|&id| table.contains(id));
        let mut kept: HashSet<_> = later.chain(valued).chain(asserted).collect();
        let mut newest = Vec::from_iter(kept.iter().copied());
        while !newest.is_empty() {
            for atom in table.fetch(&std::mem::take(&mut newest))?.iter() {
                if let StoredAtom::Link(_, children) = atom {
                    let provisional = children.iter().filter(|child| ids.contains(&child.0));
                    newest.extend(provisional.filter(|&&child| kept.insert(child)));
                }
            }
        }
        let derived = table.ids().rev().take_while(|id| id.0 >= ids.start);
        table.remove(&Vec::from_iter(derived.filter(|id| !kept.contains(id))))?;
        self.values.provisional = Provisional::default();
        Ok(())
    }
}
