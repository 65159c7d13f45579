//! The table in which the caller picks each atom's slot.

use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::backend::{AtomTableBackend, Kind, Packed, Record, TableOptions};
use super::limits;
use super::sets::Rows;
use crate::{Buffer, Device, DeviceSets, Result, Sets};

/// Staged stores are sent once there are this many, or this many words of their contents.
const STAGED_ATOMS: usize = 1 << 16;
const STAGED_WORDS: usize = 1 << 20;

/// A table of atoms at slots that the caller picks, with type numbers that the caller picks.
///
/// A slot may be overwritten, and a link may name a slot that is still empty. Stores are staged on
/// the host and sent in batches; every read sees all stores before it. Memory grows with the
/// highest slot that is filled or linked to. Clones share the table.
#[derive(Clone)]
pub struct SlotTable {
    state: Arc<Mutex<State>>,
    device: Device,
}

/// What a slot holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SlotAtom {
    /// A node.
    Node {
        /// Its type.
        type_code: u16,
        /// Its name, in any encoding.
        name: Vec<u8>,
    },
    /// A link.
    Link {
        /// Its type.
        type_code: u16,
        /// The slots of its children.
        children: Vec<u32>,
    },
}

struct State {
    backend: Box<dyn AtomTableBackend>,
    reserved: u32,
    staged: Packed,
    staged_slots: Vec<u32>,
}

impl SlotTable {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Ok(Self { state: Arc::new(Mutex::new(State::new(device)?)), device: device.clone() })
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Stores a node.
    pub fn store_node(&self, slot: u32, type_code: u16, name: impl AsRef<[u8]>) -> Result<()> {
        let name = name.as_ref();
        check_node(slot, name)?;
        self.state.lock().make_room(slot)?.stage_node(slot, type_code, name)
    }

    /// Stores a link.
    pub fn store_link(&self, slot: u32, type_code: u16, children: &[u32]) -> Result<()> {
        check_link(slot, children)?;
        self.state.lock().make_room(slot)?.stage_link(slot, type_code, children)
    }

    /// Stores many atoms, or none if one is bad. Of several for one slot, the last stays.
    pub fn store_many(&self, atoms: &[(u32, SlotAtom)]) -> Result<()> {
        let Some(highest) = atoms.iter().map(|(slot, _)| *slot).max() else { return Ok(()) };
        atoms.iter().try_for_each(|(slot, atom)| match atom {
            SlotAtom::Node { name, .. } => check_node(*slot, name),
            SlotAtom::Link { children, .. } => check_link(*slot, children),
        })?;
        let mut state = self.state.lock();
        let state = state.make_room(highest)?;
        let (records, words) = (state.staged.records.len(), state.staged.words.len());
        let staged = atoms.iter().try_for_each(|(slot, atom)| match atom {
            SlotAtom::Node { type_code, name } => state.stage_node(*slot, *type_code, name),
            SlotAtom::Link { type_code, children } => state.stage_link(*slot, *type_code, children),
        });
        staged.inspect_err(|_| {
            state.staged.records.truncate(records);
            state.staged.words.truncate(words);
            state.staged_slots.truncate(records);
        })
    }

    /// What a slot holds, or `None` if it is empty.
    pub fn fetch(&self, slot: u32) -> Result<Option<SlotAtom>> {
        Ok(self.fetch_many(&[slot])?.pop().flatten())
    }

    /// What each slot holds.
    pub fn fetch_many(&self, slots: &[u32]) -> Result<Vec<Option<SlotAtom>>> {
        if slots.is_empty() {
            return Ok(Vec::new());
        }
        let Packed { records, words } = self.flushed()?.fetch(slots)?;
        let unpack = |record: Record| {
            let type_code = record.type_code();
            Some(match record.kind()? {
                Kind::Node => SlotAtom::Node { type_code, name: record.name(&words).to_vec() },
                Kind::Link => {
                    SlotAtom::Link { type_code, children: record.content(&words).to_vec() }
                }
            })
        };
        Ok(records.into_iter().map(unpack).collect())
    }

    /// The highest filled slot plus one.
    pub fn slot_count(&self) -> u32 {
        let state = self.state.lock();
        state
            .staged_slots
            .iter()
            .fold(state.backend.extent().atoms, |count, slot| count.max(slot + 1))
    }

    /// The memory that it holds on its device, in bytes.
    pub fn allocated_bytes(&self) -> u64 {
        self.state.lock().backend.allocated_bytes()
    }

    /// Empties every slot, and frees the memory.
    pub fn clear(&self) -> Result<()> {
        *self.state.lock() = State::new(&self.device)?;
        Ok(())
    }

    /// Sends the staged stores, and waits until they are in device memory.
    pub fn barrier(&self) -> Result<()> {
        self.state.lock().flush()?;
        self.device.queue().finish()
    }

