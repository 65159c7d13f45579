//! Passing derived rows to the clauses that would match their atoms, without making those.
//!
//! That works where a clause lines up with a link of a rewrite leaf by leaf. It does not where the
//! clause would bind a variable to a link that the rewrite makes, or look inside one of its atoms.

use atomlane_core::columns::{Column, Comparison, permuted};
use atomlane_core::relations::{RowSet, Runs, Statistics, Trie};
use atomlane_core::{Atom, AtomType, Columns, Result, Transaction};

use super::derivation::Derivation;
use crate::formula::{Clause, Tree, Var};
use crate::plan::Terms;

/// A clause that lines up with a link in more ways than this is not fed.
const MOST_ROUTES: usize = 24;
/// A row may come once by each of so many routes. Few do, and a set to drop them would cost more.
const MOST_REPEATS: usize = 8;

/// One way in which a derivation's rows match a clause.
pub struct Route {
    pub derivation: usize,
    /// What each variable of the clause is bound to, in the order of their first occurrence.
    columns: Vec<Leaf>,
    /// What must be equal.
    conditions: Vec<(Leaf, Leaf)>,
}

#[derive(Clone, PartialEq)]
enum Leaf {
    /// Of the derivation's rows.
    Column(usize),
    OfRewrite(Atom),
    OfClause(Atom),
}

/// The derived rows of one relation, which the clauses that are alike share.
pub struct Feed {
    pub clause: Clause,
    /// The position of the clause's rule in its stratum.
    pub member: usize,
    routes: Vec<Route>,
    /// If a row can come many times.
    seen: Option<RowSet>,
    /// The rows of this round, if there are any.
    pub delta: Option<Vec<Column>>,
    /// Those of every round, if another clause's rows are joined with them.
    pub history: Option<Vec<Vec<Column>>>,
    /// Each with its order of columns, and the number of rounds that it has.
    indexes: Vec<(Vec<usize>, Runs, usize)>,
}

/// Each way to pair the leaves of a clause with those of a rewrite, unless they do not line up.
fn pairings<'t>(clause: &'t Tree, made: &'t Tree) -> Option<Vec<Vec<(&'t Tree, &'t Tree)>>> {
    let (Tree::Link(link, own), Tree::Link(other, theirs)) = (clause, made) else {
        // A rule's variable does not bind its own name, which only the table's relations know.
        let is_leaf = |tree: &Tree| match tree {
            Tree::Constant(atom) => atom.atom_type() != AtomType::VARIABLE,
            other => matches!(other, Tree::Variable(_)),
        };
        return (is_leaf(clause) && is_leaf(made)).then(|| vec![vec![(clause, made)]]);
    };
    if link != other || own.len() != theirs.len() {
        return Some(Vec::new());
    }
    // Each way so far, with the children of the rewrite that it has left.
    let mut ways = vec![(Vec::new(), Vec::from_iter(theirs))];
    for child in own {
        for (way, left) in std::mem::take(&mut ways) {
            for at in 0..if link.is_unordered() { left.len() } else { 1 } {
                let rest = [&left[..at], &left[at + 1..]].concat();
                let longer = pairings(child, left[at])?.into_iter();
                ways.extend(longer.map(|pairs| ([&way[..], &pairs].concat(), rest.clone())));
                (ways.len() <= MOST_ROUTES).then_some(())?;
            }
        }
    }
    // Only a `State` with no free variable matches, which takes its atoms to tell.
    (*link != AtomType::STATE).then(|| ways.into_iter().map(|(way, _)| way).collect())
}

impl Route {
    /// The routes from a link that a derivation makes to a clause whose columns have `vars`.
    pub fn all(
        clause: &Clause,
        vars: &[Var],
        (derivation, from): (usize, &Derivation),
        made: &Tree,
    ) -> Option<Vec<Self>> {
        let route = |pairs: Vec<(&Tree, &Tree)>| {
            let (mut columns, mut conditions) = (vec![None::<Leaf>; vars.len()], Vec::new());
            for (own, theirs) in pairs {
                let leaf = match theirs {
                    Tree::Variable(var) => {
                        Leaf::Column(from.vars.iter().position(|own| own == var)?)
                    }
                    Tree::Constant(atom) => Leaf::OfRewrite(atom.clone()),
                    _ => return None,
                };
                let wanted = match own {
                    Tree::Variable(var) => columns[vars.iter().position(|own| own == var)?]
                        .get_or_insert(leaf.clone())
                        .clone(),
                    Tree::Constant(atom) => Leaf::OfClause(atom.clone()),
                    _ => return None,
                };
                conditions.extend((wanted != leaf).then_some((wanted, leaf)));
            }
            Some(Self {
                derivation,
                columns: columns.into_iter().collect::<Option<_>>()?,
                conditions,
            })
        };
        (clause.root.is_none() && !clause.tree.has_glob() && !made.has_glob()).then_some(())?;
        pairings(&clause.tree, made)?.into_iter().map(route).collect()
    }

