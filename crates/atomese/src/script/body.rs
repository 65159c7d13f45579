//! A rewrite or a `Rule`'s body for all rows at once, on the device.
//!
//! That is possible where each value is one number, and no row reads what another writes. Anything
//! else gives `None` before it has set any value, and is then evaluated row by row.

use atomlane_core::arithmetic::Binary;
use atomlane_core::columns::{self, Column, NONE};
use atomlane_core::{
    Atom, AtomId, AtomTable, AtomType, Batch, Buffer, Error, Gathered, Result, Value,
};
use atomlane_expr::{eval_on, flags};
use hashbrown::HashMap;

use super::building::type_named;
use super::evaluate::Evaluator;
use super::item::Item;
use super::unpack::{Unpacked, first_of, has_any_of, has_repeats};
use crate::arithmetic::{self, Operand, is_arithmetic};
use crate::binding::substitute;
use crate::expr::{Expr, Kind, is_stream, with_stack};
use crate::functions::cases;
use crate::query::{Context, Scope, executable_types};
use crate::read::TRUTH_KEY;
use crate::roles::{Comparison, Condition, Executed, Gives, Matched, Operation, Role, Stored};

/// A result for each row.
pub(super) enum Cells {
    Atoms(Buffer<AtomId>),
    /// Each is a `FloatValue` of one number.
    Numbers(Buffer<f64>),
    Void,
    Host(Vec<Value>),
}

pub(super) struct Body<'a> {
    scope: &'a Scope,
    bindings: &'a Unpacked,
    /// Each value that has been gathered, with its `ValueOf`.
    gathered: Vec<(Expr, Buffer<f64>)>,
    /// Without a value among its operands, each row is a `NumberNode`.
    gives_values: bool,
}

/// Gives up on what must be done row by row.
macro_rules! in_bulk {
    ($possible:expr) => {
        match $possible {
            Some(possible) => possible,
            None => return Ok(None),
        }
    };
}

impl<'a> Body<'a> {
    pub fn new(scope: &'a Scope, bindings: &'a Unpacked) -> Self {
        Self { scope, bindings, gathered: Vec::new(), gives_values: false }
    }

