//! Finds the devices.

use atomlane_core::backend::{ComputeBackend, Driver};
use atomlane_core::{DeviceInfo, DeviceKind, Error, Language, PlatformInfo, Result};
use cust::device::Device;
use cust::error::CudaResult;
use cust::sys::CUdevice_attribute::{self, *};

use super::CudaBackend;
use super::context::{Context, NO_DEVICE, STUB_LIBRARY, call};
use crate::{Compiler, SCHEME, unavailable};

/// The driver of the `cuda` scheme.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cuda;

impl Driver for Cuda {
    fn scheme(&self) -> &'static str {
        SCHEME
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let (major, minor) = start()?;
        let platform = PlatformInfo {
            index: 0,
            name: "NVIDIA CUDA".to_owned(),
            vendor: "NVIDIA Corporation".to_owned(),
            version: format!("CUDA {major}.{minor}"),
        };
        match named("cuDeviceGetCount", Device::num_devices())? {
            0 => Err(no_gpu()),
            count => (0..count as usize).map(|index| describe(&platform, index)).collect(),
        }
    }

    fn open(&self, info: &DeviceInfo) -> Result<Box<dyn ComputeBackend>> {
        let driver_version = start()?;
        let device = device(info.index)?;
        let (major, minor) = capability(device)?;
        Ok(Box::new(CudaBackend {
            info: info.clone(),
            compiler: Compiler::for_driver(major * 10 + minor, driver_version),
            notes: Default::default(),
            bulk: Default::default(),
            context: Context::retain(device.as_raw())?,
        }))
    }
}

/// Starts the driver if it has not started, and gives the version of CUDA that it supports.
fn start() -> Result<(u32, u32)> {
    super::library::library()?;
    // SAFETY: it may be called at any time, and again.
    let status = unsafe { call!(cuInit(0)) };
    match status.code {
        0 => {}
        STUB_LIBRARY => {
            let reason =
                "libcuda is the toolkit's stub, and not NVIDIA's driver (CUDA_ERROR_STUB_LIBRARY)";
            return Err(unavailable(reason));
        }
        NO_DEVICE => return Err(no_gpu()),
        _ => return Err(unavailable(format!("the driver does not start: {}", status.name()))),
    }
    let mut version = 0;
    // SAFETY: it only writes `version`.
    unsafe { call!(cuDriverGetVersion(&mut version)) }.check()?;
    Ok((version as u32 / 1000, version as u32 % 1000 / 10))
}

fn no_gpu() -> Error {
    unavailable("NVIDIA's driver sees no GPU; CUDA_VISIBLE_DEVICES may hide them")
}

fn describe(platform: &PlatformInfo, index: usize) -> Result<DeviceInfo> {
    let device = device(index)?;
    let size = |which| attribute(device, which).map(|value| value as usize);
    let (major, minor) = capability(device)?;
    let memory = named("cuDeviceTotalMem", device.total_memory())? as u64;
    let missing =
        Compiler::for_driver(major * 10 + minor, start()?).err().map(|error| match error {
            Error::Unavailable { reason, .. } => reason,
            other => other.to_string(),
        });
    Ok(DeviceInfo {
        scheme: SCHEME,
        platform: platform.clone(),
        index,
        name: named("cuDeviceGetName", device.name())?,
        kind: DeviceKind::Gpu,
        version: format!("compute capability {major}.{minor}"),
        driver: platform.version.clone(),
        compute_units: attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        global_memory: memory,
        local_memory: size(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(size(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?)
            as u64,
        max_allocation: memory,
        max_group_size: size(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_group_dimensions: [
            size(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            size(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            size(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        // A misaligned access is a fault, and a struct may hold OpenCL's largest type.
        min_sub_group_size: 32,
        buffer_alignment: 128,
        f64: true,
        images: false,
        svm: false,
        languages: match missing {
            None => vec![Language::Cuda, Language::Ptx, Language::OpenClC],
            Some(_) => vec![Language::Ptx],
        },
        missing,
    })
}

fn device(index: usize) -> Result<Device> {
    named("cuDeviceGet", Device::get_device(index as u32))
}

fn capability(device: Device) -> Result<(u32, u32)> {
    Ok((
        attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    ))
}

fn attribute(device: Device, which: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: it only writes `value`.
    unsafe { call!(cuDeviceGetAttribute(&mut value, which, device.as_raw())) }.check()?;
    Ok(value as u32)
}

/// The outcome of one of cust's safe calls, whose errors have the driver's numbers.
fn named<T>(call: &'static str, outcome: CudaResult<T>) -> Result<T> {
    outcome.map_err(|error| Error::Driver {
        call,
        code: super::context::Status { call, code: error as i32 }.name(),
    })
}
