//! The values of an interned table's atoms.
//!
//! Numbers live on the device, in blocks of sorted atoms and their vectors. A set is staged on the
//! host, where reads find it, until enough have gathered to pay for a merge. Blocks are replaced,
//! or written by a single launch, so a failure never leaves half a change.

mod block;
pub(super) mod columns;
mod contents;

use std::collections::BTreeMap;

use bytemuck::cast_slice;
use hashbrown::HashMap;

use self::block::{Block, Blocks, VectorType};
pub(crate) use self::columns::FirstNumbers;
pub use self::columns::{Float, Gathered};
pub use self::contents::{KeyValues, VectorForm, Vectors};
use crate::columns::Column;
use crate::{Atom, AtomId, Columns, Result, Value};

/// Staged sets are sent once they hold this many words, or a quarter of what they join.
const LEAST_BATCH_WORDS: usize = 1 << 16;

/// A value to set, or none to erase the one that is there.
pub(crate) type Set = (AtomId, Atom, Option<Value>);

/// Keys are held as trees, since an atom that is used only as a key is not in the table.
pub(crate) struct Values {
    on: Columns,
    keys: HashMap<Atom, Held>,
    staged_words: usize,
    /// The words that were on the device when it was last sent to.
    sent_words: usize,
    /// Atoms that have left the table, whose values are still to be dropped. Nobody can ask for those.
    departed: Vec<AtomId>,
}

/// The values under one key.
#[derive(Default)]
struct Held {
    /// These hide what the others have for their atoms.
    staged: HashMap<AtomId, Option<Value>>,
    numbers: Blocks,
    /// The values that are not numbers, of atoms that are in no block.
    others: HashMap<AtomId, Value>,
    /// Of the values that were ever set one by one.
    kinds: ValueKinds,
}

/// What the values under a key may be. It can err towards more kinds than there are.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueKinds {
    /// An atom that is no `NumberNode`.
    pub atoms: bool,
    /// Anything but a single number.
    pub others: bool,
}

impl ValueKinds {
    fn note(&mut self, value: &Option<Value>) {
        let len = match value {
            None => 1,
            Some(Value::Float(numbers)) => numbers.len(),
            Some(Value::Float32(numbers)) => numbers.len(),
            Some(other) => other.numbers().map_or(0, |numbers| numbers.len()),
        };
        self.atoms |= len == 0 && matches!(value, Some(Value::Atom(_)));
        self.others |= len != 1;
    }
}

/// Some sets of one key, sorted by atom, with the numbers among them uploaded.
struct Upload {
    atoms: Column,
    blocks: Vec<Block>,
}

fn weight(value: &Option<Value>) -> usize {
    1 + match value {
        Some(Value::Float(numbers)) => 2 * numbers.len(),
        Some(Value::Float32(numbers)) => numbers.len(),
        _ => 0,
    }
}

impl Values {
    pub fn new(on: Columns) -> Self {
        Self { on, keys: HashMap::new(), staged_words: 0, sent_words: 0, departed: Vec::new() }
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.keys.values().map(|held| held.numbers.allocated_bytes() as u64).sum()
    }

    fn batch_words(&self) -> usize {
        LEAST_BATCH_WORDS.max(self.sent_words / 4)
    }

    fn held(&mut self, key: &Atom) -> &mut Held {
        self.keys.raw_entry_mut().from_key(key).or_insert_with(|| (key.clone(), Held::default())).1
    }

    /// Makes all of some sets, in order, or none.
    pub fn set_all(&mut self, sets: Vec<Set>) -> Result<()> {
        let words: usize = sets.iter().map(|(.., value)| weight(value)).sum();
        if self.staged_words + words + self.departed.len() >= self.batch_words() {
            self.settle()?;
        }
        if words >= self.batch_words() {
            return self.send_all(sets);
        }
        self.staged_words += words;
        for (atom, key, value) in sets {
            let held = self.held(&key);
            held.kinds.note(&value);
            held.staged.insert(atom, value);
        }
        Ok(())
    }

    /// Sends sets past the stage, which is empty.
    fn send_all(&mut self, sets: Vec<Set>) -> Result<()> {
        let mut by_key: HashMap<Atom, Vec<_>> = HashMap::new();
        // Backwards, so that the set which stays is the first of its atom.
        for (atom, key, value) in sets.into_iter().rev() {
            by_key.entry(key).or_default().push((atom, value));
        }
        let (mut ready, none) = (Vec::new(), Blocks::default());
        for (key, mut sets) in by_key {
            sets.sort_by_key(|(atom, _)| *atom);
            sets.dedup_by_key(|(atom, _)| *atom);
            let new = Upload::of(&self.on, sets.iter().map(|(atom, value)| (*atom, value)))?;
            let old = self.keys.get(&key).map_or(&none, |held| &held.numbers);
            ready.push((old.replaced(&self.on, &new.atoms, new.blocks)?, key, sets));
        }
        for (numbers, key, sets) in ready {
            let held = self.held(&key);
            held.numbers = numbers;
            sets.iter().for_each(|(_, value)| held.kinds.note(value));
            held.keep_others(sets);
        }
        self.recount();
        Ok(())
    }

