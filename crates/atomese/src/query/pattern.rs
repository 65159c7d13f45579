//! Connectives and terms.

use atomlane_core::{Error, Result};
use atomlane_query::limits::MAX_PARTS;
use atomlane_query::{Pattern, Term};

use super::{Context, Scope, check_operands, unsupported};
use crate::expr::{Expr, Kind, with_stack};

/// What changes the meaning of a pattern in the AtomSpace, so that matching it as data would mislead.
const REFUSED: [&str; 11] = [
    "GlobNode",
    "QuoteLink",
    "UnquoteLink",
    "LocalQuoteLink",
    "DontExecLink",
    "AlwaysLink",
    "GroupLink",
    "SignatureLink",
    "SignNode",
    "GroundedPredicateNode",
    "DefinedPredicateNode",
];

pub(super) struct Lowering<'a> {
    pub scope: &'a Scope,
    pub context: &'a mut dyn Context,
    /// Whether an odd number of negations are around what is being lowered.
    pub is_negated: bool,
}

impl Lowering<'_> {
    pub fn rewrite(&self, tree: &Expr) -> Result<Term> {
        match tree.descendants().find(|part| part.is_executable()) {
            Some(link) => Err(unsupported(&format!("executing {} in a rewrite", link.head()))),
            None => self.term(tree, false),
        }
    }

    pub fn condition(&mut self, tree: &Expr) -> Result<Pattern> {
        check_operands(tree)?;
        let parts = tree.children();
        let mut each = |lower: fn(&mut Self, &Expr) -> Result<Pattern>| {
            with_stack(|| parts.iter().map(|part| lower(self, part)).collect::<Result<Vec<_>>>())
        };
        match tree.head() {
            "AndLink" | "SequentialAndLink" => each(Self::condition).map(Pattern::And),
            "OrLink" | "SequentialOrLink" | "ChoiceLink" => each(Self::condition).map(Pattern::Or),
            "PresentLink" => each(Self::present).map(Pattern::And),
            "NotLink" | "AbsentLink" => match parts {
                [negated] => {
                    self.is_negated ^= true;
                    let negated = self.condition(negated);
                    self.is_negated ^= true;
                    negated.map(Pattern::absent)
                }
                _ => Err(Error::Invalid(format!("{} takes one pattern", tree.head()))),
            },
            "TrueLink" if parts.is_empty() => Ok(Pattern::And(Vec::new())),
            "FalseLink" if parts.is_empty() => Ok(Pattern::Or(Vec::new())),
            "IdenticalLink" => pairs(parts, |a, b| self.identical(a, b)),
            "EqualLink" => pairs(parts, |a, b| self.equal(a, b)),
            "GreaterThanLink" => pairs(parts, |a, b| self.greater(a, b)),
            "LessThanLink" => pairs(parts, |a, b| self.greater(b, a)),
            head if tree.is_test() => Err(unsupported(head)),
            _ => self.present(tree),
        }
    }

    fn present(&mut self, tree: &Expr) -> Result<Pattern> {
        self.term(tree, true).map(Pattern::Present)
    }

    pub fn identical(&self, a: &Expr, b: &Expr) -> Result<Pattern> {
        Ok(Pattern::Identical(self.term(a, true)?, self.term(b, true)?))
    }

    /// A `Choice` that is matched offers alternatives, and one that is built is just a link.
    pub fn term(&self, tree: &Expr, is_matched: bool) -> Result<Term> {
        if let Some(position) = self.scope.position(tree) {
            return Ok((&self.scope.variables()[position]).into());
        }
        let &Kind::Atom(atom_type) = tree.kind() else {
            return Err(unsupported(&format!("{} where an atom belongs", tree.head())));
        };
        let children = tree.children().iter().map(|child| self.term(child, is_matched));
        let children = with_stack(|| children.collect::<Result<Vec<_>>>())?;
        let is_fixed = children.iter().all(|child| matches!(child, Term::Atom(_)));
        Ok(match tree.atom() {
            _ if is_matched && tree.head() == "ChoiceLink" => Term::Choice(children),
            Some(atom) if is_fixed => atom.into(),
            _ => Term::Link(atom_type, children),
        })
    }
}

/// The relation holds between each operand and the next.
fn pairs(
    parts: &[Expr],
    mut relate: impl FnMut(&Expr, &Expr) -> Result<Pattern>,
) -> Result<Pattern> {
    let related = parts.windows(2).map(|pair| relate(&pair[0], &pair[1]));
    related.collect::<Result<_>>().map(Pattern::And)
}

/// The engine has the limits that count. These spare it a tree that `define` has made enormous.
pub fn check(tree: &Expr) -> Result<()> {
    const MOST_ATOMS: usize = 100 * MAX_PARTS;
    for (count, part) in tree.descendants().enumerate() {
        if count == MOST_ATOMS {
            return Err(Error::limit("the number of atoms in a query", MOST_ATOMS));
        }
        if REFUSED.contains(&part.head()) {
            return Err(unsupported(part.head()));
        }
    }
    Ok(())
}
