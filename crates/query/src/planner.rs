//! From a branch and a locked table to a plan that needs neither.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use atomlane_core::table_backend::{Column, FirstNumbers, Inspector, NONE};
use atomlane_core::{Atom, Batch, Result};

use crate::Variable;
use crate::access::Resolved;
use crate::formula::{Branch, Clause, Formula, Tree, Var, set_of};
use crate::index::Indexes;
use crate::join::{Plan, Step};
use crate::order::{Estimates, Sizes};
use crate::scopes::respell;
use crate::shape::{self, Domain, Filler, Shape, sorted_heads};
use crate::trie::{Ops, Relation};

pub struct Planner<'t, 'q> {
    pub table: Inspector<'t>,
    pub ops: Ops,
    pub indexes: Indexes,
    pub terms: Terms<'q>,
    pub effort: Effort,
    /// The relations made so far that have all of a clause's matches, by their order of variables.
    pub complete: BTreeMap<(Clause, Vec<Var>), Relation>,
    /// The numbers read so far, by their key.
    pub numbers: HashMap<Atom, FirstNumbers>,
    /// The alternatives of the negations around what is being planned, multiplied.
    pub negated_alternatives: usize,
}

/// How the clauses that had no index were answered.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub walks: usize,
    pub indexes_built: usize,
}

pub struct Terms<'q> {
    variables: &'q [Variable],
    /// The id of each constant of the query, or `NONE`.
    ids: HashMap<Atom, u32>,
}

/// A relation whose order of columns is still to be chosen.
pub struct Source {
    pub sizes: Sizes,
    pub origin: Origin,
}

pub enum Origin {
    Clause(Clause),
    /// Made for this query: a column for each variable of its `sizes`, with the rows in order.
    Computed(Vec<Column>),
}

impl shape::Bindings for Terms<'_> {
    fn id_of(&self, atom: &Atom) -> u32 {
        self.ids[atom]
    }

    fn domain_of(&self, var: Var) -> Domain {
        let Some(variable) = self.variables.get(var) else { return Domain::default() };
        let excluded = variable.excluded.iter().filter(|atom| variable.admits(atom.atom_type()));
        let excluded = BTreeSet::from_iter(excluded.map(|atom| self.ids[atom]));
        Domain {
            heads: variable.types().map(sorted_heads),
            excluded: excluded.range(..NONE).copied().collect(),
        }
    }
}

impl<'t, 'q> Planner<'t, 'q> {
    pub fn new(
        mut table: Inspector<'t>,
        variables: &'q [Variable],
        constants: &BTreeSet<Atom>,
    ) -> Result<Self> {
        let (mut batch, mut spelt) = (Batch::new(), Vec::from_iter(constants.iter().cloned()));
        respell(&mut table, &mut spelt)?;
        let appended = spelt.iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?;
        let found = table.find_batch(&batch)?;
        let ids = constants
            .iter()
            .cloned()
            .zip(appended.into_iter().map(|atom| found.get(atom).map_or(NONE, |id| id.0)))
            .collect();
        // SAFETY: a query copies each buffer that a user hands it, and works on none that it has handed out.
        let ops = Ops { backend: unsafe { table.ops() }, device: table.device().clone() };
        let (indexes, terms) = (Indexes::take(&mut table), Terms { variables, ids });
        Ok(Self {
            table,
            ops,
            indexes,
            terms,
            effort: Effort::default(),
            complete: BTreeMap::new(),
            numbers: HashMap::new(),
            negated_alternatives: 1,
        })
    }

    /// The join of a branch and some other relations, unless it is plain that it has no rows.
    pub fn plan(&mut self, branch: &Branch, others: Vec<Source>) -> Result<Option<Arc<Plan>>> {
        let Some(sources) = self.sources(branch, others)? else { return Ok(None) };
        let order = Estimates::of(sources.iter().map(|source| &source.sizes)).cheapest(&[]);
        self.join_in_order(&Vec::from_iter(&sources), &order, &branch.filters).map(Some)
    }

    /// Adds a branch's clauses to some `sources`, and thins them; unless one has no rows.
    pub fn sources(
        &mut self,
        branch: &Branch,
        mut sources: Vec<Source>,
    ) -> Result<Option<Vec<Source>>> {
        // Twins come last, and there are seldom any.
        let twins = branch.clauses.partition_point(|clause| !matches!(clause.tree, Tree::Twin(_)));
        for clause in branch.clauses[twins..].iter().chain(&branch.clauses[..twins]) {
            match clause {
                Clause { tree: Tree::Twin(of), root: Some(root) } => match self.twins(*root, of)? {
                    Some(twins) => sources.push(twins),
                    None => return Ok(None),
                },
                Clause { tree: Tree::Constant(atom), root: None }
                    if self.terms.ids[atom] == NONE =>
                {
                    return Ok(None);
                }
                Clause { tree: Tree::Constant(_), root: None } => {}
                _ => sources.push(self.source(clause)?),
            }
        }
        self.reduce(&mut sources)?;
        Ok(sources.iter().all(|source| source.sizes.rows > 0).then_some(sources))
    }

