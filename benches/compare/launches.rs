//! The cost of a launch, and the bandwidth of a streaming kernel.

use std::time::Duration;

use atomlane::{Buffer, Device, Grid, Job, Language, Program, Source, Stream};

use crate::harness::{Bench, Outcome, Work, pipelined};
use crate::peer::Peer;
#[cfg(feature = "cuda")]
use crate::raw_cuda::RawCuda;
use crate::raw_opencl::RawOpenCl;
#[cfg(feature = "wgpu")]
use crate::raw_wgpu::RawWgpu;

pub const ADD_CL: &str = "
kernel void add(global float *out, global const float *x, global const float *y, uint n) {
    uint i = get_global_id(0);
    if (i < n) out[i] = x[i] + y[i];
}";

pub const ADD_WGSL: &str = include_str!("../../examples/kernels/vectors.wgsl");

pub const GROUP: usize = 256;

/// Launches come in bursts of this many, each followed by a wait, so that no queue grows without end.
const BURST: u64 = 4000;

struct Add {
    program: Program,
    buffers: [Buffer<f32>; 3],
    n: usize,
}

impl Add {
    fn new(device: &Device, n: usize) -> Outcome<Self> {
        let source = if !device.info().takes(Language::Wgsl) {
            Source::text("add.cl", ADD_CL)
        } else {
            Source::text("add.wgsl", ADD_WGSL)
        };
        let filled =
            |value| device.allocate(n).and_then(|buffer| buffer.fill(value).map(|()| buffer));
        let program = device.build(&source)?;
        Ok(Self { program, buffers: [filled(0.0)?, filled(1.25)?, filled(2.5)?], n })
    }

    fn grid(&self) -> Grid {
        Grid::new(self.n).group(GROUP)
    }

    fn launches(&self) -> Outcome<impl FnMut(u64) -> Outcome<Duration>> {
        let (kernel, [out, x, y]) = (self.program.kernel("add")?, &self.buffers);
        Ok(move |burst| {
            // SAFETY: each work-item touches only its own index, and the buffers hold `n` numbers.
            let launch = || unsafe { kernel.launch(self.grid(), (out, x, y, self.n)) };
            pipelined(burst, launch, || kernel.device().finish())
        })
    }

    fn jobs(&self) -> Outcome<impl FnMut(u64) -> Outcome<Duration>> {
        let (stream, [out, x, y]) = (Stream::to(&self.program)?, &self.buffers);
        Ok(move |burst| {
            let job = || Job::new("add", self.grid()).arg(out).arg(x).arg(y).arg(self.n);
            let read_all = || stream.results().try_for_each(|result| result.map(drop));
            // SAFETY: as for a launch.
            pipelined(burst, || unsafe { stream.write(job()) }, read_all)
        })
    }

    /// Times bursts of `ours`, beside the device's own API if it has one.
    fn beside_raw<'a>(
        &self,
        work: Work<'a>,
        mut ours: impl FnMut(u64) -> Outcome<Duration>,
    ) -> Outcome<Work<'a>> {
        ours(1)?;
        assert_eq!(self.buffers[0].get(self.n - 1)?, 3.75);
        let (device, ours) = (self.program.device(), in_bursts(ours));
        #[cfg(feature = "cuda")]
        if let Some(raw) = RawCuda::beside(device, [0.0, 1.25, 2.5], self.n)? {
            let kernel = raw.module.get_function("add")?;
            // SAFETY: it is the module's kernel.
            let launch = || unsafe { raw.add(&kernel, GROUP as u32) };
            let theirs = |burst| pipelined(burst, launch, || raw.stream.synchronize());
            return work.in_turns(ours, "raw cust", in_bursts(theirs));
        }
        #[cfg(feature = "wgpu")]
        if let Some(raw) = RawWgpu::beside(device, [0.0, 1.25, 2.5], self.n, GROUP) {
            return work.in_turns(ours, "raw wgpu", in_bursts(|burst| raw.add(burst)));
        }
        let Some(raw) = RawOpenCl::beside(device)? else { return work.ours(ours) };
        let kernel = raw.kernel(ADD_CL, "add")?;
        let buffers =
            [raw.filled(0.0, self.n)?, raw.filled(1.25, self.n)?, raw.filled(2.5, self.n)?];
        // SAFETY: the buffers hold `n` numbers.
        let launch = || unsafe { raw.add(&kernel, &buffers, self.n, GROUP) };
        let theirs = |burst| pipelined(burst, launch, || raw.queue.finish());
        work.in_turns(ours, "raw opencl3", in_bursts(theirs))
    }
}

/// Times small launches from Rust.
pub fn from_rust(device: &Device) -> Outcome<impl FnMut(u64) -> Outcome<Duration>> {
    let add = Add::new(device, GROUP)?;
    Ok(in_bursts(move |burst| add.launches()?(burst)))
}

pub fn in_bursts(
    mut run: impl FnMut(u64) -> Outcome<Duration>,
) -> impl FnMut(u64) -> Outcome<Duration> {
    move |times| (0..times).step_by(BURST as usize).map(|done| run(BURST.min(times - done))).sum()
}

pub fn small_launches(bench: &mut Bench, device: &Device) -> Outcome {
    let (add, is_cuda) = (Add::new(device, GROUP)?, device.info().scheme == "cuda");
    let cupy = Peer::start_if(is_cuda, bench.scratch(), "cupy", "launch", &[&GROUP])?;
    let work = add.beside_raw(bench.work(device, "Small checked launch"), add.launches()?)?;
    if is_cuda {
        work.program("CuPy RawKernel", cupy, 3.75)?;
    }
    add.beside_raw(bench.work(device, "Small job through a stream"), add.jobs()?).map(drop)
}

pub fn bandwidth(bench: &mut Bench, device: &Device) -> Outcome {
    let n = bench.size(device, 1 << 28, 1 << 24).next_multiple_of(GROUP);
    let (add, name) = (Add::new(device, n)?, format!("Vector add, 2^{} f32", n.ilog2()));
    add.beside_raw(bench.work(device, name), add.launches()?).map(drop)
}
