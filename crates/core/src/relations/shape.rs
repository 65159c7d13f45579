//! A clause apart from its variables' names and its constants, and the rows that match it.

use std::sync::Arc;

use super::reader::Reader;
use super::scope_pattern::{ScopePattern, closed};
use super::sorted_heads;
use crate::atoms::backend::Record;
use crate::columns::{Column, Comparison, NONE};
use crate::{AtomType, Columns, Error, Result};

/// The most ways in which one clause's unordered links are found to match.
pub const MAX_ARRANGEMENTS: usize = 5040;

/// What some atoms are like, with a column for each place in which they may differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    outline: Outline,
    root: Option<usize>,
    domains: Vec<Domain>,
}

/// The atoms that a column admits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Domain {
    /// [Sorted](sorted_heads), unless it admits any.
    pub heads: Option<Vec<u32>>,
    /// Sorted ids.
    pub excluded: Vec<u32>,
}

/// The links of a [`Shape`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outline {
    /// The atom of an id. It is first, so that it sorts before an unordered link's other children.
    Fixed(u32),
    /// A link.
    Link {
        /// Its [head](Record::head).
        head: u32,
        /// Whether its children match in any order. If so they are sorted.
        is_unordered: bool,
        /// Its children.
        children: Vec<Outline>,
    },
    /// A scope, with the column of each of its variables.
    Scope(Arc<ScopePattern>, Vec<Outline>),
    /// Any atom that this column admits.
    Column(usize),
}

/// What is at one place inside a shape's links.
pub(super) enum Leaf {
    Fixed(u32),
    Column(usize),
}

impl Domain {
    /// The positions of the atoms that have one of its types, unless all do.
    pub(super) fn of_its_types(
        &self,
        table: &mut Reader,
        atoms: &Column,
    ) -> Result<Option<Column>> {
        let (on, Some(heads)) = (table.columns, &self.heads) else { return Ok(None) };
        let own = table.backend.heads(atoms)?;
        match heads[..] {
            [only] => on.filter(&own, Comparison::Equal, only),
            _ => {
                on.filter(&on.find(&on.device().upload(heads)?, &own)?, Comparison::Different, NONE)
            }
        }
    }

    /// The positions of the atoms that it does not exclude, unless that is all.
    pub(super) fn not_excluded(&self, on: &Columns, atoms: &Column) -> Result<Option<Column>> {
        if self.excluded.is_empty() {
            return Ok(None);
        }
        on.filter(&on.find(&on.device().upload(&self.excluded)?, atoms)?, Comparison::Equal, NONE)
    }
}

impl Shape {
    /// A shape with a column for each domain, all of which it uses. `root` takes the whole atom.
    pub fn new(outline: Outline, root: Option<usize>, domains: Vec<Domain>) -> Self {
        Self { outline, root, domains }
    }

    pub(super) fn domain(&self, column: usize) -> &Domain {
        &self.domains[column]
    }

    /// The head of all of its matches, if they are links of one type.
    pub(super) fn head(&self) -> Option<u32> {
        match &self.outline {
            Outline::Link { head, .. } => Some(*head),
            Outline::Scope(pattern, _) => Some(Record::head_for(pattern.scope.atom_type())),
            Outline::Fixed(_) | Outline::Column(_) => None,
        }
    }

    pub(super) fn may_have_head(&self, head: u32) -> bool {
        self.head().is_none_or(|own| own == head)
    }

    /// The atoms from `from` on that have the right type to match as a whole.
    pub(super) fn candidates(&self, table: &mut Reader, from: u32) -> Result<Column> {
        match self.outline {
            Outline::Fixed(id) => {
                table.columns.repeat(id, usize::from((from..table.end()).contains(&id)))
            }
            Outline::Column(column) => {
                let any = || sorted_heads(AtomType::all());
                table.with_heads(&self.domains[column].heads.clone().unwrap_or_else(any), from)
            }
            _ => table.with_heads(self.head().as_slice(), from),
        }
    }

