//! A clause apart from its variables' names and its constants, and the rows that match it.

use std::sync::Arc;

use atomlane_core::table_backend::{Column, Comparison, Inspector, NONE, Operand, Record};
use atomlane_core::{Atom, AtomType, Error, Result};

use crate::formula::{Clause, Tree, Var};
use crate::limits::MAX_ARRANGEMENTS;
use crate::scopes::{ScopePattern, closed};
use crate::trie::Ops;

/// What an index is an index of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    outline: Outline,
    /// The column that takes the whole atom, if any does.
    root: Option<usize>,
    domains: Vec<Domain>,
}

/// The atoms that a column admits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Domain {
    /// Sorted, unless it admits any.
    pub heads: Option<Vec<u32>>,
    /// Sorted ids.
    pub excluded: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outline {
    // First, so that an unordered link's constants are placed before its other children.
    Fixed(u32),
    Link {
        head: u32,
        is_unordered: bool,
        children: Vec<Outline>,
    },
    /// With the column of each of its variables.
    Scope(Arc<ScopePattern>, Vec<Outline>),
    Column(usize),
}

/// What fills a column of a [`Shape`] in one clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filler {
    Constant(u32),
    Variable(Var),
}

impl Filler {
    pub fn constant(&self) -> Option<u32> {
        if let Self::Constant(id) = *self { Some(id) } else { None }
    }

    pub fn variable(&self) -> Option<Var> {
        if let Self::Variable(var) = *self { Some(var) } else { None }
    }
}

/// What a shape needs to know of a query.
pub trait Bindings {
    /// A constant's id, or `NONE`.
    fn id_of(&self, atom: &Atom) -> u32;
    fn domain_of(&self, var: Var) -> Domain;
}

/// More constants than this stay in the shape, where each would otherwise be a column to sort by.
const MOST_CONSTANT_COLUMNS: usize = 4;

impl Shape {
    pub fn of(clause: &Clause, bindings: &impl Bindings) -> (Self, Vec<Filler>) {
        let mut fillers = Vec::new();
        let outline = outline(&clause.tree, true, bindings, &mut fillers);
        let root = clause.root.map(|var| column_for(Filler::Variable(var), &mut fillers));
        let domain = |filler: &Filler| filler.variable().map(|var| bindings.domain_of(var));
        let domains = fillers.iter().map(|filler| domain(filler).unwrap_or_default()).collect();
        (Self { outline, root, domains }, fillers)
    }

    /// The atoms from `from` on that have the right type to match as a whole.
    pub fn candidates(&self, table: &mut Inspector, ops: &Ops, from: u32) -> Result<Column> {
        match &self.outline {
            Outline::Fixed(id) => ops.repeated(*id, usize::from((from..table.end()).contains(id))),
            Outline::Link { head, .. } => table.with_heads(&[*head], from),
            Outline::Scope(pattern, _) => {
                table.with_heads(&[Record::head_for(pattern.scope.atom_type())], from)
            }
            Outline::Column(column) => {
                let any = || sorted_heads(AtomType::all());
                table.with_heads(&self.domains[*column].heads.clone().unwrap_or_else(any), from)
            }
        }
    }

    /// What fills each place inside its links, with the heads of those around it, outermost first.
    pub fn leaves(&self, fillers: &[Filler]) -> Vec<(Filler, Vec<u32>)> {
        let (mut leaves, mut waiting) = (Vec::new(), vec![(&self.outline, Vec::new())]);
        while let Some((outline, mut path)) = waiting.pop() {
            match outline {
                Outline::Link { head, children, .. } => {
                    path.push(*head);
                    waiting.extend(children.iter().map(|child| (child, path.clone())));
                }
                Outline::Scope(..) => {}
                _ if path.is_empty() => {}
                Outline::Fixed(id) => leaves.push((Filler::Constant(*id), path)),
                Outline::Column(column) => leaves.push((fillers[*column], path)),
            }
        }
        leaves
    }

