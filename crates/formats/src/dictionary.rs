//! A column of atoms as text, with each text once.

use std::fmt::Write;

use atomlane_atomese::Atomese;
use atomlane_core::{AtomId, AtomTable, AtomType, Error, Result, StoredAtom, parallel};
use hashbrown::HashMap;

/// The ids that a thread looks up at a time.
const PART: usize = 1 << 16;
/// Shorter columns are not shared among threads.
const WORTH_A_THREAD: usize = 1 << 14;
/// An [`Encoder`] starts afresh once it has so much text.
const KEPT_BYTES: usize = 16 << 20;

/// A column of atoms, dictionary-encoded. A node is its name, and a link is its Atomese.
#[derive(Clone, Debug)]
pub struct Dictionary {
    /// Each row's entry, or -1 where it has no atom.
    pub(crate) keys: Vec<i32>,
    /// Whether any key may be -1.
    #[cfg_attr(not(feature = "arrow"), expect(dead_code, reason = "only Arrow marks its gaps"))]
    pub(crate) has_gaps: bool,
    /// No two are equal.
    pub(crate) entries: Entries,
}

#[derive(Clone, Debug)]
pub(crate) struct Entries {
    /// Where each starts in `text`, and where the last ends.
    pub offsets: Vec<i32>,
    pub text: String,
}

/// Encodes the windows of one column. It remembers their atoms, so that each is fetched once.
#[derive(Clone, Default)]
pub(crate) struct Encoder {
    keys: HashMap<u32, u32>,
    entries: Entries,
    first_type: Option<AtomType>,
    has_many_types: bool,
}

impl Dictionary {
    /// Fetches the text of a table's atoms.
    pub fn of(table: &AtomTable, ids: Vec<AtomId>) -> Result<Self> {
        Ok(Self::of_each(table, vec![ids])?.remove(0))
    }

    /// The same for each of some columns. Long ones are shared among the cores.
    pub fn of_each(table: &AtomTable, columns: Vec<Vec<AtomId>>) -> Result<Vec<Self>> {
        encode(table, &mut vec![Encoder::default(); columns.len()], columns)
    }

    /// The text of each row, unless it has no atom.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.keys().map(|key| key.map(|key| self.entries.get(key)))
    }

    /// Each text, once.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.entries.len()).map(|key| self.entries.get(key))
    }

    /// Each row's place among the [`entries`](Self::entries), unless it has no atom.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Option<usize>> {
        self.keys.iter().map(|&key| usize::try_from(key).ok())
    }

    /// Nodes of two types may have one name, and pandas refuses a dictionary that repeats it.
    fn merge_repeats(&mut self) {
        let (mut known, mut merged) = (HashMap::new(), Entries::default());
        let places = Vec::from_iter((0..self.entries.len()).map(|key| {
            let entry = self.entries.get(key);
            *known.entry(entry).or_insert_with(|| {
                merged.text.push_str(entry);
                merged.offsets.push(merged.text.len() as i32);
                merged.len() as i32 - 1
            })
        }));
        drop(known);
        if merged.len() < places.len() {
            for key in &mut self.keys {
                *key = places.get(*key as usize).copied().unwrap_or(-1);
            }
            self.entries = merged;
        }
    }
}

impl Default for Entries {
    fn default() -> Self {
        Self { offsets: vec![0], text: String::new() }
    }
}

impl Entries {
    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    fn get(&self, key: usize) -> &str {
        &self.text[self.offsets[key] as usize..self.offsets[key + 1] as usize]
    }
}

