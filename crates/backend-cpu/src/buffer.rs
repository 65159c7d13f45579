//! Buffers, which are host memory that queued tasks keep alive.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use atomlane_core::backend::{Handle, Region};
use atomlane_core::{AnyBuffer, Buffer, Device, Result};
use smallvec::SmallVec;

use crate::memory::Memory;
use crate::parallel;

/// Fewer bytes than this are copied or filled faster than a thread wakes.
const GRAIN_BYTES: usize = 1 << 17;

/// Bytes that a task will use: part of a buffer, or the host's side of a transfer.
pub struct Span {
    pub start: *mut u8,
    pub len: usize,
    _owner: Option<Arc<Memory>>,
}

// SAFETY: the bytes belong to no thread, and each use of them is `unsafe`.
unsafe impl Send for Span {}
// SAFETY: as for `Send`.
unsafe impl Sync for Span {}

pub fn allocate(bytes: usize) -> Result<Handle> {
    Ok(Handle::new(Arc::new(Memory::staggered(bytes)?)))
}

impl Span {
    pub fn of(region: Region) -> Self {
        let memory = region.buffer.get::<Arc<Memory>>();
        let start = memory.start().wrapping_add(region.offset);
        Self { start, len: region.len, _owner: Some(memory.clone()) }
    }

    pub fn on_host(start: *const u8, len: usize) -> Self {
        Self { start: start.cast_mut(), len, _owner: None }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start.max(other.start)
            < self.start.wrapping_add(self.len).min(other.start.wrapping_add(other.len))
    }

    /// # Safety
    ///
    /// The span is valid and initialised, and nothing else uses it while the slice lives.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as the caller promises.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }

    /// # Safety
    ///
    /// Both are valid and of one length, nothing else uses this one, and nothing writes `source`.
    pub unsafe fn copy_from(&self, source: &Self) {
        let part = parallel::part_len(self.len, GRAIN_BYTES);
        parallel::for_each(self.len.div_ceil(part), |index| {
            let (to, from, offset) = (self, source, index * part);
            let len = part.min(to.len - offset);
            // SAFETY: the part lies inside both spans, and no other step has any of it.
            unsafe { to.start.add(offset).copy_from_nonoverlapping(from.start.add(offset), len) };
        });
    }
}

pub fn fill<T: Copy + Send + Sync>(items: &mut [T], value: T) {
    parallel::for_each_part(items, GRAIN_BYTES / size_of::<T>(), |_, part| part.fill(value));
}

/// Lends the contents of a buffer on a CPU device to `work`, which must not use it in another way.
pub fn with_words<T>(
    buffer: &Buffer<u32>,
    work: impl FnOnce(&mut [u32]) -> Result<T>,
) -> Result<T> {
    buffer.device().queue().hold(&[buffer], || {
        let mut span = Span::of(buffer.raw());
        // SAFETY: the region is the buffer's own, and `hold` keeps all other work away from it.
        work(bytemuck::cast_slice_mut(unsafe { span.bytes_mut() }))
    })
}

/// Makes a new buffer for each of `lens`, which `work` fills while it reads `inputs`.
pub fn produce<T, const N: usize>(
    device: &Device,
    inputs: &[&Buffer<u32>],
    lens: [usize; N],
    work: impl FnOnce(&[&[u32]], [&mut [u32]; N]) -> Result<T>,
) -> Result<([Buffer<u32>; N], T)> {
    let outputs = lens
        .iter()
        .map(|&len| device.allocate(len))
        .collect::<Result<SmallVec<[Buffer<u32>; 4]>>>()?;
    let all: SmallVec<[&AnyBuffer; 8]> =
        inputs.iter().copied().chain(&outputs).map(|buffer| &**buffer).collect();
    let outcome = device.queue().hold(&all, || {
        let bytes = |buffer: &AnyBuffer| {
            let span = Span::of(buffer.raw());
            std::ptr::slice_from_raw_parts_mut(span.start, span.len)
        };
        // SAFETY: the buffers outlive the slices, and `hold` keeps all other work away from them.
        let read = inputs.iter().map(|input| bytemuck::cast_slice(unsafe { &*bytes(input) }));
        let written = std::array::from_fn(|index| {
            // SAFETY: as above, and each output is new, so it overlaps nothing.
            bytemuck::cast_slice_mut(unsafe { &mut *bytes(&outputs[index]) })
        });
        work(&read.collect::<SmallVec<[_; 8]>>(), written)
    })?;
    Ok((std::array::from_fn(|index| outputs[index].clone()), outcome))
}

/// Lends `work` a buffer to change while it reads `inputs`, which must not overlap it.
pub fn update(
    target: &Buffer<u32>,
    inputs: &[&Buffer<u32>],
    work: impl FnOnce(&mut [u32], &[&[u32]]),
) -> Result<()> {
    share([target], inputs, |[target], inputs| work(target, inputs))
}

/// As [`update`], for several buffers that overlap no other.
pub fn share<const N: usize>(
    targets: [&Buffer<u32>; N],
    inputs: &[&Buffer<u32>],
    work: impl FnOnce([&mut [u32]; N], &[&[u32]]),
) -> Result<()> {
    let all: SmallVec<[&AnyBuffer; 12]> =
        targets.iter().chain(inputs).map(|buffer| &***buffer).collect();
    let mut spans: SmallVec<[Span; 12]> = all.iter().map(|buffer| Span::of(buffer.raw())).collect();
    assert!((0..N).all(|at| spans[at + 1..].iter().all(|other| !spans[at].overlaps(other))));
    all[0].device().queue().hold(&all, || {
        let (written, read) = spans.split_at_mut(N);
        let read = read.iter().map(|span| {
            // SAFETY: the buffers outlive the slices, and `hold` keeps all other work away from them.
            bytemuck::cast_slice(unsafe { std::slice::from_raw_parts(span.start, span.len) })
        });
        let written = <&mut [Span; N]>::try_from(written).expect("they were just counted");
        // SAFETY: as above, and each target was seen to overlap nothing else.
        let written =
            written.each_mut().map(|span| bytemuck::cast_slice_mut(unsafe { span.bytes_mut() }));
        work(written, &read.collect::<SmallVec<[_; 12]>>());
        Ok(())
    })
}

/// Words that many threads may then change.
pub fn atomic(words: &mut [u32]) -> &[AtomicU32] {
    const { assert!(align_of::<u32>() == align_of::<AtomicU32>()) };
    // SAFETY: the words are borrowed exclusively, and the two types have one layout.
    unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) }
}
