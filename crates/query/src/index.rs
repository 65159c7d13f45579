//! What stays with a table between queries: for each shape, a sample and some tries.

use std::sync::Arc;

use atomlane_core::table_backend::{Column, FirstNumbers, Inspector, Record};
use atomlane_core::{Atom, AtomId, AtomType, Result, StoredAtom};

use crate::sample::Sample;
use crate::scopes::Spellings;
use crate::shape::Shape;
use crate::trie::{Ops, Trie, in_order};
use crate::walk::Walks;
use crate::zeros::NegativeZeros;

/// The least recently used shape goes when there are more than this, or when together they hold
/// more bytes than this for each atom, beyond a floor.
const MOST_SHAPES: usize = 64;
const BYTES_PER_ATOM: usize = 64;
const FLOOR_BYTES: usize = 64 << 20;

/// The most tries of one shape that outlast a query.
const MOST_ORDERS: usize = 8;

/// Only so many of the most recently used shapes keep their [`Workings`].
const MOST_WORKINGS: usize = 8;

#[derive(Default)]
pub struct Indexes {
    /// The most recently used is last.
    shapes: Vec<Index>,
    /// The `NumberNode`s, and the table's end when they were read.
    numbers: Option<(FirstNumbers, u32)>,
    pub negative_zeros: NegativeZeros,
    pub spellings: Spellings,
}

/// What is known of one shape's matches. All of it goes when an atom arrives that could be one.
pub struct Index {
    pub shape: Shape,
    /// The table's end when it was last known to be complete.
    end: u32,
    /// Each with its order of columns. The most recently built is last.
    tries: Vec<(Vec<usize>, Arc<Trie>)>,
    sample: Option<Sample>,
    pub walks: Walks,
    workings: Workings,
}

/// What would be made twice in planning one query, and is too large to keep after it.
#[derive(Default)]
struct Workings {
    candidates: Option<Column>,
    /// The matches, sorted as the last trie is and with their columns in its order.
    sorted: Option<Vec<Column>>,
}

impl Indexes {
    /// Takes them out of the table, to be [put back](Self::put_back) when planning is over.
    pub fn take(table: &mut Inspector) -> Self {
        table
            .derived()
            .take()
            .and_then(|derived| derived.downcast().ok())
            .map_or_else(Self::default, |indexes| *indexes)
    }

    pub fn put_back(mut self, table: &mut Inspector) {
        for index in &mut self.shapes {
            index.workings = Workings::default();
            index.walks.end_query();
            index.tries.drain(..index.tries.len().saturating_sub(MOST_ORDERS));
        }
        let room = FLOOR_BYTES + BYTES_PER_ATOM * table.end() as usize;
        let mut held: usize = self.shapes.iter().map(Index::allocated_bytes).sum();
        while self.shapes.len() > MOST_SHAPES || held > room {
            held -= self.shapes.remove(0).allocated_bytes();
        }
        *table.derived() = Some(Box::new(self));
    }

    pub fn of(&mut self, table: &mut Inspector, ops: &Ops, shape: Shape) -> Result<&mut Index> {
        let position = self.shapes.iter().position(|index| index.shape == shape);
        let end = table.end();
        let index = match position.map(|position| self.shapes.remove(position)) {
            Some(index) if index.end == end => index,
            Some(index) if shape.candidates(table, ops, index.end)?.is_empty() => {
                Index { end, ..index }
            }
            _ => Index {
                shape,
                end,
                tries: Vec::new(),
                sample: None,
                walks: Walks::default(),
                workings: Workings::default(),
            },
        };
        if let Some(older) = self.shapes.iter_mut().nth_back(MOST_WORKINGS - 1) {
            older.workings = Workings::default();
        }
        Ok(self.shapes.push_mut(index))
    }

    /// The numbers that `NumberNode`s are named by. Names are parsed on the host, once.
    pub fn numbers(&mut self, table: &mut Inspector) -> Result<FirstNumbers> {
        let head = [Record::head_for(AtomType::NUMBER)];
        if let Some((numbers, end)) = &self.numbers
            && (*end == table.end() || table.with_heads(&head, *end)?.is_empty())
        {
            return Ok(numbers.clone());
        }
        let ids = table.with_heads(&head, 0)?.cast::<AtomId>()?.to_vec()?;
        let nodes = table.fetch(&ids)?;
        let vectors = ids.into_iter().zip(nodes.iter()).filter_map(|(id, node)| match node {
            StoredAtom::Node(atom_type, name) => {
                Some((id, Atom::node(atom_type, name).ok()?.numbers()?))
            }
            StoredAtom::Link(..) => None,
        });
        let numbers = FirstNumbers::upload(table.device(), vectors)?;
        self.numbers = Some((numbers.clone(), table.end()));
        Ok(numbers)
    }
}

impl Index {
    fn allocated_bytes(&self) -> usize {
        self.tries.iter().map(|(_, trie)| trie.allocated_bytes()).sum()
    }

    fn candidates(&mut self, table: &mut Inspector, ops: &Ops) -> Result<Column> {
        let known = self.workings.candidates.take();
        let atoms = known.map_or_else(|| self.shape.candidates(table, ops, 0), Ok)?;
        Ok(self.workings.candidates.insert(atoms).clone())
    }

    pub fn sample(&mut self, table: &mut Inspector, ops: &Ops) -> Result<&mut Sample> {
        let sample = match self.sample.take() {
            Some(sample) => sample,
            None => {
                let atoms = self.candidates(table, ops)?;
                Sample::draw(table, ops, &self.shape, &atoms)?
            }
        };
        Ok(self.sample.insert(sample))
    }

    /// All matches, with their columns in `order`, if that trie has been built.
    pub fn trie(&self, order: &[usize]) -> Option<Arc<Trie>> {
        self.tries.iter().find(|(own, _)| own == order).map(|(_, trie)| trie.clone())
    }

    pub fn build(
        &mut self,
        table: &mut Inspector,
        ops: &Ops,
        order: &[usize],
    ) -> Result<Arc<Trie>> {
        let sorted = match self.workings.sorted.take().zip(self.tries.last()) {
            Some((rows, (earlier, _))) => {
                let place = |column| earlier.iter().position(|own| own == column);
                ops.resorted(rows, &order.iter().filter_map(place).collect::<Vec<_>>())?
            }
            None => {
                let atoms = self.candidates(table, ops)?;
                self.workings.candidates = None;
                let rows = self.shape.rows(table, ops, &atoms)?;
                drop(atoms);
                ops.sorted(in_order(rows, order))?
            }
        };
        let trie = Trie::of_sorted(ops, &sorted)?;
        self.tries.push((order.to_vec(), trie.clone()));
        self.workings.sorted = Some(sorted);
        Ok(trie)
    }
}
