//! Conditions on values that the device does not hold as numbers: bits, strings, atoms and formulas.
//!
//! The host lists a number for each atom that has such a value, and the device then tests the rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use atomlane_atomese::Atomese;
use atomlane_atomese::expr::Expr;
use atomlane_atomese::print::type_name;
use atomlane_atomese::read::TRUTH_KEY;
use atomlane_atomese::roles::Operation;
use atomlane_core::scopes::canonical;
use atomlane_core::{Atom, AtomId, Buffer, Error, Result, Value};
use atomlane_expr::{equal, eval, flags, greater, less, sum};
use atomlane_query::{Listing, Pattern, Reading, Term, Test};
use hashbrown::HashMap;

use super::pattern::{Lowering, Use};
use super::{Context, unsupported};
use crate::elements::Property;

/// A `ValueOf`: the term whose value it reads, and all the values under its key.
struct Lookup {
    term: Term,
    key: Atom,
    values: BTreeMap<AtomId, Value>,
}

impl Lookup {
    fn is_numeric(&self) -> bool {
        self.values.values().all(is_single)
    }

    fn reading(
        &self,
        context: &mut dyn Context,
        mut numbers: impl FnMut(&Value) -> Option<Vec<f64>>,
    ) -> Result<Reading> {
        let vectors = self.values.iter().filter_map(|(id, value)| Some((*id, numbers(value)?)));
        let (numbers, key) = (context.upload(vectors.collect())?, Some(self.key.clone()));
        Ok(Reading::Listed(self.term.clone(), Arc::new(Listing { numbers, is_total: false, key })))
    }
}

/// A number for each value, which is the same for those that are equal.
#[derive(Default)]
struct Classes(HashMap<String, f64>);

impl Classes {
    fn of(&mut self, value: &Value) -> f64 {
        let spelling = match (value, value.numbers()) {
            (_, Some(numbers)) => {
                format!("{:?}", Vec::from_iter(numbers.iter().map(|one| one + 0.0)))
            }
            (Value::Atom(atom), _) => Atomese(canonical(atom).as_ref().unwrap_or(atom)).to_string(),
            _ => Atomese(value).to_string(),
        };
        let next = self.0.len() as f64;
        *self.0.entry(spelling).or_insert(next)
    }
}

fn is_single(value: &Value) -> bool {
    value.numbers().is_some_and(|all| all.len() == 1)
}

fn gives_numbers(value_of: &Expr) -> bool {
    matches!(value_of.head(), "FloatValueOfLink" | "StreamValueOfLink")
}

fn is_class(reading: &Reading, class: f64) -> Pattern {
    Test::that([reading.clone()], move |[own]| equal(own, class)).into()
}