    /// The results of a rewrite, whose atoms it stores.
    pub fn cells(mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<Cells>> {
        script.values.store_made()?;
        let on = script.values.table.columns().clone();
        if self.bindings.len == 0 {
            return Ok(Some(Cells::Atoms(on.device().allocate(0)?)));
        }
        // An unbound variable stands for itself, and a glob for several atoms.
        for at in self.scope.positions_in(tree) {
            if on.largest(&in_bulk!(&self.bindings.columns[at]).cast()?)? == NONE
                || self.scope.variables()[at].is_glob()
            {
                return Ok(None);
            }
        }
        let table = script.values.table.clone();
        Ok(Some(match (tree.operation(), tree.children()) {
            (None, _) => {
                let atoms = in_bulk!(self.atoms(script, tree, true)?);
                let is_variable = self.scope.position(tree).is_some();
                if is_variable && first_of(&table, &atoms, &executable_types())?.is_some() {
                    return Ok(None);
                }
                Cells::Atoms(atoms)
            }
            (Some(Operation::Delete { is_recursive }), targets) => {
                let mut ids = Vec::new();
                for target in targets {
                    ids.extend(in_bulk!(self.atoms(script, target, false)?).to_vec()?);
                }
                script.values.delete(ids, is_recursive).map(|()| Cells::Void)?
            }
            (Some(Operation::LinkSignature), [wanted, operands @ ..]) => {
                let link = in_bulk!(AtomType::meant_by(in_bulk!(type_named(wanted)))?);
                return self.links(script, link, operands);
            }
            (Some(Operation::Cond), _) => {
                let (cases, otherwise) = cases(tree);
                return self.cond(script, &cases, in_bulk!(otherwise));
            }
            (
                Some(Operation::SetValue(Gives::Atom) | Operation::IncrementValue(Gives::Atom)),
                [target, ..],
            ) => {
                in_bulk!(self.assign(script, tree)?);
                Cells::Atoms(self.atoms(script, target, false)?.expect("its values were just set"))
            }
            _ if tree.is_assignment() => Cells::Numbers(in_bulk!(self.assign(script, tree)?)),
            (Some(Operation::Arithmetic | Operation::ValueOf), _) => {
                match in_bulk!(self.numbers(script, tree)?) {
                    numbers if self.gives_values => Cells::Numbers(numbers),
                    numbers => Cells::Atoms(number_nodes(&table, &numbers)?),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn links(
        &self,
        script: &mut Evaluator,
        link: AtomType,
        operands: &[Expr],
    ) -> Result<Option<Cells>> {
        let is_plain = link.is_link() && Role::of(link).stored == Stored::Data;
        if !is_plain || operands.is_empty() || operands.iter().any(has_effects) {
            return Ok(None);
        }
        let mut children = Vec::new();
        for operand in operands {
            match with_stack(|| Self::new(self.scope, self.bindings).cells(script, operand))? {
                Some(Cells::Atoms(ids)) => children.push(ids),
                _ => return Ok(None),
            }
        }
        script.values.table.add_links(link, &Vec::from_iter(&children)).map(Cells::Atoms).map(Some)
    }

    /// Each branch is given the rows that take it.
    fn cond(
        &self,
        script: &mut Evaluator,
        cases: &[(&Expr, &Expr)],
        otherwise: &Expr,
    ) -> Result<Option<Cells>> {
        let branch =
            |bindings: &Unpacked, script: &mut Evaluator, tree: &Expr| match tree.role().executed {
                Executed::Statement | Executed::Connective => Ok(None),
                _ if has_effects(tree) => Ok(None),
                _ => with_stack(|| Body::new(self.scope, bindings).cells(script, tree)),
            };
        let Some(((test, then), rest)) = cases.split_first() else {
            return branch(self.bindings, script, otherwise);
        };
        let (on, flags) =
            (script.values.table.columns().clone(), in_bulk!(self.truths(script, test)?));
        let (passed, failed) =
            (on.nonzero(&flags)?, on.positions_where(&flags, columns::Comparison::Equal, 0)?);
        let first = in_bulk!(branch(&self.bindings.keep(&on, &passed)?, script, then)?);
        if failed.is_empty() {
            return Ok(Some(first));
        }
        let others = self.bindings.keep(&on, &failed)?;
        let second =
            in_bulk!(with_stack(|| Body::new(self.scope, &others).cond(script, rest, otherwise))?);
        let order = on.argsort(&on.concat([&passed, &failed])?)?;
        Ok(match (first, second) {
            (_, second) if passed.is_empty() => Some(second),
            (Cells::Atoms(a), Cells::Atoms(b)) => {
                Some(Cells::Atoms(on.gather(&on.concat([&a, &b])?, &order)?))
            }
            (Cells::Numbers(a), Cells::Numbers(b)) => {
                Some(Cells::Numbers(on.gather(&on.concat([&a, &b])?, &order)?))
            }
            _ => None,
        })
    }

    /// Flags the rows for which a comparison holds.
    fn truths(&self, script: &mut Evaluator, test: &Expr) -> Result<Option<Column>> {
        let (table, mut body) = (script.values.table.clone(), Self::new(self.scope, self.bindings));
        let (how, a, b) = match (test.role().matched, test.children()) {
            (Matched::Condition(Condition::Not), [only]) if test.head() == "NotLink" => {
                let flags = in_bulk!(with_stack(|| self.truths(script, only))?);
                return table.columns().compare(&flags, columns::Comparison::Equal, 0).map(Some);
            }
            (Matched::Condition(Condition::Comparison(how)), [a, b]) => (how, a, b),
            _ => return Ok(None),
        };
        let is_name = |tree: &Expr| {
            let is_plain = |own: AtomType| !own.is_link() && own != AtomType::NUMBER;
            tree.atom_type().is_some_and(is_plain)
                && !tree.is_executable()
                && !self.scope.occurs_in(tree)
        };
        let (function, a, b) = match how {
            Comparison::Equal | Comparison::Identical if is_name(a) || is_name(b) => {
                let (a, b) = (
                    in_bulk!(self.atoms(script, a, false)?),
                    in_bulk!(self.atoms(script, b, false)?),
                );
                let on = table.columns();
                for ids in [&a, &b] {
                    if first_of(&table, ids, &executable_types())?.is_some() {
                        return Ok(None);
                    }
                }
                let same = on.compare(&a.cast()?, columns::Comparison::Equal, &b.cast()?)?;
                // Two atoms that are not stored have one id, and only then does the host know better.
                return Ok((on.largest(&a.cast()?)? != NONE || on.largest(&b.cast()?)? != NONE)
                    .then_some(same));
            }
            Comparison::Equal => (Binary::Equal, a, b),
            Comparison::Greater => (Binary::Greater, a, b),
            Comparison::Less => (Binary::Greater, b, a),
            _ => return Ok(None),
        };
        let (a, b) = (in_bulk!(body.numbers(script, a)?), in_bulk!(body.numbers(script, b)?));
        flags(arithmetic::Formula::from(a).zip(function, b)).map(Some)
    }

    /// The results of a body, if each is a `FloatValue`.
    pub fn values(mut self, script: &mut Evaluator, body: &Expr) -> Result<Option<Buffer<f64>>> {
        script.values.store_made()?;
        match body.operation() {
            _ if self.scope.has_glob_in(body) => Ok(None),
            Some(Operation::SetValue(Gives::Value) | Operation::IncrementValue(Gives::Value)) => {
                self.assign(script, body)
            }
            Some(Operation::Arithmetic | Operation::ValueOf | Operation::LiteralValueOf) => {
                Ok(self.numbers(script, body)?.filter(|_| self.gives_values))
            }
            _ => Ok(None),
        }
    }

    fn assign(&mut self, script: &mut Evaluator, body: &Expr) -> Result<Option<Buffer<f64>>> {
        let [target, key, value] = body.children() else { return Ok(None) };
        let (Some(key), Some(known)) = (self.key(key), self.atoms(script, target, false)?) else {
            return Ok(None);
        };
        script.refuse_if_listing(body.head())?;
        let readers = readers_of(key, value);
        let adds = matches!(body.operation(), Some(Operation::IncrementValue(_)));
        let is_bulk = match adds {
            true => readers.is_empty() && script.has_only_single_numbers(key)?,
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
        let mut numbers = in_bulk!(self.numbers(script, value)?.filter(|_| self.gives_values));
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
                || has_effect(part)
                || part.atom().is_some_and(is_stream)
        };
        if tree.descendants().any(differs_each_time) {
            return Ok(None);
        }
        let mut is_possible = true;
        let lowered = arithmetic::lower(tree, &mut |part, _| {
            if is_arithmetic(part) && self.scope.occurs_in(part) {
                return Ok(None);
            }
            let operand = if is_possible { self.operand(script, part)? } else { None };
            is_possible = operand.is_some();
            Ok(Some(operand.unwrap_or_else(|| Operand::per_row(0.0))))
        })?;
        if !is_possible {
            return Ok(None);
        }
        let device = script.values.table.device();
        let numbers = eval_on(device, lowered.formula)?;
        match self.scope.occurs_in(tree) {
            true => Ok(Some(numbers)),
            false => {
                script.values.table.columns().repeat(numbers.get(0)?, self.bindings.len).map(Some)
            }
        }
    }

    fn operand(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<Operand>> {
        if let Some(position) = self.scope.position(tree) {
            let (table, ids) = (&script.values.table, in_bulk!(&self.bindings.columns[position]));
            let names = table.transaction(|change| change.number_names(true))?;
            let (found, numbers) = names.read(table.columns(), &ids.cast()?)?;
            let are_all =
                !names.has_vectors() && table.columns().nonzero_unless_all(&found)?.is_none();
            return Ok(are_all.then(|| Operand::per_row(numbers)));
        }
        if self.scope.occurs_in(tree) {
            self.gives_values = true;
            return Ok(self.gather(script, tree)?.map(Operand::per_row));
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
    fn gather(&mut self, script: &mut Evaluator, tree: &Expr) -> Result<Option<Buffer<f64>>> {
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
                let lacking = on.positions_where(&present, columns::Comparison::Equal, 0)?;
                on.put(&numbers, &lacking, &on.repeat(default, lacking.len())?)?;
                self.gathered.push((tree.clone(), numbers.clone()));
                Ok(Some(numbers))
            }
            Ok(Gathered { present, missing: 1.., .. }) => {
                // Trying that row now reports a missing value before any row is stored.
                let on = script.values.table.columns();
                let lacking = on.positions_where(&present, columns::Comparison::Equal, 0)?;
                let first = self.bindings.keep(on, &lacking.slice(..1)?)?;
                let row = first
                    .on_host(&script.values.table, self.scope, std::slice::from_ref(tree))?
                    .next();
                script.resolve(&substitute(tree, &row.unwrap_or_default())?).map(|_| None)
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
    pub fn atoms(
        &self,
        script: &Evaluator,
        term: &Expr,
        adds: bool,
    ) -> Result<Option<Buffer<AtomId>>> {
        if let Some(position) = self.scope.position(term) {
            let is_glob = self.scope.variables()[position].is_glob();
            return Ok(self.bindings.columns[position].clone().filter(|_| !is_glob));
        }
        let table = &script.values.table;
        let is_marked =
            |part: &Expr| part.role().matched == Matched::Quotation || part.has_pending_values();
        let is_plain =
            !term.is_executable() && !term.is_special() && !term.descendants().any(is_marked);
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

/// Whether executing a link may change something, or give another result next time.
fn has_effect(link: &Expr) -> bool {
    use Operation::{Call, Defined, Delete, Put, Trigger};
    link.is_assignment()
        || matches!(link.operation(), Some(Call | Defined | Delete { .. } | Put | Trigger))
}

fn has_effects(tree: &Expr) -> bool {
    tree.is_executable() && tree.descendants().any(has_effect)
}

/// Stores the `NumberNode` of each number. Names are text, so the host spells each distinct one.
fn number_nodes(table: &AtomTable, numbers: &Buffer<f64>) -> Result<Buffer<AtomId>> {
    let (on, mut batch) = (table.columns(), Batch::new());
    let words = numbers.cast::<u64>()?;
    let distinct = on.unique(&words)?;
    let node = |bits: u64| batch.atom(&Atom::from_numbers(&[f64::from_bits(bits)])?);
    let nodes = distinct.to_vec()?.into_iter().map(node).collect::<Result<Vec<_>>>()?;
    let added = table.add_batch(&batch)?;
    let ids = table
        .device()
        .upload(&Vec::from_iter(nodes.into_iter().filter_map(|own| added.get(own))))?;
    on.gather(&ids, &on.search(&distinct, &words)?)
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
