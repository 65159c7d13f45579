//! What a program is built from.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Error, Result, decompressed, extension};

/// The language of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Language {
    /// OpenCL C, in `.cl` files.
    OpenClC,
    /// C++ for OpenCL, in `.clcpp` files.
    OpenClCpp,
    /// A SPIR-V module, in `.spv` files.
    SpirV,
    /// CUDA C++, in `.cu` files.
    Cuda,
    /// NVIDIA's PTX, in `.ptx` files.
    Ptx,
    /// The WebGPU shading language, in `.wgsl` files.
    Wgsl,
}

impl Language {
    /// The language that a file's extension names. Any other extension means OpenCL C.
    pub fn of_path(path: &Path) -> Self {
        match &*extension(path) {
            "clcpp" => Self::OpenClCpp,
            "spv" => Self::SpirV,
            "cu" => Self::Cuda,
            "ptx" => Self::Ptx,
            "wgsl" => Self::Wgsl,
            _ => Self::OpenClC,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenClC => "OpenCL C",
            Self::OpenClCpp => "C++ for OpenCL",
            Self::SpirV => "SPIR-V",
            Self::Cuda => "CUDA C++",
            Self::Ptx => "PTX",
            Self::Wgsl => "WGSL",
        })
    }
}

/// One file or string of a [`Source`].
#[derive(Clone, Debug)]
pub struct SourcePart {
    /// What messages call it.
    pub name: String,
    /// The folder that is searched first for its includes, if it came from a file.
    pub folder: Option<PathBuf>,
    /// Its contents, as they were saved.
    pub bytes: Vec<u8>,
}

impl SourcePart {
    /// The largest file that is read.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Reads a file, and unpacks it if it is compressed.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let part = Self::read_from(&path.display().to_string(), file)?;
        Ok(Self { folder: path.parent().map(Path::to_owned), ..part })
    }

    fn read_from(name: &str, mut reader: impl Read) -> Result<Self> {
        let read_all = |reader: &mut dyn Read| {
            let mut bytes = Vec::new();
            let read = reader.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
            if read.map_err(|cause| Error::io(name, cause))? > Self::MAX_BYTES {
                return Err(Error::limit(format!("the size in bytes of {name}"), Self::MAX_BYTES));
            }
            Ok(bytes)
        };
        let stored = read_all(&mut reader)?;
        let bytes =
            read_all(&mut decompressed(&stored[..]).map_err(|cause| Error::io(name, cause))?)?;
        Ok(Self { name: name.to_owned(), folder: None, bytes })
    }

    /// Its text: UTF-8, or what a byte-order mark says.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.bytes).0
    }
}

/// A program's text or module, and the settings to build it with.
///
/// ```
/// # use atomlane_core::Source;
/// let source = Source::text("scale.cl", "kernel void scale(global float *x) { *x *= BY; }")
///     .define("BY", 3)
///     .option("-cl-mad-enable");
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    /// Its language.
    pub language: Language,
    /// The files and strings, which are compiled in order as one unit.
    pub parts: Vec<SourcePart>,
    /// Macros, as name and replacement.
    pub defines: Vec<(String, String)>,
    /// Folders searched for includes, after the including file's own.
    pub include_folders: Vec<PathBuf>,
    /// Other options for the device's compiler, one word each.
    pub options: Vec<String>,
    /// Whether a program made this text, so that its build stays out of the disk cache.
    pub generated: bool,
    /// Whether the device keeps the build in memory, and gives it again for the same text.
    pub reused: bool,
    /// Whether an access out of bounds is an error. See [`checked`](Self::checked()).
    pub checked: bool,
    /// Where the text is saved if it fails to build.
    pub failure_file: Option<PathBuf>,
}

