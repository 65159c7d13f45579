//! The table that gives each distinct atom an id.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::backend::TableOptions;
use super::sets::Rows;
use super::state::State;
use super::values::Values;
use crate::{
    Atom, AtomId, AtomRef, AtomType, Batch, BatchIds, Buffer, Columns, Device, DeviceSets, Fetched,
    Result, Sets, Transaction, Value,
};

/// A set of atoms in device memory, in which equal atoms are one atom with one id.
///
/// Ids count up from 0, and none is given twice. Every call that fails leaves the table as it was.
/// Each call has a fixed cost on a GPU, so prefer the forms that take many atoms. Clones share the
/// table.
///
/// | To | One | Many, on the host | A column, on the device |
/// | --- | --- | --- | --- |
/// | Add atoms | [`add`](Self::add), [`add_node`](Self::add_node), [`add_link`](Self::add_link) | [`add_batch`](Self::add_batch), [`transaction`](Self::transaction) | [`add_links`](Self::add_links) |
/// | Find the id of an atom | [`find`](Self::find) | [`find_batch`](Self::find_batch) | [`find_links`](Self::find_links), [`atoms_of_type`](Self::atoms_of_type) |
/// | Read the atom of an id | [`get`](Self::get) | [`get_many`](Self::get_many), [`fetch`](Self::fetch) | |
/// | List the links that hold an atom | [`incoming`](Self::incoming) | [`incoming_many`](Self::incoming_many), [`incoming_by_type`](Self::incoming_by_type) | [`intersect_columns`](Self::intersect_columns) |
/// | List those that hold several | [`intersect`](Self::intersect) | [`intersect_many`](Self::intersect_many) | [`intersect_columns`](Self::intersect_columns) |
/// | Read values | [`value`](Self::value), [`values`](Self::values) | [`values_many`](Self::values_many) | [`gather`](Self::gather) |
/// | Change values | [`set_value`](Self::set_value), [`remove_value`](Self::remove_value) | [`transaction`](Self::transaction) | [`scatter`](Self::scatter), [`scatter_add`](Self::scatter_add) |
/// | Write or read atoms with their values | | [`store`](Self::store), [`load`](Self::load), [`look_up`](Self::look_up) | |
/// | Remove atoms | | [`remove`](Self::remove), [`remove_recursively`](Self::remove_recursively) | |
#[derive(Clone)]
pub struct AtomTable {
    state: Arc<Mutex<State>>,
    columns: Columns,
}

/// # The table itself
impl AtomTable {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Self::with_options(device, TableOptions::default())
    }

    /// A table with settings that only a test of a backend needs.
    #[doc(hidden)]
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
}

/// # Adding atoms
impl AtomTable {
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
}

/// # From an atom to its id
impl AtomTable {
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
}

/// # From an id to its atom
impl AtomTable {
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
}

/// # Incoming sets
impl AtomTable {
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
}

/// # Values, an atom at a time
impl AtomTable {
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
    #[doc(hidden)]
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
