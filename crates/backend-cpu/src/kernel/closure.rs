//! Rust closures as kernels.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use atomlane_core::backend::{Compiled, Handle};
use atomlane_core::{
    AddressSpace, Device, Element, Error, Grid, Kernel, Param, ParamKind, Program, Result,
    Signature,
};
use bytemuck::Pod;
use smallvec::SmallVec;

use self::sealed::{Body, Bytes, Parameter, Use};
use super::schedule::Scheduler;
use super::{Argument, Code, Run};
use crate::backend::CpuBackend;
use crate::buffer::Span;
use crate::memory::Memory;

/// Makes a kernel of a closure, on a CPU device. It needs no compiler, and its launch is safe.
///
/// The closure is called on all cores, each time with a range of the grid's work-items, which are
/// numbered with x changing fastest. The types of its other parameters, up to 12, declare the
/// signature, and `params` names them.
///
/// | Parameter | The closure gets |
/// | --- | --- |
/// | `&mut [T]` | the elements of a buffer that belong to those work-items, one for each |
/// | `&[T]` | a whole buffer. If the launch also writes it, a copy from before the launch |
/// | [`Shared`] | a whole buffer, as atomics |
/// | a number, or [`ByValue`] | that value |
///
/// A panic in it becomes the error of the next wait. It must not itself wait for the device.
///
/// ```
/// # let mut registry = atomlane_core::Registry::default();
/// # registry.register(atomlane_cpu::Cpu, atomlane_cpu::native_table);
/// # let device = registry.open("cpu://")?;
/// use std::ops::Range;
///
/// let scale = atomlane_cpu::closure(
///     &device,
///     "scale",
///     ["out", "x", "by"],
///     |items: Range<usize>, out: &mut [f32], x: &[f32], by: f32| {
///         out.iter_mut().zip(&x[items]).for_each(|(out, x)| *out = x * by);
///     },
/// )?;
/// let x = device.upload(&[1.0f32, 2.0])?;
/// scale.run(2, (&x, &x, 1.5))?;
/// assert_eq!(x.to_vec()?, [1.5, 3.0]);
/// # Ok::<(), atomlane_core::Error>(())
/// ```
pub fn closure<Params: 'static, const N: usize>(
    device: &Device,
    name: &str,
    params: [&str; N],
    body: impl Body<Params, N>,
) -> Result<Kernel> {
    if device.backend::<CpuBackend>().is_none() {
        return Err(Error::Unsupported(format!("{device} cannot run a Rust closure; use cpu://")));
    }
    let declared = body.declared();
    let uses = declared.iter().map(|(usage, _)| *usage).collect();
    let params = params.into_iter().zip(declared).map(|(name, (usage, element))| {
        let kind = match usage {
            Use::Value => ParamKind::Value(element),
            _ => ParamKind::Pointer {
                element,
                space: AddressSpace::Global,
                writable: usage != Use::Read,
            },
        };
        Param { name: name.to_owned(), kind }
    });
    let signature = Signature { name: name.to_owned(), params: params.collect(), group_size: None };
    // SAFETY: `Closure::run` upholds this function's contract, which is that of `Body::call`.
    let call = Box::new(move |items, args: &[Bytes]| unsafe { body.call(items, args) });
    let closure =
        Closure { signature: signature.clone(), uses, call, scheduler: Scheduler::default() };
    let compiled = Compiled {
        program: Handle::new(Code::Closure(Arc::new(closure))),
        signatures: vec![signature],
        log: String::new(),
        memory_safe: true,
    };
    // SAFETY: the handle is this backend's kind of program, and a closure gets only sound references.
    unsafe { Program::from_compiled(device, name, compiled) }.kernel(name)
}

/// A [`closure`]'s parameter that takes a vector or `#[repr(C)]` struct by value.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T>(pub T);

/// A [`closure`]'s parameter for a buffer that any work-item may write anywhere.
///
/// It is a slice of `AtomicU32`, `AtomicI32`, `AtomicU64` or `AtomicI64`.
#[derive(Debug)]
pub struct Shared<'a, A>(&'a [A]);

impl<A> Deref for Shared<'_, A> {
    type Target = [A];

    fn deref(&self) -> &[A] {
        self.0
    }
}

