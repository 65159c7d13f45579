//! Compiles CUDA C++, and has the compiler say what each kernel takes.
//!
//! No reader short of a C++ compiler knows what a type is. So templates that are added to the
//! program turn each kernel's parameters into numbers, and NVRTC reports them as part of a symbol.

use std::fmt::Write;

use atomlane_clc::Unit;
use atomlane_core::{AddressSpace, Element, Error, Param, ParamKind, Result, Scalar, Signature};

use super::Cubin;
use super::declarations::{self, Declaration, Spelling};
use super::nvrtc::{Nvrtc, Request};
use super::ptx;

const PROBE: &str = include_str!("probe.h");

/// The bits of a code, and its kinds from 2 on, as in `probe.h`.
const POINTER: u64 = 1 << 12;
const READ_ONLY: u64 = 1 << 13;
const SCALARS: [Scalar; 11] = {
    use Scalar::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

const INTEGERS: &str = "
    typedef signed char int8_t; typedef short int16_t; typedef int int32_t;
    typedef long long int64_t; typedef long long intptr_t;
    typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
    typedef unsigned long long uint64_t; typedef unsigned long long uintptr_t;
    namespace std {
        using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::size_t;
        using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
    }";

/// NVRTC has no standard headers, though it has built in what kernels want from most of these.
const HEADERS: [(&str, &str); 11] = [
    ("stdint.h", INTEGERS),
    ("cstdint", INTEGERS),
    ("assert.h", ""),
    ("cmath", ""),
    ("cstdio", ""),
    ("cuda.h", ""),
    ("cuda_runtime.h", ""),
    ("device_launch_parameters.h", ""),
    ("math.h", ""),
    ("stddef.h", ""),
    ("stdio.h", ""),
];

pub fn compile(nvrtc: &Nvrtc, name: &str, unit: &Unit, mut options: Vec<String>) -> Result<Cubin> {
    let tokens = unit.tokens()?;
    let all = declarations::kernels(&tokens.iter().map(String::as_str).collect::<Vec<_>>());
    let (mut kernels, mut notes) = (Vec::new(), String::new());
    for kernel in &all {
        let reason = match all.iter().filter(|other| other.name == kernel.name).count() {
            _ if kernel.is_template => "is a template",
            2.. => "is overloaded",
            _ => {
                kernels.push(kernel);
                continue;
            }
        };
        let note = format!("`{}` {reason}, so it cannot be launched by name", kernel.name);
        if !notes.contains(&note) {
            _ = writeln!(notes, "{note}; call its code from a plain kernel");
        }
    }

    let addresses = kernels.iter().map(|kernel| format!("&::{}", kernel.name));
    let probes = addresses
        .clone()
        .map(|address| format!("&atomlane_described<atomlane_params<decltype({address})>>"));
    options.push("--device-as-default-execution-space".to_owned());
    // The user's folders are left out: their files are inlined, so that the cache's key covers them.
    let toolkit = nvrtc.toolkit.as_deref().unwrap_or("/usr/local/cuda".as_ref());
    let folders = ["include", "include/cccl"].map(|folder| toolkit.join(folder));
    options.extend(folders.map(|folder| format!("--include-path={}", folder.display())));
    let output = nvrtc.compile(Request {
        name,
        // The user's macros are defined after the probe, and cannot disturb it.
        text: &format!("#line 1 \"<atomlane>\"\n{PROBE}{}", unit.driver_text()),
        options: &options,
        headers: &HEADERS,
        expressions: &addresses.chain(probes).collect::<Vec<_>>(),
    })?;
    if kernels.is_empty() && !notes.is_empty() {
        return Err(Error::Build { program: name.to_owned(), log: notes });
    }

    let (symbols, descriptions) = output.symbols.split_at(kernels.len());
    let entries = ptx::entries(&output.ptx);
    let described = kernels.iter().zip(symbols).zip(descriptions);
    let signatures = described.map(|((kernel, symbol), description)| {
        let mut signature = signature(kernel, description);
        if let Some(entry) = entries.iter().find(|entry| entry.signature.name == *symbol) {
            signature.params.extend(entry.shared.clone());
            signature.group_size = entry.signature.group_size;
        }
        signature
    });
    Ok(Cubin {
        signatures: signatures.collect(),
        symbols: symbols.to_vec(),
        image: output.image,
        log: unit.log(&(notes + &output.log)),
    })
}

fn signature(kernel: &Declaration, description: &str) -> Signature {
    // In a mangled name, a template's `unsigned long long` argument is `Ly`, the number and `E`.
    let codes = description.split("Ly").filter_map(|rest| rest.split_once('E')?.0.parse().ok());
    let (codes, unknown): (Vec<u64>, _) = (codes.collect(), Spelling::default());
    let params = codes.iter().enumerate().map(|(index, &code)| {
        let agree = kernel.params.len() == codes.len();
        let spelling = if agree { &kernel.params[index] } else { &unknown };
        let element = match code & 15 {
            0 => Element::Void,
            1 => Element::opaque_struct(
                spelling.type_word.clone().unwrap_or("struct".into()),
                (code >> 16) as usize,
            ),
            kind => {
                Element::Numbers { scalar: SCALARS[kind as usize - 2], width: (code >> 4) as u8 }
            }
        };
        let kind = match code & POINTER {
            0 => ParamKind::Value(element),
            _ => ParamKind::Pointer {
                element,
                space: AddressSpace::Global,
                writable: code & READ_ONLY == 0,
            },
        };
        Param { name: spelling.name.clone().unwrap_or_else(|| format!("arg{index}")), kind }
    });
    Signature { name: kernel.name.clone(), params: params.collect(), group_size: None }
}
