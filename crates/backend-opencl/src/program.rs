//! Building programs from source, SPIR-V and cached binaries.

use std::ffi::CString;
use std::ptr::null_mut;

use atomlane_clc::{Fusion, Unit};
use atomlane_core::backend::{Compiled, Handle, Prepared};
use atomlane_core::{Error, Language, Result, Source};
use opencl3::error_codes::error_text;
use opencl3::program::{self as calls, CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, release_program};
use opencl3::types::cl_program;

use crate::devices::moves_loads;
use crate::object::{During, Object};
use crate::{OpenClBackend, canary, macros};

pub struct ClProgram(Object);

/// The state that it hands to [`compile`] is the preprocessed text, or `None` for SPIR-V.
pub fn prepare(backend: &OpenClBackend, source: &Source) -> Result<Prepared> {
    if !backend.found.info.takes(source.language) {
        return Err(backend.found.info.refusal(source.language));
    } else if source.checked {
        let reason = "an OpenCL driver has no checked build; use cpu://, cuda:// or wgpu://";
        return Err(Error::Unsupported(reason.to_owned()));
    }
    if source.language != Language::SpirV {
        let topic = format!("macros of {} {:?}", source.language, source.options);
        let unit = backend.notes.edit(&topic, |answers| {
            let ask = |questions: &_| macros::ask(backend, source, questions);
            atomlane_clc::preprocess_asking(source, &backend.found.target, answers, ask)
        })?;
        return Ok(Prepared { identity: unit.identity().into(), state: Handle::new(Some(unit)) });
    }
    match (&source.parts[..], &source.defines[..]) {
        ([module], []) => {
            Ok(Prepared { identity: module.bytes.clone(), state: Handle::new(None::<Unit>) })
        }
        _ => Err(Error::Invalid(format!(
            "{}: a SPIR-V program is one module, and takes no macros",
            source.name()
        ))),
    }
}

pub fn compile(backend: &OpenClBackend, source: &Source, prepared: &Prepared) -> Result<Compiled> {
    let unit: &Option<Unit> = prepared.state.get();
    let signatures = match unit {
        Some(unit) => unit.signatures(),
        // Read first, since drivers crash on malformed modules.
        None => Ok(atomlane_clc::spirv_signatures(&source.name(), &prepared.identity)?),
    };
    // Text with no readable signatures is best explained by the compiler's log, unless it is past
    // a limit, where the compiler might never finish.
    if let Err(error) = &signatures
        && matches!(error.unplaced(), Error::Limit { .. })
    {
        return Err(error.clone());
    }
    let (program, log) = build(backend, source, prepared)?;
    let log = unit.as_ref().map(|unit| unit.log(&log)).unwrap_or(log);
    Ok(Compiled { program: Handle::new(program), signatures: signatures?, log, memory_safe: false })
}

/// Has the driver build text or a module whose signatures have been read. Gives its log too.
pub fn build(
    backend: &OpenClBackend,
    source: &Source,
    prepared: &Prepared,
) -> Result<(ClProgram, String)> {
    if let Some(unit) = prepared.state.get::<Option<Unit>>() {
        return build_text(backend, source, unit);
    }
    let program = calls::create_program_with_il(backend.raw_context(), &prepared.identity);
    // SAFETY: the program was just made.
    unsafe { ClProgram::build(backend, source, None, program.during("clCreateProgramWithIL")?) }
}

/// NVIDIA's compiler fuses products across statements unless contraction is off in the whole
/// program, and inside `dot` and `cross` even then. So it is told each product to fuse.
fn build_text(
    backend: &OpenClBackend,
    source: &Source,
    unit: &Unit,
) -> Result<(ClProgram, String)> {
    let build = |unit: &Unit| ClProgram::from_text(backend, source, Some(unit), unit.driver_text());
    if backend.found.cuts_loops {
        return match canary::with_wrappers(unit) {
            Ok(text) => ClProgram::from_text(backend, source, Some(unit), &text),
            // The compiler explains a mistake best.
            Err(cause) => build(unit).and(Err(cause)),
        };
    }
    // Macros that cannot be expanded are for the compiler to explain.
    let with = |fusion| unit.with_fusion(fusion).ok().flatten();
    let Some(fused) = backend.found.is_nvidia.then(|| with(Fusion::Explicit)).flatten() else {
        return build(unit);
    };
    build(&fused).or_else(|cause| {
        // A mistake of the user's is best shown in the user's own text.
        let (program, log) = build(with(Fusion::Off).as_ref().unwrap_or(unit))?;
        let note = "warning: no product is fused, since the program did not build with `fma` calls";
        Ok((program, format!("{note}: {cause}\n{log}")))
    })
}

