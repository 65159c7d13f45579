//! Executing queries, and what they ask of the script.

use std::collections::BTreeMap;

use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Operation, unsupported};
use atomlane_core::relations::Readings;
use atomlane_core::{Atom, AtomId, AtomType, Error, Result, Value};
use atomlane_query::Variable;

use super::evaluate::Evaluator;
use super::item::Item;
use crate::elements::Property;
use crate::lower::{Context, Lowered};

impl Evaluator<'_> {
    pub fn query(&mut self, link: &Expr) -> Result<Item> {
        self.values.store_made()?;
        let lowered = Lowered::new(link, self)?;
        match link.operation() {
            Some(Operation::Satisfaction) => self.has_rows(&lowered).map(Item::of_truth),
            Some(Operation::Meet) => self.answer(&lowered, usize::MAX).map(Item::Answer),
            _ => self.refuse_if_listing(link.head()).and_then(|()| self.rewrite(lowered)),
        }
    }

    /// The values under a key are executed for every atom, and not only for a query's rows.
    pub fn refuse_if_listing(&self, head: &str) -> Result<()> {
        if self.is_listing {
            return Err(unsupported(format_args!("a {head} in a value that a query compares")));
        }
        Ok(())
    }
}

fn is_formula(value: &Value) -> bool {
    Item::Value(value.clone()).formula().is_some()
}

impl Context for Evaluator<'_> {
    fn value(&mut self, tree: &Expr) -> Result<Option<Value>> {
        match self.execute(tree)? {
            Item::Missing(..) => Ok(None),
            item => self.compared_value(item).map(Some),
        }
    }

    fn prepare_key(&mut self, key: &Atom) -> Result<Atom> {
        self.script.share_key(key)
    }

    fn has_formulas(&mut self, key: &Atom) -> Result<bool> {
        let is_formula = |value: &Value| matches!(value, Value::Atom(_)) && is_formula(value);
        self.values.table.transaction(|change| {
            Ok(change.kinds_under(key).atoms && change.has_other_value(key, is_formula)?)
        })
    }

    fn has_only_single_numbers(&mut self, key: &Atom) -> Result<bool> {
        self.values.table.transaction(|change| Ok(!change.kinds_under(key).others))
    }

    fn values_under(&mut self, key: &Atom, executes: bool) -> Result<BTreeMap<AtomId, Value>> {
        let stored = self.values.table.transaction(|change| change.values_under(key))?;
        if !executes || !self.has_formulas(key)? {
            return Ok(stored);
        }
        let was_listing = std::mem::replace(&mut self.is_listing, true);
        let result = |(id, value): (AtomId, Value)| {
            let item = Item::Value(value);
            let item = item.formula().map_or(Ok(item), |formula| self.execute(&formula));
            match item.and_then(|item| self.compared_value(item)) {
                // A formula that lacks an operand gives no value, which fails only its own rows.
                Err(Error::Invalid(_) | Error::NoValue { .. }) => None,
                outcome => Some(outcome.map(|value| (id, value))),
            }
        };
        let results = stored.into_iter().filter_map(result).collect();
        self.is_listing = was_listing;
        results
    }

    fn find(&mut self, atoms: Vec<Atom>) -> Result<Vec<Option<AtomId>>> {
        self.values.find(atoms)
    }

    fn sizes(&mut self, variable: &Variable) -> Result<Readings> {
        self.atom_sizes(variable)
    }

    fn property(&mut self, property: &Property, key: &Atom, executes: bool) -> Result<Readings> {
        if let Some(numbers) = self.property_on_device(property, key)? {
            return Ok(numbers);
        }
        let values = self.values_under(key, executes)?.into_iter();
        self.upload(values.filter_map(|(id, value)| Some((id, property.of(&value)?))).collect())
    }

    fn upload(&mut self, vectors: Vec<(AtomId, Vec<f64>)>) -> Result<Readings> {
        Readings::of_vectors(self.values.table.columns(), vectors)
    }

    fn definition(&mut self, name: &Atom) -> Result<Expr> {
        self.script.names.body_of(name, &mut self.script.values)
    }

    fn has_variables(&mut self) -> Result<bool> {
        let types = [AtomType::VARIABLE, AtomType::GLOB];
        Ok(!self.values.table.transaction(|change| change.atoms_of_types(&types, 0))?.is_empty())
    }

    fn check_types(&mut self, types: &[AtomType]) -> Result<()> {
        for unused in self.script.slips.check(&self.script.values.table, types)? {
            let place = &self.form.place;
            let warning = format!("{place}: no atom has the type {unused}, and no rule makes it");
            self.slips.warnings.push(warning);
        }
        Ok(())
    }
}
