//! The list of backends, which turns URLs into devices.

mod auto;

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::atoms::backend::Builtins;
use crate::backend::{ComputeBackend, Driver};
use crate::compute::device::WeakDevice;
use crate::compute::url::bad_url;
use crate::{
    Cache, Choice, Device, DeviceInfo, DeviceName, Error, Kernel, Language, Program, Result,
    Source, Url,
};

const AUTO: &str = "auto";

/// A device's scheme, platform index and own index.
type Position = (&'static str, usize, usize);

type OpenHook = Arc<dyn Fn(&Device) + Send + Sync>;

/// Which of a backend's devices `auto` may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AutoPick {
    /// GPUs and accelerators.
    Gpus,
    /// Any device.
    Any,
}

#[derive(Clone)]
struct Registered {
    driver: Arc<dyn Driver>,
    builtins: Builtins,
}

/// The backends that a program knows, by URL scheme.
///
/// Opening one device twice through a registry or its clones gives the same [`Device`], so that
/// buffers can be shared.
#[derive(Clone, Default)]
pub struct Registry {
    backends: Vec<Registered>,
    auto_order: Vec<(&'static str, AutoPick)>,
    default_device: Option<String>,
    gpu_offset: usize,
    cache: Option<Cache>,
    on_open: Option<OpenHook>,
    opened: Arc<Mutex<HashMap<Position, WeakDevice>>>,
}

impl Registry {
    /// A registry with no backends, set up as `ATOMLANE_DEVICE`, `CL_GPUOFFSET` and the
    /// [cache's variables](Cache::from_env) say. [`Registry::default`] ignores them, and has no cache.
    pub fn from_env() -> Result<Self> {
        let variable = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(|value| value.to_string_lossy().into_owned())
        };
        let gpu_offset = variable("CL_GPUOFFSET").map_or(Ok(0), |text| {
            text.parse().map_err(|_| {
                Error::Invalid(format!("CL_GPUOFFSET is `{text}`, not a whole number"))
            })
        })?;
        Ok(Self {
            default_device: variable("ATOMLANE_DEVICE"),
            gpu_offset,
            cache: Cache::from_env(),
            ..Self::default()
        })
    }

    /// Adds a backend, with the function that gives its devices atom tables and column operations.
    pub fn register(&mut self, driver: impl Driver + 'static, builtins: fn() -> Builtins) {
        self.backends.retain(|known| known.driver.scheme() != driver.scheme());
        self.backends.push(Registered { driver: Arc::new(driver), builtins: builtins() });
    }

    /// Appends to the places where `auto` looks for a device.
    pub fn add_to_auto(&mut self, scheme: &'static str, pick: AutoPick) {
        self.auto_order.push((scheme, pick));
    }

    /// Sets the device that bare paths and [`best`](Self::best) mean.
    pub fn set_default_device(&mut self, url: &str) {
        self.default_device = Some(url.to_owned());
    }

    /// Sets the cache of the devices opened from now on, or turns it off.
    pub fn set_cache(&mut self, cache: Option<Cache>) {
        self.cache = cache;
    }

    /// Calls `hook` with each device that is opened from now on. It must not open one itself.
    pub fn on_open(&mut self, hook: impl Fn(&Device) + Send + Sync + 'static) {
        self.on_open = Some(Arc::new(hook));
    }

