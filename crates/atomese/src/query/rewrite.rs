//! What a `Query` makes of each row.

use atomlane_core::{Atom, Error, Result, Value};
use atomlane_query::{Query, Rule};

use super::pattern::Lowering;
use super::{Lowered, unsupported};
use crate::expr::Expr;
use crate::roles::Stored;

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

impl Lowering<'_> {
    pub fn rule(&mut self, query: Query, rewrites: &[Expr]) -> Result<Lowered> {
        let parts = || rewrites.iter().flat_map(Expr::descendants);
        let acts = |part: &&Expr| matches!(part.role().stored, Stored::Acts | Stored::ActsIfClosed);
        // Only the outermost link of a rewrite is executed.
        if let Some(part) = rewrites.iter().find(|top| top.is_executable()).or(parts().find(acts)) {
            return Err(unsupported(&format!("executing {} in a rewrite", part.describe())));
        }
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