/// Encodes the next window of each column in place. A failure spoils the encoders.
pub(crate) fn encode(
    table: &AtomTable,
    encoders: &mut [Encoder],
    columns: Vec<Vec<AtomId>>,
) -> Result<Vec<Dictionary>> {
    let rows = columns.first().map_or(0, Vec::len);
    let turn = if rows >= WORTH_A_THREAD { 1 } else { usize::MAX };
    let mut columns: Vec<Vec<u32>> = columns.into_iter().map(bytemuck::cast_vec).collect();
    encoders.iter_mut().for_each(|encoder| encoder.forget_if_large(rows));

    // Each part is looked up until it meets a new atom, which in a long answer few do.
    let mut left =
        Vec::from_iter(columns.iter_mut().map(|ids| Vec::from_iter(ids.chunks_mut(PART))));
    let known = encoders.iter().zip(&mut left).filter(|(encoder, _)| !encoder.keys.is_empty());
    let parts = known.flat_map(|(encoder, parts)| parts.iter_mut().map(move |ids| (encoder, ids)));
    parallel::try_for_each_in(Vec::from_iter(parts).into_iter(), turn, |(encoder, ids)| {
        *ids = replace(std::mem::take(ids), |id| encoder.keys.get(&id).copied());
        Ok(())
    })?;
    left.iter_mut().for_each(|parts| parts.retain(|ids| !ids.is_empty()));
    let learning = encoders.iter_mut().zip(left).filter(|(_, parts)| !parts.is_empty());
    parallel::try_for_each_in(Vec::from_iter(learning).into_iter(), turn, |(encoder, parts)| {
        encoder.learn(table, parts)
    })?;
    Ok(encoders.iter().zip(columns).map(|(encoder, keys)| encoder.dictionary(keys)).collect())
}

/// Replaces ids with their keys, and gives what is left from the first that has none.
fn replace(ids: &mut [u32], mut key_of: impl FnMut(u32) -> Option<u32>) -> &mut [u32] {
    const BLOCK: usize = 32;
    for start in (0..ids.len()).step_by(BLOCK) {
        // A join gives long runs of one atom.
        if let Some(block) = ids[start..].first_chunk_mut::<BLOCK>()
            && block.iter().fold(0, |others, id| others | id ^ block[0]) == 0
            && let Some(key) = key_of(block[0])
        {
            block.fill(key);
            continue;
        }
        for at in start..ids.len().min(start + BLOCK) {
            let Some(key) = key_of(ids[at]) else { return &mut ids[at..] };
            ids[at] = key;
        }
    }
    &mut []
}

impl Encoder {
    /// Whoever reads a window pays for its whole dictionary, so that stays in step with its rows.
    fn forget_if_large(&mut self, rows: usize) {
        if self.entries.len() > rows.max(PART) / 2 || self.entries.text.len() > KEPT_BYTES {
            *self = Self::default();
        }
    }

    /// Replaces ids with their keys, and adds an entry for each atom that is new.
    fn learn(&mut self, table: &AtomTable, parts: Vec<&mut [u32]>) -> Result<()> {
        let (known, mut fresh) = (self.entries.len(), Vec::new());
        let mut next_key = |id| {
            if id == AtomId::NONE.0 {
                return u32::MAX;
            }
            fresh.push(AtomId(id));
            (known + fresh.len() - 1) as u32
        };
        for ids in parts {
            replace(ids, |id| Some(*self.keys.entry(id).or_insert_with(|| next_key(id))));
        }
        let fetched = table.fetch(&fresh)?;
        let atoms = Vec::from_iter(fetched.iter());
        let links =
            fresh.iter().zip(&atoms).filter(|(_, atom)| matches!(atom, StoredAtom::Link(..)));
        let mut links = table.get_many(&Vec::from_iter(links.map(|(id, _)| *id)))?.into_iter();
        let Entries { offsets, text } = &mut self.entries;
        for atom in atoms {
            let (StoredAtom::Node(atom_type, _) | StoredAtom::Link(atom_type, _)) = atom;
            self.has_many_types |= *self.first_type.get_or_insert(atom_type) != atom_type;
            match atom {
                StoredAtom::Node(_, name) => text.push_str(name),
                StoredAtom::Link(..) => {
                    let link = links.next().expect("each link was fetched whole");
                    // Writing to a string cannot fail.
                    let _ = write!(text, "{}", Atomese(&link));
                }
            }
            let too_long = |_| Error::limit("the bytes of text in one batch of rows", 1 << 31);
            offsets.push(text.len().try_into().map_err(too_long)?);
        }
        Ok(())
    }

    fn dictionary(&self, keys: Vec<u32>) -> Dictionary {
        let mut dictionary = Dictionary {
            keys: bytemuck::cast_vec(keys),
            has_gaps: self.keys.contains_key(&AtomId::NONE.0),
            entries: self.entries.clone(),
        };
        if self.has_many_types {
            dictionary.merge_repeats();
        }
        dictionary
    }
}
