//! Buffers, and the column operations on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use atomlane::{AnyBuffer, Columns, Fold, Result, Scalar};
use pyo3::exceptions::{PyBufferError, PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList, PySlice, PyTuple};

use crate::arguments::{self, dtype, to_python};
use crate::calls::{invalid, patiently, raise};
use crate::device::{Device, DeviceArg, columns_of};
use crate::dlpack::{Array, HOST, Place};
use crate::expr::{Expr, exactly, with_numeric};
use crate::inputs::{readable, words};
use crate::sharing;

/// An array of numbers in device memory.
#[pyclass(module = "atomlane", frozen, extends = Expr)]
#[derive(Clone)]
pub struct Buffer {
    pub memory: AnyBuffer,
    pub shape: Vec<usize>,
    pub is_read_only: bool,
    /// Whether another library has, or has had, this memory.
    is_shared: Arc<AtomicBool>,
}

pub type Made = PyResult<Py<Buffer>>;

pub fn copy_to(device: &atomlane::Device, source: &AnyBuffer) -> Result<AnyBuffer> {
    let copy = device.allocate::<u8>(source.raw().len)?;
    copy.copy_from(&source.cast()?)?;
    copy.cast_to(source.element().clone())
}

impl Buffer {
    pub fn flat(memory: AnyBuffer) -> Self {
        Self { shape: vec![memory.len()], memory, is_read_only: false, is_shared: Arc::default() }
    }

    pub fn of<T>(buffer: &atomlane::Buffer<T>) -> Self {
        Self::flat(AnyBuffer::clone(buffer))
    }

    pub fn shaped(self, shape: Vec<usize>) -> Self {
        Self { shape, ..self }
    }

    pub fn adopt(device: &atomlane::Device, object: &Bound<PyAny>) -> PyResult<Self> {
        let (memory, Array { shape, is_read_only, .. }) = sharing::adopt(device, object)?;
        let shape = if shape.is_empty() { vec![1] } else { shape };
        Ok(Self { memory, shape, is_read_only, is_shared: Arc::new(true.into()) })
    }

    pub fn into_python(self, py: Python) -> Made {
        Py::new(py, PyClassInitializer::from(Expr::of_buffer(self.clone())).add_subclass(self))
    }

    pub fn scalar(&self) -> Scalar {
        self.memory.element().scalar().expect("Python's buffers hold numbers")
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    /// Its memory, once any other library that has it has finished.
    pub fn ready(&self) -> Result<&AnyBuffer> {
        if self.is_shared() {
            sharing::settle(self.memory.device())?;
        }
        Ok(&self.memory)
    }

    /// Changes it, and waits for that if another library could look.
    pub fn change(&self, write: impl FnOnce(&AnyBuffer) -> Result<()>) -> Result<()> {
        if self.is_read_only {
            return Err(invalid("the buffer is read-only"));
        }
        write(self.ready()?)?;
        self.ready().map(drop)
    }

    pub fn copied_to(&self, device: &atomlane::Device) -> Result<Self> {
        let copy = copy_to(device, self.ready()?)?;
        self.ready().map(|_| Self::flat(copy).shaped(self.shape.clone()))
    }

    fn columns(&self) -> Result<Columns> {
        columns_of(self.ready()?.device())
    }

    fn rows(&self, rows: std::ops::Range<usize>, shape: Vec<usize>) -> Result<Self> {
        let width: usize = self.shape[1..].iter().product();
        Ok(Self {
            memory: self.memory.elements(rows.start * width..rows.end * width)?,
            shape,
            ..self.clone()
        })
    }

    /// Another operand, which must have its type.
    fn like(&self, object: &Bound<PyAny>) -> PyResult<Self> {
        readable(self.memory.device(), object, Some(self.scalar()), |own| {
            match own == self.scalar() {
                true => Ok(own),
                false => Err(crate::expr::mixed(self.scalar(), own)),
            }
        })
    }
}

/// A new buffer from the device's column operations, and this one's numbers as `T`.
macro_rules! computed {
    ($self:ident, $py:ident, |$on:ident, $values:ident: $T:ident| $result:expr) => {
        patiently($py, || {
            with_numeric!($self.scalar(), $T => {
                let ($on, $values) = ($self.columns()?, &$self.memory.cast::<$T>()?);
                $result.map(|result| Buffer::of(&result))
            })
        })
    };
}

fn nested<'py>(
    py: Python<'py>,
    shape: &[usize],
    numbers: &mut dyn Iterator<Item = atomlane::Number>,
) -> PyResult<Bound<'py, PyAny>> {
    let Some((&len, inner)) = shape.split_first() else {
        return to_python(py, numbers.next().expect("the shape is the buffer's"));
    };
    let items = (0..len).map(|_| nested(py, inner, numbers)).collect::<PyResult<Vec<_>>>()?;
    PyList::new(py, items).map(Bound::into_any)
}

