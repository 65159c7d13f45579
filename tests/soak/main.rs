//! Long runs from many threads, in which memory must stay flat.
//!
//! `ATOMLANE_DEVICE` picks the device of the mixed workload, and `ATOMLANE_SOAK_SECONDS` its length.
//! The program needs neither cargo nor the source: `soak --ignored --nocapture mixed`.

#![cfg(target_os = "linux")]

mod memory;
mod stream;
mod workload;

use std::time::{Duration, Instant};

use atomlane::Result;
use memory::{alone, heap_kib, resident_kib};
use workload::{Shared, TASKS};

const THREADS: usize = 8;
/// Memory is measured after each. The first ones fill caches and build kernels.
const LAPS: usize = 10;
const WARM_LAPS: usize = 3;

/// Does every task once, and again until the end. Gives the number of tasks done.
fn work(shared: &Shared, thread: usize, end: Instant, random: &mut fastrand::Rng) -> usize {
    let (mut tasks, mut done) = (TASKS.to_vec(), 0);
    while done == 0 || Instant::now() < end {
        random.shuffle(&mut tasks);
        for (name, task) in &tasks {
            task(shared, thread, random.u32(..)).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
        done += tasks.len();
    }
    done
}

#[test]
#[ignore = "is slow; .ci/soak runs it"]
fn a_mixed_workload_gives_right_answers_in_flat_memory() -> Result<()> {
    let _alone = alone();
    let seconds = std::env::var("ATOMLANE_SOAK_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (device, start) = (atomlane::best()?, Instant::now());
    let shared = &Shared::new(&device)?;
    let mut randoms = Vec::from_iter((0..THREADS as u64).map(fastrand::Rng::with_seed));
    let (mut tasks, mut sizes) = (0, Vec::with_capacity(LAPS));
    println!("{device}, {THREADS} threads\nseconds    tasks  heap KiB  resident KiB");
    for lap in 1..=LAPS {
        let end = start + Duration::from_secs(seconds) * lap as u32 / LAPS as u32;
        tasks += std::thread::scope(|scope| {
            let spawn = |(thread, random)| scope.spawn(move || work(shared, thread, end, random));
            let threads = Vec::from_iter(randoms.iter_mut().enumerate().map(spawn));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>()
        });
        // What the pool has depends on how the threads happened to overlap.
        device.finish()?;
        device.empty_pool();
        let (heap, resident) = (heap_kib(), resident_kib());
        println!("{:7} {tasks:8} {heap:9} {resident:13}", start.elapsed().as_secs());
        sizes.push((heap, resident));
    }
    let (warm, later) = sizes.split_at(WARM_LAPS);
    let (heap, resident) = warm.iter().fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
    assert!(later.iter().all(|size| size.0 <= heap + 512), "the heap grew: {sizes:?}");
    assert!(later.iter().all(|size| size.1 <= resident + (32 << 10)), "memory grew: {sizes:?}");
    Ok(())
}
