//! The one place that names every backend.

use atomlane_core::{AutoPick, Error, Language, Registry, Result, Signature, Source};

/// A registry of its own with every backend of this build, set up by the environment.
///
/// Change its settings or add a backend to it. Its devices are apart from those of other registries.
pub fn new_registry() -> Result<Registry> {
    let mut registry = Registry::from_env()?;
    #[cfg(feature = "cuda")]
    registry.register(atomlane_cuda::Cuda, atomlane_table::device_table);
    #[cfg(feature = "opencl")]
    registry.register(atomlane_opencl::OpenCl, atomlane_table::device_table);
    #[cfg(feature = "cpu")]
    registry.register(atomlane_cpu::Cpu, atomlane_cpu::native_table);
    #[cfg(feature = "wgpu")]
    registry.register(atomlane_wgpu::Wgpu, atomlane_table::device_table);

    // The later places serve languages that the earlier ones do not take.
    for (scheme, pick) in [
        ("cuda", AutoPick::Gpus),
        ("opencl", AutoPick::Gpus),
        ("cpu", AutoPick::Any),
        ("opencl", AutoPick::Any),
        ("wgpu", AutoPick::Any),
    ] {
        registry.add_to_auto(scheme, pick);
    }
    Ok(registry)
}

/// Reads a program's signatures without a device. OpenCL C is taken as 1.2 with `cl_khr_fp64`.
pub fn signatures(source: &Source) -> Result<Vec<Signature>> {
    match (source.language, &source.parts[..]) {
        (Language::OpenClC | Language::OpenClCpp, _) => {
            atomlane_clc::preprocess(source, &atomlane_clc::Target::default())?.signatures()
        }
        #[cfg(feature = "wgpu")]
        (Language::Wgsl, _) => atomlane_wgpu::signatures(source),
        #[cfg(feature = "wgpu")]
        (Language::SpirV, [module]) if atomlane_wgpu::is_vulkan_spirv(&module.bytes) => {
            atomlane_wgpu::signatures(source)
        }
        (Language::SpirV, [module]) => atomlane_clc::spirv_signatures(&module.name, &module.bytes),
        (language, _) => {
            Err(Error::Unsupported(format!("this build cannot read {language} without a device")))
        }
    }
}
