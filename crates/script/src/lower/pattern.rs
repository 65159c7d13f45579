//! Connectives and terms.

use atomlane_atomese::binding::{Quotation, substitute};
use atomlane_atomese::expr::{Expr, MOST_ATOMS, with_stack};
use atomlane_atomese::roles::{Comparison, Condition, Executed, Matched, Stored};
use atomlane_core::{AtomType, Error, Result};
use atomlane_query::{Pattern, Term};

use super::types::Types;
use super::{Context, Scope, check_operands, parts_of, unsupported};

pub(super) struct Lowering<'a> {
    pub scope: Scope,
    pub context: &'a mut dyn Context,
    /// The types of the atoms that its clauses seek.
    pub sought: Vec<AtomType>,
    /// Why each condition that it has left to the host is not for the device.
    pub left_out: Vec<Error>,
    whole: Expr,
    /// The negations around what is being lowered.
    negations: usize,
    /// A bit for each variable that a clause has sought.
    in_clauses: u64,
    satisfactions: usize,
}

/// What a term is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Sought,
    /// A `Sign` is only a node.
    Compared,
    /// A `Choice` too is only a link.
    Built,
}

pub(super) fn truth(holds: bool) -> Pattern {
    if holds { Pattern::And(Vec::new()) } else { Pattern::Or(Vec::new()) }
}

impl<'a> Lowering<'a> {
    pub fn new(scope: &Scope, whole: &Expr, context: &'a mut dyn Context) -> Self {
        let (sought, left_out, negations, in_clauses, satisfactions) = Default::default();
        let (scope, whole) = (scope.clone(), whole.clone());
        Self { scope, context, sought, left_out, whole, negations, in_clauses, satisfactions }
    }

    /// A pattern that passes all rows that the whole does, and the conjuncts that the host must test
    /// those with.
    pub fn pattern(&mut self) -> Result<(Pattern, Vec<Expr>)> {
        let (mut waiting, mut all, mut residue) =
            (vec![self.whole.clone()], Vec::new(), Vec::new());
        while let Some(tree) = waiting.pop() {
            if tree.role().matched == Matched::Condition(Condition::All) {
                waiting.extend(tree.children().iter().rev().cloned());
                continue;
            }
            let earlier = self.left_out.len();
            all.push(self.condition(&tree)?);
            residue.extend((self.left_out.len() > earlier).then_some(tree));
        }
        all.extend(self.unsought_shapes(0));
        Ok((Pattern::And(all), residue))
    }

    /// The signatures of the variables from `first` on that no clause has applied.
    fn unsought_shapes(&self, first: usize) -> Vec<Pattern> {
        let unsought =
            (first..self.scope.variables().len()).filter(|at| self.in_clauses >> at & 1 == 0);
        unsought.filter_map(|position| self.scope.shape_of(position)).collect()
    }

    fn condition(&mut self, tree: &Expr) -> Result<Pattern> {
        let parts = tree.children();
        let condition = match tree.role().matched {
            Matched::Condition(condition) => condition,
            Matched::Choice => Condition::Any,
            Matched::Data if let Some(name) = self.as_condition(tree) => {
                return Ok(self
                    .leave_out(tree, unsupported(&format!("the variable {name} as a condition"))));
            }
            Matched::Data | Matched::Wildcard | Matched::Quotation => return self.present(tree),
            Matched::Literal if may_be_true(tree) => {
                return Ok(
                    self.leave_out(tree, unsupported(&format!("{} as a clause", tree.describe())))
                );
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
                self.negations += 1;
                let negated = match negated.role().matched {
                    Matched::Data | Matched::Literal if tree.head() == "AbsentLink" => {
                        self.present(negated)
                    }
                    _ => with_stack(|| self.condition(negated)),
                };
                self.negations -= 1;
                negated.map(Pattern::absent)
            }
            (Condition::Not, _) => {
                Err(Error::Invalid(format!("{} takes one pattern", tree.head())))
            }
            (Condition::Constant(holds), []) => Ok(truth(holds)),
            (Condition::Constant(_), _) => {
                Ok(self.leave_out(tree, unsupported(&format!("{} with operands", tree.head()))))
            }
            (Condition::Exists, _) => self.exists(tree),
            (Condition::FirstBit, _) => self.on_device_or_host(tree, |this| this.first_bit(tree)),
            (Condition::Comparison(how), _) => {
                check_operands(tree)?;
                self.on_device_or_host(tree, |this| this.relate_all(how, parts))
            }
        }
    }

