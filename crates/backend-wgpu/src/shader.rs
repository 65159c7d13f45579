//! Reading WGSL and SPIR-V into a valid naga module.

use std::borrow::Cow;
use std::error::Error as StdError;

use atomlane_core::{Error, Language, Place, Result, Signature, Source};
use naga::back::pipeline_constants::process_overrides;
use naga::front::{spv, wgsl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage, Span};

use crate::interface::Interface;
use crate::overrides;

/// The build option that drops bounds checks, loop bounds and the zeroing of workgroup memory.
/// The program's kernels then need the `unsafe` launch.
pub const UNCHECKED: &str = "-unchecked";

const MOST_WGSL_BYTES: usize = 1 << 20;

/// A program's module, with its compute entry points only.
pub struct Shader {
    pub name: String,
    pub module: Module,
    /// One for each entry point.
    pub interfaces: Vec<Interface>,
    pub is_checked: bool,
    /// The length of its source.
    pub bytes: usize,
}

/// Reads the signatures of a WGSL or Vulkan SPIR-V program without a device.
pub fn signatures(source: &Source) -> Result<Vec<Signature>> {
    Ok(Shader::read(source, Capabilities::all())?.signatures())
}

/// Whether a SPIR-V module is in Vulkan's dialect, and not in OpenCL's.
pub fn is_vulkan_spirv(module: &[u8]) -> bool {
    const HEADER_BYTES: usize = 20;
    const OP_CAPABILITY: [u8; 4] = [17, 0, 2, 0];
    const SHADER: [u8; 4] = [1, 0, 0, 0];
    let instructions = module.get(HEADER_BYTES..).unwrap_or_default().chunks(8);
    instructions.map_while(|words| words.strip_prefix(&OP_CAPABILITY)).any(|name| name == SHADER)
}

impl Shader {
    pub fn read(source: &Source, capabilities: Capabilities) -> Result<Self> {
        let (name, bytes) = (source.name(), source.parts.iter().map(|part| part.bytes.len()).sum());
        if source.language == Language::Wgsl && bytes > MOST_WGSL_BYTES {
            return Err(Error::limit(format!("the size in bytes of {name}"), MOST_WGSL_BYTES));
        }
        if let Some(option) = source.options.iter().find(|option| *option != UNCHECKED) {
            return Err(Error::Unsupported(format!(
                "wgpu has no build option `{option}`; its only one is `{UNCHECKED}`"
            )));
        }
        if source.language == Language::SpirV && !source.defines.is_empty() {
            return Err(Error::Invalid(format!("{name} is SPIR-V, which takes no macros")));
        }
        let (module, info) = with_deep_stack(&name, bytes, || read_module(source, capabilities))?;
        let interfaces = (0..module.entry_points.len())
            .map(|entry| Interface::of(&module, &info, entry))
            .collect();
        Ok(Self { name, module, interfaces, is_checked: source.options.is_empty(), bytes })
    }

    /// The shader of a module that was translated from OpenCL C, which has its own checks.
    pub fn generated(
        name: &str,
        module: Module,
        capabilities: Capabilities,
        bytes: usize,
    ) -> Result<Self> {
        let failed = |error: Box<naga::WithSpan<naga::valid::ValidationError>>| Error::Build {
            program: name.to_owned(),
            log: causes(error.as_inner()),
        };
        let info = Validator::new(ValidationFlags::all(), capabilities)
            .validate(&module)
            .map_err(failed)?;
        let interfaces = vec![Interface::of(&module, &info, 0)];
        Ok(Self { name: name.to_owned(), module, interfaces, is_checked: false, bytes })
    }

    pub fn signatures(&self) -> Vec<Signature> {
        self.interfaces.iter().map(|interface| interface.signature.clone()).collect()
    }
}

/// naga recurses as deep as a shader nests, and can panic on a malformed module. So it runs on a
/// thread whose stack, which takes memory only as it is used, grows with the source.
pub fn with_deep_stack<T: Send>(
    program: &str,
    source_bytes: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let stack = (source_bytes.min(MOST_WGSL_BYTES) + 4096).saturating_mul(4096);
    let failed = |log| Error::Build { program: program.to_owned(), log };
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("atomlane-naga".to_owned());
        let thread = builder.stack_size(stack).spawn_scoped(scope, work);
        let outcome = thread.map_err(|cause| failed(cause.to_string()))?.join();
        outcome.map_err(|_| failed("the shader compiler crashed on it".to_owned()))?
    })
}

