//! Executing arithmetic and comparisons.

use atomlane_core::{Atom, Error, Result, Value};
use atomlane_expr::{eval_on, sum};

use super::evaluate::Evaluator;
use super::item::Item;
use crate::arithmetic::{self, Formula, Operand, is_arithmetic};
use crate::expr::Expr;
use crate::query::{are_equal, are_identical, check_operands};
use crate::roles::{Comparison, unsupported};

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
        (value.numbers())
            .ok_or_else(|| Error::Invalid(format!("numbers are needed here, not {item}")))
    }

    fn host_value(&mut self, item: Item) -> Result<Value> {
        Ok(self.streams.look(item.present()?)?.into_value())
    }

    /// What an operand of a comparison comes to.
    pub fn compared_value(&mut self, item: Item) -> Result<Value> {
        if let Item::Answer(_) = item {
            return Err(unsupported("a query as an operand of a comparison"));
        }
        self.resolve_item(item).and_then(|item| self.host_value(item))
    }

    /// A comparison outside a query. It holds if it does of each operand and the next.
    pub fn compare(&mut self, how: Comparison, link: &Expr) -> Result<Item> {
        check_operands(link)?;
        let mut values = Vec::new();
        for operand in link.children() {
            values.push(match how {
                Comparison::Identical => {
                    self.evaluate(operand).and_then(|item| self.host_value(item))?
                }
                _ => self.execute(operand).and_then(|item| self.compared_value(item))?,
            });
        }
        let first = |value: &Value| {
            let number = value.numbers().and_then(|numbers| numbers.first().copied());
            number.ok_or_else(|| Error::Invalid(format!("{} compares only numbers", link.head())))
        };
        let mut holds = true;
        for pair in values.windows(2) {
            holds &= match how {
                Comparison::Greater => first(&pair[0])? > first(&pair[1])?,
                Comparison::Less => first(&pair[0])? < first(&pair[1])?,
                Comparison::Equal => are_equal(&pair[0], &pair[1])?,
                Comparison::Identical => are_identical(&pair[0], &pair[1])?,
            };
        }
        Ok(Item::Value(Value::Bool(vec![holds])))
    }
}
