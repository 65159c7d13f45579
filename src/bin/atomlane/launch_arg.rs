//! A kernel's arguments, as they are typed on the command line.

use std::ffi::OsString;

use atomlane::{
    AddressSpace, AnyBuffer, Arg, Device, Element, Error, HostVector, Image, ImageFormat,
    Immediate, Kernel, Number, Param, ParamKind, Result, Scalar,
};

use crate::npy::{self, Layout, Npy};
use crate::{launch_image, launch_struct};

pub enum LaunchArg {
    /// With the layout that it is saved in.
    Buffer(AnyBuffer, Layout),
    Image(Image, Layout),
    Immediate(Immediate),
}

/// Puts a space before `-1,2,3`, which the parser of options would otherwise take for one.
pub fn shield_negative_numbers(word: OsString) -> OsString {
    match word.to_str() {
        Some(text) if text.starts_with('-') && numbers(text).is_ok() => format!(" {text}").into(),
        _ => word,
    }
}

impl LaunchArg {
    /// Reads one text for each of a kernel's parameters.
    pub fn parse_all(kernel: &Kernel, texts: &[String]) -> Result<Vec<Self>> {
        kernel.signature().check_count(texts.len())?;
        let mut first_format = None;
        let args = kernel.signature().params.iter().zip(texts).map(|(param, text)| {
            let text = text.trim_start();
            let arg = Self::parse(kernel.device(), param, text, first_format);
            if let Ok(Self::Image(image, _)) = &arg {
                first_format.get_or_insert(image.format());
            }
            arg.map_err(|cause| Error::Argument {
                kernel: kernel.signature().name.clone(),
                param: param.name.clone(),
                wanted: param.wanted(),
                given: format!("`{text:.60}`: {cause}"),
            })
        });
        args.collect()
    }

    fn parse(
        device: &Device,
        param: &Param,
        text: &str,
        usual: Option<ImageFormat>,
    ) -> Result<Self> {
        Ok(match &param.kind {
            ParamKind::Pointer { element, space: AddressSpace::Local, .. } => {
                Self::Immediate(local(element, text)?)
            }
            ParamKind::Pointer { element, .. } => buffer(device, element, text)?,
            ParamKind::Value(element) => Self::Immediate(value(element, text)?),
            &ParamKind::Image { dimensions, .. } => {
                let (image, layout) = launch_image::image(device, dimensions.into(), text, usual)?;
                Self::Image(image, layout)
            }
            ParamKind::Sampler => Self::Immediate(launch_image::sampler(text)?.into()),
            ParamKind::Opaque(name) => {
                return Err(Error::Invalid(format!("{name} cannot be passed")));
            }
        })
    }

    /// Its contents and their layout, if it has memory on the device.
    pub fn download(&self) -> Option<Result<(HostVector, &Layout)>> {
        match self {
            Self::Buffer(buffer, layout) => Some(buffer.download().map(|vector| (vector, layout))),
            Self::Image(image, layout) => Some(image.download().map(|vector| (vector, layout))),
            Self::Immediate(_) => None,
        }
    }

    pub fn as_arg(&self) -> Arg<'_> {
        match self {
            Self::Buffer(buffer, _) => buffer.into(),
            Self::Image(image, _) => image.into(),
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

fn buffer(device: &Device, element: &Element, text: &str) -> Result<LaunchArg> {
    let (buffer, layout) = match text.strip_prefix("zeros:") {
        Some(units) => (AnyBuffer::zeros(device, unit(element), count(units)?)?, None),
        None => {
            let (vector, layout) = data(element, text)?;
            (AnyBuffer::upload(device, &vector)?, layout)
        }
    };
    let scalar = buffer.element().scalar().unwrap_or(Scalar::U8);
    let flat = Layout::of(scalar, vec![(buffer.raw().len / scalar.size()) as u64]);
    Ok(LaunchArg::Buffer(buffer, layout.unwrap_or(flat)))
}

fn value(element: &Element, text: &str) -> Result<Immediate> {
    match element {
        _ if Npy::is_named_by(text) => Ok(Immediate::Value(data(element, text)?.0)),
        Element::Numbers { width: 1, .. } => Ok(Immediate::Number(text.parse()?)),
        Element::Numbers { scalar, width: 3 } => {
            let mut padded = numbers(text)?;
            padded.resize(padded.len() + usize::from(padded.len() == 3), 0.into());
            HostVector::from_numbers(*scalar, padded).map(Immediate::Value)
        }
        Element::Struct { .. } => {
            launch_struct::from_list(element, numbers(text)?).map(Immediate::Value)
        }
        _ => Ok(Immediate::Value(data(element, text)?.0)),
    }
}

/// A list, or a file with its layout. In a list, structs are given as their bytes.
fn data(element: &Element, text: &str) -> Result<(HostVector, Option<Layout>)> {
    let is_struct = matches!(element, Element::Struct { .. });
    if Npy::is_named_by(text) {
        let file = Npy::read(text)?;
        let read = if is_struct { launch_struct::from_npy } else { numbers_in };
        return read(element, &file).map(|(vector, layout)| (vector, Some(layout)));
    }
    let list = match is_struct {
        true => launch_struct::from_listed_bytes(element, numbers(text)?),
        false => HostVector::from_numbers(element.scalar().unwrap_or(Scalar::U8), numbers(text)?),
    };
    Ok((list?, None))
}

/// A file's numbers, for a parameter of numbers, of vectors or of `void`.
fn numbers_in(element: &Element, file: &Npy) -> Result<(HostVector, Layout)> {
    let mut shape = file.layout.shape.clone();
    if let (Element::Void, npyz::DType::Record(_)) = (element, &file.layout.dtype) {
        let item = Element::opaque_struct("item", file.layout.item_bytes());
        return Ok((launch_struct::from_bytes(&item, &file.items)?, file.layout.clone()));
    }
    let scalar = element.scalar().map_or_else(|| file.scalar(), Ok)?;
    match (element, file.layout.is_complex()) {
        (
            Element::Numbers { scalar: Scalar::F32 | Scalar::F64, width: 2 } | Element::Void,
            true,
        ) => {
            let dtype = npy::plain(&format!("c{}", 2 * scalar.size()));
            Ok((file.numbers(scalar)?, Layout { shape, dtype }))
        }
        (_, true) => Err(Error::Invalid(format!(
            "the file holds complex numbers, {}, which fill only float2 and double2",
            file.layout.dtype.descr()
        ))),
        // A vector of three takes the room of four.
        (Element::Numbers { width: 3, .. }, _) if shape.pop_if(|last| *last == 3).is_some() => {
            let rows = file.numbers(scalar)?;
            let mut padded = HostVector::zeros(scalar.into(), rows.len() / 3 * 4)?;
            let places = padded.bytes_mut().chunks_mut(element.size());
            for (place, row) in places.zip(rows.bytes().chunks(3 * scalar.size())) {
                place[..row.len()].copy_from_slice(row);
            }
            shape.push(4);
            Ok((padded, Layout::of(scalar, shape)))
        }
        _ => Ok((file.numbers(scalar)?, Layout::of(scalar, shape))),
    }
}

pub fn numbers(text: &str) -> Result<Vec<Number>> {
    text.split_terminator(',').map(|number| number.trim().parse()).collect()
}

pub fn count(text: &str) -> Result<usize> {
    let count = match text.trim().strip_prefix("0x") {
        Some(hex) => usize::from_str_radix(hex, 16),
        None => text.trim().parse(),
    };
    count.map_err(|_| Error::Invalid(format!("`{text}` is not a count")))
}
