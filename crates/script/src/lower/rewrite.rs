//! What a `Query` makes of each row.

use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Executed, Matched, Operation, Stored};
use atomlane_core::relations::sequence_type;
use atomlane_core::{AtomType, Error, Result};
use atomlane_query::{Query, Rule, Term};

use super::inline::{Guard, Inliner, executable_types};
use super::pattern::{Lowering, Use};
use super::{Context, Scope, unsupported};

/// The rewrites of a query, or the body of a `Filter`.
pub(crate) struct Rewrites {
    pub written: Vec<Expr>,
    /// The same, if the guards pass all rows.
    pub inlined: Vec<Expr>,
    pub guards: Vec<Guard>,
}

/// Whether a rewrite is built, and not executed. Only its outermost link decides that.
pub(crate) fn is_built(rewrite: &Expr) -> bool {
    !rewrite.is_executable() || rewrite.operation() == Some(Operation::Unexecuted)
}

impl Rewrites {
    pub fn new(written: &[Expr], scope: &Scope, context: &mut dyn Context) -> Result<Self> {
        written.iter().try_for_each(check)?;
        Self::inlined(written, scope, context)
    }

    pub fn inlined(written: &[Expr], scope: &Scope, context: &mut dyn Context) -> Result<Self> {
        let mut inliner = Inliner::new(context);
        let inlined = written.iter().map(|own| inliner.value(own)).collect::<Result<Vec<_>>>()?;
        let mut guards = inliner.guards(scope);
        // A variable's atom is the outermost link of its rewrite.
        for position in inlined.iter().filter_map(|own| scope.position(own)) {
            let (variable, mut types) = (&scope.variables()[position], executable_types());
            types.retain(|&own| variable.admits(own) && !variable.is_glob());
            guards.extend((!types.is_empty()).then_some(Guard { position, types }));
        }
        Ok(Self { written: written.to_vec(), inlined, guards })
    }
}

fn check(rewrite: &Expr) -> Result<()> {
    if rewrite.role().executed == Executed::Refused {
        return Err(unsupported(&format!("executing {} in a rewrite", rewrite.describe())));
    }
    if rewrite.operation() == Some(Operation::Unexecuted) && rewrite.children().len() != 1 {
        return Err(Error::Invalid(format!("{} takes one operand", rewrite.head())));
    }
    Ok(())
}

/// What keeps a rewrite from being a rule's, which only adds atoms, and those on the device.
fn obstacle(rewrite: &Expr) -> Option<String> {
    let has_quote = rewrite.descendants().any(|part| part.role().matched == Matched::Quotation);
    let is_special = |part: &&Expr| match part.role().stored {
        Stored::Data => false,
        // One that is put together from its parts must still be one with its other spellings.
        Stored::Scope => has_quote,
        _ => true,
    };
    match rewrite.descendants().find(is_special) {
        _ if !is_built(rewrite) => {
            Some(format!("a rewrite that executes a {}", rewrite.describe()))
        }
        _ if has_quote && rewrite.holds_values() => {
            Some("a rewrite with both a quote and a value".to_owned())
        }
        special => special.map(|part| format!("a rule that makes a {}", part.head())),
    }
}

impl Lowering<'_> {
    /// The rule that does all that some rewrites do, or else what prevents that.
    pub fn rule(
        &mut self,
        query: &Query,
        pattern: &Expr,
        rewrites: &[Expr],
    ) -> Result<Result<Rule, String>> {
        if let Some(obstacle) = rewrites.iter().find_map(obstacle) {
            return Ok(Err(obstacle));
        }
        let terms = rewrites.iter().map(|rewrite| self.rewrite(rewrite, pattern));
        let mut rule = Rule::new(query.clone(), terms.collect::<Result<Vec<_>>>()?)?;
        for part in
            Vec::from_iter(rewrites.iter().flat_map(|own| self.scope.parts_with_values(own)))
        {
            for (key, value) in part.values() {
                let erases = || Error::Invalid("a rewrite cannot erase a value".to_owned());
                let (key, value) =
                    (self.context.prepare_key(key)?, value.clone().ok_or_else(erases)?);
                rule = rule.setting(self.term(part, Use::Built)?, &key, value)?;
            }
        }
        Ok(Ok(rule))
    }

    /// A glob alone gives the link that its rows show.
    fn rewrite(&mut self, rewrite: &Expr, pattern: &Expr) -> Result<Term> {
        let (position, term) = (self.scope.position(rewrite), self.term(rewrite, Use::Built)?);
        if !matches!(&term, Term::Variable(own) if own.is_glob()) {
            return Ok(term);
        }
        let holds_it =
            |link: &&Expr| link.children().iter().any(|own| self.scope.position(own) == position);
        let holder = pattern.descendants().find(holds_it).and_then(Expr::atom_type);
        Ok(Term::Link(sequence_type(holder.is_some_and(AtomType::is_unordered)), vec![term]))
    }
}
