//! A rewrite or a `Rule`'s body for all rows at once, on the device.
//!
//! That is possible where the values under a key are equally long, and no row reads what another writes.
//! Anything else gives `None` before it has set any value, and is then evaluated row by row.

use atomlane_atomese::expr::{Expr, with_stack};
use atomlane_atomese::roles::{
    Comparison, Condition, Executed, Gives, Matched, Operation, Role, Stored,
};
use atomlane_core::arithmetic::Binary;
use atomlane_core::columns::{self, Column, NONE};
use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Batch, Buffer, Result, Value};
use atomlane_expr::flags;

use super::building::type_named;
use super::evaluate::Evaluator;
use super::number_rows::NumberRows;
use super::unpack::{Unpacked, first_of};
use crate::arithmetic;
use crate::functions::cases;
use crate::lower::{Scope, executable_types};

/// A result for each row.
pub(super) enum Cells {
    Atoms(Buffer<AtomId>),
    Numbers(NumberRows),
    Void,
    Host(Vec<Value>),
}

pub(super) struct Body<'a> {
    pub scope: &'a Scope,
    pub bindings: &'a Unpacked,
    /// Each value that has been gathered, with its `ValueOf`.
    pub gathered: Vec<(Expr, NumberRows)>,
    /// Without a value among its operands, each row is a `NumberNode`.
    pub gives_values: bool,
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
pub(super) use in_bulk;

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
        if self.scope.parts_with_values(tree).next().is_some() {
            return Ok(None);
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
            _ if gives_numbers(tree) => match in_bulk!(self.numbers(script, tree)?) {
                numbers if self.gives_values => Cells::Numbers(numbers),
                NumberRows { numbers, width: 1 } => Cells::Atoms(number_nodes(&table, &numbers)?),
                _ => return Ok(None),
            },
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
            (Cells::Numbers(a), Cells::Numbers(b)) if a.width == b.width => {
                let both = NumberRows { numbers: on.concat([&a.numbers, &b.numbers])?, ..a };
                Some(Cells::Numbers(both.gather(&on, &order)?))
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
        let are_single = a.width == 1 && b.width == 1;
        are_single
            .then(|| flags(arithmetic::Formula::from(a.numbers).zip(function, b.numbers)))
            .transpose()
    }

    /// The results of a body, if each is a `FloatValue`.
    pub fn values(mut self, script: &mut Evaluator, body: &Expr) -> Result<Option<NumberRows>> {
        script.values.store_made()?;
        match body.operation() {
            _ if self.scope.has_glob_in(body) => Ok(None),
            Some(Operation::SetValue(Gives::Value) | Operation::IncrementValue(Gives::Value)) => {
                self.assign(script, body)
            }
            _ if gives_numbers(body) => {
                Ok(self.numbers(script, body)?.filter(|_| self.gives_values))
            }
            _ => Ok(None),
        }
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
pub(super) fn has_effect(link: &Expr) -> bool {
    use Operation::{Call, Defined, Delete, Put, Trigger};
    link.is_assignment()
        || matches!(link.operation(), Some(Call | Defined | Delete { .. } | Put | Trigger))
}

fn gives_numbers(tree: &Expr) -> bool {
    use Operation::{Arithmetic, ElementOf, LiteralValueOf, SizeOf, TruthOf, ValueOf};
    matches!(
        tree.operation(),
        Some(Arithmetic | ValueOf | LiteralValueOf | SizeOf | ElementOf | TruthOf(_))
    )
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
