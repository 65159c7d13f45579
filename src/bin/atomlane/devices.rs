//! `atomlane devices`.

use std::io::{self, Write};

use atomlane::{DeviceInfo, Error, Language, Registry, Result};
use serde_json::json;

use crate::output::{self, human_bytes};

/// List platforms and devices with their limits, and why a backend is missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  atomlane devices --json")]
pub struct Devices {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

type Listing = (&'static str, Result<Vec<DeviceInfo>>);

impl Devices {
    pub fn run(self, registry: &Registry, only_chosen: bool) -> Result<()> {
        let listings: Vec<Listing> = if only_chosen {
            let info = registry.best()?.info().clone();
            vec![(info.scheme, Ok(vec![info]))]
        } else {
            ["opencl", "cuda", "wgpu", "cpu"]
                .map(|scheme| (scheme, registry.devices(scheme)))
                .into()
        };
        output::print(|out| {
            if self.json {
                let backends: Vec<_> = listings.iter().map(to_json).collect();
                return writeln!(out, "{:#}", json!(backends));
            }
            listings.iter().try_for_each(|(scheme, devices)| match devices {
                Ok(devices) => devices.iter().try_for_each(|device| write_device(out, device)),
                Err(error) => writeln!(out, "{scheme}:// is unavailable: {}", reason(error)),
            })
        })
    }
}

fn reason(error: &Error) -> String {
    match error {
        Error::Unavailable { reason, .. } => reason.clone(),
        other => other.to_string(),
    }
}

fn to_json((scheme, devices): &Listing) -> serde_json::Value {
    let described = devices.iter().flatten().map(|device| {
        let mut fields = json!(device);
        fields["url"] = json!(device.to_string());
        fields["spirv"] = json!(device.takes(Language::SpirV));
        fields
    });
    json!({ "backend": scheme, "devices": described.collect::<Vec<_>>(), "unavailable": devices.as_ref().err().map(reason) })
}

fn write_device(out: &mut dyn Write, device: &DeviceInfo) -> io::Result<()> {
    let yes_no = |has| if has { "yes" } else { "no" }.to_owned();
    let known =
        |amount: u64, text: String| if amount == 0 { "not reported".to_owned() } else { text };
    let languages: Vec<_> = device.languages.iter().map(Language::to_string).collect();
    let (platform, [x, y, z]) = (&device.platform, device.max_group_dimensions);
    writeln!(out, "{device}")?;
    [
        ("platform", format!("{}: {}", platform.index, platform.name)),
        ("platform vendor", platform.vendor.clone()),
        ("platform version", platform.version.clone()),
        ("device", format!("{}: {}", device.index, device.name)),
        ("kind", device.kind.to_string()),
        ("version", device.version.clone()),
        ("driver", device.driver.clone()),
        ("compute units", known(device.compute_units.into(), device.compute_units.to_string())),
        ("global memory", known(device.global_memory, human_bytes(device.global_memory))),
        ("local memory", human_bytes(device.local_memory)),
        ("largest allocation", human_bytes(device.max_allocation)),
        ("work-group size", device.max_group_size.to_string()),
        ("work-item dimensions", format!("{x} x {y} x {z}")),
        ("f64", yes_no(device.f64)),
        ("images", yes_no(device.images)),
        ("SVM", yes_no(device.svm)),
        ("SPIR-V", yes_no(device.takes(Language::SpirV))),
        ("languages", languages.join(", ")),
        ("missing", device.missing.clone().unwrap_or_default()),
    ]
    .iter()
    .filter(|(_, value)| !value.is_empty())
    .try_for_each(|(name, value)| writeln!(out, "  {name:<22}{value}"))
}
