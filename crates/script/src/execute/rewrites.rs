//! What a `Query` does with its rows: a rule if it can, else a column at a time, else a row at a time.

use atomlane_atomese::answer::row_of;
use atomlane_atomese::binding::{Binding, instantiate, substitute};
use atomlane_atomese::expr::Expr;
use atomlane_atomese::read::cannot_store;
use atomlane_atomese::roles::Operation;
use atomlane_atomese::{Answer, Atomese, Chunk};
use atomlane_core::columns::Column;
use atomlane_core::{AtomId, Buffer, Result, Value};
use atomlane_expr::eval;
use hashbrown::HashSet;

use super::body::{Body, Cells};
use super::evaluate::Evaluator;
use super::item::Item;
use super::number_rows::NumberRows;
use super::unpack::{Unpacked, first_of, meets};
use crate::arithmetic::check_size;
use crate::lower::{Guard, Lowered, Rewrites, Scope, is_built};

/// Whether one row's rewrites could see what another's do, so that each row must be done whole.
fn depend_on_order(rewrites: &[Expr]) -> bool {
    use Operation::{Arithmetic, Comparison, Cond, Delete, LinkSignature, Unexecuted, ValueOf};
    let is_opaque = |part: &Expr| match part.operation() {
        Some(Delete { is_recursive }) => is_recursive,
        None | Some(Arithmetic | Comparison(_) | Cond | LinkSignature | Unexecuted | ValueOf) => {
            false
        }
        Some(_) => true,
    };
    rewrites.len() > 1
        && rewrites.iter().filter(|own| !is_built(own)).flat_map(Expr::descendants).any(is_opaque)
}

