//! The entry point: its arguments, and the work-item's place in the grid.

use std::mem::offset_of;

use atomlane_core::Result;
use bytemuck::{Pod, Zeroable};
use naga::{Binding, BuiltIn, Expression, FunctionArgument, Statement};

use super::Survey;
use super::builder::{Kind, Lane, word};
use super::facts::{Owner, Region};
use super::lowering::Lowering;
use super::place::stride_of;
use crate::tree::{Binary, Compare, Space, Type, VariableId, WorkItem};

/// The start of the uniform buffer. Each parameter's value or bounds follow, then small constants.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub global_offset: [u64; 3],
    pub global_size: [u32; 3],
    pub group_count: [u32; 3],
    pub work_dim: u32,
    /// Always zeros.
    pub zeros: [u32; 3],
    /// Always [`UNITS`].
    pub units: [f32; 4],
}

/// The argument of a pointer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Bounds {
    /// The length of its memory in bytes.
    pub len: u64,
    /// If that lies in several pieces, where it starts in the first.
    pub start: u32,
}

/// The operands that turn an `fma` into a sum, a difference and a product, and some padding.
pub const UNITS: [f32; 4] = [1.0, -1.0, -0.0, 0.0];

impl Header {
    pub fn read(uniform: &[u8]) -> Self {
        bytemuck::pod_read_unaligned(&uniform[..size_of::<Self>()])
    }
}

#[derive(Clone)]
pub struct Ids {
    group: Vec<Lane>,
    local: Vec<Lane>,
    /// Without the grid's offset.
    global: [Lane; 3],
    /// The size of a full sub-group, this one's id, and the work-item's id in it.
    sub_group: [Lane; 3],
}

