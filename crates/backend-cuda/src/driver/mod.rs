//! One open GPU.

mod checks;
mod chunk;
mod context;
mod devices;
pub mod interop;
mod kernel;
mod library;
mod objects;
mod program;
mod queue;

use std::sync::Arc;
use std::time::Duration;

use atomlane_clc::Unit;
use atomlane_core::backend::{
    Bulk, Compiled, ComputeBackend, Handle, Notes, Prepared, RawArg, RawKernel, Region,
};
use atomlane_core::{DeviceInfo, Grid, Language, Result, Signature, Source};

use self::chunk::Chunk;
use self::context::{Context, call};
pub use self::devices::Cuda;
use self::kernel::Kernel;
use self::objects::{Event, Memory};
use self::program::Program;
use self::queue::{Mark, Queue, STAGED_BYTES};
use crate::Compiler;

struct CudaBackend {
    info: DeviceInfo,
    compiler: Result<Compiler>,
    notes: Notes,
    bulk: Bulk<Chunk>,
    context: Arc<Context>,
}

/// The events on either side of a timed launch.
struct Timing {
    start: Event,
    end: Event,
}

#[inline]
fn queue_in(handle: &Handle) -> &Arc<Queue> {
    handle.get()
}

// SAFETY: the driver is never given the caller's memory. A write has read it by the time that it
// returns, and a read has filled it or been given up by the time that a wait does.
unsafe impl ComputeBackend for CudaBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn notes(&self) -> Option<&Notes> {
        Some(&self.notes)
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        Memory::new(&self.context, &self.info, bytes).map(Handle::new)
    }

    fn create_queue(&self) -> Result<Handle> {
        Queue::new(&self.context).map(Handle::new)
    }

    unsafe fn write(&self, queue: &Handle, to: Region, data: *const u8) -> Result<()> {
        let (queue, address) = (queue_in(queue), Memory::address(&to));
        let stream = &queue.stream;
        // SAFETY: core gives places of the region's length.
        unsafe {
            match to.len {
                len @ ..=STAGED_BYTES => queue.write(data, address, len),
                len => self.bulk.write(
                    data,
                    len,
                    || Chunk::new(stream),
                    |chunk, offset, len| {
                        chunk.transfer(stream, |pinned| {
                            stream.upload(pinned, address + offset as u64, len)
                        })
                    },
                ),
            }
        }
    }

    unsafe fn read(&self, queue: &Handle, from: Region, data: *mut u8) -> Result<()> {
        let (queue, address) = (queue_in(queue), Memory::address(&from));
        let stream = &queue.stream;
        // SAFETY: core gives places of the region's length, and keeps `data` until it has waited.
        unsafe {
            match from.len {
                len @ ..=STAGED_BYTES => queue.read(address, data, len),
                len => self.bulk.read(
                    data,
                    len,
                    || Chunk::new(stream),
                    |chunk, offset, len| {
                        chunk.transfer(stream, |pinned| {
                            stream.download(address + offset as u64, pinned, len)
                        })
                    },
                ),
            }
        }
    }

    unsafe fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()> {
        let (stream, len) = (queue_in(queue).stream.raw, from.len);
        let (from, to) = (Memory::address(&from), Memory::address(&to));
        // SAFETY: core gives regions of one length that are apart.
        self.context.run(|| unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, len, stream)) })
    }

    unsafe fn fill(&self, queue: &Handle, to: Region, pattern: &[u8]) -> Result<()> {
        let (stream, address) = (queue_in(queue).stream.raw, Memory::address(&to));
        // SAFETY: core gives a region that is aligned to the pattern at both ends.
        self.context.run(|| unsafe {
            match pattern.try_into().map(u32::from_ne_bytes) {
                Ok(word) => call!(cuMemsetD32Async(address, word, to.len / 4, stream)),
                Err(_) => call!(cuMemsetD8Async(address, pattern[0], to.len, stream)),
            }
        })
    }

    fn prepare(&self, source: &Source) -> Result<Prepared> {
        if !self.info.takes(source.language) {
            return Err(self.info.refusal(source.language));
        } else if source.language == Language::Ptx {
            let parts: Vec<_> = source.parts.iter().map(|part| part.text()).collect();
            let identity = format!("{:?}\0{}", source.defines, parts.join("\0"));
            return Ok(Prepared { identity: identity.into(), state: Handle::new(()) });
        }
        let compiler = self.compiler.clone()?;
        let unit = compiler.preprocess(source, &self.notes)?;
        let identity = format!("{} {:?}\n{}", source.language, compiler.version(), unit.identity());
        Ok(Prepared { identity: identity.into(), state: Handle::new(unit) })
    }

    fn compile(&self, source: &Source, prepared: &Prepared) -> Result<Compiled> {
        let cubin = match source.language {
            Language::Ptx => program::assemble(&self.context, source)?,
            _ => self.compiler.clone()?.compile_unit(source, prepared.state.get::<Unit>())?,
        };
        let program = Handle::new(Program::new(&self.context, source, prepared, &cubin)?);
        Ok(Compiled { program, signatures: cubin.signatures, log: cubin.log, memory_safe: false })
    }

    fn binary(&self, program: &Handle) -> Result<Option<Vec<u8>>> {
        Ok(Some(program.get::<Program>().to_binary()))
    }

    unsafe fn restore(
        &self,
        source: &Source,
        prepared: &Prepared,
        binary: &[u8],
    ) -> Result<Handle> {
        // SAFETY: core gives back what `binary` gave for this source.
        unsafe { Program::from_binary(&self.context, source, prepared, binary) }.map(Handle::new)
    }

    fn kernel(&self, program: &Handle, signature: &Signature) -> Result<RawKernel> {
        Kernel::find(&self.context, &self.info, program.get(), signature)
    }

    unsafe fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        grid: &Grid,
        args: &[RawArg],
        timed: bool,
    ) -> Result<Option<Handle>> {
        let stream = &queue_in(queue).stream;
        // SAFETY: core keeps the program, has checked the arguments, and its caller vouches for them.
        let launch = || unsafe { kernel.get::<Kernel>().launch(stream, grid, args) };
        if !timed {
            return launch().map(|()| None);
        }
        let (start, end) = (Event::new(&self.context, true)?, Event::new(&self.context, true)?);
        start.record(stream)?;
        launch()?;
        end.record(stream)?;
        Ok(Some(Handle::new(Timing { start, end })))
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        queue_in(queue).mark().map(Handle::new)
    }

    fn follow(&self, queue: &Handle, event: &Handle) -> Result<()> {
        queue_in(queue).stream.follow(&event.get::<Mark>().event)
    }

    fn wait(&self, event: &Handle) -> Result<()> {
        event.get::<Mark>().wait()
    }

    fn finish(&self, queue: &Handle) -> Result<()> {
        queue_in(queue).finish()
    }

    fn elapsed(&self, event: &Handle) -> Result<Duration> {
        let Timing { start, end } = event.get();
        end.since(start)
    }
}
