//! A kernel's arguments, as they are typed on the command line.

use std::ffi::OsString;
use std::path::Path;

use atomlane::{
    AddressSpace, AnyBuffer, Arg, Device, Element, Error, HostVector, Immediate, Kernel, Number,
    Param, ParamKind, Result, Scalar,
};

use crate::npy;

pub enum LaunchArg {
    Array(Array),
    Immediate(Immediate),
}

pub struct Array {
    pub buffer: AnyBuffer,
    /// How many of the parameter's own elements it holds.
    pub elements: usize,
    /// Its shape in a `.npy` file.
    pub shape: Vec<u64>,
}

/// Puts a space before `-1,2,3`, which the parser of options would otherwise take for one.
pub fn shield_negative_numbers(word: OsString) -> OsString {
    match word.to_str() {
        Some(text) if text.starts_with('-') && numbers(text).is_ok() => format!(" {text}").into(),
        _ => word,
    }
}

impl LaunchArg {
    pub fn parse(kernel: &Kernel, param: &Param, text: &str) -> Result<Self> {
        let parsed = match &param.kind {
            ParamKind::Pointer { element, space: AddressSpace::Local, .. } => {
                local(element, text).map(Self::Immediate)
            }
            ParamKind::Pointer { element, .. } => {
                array(kernel.device(), element, text).map(Self::Array)
            }
            ParamKind::Value(element) => value(element, text).map(Self::Immediate),
            other => Err(Error::Invalid(format!("{other} cannot be passed"))),
        };
        parsed.map_err(|cause| Error::Argument {
            kernel: kernel.signature().name.clone(),
            param: param.name.clone(),
            wanted: param.kind.to_string(),
            given: format!("`{text:.60}`: {cause}"),
        })
    }

    pub fn array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    pub fn as_arg(&self) -> Arg<'_> {
        match self {
            Self::Array(array) => (&array.buffer).into(),
            Self::Immediate(immediate) => immediate.clone().into(),
        }
    }
}

/// What N counts in `zeros:N` and `local:N`: scalars, or else whole structs or bytes.
fn unit(element: &Element) -> Element {
    match element {
        Element::Numbers { scalar, .. } => (*scalar).into(),
        Element::Struct { .. } => element.clone(),
        Element::Void => Scalar::U8.into(),
    }
}

fn local(element: &Element, text: &str) -> Result<Immediate> {
    let units = count(
        text.strip_prefix("local:")
            .ok_or_else(|| Error::Invalid("local memory is given as local:N".to_owned()))?,
    )?;
    let per_element = element.size() / unit(element).size().max(1);
    match units.checked_rem(per_element) {
        Some(0) => Ok(Immediate::local(units / per_element)),
        _ => Err(Error::Invalid(format!("{units} scalars are not a whole number of {element}"))),
    }
}

fn array(device: &Device, element: &Element, text: &str) -> Result<Array> {
    let (buffer, shape) = match text.strip_prefix("zeros:") {
        Some(units) => (AnyBuffer::zeros(device, unit(element), count(units)?)?, None),
        None => {
            let (vector, shape) = data(element, text)?;
            (AnyBuffer::upload(device, &vector)?, shape)
        }
    };
    let bytes = buffer.len() * buffer.element().size();
    let flat = bytes / buffer.element().scalar().map_or(1, Scalar::size);
    Ok(Array {
        elements: bytes / element.size().max(1),
        shape: shape.unwrap_or_else(|| vec![flat as u64]),
        buffer,
    })
}

fn value(element: &Element, text: &str) -> Result<Immediate> {
    match element {
        Element::Numbers { width: 1, .. } if !is_npy(text) => Ok(Immediate::Number(text.parse()?)),
        Element::Numbers { scalar, width: 3 } if !is_npy(text) => {
            let mut padded = numbers(text)?;
            padded.resize(padded.len() + usize::from(padded.len() == 3), 0.into());
            HostVector::from_numbers(*scalar, padded).map(Immediate::Value)
        }
        _ => Ok(Immediate::Value(data(element, text)?.0)),
    }
}

/// A list or a file, with the file's shape. Structs are given as their bytes.
fn data(element: &Element, text: &str) -> Result<(HostVector, Option<Vec<u64>>)> {
    let scalar = match element {
        Element::Struct { .. } => Some(Scalar::U8),
        _ => element.scalar(),
    };
    let (vector, shape) = if is_npy(text) {
        npy::read(Path::new(text), scalar).map(|(vector, shape)| (vector, Some(shape)))?
    } else {
        (HostVector::from_numbers(scalar.unwrap_or(Scalar::U8), numbers(text)?)?, None)
    };
    let Element::Struct { size, .. } = *element else { return Ok((vector, shape)) };
    if vector.len().checked_rem(size) != Some(0) {
        return Err(Error::Invalid(format!(
            "{} bytes are not a whole number of {element}",
            vector.len()
        )));
    }
    let mut structs = HostVector::zeros(element.clone(), vector.len() / size)?;
    structs.bytes_mut().copy_from_slice(vector.bytes());
    Ok((structs, shape))
}

fn is_npy(text: &str) -> bool {
    text.to_ascii_lowercase().ends_with(".npy")
}

fn numbers(text: &str) -> Result<Vec<Number>> {
    text.split_terminator(',').map(|number| number.trim().parse()).collect()
}

fn count(text: &str) -> Result<usize> {
    text.parse().map_err(|_| Error::Invalid(format!("`{text}` is not a count")))
}
