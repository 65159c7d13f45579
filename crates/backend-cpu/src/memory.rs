//! Host memory that can be refused without an abort, and that is cheap to touch and to grow.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use atomlane_core::backend::Handle;
pub use atomlane_core::limits::reserve;
use atomlane_core::{Error, Result};
use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{parallel, processor};

/// That of OpenCL's largest type.
pub const ALIGNMENT: usize = 128;

const HUGE_PAGE: usize = 2 << 20;

/// One fault on a huge page costs less than those on the small pages of half of it.
const MOST_FROM_HEAP: usize = HUGE_PAGE / 2;

/// A quarter of the stride of a first-level cache's sets, and of a second-level one's.
const STAGGER: usize = (1 << 10) + (16 << 10);

/// An aligned allocation that starts as zeros. A large one is mapped from the system.
pub struct Memory {
    start: NonNull<u8>,
    len: usize,
    /// What owns `start`. Without it the global allocator does, unless `len` is 0.
    mapping: Option<MmapMut>,
    /// What owns `start` in place of either, if the memory is another library's.
    lender: Option<Handle>,
}

// SAFETY: it owns its bytes, and gives out only raw pointers to them.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    const EMPTY: Self = Self {
        start: NonNull::new(std::ptr::without_provenance_mut(ALIGNMENT)).unwrap(),
        len: 0,
        mapping: None,
        lender: None,
    };

    /// At least `bytes` zeros.
    pub fn zeros(bytes: usize) -> Result<Self> {
        if bytes == 0 {
            return Ok(Self::EMPTY);
        }
        if bytes <= MOST_FROM_HEAP {
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc::alloc_zeroed(heap_layout(bytes)) });
            return Ok(Self {
                start: start.ok_or_else(|| refused(bytes))?,
                len: bytes,
                mapping: None,
                lender: None,
            });
        }
        Self::mapped(bytes, 0)
    }

    /// What is `spilt` past the pages of `bytes` is too little for a huge one.
    fn mapped(bytes: usize, spilt: usize) -> Result<Self> {
        let mapping = MmapMut::map_anon(whole_pages(bytes.saturating_add(spilt))?);
        let mapping = mapping.map_err(|_| refused(bytes))?;
        // A system without huge pages says no, and is only slower.
        #[cfg(target_os = "linux")]
        {
            let own = whole_pages(bytes)?;
            let _ = mapping.advise_range(memmap2::Advice::HugePage, 0, own);
            let _ = mapping.advise_range(memmap2::Advice::NoHugePage, own, mapping.len() - own);
        }
        let mut memory = Self::EMPTY;
        memory.mapping = Some(mapping);
        memory.follow_mapping();
        Ok(memory)
    }

    /// As [`zeros`](Self::zeros), for a buffer, which never grows. Large ones that all started on a
    /// page would meet in the same cache sets when a kernel reads them side by side.
    pub fn staggered(bytes: usize) -> Result<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        if bytes <= MOST_FROM_HEAP {
            return Self::zeros(bytes);
        }
        let skipped = MADE.fetch_add(1, Ordering::Relaxed) % 4 * STAGGER;
        let mut memory = Self::mapped(bytes, skipped)?;
        // SAFETY: the mapping is longer than what is skipped.
        memory.start = unsafe { memory.start.add(skipped) };
        memory.len -= skipped;
        Ok(memory)
    }

    /// Memory for a buffer, which is valid for as long as `lender` lives.
    pub fn borrowed(start: NonNull<u8>, len: usize, lender: Handle) -> Self {
        Self { start, len, mapping: None, lender: Some(lender) }
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Appends zeros, up to at least `bytes` in all.
    fn grow(&mut self, bytes: usize) -> Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(mapping) = &mut self.mapping {
            let anywhere = memmap2::RemapOptions::new().may_move(true);
            // SAFETY: the mapping is anonymous, so no file ends before its new length.
            unsafe { mapping.remap(whole_pages(bytes)?, anywhere) }.map_err(|_| refused(bytes))?;
            self.follow_mapping();
            return Ok(());
        }
        let larger = Self::zeros(bytes)?;
        // SAFETY: the two are separate allocations, and the new one is the longer.
        unsafe { larger.start.copy_from_nonoverlapping(self.start, self.len) };
        *self = larger;
        Ok(())
    }

    fn follow_mapping(&mut self) {
        if let Some(mapping) = &mut self.mapping {
            touch(&mut mapping[self.len..]);
            self.len = mapping.len();
            self.start = NonNull::from(&mut mapping[..]).cast();
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.mapping.is_none() && self.lender.is_none() && self.len > 0 {
            // SAFETY: `zeros` allocated it with this layout.
            unsafe { alloc::dealloc(self.start(), heap_layout(self.len)) };
        }
    }
}

