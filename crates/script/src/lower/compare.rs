//! `GreaterThan`, `LessThan`, and an `Equal` that has something to evaluate.

use atomlane_atomese::binding::free_variables;
use atomlane_atomese::expr::{Expr, MOST_ATOMS};
use atomlane_atomese::roles::{Comparison, Operation};
use atomlane_core::arithmetic::Binary;
use atomlane_core::scopes::canonical;
use atomlane_core::{Atom, AtomType, Buffer, Error, Result, Value};
use atomlane_expr::{equal, flags, max, min};
use atomlane_query::{Pattern, Reading, Term, Test};
use hashbrown::HashSet;

use super::pattern::{Lowering, Use, truth};
use super::{is_built, unsupported};
use crate::arithmetic::{self, Operand, is_arithmetic};

/// How each part of a comparison is supplied, in the order in which they are asked about.
#[derive(Clone, Copy)]
enum Part {
    Link,
    Constant(f64),
    Reading(usize),
    /// With the number for the atoms that it does not list.
    Total(usize, f64),
}

#[derive(Default)]
struct Parts {
    all: Vec<Part>,
    readings: Vec<Reading>,
    /// Whether the first number of a vector would not tell the answer.
    needs_single_numbers: bool,
}

impl Lowering<'_> {
    pub fn greater(&mut self, a: &Expr, b: &Expr) -> Result<Pattern> {
        self.compare(Binary::Greater, [a, b])
    }

    pub fn equal(&mut self, a: &Expr, b: &Expr) -> Result<Pattern> {
        let [a, b] = [self.evaluated(a)?, self.evaluated(b)?];
        let is_term = |tree: &Expr| tree.atom().is_some() && is_built(tree);
        if is_term(&a) && is_term(&b) {
            return Ok(Pattern::Equal(
                self.term(&a, Use::Compared)?,
                self.term(&b, Use::Compared)?,
            ));
        }
        let fixed = |tree: &Expr| {
            tree.value().filter(|_| !tree.is_executable() && !self.scope.occurs_in(tree))
        };
        match (fixed(&a), fixed(&b)) {
            (Some(a), Some(b)) => are_equal(&a, &b).map(truth),
            _ => match self.equal_values(&a, &b)? {
                Some(pattern) => Ok(pattern),
                None => self.compare(Binary::Equal, [&a, &b]),
            },
        }
    }

    /// The result of what can be executed once for all rows, and otherwise the tree itself.
    fn evaluated(&mut self, tree: &Expr) -> Result<Expr> {
        if is_built(tree) || self.scope.occurs_in(tree) {
            return Ok(tree.clone());
        }
        self.context.value(tree)?.map_or_else(|| Ok(tree.clone()), Expr::from_value)
    }

    fn compare(&mut self, how: Binary, sides: [&Expr; 2]) -> Result<Pattern> {
        let mut parts = Parts { needs_single_numbers: how == Binary::Equal, ..Parts::default() };
        for side in sides {
            arithmetic::lower(side, &mut |tree, _| {
                let part = self.part(tree, &mut parts)?;
                parts.all.push(part);
                // This walk only finds the parts, so any formula will do.
                Ok((!matches!(part, Part::Link)).then(|| Operand::per_row(0.0)))
            })?;
        }
        let Parts { all, readings, needs_single_numbers } = parts;
        if readings.is_empty() {
            let [a, b] = [self.constant(sides[0], false)?, self.constant(sides[1], false)?];
            return Ok(truth(if how == Binary::Equal { a == b } else { a > b }));
        }
        let finished = |test: Test| {
            Ok(if needs_single_numbers { test.of_single_numbers() } else { test }.into())
        };
        if let ([Part::Reading(_), Part::Reading(_)], [a, b]) = (&all[..], &readings[..]) {
            let compare = if how == Binary::Equal { Test::equal } else { Test::greater };
            return finished(compare(a.clone(), b.clone()));
        }
        let sides = sides.map(Expr::clone);
        let test = Test::new(readings, move |columns: &[Buffer<f64>]| {
            let mut parts = all.iter();
            let mut supply = |_: &Expr, _: Option<&Expr>| {
                Ok(match parts.next() {
                    Some(&Part::Constant(number)) => Some(Operand::per_row(number)),
                    Some(&Part::Reading(index)) => Some(Operand::per_row(&columns[index])),
                    Some(&Part::Total(index, otherwise)) => {
                        // A NaN loses to the 0 in both halves.
                        let own = &columns[index];
                        let is_unlisted = 1.0 - equal(own, own);
                        Some(Operand::per_row(
                            min(own, 0.0) + max(own, 0.0) + is_unlisted * otherwise,
                        ))
                    }
                    _ => None,
                })
            };
            let a = arithmetic::lower(&sides[0], &mut supply)?.formula;
            flags(a.zip(how, arithmetic::lower(&sides[1], &mut supply)?.formula))
        });
        finished(test)
    }

    fn part(&mut self, tree: &Expr, parts: &mut Parts) -> Result<Part> {
        let (varies, is_sum) = (self.scope.occurs_in(tree), tree.head() == "AccumulateLink");
        if is_arithmetic(tree) && (varies || !is_sum && !takes_rows(tree)) {
            if takes_rows(tree) {
                return Err(unsupported("a query beside a row's numbers"));
            }
            parts.needs_single_numbers |= is_sum;
            return Ok(Part::Link);
        }
        if varies && let Some((reading, otherwise)) = self.property(tree)? {
            parts.readings.push(reading);
            let index = parts.readings.len() - 1;
            return Ok(otherwise.map_or(Part::Reading(index), |number| Part::Total(index, number)));
        }
        let reading = match (self.reading(tree)?, tree.children()) {
            (Some(reading), _) => reading,
            _ if !varies => {
                return self.constant(tree, parts.needs_single_numbers).map(Part::Constant);
            }
            (_, [_, _, _]) if tree.is_value_of() => {
                return Err(unsupported("a default for a row's value"));
            }
            _ => match self.term(tree, Use::Built)? {
                Term::Variable(variable) => Reading::Number(variable),
                _ => return Err(unsupported(&format!("comparing {} for each row", tree.head()))),
            },
        };
        parts.readings.push(reading);
        Ok(Part::Reading(parts.readings.len() - 1))
    }

    /// The first number of an operand that has no variable.
    fn constant(&mut self, tree: &Expr, must_be_single: bool) -> Result<f64> {
        let value = match tree.value().filter(|_| !tree.is_executable()) {
            Some(literal) => Some(literal),
            None => self.context.value(tree)?,
        };
        match value.as_ref().and_then(Value::numbers).as_deref() {
            Some([_, _, ..]) if must_be_single => {
                Err(unsupported("a vector in an Equal or an Accumulate of a row's numbers"))
            }
            Some([first, ..]) => Ok(*first),
            _ => Err(Error::Invalid(format!(
                "a comparison needs a number, and {} has none",
                tree.head()
            ))),
        }
    }
}

