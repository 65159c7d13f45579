//! A kernel's pipelines, and the checks of its buffers that only wgpu needs.

use std::borrow::Cow;
use std::sync::Arc;

use atomlane_core::{Error, Result};
use parking_lot::Mutex;
use wgpu::{BindGroupLayoutEntry, BindingType, BufferBindingType, ShaderRuntimeChecks};

use crate::bindings::{Slice, unique_id};
use crate::canary::{Canary, has_loops};
use crate::gpu::Gpu;
use crate::interface::Interface;
use crate::rewrite::{Variant, specialise};
use crate::rounding;
use crate::shader::{Shader, with_deep_stack};
use crate::split::Placement;

pub struct Kernel {
    pub interface: Interface,
    /// Set if the driver may cut its loops short.
    pub canary: Option<Canary>,
    misrounds_f64: bool,
    shader: Arc<Shader>,
    pipelines: Mutex<Vec<(Variant, Arc<Pipeline>)>>,
}

pub struct Pipeline {
    pub id: u64,
    pub raw: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

impl Kernel {
    /// Compiles nothing yet.
    pub fn new(shader: &Arc<Shader>, name: &str) -> Result<Self> {
        let interface = shader.interfaces.iter().find(|kernel| kernel.signature.name == name);
        let missing = || Error::Invalid(format!("{} has no kernel `{name}`", shader.name));
        let interface = interface.ok_or_else(missing)?.clone();
        Ok(Self {
            interface,
            canary: None,
            misrounds_f64: false,
            shader: shader.clone(),
            pipelines: Mutex::default(),
        })
    }

    /// Has its rounding repaired, and gives it a canary if it has loops. No pipeline may have been
    /// made yet.
    pub fn adapt_to_lavapipe(&mut self, gpu: &Gpu) -> Result<()> {
        self.misrounds_f64 = true;
        if has_loops(&self.shader.module, &self.interface.signature.name) {
            self.canary = Some(Canary::new(gpu)?);
        }
        Ok(())
    }

    /// The size of each uniform binding: the kernel's own, and then the placement.
    pub fn uniform_sizes(&self) -> impl Iterator<Item = usize> {
        let own = self.interface.uniforms.iter().map(|uniform| uniform.bytes.next_multiple_of(16));
        own.chain([size_of::<Placement>()])
    }

    pub fn refusal(&self, reason: String) -> Error {
        Error::Launch { kernel: self.interface.signature.name.clone(), reason }
    }

    /// Checks the buffers of a launch, and finds what is unusual about them.
    pub fn variant_for(&self, slices: &[Slice]) -> Result<Variant> {
        let Interface { signature, storages, .. } = &self.interface;
        let mut variant = Variant::default();
        for (position, (storage, slice)) in storages.iter().zip(slices).enumerate() {
            if slice.len == 0 && storage.may_be_empty {
                variant.empty.extend(storage.is_measured.then_some(position));
            } else if slice.len < storage.least_bytes || !slice.len.is_multiple_of(4) {
                return Err(Error::Argument {
                    kernel: signature.name.clone(),
                    param: signature.params[position].name.clone(),
                    wanted: format!("at least {} bytes, and a multiple of 4", storage.least_bytes),
                    given: format!("a buffer of {} bytes", slice.len),
                });
            } else if storage.is_writable {
                variant.is_aliased |= storages.iter().zip(slices).any(|(other, theirs)| {
                    !other.is_writable && theirs.len > 0 && theirs.memory.id == slice.memory.id
                });
            }
        }
        Ok(variant)
    }

    pub fn pipeline(&self, gpu: &Gpu, variant: Variant) -> Result<Arc<Pipeline>> {
        let mut pipelines = self.pipelines.lock();
        if let Some((_, pipeline)) = pipelines.iter().find(|(known, _)| *known == variant) {
            return Ok(pipeline.clone());
        }
        let Shader { name, bytes, .. } = &*self.shader;
        let explain = |cause: wgpu::Error| Error::Build {
            program: format!("kernel `{}` of {name}", self.interface.signature.name),
            log: cause.to_string().trim().to_owned(),
        };
        let compile = || gpu.create(|device| self.compile(device, &variant), explain);
        let pipeline = Arc::new(with_deep_stack(name, *bytes, compile)?);
        pipelines.push((variant, pipeline.clone()));
        Ok(pipeline)
    }

    fn compile(&self, device: &wgpu::Device, variant: &Variant) -> Pipeline {
        let (is_checked, name) = (self.shader.is_checked, &self.interface.signature.name);
        let mut module =
            specialise(&self.shader.module, &self.interface, variant, self.canary.is_some());
        if self.misrounds_f64 {
            rounding::repair(&mut module);
        }
        let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
        let checks = if is_checked {
            ShaderRuntimeChecks::checked()
        } else {
            ShaderRuntimeChecks::unchecked()
        };
        // SAFETY: a program without checks is not marked memory-safe, so whoever launches its
        // kernels vouches for them.
        let module = unsafe {
            let descriptor = wgpu::ShaderModuleDescriptor { label: Some(name), source };
            device.create_shader_module_trusted(descriptor, checks)
        };
        let layout = self.layout(device, variant);
        let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: 0,
            })),
            module: &module,
            entry_point: Some(name),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: is_checked,
            },
            cache: None,
        });
        Pipeline { id: unique_id(), raw, layout }
    }

    fn layout(&self, device: &wgpu::Device, variant: &Variant) -> wgpu::BindGroupLayout {
        let storages = self.interface.storages.iter().map(|storage| BufferBindingType::Storage {
            read_only: !storage.is_writable && !variant.is_aliased,
        });
        let uniforms = self.uniform_sizes().map(|_| BufferBindingType::Uniform);
        let canary = self.canary.iter().map(|_| BufferBindingType::Storage { read_only: false });
        let entry = |(binding, ty)| BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: BindingType::Buffer {
                ty,
                has_dynamic_offset: ty == BufferBindingType::Uniform,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> =
            (0..).zip(storages.chain(uniforms).chain(canary)).map(entry).collect();
        let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
        device.create_bind_group_layout(&descriptor)
    }
}
