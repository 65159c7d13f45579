//! wgpu's device and queue, with their errors as values.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use atomlane_core::{Error, Result};
use naga::valid::Capabilities;
use parking_lot::Mutex;
use wgpu::{BufferUsages, ErrorFilter, Features};

/// What a compute shader may use if the adapter has it.
const OPTIONAL: [(Features, Capabilities); 11] = [
    (Features::SHADER_F64, Capabilities::FLOAT64),
    (Features::SHADER_F16, Capabilities::SHADER_FLOAT16),
    (Features::SHADER_I16, Capabilities::SHADER_INT16),
    (Features::SHADER_INT64, Capabilities::SHADER_INT64),
    (Features::SHADER_INT64_ATOMIC_MIN_MAX, Capabilities::SHADER_INT64_ATOMIC_MIN_MAX),
    (Features::SHADER_INT64_ATOMIC_ALL_OPS, Capabilities::SHADER_INT64_ATOMIC_ALL_OPS),
    (Features::SHADER_FLOAT32_ATOMIC, Capabilities::SHADER_FLOAT32_ATOMIC),
    (Features::SUBGROUP, Capabilities::SUBGROUP),
    (Features::SUBGROUP_BARRIER, Capabilities::SUBGROUP_BARRIER),
    (Features::MEMORY_DECORATION_COHERENT, Capabilities::MEMORY_DECORATION_COHERENT),
    (Features::MEMORY_DECORATION_VOLATILE, Capabilities::MEMORY_DECORATION_VOLATILE),
];

/// How long a wait for a GPU polls before it sleeps, since waking takes longer than small work does.
const SPIN: Duration = Duration::from_millis(1);

/// The number of a submission. Later ones have higher numbers.
pub type Serial = u64;

pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    failure: Arc<Failure>,
    /// Zero for a software adapter, which needs the core.
    spin: Duration,
}

/// What ended the device. A loss comes first, since it causes other errors before it is reported.
#[derive(Default)]
struct Failure {
    loss: OnceLock<Error>,
    command: OnceLock<Error>,
}

/// What shaders may use on a device with these features. The rest is judged by wgpu.
pub fn capabilities(features: Features) -> Capabilities {
    let lacking = OPTIONAL.into_iter().filter(|&(feature, _)| !features.contains(feature));
    lacking.fold(Capabilities::all(), |left, (_, capability)| left - capability)
}

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        /// Some drivers fail if two threads start them at the same time.
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = OPENING.lock();

        let wanted = OPTIONAL.iter().fold(Features::TIMESTAMP_QUERY, |all, &(one, _)| all | one);
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            ..Default::default()
        }))
        .map_err(|cause| driver_error("opening the wgpu device", cause))?;

        let failure = Arc::<Failure>::default();
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |cause| {
            on_error.command.get_or_init(|| driver_error("a wgpu command", cause));
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.loss.get_or_init(|| lost(format!("{reason:?} {message}").trim()));
        });
        let is_software = adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        let spin = if is_software { Duration::ZERO } else { SPIN };
        Ok(Self { limits: device.limits(), device, queue, failure, spin })
    }

    /// Gives the error that ended the device, if one has.
    pub fn check(&self) -> Result<()> {
        let Failure { loss, command } = &*self.failure;
        loss.get().or(command.get()).map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Ends the device, and gives the first reason for that.
    pub fn fail(&self, cause: impl ToString) -> Error {
        self.failure.loss.get_or_init(|| lost(&cause.to_string())).clone()
    }

    /// Makes an object, whose failure does not end the device.
    pub fn create<T>(
        &self,
        make: impl FnOnce(&wgpu::Device) -> T,
        explain: impl FnOnce(wgpu::Error) -> Error,
    ) -> Result<T> {
        let scopes = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory]
            .map(|filter| self.device.push_error_scope(filter));
        let made = make(&self.device);
        let mut cause = None;
        for scope in scopes.into_iter().rev() {
            cause = cause.or(pollster::block_on(scope.pop()));
        }
        self.check()?;
        cause.map_or(Ok(made), |cause| Err(explain(cause)))
    }

    /// Makes a buffer of zeros for the backend's own use.
    pub fn buffer(&self, size: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        self.create(
            |device| new_buffer(device, size, usage),
            |cause| driver_error("making a wgpu buffer", cause),
        )
    }

    pub fn submit(&self, commands: wgpu::CommandBuffer) -> Result<Serial> {
        let core = self.queue.as_core().zip(commands.as_core());
        let serial = core.and_then(|(queue, commands)| queue.submit(&[commands]));
        if serial.is_none() || self.check().is_err() {
            // wgpu reports some losses only to a wait.
            self.wait(None)?;
        }
        serial.ok_or_else(|| self.fail("it takes no more work"))
    }

    /// Waits for one submission, or for all. It goes through wgpu's core, since
    /// `wgpu::Device::poll` panics if the device is lost.
    pub fn wait(&self, serial: Option<Serial>) -> Result<()> {
        let core = self.device.as_core().ok_or_else(|| self.fail("it is not a native device"))?;
        let poll =
            |timeout| core.poll(wgpu::wgt::PollType::Wait { submission_index: serial, timeout });
        let (start, mut is_done) = (Instant::now(), false);
        // A fault is left to the wait that sleeps, which meets it again.
        while !is_done && start.elapsed() < self.spin {
            is_done = poll(Some(Duration::ZERO)).is_ok();
        }
        if !is_done {
            poll(None).map_err(|cause| self.fail(cause))?;
        }
        self.check()
    }
}

pub fn new_buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    device.create_buffer(&descriptor)
}

pub fn driver_error(call: &'static str, cause: impl ToString) -> Error {
    Error::Driver { call, code: cause.to_string().trim().to_owned() }
}

fn lost(cause: &str) -> Error {
    driver_error("the wgpu device", format!("it is lost ({cause})"))
}
