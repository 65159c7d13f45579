//! Regions as naga's variables, and loads and stores of their bytes.
//!
//! A shader cannot cast a pointer. So each region is an array of cells of raw bits, whose type is
//! the one that best serves all of the region's accesses.

use std::num::NonZeroU32;

use atomlane_core::Result;
use naga::{
    AddressSpace, ArraySize, AtomicFunction, Expression, GlobalVariable, Handle, MemoryDecorations,
    ResourceBinding, Statement, StorageAccess, Type, TypeInner,
};

use super::Binding;
use super::builder::{Builder, Kind, Lane, NOWHERE, Node, word};
use super::facts::{Owner, RegionId, Usage};
use super::lowering::Lowering;
use crate::tree::Space;

/// Constants travel with each launch's arguments, which are quickest to read, up to so many bytes.
const MOST_UNIFORM_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    /// One word, or a vector of 2 or 4.
    Words(usize),
    Atomic(Kind),
}

impl Cell {
    pub fn bytes(self) -> usize {
        match self {
            Self::Words(count) => 4 * count,
            Self::Atomic(kind) => kind.bits() as usize / 8,
        }
    }
}

/// Where a region lies that is not private.
#[derive(Clone)]
pub struct Storage {
    /// One, or one for each piece.
    variables: Vec<Handle<GlobalVariable>>,
    cell: Cell,
    start: usize,
}

/// The cells of a region, and a place in them.
#[derive(Clone, Copy)]
pub struct Cursor {
    array: Node,
    pub cell: Cell,
    offset: Lane,
    /// What the offset is a multiple of.
    align: usize,
}

/// Some bytes to access.
#[derive(Clone, Copy)]
pub struct Extent {
    pub bytes: usize,
    /// What their offset is a multiple of.
    pub align: usize,
    /// Whether other work-items must see the access at once.
    pub is_volatile: bool,
}

impl Extent {
    /// The start and size of each part that is aligned to its size.
    pub fn parts(self, most: usize) -> impl Iterator<Item = (usize, usize)> {
        let size_at = move |at: usize| {
            (at < self.bytes)
                .then(|| (at, self.align.min(most).min(1 << (self.bytes - at).ilog2())))
        };
        std::iter::successors(size_at(0), move |&(at, size)| size_at(at + size))
    }

    fn usage(self, is_store: bool) -> Usage {
        let sizes = || self.parts(16).map(|(_, size)| size);
        Usage {
            widest: sizes().max().unwrap_or(0),
            narrowest_store: sizes().min().filter(|_| is_store),
            atomic: if self.is_volatile { 4 } else { 0 },
        }
    }
}

impl Builder {
    /// An empty module, but for a uniform buffer of this size.
    pub fn new(is_nvidia: bool, uniform_bytes: usize) -> Self {
        let own = Self::default();
        let ty = own.cells_type(Cell::Words(4), Some(uniform_bytes));
        let binding = Some(ResourceBinding { group: 1, binding: 0 });
        Self { is_nvidia, uniform: Some(own.global(AddressSpace::Uniform, binding, ty)), ..own }
    }

    /// An array of cells that holds so many bytes, or any number.
    pub fn cells_type(&self, cell: Cell, bytes: Option<usize>) -> Handle<Type> {
        let base = match cell {
            Cell::Words(count) => self.words_type(count),
            Cell::Atomic(kind) => self.ty(TypeInner::Atomic(kind.scalar())),
        };
        let count = |bytes: usize| NonZeroU32::new(bytes.div_ceil(cell.bytes()) as u32);
        let size = |bytes| ArraySize::Constant(count(bytes).unwrap_or(NonZeroU32::MIN));
        let (size, stride) = (bytes.map_or(ArraySize::Dynamic, size), cell.bytes() as u32);
        self.ty(TypeInner::Array { base, size, stride })
    }

    pub fn global(
        &self,
        space: AddressSpace,
        binding: Option<ResourceBinding>,
        ty: Handle<Type>,
    ) -> Handle<GlobalVariable> {
        let memory_decorations = MemoryDecorations::empty();
        let global =
            GlobalVariable { name: None, space, binding, ty, init: None, memory_decorations };
        self.module.borrow_mut().global_variables.append(global, NOWHERE)
    }