type Call = dyn Fn(Range<usize>, &[Bytes]) + Send + Sync;

struct Closure {
    signature: Signature,
    uses: Vec<Use>,
    /// May be called only as [`Body::call`] may.
    call: Box<Call>,
    scheduler: Scheduler,
}

impl Closure {
    /// The bytes for the parameter at `index`, which no other parameter can write.
    ///
    /// # Safety
    ///
    /// As for [`Run::run`].
    unsafe fn bytes(
        &self,
        index: usize,
        args: &[Argument],
        items: usize,
        copies: &mut Vec<Memory>,
    ) -> Result<Bytes> {
        let (Signature { name: kernel, params, .. }, usage) = (&self.signature, self.uses[index]);
        let refusal = |reason| Err(Error::Launch { kernel: kernel.clone(), reason });
        let (name, size) = (&params[index].name, params[index].element().map_or(0, Element::size));
        let span = match &args[index] {
            Argument::Buffer(span) => span,
            Argument::Value(bytes) => return Ok(Bytes(bytes.as_ptr().cast_mut(), bytes.len())),
            Argument::Local(_) => return refusal(format!("`{name}` is not local memory")),
        };
        if usage == Use::Own && items.saturating_mul(size) > span.len {
            let len = span.len / size;
            return refusal(format!(
                "`{name}` has {len} elements, and the grid has {items} work-items"
            ));
        }
        let writer = (0..args.len()).filter(|&other| other != index).find(|&other| {
            self.uses[other] != Use::Read
                && matches!(&args[other], Argument::Buffer(theirs) if theirs.overlaps(span))
        });
        match writer {
            None => Ok(Bytes(span.start, span.len)),
            Some(_) if usage == Use::Read => {
                let copy = copies.push_mut(Memory::zeros(span.len)?);
                // SAFETY: the copy is new and long enough, and the closure has not begun.
                unsafe { Span::on_host(copy.start(), span.len).copy_from(span) };
                Ok(Bytes(copy.start(), span.len))
            }
            Some(other) => {
                refusal(format!("it writes `{name}` and `{}`, which overlap", params[other].name))
            }
        }
    }
}

impl Run for Closure {
    unsafe fn run(&self, grid: &Grid, args: &[Argument]) -> Result<()> {
        let (items, mut copies) = (grid.global().iter().product(), Vec::new());
        let first = match grid.global_offset() {
            [0, 0, 0] => 0,
            [first, ..] if grid.dimensions() == 1 => first,
            _ => {
                let reason = "a closure takes an offset only in a grid of one dimension".to_owned();
                return Err(Error::Launch { kernel: self.signature.name.clone(), reason });
            }
        };
        // SAFETY: as the caller promises.
        let bytes = (0..args.len())
            .map(|index| unsafe { self.bytes(index, args, first + items, &mut copies) });
        let bytes: SmallVec<[_; 8]> = bytes.collect::<Result<_>>()?;
        self.scheduler.run(items, |parts| {
            parts.for_each(|part| (self.call)(first + part.start..first + part.end, &bytes));
            Ok(())
        })
    }
}

/// Traits that users meet only through the types that implement them.
mod sealed {
    use super::{Element, Range};

    /// The start and length of an argument.
    #[derive(Clone, Copy)]
    pub struct Bytes(pub *mut u8, pub usize);

    // SAFETY: the bytes belong to no thread, and each use of them is `unsafe`.
    unsafe impl Sync for Bytes {}

    #[derive(Clone, Copy, PartialEq)]
    pub enum Use {
        Value,
        Read,
        /// Each work-item writes its own element.
        Own,
        Atomic,
    }

    pub trait Parameter {
        /// This type, borrowing for `'a`.
        type Lent<'a>;

        fn declared() -> (Use, Element);

        /// # Safety
        ///
        /// For `'a`, the bytes are valid and nothing else writes them, but for other calls of this
        /// method with other items. If each item owns an element, there are enough.
        unsafe fn lend<'a>(bytes: Bytes, items: &Range<usize>) -> Self::Lent<'a>;
    }

