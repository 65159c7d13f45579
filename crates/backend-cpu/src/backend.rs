//! The processor as a device.

use std::time::Duration;

use atomlane_clc::{Target, Unit, preprocess};
use atomlane_core::backend::{
    Compiled, ComputeBackend, Driver, Handle, Host, Prepared, RawArg, RawKernel, Region,
};
use atomlane_core::{DeviceInfo, Grid, Language, Result, Signature, Source};

use crate::buffer::{self, Span};
use crate::kernel::compiler::Compiler;
use crate::kernel::{self, Code, Library, Timing};
use crate::processor;
use crate::queue::{Event, Queue};

/// The driver of the `cpu` scheme, whose one device is the host's processor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

impl Driver for Cpu {
    fn scheme(&self) -> &'static str {
        processor::SCHEME
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(vec![processor::describe()])
    }

    fn open(&self, device: &DeviceInfo) -> Result<Box<dyn ComputeBackend>> {
        Ok(Box::new(CpuBackend { info: device.clone() }))
    }
}

pub struct CpuBackend {
    info: DeviceInfo,
}

/// # Safety
///
/// When the queue comes to it, the contract of [`Span::copy_from`] holds.
unsafe fn transfer(queue: &Handle, from: Span, to: Span) -> Result<()> {
    queue.get::<Queue>().run_or_submit(move || {
        // SAFETY: as the caller promised.
        unsafe { to.copy_from(&from) };
        Ok(())
    })
}

// SAFETY: a buffer's memory never moves, and the pool does each step of a loop once and waits.
unsafe impl Host for CpuBackend {
    fn address(&self, region: Region) -> *mut u8 {
        Span::of(region).start
    }

    fn for_each(&self, steps: usize, body: &(dyn Fn(usize) + Sync)) {
        crate::parallel::for_each(steps, body);
    }
}

// SAFETY: a task touches only its spans, and waits return only once the tasks before them are done.
unsafe impl ComputeBackend for CpuBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn host(&self) -> Option<&dyn Host> {
        Some(self)
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        buffer::allocate(bytes)
    }

    fn create_queue(&self) -> Result<Handle> {
        Ok(Handle::new(Queue::default()))
    }

    unsafe fn write(&self, queue: &Handle, to: Region, data: *const u8) -> Result<()> {
        // SAFETY: core keeps `data` valid, and orders all other work on the region.
        unsafe { transfer(queue, Span::on_host(data, to.len), Span::of(to)) }
    }

    unsafe fn read(&self, queue: &Handle, from: Region, data: *mut u8) -> Result<()> {
        // SAFETY: core keeps `data` valid, and orders all other work on the region.
        unsafe { transfer(queue, Span::of(from), Span::on_host(data, from.len)) }
    }

    unsafe fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()> {
        // SAFETY: the regions are apart, and core orders all other work on them.
        unsafe { transfer(queue, Span::of(from), Span::of(to)) }
    }

    unsafe fn fill(&self, queue: &Handle, to: Region, pattern: &[u8]) -> Result<()> {
        let (mut to, byte, word) = (Span::of(to), pattern[0], pattern.try_into().ok());
        queue.get::<Queue>().run_or_submit(move || {
            // SAFETY: core orders all other work on the region.
            let bytes = unsafe { to.bytes_mut() };
            match word.map(u32::from_ne_bytes) {
                Some(word) => buffer::fill(bytemuck::cast_slice_mut(bytes), word),
                None => buffer::fill(bytes, byte),
            }
            Ok(())
        })
    }

    fn prepare(&self, source: &Source) -> Result<Prepared> {
        if source.language != Language::OpenClC {
            return Err(self.info.refusal(source.language));
        }
        let (compiler, unit) = (Compiler::find()?, preprocess(source, &Target::translated())?);
        let identity = (compiler.identity() + &unit.identity()).into_bytes();
        Ok(Prepared { identity, state: Handle::new((compiler, unit)) })
    }

    fn compile(&self, source: &Source, prepared: &Prepared) -> Result<Compiled> {
        let (compiler, unit) = prepared.state.get::<(Compiler, Unit)>();
        let (binary, log) = compiler.build(source, unit)?;
        // SAFETY: the compiler has just built it.
        let program = Handle::new(Code::Library(unsafe { Library::load(binary, unit) }?));
        Ok(Compiled {
            program,
            signatures: unit.signatures()?,
            log: unit.log(&log),
            memory_safe: false,
        })
    }

    fn binary(&self, program: &Handle) -> Result<Option<Vec<u8>>> {
        Ok(match program.get() {
            Code::Library(library) => Some(library.binary.clone()),
            Code::Closure(_) => None,
        })
    }

    unsafe fn restore(&self, _: &Source, prepared: &Prepared, binary: &[u8]) -> Result<Handle> {
        let (_, unit) = prepared.state.get::<(Compiler, Unit)>();
        // SAFETY: core gives back only what `binary` gave for this identity, which covers the processor.
        Ok(Handle::new(Code::Library(unsafe { Library::load(binary.to_vec(), unit) }?)))
    }

    fn kernel(&self, program: &Handle, signature: &Signature) -> Result<RawKernel> {
        program.get::<Code>().kernel(signature)
    }

    unsafe fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        grid: &Grid,
        args: &[RawArg],
        timed: bool,
    ) -> Result<Option<Handle>> {
        let timing = timed.then(Timing::default);
        // SAFETY: core has checked the arguments and orders all other work on them.
        unsafe { kernel::launch(queue.get(), kernel, *grid, args, timing.clone()) }?;
        Ok(timing.map(Handle::new))
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        Ok(Handle::new(queue.get::<Queue>().mark()))
    }

    fn follow(&self, queue: &Handle, event: &Handle) -> Result<()> {
        queue.get::<Queue>().follow(event.get())
    }

    fn wait(&self, event: &Handle) -> Result<()> {
        event.get::<Event>().wait()
    }

    fn finish(&self, queue: &Handle) -> Result<()> {
        queue.get::<Queue>().finish()
    }

    fn elapsed(&self, event: &Handle) -> Result<Duration> {
        Ok(*event.get::<Timing>().wait())
    }
}
