//! The host's C++ compiler, which builds translated OpenCL C into a shared library.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use atomlane_clc::{Dialect, Unit};
use atomlane_core::{Error, Result, Source};

use super::library::scratch_folder;
use crate::processor;

const FLAGS: &[&str] = &[
    "-std=c++17",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-show-column",
    "-O3",
    if cfg!(target_arch = "aarch64") { "-mcpu=native" } else { "-march=native" },
    // Kernels cast pointers freely.
    "-fno-strict-aliasing",
    // OpenCL C has no errno and no floating-point traps, and either would keep a loop scalar.
    "-fno-math-errno",
    "-fno-trapping-math",
    // The translation says what may be fused.
    "-ffp-contract=off",
    // These concern the translation, and nothing that the user wrote.
    "-Wno-psabi",
    "-Wno-unused-value",
];

const GCC_FLAGS: &[&str] = &[
    // Keeps `a && b` as two branches. GCC can then take a kernel's bounds checks out of its loop.
    "--param=logical-op-non-short-circuit=0",
    // An index that moved under a bounds check would keep the loop from being vectorised.
    "-fno-tree-sink",
];

/// OpenCL's options, none of which the compiler needs to hear of. Most only permit a short cut.
const OPENCL_OPTIONS: &[&str] = &[
    "-Werror",
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-unsafe-math-optimizations",
];

pub struct Compiler {
    program: PathBuf,
    /// What followed the program in `CXX`, as in `ccache g++`.
    words: Vec<String>,
}

impl Compiler {
    /// The compiler in `CXX`, else `c++`.
    pub fn find() -> Result<Self> {
        let given = std::env::var_os("CXX").filter(|name| !name.is_empty());
        let name = given.unwrap_or_else(|| OsString::from("c++"));
        if let Ok(program) = which::which(&name) {
            return Ok(Self { program, words: Vec::new() });
        }
        let name = name.to_string_lossy();
        let mut words = name.split_whitespace().map(str::to_owned);
        let program = words.next().and_then(|first| which::which(first).ok()).ok_or_else(|| {
            Error::Unsupported(format!(
                "the CPU backend needs a C++ compiler to build OpenCL C, and `{name}` was not \
                 found; install g++ or clang++, or name one in CXX"
            ))
        })?;
        Ok(Self { program, words: words.collect() })
    }

    /// Changes whenever the code that it makes from one text might.
    pub fn identity(&self) -> String {
        let file = fs::metadata(&self.program).ok().map(|file| (file.len(), file.modified().ok()));
        format!(
            "{:?}\n",
            (&self.program, file, &self.words, FLAGS, GCC_FLAGS, processor::features())
        )
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.words);
        command
    }

    fn is_gcc(&self) -> bool {
        let version = self.command().arg("--version").output();
        version.is_ok_and(|version| {
            String::from_utf8_lossy(&version.stdout).contains("Free Software Foundation")
        })
    }

    /// The shared library, and what the compiler said.
    pub fn build(&self, source: &Source, unit: &Unit) -> Result<(Vec<u8>, String)> {
        let text = unit.translate(Dialect::Host)?;
        let folder = scratch_folder()?;
        let (input, output) = (folder.path().join("kernels.cpp"), folder.path().join("kernels.so"));
        fs::write(&input, text).map_err(|cause| Error::io(&input, cause))?;

        let is_opencl =
            |option: &str| OPENCL_OPTIONS.contains(&option) || option.starts_with("-cl-std=");
        let finished = self
            .command()
            .args(FLAGS)
            .args(if self.is_gcc() { GCC_FLAGS } else { &[] })
            .args(cfg!(target_os = "linux").then_some("-Wl,--as-needed"))
            .args(source.options.iter().filter(|option| !is_opencl(option)))
            .arg(&input)
            .arg("-o")
            .arg(&output)
            .output()
            .map_err(|cause| Error::io(&self.program, cause))?;
        let log = String::from_utf8_lossy(&finished.stderr).into_owned();
        if !finished.status.success() {
            let log = format!("{log}{} ended with {}", self.program.display(), finished.status);
            return Err(Error::Build { program: source.name(), log });
        }
        Ok((fs::read(&output).map_err(|cause| Error::io(&output, cause))?, log))
    }
}