    fn on_device_or_host(
        &mut self,
        tree: &Expr,
        lower: impl FnOnce(&mut Self) -> Result<Pattern>,
    ) -> Result<Pattern> {
        if let Some(refused) = refused_part(tree) {
            return Err(unsupported(&format!("executing {}", refused.describe())));
        }
        let lowered = match self.scope.has_glob_in(tree) {
            true => Err(unsupported(&format!("a glob in a {}", tree.head()))),
            false => lower(self),
        };
        match lowered {
            Err(cause @ Error::Unsupported(_)) => Ok(self.leave_out(tree, cause)),
            lowered => lowered,
        }
    }

    /// What stands in for a condition that the host tests. It loses no row.
    fn leave_out(&mut self, tree: &Expr, cause: Error) -> Pattern {
        self.left_out.push(cause);
        self.mention(tree).and(truth(self.negations.is_multiple_of(2)))
    }

    /// It always holds, and makes a variable that no clause binds range over the table.
    fn mention(&self, tree: &Expr) -> Pattern {
        let variables =
            self.scope.positions_in(tree).into_iter().map(|at| &self.scope.variables()[at]);
        let itself = |own| Pattern::exists(Pattern::Identical(Term::from(own), Term::from(own)));
        Pattern::And(variables.filter(|own| !own.is_glob()).map(itself).collect())
    }

    fn exists(&mut self, link: &Expr) -> Result<Pattern> {
        let (declaration, body, _) = parts_of(link)?;
        let inner = Scope::new(declaration, body, self.context)?;
        self.satisfactions += 1;
        self.sought.extend(&inner.types);
        let (both, renaming) = self.scope.around(&inner, self.satisfactions)?;
        let (mention, body) = (self.mention(link), substitute(body, &renaming)?);
        let outer = std::mem::replace(&mut self.scope, both);
        let whole = std::mem::replace(&mut self.whole, body.clone());
        let (first, in_clauses) = (outer.variables().len(), self.in_clauses);
        let lowered = with_stack(|| self.condition(&body));
        let shapes = self.unsought_shapes(first);
        // Its own variables must be sought, or they would be taken for the query's.
        let unsought =
            (first..self.scope.variables().len()).filter(|at| self.in_clauses >> at & 1 == 0);
        let ranges = unsought.map(|at| &self.scope.variables()[at]).filter(|own| !own.is_glob());
        let ranges = Vec::from_iter(ranges.map(|own| Pattern::Present(own.into())));
        (self.scope, self.whole, self.in_clauses) = (outer, whole, in_clauses);
        Ok(mention.and(Pattern::exists(Pattern::And([vec![lowered?], shapes, ranges].concat()))))
    }

    fn relate_all(&mut self, how: Comparison, operands: &[Expr]) -> Result<Pattern> {
        let mut all = Vec::new();
        for (at, b) in operands.iter().enumerate().skip(1) {
            for a in &operands[how.first_compared_with(at)..at] {
                all.push(self.relate(how, a, b)?);
            }
        }
        Ok(Pattern::And(all))
    }

    fn relate(&mut self, how: Comparison, a: &Expr, b: &Expr) -> Result<Pattern> {
        match how {
            Comparison::Identical => {
                Ok(Pattern::Identical(self.term(a, Use::Compared)?, self.term(b, Use::Compared)?))
            }
            Comparison::AlphaEqual
                if self.may_hold_variables(a)? && self.may_hold_variables(b)? =>
            {
                Err(unsupported("an AlphaEqualLink of atoms that may hold variables"))
            }
            Comparison::Equal | Comparison::AlphaEqual => self.equal(a, b),
            Comparison::Exclusive => self.equal(a, b).map(Pattern::absent),
            Comparison::Greater => self.greater(a, b),
            Comparison::Less => self.greater(b, a),
        }
    }