impl Lowering<'_> {
    fn input(&self, built_in: BuiltIn, words: usize) -> Vec<Lane> {
        let (b, binding) = (self.b, Some(Binding::BuiltIn(built_in)));
        let argument = FunctionArgument { name: None, ty: b.words_type(words), binding };
        let position = b.draft.borrow().function.arguments.len() as u32;
        b.draft.borrow_mut().function.arguments.push(argument);
        b.components(b.append(Expression::FunctionArgument(position)), words)
    }

    fn header_word(&self, field: usize, axis: u8) -> Lane {
        self.uniform_words(field + 4 * usize::from(axis), 4)[0]
    }

    /// Lowers the kernel, and gives the group size to declare.
    pub fn entry(&mut self, survey: &Survey) -> Result<[u32; 3]> {
        let (b, size) = (self.b, self.variant.group_size);
        let group = self.input(BuiltIn::WorkGroupId, 3);
        let zero = self.header_word(offset_of!(Header, zeros), 0);
        // lavapipe compiles a shader again for the values of its uniforms. That would reveal the zero,
        // and takes time exponential in a formula's depth, so there they are made to seem to vary.
        let varying = if self.features.is_lavapipe { group[0] } else { word(!0) };
        b.draft.borrow_mut().hidden_zero = Some(b.integer(Binary::And, false, varying, zero));
        let (mut local, mut declared) = (self.input(BuiltIn::LocalInvocationId, 3), size);
        if self.features.is_lavapipe {
            // The lanes that pad a row would run loops on loads of 0, perhaps until all are cut short.
            let row = if survey.has_sub_groups { size.iter().product() } else { size[0] };
            let is_padding = b.compare(Compare::GreaterEqual, false, local[0], b.hidden(word(row)));
            b.when(is_padding, || b.push(Statement::Return { value: None }));
        }
        let mut sub_group = [word(0); 3];
        if survey.has_sub_groups && self.features.sub_groups {
            // naga gives the ids of sub-groups only in a group of one dimension.
            let mut rest = local[0];
            for (id, len) in local.iter_mut().zip(size) {
                *id = b.integer(Binary::Remainder, false, rest, word(len));
                rest = b.integer(Binary::Divide, false, rest, word(len));
            }
            declared = [size.iter().product(), 1, 1];
            let built_ins =
                [BuiltIn::SubgroupSize, BuiltIn::SubgroupId, BuiltIn::SubgroupInvocationId];
            sub_group = built_ins.map(|built_in| self.input(built_in, 1)[0]);
        }
        let local: Vec<_> = local
            .into_iter()
            .zip(size)
            .map(|(id, len)| if len == 1 { word(0) } else { id })
            .collect();
        let mut global =
            [0, 1, 2].map(|axis| b.add(b.multiply(group[axis], word(size[axis])), local[axis]));
        let (turn, turns) = (b.slot(Kind::U32), self.variant.turns);
        if turns > 1 {
            self.open_frame();
            let tile = b.add(b.multiply(group[0], word(turns)), b.get(turn));
            global[0] = b.add(b.multiply(tile, word(size[0])), local[0]);
        }
        let may_overshoot = |axis: u8| size[usize::from(axis)] > 1 || turns > 1 && axis == 0;
        for axis in (0..3).filter(|&axis| !survey.sees_groups && may_overshoot(axis)) {
            let end = self.header_word(offset_of!(Header, global_size), axis);
            let is_past = b.compare(Compare::GreaterEqual, false, global[usize::from(axis)], end);
            b.when(is_past, || b.push(Statement::Return { value: None }));
        }
        self.ids = Some(Ids { group, local, global, sub_group });

        // A checked build has them so that a wild index does not wrap back into bounds.
        self.body.has_long_offsets =
            self.features.int64 && (self.variant.is_checked || !self.variant.pieces.is_empty());
        if self.variant.is_checked {
            self.start_checks();
        }
        self.take_arguments()?;
        if self.variant.is_checked {
            self.inline_body()?;
            self.report_fault(global);
        } else if turns > 1 {
            self.inline_body()?;
            b.set(turn, b.add(b.get(turn), word(1)));
            b.break_if(b.equal(b.get(turn), word(turns)));
            self.close_loop();
        } else {
            self.block(&self.call.function.body)?;
        }
        self.step().map(|()| declared)
    }

    fn take_arguments(&mut self) -> Result<()> {
        let params = self.call.function.params();
        let mut end = size_of::<Header>();
        for param in params {
            self.param_offsets.push(end);
            end += if let Type::Pointer(_) = param.ty {
                size_of::<Bounds>()
            } else {
                param.ty.size().next_multiple_of(4)
            };
        }
        if end > self.features.uniform_bytes {
            let what = "the size in bytes of a kernel's arguments on this wgpu adapter";
            return Err(self.blame(atomlane_core::Error::limit(what, self.features.uniform_bytes)));
        }
        self.uniform_bytes.resize(end.next_multiple_of(16), 0);
        for (nth, param) in params.iter().enumerate() {
            let value = if let Type::Pointer(space) = param.ty {
                let shared = self.variant.same_buffers.iter().find(|&&(later, _)| later == nth);
                let region = self.add_region(Region {
                    owner: Owner::Param(shared.map_or(nth, |&(_, first)| first)),
                    // Another parameter may write the buffer of a `constant` one.
                    space: if space == Space::Local { space } else { Space::Global },
                    name: param.name.clone(),
                    bytes: None,
                    stride: param.target.as_ref().map_or(1, stride_of),
                    contents: None,
                    usage: Default::default(),
                })?;
                self.start_of(region)
            } else {
                let words = self
                    .uniform_words(self.param_offsets[nth], param.ty.size().next_multiple_of(4));
                self.decode(&param.ty, words)
            };
            self.assign_variable(Some(VariableId(nth)), value)?;
        }
        Ok(())
    }

    pub fn work_item(&mut self, question: WorkItem, kind: Kind) -> Result<Lane> {
        let (b, size) = (self.b, self.variant.group_size);
        let ids = self.ids.as_ref().ok_or_else(|| self.refusal("a work-item function here"))?;
        let origin = |axis: u8| {
            let start = offset_of!(Header, global_offset) + 8 * usize::from(axis);
            b.joined(kind, &self.uniform_words(start, kind.bits() as usize / 8))
        };
        let ([full, sub_group, in_sub_group], items) = (ids.sub_group, word(size.iter().product()));
        let answer = match question {
            WorkItem::GlobalId(axis) => {
                return Ok(
                    b.add(b.resize(ids.global[usize::from(axis)], false, kind), origin(axis))
                );
            }
            WorkItem::GlobalOffset(axis) => return Ok(origin(axis)),
            WorkItem::GlobalSize(axis) => self.header_word(offset_of!(Header, global_size), axis),
            WorkItem::NumGroups(axis) => self.header_word(offset_of!(Header, group_count), axis),
            WorkItem::WorkDim => self.header_word(offset_of!(Header, work_dim), 0),
            WorkItem::LocalId(axis) => ids.local[usize::from(axis)],
            WorkItem::LocalSize(axis) => word(size[usize::from(axis)]),
            WorkItem::GroupId(axis) => ids.group[usize::from(axis)],
            _ if !self.features.sub_groups => return Err(self.lacking("sub-groups")),
            WorkItem::MaxSubGroupSize => full,
            WorkItem::SubGroupId => sub_group,
            WorkItem::SubGroupLocalId => in_sub_group,
            WorkItem::SubGroupSize => {
                b.extreme(false, false, full, b.subtract(items, b.multiply(sub_group, full)))
            }
            WorkItem::NumSubGroups => {
                b.integer(Binary::Divide, false, b.add(items, b.subtract(full, word(1))), full)
            }
        };
        Ok(b.resize(answer, false, kind))
    }
}
