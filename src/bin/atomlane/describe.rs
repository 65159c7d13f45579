//! `atomlane describe`.

use std::io::{self, Write};

use atomlane::{Element, Param, ParamKind, Registry, Result, Signature};
use serde_json::json;

use crate::kernel_file::KernelFile;
use crate::output;

/// Print each kernel's signature. With no --device it needs none, and assumes OpenCL C 1.2 with cl_khr_fp64
#[derive(clap::Args)]
#[command(after_help = "Example:\n  atomlane describe vec.cl -D REAL=float --format json")]
pub struct Describe {
    #[command(flatten)]
    program: KernelFile,
    /// How to print them
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Atomese,
}

impl Describe {
    pub fn run(self, registry: Option<&Registry>) -> Result<()> {
        let source = self.program.source()?;
        let signatures = match registry {
            Some(registry) => registry.build(&source)?.signatures().to_vec(),
            None => atomlane::signatures(&source)?,
        };
        output::print(|out| match self.format {
            Format::Text => signatures.iter().try_for_each(|kernel| write_text(out, kernel)),
            Format::Atomese => {
                writeln!(out, "{}", atomlane::atomese::kernel_description(&signatures))
            }
            Format::Json => {
                writeln!(out, "{:#}", signatures.iter().map(to_json).collect::<serde_json::Value>())
            }
        })
    }
}

fn write_text(out: &mut dyn Write, kernel: &Signature) -> io::Result<()> {
    match kernel.group_size {
        Some([x, y, z]) => writeln!(out, "{}, in groups of {x},{y},{z}", kernel.name),
        None => writeln!(out, "{}", kernel.name),
    }?;
    kernel
        .params
        .iter()
        .try_for_each(|param| writeln!(out, "  {:<8}{param}", param.direction().to_string()))
}

fn to_json(kernel: &Signature) -> serde_json::Value {
    let params: Vec<_> = kernel.params.iter().map(param_to_json).collect();
    json!({ "name": kernel.name, "group_size": kernel.group_size, "params": params })
}

fn param_to_json(param: &Param) -> serde_json::Value {
    let (element, width, size) = match param.element() {
        Some(numbers @ Element::Numbers { scalar, width }) => {
            (scalar.to_string(), Some(width), Some(numbers.size()))
        }
        Some(Element::Struct { name, size, .. }) => (name.to_string(), None, Some(*size)),
        Some(Element::Void) => ("void".to_owned(), None, None),
        None => (param.kind.to_string(), None, None),
    };
    let space = match param.kind {
        ParamKind::Pointer { space, .. } => space.to_string(),
        _ => "private".to_owned(),
    };
    json!({
        "name": param.name,
        "element": element,
        "width": width,
        "size": size,
        "space": space,
        "direction": param.direction().to_string(),
    })
}
