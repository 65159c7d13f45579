//! Connectives and terms.

use atomlane_core::{AtomType, Error, Result};
use atomlane_query::limits::MAX_PARTS;
use atomlane_query::{Pattern, Term};

use super::{Context, Scope, check_operands, unsupported};
use crate::expr::{Expr, with_stack};
use crate::roles::{Comparison, Condition, Matched, Stored};

/// The engine has the limits that count. This spares it a tree that `define` has made enormous.
pub const MOST_ATOMS: usize = 100 * MAX_PARTS;

pub(super) struct Lowering<'a> {
    pub scope: &'a Scope,
    pub context: &'a mut dyn Context,
    /// The types of the atoms that its clauses seek.
    pub sought: Vec<AtomType>,
    whole: &'a Expr,
    /// Whether a negation is around what is being lowered.
    is_in_negation: bool,
}

pub(super) fn truth(holds: bool) -> Pattern {
    if holds { Pattern::And(Vec::new()) } else { Pattern::Or(Vec::new()) }
}

impl<'a> Lowering<'a> {
    pub fn new(scope: &'a Scope, whole: &'a Expr, context: &'a mut dyn Context) -> Self {
        Self { scope, context, sought: Vec::new(), whole, is_in_negation: false }
    }

    pub fn condition(&mut self, tree: &Expr) -> Result<Pattern> {
        let parts = tree.children();
        let condition = match tree.role().matched {
            Matched::Condition(condition) => condition,
            Matched::Choice => Condition::Any,
            Matched::Data => {
                return self.refuse_as_condition(tree).and_then(|()| self.present(tree));
            }
            Matched::Literal | Matched::Refused => {
                return Err(Error::Unsupported(format!(
                    "{} as a clause is not supported; to match it as data, put it in a Present",
                    tree.describe()
                )));
            }
        };
        let mut each = |lower: fn(&mut Self, &Expr) -> Result<Pattern>| {
            with_stack(|| parts.iter().map(|part| lower(self, part)).collect::<Result<Vec<_>>>())
        };
        match (condition, parts) {
            (Condition::All, _) => each(Self::condition).map(Pattern::And),
            (Condition::Any, _) => each(Self::condition).map(Pattern::Or),
            (Condition::Present, _) => each(Self::present).map(Pattern::And),
            (Condition::Not, [negated]) => {
                let around = std::mem::replace(&mut self.is_in_negation, true);
                let negated = match negated.role().matched {
                    Matched::Data if tree.head() == "AbsentLink" => self.present(negated),
                    _ => with_stack(|| self.condition(negated)),
                };
                self.is_in_negation = around;
                negated.map(Pattern::absent)
            }
            (Condition::Not, _) => {
                Err(Error::Invalid(format!("{} takes one pattern", tree.head())))
            }
            (Condition::Constant(holds), []) => Ok(truth(holds)),
            (Condition::Constant(_), _) => {
                Err(unsupported(&format!("{} with operands", tree.head())))
            }
            (Condition::FirstBit, _) => self.first_bit(tree),
            (Condition::Comparison(how), _) => {
                check_operands(tree)?;
                // It holds between each operand and the next.
                let related = parts.windows(2).map(|pair| self.relate(how, &pair[0], &pair[1]));
                related.collect::<Result<_>>().map(Pattern::And)
            }
        }
    }

    fn relate(&mut self, how: Comparison, a: &Expr, b: &Expr) -> Result<Pattern> {
        match how {
            Comparison::Identical => {
                Ok(Pattern::Identical(self.term(a, true)?, self.term(b, true)?))
            }
            Comparison::Equal => self.equal(a, b),
            Comparison::Greater => self.greater(a, b),
            Comparison::Less => self.greater(b, a),
        }
    }

    /// A variable that is a clause ranges over the table. If it gets its atom elsewhere, OpenCog
    /// evaluates that atom instead.
    fn refuse_as_condition(&self, clause: &Expr) -> Result<()> {
        let Some(position) = self.scope.position(clause) else { return Ok(()) };
        let variables = self.whole.descendants().filter(|part| part.children().is_empty());
        let mut uses = variables.filter(|part| self.scope.position(part) == Some(position));
        if !self.is_in_negation && uses.nth(1).is_none() {
            return Ok(());
        }
        let name = self.scope.variables()[position].name();
        Err(unsupported(&format!("the variable {name} as a condition")))
    }

    fn present(&mut self, tree: &Expr) -> Result<Pattern> {
        self.sought.extend(tree.descendants().filter_map(Expr::atom_type));
        self.term(tree, true).map(Pattern::Present)
    }

    /// A `Choice` that is matched offers alternatives, and one that is built is just a link.
    pub fn term(&self, tree: &Expr, is_matched: bool) -> Result<Term> {
        if let Some(position) = self.scope.position(tree) {
            return Ok((&self.scope.variables()[position]).into());
        }
        self.scope.refuse_slip(tree)?;
        let Some(atom_type) = tree.atom_type() else {
            return Err(unsupported(&format!("{} where an atom belongs", tree.head())));
        };
        let is_choice = |part: &Expr| is_matched && part.role().matched == Matched::Choice;
        if let (Stored::Scope, Some(scope)) = (tree.role().stored, tree.atom()) {
            if tree.descendants().any(is_choice) {
                return Err(unsupported(&format!("a ChoiceLink inside a {atom_type}")));
            }
            return Ok(Term::Scope(scope.clone(), self.scope.variables().to_vec()));
        }
        let children = tree.children().iter().map(|child| self.term(child, is_matched));
        let children = with_stack(|| children.collect::<Result<Vec<_>>>())?;
        let is_fixed = children.iter().all(|child| matches!(child, Term::Atom(_)));
        Ok(match tree.atom() {
            _ if is_choice(tree) => Term::Choice(children),
            Some(atom) if is_fixed => atom.into(),
            _ => Term::Link(atom_type, children),
        })
    }
}

pub fn check(tree: &Expr) -> Result<()> {
    for (count, part) in tree.descendants().enumerate() {
        if count == MOST_ATOMS {
            return Err(Error::limit("the number of atoms in a query", MOST_ATOMS));
        }
        if part.role().matched == Matched::Refused {
            return Err(unsupported(part.head()));
        }
    }
    Ok(())
}
