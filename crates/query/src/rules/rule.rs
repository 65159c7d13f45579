//! Queries that add atoms.

use atomlane_core::{Atom, AtomTable, Error, Result, Value};

use super::evaluation::{Evaluation, Member};
use super::progress::Watch;
use super::settings::{Ledger, Setting, Written};
use super::strata::{Stratum, is_guard};
use crate::formula::{Branch, Tree};
use crate::{Query, Rows, Term};

/// A query, and terms that are built and stored for each of its rows.
#[derive(Clone)]
pub struct Rule {
    pub(super) query: Query,
    pub(super) rewrites: Vec<Tree>,
    pub(super) settings: Vec<Setting>,
    pub(super) name: Option<String>,
}

impl Rule {
    /// Checks a rule. Its rewrites may use the query's declared variables; where one is unbound,
    /// the `VariableNode` of its name stands in.
    pub fn new(query: Query, rewrites: impl IntoIterator<Item: Into<Term>>) -> Result<Self> {
        let mut rule = Self { query, rewrites: Vec::new(), settings: Vec::new(), name: None };
        rule.rewrites = rule.trees(rewrites)?;
        if rule.rewrites.is_empty() {
            return Err(Error::Invalid("a rule needs at least one rewrite".to_owned()));
        }
        Ok(rule)
    }

    fn trees(&self, terms: impl IntoIterator<Item: Into<Term>>) -> Result<Vec<Tree>> {
        let mut lowering = self.query.lowering.clone();
        let trees = terms.into_iter().map(|term| lowering.only_tree(&term.into(), 0));
        let trees = trees.collect::<Result<Vec<_>>>()?;
        let stray =
            trees.iter().fold(0, |vars, tree| vars | tree.vars()) & !self.query.declared_vars();
        match lowering.variables.get(stray.trailing_zeros() as usize) {
            Some(variable) => Err(Error::Invalid(format!(
                "the variable {} is in a rewrite, but is not declared",
                variable.name()
            ))),
            None => Ok(trees),
        }
    }

    /// Also sets a value, for each row, on a rewrite or a part of one.
    pub fn setting(mut self, holder: impl Into<Term>, key: &Atom, value: Value) -> Result<Self> {
        let holder = self.trees([holder])?.remove(0);
        let guards =
            |own: &Branch| own.filters.iter().any(|filter| is_guard(filter, &holder, own.bound()));
        let is_guarded = self.query.branches.iter().all(guards);
        self.settings.push(Setting { holder, key: key.clone(), value: value.into(), is_guarded });
        Ok(self)
    }

    /// Gives it a name for errors, in place of its position among the rules.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Its query.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// Stores the rewrites of every match, or none if it fails, and gives the distinct ones, with
    /// a column for each rewrite. The query sees the table as it was before.
    pub fn apply(&self, table: &AtomTable) -> Result<Rows> {
        let earlier = Ledger::default();
        table.transaction(|change| {
            self.query.introduce(change, None)?;
            let (mut written, mut watch) =
                (Written::since(change.end(), &earlier), Watch::unlimited());
            let members = vec![Member::new(self, change, 0, true)?];
            let mut evaluation =
                Evaluation::new(change, &Stratum::default(), members, &mut written, &mut watch)?;
            evaluation.run()?;
            evaluation.rewrites_of(0)
        })
    }

    /// Each tree that it builds: its rewrites, and then the holders of its values.
    pub(super) fn built(&self) -> impl Iterator<Item = &Tree> + Clone {
        self.rewrites.iter().chain(self.settings.iter().map(|setting| &setting.holder))
    }
}
