//! Images, and the samplers that kernels read them through.

use std::fmt;

use bytemuck::Pod;

use crate::backend::{Handle, Images};
use crate::compute::host_vector::zeroed_vec;
use crate::{AnyBuffer, Device, Element, Error, Grid, HostVector, Result, Scalar};

/// What each pixel of an [`Image`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    scalar: Scalar,
    channels: u8,
    is_normalized: bool,
}

impl ImageFormat {
    /// The format of pixels such as `f32`, `[f32; 2]` or `[u8; 4]`.
    ///
    /// Kernels read floats with `read_imagef`, and integers with `read_imagei` or `read_imageui`.
    pub fn of<T: Pod>() -> Result<Self> {
        Self::new(&Element::of::<T>())
    }

    /// The format of pixels of 1, 2 or 4 numbers, each of at most 32 bits.
    pub fn new(pixel: &Element) -> Result<Self> {
        match *pixel {
            Element::Numbers { scalar, width: channels @ (1 | 2 | 4) } if scalar.size() <= 4 => {
                Ok(Self { scalar, channels, is_normalized: false })
            }
            _ => Err(Error::Invalid(format!(
                "a pixel is 1, 2 or 4 numbers of at most 32 bits, and not {pixel}"
            ))),
        }
    }

    /// The same integers of 8 or 16 bits, which `read_imagef` gives from 0 to 1, or from -1 if signed.
    pub fn normalized(self) -> Result<Self> {
        if self.scalar.is_integer() && self.scalar.size() <= 2 {
            return Ok(Self { is_normalized: true, ..self });
        }
        Err(Error::Invalid(format!(
            "only integers of 8 or 16 bits can be normalized, and not {self}"
        )))
    }

    /// The type of each channel.
    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The number of channels.
    pub fn channels(self) -> u8 {
        self.channels
    }

    /// Whether kernels see its integers as fractions.
    pub fn is_normalized(self) -> bool {
        self.is_normalized
    }

    fn pixel(self) -> Element {
        Element::Numbers { scalar: self.scalar, width: self.channels }
    }
}

/// How a kernel's `sampler_t` parameter reads an image.
///
/// The default takes the nearest pixel, counts in pixels, and repeats the edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1.
    pub normalized: bool,
    /// What lies outside the image.
    pub addressing: Addressing,
    /// Whether neighbouring pixels are blended.
    pub linear: bool,
}

/// What a [`Sampler`] reads outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Addressing {
    /// The kernel promises to stay inside.
    None,
    /// The nearest pixel of the edge.
    #[default]
    ClampToEdge,
    /// Zeros.
    Clamp,
    /// The image again. It needs normalized coordinates.
    Repeat,
    /// The image in a mirror. It needs normalized coordinates.
    MirroredRepeat,
}

/// Pixels in one to three dimensions, for a kernel's `image1d_t`, `image2d_t` or `image3d_t`.
///
/// On the host they lie with x changing fastest. A clone shares the pixels, and all work on them
/// takes effect in the order of the calls, as for a [`Buffer`](crate::Buffer).
#[derive(Clone)]
pub struct Image {
    /// Orders the work on it. The handle is an image's, so nothing may copy or fill through this.
    pub(crate) pixels: AnyBuffer,
    format: ImageFormat,
    size: Grid,
}

impl Image {
    /// An image of `size`, such as `[width, height]`, that holds a copy of `pixels`.
    pub fn upload<T: Pod>(device: &Device, size: impl Into<Grid>, pixels: &[T]) -> Result<Self> {
        let image = Self::allocate(device, size.into(), ImageFormat::of::<T>()?)?;
        image.write(pixels).map(|()| image)
    }

    /// An image of zeros.
    pub fn zeros(device: &Device, size: impl Into<Grid>, format: ImageFormat) -> Result<Self> {
        let image = Self::allocate(device, size.into(), format)?;
        image.write_bytes(&zeroed_vec(image.pixels.raw().len)?).map(|()| image)
    }

    /// An image that holds a copy of `numbers`, which are its pixels or their channels.
    pub fn from_vector(
        device: &Device,
        size: impl Into<Grid>,
        format: ImageFormat,
        numbers: &HostVector,
    ) -> Result<Self> {
        let image = Self::allocate(device, size.into(), format)?;
        image.check_host(numbers.element(), numbers.len())?;
        image.write_bytes(numbers.bytes()).map(|()| image)
    }

