//! What is known of the host's processor.

use std::sync::LazyLock;

use atomlane_clc::Grid;
use atomlane_core::{DeviceInfo, DeviceKind, Language, PlatformInfo};

use crate::kernel::compiler::Compiler;
use crate::{memory, parallel};

pub const SCHEME: &str = "cpu";

pub fn describe() -> DeviceInfo {
    let version = env!("CARGO_PKG_VERSION");
    let memory = physical_memory();
    DeviceInfo {
        scheme: SCHEME,
        platform: PlatformInfo {
            index: 0,
            name: "Host".to_owned(),
            vendor: "atomlane".to_owned(),
            version: version.to_owned(),
        },
        index: 0,
        name: name(),
        kind: DeviceKind::Cpu,
        version: std::env::consts::ARCH.to_owned(),
        driver: version.to_owned(),
        compute_units: parallel::threads() as u32,
        global_memory: memory.unwrap_or(0),
        local_memory: 1 << 20,
        max_allocation: memory.unwrap_or(isize::MAX as u64),
        max_group_size: Grid::HOST_GROUP_ITEMS,
        max_group_dimensions: [Grid::HOST_GROUP_ITEMS; 3],
        min_sub_group_size: 1,
        buffer_alignment: memory::ALIGNMENT,
        f64: true,
        images: false,
        missing: Compiler::find().err().map(|cause| cause.to_string()),
        svm: false,
        languages: Compiler::find().map(|_| Language::OpenClC).into_iter().collect(),
    }
}

fn name() -> String {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid;
        let brand = [0x8000_0002, 0x8000_0003, 0x8000_0004].map(__cpuid);
        let words = brand.map(|part| [part.eax, part.ebx, part.ecx, part.edx]);
        String::from_utf8_lossy(bytemuck::bytes_of(&words)).trim_matches(['\0', ' ']).to_owned()
    }
    #[cfg(not(target_arch = "x86_64"))]
    format!("{} processor", std::env::consts::ARCH)
}

/// Bits that say which instructions it has. Its name does not, since a hypervisor may hide some.
pub fn features() -> &'static [u64] {
    static FEATURES: LazyLock<Vec<u64>> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::__cpuid_count as ask;
            let (basic, wide, wider, amd) = (ask(1, 0), ask(7, 0), ask(7, 1), ask(0x8000_0001, 0));
            [basic.eax, basic.ecx, wide.ebx, wide.ecx, wide.edx, wider.eax, wider.edx, amd.ecx]
                .map(u64::from)
                .into()
        }
        #[cfg(all(not(target_arch = "x86_64"), target_os = "linux"))]
        {
            // SAFETY: `getauxval` takes any number, and gives 0 for what it does not know.
            [libc::AT_HWCAP, libc::AT_HWCAP2]
                .map(|name| unsafe { libc::getauxval(name) } as u64)
                .into()
        }
        #[cfg(not(any(target_arch = "x86_64", target_os = "linux")))]
        Vec::new()
    });
    &FEATURES
}

fn physical_memory() -> Option<u64> {
    #[cfg(unix)]
    {
        // SAFETY: `sysconf` takes any number, and gives -1 for what it does not know.
        let ask = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
        ask(libc::_SC_PHYS_PAGES)?.checked_mul(ask(libc::_SC_PAGESIZE)?)
    }
    #[cfg(not(unix))]
    None
}

/// Calls `work`, whose inlined code may use the processor's wider vectors and its counts of bits.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has all of those.
        return unsafe { with_avx2(work) };
    }
    work()
}
