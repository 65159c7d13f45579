//! The seam between the atom tables and their storage.
//!
//! Core checks ids and limits, spells names one way, and splits nested atoms into flat batches. A
//! backend stores records, finds equal ones, and indexes them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::limits::{check_words, reserve};
use crate::columns::Column;
use crate::columns::backend::ColumnBackend;
use crate::{AtomType, Buffer, Device, DeviceSets, Result};

/// What makes the tables and the column operations of a backend's devices.
#[derive(Clone, Copy)]
pub struct Builtins {
    /// Makes a device's column operations.
    pub columns: fn(&Device, TableOptions) -> Result<ColumnBackend>,
    /// Makes an empty table.
    pub table: TableFactory,
}

/// Makes an empty table on a device.
///
/// Its caller promises just this: to use the table only as [`AtomTableBackend`] says, with
/// arguments that are as their types describe. A table that checks them can come from a safe function.
pub type TableFactory = unsafe fn(&Device, TableOptions) -> Result<Box<dyn AtomTableBackend>>;

/// How a table is set up.
#[derive(Clone, Copy, Debug)]
pub struct TableOptions {
    /// Every hash of an atom is masked with this. Tests clear it, to show that content is compared.
    pub hash_mask: u32,
    /// Whether to do without one vendor's fast paths, so that tests can run both.
    pub is_portable: bool,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self { hash_mask: u32::MAX, is_portable: false }
    }
}

/// The storage of one table, which is used either by slot or by interning, never both.
///
/// A call that fails leaves the table as it was. No batch is empty.
pub trait AtomTableBackend: Send {
    /// How much it holds.
    fn extent(&self) -> Extent;

    /// The memory that it has allocated, its index included, in bytes.
    fn allocated_bytes(&self) -> u64;

    /// The records at `ids`, with their contents. An empty slot, or one past the end, gives
    /// [`Record::EMPTY`].
    fn fetch(&mut self, ids: &[u32]) -> Result<Packed>;

    /// The number of atoms of each type code that has any, in the order of the codes.
    fn count_types(&mut self) -> Result<Vec<(u16, u64)>>;

    /// Makes room for slots below `slots`, so that a store there cannot fail for lack of it.
    fn reserve_slots(&mut self, slots: u32) -> Result<()>;

    /// Puts each atom in its slot. The slots are distinct and reserved. The pool space of the atoms
    /// that they held is reclaimed sooner or later.
    fn store(&mut self, slots: &[u32], atoms: Atoms) -> Result<()>;

    /// The id of each atom. New ones get the next ids, in the order of their first occurrence.
    fn intern(&mut self, atoms: Atoms) -> Result<Vec<u32>>;

    /// The id of each atom, or `u32::MAX`.
    fn find(&mut self, atoms: Atoms) -> Result<Vec<u32>>;

    /// [`intern`](Self::intern) for links whose children are on the device.
    fn intern_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>>;

    /// [`intern_links`](Self::intern_links) for ordered links of one head that all differ, with a
    /// column for each child. The new ones need not be hashed until a lookup could find them.
    fn intern_distinct_links(&mut self, head: u32, children: &[Column]) -> Result<Column>;

    /// [`find`](Self::find) for links whose children are on the device.
    fn find_links(&mut self, links: LinkColumns) -> Result<Buffer<u32>>;

    /// Forgets the atoms that were interned since [`extent`](Self::extent) gave `earlier`.
    fn roll_back(&mut self, earlier: Extent);

    /// Empties the records of some interned atoms, which no other link holds. The ids are sorted.
    /// No [`roll_back`](Self::roll_back) reaches past this call, or past a `reclaim`.
    fn remove(&mut self, ids: &[u32]) -> Result<()>;

    /// Takes back the pool space of removed atoms, where that [is worth it](is_worth_compacting).
    fn reclaim(&mut self) -> Result<()>;

    /// The [`Record::head`] of each atom, or 0 for an id that has none.
    fn heads(&mut self, ids: &Column) -> Result<Column>;

