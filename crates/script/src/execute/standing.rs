//! Rules that stay in force, and run together to a fixpoint.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use atomlane_atomese::Answer;
use atomlane_atomese::expr::{Expr, Kind};
use atomlane_atomese::read::TRUTH_KEY;
use atomlane_atomese::roles::{Comparison, Operation};
use atomlane_core::{Atom, AtomTable, AtomType, Error, Result, StoredAtom};
use atomlane_query::{Fixpoint, Progress, Query, Rule, RuleSet};
use hashbrown::HashSet;

use super::node::Trust;
use super::{Form, MAX_EXECUTION_DEPTH, Script, reads_values};
use crate::lower::{Guard, Lowered};

pub(super) struct Standing {
    rules: RuleSet,
    /// Those that have run, each with the version of the values that its rule was made from.
    forms: Vec<(Form, Option<u64>)>,
    waiting: Vec<Form>,
    /// The number of the table's atoms and its end, when the rules last had nothing to add.
    settled_at: Option<(usize, u32)>,
}

/// What [`Script::settle`] did.
#[non_exhaustive]
pub struct Settled {
    /// The rounds, and the atoms that they added.
    pub fixpoint: Fixpoint,
    /// The rules that ran for the first time, each with the rewrites that it has in the finished table.
    pub new_rules: Vec<(Form, Answer)>,
}

impl Standing {
    pub fn new(table: &AtomTable) -> Self {
        Self {
            rules: RuleSet::new(table),
            forms: Vec::new(),
            waiting: Vec::new(),
            settled_at: None,
        }
    }

    /// Forgets the rules that have yet to run.
    pub fn drop_waiting(&mut self) {
        self.waiting.clear();
    }
}

/// Whether a link gives what is worked out once, from the atoms that the table has at that time.
fn aggregates_atoms(link: &Expr) -> bool {
    match link.role().operation() {
        Some(Operation::IncomingOf) => true,
        Some(Operation::SizeOf) => !link.children().iter().all(Expr::is_value_of),
        Some(
            Operation::Arithmetic
            | Operation::ElementOf
            | Operation::Decimate
            | Operation::Comparison(_)
            | Operation::CollectionOf
            | Operation::LinkSignature,
        ) => link.children().iter().any(|child| child.role().is_query()),
        _ => false,
    }
}

fn standing_rule(lowered: Lowered) -> Result<Rule> {
    let refusal = |what: String, why: &str| {
        Error::Unsupported(format!("{what} is not supported in a fixpoint, {why}"))
    };
    let parts = [&lowered.pattern].into_iter().chain(&lowered.rewrites.inlined);
    if let Some(aggregate) = parts.flat_map(Expr::descendants).find(|part| aggregates_atoms(part)) {
        return Err(refusal(format!("a {} of atoms", aggregate.head()), "which adds to them"));
    }
    lowered.on_device("that runs to a fixpoint")?;
    let may_be_mapped = |guard: &&Guard| guard.types.contains(&AtomType::SET);
    if let Some(guard) = lowered.rewrites.guards.iter().find(may_be_mapped) {
        let name = lowered.scope.variables()[guard.position].name();
        return Err(refusal(format!("a PutLink of {name}"), "unless that has the type of a node"));
    }
    lowered.rule.map_err(|obstacle| refusal(obstacle, "where rules only add atoms"))
}

impl Form {
    fn executed(&self, operation: Operation) -> Option<&Expr> {
        let (Kind::Execute, [link]) = (self.tree.kind(), self.tree.children()) else { return None };
        (link.role().operation() == Some(operation)).then_some(link)
    }

    fn rule(&self) -> Option<&Expr> {
        self.executed(Operation::Query)
    }
}

impl Script {
    /// The query that a form would run, if it executes a `Meet` or a `Get`, or a name of one. It can
    /// then be grouped.
    pub fn query(&mut self, form: &Form) -> Result<Option<Query>> {
        let form = &self.unnamed(form);
        let Some(link) = form.executed(Operation::Meet) else { return Ok(None) };
        let lowered = Lowered::new(link, &mut self.evaluator(form, Trust::MemorySafe));
        let query = lowered.and_then(|lowered| lowered.on_device("that is grouped or built on"));
        query.map(Some).map_err(|error| error.at(form.place.clone()))
    }

