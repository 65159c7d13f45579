//! From source to a cubin and its signatures, with no device.

mod cpp;
mod declarations;
pub(crate) mod nvrtc;
pub(crate) mod ptx;
mod search;

use atomlane_clc::{
    Answers, Dialect, Questions, Target, Unit, entry_symbol, preprocess, preprocess_asking,
};
use atomlane_core::backend::Notes;
use atomlane_core::{Error, Language, Result, Signature, Source};

use self::nvrtc::{Nvrtc, Request};

/// Compiles CUDA C++ and OpenCL C for one kind of GPU, which need not be present.
#[derive(Clone, Copy)]
pub struct Compiler {
    nvrtc: &'static Nvrtc,
    architecture: u32,
    /// Whether that is older than the GPU's, so that the driver must compile the PTX.
    is_virtual: bool,
}

/// A program as a GPU's own code.
#[derive(Clone, Debug)]
pub struct Cubin {
    /// What a driver loads. For a GPU that is newer than NVRTC it is PTX, which ends in a zero.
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
        Self::for_driver(architecture, (u32::MAX, 0))
    }

    pub(crate) fn for_driver(gpu: u32, driver: search::Version) -> Result<Self> {
        let (nvrtc, architecture) = search::choose(gpu, driver)?;
        Ok(Self { nvrtc, architecture, is_virtual: architecture != gpu })
    }

    /// The major and minor version of NVRTC.
    pub fn version(&self) -> (u32, u32) {
        self.nvrtc.version
    }

    /// Builds a program.
    pub fn compile(&self, source: &Source) -> Result<Cubin> {
        self.compile_unit(source, &self.preprocess(source, &Notes::default())?)
    }

    pub(crate) fn preprocess(&self, source: &Source, notes: &Notes) -> Result<Unit> {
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
                let target = Target { macros: macros.into(), ..Target::default() };
                let topic = format!("macros of NVRTC {major}.{minor} {:?}", self.options(source));
                notes.edit(&topic, |answers| {
                    preprocess_asking(source, &target, answers, |asked| self.ask(source, asked))
                })
            }
            other => Err(Error::Unsupported(format!("NVRTC does not compile {other}"))),
        }
    }

    /// Compiles the answers into a string, which PTX spells as a list of bytes.
    fn ask(&self, source: &Source, questions: &Questions) -> Result<Answers> {
        let (preamble, literal) = (Questions::PREAMBLE, questions.literal());
        let text = format!("{preamble}__device__ char atomlane_answers[] =\n{literal};");
        let (name, options) = (source.name(), self.options(source));
        let request = Request { name: &name, text: &text, options: &options, ..Request::default() };
        let ptx = self.nvrtc.compile(request)?.ptx;
        let variable = ptx.split_once("atomlane_answers[").unwrap_or_default().1;
        let list = variable.split(['{', '}']).nth(1).unwrap_or_default();
        questions.read(&Vec::from_iter(list.split(',').filter_map(|byte| byte.trim().parse().ok())))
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
        Ok(Cubin { image: output.image, signatures, symbols, log: unit.log(&output.log) })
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
        let kind = if self.is_virtual { "compute" } else { "sm" };
        let defaults = [
            (["--gpu-architecture", "-arch"], format!("{kind}_{}", self.architecture)),
            (["--std", "-std"], "c++17".to_owned()),
        ];
        // The translation says what may be fused.
        let unfused = (["--fmad", "-fmad"], "false".to_owned());
        let unfused = (source.language == Language::OpenClC).then_some(unfused);
        for (names, value) in defaults.into_iter().chain(unfused) {
            if !options.iter().any(|option| names.iter().any(|name| option.starts_with(name))) {
                options.push(format!("{}={value}", names[0]));
            }
        }
        options
    }
}
