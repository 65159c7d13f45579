//! From a clause to its sizes, and to its relation: from a trie that is kept, a walk, or a new trie.

use std::ops::Range;

use atomlane_core::Result;
use atomlane_core::table_backend::Column;

use crate::formula::{Clause, Var};
use crate::order::Sizes;
use crate::planner::{Origin, Planner, Source};
use crate::shape::{Filler, Shape};
use crate::trie::{Relation, Trie, in_order};
use crate::walk::{Anchor, AnchorAtoms};

/// A relation, and the variable of each of its levels.
#[derive(Clone)]
pub struct Resolved {
    pub relation: Relation,
    pub vars: Vec<Var>,
}

/// A clause's shape, what fills its columns, and the order that they are wanted in.
struct Layout {
    shape: Shape,
    fillers: Vec<Filler>,
    order: Vec<usize>,
}

impl Planner<'_, '_> {
    /// Constants come first, then the variables of `first`, then the others as they come.
    fn layout(&self, clause: &Clause, first: &[Var]) -> Layout {
        let (shape, fillers) = Shape::of(clause, &self.terms);
        let rank = |var| first.iter().position(|early| *early == var).unwrap_or(first.len());
        let mut order: Vec<_> = (0..fillers.len()).collect();
        order.sort_by_key(|&column| fillers[column].variable().map(rank));
        Layout { shape, fillers, order }
    }

    /// A large relation's sizes are estimated. A set, or a small part of a shape, is made and measured.
    pub fn source(&mut self, clause: &Clause) -> Result<Source> {
        if clause.vars().count_ones() > 1 {
            let (shape, fillers) = Shape::of(clause, &self.terms);
            let index = self.indexes.of(&mut self.table, &self.ops, shape)?;
            if let Some(sizes) =
                index.sample(&mut self.table, &self.ops)?.sizes(&self.ops, &fillers)?
            {
                return Ok(Source { sizes, origin: Origin::Clause(clause.clone()) });
            }
        }
        let resolved = self.resolve(clause, &[], &[])?;
        let levels = resolved.relation.levels()?;
        let mut sizes = Sizes {
            rows: levels[levels.len() - 1].1.len(),
            distinct: vec![(resolved.vars[0], levels[0].1.len())],
            skews: Vec::new(),
            order_is_costly: false,
        };
        for (&var, (values, part)) in resolved.vars.iter().zip(levels).skip(1) {
            sizes.distinct.push((var, self.ops.distinct(values, part, self.table.end())?.len()));
        }
        Ok(Source { sizes, origin: Origin::Clause(clause.clone()) })
    }

    /// A source's relation with its levels in the order of `vars`, unless that needs a walk or a new trie.
    pub fn at_hand(&mut self, source: &Source, vars: &[Var]) -> Result<Option<Relation>> {
        match &source.origin {
            Origin::Clause(clause) => {
                if let Some(relation) = self.complete.get(&(clause.clone(), vars.to_vec())) {
                    return Ok(Some(relation.clone()));
                }
                let Layout { shape, fillers, order } = self.layout(clause, vars);
                let trie = self.indexes.of(&mut self.table, &self.ops, shape)?.trie(&order);
                let constants = fillers.iter().filter_map(Filler::constant);
                trie.map(|trie| Relation::below(trie, &self.ops, constants)).transpose()
            }
            Origin::Computed(columns) => {
                let place = |var: &Var| source.sizes.vars().position(|own| own == *var);
                let order: Vec<_> = vars.iter().filter_map(place).collect();
                Ok(Some(Relation::whole(match &columns[..] {
                    [set] => Trie::of_set(set.clone()),
                    _ => Trie::of_sorted(&self.ops, &self.ops.resorted(columns.clone(), &order)?)?,
                })))
            }
        }
    }

    /// A clause's matches, with its variables in the order of `first` and then as they come. Those
    /// that agree with no row of one of the relations `beside` it may be left out.
    pub fn resolve(
        &mut self,
        clause: &Clause,
        first: &[Var],
        beside: &[Resolved],
    ) -> Result<Resolved> {
        let Layout { shape, fillers, order } = self.layout(clause, first);
        let vars: Vec<_> = order.iter().filter_map(|&column| fillers[column].variable()).collect();
        let key = (clause.clone(), vars.clone());
        if let Some(relation) = self.complete.get(&key) {
            return Ok(Resolved { relation: relation.clone(), vars });
        }
        let (table, ops, mut is_complete) = (&mut self.table, &self.ops, true);
        let index = self.indexes.of(table, ops, shape)?;
        let trie = match index.trie(&order) {
            Some(trie) => trie,
            None => {
                let anchors = anchors(&index.shape, &fillers, beside)?;
                if let Some(atoms) = index.walk(table, ops, &fillers, anchors)? {
                    self.effort.walks += 1;
                    is_complete = beside.is_empty();
                    let rows = index.shape.rows(table, ops, &atoms)?;
                    Trie::of_sorted(ops, &ops.sorted(in_order(rows, &order))?)?
                } else {
                    self.effort.indexes_built += 1;
                    index.build(table, ops, &order)?
                }
            }
        };
        let relation = Relation::below(trie, ops, fillers.iter().filter_map(Filler::constant))?;
        if is_complete {
            self.complete.insert(key, relation.clone());
        }
        Ok(Resolved { relation, vars })
    }
}

/// The constants of a clause, and for each variable the fewest values that a relation beside it has.
fn anchors(shape: &Shape, fillers: &[Filler], beside: &[Resolved]) -> Result<Vec<Anchor>> {
    let mut anchors = Vec::new();
    for (filler, path) in shape.leaves(fillers) {
        let atoms = match filler {
            Filler::Constant(id) => Some(AnchorAtoms::Constant(id)),
            Filler::Variable(var) => fewest_values(beside, var)?
                .map(|(values, part)| AnchorAtoms::Among(values.clone(), part)),
        };
        anchors.extend(atoms.map(|atoms| Anchor { atoms, path }));
    }
    Ok(anchors)
}

/// The shortest part of a column that has all of a variable's values in one of some relations.
pub fn fewest_values(relations: &[Resolved], var: Var) -> Result<Option<(&Column, Range<u32>)>> {
    let mut levels = Vec::new();
    for Resolved { relation, vars } in relations {
        if let Some(depth) = vars.iter().position(|own| *own == var) {
            levels.push(relation.levels()?.swap_remove(depth));
        }
    }
    Ok(levels.into_iter().min_by_key(|(_, part)| part.len()))
}
