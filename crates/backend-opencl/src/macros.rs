//! Asking the driver which macros its compiler defines.
//!
//! OpenCL has no call for that. A small program is built with the user's options, and if the
//! compiler defines any of the names, a kernel in it copies out what they expand to.

use atomlane_clc::{Answers, Questions};
use atomlane_core::backend::{ComputeBackend, Handle, RawArg, Region};
use atomlane_core::{Grid, Param, ParamKind, Result, Signature, Source};
use opencl3::program::{self as calls, CL_PROGRAM_NUM_KERNELS};

use crate::OpenClBackend;
use crate::object::During;
use crate::program::ClProgram;
use crate::queue::ClQueue;

/// The constant memory that every device has.
const MOST_BYTES: usize = 64 << 10;

pub fn ask(backend: &OpenClBackend, source: &Source, questions: &Questions) -> Result<Answers> {
    let (preamble, any, literal) =
        (Questions::PREAMBLE, questions.any_defined(), questions.literal());
    // A work-item copies one byte, since a software driver may cut a long loop short.
    let text = format!(
        "{preamble}__kernel void atomlane_nothing(__global char *atomlane_out) {{ *atomlane_out = 0; }}
        #if {any}
        __constant char atomlane_text[] =\n{literal};
        __kernel void atomlane_answer(__global char *atomlane_out) {{
            size_t atomlane_at = get_global_id(0);
            atomlane_out[atomlane_at] = atomlane_at < sizeof atomlane_text ? atomlane_text[atomlane_at] : 0;
        }}
        #endif\n"
    );
    let (program, _) = ClProgram::from_text(backend, source, None, &text)?;
    let kernels = calls::get_program_info(program.raw(), CL_PROGRAM_NUM_KERNELS);
    if usize::from(kernels.during("clGetProgramInfo")?) == 1 {
        return Ok(questions.all_undefined());
    }

    let out = Param { name: "out".to_owned(), kind: ParamKind::Opaque("char*".to_owned()) };
    let signature =
        Signature { name: "atomlane_answer".to_owned(), params: vec![out], group_size: None };
    let program = Handle::new(program);
    let (kernel, buffer) = (backend.kernel(&program, &signature)?, backend.allocate(MOST_BYTES)?);
    let queue = Handle::new(ClQueue::new(backend, 0)?);
    let (region, mut bytes) =
        (Region { buffer: &buffer, offset: 0, len: MOST_BYTES }, vec![0; MOST_BYTES]);
    // SAFETY: each work-item writes its own byte, and `bytes` is kept until the queue has finished.
    let begun = unsafe {
        let grid = Grid::new(MOST_BYTES).group(1);
        (backend.launch(&queue, &kernel.handle, &grid, &[RawArg::Buffer(region)], false))
            .and_then(|_| backend.read(&queue, region, bytes.as_mut_ptr()))
    };
    begun.and(backend.finish(&queue))?;
    questions.read(&bytes)
}
