//! The device that a source is read for, and the macros that follow from it.

use std::fmt::Write;

use atomlane_core::{Error, Language, Result, Source};

/// What a device's compiler predefines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The version of OpenCL C that is compiled unless `-cl-std=` names another.
    pub version: (u32, u32),
    /// The version of OpenCL that the device supports.
    pub device_version: (u32, u32),
    /// Its extensions and OpenCL 3 feature macros. Each is defined as 1.
    pub extensions: Vec<String>,
    /// Whether it supports images.
    pub images: bool,
    /// The size of its pointers and of `size_t`.
    pub pointer_bytes: usize,
    /// Its vendor's macros, as name and replacement.
    pub macros: Vec<(String, String)>,
}

/// OpenCL C 1.2 with `cl_khr_fp64` and 64-bit pointers.
impl Default for Target {
    fn default() -> Self {
        Self {
            version: (1, 2),
            device_version: (1, 2),
            extensions: vec!["cl_khr_fp64".to_owned()],
            images: false,
            pointer_bytes: 8,
            macros: Vec::new(),
        }
    }
}

impl Target {
    /// What [`Unit::translate`](crate::Unit::translate) provides: OpenCL C 1.2 with `half`, `double`,
    /// atomics and sub-groups.
    pub fn translated() -> Self {
        let extensions = [
            "fp16",
            "fp64",
            "byte_addressable_store",
            "global_int32_base_atomics",
            "global_int32_extended_atomics",
            "local_int32_base_atomics",
            "local_int32_extended_atomics",
            "int64_base_atomics",
            "int64_extended_atomics",
            "subgroups",
            "subgroup_ballot",
            "subgroup_shuffle",
            "subgroup_shuffle_relative",
        ];
        Self {
            extensions: extensions.map(|name| format!("cl_khr_{name}")).into(),
            ..Self::default()
        }
    }
}

/// What a target and a source's options together decide about the language.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub cpp: bool,
    /// Whether it is CUDA C++, whose compiler has headers of its own and none of OpenCL's macros.
    pub cuda: bool,
    /// The version of OpenCL C, as `__OPENCL_C_VERSION__` gives it.
    pub version: u32,
    pub pointer_bytes: usize,
    /// Whether a literal such as `1.5` is a `float`.
    pub single_precision: bool,
    /// Whether an option lets the compiler fuse products wherever it likes.
    pub fuses_freely: bool,
    /// Whether accesses are checked.
    pub checked: bool,
    /// `#define` lines for all that the device's compiler defines by itself.
    pub predefined: String,
}

impl Settings {
    pub fn new(source: &Source, target: &Target) -> Result<Self> {
        let number = |(major, minor): (u32, u32)| major * 100 + minor * 10;
        let standard = source.options.iter().rev().find_map(|word| word.strip_prefix("-cl-std="));
        let (version, cpp_version) = match standard.map(str::to_ascii_uppercase).as_deref() {
            None if source.language == Language::OpenClCpp => (200, Some(100)),
            None => (number(target.version), None),
            Some("CL" | "CL1.0") => (100, None),
            Some("CL1.1") => (110, None),
            Some("CL1.2") => (120, None),
            Some("CL2.0") => (200, None),
            Some("CL3.0") => (300, None),
            Some("CL3.1") => (310, None),
            Some("CLC++" | "CLC++1.0") => (200, Some(100)),
            Some("CLC++2021") => (300, Some(202100)),
            Some(other) => {
                return Err(Error::Invalid(format!(
                    "`-cl-std={other}` names no version of OpenCL C; they are CL1.0, CL1.1, \
                     CL1.2, CL2.0, CL3.0, CL3.1, CLC++ and CLC++2021"
                )));
            }
        };

        let has = |name: &str| target.extensions.iter().any(|extension| extension == name);
        let has_option = |option: &str| source.options.iter().any(|word| word == option);
        let mut predefined = include_str!("predefined/always.h").to_owned();
        let has_double = has("cl_khr_fp64") || has("__opencl_c_fp64");
        if has_double {
            predefined += include_str!("predefined/double.h");
        }
        if has("cl_khr_fp16") {
            predefined += include_str!("predefined/half.h");
        }
        let mut define = |name: &str, value: &dyn std::fmt::Display| {
            _ = writeln!(predefined, "#define {name} {value}");
        };
        define("__OPENCL_VERSION__", &number(target.device_version));
        if let Some(cpp_version) = cpp_version {
            define("__OPENCL_CPP_VERSION__", &cpp_version);
            define("__CL_CPP_VERSION_1_0__", &100);
            define("__CL_CPP_VERSION_2021__", &202100);
            define("__cplusplus", &"201703L");
        } else {
            define("__OPENCL_C_VERSION__", &version);
        }
        if target.images {
            define("__IMAGE_SUPPORT__", &1);
        }
        if has_option("-cl-fast-relaxed-math") {
            define("__FAST_RELAXED_MATH__", &1);
        }
        for name in &target.extensions {
            if version >= 200 || !name.starts_with("__opencl_c_") {
                define(name, &1);
            }
        }
        let cuda = source.language == Language::Cuda;
        if cuda {
            predefined.clear();
        }
        for (name, value) in &target.macros {
            _ = writeln!(predefined, "#define {name} {value}");
        }
        Ok(Self {
            cpp: cpp_version.is_some(),
            cuda,
            version,
            pointer_bytes: target.pointer_bytes,
            single_precision: !has_double || has_option("-cl-single-precision-constant"),
            fuses_freely: [
                "-cl-fast-relaxed-math",
                "-cl-unsafe-math-optimizations",
                "-cl-mad-enable",
            ]
            .into_iter()
            .any(has_option),
            checked: source.checked,
            predefined,
        })
    }
}
