//! The calls of OpenCog's storage interface that are made of the table's others, in batch form.

use super::backend::Record;
use super::fetched::read_trees;
use super::sets::Rows;
use super::state::State;
use crate::columns::Comparison;
use crate::{Atom, AtomId, AtomTable, AtomType, Batch, Buffer, Result, Sets, Value};

/// An atom with its values.
#[derive(Clone, Debug, PartialEq)]
pub struct ValuedAtom {
    /// The atom, with all that it holds.
    pub atom: Atom,
    /// Its own keys and values. A table gives them in the order of the keys.
    pub values: Vec<(Atom, Value)>,
}

/// Whether a type stands for those that inherit from it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subtypes {
    /// The type alone.
    Excluded,
    /// The type and all below it.
    Included,
}

/// # OpenCog's storage calls
impl AtomTable {
    /// Adds atoms with all that they hold, sets their values, and gives their ids. Values under
    /// other keys stay.
    pub fn store(&self, atoms: &[ValuedAtom]) -> Result<Vec<AtomId>> {
        let mut batch = Batch::new();
        let added =
            atoms.iter().map(|valued| batch.atom(&valued.atom)).collect::<Result<Vec<_>>>()?;
        self.transaction(|change| {
            let ids = change.add_batch(&batch)?;
            let ids: Vec<_> = added.into_iter().filter_map(|atom| ids.get(atom)).collect();
            for (valued, &id) in atoms.iter().zip(&ids) {
                for (key, value) in &valued.values {
                    change.set_value(id, key, value.clone())?;
                }
            }
            Ok(ids)
        })
    }

    /// Stores all atoms and values of another table, which may be on another device.
    pub fn store_all(&self, other: &Self) -> Result<()> {
        self.store(&other.load_all()?).map(drop)
    }

    /// Many atoms, each with all that it holds and with its values.
    pub fn load(&self, ids: &[AtomId]) -> Result<Vec<ValuedAtom>> {
        self.lock().load(ids)
    }

    /// [`load`](Self::load) for every atom, in the order of the ids.
    pub fn load_all(&self) -> Result<Vec<ValuedAtom>> {
        let mut state = self.lock();
        let ids: Vec<_> = state.ids().collect();
        state.load(&ids)
    }

    /// Each of some atoms with its values, if it is there.
    pub fn look_up(&self, atoms: &[Atom]) -> Result<Vec<Option<ValuedAtom>>> {
        let mut batch = Batch::new();
        let wanted = atoms.iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?;
        let mut state = self.lock();
        let ids = state.find_batch(&batch)?;
        let found: Vec<_> = wanted.iter().filter_map(|&atom| ids.get(atom)).collect();
        let mut values = state.values.of(&found, None)?.into_iter();
        let valued = |(atom, wanted): (&Atom, _)| {
            ids.get(wanted)?;
            Some(ValuedAtom { atom: atom.clone(), values: values.next()? })
        };
        Ok(atoms.iter().zip(wanted).map(valued).collect())
    }

    /// For each atom, the links of exactly one type that hold it, sorted and without repeats.
    pub fn incoming_by_type(&self, ids: &[AtomId], link_type: AtomType) -> Result<Sets<AtomId>> {
        super::limits::check_kind(link_type, true)?;
        let mut state = self.lock();
        state.check_ids(ids)?;
        let all = Rows::upload(self.device(), ids, 1)?.incoming::<u32>(&mut *state.backend)?;
        let heads = state.backend.heads(&all.links)?;
        let kept = state.columns.positions_where(
            &heads,
            Comparison::Equal,
            Record::head_for(link_type),
        )?;
        let links = state.columns.gather(&all.links, &kept)?.cast()?.to_vec()?;
        let kept = kept.to_vec()?;
        let kept_before = |offset| kept.partition_point(|&position| position < offset) as u32;
        Ok(Sets { offsets: all.offsets.to_vec()?.into_iter().map(kept_before).collect(), links })
    }

    /// The atoms of a type, as a sorted column on the device.
    pub fn atoms_of_type(&self, atom_type: AtomType, subtypes: Subtypes) -> Result<Buffer<AtomId>> {
        let mut types = match subtypes {
            Subtypes::Excluded => vec![atom_type],
            Subtypes::Included => AtomType::all(),
        };
        types.retain(|other| other.is_a(atom_type.name()));
        self.transaction(|change| change.atoms_of_types(&types, 0))
    }

    /// Sends the staged values, frees what removed atoms have left behind, and waits until every
    /// change so far is in device memory. Reads see all earlier changes without it.
    pub fn barrier(&self) -> Result<()> {
        let mut state = self.lock();
        state.values.settle()?;
        state.reclaim()?;
        self.device().queue().finish()
    }
}

impl State {
    fn load(&mut self, ids: &[AtomId]) -> Result<Vec<ValuedAtom>> {
        self.check_ids(ids)?;
        let both = read_trees(&mut *self.backend, ids)?.into_iter().zip(self.values.of(ids, None)?);
        Ok(both.map(|(atom, values)| ValuedAtom { atom, values }).collect())
    }
}