/// # Safety
///
/// `binary` came from [`ClProgram::binary`] on a device of this name and driver.
pub unsafe fn restore(
    backend: &OpenClBackend,
    source: &Source,
    binary: &[u8],
) -> Result<ClProgram> {
    // SAFETY: the device belongs to the context, the caller vouches for the binary, and the program is new.
    unsafe {
        let program = calls::create_program_with_binary(
            backend.raw_context(),
            &[backend.raw_device()],
            &[binary],
        );
        Ok(ClProgram::build(backend, source, None, program.during("clCreateProgramWithBinary")?)?.0)
    }
}

impl ClProgram {
    /// Builds `text` with the options of `source`.
    pub fn from_text(
        backend: &OpenClBackend,
        source: &Source,
        unit: Option<&Unit>,
        text: &str,
    ) -> Result<(Self, String)> {
        // A length of zero would mean text that ends in a NUL.
        let text = if text.is_empty() { "\n" } else { text };
        let program = calls::create_program_with_source(backend.raw_context(), &[text]);
        // SAFETY: the program was just made.
        unsafe { Self::build(backend, source, unit, program.during("clCreateProgramWithSource")?) }
    }

    /// Takes over the caller's reference to `raw`, and gives the program with its log.
    unsafe fn build(
        backend: &OpenClBackend,
        source: &Source,
        unit: Option<&Unit>,
        raw: cl_program,
    ) -> Result<(Self, String)> {
        // SAFETY: the caller's promise.
        let program = Self(unsafe { Object::own(raw, release_program) });
        let (device, options) = (backend.raw_device(), options(backend, source)?);
        let built = calls::build_program(raw, &[device], &options, None, null_mut());
        let log =
            calls::get_program_build_info(raw, device, CL_PROGRAM_BUILD_LOG).map(String::from);
        let log = log.during("clGetProgramBuildInfo")?;
        let lines = log.trim().lines().map(|line| {
            unit.and_then(|unit| relocated(unit, line)).unwrap_or_else(|| line.to_owned())
        });
        let log = lines.collect::<Vec<_>>().join("\n");
        match built {
            Ok(()) => Ok((program, log)),
            Err(status) => Err(Error::Build {
                program: source.name(),
                log: format!("{log}\n{}", error_text(status)).trim_start().to_owned(),
            }),
        }
    }

    pub fn raw(&self) -> cl_program {
        self.0.raw()
    }

    pub fn has_kernel(&self, name: &str) -> Result<bool> {
        let names = calls::get_program_info(self.raw(), calls::CL_PROGRAM_KERNEL_NAMES);
        Ok(String::from(names.during("clGetProgramInfo")?).split(';').any(|own| own == name))
    }

    /// In a context of several devices, the program has a binary only for the one that it was built for.
    pub fn binary(&self) -> Result<Option<Vec<u8>>> {
        let binaries: Vec<Vec<u8>> = calls::get_program_info(self.raw(), CL_PROGRAM_BINARIES)
            .during("clGetProgramInfo")?
            .into();
        Ok(binaries.into_iter().find(|binary| !binary.is_empty()))
    }
}

/// NVIDIA's compiler ignores `#line`, and starts its messages with `<kernel>:line:`.
fn relocated(unit: &Unit, message: &str) -> Option<String> {
    let (line, rest) = message.strip_prefix("<kernel>:")?.split_once(':')?;
    let (file, line) = unit.origin_of(line.parse().ok()?)?;
    Some(format!("{file}:{line}:{rest}"))
}

fn options(backend: &OpenClBackend, source: &Source) -> Result<CString> {
    let mut words: Vec<_> = source.options.iter().map(String::as_str).collect();
    if source.language == Language::OpenClCpp
        && !words.iter().any(|word| word.starts_with("-cl-std="))
    {
        words.push("-cl-std=CLC++");
    }
    // The option keeps PoCL's own cache from giving a build that was made with the fault.
    words.extend(moves_loads(&backend.found.info.platform).then_some("-DATOMLANE_KEEPS_LOADS"));
    CString::new(words.join(" "))
        .map_err(|_| Error::Invalid("a build option holds a NUL character".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_ignore_the_markers_get_the_users_place() {
        let source = Source::text("first.cl", "int a;\n")
            .and(Source::text("sec\"ond.cl", "\n\nint wrong;\n"));
        let unit = atomlane_clc::preprocess(&source.define("A", 1), &Default::default()).unwrap();
        let line = unit.driver_text().lines().position(|line| line.contains("wrong")).unwrap() + 1;
        let message = relocated(&unit, &format!("<kernel>:{line}:5: error: no"));
        assert_eq!(message.unwrap(), "sec\"ond.cl:3:5: error: no");
    }
}
