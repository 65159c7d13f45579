//! Runs compute kernels and keeps a hypergraph (OpenCog atoms) in device memory.
//!
//! Open a [`Device`] with [`best`] or [`open`]. From it come [`Buffer`]s, [`Program`]s with their
//! [`Kernel`]s, and [`AtomTable`]s. A [`Stream`] runs jobs without blocking its writer.
//!
//! ```no_run
//! let device = atomlane::best()?;
//! let add = device.load("vec.cl")?.kernel("add")?;
//! let (x, y) = (device.upload(&[1.0, 2.0])?, device.upload(&[3.0, 4.0])?);
//! let sum = device.zeros::<f64>(2)?;
//! // SAFETY: each work-item touches only its own index.
//! unsafe { add.launch(2, (&sum, &x, &y, 2u64))? };
//! assert_eq!(sum.to_vec()?, [4.0, 6.0]);
//! # Ok::<(), atomlane::Error>(())
//! ```

mod backends;

use std::sync::LazyLock;

pub use atomlane_core::{
    AddressSpace, Addressing, AnyBuffer, Arg, Args, Atom, AtomId, AtomRef, AtomTable, AtomType,
    AutoPick, Batch, BatchIds, Buffer, Cache, CacheUsage, Choice, Columns, Device, DeviceInfo,
    DeviceKind, DeviceName, DeviceSets, Direction, Element, Error, Fetched, Field, Float, Fold,
    Gathered, Grid, HostVector, Image, ImageAccess, ImageFormat, Immediate, Job, JobArg, Kernel,
    KernelProfile, Language, Metric, Mirror, Number, Numeric, Origin, Param, ParamKind,
    PendingRead, Place, PlatformInfo, Profile, Program, Queue, Registry, Result, Sampler, Scalar,
    Sets, Signature, SlotAtom, SlotTable, Source, SourcePart, StoredAtom, Stream, Subtypes,
    TimedLaunch, Transaction, Url, Value, ValuedAtom, arithmetic, limits,
};
#[cfg(feature = "cpu")]
pub use atomlane_cpu as cpu;
#[cfg(feature = "cuda")]
pub use atomlane_cuda as cuda;
pub use atomlane_expr as expr;
pub use atomlane_formats as formats;
#[cfg(feature = "opencl")]
pub use atomlane_opencl as opencl;
pub use atomlane_query as query;
pub use atomlane_table::device_table;
#[cfg(feature = "wgpu")]
pub use atomlane_wgpu as wgpu;
pub use backends::{new_registry, signatures};
pub use bytemuck;

/// The registry behind this crate's free functions: every backend of this build, set up by the
/// environment as it was at the first call.
pub fn registry() -> Result<&'static Registry> {
    static REGISTRY: LazyLock<Result<Registry>> = LazyLock::new(new_registry);
    REGISTRY.as_ref().map_err(Error::clone)
}

/// Opens the device in `ATOMLANE_DEVICE`; else CUDA, else an OpenCL GPU, else the CPU.
pub fn best() -> Result<Device> {
    registry()?.best()
}

/// Opens the device that a URL such as `opencl://NVIDIA:` or `cpu://` names.
pub fn open(url: &str) -> Result<Device> {
    registry()?.open(url)
}

/// Opens one of a backend's devices by kind or position.
pub fn choose(scheme: &str, choice: Choice) -> Result<Device> {
    registry()?.choose(scheme, choice)
}

/// Whether a backend is in this build and has a device.
pub fn is_available(scheme: &str) -> bool {
    registry().is_ok_and(|registry| registry.is_available(scheme))
}

/// Builds the program that a URL such as `opencl://:/tmp/vec.cl`, or a bare path, names.
pub fn load(url: &str) -> Result<Program> {
    registry()?.load(url)
}

/// Opens a stream to the program that a URL or a bare path names.
pub fn stream(url: &str) -> Result<Stream> {
    let stream = Stream::new(registry()?, url);
    stream.open()?;
    Ok(stream)
}

/// Atomese, the text format of OpenCog's atoms: reading it, running it and writing it.
pub mod atomese {
    pub use atomlane_atomese::{
        Answer, Atomese, Chunk, Format, Input, MAX_FORM_BYTES, MAX_HOST_ROWS, RowWriter, dump,
        is_plain_data, parse_atom, parse_value, write_atoms,
    };
    pub use atomlane_script::{
        DirectWrite, Form, MAX_ARITHMETIC_PARTS, MAX_EXECUTION_DEPTH, Output, Reply, Script,
        Settled, embed, kernel_description, parse_query,
    };
}

/// Runs the examples in the manual as tests.
#[cfg(all(doctest, feature = "cpu"))]
mod manual {
    macro_rules! pages {
        ($($name:ident $path:literal),*) => {$(
            #[doc = include_str!($path)]
            struct $name;
        )*};
    }
    pages!(Readme "../README.md", Kernels "../docs/kernels.md", Backends "../docs/backends.md");
    pages!(Queries "../docs/queries.md", Arithmetic "../docs/arithmetic.md");
    pages!(AtomTables "../docs/atom-table.md", Columns "../docs/columns.md");
    pages!(Tables "../docs/tables.md");
    pages!(OpenClC "../docs/opencl-c.md", Atomese "../docs/atomese.md", Command "../docs/command.md");
}
