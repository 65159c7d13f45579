//! Saying what a device lacks for some work, and which device has it.

use crate::{Device, DeviceInfo, Error, Language, ParamKind, Signature};

impl Device {
    /// The error for work that needs `what`, such as `f64 arithmetic`, which this device lacks.
    /// It gives the URL of a device that `has` it, if there is one.
    pub fn lacks(&self, what: &str, has: impl Fn(&DeviceInfo) -> bool) -> Error {
        Error::Unsupported(format!("{self} has no {what}{}", self.instead(has)))
    }

    /// The end of a message that names the first device, in `auto`'s order, that is `able`.
    pub(crate) fn instead(&self, able: impl Fn(&DeviceInfo) -> bool) -> String {
        let listed = self.0.drivers.iter().flat_map(|driver| driver.devices().unwrap_or_default());
        let mut others = listed.filter(|other| other != self.info() && able(other));
        others.next().map(|other| format!("; use the device `{other}`")).unwrap_or_default()
    }

    /// Adds to a failed build what the device lacks, if the program's `text` mentions such a thing.
    pub(crate) fn explain_failure(&self, language: Language, text: &[u8], error: Error) -> Error {
        let is_shader = (language == Language::SpirV).then(|| has_shader_capability(text));
        let (info, text) = (self.info(), String::from_utf8_lossy(text));
        let words = || text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let is_f64 = |word: &str| {
            matches!(word, "f64" | "cl_khr_fp64")
                || word.trim_end_matches(char::is_numeric) == "double"
        };
        let is_image = |word| matches!(word, "image1d_t" | "image2d_t" | "image3d_t");
        let (f64, images) = (words().any(is_f64), words().any(is_image));
        let able = |other: &DeviceInfo| {
            let has_dialect = is_shader.is_none_or(|own| own == other.takes(Language::Wgsl));
            has_dialect && other.takes(language) && (other.f64 || !f64) && (other.images || !images)
        };
        let note = match error.unplaced() {
            Error::Limit { .. } | Error::Io { .. } => return error,
            _ if !info.takes(language) => {
                return Error::Unsupported(format!("{error}{}", self.instead(able)));
            }
            _ if f64 && !info.f64 => self.lacks("f64 arithmetic", able),
            _ if images && !info.images => self.lacks("images", able),
            _ => return error,
        };
        match error {
            Error::Build { program, log } => {
                Error::Build { program, log: format!("{log}\n{note}") }
            }
            other => Error::Unsupported(format!("{other}\n{note}")),
        }
    }
}

/// Whether a SPIR-V module is in Vulkan's dialect and not OpenCL's. Its capabilities follow its header.
fn has_shader_capability(module: &[u8]) -> bool {
    const OP_CAPABILITY: u32 = 2 << 16 | 17;
    const SHADER: u32 = 1;
    let words =
        Vec::from_iter(module.as_chunks().0.iter().skip(5).map(|&word| u32::from_le_bytes(word)));
    let mut capabilities = words.as_chunks().0.iter().take_while(|[op, _]| *op == OP_CAPABILITY);
    capabilities.any(|&[_, capability]| capability == SHADER)
}

impl Signature {
    pub(crate) fn takes_images(&self) -> bool {
        let is_image =
            |kind: &ParamKind| matches!(kind, ParamKind::Image { .. } | ParamKind::Sampler);
        self.params.iter().any(|param| is_image(&param.kind))
    }

    /// Whether a device has all that the parameters and the demanded group size call for.
    pub(crate) fn suits(&self, device: &DeviceInfo) -> bool {
        let group = self.group_size.unwrap_or([1; 3]);
        (device.images || !self.takes_images()) && device.has_room_for(group, 0)
    }
}

impl DeviceInfo {
    pub(crate) fn has_room_for(&self, group: [usize; 3], local_bytes: u64) -> bool {
        group.into_iter().fold(1, usize::saturating_mul) <= self.max_group_size
            && group.into_iter().zip(self.max_group_dimensions).all(|(size, most)| size <= most)
            && local_bytes <= self.local_memory
    }

    /// Whether it can do all that atomlane itself asks of a device: tables, and arithmetic in f64.
    /// A GPU needs the built-in kernels for that.
    pub(crate) fn is_complete(&self) -> bool {
        let runs_kernels = self.takes(Language::OpenClC) && self.has_room_for([32, 1, 1], 16 << 10);
        self.f64 && (runs_kernels || !self.is_gpu())
    }
}