    /// The ids from `from` on whose head is one of `heads`, in order. `heads` is sorted.
    fn with_heads(&mut self, heads: &[u32], from: u32) -> Result<Column>;

    /// The arity of each link of this head, or `NONE` for an id that is no such link.
    fn arities(&mut self, links: &Column, head: u32) -> Result<Column>;

    /// A column for each of some `places` in links of this head and arity: the child there, or
    /// `NONE` for an id that is no such link. The places are below the arity.
    fn children(
        &mut self,
        links: &Column,
        head: u32,
        arity: u32,
        places: Range<u32>,
    ) -> Result<Vec<Column>>;

    /// Frees the incoming index.
    fn drop_index(&mut self);

    /// Brings the incoming index up to date, and waits for that.
    fn build_index(&mut self) -> Result<()>;

    /// The number of leading ids that the incoming index covers, if there is one.
    fn indexed_atoms(&self) -> Option<u32>;

    /// At least the sum of the sizes of some atoms' incoming sets, and not much more, or `u32::MAX`
    /// if it is that many or more. A stale index is built first.
    fn count_incoming(&mut self, atoms: &Column) -> Result<u32>;

    /// For each row, the links that hold all of its atoms, sorted and without repeats. Any number
    /// may be asked for. A stale index is built first.
    fn incoming(&mut self, atoms: IdRows) -> Result<DeviceSets<u32>>;

    /// Fills an empty interned table with what `fill` writes into zeroed arrays of this layout. It
    /// may drop the incoming index, if it builds one as fast.
    fn restore(&mut self, layout: &Layout, fill: &dyn Fn(TableArrays) -> Result<()>) -> Result<()> {
        let _ = (layout, fill);
        Err(crate::Error::Unsupported("this backend's table cannot open a snapshot".to_owned()))
    }
}

/// The sizes of a whole table.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Its ids and pools.
    pub extent: Extent,
    /// The sum of the sizes of its incoming sets.
    pub pairs: usize,
    /// The [`Record::head`]s in the order of the ids, each with how many in a row have it.
    pub heads: Vec<(u32, u32)>,
}

/// A whole table on the host. Its pools are in the order of the ids, with no gaps.
pub struct TableArrays<'a> {
    /// One for each id. That of a removed atom is empty.
    pub records: &'a mut [Record],
    /// The pool of names.
    pub names: &'a mut [u32],
    /// The pool of children.
    pub children: &'a mut [u32],
    /// The incoming set of atom `i` is `links[offsets[i]..offsets[i + 1]]`.
    pub offsets: &'a mut [u32],
    /// The incoming sets, each in rising order.
    pub links: &'a mut [u32],
}

/// How much a table holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The number of ids given, or the highest filled slot plus one.
    pub atoms: u32,
    /// The words in use in the pool of names.
    pub name_words: u32,
    /// The words in use in the pool of children.
    pub child_words: u32,
}

/// Whether to compact a pool with so many words in use, and so many of those dead. Compacting
/// visits every record and live word, so it waits for about as many dead ones.
pub fn is_worth_compacting(used: usize, dead: usize, records: usize) -> bool {
    const LEAST_WASTE: usize = 1 << 12;
    dead > (used - dead).max(records / 2).max(LEAST_WASTE)
}

/// Node or link, which is also the choice of pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Its content is a name, padded with zeros to whole words.
    Node = 1,
    /// Its content is the ids of its children.
    Link = 2,
}

/// The 12 bytes that stand for an atom, in a table and in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    /// The [`Kind`] in the upper half, and the type's code in the lower.
    pub head: u32,
    /// The position of its content's first word.
    pub start: u32,
    /// The bytes of a node's name, or the arity of a link.
    pub len: u32,
}

impl Record {
    /// An empty slot.
    pub const EMPTY: Self = Self { head: 0, start: 0, len: 0 };

    /// The [`head`](Self::head) of atoms of this kind and type.
    pub const fn head_of(kind: Kind, type_code: u16) -> u32 {
        (kind as u32) << 16 | type_code as u32
    }

