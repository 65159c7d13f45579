//! Executing arithmetic and comparisons.

use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Comparison, Operation};
use atomlane_core::{Atom, Error, Result, Value};
use atomlane_expr::{eval, eval_on, sum};

use super::evaluate::Evaluator;
use super::item::Item;
use crate::arithmetic::{self, Operand, is_arithmetic};
use crate::lower::{are_alpha_equal, are_equal, are_identical, check_operands, is_built};

/// What a result is, by the operands so far. The later kinds win.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    NumberNode,
    OnHost,
    OnDevice,
}

/// The query whose rows a link adds up.
fn summed_query(link: &Expr) -> Option<&Expr> {
    let ("AccumulateLink", [only]) = (link.head(), link.children()) else { return None };
    (only.role().is_query() || only.operation() == Some(Operation::Defined)).then_some(only)
}

pub(super) fn add_padded(total: &mut Vec<f64>, numbers: &[f64]) {
    total.resize(total.len().max(numbers.len()), 0.0);
    total.iter_mut().zip(numbers).for_each(|(total, number)| *total += number);
}

impl Evaluator<'_> {
    pub fn compute(&mut self, tree: &Expr) -> Result<Item> {
        arithmetic::check_size(tree)?;
        let mut outcome = Outcome::NumberNode;
        let lowered = arithmetic::lower(tree, &mut |part, parent| {
            if is_arithmetic(part) && summed_query(part).is_none() {
                return Ok(None);
            }
            let (operand, kind) = self.vector(part, parent.unwrap_or(tree).head())?;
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

    fn vector(&mut self, tree: &Expr, user: &str) -> Result<(Operand, Outcome)> {
        let device = self.values.table.device().clone();
        let item = match (tree.head(), summed_query(tree)) {
            (_, Some(query)) => self.execute(query).and_then(|rows| self.sum_of_rows(rows))?,
            ("FilterLink", _) => self.float_column(std::slice::from_ref(tree))?,
            _ if tree.operation() == Some(Operation::Unexecuted) => self.execute(tree)?,
            _ => self.execute(tree).and_then(|item| self.folded(user, item))?,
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
                        return Ok((Operand::vector(sum(number), 1), outcome));
                    }
                    ref numbers => (device.upload(numbers)?, outcome),
                }
            }
        };
        Ok((Operand::vector(&buffer, buffer.len()), outcome))
    }

    /// `Plus` and `Times` take a query's rows, or a `LinkValue`'s members, as their operands. Any
    /// other link takes a query's one row.
    fn folded(&mut self, user: &str, item: Item) -> Result<Item> {
        let (identity, fold): (f64, fn(&mut f64, f64)) = match (user, &item) {
            ("PlusLink", Item::NumberRows(rows)) if rows.width == 1 => {
                return self.sum_of_rows(item);
            }
            ("PlusLink", _) => (0.0, |total, number| *total += number),
            ("TimesLink", _) => (1.0, |total, number| *total *= number),
            _ => return self.only_row(user, item).and_then(|item| self.resolve_item(item)),
        };
        let item = self.resolve_item(item)?;
        let Some(rows) = item.members()? else { return Ok(item) };
        let (mut total, mut broadcast, mut are_nodes) = (vec![identity], identity, true);
        for row in rows {
            let row = self.resolve_item(row)?;
            are_nodes &= matches!(row, Item::Value(Value::Atom(_)));
            match self.numbers_for(user, row)?[..] {
                [single] => fold(&mut broadcast, single),
                ref numbers => {
                    total.resize(total.len().max(numbers.len()), identity);
                    total.iter_mut().zip(numbers).for_each(|(total, number)| fold(total, *number));
                }
            }
        }
        total.iter_mut().for_each(|number| fold(number, broadcast));
        Ok(match are_nodes {
            true => Item::of_atom(Atom::from_numbers(&total)?),
            false => Item::Value(Value::Float(total)),
        })
    }

    /// The one row of a query's result. Anything else stays as it is.
    fn only_row(&mut self, user: &str, item: Item) -> Result<Item> {
        let rows = match item {
            Item::Answer(answer) => Item::Answer(answer.limit(2)?).members()?,
            Item::Rows(_) | Item::NumberRows(_) => item.members()?,
            other => return Ok(other),
        };
        let misfit = |rows: Vec<_>| {
            let found = if rows.is_empty() { "none" } else { "several" };
            Error::Invalid(format!("{user} needs one row of a query, and has {found}"))
        };
        <[Item; 1]>::try_from(rows.unwrap_or_default()).map(|[only]| only).map_err(misfit)
    }

    /// A query's values, added element by element.
    fn sum_of_rows(&mut self, rows: Item) -> Result<Item> {
        let mut total = vec![0.0];
        match rows {
            Item::NumberRows(rows) if rows.width == 1 => {
                total = eval(sum(rows.numbers))?.to_vec()?
            }
            Item::Answer(_) | Item::Rows(_) | Item::NumberRows(_) => {
                for row in rows.members()?.into_iter().flatten() {
                    if let Item::Value(Value::Atom(_)) = row {
                        return Err(Error::Invalid(
                            "Accumulate adds rows that are values; Plus adds Numbers".to_owned(),
                        ));
                    }
                    add_padded(&mut total, &self.host_numbers(row)?);
                }
            }
            // A name stood for a vector.
            vector => {
                return self.compute(&Expr::link("AccumulateLink", vec![vector.into_tree()?])?);
            }
        }
        Ok(Item::Value(Value::Float(total)))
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
        let item = self.only_row("a comparison", item)?;
        self.resolve_item(item).and_then(|item| self.host_value(item))
    }

    /// A comparison outside a query.
    pub fn compare(&mut self, how: Comparison, link: &Expr) -> Result<Item> {
        check_operands(link)?;
        let mut values = Vec::new();
        for operand in link.children() {
            values.push(match how {
                Comparison::Identical => {
                    self.evaluate(operand).and_then(|item| self.host_value(item))?
                }
                _ if is_built(operand) => {
                    self.operand(operand).and_then(|item| self.host_value(item))?
                }
                _ => self.execute(operand).and_then(|item| self.compared_value(item))?,
            });
        }
        let first = |value: &Value| {
            let number = value.numbers().and_then(|numbers| numbers.first().copied());
            number.ok_or_else(|| Error::Invalid(format!("{} compares only numbers", link.head())))
        };
        let mut holds = true;
        for (at, b) in values.iter().enumerate().skip(1) {
            for a in &values[how.first_compared_with(at)..at] {
                holds &= match how {
                    Comparison::Greater => first(a)? > first(b)?,
                    Comparison::Less => first(a)? < first(b)?,
                    Comparison::Equal => are_equal(a, b)?,
                    Comparison::AlphaEqual => are_alpha_equal(a, b)?,
                    Comparison::Exclusive => !are_equal(a, b)?,
                    Comparison::Identical => are_identical(a, b)?,
                };
            }
        }
        Ok(Item::of_truth(holds))
    }
}
