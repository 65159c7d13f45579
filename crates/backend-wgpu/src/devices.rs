//! Finding adapters, and what they can do.

use std::sync::LazyLock;

use atomlane_core::backend::{ComputeBackend, Driver};
use atomlane_core::{DeviceInfo, DeviceKind, Error, Language, PlatformInfo, Result};
use wgpu::{Adapter, Backends, DeviceType, DownlevelFlags, Features};

use crate::allocation::piece_bytes;
use crate::backend::WgpuBackend;

const SCHEME: &str = "wgpu";

/// GL is left out: it would list the same hardware again, with less to offer.
const APIS: [(Backends, &str); 3] =
    [(Backends::VULKAN, "Vulkan"), (Backends::METAL, "Metal"), (Backends::DX12, "Direct3D 12")];

static FOUND: LazyLock<Vec<(DeviceInfo, Adapter)>> = LazyLock::new(search);

/// The driver of the `wgpu` scheme. A platform is a graphics API, and a device is an adapter.
#[derive(Clone, Copy, Debug)]
pub struct Wgpu;

impl Driver for Wgpu {
    fn scheme(&self) -> &'static str {
        SCHEME
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        if FOUND.is_empty() {
            return Err(Error::Unavailable {
                backend: SCHEME.to_owned(),
                reason: "no Vulkan, Metal or Direct3D 12 driver with a device is installed".into(),
            });
        }
        Ok(FOUND.iter().map(|(info, _)| info.clone()).collect())
    }

    fn open(&self, device: &DeviceInfo) -> Result<Box<dyn ComputeBackend>> {
        let found = FOUND.iter().find(|(info, _)| info == device);
        let (info, adapter) =
            found.ok_or_else(|| Error::Invalid(format!("{device} is not a wgpu device")))?;
        Ok(Box::new(WgpuBackend::open(info.clone(), adapter)?))
    }
}

fn search() -> Vec<(DeviceInfo, Adapter)> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: APIS.iter().map(|&(api, _)| api).collect(),
        // A debug build would otherwise load the drivers' slow validation layers.
        flags: wgpu::InstanceFlags::empty().with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let apis = APIS.into_iter().filter_map(|(api, name)| {
        let mut adapters = pollster::block_on(instance.enumerate_adapters(api));
        adapters.retain(|adapter| {
            adapter.get_downlevel_capabilities().flags.contains(DownlevelFlags::COMPUTE_SHADERS)
        });
        (!adapters.is_empty()).then_some((name, adapters))
    });
    let mut found = Vec::new();
    for (index, (name, adapters)) in apis.enumerate() {
        let platform = PlatformInfo { index, name: name.to_owned(), ..PlatformInfo::default() };
        for (index, adapter) in adapters.into_iter().enumerate() {
            found.push((describe(&adapter, platform.clone(), index), adapter));
        }
    }
    found
}

/// The size of the adapter's own memory. wgpu does not give it, so Vulkan is asked.
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
fn memory_of(adapter: &Adapter) -> Option<u64> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: the handles are alive while `raw` is, and are only asked a question.
    let memory = unsafe {
        let raw = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = raw.shared_instance().raw_instance();
        instance.get_physical_device_memory_properties(raw.raw_physical_device())
    };
    let heaps = memory.memory_heaps_as_slice().iter();
    heaps.filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0).map(|heap| heap.size).max()
}

#[cfg(not(any(windows, target_os = "linux", target_os = "android")))]
fn memory_of(_: &Adapter) -> Option<u64> {
    None
}

/// Where the memory is unknown, this is what callers judge it by, so it stays at one piece.
fn largest_buffer(adapter: &Adapter, memory: Option<u64>) -> u64 {
    let limits = adapter.limits();
    let piece = piece_bytes(&limits) as u64;
    // A kernel can then take a few such buffers at once.
    let bound = piece * u64::from(limits.max_storage_buffers_per_shader_stage / 4);
    let has_long_offsets = adapter.features().contains(Features::SHADER_INT64);
    let reached = if has_long_offsets { 1 << 40 } else { i32::MAX as u64 };
    memory.unwrap_or(0).min(bound).min(reached).max(piece)
}

fn describe(adapter: &Adapter, platform: PlatformInfo, index: usize) -> DeviceInfo {
    let (info, limits, memory) = (adapter.get_info(), adapter.limits(), memory_of(adapter));
    DeviceInfo {
        scheme: SCHEME,
        index,
        name: info.name,
        kind: match info.device_type {
            DeviceType::Cpu => DeviceKind::Cpu,
            DeviceType::Other => DeviceKind::Other,
            _ => DeviceKind::Gpu,
        },
        version: platform.name.clone(),
        platform,
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        compute_units: 0,
        global_memory: memory.unwrap_or(0),
        local_memory: limits.max_compute_workgroup_storage_size.into(),
        max_allocation: largest_buffer(adapter, memory),
        max_group_size: limits.max_compute_invocations_per_workgroup as usize,
        max_group_dimensions: [
            limits.max_compute_workgroup_size_x as usize,
            limits.max_compute_workgroup_size_y as usize,
            limits.max_compute_workgroup_size_z as usize,
        ],
        min_sub_group_size: if adapter
            .features()
            .contains(Features::SUBGROUP | Features::SUBGROUP_BARRIER)
        {
            info.subgroup_min_size as usize
        } else {
            0
        },
        buffer_alignment: limits.min_storage_buffer_offset_alignment as usize,
        f64: adapter.features().contains(Features::SHADER_F64),
        images: false,
        missing: None,
        svm: false,
        languages: vec![Language::OpenClC, Language::Wgsl, Language::SpirV],
    }
}
