//! Python's objects as numbers, grids and the arguments of kernels.

use atomlane::{
    AddressSpace, AnyBuffer, Device, Direction, Element, Grid, HostVector, Immediate, Number,
    Param, ParamKind, Scalar,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyInt};

use crate::buffer::{Buffer, copy_to};
use crate::calls::{invalid, patiently, raise};
use crate::dlpack::DTYPES;
use crate::{inputs, sharing};

pub fn number(object: &Bound<PyAny>) -> PyResult<Number> {
    if let Ok(float) = object.cast_exact::<PyFloat>() {
        return Ok(float.value().into());
    }
    let whole = object.extract::<i64>().map(Number::from);
    whole
        .or_else(|_| object.extract::<u64>().map(Number::from))
        .or_else(|_| object.extract().map(Number::Float))
}

pub fn to_python(py: Python<'_>, number: Number) -> PyResult<Bound<'_, PyAny>> {
    Ok(match number {
        // The stable ABI builds a wider integer from two halves.
        Number::Integer(whole) if let Ok(narrow) = i64::try_from(whole) => {
            narrow.into_pyobject(py)?.into_any()
        }
        Number::Integer(whole) => whole.into_pyobject(py)?.into_any(),
        Number::Float(float) => float.into_pyobject(py)?.into_any(),
    })
}

/// A dtype's name, or NumPy's or PyTorch's object for it.
pub fn scalar(dtype: &Bound<PyAny>) -> PyResult<Scalar> {
    let name = dtype.getattr("__name__").unwrap_or_else(|_| dtype.clone()).str()?.to_string();
    let found = DTYPES.iter().find(|own| own.1 == name.trim_start_matches("torch."));
    let known = || DTYPES.map(|own| own.1).join(", ");
    Ok(found.ok_or_else(|| PyValueError::new_err(format!("`{name}` is not one of {}", known())))?.0)
}

pub fn dtype(scalar: Scalar) -> &'static str {
    DTYPES.iter().find(|own| own.0 == scalar).expect("all are listed").1
}

/// One length, or several.
pub fn shape(object: &Bound<PyAny>) -> PyResult<Vec<usize>> {
    match object.hasattr("__len__")? {
        true => object.extract(),
        false => object.extract().map(|len| vec![len]),
    }
}

pub fn grid(items: &Bound<PyAny>, group: Option<&Bound<PyAny>>) -> PyResult<Grid> {
    let sizes = |object: &Bound<PyAny>| {
        if object.is_exact_instance_of::<PyInt>() {
            return object.extract::<usize>().map(Grid::from);
        }
        match shape(object)?[..] {
            [x] => Ok(x.into()),
            [x, y] => Ok([x, y].into()),
            [x, y, z] => Ok([x, y, z].into()),
            _ => Err(PyValueError::new_err("a grid has 1 to 3 dimensions")),
        }
    };
    let grid = sizes(items)?;
    group.map_or(Ok(grid), |group| Ok(grid.group(sizes(group)?)))
}

/// One argument of a kernel.
pub enum Argument<'a> {
    Buffer(&'a Buffer),
    /// Another library's memory, on the kernel's device.
    Adopted(AnyBuffer),
    /// Another library's memory on the host, for a kernel that is elsewhere.
    OnHost(AnyBuffer),
    Immediate(Immediate),
}

impl<'a> Argument<'a> {
    /// The parameter says how to read the object. Whether the two suit is the launch's to say.
    #[inline]
    pub fn new(device: &Device, param: Option<&Param>, object: &'a Bound<PyAny>) -> PyResult<Self> {
        match object.cast_exact::<Buffer>().map(Bound::get) {
            Ok(buffer)
                if !buffer.is_read_only
                    && !takes_bytes(param, buffer)
                    && !lacks_padding(param, buffer) =>
            {
                Ok(Self::Buffer(buffer))
            }
            _ => Self::convert(device, param, object),
        }
    }

