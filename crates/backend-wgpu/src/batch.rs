//! Recording commands, and submitting them together.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use atomlane_core::Result;
use smallvec::SmallVec;
use wgpu::{BufferUsages, CommandEncoder, ComputePass};

use crate::bindings::{BindGroups, Memory, Slice};
use crate::flight::{CHUNK_BYTES, Destination, Flight, Readback};
use crate::gpu::{Gpu, Serial, driver_error};
use crate::kernel::{Kernel, Pipeline};
use crate::split::{Placement, split};

/// A batch is submitted once it has so many commands or work-items, so that the device has work
/// before anybody waits. In a run of large launches the batches double, since the device idles
/// briefly between two.
const MOST_COMMANDS: u32 = 256;
const MOST_ITEMS: u64 = 1 << 24;

/// The host runs at most so many submissions ahead of the device.
const MOST_SUBMISSIONS: usize = 64;

const INLINE_BYTES: usize = 1 << 20;
const TIMESTAMPS_BYTES: usize = 16;

/// What the recording thread shares with those that wait or drop buffers.
pub struct Shared {
    pub gpu: Gpu,
    pub flight: Flight,
    pub bindings: Arc<BindGroups>,
    /// Uniforms and small writes. Each submission first overwrites it with its own, and wgpu
    /// orders that after the work before.
    pub inline: Memory,
}

pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub pipeline: &'a Pipeline,
    pub groups: [u32; 3],
    /// The grid's first global id.
    pub offset: [u32; 3],
    pub slices: &'a [Slice<'a>],
    /// One for each field of the kernel's uniforms.
    pub values: &'a [&'a [u8]],
    /// Where its time on the device is added up.
    pub ticks: Option<&'a Arc<AtomicU64>>,
}

pub struct Batch {
    shared: Arc<Shared>,
    /// Stays open from launch to launch. It must end before its encoder is used or dropped.
    pass: Option<OpenPass>,
    encoder: Option<CommandEncoder>,
    inline: Vec<u8>,
    readback: Option<Readback>,
    commands: u32,
    items: u64,
    /// The work-items of the last batches that were submitted for their size, one after another.
    items_ahead: u64,
    last_submitted: Serial,
    /// Two timestamps for each command of a batch, and the buffer that they are read through.
    timer: Option<(wgpu::QuerySet, wgpu::Buffer)>,
}

struct OpenPass {
    raw: ComputePass<'static>,
    /// The last dispatch's bind group, and where its uniforms lie in the inline buffer.
    bound: Option<(wgpu::BindGroup, Range<usize>)>,
}

impl Shared {
    pub fn new(gpu: Gpu) -> Result<Arc<Self>> {
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let usage = BufferUsages::UNIFORM | BufferUsages::STORAGE | copies;
        let bindings = Arc::default();
        let inline = Memory::new(gpu.buffer(INLINE_BYTES as u64, usage)?, &bindings);
        Ok(Arc::new(Self { gpu, flight: Flight::default(), bindings, inline }))
    }
}

