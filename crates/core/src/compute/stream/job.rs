//! One launch that owns its arguments.

use std::borrow::Cow;

use bytemuck::Pod;

use crate::compute::bind::Resident;
use crate::{
    AnyBuffer, Buffer, Direction, Error, Grid, HostVector, Image, Immediate, Program, Queue, Result,
};

/// A launch that owns its arguments, for a [`Stream`](crate::Stream).
///
/// It comes back as its own result, with each host vector as the kernel left it, and can then be
/// written again.
#[derive(Clone, Debug)]
pub struct Job {
    kernel: Cow<'static, str>,
    grid: Grid,
    args: Vec<JobArg>,
}

/// One argument of a [`Job`]. Buffers, images, vectors, slices, numbers and [`Immediate`]s convert to it.
#[derive(Clone, Debug)]
pub enum JobArg {
    /// Memory that stays on the device.
    Buffer(AnyBuffer),
    /// Data that is copied in, and back if the parameter is writable.
    Vector(HostVector),
    /// A number, a value, a sampler or local memory.
    Immediate(Immediate),
    /// An image, which stays on the device.
    Image(Image),
}

impl Job {
    /// A job for the kernel of this name, with no arguments yet.
    pub fn new(kernel: impl Into<Cow<'static, str>>, grid: impl Into<Grid>) -> Self {
        Self { kernel: kernel.into(), grid: grid.into(), args: Vec::new() }
    }

    /// Appends an argument.
    pub fn arg(mut self, arg: impl Into<JobArg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Its kernel's name.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// Its arguments.
    pub fn args(&self) -> &[JobArg] {
        &self.args
    }

    /// The contents of the argument at `index`, which must be a host vector of `T`.
    pub fn vector<T: Pod>(&self, index: usize) -> Result<Vec<T>> {
        match self.args.get(index) {
            Some(JobArg::Vector(vector)) => vector.to_vec(),
            _ => Err(Error::Invalid(format!(
                "argument {index} of this `{}` job is not a host vector",
                self.kernel
            ))),
        }
    }

    pub(super) fn host_bytes(&self) -> usize {
        let bytes =
            |arg: &JobArg| if let JobArg::Vector(vector) = arg { vector.bytes().len() } else { 0 };
        self.args.iter().map(bytes).sum()
    }

    /// Enqueues the job's copies and its launch, and waits for none of them.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch). Also, the job must not be looked at or
    /// dropped until the queue has finished this work, even if the call fails.
    pub(super) unsafe fn enqueue(&mut self, program: &Program, queue: &Queue) -> Result<()> {
        let kernel = program.kernel_code(&self.kernel)?;
        kernel.signature.check_count(self.args.len())?;
        let mut staged = Vec::new();
        for (index, arg) in self.args.iter().enumerate() {
            if let JobArg::Vector(vector) = arg {
                let buffer = AnyBuffer::allocate(queue, vector.element().clone(), vector.len())?;
                // SAFETY: the caller keeps the job, and so the vector's heap memory, as it is.
                unsafe { buffer.begin_write(vector.bytes()) }?;
                staged.push((index, buffer));
            }
        }
        let mut stand_ins = staged.iter().map(|(_, buffer)| Resident::Buffer(buffer));
        let resident = self.args.iter().filter_map(|arg| match arg {
            JobArg::Buffer(buffer) => Some(Resident::Buffer(buffer)),
            JobArg::Immediate(immediate) => Some(Resident::Immediate(immediate)),
            JobArg::Image(image) => Some(Resident::Image(image)),
            JobArg::Vector(_) => stand_ins.next(),
        });
        let mut grid = self.grid;
        // SAFETY: the caller's promise.
        unsafe { kernel.enqueue(queue, &mut grid, resident) }?;
        for (index, buffer) in staged {
            if kernel.signature.params[index].direction() == Direction::Output
                && let JobArg::Vector(vector) = &mut self.args[index]
            {
                // SAFETY: as above; the queue runs this copy after the one that reads the vector.
                unsafe { buffer.begin_read(vector.bytes_mut()) }?;
            }
        }
        Ok(())
    }
}

impl<I: Into<Immediate>> From<I> for JobArg {
    fn from(immediate: I) -> Self {
        Self::Immediate(immediate.into())
    }
}

impl From<&AnyBuffer> for JobArg {
    fn from(buffer: &AnyBuffer) -> Self {
        Self::Buffer(buffer.clone())
    }
}

impl<T> From<&Buffer<T>> for JobArg {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::Buffer((**buffer).clone())
    }
}

impl From<&Image> for JobArg {
    fn from(image: &Image) -> Self {
        Self::Image(image.clone())
    }
}

impl From<HostVector> for JobArg {
    fn from(vector: HostVector) -> Self {
        Self::Vector(vector)
    }
}

impl<T: Pod> From<&[T]> for JobArg {
    fn from(data: &[T]) -> Self {
        Self::Vector(data.into())
    }
}

impl<T: Pod> From<Vec<T>> for JobArg {
    fn from(data: Vec<T>) -> Self {
        data.as_slice().into()
    }
}
