//! What the catalogue has for one shape: a sample, indexes, and the results of walks.

use super::reader::Reader;
use super::sample::Sample;
use super::walk::Visits;
use super::{Access, AccessPath, Among, Relation, Runs, Shape, Trie};
use crate::Result;
use crate::columns::{Column, permuted};

/// The most indexes of one shape, and the most results of walks, that outlast a query.
const MOST_ORDERS: usize = 8;
const MOST_WALKED: usize = 16;
/// A sample is drawn again once one in so many of its candidates has come or gone.
const MOST_DRIFT: usize = 4;
/// Copying a row out of a run costs about what this many searches do, and so does opening the run.
const SEARCHES_PER_COPY: usize = 4;
const SEARCHES_PER_RUN: usize = 256;

/// A table's end and its number of removed atoms, which together change whenever its atoms do.
pub(crate) type Moment = (u32, usize);

pub(super) struct Entry {
    pub shape: Shape,
    pub last_use: (u64, Moment),
    /// What it held when it was last put to rest.
    pub bytes: usize,
    pub visits: Visits,
    /// The table's end when arrivals were last counted, and when there last were any.
    seen: u32,
    grown: u32,
    pub sample: Option<Sample>,
    /// The candidates that have come or gone since the sample was drawn.
    drift: usize,
    /// The most recently built is last.
    indexes: Vec<Index>,
    /// Whole relations, by their constants and order of columns.
    walked: Vec<(Vec<Option<u32>>, Vec<usize>, Trie)>,
    workings: Workings,
}

/// The matches among the atoms before `end`, with the shape's columns in an order.
struct Index {
    order: Vec<usize>,
    runs: Runs,
    end: u32,
}

/// What would be made twice in planning one query, and is too large to keep after it.
#[derive(Default)]
struct Workings {
    candidates: Option<Column>,
    /// The matches, sorted as the last index is and with their columns in its order.
    sorted: Option<Vec<Column>>,
}

impl Entry {
    pub fn new(shape: Shape) -> Self {
        let (last_use, bytes, visits, seen, grown, sample, drift) = Default::default();
        let (indexes, walked, workings) = Default::default();
        Self {
            shape,
            last_use,
            bytes,
            visits,
            seen,
            grown,
            sample,
            drift,
            indexes,
            walked,
            workings,
        }
    }

    pub fn end_query(&mut self) {
        self.workings = Workings::default();
        self.visits.end_query();
        self.indexes.drain(..self.indexes.len().saturating_sub(MOST_ORDERS));
        self.walked.drain(..self.walked.len().saturating_sub(MOST_WALKED));
        let indexes = self.indexes.iter().map(|index| index.runs.allocated_bytes());
        self.bytes =
            indexes.chain(self.walked.iter().map(|(.., trie)| trie.allocated_bytes())).sum();
    }

    /// What must outlast an eviction. A sample that has drifted cannot be drawn again as it is, and
    /// another could change the order of a query's rows while the table stays as it is.
    pub fn pinned(self, now: Moment) -> Option<Self> {
        let Self { shape, last_use, seen, sample, drift, .. } = self;
        let is_pinned = drift > 0 && sample.is_some() && last_use.1 == now;
        is_pinned.then(|| Self { last_use, seen, sample, drift, ..Self::new(shape) })
    }

    pub fn count_arrivals(&mut self, table: &mut Reader) -> Result<()> {
        let has_rows = !self.indexes.is_empty() || !self.walked.is_empty();
        if self.seen < table.end() && (has_rows || self.sample.is_some()) {
            let arrivals = self.shape.candidates(table, self.seen)?.len();
            if arrivals > 0 {
                (self.grown, self.drift) = (table.end(), self.drift + arrivals);
                (self.walked, self.workings) = Default::default();
            }
        }
        self.seen = table.end();
        Ok(())
    }

