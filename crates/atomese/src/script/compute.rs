//! Executing arithmetic and comparisons.

use atomlane_core::{Atom, Error, Result, Value};
use atomlane_expr::{eval_on, sum};

use super::evaluate::Evaluator;
use super::item::Item;
use crate::arithmetic::{self, Formula, Operand, is_arithmetic};
use crate::expr::{Expr, numbers_of};
use crate::query::{Context, are_equal, check_operands};

/// What a result is, by the operands so far. The later kinds win.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    NumberNode,
    OnHost,
    OnDevice,
}

impl Evaluator<'_> {
    pub fn compute(&mut self, tree: &Expr) -> Result<Item> {
        arithmetic::check_size(tree)?;
        let mut outcome = Outcome::NumberNode;
        let lowered = arithmetic::lower(tree, &mut |part| {
            if is_arithmetic(part) {
                return Ok(None);
            }
            let (operand, kind) = self.operand(part)?;
            outcome = outcome.max(kind);
            Ok(Some(operand))
        })?;
        let result = eval_on(self.values.table.device(), lowered.formula)?;
        Ok(match outcome {
            Outcome::NumberNode => Item::of_atom(Atom::from_numbers(&result.to_vec()?)?),
            Outcome::OnHost => Item::Value(Value::Float(result.to_vec()?)),
            Outcome::OnDevice => Item::Column(result),
        })
    }

    fn operand(&mut self, tree: &Expr) -> Result<(Operand, Outcome)> {
        let device = self.values.table.device().clone();
        let item = match tree.head() {
            "FilterLink" => self.float_column(std::slice::from_ref(tree))?,
            _ => self.resolve(tree)?,
        };
        let (buffer, outcome) = match item {
            Item::Column(column) => (column, Outcome::OnDevice),
            Item::Vector(vector) => {
                self.streams.await_writers(&vector)?;
                (vector.as_f64_on(&device)?, Outcome::OnDevice)
            }
            item => {
                let is_node = matches!(item, Item::Value(Value::Atom(_)));
                let is_node = is_node && tree.head() != "FloatValueOfLink";
                let outcome = if is_node { Outcome::NumberNode } else { Outcome::OnHost };
                match self.host_numbers(item)?[..] {
                    // This sum is a vector of one number, with nothing to upload.
                    [number] => {
                        return Ok((Operand { formula: sum(number), len: Some(1) }, outcome));
                    }
                    ref numbers => (device.upload(numbers)?, outcome),
                }
            }
        };
        Ok((Operand { len: Some(buffer.len()), formula: Formula::from(buffer) }, outcome))
    }

    pub fn host_numbers(&mut self, item: Item) -> Result<Vec<f64>> {
        let value = self.host_value(item.clone())?;
        numbers_of(&value)
            .ok_or_else(|| Error::Invalid(format!("numbers are needed here, not {item}")))
    }

    fn host_value(&mut self, item: Item) -> Result<Value> {
        Ok(self.streams.look(item.present()?)?.into_value())
    }

    /// A comparison outside a query. It holds if it does of each operand and the next.
    pub fn compare(&mut self, link: &Expr) -> Result<Item> {
        check_operands(link)?;
        let mut values = Vec::new();
        for operand in link.children() {
            let item = match link.head() {
                "IdenticalLink" => self.evaluate(operand)?,
                _ => self.resolve(operand)?,
            };
            values.push(self.host_value(item)?);
        }
        let first = |value: &Value| {
            let number = numbers_of(value).and_then(|numbers| numbers.first().copied());
            number.ok_or_else(|| Error::Invalid(format!("{} compares only numbers", link.head())))
        };
        let mut holds = true;
        for pair in values.windows(2) {
            holds &= match link.head() {
                "GreaterThanLink" => first(&pair[0])? > first(&pair[1])?,
                "LessThanLink" => first(&pair[0])? < first(&pair[1])?,
                "EqualLink" => are_equal(&pair[0], &pair[1]),
                _ => pair[0] == pair[1],
            };
        }
        Ok(Item::Value(Value::Bool(vec![holds])))
    }
}

impl Context for Evaluator<'_> {
    fn value(&mut self, tree: &Expr) -> Result<Option<Value>> {
        match self.execute(tree)? {
            Item::Missing(..) => Ok(None),
            item => self.resolve_item(item).and_then(|item| self.host_value(item)).map(Some),
        }
    }

    fn prepare_key(&mut self, key: &Atom) -> Result<()> {
        self.values.save_held(self.streams, |held_key| held_key == key)
    }

    fn holders(&mut self, key: &Atom) -> Result<Vec<(Atom, Value)>> {
        self.prepare_key(key)?;
        let table = &self.values.table;
        let atoms = table.atoms_with_values()?;
        let under_key = |(&id, values): (_, Vec<(Atom, Value)>)| {
            values.into_iter().find(|(held_key, _)| held_key == key).map(|(_, value)| (id, value))
        };
        let (ids, values): (Vec<_>, Vec<_>) =
            atoms.iter().zip(table.values_many(&atoms)?).filter_map(under_key).unzip();
        Ok(table.get_many(&ids)?.into_iter().zip(values).collect())
    }
}
