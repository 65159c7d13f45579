//! A library through which `main.py` runs an OpenCL C kernel on a PyTorch tensor, with no copy.

use std::sync::OnceLock;

use atomlane::cuda::cust::sys::{CUdeviceptr, CUstream};
use atomlane::cuda::{adopt_pointer, follow_stream};
use atomlane::{Element, Kernel, Result, Source};

const KERNEL: &str =
    "kernel void square(global float *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }";

fn kernel() -> Result<&'static Kernel> {
    static BUILT: OnceLock<Result<Kernel>> = OnceLock::new();
    let build =
        || atomlane::open("cuda://")?.build(&Source::text("square.cl", KERNEL))?.kernel("square");
    BUILT.get_or_init(build).as_ref().map_err(Clone::clone)
}

/// Squares `len` floats, after the work that is now on `stream`. Gives whether that succeeded.
///
/// # Safety
///
/// The floats and the stream are on the first GPU, and stay alive during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn square(floats: CUdeviceptr, len: usize, stream: CUstream) -> bool {
    let run = |kernel: &Kernel| {
        let device = kernel.device();
        // SAFETY: as the caller promises, and there is one work-item for each float.
        unsafe {
            let buffer = adopt_pointer(device, floats, Element::of::<f32>(), len, ())?;
            follow_stream(&device.queue(), stream)?;
            kernel.launch(len, (&buffer,))?;
        }
        device.finish()
    };
    kernel().and_then(run).inspect_err(|error| eprintln!("{error}")).is_ok()
}
