//! The backend traits of atomlane, and everything that is written once over them.
//!
//! Backends are thin: they forward calls to an API. Checking arguments, ordering access to
//! buffers, streaming, pooling, caching and profiling all happen here, in one layer, so that every
//! backend refuses the same mistakes with the same words. This crate knows no backend; the
//! `atomlane` crate fills a [`Registry`] with them.
//!
//! Backend objects are held as type-erased [`Handle`](backend::Handle)s, so that no generic
//! parameter but a buffer's element type reaches users' code.

mod advice;
mod any_buffer;
mod arg;
pub mod arithmetic;
mod atoms;
pub mod backend;
mod bind;
mod buffer;
mod bulk;
mod cache;
mod check;
mod choice;
pub mod columns;
mod compression;
mod device;
mod error;
mod grid;
mod host;
mod host_vector;
mod idl;
mod image;
mod info;
mod kernel;
mod mirror;
mod notes;
mod pending_read;
mod pool;
mod profile;
mod program;
mod queue;
mod realign;
mod registry;
pub mod relations;
mod scalar;
mod source;
mod stream;
mod url;

pub use any_buffer::AnyBuffer;
pub use arg::{Arg, Args, Immediate};
pub use atoms::{
    Atom, AtomId, AtomRef, AtomTable, AtomType, Batch, BatchIds, DeviceSets, Fetched, Float,
    Gathered, Sets, SlotAtom, SlotTable, StoredAtom, Subtypes, Transaction, Value, ValueKinds,
    ValuedAtom, backend as table_backend, limits, scopes,
};
pub use buffer::Buffer;
pub use cache::{Cache, CacheUsage};
pub use choice::Choice;
pub use columns::Columns;
#[doc(hidden)]
pub use compression::decompressed;
pub use device::Device;
pub use error::{Error, Place, Result};
pub use grid::Grid;
#[doc(hidden)]
pub use host::prefetch;
pub use host_vector::HostVector;
pub use idl::{AddressSpace, Direction, Element, Field, ImageAccess, Param, ParamKind, Signature};
pub use image::{Addressing, Image, ImageFormat, Sampler};
pub use info::{DeviceInfo, DeviceKind, PlatformInfo};
pub use kernel::Kernel;
pub use mirror::Mirror;
pub use pending_read::PendingRead;
pub use profile::{KernelProfile, Profile};
pub use program::{Origin, Program};
pub use queue::Queue;
pub use registry::{AutoPick, Registry};
pub use scalar::{Number, Scalar};
pub use source::{Language, Source, SourcePart};
pub use stream::{Job, JobArg, Stream};
pub use url::{DeviceName, Url};