    fn allocate(device: &Device, size: Grid, format: ImageFormat) -> Result<Self> {
        let lengths = &size.global()[..size.dimensions()];
        if size.is_empty() {
            return Err(Error::Invalid(format!("an image cannot be empty, as {lengths:?} is")));
        }
        let (backend, pixel) = (device.images()?, format.pixel());
        let count = lengths.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
        let (bytes, largest) = (count.saturating_mul(pixel.size()), device.info().max_allocation);
        if bytes as u64 > largest {
            let reason = format!("its largest image is {largest} bytes");
            return Err(device.info().out_of_memory(bytes as u64, reason));
        }
        let handle = backend.allocate_image(lengths, format)?;
        // SAFETY: the buffer reaches the backend only as an argument, where an image is wanted.
        let pixels = unsafe { AnyBuffer::from_raw(device, handle, 0, pixel, count) }?;
        Ok(Self { pixels, format, size })
    }

    /// Its size, which is also a grid with a work-item for each pixel.
    pub fn size(&self) -> Grid {
        self.size
    }

    /// What each pixel holds.
    pub fn format(&self) -> ImageFormat {
        self.format
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        self.pixels.device()
    }

    /// Copies in all of its pixels, or their channels.
    pub fn write<T: Pod>(&self, pixels: &[T]) -> Result<()> {
        self.check_host(&Element::of::<T>(), pixels.len())?;
        self.write_bytes(bytemuck::cast_slice(pixels))
    }

    /// Waits for the work that writes it, and gives its pixels or their channels.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let len = self.pixels.raw().len / size_of::<T>().max(1);
        self.check_host(&Element::of::<T>(), len)?;
        let mut pixels = zeroed_vec(len)?;
        self.read_bytes(bytemuck::cast_slice_mut(&mut pixels)).map(|()| pixels)
    }

    /// As [`to_vec`](Self::to_vec), for a format that is known only at run time.
    pub fn download(&self) -> Result<HostVector> {
        let mut pixels = HostVector::zeros(self.format.pixel(), self.pixels.len())?;
        self.read_bytes(pixels.bytes_mut()).map(|()| pixels)
    }

    fn check_host(&self, element: &Element, len: usize) -> Result<()> {
        let is_alike = [self.format.pixel(), self.format.scalar.into()].contains(element);
        if is_alike && len * element.size() == self.pixels.raw().len {
            return Ok(());
        }
        Err(Error::Invalid(format!("cannot copy between {self} and {len} {element}")))
    }

    fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.device().0.profiler.count_upload(bytes.len());
        // SAFETY: there are bytes for the whole image, borrowed until the copy is done.
        self.transfer(true, |images, queue, image| unsafe {
            images.write_image(queue, image, self.size.global(), bytes.as_ptr())
        })
    }

    fn read_bytes(&self, bytes: &mut [u8]) -> Result<()> {
        self.device().0.profiler.count_download(bytes.len());
        // SAFETY: there is room for the whole image, borrowed until the copy is done.
        self.transfer(false, |images, queue, image| unsafe {
            images.read_image(queue, image, self.size.global(), bytes.as_mut_ptr())
        })
    }

    /// Enqueues a copy, and waits whatever the outcome.
    fn transfer(
        &self,
        writes: bool,
        copy: impl FnOnce(&dyn Images, &Handle, &Handle) -> Result<()>,
    ) -> Result<()> {
        let (images, queue) = (self.device().images()?, self.device().queue());
        queue.catch_up();
        let begun = queue.enqueue(&mut [self.pixels.access(writes)], |_, queue| {
            copy(images, queue, self.pixels.raw().buffer)
        });
        begun.and(queue.finish())
    }
}

impl Device {
    pub(crate) fn images(&self) -> Result<&dyn Images> {
        let images = self.0.backend.images().filter(|_| self.info().images);
        images.ok_or_else(|| self.lacks("images", |other| other.images))
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_normalized { "normalized " } else { "" }, self.pixel())
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = self.size.global().map(|length| length.to_string());
        let dimensions = self.size.dimensions();
        write!(
            f,
            "a {dimensions}-dimensional image of {} {}",
            lengths[..dimensions].join("x"),
            self.format
        )
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} on {}", self.device())
    }
}
