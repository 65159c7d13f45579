//! Rules, and applying them until nothing new appears.

mod body;
mod derivation;
mod evaluation;
mod feed;
mod progress;
mod rule;
mod settings;
mod strata;
mod unify;

use std::ops::ControlFlow;

use atomlane_core::columns::NONE;
use atomlane_core::scopes::parts;
use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Result, Transaction};

pub(crate) use self::derivation::add;
use self::evaluation::{Evaluation, Member};
pub use self::progress::Progress;
use self::progress::{Observer, Watch};
pub use self::rule::Rule;
use self::settings::{Ledger, Written};
use self::strata::{Stratum, stratify};
use crate::Rows;
use crate::formula::{Clause, Tree};

/// What a [`fixpoint`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fixpoint {
    /// The rounds of all strata. The last of a recursive one added nothing.
    pub rounds: usize,
    /// The atoms that it added.
    pub added: usize,
    /// How many of those rest on a negation. They have the table's last ids.
    pub through_negation: usize,
}

/// Applies rules until nothing new appears; if that fails, nothing is added.
///
/// The rules are stratified: one that negates what others make runs once those are finished, and
/// a cycle through negation is an error. So their order does not matter. Where they give one atom
/// different values under a key, the greatest stays.
pub fn fixpoint<'a>(
    table: &AtomTable,
    rules: impl IntoIterator<Item = &'a Rule>,
) -> Result<Fixpoint> {
    let mut set = RuleSet::new(table);
    rules.into_iter().for_each(|rule| set.push(rule.clone()));
    set.run()
}

/// Rules that stay in force on a table. Each [`run`](Self::run) is a [`fixpoint`] that pays only for
/// what was added since the last. It never removes an atom.
pub struct RuleSet {
    table: AtomTable,
    rules: Vec<Standing>,
    /// Until a rule is added or replaced.
    strata: Option<Vec<Stratum>>,
    ledger: Ledger,
    most_atoms: Option<usize>,
    observer: Option<Box<Observer>>,
}

struct Standing {
    rule: Rule,
    has_run: bool,
    /// Unless it must start afresh.
    seen: Option<Seen>,
}

/// A table as it was when a rule last had nothing to add.
#[derive(Clone, Copy)]
struct Seen {
    end: u32,
    /// The atoms that had been removed: all, and those of the types that the rule makes.
    removed: usize,
    own_removed: u64,
    /// Of the values that it reads.
    version: u64,
}

impl Seen {
    fn now(rule: &Rule, table: &mut Transaction) -> Self {
        fn removed(tree: &Tree, table: &Transaction) -> u64 {
            let of_all = |atom| parts(atom).map(|part| table.removals(part.atom_type())).sum();
            match tree {
                Tree::Constant(atom) => of_all(atom),
                Tree::Scope(pattern, _) => of_all(&pattern.scope),
                Tree::Link(link, children) => {
                    children.iter().map(|child| removed(child, table)).sum::<u64>()
                        + table.removals(*link)
                }
                // An unbound one stands for its name.
                Tree::Glob(_) => table.removals(AtomType::GLOB),
                _ => table.removals(AtomType::VARIABLE),
            }
        }
        let keys = rule.query.branches.iter().flat_map(|branch| branch.keys());
        Self {
            version: keys.map(|key| table.version_of(key)).sum(),
            end: table.end(),
            removed: table.removed(),
            own_removed: rule.built().map(|tree| removed(tree, table)).sum(),
        }
    }
}

impl Standing {
    /// The first atom that it has not seen, or 0 if more than additions have changed things for it.
    fn first_unseen(&self, table: &mut Transaction, stratum: &Stratum) -> u32 {
        let Some(seen) = self.seen else { return 0 };
        let now = Seen::now(&self.rule, table);
        let is_same = (seen.own_removed, seen.version) == (now.own_removed, now.version);
        if is_same && (!stratum.rests_on_negation || seen.removed == now.removed) {
            seen.end
        } else {
            0
        }
    }

