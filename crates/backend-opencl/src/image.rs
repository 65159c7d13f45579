//! Images and samplers.

use std::ptr::{null, null_mut};

use atomlane_core::backend::{Handle, Images};
use atomlane_core::{Addressing, Error, ImageFormat, Result, Sampler, Scalar};
use cl3::sampler::{create_sampler, release_sampler};
use opencl3::memory::*;
use opencl3::types::{CL_NON_BLOCKING, cl_image_desc, cl_image_format};
use smallvec::SmallVec;

use crate::OpenClBackend;
use crate::backend::raw;
use crate::buffer::ClBuffer;
use crate::object::{During, Object};

const ORIGIN: [usize; 3] = [0; 3];

fn cl_format(format: ImageFormat) -> cl_image_format {
    let [plain, normalized] = match format.scalar() {
        Scalar::I8 => [CL_SIGNED_INT8, CL_SNORM_INT8],
        Scalar::U8 => [CL_UNSIGNED_INT8, CL_UNORM_INT8],
        Scalar::I16 => [CL_SIGNED_INT16, CL_SNORM_INT16],
        Scalar::U16 => [CL_UNSIGNED_INT16, CL_UNORM_INT16],
        Scalar::I32 => [CL_SIGNED_INT32; 2],
        Scalar::U32 => [CL_UNSIGNED_INT32; 2],
        Scalar::F16 => [CL_HALF_FLOAT; 2],
        _ => [CL_FLOAT; 2],
    };
    cl_image_format {
        image_channel_order: [CL_R, CL_RG, CL_RGBA][usize::from(format.channels() / 2)],
        image_channel_data_type: if format.is_normalized() { normalized } else { plain },
    }
}

impl OpenClBackend {
    /// The driver's own refusal would name neither the format nor the limit.
    fn check_image(&self, kind: u32, lengths: &[usize], format: ImageFormat) -> Result<()> {
        let (device, info, wanted) = (self.found.device, &self.found.info, cl_format(format));
        let formats = get_supported_image_formats(self.raw_context(), CL_MEM_READ_WRITE, kind);
        let key =
            |format: &cl_image_format| (format.image_channel_order, format.image_channel_data_type);
        if !formats.during("clGetSupportedImageFormats")?.iter().any(|own| key(own) == key(&wanted))
        {
            return Err(Error::Unsupported(format!(
                "{info} has no images of {format}; every device has those of 4 channels"
            )));
        }
        let most = match kind {
            CL_MEM_OBJECT_IMAGE3D => [
                device.image3d_max_width(),
                device.image3d_max_height(),
                device.image3d_max_depth(),
            ],
            _ => [device.image2d_max_width(), device.image2d_max_height(), Ok(1)],
        };
        for ((&length, most), what) in lengths.iter().zip(most).zip(["width", "height", "depth"]) {
            let most = most.during("clGetDeviceInfo")?;
            if length > most {
                return Err(Error::limit(
                    format!("on {info}, an image's {what} of {length}"),
                    most,
                ));
            }
        }
        Ok(())
    }
}

// SAFETY: as for `ComputeBackend`. Samplers are released only with the backend.
unsafe impl Images for OpenClBackend {
    fn allocate_image(&self, lengths: &[usize], format: ImageFormat) -> Result<Handle> {
        let kinds = [CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D];
        let image_type = kinds[lengths.len() - 1];
        self.check_image(image_type, lengths, format)?;
        let length = |axis: usize| lengths.get(axis).copied().unwrap_or(1);
        let description = cl_image_desc {
            image_type,
            image_width: length(0),
            image_height: length(1),
            image_depth: length(2),
            image_array_size: 1,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        let (context, format) = (self.raw_context(), cl_format(format));
        // SAFETY: there is no host pointer, and the new image's one reference is ours.
        unsafe {
            let image = create_image(context, CL_MEM_READ_WRITE, &format, &description, null_mut());
            let image = Object::own(image.during("clCreateImage")?, release_mem_object);
            Ok(Handle::new(ClBuffer::new(image)))
        }
    }

    unsafe fn write_image(
        &self,
        queue: &Handle,
        image: &Handle,
        size: [usize; 3],
        data: *const u8,
    ) -> Result<()> {
        let (image, origin, size) = (image.get::<ClBuffer>().raw(), ORIGIN.as_ptr(), size.as_ptr());
        let data = data.cast_mut().cast();
        (self.api)
            .clEnqueueWriteImage(
                raw(queue),
                image,
                CL_NON_BLOCKING,
                origin,
                size,
                0,
                0,
                data,
                0,
                null(),
                null_mut(),
            )
            .during("clEnqueueWriteImage")
    }

    unsafe fn read_image(
        &self,
        queue: &Handle,
        image: &Handle,
        size: [usize; 3],
        data: *mut u8,
    ) -> Result<()> {
        let (image, origin, size) = (image.get::<ClBuffer>().raw(), ORIGIN.as_ptr(), size.as_ptr());
        (self.api)
            .clEnqueueReadImage(
                raw(queue),
                image,
                CL_NON_BLOCKING,
                origin,
                size,
                0,
                0,
                data.cast(),
                0,
                null(),
                null_mut(),
            )
            .during("clEnqueueReadImage")
    }

    fn sampler(&self, sampler: Sampler) -> Result<SmallVec<[u8; 16]>> {
        let bytes =
            |made: &Object| SmallVec::from_slice(&made.raw().expose_provenance().to_ne_bytes());
        let mut samplers = self.samplers.lock();
        if let Some((_, made)) = samplers.iter().find(|(known, _)| *known == sampler) {
            return Ok(bytes(made));
        }
        let addressing = match sampler.addressing {
            Addressing::None => CL_ADDRESS_NONE,
            Addressing::ClampToEdge => CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::Clamp => CL_ADDRESS_CLAMP,
            Addressing::Repeat => CL_ADDRESS_REPEAT,
            Addressing::MirroredRepeat => CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = if sampler.linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let made =
            create_sampler(self.raw_context(), sampler.normalized.into(), addressing, filter);
        // SAFETY: the new sampler's one reference is ours.
        let made = unsafe { Object::own(made.during("clCreateSampler")?, release_sampler) };
        Ok(bytes(&samplers.push_mut((sampler, made)).1))
    }
}