#[pymethods]
impl Buffer {
    #[getter]
    fn device(&self) -> Device {
        Device(self.memory.device().clone())
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    fn address(&self) -> PyResult<usize> {
        sharing::address_of(&self.memory).map_err(raise)
    }

    fn __len__(&self) -> usize {
        self.shape[0]
    }

    fn __repr__(&self) -> String {
        format!("<Buffer of {:?} {} on {}>", self.shape, dtype(self.scalar()), self.memory.device())
    }

    fn __getitem__(&self, py: Python, index: &Bound<PyAny>) -> PyResult<Py<PyAny>> {
        let len = self.shape[0] as isize;
        let part = if let Ok(slice) = index.cast::<PySlice>() {
            let slice = slice.indices(len)?;
            if slice.step != 1 {
                return Err(PyValueError::new_err("a slice of a buffer has no step"));
            }
            let (first, rows) = (slice.start as usize, slice.slicelength);
            self.rows(first..first + rows, [&[rows], &self.shape[1..]].concat())
        } else {
            let given: isize = index.extract()?;
            let Some(row) = (-len..len).contains(&given).then(|| given.rem_euclid(len) as usize)
            else {
                return Err(PyIndexError::new_err(format!("{given} is outside a buffer of {len}")));
            };
            self.rows(row..row + 1, self.shape[1..].to_vec())
        };
        match part.map_err(raise)? {
            number if number.shape.is_empty() => number.tolist(py).map(Bound::unbind),
            rows => rows.into_python(py).map(Py::into_any),
        }
    }

    fn reshape(&self, py: Python, shape: &Bound<PyAny>) -> Made {
        let shape = arguments::shape(shape)?;
        let size = shape.iter().try_fold(1usize, |size, &len| size.checked_mul(len));
        if shape.is_empty() || size != Some(self.memory.len()) {
            return Err(PyValueError::new_err(format!(
                "{:?} cannot be reshaped to {shape:?}",
                self.shape
            )));
        }
        self.clone().shaped(shape).into_python(py)
    }

    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let vector = patiently(py, || self.ready()?.download())?;
        nested(py, &self.shape, &mut vector.numbers().into_iter().flatten())
    }

    fn to(&self, py: Python, device: DeviceArg) -> Made {
        patiently(py, || self.copied_to(&device.open()?))?.into_python(py)
    }

    fn write(&self, py: Python, data: &Bound<PyAny>) -> PyResult<()> {
        let data = self.like(data)?;
        if data.memory.len() != self.memory.len() {
            let (theirs, ours) = (data.memory.len(), self.memory.len());
            return Err(PyValueError::new_err(format!(
                "{theirs} numbers do not fill a buffer of {ours}"
            )));
        }
        patiently(py, || {
            self.change(|memory| memory.cast::<u8>()?.copy_from(&data.memory.cast()?))?;
            data.ready().map(drop)
        })
    }

    fn __dlpack_device__(&self) -> Place {
        sharing::place_of(self.memory.device())
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<Place>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (own, device) = (self.__dlpack_device__(), self.memory.device());
        let place = dl_device.unwrap_or(own);
        if place != own && (place != HOST || copy == Some(false)) {
            return Err(PyBufferError::new_err(format!("the buffer is on {device}")));
        }
        let is_copied = place != own || copy == Some(true);
        let lent = patiently(py, || match is_copied {
            true if place == own => self.copied_to(device),
            true => self.copied_to(&crate::device::open(Some("cpu://"))?),
            false => Ok(self.clone()),
        })?;
        let address = sharing::address_of(&lent.memory);
        let address = address.map_err(|error| PyBufferError::new_err(error.to_string()))?;
        lent.is_shared.store(true, Relaxed);
        let (scalar, is_read_only) = (lent.scalar(), lent.is_read_only);
        let array = Array { address, place, scalar, shape: lent.shape, is_read_only };
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        sharing::lend(py, (&lent.memory, &array), stream, is_versioned, is_copied)
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        slf: &Bound<'py, Self>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, device) = (slf.py(), slf.get().memory.device());
        let on_host = match (device.is_host(), copy) {
            (true, None | Some(false)) => slf.clone().unbind(),
            (false, Some(false)) => {
                return Err(PyValueError::new_err(format!("the buffer is on {device}")));
            }
            _ => slf.get().to(py, DeviceArg::Url("cpu://".to_owned()))?,
        };
        let numpy = py.import("numpy")?;
        numpy.call_method1("asarray", (numpy.call_method1("from_dlpack", (on_host,))?, dtype))
    }

