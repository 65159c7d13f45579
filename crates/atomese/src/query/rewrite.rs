//! What a `Query` makes of each row.

use atomlane_core::{Atom, Error, Result, Value};
use atomlane_query::{Query, Rule};

use super::pattern::Lowering;
use super::{Lowered, unsupported};
use crate::expr::Expr;
use crate::roles::{Operation, Stored};

/// A rule whose rewrites do more than add atoms, and so are written as a file's are.
pub(crate) struct HostRule {
    pub query: Query,
    /// The `VariableNode` of each of its columns.
    pub variables: Vec<Atom>,
    pub rewrites: Vec<Atom>,
    /// Each part of a rewrite that gets a value, with the key and that value.
    pub settings: Vec<(Atom, Atom, Value)>,
    /// The type that needs this.
    pub cause: &'static str,
}

/// Whether any is to be executed, which only the outermost link of a rewrite is.
pub(super) fn are_executed(rewrites: &[Expr]) -> Result<bool> {
    let parts = || rewrites.iter().flat_map(Expr::descendants);
    let acts = |part: &&Expr| matches!(part.role().stored, Stored::Acts | Stored::ActsIfClosed);
    let gives_one_result = |top: &Expr| {
        top.role().operation().is_some_and(|own| own != Operation::Filter) && !top.role().is_query()
    };
    let executed = || rewrites.iter().filter(|top| top.is_executable());
    if let Some(part) = executed().find(|top| !gives_one_result(top)).or(parts().find(acts)) {
        return Err(unsupported(&format!("executing {} in a rewrite", part.describe())));
    }
    match (executed().next(), parts().any(|part| !part.values().is_empty())) {
        (Some(top), true) => {
            Err(unsupported(&format!("a value written in or beside a {}", top.head())))
        }
        (top, _) => Ok(top.is_some()),
    }
}

impl Lowering<'_> {
    pub fn rule(&mut self, query: Query, rewrites: &[Expr]) -> Result<Lowered> {
        let parts = || rewrites.iter().flat_map(Expr::descendants);
        let terms = rewrites.iter().map(|rewrite| self.term(rewrite, false));
        let mut rule = Rule::new(query, terms.collect::<Result<Vec<_>>>()?)?;

        let mut settings = Vec::new();
        // A constant that a `define` has stored got its values then.
        for part in parts().filter(|part| part.has_pending_values() || self.scope.occurs_in(part)) {
            for (key, value) in part.values() {
                let erased = || Error::Invalid("a rewrite cannot erase a value".to_owned());
                let (key, value) =
                    (self.context.prepare_key(key)?, value.clone().ok_or_else(erased)?);
                rule = rule.setting(self.term(part, false)?, &key, value.clone())?;
                settings.extend(part.atom().map(|atom| (atom.clone(), key, value)));
            }
        }
        let is_unique =
            |part: &&Expr| matches!(part.role().stored, Stored::State | Stored::Definition(_));
        let Some(unique) = parts().find(is_unique) else { return Ok(Lowered::Rule(rule)) };
        Ok(Lowered::OnHost(HostRule {
            query: rule.query().clone(),
            variables: self.scope.nodes()?,
            rewrites: rewrites.iter().filter_map(|rewrite| rewrite.atom().cloned()).collect(),
            settings,
            cause: unique.head(),
        }))
    }
}
