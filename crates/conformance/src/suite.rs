//! Turning cases and devices into tests.

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use atomlane_core::{Device, DeviceInfo, Language, Registry, Result};
use libtest_mimic::{Arguments, Trial};

use crate::Fixture;

/// One test, to be run on each device that has what it needs.
#[derive(Clone, Copy)]
pub struct Case {
    /// Its name, which follows the device's.
    pub name: &'static str,
    /// What a device must have for it.
    pub needs: Needs,
    /// It fails by an error or a panic.
    pub run: fn(&Fixture) -> Result<()>,
}

/// Whether a device can run a case.
pub type Needs = fn(&DeviceInfo) -> bool;

/// Lists functions as [`Case`]s, under what they need: `cases!(needs => first, second; ...)`.
#[macro_export]
macro_rules! cases {
    ($($needs:expr => $($case:ident),+;)+) => {
        &[$($($crate::Case { name: concat!(module_path!(), "::", stringify!($case)), needs: $needs, run: $case }),+),+]
    };
}

pub(crate) const ANY: Needs = |_| true;
pub(crate) const KERNELS: Needs =
    |info| info.takes(Language::OpenClC) || info.takes(Language::Wgsl);
pub(crate) const F64: Needs = |info| info.f64;
pub(crate) const OPENCL_C: Needs = |info| info.takes(Language::OpenClC);

/// The cases that take long on a backend's software driver, by parts of their names. Their tests
/// end in `(long)`, so that a quick run can skip them.
const LONG: [(&str, &[&str]); 2] = [
    ("opencl", &["faults::"]),
    ("wgpu", &["faults::", "::random_", "query_sizes::", "opencl_c::groups"]),
];

/// A list of cases, and the backends to run them on.
pub struct Suite {
    registry: Registry,
    cases: Vec<Case>,
}

impl Suite {
    /// The conformance suite.
    pub fn new(registry: Registry) -> Self {
        Self::of(registry, &crate::cases::ALL.concat())
    }

    /// Other cases, to be run in the same way.
    pub fn of(registry: Registry, cases: &[Case]) -> Self {
        Self { registry, cases: cases.to_vec() }
    }

    /// Runs on every device of these backends, taking the usual test arguments from the command line.
    pub fn run(&self, schemes: &[&str]) -> ExitCode {
        let required = std::env::var("ATOMLANE_REQUIRE").unwrap_or_default();
        let required: Vec<_> = required.split(',').map(str::trim).collect();
        let mut trials = Vec::new();
        // Keeps each device open from its first case to its last.
        let open = Arc::new(Mutex::new(Vec::new()));
        for scheme in schemes {
            match self.registry.devices(scheme) {
                Ok(devices) if !devices.is_empty() => {
                    trials.extend(devices.iter().flat_map(|info| self.trials_on(info, &open)))
                }
                none => {
                    let reason =
                        none.err().map_or("it has no device".to_owned(), |error| error.to_string());
                    let missing =
                        Trial::test(format!("{scheme}:// has a device"), || Err(reason.into()));
                    trials.push(missing.with_ignored_flag(!required.contains(scheme)));
                }
            }
        }
        libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
    }

    fn trials_on(&self, info: &DeviceInfo, open: &Arc<Mutex<Vec<Device>>>) -> Vec<Trial> {
        let trial = |&Case { name, needs, run }: &Case, language, suffix: &str| {
            let own = name.strip_prefix("atomlane_conformance::cases::");
            let mut parts =
                LONG.iter().filter(|long| long.0 == info.scheme).flat_map(|long| long.1);
            let is_long = own.is_some_and(|name| parts.any(|part| name.contains(part)));
            let (name, length) = (own.unwrap_or(name), if is_long { " (long)" } else { "" });
            let (registry, subject, open) = (self.registry.clone(), info.clone(), open.clone());
            let test = move || {
                let fixture = Fixture::new(registry, &subject, language)?;
                open.lock()?.push(fixture.device.clone());
                run(&fixture)?;
                Ok(fixture.check_guards()?)
            };
            Trial::test(format!("{info} {name}{suffix}{length}"), test)
                .with_ignored_flag(!needs(info))
        };
        let mut trials = Vec::new();
        for case in &self.cases {
            let runs_with = |languages: &[Language]| {
                let languages = languages.iter().copied().filter(|&one| info.takes(one)).collect();
                (case.needs)(&DeviceInfo { languages, ..info.clone() })
            };
            // A case that either language would serve is run in each.
            let is_for_wgsl = runs_with(&[Language::Wgsl]) && !runs_with(&[]);
            let is_for_opencl_c = !is_for_wgsl || runs_with(&[Language::OpenClC]);
            trials.extend(is_for_opencl_c.then(|| trial(case, Language::OpenClC, "")));
            let suffix = if is_for_opencl_c { " in WGSL" } else { "" };
            trials.extend(is_for_wgsl.then(|| trial(case, Language::Wgsl, suffix)));
        }
        trials
    }
}
