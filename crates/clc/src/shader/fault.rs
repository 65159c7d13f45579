//! The checked build. A work-item notes its first access out of bounds, skips it, and reports it
//! as it ends.

use std::mem::offset_of;

use atomlane_core::Error;
use naga::AtomicFunction;

use super::builder::{Kind, Lane, Slot, word};
use super::facts::{Owner, RegionId};
use super::lowering::{Lowering, Value};
use super::storage::{Cell, Extent};
use super::{Binding, Bounds, Shader};
use crate::tree::{Compare, Location};

/// What a checked kernel leaves in its [`Binding::Fault`], which must start as zeros.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Fault {
    is_claimed: u32,
    /// The access, counted from 1.
    site: u32,
    region: u32,
    offset: [u32; 2],
    item: [u32; 3],
}

/// A work-item's own site, region and offset.
#[derive(Clone, Copy)]
pub struct FaultSlots([Slot; 4]);

impl Lowering<'_> {
    pub fn start_checks(&mut self) {
        self.body.fault = Some(FaultSlots([(); 4].map(|()| self.b.slot(Kind::U32))));
    }

    pub fn has_faulted(&self) -> Lane {
        let noted = |FaultSlots([site, ..])| self.b.is_nonzero(self.b.get(site));
        self.body.fault.map_or(Lane::truth(false), noted)
    }

    pub fn is_inside(&self, id: RegionId, offset: Lane, bytes: usize) -> Lane {
        let (b, region) = (self.b, self.facts.region(id));
        let (kind, bytes) = (offset.kind(), offset.like(bytes as u64));
        let len = match region.owner {
            Owner::Param(param) => {
                let at = self.param_offsets[param] + offset_of!(Bounds, len);
                b.joined(kind, &self.uniform_words(at, kind.bits() as usize / 8))
            }
            _ => offset.like(region.bytes.unwrap_or(0) as u64),
        };
        let at_most = |left, right| b.compare(Compare::LessEqual, false, left, right);
        b.both(at_most(bytes, len), at_most(offset, b.subtract(len, bytes)))
    }

    pub fn note_fault(&mut self, pointer: &Value, at: Location) {
        let (b, Some(FaultSlots(slots))) = (self.b, self.body.fault) else { return };
        self.sites.push(at);
        let (site, offset) = (word(self.sites.len() as u32), b.words_of(pointer.lanes[0]));
        let sign = || b.select(b.is_negative(offset[0]), word(!0), word(0));
        let noted =
            [site, pointer.lanes[1], offset[0], offset.get(1).copied().unwrap_or_else(sign)];
        b.when(b.not(self.has_faulted()), || {
            slots.into_iter().zip(noted).for_each(|(slot, lane)| b.set(slot, lane));
        });
    }

    pub fn report_fault(&mut self, item: [Lane; 3]) {
        let (b, Some(FaultSlots(slots))) = (self.b, self.body.fault) else { return };
        let cell = Cell::Atomic(Kind::U32);
        let report = self.bind(Binding::Fault, cell, true);
        b.when(self.has_faulted(), || {
            let claim = b.cell_at(b.cursor(report, cell, word(0)), 0);
            let was_claimed = b.atomic(claim, AtomicFunction::InclusiveOr, word(1));
            b.when(b.equal(was_claimed, word(0)), || {
                let words: Vec<_> = slots.map(|slot| b.get(slot)).into_iter().chain(item).collect();
                let extent = Extent { bytes: 4 * words.len(), align: 4, is_volatile: false };
                b.store(b.cursor(report, cell, word(4)), extent, &words);
            });
        });
    }
}

impl Shader {
    /// The error that a checked launch reported, if any. `uniform` is what it was launched with.
    pub fn error(&self, fault: &Fault, uniform: &[u8]) -> Option<Error> {
        let place = self.sites.get((fault.site as usize).checked_sub(1)?)?.clone();
        let offset = (u64::from(fault.offset[1]) << 32 | u64::from(fault.offset[0])) as i64;
        let region = self.regions.get((fault.region as usize).wrapping_sub(1));
        let (buffer, stride, bytes) = region.map_or(("NULL".to_owned(), 1, 0), |region| {
            let bytes = match region.owner {
                Owner::Param(param) => {
                    let bounds = &uniform[self.param_offsets[param]..][..size_of::<Bounds>()];
                    bytemuck::pod_read_unaligned::<Bounds>(bounds).len as usize
                }
                _ => region.bytes.unwrap_or(0),
            };
            (region.name.clone(), region.stride as i64, bytes as i64)
        });
        // An access that starts inside is blamed for the first element that is outside.
        let (first, len) = (offset.div_euclid(stride), bytes / stride);
        let (index, len) = (if first < 0 { first } else { first.max(len) }, len as u64);
        let origin = super::entry::Header::read(uniform).global_offset;
        let item = std::array::from_fn(|axis| origin[axis].wrapping_add(fault.item[axis].into()));
        Some(Error::OutOfBounds { kernel: self.name.clone(), buffer, index, len, item }.at(place))
    }
}
