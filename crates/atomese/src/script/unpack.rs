//! Matching a `Rule`'s pattern against a query's rows, on the device and in the rows' order.

use atomlane_core::columns::{Column, Comparison, NONE};
use atomlane_core::table_backend::Record;
use atomlane_core::{AtomId, AtomTable, AtomType, Buffer, Columns, Result};
use atomlane_query::{Pattern, Query, Term, Variable};

use crate::Answer;
use crate::expr::Expr;
use crate::query::{Scope, matched_term};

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
    let positions = on.find(&on.device().upload(&atoms)?, &ids.cast()?)?;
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
    let wanted =
        on.device().upload(&Vec::from_iter(types.iter().copied().map(Record::head_for)))?;
    let places = on.find(&wanted, &table.transaction(|change| change.heads(ids))?)?;
    let found = on.positions_where(&places, Comparison::Different, NONE)?;
    if found.is_empty() {
        return Ok(None);
    }
    Ok(Some(types[places.get(found.get(0)? as usize)? as usize]))
}

impl Unpacked {
    /// Matches each column of an answer with the pattern in the same place.
    pub fn of(answer: &Answer, scope: &Scope, patterns: &[Expr]) -> Result<Self> {
        let (on, rows) = (answer.table.columns(), answer.rows()?);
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
                    let (matches, found) =
                        Self::first_matches(&answer.table, term, &variables, ids)?;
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