/// Threads that meet on a new huge page each clear one, and all but one are thrown away. So where
/// that is likely, the pages are shared out first.
fn touch(zeros: &mut [u8]) {
    if parallel::has_many_threads() && zeros.len() <= 4 * parallel::threads() * HUGE_PAGE {
        parallel::for_each_in(zeros.chunks_exact_mut(HUGE_PAGE), |page| {
            // SAFETY: the byte is this step's own.
            unsafe { page.as_mut_ptr().write_volatile(0) }
        });
    }
}

fn heap_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, ALIGNMENT).expect("only small sizes come from the heap")
}

fn whole_pages(bytes: usize) -> Result<usize> {
    bytes.checked_next_multiple_of(HUGE_PAGE).ok_or_else(|| refused(bytes))
}

#[cold]
fn refused(bytes: usize) -> Error {
    processor::describe().out_of_memory(bytes as u64, "the system refused")
}

/// Like `vec![0; len]`, but a refusal is an error.
pub fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| refused(len.saturating_mul(size_of::<T>())))
}

/// A vector in [`Memory`], which grows only when told to [`reserve`](Self::reserve).
pub struct Array<T> {
    memory: Memory,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self { memory: Memory::EMPTY, len: 0, element: PhantomData }
    }
}

impl<T: Pod> Array<T> {
    pub fn zeros(len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let memory = Memory::zeros(len.saturating_mul(size_of::<T>()))?;
        Ok(Self { memory, len, element: PhantomData })
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.memory.len as u64
    }

    /// Makes room for `len` elements in all. Large arrays grow in small steps, which cost no copy.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        let (needed, held) = (len.saturating_mul(size_of::<T>()), self.memory.len);
        if needed <= held {
            return Ok(());
        }
        let step = if held < HUGE_PAGE { held } else { held / 8 };
        self.memory.grow(needed.max(held + step)).or_else(|_| self.memory.grow(needed))
    }

    /// Sets the length, within the reserved room. An element is zero until it is first written.
    #[inline]
    pub fn set_len(&mut self, len: usize) {
        assert!(len <= self.memory.len / size_of::<T>(), "room is reserved first");
        self.len = len;
    }

    /// Lengthens it within the reserved room, and gives the new elements.
    #[inline]
    pub fn append(&mut self, count: usize) -> &mut [T] {
        let end = self.len;
        self.set_len(end + count);
        &mut self[end..]
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the memory is aligned, initialised and long enough, and any bytes are a `T`.
        unsafe { std::slice::from_raw_parts(self.memory.start().cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for Array<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the array owns its memory.
        unsafe { std::slice::from_raw_parts_mut(self.memory.start().cast(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_keeps_contents_and_alignment_and_adds_zeros() {
        let mut array = Array::<u32>::default();
        for round in 1..=12 {
            array.reserve(round * 200_000).unwrap();
            let added = array.append(200_000);
            assert!(added.iter().all(|&word| word == 0));
            added.fill(round as u32);
            assert!(array.as_ptr().addr().is_multiple_of(ALIGNMENT));
        }
        assert!(array.chunks(200_000).zip(1..).all(|(part, round)| part == vec![round; 200_000]));
    }

    #[test]
    fn staggered_memory_is_whole_and_aligned() {
        for bytes in [0, 100, HUGE_PAGE / 2 + 1, HUGE_PAGE].into_iter().flat_map(|len| [len; 4]) {
            let memory = Memory::staggered(bytes).unwrap();
            assert!(memory.len >= bytes && memory.start().addr().is_multiple_of(ALIGNMENT));
            let mut array = Array::<u8> { memory, len: bytes, element: PhantomData };
            assert!(array.iter().all(|&byte| byte == 0));
            array.fill(1);
        }
    }

    #[test]
    fn a_refusal_is_an_error_and_loses_nothing() {
        for len in [10, HUGE_PAGE] {
            let mut array = Array::<u32>::zeros(len).unwrap();
            array[9] = 7;
            for absurd in [1 << 58, usize::MAX] {
                assert!(matches!(array.reserve(absurd), Err(Error::OutOfMemory { .. })));
            }
            assert_eq!((array.len(), array[9]), (len, 7));
        }
    }
}
