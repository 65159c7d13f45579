//! The links that are true or false, and those that work on bits.

use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Condition, Matched};
use atomlane_core::{AtomType, Error, Result, Value};

use super::evaluate::{Evaluator, cannot_execute, only};
use super::item::Item;
use crate::lower::are_identical;

impl Evaluator<'_> {
    /// Executes a form that must be true or false.
    pub fn holds(&mut self, tree: &Expr) -> Result<bool> {
        let item = self.execute_whole(tree)?;
        self.truth_in(item)
    }

    pub fn truth_in(&mut self, item: Item) -> Result<bool> {
        match self.resolve_item(item)? {
            Item::Value(Value::Bool(bits)) if !bits.is_empty() => Ok(bits[0]),
            other => Err(Error::Invalid(format!("{other} is neither true nor false"))),
        }
    }

    /// That of a connective or a statement. `And` and `Or` stop once it is known.
    pub fn truth_of_link(&mut self, link: &Expr) -> Result<Item> {
        let operands = link.children();
        let mut any_is = |wanted: bool| {
            let mut truths = operands.iter().map(|operand| self.holds(operand));
            truths.find(|own| !matches!(own, Ok(own) if *own != wanted)).transpose()
        };
        Ok(Item::of_truth(match (link.role().matched, link.head()) {
            (Matched::Condition(Condition::All), _) => any_is(false)?.is_none(),
            (Matched::Condition(Condition::Any), _) => any_is(true)?.is_some(),
            (Matched::Condition(Condition::Present), _) => {
                !self.are_stored(operands)?.contains(&false)
            }
            (_, "AbsentLink") => !self.are_stored(operands)?.contains(&true),
            (Matched::Condition(Condition::Not), _) => !self.holds(only(link)?)?,
            // Their operands are there for their effects.
            (Matched::Condition(Condition::Constant(holds)), _) => operands
                .iter()
                .try_for_each(|operand| self.operand(operand).map(drop))
                .map(|()| holds)?,
            (_, "MemberLink" | "SubsetLink") => self.is_in_set(link)?,
            _ => return Err(cannot_execute(link)),
        }))
    }

    fn are_stored(&mut self, trees: &[Expr]) -> Result<Vec<bool>> {
        let atoms = trees.iter().map(|tree| self.evaluate(&tree.without_values()?)?.into_atom());
        let atoms = atoms.collect::<Result<_>>()?;
        Ok(self.values.find(atoms)?.iter().map(Option::is_some).collect())
    }

    /// They are about the children of a `Set`, and are false of anything else.
    fn is_in_set(&mut self, link: &Expr) -> Result<bool> {
        let [part, whole] = link.children() else {
            return Err(Error::Invalid(format!("{} takes two operands", link.head())));
        };
        let (part, whole) = (self.operand(part)?.into_atom()?, self.operand(whole)?.into_atom()?);
        let parts = match link.atom_type() {
            _ if whole.atom_type() != AtomType::SET => return Ok(false),
            Some(AtomType::MEMBER) => std::slice::from_ref(&part),
            _ if part.atom_type() == AtomType::SET => part.children(),
            _ => return Ok(false),
        };
        let members = Vec::from_iter(whole.children().iter().cloned().map(Value::Atom));
        for part in parts.iter().cloned().map(Value::Atom) {
            let mut sameness = members.iter().map(|member| are_identical(&part, member));
            if sameness.find(|own| !matches!(own, Ok(false))).transpose()?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// One bit stands at every position, and longer operands are cut to the shortest.
    pub fn bitwise(&mut self, how: Condition, link: &Expr) -> Result<Item> {
        let mut bits_of = |operand: &Expr| match self.resolve(operand)? {
            Item::Value(Value::Bool(bits)) => Ok(bits),
            other => Err(Error::Invalid(format!("{} needs a BoolValue, not {other}", link.head()))),
        };
        if how == Condition::Not {
            return Ok(Item::Value(Value::Bool(
                bits_of(only(link)?)?.into_iter().map(|bit| !bit).collect(),
            )));
        }
        let operands = link.children().iter().map(bits_of).collect::<Result<Vec<_>>>()?;
        let len = operands.iter().map(Vec::len).filter(|&len| len != 1).min().unwrap_or(1);
        let bit = |at: usize| {
            let mut bits = operands.iter().map(|own| own[at.min(own.len() - 1)]);
            if how == Condition::All { bits.all(|bit| bit) } else { bits.any(|bit| bit) }
        };
        Ok(Item::Value(Value::Bool((0..len).map(bit).collect())))
    }
}
