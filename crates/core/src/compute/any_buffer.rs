//! Device memory whose element type is known only at run time.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use crate::backend::{Handle, Region};
use crate::compute::host_vector::zeroed_vec;
use crate::compute::pool::Block;
use crate::compute::queue::Access;
use crate::{Buffer, Device, Element, Error, HostVector, Queue, Result};

/// A [`Buffer`] whose element type is a run-time value, as scripts and the command line need.
#[derive(Clone)]
pub struct AnyBuffer {
    allocation: Arc<Allocation>,
    queue: Queue,
    element: Element,
    bytes: Range<usize>,
}

struct Allocation {
    block: ManuallyDrop<Block>,
    device: Device,
    /// False for another library's memory, which must not be given out again.
    is_pooled: bool,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the block is taken once, and nothing uses the field after this.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        if self.is_pooled {
            self.device.0.pool.give_back(block);
        }
    }
}

impl AnyBuffer {
    /// A buffer that holds a copy of `vector`.
    pub fn upload(device: &Device, vector: &HostVector) -> Result<Self> {
        Self::upload_through(&device.queue(), vector)
    }

    /// As [`upload`](Self::upload), but the copy goes through `queue`, so that it need not wait
    /// for the work on the device's own.
    pub fn upload_through(queue: &Queue, vector: &HostVector) -> Result<Self> {
        let mut buffer = Self::allocate(queue, vector.element().clone(), vector.len())?;
        buffer.write_bytes(vector.bytes())?;
        buffer.queue = queue.device().queue();
        Ok(buffer)
    }

    /// A buffer of `len` zeros.
    pub fn zeros(device: &Device, element: Element, len: usize) -> Result<Self> {
        let buffer = Self::allocate(&device.queue(), element, len)?;
        buffer.fill_bytes(&[0])?;
        Ok(buffer)
    }

    pub(crate) fn allocate(queue: &Queue, element: Element, len: usize) -> Result<Self> {
        check_sized(&element)?;
        let device = queue.device().clone();
        let bytes = (len as u64).saturating_mul(element.size() as u64);
        let block = ManuallyDrop::new(device.0.pool.take(queue.backend(), bytes)?);
        let allocation = Arc::new(Allocation { block, device, is_pooled: true });
        Ok(Self { allocation, queue: queue.clone(), element, bytes: 0..bytes as usize })
    }

    /// Wraps memory that the device's backend has from elsewhere, `len` elements from byte `offset`.
    ///
    /// # Safety
    ///
    /// `handle` must be what that backend's `allocate` could give, and hold those elements.
    pub unsafe fn from_raw(
        device: &Device,
        handle: Handle,
        offset: usize,
        element: Element,
        len: usize,
    ) -> Result<Self> {
        check_sized(&element)?;
        let capacity = offset + len * element.size();
        let block = ManuallyDrop::new(Block { handle, capacity, users: Default::default() });
        let allocation = Arc::new(Allocation { block, device: device.clone(), is_pooled: false });
        Ok(Self { allocation, queue: device.queue(), element, bytes: offset..capacity })
    }

    /// The type of its elements.
    pub fn element(&self) -> &Element {
        &self.element
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.element.size()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The device memory that it keeps alive, in bytes.
    pub fn allocated_bytes(&self) -> usize {
        self.allocation.block.capacity
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// Waits for the work that writes it, and copies it to the host.
    pub fn download(&self) -> Result<HostVector> {
        let mut vector = HostVector::zeros(self.element.clone(), self.len())?;
        self.read_bytes(vector.bytes_mut())?;
        Ok(vector)
    }

    /// The same memory as a buffer of `T`, whose size must divide it.
    pub fn cast<T: Pod>(&self) -> Result<Buffer<T>> {
        self.cast_to(Element::of::<T>()).map(Buffer::assume)
    }

    /// The same for an element that is known only at run time.
    pub fn cast_to(&self, element: Element) -> Result<Self> {
        check_sized(&element)?;
        if !self.bytes.len().is_multiple_of(element.size()) {
            return Err(Error::Invalid(format!("{self} is not a whole number of {element}")));
        }
        Ok(Self { element, ..self.clone() })
    }

    /// A view of some of its elements.
    pub fn elements(&self, range: Range<usize>) -> Result<Self> {
        let (Range { start, end }, len, size) = (range, self.len(), self.element.size());
        if start > end || end > len {
            return Err(Error::Range { start, end, len });
        }
        Ok(self.part(start * size..end * size))
    }

    /// The backend's own buffer, and the part of it that this one covers.
    pub fn raw(&self) -> Region<'_> {
        Region {
            buffer: &self.allocation.block.handle,
            offset: self.bytes.start,
            len: self.bytes.len(),
        }
    }

    pub(crate) fn access(&self, writes: bool) -> Access<'_> {
        Access { block: &self.allocation.block, writes }
    }

    pub(crate) fn on(&self, queue: &Queue) -> Result<Self> {
        queue.device().check_owns(self.device(), "the buffer")?;
        Ok(Self { queue: queue.clone(), ..self.clone() })
    }