impl Lowering<'_> {
    /// The term and the key of a `ValueOf` whose atom needs no executing.
    fn address(&mut self, tree: &Expr) -> Result<Option<(Term, Atom)>> {
        let (true, [atom, key]) = (tree.is_value_of(), tree.children()) else { return Ok(None) };
        if atom.is_executable() {
            return Ok(None);
        }
        let key = key.atom().filter(|_| !self.scope.occurs_in(key));
        let varies = || unsupported(&format!("a {} whose key is no constant atom", tree.head()));
        let key = key.ok_or_else(varies)?;
        Ok(Some((self.term(atom, Use::Built)?, self.context.prepare_key(key)?)))
    }

    fn lookup(&mut self, tree: &Expr) -> Result<Option<Lookup>> {
        let Some((term, key)) = self.address(tree)? else { return Ok(None) };
        let executes = tree.role().operation() == Some(Operation::ValueOf);
        Ok(Some(Lookup { values: self.context.values_under(&key, executes)?, term, key }))
    }

    /// Each row's numbers, if the tree is a `ValueOf` that the device can read.
    pub fn reading(&mut self, tree: &Expr) -> Result<Option<Reading>> {
        let Some((term, key)) = self.address(tree)? else { return Ok(None) };
        if !self.context.has_formulas(&key)? {
            return Ok(Some(Reading::Value(term, key)));
        }
        self.lookup(tree)?.map(|lookup| lookup.reading(self.context, Value::numbers)).transpose()
    }

    /// Each row's numbers, if the tree is a size, an element or a part of a truth value; with the
    /// number that any atom has which the reading does not list.
    pub fn property(&mut self, tree: &Expr) -> Result<Option<(Reading, Option<f64>)>> {
        let Some((property, operand)) = Property::read_by(tree) else { return Ok(None) };
        let (term, numbers, key, otherwise) = match (&property, self.scope.position(operand)) {
            (Property::Size, Some(position)) => {
                let variable = &self.scope.variables()[position];
                (variable.into(), self.context.sizes(variable)?, None, Some(1.0))
            }
            (Property::Truth(part), _) => {
                let key = self.context.prepare_key(&TRUTH_KEY)?;
                let numbers = self.context.property(&property, &key, false)?;
                (self.term(operand, Use::Built)?, numbers, Some(key), part.of(None))
            }
            _ => {
                let Some((term, key)) = self.address(operand)? else { return Ok(None) };
                let executes = operand.operation() == Some(Operation::ValueOf);
                (term, self.context.property(&property, &key, executes)?, Some(key), None)
            }
        };
        let listing = Listing { numbers, is_total: otherwise.is_some(), key };
        Ok(Some((Reading::Listed(term, Arc::new(listing)), otherwise)))
    }

    /// A `BoolValueOf` as a clause.
    pub fn first_bit(&mut self, tree: &Expr) -> Result<Pattern> {
        let misuse = || unsupported("a BoolValueOfLink of more than an atom and a key");
        let (lookup, mut misfit) = (self.lookup(tree)?.ok_or_else(misuse)?, None);
        let reading = lookup.reading(self.context, |value| match value {
            Value::Bool(bits) => Some(vec![f64::from(*bits.first()?)]),
            other => {
                misfit = Some(type_name(other));
                Some(vec![-1.0])
            }
        })?;
        let test = Test::new([reading], move |bits: &[Buffer<f64>]| match misfit {
            Some(other) if eval(sum(less(&bits[0], 0.0)))?.get(0)? > 0.0 => Err(Error::Invalid(
                format!("BoolValueOf needs a BoolValue, and has found a {other}"),
            )),
            _ => flags(greater(&bits[0], 0.0)),
        });
        Ok(test.into())
    }

    /// An `Equal` of a `ValueOf`. `None` leaves it to a comparison of single numbers.
    pub fn equal_values(&mut self, a: &Expr, b: &Expr) -> Result<Option<Pattern>> {
        let (own, theirs) = (self.stored_value(a)?, self.stored_value(b)?);
        let fixed = |tree: &Expr| {
            tree.value().filter(|_| !tree.is_executable() && !self.scope.occurs_in(tree))
        };
        match (own, theirs, fixed(a).or(fixed(b))) {
            (Some((a, a_key)), Some((b, b_key)), _) => {
                let is_numeric = self.context.has_only_single_numbers(&a_key)?
                    && self.context.has_only_single_numbers(&b_key)?;
                Ok((!is_numeric).then(|| Test::same_value(a, &a_key, b, &b_key).into()))
            }
            (Some((term, key)), None, Some(value)) | (None, Some((term, key)), Some(value)) => {
                let is_numeric = is_single(&value) && self.context.has_only_single_numbers(&key)?;
                Ok((!is_numeric).then(|| Test::has_value(term, &key, value).into()))
            }
            _ => self.equal_listings(a, b),
        }
    }

    /// The term and the key of a `ValueOf` that gives a value of any kind just as it is stored.
    fn stored_value(&mut self, tree: &Expr) -> Result<Option<(Term, Atom)>> {
        match self.address(tree)? {
            Some((_, key)) if gives_numbers(tree) || self.context.has_formulas(&key)? => Ok(None),
            address => Ok(address),
        }
    }

    /// The same, where the host must list the values.
    fn equal_listings(&mut self, a: &Expr, b: &Expr) -> Result<Option<Pattern>> {
        let mut lookup =
            |tree: &Expr| if gives_numbers(tree) { Ok(None) } else { self.lookup(tree) };
        let (first, second, other) = match (lookup(a)?, lookup(b)?) {
            (Some(first), second) => (first, second, b),
            (None, Some(first)) => (first, None, a),
            (None, None) => return Ok(None),
        };
        let fixed =
            other.value().filter(|_| !other.is_executable() && !self.scope.occurs_in(other));
        let is_numeric = [&first].into_iter().chain(&second).all(Lookup::is_numeric);
        if is_numeric && fixed.as_ref().is_none_or(is_single)
            || second.is_none() && other.is_executable()
        {
            return Ok(None);
        }
        let mut classes = Classes::default();
        let own = first.reading(self.context, |value| Some(vec![classes.of(value)]))?;
        let theirs = match (second, fixed) {
            (Some(second), _) => {
                second.reading(self.context, |value| Some(vec![classes.of(value)]))?
            }
            (None, Some(fixed)) => return Ok(Some(is_class(&own, classes.of(&fixed)))),
            (None, None) => {
                let atom = |value: &Value| match value {
                    Value::Atom(atom) => Some(atom.clone()),
                    other => Atom::from_numbers(&other.numbers()?).ok(),
                };
                let atoms =
                    first.values.values().filter_map(|one| Some((atom(one)?, classes.of(one))));
                let (atoms, term) = (BTreeMap::from_iter(atoms), self.term(other, Use::Compared)?);
                if !matches!(term, Term::Variable(_)) {
                    return Ok(Some(equal_to_link(&own, &term, atoms)));
                }
                let ids = self.context.find(atoms.keys().cloned().collect())?.into_iter();
                let stored =
                    ids.zip(atoms.values()).filter_map(|(id, &class)| Some((id?, vec![class])));
                let numbers =
                    self.context.upload(BTreeMap::from_iter(stored).into_iter().collect())?;
                Reading::Listed(term, Arc::new(Listing { numbers, is_total: true, key: None }))
            }
        };
        Ok(Some(Test::equal(own, theirs).into()))
    }
}

/// A value is not in the table, so a link with variables is compared with each in turn.
fn equal_to_link(value: &Reading, link: &Term, atoms: BTreeMap<Atom, f64>) -> Pattern {
    let case = |(atom, class): (Atom, f64)| {
        is_class(value, class).and(Pattern::Identical(link.clone(), atom.into()))
    };
    // The class that no value has makes a row without a value fail, even if there is no case.
    let cases = atoms.into_iter().map(case).chain([is_class(value, -1.0)]);
    // Under two negations the cases filter the rows, and do not multiply the query's branches.
    Pattern::absent(Pattern::absent(Pattern::Or(cases.collect())))
}
