//! Buffers that are larger than one binding. Each piece is bound, and an access branches on its offset.

use std::mem::offset_of;

use atomlane_core::Result;

use super::Bounds;
use super::builder::{Kind, Lane, word};
use super::facts::{Owner, Region, RegionId, Usage};
use super::lowering::{Lowering, Value};
use super::storage::{Cursor, Extent};
use crate::tree::{Binary, Space};

/// A piece is whole blocks of 256 bytes, and 32 bits count those of any buffer.
const BLOCK_SHIFT: u32 = 8;

impl Lowering<'_> {
    /// If a region lies in several pieces, its parameter and their number.
    pub fn pieces_of(&self, id: RegionId) -> Option<(usize, usize)> {
        let Region { owner: Owner::Param(own), space: Space::Global, .. } = *self.facts.region(id)
        else {
            return None;
        };
        self.variant.pieces.iter().copied().find(|&(param, _)| param == own)
    }

    /// Parts of an extent that each lie in one piece, with their starts.
    pub fn unbroken_parts(&self, id: RegionId, extent: Extent) -> Vec<(usize, Extent)> {
        let part = |(at, bytes)| (at, Extent { bytes, align: bytes, ..extent });
        match self.pieces_of(id) {
            Some(_) => extent.parts(16).map(part).collect(),
            None => vec![(0, extent)],
        }
    }

    /// Does something with the cursor of an offset, in whichever piece holds that.
    pub fn access(
        &mut self,
        id: RegionId,
        offset: Lane,
        usage: Usage,
        kinds: &[Kind],
        mut with: impl FnMut(&mut Self, Cursor) -> Result<Vec<Lane>>,
    ) -> Result<Vec<Lane>> {
        let Some((param, count)) = self.pieces_of(id) else {
            let cursor = self.cursor(id, 0, offset, usage);
            return with(self, cursor);
        };
        let (b, piece_bytes) = (self.b, self.features.piece_bytes as u32);
        let start = self.uniform_words(self.param_offsets[param] + offset_of!(Bounds, start), 4)[0];
        let byte = b.add(offset, b.resize(start, false, offset.kind()));
        let block = b.resize(b.shift_right(byte, word(BLOCK_SHIFT)), false, Kind::U32);
        let piece = b.integer(Binary::Divide, false, block, word(piece_bytes >> BLOCK_SHIFT));
        let within =
            b.subtract(b.resize(byte, false, Kind::U32), b.multiply(piece, word(piece_bytes)));
        let earlier = (0..count as u32 - 1).map(|nth| b.equal(piece, word(nth)));
        let conditions: Vec<_> = earlier.chain([Lane::truth(true)]).collect();
        let chosen = self.choose(kinds, &conditions, |this, nth| {
            let cursor = this.cursor(id, nth, within, usage);
            with(this, cursor).map(Value::from)
        });
        self.step()?;
        Ok(chosen?.lanes)
    }
}
