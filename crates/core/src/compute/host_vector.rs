//! Host memory whose element type is known only at run time.

use bytemuck::Pod;

use crate::compute::any_buffer::check_sized;
use crate::{Element, Error, Number, Result, Scalar};

/// An owned array on the host that carries its element type.
#[derive(Clone, Debug, PartialEq)]
pub struct HostVector {
    element: Element,
    bytes: Vec<u8>,
}

impl HostVector {
    /// `len` zeros.
    pub fn zeros(element: Element, len: usize) -> Result<Self> {
        check_sized(&element)?;
        Ok(Self { bytes: zeroed_vec(len.saturating_mul(element.size()))?, element })
    }

    /// Converts numbers to `scalar`. One that does not [fit](Scalar::encode) is an error.
    pub fn from_numbers(
        scalar: Scalar,
        numbers: impl IntoIterator<Item: Into<Number>>,
    ) -> Result<Self> {
        let mut bytes = Vec::new();
        for number in numbers.into_iter().map(Into::into) {
            let encoded = scalar
                .encode(number)
                .ok_or_else(|| Error::Invalid(format!("{number} does not fit in {scalar}")))?;
            bytes.extend_from_slice(&encoded[..scalar.size()]);
        }
        Ok(Self { element: scalar.into(), bytes })
    }

    /// The type of its elements.
    pub fn element(&self) -> &Element {
        &self.element
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.bytes.len().checked_div(self.element.size()).unwrap_or(0)
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Its contents, in the host's byte order.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its contents, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Its numbers, unless its elements are structs.
    pub fn numbers(&self) -> Option<impl ExactSizeIterator<Item = Number>> {
        let scalar = self.element.scalar()?;
        Some(self.bytes.chunks_exact(scalar.size()).map(move |bytes| scalar.decode(bytes)))
    }

    /// Its elements, which must be `T`.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let wanted = Element::of::<T>();
        check_sized(&wanted)?;
        if wanted != self.element {
            return Err(Error::Invalid(format!("the vector holds {}, not {wanted}", self.element)));
        }
        Ok(bytemuck::pod_collect_to_vec(&self.bytes))
    }
}

impl<T: Pod> From<&[T]> for HostVector {
    fn from(data: &[T]) -> Self {
        Self { element: Element::of::<T>(), bytes: bytemuck::cast_slice(data).to_vec() }
    }
}

/// Like `vec![0; len]`, but a length that the host cannot hold is an error and not an abort.
pub(crate) fn zeroed_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory {
        device: "the host".to_owned(),
        bytes: (len as u64).saturating_mul(size_of::<T>() as u64),
        reason: "the system refused".to_owned(),
    })
}