    pub fn join_in_order(
        &mut self,
        sources: &[&Source],
        order: &[Var],
        filters: &[Arc<Formula>],
    ) -> Result<Arc<Plan>> {
        let mut steps: Vec<_> = order
            .iter()
            .map(|&var| Step { var, sides: Vec::new(), checks: Vec::new(), checked_vars: 0 })
            .collect();
        let joined = self.relations(sources, order)?;
        for (relation, Resolved { vars, .. }) in joined.iter().enumerate() {
            let own = steps.iter_mut().filter(|step| vars.contains(&step.var));
            own.enumerate().for_each(|(level, step)| step.sides.push((relation, level)));
        }
        let (bound, mut preconditions) = (set_of(order.iter().copied()), Vec::new());
        for filter in filters {
            let (check, vars) = (self.check(filter, order, &joined)?, filter.vars() & bound);
            match order.iter().rposition(|var| vars >> var & 1 == 1) {
                Some(last) => {
                    steps[..=last].iter_mut().for_each(|step| step.checked_vars |= vars);
                    steps[last].checks.push(check);
                }
                None => preconditions.push(check),
            }
        }
        Ok(Arc::new(Plan {
            relations: joined.into_iter().map(|resolved| resolved.relation).collect(),
            steps,
            preconditions,
            variables: self.terms.variables.len(),
        }))
    }

    /// Each source's relation, with its variables in `order`.
    fn relations(&mut self, sources: &[&Source], order: &[Var]) -> Result<Vec<Resolved>> {
        let (mut resolved, mut places, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (place, source) in sources.iter().enumerate() {
            let is_own = |var: &Var| source.sizes.distinct_of(*var).is_some();
            let vars: Vec<_> = order.iter().copied().filter(is_own).collect();
            if let Some(relation) = self.at_hand(source, &vars)? {
                resolved.push(Resolved { relation, vars });
                places.push(place);
            } else if let Origin::Clause(clause) = &source.origin {
                waiting.push((order.iter().position(is_own), place, clause, vars));
            }
        }
        // Those that the join reaches first can narrow those that it reaches later.
        waiting.sort_by_key(|(first_step, ..)| *first_step);
        for (_, place, clause, vars) in waiting {
            resolved.push(self.resolve(clause, &vars, &resolved)?);
            places.push(place);
        }
        let mut placed: Vec<_> = places.into_iter().zip(resolved).collect();
        placed.sort_by_key(|(place, _)| *place);
        Ok(placed.into_iter().map(|(_, resolved)| resolved).collect())
    }

    /// A relation of one variable, from ids in any order.
    pub fn set_source(&self, var: Var, ids: &Column) -> Result<Source> {
        self.set_source_in(var, ids, 0..ids.len() as u32)
    }

    pub fn set_source_in(&self, var: Var, ids: &Column, part: Range<u32>) -> Result<Source> {
        Ok(Source::of_set(var, self.ops.distinct(ids, part, self.table.end())?))
    }

    /// A relation from rows that are in order and distinct, and the set of each variable's values.
    pub fn computed(&self, vars: &[Var], columns: Vec<Column>) -> Result<(Source, Vec<Source>)> {
        let sets = vars
            .iter()
            .zip(&columns)
            .map(|(var, column)| self.set_source(*var, column))
            .collect::<Result<Vec<_>>>()?;
        let distinct = sets.iter().map(|set| set.sizes.distinct[0]).collect();
        Ok((
            Source {
                sizes: Sizes {
                    rows: columns[0].len(),
                    distinct,
                    skews: Vec::new(),
                    order_is_costly: true,
                },
                origin: Origin::Computed(columns),
            },
            sets,
        ))
    }

    /// The matches of a clause with variables among the atoms from `from` on.
    pub fn recent_source(&mut self, clause: &Clause, from: u32) -> Result<Source> {
        let (shape, fillers) = Shape::of(clause, &self.terms);
        let atoms = shape.candidates(&mut self.table, &self.ops, from)?;
        let columns = shape.rows(&mut self.table, &self.ops, &atoms)?;
        let columns = self.ops.rows_with(columns, fillers.iter().map(Filler::constant))?;
        let of_variable = |(filler, column): (Filler, _)| Some((filler.variable()?, column));
        let (vars, columns): (Vec<_>, Vec<_>) =
            fillers.into_iter().zip(columns).filter_map(of_variable).unzip();
        Ok(self.computed(&vars, self.ops.distinct_rows(columns)?)?.0)
    }

    pub fn id_of(&self, constant: &Atom) -> u32 {
        self.terms.ids[constant]
    }
}

impl Drop for Planner<'_, '_> {
    fn drop(&mut self) {
        std::mem::take(&mut self.indexes).put_back(&mut self.table);
    }
}

impl Source {
    fn of_set(var: Var, set: Column) -> Self {
        let sizes = Sizes {
            rows: set.len(),
            distinct: vec![(var, set.len())],
            skews: Vec::new(),
            order_is_costly: false,
        };
        Self { sizes, origin: Origin::Computed(vec![set]) }
    }
}
