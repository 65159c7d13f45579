//! What a case is handed, and helpers that cases share.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use atomlane_core::{
    Buffer, Cache, Choice, Device, DeviceInfo, Kernel, Language, Program, Registry, Result, Source,
};
use bytemuck::Pod;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tempfile::TempDir;

use crate::tap::{Call, Hook, Tap};

const GUARD: [u8; 256] = [0xa5; 256];

/// The device under test, and a scratch folder.
pub struct Fixture {
    /// The device, which cases that run at the same time share.
    pub device: Device,
    /// The registry that it came from.
    pub registry: Registry,
    /// That of the suite's own kernels.
    language: Language,
    folder: TempDir,
    guards: Mutex<Vec<Buffer<u8>>>,
}

impl Fixture {
    pub(crate) fn new(registry: Registry, info: &DeviceInfo, language: Language) -> Result<Self> {
        let device = registry.choose(
            info.scheme,
            Choice::Indexes { platform: info.platform.index, device: info.index },
        )?;
        assert_eq!(device.info(), info, "the test runs on the device in its name");
        let folder =
            tempfile::Builder::new().prefix("atomlane tést ").tempdir().expect("a scratch folder");
        Ok(Self { device, registry, language, folder, guards: Mutex::default() })
    }

    /// The same hardware opened again, for a case that changes a device's settings.
    pub fn own_device(&self) -> Result<Device> {
        self.open(None, None)
    }

    /// [`own_device`](Self::own_device), with its cache in `folder`.
    pub fn device_with_cache(&self, folder: &Path) -> Result<Device> {
        self.open(Some(folder), None)
    }

    /// [`own_device`](Self::own_device), with `hook` called before each call to the backend.
    pub(crate) fn tapped_device(
        &self,
        hook: impl Fn(Call) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Device> {
        self.open(None, Some(Box::new(hook)))
    }

    pub(crate) fn open(&self, cache: Option<&Path>, hook: Option<Hook>) -> Result<Device> {
        let mut registry = self.registry.clone();
        if let Some(folder) = cache {
            registry.set_cache(Some(Cache::new(folder)));
        }
        let inner = registry.driver(self.device.info().scheme)?.open(self.device.info())?;
        registry.adopt(match hook {
            Some(hook) => Box::new(Tap { info: inner.info().clone(), inner, hook: hook.into() }),
            None => inner,
        })
    }

    /// A buffer that holds `data`, followed by guard bytes.
    pub fn buffer<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let guarded = self.device.upload(&[bytes, &GUARD].concat())?;
        self.guards.lock().unwrap().push(guarded.slice(bytes.len()..)?);
        guarded.slice(..bytes.len())?.cast()
    }

    pub(crate) fn check_guards(&self) -> Result<()> {
        for guard in self.guards.lock().unwrap().iter() {
            assert_eq!(guard.to_vec()?, GUARD, "something wrote past the end of a buffer");
        }
        Ok(())
    }

    /// A path in the scratch folder, whose name has a space and an accent.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the scratch folder.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// The suite's own kernels, in a language that the device takes.
    pub(crate) fn source(&self) -> Source {
        let source = if self.language == Language::OpenClC {
            Source::text("suite.cl", include_str!("../kernels/suite.cl"))
        } else {
            Source::text("suite.wgsl", include_str!("../kernels/suite.wgsl"))
        };
        source.reused()
    }

    pub(crate) fn program(&self) -> Result<Program> {
        self.device.build(&self.source())
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<Kernel> {
        self.program()?.kernel(name)
    }
}

/// Asserts that a call failed with a message that holds each of `words`.
#[track_caller]
pub fn assert_error<T>(outcome: Result<T>, words: &[&str]) {
    let Err(error) = outcome else {
        panic!("wanted an error with {words:?}, but the call succeeded")
    };
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "wanted {words:?} in: {message}");
}

/// Checks a property on the same random inputs at every run, and shrinks one that fails.
pub(crate) fn for_all<S: Strategy<Value: Debug>>(
    cases: u32,
    inputs: S,
    check: impl Fn(S::Value) -> Result<()>,
) -> Result<()> {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| Ok(check(input)?));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    Ok(())
}

/// Numbers below `bound` that are the same at every run, with small ones far more common.
pub(crate) fn skewed(seed: u64, bound: u32) -> impl Iterator<Item = u32> {
    let states = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
    });
    states.skip(2).map(move |state| {
        (((state >> 11) as f64 / (1u64 << 53) as f64).powi(3) * f64::from(bound)) as u32
    })
}