impl Source {
    /// The program in a file, whose extension gives the language.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        SourcePart::read(path.as_ref()).map(Self::of)
    }

    /// The program in a string or module. `name` appears in messages and gives the language.
    pub fn text(name: &str, contents: impl Into<Vec<u8>>) -> Self {
        Self::of(SourcePart { name: name.to_owned(), folder: None, bytes: contents.into() })
    }

    /// The program in any source of bytes. `name` is as for [`text`](Self::text).
    pub fn reader(name: &str, bytes: impl Read) -> Result<Self> {
        SourcePart::read_from(name, bytes).map(Self::of)
    }

    fn of(part: SourcePart) -> Self {
        Self {
            language: Language::of_path(Path::new(&part.name)),
            parts: vec![part],
            defines: Vec::new(),
            include_folders: Vec::new(),
            options: Vec::new(),
            generated: false,
            reused: false,
            checked: false,
            failure_file: None,
        }
    }

    /// Appends another source's text and settings.
    pub fn and(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        self.defines.extend(other.defines);
        self.include_folders.extend(other.include_folders);
        self.options.extend(other.options);
        self.generated |= other.generated;
        self.reused |= other.reused;
        self.checked |= other.checked;
        self.failure_file = self.failure_file.or(other.failure_file);
        self
    }

    /// Defines a macro, as `-D name=value` does.
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.defines.push((name.to_owned(), value.to_string()));
        self
    }

    /// Adds a folder to search for includes, as `-I` does.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_folders.push(folder.into());
        self
    }

    /// Adds compiler options, separated by spaces. `-D` and `-I` act as [`define`](Self::define)
    /// and [`include`](Self::include) do; use those for values that hold spaces.
    pub fn option(mut self, options: &str) -> Self {
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            let mut operand = |flag| match word.strip_prefix(flag) {
                Some("") => words.next(),
                joined => joined,
            };
            if let Some(definition) = operand("-D") {
                let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
                self = self.define(name, value);
            } else if let Some(folder) = operand("-I") {
                self = self.include(folder);
            } else {
                self.options.push(word.to_owned());
            }
        }
        self
    }

    /// Builds OpenCL C so that an access out of bounds is an [`Error::OutOfBounds`], at some cost in
    /// speed. CUDA, wgpu and the CPU do this. OpenCL devices and other languages refuse it.
    pub fn checked(mut self) -> Self {
        self.checked = true;
        self
    }

    /// Marks the text as made by a program. Its build is kept in memory and not on disk.
    pub fn generated(mut self) -> Self {
        self.generated = true;
        self.reused()
    }

    /// Keeps the build in memory too, for text that is built again and again.
    pub fn reused(mut self) -> Self {
        self.reused = true;
        self
    }

    /// Saves the text to `path` if it fails to build, so that the log's lines can be looked up.
    pub fn save_on_failure(mut self, path: impl Into<PathBuf>) -> Self {
        self.failure_file = Some(path.into());
        self
    }

    /// What messages call the program: the names of its parts.
    pub fn name(&self) -> String {
        self.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(" + ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extension_before_any_compression_names_the_language() {
        for name in ["a.wgsl", "a.WGSL.GZ", "a.wgsl.bz2", "a.wgsl.xz", "a.wgsl.zst"] {
            assert_eq!(Language::of_path(name.as_ref()), Language::Wgsl, "{name}");
        }
    }

    #[test]
    fn gzip_is_known_by_its_bytes_and_not_by_its_name() {
        let zipped = flate2::read::GzEncoder::new(&b"int a;"[..], Default::default());
        for source in [Source::reader("a.cl", zipped), Source::reader("a.cl.gz", &b"int a;"[..])] {
            assert_eq!(source.unwrap().parts[0].text(), "int a;");
        }
    }

    #[test]
    fn defines_and_includes_are_picked_out_of_options() {
        let source = Source::text("a.cl", "").option("-D A=2 -DB -w -I inc -Iother");
        assert_eq!(source.defines, [("A".into(), "2".into()), ("B".into(), "1".into())]);
        assert_eq!(source.include_folders, [Path::new("inc"), Path::new("other")]);
        assert_eq!(source.options, ["-w"]);
    }
}