    /// The rule that a form would apply, if it executes a `Query` or a `Bind`. Rules can then be
    /// run together, by [`fixpoint`](atomlane_query::fixpoint).
    pub fn rule(&mut self, form: &Form) -> Result<Option<Rule>> {
        let Some(link) = form.rule() else { return Ok(None) };
        let lowered = Lowered::new(link, &mut self.evaluator(form, Trust::MemorySafe));
        let rule = lowered.and_then(standing_rule).map_err(|error| error.at(form.place.clone()))?;
        Ok(Some(rule.named(format!("the rule at {}", form.place))))
    }

    /// Keeps a form in force if it executes a `Query` or a `Bind`, or a name of one, and tells whether
    /// it does. It runs at each [`settle`](Self::settle) from now on.
    pub fn keep_rule(&mut self, form: &Form) -> bool {
        let form = self.unnamed(form);
        let is_rule = form.rule().is_some();
        self.standing.waiting.extend(is_rule.then_some(form));
        is_rule
    }

    /// The same form, but if it executes a name, with what that stands for.
    fn unnamed(&mut self, form: &Form) -> Form {
        let mut form = form.clone();
        // A name that fails is reported when its form is executed.
        for _ in 0..MAX_EXECUTION_DEPTH {
            let Some(name) = form.executed(Operation::Defined).and_then(Expr::atom) else { break };
            let body = self.names.body_of(name, &mut self.values);
            let Ok(tree) = body.and_then(|body| Expr::new(Kind::Execute, vec![body])) else {
                break;
            };
            form.tree = tree;
        }
        form
    }

    /// As [`RuleSet::limit_atoms`], for each [`settle`](Self::settle).
    pub fn limit_atoms(&mut self, most: usize) {
        self.standing.rules.limit_atoms(most);
    }

    /// As [`RuleSet::observe`], for each [`settle`](Self::settle).
    pub fn observe_rules(
        &mut self,
        observer: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static,
    ) {
        self.standing.rules.observe(observer);
    }

    /// Runs the rules that are in force to their fixpoint, unless nothing has changed for them.
    /// If what they derived through a negation may no longer hold, that is withdrawn first.
    pub fn settle(&mut self) -> Result<Option<Settled>> {
        if self.standing.waiting.is_empty() && self.standing.forms.is_empty() {
            return Ok(None);
        }
        if let Some(written) = &mut self.values.provisional.written_values {
            self.standing.rules.keep_values(written.drain(..));
        }
        for at in 0..self.standing.forms.len() {
            let (form, made_from) = self.standing.forms[at].clone();
            let version = self.version_for(&form)?;
            if version.is_none() || version != made_from {
                let rule = self.rule(&form)?.expect("it gave a rule before");
                self.standing.rules.replace(at, rule);
                (self.standing.forms[at].1, self.standing.settled_at) = (version, None);
            }
        }
        let extent = Some((self.table().len(), self.values.end()?));
        if self.standing.waiting.is_empty() && self.standing.settled_at == extent {
            return Ok(None);
        }
        self.standing.settled_at = None;
        let old = self.standing.forms.len();
        let settled = self.run_rules().inspect_err(|_| {
            self.standing.rules.drop_new();
            self.standing.forms.truncate(old);
        })?;
        self.standing.settled_at = Some((self.table().len(), self.values.end()?));
        Ok(Some(settled))
    }

    fn run_rules(&mut self) -> Result<Settled> {
        let mut new: Vec<(Form, Query)> = Vec::new();
        for form in std::mem::take(&mut self.standing.waiting) {
            let version = self.version_for(&form)?;
            if let Some(rule) = self.rule(&form)? {
                new.push((form.clone(), rule.query().clone()));
                self.standing.rules.push(rule);
                self.standing.forms.push((form, version));
            }
        }
        let place = self.standing.forms.last().map(|(form, _)| form.place.clone());
        let blame = |error: Error| place.clone().map_or(error.clone(), |place| error.at(place));
        if (!self.values.provisional.is_empty() || self.standing.rules.has_provisional_values())
            && self.standing.rules.may_be_stale().map_err(blame)?
        {
            self.withdraw()?;
            self.standing.rules.withdraw_values()?;
        }
        let (fixpoint, rewrites) = self.standing.rules.run_and_list().map_err(blame)?;
        let end = self.values.end()?;
        self.values.provisional.add(end - fixpoint.through_negation as u32..end);
        self.values.provisional.written_values =
            self.standing.rules.has_provisional_values().then(Vec::new);
        let answer = |((form, query), rows)| {
            (form, Answer::of_rewrites(self.table(), query, atomlane_atomese::Chunk::from(rows)))
        };
        Ok(Settled { fixpoint, new_rules: new.into_iter().zip(rewrites).map(answer).collect() })
    }

