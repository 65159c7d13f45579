//! The backend traits of atomlane, and everything that is written once over them.
//!
//! Backends are thin: they forward calls to an API. Checking arguments, ordering access to
//! buffers, streaming, pooling, caching and profiling all happen here, in one layer, so that every
//! backend refuses the same mistakes with the same words. This crate knows no backend; the
//! `atomlane` crate fills a [`Registry`] with them.
//!
//! Backend objects are held as type-erased [`Handle`](backend::Handle)s, so that no generic
//! parameter but a buffer's element type reaches users' code.

pub mod arithmetic;
mod atoms;
pub mod columns;
mod compression;
mod compute;
mod error;
#[doc(hidden)]
pub mod parallel;
pub mod relations;

#[doc(hidden)]
pub use atoms::contents;
pub use atoms::{
    Atom, AtomId, AtomRef, AtomTable, AtomType, Batch, BatchIds, DeviceSets, Fetched, Float,
    Gathered, NamedType, Sets, SlotAtom, SlotTable, StoredAtom, Subtypes, Transaction, Value,
    ValueKinds, ValuedAtom, backend as table_backend, limits, scopes,
};
pub use columns::{Columns, Fold, Metric, Numeric};
#[doc(hidden)]
pub use compression::{decompressed, extension};
pub use compute::any_buffer::AnyBuffer;
pub use compute::arg::{Arg, Args, Immediate};
pub use compute::backend;
pub use compute::buffer::Buffer;
pub use compute::cache::{Cache, CacheUsage};
pub use compute::choice::Choice;
pub use compute::device::Device;
pub use compute::grid::Grid;
#[doc(hidden)]
pub use compute::host::prefetch;
pub use compute::host_vector::HostVector;
pub use compute::idl::{
    AddressSpace, Direction, Element, Field, ImageAccess, Param, ParamKind, Signature,
};
pub use compute::image::{Addressing, Image, ImageFormat, Sampler};
pub use compute::info::{DeviceInfo, DeviceKind, PlatformInfo};
pub use compute::kernel::Kernel;
pub use compute::mirror::Mirror;
pub use compute::pending_read::PendingRead;
pub use compute::profile::{KernelProfile, Profile, TimedLaunch};
pub use compute::program::{Origin, Program};
pub use compute::queue::Queue;
pub use compute::registry::{AutoPick, Registry};
pub use compute::scalar::{Number, Scalar};
pub use compute::source::{Language, Source, SourcePart};
pub use compute::stream::{Job, JobArg, Stream};
pub use compute::url::{DeviceName, Url};
pub use error::{Error, Place, Result};
