//! Kernels, and their launches.

use std::ffi::{CString, c_void};
use std::ptr::{from_ref, null};
use std::sync::Arc;

use atomlane_core::backend::{Handle, RawArg, RawKernel, Region};
use atomlane_core::{Error, Grid, Result, Signature};
use opencl3::kernel::{
    self as calls, CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_NUM_ARGS, CL_KERNEL_WORK_GROUP_SIZE,
    release_kernel,
};
use opencl3::memory::{CL_BUFFER_CREATE_TYPE_REGION, create_sub_buffer, release_mem_object};
use opencl3::types::{cl_event, cl_mem};
use parking_lot::Mutex;

use crate::buffer::{ClBuffer, memory};
use crate::object::{During, Object};
use crate::program::ClProgram;
use crate::queue::ClQueue;
use crate::rival_grids::{Launches, launches_of};
use crate::{OpenClBackend, canary};

pub struct ClKernel {
    /// Arguments are state of the object, so setting them and enqueueing is one locked step.
    object: Mutex<Object>,
    launches: Option<Arc<Mutex<Launches>>>,
    /// The kernel's name, if the object is its wrapper with a [`canary`].
    pub watched: Option<String>,
}

pub fn find_kernel(
    backend: &OpenClBackend,
    program: &ClProgram,
    signature: &Signature,
) -> Result<RawKernel> {
    let unlaunchable = |reason| Error::Launch { kernel: signature.name.clone(), reason };
    let wrapper = canary::wrapper_name(&signature.name);
    let is_watched = backend.found.cuts_loops && program.has_kernel(&wrapper)?;
    let name = if is_watched { &wrapper } else { &signature.name };
    let name = CString::new(&**name).map_err(|cause| unlaunchable(cause.to_string()))?;
    let raw = calls::create_kernel(program.raw(), &name).during("clCreateKernel")?;
    // SAFETY: the new kernel's one reference is ours.
    let kernel = unsafe { Object::own(raw, release_kernel) };

    let counted =
        u32::from(calls::get_kernel_info(raw, CL_KERNEL_NUM_ARGS).during("clGetKernelInfo")?);
    if counted as usize != signature.params.len() + usize::from(is_watched) {
        return Err(unlaunchable(format!(
            "it was read as {signature}, but the driver counts {counted} parameters"
        )));
    }
    let limit = |which| {
        calls::get_kernel_work_group_info(raw, backend.raw_device(), which)
            .during("clGetKernelWorkGroupInfo")
    };
    // NVIDIA says 256 of every kernel, yet runs larger groups, and itself refuses those that it cannot.
    let max_group_size = if backend.found.is_nvidia {
        backend.found.info.max_group_size
    } else {
        limit(CL_KERNEL_WORK_GROUP_SIZE)?.into()
    };
    let launches = launches_of(&backend.found.info.platform, &signature.name);
    let watched = is_watched.then(|| signature.name.clone());
    Ok(RawKernel {
        handle: Handle::new(ClKernel { object: Mutex::new(kernel), launches, watched }),
        max_group_size,
        local_bytes: limit(CL_KERNEL_LOCAL_MEM_SIZE)?.into(),
    })
}

impl ClKernel {
    /// # Safety
    ///
    /// As for `ComputeBackend::launch`. `event` is null, or where the launch's event goes.
    pub unsafe fn enqueue(
        &self,
        backend: &OpenClBackend,
        queue: &ClQueue,
        grid: &Grid,
        args: &[RawArg],
        event: *mut cl_event,
    ) -> Result<()> {
        let api = backend.api;
        let mut slices = Vec::new();
        let mut launches = self.launches.as_ref().map(|launches| launches.lock());
        launches.iter_mut().try_for_each(|launches| launches.admit(queue, grid))?;
        let kernel = self.object.lock();
        for (index, arg) in (0..).zip(args) {
            let set = |size, value: *const c_void| {
                api.clSetKernelArg(kernel.raw(), index, size, value).during("clSetKernelArg")
            };
            match arg {
                RawArg::Value(bytes) => set(bytes.len(), bytes.as_ptr().cast()),
                RawArg::Local(bytes) => set(*bytes, null()),
                RawArg::Buffer(region) => set(
                    size_of::<cl_mem>(),
                    from_ref(&starting_at(*region, args, &mut slices)?).cast(),
                ),
            }?;
        }
        let (global, local) = (grid.global(), grid.local());
        let local = local.as_ref().map_or(null(), |sizes| sizes.as_ptr());
        let (dimensions, offset) = (grid.dimensions() as u32, grid.global_offset());
        let launched = api.clEnqueueNDRangeKernel(
            queue.raw(),
            kernel.raw(),
            dimensions,
            if offset == [0; 3] { null() } else { offset.as_ptr() },
            global.as_ptr(),
            local,
            0,
            null(),
            event,
        );
        if backend.found.is_pocl {
            slices.into_iter().for_each(|slice| slice.parent.keep(slice.object));
        }
        launched.during("clEnqueueNDRangeKernel")
    }
}

/// A sub-buffer, under its parent and the byte at which it starts.
struct Slice<'a> {
    parent: &'a ClBuffer,
    offset: usize,
    object: Object,
}

/// A buffer that starts where `region` does. One made for this goes into `slices`.
///
/// OpenCL leaves it undefined to write a sub-buffer beside its parent, or beside another that it
/// overlaps. So if one argument needs a sub-buffer, all from that buffer get one, a start for each.
fn starting_at<'a>(
    region: Region<'a>,
    args: &[RawArg],
    slices: &mut Vec<Slice<'a>>,
) -> Result<cl_mem> {
    let siblings = args.iter().filter_map(|arg| match arg {
        RawArg::Buffer(other) if std::ptr::eq(other.buffer, region.buffer) => Some(other),
        _ => None,
    });
    if region.len == 0 || siblings.clone().all(|other| other.offset == 0) {
        return Ok(memory(region));
    }
    let (parent, offset) = (region.buffer.get::<ClBuffer>(), region.offset);
    let is_same = |made: &&Slice| std::ptr::eq(made.parent, parent) && made.offset == offset;
    if let Some(made) = slices.iter().find(is_same) {
        return Ok(made.object.raw());
    }
    let alike = siblings.filter(|other| other.offset == region.offset);
    let origin_and_size = [region.offset, alike.fold(0, |len, other| len.max(other.len))];
    // SAFETY: the array is laid out as a `cl_buffer_region`, and the new buffer's reference is ours.
    let object = unsafe {
        let slice = create_sub_buffer(
            memory(region),
            0,
            CL_BUFFER_CREATE_TYPE_REGION,
            origin_and_size.as_ptr().cast(),
        );
        Object::own(slice.during("clCreateSubBuffer")?, release_mem_object)
    };
    Ok(slices.push_mut(Slice { parent, offset, object }).object.raw())
}
