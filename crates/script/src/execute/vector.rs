//! `OpenclFloatValue`: numbers that stay on a device between jobs.

use std::sync::Arc;

use atomlane_core::{AnyBuffer, Buffer, Device, HostVector, Number, Queue, Result, Scalar};
use atomlane_expr::eval_as;
use parking_lot::Mutex;

/// It takes the element type and the device of the latest kernel that wrote it. Kernels that only
/// read it get copies, so a number is rounded only by a job that is meant to write it.
/// Clones share the numbers.
#[derive(Clone)]
pub(super) struct Vector(Arc<Mutex<State>>);

struct State {
    original: Original,
    copies: Vec<AnyBuffer>,
    /// Its last numbers before they were rounded for a kernel, from the first that no job has
    /// covered since. Each holds while the buffer still has its rounding.
    unrounded: Vec<Number>,
    snapshot: Option<Arc<[f64]>>,
}

enum Original {
    Host(HostVector),
    Device(AnyBuffer),
}

impl Vector {
    pub fn new(numbers: HostVector) -> Self {
        Self::starting_as(Original::Host(numbers))
    }

    /// Takes a buffer that nothing else uses.
    pub fn of_buffer(buffer: AnyBuffer) -> Self {
        Self::starting_as(Original::Device(buffer))
    }

    fn starting_as(original: Original) -> Self {
        let (copies, unrounded, snapshot) = Default::default();
        Self(Arc::new(Mutex::new(State { original, copies, unrounded, snapshot })))
    }

    pub fn len(&self) -> usize {
        match &self.0.lock().original {
            Original::Host(numbers) => numbers.len(),
            Original::Device(buffer) => buffer.len(),
        }
    }

    /// Whether a job has been given it to write.
    pub fn is_written(&self) -> bool {
        matches!(self.0.lock().original, Original::Device(_))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Waits for the jobs that write it, and gives its numbers.
    pub fn fetch(&self) -> Result<Vec<f64>> {
        Ok(self.0.lock().numbers()?.into_iter().map(Number::to_f64).collect())
    }

    /// As [`fetch`](Self::fetch), but kept until the next write, for a reader that takes one at a time.
    pub fn snapshot(&self) -> Result<Arc<[f64]>> {
        let kept = self.0.lock().snapshot.clone();
        let numbers = kept.map_or_else(|| self.fetch().map(Arc::from), Ok)?;
        Ok(self.0.lock().snapshot.insert(numbers).clone())
    }

    /// Its numbers as `scalar` on the device of `uploads`.
    pub fn buffer(&self, uploads: &Queue, scalar: Scalar) -> Result<AnyBuffer> {
        let mut state = self.0.lock();
        let original = match &state.original {
            Original::Device(buffer) => Some(buffer),
            Original::Host(_) => None,
        };
        let suits = |buffer: &&AnyBuffer| {
            buffer.device() == uploads.device() && buffer.element().scalar() == Some(scalar)
        };
        if let Some(buffer) = original.into_iter().chain(&state.copies).find(suits) {
            return Ok(buffer.clone());
        }
        let mut numbers = state.numbers()?;
        if !scalar.is_integer() {
            // A float may be rounded where an integer may not.
            numbers.iter_mut().for_each(|number| *number = number.to_f64().into());
        }
        let converted = HostVector::from_numbers(scalar, numbers.iter().copied())?;
        if !scalar.is_integer()
            && converted.numbers().into_iter().flatten().ne(numbers.iter().copied())
        {
            state.unrounded = numbers;
        }
        let copy = AnyBuffer::upload_through(uploads, &converted)?;
        state.copies.push(copy.clone());
        Ok(copy)
    }

    /// Its numbers for arithmetic. Floats that a kernel wrote on that device stay there.
    pub fn as_f64_on(&self, device: &Device) -> Result<Buffer<f64>> {
        if let State { original: Original::Device(buffer), unrounded, .. } = &*self.0.lock()
            && buffer.device() == device
            && buffer.element().scalar() == Some(Scalar::F32)
            && unrounded.is_empty()
        {
            return eval_as(buffer.cast::<f32>()?);
        }
        self.buffer(&device.queue(), Scalar::F64)?.cast()
    }

    /// Puts it on the device of `uploads`, in the type that it has.
    pub fn upload(&self, uploads: &Queue) -> Result<()> {
        let scalar = match &self.0.lock().original {
            Original::Host(numbers) => numbers.element().scalar(),
            Original::Device(buffer) => buffer.element().scalar(),
        };
        self.buffer(uploads, scalar.unwrap_or(Scalar::F64)).map(drop)
    }

    /// Notes that a job writes one of its buffers, which makes the others stale. The job's length
    /// covers so many of its numbers.
    pub fn set_written(&self, buffer: AnyBuffer, covered: usize) {
        let mut state = self.0.lock();
        let stale = state.unrounded.len().saturating_sub(buffer.len() - covered);
        state.unrounded.drain(..stale);
        state.unrounded.shrink_to_fit();
        state.snapshot = None;
        (state.original, state.copies) = (Original::Device(buffer), Vec::new());
    }
}

impl State {
    fn numbers(&self) -> Result<Vec<Number>> {
        let held = match &self.original {
            Original::Host(numbers) => numbers,
            Original::Device(buffer) => &buffer.download()?,
        };
        let mut numbers: Vec<_> = held.numbers().into_iter().flatten().collect();
        if let Some(scalar) = held.element().scalar().filter(|scalar| !scalar.is_integer()) {
            for (number, &exact) in numbers.iter_mut().rev().zip(self.unrounded.iter().rev()) {
                if scalar.encode(exact) == scalar.encode(*number) {
                    *number = exact;
                }
            }
        }
        Ok(numbers)
    }
}
