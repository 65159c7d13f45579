//! Matching one argument to one parameter.

use smallvec::SmallVec;

use crate::backend::RawArg;
use crate::compute::check::divides;
use crate::compute::kernel::KernelCode;
use crate::{
    AddressSpace, Addressing, AnyBuffer, Device, Element, Error, Image, Immediate, Language, Param,
    ParamKind, Result, Scalar,
};

/// An argument whose data, if it has any, is on a device.
#[derive(Clone, Copy)]
pub(crate) enum Resident<'a> {
    Buffer(&'a AnyBuffer),
    Image(&'a Image),
    Immediate(&'a Immediate),
}

/// Why an argument does not suit a parameter. It is put into words only if the launch is refused,
/// which keeps the code that every launch runs short.
#[derive(Clone, Copy)]
enum Mismatch {
    Type,
    Range,
    Device,
    Length,
}

impl KernelCode {
    #[inline(always)]
    pub fn check_arg<'a>(
        &self,
        device: &Device,
        param: &Param,
        arg: Resident<'a>,
    ) -> Result<RawArg<'a>> {
        bind(device, &param.kind, arg).or_else(|why| self.reconsider(device, param, arg, why))
    }

    #[cold]
    fn reconsider<'a>(
        &self,
        device: &Device,
        param: &Param,
        arg: Resident<'a>,
        why: Mismatch,
    ) -> Result<RawArg<'a>> {
        if let (ParamKind::Sampler, Resident::Immediate(&Immediate::Sampler(sampler))) =
            (&param.kind, arg)
            && (sampler.normalized
                || !matches!(sampler.addressing, Addressing::Repeat | Addressing::MirroredRepeat))
        {
            return device.images()?.sampler(sampler).map(RawArg::Value);
        }
        // OpenCL's SPIR-V has no signs, so a parameter that is described as signed may be either.
        let lacks_signs = self.language == Some(Language::SpirV) && !self.memory_safe;
        let as_unsigned = unsigned(&param.kind).filter(|_| lacks_signs);
        as_unsigned.and_then(|kind| bind(device, &kind, arg).ok()).ok_or_else(|| Error::Argument {
            kernel: self.signature.name.clone(),
            param: param.name.clone(),
            wanted: param.wanted(),
            given: why.describe(param, arg),
        })
    }
}

impl Mismatch {
    /// What was given, with what is wrong with it unless that is its type.
    fn describe(self, param: &Param, arg: Resident) -> String {
        let buffer = match (arg, self) {
            (Resident::Buffer(buffer), _) => buffer,
            (Resident::Image(image), Self::Device) => {
                return format!("an image of another device ({})", image.device());
            }
            (Resident::Image(image), _) => return image.to_string(),
            (Resident::Immediate(Immediate::Sampler(_)), _) if param.kind == ParamKind::Sampler => {
                return "a sampler that repeats, which needs normalized coordinates".to_owned();
            }
            (Resident::Immediate(Immediate::Sampler(_)), _) => return "a sampler".to_owned(),
            (Resident::Immediate(Immediate::Number(number)), Self::Range) => {
                return format!("{number}, which does not fit");
            }
            (Resident::Immediate(Immediate::Number(number)), _) => {
                return format!("the number {number}");
            }
            (Resident::Immediate(Immediate::Value(value)), _) => {
                return format!("a value of {} {}", value.len(), value.element());
            }
            (Resident::Immediate(Immediate::Local(len)), _) => {
                return format!("local memory for {len} elements");
            }
        };
        match (self, param.element()) {
            (Self::Device, _) => format!("a buffer of another device ({})", buffer.device()),
            (Self::Length, Some(wanted)) => {
                format!("{buffer}, which is not a whole number of {wanted}")
            }
            _ => buffer.to_string(),
        }
    }
}

#[inline(always)]
fn bind<'a>(device: &Device, kind: &ParamKind, arg: Resident<'a>) -> Result<RawArg<'a>, Mismatch> {
    use {
        AddressSpace::Local,
        ParamKind::{Pointer, Value},
    };
    match (kind, arg) {
        (Pointer { element, space, .. }, Resident::Buffer(buffer)) if *space != Local => {
            check_buffer(device, element, buffer).map(|()| RawArg::Buffer(buffer.raw()))
        }
        (
            Value(Element::Numbers { scalar, width: 1 }),
            Resident::Immediate(Immediate::Number(number)),
        ) => {
            let bytes = [scalar.encode(*number).ok_or(Mismatch::Range)?, [0; 8]];
            Ok(RawArg::Value(SmallVec::from_buf_and_len(bytemuck::cast(bytes), scalar.size())))
        }
        (Value(element), Resident::Immediate(Immediate::Value(value)))
            if value.bytes().len() == element.size() && is_layout_of(element, value.element()) =>
        {
            Ok(RawArg::Value(value.bytes().into()))
        }
        (
            Pointer { element, space: Local, .. },
            Resident::Immediate(Immediate::Local(len @ 1..)),
        ) => Ok(RawArg::Local(len.saturating_mul(element.size()))),
        (ParamKind::Image { .. }, Resident::Image(image)) if image.device() != device => {
            Err(Mismatch::Device)
        }
        (&ParamKind::Image { dimensions, .. }, Resident::Image(image))
            if image.size().dimensions() == usize::from(dimensions) =>
        {
            Ok(RawArg::Buffer(image.pixels.raw()))
        }
        _ => Err(Mismatch::Type),
    }
}

#[inline(always)]
fn check_buffer(device: &Device, wanted: &Element, buffer: &AnyBuffer) -> Result<(), Mismatch> {
    let region = buffer.raw();
    if buffer.device() != device {
        return Err(Mismatch::Device);
    }
    if wanted != buffer.element() {
        if !is_layout_of(wanted, buffer.element()) {
            return Err(Mismatch::Type);
        }
        if !divides(wanted.size(), region.len) {
            return Err(Mismatch::Length);
        }
    }
    Ok(())
}

/// Whether memory that holds `given` can be read as `wanted`.
fn is_layout_of(wanted: &Element, given: &Element) -> bool {
    match (wanted, given) {
        (Element::Void, _) => true,
        (
            Element::Numbers { scalar, width },
            Element::Numbers { scalar: theirs, width: their_width },
        ) => {
            scalar == theirs && (*width == 1 || *their_width == 1 || wanted.size() == given.size())
        }
        // Vector types from other crates are structs, of which only the size can be seen.
        (
            Element::Numbers { width: 2.., .. } | Element::Struct { .. },
            Element::Struct { size, .. },
        ) => *size == wanted.size(),
        _ => false,
    }
}

fn unsigned(kind: &ParamKind) -> Option<ParamKind> {
    let mut kind = kind.clone();
    let (ParamKind::Value(Element::Numbers { scalar, .. })
    | ParamKind::Pointer { element: Element::Numbers { scalar, .. }, .. }) = &mut kind
    else {
        return None;
    };
    let integers = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64];
    *scalar =
        integers.into_iter().find(|other| scalar.is_integer() && other.size() == scalar.size())?;
    Some(kind)
}
