//! Places and pointers. A pointer is a region and an offset in it, and an access through one that
//! has several targets branches on its region.

use atomlane_core::{Error, Result};

use super::builder::{Kind, Lane, word};
use super::facts::{Owner, Region, RegionId, Targets};
use super::lowering::{Lowering, Value, is_signed, kind_of};
use super::storage::Extent;
use crate::limits;
use crate::tree::{
    Binary, Compare, Expr, ExprKind, Place, PlaceKind, Space, StaticId, Type, VariableId,
};

/// Where a pointer's region lies in its high word.
const REGION_SHIFT: u32 = 16;

/// An array or record of more bytes than this is copied by a loop.
const MOST_UNROLLED_BYTES: usize = 256;

/// The size of the elements that messages count a variable in.
pub fn stride_of(ty: &Type) -> usize {
    match ty {
        Type::Array(element, _) => stride_of(element),
        _ => ty.size().max(1),
    }
}

/// What the address of a place is a multiple of.
fn alignment(place: &Place) -> usize {
    match &place.kind {
        _ if place.packed => 1,
        PlaceKind::Run(_) => place.ty.scalar().map_or(1, |scalar| scalar.size()),
        PlaceKind::Variable(_) | PlaceKind::Static(_) => place.ty.align().max(4),
        PlaceKind::Deref(_) => place.ty.align(),
        PlaceKind::Element(whole, _) => alignment(whole).min(place.ty.align()),
        PlaceKind::Field(whole, field) => {
            let offset = field_offset(whole, *field);
            1 << (alignment(whole) | offset).trailing_zeros()
        }
    }
}

fn field_offset(whole: &Place, field: usize) -> usize {
    if let Type::Record(record) = &whole.ty { record.fields[field].offset } else { 0 }
}

fn extent_of(place: &Place) -> Extent {
    let bytes = match (&place.ty, &place.kind) {
        (Type::Numbers(scalar, 3), PlaceKind::Run(_)) => 3 * scalar.size(),
        (ty, _) => ty.size(),
    };
    Extent { bytes, align: alignment(place), is_volatile: place.volatile }
}

