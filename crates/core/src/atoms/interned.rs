//! The table that gives each distinct atom an id.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::backend::{AtomTableBackend, Extent, LinkColumns, Record, TableOptions};
use super::limits::check_kind;
use super::removal::Removed;
use super::sets::Rows;
use super::values::Values;
use crate::columns::{Column, Comparison, NONE};
use crate::relations::Catalogue;
use crate::{
    Atom, AtomId, AtomRef, AtomType, Batch, BatchIds, Buffer, Columns, Device, DeviceSets, Error,
    Fetched, Result, Sets, Transaction, Value,
};

/// A set of atoms in device memory, in which equal atoms are one atom with one id.
///
/// Ids count up from 0, and none is given twice. Every call that fails leaves the table as it was.
/// Each call has a fixed cost on a GPU, so prefer the forms that take many atoms. Clones share the
/// table.
#[derive(Clone)]
pub struct AtomTable {
    state: Arc<Mutex<State>>,
    columns: Columns,
}

pub(crate) struct State {
    pub backend: Box<dyn AtomTableBackend>,
    pub columns: Columns,
    pub values: Values,
    pub removed: Removed,
    pub catalogue: Catalogue,
}

impl AtomTable {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Self::with_options(device, TableOptions::default())
    }

    /// A table with settings that only a test of a backend needs.
    pub fn with_options(device: &Device, options: TableOptions) -> Result<Self> {
        // SAFETY: the backend stays private, and is given only checked ids and batches packed here.
        let backend = unsafe { (device.0.builtins.table)(device, options) }?;
        let columns = Columns::new(device, options)?;
        let (values, (removed, catalogue)) = (Values::new(columns.clone()), Default::default());
        let state = State { backend, columns: columns.clone(), values, removed, catalogue };
        Ok(Self { state: Arc::new(Mutex::new(state)), columns })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        self.columns.device()
    }

    /// The operations on columns of its device.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// The number of its atoms.
    pub fn len(&self) -> usize {
        let state = self.state.lock();
        state.backend.extent().atoms as usize - state.removed.count
    }

    /// The ids of the atoms that it has now, in order.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = AtomId> + Clone + use<> {
        self.state.lock().ids()
    }

    /// Whether it has given an id, and not removed that atom.
    pub fn contains(&self, id: AtomId) -> bool {
        self.state.lock().check_ids(&[id]).is_ok()
    }

    /// Whether it has no atoms.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that its atoms, their index and their numbers hold on its device, in bytes.
    pub fn allocated_bytes(&self) -> u64 {
        let state = self.state.lock();
        state.backend.allocated_bytes()
            + state.values.allocated_bytes()
            + state.catalogue.sequences.allocated_bytes()
    }

    /// The number of atoms of each type that has any, by the types' names.
    pub fn count_types(&self) -> Result<Vec<(AtomType, u64)>> {
        let by_code = self.state.lock().backend.count_types()?;
        let mut counts: Vec<_> =
            by_code.into_iter().map(|(code, count)| (AtomType::from_code(code), count)).collect();
        counts.sort();
        Ok(counts)
    }

    /// Runs `change`, and undoes all that it did if it fails; the ids that it was given are then
    /// void. Other calls on the table wait meanwhile, so `change` must not make any.
    pub fn transaction<T>(&self, change: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        state.reclaim()?;
        let mut transaction = Transaction::begin(&mut state);
        let outcome = change(&mut transaction)?;
        transaction.commit().map(|()| outcome)
    }

    /// Adds an atom with all that it holds, unless it is there, and gives its id.
    pub fn add(&self, atom: &Atom) -> Result<AtomId> {
        self.add_one(|batch| batch.atom(atom))
    }

    /// Adds a node, unless it is there, and gives its id.
    pub fn add_node(&self, atom_type: AtomType, name: &str) -> Result<AtomId> {
        self.add_one(|batch| batch.node(atom_type, name))
    }

    /// Adds a link, unless it is there, and gives its id.
    pub fn add_link(&self, atom_type: AtomType, children: &[AtomId]) -> Result<AtomId> {
        let children: Vec<AtomRef> = children.iter().map(|&child| child.into()).collect();
        self.add_one(|batch| batch.link(atom_type, &children))
    }

    fn add_one(&self, append: impl FnOnce(&mut Batch) -> Result<AtomRef>) -> Result<AtomId> {
        let mut batch = Batch::new();
        append(&mut batch)?;
        Ok(self.add_batch(&batch)?.as_slice()[batch.len() - 1])
    }

    /// Adds the atoms of a batch that are not there, and gives the ids of all.
    pub fn add_batch(&self, batch: &Batch) -> Result<BatchIds> {
        self.transaction(|change| change.add_batch(batch))
    }

    /// Adds a link for each row of columns on the device, and gives a column of their ids.
    pub fn add_links(
        &self,
        atom_type: AtomType,
        children: &[&Buffer<AtomId>],
    ) -> Result<Buffer<AtomId>> {
        self.transaction(|change| change.add_links(atom_type, children))
    }

    /// The id of an atom, if it is there.
    pub fn find(&self, atom: &Atom) -> Result<Option<AtomId>> {
        let mut batch = Batch::new();
        let wanted = batch.atom(atom)?;
        Ok(self.find_batch(&batch)?.get(wanted))
    }

    /// The ids of the atoms of a batch that are there.
    pub fn find_batch(&self, batch: &Batch) -> Result<BatchIds> {
        self.state.lock().find_batch(batch)
    }

    /// The id of the link for each row of columns on the device, or [`AtomId::NONE`]. The columns
    /// may hold `NONE` too, so that one lookup can feed the next.
    pub fn find_links(
        &self,
        atom_type: AtomType,
        children: &[&Buffer<AtomId>],
    ) -> Result<Buffer<AtomId>> {
        self.state.lock().with_links(atom_type, children, |state, rows, links| {
            state.refuse_removed(rows.columns().ids)?;
            state.backend.find_links(links)
        })
    }

    /// An atom with all that it holds.
    pub fn get(&self, id: AtomId) -> Result<Atom> {
        Ok(self.get_many(&[id])?.remove(0))
    }

    /// Many atoms, each with all that it holds.
    pub fn get_many(&self, ids: &[AtomId]) -> Result<Vec<Atom>> {
        self.state.lock().trees(ids)
    }

    /// Many atoms, with their children as ids.
    pub fn fetch(&self, ids: &[AtomId]) -> Result<Fetched> {
        self.state.lock().fetch(ids)
    }

    /// Builds the incoming index now. Otherwise the first query after a change does.
    pub fn build_index(&self) -> Result<()> {
        self.state.lock().backend.build_index()
    }

    /// Frees the incoming index and the indexes of queries. They are built again when next needed.
    pub fn drop_indexes(&self) {
        let mut state = self.state.lock();
        state.backend.drop_index();
        let now = state.moment();
        state.catalogue.drop_indexes(now);
    }

    /// The links that hold an atom, sorted and without repeats.
    pub fn incoming(&self, id: AtomId) -> Result<Vec<AtomId>> {
        self.intersect(&[id])
    }

    /// The links that hold all of some atoms, sorted and without repeats.
    pub fn intersect(&self, ids: &[AtomId]) -> Result<Vec<AtomId>> {
        self.incoming_of(ids, ids.len())?.links.to_vec()
    }

    /// [`incoming`](Self::incoming) for each atom.
    pub fn incoming_many(&self, ids: &[AtomId]) -> Result<Sets<AtomId>> {
        self.incoming_of(ids, 1)?.download()
    }

    /// [`intersect`](Self::intersect) for each row.
    pub fn intersect_many<const N: usize>(&self, rows: &[[AtomId; N]]) -> Result<Sets<AtomId>> {
        self.incoming_of(rows.as_flattened(), N)?.download()
    }

    /// [`intersect`](Self::intersect) for each row of columns on the device, where the answer stays.
    pub fn intersect_columns(&self, columns: &[&Buffer<AtomId>]) -> Result<DeviceSets<AtomId>> {
        let rows = Rows::join(self.device(), columns)?;
        let mut state = self.state.lock();
        state.check_given(&rows)?;
        rows.incoming(&mut *state.backend)
    }

    fn incoming_of(&self, ids: &[AtomId], width: usize) -> Result<DeviceSets<AtomId>> {
        let rows = Rows::upload(self.device(), ids, width)?;
        self.with_ids(ids, |state| rows.incoming(&mut *state.backend))
    }

    /// Sets an atom's value under a key. The key is not added to the table.
    pub fn set_value(&self, id: AtomId, key: &Atom, value: Value) -> Result<()> {
        self.transaction(|change| change.set_value(id, key, value))
    }

    /// Erases an atom's value under a key, if it has one.
    pub fn remove_value(&self, id: AtomId, key: &Atom) -> Result<()> {
        self.transaction(|change| change.remove_value(id, key))
    }

    /// An atom's value under a key, if it has one.
    pub fn value(&self, id: AtomId, key: &Atom) -> Result<Option<Value>> {
        let mut found = self.with_ids(&[id], |state| state.values.of(&[id], Some(key)))?;
        Ok(found.remove(0).pop().map(|(_, value)| value))
    }

    /// All of an atom's keys and values, in the order of the keys.
    pub fn values(&self, id: AtomId) -> Result<Vec<(Atom, Value)>> {
        Ok(self.values_many(&[id])?.remove(0))
    }

    /// [`values`](Self::values) for each atom.
    pub fn values_many(&self, ids: &[AtomId]) -> Result<Vec<Vec<(Atom, Value)>>> {
        self.with_ids(ids, |state| state.values.of(ids, None))
    }

    /// The atoms that have any value, sorted.
    pub fn atoms_with_values(&self) -> Result<Vec<AtomId>> {
        self.state.lock().values.holders()
    }

    fn with_ids<T>(&self, ids: &[AtomId], read: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        state.check_ids(ids)?;
        read(&mut state)
    }
}

