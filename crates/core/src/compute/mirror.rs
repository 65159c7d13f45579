//! An array that lives on both sides.

use bytemuck::Pod;

use crate::compute::arg::ArgKind;
use crate::{AnyBuffer, Arg, Buffer, Device, Result};

/// An array with a copy on the host and one on a device, which copies only when the side that is
/// asked for is the older.
///
/// Pass `&mut mirror` to a launch. If the parameter is writable, the device's copy becomes the newer.
#[derive(Debug)]
pub struct Mirror<T> {
    host: Vec<T>,
    buffer: Buffer<T>,
    newer: Option<Side>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Host,
    Device,
}

/// A [`Mirror`] of any element type, as a launch sees it.
pub(crate) trait Mirrored {
    fn for_kernel(&mut self, writes: bool) -> Result<AnyBuffer>;
}

impl<T: Pod> Mirror<T> {
    /// Mirrors `host` on `device`. Nothing is copied until a kernel needs it.
    pub fn new(device: &Device, host: Vec<T>) -> Result<Self> {
        Ok(Self { buffer: device.allocate(host.len())?, host, newer: Some(Side::Host) })
    }

    /// The host's copy, brought up to date.
    pub fn host(&mut self) -> Result<&[T]> {
        if self.newer == Some(Side::Device) {
            self.buffer.read(&mut self.host)?;
            self.newer = None;
        }
        Ok(&self.host)
    }

    /// The host's copy, brought up to date, to change.
    pub fn host_mut(&mut self) -> Result<&mut [T]> {
        self.host()?;
        self.newer = Some(Side::Host);
        Ok(&mut self.host)
    }

    /// The device's copy, brought up to date, to change. Ask again after each look at the host's.
    pub fn buffer_mut(&mut self) -> Result<&Buffer<T>> {
        self.for_kernel(true)?;
        Ok(&self.buffer)
    }

    /// The host's copy, brought up to date, without the device's.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        self.host()?;
        Ok(self.host)
    }
}

impl<T: Pod> Mirrored for Mirror<T> {
    fn for_kernel(&mut self, writes: bool) -> Result<AnyBuffer> {
        if self.newer == Some(Side::Host) {
            self.buffer.write(&self.host)?;
            self.newer = None;
        }
        if writes {
            self.newer = Some(Side::Device);
        }
        Ok((*self.buffer).clone())
    }
}

impl<'a, T: Pod> From<&'a mut Mirror<T>> for Arg<'a> {
    fn from(mirror: &'a mut Mirror<T>) -> Self {
        Self(ArgKind::Mirror(mirror))
    }
}
