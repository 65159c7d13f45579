//! The ways to pick one of a backend's devices.

use std::fmt;

use crate::{DeviceInfo, DeviceKind};

/// Which of a backend's devices to open. Indexes count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice<'a> {
    /// The device whose names hold these case-blind substrings. Of several, a GPU comes first.
    Named {
        /// Part of the platform's name.
        platform: &'a str,
        /// Part of the device's name.
        device: &'a str,
    },
    /// The nth GPU or accelerator across all platforms, shifted by `CL_GPUOFFSET`.
    Gpu(usize),
    /// The nth device of any kind across all platforms.
    Nth(usize),
    /// A device by position.
    Indexes {
        /// The platform's index.
        platform: usize,
        /// The device's index on that platform.
        device: usize,
    },
    /// `Gpu(0)` if there is any GPU, else the first CPU.
    GpuElseCpu,
}

impl Choice<'_> {
    pub(crate) fn pick(self, devices: &[DeviceInfo], gpu_offset: usize) -> Option<&DeviceInfo> {
        let holds = |name: &str, part: &str| name.to_lowercase().contains(&part.to_lowercase());
        let has_gpu = devices.iter().any(DeviceInfo::is_gpu);
        let mut all = devices.iter();
        match self {
            Self::Named { platform: "", device: "" } | Self::GpuElseCpu if has_gpu => {
                Self::Gpu(0).pick(devices, gpu_offset)
            }
            Self::Named { platform, device } => all
                .filter(|info| holds(&info.platform.name, platform) && holds(&info.name, device))
                .min_by_key(|info| !info.is_gpu()),
            Self::Gpu(index) => {
                all.filter(|info| info.is_gpu()).nth(index.checked_add(gpu_offset)?)
            }
            Self::Nth(index) => all.nth(index),
            Self::Indexes { platform, device } => {
                all.find(|info| (info.platform.index, info.index) == (platform, device))
            }
            Self::GpuElseCpu => all.find(|info| info.kind == DeviceKind::Cpu),
        }
    }
}

impl fmt::Display for Choice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named { platform, device } => {
                write!(f, "platform `{platform}` and device `{device}`")
            }
            Self::Gpu(index) => write!(f, "GPU {index}"),
            Self::Nth(index) => write!(f, "device {index}"),
            Self::Indexes { platform, device } => {
                write!(f, "device {device} of platform {platform}")
            }
            Self::GpuElseCpu => f.write_str("a GPU or CPU"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PlatformInfo;

    fn machine() -> Vec<DeviceInfo> {
        [
            (0, "Soft", 0, "Cores", DeviceKind::Cpu),
            (1, "Acme", 0, "Acme CPU", DeviceKind::Cpu),
            (1, "Acme", 1, "Acme Card", DeviceKind::Gpu),
            (2, "Gate", 0, "Array", DeviceKind::Accelerator),
        ]
        .map(|(platform, platform_name, index, name, kind)| DeviceInfo {
            platform: PlatformInfo {
                index: platform,
                name: platform_name.into(),
                ..Default::default()
            },
            index,
            name: name.into(),
            kind,
            ..Default::default()
        })
        .into()
    }

    fn picked(choice: Choice, gpu_offset: usize) -> Option<String> {
        choice.pick(&machine(), gpu_offset).map(|info| info.name.clone())
    }

    #[test]
    fn each_choice_finds_its_device() {
        let named = |platform, device| Choice::Named { platform, device };
        for (choice, name) in [
            (named("", ""), Some("Acme Card")),
            (named("aCME", ""), Some("Acme Card")),
            (named("", "cpu"), Some("Acme CPU")),
            (named("soft", "card"), None),
            (Choice::Gpu(1), Some("Array")),
            (Choice::Gpu(2), None),
            (Choice::Nth(1), Some("Acme CPU")),
            (Choice::Indexes { platform: 1, device: 1 }, Some("Acme Card")),
            (Choice::Indexes { platform: 0, device: 1 }, None),
            (Choice::GpuElseCpu, Some("Acme Card")),
        ] {
            assert_eq!(picked(choice, 0).as_deref(), name, "{choice}");
        }
        assert_eq!(Choice::GpuElseCpu.pick(&machine()[..2], 0).unwrap().name, "Cores");
    }

    #[test]
    fn the_offset_shifts_gpus_only() {
        assert_eq!(picked(Choice::Gpu(0), 1).as_deref(), Some("Array"));
        assert_eq!(picked(Choice::Nth(0), 1).as_deref(), Some("Cores"));
        assert_eq!(picked(Choice::GpuElseCpu, 2), None, "a missing GPU is not replaced by a CPU");
    }
}
