//! `atomlane describe`.

use std::io::{self, Write};

use atomlane::{Element, Field, Language, Param, ParamKind, Registry, Result, Signature};
use serde_json::json;

use crate::kernel_file::{KernelFile, show_warnings};
use crate::{output, rust_types};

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
    /// The #[repr(C)] type for each struct
    Rust,
}

impl Describe {
    pub fn run(self, registry: Option<&Registry>) -> Result<()> {
        let source = self.program.source()?;
        let (signatures, log) = match (registry, source.language) {
            (Some(registry), _) => {
                let program = registry.build(&source)?;
                (program.signatures().to_vec(), program.log().to_owned())
            }
            (None, Language::OpenClC | Language::OpenClCpp) => {
                let unit = atomlane_clc::preprocess(&source, &Default::default())?;
                (unit.signatures()?, unit.log(""))
            }
            (None, _) => (atomlane::signatures(&source)?, String::new()),
        };
        show_warnings(&log);
        output::print(|out| match self.format {
            Format::Text => signatures.iter().try_for_each(|kernel| write_text(out, kernel)),
            Format::Atomese => {
                writeln!(out, "{}", atomlane::atomese::kernel_description(&signatures))
            }
            Format::Rust => out.write_all(rust_types::of(&signatures).as_bytes()),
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
    kernel.params.iter().try_for_each(|param| {
        writeln!(out, "  {:<8}{param}", param.direction().to_string())?;
        write_fields(out, param.element().map_or(&[], Element::fields), 0, 12)
    })
}

/// Offsets count from the start of the outermost struct.
fn write_fields(
    out: &mut dyn Write,
    fields: &[Field],
    start: usize,
    indent: usize,
) -> io::Result<()> {
    fields.iter().try_for_each(|field| {
        writeln!(out, "{:indent$}{field} at {}", "", start + field.offset)?;
        write_fields(out, field.element.fields(), start + field.offset, indent + 2)
    })
}

fn to_json(kernel: &Signature) -> serde_json::Value {
    let params: Vec<_> = kernel.params.iter().map(param_to_json).collect();
    json!({ "name": kernel.name, "group_size": kernel.group_size, "params": params })
}

fn element_to_json(element: &Element) -> serde_json::Value {
    let size = element.size();
    match element {
        Element::Numbers { scalar, width } => {
            json!({ "element": scalar.to_string(), "width": width, "size": size })
        }
        Element::Void => json!({ "element": "void", "width": null, "size": null }),
        Element::Struct { name, fields, .. } => {
            let fields: Vec<_> = fields.iter().map(field_to_json).collect();
            json!({ "element": name, "width": null, "size": size, "fields": fields })
        }
    }
}

fn field_to_json(field: &Field) -> serde_json::Value {
    let mut described = element_to_json(&field.element);
    described["name"] = json!(field.name);
    described["offset"] = json!(field.offset);
    described["lengths"] = json!(field.lengths);
    described
}

fn param_to_json(param: &Param) -> serde_json::Value {
    // An image's access shows in its direction.
    let kind = param.kind.to_string();
    let name = kind.trim_start_matches("write_only ").trim_start_matches("read_write ");
    let other = || json!({ "element": name, "width": null, "size": null });
    let mut described = param.element().map_or_else(other, element_to_json);
    let space = match param.kind {
        ParamKind::Pointer { space, .. } => space.to_string(),
        _ => "private".to_owned(),
    };
    described["name"] = json!(param.name);
    described["space"] = json!(space);
    described["direction"] = json!(param.direction().to_string());
    described
}
