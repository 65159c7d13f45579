//! What only the CUDA backend does, on each of its devices. The binary needs no other file of
//! ours, and cuBLAS on the library path.

use std::ffi::c_void;
use std::process::{Command, ExitCode};
use std::{env, ptr, thread};

use atomlane::bytemuck::{Pod, Zeroable};
use atomlane::cuda::cust::memory::{CopyDestination, DeviceBuffer};
use atomlane::cuda::cust::sys::{self, CUstream};
use atomlane::cuda::{adopt_pointer, raw_context, raw_pointer, raw_stream};
use atomlane::{Choice, Device, Element, Grid, Immediate, Origin, Program, Result, Source};
use atomlane_conformance::{Case, Fixture, Suite, assert_error, cases};

/// Set to a device's index, it makes this program cause a fault there.
const FAULT_ON: &str = "ATOMLANE_TEST_FAULT_ON";

const SCALE_PTX: &str = include_str!("kernels/scale.ptx");

const CASES: &[Case] = cases!(|_| true =>
    plain_and_mangled_kernels_run,
    exactly_the_threads_of_the_grid_run,
    dynamic_shared_memory_may_pass_48_kib,
    a_changed_include_is_not_served_from_the_cache,
    ptx_runs_and_is_cached,
    bad_ptx_gives_the_drivers_log,
    opencl_grids_pass_cudas_limits,
    local_arguments_are_aligned_and_apart,
    transfers_of_every_size_arrive,
    unfinished_transfers_keep_their_own_bytes,
    any_thread_may_use_and_drop_anything,
    cublas_shares_pointers_and_streams,
    another_librarys_memory_is_adopted,
    a_fault_is_a_lasting_error;
);

fn main() -> Result<ExitCode> {
    if let Ok(index) = env::var(FAULT_ON) {
        let choice = Choice::Indexes { platform: 0, device: index.parse().unwrap() };
        return cause_a_fault(&atomlane::choose("cuda", choice)?).map(|()| ExitCode::SUCCESS);
    }
    Ok(Suite::of(atomlane::new_registry()?, CASES).run(&["cuda"]))
}

fn features(device: &Device) -> Result<Program> {
    device.build(&Source::text("features.cu", include_str!("kernels/features.cu")).reused())
}

fn grids(device: &Device) -> Result<Program> {
    device.build(&Source::text("grids.cl", include_str!("kernels/grids.cl")).reused())
}

fn plain_and_mangled_kernels_run(t: &Fixture) -> Result<()> {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[bytemuck(crate = "atomlane::bytemuck")]
    #[repr(C)]
    struct Shift([i8; 8], f64);

    let program = features(&t.device)?;
    let (sum, x) = (t.buffer(&[0.0; 3])?, t.buffer(&[1.0, 2.0, 3.0])?);
    // SAFETY: each thread touches only its own element.
    unsafe {
        program.kernel("add")?.launch(Grid::new(3).group(64).rounded_up(), (&sum, &x, &x, 3))?;
        program.kernel("maths::shift")?.launch(3, (&sum, Immediate::value(Shift([-1; 8], 0.5))))?;
        let floats = t.buffer(&[0.0_f32; 3])?;
        assert_error(program.kernel("add")?.launch(3, (&sum, &floats, &x, 3)), &["`x`", "double"]);
    }
    assert_eq!(sum.to_vec()?, [1.5, 3.5, 5.5]);
    Ok(())
}

fn exactly_the_threads_of_the_grid_run(t: &Fixture) -> Result<()> {
    let kernel = features(&t.device)?.kernel("count_threads")?;
    let count = t.buffer(&[0_u32])?;
    for sizes in [[1, 1, 1], [1009, 1, 1], [1_000_000, 1, 1], [30, 7, 130]] {
        count.fill(0)?;
        // SAFETY: the threads add to one word, atomically.
        unsafe { kernel.launch(sizes, (&count,)) }?;
        assert_eq!(count.get(0)? as usize, sizes.iter().product::<usize>());
    }
    // SAFETY: as above.
    let too_tall = unsafe { kernel.launch(Grid::new([1, 70_000]).group([1, 1]), (&count,)) };
    assert_error(too_tall, &["count_threads", "65535"]);
    Ok(())
}

fn dynamic_shared_memory_may_pass_48_kib(t: &Fixture) -> Result<()> {
    let (kernel, most) =
        (features(&t.device)?.kernel("reverse_blocks")?, t.device.info().local_memory as usize);
    let (data, grid) = (t.buffer(&[1, 2, 3, 4, 5, 6])?, Grid::new(6).group(3));
    let bytes = most - 1024;
    // SAFETY: the kernel is told how much shared memory it has.
    unsafe {
        kernel.launch(grid, (&data, bytes / 4, Immediate::local(bytes)))?;
        assert_error(
            kernel.launch(grid, (&data, 3, Immediate::local(most + 1))),
            &["local memory"],
        );
    }
    assert_eq!(data.to_vec()?, [3, 2, 1, 6, 5, 4]);
    Ok(())
}

