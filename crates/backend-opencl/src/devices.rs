//! Finding devices, and what they can do.

use std::sync::OnceLock;

use atomlane_clc::Target;
use atomlane_core::backend::{ComputeBackend, Driver};
use atomlane_core::{DeviceInfo, DeviceKind, Error, Language, PlatformInfo, Result};
use cl3::OpenClRuntime;
use opencl3::device::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use opencl3::platform::{Platform, get_platforms};

use crate::OpenClBackend;
use crate::object::During;

const SCHEME: &str = "opencl";

/// An extension by which NVIDIA's own driver is known.
const NVIDIA_ONLY: &str = "cl_nv_compiler_options";

/// The only switch for the fault in [`moves_loads`].
const MOVES_LOADS: &str = "POCL_PREGION_VALUE_REMAT";

/// Some loaders split this list where it lies, and child processes would see only its first driver.
const DRIVERS: &str = "OCL_ICD_FILENAMES";

/// The driver of the `opencl` scheme.
#[derive(Clone, Copy, Debug)]
pub struct OpenCl;

/// A device, with all that was asked of it.
#[derive(Clone)]
pub(crate) struct Found {
    pub device: Device,
    pub info: DeviceInfo,
    pub target: Target,
    pub is_nvidia: bool,
    pub is_pocl: bool,
    /// Whether its kernels need a [canary](crate::canary).
    pub cuts_loops: bool,
}

impl Driver for OpenCl {
    fn scheme(&self) -> &'static str {
        SCHEME
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(found()?.iter().map(|found| found.info.clone()).collect())
    }

    fn open(&self, device: &DeviceInfo) -> Result<Box<dyn ComputeBackend>> {
        let found = found()?.iter().find(|found| found.info == *device);
        let found =
            found.ok_or_else(|| Error::Invalid(format!("{device} is not an OpenCL device")))?;
        Ok(Box::new(OpenClBackend::open(found)?))
    }
}

pub(crate) fn library() -> Result<&'static OpenClRuntime> {
    cl3::load_library()
        .as_ref()
        .map_err(|cause| unavailable(format!("the OpenCL library cannot be loaded ({cause})")))
}

/// Searches once, also because some drivers fail if two threads start them at the same time.
pub(crate) fn found() -> Result<&'static [Found]> {
    static FOUND: OnceLock<Result<Vec<Found>>> = OnceLock::new();
    FOUND.get_or_init(search).as_deref().map_err(Error::clone)
}

fn search() -> Result<Vec<Found>> {
    library()?;
    let drivers = std::env::var_os(DRIVERS);
    let platforms = get_platforms();
    if let Some(whole) = drivers.filter(|whole| std::env::var_os(DRIVERS).as_ref() != Some(whole)) {
        // SAFETY: Rust's own readers of the environment take a lock. C code that reads it at this
        // moment could race, as it could with the loader's own write.
        unsafe { std::env::set_var(DRIVERS, whole) };
    }
    let platforms = match platforms {
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        platforms => platforms.during("clGetPlatformIDs")?,
    };
    // A broken driver must not hide the devices of the others.
    let (mut found, mut failure) = (Vec::new(), None);
    for (index, platform) in platforms.iter().enumerate() {
        match search_platform(index, platform) {
            Ok(devices) => found.extend(devices),
            Err(error) => failure = Some(error.to_string()),
        }
    }
    if found.is_empty() {
        return Err(unavailable(
            failure.unwrap_or_else(|| "no OpenCL driver with a device is installed".to_owned()),
        ));
    }
    Ok(found)
}

/// PoCL 7.0 and 7.1 repeat a load after a barrier, where they should keep its value, and so see what
/// other work-items have written since.
pub(crate) fn moves_loads(platform: &PlatformInfo) -> bool {
    ["PoCL 7.0", "PoCL 7.1"].iter().any(|version| platform.version.contains(version))
}

