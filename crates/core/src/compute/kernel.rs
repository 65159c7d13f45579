//! Launching a kernel.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Handle, RawArg, RawKernel};
use crate::compute::arg::ArgKind;
use crate::compute::bind::Resident;
use crate::compute::realign;
use crate::{
    AnyBuffer, Arg, Args, Device, Direction, Element, Grid, Immediate, Language, Queue, Result,
    Signature,
};

/// A kernel of a built [`Program`](crate::Program). Any number of threads may launch it at once.
#[derive(Clone)]
pub struct Kernel {
    code: Arc<KernelCode>,
    queue: Queue,
}

/// A kernel apart from its device, so that the device can hold it.
pub(crate) struct KernelCode {
    pub signature: Signature,
    pub raw: RawKernel,
    pub memory_safe: bool,
    /// `None` for a closure.
    pub language: Option<Language>,
    /// Some APIs need the program to outlive its kernels.
    pub _program: Arc<Handle>,
}

impl Kernel {
    pub(crate) fn new(queue: Queue, code: Arc<KernelCode>) -> Self {
        Self { code, queue }
    }

    pub(crate) fn code(&self) -> &Arc<KernelCode> {
        &self.code
    }

    /// Its name and parameters.
    pub fn signature(&self) -> &Signature {
        &self.code.signature
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        self.queue.device()
    }

    /// The most work-items that one of its groups can have on its device.
    pub fn max_group_size(&self) -> usize {
        self.code.raw.max_group_size
    }

    /// The local memory that it declares itself, in bytes.
    pub fn local_bytes(&self) -> u64 {
        self.code.raw.local_bytes
    }

    /// The same kernel, launching on another queue of its device.
    pub fn on(&self, queue: &Queue) -> Result<Self> {
        queue.device().check_owns(self.device(), "the kernel")?;
        Ok(Self::new(queue.clone(), self.code.clone()))
    }

    /// Launches a kernel that cannot stray out of bounds: one in WGSL, or a Rust closure.
    /// A C kernel is refused; it needs [`launch`](Self::launch).
    ///
    /// For a WGSL kernel the grid is rounded up to whole groups of its `@workgroup_size`, so the
    /// kernel must ignore the work-items past its count.
    pub fn run<'a>(&self, grid: impl Into<Grid>, args: impl Args<'a>) -> Result<()> {
        self.code.check_memory_safe()?;
        // SAFETY: the backend vouches for this program.
        unsafe { self.launch(grid, args) }
    }

    /// Checks the [arguments](Arg) against the signature and enqueues the kernel. It waits only if
    /// a host slice is copied.
    ///
    /// # Safety
    ///
    /// With this grid and these arguments, the kernel must stay inside its buffers, write none
    /// through a `const` pointer, and be free of data races and divergent barriers. It must
    /// write no argument that overlaps another, unless the two start at the same element.
    #[inline]
    pub unsafe fn launch<'a>(&self, grid: impl Into<Grid>, args: impl Args<'a>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_list(&mut grid.into(), args.into_list().as_mut()) }
    }

    unsafe fn launch_list(&self, grid: &mut Grid, args: &mut [Arg]) -> Result<()> {
        self.signature().check_count(args.len())?;
        self.queue.catch_up();
        let writes = |index: usize| self.signature().params[index].direction() == Direction::Output;

        let mut staged = Vec::new();
        for (index, arg) in args.iter_mut().enumerate() {
            if !matches!(arg.0, ArgKind::Buffer(_) | ArgKind::Image(_) | ArgKind::Immediate(_)) {
                staged.extend(self.stage(&mut arg.0, writes(index))?.map(|buffer| (index, buffer)));
            }
        }
        let mut stand_ins = staged.iter().map(|(_, buffer)| Resident::Buffer(buffer));
        let resident = args.iter().filter_map(|arg| match &arg.0 {
            ArgKind::Buffer(buffer) => Some(Resident::Buffer(buffer)),
            ArgKind::Image(image) => Some(Resident::Image(image)),
            ArgKind::Immediate(immediate) => Some(Resident::Immediate(immediate)),
            _ => stand_ins.next(),
        });
        // SAFETY: the caller's promise.
        unsafe { self.code.enqueue(&self.queue, grid, resident) }?;

        for (index, buffer) in staged.iter().filter(|(index, _)| writes(*index)) {
            if let ArgKind::InOut(_, data) | ArgKind::Output(_, data) = &mut args[*index].0 {
                buffer.read_bytes(data)?;
            }
        }
        Ok(())
    }

    /// The device buffer that stands in for an argument on the host.
    fn stage(&self, arg: &mut ArgKind, writes: bool) -> Result<Option<AnyBuffer>> {
        let like = |element: &Element, data: &[u8]| {
            AnyBuffer::allocate(&self.queue, element.clone(), data.len() / element.size().max(1))
        };
        let copy_of = |element, data| {
            like(element, data).and_then(|buffer| buffer.write_bytes(data).map(|()| buffer))
        };
        Ok(Some(match arg {
            ArgKind::Buffer(_) | ArgKind::Image(_) | ArgKind::Immediate(_) => return Ok(None),
            ArgKind::Mirror(mirror) => mirror.for_kernel(writes)?,
            ArgKind::Input(element, data) => copy_of(element, data)?,
            ArgKind::Output(element, data) if writes => {
                let buffer = like(element, data)?;
                buffer.fill_bytes(&[0])?;
                buffer
            }
            ArgKind::InOut(element, data) | ArgKind::Output(element, data) => {
                copy_of(element, data)?
            }
        }))
    }
}