    /// The clause's rows for some of the derivation's, if there can be any.
    fn apply(
        &self,
        on: &Columns,
        mut rows: Vec<Column>,
        from: &Derivation,
        terms: &Terms,
    ) -> Result<Option<Vec<Column>>> {
        let place_or_id = |leaf: &Leaf| match leaf {
            Leaf::Column(at) => Ok(*at),
            Leaf::OfRewrite(atom) => Err(from.id_of(atom)),
            Leaf::OfClause(atom) => Err(terms.id_of(atom)),
        };
        for (a, b) in &self.conditions {
            let kept = match (place_or_id(a), place_or_id(b)) {
                (Err(a), Err(b)) if a == b => None,
                (Err(_), Err(_)) => return Ok(None),
                (Ok(at), Err(id)) | (Err(id), Ok(at)) => {
                    on.filter(&rows[at], Comparison::Equal, id)?
                }
                (Ok(a), Ok(b)) => on.filter(&rows[a], Comparison::Equal, &rows[b])?,
            };
            rows = on.keep(rows, kept)?;
        }
        let column = |leaf| {
            place_or_id(leaf)
                .map_or_else(|id| on.repeat(id, rows[0].len()), |at| Ok(rows[at].clone()))
        };
        self.columns.iter().map(column).collect::<Result<_>>().map(Some)
    }
}

impl Feed {
    pub fn new(
        on: &Columns,
        clause: &Clause,
        member: usize,
        routes: Vec<Route>,
        derivations: &[Derivation],
    ) -> Self {
        let keeps_all = |route: &Route| {
            (0..derivations[route.derivation].vars.len())
                .all(|at| route.columns.contains(&Leaf::Column(at)))
        };
        let repeats_often = routes.len() > MOST_REPEATS || !routes.iter().all(keeps_all);
        let seen = repeats_often.then(|| RowSet::new(on, routes[0].columns.len()));
        Self {
            clause: clause.clone(),
            member,
            routes,
            seen,
            delta: None,
            history: None,
            indexes: Vec::new(),
        }
    }

    /// Begins a round with the new rows of each derivation.
    pub fn take(
        &mut self,
        table: &mut Transaction,
        terms: &Terms,
        derivations: &[Derivation],
        new: &[Option<Vec<Column>>],
    ) -> Result<()> {
        let (on, mut tables) = (table.columns().clone(), Vec::new());
        self.delta = None;
        for route in &self.routes {
            if let Some(rows) = &new[route.derivation] {
                tables.extend(route.apply(
                    &on,
                    rows.clone(),
                    &derivations[route.derivation],
                    terms,
                )?);
            }
        }
        let Some(width) = tables.first().map(Vec::len) else { return Ok(()) };
        let mut rows =
            table.admitted(&terms.relation(&self.clause).0, on.stack(&tables, width)?)?;
        if let Some(seen) = &mut self.seen {
            let before = seen.len();
            seen.expect(rows.iter().map(|column| vec![column.clone()]).collect());
            seen.insert(&rows)?;
            rows = seen.rows_from(before)?;
        }
        self.delta = (!rows[0].is_empty()).then_some(rows);
        self.history.iter_mut().for_each(|history| history.extend(self.delta.clone()));
        Ok(())
    }

    fn rows_from(&self, on: &Columns, round: usize) -> Result<Option<Vec<Column>>> {
        let rounds = &self.history.as_deref().unwrap_or_default()[round..];
        rounds.first().map(|first| on.stack(rounds, first.len())).transpose()
    }

    pub fn statistics(&self, on: &Columns) -> Result<Option<Statistics>> {
        self.rows_from(on, 0)?.map(|rows| Statistics::of_rows(on, rows)).transpose()
    }

    /// All of its rows so far, as runs that are each about to be searched so many times.
    pub fn runs(&mut self, on: &Columns, order: &[usize], searches: usize) -> Result<&[Trie]> {
        let at = self.indexes.iter().position(|(own, ..)| own == order).unwrap_or_else(|| {
            self.indexes.push((order.to_vec(), Runs::default(), 0));
            self.indexes.len() - 1
        });
        let new = self.rows_from(on, self.indexes[at].2)?;
        let (_, runs, rounds) = &mut self.indexes[at];
        new.map_or(Ok(()), |rows| runs.add(on, permuted(&rows, order)))?;
        *rounds = self.history.as_ref().map_or(0, Vec::len);
        runs.charge(on, searches)?;
        Ok(runs.tries())
    }
}
