//! Changes to a table that take effect together, and what can be read meanwhile.

use std::collections::BTreeMap;

use super::backend::{Extent, IdRows, Record};
use super::limits::{MAX_COLUMNS, check_kind, reserve};
use super::state::State;
use super::values::Set;
use crate::columns::{Column, Comparison};
use crate::{
    Atom, AtomId, AtomType, Batch, BatchIds, Buffer, Columns, Fetched, Result, Value, ValueKinds,
};

/// Fewer links than this are hashed at once, since the next lookup would have to do it.
const FEWEST_UNHASHED: usize = 1 << 12;

/// Changes to an [`AtomTable`](crate::AtomTable) that take effect together or not at all.
pub struct Transaction<'a> {
    pub(crate) state: &'a mut State,
    /// What to go back to, until the transaction succeeds.
    undo: Option<Extent>,
    pub(crate) values: Vec<Set>,
}

impl<'a> Transaction<'a> {
    pub(super) fn begin(state: &'a mut State) -> Self {
        Self { undo: Some(state.backend.extent()), state, values: Vec::new() }
    }

    pub(super) fn commit(mut self) -> Result<()> {
        let State { catalogue, values, .. } = &mut *self.state;
        catalogue.watches.setting(&self.values);
        let set = values.set_all(std::mem::take(&mut self.values));
        set.inspect_err(|_| catalogue.watches.drop_readings())?;
        self.undo = None;
        Ok(())
    }

    /// As [`AtomTable::add_batch`](crate::AtomTable::add_batch).
    pub fn add_batch(&mut self, batch: &Batch) -> Result<BatchIds> {
        self.state.check_batch(batch)?;
        let before = self.state.backend.extent();
        batch
            .resolve(|atoms| self.state.backend.intern(atoms))
            .inspect_err(|_| self.state.roll_back(before))
    }

    /// As [`AtomTable::add_links`](crate::AtomTable::add_links).
    pub fn add_links(
        &mut self,
        atom_type: AtomType,
        children: &[&Buffer<AtomId>],
    ) -> Result<Buffer<AtomId>> {
        self.state.with_links(atom_type, children, |state, rows, links| {
            state.check_given(rows)?;
            state.backend.intern_links(links)
        })
    }

    /// As [`AtomTable::set_value`](crate::AtomTable::set_value).
    pub fn set_value(&mut self, id: AtomId, key: &Atom, value: Value) -> Result<()> {
        self.push_value(id, key, Some(value))
    }

    /// As [`AtomTable::remove_value`](crate::AtomTable::remove_value).
    pub fn remove_value(&mut self, id: AtomId, key: &Atom) -> Result<()> {
        self.push_value(id, key, None)
    }

    fn push_value(&mut self, id: AtomId, key: &Atom, value: Option<Value>) -> Result<()> {
        self.state.check_ids(&[id])?;
        reserve(&mut self.values, 1)?;
        self.values.push((id, key.clone(), value));
        Ok(())
    }

    /// As [`AtomTable::find_batch`](crate::AtomTable::find_batch).
    pub fn find_batch(&mut self, batch: &Batch) -> Result<BatchIds> {
        self.state.find_batch(batch)
    }

    /// As [`AtomTable::fetch`](crate::AtomTable::fetch).
    pub fn fetch(&mut self, ids: &[AtomId]) -> Result<Fetched> {
        self.state.fetch(ids)
    }

    /// As [`AtomTable::get_many`](crate::AtomTable::get_many).
    pub fn get_many(&mut self, ids: &[AtomId]) -> Result<Vec<Atom>> {
        self.state.trees(ids)
    }
}

