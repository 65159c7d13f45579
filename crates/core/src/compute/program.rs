//! Building a program, through the caches.

use std::any::TypeId;
use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::backend::{Compiled, ComputeBackend, Handle, Prepared};
use crate::compute::cache::{Entry, Key};
use crate::compute::kernel::KernelCode;
use crate::{Cache, Device, Error, Kernel, Language, Result, Signature, Source};

/// A program built for a device.
#[derive(Clone)]
pub struct Program {
    code: Arc<ProgramCode>,
    origin: Origin,
    device: Device,
}

/// Where a build came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The device's compiler.
    Compiler,
    /// The cache on disk.
    Disk,
    /// An earlier build in this process, of [generated](Source::generated) or
    /// [reused](Source::reused) source.
    Memory,
}

struct ProgramCode {
    name: String,
    log: String,
    memory_safe: bool,
    language: Option<Language>,
    signatures: Vec<Signature>,
    kernels: Vec<OnceLock<Arc<KernelCode>>>,
    handle: Arc<Handle>,
}

/// The builds that a device keeps in memory, the most recently used last.
#[derive(Default)]
pub(crate) struct ProgramMemory(Mutex<VecDeque<(MemoryKey, Arc<ProgramCode>)>>);

/// A key, and the type that it was given as.
type MemoryKey = (TypeId, Key);

impl Program {
    /// Wraps a program that the device's backend made without source, such as from a closure.
    ///
    /// # Safety
    ///
    /// `compiled` must be what that backend's [`compile`](ComputeBackend::compile) could give.
    pub unsafe fn from_compiled(device: &Device, name: &str, compiled: Compiled) -> Self {
        Self {
            code: ProgramCode::new(name.to_owned(), None, compiled),
            origin: Origin::Compiler,
            device: device.clone(),
        }
    }

    pub(crate) fn build(device: &Device, source: &Source) -> Result<Self> {
        Self::find_or_compile(device, source).map_err(|error| save_failure(source, error))
    }

    pub(crate) fn build_once(
        device: &Device,
        (key_type, key): (TypeId, &[u8]),
        generate: impl FnOnce() -> Result<Source>,
    ) -> Result<Self> {
        let (key, memory) = ((key_type, Key::named(key)), &device.0.programs);
        if let Some(code) = memory.get(key) {
            return Ok(Self { code, origin: Origin::Memory, device: device.clone() });
        }
        Self::build(device, &generate()?).inspect(|built| memory.insert(key, built.code.clone()))
    }

    fn find_or_compile(device: &Device, source: &Source) -> Result<Self> {
        let (backend, memory) = (&*device.0.backend, &device.0.programs);
        if source.checked && source.language != Language::OpenClC {
            let language = source.language;
            return Err(Error::Unsupported(format!(
                "only OpenCL C has a checked build, not {language}"
            )));
        }
        let explain = |text: &[u8], error| device.explain_failure(source.language, text, error);
        let prepared = backend.prepare(source).map_err(|error| {
            explain(&Vec::from_iter(source.parts.iter().flat_map(|part| part.bytes.clone())), error)
        })?;
        let key = Key::new(device.info(), source, &prepared.identity);
        let memory_key = (TypeId::of::<Key>(), key);
        if source.reused
            && let Some(code) = memory.get(memory_key)
        {
            return Ok(Self { code, origin: Origin::Memory, device: device.clone() });
        }
        let cache = device.0.cache.as_ref().filter(|_| !source.generated);
        let (compiled, origin) = match cache
            .and_then(|cache| restore(backend, cache, key, source, &prepared))
        {
            Some(restored) => (restored, Origin::Disk),
            None => {
                let compiled = backend.compile(source, &prepared);
                (compiled.map_err(|error| explain(&prepared.identity, error))?, Origin::Compiler)
            }
        };
        if origin == Origin::Compiler
            && let Some(cache) = cache
            && let Err(error) = keep(backend, cache, key, &compiled)
        {
            tracing::debug!("{} is not cached: {error}", source.name());
        }
        let code = ProgramCode::new(source.name(), Some(source.language), compiled);
        if source.reused {
            memory.insert(memory_key, code.clone());
        }
        Ok(Self { code, origin, device: device.clone() })
    }