    /// The schemes of the backends, in the order that they were added.
    pub fn schemes(&self) -> impl Iterator<Item = &'static str> {
        self.backends.iter().map(|known| known.driver.scheme())
    }

    /// The driver of a scheme. With [`adopt`](Self::adopt) it opens a device apart from the shared one.
    pub fn driver(&self, scheme: &str) -> Result<&dyn Driver> {
        Ok(&*self.backend(scheme)?.driver)
    }

    /// A backend's devices, or the reason that it has none.
    pub fn devices(&self, scheme: &str) -> Result<Vec<DeviceInfo>> {
        self.driver(scheme)?.devices()
    }

    /// Whether a backend is built in and has a device.
    pub fn is_available(&self, scheme: &str) -> bool {
        self.devices(scheme).is_ok_and(|devices| !devices.is_empty())
    }

    /// Opens the default device: the one that was set, else the first in `auto`'s order that has
    /// f64 and can hold a table. Only if none has and can does `auto` take another.
    pub fn best(&self) -> Result<Device> {
        self.open_named(&self.default_name()?)
    }

    /// Opens the device that a URL such as `opencl://NVIDIA:` names. A scheme alone will do.
    pub fn open(&self, url: &str) -> Result<Device> {
        self.open_named(&self.device_name(url)?)
    }

    /// Opens one of a backend's devices.
    pub fn choose(&self, scheme: &str, choice: Choice) -> Result<Device> {
        self.open_listed(&self.pick(&self.devices(scheme)?, choice)?)
    }

    /// Builds the program that a URL such as `opencl://:/tmp/vec.cl`, or a bare path, names.
    pub fn load(&self, url: &str) -> Result<Program> {
        let Url { device, path } = url.parse()?;
        let source =
            Source::file(path.ok_or_else(|| bad_url(url, "it names a device but no file"))?)?;
        match device {
            Some(name) => self.build_named(&name, &source),
            None => self.build(&source),
        }
    }

    /// Builds a program on the default device. There `auto` takes the first that can run all of its
    /// kernels, or else the first that builds it.
    pub fn build(&self, source: &Source) -> Result<Program> {
        self.build_named(&self.default_name()?, source)
    }

    /// Builds one kernel on the default device. There `auto` takes the first that can run it.
    /// `adapt` may change the source for each device that is tried.
    pub fn kernel(
        &self,
        source: &Source,
        kernel: &str,
        adapt: impl Fn(Source, &DeviceInfo) -> Source,
    ) -> Result<(Program, Kernel)> {
        self.first_able(&self.default_name()?, Some(source.language), |device| {
            let program = device.build(&adapt(source.clone(), device.info()))?;
            let kernel = program.kernel(kernel)?;
            let group = kernel.signature().group_size.unwrap_or([1; 3]);
            let fits = device.info().has_room_for(group, kernel.local_bytes())
                && group.iter().product::<usize>() <= kernel.max_group_size();
            Ok(((program, kernel), fits))
        })
    }

    /// Makes a device of a backend that was opened by other means, such as from raw handles.
    pub fn adopt(&self, backend: Box<dyn ComputeBackend>) -> Result<Device> {
        let builtins = self.backend(backend.info().scheme)?.builtins;
        let mut drivers: Vec<_> = self.backends.iter().map(|known| known.driver.clone()).collect();
        drivers.sort_by_key(|driver| {
            let place = self.auto_order.iter().position(|&(scheme, _)| scheme == driver.scheme());
            place.unwrap_or(usize::MAX)
        });
        let device = Device::new(backend, builtins, self.cache.clone(), drivers)?;
        self.on_open.iter().for_each(|hook| hook(&device));
        Ok(device)
    }

    fn backend(&self, scheme: &str) -> Result<&Registered> {
        self.backends.iter().find(|known| known.driver.scheme() == scheme).ok_or_else(|| {
            let known: Vec<_> = self.schemes().chain([AUTO]).collect();
            let reason = format!("it is not in this build, whose schemes are {}", known.join(", "));
            Error::Unavailable { backend: scheme.to_owned(), reason }
        })
    }

    fn default_name(&self) -> Result<DeviceName> {
        self.device_name(self.default_device.as_deref().unwrap_or(AUTO))
    }

    fn device_name(&self, url: &str) -> Result<DeviceName> {
        if self.schemes().chain([AUTO]).any(|scheme| scheme.eq_ignore_ascii_case(url)) {
            return self.device_name(&format!("{url}://"));
        }
        match url.parse()? {
            Url { device: Some(name), path: None } => Ok(name),
            _ => Err(bad_url(
                url,
                "a device is wanted here, as scheme://platform:device with no path",
            )),
        }
    }

    fn open_named(&self, name: &DeviceName) -> Result<Device> {
        self.first_able(name, None, |device| Ok((device, true)))
    }

    fn build_named(&self, name: &DeviceName, source: &Source) -> Result<Program> {
        self.first_able(name, Some(source.language), |device| {
            let program = device.build(source)?;
            // A backend that translates OpenCL C may build a program and refuse some of its kernels.
            let may_refuse = name.scheme == AUTO && source.language == Language::OpenClC;
            let suits = program.signatures().iter().all(|kernel| {
                kernel.suits(device.info()) && (!may_refuse || program.kernel(&kernel.name).is_ok())
            });
            Ok((program, suits))
        })
    }

    fn pick(&self, devices: &[DeviceInfo], choice: Choice) -> Result<DeviceInfo> {
        choice.pick(devices, self.gpu_offset).cloned().ok_or_else(|| {
            self.no_device(match self.gpu_offset {
                0 => choice.to_string(),
                offset => format!("{choice} with CL_GPUOFFSET={offset}"),
            })
        })
    }

    fn no_device(&self, wanted: String) -> Error {
        let devices = self.schemes().flat_map(|scheme| self.devices(scheme).unwrap_or_default());
        Error::NoDevice { wanted, existing: devices.map(|info| info.to_string()).collect() }
    }

    fn open_listed(&self, info: &DeviceInfo) -> Result<Device> {
        let key = position(info);
        let mut opened = self.opened.lock();
        if let Some(device) = opened.get(&key).and_then(WeakDevice::upgrade) {
            return Ok(device);
        }
        let device = self.adopt(self.driver(info.scheme)?.open(info)?)?;
        opened.insert(key, device.downgrade());
        Ok(device)
    }
}

fn position(info: &DeviceInfo) -> Position {
    (info.scheme, info.platform.index, info.index)
}
