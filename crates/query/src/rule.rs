//! Queries that add atoms.

use atomlane_core::table_backend::Column;
use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Batch, Buffer, Error, Result, Transaction};

use crate::formula::Tree;
use crate::limits::MAX_ROUNDS;
use crate::trie::Ops;
use crate::{Matches, Query, Rows, Term};

/// A query, and terms that are built and stored for each of its rows.
#[derive(Clone)]
pub struct Rule {
    query: Query,
    rewrites: Vec<Tree>,
}

/// What a [`fixpoint`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fixpoint {
    /// The rounds that it took, the last of which added nothing.
    pub rounds: usize,
    /// The atoms that it added.
    pub added: usize,
}

impl Rule {
    /// Checks a rule. Its rewrites may use the query's declared variables; where one is unbound,
    /// the `VariableNode` of its name stands in.
    pub fn new(query: Query, rewrites: impl IntoIterator<Item: Into<Term>>) -> Result<Self> {
        let mut lowering = query.lowering.clone();
        let rewrites = rewrites
            .into_iter()
            .map(|term| lowering.only_tree(&term.into(), 0))
            .collect::<Result<Vec<_>>>()?;
        let stray =
            rewrites.iter().fold(0, |vars, tree| vars | tree.vars()) & !query.declared_vars();
        if let Some(variable) = lowering.variables.get(stray.trailing_zeros() as usize) {
            return Err(Error::Invalid(format!(
                "the variable {} is in a rewrite, but is not declared",
                variable.name()
            )));
        }
        if rewrites.is_empty() {
            return Err(Error::Invalid("a rule needs at least one rewrite".to_owned()));
        }
        Ok(Self { query, rewrites })
    }

    /// Its query.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// Stores the rewrites of every match, or none if it fails, and gives the distinct ones, with
    /// a column for each rewrite. The query sees the table as it was before.
    pub fn apply(&self, table: &AtomTable) -> Result<Rows> {
        table.transaction(|change| {
            let matches = self.query.matches(change.inspect(), None)?;
            let (ops, width) = (matches.ops(), self.rewrites.len());
            let (mut tables, mut waiting) = (Vec::<Vec<Column>>::new(), 0);
            self.store(&matches, change, |built| {
                waiting += built[0].len();
                tables.push(built);
                // Merging when the unmerged outgrow the merged keeps memory in step with the answer.
                if waiting > tables[0][0].len().max(1 << 22) {
                    (tables, waiting) = (vec![ops.distinct_rows(ops.stack(&tables, width)?)?], 0);
                }
                Ok(())
            })?;
            let distinct = ops.distinct_rows(ops.stack(&tables, width)?)?;
            Rows::new(distinct[0].len(), &distinct)
        })
    }

    fn store(
        &self,
        matches: &Matches,
        change: &mut Transaction,
        mut take: impl FnMut(Vec<Column>) -> Result<()>,
    ) -> Result<()> {
        for rows in matches.chunks() {
            let rows = rows?;
            let built = self
                .rewrites
                .iter()
                .map(|tree| self.build(tree, &rows, matches.ops(), change)?.cast());
            take(built.collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    fn build(
        &self,
        tree: &Tree,
        rows: &Rows,
        ops: &Ops,
        change: &mut Transaction,
    ) -> Result<Buffer<AtomId>> {
        let mut everywhere = |atom: &Atom| {
            let mut batch = Batch::new();
            batch.atom(atom)?;
            ops.repeated(change.add_batch(&batch)?.as_slice()[batch.len() - 1].0, rows.len())?
                .cast()
        };
        match tree {
            Tree::Constant(atom) => everywhere(atom),
            Tree::Variable(var) if rows.is_bound(*var) => Ok(rows.columns()[*var].clone()),
            Tree::Variable(var) => {
                everywhere(&Atom::node(AtomType::VARIABLE, self.query.variables()[*var].name())?)
            }
            Tree::Link(atom_type, trees) => {
                let children = trees
                    .iter()
                    .map(|tree| self.build(tree, rows, ops, change))
                    .collect::<Result<Vec<_>>>()?;
                change.add_links(*atom_type, &children.iter().collect::<Vec<_>>())
            }
        }
    }
}

/// Applies rules until nothing new appears; if that fails, nothing is added.
///
/// In a round every rule sees the table as it was when the round began, and after the first it
/// joins only the rows that have a new atom.
pub fn fixpoint<'a>(
    table: &AtomTable,
    rules: impl IntoIterator<Item = &'a Rule>,
) -> Result<Fixpoint> {
    let rules: Vec<_> = rules.into_iter().collect();
    table.transaction(|change| {
        let (start, mut seen) = (change.inspect().end(), None);
        for rounds in 1..=MAX_ROUNDS {
            let end = change.inspect().end();
            let plan = |rule: &&Rule| match seen {
                Some(seen) => rule.query.recent_matches(change.inspect(), seen),
                None => rule.query.matches(change.inspect(), None),
            };
            let planned = rules.iter().map(plan).collect::<Result<Vec<_>>>()?;
            for (rule, matches) in rules.iter().zip(&planned) {
                rule.store(matches, change, |_| Ok(()))?;
            }
            if change.inspect().end() == end {
                return Ok(Fixpoint { rounds, added: (end - start) as usize });
            }
            seen = Some(end);
        }
        Err(Error::limit("the number of rounds in which the rules add atoms", MAX_ROUNDS))
    })
}
