//! Filling a table from flat arrays that cannot be trusted.
//!
//! The arrays are read straight into the backend's memory, in pieces, and each piece is checked
//! while it is in the cache. No atom is hashed.

use super::{Array, Arrays, Outline, PIECE, Run, damaged};
use crate::atoms::atom::canonical_name;
use crate::atoms::backend::{Extent, Layout, Record, TableArrays};
use crate::atoms::limits::{self, reserve};
use crate::atoms::removal::Removed;
use crate::atoms::values::Values;
use crate::{AtomId, AtomTable, AtomType, Result, parallel};

/// Neighbouring pieces share huge pages, so a thread takes several and faults on its own.
const TURN: usize = 8;

#[doc(hidden)]
impl AtomTable {
    /// Takes on the [contents](Self::contents) of another table, with the same ids. It does
    /// nothing and gives false if it has ever given an id.
    pub fn restore(&self, outline: Outline, arrays: &dyn Arrays) -> Result<bool> {
        let mut state = self.lock();
        if state.backend.extent().atoms > 0 {
            return Ok(false);
        }
        let Outline { types, runs, values } = outline;
        let mut reader = Reader { types: &types, arrays, removed: Removed::default() };
        let (pieces, layout) = reader.divide(&runs)?;
        let (end, removed) = (layout.extent.atoms, &reader.removed);
        let keys = Vec::from_iter(values.iter().map(|held| held.key.clone()));
        let is_atom = |id: AtomId| id.0 < end && !removed.contains(id);
        let values = Values::import(self.columns().clone(), values, is_atom)?;
        state.backend.restore(&layout, &|into| reader.fill(&pieces, into))?;
        (state.values, state.removed) = (values, reader.removed);
        state.catalogue.clear();
        keys.iter().for_each(|key| state.catalogue.watches.changing(key));
        Ok(true)
    }
}

struct Reader<'a> {
    types: &'a [AtomType],
    arrays: &'a dyn Arrays,
    removed: Removed,
}

/// Some runs, and the part of the table that they fill.
struct Piece<'a> {
    runs: &'a [Run],
    start: Extent,
    end: Extent,
}