fn a_changed_include_is_not_served_from_the_cache(t: &Fixture) -> Result<()> {
    let device = t.device_with_cache(&t.path("cache"))?;
    let main = t.file("main.cu", "#include \"n.cuh\"\n__global__ void get(int *out) { *out = N; }");
    for (number, origin) in [(1, Origin::Compiler), (1, Origin::Disk), (2, Origin::Compiler)] {
        t.file("n.cuh", format!("constexpr int N = {number};"));
        let (program, out) = (device.load(&main)?, device.zeros::<i32>(1)?);
        // SAFETY: one thread writes one element.
        unsafe { program.kernel("get")?.launch(1, (&out,)) }?;
        assert_eq!((out.get(0)?, program.origin()), (number, origin));
    }
    Ok(())
}

fn ptx_runs_and_is_cached(t: &Fixture) -> Result<()> {
    let device = t.device_with_cache(&t.path("cache"))?;
    for origin in [Origin::Compiler, Origin::Disk] {
        let program = device.build(&Source::text("scale.ptx", SCALE_PTX))?;
        let (kernel, data) = (program.kernel("scale")?, device.upload(&[1.0_f32, 2.0, 3.0, 4.0])?);
        assert_eq!(kernel.signature().to_string(), "scale(global void* data, float by)");
        assert_eq!(kernel.signature().group_size, Some([2, 1, 1]));
        // SAFETY: each thread touches only its own element.
        unsafe { kernel.launch(4, (&data, 1.5)) }?;
        assert_eq!((data.to_vec()?, program.origin()), (vec![1.5, 3.0, 4.5, 6.0], origin));
    }
    Ok(())
}

fn bad_ptx_gives_the_drivers_log(t: &Fixture) -> Result<()> {
    let source = Source::text("bad.ptx", SCALE_PTX.replace("%f2, %f1", "%f2, %unheard_of"));
    assert_error(t.device.build(&source), &["bad.ptx", "unheard_of"]);
    assert_eq!(t.buffer(&[7])?.to_vec()?, [7]);
    Ok(())
}

fn opencl_grids_pass_cudas_limits(t: &Fixture) -> Result<()> {
    let kernel = grids(&t.device)?.kernel("number")?;
    let tall = [[2, 140_001, 1], [1, 3, 70_001]].map(|sizes| Grid::new(sizes).group([1, 1, 1]));
    for grid in tall.into_iter().chain([Grid::new(100_003), Grid::new([1, 1, 4_200_001])]) {
        let items: usize = grid.global().iter().product();
        let out = t.buffer(&vec![u32::MAX; items])?;
        // SAFETY: each work-item writes only its own element.
        unsafe { kernel.launch(grid, (&out,)) }?;
        assert!(out.to_vec()?.into_iter().eq(0..items as u32), "{grid:?}");
    }
    Ok(())
}

fn local_arguments_are_aligned_and_apart(t: &Fixture) -> Result<()> {
    let (kernel, out) = (grids(&t.device)?.kernel("two_locals")?, t.buffer(&[0.0])?);
    // SAFETY: one work-item touches the first element of each argument.
    unsafe { kernel.launch(1, (&out, Immediate::local(3), Immediate::local(1))) }?;
    assert_eq!(out.get(0)?, 4321.0);
    Ok(())
}

/// The sizes lie on either side of those at which a transfer takes another path.
fn transfers_of_every_size_arrive(t: &Fixture) -> Result<()> {
    for bytes in [1, 65, 2 << 20, (2 << 20) + 1, (7 << 20) - 3, (70 << 20) + 5] {
        let mut data = (0..251).collect::<Vec<u8>>().repeat(bytes / 251 + 1);
        data.truncate(bytes);
        let (first, second) = (t.buffer(&data)?, t.device.zeros::<u8>(bytes)?);
        second.copy_from(&first)?;
        assert!(second.to_vec()? == data, "{bytes} bytes");
    }
    Ok(())
}

/// Together they pass through all of a queue's pinned memory.
fn unfinished_transfers_keep_their_own_bytes(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let data = |nth: u32| vec![nth; 1000 + 150 * nth as usize];
    let reads = Vec::from_iter((0..150).map(|nth| device.upload(&data(nth))?.start_read()));
    for (read, nth) in reads.into_iter().zip(0..) {
        assert!(read?.wait()? == data(nth), "transfer {nth}");
    }
    Ok(())
}

