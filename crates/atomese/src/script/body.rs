//! A `Rule`'s body for all rows at once, on the device.
//!
//! That is possible where each value is one number, and no row reads what another writes. Anything
//! else gives `None` before it has set any value, and is then evaluated row by row.

use atomlane_core::columns::Comparison;
use atomlane_core::{Atom, AtomId, AtomTable, Buffer, Error, Gathered, Result, Value};
use atomlane_expr::eval_on;
use hashbrown::HashMap;

use super::evaluate::Evaluator;
use super::filter::substituted;
use super::item::Item;
use super::unpack::{Unpacked, has_any_of, has_repeats};
use crate::arithmetic::{self, Operand, is_arithmetic};
use crate::expr::{Expr, Kind, is_stream, with_stack};
use crate::query::{Context, Scope};
use crate::read::TRUTH_KEY;

pub(super) struct Body<'a> {
    scope: &'a Scope,
    bindings: &'a Unpacked,
    /// Each value that has been gathered, with its `ValueOf`.
    gathered: Vec<(Expr, Buffer<f64>)>,
    /// Without a value among its operands, each row is a `NumberNode`.
    gives_values: bool,
}

impl<'a> Body<'a> {
    pub fn new(scope: &'a Scope, bindings: &'a Unpacked) -> Self {
        Self { scope, bindings, gathered: Vec::new(), gives_values: false }
    }

    pub fn run(mut self, script: &mut Evaluator, body: &Expr) -> Result<Option<Buffer<f64>>> {
        let (true, [target, key, value]) = (body.is_assignment(), body.children()) else {
            return self.numbers(script, body);
        };
        let (Some(key), Some(known)) = (self.key(key), self.atoms(script, target, false)?) else {
            return Ok(None);
        };
        script.refuse_if_listing(body.head())?;
        let readers = readers_of(key, value);
        let adds = body.head() == "IncrementValueLink";
        let is_bulk = match adds {
            true => readers.is_empty() && script.has_only_single_numbers(key)?,
            false => self.scope.occurs_in(target),
        };
        // An inner rule reads other rows' values, even through a variable of the same name.
        let mut inner = value.descendants().filter(|part| self.scope.hidden_by(part) != 0);
        if !is_bulk
            || readers.iter().any(|atom| atom.atom() != target.atom())
            || !readers.is_empty() && inner.any(|part| !readers_of(key, part).is_empty())
            || !readers.is_empty() && has_repeats(script.values.table.columns(), &known)?
            || has_any_of(script.values.table.columns(), &known, script.values.holders_under(key))?
        {
            return Ok(None);
        }
        self.gives_values = adds;
        let Some(mut numbers) = self.numbers(script, value)? else { return Ok(None) };
        let stored = self.atoms(script, target, true).and_then(|targets| {
            let Some(targets) = targets else { return Ok(None) };
            if adds {
                numbers = running_totals(&script.values.table, key, &targets, &numbers)?;
            }
            script.values.table.scatter(key, &targets, &numbers).map(Some)
        });
        match stored {
            // An unbound variable stands for itself, and that atom has no id yet.
            Err(Error::UnknownAtom { .. }) => Ok(None),
            stored => Ok(stored?.map(|()| numbers)),
        }
    }

