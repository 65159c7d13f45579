//! Matching a `Rule`'s pattern against a query's rows, on the device and in the rows' order.

use std::collections::BTreeSet;

use atomlane_atomese::Answer;
use atomlane_atomese::answer::{MAX_HOST_ROWS, atoms_of};
use atomlane_atomese::binding::Binding;
use atomlane_atomese::expr::Expr;
use atomlane_core::columns::{Column, Comparison, NONE};
use atomlane_core::relations::FIRST_SEQUENCE;
use atomlane_core::table_backend::Record;
use atomlane_core::{AtomId, AtomTable, AtomType, Batch, Buffer, Columns, Error, Result};
use atomlane_query::{Pattern, Query, Term, Variable};

use crate::lower::{Scope, matched_term};

/// The rows that matched, as a column for each variable of a scope that the pattern has.
pub(super) struct Unpacked {
    pub len: usize,
    pub columns: Vec<Option<Buffer<AtomId>>>,
    /// The query's variable behind each column, which stands for itself where it is unbound.
    pub sources: Vec<String>,
}

pub(super) fn has_repeats(on: &Columns, ids: &Buffer<AtomId>) -> Result<bool> {
    Ok(on.distinct_rows(vec![ids.cast()?])?[0].len() < ids.len())
}

pub(super) fn has_any_of(on: &Columns, ids: &Buffer<AtomId>, mut atoms: Vec<u32>) -> Result<bool> {
    if atoms.is_empty() {
        return Ok(false);
    }
    atoms.sort_unstable();
    atoms.dedup();
    meets(on, ids, &on.device().upload(&atoms)?)
}

/// Whether any of some atoms is in a sorted set.
pub(super) fn meets(on: &Columns, ids: &Buffer<AtomId>, set: &Column) -> Result<bool> {
    let positions = on.find(set, &ids.cast()?)?;
    Ok(!on.positions_where(&positions, Comparison::Different, NONE)?.is_empty())
}

/// The type of the first atom that has one of some types.
pub(super) fn first_of(
    table: &AtomTable,
    ids: &Buffer<AtomId>,
    types: &[AtomType],
) -> Result<Option<AtomType>> {
    let (on, mut types) = (table.columns(), types.to_vec());
    types.sort_by_key(|&wanted| Record::head_for(wanted));
    types.dedup();
    let wanted =
        on.device().upload(&Vec::from_iter(types.iter().copied().map(Record::head_for)))?;
    let places = on.find(&wanted, &table.transaction(|change| change.heads(ids))?)?;
    let found = on.positions_where(&places, Comparison::Different, NONE)?;
    if found.is_empty() {
        return Ok(None);
    }
    Ok(Some(types[places.get(found.get(0)? as usize)? as usize]))
}

/// The same atoms, of which those that globs matched have now been stored.
fn stored(table: &AtomTable, ids: &Buffer<AtomId>) -> Result<Buffer<AtomId>> {
    if table
        .columns()
        .positions_where(&ids.cast()?, Comparison::AtLeast, FIRST_SEQUENCE)?
        .is_empty()
    {
        return Ok(ids.clone());
    }
    let (mut ids, mut batch) = (ids.to_vec()?, Batch::new());
    let mut sequences =
        Vec::from_iter(ids.iter_mut().filter(|id| (FIRST_SEQUENCE..NONE).contains(&id.0)));
    let links = table.get_many(&Vec::from_iter(sequences.iter().map(|id| **id)))?;
    let links = links.iter().map(|link| batch.atom(link)).collect::<Result<Vec<_>>>()?;
    let added = table.add_batch(&batch)?;
    sequences.iter_mut().zip(links).for_each(|(id, link)| **id = added.get(link).unwrap_or(**id));
    table.device().upload(&ids)
}

impl Unpacked {
    /// The rows of a query, under its own variables.
    pub fn of_rows(answer: &Answer) -> Result<Self> {
        let rows = answer.rows()?;
        let columns = rows.columns.into_iter().map(Some).collect();
        Ok(Self { len: rows.len, columns, sources: answer.names().to_vec() })
    }

    pub fn keep(&self, on: &Columns, rows: &Column) -> Result<Self> {
        let thinned = |ids: &Option<_>| ids.as_ref().map(|ids| on.gather(ids, rows)).transpose();
        let columns = self.columns.iter().map(thinned).collect::<Result<_>>()?;
        Ok(Self { len: rows.len(), columns, sources: self.sources.clone() })
    }