    /// Each place inside its links, with the heads of those around it, outermost first.
    pub(super) fn leaves(&self) -> Vec<(Leaf, Vec<u32>)> {
        let (mut leaves, mut waiting) = (Vec::new(), vec![(&self.outline, Vec::new())]);
        while let Some((outline, mut path)) = waiting.pop() {
            match outline {
                Outline::Link { head, children, .. } => {
                    path.push(*head);
                    waiting.extend(children.iter().map(|child| (child, path.clone())));
                }
                Outline::Scope(..) => {}
                _ if path.is_empty() => {}
                Outline::Fixed(id) => leaves.push((Leaf::Fixed(*id), path)),
                Outline::Column(column) => leaves.push((Leaf::Column(*column), path)),
            }
        }
        leaves
    }

    /// The columns of the matches among some atoms, in no order and with repeats.
    pub(super) fn rows(&self, table: &mut Reader, atoms: &Column) -> Result<Vec<Column>> {
        let mut start = Partial { columns: vec![None; self.domains.len()], open: Vec::new() };
        start.open.push(Task::Match(&self.outline, atoms.clone()));
        let root = self.root.map(Outline::Column);
        start.open.extend(root.iter().map(|root| Task::Match(root, atoms.clone())));

        let mut waiting = Vec::from_iter((!atoms.is_empty()).then_some(start));
        let (mut complete, mut tried) = (Vec::new(), 0);
        while let Some(mut partial) = waiting.pop() {
            match partial.open.pop() {
                None => complete.push(partial.columns.into_iter().flatten().collect()),
                Some(task) => waiting.extend(partial.advance(task, self, table, &mut tried)?),
            }
        }
        table.columns.stack(&complete, self.domains.len())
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
    /// Drops the rows whose atom a domain excludes.
    Exclude(&'a Domain, Column),
    /// Drops the rows whose atom has a free variable.
    Close(Column),
}

impl<'a> Partial<'a> {
    /// Does one task, and gives the ways to go on that still have rows.
    fn advance(
        mut self,
        task: Task<'a>,
        shape: &'a Shape,
        table: &mut Reader,
        tried: &mut usize,
    ) -> Result<Vec<Self>> {
        let on = table.columns;
        let is_found = |ids: &Column| on.filter(ids, Comparison::Different, NONE);
        let kept = match task {
            Task::Arrange(outlines, children) => {
                return self.arrangements(outlines, &children, tried);
            }
            Task::Exclude(domain, atoms) => domain.not_excluded(on, &atoms)?,
            Task::Close(atoms) => closed(table, &atoms)?,
            Task::Match(Outline::Scope(pattern, outlines), atoms) => {
                let (rows, values) = pattern.rows(table, &atoms)?;
                self.keep(on, &rows)?;
                self.open
                    .extend(outlines.iter().zip(values).map(|(own, ids)| Task::Match(own, ids)));
                return Ok(Vec::from_iter((!rows.is_empty()).then_some(self)));
            }
            Task::Match(Outline::Fixed(id), atoms) => on.filter(&atoms, Comparison::Equal, *id)?,
            Task::Match(Outline::Column(column), atoms) => {
                match (self.columns[*column].replace(atoms.clone()), shape.domain(*column)) {
                    (Some(earlier), _) => on.filter(&atoms, Comparison::Equal, &earlier)?,
                    (None, domain) => {
                        if !domain.excluded.is_empty() {
                            self.open.push(Task::Exclude(domain, atoms.clone()));
                        }
                        domain.of_its_types(table, &atoms)?
                    }
                }
            }
            // A wide link's columns are made only for the rows that are such links.
            Task::Match(link @ Outline::Link { head, children, .. }, links)
                if children.len() > 2
                    && let Some(kept) = is_found(
                        &table.backend.children(&links, *head, children.len() as u32, 1)?[0],
                    )? =>
            {
                self.open.push(Task::Match(link, links));
                Some(kept)
            }
            Task::Match(Outline::Link { head, is_unordered, children: outlines }, links) => {
                let arity = outlines.len() as u32;
                let children = table.backend.children(&links, *head, arity, arity)?;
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
            self.keep(on, &kept)?;
        }
        Ok(vec![self])
    }

    fn keep(&mut self, on: &Columns, rows: &Column) -> Result<()> {
        let open = self.open.iter_mut().flat_map(|task| match task {
            Task::Match(_, atoms) | Task::Exclude(_, atoms) | Task::Close(atoms) => {
                std::slice::from_mut(atoms)
            }
            Task::Arrange(_, children) => children,
        });
        for column in self.columns.iter_mut().flatten().chain(open) {
            *column = on.gather(column, rows)?;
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