    /// So many of some atoms, which are about to be removed, have the right type to match.
    pub fn removing(&mut self, table: &mut Reader, atoms: &Column, candidates: usize) {
        self.drift += candidates;
        let has_rows = !self.indexes.is_empty() || !self.walked.is_empty();
        if has_rows && !self.shape.rows(table, atoms).is_ok_and(|rows| rows[0].is_empty()) {
            (self.indexes, self.walked) = Default::default();
            self.visits = Visits::default();
        }
    }

    pub fn sample(&mut self, table: &mut Reader) -> Result<&mut Sample> {
        let sample = match self.sample.take() {
            Some(sample) if self.drift <= sample.candidates / MOST_DRIFT => sample,
            _ => {
                self.drift = 0;
                Sample::draw(table, &self.shape, &mut self.workings.candidates)?
            }
        };
        Ok(self.sample.insert(sample))
    }

    /// The position of an index, which it brings up to date, if there is one.
    fn index(&mut self, table: &mut Reader, order: &[usize]) -> Result<Option<usize>> {
        let Some(at) = self.indexes.iter().position(|index| index.order == order) else {
            return Ok(None);
        };
        let index = &mut self.indexes[at];
        if index.end < self.grown {
            let atoms = self.shape.candidates(table, index.end)?;
            index.runs.add(table.columns, permuted(&self.shape.rows(table, &atoms)?, order))?;
            index.end = table.end();
        }
        Ok(Some(at))
    }

    fn build(&mut self, table: &mut Reader, order: Vec<usize>) -> Result<usize> {
        let on = table.columns;
        let sorted = match self.workings.sorted.take().zip(self.indexes.last()) {
            Some((rows, earlier)) => {
                let place = |column| earlier.order.iter().position(|own| own == column);
                on.resorted(&rows, &Vec::from_iter(order.iter().filter_map(place)))?
            }
            None => {
                let known = self.workings.candidates.take();
                let atoms = known.map_or_else(|| self.shape.candidates(table, 0), Ok)?;
                let rows = permuted(&self.shape.rows(table, &atoms)?, &order);
                drop(atoms);
                on.sorted_rows(rows)?
            }
        };
        let mut runs = Runs::default();
        runs.push(Trie::of_sorted(on, &sorted)?);
        self.indexes.push(Index { order, runs, end: table.end() });
        self.workings.sorted = Some(sorted);
        Ok(self.indexes.len() - 1)
    }

    /// The runs of an index that have a relation's constants, below those.
    fn below(&self, table: &Reader, at: usize, relation: &Relation) -> Result<Vec<Trie>> {
        let runs = self.indexes[at].runs.tries().iter();
        let runs = runs.map(|run| run.below(table.columns, relation.constant_ids()));
        runs.filter(|run| !run.as_ref().is_ok_and(Trie::is_empty)).collect()
    }

    pub fn runs(
        &mut self,
        table: &mut Reader,
        relation: &Relation,
        order: &[usize],
        searches: usize,
    ) -> Result<Vec<Trie>> {
        let order = relation.index_order(order);
        let at = self.index(table, &order)?.map_or_else(|| self.build(table, order), Ok)?;
        self.indexes[at].runs.charge(table.columns, searches)?;
        self.below(table, at, relation)
    }

    pub fn at_hand(
        &mut self,
        table: &mut Reader,
        relation: &Relation,
        order: &[usize],
    ) -> Result<Option<Trie>> {
        if let Some(at) = self.index(table, &relation.index_order(order))? {
            let mut runs = self.below(table, at, relation)?;
            return match runs.len() {
                0 => empty(table, order.len()).map(Some),
                1 => Ok(runs.pop()),
                _ => Ok(None),
            };
        }
        let mut walked = self.walked.iter();
        let found =
            walked.find(|(constants, own, _)| *constants == relation.constants && own == order);
        Ok(found.map(|(.., trie)| trie.clone()))
    }

