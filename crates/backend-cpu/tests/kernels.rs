//! What only the CPU backend does: closures, and errors where other devices would hang.

use std::ops::Range;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use atomlane_core::{Device, Grid, Immediate, Language, Registry, Result, Source};
use atomlane_cpu::{ByValue, Cpu, Shared, closure, native_table};

fn cpu() -> Device {
    let mut registry = Registry::default();
    registry.register(Cpu, native_table);
    registry.open("cpu://").unwrap()
}

#[track_caller]
fn assert_fails(device: &Device, launched: Result<()>, words: &str) {
    let message = launched.and_then(|()| device.finish()).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_closure_declares_its_signature_and_covers_the_grid() -> Result<()> {
    let device = cpu();
    let body = |items: Range<usize>,
                out: &mut [[u32; 2]],
                seen: Shared<AtomicU32>,
                x: &[u32],
                by: u8,
                shift: ByValue<[u32; 2]>| {
        for (out, item) in out.iter_mut().zip(items) {
            *out = shift.0.map(|shift| x[item] * u32::from(by) + shift);
            seen[item % 3].fetch_add(1, Ordering::Relaxed);
        }
    };
    let kernel = closure(&device, "k", ["out", "seen", "x", "by", "shift"], body)?;
    assert_eq!(
        kernel.signature().to_string(),
        "k(global uint2* out, global uint* seen, global const uint* x, uchar by, uint2 shift)"
    );
    let x: Vec<u32> = (0..30_001).collect();
    let (mut out, mut seen) = (vec![[0u32; 2]; 30_001], [0u32; 3]);
    kernel.run([100, 100, 3], (&mut out, &mut seen, &x, 2, Immediate::value([1u32, 5])))?;
    assert!((0..30_000).all(|item| out[item as usize] == [2 * item + 1, 2 * item + 5]));
    assert_eq!((out[30_000], seen), ([0, 0], [10_000; 3]));
    Ok(())
}

#[test]
fn a_closure_never_reads_what_it_is_writing() -> Result<()> {
    let device = cpu();
    let reverse = closure(
        &device,
        "reverse",
        ["out", "x"],
        |items: Range<usize>, out: &mut [u32], x: &[u32]| {
            out.iter_mut().zip(items).for_each(|(out, item)| *out = x[x.len() - 1 - item]);
        },
    )?;
    let buffer = device.upload(&(0..1000).collect::<Vec<u32>>())?;
    reverse.run(1000, (&buffer, &buffer))?;
    assert_eq!(buffer.to_vec()?, (0..1000).rev().collect::<Vec<u32>>());

    let both =
        closure(&device, "both", ["a", "b"], |_: Range<usize>, _: &mut [u32], _: &mut [u32]| {})?;
    assert_fails(
        &device,
        both.run(8, (&buffer, &buffer.slice(992..)?)),
        "`a` and `b`, which overlap",
    );
    assert_fails(&device, reverse.run(1001, (&buffer, &[1u32])), "`out` has 1000 elements");
    both.run(8, (&buffer.slice(..992)?, &buffer.slice(992..)?))?;
    device.finish()
}

#[test]
fn a_panic_in_a_closure_is_an_error() -> Result<()> {
    let device = cpu();
    device.set_profiling(true);
    let kernel = closure(&device, "k", ["bad"], |items: Range<usize>, bad: u64| {
        assert!(!items.contains(&(bad as usize)), "item {bad} is bad");
    })?;
    assert_fails(&device, kernel.run(1000, (700,)), "item 700 is bad");
    kernel.run(1000, (1000,))?;
    device.take_profile().map(drop)
}

#[test]
fn a_barrier_that_only_some_items_reach_is_an_error() -> Result<()> {
    let device = cpu();
    let text = "void wait(void) { barrier(CLK_LOCAL_MEM_FENCE); }
        kernel void direct(uint bad) { if (get_global_id(0) != bad) barrier(CLK_LOCAL_MEM_FENCE); }
        kernel void helped(uint bad) { if (get_global_id(0) != bad) wait(); }
        kernel void apart(uint bad) { if (get_global_id(0) != bad) wait();
                                      else barrier(CLK_LOCAL_MEM_FENCE); }
        kernel void chosen(uint bad) { get_global_id(0) != bad ? wait() : (void)0; }
        kernel void late(uint bad) { for (int n = 0; n < 2; n++) if (n == (get_global_id(0) == bad)) wait(); }
        void labelled(void) { here: wait(); }
        kernel void past_a_label(uint bad) { if (get_global_id(0) != bad) labelled(); }
        kernel void before_a_third(uint bad) { if (get_global_id(0) == bad) wait();
                                               else barrier(CLK_LOCAL_MEM_FENCE);
                                               barrier(CLK_LOCAL_MEM_FENCE); }";
    let program = device.build(&Source::text("a.cl", text))?;
    // Where items wait at different barriers, the error names that of the last item.
    for (name, line) in [
        ("direct", 2),
        ("helped", 1),
        ("apart", 1),
        ("chosen", 1),
        ("late", 1),
        ("past_a_label", 1),
        ("before_a_third", 11),
    ] {
        let kernel = program.kernel(name)?;
        // SAFETY: the kernels touch no memory, and this device reports their divergence.
        let launch = |bad: u32| unsafe { kernel.launch(Grid::new(4096).group(1024), (bad,)) };
        assert_fails(&device, launch(3000), &format!("reached the barrier on line {line}"));
        launch(4096)?;
        device.finish()?;
    }
    Ok(())
}

#[test]
fn large_private_arrays_and_wide_grids_run() -> Result<()> {
    let text = "kernel void deep(global int *out) {
            int large[1 << 22];
            for (int at = 0; at < 1 << 22; at++) large[at] = at;
            out[0] = large[out[0]];
        }
        kernel void wide(global ulong *out) {
            if (get_global_id(0) == get_global_size(0) - 1) *out = get_global_id(0);
        }";
    let program = cpu().build(&Source::text("a.cl", text))?;
    let (mut picked, mut last) = ([4_000_000], [0u64]);
    // SAFETY: one item writes the one element, and the index is inside the array.
    unsafe {
        program.kernel("deep")?.launch(1, (&mut picked,))?;
        program.kernel("wide")?.launch((1 << 31) + 5, (&mut last,))?;
    }
    assert_eq!((picked, last), ([4_000_000], [(1 << 31) + 4]));
    Ok(())
}

