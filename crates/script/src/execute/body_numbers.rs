//! The arithmetic of a [`Body`], and the values that it reads and sets.

use atomlane_atomese::binding::substitute;
use atomlane_atomese::expr::{Expr, Kind, is_stream};
use atomlane_atomese::read::TRUTH_KEY;
use atomlane_atomese::roles::{Operation, Stored};
use atomlane_core::columns::Comparison;
use atomlane_core::{Atom, AtomId, AtomTable, Buffer, Error, Gathered, Result, Value};
use atomlane_expr::{cast, eval, eval_on, repeat, select, tile};

use super::body::{Body, has_effect, in_bulk};
use super::evaluate::Evaluator;
use super::item::Item;
use super::number_rows::NumberRows;
use super::unpack::{first_of, has_any_of, has_repeats};
use crate::arithmetic::{self, Operand, Rows, is_arithmetic};
use crate::elements::Property;
use crate::lower::executable_types;

impl Body<'_> {
    /// Sets or adds to each row's value, and gives the value that each row leaves.
    pub fn assign(&mut self, script: &mut Evaluator, body: &Expr) -> Result<Option<NumberRows>> {
        let [target, key, value] = body.children() else { return Ok(None) };
        let (Some(key), Some(known)) = (self.key(key), self.atoms(script, target, false)?) else {
            return Ok(None);
        };
        script.refuse_if_listing(body.head())?;
        let readers = readers_of(key, value);
        let adds = matches!(body.operation(), Some(Operation::IncrementValue(_)));
        let is_bulk = match adds {
            true => readers.is_empty() && has_only_numbers(script, key)?,
            false => self.scope.occurs_in(target),
        };
        // An inner rule reads other rows' values, even through a variable of the same name.
        let mut inner = value.descendants().filter(|part| part.role().stored == Stored::Scope);
        if !is_bulk
            || readers.iter().any(|atom| atom.atom() != target.atom())
            || !readers.is_empty() && inner.any(|part| !readers_of(key, part).is_empty())
            || !readers.is_empty() && has_repeats(script.values.table.columns(), &known)?
            || has_any_of(script.values.table.columns(), &known, script.values.holders_under(key))?
        {
            return Ok(None);
        }
        self.gives_values = adds;
        let mut rows = in_bulk!(self.numbers(script, value)?.filter(|_| self.gives_values));
        let table = script.values.table.clone();
        let old = if adds { Some(in_bulk!(gathered(&table, key, &known)?)) } else { None };
        let old = old.filter(|old| old.missing < known.len());
        if old.as_ref().is_some_and(|old| old.width != rows.width) {
            return Ok(None);
        }
        let stored = self.atoms(script, target, true).and_then(|targets| {
            let targets = in_bulk!(targets);
            if adds {
                rows = rows.running_totals(table.columns(), &targets.cast()?)?;
            }
            if let Some(Gathered { numbers, present, width, .. }) = old {
                rows.numbers = eval(
                    select(repeat(cast::<f64, u32>(present), width), numbers, 0.0) + &rows.numbers,
                )?;
            }
            table.scatter(key, &targets, &rows.numbers)?;
            script.values.provisional.assert_column_of_values(&targets, key).map(Some)
        });
        match stored {
            // An unbound variable stands for itself, and that atom has no id yet.
            Err(Error::UnknownAtom { .. }) => Ok(None),
            stored => Ok(stored?.map(|()| rows)),
        }
    }

    pub fn numbers(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<NumberRows>> {
        let differs_each_time = |part: &Expr| {
            matches!(part.kind(), Kind::Random(_))
                || has_effect(part)
                || part.atom().is_some_and(is_stream)
        };
        if tree.descendants().any(differs_each_time) {
            return Ok(None);
        }
        let mut is_possible = true;
        let Operand { formula, len, rows } = arithmetic::lower(tree, &mut |part, _| {
            if is_arithmetic(part) && self.scope.occurs_in(part) {
                return Ok(None);
            }
            let operand = if is_possible { self.operand(script, part)? } else { None };
            is_possible = operand.is_some();
            Ok(Some(operand.unwrap_or_else(|| Operand::per_row(0.0))))
        })?;
        let formula = match rows {
            _ if !is_possible => return Ok(None),
            Rows::One => repeat(formula, self.bindings.len),
            Rows::Each => formula,
            Rows::Unequal => return Ok(None),
        };
        let numbers = eval_on(script.values.table.device(), formula)?;
        Ok(Some(NumberRows { numbers, width: len.unwrap_or(1) }))
    }

    fn operand(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<Operand>> {
        let table = script.values.table.clone();
        if let Some(position) = self.scope.position(tree) {
            let ids = in_bulk!(&self.bindings.columns[position]);
            let names = table.transaction(|change| change.number_names(true))?;
            let (found, numbers) = names.read(table.columns(), &ids.cast()?)?;
            let are_all =
                !names.has_vectors() && table.columns().nonzero_unless_all(&found)?.is_none();
            return Ok(are_all.then(|| Operand::rows(numbers, 1)));
        }
        if self.scope.occurs_in(tree) {
            self.gives_values = true;
            let rows = match Property::read_by(tree) {
                Some((property, operand)) => {
                    self.property(script, &property, operand)?.map(NumberRows::single)
                }
                None => self.gather(script, tree)?,
            };
            return Ok(rows.map(|rows| Operand::rows(rows.numbers, rows.width)));
        }
        let item = script.resolve(tree)?;
        self.gives_values |= !matches!(item, Item::Value(Value::Atom(_)));
        let vector = match (item.numbers().as_deref(), item) {
            (Some(&[number]), _) => return Ok(Some(Operand::per_row(number))),
            (Some(numbers @ [_, ..]), _) => table.device().upload(numbers)?,
            (_, Item::Column(column)) if column.len() == 1 => {
                return Ok(Some(Operand::per_row(column.get(0)?)));
            }
            (_, Item::Column(column)) if !column.is_empty() => column,
            _ => return Ok(None),
        };
        Ok(Some(Operand::rows(tile(&vector, self.bindings.len), vector.len())))
    }

    /// Each row's size, element or part of a truth value, if each has one.
    fn property(
        &mut self,
        script: &mut Evaluator,
        property: &Property,
        operand: &Expr,
    ) -> Result<Option<Buffer<f64>>> {
        let (atom, key, otherwise) = match (property, operand.children()) {
            (Property::Size, _) if self.scope.position(operand).is_some() => {
                (operand, None, Some(1.0))
            }
            (Property::Truth(part), _) => (operand, Some(&*TRUTH_KEY), part.of(None)),
            (_, [atom, key]) if operand.is_value_of() => {
                (atom, Some(in_bulk!(self.key(key))), None)
            }
            _ => return Ok(None),
        };
        let (table, atoms) =
            (script.values.table.clone(), in_bulk!(self.atoms(script, atom, false)?));
        let all = match (key, self.scope.position(atom)) {
            _ if first_of(&table, &atoms, &executable_types())?.is_some() => return Ok(None),
            (Some(key), _) if script.values.holders_under(key).is_empty() => {
                in_bulk!(script.property_on_device(property, key)?)
            }
            (None, Some(position)) => script.atom_sizes(&self.scope.variables()[position])?,
            _ => return Ok(None),
        };
        let (found, numbers) = all.read(table.columns(), &atoms.cast()?)?;
        match otherwise {
            Some(otherwise) => eval(select(cast::<f64, u32>(found), numbers, otherwise)).map(Some),
            None => Ok(table.columns().nonzero_unless_all(&found)?.is_none().then_some(numbers)),
        }
    }

    /// Each row's numbers, if the tree is a `ValueOf` that finds equally many for each.
    fn gather(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<NumberRows>> {
        let (true, [atom, key, ..]) = (tree.is_value_of(), tree.children()) else {
            return Ok(None);
        };
        let is_same = |read: &Expr| read.atom().is_some() && read.atom() == tree.atom();
        if let Some((_, rows)) = self.gathered.iter().find(|(read, _)| is_same(read)) {
            return Ok(Some(rows.clone()));
        }
        let (key, atoms) = (in_bulk!(self.key(key)), in_bulk!(self.atoms(script, atom, false)?));
        let table = script.values.table.clone();
        let on = table.columns();
        if has_any_of(on, &atoms, script.values.holders_under(key))? {
            return Ok(None);
        }
        let Gathered { mut numbers, present, mut width, missing } =
            in_bulk!(gathered(&table, key, &atoms)?);
        if missing > 0 {
            let lacking = on.positions_where(&present, Comparison::Equal, 0)?;
            let default = tree.children().get(2).and_then(|default| default.value()?.numbers());
            let fits =
                |own: &Vec<f64>| own.len() == width || missing == atoms.len() && !own.is_empty();
            let (Some(default), true) = (default.filter(fits), has_only_numbers(script, key)?)
            else {
                // Trying that row now reports a missing value before any row is stored.
                let first = self.bindings.keep(on, &lacking.slice(..1)?)?;
                let row = first.on_host(&table, self.scope, std::slice::from_ref(tree))?.next();
                return script.resolve(&substitute(tree, &row.unwrap_or_default())?).map(|_| None);
            };
            let defaults = eval(tile(table.device().upload(&default)?, missing))?;
            match missing == atoms.len() {
                true => (numbers, width) = (defaults, default.len()),
                false => on.put(&numbers, &lacking, &defaults)?,
            }
        }
        Ok(Some(self.gathered.push_mut((tree.clone(), NumberRows { numbers, width })).1.clone()))
    }

    fn key<'t>(&self, key: &'t Expr) -> Option<&'t Atom> {
        key.atom().filter(|_| !self.scope.occurs_in(key) && !key.is_special())
    }
}

/// Some atoms' vectors, unless they are empty or differ in length.
fn gathered(
    table: &AtomTable,
    key: &Atom,
    atoms: &Buffer<AtomId>,
) -> Result<Option<Gathered<f64>>> {
    match table.gather(key, atoms) {
        Ok(Gathered { width: 0, .. }) | Err(Error::Invalid(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether an atom that has no numbers under a key has no value there at all.
fn has_only_numbers(script: &Evaluator, key: &Atom) -> Result<bool> {
    script.values.table.transaction(|change| {
        Ok(!change.kinds_under(key).others || !change.has_other_value(key, |_| true)?)
    })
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
