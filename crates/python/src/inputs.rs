//! Lists, arrays and data frames as buffers that are only read.

use atomlane::{AnyBuffer, AtomId, Device, HostVector, Number, Result, Scalar};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::arguments::{dtype, number};
use crate::buffer::Buffer;
use crate::calls::{invalid, patiently, raise};
use crate::sharing;

/// The numbers of a list or of a list of rows, and their shape. They are `int64` or `float64` by default.
pub fn listed(list: &Bound<PyAny>, scalar: Option<Scalar>) -> PyResult<(HostVector, Vec<usize>)> {
    let (mut numbers, mut len, mut width) = (Vec::new(), 0, None);
    for item in list.try_iter()? {
        let (item, before) = (item?, numbers.len());
        let is_row = item.is_instance_of::<PyList>() || item.is_instance_of::<PyTuple>();
        match is_row {
            true => {
                item.try_iter()?.try_for_each(|own| number(&own?).map(|own| numbers.push(own)))?
            }
            false => numbers.push(number(&item)?),
        }
        let own = is_row.then_some(numbers.len() - before);
        if len > 0 && own != width {
            return Err(PyValueError::new_err(format!("row {len} is not as long as row 0")));
        }
        (len, width) = (len + 1, own);
    }
    let are_whole =
        !numbers.is_empty() && numbers.iter().all(|own| matches!(own, Number::Integer(_)));
    let scalar = scalar.unwrap_or(if are_whole { Scalar::I64 } else { Scalar::F64 });
    let vector = HostVector::from_numbers(scalar, numbers).map_err(raise)?;
    Ok((vector, [len].into_iter().chain(width).collect()))
}

/// The values of an array or a data frame, as an array that DLPack can pass if they are numbers.
/// Booleans become bytes.
fn through_numpy<'py>(object: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyAny>, bool)> {
    let numpy = object.py().import("numpy")?;
    let array = numpy.call_method1("asarray", (object,))?;
    let kind: char = array.getattr("dtype")?.getattr("kind")?.extract()?;
    let own = match kind {
        'b' => numpy.getattr("uint8")?,
        'i' | 'u' | 'f' => array.getattr("dtype")?.call_method1("newbyteorder", ("=",))?,
        _ => return Ok((array.call_method0("tolist")?, false)),
    };
    Ok((numpy.call_method1("require", (array, own, "CAW"))?, true))
}

/// Any numbers as a buffer, which is an array's own memory if that can be shared. A list is made of
/// `scalar`, on `device`.
fn anywhere(device: &Device, object: &Bound<PyAny>, scalar: Option<Scalar>) -> PyResult<Buffer> {
    if let Ok(buffer) = object.cast::<Buffer>() {
        return Ok(buffer.get().clone());
    }
    let (py, has_values) = (object.py(), object.hasattr("__array__")?);
    if sharing::is_array(object)? {
        match Buffer::adopt(device, object) {
            // Each library has its own exception for what DLPack cannot pass.
            Err(unshared)
                if unshared.is_instance_of::<PyException>(py)
                    && has_values
                    && !sharing::is_on_a_device(object) => {}
            shared => return shared,
        }
    }
    // To iterate over a data frame would give its labels.
    match if has_values { through_numpy(object)? } else { (object.clone(), false) } {
        (array, true) => Buffer::adopt(device, &array),
        (list, false) => {
            let (vector, shape) = listed(&list, scalar)?;
            Ok(Buffer::flat(patiently(py, || AnyBuffer::upload(device, &vector))?).shaped(shape))
        }
    }
}

/// A copy on a device in another type, which each number must fit.
fn converted(device: &Device, given: &Buffer, scalar: Scalar) -> Result<Buffer> {
    let numbers = given.ready()?.download()?;
    let vector = HostVector::from_numbers(scalar, numbers.numbers().into_iter().flatten())?;
    Ok(Buffer::flat(AnyBuffer::upload(device, &vector)?).shaped(given.shape.clone()))
}

/// Numbers as a buffer of `device`, in the type that `choose` picks for theirs. A list is made of `scalar`.
pub fn readable(
    device: &Device,
    object: &Bound<PyAny>,
    scalar: Option<Scalar>,
    choose: impl FnOnce(Scalar) -> Result<Scalar>,
) -> PyResult<Buffer> {
    let given = anywhere(device, object, scalar)?;
    let wanted = choose(given.scalar()).map_err(raise)?;
    patiently(object.py(), || match given.ready()? {
        _ if wanted != given.scalar() => converted(device, &given, wanted),
        there if there.device() == device => Ok(given.clone()),
        _ => given.copied_to(device),
    })
}

/// The same in memory of its own, and in the type `scalar` if that is given.
pub fn copied(device: &Device, object: &Bound<PyAny>, scalar: Option<Scalar>) -> PyResult<Buffer> {
    match readable(device, object, scalar, |own| Ok(scalar.unwrap_or(own)))? {
        own if own.is_shared() || object.is_instance_of::<Buffer>() => {
            patiently(object.py(), || own.copied_to(device))
        }
        own => Ok(own),
    }
}

/// Numbers as `float32` or `float64`. Those that are neither become `usual`.
pub fn floats(device: &Device, object: &Bound<PyAny>, usual: Scalar) -> PyResult<Buffer> {
    let choose = |own| Ok(if matches!(own, Scalar::F32 | Scalar::F64) { own } else { usual });
    readable(device, object, Some(usual), choose)
}

/// Ids, positions or flags, of any integer type that they fit.
pub fn words(device: &Device, object: &Bound<PyAny>) -> PyResult<atomlane::Buffer<u32>> {
    let choose = |own: Scalar| match own.is_integer() {
        true => Ok(Scalar::U32),
        false => Err(invalid(format!("ids, positions and flags are integers, not {}", dtype(own)))),
    };
    readable(device, object, Some(Scalar::U32), choose)?.memory.cast().map_err(raise)
}

pub fn ids(device: &Device, object: &Bound<PyAny>) -> PyResult<atomlane::Buffer<AtomId>> {
    words(device, object)?.cast().map_err(raise)
}