    /// Whether what its filters seek has changed, or what its clauses do if that can reach a negation.
    fn has_news(&self, table: &mut Transaction, stratum: &Stratum) -> Result<bool> {
        let (from, query) = (self.first_unseen(table, stratum), &self.rule.query);
        if from == 0 || from == table.end() {
            return Ok(from == 0);
        }
        let terms = query.terms(table)?;
        for branch in &query.branches {
            let clauses =
                branch.clauses.iter().filter(|_| stratum.feeds_negation).map(|clause| &clause.tree);
            for tree in branch.looked_up_by_filters().chain(clauses) {
                let has_grown = match tree {
                    Tree::Constant(atom) => (from..NONE).contains(&terms.id_of(atom)),
                    Tree::Twin(_) => !table.atoms_of_types(&[AtomType::NUMBER], from)?.is_empty(),
                    _ => !table.rows_since(
                        &terms
                            .relation(&Clause {
                                tree: tree.clone(),
                                root: Some(crate::plan::WHOLE),
                            })
                            .0,
                        from,
                    )?[0]
                        .is_empty(),
                };
                if has_grown {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

impl RuleSet {
    /// No rules yet, for a table.
    pub fn new(table: &AtomTable) -> Self {
        Self {
            table: table.clone(),
            rules: Vec::new(),
            strata: None,
            ledger: Ledger::default(),
            most_atoms: None,
            observer: None,
        }
    }

    /// Adds a rule, which starts at the next run.
    pub fn push(&mut self, rule: Rule) {
        self.rules.push(Standing { rule, has_run: false, seen: None });
        self.strata = None;
    }

    /// Drops the rules that have never run.
    pub fn drop_new(&mut self) {
        self.rules.retain(|standing| standing.has_run);
        self.strata = None;
    }

    /// Puts another rule in the place of one, as a later version of it.
    ///
    /// # Panics
    ///
    /// If there is no rule at that position.
    pub fn replace(&mut self, position: usize, rule: Rule) {
        (self.rules[position].rule, self.rules[position].seen, self.strata) = (rule, None, None);
    }

    /// Makes it an error for one run to add more atoms than this. The default is one for each 64 bytes
    /// of the device's memory, and for each 256 while rules can nest what they make.
    pub fn limit_atoms(&mut self, most: usize) {
        self.most_atoms = Some(most);
    }

    /// Calls `observer` many times a second during a run. If it breaks, the run fails with
    /// [`Error::Cancelled`](atomlane_core::Error::Cancelled). The table is locked meanwhile.
    pub fn observe(&mut self, observer: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static) {
        self.observer = Some(Box::new(observer));
    }

    fn stratify(&mut self) -> Result<()> {
        if self.strata.is_none() {
            self.strata =
                Some(stratify(&Vec::from_iter(self.rules.iter().map(|standing| &standing.rule)))?);
        }
        Ok(())
    }

    /// Whether a change since the last run may have made untrue what it derived through a negation.
    pub fn may_be_stale(&mut self) -> Result<bool> {
        self.stratify()?;
        let strata =
            self.strata.iter().flatten().filter(|own| own.rests_on_negation || own.feeds_negation);
        self.table.transaction(|table| {
            for stratum in strata {
                for &rule in &stratum.rules {
                    if self.rules[rule].has_news(table, stratum)? {
                        return Ok(true);
                    }
                }
            }
            Ok(false)
        })
    }

    /// Whether it has ever set a value through a negation.
    #[doc(hidden)]
    pub fn has_provisional_values(&self) -> bool {
        self.ledger.has_provisional
    }

    /// Hears that a caller has written some atoms' values under some keys, which then stay.
    #[doc(hidden)]
    pub fn keep_values(&mut self, places: impl Iterator<Item = (AtomId, Atom)>) {
        places.for_each(|place| self.ledger.keep(&place));
    }

    /// Takes the others back, once it [may be stale](Self::may_be_stale). The next run sets those that still hold.
    #[doc(hidden)]
    pub fn withdraw_values(&mut self) -> Result<()> {
        self.ledger.withdraw(&self.table)
    }

    /// Applies the rules until nothing new appears; if that fails, nothing is added.
    pub fn run(&mut self) -> Result<Fixpoint> {
        self.evaluate(None)
    }

    /// As [`run`](Self::run), and gives the distinct rewrites that each new rule has in the finished
    /// table, in the order of the rules. That takes no further join.
    pub fn run_and_list(&mut self) -> Result<(Fixpoint, Vec<Rows>)> {
        let mut listed = Vec::new();
        let done = self.evaluate(Some(&mut listed))?;
        listed.sort_by_key(|(position, _)| *position);
        Ok((done, listed.into_iter().map(|(_, rows)| rows).collect()))
    }

    fn evaluate(&mut self, mut listed: Option<&mut Vec<(usize, Rows)>>) -> Result<Fixpoint> {
        // Under two negations, a new atom can let an old row pass.
        let is_stale = self.rules.iter().any(|standing| standing.has_run) && self.may_be_stale()?;
        self.stratify()?;
        let (rules, strata) = (&self.rules, self.strata.as_deref().unwrap_or_default());
        let (done, seen, ledger) = self.table.transaction(|table| {
            let mut watch = Watch::new(table, self.most_atoms, self.observer.as_deref_mut());
            let (mut written, mut through_negation) =
                (Written::since(table.end(), &self.ledger), 0);
            rules.iter().try_for_each(|standing| standing.rule.query.introduce(table, None))?;
            for stratum in strata {
                let (before, mut members) = (table.end(), Vec::new());
                for standing in stratum.rules.iter().map(|&rule| &rules[rule]) {
                    let from = if is_stale && stratum.rests_on_negation {
                        0
                    } else {
                        standing.first_unseen(table, stratum)
                    };
                    members.push(Member::new(&standing.rule, table, from, !standing.has_run)?);
                }
                written.is_provisional = stratum.rests_on_negation;
                let mut evaluation =
                    Evaluation::new(table, stratum, members, &mut written, &mut watch)?;
                evaluation.run()?;
                for (member, &rule) in stratum.rules.iter().enumerate() {
                    if let Some(listed) = listed.as_mut().filter(|_| !rules[rule].has_run) {
                        listed.push((rule, evaluation.rewrites_of(member)?));
                    }
                }
                if stratum.rests_on_negation {
                    through_negation += (table.end() - before) as usize;
                }
            }
            let done = Fixpoint {
                rounds: watch.rounds,
                added: (table.end() - written.start) as usize,
                through_negation,
            };
            Ok((
                done,
                Vec::from_iter(rules.iter().map(|standing| Seen::now(&standing.rule, table))),
                written.ledger,
            ))
        })?;
        let removed = |seen: &Seen| seen.removed;
        if self.rules.first().and_then(|first| first.seen.as_ref()).map(removed)
            != seen.first().map(removed)
        {
            self.ledger.forget_removed(&self.table);
        }
        self.ledger.add(ledger);
        for (standing, seen) in self.rules.iter_mut().zip(seen) {
            (standing.has_run, standing.seen) = (true, Some(seen));
        }
        Ok(done)
    }
}
