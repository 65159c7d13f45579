//! The things that can be passed to a kernel.

use bytemuck::Pod;

use crate::compute::mirror::Mirrored;
use crate::{AnyBuffer, Buffer, Element, HostVector, Image, Number, Sampler};

/// One argument of a launch. These convert to it:
///
/// | Rust | Parameter | Notes |
/// | --- | --- | --- |
/// | `&Buffer<T>`, `&AnyBuffer` | pointer | |
/// | `&[T]`, `&Vec<T>`, `&[T; N]` | pointer | copied in |
/// | `&mut [T]`, `&mut Vec<T>`, `&mut [T; N]` | pointer | copied in and back; the launch waits |
/// | [`Arg::output`] | pointer | zeroed, and copied back; the launch waits |
/// | `&mut` [`Mirror<T>`](crate::Mirror) | pointer | copied in if the host's side is newer |
/// | any number | number | converted if it [fits](crate::Scalar::encode) |
/// | [`Immediate::value`] | vector or struct | |
/// | [`Immediate::local`] | `local` pointer | |
/// | `&`[`Image`] | image | |
/// | [`Sampler`] | `sampler_t` | |
pub struct Arg<'a>(pub(crate) ArgKind<'a>);

pub(crate) enum ArgKind<'a> {
    Buffer(&'a AnyBuffer),
    Image(&'a Image),
    Immediate(Immediate),
    Input(Element, &'a [u8]),
    InOut(Element, &'a mut [u8]),
    Output(Element, &'a mut [u8]),
    Mirror(&'a mut dyn Mirrored),
}

/// An argument that has no memory of its own on the device.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Immediate {
    /// A number, which is converted to the parameter's type.
    Number(Number),
    /// A vector or struct.
    Value(HostVector),
    /// Local memory for so many of the parameter's elements.
    Local(usize),
    /// A way to read images.
    Sampler(Sampler),
}

impl Immediate {
    /// A `#[repr(C)]` struct, or an array for a vector such as `float4`, passed by value.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::Value([value].as_slice().into())
    }

    /// Local memory for `len` of the elements that the parameter points at.
    pub fn local(len: usize) -> Self {
        Self::Local(len)
    }
}

impl<'a> Arg<'a> {
    /// A host slice that the kernel only writes, which is therefore not copied in.
    pub fn output<T: Pod>(data: &'a mut [T]) -> Self {
        Self(ArgKind::Output(Element::of::<T>(), bytemuck::cast_slice_mut(data)))
    }
}

impl<N: Into<Number>> From<N> for Immediate {
    fn from(number: N) -> Self {
        Self::Number(number.into())
    }
}

impl<I: Into<Immediate>> From<I> for Arg<'_> {
    fn from(immediate: I) -> Self {
        Self(ArgKind::Immediate(immediate.into()))
    }
}

impl<'a> From<&'a AnyBuffer> for Arg<'a> {
    fn from(buffer: &'a AnyBuffer) -> Self {
        Self(ArgKind::Buffer(buffer))
    }
}

impl From<Sampler> for Immediate {
    fn from(sampler: Sampler) -> Self {
        Self::Sampler(sampler)
    }
}

impl<'a> From<&'a Image> for Arg<'a> {
    fn from(image: &'a Image) -> Self {
        Self(ArgKind::Image(image))
    }
}

impl<'a, T> From<&'a Buffer<T>> for Arg<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(ArgKind::Buffer(buffer))
    }
}

macro_rules! host_arrays {
    ($($array:ty $(, const $len:ident)?;)*) => {$(
        impl<'a, T: Pod $(, const $len: usize)?> From<&'a $array> for Arg<'a> {
            fn from(data: &'a $array) -> Self {
                Self(ArgKind::Input(Element::of::<T>(), bytemuck::cast_slice(&data[..])))
            }
        }

        impl<'a, T: Pod $(, const $len: usize)?> From<&'a mut $array> for Arg<'a> {
            fn from(data: &'a mut $array) -> Self {
                Self(ArgKind::InOut(Element::of::<T>(), bytemuck::cast_slice_mut(&mut data[..])))
            }
        }
    )*};
}
host_arrays!([T]; Vec<T>; [T; N], const N;);

/// The arguments of a launch: a tuple of up to 16 things that convert to [`Arg`], or a `Vec<Arg>`.
pub trait Args<'a> {
    /// Lists them in order.
    fn into_list(self) -> impl AsMut<[Arg<'a>]>;
}

impl<'a> Args<'a> for Vec<Arg<'a>> {
    fn into_list(self) -> impl AsMut<[Arg<'a>]> {
        self
    }
}

macro_rules! tuples {
    (@one $($type:ident $value:ident)*) => {
        impl<'a, $($type: Into<Arg<'a>>),*> Args<'a> for ($($type,)*) {
            fn into_list(self) -> impl AsMut<[Arg<'a>]> {
                let ($($value,)*) = self;
                [$($value.into()),*]
            }
        }
    };
    () => { tuples!(@one); };
    ($type:ident $value:ident $($rest:ident)*) => {
        tuples!(@one $type $value $($rest)*);
        tuples!($($rest)*);
    };
}
tuples!(A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);