    fn sort(&self, py: Python) -> Made {
        computed!(self, py, |on, values: T| on.sort(values))?.into_python(py)
    }

    fn argsort(&self, py: Python) -> Made {
        computed!(self, py, |on, values: T| on.argsort(values))?.into_python(py)
    }

    fn unique(&self, py: Python) -> Made {
        computed!(self, py, |on, values: T| on.unique(values))?.into_python(py)
    }

    #[pyo3(signature = (*, exclusive=false))]
    fn scan(&self, py: Python, exclusive: bool) -> Made {
        computed!(self, py, |on, values: T| if exclusive {
            on.exclusive_scan(values)
        } else {
            on.scan(values)
        })?
        .into_python(py)
    }

    fn gather(&self, py: Python, positions: &Bound<PyAny>) -> Made {
        let (at, width) =
            (words(self.memory.device(), positions)?, self.shape[1..].iter().product());
        let rows = computed!(self, py, |on, values: T| on.gather_rows(values, width, &at))?;
        rows.shaped([&[at.len()], &self.shape[1..]].concat()).into_python(py)
    }

    fn scatter(&self, py: Python, positions: &Bound<PyAny>, values: &Bound<PyAny>) -> PyResult<()> {
        if self.shape.len() > 1 {
            return Err(PyValueError::new_err(
                "`scatter` is for a flat buffer; `reshape` it first",
            ));
        }
        let (at, values) = (words(self.memory.device(), positions)?, self.like(values)?);
        patiently(py, || {
            self.change(|memory| {
                with_numeric!(self.scalar(), T => {
                    self.columns()?.scatter::<T>(&memory.cast()?, &at, &values.memory.cast()?)
                })
            })
        })
    }

    fn compact(&self, py: Python, flags: &Bound<PyAny>) -> Made {
        let flags = match flags.cast::<Expr>().map(Bound::get) {
            Ok(condition) => patiently(py, || condition.flags())?,
            Err(_) => words(self.memory.device(), flags)?,
        };
        computed!(self, py, |on, values: T| on.compact(values, &flags))?.into_python(py)
    }

    fn search(&self, py: Python, wanted: &Bound<PyAny>) -> Made {
        let wanted = self.like(wanted)?.memory;
        computed!(self, py, |on, sorted: T| on.search(sorted, &wanted.cast()?))?.into_python(py)
    }

    fn histogram(&self, py: Python, edges: Vec<Bound<PyAny>>) -> Made {
        let edges = edges.iter().map(arguments::number).collect::<PyResult<Vec<_>>>()?;
        let counts = computed!(self, py, |on, values: T| {
            on.histogram(
                values,
                &edges.iter().map(|&edge| exactly(edge)).collect::<Result<Vec<T>>>()?,
            )
        });
        counts?.into_python(py)
    }

    #[pyo3(signature = (values, fold="sum"))]
    fn reduce_by_key(
        &self,
        py: Python,
        values: &Bound<PyAny>,
        fold: &str,
    ) -> PyResult<(Py<Self>, Py<Self>)> {
        let (values, fold) = (readable(self.memory.device(), values, None, Ok)?, fold_named(fold)?);
        let (keys, totals) = patiently(py, || {
            with_numeric!(self.scalar(), K => with_numeric!(values.scalar(), V => {
                let (keys, values) = (self.memory.cast::<K>()?, values.memory.cast::<V>()?);
                let (keys, totals) = self.columns()?.reduce_by_key(&keys, &values, fold)?;
                Ok((Self::of(&keys), Self::of(&totals)))
            }))
        })?;
        Ok((keys.into_python(py)?, totals.into_python(py)?))
    }
}

pub fn fold_named(name: &str) -> PyResult<Fold> {
    match name {
        "sum" => Ok(Fold::Sum),
        "least" => Ok(Fold::Least),
        "greatest" => Ok(Fold::Greatest),
        _ => Err(PyValueError::new_err(format!("`{name}` is not sum, least or greatest"))),
    }
}
