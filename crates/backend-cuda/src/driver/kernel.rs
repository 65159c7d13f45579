//! Kernels, and how a grid of work-items becomes CUDA's blocks.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use atomlane_clc::{Unit, group_for};
use atomlane_core::backend::{Handle, RawArg, RawKernel};
use atomlane_core::{AddressSpace, DeviceInfo, Error, Grid, ParamKind, Result, Signature};
use cust::sys::{self, CUfunction_attribute::*};
use smallvec::SmallVec;

use super::checks::Checks;
use super::context::{Context, call};
use super::objects::{Memory, Stream};
use super::program::Program;

/// The most blocks of one launch along each dimension, on every device that CUDA supports.
const MOST_BLOCKS: [u64; 3] = [(1 << 31) - 1, 65_535, 65_535];

/// The size of a group that the caller leaves open.
const USUAL_GROUP: usize = 256;

const FEW_ARGS: usize = 16;

/// That of the start of dynamic shared memory, and of OpenCL's largest type.
const SHARED_ALIGNMENT: usize = 128;

pub struct Kernel {
    function: sys::CUfunction,
    name: String,
    /// Whether it follows the translation's conventions, and can be launched in parts.
    is_translated: bool,
    /// Whether it ignores work-items past the grid, so that the last groups may be partial.
    may_round_up: bool,
    /// What explains its faults, if it is checked.
    checked: Option<Arc<Unit>>,
    max_group_size: usize,
    dynamic_shared_bytes: usize,
    /// That of each `local` parameter.
    alignments: Vec<usize>,
}