impl Batch {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            pass: None,
            encoder: None,
            inline: Vec::new(),
            readback: None,
            commands: 0,
            items: 0,
            items_ahead: 0,
            last_submitted: 0,
            timer: None,
        }
    }

    /// Submits what has gathered, and gives the number of the last submission.
    pub fn submit(&mut self) -> Result<Serial> {
        let Shared { gpu, flight, inline, .. } = &*self.shared;
        (self.pass, self.commands, self.items, self.items_ahead) = (None, 0, 0, 0);
        let readback = self.readback.take();
        if let Some(encoder) = self.encoder.take() {
            if !self.inline.is_empty() {
                gpu.queue.write_buffer(&inline.raw, 0, &self.inline);
                self.inline.clear();
            }
            self.last_submitted = gpu.submit(encoder.finish())?;
            flight.add(self.last_submitted, readback);
            flight.throttle(gpu, MOST_SUBMISSIONS)?;
        }
        gpu.check().map(|()| self.last_submitted)
    }

    /// Submits first, unless one more command fits with so much data.
    pub fn make_room(&mut self, inline: usize, readback: usize) -> Result<()> {
        let read = self.readback.as_ref().map_or(0, |readback| readback.used);
        if self.commands >= MOST_COMMANDS
            || self.inline.len() + inline > INLINE_BYTES
            || read + readback > CHUNK_BYTES
        {
            self.submit()?;
        }
        self.shared.gpu.check()
    }

    /// The encoder, for one more command outside a pass.
    pub fn encoder(&mut self) -> &mut CommandEncoder {
        self.pass = None;
        self.commands += 1;
        let device = &self.shared.gpu.device;
        self.encoder.get_or_insert_with(|| device.create_command_encoder(&Default::default()))
    }

    /// Takes `len` bytes of the inline buffer, for which room was made. Gives their offset too.
    pub fn inline(&mut self, len: usize) -> (usize, &mut [u8]) {
        let (offset, room) = (self.inline.len(), self.inline_room(len));
        self.inline.resize(offset + room, 0);
        (offset, &mut self.inline[offset..offset + len])
    }

    /// The room that so many bytes take in the inline buffer.
    pub fn inline_room(&self, len: usize) -> usize {
        len.next_multiple_of(self.shared.gpu.limits.min_uniform_buffer_offset_alignment as usize)
    }

    /// The room that a dispatch's uniforms take in the inline buffer.
    pub fn uniform_room(&self, kernel: &Kernel) -> usize {
        kernel.uniform_sizes().map(|len| self.inline_room(len)).sum()
    }

    /// Reads back some bytes, by way of the whole words that hold them, for which room was made.
    pub fn read_back(
        &mut self,
        from: &wgpu::Buffer,
        bytes: Range<usize>,
        to: Destination,
    ) -> Result<()> {
        let Shared { gpu, flight, .. } = &*self.shared;
        let mut readback = self.readback.take().map_or_else(|| flight.new_readback(gpu), Ok)?;
        let (skipped, at) = (bytes.start % 4, readback.used);
        let len = (skipped + bytes.len()).next_multiple_of(4);
        let start = (bytes.start - skipped) as u64;
        self.encoder().copy_buffer_to_buffer(from, start, &readback.buffer, at as u64, len as u64);
        readback.parts.push((at + skipped..at + skipped + bytes.len(), to));
        readback.used += len;
        self.readback = Some(readback);
        Ok(())
    }

    pub fn launch(&mut self, launch: &Launch) -> Result<()> {
        let &Launch { kernel, pipeline, slices, ticks, .. } = launch;
        let Shared { gpu, bindings, inline, .. } = &*self.shared;
        let group = bindings.group(gpu, (kernel, pipeline), slices, &inline.raw)?;
        let room = self.uniform_room(kernel);
        for dispatch in
            split(launch.groups, launch.offset, gpu.limits.max_compute_workgroups_per_dimension)
        {
            self.make_room(room, ticks.map_or(0, |_| TIMESTAMPS_BYTES))?;
            let start = self.inline.len();
            let offsets = self.write_uniforms(launch, dispatch.placement);
            let bind = |pass: &mut ComputePass| {
                pass.set_pipeline(&pipeline.raw);
                pass.set_bind_group(0, &group, &offsets);
            };
            let [x, y, z] = dispatch.groups;
            if let Some(ticks) = ticks {
                let record = |pass: &mut ComputePass| {
                    bind(pass);
                    pass.dispatch_workgroups(x, y, z);
                };
                self.in_timed_pass(record, ticks)?;
            } else {
                self.bound_pass(&group, start, bind).dispatch_workgroups(x, y, z);
            }
        }
        let group_size = kernel.interface.signature.group_size.unwrap_or_default();
        let sizes = launch.groups.map(u64::from).into_iter().chain(group_size.map(|n| n as u64));
        self.items = self.items.saturating_add(sizes.fold(1, u64::saturating_mul));
        if self.items >= MOST_ITEMS.max(self.items_ahead) {
            let ahead = self.items_ahead.saturating_add(self.items);
            self.submit()?;
            self.items_ahead = ahead;
        }
        Ok(())
    }

    /// Gives the offset of each uniform binding.
    fn write_uniforms(&mut self, launch: &Launch, placement: Placement) -> SmallVec<[u32; 4]> {
        let (mut offsets, mut values) = (SmallVec::new(), launch.values.iter());
        for uniform in &launch.kernel.interface.uniforms {
            let (offset, bytes) = self.inline(uniform.bytes);
            for (field, value) in uniform.fields.iter().zip(&mut values) {
                // A vector of three is given with padding, where the next field may lie.
                bytes[field.clone()].copy_from_slice(&value[..field.len()]);
            }
            offsets.push(offset as u32);
        }
        let (offset, bytes) = self.inline(size_of::<Placement>());
        bytes.copy_from_slice(bytemuck::bytes_of(&placement));
        offsets.push(offset as u32);
        offsets
    }

    /// The open pass, for a dispatch whose uniforms are the inline bytes from `start` on. Binding
    /// costs about as much as dispatching, so a launch that repeats the last is spared it.
    fn bound_pass(
        &mut self,
        group: &wgpu::BindGroup,
        start: usize,
        bind: impl FnOnce(&mut ComputePass),
    ) -> &mut ComputePass<'static> {
        let mut pass = self.pass.take().unwrap_or_else(|| OpenPass {
            raw: self.encoder().begin_compute_pass(&Default::default()).forget_lifetime(),
            bound: None,
        });
        let is_repeat = pass.bound.as_ref().is_some_and(|(last, uniforms)| {
            last == group && self.inline[uniforms.clone()] == self.inline[start..]
        });
        if is_repeat {
            self.inline.truncate(start);
        } else {
            bind(&mut pass.raw);
            pass.bound = Some((group.clone(), start..self.inline.len()));
        }
        self.commands += 1;
        &mut self.pass.insert(pass).raw
    }

    fn in_timed_pass(
        &mut self,
        record: impl FnOnce(&mut ComputePass),
        ticks: &Arc<AtomicU64>,
    ) -> Result<()> {
        let (query_set, resolved) = self.timer()?;
        let first = 2 * self.commands;
        let encoder = self.encoder();
        record(&mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                query_set: &query_set,
                beginning_of_pass_write_index: Some(first),
                end_of_pass_write_index: Some(first + 1),
            }),
        }));
        encoder.resolve_query_set(&query_set, first..first + 2, &resolved, 0);
        self.read_back(&resolved, 0..TIMESTAMPS_BYTES, Destination::Ticks(ticks.clone()))
    }

    fn timer(&mut self) -> Result<(wgpu::QuerySet, wgpu::Buffer)> {
        if let Some(timer) = &self.timer {
            return Ok(timer.clone());
        }
        let (gpu, ty) = (&self.shared.gpu, wgpu::QueryType::Timestamp);
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty, count: 2 * MOST_COMMANDS };
        let query_set = gpu.create(
            |device| device.create_query_set(&descriptor),
            |cause| driver_error("making wgpu's timestamps", cause),
        )?;
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        Ok(self.timer.insert((query_set, gpu.buffer(TIMESTAMPS_BYTES as u64, usage)?)).clone())
    }
}
