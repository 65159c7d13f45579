//! What a query planner reads of a table.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::backend::Columns;
use super::column_ops::{Column, ColumnOps};
use super::fetched::read_trees;
use super::interned::State;
use super::values::Set;
use crate::{Atom, AtomId, Batch, BatchIds, Buffer, Device, Fetched, Result, Value};

/// A locked table, in the terms of its backend. [`Transaction::inspect`](crate::Transaction::inspect) gives it.
pub struct Inspector<'a>(pub(super) &'a mut State, pub(super) &'a [Set]);

/// The atoms that have numbers under one key, and the first number of each.
#[derive(Clone, Debug)]
pub struct FirstNumbers {
    /// The atoms, sorted.
    pub atoms: Column,
    /// Their first numbers.
    pub numbers: Buffer<f64>,
    /// Whether any of them has more than one.
    pub has_vectors: bool,
}

impl FirstNumbers {
    /// Uploads vectors that are in the order of their atoms. Empty ones are left out.
    pub fn upload(
        device: &Device,
        vectors: impl IntoIterator<Item = (AtomId, Vec<f64>)>,
    ) -> Result<Self> {
        let (mut atoms, mut numbers, mut has_vectors) = (Vec::new(), Vec::new(), false);
        for (atom, vector) in vectors.into_iter().filter(|(_, vector)| !vector.is_empty()) {
            atoms.push(atom.0);
            numbers.push(vector[0]);
            has_vectors |= vector.len() > 1;
        }
        Ok(Self { atoms: device.upload(&atoms)?, numbers: device.upload(&numbers)?, has_vectors })
    }
}

impl Inspector<'_> {
    /// The table's device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The operations on columns of that device.
    ///
    /// # Safety
    ///
    /// No other thread may change a column while an operation on it is being called.
    pub unsafe fn ops(&self) -> Arc<dyn ColumnOps> {
        self.0.backend.column_ops()
    }

    /// The id that the next new atom will get.
    pub fn end(&self) -> u32 {
        self.0.backend.extent().atoms
    }

    /// As [`AtomTableBackend::heads`](super::backend::AtomTableBackend::heads).
    pub fn heads(&mut self, ids: &Column) -> Result<Column> {
        self.0.backend.heads(ids)
    }

    /// As [`AtomTableBackend::with_heads`](super::backend::AtomTableBackend::with_heads).
    pub fn with_heads(&mut self, heads: &[u32], from: u32) -> Result<Column> {
        self.0.backend.with_heads(heads, from)
    }

    /// As [`AtomTableBackend::children`](super::backend::AtomTableBackend::children).
    pub fn children(
        &mut self,
        links: &Column,
        head: u32,
        arity: u32,
        places: u32,
    ) -> Result<Vec<Column>> {
        self.0.backend.children(links, head, arity, places)
    }

    /// As [`AtomTableBackend::indexed_atoms`](super::backend::AtomTableBackend::indexed_atoms).
    pub fn indexed_atoms(&self) -> Option<u32> {
        self.0.backend.indexed_atoms()
    }

    /// As [`AtomTableBackend::count_incoming`](super::backend::AtomTableBackend::count_incoming).
    pub fn count_incoming(&mut self, ids: &Column) -> Result<u32> {
        if ids.is_empty() { Ok(0) } else { self.0.backend.count_incoming(ids) }
    }

    /// The incoming sets of some atoms, one after another.
    pub fn incoming(&mut self, ids: &Column) -> Result<Column> {
        if ids.is_empty() {
            return Ok(ids.clone());
        }
        Ok(self.0.backend.incoming(Columns { ids, width: 1 })?.links)
    }

    /// As [`AtomTable::find_batch`](crate::AtomTable::find_batch).
    pub fn find_batch(&mut self, batch: &Batch) -> Result<BatchIds> {
        self.0.find_batch(batch)
    }

    /// Fails if a column has the id of a removed atom.
    pub fn refuse_removed(&mut self, ids: &Column) -> Result<()> {
        self.0.refuse_removed(ids)
    }

    /// The atoms in a column, which are all in the table.
    pub fn fetch(&mut self, ids: &[AtomId]) -> Result<Fetched> {
        self.0.check_ids(ids)?;
        Fetched::read(&mut *self.0.backend, ids)
    }

    /// As [`AtomTable::get_many`](crate::AtomTable::get_many).
    pub fn get_many(&mut self, ids: &[AtomId]) -> Result<Vec<Atom>> {
        self.0.check_ids(ids)?;
        read_trees(&mut *self.0.backend, ids)
    }

    /// The numbers under a key as they are now, with those that the transaction has set. Later
    /// changes do not show in them.
    pub fn first_numbers(&mut self, key: &Atom) -> Result<FirstNumbers> {
        if !self.1.iter().any(|(_, own, _)| own == key) {
            return self.0.values.first_numbers(key);
        }
        let values = self.values_under(key)?.into_iter();
        let vectors = values.filter_map(|(atom, value)| Some((atom, value.numbers()?)));
        FirstNumbers::upload(self.device(), vectors)
    }

    /// Each atom that has a value under a key, with that value.
    pub fn values_under(&mut self, key: &Atom) -> Result<BTreeMap<AtomId, Value>> {
        let mut values = self.0.values.under(key)?;
        for (atom, _, value) in self.1.iter().filter(|(_, own, _)| own == key) {
            match value {
                Some(value) => values.insert(*atom, value.clone()),
                None => values.remove(atom),
            };
        }
        Ok(values)
    }

    /// Whether any stored value under a key that is not numbers passes a test.
    pub fn has_other_value(&mut self, key: &Atom, test: impl Fn(&Value) -> bool) -> Result<bool> {
        self.0.values.has_other(key, test)
    }

    /// A place for what the planner derives from the atoms. It is emptied when any leave the table.
    pub fn derived(&mut self) -> &mut Option<Box<dyn Any + Send>> {
        &mut self.0.derived
    }
}