    /// The columns of the matches among some atoms, in no order and with repeats.
    pub fn rows(&self, table: &mut Inspector, ops: &Ops, atoms: &Column) -> Result<Vec<Column>> {
        let mut start = Partial { columns: vec![None; self.domains.len()], open: Vec::new() };
        start.open.push(Task::Match(&self.outline, atoms.clone()));
        let root = self.root.map(Outline::Column);
        start.open.extend(root.iter().map(|root| Task::Match(root, atoms.clone())));

        let mut waiting = Vec::from_iter((!atoms.is_empty()).then_some(start));
        let (mut complete, mut tried) = (Vec::new(), 0);
        while let Some(mut partial) = waiting.pop() {
            match partial.open.pop() {
                None => complete.push(partial.columns.into_iter().flatten().collect()),
                Some(task) => waiting.extend(partial.advance(task, self, table, ops, &mut tried)?),
            }
        }
        ops.stack(&complete, self.domains.len())
    }
}

pub fn sorted_heads(types: Vec<AtomType>) -> Vec<u32> {
    let mut heads: Vec<_> = types.into_iter().map(Record::head_for).collect();
    heads.sort_unstable();
    heads.dedup();
    heads
}

fn column_for(filler: Filler, fillers: &mut Vec<Filler>) -> usize {
    let shared =
        fillers.iter().position(|known| *known == filler && matches!(filler, Filler::Variable(_)));
    shared.unwrap_or_else(|| {
        fillers.push(filler);
        fillers.len() - 1
    })
}

/// A constant of an unordered link stays fixed, since as a column it would multiply the arrangements.
fn outline(
    tree: &Tree,
    is_fixed: bool,
    bindings: &impl Bindings,
    fillers: &mut Vec<Filler>,
) -> Outline {
    let constants = fillers.iter().filter_map(Filler::constant).count();
    match tree {
        Tree::Variable(var) => Outline::Column(column_for(Filler::Variable(*var), fillers)),
        Tree::Constant(atom) if is_fixed || constants == MOST_CONSTANT_COLUMNS => {
            Outline::Fixed(bindings.id_of(atom))
        }
        Tree::Constant(atom) => {
            Outline::Column(column_for(Filler::Constant(bindings.id_of(atom)), fillers))
        }
        Tree::Scope(pattern, vars) => {
            let column = |var: &Var| Outline::Column(column_for(Filler::Variable(*var), fillers));
            Outline::Scope(pattern.clone(), vars.iter().map(column).collect())
        }
        Tree::Twin(_) => unreachable!("twins are listed, and have no shape"),
        Tree::Link(atom_type, trees) => {
            let is_unordered = atom_type.is_unordered();
            let mut children: Vec<_> =
                trees.iter().map(|tree| outline(tree, is_unordered, bindings, fillers)).collect();
            if is_unordered {
                children.sort();
            }
            Outline::Link { head: Record::head_for(*atom_type), is_unordered, children }
        }
    }
}

/// Rows that match a shape so far, with what is left to match in them.
#[derive(Clone)]
struct Partial<'a> {
    columns: Vec<Option<Column>>,
    open: Vec<Task<'a>>,
}

