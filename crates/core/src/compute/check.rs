//! The checks of a launch against a kernel's signature and a device's limits.

use crate::compute::kernel::KernelCode;
use crate::compute::queue::Access;
use crate::{Device, DeviceInfo, Error, Grid, Param, ParamKind, Result, Signature};

impl Signature {
    /// Checks that the kernel can be passed arguments at all, and takes `given` of them.
    #[doc(hidden)]
    pub fn check_count(&self, given: usize) -> Result<()> {
        let params = &self.params;
        if let Some(param) = params.iter().find(|param| matches!(param.kind, ParamKind::Opaque(_)))
        {
            return Err(Error::Launch {
                kernel: self.name.clone(),
                reason: format!(
                    "its parameter `{}` is of type {}, which cannot be passed",
                    param.name, param.kind
                ),
            });
        }
        if given == params.len() {
            return Ok(());
        }
        Err(Error::ArgumentCount {
            kernel: self.name.clone(),
            params: params.iter().map(Param::to_string).collect::<Vec<_>>().join(", "),
            wanted: params.len(),
            given,
        })
    }
}

impl KernelCode {
    #[inline]
    pub fn check_local_memory(&self, info: &DeviceInfo, needed: u64) -> Result<()> {
        if needed <= info.local_memory {
            return Ok(());
        }
        Err(self.refusal(format!(
            "it needs {needed} bytes of local memory, and the device has {}",
            info.local_memory
        )))
    }

    /// Left to itself, a device might pick groups with more work-items than a `local` argument has
    /// elements, and each would overrun it. This picks the largest that have at most `items`.
    pub fn fit_groups(&self, info: &DeviceInfo, grid: &mut Grid, items: usize) {
        if grid.local().or(self.signature.group_size).is_some() {
            return;
        }
        let mut room = items.min(self.raw.max_group_size);
        grid.set_local(std::array::from_fn(|axis| {
            let mut sizes = 1..=room.min(info.max_group_dimensions[axis]);
            let size = sizes.rfind(|&size| divides(size, grid.global()[axis])).unwrap_or(1);
            room /= size;
            size
        }));
    }

    /// Gives the grid the group size that the kernel demands, if it demands one.
    ///
    /// If that kernel is memory-safe too, as one in WGSL is, extra work-items cannot stray out of
    /// bounds, so the grid is rounded up to whole groups.
    pub fn check_grid(&self, info: &DeviceInfo, grid: &mut Grid) -> Result<()> {
        if let Some(demanded) = self.signature.group_size {
            grid.set_local(grid.local().unwrap_or(demanded));
            if self.memory_safe {
                *grid = grid.rounded_up();
            }
        }
        let global = grid.global();
        let shown = |sizes: [usize; 3]| {
            let used = sizes.iter().rposition(|&size| size != 1).map_or(1, |last| last + 1);
            sizes[..used].iter().map(usize::to_string).collect::<Vec<_>>().join("x")
        };
        let offset = grid.global_offset();
        // Kernels may keep ids in signed numbers.
        if offset != [0; 3]
            && (0..3).any(|axis| offset[axis].saturating_add(global[axis]) > isize::MAX as usize)
        {
            return Err(self.refusal(format!("the grid's offset {offset:?} is too large")));
        }
        let Some(local) = grid.local() else {
            return product(global)
                .map(drop)
                .ok_or_else(|| self.refusal(format!("the grid {} is too large", shown(global))));
        };
        let reason = if let Some(demanded) = self.signature.group_size.filter(|&size| size != local)
        {
            format!("is not the {} that its source demands", shown(demanded))
        } else if local.contains(&0) {
            "is empty".to_owned()
        } else if product(local).is_none_or(|items| items > self.raw.max_group_size) {
            format!(
                "is more than the {} work-items that the device allows it",
                self.raw.max_group_size
            )
        } else if local.iter().zip(info.max_group_dimensions).any(|(&size, most)| size > most) {
            format!("does not fit in the device's {}", shown(info.max_group_dimensions))
        } else if product(global).is_none()
            || global.iter().zip(local).any(|(items, size)| !divides(size, *items))
        {
            format!("does not divide the grid {}", shown(global))
        } else {
            return Ok(());
        };
        Err(self.refusal(format!("the group size {} {reason}", shown(local))))
    }

    /// Adds another device to the refusal of a launch that is too large for this one.
    #[cold]
    pub fn advise(&self, device: &Device, grid: &Grid, local_bytes: u64, error: Error) -> Error {
        let group = grid.local().or(self.signature.group_size).unwrap_or([1; 3]);
        let has_room = |info: &DeviceInfo| info.has_room_for(group, local_bytes);
        match error {
            Error::Launch { reason, .. } if !has_room(device.info()) => {
                let able = |other: &DeviceInfo| {
                    has_room(other)
                        && self.language.is_some_and(|own| other.takes(own))
                        && self.signature.suits(other)
                };
                self.refusal(reason + &device.instead(able))
            }
            other => other,
        }
    }

    /// Devices cache the images that they read, so one that is also written gives stale pixels.
    pub fn check_unshared(&self, param: &Param, own: Access, earlier: &[Access]) -> Result<()> {
        let clashes =
            |other: &Access| std::ptr::eq(other.block, own.block) && (other.writes || own.writes);
        match earlier.iter().any(clashes) {
            false => Ok(()),
            true => Err(self.refusal(format!(
                "the image for `{}` is another argument too, and is written; use a second image",
                param.name
            ))),
        }
    }

    pub fn check_memory_safe(&self) -> Result<()> {
        if self.memory_safe {
            return Ok(());
        }
        Err(self.refusal(
            "nothing proves that it stays inside its buffers, so it needs the `unsafe` call"
                .to_owned(),
        ))
    }

    pub fn refusal(&self, reason: String) -> Error {
        Error::Launch { kernel: self.signature.name.clone(), reason }
    }
}

/// Most sizes are powers of two, for which this spares a launch its divisions.
#[inline]
pub(crate) fn divides(size: usize, amount: usize) -> bool {
    if size.is_power_of_two() { amount & (size - 1) == 0 } else { amount.is_multiple_of(size) }
}

fn product(sizes: [usize; 3]) -> Option<usize> {
    sizes.into_iter().try_fold(1, usize::checked_mul)
}
