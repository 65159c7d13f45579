//! From source to a cubin and its signatures, with no device.

mod cpp;
mod declarations;
pub(crate) mod nvrtc;
pub(crate) mod ptx;

use atomlane_clc::{Dialect, Target, Unit, entry_symbol, preprocess};
use atomlane_core::{Error, Language, Result, Signature, Source};

use self::nvrtc::{Nvrtc, Request};

/// Compiles CUDA C++ and OpenCL C for one kind of GPU, which need not be present.
#[derive(Clone, Copy)]
pub struct Compiler {
    nvrtc: &'static Nvrtc,
    architecture: u32,
}

/// A program as a GPU's own code.
#[derive(Clone, Debug)]
pub struct Cubin {
    /// What a driver loads.
    pub image: Vec<u8>,
    /// Its kernels, in source order.
    pub signatures: Vec<Signature>,
    /// The symbol of each of them.
    pub symbols: Vec<String>,
    /// What the compiler had to say.
    pub log: String,
}

impl Compiler {
    /// A compiler for an architecture, such as 90 for `sm_90`. It is an error if NVRTC is missing.
    pub fn new(architecture: u32) -> Result<Self> {
        Self::for_driver(architecture, u32::MAX)
    }

    pub(crate) fn for_driver(architecture: u32, major_version: u32) -> Result<Self> {
        // NVRTC 13 cannot compile for GPUs before Turing, which its driver still runs.
        let major_version = if architecture < 75 { major_version.min(12) } else { major_version };
        Ok(Self { nvrtc: Nvrtc::shared(major_version)?, architecture })
    }

    /// The major and minor version of NVRTC.
    pub fn version(&self) -> (u32, u32) {
        self.nvrtc.version
    }

    /// Builds a program.
    pub fn compile(&self, source: &Source) -> Result<Cubin> {
        self.compile_unit(source, &self.preprocess(source)?)
    }

    pub(crate) fn preprocess(&self, source: &Source) -> Result<Unit> {
        match source.language {
            Language::OpenClC => preprocess(source, &Target::translated()),
            Language::Cuda => {
                let (major, minor) = self.version();
                let macros = [
                    ("__CUDACC__", 1),
                    ("__CUDACC_RTC__", 1),
                    ("__CUDACC_VER_MAJOR__", major),
                    ("__CUDACC_VER_MINOR__", minor),
                    ("__CUDA_ARCH__", self.architecture * 10),
                    ("__NVCC__", 1),
                    ("__cplusplus", 201_703),
                ];
                let macros = macros.map(|(name, value)| (name.to_owned(), value.to_string()));
                preprocess(source, &Target { macros: macros.into(), ..Target::default() })
            }
            other => Err(Error::Unsupported(format!("NVRTC does not compile {other}"))),
        }
    }

    pub(crate) fn compile_unit(&self, source: &Source, unit: &Unit) -> Result<Cubin> {
        let (name, options) = (source.name(), self.options(source));
        if source.language == Language::Cuda {
            return cpp::compile(self.nvrtc, &name, unit, options);
        }
        let (text, signatures) = (unit.translate(Dialect::Cuda)?, unit.signatures()?);
        let request = Request { name: &name, text: &text, options: &options, ..Request::default() };
        let output = self.nvrtc.compile(request)?;
        let symbols = signatures.iter().map(|kernel| entry_symbol(&kernel.name)).collect();
        Ok(Cubin { image: output.cubin, signatures, symbols, log: unit.log(&output.log) })
    }

    fn options(&self, source: &Source) -> Vec<String> {
        // OpenCL's other options only permit things, or have been heeded by the translation.
        let given = source.options.iter().filter_map(|option| match option.as_str() {
            "-cl-fast-relaxed-math" => Some("--use_fast_math"),
            "-cl-denorms-are-zero" => Some("--ftz=true"),
            "-Werror" if source.language == Language::OpenClC => None,
            option => (!option.starts_with("-cl-")).then_some(option),
        });
        let mut options: Vec<_> = given.map(str::to_owned).collect();
        let defaults = [
            (["--gpu-architecture", "-arch"], format!("sm_{}", self.architecture)),
            (["--std", "-std"], "c++17".to_owned()),
        ];
        for (names, value) in defaults {
            if !options.iter().any(|option| names.iter().any(|name| option.starts_with(name))) {
                options.push(format!("{}={value}", names[0]));
            }
        }
        options
    }
}
