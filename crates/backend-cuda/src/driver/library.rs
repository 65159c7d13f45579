//! NVIDIA's driver library, loaded at run time.
//!
//! cust declares the driver's functions and expects the linker to find them. Here each is defined,
//! and forwards to the library. So a program starts where there is none.

use std::ffi::{c_int, c_void};
use std::sync::{LazyLock, OnceLock};

use atomlane_core::Result;
use libloading::Library;

use super::context::{NO_DEVICE, NOT_FOUND};
use crate::{explained, unavailable};

const FILE: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub fn library() -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
        // SAFETY: NVIDIA's libraries may be loaded at any time, from any thread.
        unsafe { Library::new(FILE) }.map_err(|cause| {
            unavailable(format!("NVIDIA's driver is not installed ({})", explained(&cause)))
        })
    });
    LIBRARY.as_ref().map_err(Clone::clone)
}

/// # Safety
///
/// `F` is the type of the function with this name.
unsafe fn find<F: Copy>(name: &str) -> Result<F, c_int> {
    let library = library().map_err(|_| NO_DEVICE)?;
    // SAFETY: as the caller promises, and the library is never unloaded.
    unsafe { library.get(name.as_bytes()) }.map(|function| *function).map_err(|_| NOT_FOUND)
}

type Pointer = *mut c_void;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            type Function = unsafe extern "C" fn($($type),*) -> c_int;
            static FOUND: OnceLock<Result<Function, c_int>> = OnceLock::new();
            // SAFETY: the type is that in `cuda.h`, and the caller keeps the function's contract.
            unsafe {
                match *FOUND.get_or_init(|| find(stringify!($name))) {
                    Ok(function) => function($($argument),*),
                    Err(code) => code,
                }
            }
        }

        // A shared library must not offer it to the rest of the process in place of the driver's.
        #[cfg(target_os = "linux")]
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));
    )*};
}