    /// One of its kernels.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel::new(self.device.queue(), self.kernel_code(name)?.clone()))
    }

    /// The signature of one of its kernels.
    pub fn signature(&self, name: &str) -> Result<&Signature> {
        Ok(&self.code.signatures[self.position(name)?])
    }

    /// The signatures of its kernels, in source order.
    pub fn signatures(&self) -> &[Signature] {
        &self.code.signatures
    }

    /// What the compiler said when it was built, even if this copy came from the cache.
    pub fn log(&self) -> &str {
        &self.code.log
    }

    /// Where this build came from.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// Whether its kernels can be launched without `unsafe`.
    pub fn is_memory_safe(&self) -> bool {
        self.code.memory_safe
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The backend's own program.
    pub fn raw(&self) -> &Handle {
        &self.code.handle
    }

    pub(crate) fn kernel_code(&self, name: &str) -> Result<&Arc<KernelCode>> {
        let (code, position) = (&self.code, self.position(name)?);
        if let Some(kernel) = code.kernels[position].get() {
            return Ok(kernel);
        }
        let signature = code.signatures[position].clone();
        if signature.takes_images() {
            let refusal =
                |lack: Error| Error::Launch { kernel: name.to_owned(), reason: lack.to_string() };
            self.device.images().map_err(refusal)?;
        }
        let raw = self.device.0.backend.kernel(&code.handle, &signature)?;
        let kernel = KernelCode {
            signature,
            raw,
            memory_safe: code.memory_safe,
            language: code.language,
            _program: code.handle.clone(),
        };
        Ok(code.kernels[position].get_or_init(|| Arc::new(kernel)))
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.signatures().iter().position(|kernel| kernel.name == name).ok_or_else(|| {
            Error::UnknownKernel {
                program: self.code.name.clone(),
                name: name.to_owned(),
                existing: self.signatures().iter().map(|kernel| kernel.name.clone()).collect(),
            }
        })
    }
}

fn restore(
    backend: &dyn ComputeBackend,
    cache: &Cache,
    key: Key,
    source: &Source,
    prepared: &Prepared,
) -> Option<Compiled> {
    let (Entry { signatures, log, memory_safe }, binary) = cache.read(key)?;
    // SAFETY: the checksum shows that this device's backend gave these bytes for this source.
    let restored = unsafe { backend.restore(source, prepared, &binary) };
    let program = restored
        .inspect_err(|error| tracing::debug!("rebuilding {}: {error}", source.name()))
        .ok()?;
    Some(Compiled { program, signatures, log, memory_safe })
}

fn keep(backend: &dyn ComputeBackend, cache: &Cache, key: Key, compiled: &Compiled) -> Result<()> {
    // Some drivers compile more when asked for a binary, so first see that it can be kept.
    cache.create_folder()?;
    let Some(binary) = backend.binary(&compiled.program)? else { return Ok(()) };
    let entry = Entry {
        signatures: compiled.signatures.clone(),
        log: compiled.log.clone(),
        memory_safe: compiled.memory_safe,
    };
    cache.write(key, &entry, &binary)
}

fn save_failure(source: &Source, error: Error) -> Error {
    let Some(path) = &source.failure_file else { return error };
    let log = match error {
        Error::Build { log, .. } => log,
        Error::At { .. } => error.to_string(),
        other => return other,
    };
    let parts: Vec<_> = source.parts.iter().map(|part| part.bytes.as_slice()).collect();
    let note = match std::fs::write(path, parts.join(&b'\n')) {
        Ok(()) => format!("The text is saved in {}", path.display()),
        Err(cause) => format!("The text could not be saved: {}", Error::io(path, cause)),
    };
    Error::Build { program: source.name(), log: format!("{log}\n{note}") }
}

impl ProgramCode {
    fn new(
        name: String,
        language: Option<Language>,
        Compiled { program, signatures, log, memory_safe }: Compiled,
    ) -> Arc<Self> {
        let kernels = signatures.iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self {
            name,
            log,
            memory_safe,
            language,
            signatures,
            kernels,
            handle: Arc::new(program),
        })
    }
}

impl ProgramMemory {
    const CAPACITY: usize = 256;

    fn get(&self, key: MemoryKey) -> Option<Arc<ProgramCode>> {
        let mut programs = self.0.lock();
        let position = programs.iter().rposition(|(known, _)| *known == key)?;
        let (_, code) = programs.remove(position)?;
        programs.push_back((key, code.clone()));
        Some(code)
    }

    fn insert(&self, key: MemoryKey, code: Arc<ProgramCode>) {
        let mut programs = self.0.lock();
        if programs.len() == Self::CAPACITY {
            programs.pop_front();
        }
        programs.push_back((key, code));
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({} on {})", self.code.name, self.device)
    }
}