fn takes_rows(link: &Expr) -> bool {
    link.children().iter().any(|operand| operand.role().is_query())
}

/// Refuses a comparison that is written with constants which contradict it.
pub(crate) fn check_constants(form: &Expr) -> Result<()> {
    for link in form.descendants().take(MOST_ATOMS) {
        let wants_equal = match link.operation() {
            Some(Operation::Comparison(Comparison::AlphaEqual)) => true,
            Some(Operation::Comparison(Comparison::Exclusive)) => false,
            _ => continue,
        };
        let is_constant = |own: &&Expr| !own.is_executable() && free_variables(own).is_empty();
        let constants = link.children().iter().filter(is_constant).filter_map(Expr::atom);
        let constants = constants.map(canonical).collect::<Result<Vec<_>>>()?;
        let distinct = HashSet::<_>::from_iter(&constants).len();
        if if wants_equal { distinct > 1 } else { distinct < constants.len() } {
            let (head, are) = (link.head(), if wants_equal { "differ" } else { "are equal" });
            return Err(Error::Invalid(format!(
                "{head} can never hold, as two of its constants {are}"
            )));
        }
    }
    Ok(())
}

/// Refuses an order with nothing to compare, which would hold of anything.
pub(crate) fn check_operands(link: &Expr) -> Result<()> {
    match (link.head(), link.children()) {
        (head @ ("GreaterThanLink" | "LessThanLink"), [] | [_]) => {
            Err(Error::Invalid(format!("{head} takes two operands")))
        }
        _ => Ok(()),
    }
}

/// Numbers are equal whatever holds them.
pub(crate) fn are_equal(a: &Value, b: &Value) -> Result<bool> {
    Ok(are_identical(a, b)? || a.numbers().is_some_and(|numbers| Some(numbers) == b.numbers()))
}

/// Equal, or the same but for a consistent renaming of their free variables.
pub(crate) fn are_alpha_equal(a: &Value, b: &Value) -> Result<bool> {
    let (Value::Atom(own), Value::Atom(other)) = (a, b) else { return are_equal(a, b) };
    let bound = |atom: &Atom| {
        let free = atomlane_core::scopes::free_variables(atom);
        let declaration = Atom::link(AtomType::link("VariableSet")?, free)?;
        canonical(&Atom::link(AtomType::link("ScopeLink")?, [declaration, atom.clone()])?)
    };
    Ok(are_equal(a, b)? || bound(own)? == bound(other)?)
}

/// Atoms are one whatever names their scopes bind.
pub(crate) fn are_identical(a: &Value, b: &Value) -> Result<bool> {
    Ok(match (a, b) {
        (Value::Atom(a), Value::Atom(b)) => a == b || canonical(a)? == canonical(b)?,
        _ => a == b,
    })
}