    /// Builds the incoming index now. Otherwise the first query does.
    pub fn build_index(&self) -> Result<()> {
        self.flushed()?.build_index()
    }

    /// The slots of the links that hold `slot`, sorted and without repeats.
    pub fn incoming(&self, slot: u32) -> Result<Vec<u32>> {
        self.intersect(&[slot])
    }

    /// The slots of the links that hold all of `slots`, sorted and without repeats.
    pub fn intersect(&self, slots: &[u32]) -> Result<Vec<u32>> {
        self.incoming_of(&Rows::upload(&self.device, slots, slots.len())?)?.links.to_vec()
    }

    /// [`incoming`](Self::incoming) for each slot.
    pub fn incoming_many(&self, slots: &[u32]) -> Result<Sets<u32>> {
        self.intersect_many(slots.as_chunks::<1>().0)
    }

    /// [`intersect`](Self::intersect) for each row.
    pub fn intersect_many<const N: usize>(&self, rows: &[[u32; N]]) -> Result<Sets<u32>> {
        self.incoming_of(&Rows::upload(&self.device, rows.as_flattened(), N)?)?.download()
    }

    /// [`intersect`](Self::intersect) for each row of columns on the device, where the answer stays.
    pub fn intersect_columns(&self, columns: &[&Buffer<u32>]) -> Result<DeviceSets<u32>> {
        self.incoming_of(&Rows::join(&self.device, columns)?)
    }

    fn incoming_of(&self, rows: &Rows) -> Result<DeviceSets<u32>> {
        rows.incoming(&mut *self.flushed()?)
    }

    fn flushed(&self) -> Result<MappedMutexGuard<'_, dyn AtomTableBackend>> {
        let mut state = self.state.lock();
        state.flush()?;
        Ok(MutexGuard::map(state, |state| &mut *state.backend))
    }
}

fn check_slot(slot: u32) -> Result<()> {
    limits::check(slot as usize, limits::MAX_ATOMS - 1, "a slot's number")
}

fn check_node(slot: u32, name: &[u8]) -> Result<()> {
    check_slot(slot).and(limits::check_name(name.len()))
}

fn check_link(slot: u32, children: &[u32]) -> Result<()> {
    check_slot(children.iter().fold(slot, |highest, &child| highest.max(child)))
        .and(limits::check_arity(children.len()))
}

impl State {
    fn new(device: &Device) -> Result<Self> {
        // SAFETY: the backend stays private, and is given only reserved slots and batches packed here.
        let backend = unsafe { (device.0.builtins.table)(device, TableOptions::default()) }?;
        Ok(Self { backend, reserved: 0, staged: Packed::default(), staged_slots: Vec::new() })
    }

    /// Reserves at once, so that a slot beyond the device's memory fails its own store alone.
    fn make_room(&mut self, slot: u32) -> Result<&mut Self> {
        if self.staged_slots.len() >= STAGED_ATOMS || self.staged.words.len() >= STAGED_WORDS {
            self.flush()?;
        }
        if slot >= self.reserved {
            let slots = (slot + 1).next_multiple_of(1024);
            self.backend.reserve_slots(slots)?;
            self.reserved = slots;
        }
        Ok(self)
    }

    fn stage_node(&mut self, slot: u32, type_code: u16, name: &[u8]) -> Result<()> {
        self.staged.push_node(type_code, name)?;
        self.staged_slots.push(slot);
        Ok(())
    }

    fn stage_link(&mut self, slot: u32, type_code: u16, children: &[u32]) -> Result<()> {
        self.staged.push_link(type_code, children.iter().copied())?;
        self.staged_slots.push(slot);
        Ok(())
    }

    /// If it fails the stores stay staged, and sending them again does no harm.
    fn flush(&mut self) -> Result<()> {
        let survivors = self.last_store_of_each_slot();
        for kind in [Kind::Node, Kind::Link] {
            let (mut slots, mut atoms) = (Vec::new(), Packed::default());
            for &index in &survivors {
                let record = self.staged.records[index];
                if record.kind() == Some(kind) {
                    slots.push(self.staged_slots[index]);
                    atoms.records.push(Record { start: atoms.words.len() as u32, ..record });
                    atoms.words.extend_from_slice(record.content(&self.staged.words));
                }
            }
            if !slots.is_empty() {
                self.backend.store(&slots, atoms.as_atoms(kind))?;
            }
        }
        self.staged.clear();
        self.staged_slots.clear();
        Ok(())
    }

    fn last_store_of_each_slot(&self) -> Vec<usize> {
        let all = 0..self.staged_slots.len();
        if self.staged_slots.is_sorted_by(|a, b| a < b) {
            return all.collect();
        }
        let mut seen = HashSet::with_capacity(all.len());
        all.rev().filter(|&index| seen.insert(self.staged_slots[index])).collect()
    }
}
