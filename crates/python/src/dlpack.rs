//! DLPack's capsules, in both directions.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use atomlane::Scalar;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{ffi, intern};

/// A kind of device and its index, as `__dlpack_device__` gives them.
pub type Place = (i32, i32);

pub const HOST: Place = (1, 0);
pub const CUDA: i32 = 2;
pub const PINNED: i32 = 3;
pub const OPENCL: i32 = 4;
pub const WEBGPU: i32 = 15;

const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

/// Each number type, with NumPy's name and DLPack's code.
pub const DTYPES: [(Scalar, &str, u8); 11] = [
    (Scalar::I8, "int8", 0),
    (Scalar::I16, "int16", 0),
    (Scalar::I32, "int32", 0),
    (Scalar::I64, "int64", 0),
    (Scalar::U8, "uint8", 1),
    (Scalar::U16, "uint16", 1),
    (Scalar::U32, "uint32", 1),
    (Scalar::U64, "uint64", 1),
    (Scalar::F16, "float16", 2),
    (Scalar::F32, "float32", 2),
    (Scalar::F64, "float64", 2),
];

#[repr(C)]
#[derive(Clone, Copy)]
struct Tensor {
    data: *mut u8,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    tensor: Tensor,
}

/// The two forms of a managed tensor.
trait Managed {
    const NAME: &CStr;
    fn context(&self) -> *mut c_void;
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";
    fn context(&self) -> *mut c_void {
        self.context
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
    fn context(&self) -> *mut c_void {
        self.context
    }
}

/// An array whose rows lie end to end.
pub struct Array {
    pub address: usize,
    pub place: Place,
    pub scalar: Scalar,
    pub shape: Vec<usize>,
    pub is_read_only: bool,
}

impl Array {
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    fn strides(&self) -> Vec<i64> {
        let stride = |axis: usize| self.shape[axis + 1..].iter().product::<usize>() as i64;
        (0..self.shape.len()).map(stride).collect()
    }

    /// Asks an object for its array, which is valid while the capsule lives. On CUDA, the work
    /// that `stream` is given from now on follows the work that writes the array.
    ///
    /// The capsule is never marked as used, so its own destructor frees the array, and PyO3 sees
    /// that this happens with the GIL.
    pub fn borrow(object: &Bound<PyAny>, stream: Option<usize>) -> PyResult<(Self, Py<PyCapsule>)> {
        let (py, method) = (object.py(), intern!(object.py(), "__dlpack__"));
        let options = PyDict::new(py);
        options.set_item(intern!(py, "stream"), stream)?;
        options.set_item(intern!(py, "max_version"), (1, 0))?;
        let capsule = match object.call_method(method, (), Some(&options)) {
            Err(old) if old.is_instance_of::<pyo3::exceptions::PyTypeError>(py) => {
                options.del_item(intern!(py, "max_version"))?;
                object.call_method(method, (), Some(&options))
            }
            other => other,
        };
        let capsule = capsule?.cast_into::<PyCapsule>()?;
        let (tensor, flags) = if capsule.is_valid_checked(Some(Versioned::NAME)) {
            let managed =
                capsule.pointer_checked(Some(Versioned::NAME))?.cast::<Versioned>().as_ptr();
            // SAFETY: the name says what it holds, and every version starts with its number.
            unsafe {
                if (*managed).version[0] != 1 {
                    return Err(PyBufferError::new_err("the array's DLPack is not version 1"));
                }
                ((*managed).tensor, (*managed).flags)
            }
        } else {
            // SAFETY: the name says what it holds, which starts with the tensor.
            (unsafe { capsule.pointer_checked(Some(Legacy::NAME))?.cast::<Tensor>().read() }, 0)
        };
        let axes = |first: *const i64| match first.is_null() {
            true => &[][..],
            // SAFETY: a tensor has a length and perhaps a stride for each axis.
            false => unsafe { std::slice::from_raw_parts(first, tensor.ndim as usize) },
        };
        let is_it = |(scalar, _, code): &&(Scalar, &str, u8)| {
            (*code, 8 * scalar.size(), 1) == (tensor.code, tensor.bits.into(), tensor.lanes)
        };
        let Some(&(scalar, ..)) = DTYPES.iter().find(is_it) else {
            return Err(PyBufferError::new_err("an array must hold integers or IEEE floats"));
        };
        let array = Self {
            address: tensor.data.expose_provenance() + tensor.byte_offset as usize,
            place: tensor.device.into(),
            scalar,
            shape: axes(tensor.shape).iter().map(|&len| len as usize).collect(),
            is_read_only: flags & READ_ONLY != 0,
        };
        let mut strides = axes(tensor.strides).iter().zip(array.strides()).zip(&array.shape);
        if array.size() > 0 && strides.any(|((&own, dense), &len)| len > 1 && own != dense) {
            return Err(PyBufferError::new_err("an array must be contiguous, in C's order"));
        }
        Ok((array, capsule.unbind()))
    }

    /// A capsule for another library. `owner` keeps the array valid, and may be dropped by any thread.
    pub fn lend<'py>(
        &self,
        py: Python<'py>,
        owner: impl Send + 'static,
        is_versioned: bool,
        is_copied: bool,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        if self.is_read_only && !is_versioned {
            return Err(PyBufferError::new_err("only DLPack 1.0 can pass a read-only buffer"));
        }
        let (shape, strides) =
            (Vec::from_iter(self.shape.iter().map(|&len| len as i64)), self.strides());
        let tensor = Tensor {
            data: std::ptr::with_exposed_provenance_mut(self.address),
            device: self.place.into(),
            ndim: shape.len() as i32,
            code: DTYPES.iter().find(|own| own.0 == self.scalar).expect("all are listed").2,
            bits: 8 * self.scalar.size() as u8,
            lanes: 1,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let kept: Box<dyn Send> = Box::new((owner, shape, strides));
        let context = Box::into_raw(Box::new(kept)).cast();
        let flags = (u64::from(self.is_read_only) * READ_ONLY) | (u64::from(is_copied) * IS_COPIED);
        match is_versioned {
            true => {
                capsule(py, Versioned { version: [1, 0], context, deleter: delete, flags, tensor })
            }
            false => capsule(py, Legacy { tensor, context, deleter: delete }),
        }
    }
}

fn capsule<M: Managed>(py: Python<'_>, managed: M) -> PyResult<Bound<'_, PyCapsule>> {
    let pointer = NonNull::from(Box::leak(Box::new(managed))).cast();
    // SAFETY: the pointer is valid until the consumer or the destructor deletes it.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, pointer, M::NAME, Some(destroy::<M>)) }
}

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: both boxes were made by `lend`, and a tensor is deleted once.
    drop(unsafe { Box::from_raw(Box::from_raw(managed).context().cast::<Box<dyn Send>>()) });
}

/// A consumer renames the capsule, and then deletes the tensor itself.
unsafe extern "C" fn destroy<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: it is the capsule that is being destroyed, whose name says what it holds.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}