fn read_module(source: &Source, capabilities: Capabilities) -> Result<(Module, ModuleInfo)> {
    let failed = |log| Error::Build { program: source.name(), log };
    let mut text = Text::default();
    let mut module = match (source.language, &source.parts[..]) {
        (Language::Wgsl, _) => {
            text = Text::of(source);
            text.parse(capabilities).map_err(failed)?
        }
        (Language::SpirV, [part]) if is_vulkan_spirv(&part.bytes) => {
            spv::parse_u8_slice(&part.bytes, &spv::Options::default())
                .map_err(|error| failed(causes(&error)))?
        }
        _ => {
            return Err(failed("wgpu takes WGSL, or one SPIR-V module in Vulkan's dialect".into()));
        }
    };
    module.entry_points.retain(|entry| entry.stage == ShaderStage::Compute);
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module).map_err(
        // The last span is the innermost.
        |error| {
            failed(text.blame(error.spans().last().map(|span| span.0), &causes(error.as_inner())))
        },
    )?;
    let values = overrides::values(&module, source).map_err(failed)?;
    let (module, info) =
        process_overrides(&module, &info, None, &values).map_err(|error| failed(causes(&error)))?;
    Ok((module.into_owned(), info.into_owned()))
}

fn causes(error: &(dyn StdError + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// A program's WGSL as one text.
#[derive(Default)]
struct Text<'a> {
    whole: String,
    /// Each part's name and first byte.
    parts: Vec<(&'a str, usize)>,
}

impl<'a> Text<'a> {
    /// Defines become constants, unless they set overrides. They go last, since directives must come first.
    fn of(source: &'a Source) -> Self {
        let files = source.parts.iter().map(|part| (part.name.as_str(), part.text()));
        let overrides = overrides::declared(source);
        let defines = (source.defines.iter().filter(|(name, _)| !overrides.contains(name)))
            .map(|(name, value)| ("<define>", Cow::from(format!("const {name} = {value};"))));
        let mut text = Self::default();
        for (name, part) in files.chain(defines) {
            text.parts.push((name, text.whole.len()));
            text.whole.extend([&part, "\n"]);
        }
        text
    }

    fn parse(&self, capabilities: Capabilities) -> Result<Module, String> {
        let options = wgsl::Options { capabilities, ..wgsl::Options::new() };
        wgsl::Frontend::new_with_options(options).parse(&self.whole).map_err(|error| {
            let notes = error.notes().map(|note| format!("\nnote: {note}"));
            let place = error.labels().next().map(|(span, _)| span);
            self.blame(place, error.message()) + &notes.collect::<String>()
        })
    }

    /// A message, with the file and line of `span` if it has one.
    fn blame(&self, span: Option<Span>, message: &str) -> String {
        let placed = || {
            let at = span?.to_range()?.start;
            let &(file, start) = self.parts.iter().rfind(|&&(_, start)| start <= at)?;
            let before = self.whole.get(start..at)?;
            let line_start = before.rfind('\n').map_or(0, |end| end + 1);
            let place = Place {
                file: file.to_owned(),
                line: before.matches('\n').count() as u64 + 1,
                column: before[line_start..].chars().count() as u64 + 1,
            };
            let line = self.whole[start + line_start..].lines().next().unwrap_or_default();
            Some(format!("{place}: error: {message}\n{line:.200}"))
        };
        placed().unwrap_or_else(|| format!("error: {message}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::capabilities;

    #[test]
    fn f64_is_refused_by_name_on_an_adapter_without_it() {
        let source = Source::text("wide.wgsl", "enable wgpu_f64;\nvar<private> x: f64;");
        assert!(Shader::read(&source, capabilities(wgpu::Features::SHADER_F64)).is_ok());
        let refusal = Shader::read(&source, capabilities(wgpu::Features::empty())).err().unwrap();
        let message = refusal.to_string();
        assert!(message.contains("wide.wgsl:1:8") && message.contains("f64"), "{message}");
    }
}