    pub fn cursor(&self, variable: Handle<GlobalVariable>, cell: Cell, offset: Lane) -> Cursor {
        Cursor { array: self.append(Expression::GlobalVariable(variable)), cell, offset, align: 1 }
    }

    pub fn uniform(&self) -> Handle<GlobalVariable> {
        self.uniform.expect("every module has a uniform buffer")
    }

    /// Words of the uniform buffer, from a multiple of 4 on.
    pub fn uniform_words(&self, offset: usize, bytes: usize) -> Vec<Lane> {
        let cursor = self.cursor(self.uniform(), Cell::Words(4), word(offset as u32));
        self.load(cursor, Extent { bytes, align: 4, is_volatile: false })
    }

    /// The cell that lies `ahead` bytes past a cursor.
    pub fn cell_at(&self, cursor: Cursor, ahead: usize) -> Node {
        let (Cursor { array: base, offset, align, .. }, size) = (cursor, cursor.cell.bytes());
        let cells = |offset| self.shift_right(offset, word(size.ilog2()));
        let index = match align >= size {
            true => self.add(cells(offset), word((ahead / size) as u32)),
            false => cells(self.add(offset, word(ahead as u32))),
        };
        self.emit(Expression::Access { base, index: self.node(index) })
    }

    /// The place in its cell of the byte that lies `ahead` of a cursor.
    fn byte_in_cell(&self, cursor: Cursor, ahead: usize) -> Lane {
        let size = cursor.cell.bytes();
        let offset = if cursor.align >= size { word(0) } else { cursor.offset };
        self.mask(self.add(offset, word(ahead as u32)), size as u64 - 1)
    }

    /// The smallest thing that can be accessed and holds a byte, and the bits below that byte in it.
    fn unit_at(&self, cursor: Cursor, ahead: usize, size: usize) -> (Node, Kind, Lane) {
        let (base, byte) = (self.cell_at(cursor, ahead), self.byte_in_cell(cursor, ahead));
        let (pointer, kind) = match cursor.cell {
            Cell::Atomic(kind) => (base, kind),
            Cell::Words(1) => (base, Kind::U32),
            Cell::Words(_) => {
                let index = self.node(self.shift_right(byte, word(2)));
                (self.emit(Expression::Access { base, index }), Kind::U32)
            }
        };
        let below = self.mask(byte, (kind.bits() as u64 / 8).saturating_sub(size as u64));
        (pointer, kind, self.shift_left(below, word(3)))
    }

    /// The bytes at a cursor, four to a word. Any that are left over in the last are zeros.
    pub fn load(&self, cursor: Cursor, extent: Extent) -> Vec<Lane> {
        let (cursor, mut words) = (Cursor { align: extent.align, ..cursor }, Vec::new());
        for (at, size) in self.parts(cursor, extent) {
            if size == cursor.cell.bytes() {
                let loaded = self.emit(Expression::Load { pointer: self.cell_at(cursor, at) });
                words.extend(match cursor.cell {
                    Cell::Words(count) => self.components(loaded, count),
                    Cell::Atomic(kind) => self.words_of(Lane::Node(kind, loaded)),
                });
                continue;
            }
            let (pointer, kind, below) = self.unit_at(cursor, at, size);
            let unit = self.shift_right(self.lane(kind, Expression::Load { pointer }), below);
            let part = self.extend(self.resize(unit, false, Kind::U32), 8 * size as u32, false);
            self.pack(&mut words, at, part);
        }
        words
    }

    pub fn store(&self, cursor: Cursor, extent: Extent, words: &[Lane]) {
        let cursor = Cursor { align: extent.align, ..cursor };
        for (at, size) in self.parts(cursor, extent) {
            if size == cursor.cell.bytes() {
                let words = &words[at / 4..][..size / 4];
                let value = match cursor.cell {
                    Cell::Words(_) => self.vector(words),
                    Cell::Atomic(kind) => self.node(self.joined(kind, words)),
                };
                self.push(Statement::Store { pointer: self.cell_at(cursor, at), value });
                continue;
            }
            let (pointer, kind, below) = self.unit_at(cursor, at, size);
            let part = self.resize(self.unpack(words, at, size, false), false, kind);
            let part = self.shift_left(part, below);
            let own = self.shift_left(Lane::of(kind, (1 << (8 * size)) - 1), below);
            let others = self.xor(own, own.like(!0));
            if let Cell::Atomic(_) = cursor.cell {
                // The rest of the cell may be another work-item's.
                let kept = self.or(others, part);
                for (fun, value) in
                    [(AtomicFunction::And, kept), (AtomicFunction::InclusiveOr, part)]
                {
                    let value = self.node(value);
                    self.push(Statement::Atomic { pointer, fun, value, result: None });
                }
            } else if size == 4 {
                self.push(Statement::Store { pointer, value: self.node(part) });
            } else {
                let old = self.lane(kind, Expression::Load { pointer });
                let new = self.or(self.integer(crate::tree::Binary::And, false, old, others), part);
                self.push(Statement::Store { pointer, value: self.node(new) });
            }
        }
    }