    /// A view of the bytes in `range`, which the caller has checked.
    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        debug_assert!(range.start <= range.end && range.end <= self.bytes.len());
        Self { bytes: self.bytes.start + range.start..self.bytes.start + range.end, ..self.clone() }
    }

    /// Enqueues a copy from the host, without waiting for it or for streams.
    ///
    /// # Safety
    ///
    /// `data` must stay valid and unchanged until the queue has finished the copy.
    pub(crate) unsafe fn begin_write(&self, data: &[u8]) -> Result<()> {
        self.check_length(data.len())?;
        if self.is_empty() {
            return Ok(());
        }
        self.device().0.profiler.count_upload(data.len());
        // SAFETY: the region is this buffer's own and as long as `data`, which the caller keeps.
        self.queue.enqueue(&mut [self.access(true)], |backend, queue| unsafe {
            backend.write(queue, self.raw(), data.as_ptr())
        })
    }

    /// Enqueues a copy to the host, without waiting for it or for streams.
    ///
    /// # Safety
    ///
    /// `data` must stay valid and untouched until the queue has finished the copy.
    pub(crate) unsafe fn begin_read(&self, data: &mut [u8]) -> Result<()> {
        self.check_length(data.len())?;
        if self.is_empty() {
            return Ok(());
        }
        self.device().0.profiler.count_download(data.len());
        // SAFETY: the region is this buffer's own and as long as `data`, which the caller keeps.
        self.queue.enqueue(&mut [self.access(false)], |backend, queue| unsafe {
            backend.read(queue, self.raw(), data.as_mut_ptr())
        })
    }

    pub(crate) fn write_bytes(&self, data: &[u8]) -> Result<()> {
        self.queue.catch_up();
        let mut pinned = self.queue.backend().pinned(data.len());
        pinned.iter_mut().for_each(|pinned| pinned.copy_from_slice(data));
        // SAFETY: the bytes are borrowed until the queue has finished, whatever the outcome.
        let begun = unsafe { self.begin_write(pinned.as_ref().map_or(data, |pinned| pinned)) };
        begun.and(self.queue.backend().finish(self.queue.raw()))
    }

    pub(crate) fn read_bytes(&self, data: &mut [u8]) -> Result<()> {
        self.queue.catch_up();
        let read = |data: &mut [u8]| {
            // SAFETY: `data` is borrowed until the queue has finished, whatever the outcome.
            let begun = unsafe { self.begin_read(data) };
            begun.and(self.queue.backend().finish(self.queue.raw()))
        };
        match self.queue.backend().pinned(data.len()) {
            Some(mut pinned) => read(&mut pinned).map(|()| data.copy_from_slice(&pinned)),
            None => read(data),
        }
    }

    pub(crate) fn copy_bytes_from(&self, source: &Self) -> Result<()> {
        self.check_length(source.bytes.len())?;
        if self.is_empty() {
            return Ok(());
        } else if self.device() != source.device() {
            return self.copy_through_host(source);
        }
        let overlap = self.bytes.start < source.bytes.end && source.bytes.start < self.bytes.end;
        if overlap && Arc::ptr_eq(&self.allocation, &source.allocation) {
            let between = Self::allocate(&self.queue, self.element.clone(), self.len())?;
            between.copy_bytes_from(source)?;
            return self.copy_bytes_from(&between);
        }
        self.queue.catch_up();
        // SAFETY: both regions are on this device, of one length, and apart.
        self.queue
            .enqueue(&mut [source.access(false), self.access(true)], |backend, queue| unsafe {
                backend.copy(queue, source.raw(), self.raw())
            })
    }

    fn copy_through_host(&self, source: &Self) -> Result<()> {
        const PART_BYTES: usize = 64 << 20;
        let total = self.bytes.len();
        let mut between = zeroed_vec(total.min(PART_BYTES))?;
        (0..total).step_by(PART_BYTES).try_for_each(|start| {
            let part = start..total.min(start + PART_BYTES);
            let bytes = &mut between[..part.len()];
            source.part(part.clone()).read_bytes(bytes)?;
            self.part(part).write_bytes(bytes)
        })
    }

    /// A copy on its own queue, of its contents at this point in the order of calls.
    pub(crate) fn snapshot(&self) -> Result<(Self, &Queue)> {
        let copy = Self::allocate(&self.queue, self.element.clone(), self.len())?;
        copy.copy_bytes_from(self).map(|()| (copy, &self.queue))
    }

    /// Repeats `value`, whose length divides the buffer's.
    pub(crate) fn fill_bytes(&self, value: &[u8]) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let repeats_every = |period: usize| {
            [value.len(), self.bytes.start].iter().all(|bytes| bytes.is_multiple_of(period))
                && value.chunks(period).all(|chunk| chunk == &value[..period])
        };
        let Some(period) = [4, 1].into_iter().find(|&period| repeats_every(period)) else {
            return self.fill_by_doubling(value);
        };
        self.queue.catch_up();
        // SAFETY: the region is this buffer's own, and aligned to the pattern at both ends.
        self.queue.enqueue(&mut [self.access(true)], |backend, queue| unsafe {
            backend.fill(queue, self.raw(), &value[..period])
        })
    }

    fn fill_by_doubling(&self, value: &[u8]) -> Result<()> {
        const SEED_BYTES: usize = 1 << 16;
        let total = self.bytes.len();
        let seed = value.repeat(total.min(SEED_BYTES).div_ceil(value.len()));
        let mut filled = seed.len();
        self.part(0..filled).write_bytes(&seed)?;
        while filled < total {
            let more = filled.min(total - filled);
            self.part(filled..filled + more).copy_bytes_from(&self.part(0..more))?;
            filled += more;
        }
        Ok(())
    }

    fn check_length(&self, bytes: usize) -> Result<()> {
        if bytes == self.bytes.len() {
            return Ok(());
        }
        let other = bytes / self.element.size();
        Err(Error::Invalid(format!(
            "cannot copy between {self} and {other} elements: the lengths differ"
        )))
    }
}

pub(crate) fn check_sized(element: &Element) -> Result<()> {
    match element.size() {
        0 => Err(Error::Invalid(format!("{element} has no size, so it cannot be an element"))),
        _ => Ok(()),
    }
}

impl fmt::Display for AnyBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a buffer of {} {}", self.len(), self.element)
    }
}

impl fmt::Debug for AnyBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} on {}", self.device())
    }
}
