//! A clause apart from its variables' names and its constants, and the rows that match it.

use std::sync::Arc;

use super::matcher::Matcher;
use super::reader::Reader;
use super::scope_pattern::ScopePattern;
use super::sorted_heads;
use crate::atoms::backend::Record;
use crate::columns::{Column, Comparison, NONE};
use crate::{AtomType, Columns, Result};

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
    /// Any atom of a domain, which is not kept.
    Any(Domain),
    /// A run of a link's children, each of which this column admits. It has their sequence.
    Glob {
        /// The column.
        column: usize,
        /// The fewest children.
        least: u32,
        /// The most.
        most: u32,
    },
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
        match self.excluded[..] {
            [] => Ok(None),
            [only] => on.filter(atoms, Comparison::Different, only),
            ref all => {
                on.filter(&on.find(&on.device().upload(all)?, atoms)?, Comparison::Equal, NONE)
            }
        }
    }
}

impl Shape {
    /// A shape with a column for each domain, all of which it uses. `root` takes the whole atom.
    pub fn new(outline: Outline, root: Option<usize>, domains: Vec<Domain>) -> Self {
        Self { outline, root, domains }
    }

    /// The same with no atom excluded, if some are and that only drops the rows that have them.
    pub(super) fn unrestricted(&self) -> Option<Self> {
        fn is_plain(outline: &Outline) -> bool {
            match outline {
                Outline::Link { is_unordered, children, .. } => {
                    !is_unordered && children.iter().all(is_plain)
                }
                leaf => matches!(leaf, Outline::Fixed(_) | Outline::Column(_)),
            }
        }
        let excludes = self.domains.iter().any(|domain| !domain.excluded.is_empty());
        let mut shape = (excludes && is_plain(&self.outline)).then(|| self.clone())?;
        shape.domains.iter_mut().for_each(|domain| domain.excluded.clear());
        Some(shape)
    }

    pub(super) fn domain(&self, column: usize) -> &Domain {
        &self.domains[column]
    }

    /// The head of all of its matches, if they are links of one type.
    pub(super) fn head(&self) -> Option<u32> {
        match &self.outline {
            Outline::Link { head, .. } => Some(*head),
            Outline::Scope(pattern, _) => Some(Record::head_for(pattern.scope.atom_type())),
            _ => None,
        }
    }

    pub(super) fn may_have_head(&self, head: u32) -> bool {
        self.head().is_none_or(|own| own == head)
    }

    /// The atoms from `from` on that have the right type to match as a whole.
    pub(super) fn candidates(&self, table: &mut Reader, from: u32) -> Result<Column> {
        let heads_of =
            |domain: &Domain| domain.heads.clone().unwrap_or_else(|| sorted_heads(AtomType::all()));
        match &self.outline {
            Outline::Fixed(id) => {
                table.columns.repeat(*id, usize::from((from..table.end()).contains(id)))
            }
            Outline::Column(column) => table.with_heads(&heads_of(&self.domains[*column]), from),
            Outline::Any(domain) => table.with_heads(&heads_of(domain), from),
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
                Outline::Scope(..) | Outline::Any(_) | Outline::Glob { .. } => {}
                _ if path.is_empty() => {}
                Outline::Fixed(id) => leaves.push((Leaf::Fixed(*id), path)),
                Outline::Column(column) => leaves.push((Leaf::Column(*column), path)),
            }
        }
        leaves
    }

    /// Whether its unordered links can match in so many ways that it is best matched last, with the
    /// values that other relations leave for its columns.
    pub fn has_many_arrangements(&self) -> bool {
        const MOST_LISTED: u64 = 720;
        let orders = |outline: &Outline| match outline {
            Outline::Link { is_unordered: true, children, .. } => {
                let free = children.iter().filter(|child| matches!(child, Outline::Column(_)));
                (1..=free.count() as u64).fold(1, u64::saturating_mul)
            }
            _ => 1,
        };
        self.outline.parts().map(orders).fold(1, u64::saturating_mul) > MOST_LISTED
    }

    /// The columns of the matches among some atoms, in no order and with repeats.
    pub(super) fn rows(&self, table: &mut Reader, atoms: &Column) -> Result<Vec<Column>> {
        self.rows_among(table, atoms, &vec![None; self.domains.len()])
    }

    /// Only those that have one of the `wanted` ids in each column that has a set of them.
    pub(super) fn rows_among(
        &self,
        table: &mut Reader,
        atoms: &Column,
        wanted: &[Option<Column>],
    ) -> Result<Vec<Column>> {
        let root = self.root.map(Outline::Column);
        Matcher::new(table, &self.domains, wanted).rows(root.iter().chain([&self.outline]), atoms)
    }
}

impl Outline {
    /// Itself and all of its parts.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            waiting.pop().inspect(|next| {
                if let Self::Link { children, .. } = next {
                    waiting.extend(children);
                }
            })
        })
    }
}