impl Lowering<'_> {
    pub fn add_region(&mut self, region: Region) -> Result<RegionId> {
        let id = self.facts.add_region(region);
        if id.0 as usize > limits::SHADER_VARIABLES {
            let what = "the number of arrays and other variables in memory in a kernel for wgpu";
            return Err(self.blame(Error::limit(what, limits::SHADER_VARIABLES)));
        } else if self.facts.private_bytes > limits::SHADER_PRIVATE_BYTES {
            let what = "the size in bytes of a work-item's arrays and structs on wgpu";
            return Err(self.blame(Error::limit(what, limits::SHADER_PRIVATE_BYTES)));
        }
        Ok(id)
    }

    fn variable_region(
        &mut self,
        owner: Owner,
        space: Space,
        name: &str,
        ty: &Type,
    ) -> Result<RegionId> {
        let (name, bytes, stride) = (name.to_owned(), Some(ty.size()), stride_of(ty));
        let usage = Default::default();
        self.add_region(Region { owner, space, name, bytes, stride, contents: None, usage })
    }

    fn static_region(&mut self, first: StaticId) -> Result<RegionId> {
        let (program, library) = (self.call.program, self.call.library);
        let declare = |this: &mut Self, id: StaticId, pending: &mut Vec<_>| {
            let (own, owner) = (&program.statics[id.0], Owner::Static(library, id));
            if let Some(known) = this.facts.find_region(owner) {
                return Ok(known);
            }
            let space = if own.value.is_some() { Space::Constant } else { Space::Local };
            let region = this.variable_region(owner, space, &own.name, &own.ty)?;
            pending.extend(own.value.as_ref().map(|value| (region, value)));
            Ok::<_, Error>(region)
        };
        let mut pending = Vec::new();
        let wanted = declare(self, first, &mut pending)?;
        while let Some((region, value)) = pending.pop() {
            let mut bytes = value.bytes.clone();
            for &(at, target) in &value.pointers {
                let target = declare(self, target, &mut pending)?;
                self.facts.note_exposed(&[target].into());
                let offset = u64::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte]));
                let pointer = offset.wrapping_add(u64::from(target.0) << (32 + REGION_SHIFT));
                bytes[at..at + 8].copy_from_slice(&pointer.to_le_bytes());
            }
            self.facts.region_mut(region).contents = Some(bytes);
        }
        Ok(wanted)
    }

    pub fn start_of(&self, region: RegionId) -> Value {
        Value {
            lanes: vec![Lane::of(self.offset_kind(), 0), word(region.0)],
            targets: [region].into(),
        }
    }

    fn advance(&self, mut pointer: Value, bytes: Lane) -> Value {
        pointer.lanes[0] =
            self.b.add(pointer.lanes[0], self.b.resize(bytes, false, self.offset_kind()));
        pointer
    }

    /// A pointer, moved by a number of elements.
    pub fn offset(&mut self, pointer: Value, index: &Expr, element: &Type) -> Result<Value> {
        let index = self.b.resize(self.lane(index)?, index.ty.is_signed(), self.offset_kind());
        Ok(self.advance(pointer, self.b.multiply(index, index.like(element.size() as u64))))
    }

    pub fn address(&mut self, place: &Place) -> Result<Value> {
        match &place.kind {
            PlaceKind::Variable(id) => {
                let (own, owner) = (&self.call.function.variables[id.0], self.owner_of(*id));
                let region = self.variable_region(owner, Space::Private, &own.name, &own.ty)?;
                Ok(self.start_of(region))
            }
            PlaceKind::Static(id) => self.static_region(*id).map(|region| self.start_of(region)),
            PlaceKind::Deref(pointer) | PlaceKind::Run(pointer) => self.value(pointer),
            PlaceKind::Field(whole, field) => {
                let start = self.address(whole)?;
                Ok(self.advance(start, word(field_offset(whole, *field) as u32)))
            }
            PlaceKind::Element(whole, index) => {
                let start = self.address(whole)?;
                self.offset(start, index, &place.ty)
            }
        }
    }

    /// The variable that a place is, or is one lane of, if that is not in memory.
    fn register(&self, place: &Place) -> Option<(VariableId, Option<usize>)> {
        let (variable, lane) = match &place.kind {
            PlaceKind::Element(whole, index) => {
                (whole.variable()?, Some(index.literal()?.to_f64() as usize))
            }
            _ => (place.variable()?, None),
        };
        (!self.call.in_memory[variable.0]).then_some((variable, lane))
    }

    /// Does something in the region that a pointer leads into, if the bytes are in bounds.
    pub fn through(
        &mut self,
        (pointer, place): (&Value, &Place),
        bytes: usize,
        kinds: &[Kind],
        mut access: impl FnMut(&mut Self, RegionId) -> Result<Vec<Lane>>,
    ) -> Result<Vec<Lane>> {
        let (b, targets) = (self.b, Vec::from_iter(pointer.targets.iter().copied()));
        let mut conditions: Vec<_> =
            targets.iter().map(|id| b.equal(pointer.lanes[1], word(id.0))).collect();
        if self.body.fault.is_some() {
            for (condition, &id) in conditions.iter_mut().zip(&targets) {
                *condition = b.both(*condition, self.is_inside(id, pointer.lanes[0], bytes));
            }
            conditions.push(Lane::truth(true));
        } else if let Some(last) = conditions.last_mut() {
            *last = Lane::truth(true);
        }
        let chosen = self.choose(kinds, &conditions, |this, nth| match targets.get(nth) {
            Some(&id) => access(this, id).map(Value::from),
            None => {
                this.note_fault(pointer, place.at);
                Ok(kinds.iter().map(|&kind| Lane::of(kind, 0)).collect::<Vec<_>>().into())
            }
        });
        self.step()?;
        Ok(chosen?.lanes)
    }

    fn load_words(&mut self, at: (&Value, &Place), extent: Extent) -> Result<Vec<Lane>> {
        self.check_size(extent)?;
        let kinds = vec![Kind::U32; extent.bytes.div_ceil(4)];
        self.through(at, extent.bytes, &kinds, |this, id| this.load_from(id, at.0.lanes[0], extent))
    }

    fn store_words(&mut self, at: (&Value, &Place), extent: Extent, words: &[Lane]) -> Result<()> {
        let store = |this: &mut Self, id| {
            this.store_in(id, at.0.lanes[0], extent, words).map(|()| Vec::new())
        };
        self.through(at, extent.bytes, &[], store).map(drop)
    }

    fn check_size(&mut self, extent: Extent) -> Result<()> {
        self.steps += extent.bytes / 4;
        self.step()
    }

    pub fn load(&mut self, place: &Place) -> Result<Value> {
        if let Some((variable, lane)) = self.register(place) {
            let whole = self.read(variable.0);
            return Ok(lane.map(|lane| whole.lanes[lane].into()).unwrap_or(whole));
        }
        let pointer = self.address(place)?;
        let words = self.load_words((&pointer, place), extent_of(place))?;
        Ok(self.decode(&place.ty, words))
    }

    pub fn assign(&mut self, place: &Place, mut value: Value) -> Result<()> {
        if let Some((variable, lane)) = self.register(place) {
            if let Some(lane) = lane {
                let one = std::mem::replace(&mut value, self.read(variable.0));
                value.lanes[lane] = one.lanes[0];
            }
            self.write(variable.0, value);
            return Ok(());
        }
        let (pointer, words) = (self.address(place)?, self.encode(&place.ty, value));
        self.store_words((&pointer, place), extent_of(place), &words)
    }

    pub fn assignment(&mut self, to: &Place, value: &Expr) -> Result<()> {
        let from = match &value.kind {
            ExprKind::Zero if to.ty.size() > MOST_UNROLLED_BYTES => None,
            ExprKind::Load(from) if to.ty.size() > MOST_UNROLLED_BYTES => Some(&**from),
            _ => return self.value(value).and_then(|value| self.assign(to, value)),
        };
        let (b, size, target) = (self.b, to.ty.size(), self.address(to)?);
        let source = from.map(|from| self.address(from).map(|start| (start, from))).transpose()?;
        let align = 1 << (alignment(to) | from.map_or(0, alignment) | size | 16).trailing_zeros();
        let (extent, done) =
            (Extent { bytes: align, align, is_volatile: false }, b.slot(Kind::U32));
        b.set(done, word(0));
        b.open();
        let at = b.get(done);
        b.break_if(b.equal(at, word(size as u32)));
        let words = match source {
            Some((start, from)) => self.load_words((&self.advance(start, at), from), extent)?,
            None => vec![word(0); 4],
        };
        self.store_words((&self.advance(target, at), to), extent, &words)?;
        b.set(done, b.add(at, word(align as u32)));
        b.push(naga::Statement::Loop {
            body: b.close(),
            continuing: Default::default(),
            break_if: None,
        });
        Ok(())
    }

    /// A value's bytes, four to a word.
    pub fn encode(&mut self, ty: &Type, value: Value) -> Vec<Lane> {
        let (b, mut words) = (self.b, Vec::new());
        match *ty {
            Type::Pointer(_) => {
                self.facts.note_exposed(&value.targets);
                words = b.words_of(value.lanes[0]);
                let sign = || b.integer(Binary::ShiftRight, true, value.lanes[0], word(31));
                let high = words.get(1).copied().unwrap_or_else(sign);
                words =
                    vec![words[0], b.add(high, b.shift_left(value.lanes[1], word(REGION_SHIFT)))];
            }
            Type::Numbers(scalar, _) if scalar.size() < 4 => {
                for (nth, &lane) in value.lanes.iter().enumerate() {
                    b.pack(
                        &mut words,
                        nth * scalar.size(),
                        b.extend(lane, 8 * scalar.size() as u32, false),
                    );
                }
            }
            _ => words.extend(value.lanes.iter().flat_map(|&lane| b.words_of(lane))),
        }
        words.resize(ty.size().div_ceil(4), word(0));
        words
    }

    /// Undoes [`encode`](Self::encode).
    pub fn decode(&mut self, ty: &Type, words: Vec<Lane>) -> Value {
        let b = self.b;
        match *ty {
            Type::Bool => b.is_nonzero(b.mask(words[0], 0xff)).into(),
            Type::Pointer(space) => {
                let region = b.shift_right(
                    b.add(words[1], word(1 << (REGION_SHIFT - 1))),
                    word(REGION_SHIFT),
                );
                let high = b.subtract(words[1], b.shift_left(region, word(REGION_SHIFT)));
                let kind = self.offset_kind();
                let offset = b.joined(kind, &[words[0], high][..kind.bits() as usize / 32]);
                Value { lanes: vec![offset, region], targets: self.facts.exposed(space) }
            }
            Type::Numbers(scalar, width) => {
                let size = scalar.size();
                let lane = |nth: usize| match size {
                    ..4 => b.unpack(&words, nth * size, size, is_signed(scalar)),
                    _ => b.joined(kind_of(scalar), &words[nth * size / 4..][..size / 4]),
                };
                Value { lanes: (0..width.into()).map(lane).collect(), targets: Targets::new() }
            }
            _ => words.into(),
        }
    }

    /// Offsets are signed, so that a pointer to just before an array is less than one into it.
    pub fn compare_pointers(&self, test: Compare, left: &[Lane], right: &[Lane]) -> Lane {
        let (b, is_same) = (self.b, self.b.equal(left[1], right[1]));
        let by_offset = b.compare(test, true, left[0], right[0]);
        b.select(is_same, by_offset, b.compare(test, false, left[1], right[1]))
    }
}