/// What rules and scripts need beside.
#[doc(hidden)]
impl Transaction<'_> {
    /// As [`AtomTable::columns`](crate::AtomTable::columns).
    pub fn columns(&self) -> &Columns {
        &self.state.columns
    }

    /// The id that the next new atom will get.
    pub fn end(&self) -> u32 {
        self.state.backend.extent().atoms
    }

    /// Each atom that has a value under a key, with that value.
    pub fn values_under(&mut self, key: &Atom) -> Result<BTreeMap<AtomId, Value>> {
        let mut values = self.state.values.under(key)?;
        for (atom, _, value) in self.values.iter().filter(|(_, own, _)| own == key) {
            match value {
                Some(value) => values.insert(*atom, value.clone()),
                None => values.remove(atom),
            };
        }
        Ok(values)
    }

    /// As [`add_links`](Self::add_links), and faster, for rows that all differ.
    ///
    /// # Safety
    ///
    /// They do differ, each id is of an atom in the table, and no other thread has the columns.
    pub unsafe fn add_distinct_links(
        &mut self,
        atom_type: AtomType,
        children: &[&Buffer<AtomId>],
    ) -> Result<Buffer<AtomId>> {
        let is_bulk = children.first().is_some_and(|first| first.len() >= FEWEST_UNHASHED);
        if !is_bulk || atom_type.is_unordered() || children.len() > MAX_COLUMNS {
            return self.add_links(atom_type, children);
        }
        check_kind(atom_type, true)?;
        let children = children.iter().map(|ids| ids.cast()).collect::<Result<Vec<_>>>()?;
        let before = self.state.backend.extent();
        let ids = self.state.backend.intern_distinct_links(Record::head_for(atom_type), &children);
        ids.inspect_err(|_| self.state.roll_back(before))?.cast()
    }

    /// The number of atoms that have ever been removed.
    pub fn removed(&self) -> usize {
        self.state.removed.count
    }

    /// The [head](Record::head) of each atom, or 0 for an id that has none.
    pub fn heads(&mut self, ids: &Buffer<AtomId>) -> Result<Column> {
        self.state.backend.heads(&ids.cast()?)
    }

    /// Fails if a column has the id of a removed atom.
    pub fn refuse_removed(&mut self, ids: &Column) -> Result<()> {
        self.state.refuse_removed(ids)
    }

    /// Whether the incoming index has been built.
    pub fn has_incoming_index(&self) -> bool {
        self.state.backend.indexed_atoms().is_some()
    }

    /// The incoming sets of some atoms, one after another.
    pub fn incoming(&mut self, ids: &[AtomId]) -> Result<Vec<AtomId>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let ids = &self.columns().device().upload(ids)?.cast()?;
        self.state.backend.incoming(IdRows { ids, width: 1 })?.links.cast()?.to_vec()
    }

    /// The keys that stored values may have.
    pub fn keys(&self) -> impl Iterator<Item = &Atom> {
        self.state.values.keys()
    }

    /// What the values under a key may be, apart from those that this transaction sets.
    pub fn kinds_under(&self, key: &Atom) -> ValueKinds {
        self.state.values.kinds(key)
    }

    /// The stored values under a key that are numbers.
    pub fn vectors_under(&mut self, key: &Atom) -> Result<Vec<super::values::columns::Vectors>> {
        self.state.values.vectors_under(key)
    }

    /// The links of some types, in a group for each type that has any, with their arities.
    pub fn arities(&mut self, types: &[AtomType]) -> Result<Vec<(Column, Column)>> {
        let (on, all) = (self.columns().clone(), self.atoms_of_types(types, 0)?.cast()?);
        let heads = self.state.backend.heads(&all)?;
        let group = |head| {
            let links = on.gather(&all, &on.positions_where(&heads, Comparison::Equal, head)?)?;
            Ok((links.clone(), self.state.backend.arities(&links, head)?))
        };
        on.unique(&heads)?.to_vec()?.into_iter().map(group).collect()
    }

    /// Whether any stored value under a key that is not numbers passes a test.
    pub fn has_other_value(&mut self, key: &Atom, test: impl Fn(&Value) -> bool) -> Result<bool> {
        self.state.values.has_other(key, test)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if let Some(before) = self.undo {
            self.state.roll_back(before);
        }
        let now = self.state.moment();
        self.state.catalogue.end_transaction(now);
    }
}
