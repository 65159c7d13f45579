//! Memory that another library has too: taking it, lending it, and ordering the work on it.
//!
//! On CUDA each exchange orders the two streams by an event, as DLPack lays down. DLPack has no way
//! to say that we have finished with a tensor, so a call that was given one waits for its work.

use atomlane::{AnyBuffer, Device, Result, cpu};
use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::calls::{patiently, raise};
use crate::dlpack::{Array, CUDA, HOST, OPENCL, PINNED, Place, WEBGPU};

pub fn place_of(device: &Device) -> Place {
    let index = device.info().index as i32;
    match device.info().scheme {
        "cpu" => HOST,
        "cuda" => (CUDA, index),
        "opencl" => (OPENCL, index),
        _ => (WEBGPU, index),
    }
}

pub fn is_array(object: &Bound<PyAny>) -> PyResult<bool> {
    object.hasattr(intern!(object.py(), "__dlpack__"))
}

fn place_of_array(object: &Bound<PyAny>) -> PyResult<Place> {
    object.call_method0(intern!(object.py(), "__dlpack_device__"))?.extract()
}

fn is_host(place: Place) -> bool {
    place.0 == HOST.0 || place.0 == PINNED
}

pub fn is_on_a_device(array: &Bound<PyAny>) -> bool {
    place_of_array(array).is_ok_and(|place| !is_host(place))
}

/// Another library's array as a buffer, with no copy: one of `device` if the array is there, or
/// else of `cpu://` if it is on the host.
pub fn adopt(device: &Device, object: &Bound<PyAny>) -> PyResult<(AnyBuffer, Array)> {
    let place = place_of_array(object)?;
    if is_host(place) {
        let host = match place_of(device) {
            HOST => device.clone(),
            _ => crate::device::open(Some("cpu://")).map_err(raise)?,
        };
        let (array, owner) = Array::borrow(object, None)?;
        let (pointer, element) =
            (std::ptr::with_exposed_provenance_mut(array.address), array.scalar.into());
        // SAFETY: the capsule keeps the array, and each call that writes a shared buffer waits.
        let buffer = unsafe { cpu::adopt_pointer(&host, pointer, element, array.size(), owner) };
        return Ok((buffer.map_err(raise)?, array));
    }
    #[cfg(feature = "cuda")]
    if place.0 == CUDA && place == place_of(device) {
        let stream = atomlane::cuda::raw_stream(&device.queue()).map_err(raise)?;
        let (array, owner) = Array::borrow(object, Some(stream.addr()))?;
        let (pointer, element) = (array.address as u64, array.scalar.into());
        // SAFETY: the capsule keeps the array, and its library has ordered the device's queue
        // after its own work.
        let buffer =
            unsafe { atomlane::cuda::adopt_pointer(device, pointer, element, array.size(), owner) };
        return Ok((buffer.map_err(raise)?, array));
    }
    Err(PyBufferError::new_err(match place {
        (CUDA, index) => {
            format!("the array is on CUDA device {index}, and not on {device} or the host")
        }
        _ => format!("the array is on neither {device} nor the host"),
    }))
}

/// Waits for our work, and on CUDA for that of every other library too.
pub fn settle(device: &Device) -> Result<()> {
    device.finish()?;
    #[cfg(feature = "cuda")]
    if place_of(device).0 == CUDA {
        return atomlane::cuda::synchronize(device);
    }
    Ok(())
}

pub fn address_of(buffer: &AnyBuffer) -> Result<usize> {
    match place_of(buffer.device()).0 {
        #[cfg(feature = "cuda")]
        CUDA => atomlane::cuda::raw_pointer(buffer).map(|pointer| pointer as usize),
        _ if buffer.device().is_host() => {
            cpu::raw_pointer(buffer).map(|own| own.expose_provenance())
        }
        _ => Err(atomlane::Error::Unsupported(format!(
            "a buffer on {} has no address, so it cannot be shared; copy it with `to(\"cpu://\")`",
            buffer.device()
        ))),
    }
}

/// A buffer that another library has.
struct Loan(AnyBuffer);

/// That library may let go while its work is in flight, and the pool would give the memory out again.
impl Drop for Loan {
    fn drop(&mut self) {
        #[cfg(feature = "cuda")]
        if place_of(self.0.device()).0 == CUDA {
            let _ = atomlane::cuda::synchronize(self.0.device());
        }
    }
}

/// A capsule of `buffer`, which `array` describes. What the consumer then does on `stream` follows
/// all work on the buffer so far.
pub fn lend<'py>(
    py: Python<'py>,
    (buffer, array): (&AnyBuffer, &Array),
    stream: Option<isize>,
    is_versioned: bool,
    is_copied: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    let loan = Loan(buffer.clone());
    patiently(py, || {
        let queue = loan.0.device().queue();
        queue.lend(&loan.0)?;
        // None and 1 are the legacy default stream and 2 is the thread's own, which are also the
        // driver's handles for those. -1 asks for no ordering.
        match (array.place.0, stream.unwrap_or(1)) {
            (CUDA, -1) => Ok(()),
            #[cfg(feature = "cuda")]
            // SAFETY: DLPack has the consumer name a live stream of this device.
            (CUDA, stream) => unsafe { atomlane::cuda::precede_stream(&queue, stream as _) },
            _ => queue.finish(),
        }
    })?;
    array.lend(py, loan, is_versioned, is_copied)
}