    fn convert(device: &Device, param: Option<&Param>, object: &Bound<PyAny>) -> PyResult<Self> {
        let immediate = match param.map(|param| &param.kind) {
            Some(ParamKind::Pointer { space: AddressSpace::Local, .. })
                if object.is_instance_of::<PyInt>() =>
            {
                Immediate::local(object.extract()?)
            }
            Some(&ParamKind::Value(Element::Numbers { scalar, width: 2.. })) => {
                let (mut lanes, _) = inputs::listed(object, Some(scalar))?;
                if lanes.len() == 3
                    && matches!(
                        param.and_then(Param::element),
                        Some(Element::Numbers { width: 3, .. })
                    )
                {
                    let padded = lanes.numbers().into_iter().flatten().chain([0.into()]);
                    lanes = HostVector::from_numbers(scalar, padded).map_err(raise)?;
                }
                Immediate::Value(lanes)
            }
            Some(ParamKind::Value(Element::Struct { .. }))
                if object.is_instance_of::<PyBytes>() =>
            {
                let bytes = object.cast::<PyBytes>()?.as_bytes();
                let mut value = HostVector::zeros(Element::opaque_struct("bytes", bytes.len()), 1)
                    .map_err(raise)?;
                value.bytes_mut().copy_from_slice(bytes);
                Immediate::Value(value)
            }
            Some(ParamKind::Value(_)) if !object.is_exact_instance_of::<Buffer>() => {
                number(object).map_err(|_| mismatch(param, object))?.into()
            }
            _ if sharing::is_array(object)? => return Self::array(device, param, object),
            _ => number(object).map_err(|_| mismatch(param, object))?.into(),
        };
        Ok(Self::Immediate(immediate))
    }

    fn array(device: &Device, param: Option<&Param>, object: &Bound<PyAny>) -> PyResult<Self> {
        let (buffer, is_ours) = match object.cast::<Buffer>() {
            Ok(buffer) => (buffer.get().clone(), true),
            Err(_) => (Buffer::adopt(device, object)?, false),
        };
        if let Some(param) =
            param.filter(|own| buffer.is_read_only && own.direction() == Direction::Output)
        {
            return Err(raise(invalid(format!(
                "parameter `{}` may be written, and the array is read-only; declare it `const`",
                param.name
            ))));
        }
        if let Some(param) = param.filter(|_| lacks_padding(param, &buffer)) {
            return Err(raise(invalid(format!(
                "parameter `{}`: a vector of 3 takes the room of 4, so add a fourth column to the array",
                param.name
            ))));
        }
        let mut memory =
            patiently(object.py(), || if is_ours { buffer.ready() } else { Ok(&buffer.memory) })?
                .clone();
        if let Some(element) =
            param.and_then(Param::element).filter(|_| takes_bytes(param, &buffer))
        {
            memory = memory.cast_to(element.clone()).map_err(raise)?;
        }
        Ok(if is_ours || memory.device() == device {
            Self::Adopted(memory)
        } else {
            Self::OnHost(memory)
        })
    }

    pub fn memory(&self) -> Option<&AnyBuffer> {
        match self {
            Self::Buffer(buffer) => Some(&buffer.memory),
            Self::Adopted(memory) | Self::OnHost(memory) => Some(memory),
            Self::Immediate(_) => None,
        }
    }

    /// Copies what is on the host to the device, and gives the original.
    pub fn stage(&mut self, device: &Device) -> atomlane::Result<Option<AnyBuffer>> {
        let Self::OnHost(original) = self else { return Ok(None) };
        let original = original.clone();
        *self = Self::Adopted(copy_to(device, &original)?);
        Ok(Some(original))
    }
}

/// DLPack has no structs, so a pointer to them takes their bytes.
#[inline]
fn takes_bytes(param: Option<&Param>, buffer: &Buffer) -> bool {
    matches!(param.and_then(Param::element), Some(Element::Struct { .. }))
        && buffer.scalar() == Scalar::U8
}

/// Whether it has rows of three for a pointer to vectors of three, which would read them four apart.
#[inline]
fn lacks_padding(param: Option<&Param>, buffer: &Buffer) -> bool {
    matches!(buffer.shape[..], [_, .., 3])
        && matches!(param.and_then(Param::element), Some(Element::Numbers { width: 3, .. }))
}

fn mismatch(param: Option<&Param>, object: &Bound<PyAny>) -> PyErr {
    let given = object.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(match param {
        Some(param) => {
            format!("parameter `{}`: wanted {}, given a {given}", param.name, param.wanted())
        }
        None => format!("a kernel cannot take a {given}"),
    })
}
