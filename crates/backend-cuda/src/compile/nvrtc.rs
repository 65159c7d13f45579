//! NVIDIA's compiler library, loaded at run time.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;

use atomlane_core::{Error, Result};
use libloading::Library;

const INVALID_OPTION: c_int = 5;
const COMPILATION_FAILED: c_int = 6;

type Raw = *mut c_void;
type Text = *const c_char;

/// Declares the library's functions, and a way to look them all up.
macro_rules! functions {
    ($($name:ident($($param:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case, reason = "they are the library's names")]
        struct Functions {
            $($name: unsafe extern "C" fn($($param),*) -> $result,)*
        }

        impl Functions {
            fn of(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the types in `nvrtc.h`, and `Nvrtc` keeps the library loaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    nvrtcVersion(*mut c_int, *mut c_int) -> c_int;
    nvrtcGetNumSupportedArchs(*mut c_int) -> c_int;
    nvrtcGetSupportedArchs(*mut u32) -> c_int;
    nvrtcGetErrorString(c_int) -> Text;
    nvrtcCreateProgram(*mut Raw, Text, Text, c_int, *const Text, *const Text) -> c_int;
    nvrtcDestroyProgram(*mut Raw) -> c_int;
    nvrtcAddNameExpression(Raw, Text) -> c_int;
    nvrtcCompileProgram(Raw, c_int, *const Text) -> c_int;
    nvrtcGetLoweredName(Raw, Text, *mut Text) -> c_int;
    nvrtcGetProgramLogSize(Raw, *mut usize) -> c_int;
    nvrtcGetProgramLog(Raw, *mut u8) -> c_int;
    nvrtcGetPTXSize(Raw, *mut usize) -> c_int;
    nvrtcGetPTX(Raw, *mut u8) -> c_int;
    nvrtcGetCUBINSize(Raw, *mut usize) -> c_int;
    nvrtcGetCUBIN(Raw, *mut u8) -> c_int;
}

pub struct Nvrtc {
    functions: Functions,
    pub version: (u32, u32),
    /// Those that it compiles for, such as 90 for `sm_90`.
    pub architectures: Vec<u32>,
    /// The toolkit that it is part of, if that is known.
    pub toolkit: Option<PathBuf>,
    _libraries: (Library, Option<Library>),
}

/// One compilation.
#[derive(Default)]
pub struct Request<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub options: &'a [String],
    /// Files that it may include, as name and text.
    pub headers: &'a [(&'a str, &'a str)],
    /// Addresses of kernels and variables, whose symbols are wanted.
    pub expressions: &'a [String],
}

pub struct Output {
    /// What a driver loads: a cubin, or for a virtual architecture PTX that ends in a zero.
    pub image: Vec<u8>,
    pub ptx: String,
    pub log: String,
    /// One for each of the request's expressions.
    pub symbols: Vec<String>,
}

struct Program<'a>(&'a Nvrtc, Raw);

impl Nvrtc {
    pub fn load(path: &Path, toolkit: Option<&Path>) -> Result<Self, libloading::Error> {
        // SAFETY: NVIDIA's libraries may be loaded at any time, from any thread.
        let open = |path: &Path| unsafe { Library::new(path) };
        let library = open(path)?;
        let functions = Functions::of(&library)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it only writes the two numbers.
        unsafe { (functions.nvrtcVersion)(&mut major, &mut minor) };
        let mut count = 0;
        // SAFETY: the first call only writes the count, and there is room for so many.
        let architectures = unsafe {
            (functions.nvrtcGetNumSupportedArchs)(&mut count);
            let mut architectures = vec![0; count as usize];
            (functions.nvrtcGetSupportedArchs)(architectures.as_mut_ptr());
            architectures
        };
        // NVRTC asks for this by name alone, which works outside the library path once it is loaded.
        let builtins = open(&path.with_file_name(match cfg!(windows) {
            true => format!("nvrtc-builtins64_{major}{minor}.dll"),
            false => format!("libnvrtc-builtins.so.{major}.{minor}"),
        }));
        Ok(Self {
            functions,
            version: (major as u32, minor as u32),
            architectures,
            toolkit: toolkit.map(Path::to_owned),
            _libraries: (library, builtins.ok()),
        })
    }

    pub fn compile(&self, request: Request) -> Result<Output> {
        let nvrtc = &self.functions;
        let main = Texts::of([request.text, request.name])?;
        let header_names = Texts::of(request.headers.iter().map(|header| header.0))?;
        let headers = Texts::of(request.headers.iter().map(|header| header.1))?;
        let options = Texts::of(request.options.iter().map(String::as_str))?;
        let expressions = Texts::of(request.expressions.iter().map(String::as_str))?;

        let mut raw = ptr::null_mut();
        // SAFETY: the texts end in zeros, and there are as many headers as names.
        self.check("nvrtcCreateProgram", unsafe {
            let (text, name) = (main.pointers[0], main.pointers[1]);
            let (texts, names) = (headers.array(), header_names.array());
            (nvrtc.nvrtcCreateProgram)(&mut raw, text, name, headers.len(), texts, names)
        })?;
        let program = Program(self, raw);
        for &expression in &expressions.pointers {
            // SAFETY: the program is alive, and the text ends in a zero.
            let status = unsafe { (nvrtc.nvrtcAddNameExpression)(raw, expression) };
            self.check("nvrtcAddNameExpression", status)?;
        }
        // SAFETY: the program is alive, and there are so many options.
        let status = unsafe { (nvrtc.nvrtcCompileProgram)(raw, options.len(), options.array()) };
        let log = program.text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)?;
        if matches!(status, INVALID_OPTION | COMPILATION_FAILED) || status != 0 && !log.is_empty() {
            return Err(Error::Build { program: request.name.to_owned(), log });
        }
        self.check("nvrtcCompileProgram", status)?;
        let symbols = expressions.pointers.iter().map(|&expression| {
            let mut symbol = ptr::null();
            // SAFETY: the program is alive and compiled.
            let status = unsafe { (nvrtc.nvrtcGetLoweredName)(raw, expression, &mut symbol) };
            self.check("nvrtcGetLoweredName", status)?;
            // SAFETY: on success it points to a text that lives as long as the program.
            Ok(unsafe { CStr::from_ptr(symbol) }.to_string_lossy().into_owned())
        });
        let cubin = program.bytes(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)?;
        let ptx = program.bytes(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)?;
        Ok(Output {
            symbols: symbols.collect::<Result<_>>()?,
            ptx: until_zero(&ptx),
            image: if cubin.is_empty() && ptx.len() > 1 { ptx } else { cubin },
            log,
        })
    }

    fn check(&self, call: &'static str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static text for every number.
        let name = unsafe { CStr::from_ptr((self.functions.nvrtcGetErrorString)(status)) };
        Err(Error::Driver { call, code: name.to_string_lossy().into_owned() })
    }
}

type Measure = unsafe extern "C" fn(Raw, *mut usize) -> c_int;
type Fetch = unsafe extern "C" fn(Raw, *mut u8) -> c_int;

impl Program<'_> {
    /// One of its outputs, by the pair of functions for it.
    fn bytes(&self, measure: Measure, fetch: Fetch) -> Result<Vec<u8>> {
        let (mut len, call) = (0, "reading NVRTC's output");
        // SAFETY: the program is alive.
        self.0.check(call, unsafe { measure(self.1, &mut len) })?;
        let mut bytes = vec![0; len];
        if len > 0 {
            // SAFETY: there is room for what was just measured.
            self.0.check(call, unsafe { fetch(self.1, bytes.as_mut_ptr()) })?;
        }
        Ok(bytes)
    }

    fn text(&self, measure: Measure, fetch: Fetch) -> Result<String> {
        self.bytes(measure, fetch).map(|bytes| until_zero(&bytes))
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again.
        unsafe { (self.0.functions.nvrtcDestroyProgram)(&mut self.1) };
    }
}

/// The text that a C function left in a buffer.
pub fn until_zero(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim_end().to_owned()
}

pub fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| {
        Error::Invalid("a program's text, name or option holds a zero byte".to_owned())
    })
}

/// An array of C strings.
struct Texts {
    pointers: Vec<Text>,
    _owners: Vec<CString>,
}

impl Texts {
    fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let owners = texts.into_iter().map(c_string).collect::<Result<Vec<_>>>()?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners })
    }

    fn len(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn array(&self) -> *const Text {
        if self.pointers.is_empty() { ptr::null() } else { self.pointers.as_ptr() }
    }
}