    #[diagnostic::on_unimplemented(
        note = "a kernel's closure takes `Range<usize>`, then one parameter for each name given: \
                `&mut [T]`, `&[T]`, `Shared`, `ByValue` or a number, with its type written out"
    )]
    pub trait Body<Params, const N: usize>: Send + Sync + 'static {
        fn declared(&self) -> [(Use, Element); N];

        /// # Safety
        ///
        /// Each argument is fit for [`Parameter::lend`].
        unsafe fn call(&self, items: Range<usize>, args: &[Bytes]);
    }
}

impl<T: Pod> Parameter for &[T] {
    type Lent<'a> = &'a [T];

    fn declared() -> (Use, Element) {
        (Use::Read, Element::of::<T>())
    }

    unsafe fn lend<'a>(Bytes(start, len): Bytes, _: &Range<usize>) -> &'a [T] {
        // SAFETY: nothing writes the bytes of a parameter that is only read.
        bytemuck::cast_slice(unsafe { std::slice::from_raw_parts(start, len) })
    }
}

impl<T: Pod> Parameter for &mut [T] {
    type Lent<'a> = &'a mut [T];

    fn declared() -> (Use, Element) {
        (Use::Own, Element::of::<T>())
    }

    unsafe fn lend<'a>(Bytes(start, _): Bytes, items: &Range<usize>) -> &'a mut [T] {
        let (offset, len) = (items.start * size_of::<T>(), items.len() * size_of::<T>());
        // SAFETY: these items' elements are inside the buffer, and no other call has them.
        bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(start.add(offset), len) })
    }
}

impl<T: Pod> Parameter for ByValue<T> {
    type Lent<'a> = Self;

    fn declared() -> (Use, Element) {
        (Use::Value, Element::of::<T>())
    }

    unsafe fn lend<'a>(bytes: Bytes, items: &Range<usize>) -> Self::Lent<'a> {
        // SAFETY: as the caller promises.
        Self(bytemuck::pod_read_unaligned(unsafe { <&[u8]>::lend(bytes, items) }))
    }
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Parameter for $number {
            type Lent<'a> = Self;

            fn declared() -> (Use, Element) {
                ByValue::<Self>::declared()
            }

            unsafe fn lend<'a>(bytes: Bytes, items: &Range<usize>) -> Self::Lent<'a> {
                // SAFETY: as the caller promises.
                unsafe { ByValue::lend(bytes, items) }.0
            }
        }
    )*};
}
numbers!(i8 u8 i16 u16 i32 u32 i64 u64 f32 f64);

macro_rules! atomics {
    ($($atomic:ident: $number:ty),*) => {$(
        impl Parameter for Shared<'_, $atomic> {
            type Lent<'a> = Shared<'a, $atomic>;

            fn declared() -> (Use, Element) {
                (Use::Atomic, Element::of::<$number>())
            }

            unsafe fn lend<'a>(Bytes(start, len): Bytes, _: &Range<usize>) -> Self::Lent<'a> {
                // SAFETY: a buffer is aligned for any number, and every call sees it as these atomics.
                Shared(unsafe { std::slice::from_raw_parts(start.cast(), len / size_of::<$atomic>()) })
            }
        }
    )*};
}
atomics!(AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);

macro_rules! bodies {
    ([$($param:ident $index:tt)*] $count:tt $next:ident $($rest:tt)*) => {
        bodies!([$($param $index)*] $count);
        bodies!([$($param $index)* $next $count] $($rest)*);
    };
    ([] $count:tt) => {};
    ([$($param:ident $index:tt)+] $count:tt) => {
        // The first bound lets the types be inferred, and the second keeps references from escaping.
        impl<Func, $($param: Parameter),+> Body<($($param,)+), $count> for Func
        where
            Func: Fn(Range<usize>, $($param),+) + Send + Sync + 'static,
            Func: for<'a> Fn(Range<usize>, $($param::Lent<'a>),+),
        {
            fn declared(&self) -> [(Use, Element); $count] {
                [$($param::declared()),+]
            }

            unsafe fn call(&self, items: Range<usize>, args: &[Bytes]) {
                fn lent<$($param),+>(body: impl Fn(Range<usize>, $($param),+), items: Range<usize>, args: ($($param,)+)) {
                    body(items, $(args.$index),+);
                }
                // SAFETY: as the caller promises.
                let args = unsafe { ($($param::lend(args[$index], &items),)+) };
                lent(self, items, args);
            }
        }
    };
}
bodies!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L 12);
