//! Writes, reads, copies and fills, at any byte. wgpu moves only whole words, and only between two
//! buffers, so kernels do the rest.

use std::sync::Arc;

use atomlane_core::{Result, Source};
use naga::valid::Capabilities;

use crate::batch::{Batch, Launch, Shared};
use crate::bindings::Slice;
use crate::flight::{CHUNK_BYTES, Destination, HostMemory, MOST_CHUNKS};
use crate::kernel::Kernel;
use crate::shader::Shader;

const GROUP: usize = 256;
/// For each work-item. A GPU cannot start groups as fast as they would write a word each.
const WORDS: usize = 4;

/// A write of up to so many bytes travels with its batch.
const SMALL_WRITE_BYTES: usize = 64 << 10;

pub struct Transfers {
    shared: Arc<Shared>,
    copy: Kernel,
    fill: Kernel,
    /// NVIDIA's driver copies and clears more slowly than a kernel does.
    prefers_kernels: bool,
}

impl Transfers {
    pub fn new(shared: Arc<Shared>, prefers_kernels: bool) -> Result<Self> {
        let source = Source::text("bytes.wgsl", include_str!("bytes.wgsl"))
            .define("GROUP", GROUP)
            .define("WORDS", WORDS);
        let shader = Arc::new(Shader::read(&source, Capabilities::empty())?);
        Ok(Self {
            shared,
            prefers_kernels,
            copy: Kernel::new(&shader, "copy")?,
            fill: Kernel::new(&shader, "fill")?,
        })
    }

    pub fn write(&self, batch: &mut Batch, to: Slice, data: &[u8]) -> Result<()> {
        if data.len() <= SMALL_WRITE_BYTES {
            return self.write_small(batch, to, data);
        }
        let (head, rest) = data.split_at(to.offset.next_multiple_of(4) - to.offset);
        let (words, tail) = rest.split_at(rest.len() / 4 * 4);
        // wgpu's own writes go ahead of the next submission, and so must not pass earlier commands.
        batch.submit()?;
        let Shared { gpu, flight, .. } = &*self.shared;
        let offsets = (to.offset + head.len()..).step_by(CHUNK_BYTES);
        for (nth, (chunk, offset)) in words.chunks(CHUNK_BYTES).zip(offsets).enumerate() {
            if nth >= MOST_CHUNKS {
                flight.throttle(gpu, MOST_CHUNKS)?;
            }
            gpu.queue.write_buffer(&to.memory.raw, offset as u64, chunk);
            batch.encoder();
            batch.submit()?;
        }
        self.write_small(batch, to.part(0, head.len()), head)?;
        self.write_small(batch, to.part(data.len() - tail.len(), tail.len()), tail)
    }

    fn write_small(&self, batch: &mut Batch, to: Slice, data: &[u8]) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        // The room includes the copy's uniforms, so that no submission parts it from its data.
        batch.make_room(batch.inline_room(data.len()) + batch.uniform_room(&self.copy), 0)?;
        let (offset, staged) = batch.inline(data.len());
        staged.copy_from_slice(data);
        self.copy(batch, self.shared.inline.whole().part(offset, data.len()), to)
    }

    /// # Safety
    ///
    /// `data` must have room for the slice, and be left alone until this work has been waited for.
    pub unsafe fn read(&self, batch: &mut Batch, from: Slice, data: *mut u8) -> Result<()> {
        // With its odd ends, a piece still fits in a chunk.
        const PIECE_BYTES: usize = CHUNK_BYTES - 4;
        for (nth, start) in (0..from.len).step_by(PIECE_BYTES).enumerate() {
            let piece = from.part(start, PIECE_BYTES.min(from.len - start));
            batch.make_room(0, piece.widened().len)?;
            if nth >= MOST_CHUNKS {
                self.shared.flight.throttle(&self.shared.gpu, MOST_CHUNKS)?;
            }
            // SAFETY: the caller's promise, and the piece lies inside the slice.
            let to = Destination::Host(unsafe { HostMemory::new(data.add(start)) });
            batch.read_back(&from.memory.raw, piece.offset..piece.offset + piece.len, to)?;
        }
        Ok(())
    }

    pub fn copy(&self, batch: &mut Batch, from: Slice, to: Slice) -> Result<()> {
        if self.prefers_kernels
            || from.memory.id == to.memory.id
            || !from.is_whole_words()
            || !to.is_whole_words()
        {
            let slices = [to.memory.whole(), from.memory.whole()];
            return self.run(batch, &self.copy, &slices, to, from.offset as u32);
        }
        batch.make_room(0, 0)?;
        let [start, target, len] = [from.offset, to.offset, to.len].map(|bytes| bytes as u64);
        batch.encoder().copy_buffer_to_buffer(&from.memory.raw, start, &to.memory.raw, target, len);
        Ok(())
    }

    pub fn fill(&self, batch: &mut Batch, to: Slice, pattern: &[u8]) -> Result<()> {
        let word = u32::from_le_bytes(std::array::from_fn(|byte| pattern[byte % pattern.len()]));
        if self.prefers_kernels || word != 0 || !to.is_whole_words() {
            return self.run(batch, &self.fill, &[to.memory.whole()], to, word);
        }
        batch.make_room(0, 0)?;
        batch.encoder().clear_buffer(&to.memory.raw, to.offset as u64, Some(to.len as u64));
        Ok(())
    }

    /// Every piece can be bound whole, and is under 2 GiB.
    fn run(
        &self,
        batch: &mut Batch,
        kernel: &Kernel,
        slices: &[Slice],
        to: Slice,
        operand: u32,
    ) -> Result<()> {
        let [start, len, operand] =
            [to.offset as u32, to.len as u32, operand].map(u32::to_le_bytes);
        batch.launch(&Launch {
            kernel,
            pipeline: &*kernel.pipeline(&self.shared.gpu, kernel.variant_for(slices)?)?,
            groups: [(to.widened().len / 4).div_ceil(GROUP * WORDS) as u32, 1, 1],
            offset: [0; 3],
            slices,
            values: &[&start, &len, &operand],
            ticks: None,
        })
    }
}