#[derive(Clone)]
enum Task<'a> {
    Match(&'a Outline, Column),
    /// Gives each outline its own one of an unordered link's children.
    Arrange(&'a [Outline], Vec<Column>),
    /// Drops the rows that have one of some atoms.
    Exclude(&'a [u32], Column),
    /// Drops the rows whose atom has a free variable.
    Close(Column),
}

impl<'a> Partial<'a> {
    /// Does one task, and gives the ways to go on that still have rows.
    fn advance(
        mut self,
        task: Task<'a>,
        shape: &'a Shape,
        table: &mut Inspector,
        ops: &Ops,
        tried: &mut usize,
    ) -> Result<Vec<Self>> {
        let is_found =
            |ids: &Column| ops.filter(ids, Comparison::Different, Operand::Constant(NONE));
        let kept = match task {
            Task::Arrange(outlines, children) => {
                return self.arrangements(outlines, &children, tried);
            }
            Task::Exclude(excluded, atoms) => {
                let places = ops.seek_in(&ops.device.upload(excluded)?, &atoms)?;
                ops.filter(&places, Comparison::Equal, Operand::Constant(NONE))?
            }
            Task::Close(atoms) => closed(table, &atoms)?,
            Task::Match(Outline::Scope(pattern, outlines), atoms) => {
                let (rows, values) = pattern.rows(table, &atoms)?;
                self.keep(ops, &rows)?;
                self.open
                    .extend(outlines.iter().zip(values).map(|(own, ids)| Task::Match(own, ids)));
                return Ok(Vec::from_iter((!rows.is_empty()).then_some(self)));
            }
            Task::Match(Outline::Fixed(id), atoms) => {
                ops.filter(&atoms, Comparison::Equal, Operand::Constant(*id))?
            }
            Task::Match(Outline::Column(column), atoms) => {
                let Domain { heads, excluded } = &shape.domains[*column];
                if self.columns[*column].is_none() && !excluded.is_empty() {
                    self.open.push(Task::Exclude(excluded, atoms.clone()));
                }
                match (self.columns[*column].replace(atoms.clone()), heads) {
                    (Some(earlier), _) => {
                        ops.filter(&atoms, Comparison::Equal, Operand::Column(&earlier))?
                    }
                    (None, Some(heads)) if heads.len() == 1 => {
                        let head = Operand::Constant(heads[0]);
                        ops.filter(&table.heads(&atoms)?, Comparison::Equal, head)?
                    }
                    (None, Some(heads)) => {
                        is_found(&ops.seek_in(&ops.device.upload(heads)?, &table.heads(&atoms)?)?)?
                    }
                    (None, None) => None,
                }
            }
            // A wide link's columns are made only for the rows that are such links.
            Task::Match(link @ Outline::Link { head, children, .. }, links)
                if children.len() > 2
                    && let Some(kept) =
                        is_found(&table.children(&links, *head, children.len() as u32, 1)?[0])? =>
            {
                self.open.push(Task::Match(link, links));
                Some(kept)
            }
            Task::Match(Outline::Link { head, is_unordered, children: outlines }, links) => {
                let arity = outlines.len() as u32;
                let children = table.children(&links, *head, arity, arity)?;
                let kept = is_found(&children[0])?;
                // A `State` with variables is a pattern, and the state of nothing.
                if *head == Record::head_for(AtomType::STATE) {
                    self.open.push(Task::Close(links));
                }
                if *is_unordered {
                    self.open.push(Task::Arrange(outlines, children));
                } else {
                    self.open.extend(
                        outlines
                            .iter()
                            .zip(children)
                            .rev()
                            .map(|(outline, child)| Task::Match(outline, child)),
                    );
                }
                kept
            }
        };
        if let Some(kept) = kept {
            if kept.is_empty() {
                return Ok(Vec::new());
            }
            self.keep(ops, &kept)?;
        }
        Ok(vec![self])
    }

    fn keep(&mut self, ops: &Ops, rows: &Column) -> Result<()> {
        let open = self.open.iter_mut().flat_map(|task| match task {
            Task::Match(_, atoms) | Task::Exclude(_, atoms) | Task::Close(atoms) => {
                std::slice::from_mut(atoms)
            }
            Task::Arrange(_, children) => children,
        });
        for column in self.columns.iter_mut().flatten().chain(open) {
            *column = ops.pick(column, rows)?;
        }
        Ok(())
    }

    fn arrangements(
        self,
        outlines: &'a [Outline],
        children: &[Column],
        tried: &mut usize,
    ) -> Result<Vec<Self>> {
        let Some((first, rest)) = outlines.split_first() else { return Ok(vec![self]) };
        // Constants and children are both in the order of their ids, so only the children that
        // are to match something else can lie before the first constant's.
        let places = match first {
            Outline::Fixed(_) => {
                1 + rest.iter().filter(|o| !matches!(o, Outline::Fixed(_))).count()
            }
            _ => children.len(),
        };
        // Each whole arrangement of variables is reached through at most three tries.
        *tried += places;
        if *tried > 3 * MAX_ARRANGEMENTS {
            return Err(Error::limit(
                "the number of ways to match a clause's unordered links",
                MAX_ARRANGEMENTS,
            ));
        }
        let taking = |position: usize| {
            let (mut partial, mut others) = (self.clone(), children.to_vec());
            let child = others.remove(position);
            partial.open.extend([Task::Arrange(rest, others), Task::Match(first, child)]);
            partial
        };
        Ok((0..places).map(taking).collect())
    }
}