    fn recount(&mut self) {
        self.keys.retain(|_, held| held.numbers.len() + held.others.len() > 0);
        (self.staged_words, self.sent_words) = (0, self.allocated_bytes() as usize / 4);
    }

    /// Notes that some atoms have left the table.
    pub fn forget(&mut self, atoms: &[AtomId]) {
        if !self.keys.is_empty() {
            self.departed.extend_from_slice(atoms);
        }
    }

    /// Sends what is staged, and drops the values of atoms that have left. No read can tell.
    pub fn settle(&mut self) -> Result<()> {
        self.drop_departed()?;
        self.keys.values_mut().try_for_each(|held| held.flush(&self.on))?;
        self.recount();
        Ok(())
    }

    fn drop_departed(&mut self) -> Result<()> {
        if self.departed.is_empty() {
            return Ok(());
        }
        self.departed.sort_unstable();
        let gone = self.on.device().upload(cast_slice(&self.departed))?;
        for held in self.keys.values_mut() {
            held.numbers = held.numbers.replaced(&self.on, &gone, Vec::new())?;
            let stays = |atom: &AtomId| self.departed.binary_search(atom).is_err();
            held.staged.retain(|atom, _| stays(atom));
            held.others.retain(|atom, _| stays(atom));
        }
        self.departed = Vec::new();
        Ok(())
    }

    /// The blocks of a key, with all that was staged in them.
    fn numbers(&mut self, key: &Atom) -> Result<Blocks> {
        let Some(held) = self.keys.get_mut(key) else { return Ok(Blocks::default()) };
        held.flush(&self.on)?;
        Ok(held.numbers.clone())
    }

    /// The keys and values of each atom, in the order of the keys: those of one key, or of all.
    pub fn of(&self, atoms: &[AtomId], only: Option<&Atom>) -> Result<Vec<Vec<(Atom, Value)>>> {
        let mut keys: Vec<_> = match only {
            Some(key) => self.keys.get_key_value(key).into_iter().collect(),
            None => self.keys.iter().collect(),
        };
        keys.sort_unstable_by_key(|(key, _)| *key);
        let mut wanted = atoms.to_vec();
        wanted.sort_unstable();
        wanted.dedup();
        let (mut found, mut uploaded) = (vec![Vec::new(); wanted.len()], None);
        for (key, held) in keys {
            held.read(&self.on, &wanted, &mut uploaded, |index, value| {
                found[index].push((key.clone(), value));
            })?;
        }
        if wanted == atoms {
            return Ok(found);
        }
        let index = |atom| wanted.partition_point(|other| other < atom);
        Ok(atoms.iter().map(|atom| found[index(atom)].clone()).collect())
    }

    pub fn holders(&mut self) -> Result<Vec<AtomId>> {
        self.drop_departed()?;
        let mut atoms = Vec::new();
        self.keys.values().try_for_each(|held| held.list_holders(&mut atoms))?;
        atoms.sort();
        atoms.dedup();
        Ok(atoms)
    }

