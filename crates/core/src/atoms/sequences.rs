//! What globs match: runs of a link's children.
//!
//! They are interned apart from the table, so that a join compares them as it does atoms, and yet
//! asking adds no atom. A relation has their numbers, and a user has those plus [`FIRST_SEQUENCE`].

use super::backend::{AtomTableBackend, Kind, LinkColumns, Packed, Record, TableOptions};
use super::fetched::read_trees;
use super::limits::{MAX_ATOMS, MAX_COLUMNS, check_arity, check_kind};
use super::sets::Rows;
use super::state::State;
use crate::columns::{Column, Comparison, NONE, Sorted};
use crate::{Atom, AtomId, AtomType, Columns, Error, Fetched, Result, StoredAtom, Transaction};

/// The id of the first sequence, which is past that of any atom.
pub const FIRST_SEQUENCE: u32 = MAX_ATOMS as u32;

/// Links whose children are the atoms of another table.
#[derive(Default)]
pub(crate) struct Sequences(Option<Box<dyn AtomTableBackend>>);

/// One child of the links that are being built, or several.
#[derive(Clone)]
pub enum Part {
    /// An atom for each row.
    Atoms(Column),
    /// The number of a sequence for each row.
    Sequences(Column),
}

/// The type as which a sequence is shown.
pub fn sequence_type(is_unordered: bool) -> AtomType {
    if is_unordered { AtomType::UNORDERED } else { AtomType::LIST }
}

impl Sequences {
    pub fn len(&self) -> u32 {
        self.0.as_ref().map_or(0, |backend| backend.extent().atoms)
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |backend| backend.allocated_bytes())
    }

    fn backend(&mut self, on: &Columns) -> Result<&mut dyn AtomTableBackend> {
        let (device, options) = (on.device(), TableOptions::default());
        // SAFETY: the backend stays private. It is never indexed, so it never follows a child.
        let make = || unsafe { (device.0.builtins.table)(device, options) };
        let backend = self.0.take().map_or_else(make, Ok)?;
        Ok(&mut **self.0.insert(backend))
    }

    /// The number of the sequence in each of so many rows.
    pub fn intern(
        &mut self,
        on: &Columns,
        is_unordered: bool,
        members: &[Column],
        rows: usize,
    ) -> Result<Column> {
        intern_rows(self.backend(on)?, on, sequence_type(is_unordered), members, rows)
    }
}

/// A link for each of so many rows, of any arity.
fn intern_rows(
    table: &mut dyn AtomTableBackend,
    on: &Columns,
    link: AtomType,
    children: &[Column],
    rows: usize,
) -> Result<Column> {
    let (head, unordered) = (Record::head_for(link), link.is_unordered());
    if (1..=MAX_COLUMNS).contains(&children.len()) {
        let joined = Rows::join(on.device(), &Vec::from_iter(children))?;
        return table.intern_links(LinkColumns { head, unordered, children: joined.columns() });
    }
    check_arity(children.len())?;
    let (all, mut links) = (on.concat(children)?.to_vec()?, Packed::default());
    for row in 0..if children.is_empty() { 1 } else { rows } {
        let mut own = Vec::from_iter(all.iter().skip(row).step_by(rows).copied());
        if unordered {
            own.sort_unstable();
        }
        links.push_link(link.code(), own.into_iter())?;
    }
    match table.intern(links.as_atoms(Kind::Link))?[..] {
        [only] => on.repeat(only, rows),
        ref ids => on.device().upload(ids),
    }
}

/// Each arity that links of one head have among some atoms, with their positions unless that is all.
pub(crate) fn by_arity(
    table: &mut dyn AtomTableBackend,
    on: &Columns,
    atoms: &Column,
    head: u32,
) -> Result<Vec<(u32, Option<Column>)>> {
    let arities = table.arities(atoms, head)?;
    let first = arities.get(0)?;
    if on.filter(&arities, Comparison::Equal, first)?.is_none() {
        return Ok(Vec::from_iter((first != NONE).then_some((first, None))));
    }
    let Sorted { order, starts, distinct, .. } = Sorted::by(on, &arities)?;
    let starts = Vec::from_iter(starts.to_vec()?.into_iter().map(|start| start as usize));
    let ends = starts.iter().copied().skip(1).chain([order.len()]);
    let groups = distinct.to_vec()?.into_iter().zip(starts.iter().copied().zip(ends));
    groups
        .filter(|(arity, _)| *arity != NONE)
        .map(|(arity, (start, end))| Ok((arity, Some(order.slice(start..end)?))))
        .collect()
}