impl KernelCode {
    /// Checks and enqueues a launch that has one argument for each parameter. The grid is completed
    /// in place, since a processor stalls on a copy of what it has only just written.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`].
    pub unsafe fn enqueue<'a>(
        self: &Arc<Self>,
        queue: &Queue,
        grid: &mut Grid,
        args: impl Iterator<Item = Resident<'a>>,
    ) -> Result<()> {
        let device = queue.device();
        let mut raw_args = SmallVec::<[_; 8]>::new();
        let mut accesses = SmallVec::<[_; 8]>::new();
        let (mut local_bytes, mut shortest_local) = (self.raw.local_bytes, None::<usize>);
        let mut is_askew = false;
        for (param, arg) in self.signature.params.iter().zip(args) {
            let raw = self.check_arg(device, param, arg)?;
            match (arg, &raw) {
                (Resident::Buffer(buffer), _) => {
                    accesses.push(buffer.access(param.direction() == Direction::Output));
                    is_askew |= !realign::is_aligned(device, param, buffer.raw());
                }
                (Resident::Image(image), _) => {
                    let access = image.pixels.access(param.direction() == Direction::Output);
                    self.check_unshared(param, access, &accesses)?;
                    accesses.push(access);
                }
                (Resident::Immediate(&Immediate::Local(len)), &RawArg::Local(bytes)) => {
                    local_bytes = local_bytes.saturating_add(bytes as u64);
                    shortest_local = Some(shortest_local.map_or(len, |other| other.min(len)));
                }
                _ => {}
            }
            raw_args.push(raw);
        }
        let clashes = |arg: &RawArg| matches!(*arg, RawArg::Buffer(slice) if realign::clashes(device, slice, &raw_args));
        is_askew |= raw_args.iter().any(clashes);
        let info = device.info();
        if let Some(len) = shortest_local {
            self.fit_groups(info, grid, len);
        }
        (self.check_local_memory(info, local_bytes).and_then(|()| self.check_grid(info, grid)))
            .map_err(|error| self.advise(device, grid, local_bytes, error))?;
        if grid.is_empty() {
            return Ok(());
        }
        let profiler = &device.0.profiler;
        // SAFETY: the arguments and the grid were checked above, and the caller vouches for the kernel.
        let launch = |args: &[RawArg]| unsafe {
            queue.backend().launch(queue.raw(), &self.raw.handle, grid, args, profiler.is_on())
        };
        let event = match is_askew {
            false => queue.enqueue(&mut accesses, |_, _| launch(&raw_args)),
            true => realign::launch(queue, &self.signature, &accesses, &raw_args, &launch),
        }?;
        if let Some(event) = event {
            profiler.record(queue.backend(), self.clone(), event);
        }
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.signature(), self.device())
    }
}