/// Clones of one table are equal.
impl PartialEq for AtomTable {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }
}

impl State {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = AtomId> + Clone + use<> {
        let removed = self.removed.clone();
        (0..self.backend.extent().atoms).map(AtomId).filter(move |&id| !removed.contains(id))
    }

    pub fn find_batch(&mut self, batch: &Batch) -> Result<BatchIds> {
        self.check_batch(batch)?;
        batch.resolve(|atoms| self.backend.find(atoms))
    }

    pub(super) fn with_links(
        &mut self,
        atom_type: AtomType,
        children: &[&Buffer<AtomId>],
        identify: impl FnOnce(&mut Self, &Rows, LinkColumns) -> Result<Buffer<u32>>,
    ) -> Result<Buffer<AtomId>> {
        check_kind(atom_type, true)?;
        let rows = Rows::join(self.columns.device(), children)?;
        if rows.is_empty() {
            return self.columns.device().allocate(0);
        }
        let head = Record::head_for(atom_type);
        let links =
            LinkColumns { head, unordered: atom_type.is_unordered(), children: rows.columns() };
        identify(self, &rows, links)?.cast()
    }

    pub fn roll_back(&mut self, before: Extent) {
        if self.backend.extent() != before {
            self.backend.roll_back(before);
            self.catalogue.clear();
        }
    }