fn search_platform(index: usize, platform: &Platform) -> Result<Vec<Found>> {
    let describe_platform = || {
        Ok::<_, ClError>(PlatformInfo {
            index,
            name: platform.name()?,
            vendor: platform.vendor()?,
            version: platform.version()?,
        })
    };
    let info = describe_platform().during("clGetPlatformInfo")?;
    if moves_loads(&info) && std::env::var_os(MOVES_LOADS).is_none() {
        // SAFETY: Rust's own readers of the environment take a lock. C code that reads it at this
        // moment could race, as it can with the `setenv` calls that PoCL itself makes as it starts.
        unsafe { std::env::set_var(MOVES_LOADS, "0") };
    }
    let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).during("clGetDeviceIDs")?;
    ids.into_iter()
        .enumerate()
        .map(|(index, id)| describe(Device::new(id), info.clone(), index).during("clGetDeviceInfo"))
        .collect()
}

pub(crate) fn describe(
    device: Device,
    platform: PlatformInfo,
    index: usize,
) -> Result<Found, ClError> {
    let target = target(&device)?;
    let has = |extension: &str| target.extensions.iter().any(|known| known == extension);
    let device_type = device.dev_type()?;
    let kinds = [
        (CL_DEVICE_TYPE_GPU, DeviceKind::Gpu),
        (CL_DEVICE_TYPE_ACCELERATOR, DeviceKind::Accelerator),
        (CL_DEVICE_TYPE_CPU, DeviceKind::Cpu),
    ];
    let compiles = device.compiler_available()?;
    let name = device.name()?.trim().to_owned();
    let cuts_loops = name.starts_with("llvmpipe");
    let takes_spirv = device.il_version().is_ok_and(|versions| versions.contains("SPIR-V"));
    let languages = [
        (Language::OpenClC, compiles),
        (Language::OpenClCpp, compiles && has("cl_ext_cxx_for_opencl")),
        // Only text can be given a canary.
        (Language::SpirV, takes_spirv && !cuts_loops),
    ];
    let dimensions = device.max_work_item_sizes()?;
    let info = DeviceInfo {
        scheme: SCHEME,
        platform,
        index,
        name,
        kind: kinds
            .iter()
            .find(|(bit, _)| device_type & bit != 0)
            .map_or(DeviceKind::Other, |(_, kind)| *kind),
        version: device.version()?.trim().to_owned(),
        driver: device.driver_version()?,
        compute_units: device.max_compute_units()?,
        global_memory: device.global_mem_size()?,
        local_memory: device.local_mem_size()?,
        max_allocation: device.max_mem_alloc_size()?,
        max_group_size: device.max_work_group_size()?,
        max_group_dimensions: std::array::from_fn(|axis| {
            dimensions.get(axis).copied().unwrap_or(1)
        }),
        // Its size depends on the kernel. Other vendors' sub-groups need a later OpenCL C than the default.
        min_sub_group_size: has("cl_intel_subgroups").into(),
        buffer_alignment: device.mem_base_addr_align()? as usize / 8,
        f64: has("cl_khr_fp64"),
        images: target.images,
        missing: None,
        svm: device.svm_mem_capability() != 0,
        languages: languages
            .into_iter()
            .filter_map(|(language, taken)| taken.then_some(language))
            .collect(),
    };
    let is_pocl = info.platform.name == "Portable Computing Language";
    Ok(Found { is_nvidia: has(NVIDIA_ONLY), is_pocl, cuts_loops, device, info, target })
}

/// What the standard says that the device's compiler predefines.
fn target(device: &Device) -> Result<Target, ClError> {
    let mut extensions: Vec<_> =
        device.extensions()?.split_whitespace().map(str::to_owned).collect();
    // Only OpenCL 3 has features.
    for feature in device.opencl_c_features().unwrap_or_default() {
        let name = feature.name.iter().map(|&byte| char::from(byte));
        extensions.push(name.take_while(|&letter| letter != '\0').collect());
    }
    // Without `-cl-std`, a driver compiles for the highest 1.x that it has.
    let version = version_in(&device.opencl_c_version()?).min((1, 2));
    Ok(Target {
        version,
        device_version: version_in(&device.version()?),
        extensions,
        images: device.image_support()?,
        pointer_bytes: device.address_bits()? as usize / 8,
        macros: Vec::new(),
    })
}

/// The number in text such as `OpenCL C 1.2 PoCL`.
fn version_in(text: &str) -> (u32, u32) {
    let parse = |word: &str| {
        let (major, minor) = word.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    };
    text.split_whitespace().find_map(parse).unwrap_or((1, 2))
}

fn unavailable(reason: String) -> Error {
    Error::Unavailable { backend: SCHEME.to_owned(), reason }
}