    /// A number that changes with the values and the definitions that a form reads, unless they can
    /// change unseen.
    fn version_for(&mut self, form: &Form) -> Result<Option<u64>> {
        let (mut trees, mut names, mut read) = (vec![form.tree.clone()], HashSet::new(), 0);
        let mut version = DefaultHasher::new();
        while let Some(tree) = trees.get(read).cloned() {
            let defined =
                tree.descendants().filter(|part| part.operation() == Some(Operation::Defined));
            for name in defined.filter_map(Expr::atom).filter(|&name| names.insert(name.clone())) {
                let body = self.names.find(name, &mut self.values)?;
                body.as_ref().map(Expr::atom).hash(&mut version);
                trees.extend(body);
            }
            read += 1;
        }
        let mut queries = 0;
        for part in trees.iter().flat_map(Expr::descendants) {
            queries += usize::from(part.role().is_query());
            // It rests on which variables are stored.
            if part.operation() == Some(Operation::Comparison(Comparison::AlphaEqual)) {
                return Ok(None);
            }
            let key = match part.kind() {
                _ if part.truth().is_some() => Some(&*TRUTH_KEY),
                Kind::Atom(_) if part.is_value_of() => part.children().get(1).and_then(Expr::atom),
                Kind::GetValue => part.children().get(1).and_then(Expr::atom),
                _ => continue,
            };
            let Some(key) = key else { return Ok(None) };
            let key = self.values.key(key.clone())?;
            let (own, kinds) = self
                .table()
                .transaction(|table| Ok((table.version_of(&key), table.kinds_under(&key))))?;
            // An atom may be a formula, which reads other values.
            if kinds.atoms || !self.values.holders_under(&key).is_empty() {
                return Ok(None);
            }
            own.hash(&mut version);
        }
        Ok((queries == 1 || !trees.iter().any(reads_values)).then(|| version.finish()))
    }

    /// Removes the provisional atoms, but for those that something else has written, holds, or has
    /// given a value.
    fn withdraw(&mut self) -> Result<()> {
        let (table, provisional) = (self.table(), &self.values.provisional);
        let forms = self.standing.forms.iter().flat_map(|(form, _)| form.tree.descendants());
        let own_keys: HashSet<&Atom> = forms.flat_map(Expr::values).map(|(key, _)| key).collect();
        let mut valued = table.atoms_with_values()?;
        valued.retain(|&id| provisional.contains(id));
        let mut values = table.values_many(&valued)?.into_iter();
        valued.retain(|_| values.next().iter().flatten().any(|(key, _)| !own_keys.contains(key)));

        let since = table.ids().rev().take_while(|id| id.0 >= provisional.start());
        let (derived, later): (Vec<_>, Vec<_>) = since.partition(|&id| provisional.contains(id));
        let asserted = provisional.asserted.iter().copied().filter(|&id| table.contains(id));
        let mut kept: HashSet<_> = later.into_iter().chain(valued).chain(asserted).collect();
        let mut newest = Vec::from_iter(kept.iter().copied());
        while !newest.is_empty() {
            for atom in table.fetch(&std::mem::take(&mut newest))?.iter() {
                if let StoredAtom::Link(_, children) = atom {
                    newest.extend(
                        children
                            .iter()
                            .filter(|&&child| provisional.contains(child) && kept.insert(child)),
                    );
                }
            }
        }
        table.remove(&Vec::from_iter(derived.into_iter().filter(|id| !kept.contains(id))))?;
        self.values.provisional.forget_atoms();
        Ok(())
    }
}
