//! Matching a `Rule`'s pattern against a query's rows, on the device and in the rows' order.

use std::sync::Arc;

use atomlane_core::table_backend::{Column, ColumnOps, Comparison, Lists, NONE, Operand, Record};
use atomlane_core::{AtomId, AtomTable, AtomType, Buffer, Result};
use atomlane_query::{Pattern, Query, Term, Variable};

use crate::Answer;
use crate::expr::Expr;
use crate::query::{Scope, matched_term};

/// The rows that matched, as a column for each variable of a scope that the pattern has.
pub(super) struct Bindings {
    pub len: usize,
    pub columns: Vec<Option<Buffer<AtomId>>>,
    /// The query's variable behind each column, which stands for itself where it is unbound.
    pub sources: Vec<String>,
}

/// A table, and the operations on its columns of ids.
pub(super) struct Ids {
    table: AtomTable,
    ops: Arc<dyn ColumnOps>,
}

impl Ids {
    pub fn of(table: &AtomTable) -> Result<Self> {
        Ok(Self {
            table: table.clone(),
            // SAFETY: a script's columns are its own, and it has one thread.
            ops: table.transaction(|change| Ok(unsafe { change.inspect().ops() }))?,
        })
    }

    fn pick(&self, values: &Column, positions: &Column) -> Result<Column> {
        self.ops.gather(values, 1, positions)
    }

    fn seek(&self, sorted: &Column, wanted: &Column) -> Result<Column> {
        self.ops.seek(Lists::Shared { values: sorted, start: 0, end: sorted.len() as u32 }, wanted)
    }

    fn is_found(&self, positions: &Column) -> Result<Column> {
        self.ops.compare(positions, Comparison::Different, Operand::Constant(NONE))
    }

    pub fn has_repeats(&self, ids: &Buffer<AtomId>) -> Result<bool> {
        let sorted = self.ops.sort(&ids.cast()?, None)?.keys;
        Ok(self.ops.select(&self.ops.changes(&sorted, None)?)?.len() < ids.len())
    }

    pub fn has_any_of(&self, ids: &Buffer<AtomId>, mut atoms: Vec<u32>) -> Result<bool> {
        if atoms.is_empty() {
            return Ok(false);
        }
        atoms.sort_unstable();
        let positions = self.seek(&self.table.device().upload(&atoms)?, &ids.cast()?)?;
        Ok(!self.ops.select(&self.is_found(&positions)?)?.is_empty())
    }

    /// The type of the first atom that has one of some types.
    pub fn first_of(&self, ids: &Buffer<AtomId>, types: &[AtomType]) -> Result<Option<AtomType>> {
        let mut types = types.to_vec();
        types.sort_by_key(|&wanted| Record::head_for(wanted));
        let wanted = Vec::from_iter(types.iter().copied().map(Record::head_for));
        let heads = self.table.transaction(|change| change.inspect().heads(&ids.cast()?))?;
        let places = self.seek(&self.table.device().upload(&wanted)?, &heads)?;
        let found = self.ops.select(&self.is_found(&places)?)?;
        if found.is_empty() {
            return Ok(None);
        }
        Ok(Some(types[places.get(found.get(0)? as usize)? as usize]))
    }

    /// Matches each column of an answer with the pattern in the same place.
    pub fn unpack(&self, scope: &Scope, patterns: &[Expr], answer: &Answer) -> Result<Bindings> {
        let rows = answer.rows()?;
        let mut sources = vec![String::new(); scope.variables().len()];
        let mut columns: Vec<Option<Column>> = vec![None; scope.variables().len()];
        let mut conditions = Vec::new();
        for ((pattern, ids), name) in patterns.iter().zip(&rows.columns).zip(answer.names()) {
            let mut used: Vec<_> =
                pattern.descendants().filter_map(|part| scope.position(part)).collect();
            used.sort_unstable();
            used.dedup();
            let variables: Vec<_> =
                used.iter().map(|&position| &scope.variables()[position]).collect();
            let found = match matched_term(scope, pattern)? {
                Term::Variable(variable) if variable.admits_any() => vec![ids.cast()?],
                term => {
                    let (matches, found) = self.first_matches(term, &variables, ids)?;
                    conditions.push(matches);
                    found
                }
            };
            for (position, column) in used.into_iter().zip(found) {
                sources[position].clone_from(name);
                if let Some(earlier) = columns[position].replace(column.clone()) {
                    conditions.push(self.ops.compare(
                        &earlier,
                        Comparison::Equal,
                        Operand::Column(&column),
                    )?);
                }
            }
        }
        let both = |a: Result<Column>, b: Result<Column>| {
            self.ops.compare(&a?, Comparison::Both, Operand::Column(&b?))
        };
        let kept = conditions.into_iter().map(Ok).reduce(both);
        let kept = kept.map(|flags| self.ops.select(&flags?)).transpose()?;
        let thinned = |column: Column| {
            kept.as_ref().map_or(Ok(column.clone()), |kept| self.pick(&column, kept))?.cast()
        };
        Ok(Bindings {
            len: kept.as_ref().map_or(rows.len, |kept| kept.len()),
            columns: columns
                .into_iter()
                .map(|column| column.map(thinned).transpose())
                .collect::<Result<_>>()?,
            sources,
        })
    }

    /// Flags the atoms that a term matches, and gives its variables in the first way that each does.
    fn first_matches(
        &self,
        term: Term,
        variables: &[&Variable],
        atoms: &Buffer<AtomId>,
    ) -> Result<(Column, Vec<Column>)> {
        let (query, whole) = match term {
            Term::Variable(ref only) => (Query::new([only], term.clone())?, only.clone()),
            _ => {
                // Longer than any name that is taken.
                let name =
                    variables.iter().fold("row".to_owned(), |name, taken| name + taken.name());
                let whole = Variable::new(&name);
                let declared = variables.iter().copied().chain([&whole]);
                (Query::new(declared, Pattern::Identical((&whole).into(), term))?, whole)
            }
        };
        let ways = query.run_for(&self.table, &whole, atoms)?.rows()?;
        let ways =
            ways.columns().iter().map(|column| column.cast()).collect::<Result<Vec<Column>>>()?;
        let matched = &ways[ways.len() - 1];
        let sorted = self.ops.sort(matched, None)?;
        let firsts = self.ops.select(&self.ops.changes(&sorted.keys, None)?)?;
        let firsts = self.pick(&sorted.values, &firsts)?;
        let chosen =
            self.pick(&firsts, &self.seek(&self.pick(matched, &firsts)?, &atoms.cast()?)?)?;
        let columns = ways[..variables.len()].iter().map(|column| self.pick(column, &chosen));
        Ok((self.is_found(&chosen)?, columns.collect::<Result<_>>()?))
    }
}