    pub fn access(
        &mut self,
        table: &mut Reader,
        relation: &Relation,
        order: &[usize],
        among: &dyn Fn(usize) -> Result<Option<Among>>,
    ) -> Result<Access> {
        let (on, index_order) = (table.columns, relation.index_order(order));
        if let Some(trie) = self.at_hand(table, relation, order)? {
            return Ok(Access { trie, path: AccessPath::Kept, is_complete: true });
        }
        if let Some(at) = self.index(table, &index_order)? {
            return self.narrowed(table, at, relation, among(order[0])?);
        }
        if let Some(rows) = self.arranged_among(table, relation, among)? {
            let trie = Trie::of_rows(on, permuted(&rows, order))?;
            return Ok(Access { trie, path: AccessPath::Walked, is_complete: false });
        }
        if let Some((atoms, is_complete)) = self.walk(table, relation, among)? {
            let rows = on.rows_with(self.shape.rows(table, &atoms)?, &relation.constants)?;
            let trie = Trie::of_rows(on, permuted(&rows, order))?;
            if is_complete {
                self.walked.push((relation.constants.clone(), order.to_vec(), trie.clone()));
            }
            return Ok(Access { trie, path: AccessPath::Walked, is_complete });
        }
        let at = self.build(table, index_order)?;
        let trie = self.below(table, at, relation)?.pop();
        let trie = trie.map_or_else(|| empty(table, order.len()), Ok)?;
        Ok(Access { trie, path: AccessPath::Built, is_complete: true })
    }

    /// The wanted rows of a shape that has too many to list, unless all are wanted.
    fn arranged_among(
        &self,
        table: &mut Reader,
        relation: &Relation,
        among: &dyn Fn(usize) -> Result<Option<Among>>,
    ) -> Result<Option<Vec<Column>>> {
        if !self.shape.has_many_arrangements() {
            return Ok(None);
        }
        let (on, mut wanted) = (table.columns, vec![None; relation.constants.len()]);
        for (own, column) in relation.free_columns().enumerate() {
            let set = among(own)?.map(|(ids, part)| on.id_set(&ids, part, table.id_bound()));
            wanted[column] = set.transpose()?;
        }
        if wanted.iter().all(Option::is_none) {
            return Ok(None);
        }
        let atoms = self.shape.candidates(table, 0)?;
        on.rows_with(self.shape.rows_among(table, &atoms, &wanted)?, &relation.constants).map(Some)
    }

    /// One trie of the wanted rows of several runs. It merges them if all rows are wanted.
    fn narrowed(
        &mut self,
        table: &mut Reader,
        at: usize,
        relation: &Relation,
        keys: Option<Among>,
    ) -> Result<Access> {
        let (on, path) = (table.columns, AccessPath::Kept);
        if keys.is_none() && relation.constant_ids().next().is_none() {
            self.indexes[at].runs.charge(on, usize::MAX)?;
            return Ok(Access {
                trie: self.indexes[at].runs.tries()[0].clone(),
                path,
                is_complete: true,
            });
        }
        let keys =
            keys.map(|(values, part)| on.id_set(&values, part, table.id_bound())).transpose()?;
        let runs = self.below(table, at, relation)?;
        let tables =
            runs.iter().map(|run| run.rows(on, keys.as_ref())).collect::<Result<Vec<_>>>()?;
        let rows = on.stack(&tables, runs[0].width())?;
        let searches = keys.as_ref().map_or(0, |keys| keys.len());
        let cost = SEARCHES_PER_RUN + searches + SEARCHES_PER_COPY * rows[0].len();
        self.indexes[at].runs.charge(on, cost)?;
        Ok(Access { trie: Trie::of_rows(on, rows)?, path, is_complete: keys.is_none() })
    }
}

fn empty(table: &Reader, width: usize) -> Result<Trie> {
    Trie::of_sorted(table.columns, &table.columns.stack(&[], width)?)
}