    /// Each atom that has a value under a key, with that value.
    pub fn under(&mut self, key: &Atom) -> Result<BTreeMap<AtomId, Value>> {
        self.drop_departed()?;
        let mut atoms = Vec::new();
        self.keys.get(key).map_or(Ok(()), |held| held.list_holders(&mut atoms))?;
        atoms.sort();
        let values = self.of(&atoms, Some(key))?.into_iter().flatten().map(|(_, value)| value);
        Ok(atoms.into_iter().zip(values).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = &Atom> {
        self.keys.keys()
    }

    pub fn kinds(&self, key: &Atom) -> ValueKinds {
        let Some(Held { kinds, numbers, .. }) = self.keys.get(key) else {
            return ValueKinds::default();
        };
        let has_vectors = numbers.0.iter().any(|block| block.kind.width != 1);
        ValueKinds { others: kinds.others || has_vectors, ..*kinds }
    }

    /// Whether any value under a key that is not numbers passes a test.
    pub fn has_other(&mut self, key: &Atom, test: impl Fn(&Value) -> bool) -> Result<bool> {
        self.drop_departed()?;
        self.numbers(key)?;
        Ok(self.keys.get(key).is_some_and(|held| held.others.values().any(test)))
    }
}

impl Held {
    fn list_holders(&self, atoms: &mut Vec<AtomId>) -> Result<()> {
        let shows = |atom: &AtomId| !self.staged.contains_key(atom);
        atoms.extend(self.staged.iter().filter_map(|(atom, value)| value.as_ref().and(Some(atom))));
        atoms.extend(self.others.keys().copied().filter(shows));
        for block in &self.numbers.0 {
            atoms.extend(block.atoms.to_vec()?.into_iter().map(AtomId).filter(shows));
        }
        Ok(())
    }

    fn flush(&mut self, on: &Columns) -> Result<()> {
        if self.staged.is_empty() {
            return Ok(());
        }
        let mut sets: Vec<_> = self.staged.iter().map(|(atom, value)| (*atom, value)).collect();
        sets.sort_unstable_by_key(|(atom, _)| *atom);
        let Upload { atoms, blocks } = Upload::of(on, sets.into_iter())?;
        match &blocks[..] {
            [only] if only.atoms.len() == atoms.len() => self.numbers.store(on, only.clone())?,
            _ => self.numbers = self.numbers.replaced(on, &atoms, blocks)?,
        }
        let sent = std::mem::take(&mut self.staged);
        self.keep_others(sent);
        Ok(())
    }

    /// The host's part of some sets whose numbers have been sent.
    fn keep_others(&mut self, sets: impl IntoIterator<Item = (AtomId, Option<Value>)>) {
        for (atom, value) in sets {
            match value.filter(|value| VectorType::encode(value).is_none()) {
                Some(other) => self.others.insert(atom, other),
                None => self.others.remove(&atom),
            };
        }
    }

    /// Gives `found` each value of the sorted atoms `wanted`, with its atom's index.
    fn read(
        &self,
        on: &Columns,
        wanted: &[AtomId],
        uploaded: &mut Option<Column>,
        mut found: impl FnMut(usize, Value),
    ) -> Result<()> {
        let staged = among(&self.staged, wanted);
        let is_complete = staged.len() == wanted.len();
        for (index, value) in staged {
            value.iter().for_each(|value| found(index, value.clone()));
        }
        if is_complete {
            return Ok(());
        }
        let shows = |index: usize| !self.staged.contains_key(&wanted[index]);
        let others = among(&self.others, wanted).into_iter().filter(|(index, _)| shows(*index));
        others.for_each(|(index, value)| found(index, value.clone()));
        for block in &self.numbers.0 {
            let column = match uploaded {
                Some(column) => column,
                None => uploaded.insert(on.device().upload(cast_slice(wanted))?),
            };
            let (places, indexes) = on.shared(&block.atoms, column)?;
            let width = block.kind.words();
            let words = on.gather_rows(&block.words, width, &places)?.to_vec()?;
            for (row, index) in indexes.to_vec()?.into_iter().enumerate() {
                if shows(index as usize) {
                    found(index as usize, block.kind.decode(&words[row * width..][..width])?);
                }
            }
        }
        Ok(())
    }
}

/// The values of some sorted atoms, with their indexes, at the cost of the smaller side.
fn among<'a, V>(values: &'a HashMap<AtomId, V>, atoms: &[AtomId]) -> Vec<(usize, &'a V)> {
    if values.len() < atoms.len() {
        let indexed = |(atom, value)| Some((atoms.binary_search(atom).ok()?, value));
        return values.iter().filter_map(indexed).collect();
    }
    atoms.iter().enumerate().filter_map(|(index, atom)| Some((index, values.get(atom)?))).collect()
}

impl Upload {
    fn of<'a>(
        on: &Columns,
        sorted: impl Iterator<Item = (AtomId, &'a Option<Value>)>,
    ) -> Result<Self> {
        let (mut all, mut by_shape) = (Vec::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
        for (atom, value) in sorted {
            all.push(atom.0);
            if let Some((kind, row)) = value.as_ref().and_then(VectorType::encode) {
                let (atoms, words) = by_shape.entry(kind).or_default();
                atoms.push(atom.0);
                words.extend_from_slice(&row);
            }
        }
        let device = on.device();
        let upload = |(kind, (atoms, words)): (_, (Vec<_>, Vec<_>))| {
            crate::limits::check_words(words.len())?;
            Ok(Block { kind, atoms: device.upload(&atoms)?, words: device.upload(&words)? })
        };
        let blocks = by_shape.into_iter().map(upload).collect::<Result<Vec<_>>>()?;
        let atoms = match blocks.iter().find(|block| block.atoms.len() == all.len()) {
            Some(only) => only.atoms.clone(),
            None => device.upload(&all)?,
        };
        Ok(Self { atoms, blocks })
    }
}