// SAFETY: a function holds no arguments, and any number of threads may launch it at once.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub fn find(
        context: &Context,
        info: &DeviceInfo,
        program: &Program,
        signature: &Signature,
    ) -> Result<RawKernel> {
        let (function, traits) =
            (program.function(&signature.name)?, program.traits(&signature.name)?);
        let ask = |attribute| {
            // SAFETY: the function's module is loaded.
            let ask = |value| unsafe { call!(cuFuncGetAttribute(value, attribute, function)) };
            context.get(0, ask).map(|value| value as usize)
        };
        let max_group_size = ask(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let static_bytes =
            ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?.next_multiple_of(SHARED_ALIGNMENT);
        let alignments = signature.params.iter().filter_map(|param| match &param.kind {
            ParamKind::Pointer { element, space: AddressSpace::Local, .. } => Some(match element {
                atomlane_core::Element::Void => SHARED_ALIGNMENT,
                sized => 1 << (sized.size() | SHARED_ALIGNMENT).trailing_zeros(),
            }),
            _ => None,
        });
        let alignments: Vec<_> = alignments.collect();
        let dynamic_shared_bytes = (info.local_memory as usize).saturating_sub(static_bytes);
        if !alignments.is_empty() {
            // Without this, a launch may have only 48 KiB.
            let (most, bytes) =
                (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_shared_bytes);
            // SAFETY: the function's module is loaded.
            context.run(|| unsafe { call!(cuFuncSetAttribute(function, most, bytes as i32)) })?;
        }
        let handle = Handle::new(Self {
            function,
            name: signature.name.clone(),
            is_translated: traits.is_some(),
            may_round_up: traits.is_some_and(|traits| traits.sees_groups == 0),
            checked: program
                .unit
                .clone()
                .filter(|_| traits.is_some_and(|traits| traits.is_checked != 0)),
            max_group_size,
            dynamic_shared_bytes,
            alignments,
        });
        Ok(RawKernel { handle, max_group_size, local_bytes: static_bytes as u64 })
    }

    /// # Safety
    ///
    /// Its module is loaded, the arguments match its signature, and it is safe to run with them.
    pub unsafe fn launch(&self, stream: &Stream, grid: &Grid, args: &[RawArg]) -> Result<()> {
        let group = grid.local().unwrap_or_else(|| {
            group_for(grid.global(), self.max_group_size.min(USUAL_GROUP), self.may_round_up)
        });
        let mut shape = atomlane_clc::Grid::new(grid, group);
        let (blocks, block) = (shape.group_count, shape.group_size);
        if !self.is_translated && shape.global_offset != [0; 3] {
            let reason = "CUDA C++ and PTX have no grid offset; pass it as an argument";
            return Err(self.refusal(reason.to_owned()));
        }
        if !self.is_translated && blocks.iter().zip(MOST_BLOCKS).any(|(&count, most)| count > most)
        {
            return Err(self.refusal(format!(
                "it needs {blocks:?} groups of {block:?}, and CUDA allows {MOST_BLOCKS:?}"
            )));
        }

        // The driver reads each argument through a pointer, and takes as many as the function
        // declares. So one in CUDA C++ or PTX sees neither the size of its shared memory, which is
        // last, nor the shape.
        let shape = &raw mut shape;
        let mut words = list(0_u64, args.len());
        let mut pointers = list(shape.cast::<c_void>(), args.len() + 1);
        let (mut shared, mut alignments) = (0_usize, self.alignments.iter());
        for ((arg, word), pointer) in args.iter().zip(&mut words).zip(&mut pointers) {
            *pointer = match arg {
                RawArg::Value(bytes) => bytes.as_ptr().cast_mut().cast(),
                RawArg::Buffer(region) => held_in(word, Memory::address(region)),
                // CUDA's hosts are little-endian, so the first half of a word is a 32-bit offset.
                RawArg::Local(bytes) => {
                    let offset = shared.next_multiple_of(*alignments.next().unwrap_or(&1));
                    shared = offset + bytes;
                    held_in(word, offset as u64)
                }
            };
        }
        if shared > self.dynamic_shared_bytes {
            return Err(self.refusal(format!(
                "once aligned, its local arguments need {shared} bytes, and the device has {} for them",
                self.dynamic_shared_bytes
            )));
        }
        let checks = self.checked.as_ref().map(|_| Checks::new(stream, args)).transpose()?;
        if let Some(checks) = &checks {
            pointers.push(checks.argument());
        }
        for first in parts(blocks) {
            let [x, y, z] =
                [0, 1, 2].map(|axis| (blocks[axis] - first[axis]).min(MOST_BLOCKS[axis]) as u32);
            let ([width, height, depth], args) = (block, pointers.as_mut_ptr());
            // SAFETY: each pointer is to a live value of its parameter's size, which the driver copies
            // before it returns. The caller vouches for the rest.
            stream.context.run(|| unsafe {
                (*shape).first_group = first;
                let (shared, extra) = (shared as u32, ptr::null_mut());
                call!(cuLaunchKernel(
                    self.function,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared,
                    stream.raw,
                    args,
                    extra
                ))
            })?;
        }
        checks
            .zip(self.checked.as_ref())
            .map_or(Ok(()), |(checks, unit)| checks.finish(stream, unit, &self.name))
    }

    fn refusal(&self, reason: String) -> Error {
        Error::Launch { kernel: self.name.clone(), reason }
    }
}

/// As `smallvec![value; len]`, but filling the whole array is quicker than filling `len` places.
#[inline]
fn list<T: Copy>(value: T, len: usize) -> SmallVec<[T; FEW_ARGS]> {
    match len {
        ..=FEW_ARGS => SmallVec::from_buf_and_len([value; FEW_ARGS], len),
        _ => vec![value; len].into(),
    }
}

fn held_in(word: &mut u64, value: u64) -> *mut c_void {
    *word = value;
    ptr::from_mut(word).cast()
}

/// The first block of each launch that a grid of so many blocks needs.
fn parts(blocks: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    std::iter::successors(Some([0; 3]), move |&(mut first)| {
        let axis = (0..3).find(|&axis| blocks[axis] - first[axis] > MOST_BLOCKS[axis])?;
        first[..axis].fill(0);
        first[axis] += MOST_BLOCKS[axis];
        Some(first)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_past_the_limits_is_launched_in_parts() {
        assert_eq!(parts([5, 65_535, 1]).collect::<Vec<_>>(), [[0; 3]]);
        let wanted = [[0, 0, 0], [0, 65_535, 0], [0, 0, 65_535], [0, 65_535, 65_535]];
        assert_eq!(parts([5, 65_536, 70_000]).collect::<Vec<_>>(), wanted);
    }
}