impl Reader<'_> {
    fn type_of(&self, run: &Run) -> Option<AtomType> {
        self.types.get((run.type_number as usize).wrapping_sub(1)).copied()
    }

    /// Checks that the runs account for the arrays, whose lengths so bound all that is allocated.
    fn divide<'r>(&mut self, runs: &'r [Run]) -> Result<(Vec<Piece<'r>>, Layout)> {
        let [names, children, offsets, pairs] =
            [Array::Names, Array::Children, Array::Offsets, Array::Links]
                .map(|array| self.arrays.len(array));
        limits::check_words(names.max(children).max(pairs))?;
        let atoms = offsets.checked_sub(1).ok_or_else(|| damaged("its index has no offsets"))?;
        limits::check_atoms(atoms)?;
        let mismatch = || damaged("its arrays are not as long as its runs say");
        let advance = |at: &mut u32, each: u32, count: u32, end: usize| {
            let next = u64::from(*at) + u64::from(each) * u64::from(count);
            (next <= end as u64).then(|| *at = next as u32).ok_or_else(mismatch)
        };
        let (mut pieces, mut heads) = (Vec::new(), Vec::<(u32, u32)>::new());
        let (mut first, mut start, mut end) = (0, Extent::default(), Extent::default());
        for (position, run) in runs.iter().enumerate() {
            let (first_id, atom_type) = (end.atoms, self.type_of(run));
            advance(&mut end.atoms, 1, run.count, atoms)?;
            match atom_type {
                _ if run.count == 0 => return Err(damaged("a run is empty")),
                Some(link) if link.is_link() => {
                    limits::check_arity(run.len as usize)?;
                    advance(&mut end.child_words, run.len, run.count, children)?;
                }
                Some(_) => {
                    limits::check_name(run.len as usize)?;
                    advance(&mut end.name_words, run.len.div_ceil(4), run.count, names)?;
                }
                None if run.type_number == 0 && run.len == 0 => {
                    (first_id..end.atoms).for_each(|id| self.removed.insert(AtomId(id)));
                }
                None => return Err(damaged("a run has no type")),
            }
            let head = atom_type.map_or(0, Record::head_for);
            match heads.last_mut() {
                Some((last, count)) if *last == head => *count += run.count,
                _ => reserve(&mut heads, 1).map(|()| heads.push((head, run.count)))?,
            }
            if (end.atoms - start.atoms) as usize >= PIECE || position + 1 == runs.len() {
                pieces.push(Piece { runs: &runs[first..=position], start, end });
                (first, start) = (position + 1, end);
            }
        }
        let ends = [end.atoms, end.name_words, end.child_words].map(|end| end as usize);
        if ends != [atoms, names, children] {
            return Err(mismatch());
        }
        Ok((pieces, Layout { extent: end, pairs, heads }))
    }

    fn fill(&self, pieces: &[Piece], into: TableArrays) -> Result<()> {
        let TableArrays { mut records, mut names, mut children, offsets, mut links } = into;
        let (atoms, mut starts) = (records.len(), &mut *offsets);
        let parts = pieces.iter().map(|piece| {
            let Piece { start, end, .. } = piece;
            let records = cut(&mut records, end.atoms - start.atoms);
            let names = cut(&mut names, end.name_words - start.name_words);
            let children = cut(&mut children, end.child_words - start.child_words);
            (piece, records, names, children, cut(&mut starts, end.atoms - start.atoms))
        });
        parallel::try_for_each_in(parts, TURN, |(piece, records, names, children, offsets)| {
            self.arrays.read(Array::Offsets, piece.start.atoms as usize, offsets)?;
            self.read_atoms(piece, records, names, children)
        })?;
        self.arrays.read(Array::Offsets, atoms, &mut offsets[atoms..])?;

        let bounds = pieces.iter().map(|piece| piece.start.atoms as usize).chain([atoms]);
        let is_whole = offsets[0] == 0 && offsets[atoms] as usize == links.len();
        if !is_whole || !bounds.map(|id| offsets[id]).is_sorted() {
            return Err(damaged("its index is out of order"));
        }
        let parts = pieces.iter().map(|piece| {
            let offsets = &offsets[piece.start.atoms as usize..=piece.end.atoms as usize];
            (offsets, cut(&mut links, offsets[offsets.len() - 1] - offsets[0]))
        });
        parallel::try_for_each_in(parts, TURN, |(offsets, links)| {
            self.read_sets(offsets, links, atoms as u32)
        })?;
        self.arrays.verify()
    }

    fn read_atoms(
        &self,
        piece: &Piece,
        mut records: &mut [Record],
        names: &mut [u32],
        children: &mut [u32],
    ) -> Result<()> {
        self.arrays.read(Array::Names, piece.start.name_words as usize, names)?;
        self.arrays.read(Array::Children, piece.start.child_words as usize, children)?;
        self.check_present(children)?;
        let mut text = str::from_utf8(bytemuck::cast_slice(names)).map_err(|_| bad_name())?;
        let (mut children, mut at) = (&*children, piece.start);
        for run in piece.runs {
            let (records, first_id) = (cut(&mut records, run.count), at.atoms);
            at.atoms += run.count;
            let Some(atom_type) = self.type_of(run) else { continue };
            let record = Record { head: Record::head_for(atom_type), start: 0, len: run.len };
            let start = if atom_type.is_link() { &mut at.child_words } else { &mut at.name_words };
            let (first, words) = (*start, record.words());
            for (slot, nth) in records.iter_mut().zip(0..) {
                *slot = Record { start: first + nth * words, ..record };
            }
            *start += run.count * words;
            let words = (run.count * words) as usize;
            if atom_type.is_link() {
                let own;
                (own, children) = children.split_at(words);
                check_links(atom_type, own, run.len as usize, first_id)?;
            } else {
                let own;
                (own, text) = text.split_at_checked(4 * words).ok_or_else(bad_name)?;
                check_names(atom_type, own, run.len as usize)?;
            }
        }
        Ok(())
    }

    fn read_sets(&self, offsets: &[u32], links: &mut [u32], end: u32) -> Result<()> {
        self.arrays.read(Array::Links, offsets[0] as usize, links)?;
        let place = |offset: u32| offset.wrapping_sub(offsets[0]) as usize;
        let rises = |bounds: &[u32]| {
            let set = links.get(place(bounds[0])..place(bounds[1]));
            set.is_some_and(|set| set.iter().is_sorted_by(|a, b| a < b))
        };
        if !offsets.windows(2).all(rises) || links.iter().fold(false, |is, &id| is | (id >= end)) {
            return Err(damaged("its index is out of order"));
        }
        self.check_present(links)
    }

    fn check_present(&self, ids: &[u32]) -> Result<()> {
        self.removed.check(ids.iter().map(|&id| AtomId(id))).map_err(damaged)
    }
}

fn bad_name() -> crate::Error {
    damaged("a name is malformed")
}

/// `text` holds names of `len` bytes, each padded to whole words.
fn check_names(node: AtomType, text: &str, len: usize) -> Result<()> {
    let padded = len.next_multiple_of(4);
    for start in (0..text.len()).step_by(padded.max(1)) {
        let name = text.get(start..start + len).ok_or_else(bad_name)?;
        let is_padded = text.as_bytes()[start + len..start + padded].iter().all(|&byte| byte == 0);
        let is_spelt = || canonical_name(node, name).is_ok_and(|spelt| spelt == name);
        if !is_padded || node == AtomType::NUMBER && !is_spelt() {
            return Err(bad_name());
        }
    }
    Ok(())
}

/// `children` are those of links of one arity, whose ids count up from `first_id`.
fn check_links(link: AtomType, children: &[u32], arity: usize, first_id: u32) -> Result<()> {
    let links = || children.chunks_exact(arity.max(1));
    // Most runs hold only atoms from before them, which a loop that vectorises can show.
    let holds_older = children.iter().fold(true, |all, &child| all & (child < first_id))
        || links().zip(first_id..).all(|(own, id)| own.iter().all(|&child| child < id));
    if !holds_older {
        return Err(damaged("a link holds an atom that does not come before it"));
    }
    if link.is_unordered() && !links().all(<[u32]>::is_sorted) {
        return Err(damaged("the children of an unordered link are not sorted"));
    }
    Ok(())
}

fn cut<'a, T>(rest: &mut &'a mut [T], len: u32) -> &'a mut [T] {
    rest.split_off_mut(..len as usize).expect("the pieces were measured")
}