fn any_thread_may_use_and_drop_anything(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let add = features(&device)?.kernel("add")?;
    let work = |number: u32| {
        let (device, add) = (device.clone(), add.clone());
        thread::spawn(move || -> Result<_> {
            let queue = device.new_queue()?;
            let (step, sum) = (device.upload(&[f64::from(number)])?, device.zeros::<f64>(1)?);
            for _ in 0..200 {
                // SAFETY: one thread touches one element.
                unsafe { add.on(&queue)?.launch(1, (&sum, &sum, &step, 1)) }?;
            }
            Ok(sum)
        })
    };
    let workers: Vec<_> = (0..16).map(work).collect();
    drop((device, add));
    for (worker, number) in workers.into_iter().zip(0..) {
        let sum = worker.join().unwrap()?;
        assert_eq!(thread::spawn(move || sum.get(0)).join().unwrap()?, f64::from(200 * number));
    }
    Ok(())
}

/// cuBLAS is on NVIDIA's runtime, which finds the primary context by itself.
fn cublas_shares_pointers_and_streams(t: &Fixture) -> Result<()> {
    type Blas = *mut c_void;
    const LEN: usize = 1 << 24;
    let (add, theirs) = (features(&t.device)?.kernel("add")?, t.device.new_queue()?);
    let x = t.device.upload(&vec![1.0_f64; LEN])?;
    let grid = Grid::new(LEN).group(256);
    // SAFETY: the functions have the types of `cublas_api.h`, and all work stays within `x`.
    unsafe {
        let open = |major| libloading::Library::new(format!("libcublas.so.{major}")).ok();
        let library =
            [13, 12, 11].into_iter().find_map(open).expect("cuBLAS is on the library path");
        let library = Box::leak(Box::new(library));
        let create: extern "C" fn(*mut Blas) -> i32 = *library.get(b"cublasCreate_v2").unwrap();
        let set_stream: extern "C" fn(Blas, CUstream) -> i32 =
            *library.get(b"cublasSetStream_v2").unwrap();
        let scale: extern "C" fn(Blas, i32, &f64, u64, i32) -> i32 =
            *library.get(b"cublasDscal_v2").unwrap();
        let destroy: extern "C" fn(Blas) -> i32 = *library.get(b"cublasDestroy_v2").unwrap();

        let mut blas = ptr::null_mut();
        assert_eq!((create(&mut blas), set_stream(blas, raw_stream(&theirs)?)), (0, 0));
        for _ in 0..10 {
            add.launch(grid, (&x, &x, &x, LEN))?;
            theirs.lend(&x)?;
            assert_eq!(scale(blas, LEN as i32 - 1, &3.0, raw_pointer(&*x.slice(1..)?)?, 1), 0);
        }
        let numbers = x.to_vec()?;
        assert!(numbers[0] == 1024.0 && numbers[1..].iter().all(|&x| x == 6_f64.powi(10)));
        assert_eq!(destroy(blas), 0);
    }
    Ok(())
}

fn another_librarys_memory_is_adopted(t: &Fixture) -> Result<()> {
    let add = features(&t.device)?.kernel("add")?;
    // SAFETY: the context is alive, and so is `theirs` until the adopted buffer has been dropped.
    unsafe {
        assert_eq!(sys::cuCtxSetCurrent(raw_context(&t.device)?), sys::CUresult::CUDA_SUCCESS);
        let theirs = DeviceBuffer::from_slice(&[1.0, 2.0, 3.0, 4.0]).unwrap();
        atomlane::cuda::follow_stream(&t.device.queue(), ptr::null_mut())?;
        let adopt = |pointer| adopt_pointer(&t.device, pointer, Element::of::<f64>(), 2, ());
        let middle = adopt(theirs.as_device_ptr().as_raw() + 8)?;
        add.launch(2, (&middle, &middle, &middle, 2))?;
        atomlane::cuda::precede_stream(&t.device.queue(), ptr::null_mut())?;
        let mut numbers = [0.0; 4];
        theirs.copy_to(&mut numbers).unwrap();
        assert_eq!(numbers, [1.0, 4.0, 6.0, 4.0]);
        assert_error(adopt(numbers.as_ptr() as u64), &["is not an address on cuda://"]);
    }
    Ok(())
}

/// A fault ends the context for the whole process, so it is caused in another.
fn a_fault_is_a_lasting_error(t: &Fixture) -> Result<()> {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.env(FAULT_ON, t.device.info().index.to_string()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(t.buffer(&[7])?.to_vec()?, [7]);
    Ok(())
}

fn cause_a_fault(device: &Device) -> Result<()> {
    let (poke, data) = (features(device)?.kernel("poke")?, device.upload(&[1, 2])?);
    // SAFETY: nothing is at this address, so the device stops the kernel before it writes.
    unsafe { poke.launch(1, (16,)) }?;
    let fault = ["CUDA_ERROR_ILLEGAL_ADDRESS", "unusable"];
    assert_error(data.to_vec(), &fault);
    assert_error(device.finish(), &fault);
    assert_error(device.upload(&[0.5; 1000]), &fault);
    assert_error(device.new_queue(), &fault);
    // SAFETY: as above.
    assert_error(unsafe { poke.launch(1, (16,)) }, &fault);
    Ok(())
}