    /// Each row's atoms for the variables of some trees, which are to be evaluated one row at a time.
    pub fn on_host(
        &self,
        table: &AtomTable,
        scope: &Scope,
        trees: &[Expr],
    ) -> Result<impl Iterator<Item = Vec<Binding>> + use<>> {
        if self.len > MAX_HOST_ROWS {
            return Err(Error::limit(
                "the number of rows that are evaluated one by one",
                MAX_HOST_ROWS,
            ));
        }
        // One that is quoted must be known too, since its quote then stays.
        let parts = trees.iter().flat_map(Expr::descendants);
        let mut columns = Vec::new();
        for at in BTreeSet::from_iter(parts.filter_map(|part| scope.position(part))) {
            if let Some(ids) = &self.columns[at] {
                columns.push((
                    scope.nodes()[at].clone(),
                    atoms_of(table, &ids.to_vec()?, &self.sources[at])?,
                ));
            }
        }
        Ok((0..self.len).map(move |row| {
            columns
                .iter()
                .map(|(node, atoms)| (node.clone(), Expr::from_atom(&atoms[row])))
                .collect()
        }))
    }

    /// Matches each column of an answer with the pattern in the same place.
    pub fn of(answer: &Answer, scope: &Scope, patterns: &[Expr]) -> Result<Self> {
        let (on, rows) = (answer.table.columns(), answer.rows()?);
        let mut sources = vec![String::new(); scope.variables().len()];
        let mut columns: Vec<Option<Column>> = vec![None; scope.variables().len()];
        let mut conditions = Vec::new();
        for ((pattern, ids), name) in patterns.iter().zip(&rows.columns).zip(answer.names()) {
            let (used, ids) = (scope.positions_in(pattern), &stored(&answer.table, ids)?);
            let shapes = Vec::from_iter(used.iter().filter_map(|&at| scope.shape_of(at)));
            let variables: Vec<_> =
                used.iter().map(|&position| &scope.variables()[position]).collect();
            let found = match matched_term(scope, pattern)? {
                Term::Variable(variable) if variable.admits_any() => vec![ids.cast()?],
                term => {
                    let (matches, found) =
                        Self::first_matches(&answer.table, term, shapes, &variables, ids)?;
                    conditions.push(matches);
                    found
                }
            };
            for (position, column) in used.into_iter().zip(found) {
                sources[position].clone_from(name);
                if let Some(earlier) = columns[position].replace(column.clone()) {
                    conditions.push(on.compare(&earlier, Comparison::Equal, &column)?);
                }
            }
        }
        let both = |a: Result<Column>, b: Result<Column>| on.compare(&a?, Comparison::Both, &b?);
        let kept = conditions.into_iter().map(Ok).reduce(both);
        let kept = kept.map(|flags| on.nonzero(&flags?)).transpose()?;
        let thinned = |column: Column| {
            kept.as_ref().map_or(Ok(column.clone()), |kept| on.gather(&column, kept))?.cast()
        };
        Ok(Self {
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
        table: &AtomTable,
        term: Term,
        shapes: Vec<Pattern>,
        variables: &[&Variable],
        atoms: &Buffer<AtomId>,
    ) -> Result<(Column, Vec<Column>)> {
        let (query, whole) = match term {
            Term::Variable(ref only) => {
                (Query::new([only], Pattern::And(shapes).and(term.clone()))?, only.clone())
            }
            _ => {
                // Longer than any name that is taken.
                let name =
                    variables.iter().fold("row".to_owned(), |name, taken| name + taken.name());
                let whole = Variable::new(&name);
                let declared = variables.iter().copied().chain([&whole]);
                (
                    Query::new(
                        declared,
                        Pattern::And(shapes).and(Pattern::Identical((&whole).into(), term)),
                    )?,
                    whole,
                )
            }
        };
        let on = table.columns();
        let ways = query.run_for(table, &whole, atoms)?.rows()?;
        let ways =
            ways.columns().iter().map(|column| column.cast()).collect::<Result<Vec<Column>>>()?;
        let matched = &ways[ways.len() - 1];
        let sorted = on.sort_pairs(matched, None)?;
        let firsts = on.nonzero(&on.changes(&sorted.keys, None)?)?;
        let firsts = on.gather(&sorted.values, &firsts)?;
        let chosen =
            on.gather(&firsts, &on.find(&on.gather(matched, &firsts)?, &atoms.cast()?)?)?;
        let columns = ways[..variables.len()].iter().map(|column| on.gather(column, &chosen));
        Ok((on.is_found(&chosen)?, columns.collect::<Result<_>>()?))
    }
}
