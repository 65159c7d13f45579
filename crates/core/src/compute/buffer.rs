//! Typed device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, RangeBounds};

use bytemuck::Pod;

use crate::compute::host_vector::zeroed_vec;
use crate::{AnyBuffer, Queue, Result};

/// An array of `T` in device memory.
///
/// A clone or a [`slice`](Self::slice) shares the memory. Every operation takes effect in the order
/// of the calls, whichever queues and streams they use. It dereferences to [`AnyBuffer`], which has
/// `len`, `device` and `cast`.
#[derive(Clone)]
pub struct Buffer<T> {
    any: AnyBuffer,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// Wraps a buffer whose element is known to be `T`.
    pub(crate) fn assume(any: AnyBuffer) -> Self {
        Self { any, element: PhantomData }
    }

    /// Waits for the work that writes it, and copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = zeroed_vec(self.len())?;
        self.read(&mut data)?;
        Ok(data)
    }

    /// Waits for the work that writes it, and copies it to `data`, which must be as long.
    pub fn read(&self, data: &mut [T]) -> Result<()> {
        self.any.read_bytes(bytemuck::cast_slice_mut(data))
    }

    /// Waits for the work that writes it, and gives one element.
    pub fn get(&self, index: usize) -> Result<T> {
        let mut element = [T::zeroed()];
        self.slice(index..=index)?.read(&mut element)?;
        Ok(element[0])
    }

    /// Copies `data`, which must be as long, into it.
    pub fn write(&self, data: &[T]) -> Result<()> {
        self.any.write_bytes(bytemuck::cast_slice(data))
    }

    /// Copies another buffer of the same length into it. The two may overlap. A copy from another
    /// device goes through the host, and waits.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        self.any.copy_bytes_from(source)
    }

    /// Sets every element.
    pub fn fill(&self, value: T) -> Result<()> {
        self.any.fill_bytes(bytemuck::bytes_of(&value))
    }

    /// A view of some of its elements.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        self.any.elements(start..end).map(Self::assume)
    }

    /// A view whose transfers, copies and fills use another queue of its device.
    pub fn on(&self, queue: &Queue) -> Result<Self> {
        self.any.on(queue).map(Self::assume)
    }
}

impl<T> Deref for Buffer<T> {
    type Target = AnyBuffer;

    fn deref(&self) -> &AnyBuffer {
        &self.any
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}