#[doc(hidden)]
impl Transaction<'_> {
    /// A number above all that a relation can have: the ids of atoms, and the numbers of sequences.
    pub fn id_bound(&self) -> u32 {
        self.end().max(self.state.catalogue.sequences.len())
    }

    /// Adds a link for each of so many rows, in which each sequence gives way to its members.
    pub fn add_spliced(&mut self, link: AtomType, parts: &[Part], rows: usize) -> Result<Column> {
        check_kind(link, true)?;
        let on = self.columns().clone();
        let column = |(Part::Atoms(own) | Part::Sequences(own)): &Part| own.clone();
        let Some(at) = parts.iter().position(|part| matches!(part, Part::Sequences(_))) else {
            let children = Vec::from_iter(parts.iter().map(column));
            for child in &children {
                self.state.check_largest(Some(on.largest(child)?))?;
            }
            return intern_rows(&mut *self.state.backend, &on, link, &children, rows);
        };
        let links = on.repeat(NONE, rows)?;
        for head in [false, true].map(sequence_type).map(Record::head_for) {
            let sequences = self.state.catalogue.sequences.backend(&on)?;
            for (arity, kept) in by_arity(sequences, &on, &column(&parts[at]), head)? {
                let kept = kept.map_or_else(|| on.positions(rows), Ok)?;
                let thinned = |part: &Part| match part {
                    Part::Atoms(own) => on.gather(own, &kept).map(Part::Atoms),
                    Part::Sequences(own) => on.gather(own, &kept).map(Part::Sequences),
                };
                let mut own = parts.iter().map(thinned).collect::<Result<Vec<_>>>()?;
                let sequences = self.state.catalogue.sequences.backend(&on)?;
                let members = sequences.children(&column(&own[at]), head, arity, 0..arity)?;
                own.splice(at..=at, members.into_iter().map(Part::Atoms));
                on.put(&links, &kept, &self.add_spliced(link, &own, kept.len())?)?;
            }
        }
        Ok(links)
    }
}

impl State {
    /// Some atoms and sequences, one level deep.
    pub(super) fn fetch(&mut self, ids: &[AtomId]) -> Result<Fetched> {
        let is_atom = |id: &AtomId| id.0 < FIRST_SEQUENCE;
        if ids.iter().all(is_atom) {
            self.check_ids(ids)?;
            return Fetched::read(&mut *self.backend, ids);
        }
        let (atoms, mut numbers): (Vec<_>, Vec<_>) = ids.iter().partition(|id| is_atom(id));
        for AtomId(id) in &mut numbers {
            if *id - FIRST_SEQUENCE >= self.catalogue.sequences.len() {
                return Err(Error::UnknownAtom { id: *id });
            }
            *id -= FIRST_SEQUENCE;
        }
        let sequences = self.catalogue.sequences.backend(&self.columns)?;
        let sequences = Fetched::read(sequences, &numbers)?;
        for sequence in sequences.iter() {
            if let StoredAtom::Link(_, members) = sequence {
                self.check_ids(members)?;
            }
        }
        self.fetch(&atoms)?.interleaved(sequences, ids.iter().map(is_atom))
    }

    /// Some atoms and sequences, each with all that it holds.
    pub(super) fn trees(&mut self, ids: &[AtomId]) -> Result<Vec<Atom>> {
        let (mut wanted, sequences): (Vec<_>, Vec<_>) =
            ids.iter().partition(|id| id.0 < FIRST_SEQUENCE);
        self.check_ids(&wanted)?;
        let (stored, sequences) = (wanted.len(), self.fetch(&sequences)?);
        let sequences = Vec::from_iter(sequences.iter().filter_map(|sequence| match sequence {
            StoredAtom::Link(link, members) => Some((link, members)),
            StoredAtom::Node(..) => None,
        }));
        wanted.extend(sequences.iter().flat_map(|(_, members)| *members));
        let mut atoms = read_trees(&mut *self.backend, &wanted)?;
        if sequences.is_empty() {
            return Ok(atoms);
        }
        let mut members = atoms.split_off(stored).into_iter();
        let (mut atoms, mut sequences) = (atoms.into_iter(), sequences.into_iter());
        let tree = |id: &AtomId| match id.0 < FIRST_SEQUENCE {
            true => atoms.next().map(Ok),
            false => (sequences.next())
                .map(|(link, own)| Atom::link(link, members.by_ref().take(own.len()))),
        };
        ids.iter().filter_map(tree).collect()
    }
}
