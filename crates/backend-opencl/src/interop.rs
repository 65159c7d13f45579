//! Raw handles, in and out, for working beside other OpenCL libraries such as CLBlast.

use atomlane_core::{AnyBuffer, Device, Error, Program, Queue, Registry, Result};
use opencl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES,
    get_command_queue_info, retain_command_queue,
};
use opencl3::context::context::retain_context;
use opencl3::types::{cl_command_queue, cl_context, cl_device_id, cl_mem, cl_program};

use crate::buffer::ClBuffer;
use crate::devices::{describe, found};
use crate::object::During;
use crate::program::ClProgram;
use crate::queue::ClQueue;
use crate::{OpenCl, OpenClBackend};

impl OpenCl {
    /// Opens a device in an existing context, which is retained.
    ///
    /// # Safety
    ///
    /// `context` must be a live context that has `device`.
    pub unsafe fn adopt_context(
        registry: &Registry,
        context: cl_context,
        device: cl_device_id,
    ) -> Result<Device> {
        // SAFETY: the caller's promise.
        registry.adopt(Box::new(unsafe { retained(context, device) }?))
    }

    /// Opens the device of an existing in-order queue, which is retained as its default queue.
    ///
    /// # Safety
    ///
    /// `queue` must be a live command queue.
    pub unsafe fn adopt_queue(registry: &Registry, queue: cl_command_queue) -> Result<Device> {
        let ask = |what| get_command_queue_info(queue, what).during("clGetCommandQueueInfo");
        if u64::from(ask(CL_QUEUE_PROPERTIES)?) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(Error::Unsupported("an out-of-order queue cannot be adopted".to_owned()));
        }
        let (context, device) =
            (isize::from(ask(CL_QUEUE_CONTEXT)?), isize::from(ask(CL_QUEUE_DEVICE)?));
        // SAFETY: a live queue keeps its context alive, and the reference that we own is retained here.
        unsafe {
            let backend = retained(context as cl_context, device as cl_device_id)?;
            retain_command_queue(queue).during("clRetainCommandQueue")?;
            *backend.adopted_queue.lock() = Some(ClQueue::own(queue));
            registry.adopt(Box::new(backend))
        }
    }
}

unsafe fn retained(context: cl_context, device: cl_device_id) -> Result<OpenClBackend> {
    // A sub-device is not in the list, so it is described afresh, under its parent's numbers.
    let device = opencl3::device::Device::new(device);
    let platform = device.platform().during("clGetDeviceInfo")?;
    let siblings = || {
        Ok::<_, Error>(
            found()?
                .iter()
                .filter(|known| known.device.platform().is_ok_and(|theirs| theirs == platform)),
        )
    };
    let nearest = siblings()?.find(|known| known.device.id() == device.id()).or(siblings()?.next());
    let nearest = &nearest
        .ok_or_else(|| Error::Invalid("the device is on no installed OpenCL platform".to_owned()))?
        .info;
    let described =
        describe(device, nearest.platform.clone(), nearest.index).during("clGetDeviceInfo")?;
    // SAFETY: the caller vouches for the context, and the reference that we own is retained here.
    unsafe {
        retain_context(context).during("clRetainContext")?;
        OpenClBackend::own(described, context)
    }
}

/// The command queue behind `queue`, valid while it lives. Call [`Queue::lend`] for each buffer
/// before enqueueing work on it.
pub fn raw_queue(queue: &Queue) -> Result<cl_command_queue> {
    check_opencl(queue.device()).map(|()| queue.raw().get::<ClQueue>().raw())
}

/// The memory object behind `buffer`, valid while it lives, and the byte at which `buffer` starts.
pub fn raw_buffer(buffer: &AnyBuffer) -> Result<(cl_mem, usize)> {
    check_opencl(buffer.device())?;
    Ok((buffer.raw().buffer.get::<ClBuffer>().raw(), buffer.raw().offset))
}

/// The program object behind `program`, valid while it lives.
pub fn raw_program(program: &Program) -> Result<cl_program> {
    check_opencl(program.device()).map(|()| program.raw().get::<ClProgram>().raw())
}

fn check_opencl(device: &Device) -> Result<()> {
    match device.backend::<OpenClBackend>() {
        Some(_) => Ok(()),
        None => Err(Error::Invalid(format!("{device} is not an OpenCL device"))),
    }
}