    /// The [`head`](Self::head) of an interned table's atoms of this type.
    pub const fn head_for(atom_type: AtomType) -> u32 {
        Self::head_of(if atom_type.is_link() { Kind::Link } else { Kind::Node }, atom_type.code())
    }

    /// Node or link, unless the slot is empty.
    #[inline]
    pub const fn kind(self) -> Option<Kind> {
        match self.head >> 16 {
            0 => None,
            1 => Some(Kind::Node),
            _ => Some(Kind::Link),
        }
    }

    /// The code of its type.
    pub const fn type_code(self) -> u16 {
        self.head as u16
    }

    /// The number of words in its content.
    #[inline]
    pub const fn words(self) -> u32 {
        if matches!(self.kind(), Some(Kind::Node)) { self.len.div_ceil(4) } else { self.len }
    }

    /// Its content, in the pool or batch that it points into.
    #[inline]
    pub fn content(self, words: &[u32]) -> &[u32] {
        &words[self.start as usize..][..self.words() as usize]
    }

    /// A node's name, in the pool or batch that it points into.
    #[inline]
    pub fn name(self, words: &[u32]) -> &[u8] {
        &bytemuck::cast_slice(self.content(words))[..self.len as usize]
    }
}

/// A flat batch of one kind. The contents lie in `words` in the records' order, with no gaps.
#[derive(Clone, Copy, Debug)]
pub struct Atoms<'a> {
    /// The kind of every record.
    pub kind: Kind,
    /// The atoms.
    pub records: &'a [Record],
    /// Their contents.
    pub words: &'a [u32],
}

/// Records that own their contents.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    /// The atoms.
    pub records: Vec<Record>,
    /// Their contents.
    pub words: Vec<u32>,
}

impl Packed {
    #[inline(always)]
    fn make_room(&mut self, words: usize) -> Result<()> {
        check_words(self.words.len() + words)?;
        reserve(&mut self.words, words)?;
        reserve(&mut self.records, 1)
    }

    #[inline(always)]
    pub(super) fn push_node(&mut self, type_code: u16, name: &[u8]) -> Result<()> {
        let start = self.words.len();
        self.make_room(name.len().div_ceil(4))?;
        // Most names are so short that calling `memset` and `memcpy` would cost more than this.
        let (whole, rest) = name.as_chunks();
        self.words.extend(whole.iter().map(|&word| u32::from_ne_bytes(word)));
        if !rest.is_empty() {
            let last = rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
            self.words.push(u32::from_le(last));
        }
        self.records.push(Record {
            head: Record::head_of(Kind::Node, type_code),
            start: start as u32,
            len: name.len() as u32,
        });
        Ok(())
    }

    #[inline(always)]
    pub(super) fn push_link(
        &mut self,
        type_code: u16,
        children: impl ExactSizeIterator<Item = u32>,
    ) -> Result<()> {
        let (start, arity) = (self.words.len(), children.len());
        self.make_room(arity)?;
        self.words.extend(children);
        self.records.push(Record {
            head: Record::head_of(Kind::Link, type_code),
            start: start as u32,
            len: arity as u32,
        });
        Ok(())
    }

    pub(super) fn as_atoms(&self, kind: Kind) -> Atoms<'_> {
        Atoms { kind, records: &self.records, words: &self.words }
    }

    pub(super) fn clear(&mut self) {
        self.records.clear();
        self.words.clear();
    }
}

/// Rows of ids on the device, one column after another in one buffer.
#[derive(Clone, Copy, Debug)]
pub struct IdRows<'a> {
    /// Column `c` of row `r` is at `c * rows + r`.
    pub ids: &'a Buffer<u32>,
    /// The number of columns, from 1 to [`MAX_COLUMNS`](crate::limits::MAX_COLUMNS).
    pub width: usize,
}

impl IdRows<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.ids.len() / self.width
    }
}

/// Links of one type, one to a row.
#[derive(Clone, Copy, Debug)]
pub struct LinkColumns<'a> {
    /// The [`Record::head`] of them all.
    pub head: u32,
    /// Whether the backend must first put each row's children in ascending order.
    pub unordered: bool,
    /// Their children.
    pub children: IdRows<'a>,
}
