//! A long run of one stream under many threads.

use std::sync::Mutex;
use std::time::Duration;

use atomlane::{Job, Stream};

use crate::memory::{alone, resident_kib};

const WRITERS: u32 = 8;
const JOBS_EACH: u32 = 125_000;

fn write_all(stream: &Stream, reopening: &Mutex<()>, writer: u32) {
    let mut random = fastrand::Rng::with_seed(writer.into());
    for number in 0..JOBS_EACH {
        // Results wait for their reader without limit, which is no leak.
        while stream.unread() > 2000 {
            std::thread::sleep(Duration::from_millis(1));
        }
        // SAFETY: the kernel touches the second of two elements.
        let write = || unsafe { stream.write(Job::new("next", 1).arg(vec![writer, number])) };
        if let Err(error) = write() {
            assert!(error.to_string().contains("not open"), "{error}");
            let _open = reopening.lock().unwrap();
            write().unwrap();
        }
        if random.u32(..5000) == 0 {
            let _alone = reopening.lock().unwrap();
            stream.close();
            stream.open().unwrap();
        }
    }
}

#[test]
#[ignore = "is slow; .ci/soak runs it"]
fn a_million_jobs_with_random_closes_keep_their_order_and_leak_nothing() {
    let _alone = alone();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("next.cl");
    std::fs::write(&path, "kernel void next(global uint *tag) { tag[1]++; }").unwrap();
    let stream = atomlane::stream(&format!("cpu://{}", path.display())).unwrap();
    // The writers are not scoped, so that a failure here does not wait for them.
    let (stream, reopening) = &*Box::leak(Box::new((stream, Mutex::new(()))));
    let spawn = |writer| std::thread::spawn(move || write_all(stream, reopening, writer));
    let writers: Vec<_> = (0..WRITERS).map(spawn).collect();

    let (mut counts, mut resident) = ([0; WRITERS as usize], Vec::new());
    for read in 1..=WRITERS * JOBS_EACH {
        let result = stream.read_timeout(Duration::from_secs(120)).or_else(|| {
            let _open = reopening.lock().unwrap();
            stream.read_timeout(Duration::from_secs(120))
        });
        let job = result.expect("no job is lost").unwrap();
        let tag = job.vector::<u32>(0).unwrap();
        counts[tag[0] as usize] += 1;
        assert_eq!(tag[1], counts[tag[0] as usize], "from writer {}", tag[0]);
        if read % 200_000 == 0 {
            resident.push(resident_kib());
        }
    }
    writers.into_iter().for_each(|writer| writer.join().unwrap());
    stream.close();
    assert_eq!(stream.unread(), 0);
    assert!(resident.iter().all(|&kib| kib < resident[0] + 8192), "{resident:?} KiB");
}
