//! A column of atoms as text, with each text once.

use std::fmt::Write;

use atomlane_atomese::Atomese;
use atomlane_core::limits::MAX_ATOMS;
use atomlane_core::{AtomId, AtomTable, Error, Result, StoredAtom, in_parallel};
use hashbrown::HashMap;

/// A column of atoms, dictionary-encoded. A node is its name, and a link is its Atomese.
#[derive(Clone, Debug)]
pub struct Dictionary {
    /// Each row's entry, or -1 where it has no atom.
    pub(crate) keys: Vec<i32>,
    /// Where each entry starts in `text`, and where the last ends. No two entries are equal.
    pub(crate) offsets: Vec<i32>,
    pub(crate) text: String,
}

impl Dictionary {
    /// Fetches the text of a table's atoms.
    pub fn of(table: &AtomTable, ids: Vec<AtomId>) -> Result<Self> {
        let mut ids: Vec<u32> = bytemuck::cast_vec(ids);
        let distinct = rank(&mut ids);
        let keys = bytemuck::cast_vec(ids);
        let fetched = table.fetch(&distinct)?;
        let links = distinct.iter().zip(fetched.iter()).filter_map(|(id, atom)| match atom {
            StoredAtom::Link(..) => Some(*id),
            StoredAtom::Node(..) => None,
        });
        let mut links = table.get_many(&Vec::from_iter(links))?.into_iter();
        let mut own = Self { keys, offsets: vec![0], text: String::new() };
        let (mut first_type, mut has_one_type) = (None, true);
        for atom in fetched.iter() {
            let (StoredAtom::Node(atom_type, _) | StoredAtom::Link(atom_type, _)) = atom;
            has_one_type &= *first_type.get_or_insert(atom_type) == atom_type;
            match atom {
                StoredAtom::Node(_, name) => own.text.push_str(name),
                StoredAtom::Link(..) => {
                    let link = links.next().expect("each link was fetched whole");
                    // Writing to a string cannot fail.
                    let _ = write!(own.text, "{}", Atomese(&link));
                }
            }
            let too_long = |_| Error::limit("the bytes of text in one batch of rows", 1 << 31);
            own.offsets.push(own.text.len().try_into().map_err(too_long)?);
        }
        Ok(if has_one_type { own } else { own.without_repeats() })
    }

    /// The same for each of some columns. Long ones are shared among the cores.
    pub fn of_each(table: &AtomTable, columns: Vec<Vec<AtomId>>) -> Result<Vec<Self>> {
        const WORTH_A_THREAD: usize = 1 << 14;
        let is_long = columns.first().is_some_and(|ids| ids.len() >= WORTH_A_THREAD);
        let mut made = Vec::from_iter(columns.iter().map(|_| None));
        let items = columns.into_iter().zip(&mut made);
        in_parallel(items, if is_long { 1 } else { usize::MAX }, |(ids, made)| {
            Self::of(table, ids).map(|own| *made = Some(own))
        })?;
        Ok(made.into_iter().flatten().collect())
    }

    fn entry(&self, key: usize) -> &str {
        &self.text[self.offsets[key] as usize..self.offsets[key + 1] as usize]
    }

    /// The text of each row, unless it has no atom.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.keys.iter().map(|&key| usize::try_from(key).ok().map(|key| self.entry(key)))
    }

    /// Nodes of two types may have one name, and pandas refuses a dictionary that repeats it.
    fn without_repeats(self) -> Self {
        let (mut known, mut offsets, mut text) = (HashMap::new(), vec![0], String::new());
        let merged = Vec::from_iter((0..self.offsets.len() - 1).map(|key| {
            *known.entry(self.entry(key)).or_insert_with(|| {
                text.push_str(self.entry(key));
                offsets.push(text.len() as i32);
                offsets.len() as i32 - 2
            })
        }));
        let keys = self.keys.iter().map(|&key| merged.get(key as usize).copied().unwrap_or(-1));
        Self { keys: keys.collect(), offsets, text }
    }
}

/// Gives the distinct ids in order, and turns each into its position there. `NONE` stays.
fn rank(ids: &mut [u32]) -> Vec<AtomId> {
    const NONE: u32 = AtomId::NONE.0;
    let words = ids.iter().fold(0, |bound, id| bound | id.wrapping_add(1)).div_ceil(64) as usize;
    // A bit for each id up to the largest is the faster way, unless the rows are very few.
    if words > 16 * ids.len() || words > MAX_ATOMS / 64 {
        let mut distinct = Vec::from_iter(ids.iter().copied().filter(|&id| id != NONE));
        distinct.sort_unstable();
        distinct.dedup();
        ids.iter_mut().for_each(|id| *id = distinct.binary_search(id).map_or(NONE, |at| at as u32));
        return bytemuck::cast_vec(distinct);
    }
    let (mut bits, mut distinct) = (vec![0u64; words], Vec::new());
    for &id in &*ids {
        // Most ids repeat, and a store for each would make the next load wait.
        let bit = 1 << (id % 64);
        if let Some(word) = bits.get_mut(id as usize / 64).filter(|word| **word & bit == 0) {
            *word |= bit;
        }
    }
    let before = Vec::from_iter(bits.iter().zip((0..).step_by(64)).map(|(&word, first)| {
        let (before, mut left) = (distinct.len() as u32, word);
        while left != 0 {
            distinct.push(AtomId(first + left.trailing_zeros()));
            left &= left - 1;
        }
        before
    }));
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has the instruction.
        unsafe { renumber_with_popcnt(ids, &bits, &before) };
        return distinct;
    }
    renumber(ids, &bits, &before);
    distinct
}

/// Turns each id into the number of bits that are set before its own.
#[inline(always)]
fn renumber(ids: &mut [u32], bits: &[u64], before: &[u32]) {
    for id in ids {
        let at = *id as usize / 64;
        if let Some((word, before)) = bits.get(at).zip(before.get(at)) {
            *id = before + (word & !(u64::MAX << (*id % 64))).count_ones();
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "popcnt")]
fn renumber_with_popcnt(ids: &mut [u32], bits: &[u64], before: &[u32]) {
    renumber(ids, bits, before);
}
