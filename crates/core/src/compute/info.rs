//! What is known of a device before it is opened.

use std::fmt;

use serde::Serialize;

use crate::{Error, Language};

/// A platform: one vendor's implementation of an API.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PlatformInfo {
    /// Its position among its backend's platforms.
    pub index: usize,
    /// Its name.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// The API version that it reports.
    pub version: String,
}

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// Another accelerator. It counts as a GPU when one is chosen.
    Accelerator,
    /// The host's processor.
    Cpu,
    /// None of those.
    #[default]
    Other,
}

/// A device's names and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct DeviceInfo {
    /// The URL scheme of its backend.
    pub scheme: &'static str,
    /// Its platform.
    pub platform: PlatformInfo,
    /// Its position among its platform's devices.
    pub index: usize,
    /// Its name.
    pub name: String,
    /// What sort of processor it is.
    pub kind: DeviceKind,
    /// The API version that it reports.
    pub version: String,
    /// Its driver's version.
    pub driver: String,
    /// Its cores or multiprocessors, or 0 if the API does not say.
    pub compute_units: u32,
    /// Its memory in bytes, or 0 if the API does not say.
    pub global_memory: u64,
    /// The local memory of one work-group, in bytes.
    pub local_memory: u64,
    /// The largest buffer, in bytes.
    pub max_allocation: u64,
    /// The most work-items in a group.
    pub max_group_size: usize,
    /// The most work-items of a group along each dimension.
    pub max_group_dimensions: [usize; 3],
    /// The fewest work-items that a full sub-group may have, or 0 if kernels have no sub-groups.
    pub min_sub_group_size: usize,
    /// A kernel gets a slice of a buffer in place if it starts at a multiple of so many bytes, and
    /// else through a copy.
    pub buffer_alignment: usize,
    /// Whether kernels can use `double`.
    pub f64: bool,
    /// Whether kernels can take images and samplers.
    pub images: bool,
    /// Whether it has shared virtual memory.
    pub svm: bool,
    /// The languages that it builds.
    pub languages: Vec<Language>,
    /// What to install for it to build more languages, if a compiler is missing.
    pub missing: Option<String>,
}

impl DeviceInfo {
    /// Whether it is a GPU or another accelerator.
    pub fn is_gpu(&self) -> bool {
        matches!(self.kind, DeviceKind::Gpu | DeviceKind::Accelerator)
    }

    /// Whether it builds programs in `language`.
    pub fn takes(&self, language: Language) -> bool {
        self.languages.contains(&language)
    }

    /// The error for a program in a language that this device does not take.
    pub fn refusal(&self, language: Language) -> Error {
        let taken: Vec<_> = self.languages.iter().map(Language::to_string).collect();
        let advice = match &self.missing {
            Some(missing) => format!(": {missing}"),
            None if taken.is_empty() => String::new(),
            None => format!("; use {}", taken.join(" or ")),
        };
        Error::Unsupported(format!("{self} does not support {language}{advice}"))
    }

    /// The error for an allocation that this device cannot make.
    pub fn out_of_memory(&self, bytes: u64, reason: impl fmt::Display) -> Error {
        Error::OutOfMemory { device: self.to_string(), bytes, reason: reason.to_string() }
    }
}

/// Prints a URL that names the device.
impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Names match as substrings, so each can stop short of a URL's separators.
        let platform = self.platform.name.split([':', '/']).next().unwrap_or_default();
        let device = self.name.split('/').next().unwrap_or_default();
        write!(f, "{}://{platform}:{device}", self.scheme)
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gpu => "GPU",
            Self::Accelerator => "accelerator",
            Self::Cpu => "CPU",
            Self::Other => "other",
        })
    }
}