    pub fn check_ids(&self, ids: &[AtomId]) -> Result<()> {
        self.check_largest(ids.iter().map(|id| id.0).max())?;
        self.removed.check(ids.iter().copied())
    }

    pub fn check_largest(&self, largest: Option<u32>) -> Result<()> {
        match largest {
            Some(id) if id >= self.backend.extent().atoms => Err(Error::UnknownAtom { id }),
            _ => Ok(()),
        }
    }

    pub fn check_batch(&self, batch: &Batch) -> Result<()> {
        self.check_largest(batch.largest_id())?;
        self.removed.check(batch.ids())
    }

    /// The ids in a column that name no atom, apart from [`AtomId::NONE`].
    pub fn unknown_ids(&mut self, ids: &Column) -> Result<Vec<AtomId>> {
        let (heads, on) = (self.backend.heads(ids)?, &self.columns);
        let unnamed = on.gather(ids, &on.positions_where(&heads, Comparison::Equal, 0)?)?;
        let others = on.positions_where(&unnamed, Comparison::Different, NONE)?;
        on.gather(&unnamed, &others)?.cast()?.to_vec()
    }

    pub fn refuse_removed(&mut self, ids: &Column) -> Result<()> {
        if self.removed.count == 0 {
            return Ok(());
        }
        let unknown = self.unknown_ids(ids)?;
        self.removed.check(unknown.into_iter())
    }

    /// Changes whenever its atoms do.
    pub fn moment(&self) -> (u32, usize) {
        (self.backend.extent().atoms, self.removed.count)
    }

    pub(super) fn check_given(&mut self, rows: &Rows) -> Result<()> {
        let largest = rows.largest(&self.columns)?;
        self.check_largest(largest)?;
        self.refuse_removed(rows.columns().ids)
    }
}