impl Evaluator<'_> {
    /// The distinct results. Each match has its effects, even if its result is a repeat.
    pub fn rewrite(&mut self, lowered: Lowered) -> Result<Item> {
        let is_fact = Vec::from_iter(
            lowered.rewrites.written.iter().map(|own| lowered.scope.position(own).is_none()),
        );
        let results = self.results_of(lowered)?;
        // A rewrite that is only a variable shows an atom, and does not write it.
        if let Item::Answer(answer) = &results
            && !self.values.provisional.is_empty()
            && *answer.table() == self.values.table
        {
            let columns = answer.rows()?.columns.into_iter().zip(is_fact);
            let written = Vec::from_iter(columns.filter_map(|(ids, is)| is.then_some(ids)));
            self.values.provisional.assert_all(&written)?;
        }
        Ok(results)
    }

    fn results_of(&mut self, lowered: Lowered) -> Result<Item> {
        let (table, Lowered { scope, rewrites, .. }) = (self.values.table.clone(), &lowered);
        if let (Ok(rule), []) = (&lowered.rule, &lowered.residue[..])
            && self.is_sure_to_pass(&lowered)?
        {
            let answer = Answer::of_rule(&table, rule.clone())?;
            if !self.gives_executable(&lowered, &answer)? {
                return Ok(Item::Answer(answer));
            }
        }
        let bindings = Unpacked::of_rows(&self.answer(&lowered, usize::MAX)?)?;
        let rewrites = self.fitting(rewrites, &bindings)?;
        rewrites.iter().try_for_each(check_size)?;
        let cells =
            if depend_on_order(rewrites) || self.deletes_a_binding(rewrites, scope, &bindings)? {
                self.row_by_row(rewrites, scope, &bindings)?
            } else {
                let mut cells = Vec::new();
                for rewrite in rewrites {
                    let own = match Body::new(scope, &bindings).cells(self, rewrite)? {
                        Some(own) => own,
                        None => self
                            .row_by_row(std::slice::from_ref(rewrite), scope, &bindings)?
                            .remove(0),
                    };
                    // A later rewrite may remove its atoms.
                    let is_mortal = rewrites.iter().flat_map(Expr::descendants).any(is_delete);
                    cells.push(if is_mortal {
                        Cells::Host(self.on_host(own, bindings.len)?)
                    } else {
                        own
                    });
                }
                cells
            };
        self.values.store_made()?;
        self.distinct_results(lowered, cells, bindings.len)
    }

    /// Whether the guards need no look at the rows before a rule stores its rewrites.
    fn is_sure_to_pass(&mut self, lowered: &Lowered) -> Result<bool> {
        if lowered.rewrites.guards.is_empty() || stores_nothing(lowered) {
            return Ok(true);
        }
        let (table, guards) = (self.values.table.clone(), &lowered.rewrites.guards);
        let types = Vec::from_iter(guards.iter().flat_map(|guard| guard.types.iter().copied()));
        if table.transaction(|change| change.atoms_of_types(&types, 0))?.is_empty() {
            return Ok(true);
        }
        let guarded = guards.iter().map(|guard| &lowered.scope.variables()[guard.position]);
        for rows in lowered.query.run(&table)?.select(guarded)?.chunks() {
            for (guard, ids) in guards.iter().zip(rows?.columns()) {
                if first_of(&table, ids, &guard.types)?.is_some() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Rewrites that are only variables can be checked afterwards, which saves a join.
    fn gives_executable(&mut self, lowered: &Lowered, answer: &Answer) -> Result<bool> {
        if !stores_nothing(lowered) {
            return Ok(false);
        }
        for (rewrite, ids) in lowered.rewrites.written.iter().zip(&answer.rows()?.columns) {
            let is_own = |guard: &&Guard| Some(guard.position) == lowered.scope.position(rewrite);
            if let Some(guard) = lowered.rewrites.guards.iter().find(is_own)
                && first_of(&self.values.table, ids, &guard.types)?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The inlined rewrites, if they give the same for these rows.
    pub fn fitting<'r>(&self, rewrites: &'r Rewrites, bindings: &Unpacked) -> Result<&'r [Expr]> {
        for Guard { position, types } in &rewrites.guards {
            if let Some(ids) = &bindings.columns[*position]
                && first_of(&self.values.table, ids, types)?.is_some()
            {
                return Ok(&rewrites.written);
            }
        }
        Ok(&rewrites.inlined)
    }

    /// Whether a `Delete` could remove an atom that another rewrite still needs.
    fn deletes_a_binding(
        &mut self,
        rewrites: &[Expr],
        scope: &Scope,
        bindings: &Unpacked,
    ) -> Result<bool> {
        let on = self.values.table.columns().clone();
        for (at, rewrite) in rewrites.iter().enumerate() {
            let later =
                Vec::from_iter(rewrites[at + 1..].iter().flat_map(|own| scope.positions_in(own)));
            let targets =
                rewrite.descendants().filter(|own| is_delete(own)).flat_map(Expr::children);
            for target in targets.filter(|_| !later.is_empty()) {
                let Some(doomed) = Body::new(scope, bindings).atoms(self, target, false)? else {
                    return Ok(true);
                };
                let doomed = on.unique(&doomed.cast::<u32>()?)?;
                for ids in later.iter().filter_map(|&position| bindings.columns[position].as_ref())
                {
                    if meets(&on, ids, &doomed)? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    /// A column on the host for each rewrite.
    fn row_by_row(
        &mut self,
        rewrites: &[Expr],
        scope: &Scope,
        bindings: &Unpacked,
    ) -> Result<Vec<Cells>> {
        let mut columns = vec![Vec::new(); rewrites.len()];
        for row in bindings.on_host(&self.values.table, scope, rewrites)? {
            for (rewrite, cells) in rewrites.iter().zip(&mut columns) {
                cells.push(self.rewritten(rewrite, &row)?);
            }
        }
        Ok(columns.into_iter().map(Cells::Host).collect())
    }

    fn rewritten(&mut self, rewrite: &Expr, row: &[Binding]) -> Result<Value> {
        atomlane_query::check_interrupt()?;
        let made = match rewrite.children() {
            [only] if rewrite.head() == "DontExecLink" => instantiate(only, row)?,
            _ if is_built(rewrite) => instantiate(rewrite, row)?,
            _ => substitute(rewrite, row)?,
        };
        if !made.is_executable() || rewrite.operation() == Some(Operation::Unexecuted) {
            self.store(&made)?;
            return made.value().ok_or_else(|| cannot_store(&made));
        }
        let result = self.execute(&made).and_then(|item| self.host_value(item))?;
        if let Value::Atom(atom) = &result {
            self.store(&Expr::from_atom(atom))?;
        }
        Ok(result)
    }

    fn on_host(&mut self, cells: Cells, len: usize) -> Result<Vec<Value>> {
        Ok(match cells {
            Cells::Atoms(ids) => {
                self.values.table.get_many(&ids.to_vec()?)?.into_iter().map(Value::Atom).collect()
            }
            Cells::Numbers(rows) => rows.to_values()?,
            Cells::Void => vec![Value::Void; len],
            Cells::Host(values) => values,
        })
    }

    fn distinct_results(
        &mut self,
        lowered: Lowered,
        cells: Vec<Cells>,
        len: usize,
    ) -> Result<Item> {
        let (table, width) = (self.values.table.clone(), cells.len());
        let ids =
            |cells: &Cells| if let Cells::Atoms(ids) = cells { ids.cast().ok() } else { None };
        if let Some(columns) = cells.iter().map(ids).collect::<Option<Vec<Column>>>() {
            let columns = table.columns().distinct_rows(columns)?;
            let columns = columns
                .iter()
                .map(|column| column.cast())
                .collect::<Result<Vec<Buffer<AtomId>>>>()?;
            let rows = Chunk { len: columns[0].len(), columns, counts: None };
            return Ok(Item::Answer(Answer::of_rewrites(&table, lowered.query, rows)));
        }
        if let [Cells::Numbers(NumberRows { numbers, width: 1 })] = &cells[..] {
            return table
                .columns()
                .unique(&eval(numbers + 0.0)?)
                .map(NumberRows::single)
                .map(Item::NumberRows);
        }
        let columns = cells.into_iter().map(|own| Ok(self.on_host(own, len)?.into_iter()));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for _ in 0..len {
            let row = Vec::from_iter(columns.iter_mut().filter_map(Iterator::next));
            let key = |cell: &Value| match cell {
                Value::Atom(atom) => Ok(atom.clone()),
                other => Err(Atomese(other).to_string()),
            };
            if seen.insert(Vec::from_iter(row.iter().map(key))) {
                rows.push(row);
            }
        }
        let atom =
            |cell: &Value| if let Value::Atom(atom) = cell { Some(atom.clone()) } else { None };
        match rows.iter().flatten().map(atom).collect() {
            Some(atoms) => {
                Answer::of_atoms(&table, lowered.query, width, &self.values.respelt(atoms)?)
                    .map(Item::Answer)
            }
            None => Ok(Item::Rows(rows.into_iter().map(row_of).map(Item::Value).collect())),
        }
    }
}

fn is_delete(tree: &Expr) -> bool {
    matches!(tree.operation(), Some(Operation::Delete { .. }))
}

fn stores_nothing(Lowered { scope, rewrites, .. }: &Lowered) -> bool {
    rewrites.written.iter().all(|own| scope.position(own).is_some() && !scope.has_glob_in(own))
}