    fn numbers(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<Buffer<f64>>> {
        let differs_each_time = |part: &Expr| {
            matches!(part.kind(), Kind::Random(_))
                || part.is_assignment()
                || part.atom().is_some_and(is_stream)
        };
        if tree.descendants().any(differs_each_time) {
            return Ok(None);
        }
        let mut is_possible = true;
        let lowered = arithmetic::lower(tree, &mut |part| {
            if is_arithmetic(part) && self.scope.occurs_in(part) {
                return Ok(None);
            }
            let operand = if is_possible { self.operand(script, part)? } else { None };
            is_possible = operand.is_some();
            Ok(Some(operand.unwrap_or_else(|| Operand::per_row(0.0))))
        })?;
        if !is_possible || !self.gives_values {
            return Ok(None);
        }
        let device = script.values.table.device();
        let formula = match self.gathered.is_empty() {
            true => lowered.formula + device.zeros(self.bindings.len)?,
            false => lowered.formula,
        };
        eval_on(device, formula).map(Some)
    }

    fn operand(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<Operand>> {
        if self.scope.occurs_in(tree) {
            self.gives_values = true;
            return Ok(self.values(script, tree)?.map(Operand::per_row));
        }
        let item = script.resolve(tree)?;
        self.gives_values |= !matches!(item, Item::Value(Value::Atom(_)));
        Ok(match (&item, item.numbers().as_deref()) {
            (_, Some(&[number])) => Some(Operand::per_row(number)),
            (Item::Column(column), _) if column.len() == 1 => {
                Some(Operand::per_row(column.get(0)?))
            }
            _ => None,
        })
    }

    /// Each row's number, if the tree is a `ValueOf` that finds one for each.
    fn values(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<Buffer<f64>>> {
        let (true, [atom, key, ..]) = (tree.is_value_of(), tree.children()) else {
            return Ok(None);
        };
        let is_same = |read: &Expr| read.atom().is_some() && read.atom() == tree.atom();
        if let Some((_, numbers)) = self.gathered.iter().find(|(read, _)| is_same(read)) {
            return Ok(Some(numbers.clone()));
        }
        let (Some(key), Some(atoms)) = (self.key(key), self.atoms(script, atom, false)?) else {
            return Ok(None);
        };
        if has_any_of(script.values.table.columns(), &atoms, script.values.holders_under(key))? {
            return Ok(None);
        }
        let default = tree.children().get(2).and_then(|default| default.value()?.numbers());
        match script.values.table.gather::<f64>(key, &atoms) {
            Ok(Gathered { numbers, width: 1, missing: 0, .. }) => {
                self.gathered.push((tree.clone(), numbers.clone()));
                Ok(Some(numbers))
            }
            Ok(Gathered { numbers, present, width: 1, .. })
                if let Some(&[default]) = default.as_deref()
                    && script.has_only_single_numbers(key)? =>
            {
                let on = script.values.table.columns();
                let lacking = on.positions_where(&present, Comparison::Equal, 0)?;
                on.put(&numbers, &lacking, &on.repeat(default, lacking.len())?)?;
                self.gathered.push((tree.clone(), numbers.clone()));
                Ok(Some(numbers))
            }
            Ok(Gathered { present, missing: 1.., .. }) => {
                // Trying that row now reports a missing value before any row is stored.
                let row = present.to_vec()?.iter().position(|&flag| flag == 0).unwrap_or(0);
                let atoms = script.bound_atoms(self.bindings, row..row + 1)?;
                script.resolve(&substituted(tree, self.scope, &atoms, 0)?).map(|_| None)
            }
            // The vectors are longer, or differ in length.
            Ok(_) | Err(Error::Invalid(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn key<'t>(&self, key: &'t Expr) -> Option<&'t Atom> {
        key.atom().filter(|_| !self.scope.occurs_in(key) && !key.is_special())
    }

    /// The atom that a term is in each row. One that is not there is added, or else is `NONE`.
    fn atoms(&self, script: &Evaluator, term: &Expr, adds: bool) -> Result<Option<Buffer<AtomId>>> {
        if let Some(position) = self.scope.position(term) {
            return Ok(self.bindings.columns[position].clone());
        }
        let table = &script.values.table;
        let is_plain = !term.is_executable() && !term.is_special();
        let Some(atom) = term.atom().filter(|_| is_plain) else { return Ok(None) };
        if !self.scope.occurs_in(term) {
            let id = if adds { Some(table.add(atom)?) } else { table.find(atom)? };
            let column = table.device().allocate(self.bindings.len)?;
            return column.fill(id.unwrap_or(AtomId::NONE)).map(|()| Some(column));
        }
        let children = term.children().iter().map(|child| self.atoms(script, child, adds));
        let Some(children) = with_stack(|| children.collect::<Result<Option<Vec<_>>>>())? else {
            return Ok(None);
        };
        let (link, children) = (atom.atom_type(), children.iter().collect::<Vec<_>>());
        if adds { table.add_links(link, &children) } else { table.find_links(link, &children) }
            .map(Some)
    }
}

/// The value that each row leaves its atom with, if the rows add their `steps` in turn.
fn running_totals(
    table: &AtomTable,
    key: &Atom,
    atoms: &Buffer<AtomId>,
    steps: &Buffer<f64>,
) -> Result<Buffer<f64>> {
    let Gathered { numbers, present, .. } = table.gather::<f64>(key, atoms)?;
    let (mut totals, mut rows) = (HashMap::new(), steps.to_vec()?);
    let earlier = numbers.to_vec()?.into_iter().zip(present.to_vec()?);
    for ((atom, (old, is_present)), row) in atoms.to_vec()?.into_iter().zip(earlier).zip(&mut rows)
    {
        let total = totals.entry(atom).or_insert(if is_present == 0 { 0.0 } else { old });
        *total += *row;
        *row = *total;
    }
    table.device().upload(&rows)
}

/// The terms whose values under a key a tree reads.
fn readers_of<'t>(key: &Atom, tree: &'t Expr) -> Vec<&'t Expr> {
    let reader = |part: &'t Expr| match part.children() {
        [atom, read, ..] if part.is_value_of() && read.atom() == Some(key) => Some(atom),
        [atom] if part.truth().is_some() && *key == *TRUTH_KEY => Some(atom),
        _ => None,
    };
    tree.descendants().filter_map(reader).collect()
}
