//! `SizeOf`, `ElementOf` and `Decimate`.

use atomlane_atomese::expr::Expr;
use atomlane_core::{Error, Result, Value};

use super::evaluate::Evaluator;
use super::item::Item;
use crate::elements::{element_of, picked, size_of};

impl Evaluator<'_> {
    /// What is on a device is counted there.
    pub fn size_of(&mut self, args: &[Expr]) -> Result<Item> {
        let [operand] = args else {
            return Err(Error::Invalid("SizeOf takes one operand".to_owned()));
        };
        let size = match self.execute(operand)? {
            Item::Answer(answer) => answer.count()? as f64,
            Item::Column(numbers) => numbers.len() as f64,
            Item::NumberRows(rows) => rows.len() as f64,
            Item::Vector(vector) => vector.len() as f64,
            Item::Rows(items) | Item::List(items) => items.len() as f64,
            other => size_of(&self.host_value(other)?) as f64,
        };
        Ok(Item::Value(Value::Float(vec![size])))
    }

    pub fn element_of(&mut self, args: &[Expr]) -> Result<Item> {
        let (indices, whole) =
            self.choice_and_whole("ElementOf takes indices and an operand", args)?;
        let indices = self.host_numbers(Item::Value(indices))?;
        element_of(&whole, &indices).map(Item::Value)
    }

    /// It stops at the end of the shorter.
    pub fn decimate(&mut self, args: &[Expr]) -> Result<Item> {
        let (mask, whole) = self.choice_and_whole("Decimate takes a mask and an operand", args)?;
        let mask = match mask {
            Value::Bool(bits) => bits,
            other => self.host_numbers(Item::Value(other))?.iter().map(|own| *own > 0.0).collect(),
        };
        let kept = Vec::from_iter((0..size_of(&whole).min(mask.len())).filter(|&at| mask[at]));
        picked(&whole, &kept).map(Item::Value)
    }

    fn choice_and_whole(&mut self, usage: &str, args: &[Expr]) -> Result<(Value, Value)> {
        let [choice, whole] = args else { return Err(Error::Invalid(usage.to_owned())) };
        let (choice, whole) = (self.resolve(choice)?, self.execute(whole)?);
        Ok((self.host_value(choice)?, self.host_value(whole)?))
    }
}