    /// Whether an operand could come to an atom that has a free variable.
    fn may_hold_variables(&mut self, tree: &Expr) -> Result<bool> {
        let is_open = |own: AtomType| own.is_link() || own.is_a("VariableNode");
        for part in tree.descendants() {
            let may = match self.scope.position(part).map(|at| &self.scope.variables()[at]) {
                Some(own) => {
                    AtomType::all().into_iter().any(|known| is_open(known) && own.admits(known))
                        && self.context.has_variables()?
                }
                None => {
                    part.is_executable()
                        || part.atom_type().is_some_and(|own| own.is_a("VariableNode"))
                }
            };
            if may {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A variable that is a clause ranges over the table. If it gets its atom elsewhere, that atom is
    /// evaluated instead, and this gives its name.
    fn as_condition(&self, clause: &Expr) -> Option<String> {
        let position = self.scope.position(clause)?;
        let variables = self.whole.descendants().filter(|part| part.children().is_empty());
        let mut uses = variables.filter(|part| self.scope.position(part) == Some(position));
        (self.negations > 0 || uses.nth(1).is_some())
            .then(|| self.scope.variables()[position].name().to_owned())
    }

    fn present(&mut self, tree: &Expr) -> Result<Pattern> {
        self.sought.extend(tree.descendants().filter_map(Expr::atom_type));
        let (positions, term) = (self.scope.positions_in(tree), self.term(tree, Use::Sought)?);
        positions.iter().for_each(|at| self.in_clauses |= 1 << at);
        let shapes = positions.into_iter().filter_map(|position| self.scope.shape_of(position));
        Ok(shapes.fold(Pattern::Present(term), Pattern::and))
    }

    pub fn term(&mut self, tree: &Expr, purpose: Use) -> Result<Term> {
        match tree.children() {
            [only] if tree.head() == "DontExecLink" && purpose != Use::Sought => {
                self.quoted(only, purpose, Quotation::default())
            }
            _ => self.quoted(tree, purpose, Quotation::default()),
        }
    }

    fn quoted(&mut self, tree: &Expr, purpose: Use, quotation: Quotation) -> Result<Term> {
        let is_live = !quotation.hides_meaning();
        if is_live {
            if let Some(position) = self.scope.position(tree) {
                return Ok((&self.scope.variables()[position]).into());
            }
            self.scope.refuse_slip(tree)?;
        }
        let Some(atom_type) = tree.atom_type() else {
            return Err(unsupported(&format!("{} where an atom belongs", tree.head())));
        };
        if is_live && tree.role().matched == Matched::Quotation && tree.children().len() != 1 {
            return Err(Error::Invalid(format!("{atom_type} takes one operand")));
        }
        let (below, is_mark) = quotation.below(tree);
        if let (true, [only]) = (is_mark, tree.children()) {
            // A rewrite keeps the quote around a variable, which could otherwise be captured.
            let is_kept = purpose == Use::Built
                && below.hides_meaning()
                && self.scope.position(only).is_some();
            if !is_kept {
                return with_stack(|| self.quoted(only, purpose, below));
            }
        }
        let matched = |part: &Expr| match (part.role().matched, purpose) {
            (matched @ (Matched::Wildcard | Matched::Refused), Use::Sought) => matched,
            (Matched::Choice, Use::Sought | Use::Compared) => Matched::Choice,
            _ => Matched::Data,
        };
        if let (true, Stored::Scope, Some(scope)) = (is_live, tree.role().stored, tree.atom()) {
            let is_open = |part: &&Expr| matched(part) == Matched::Choice;
            if let Some(open) = tree.descendants().find(is_open) {
                return Err(unsupported(&format!("a {} inside a {atom_type}", open.head())));
            }
            return Ok(Term::Scope(scope.clone(), self.scope.variables().to_vec()));
        }
        let matched = if is_live { matched(tree) } else { Matched::Data };
        match matched {
            Matched::Refused => return Err(unsupported(tree.head())),
            Matched::Wildcard => {
                let mut types = Types::new(self.context);
                return types.wildcard(tree).inspect(|_| self.sought.append(&mut types.named));
            }
            _ => {}
        }
        let children = tree.children().iter().map(|child| self.quoted(child, purpose, below));
        let children = with_stack(|| children.collect::<Result<Vec<_>>>())?;
        let is_same = |(term, own): (&Term, &Expr)| matches!(term, Term::Atom(atom) if Some(atom) == own.atom());
        Ok(match tree.atom() {
            _ if matched == Matched::Choice => Term::Choice(children),
            Some(atom) if children.iter().zip(tree.children()).all(is_same) => atom.into(),
            _ => Term::Link(atom_type, children),
        })
    }
}

/// Whether executing it can give a `BoolValue`.
fn may_be_true(tree: &Expr) -> bool {
    use atomlane_atomese::roles::Operation::{Bitwise, Call, Cond, Defined, Put};
    matches!(tree.operation(), Some(Bitwise(_) | Call | Cond | Defined | Put))
}

/// An operand that nothing can execute.
fn refused_part(tree: &Expr) -> Option<&Expr> {
    let is_refused = |part: &&Expr| part.role().executed == Executed::Refused;
    tree.children().iter().find(is_refused).filter(|_| tree.head() != "IdenticalLink")
}

pub fn check(tree: &Expr) -> Result<()> {
    match tree.descendants().nth(MOST_ATOMS) {
        Some(_) => Err(Error::limit("the number of atoms in a query", MOST_ATOMS)),
        None => Ok(()),
    }
}