    /// The parts of an extent, each a whole cell or at most a word.
    fn parts(&self, cursor: Cursor, extent: Extent) -> Vec<(usize, usize)> {
        let cell = cursor.cell.bytes();
        let split = |(start, size): (usize, usize)| {
            let step = if size == cell { size } else { size.min(4) };
            (start..start + size).step_by(step).map(move |at| (at, step))
        };
        extent.parts(cell).flat_map(split).collect()
    }

    /// Adds at most a word's bytes, with zeros above them, after the `at` that `words` has.
    pub fn pack(&self, words: &mut Vec<Lane>, at: usize, part: Lane) {
        let before = if at.is_multiple_of(4) { None } else { words.pop() };
        let moved = self.shift_left(part, word(at as u32 % 4 * 8));
        words.push(self.or(before.unwrap_or(word(0)), moved));
    }

    /// The `size` bytes from `at` on, which lie in one word.
    pub fn unpack(&self, words: &[Lane], at: usize, size: usize, is_signed: bool) -> Lane {
        let moved = self.shift_right(words[at / 4], word(at as u32 % 4 * 8));
        self.extend(moved, 8 * size as u32, is_signed)
    }
}

impl Lowering<'_> {
    /// Words of the uniform buffer, which lavapipe must not take for constants.
    pub fn uniform_words(&self, offset: usize, bytes: usize) -> Vec<Lane> {
        let words = self.b.uniform_words(offset, bytes);
        let hide = |own| if self.features.is_lavapipe { self.b.hidden(own) } else { own };
        words.into_iter().map(hide).collect()
    }

    /// Declares the next storage buffer.
    pub fn bind(&mut self, what: Binding, cell: Cell, is_written: bool) -> Handle<GlobalVariable> {
        let mut access = StorageAccess::LOAD;
        access.set(StorageAccess::STORE, is_written);
        let binding = ResourceBinding { group: 0, binding: self.bindings.len() as u32 };
        self.bindings.push(what);
        self.b.global(
            AddressSpace::Storage { access },
            Some(binding),
            self.b.cells_type(cell, None),
        )
    }

    fn cell_for(&self, usage: Usage) -> Cell {
        let narrowest = usage.narrowest_store.unwrap_or(16);
        match usage.atomic {
            8 => Cell::Atomic(Kind::U64),
            4 => Cell::Atomic(Kind::U32),
            _ if narrowest < 4 => Cell::Atomic(Kind::U32),
            // Elsewhere a store to one lane of a vector may write all of them.
            _ if self.features.is_vulkan => Cell::Words(usage.widest.max(4) / 4),
            _ => Cell::Words(usage.widest.clamp(4, narrowest) / 4),
        }
    }

    fn declare(&mut self, id: RegionId) -> Storage {
        let region = self.facts.region(id).clone();
        let cell = self.cell_for(region.usage);
        let append = |all: &mut Vec<u8>, contents: &[u8]| {
            let start = all.len();
            all.extend(contents);
            all.resize(all.len().next_multiple_of(16), 0);
            start
        };
        match (region.owner, region.contents) {
            (_, Some(contents))
                if self.uniform_bytes.len() + contents.len() <= MOST_UNIFORM_BYTES =>
            {
                let start = append(&mut self.uniform_bytes, &contents);
                Storage { variables: vec![self.b.uniform()], cell: Cell::Words(4), start }
            }
            (_, Some(contents)) => {
                let (start, cell) = (append(&mut self.constants, &contents), Cell::Words(1));
                let known = self.constants_variable;
                let variable = known.unwrap_or_else(|| self.bind(Binding::Constants, cell, false));
                self.constants_variable = Some(variable);
                Storage { variables: vec![variable], cell, start }
            }
            (Owner::Param(param), _) if region.space != Space::Local => {
                let is_written = region.usage.narrowest_store.is_some() || region.usage.atomic > 0;
                let parts = match self.pieces_of(id) {
                    Some((_, count)) => (0..count).map(|nth| Binding::Piece(param, nth)).collect(),
                    None => vec![Binding::Param(param)],
                };
                let variables = parts.into_iter().map(|part| self.bind(part, cell, is_written));
                Storage { variables: variables.collect(), cell, start: 0 }
            }
            (owner, _) => {
                let bytes = match owner {
                    Owner::Param(param) => self.variant.local_bytes.get(param).copied(),
                    _ => region.bytes,
                };
                let ty = self.b.cells_type(cell, bytes.or(Some(0)));
                Storage {
                    variables: vec![self.b.global(AddressSpace::WorkGroup, None, ty)],
                    cell,
                    start: 0,
                }
            }
        }
    }

    /// Notes an access to one piece of a region, and gives a cursor for it.
    pub fn cursor(&mut self, id: RegionId, piece: usize, offset: Lane, usage: Usage) -> Cursor {
        let (b, region) = (self.b, self.facts.region(id));
        let mut offset = b.resize(offset, false, Kind::U32);
        // naga refuses an index that it can see is out of bounds, even in code that never runs.
        let is_bounded = region.bytes.is_some() || region.space == Space::Local;
        let end = |at: u64| at as usize + usage.widest;
        if is_bounded && offset.known().is_some_and(|at| Some(end(at)) > region.bytes) {
            offset = b.hidden(offset);
        }
        if let Owner::Variable(_) = region.owner {
            let (cell, bytes) = (Cell::Words(1), region.bytes);
            let declare = || b.variable(b.cells_type(cell, bytes));
            let array = *self.body.private.entry(id).or_insert_with(declare);
            return Cursor { array, cell, offset, align: 1 };
        }
        self.facts.note_usage(id, usage);
        if !self.storages.contains_key(&id) {
            let storage = self.declare(id);
            self.storages.insert(id, storage);
        }
        let Storage { variables, cell, start } = &self.storages[&id];
        b.cursor(variables[piece], *cell, b.add(offset, word(*start as u32)))
    }

    pub fn load_from(&mut self, id: RegionId, offset: Lane, extent: Extent) -> Result<Vec<Lane>> {
        let contents = self.facts.region(id).contents.as_ref();
        let known = offset.known().and_then(|at| contents?.get(at as usize..)?.get(..extent.bytes));
        if let Some(bytes) = known {
            let join = |four: &[u8]| four.iter().rfold(0, |high, &low| high << 8 | u32::from(low));
            return Ok(bytes.chunks(4).map(join).map(word).collect());
        }
        let extent = Extent { is_volatile: extent.is_volatile && contents.is_none(), ..extent };
        let (b, mut words) = (self.b, Vec::new());
        for (at, part) in self.unbroken_parts(id, extent) {
            let (start, usage) = (b.add(offset, offset.like(at as u64)), part.usage(false));
            let kinds = vec![Kind::U32; part.bytes.div_ceil(4)];
            let loaded = self.access(id, start, usage, &kinds, |_, own| Ok(b.load(own, part)))?;
            loaded.into_iter().for_each(|lane| b.pack(&mut words, at, lane));
        }
        Ok(words)
    }

    pub fn store_in(
        &mut self,
        id: RegionId,
        offset: Lane,
        extent: Extent,
        words: &[Lane],
    ) -> Result<()> {
        // A constant can be among a pointer's targets without ever being the one.
        if self.facts.region(id).space == Space::Constant {
            return Ok(());
        }
        let b = self.b;
        self.unbroken_parts(id, extent).into_iter().try_for_each(|(at, part)| {
            let start = b.add(offset, offset.like(at as u64));
            let moved = (at % 4 > 0).then(|| [b.unpack(words, at, part.bytes, false)]);
            let words = moved.as_ref().map_or(&words[at / 4..], |moved| moved);
            let store = |_: &mut Self, cursor| {
                b.store(cursor, part, words);
                Ok(Vec::new())
            };
            self.access(id, start, part.usage(true), &[], store).map(drop)
        })
    }
}
