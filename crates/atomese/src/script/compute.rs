//! Executing arithmetic and comparisons.

use atomlane_core::{Atom, Error, Result, Value};
use atomlane_expr::{eval, eval_on, sum};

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

/// The query whose rows a link adds up.
fn summed_query(link: &Expr) -> Option<&Expr> {
    let ("AccumulateLink" | "PlusLink", [only]) = (link.head(), link.children()) else {
        return None;
    };
    only.role().is_query().then_some(only)
}

pub(super) fn add_padded(total: &mut Vec<f64>, numbers: &[f64]) {
    total.resize(total.len().max(numbers.len()), 0.0);
    total.iter_mut().zip(numbers).for_each(|(total, number)| *total += number);
}

impl Evaluator<'_> {
    pub fn compute(&mut self, tree: &Expr) -> Result<Item> {
        arithmetic::check_size(tree)?;
        let mut outcome = Outcome::NumberNode;
        let lowered = arithmetic::lower(tree, &mut |part| {
            if is_arithmetic(part) && summed_query(part).is_none() {
                return Ok(None);
            }
            let (operand, kind) = self.operand(part, tree.head())?;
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

    fn operand(&mut self, tree: &Expr, user: &str) -> Result<(Operand, Outcome)> {
        let device = self.values.table.device().clone();
        let item = match tree.head() {
            _ if let Some(query) = summed_query(tree) => self.sum_of_rows(tree.head(), query)?,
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
                match self.numbers_for(user, item)?[..] {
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

    /// `Accumulate` adds a query's values element by element, and `Plus` takes its rows as operands.
    fn sum_of_rows(&mut self, head: &str, query: &Expr) -> Result<Item> {
        let rows = match self.execute(query)? {
            Item::NumberRows(numbers) => {
                return Ok(Item::Value(Value::Float(eval(sum(numbers))?.to_vec()?)));
            }
            Item::Answer(answer) => answer.to_values()?.into_iter().map(Item::Value).collect(),
            Item::Rows(rows) => rows,
            other => vec![other],
        };
        let is_node = |row: &Item| matches!(row, Item::Value(Value::Atom(_)));
        let (is_plus, are_nodes) = (head == "PlusLink", rows.iter().all(is_node));
        if !is_plus && rows.iter().any(is_node) {
            return Err(Error::Invalid(
                "Accumulate adds rows that are values; Plus adds Numbers".to_owned(),
            ));
        }
        let (mut total, mut broadcast) = (vec![0.0], 0.0);
        for row in rows {
            match self.host_numbers(row)?[..] {
                [single] if is_plus => broadcast += single,
                ref numbers => add_padded(&mut total, numbers),
            }
        }
        total.iter_mut().for_each(|number| *number += broadcast);
        Ok(match is_plus && are_nodes {
            true => Item::of_atom(Atom::from_numbers(&total)?),
            false => Item::Value(Value::Float(total)),
        })
    }

    pub fn host_numbers(&mut self, item: Item) -> Result<Vec<f64>> {
        self.numbers_for("this form", item)
    }

    fn numbers_for(&mut self, user: &str, item: Item) -> Result<Vec<f64>> {
        let misfit = || Error::Invalid(format!("{user} needs numbers, not {item}"));
        self.host_value(item.clone())?.numbers().ok_or_else(misfit)
    }

    pub fn host_value(&mut self, item: Item) -> Result<Value> {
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
