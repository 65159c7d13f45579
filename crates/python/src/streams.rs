//! The Arrow stream interface, in both directions.

use std::ffi::CStr;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::ArrowError;
use atomlane::formats::Frame;
use atomlane::formats::arrow::Batches;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::calls::patiently;

const NAME: &CStr = c"arrow_array_stream";

/// A stream that computes each batch when it is asked for.
pub fn export(py: Python<'_>, frame: Frame) -> PyResult<Bound<'_, PyCapsule>> {
    let mut batches = Batches::new(frame);
    let schema = batches.schema();
    let mut next = move || {
        with_gil(|py| next_batch(py, &mut batches))
            .unwrap_or_else(|| Err(ArrowError::ComputeError("Python is shutting down".to_owned())))
    };
    let reader = RecordBatchIterator::new(std::iter::from_fn(move || next().transpose()), schema);
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), NAME)
}

/// A consumer that one of our calls drives may have released the GIL, which PyO3 then takes to be held.
fn with_gil<T>(work: impl FnOnce(Python) -> T) -> Option<T> {
    // SAFETY: the interpreter is running, and the state is given back on the same thread.
    unsafe {
        let state = (ffi::Py_IsInitialized() != 0).then(|| ffi::PyGILState_Ensure())?;
        let outcome = Python::try_attach(work);
        ffi::PyGILState_Release(state);
        outcome
    }
}

fn next_batch(py: Python, batches: &mut Batches) -> Result<Option<RecordBatch>, ArrowError> {
    let batch = py.check_signals().and_then(|()| patiently(py, || batches.next().transpose()));
    batch.map_err(|exception| {
        let message = exception.to_string().replace('\0', "\\0");
        if exception.is_instance_of::<PyKeyboardInterrupt>(py) {
            // A stream's error is only text, so the interrupt is raised again after the consumer.
            // SAFETY: it only sets a flag.
            unsafe { ffi::PyErr_SetInterrupt() };
        }
        ArrowError::ComputeError(message)
    })
}

/// Takes the stream of anything that has one.
pub fn import(source: &Bound<PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    // SAFETY: the name says what it holds, and what is left there is marked as released.
    Ok(unsafe {
        FFI_ArrowArrayStream::from_raw(capsule.pointer_checked(Some(NAME))?.as_ptr().cast())
    })
}