// All that this crate and cust's safe interface call. Handles are pointers, and enums are `u32`.
forward! {
    cuArray3DCreate_v2(a: Pointer, b: Pointer);
    cuArray3DGetDescriptor_v2(a: Pointer, b: Pointer);
    cuArrayDestroy(a: Pointer);
    cuCtxCreate_v2(a: Pointer, b: u32, c: i32);
    cuCtxDestroy_v2(a: Pointer);
    cuCtxGetApiVersion(a: Pointer, b: Pointer);
    cuCtxGetCacheConfig(a: Pointer);
    cuCtxGetCurrent(a: Pointer);
    cuCtxGetDevice(a: Pointer);
    cuCtxGetFlags(a: Pointer);
    cuCtxGetLimit(a: Pointer, b: u32);
    cuCtxGetSharedMemConfig(a: Pointer);
    cuCtxGetStreamPriorityRange(a: Pointer, b: Pointer);
    cuCtxPopCurrent_v2(a: Pointer);
    cuCtxPushCurrent_v2(a: Pointer);
    cuCtxSetCacheConfig(a: u32);
    cuCtxSetCurrent(a: Pointer);
    cuCtxSetLimit(a: u32, b: usize);
    cuCtxSetSharedMemConfig(a: u32);
    cuCtxSynchronize();
    cuDestroyExternalMemory(a: Pointer);
    cuDeviceGet(a: Pointer, b: i32);
    cuDeviceGetAttribute(a: Pointer, b: u32, c: i32);
    cuDeviceGetCount(a: Pointer);
    cuDeviceGetName(a: Pointer, b: i32, c: i32);
    cuDevicePrimaryCtxRelease_v2(a: i32);
    cuDevicePrimaryCtxReset_v2(a: i32);
    cuDevicePrimaryCtxRetain(a: Pointer, b: i32);
    cuDevicePrimaryCtxSetFlags_v2(a: i32, b: u32);
    cuDeviceTotalMem_v2(a: Pointer, b: i32);
    cuDriverGetVersion(a: Pointer);
    cuEventCreate(a: Pointer, b: u32);
    cuEventDestroy_v2(a: Pointer);
    cuEventElapsedTime(a: Pointer, b: Pointer, c: Pointer);
    cuEventQuery(a: Pointer);
    cuEventRecord(a: Pointer, b: Pointer);
    cuEventSynchronize(a: Pointer);
    cuExternalMemoryGetMappedBuffer(a: Pointer, b: Pointer, c: Pointer);
    cuFuncGetAttribute(a: Pointer, b: u32, c: Pointer);
    cuFuncSetAttribute(a: Pointer, b: u32, c: i32);
    cuFuncSetCacheConfig(a: Pointer, b: u32);
    cuFuncSetSharedMemConfig(a: Pointer, b: u32);
    cuGetErrorName(a: u32, b: Pointer);
    cuGetErrorString(a: u32, b: Pointer);
    cuGraphAddKernelNode(a: Pointer, b: Pointer, c: Pointer, d: usize, e: Pointer);
    cuGraphCreate(a: Pointer, b: u32);
    cuGraphDebugDotPrint(a: Pointer, b: Pointer, c: u32);
    cuGraphDestroy(a: Pointer);
    cuGraphGetEdges(a: Pointer, b: Pointer, c: Pointer, d: Pointer);
    cuGraphGetNodes(a: Pointer, b: Pointer, c: Pointer);
    cuGraphKernelNodeGetParams(a: Pointer, b: Pointer);
    cuGraphNodeGetType(a: Pointer, b: Pointer);
    cuImportExternalMemory(a: Pointer, b: Pointer);
    cuInit(a: u32);
    cuLaunchHostFunc(a: Pointer, b: Pointer, c: Pointer);
    cuLaunchKernel(a: Pointer, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32, i: Pointer, j: Pointer, k: Pointer);
    cuLinkAddData_v2(a: Pointer, b: u32, c: Pointer, d: usize, e: Pointer, f: u32, g: Pointer, h: Pointer);
    cuLinkComplete(a: Pointer, b: Pointer, c: Pointer);
    cuLinkCreate_v2(a: u32, b: Pointer, c: Pointer, d: Pointer);
    cuLinkDestroy(a: Pointer);
    cuMemAdvise(a: u64, b: usize, c: u32, d: i32);
    cuMemAllocAsync(a: Pointer, b: usize, c: Pointer);
    cuMemAllocHost_v2(a: Pointer, b: usize);
    cuMemAllocManaged(a: Pointer, b: usize, c: u32);
    cuMemAlloc_v2(a: Pointer, b: usize);
    cuMemFreeAsync(a: u64, b: Pointer);
    cuMemFreeHost(a: Pointer);
    cuMemFree_v2(a: u64);
    cuMemGetAddressRange_v2(a: Pointer, b: Pointer, c: u64);
    cuMemGetInfo_v2(a: Pointer, b: Pointer);
    cuMemHostAlloc(a: Pointer, b: usize, c: u32);
    cuMemPrefetchAsync(a: u64, b: usize, c: i32, d: Pointer);
    cuMemcpy2D_v2(a: Pointer);
    cuMemcpyAtoH_v2(a: Pointer, b: Pointer, c: usize, d: usize);
    cuMemcpyDtoDAsync_v2(a: u64, b: u64, c: usize, d: Pointer);
    cuMemcpyDtoD_v2(a: u64, b: u64, c: usize);
    cuMemcpyDtoHAsync_v2(a: Pointer, b: u64, c: usize, d: Pointer);
    cuMemcpyDtoH_v2(a: Pointer, b: u64, c: usize);
    cuMemcpyHtoA_v2(a: Pointer, b: usize, c: Pointer, d: usize);
    cuMemcpyHtoDAsync_v2(a: u64, b: Pointer, c: usize, d: Pointer);
    cuMemcpyHtoD_v2(a: u64, b: Pointer, c: usize);
    cuMemsetD16Async(a: u64, b: u16, c: usize, d: Pointer);
    cuMemsetD16_v2(a: u64, b: u16, c: usize);
    cuMemsetD32Async(a: u64, b: u32, c: usize, d: Pointer);
    cuMemsetD32_v2(a: u64, b: u32, c: usize);
    cuMemsetD8Async(a: u64, b: u8, c: usize, d: Pointer);
    cuMemsetD8_v2(a: u64, b: u8, c: usize);
    cuModuleGetFunction(a: Pointer, b: Pointer, c: Pointer);
    cuModuleGetGlobal_v2(a: Pointer, b: Pointer, c: Pointer, d: Pointer);
    cuModuleLoad(a: Pointer, b: Pointer);
    cuModuleLoadData(a: Pointer, b: Pointer);
    cuModuleLoadDataEx(a: Pointer, b: Pointer, c: u32, d: Pointer, e: Pointer);
    cuModuleUnload(a: Pointer);
    cuOccupancyAvailableDynamicSMemPerBlock(a: Pointer, b: Pointer, c: i32, d: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(a: Pointer, b: Pointer, c: i32, d: usize);
    cuOccupancyMaxPotentialBlockSize(a: Pointer, b: Pointer, c: Pointer, d: Pointer, e: usize, f: i32);
    cuPointerGetAttribute(a: Pointer, b: u32, c: u64);
    cuStreamCreate(a: Pointer, b: u32);
    cuStreamCreateWithPriority(a: Pointer, b: u32, c: i32);
    cuStreamDestroy_v2(a: Pointer);
    cuStreamGetFlags(a: Pointer, b: Pointer);
    cuStreamGetPriority(a: Pointer, b: Pointer);
    cuStreamSynchronize(a: Pointer);
    cuStreamWaitEvent(a: Pointer, b: Pointer, c: u32);
    cuSurfObjectCreate(a: Pointer, b: Pointer);
    cuSurfObjectDestroy(a: u64);
    cuSurfObjectGetResourceDesc(a: Pointer, b: u64);
    cuTexObjectCreate(a: Pointer, b: Pointer, c: Pointer, d: Pointer);
    cuTexObjectDestroy(a: u64);
    cuTexObjectGetResourceDesc(a: Pointer, b: u64);
    cuTexObjectGetResourceViewDesc(a: Pointer, b: u64);
}
