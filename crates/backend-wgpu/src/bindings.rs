//! Buffers, and the bind groups that are kept for them, since making one costs several launches.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use atomlane_core::Result;
use hashbrown::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use wgpu::{BindGroup, BindGroupEntry, BindingResource, BufferBinding, BufferSize, BufferUsages};

use crate::gpu::{Gpu, driver_error, new_buffer};
use crate::kernel::{Kernel, Pipeline};

/// Past so many bind groups, the cache starts afresh.
const MOST_KEPT: usize = 1024;

/// A number that is never given again, as an address could be.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// One of wgpu's buffers. A bind group would keep it alive, so it takes its own out of the cache when it drops.
pub struct Memory {
    pub id: u64,
    pub raw: wgpu::Buffer,
    bindings: Arc<BindGroups>,
}

/// A range of bytes in a buffer.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub memory: &'a Memory,
    pub offset: usize,
    pub len: usize,
}

#[derive(Default)]
pub struct BindGroups {
    groups: Mutex<HashMap<Key, BindGroup>>,
    /// The bytes of dropped buffers, which wgpu holds until it sees that their work is done.
    pub dropped_bytes: AtomicU64,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    pipeline: u64,
    /// Each one's buffer, offset and length.
    slices: SmallVec<[(u64, usize, usize); 8]>,
}

impl Memory {
    pub fn new(raw: wgpu::Buffer, bindings: &Arc<BindGroups>) -> Self {
        Self { id: unique_id(), raw, bindings: bindings.clone() }
    }

    pub fn whole(&self) -> Slice<'_> {
        Slice { memory: self, offset: 0, len: self.raw.size() as usize }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let is_ours = |&(id, ..): &(u64, usize, usize)| id == self.id;
        self.bindings.groups.lock().retain(|key, _| !key.slices.iter().any(is_ours));
        self.bindings.dropped_bytes.fetch_add(self.raw.size(), Relaxed);
    }
}

impl Slice<'_> {
    pub fn part(self, start: usize, len: usize) -> Self {
        Self { offset: self.offset + start, len, ..self }
    }

    /// Whether wgpu can copy it.
    pub fn is_whole_words(self) -> bool {
        self.offset.is_multiple_of(4) && self.len.is_multiple_of(4)
    }

    /// The whole words that hold it.
    pub fn widened(self) -> Self {
        Self {
            offset: self.offset / 4 * 4,
            len: (self.offset % 4 + self.len).next_multiple_of(4),
            ..self
        }
    }
}

impl BindGroups {
    /// The bind group of a launch. Its uniforms are in `uniforms`, at offsets that are given later.
    pub fn group(
        &self,
        gpu: &Gpu,
        (kernel, pipeline): (&Kernel, &Pipeline),
        slices: &[Slice],
        uniforms: &wgpu::Buffer,
    ) -> Result<BindGroup> {
        let places = slices.iter().map(|slice| (slice.memory.id, slice.offset, slice.len));
        let key = Key { pipeline: pipeline.id, slices: places.collect() };
        let mut groups = self.groups.lock();
        if let Some(group) = groups.get(&key) {
            return Ok(group.clone());
        }
        let group = gpu.create(
            |device| new_group(device, kernel, pipeline, slices, uniforms),
            |cause| driver_error("binding a kernel's buffers", cause),
        )?;
        if groups.len() == MOST_KEPT {
            groups.clear();
        }
        groups.insert(key, group.clone());
        Ok(group)
    }
}

fn new_group(
    device: &wgpu::Device,
    kernel: &Kernel,
    pipeline: &Pipeline,
    slices: &[Slice],
    uniforms: &wgpu::Buffer,
) -> BindGroup {
    let storages = slices.iter().zip(&kernel.interface.storages).map(|(slice, storage)| {
        if slice.len > 0 {
            return (slice.memory.raw.clone(), slice.offset, slice.len);
        }
        let len = storage.least_bytes.next_multiple_of(4);
        (new_buffer(device, len as u64, BufferUsages::STORAGE), 0, len)
    });
    let uniforms = kernel.uniform_sizes().map(|len| (uniforms.clone(), 0, len));
    let canary = kernel.canary.iter().map(|canary| (canary.0.clone(), 0, size_of::<u32>()));
    let ranges: Vec<_> = storages.chain(uniforms).chain(canary).collect();
    let entries = (0..).zip(&ranges).map(|(binding, (buffer, offset, len))| BindGroupEntry {
        binding,
        resource: BindingResource::Buffer(BufferBinding {
            buffer,
            offset: *offset as u64,
            size: BufferSize::new(*len as u64),
        }),
    });
    device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.layout,
        entries: &entries.collect::<Vec<_>>(),
    })
}
