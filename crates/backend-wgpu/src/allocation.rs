//! A buffer of any size, as pieces that can each be bound whole.
//!
//! One of wgpu's buffers would not do: on most adapters it is no larger than a binding.

use atomlane_core::backend::Region;
use smallvec::SmallVec;

use crate::bindings::{Memory, Slice};

/// All pieces but the last are of one size.
pub struct Allocation(pub SmallVec<[Memory; 1]>);

/// A range of bytes in an allocation.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pieces: &'a [Memory],
    /// Where it starts in the first of them.
    pub start: usize,
    pub len: usize,
}

/// The size of a piece: the largest binding, in whole multiples of any adapter's alignment.
pub fn piece_bytes(limits: &wgpu::Limits) -> usize {
    limits.max_storage_buffer_binding_size.min(i32::MAX as u64) as usize / 256 * 256
}

impl<'a> From<Region<'a>> for Span<'a> {
    fn from(region: Region<'a>) -> Self {
        let Allocation(pieces) = region.buffer.get();
        Self { pieces, start: 0, len: 0 }.part(region.offset, region.len)
    }
}

impl<'a> Span<'a> {
    pub fn part(self, offset: usize, len: usize) -> Self {
        let (mut pieces, mut start) = (self.pieces, self.start + offset);
        while let [first, rest @ ..] = pieces
            && !rest.is_empty()
            && start >= first.whole().len
        {
            (pieces, start) = (rest, start - first.whole().len);
        }
        Self { pieces, start, len }
    }

    /// As much of it as lies in its first piece.
    pub fn head(self) -> Slice<'a> {
        let first = self.pieces[0].whole();
        first.part(self.start, self.len.min(first.len - self.start))
    }

    /// Its part of each piece, after the number of its bytes before that.
    pub fn slices(self) -> impl Iterator<Item = (usize, Slice<'a>)> {
        std::iter::successors(Some((0, self.head())), move |&(before, last)| {
            let done = before + last.len;
            (done < self.len).then(|| (done, self.part(done, self.len - done).head()))
        })
    }

    /// One of the pieces that it reaches into, from that one's first byte to its own last there.
    pub fn piece(self, nth: usize) -> Slice<'a> {
        let (piece, before) = (self.pieces[nth].whole(), nth * self.pieces[0].whole().len);
        piece.part(0, piece.len.min(self.start + self.len - before))
    }

    pub fn starts_as(self, other: Self) -> bool {
        self.pieces[0].id == other.pieces[0].id && self.start == other.start
    }
}