/// These are not in the conformance suite, because PoCL 3.1 gets them wrong or refuses them.
#[test]
fn the_specification_holds_where_drivers_stray() -> Result<()> {
    let text = "kernel void k(global uint *out, int least) {
            int *literal = (int[]){ 1, 2, 3 };
            out[0] = abs(least) == 0x80000000u && abs_diff(least, INT_MAX) == UINT_MAX;
            out[1] = !signbit(sinpi(out[1] + 1.0f)) && ++literal[2] == 4;
        }";
    let (kernel, mut out) = (cpu().build(&Source::text("a.cl", text))?.kernel("k")?, [0u32; 2]);
    // SAFETY: one item writes the two elements.
    unsafe { kernel.launch(1, (&mut out, i32::MIN)) }?;
    assert_eq!(out, [1, 1]);
    Ok(())
}

/// The specification leaves these open, or not every driver takes them.
#[test]
fn corners_of_c_give_what_pocl_gives() -> Result<()> {
    let source = Source::text("corners.cl", include_str!("../../../tests/kernels/corners.cl"));
    let (kernel, mut out) = (cpu().build(&source)?.kernel("corners")?, [-1; 8]);
    // SAFETY: one item writes the eight elements.
    unsafe { kernel.launch(1, (&mut out, 0)) }?;
    assert_eq!(out, [0, 0, 31, 1, 4, 32, 14, 3]);
    Ok(())
}

#[test]
fn options_reach_the_compiler_as_plain_words() {
    let source =
        Source::text("a.cl", "#warning mind it\nkernel void k() {}").option("-cl-mad-enable");
    let log = cpu().build(&source).unwrap().log().to_owned();
    assert_eq!(log, "a.cl:1:2: warning: mind it");
    let error = cpu().build(&source.option("-f$(no);such")).unwrap_err().to_string();
    assert!(error.contains("-f$(no);such"), "{error}");
}

/// Runs one of this file's tests again in a child process with `CXX` set, and gives what it prints.
/// Gives `None` in that child.
fn in_child(test: &str, compiler: &str) -> Option<String> {
    if std::env::var_os("IN_CHILD").is_some() {
        return None;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output =
        child.args([test, "--exact"]).env("IN_CHILD", "1").env("CXX", compiler).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.contains("1 passed"), "{printed}");
    Some(printed)
}

#[test]
fn without_a_compiler_only_closures_run() {
    if in_child("without_a_compiler_only_closures_run", "no-such-compiler").is_none() {
        let device = cpu();
        assert!(!device.info().takes(Language::OpenClC));
        let error = device.build(&Source::text("a.cl", "")).unwrap_err().to_string();
        assert!(error.contains("needs a C++ compiler") && error.contains("no-such-compiler"));
        a_closure_never_reads_what_it_is_writing().unwrap();
    }
}

#[test]
fn printf_spells_out_vectors() {
    match in_child("printf_spells_out_vectors", "c++ -pipe") {
        Some(printed) => {
            assert!(printed.contains("1.5,2.0 ff,1 -8589934592 text  7%\n"), "{printed}")
        }
        None => {
            let text = r#"kernel void k() {
                printf("%.1v2hlf %v2hhx %ld %s %2u%%\n", (float2)(1.5f, 2), (char2)(-1, 1), -1L << 33, "text", 7);
            }"#;
            let kernel = cpu().build(&Source::text("a.cl", text)).unwrap().kernel("k").unwrap();
            // SAFETY: it touches no memory.
            unsafe { kernel.launch(1, ()) }.and_then(|()| kernel.device().finish()).unwrap();
        }
    }
}
