//! `switch`, whose labels may be anywhere in its body.

use atomlane_core::{Result, Scalar};
use hashbrown::{HashMap, HashSet};

use super::{build, refusal};
use crate::parse::Parser;
use crate::parse::constant::{promoted, wrap};
use crate::token::Token;
use crate::tree::{Case, Label, Node, Statement, StatementKind};

/// The `switch` that is being read.
pub(super) struct Switch {
    /// The type that it compares.
    scalar: Scalar,
    /// The value of each label, or `None` for `default`.
    labels: Vec<(Label, Option<i128>)>,
    values: HashSet<Option<i128>>,
}

fn add(case: &mut Case, value: Option<i128>) {
    case.is_default |= value.is_none();
    case.values.extend(value);
}

impl<'a> Parser<'a> {
    pub(super) fn switch_statement(&mut self) -> Result<()> {
        let at = self.take().at;
        self.expect("(")?;
        let value = self.expression().and_then(|value| self.read(value))?;
        self.expect(")")?;
        let scalar = value.of.scalar().filter(|scalar| scalar.is_integer()).map(promoted);
        let scalar = scalar.ok_or_else(|| value.at.error("`switch` takes an integer"))?;
        let value = build::convert(value.expr()?, scalar);

        let own = Switch { scalar, labels: Vec::new(), values: HashSet::new() };
        let outer = self.out.body.switch.replace(own);
        let body = self.with_jumps(true, self.out.body.can_continue, Self::controlled)?;
        let own = std::mem::replace(&mut self.out.body.switch, outer);
        let labels = own.map(|own| own.labels).unwrap_or_default();

        let mut unplaced: HashMap<_, _> = labels.iter().copied().collect();
        let mut cases = vec![Case::default()];
        for statement in body {
            let value = match statement.kind {
                StatementKind::Label(label) => unplaced.remove(&label),
                _ => None,
            };
            let last = cases.len() - 1;
            match value {
                None => cases[last].body.push(statement),
                Some(value) if cases[last].body.is_empty() => add(&mut cases[last], value),
                Some(value) => add(cases.push_mut(Case::default()), value),
            }
        }
        let is_label =
            |node| matches!(node, Node::Statement(Statement { kind: StatementKind::Label(_), .. }));
        let first = &cases[0];
        let has_label = first.body.iter().any(|statement| Node::Statement(statement).any(is_label));
        if first.values.is_empty() && !first.is_default && !has_label {
            cases.remove(0);
        }
        // A label inside another statement is reached by a jump.
        let location = self.locate(at);
        let jumps = labels.into_iter().filter(|(label, _)| unplaced.contains_key(label));
        let jumps = jumps.map(|(label, value)| {
            let body = vec![Statement { kind: StatementKind::Goto(label), at: location }];
            Case { values: value.into_iter().collect(), is_default: value.is_none(), body }
        });
        self.emit(at, StatementKind::Switch { value, cases: jumps.chain(cases).collect() });
        Ok(())
    }

    /// Reads what follows `case` or `default`, up to the colon.
    pub(super) fn case_label(&mut self, word: Token<'a>) -> Result<Label> {
        let value = if word.text == "case" { Some(self.integer_constant()?) } else { None };
        if self.sees("...") {
            return Err(refusal("a range of cases", word.at));
        }
        let label = self.out.body.new_label();
        let Some(switch) = &mut self.out.body.switch else {
            return Err(word.at.error(format!("this `{}` is in no `switch`", word.text)));
        };
        let value = value.map(|value| wrap(value, switch.scalar));
        if !switch.values.insert(value) {
            return Err(word.at.error(format!("the `switch` has this `{}` already", word.text)));
        }
        switch.labels.push((label, value));
        Ok(label)
    }
}
