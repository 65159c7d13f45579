//! Buffers, queues and the pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use atomlane_core::{Error, Result};
use bytemuck::{Pod, Zeroable};
use proptest::prelude::*;

use crate::fixture::for_all;
use crate::suite::ANY;
use crate::tap::Call;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => a_copy_comes_from_any_device, a_started_read_sees_only_earlier_work,
        any_element_survives_a_round_trip, length_zero_works, fill_takes_any_element,
        bad_ranges_and_lengths_are_refused, random_operations_on_three_queues_match_a_vec,
        the_device_works_after_a_refused_allocation, the_pool_is_capped_and_reused_memory_is_zeroed,
        the_pool_empties_itself_when_memory_runs_out, another_devices_buffer_is_refused;
};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Sample {
    level: f32,
    tag: [u8; 3],
    flag: u8,
    count: i32,
}

const SAMPLE: Sample = Sample { level: 1.5, tag: *b"abc", flag: 1, count: -7 };

fn any_element_survives_a_round_trip(t: &Fixture) -> Result<()> {
    assert_eq!(t.buffer(&[1u8, 2, 3])?.to_vec()?, [1, 2, 3]);
    assert_eq!(t.buffer(&[f64::MIN_POSITIVE, -0.1])?.to_vec()?, [f64::MIN_POSITIVE, -0.1]);
    assert_eq!(t.buffer(&[SAMPLE; 5])?.get(4)?, SAMPLE);
    let large: Vec<u32> = (0..5_000_011).collect();
    assert!(t.buffer(&large)?.to_vec()? == large);
    Ok(())
}

fn length_zero_works(t: &Fixture) -> Result<()> {
    let empty = t.device.upload::<f32>(&[])?;
    empty.fill(1.0)?;
    empty.copy_from(&t.buffer(&[1.0])?.slice(1..)?)?;
    assert_eq!((empty.len(), empty.to_vec()?), (0, vec![]));
    assert_error(t.device.zeros::<()>(3), &["no size"]);
    Ok(())
}

fn fill_takes_any_element(t: &Fixture) -> Result<()> {
    fn check<T: Pod + PartialEq>(t: &Fixture, value: T, len: usize) -> Result<()> {
        let mut wanted = vec![T::zeroed(); len + 2];
        let buffer = t.buffer(&wanted)?;
        buffer.slice(1..=len)?.fill(value)?;
        wanted[1..=len].fill(value);
        assert!(buffer.to_vec()? == wanted, "{buffer:?}");
        Ok(())
    }
    check(t, 7u8, 9)?;
    check(t, 0x0102u16, 7)?;
    check(t, 1.5f32, 1000)?;
    check(t, 1.5f64, 100_003)?;
    check(t, [1u8, 2, 3], 70_001)?;
    check(t, SAMPLE, 11)
}

fn bad_ranges_and_lengths_are_refused(t: &Fixture) -> Result<()> {
    let buffer = t.buffer(&[1u32, 2, 3])?;
    assert_error(buffer.slice(2..5), &["2..5", "3 elements"]);
    assert_error(buffer.get(usize::MAX), &["outside"]);
    assert_error(buffer.write(&[9, 9]), &["3 uint", "2 elements"]);
    assert_error(buffer.read(&mut [0; 4]), &["lengths differ"]);
    assert_error(buffer.copy_from(&t.buffer(&[9])?), &["lengths differ"]);
    assert_error(buffer.cast::<u64>(), &["whole number"]);
    assert_eq!(buffer.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn random_operations_on_three_queues_match_a_vec(t: &Fixture) -> Result<()> {
    const LEN: usize = 3001;
    let queues = [t.device.queue(), t.device.new_queue()?, t.device.new_queue()?];
    let operation = (0..4, 0..3usize, 0..LEN, 0..LEN, 0..LEN, any::<u8>());
    for_all(20, prop::collection::vec(operation, 1..30), |operations| {
        let mut model: Vec<u8> = (0..LEN).map(|index| (index % 251) as u8).collect();
        let buffer = t.buffer(&model)?;
        for (kind, queue, start, other, len, byte) in operations {
            let len = len.min(LEN - start.max(other));
            let (range, other) = (start..start + len, other..other + len);
            let part = buffer.slice(range.clone())?.on(&queues[queue])?;
            match kind {
                0 => part.fill(byte).map(|()| model[range].fill(byte))?,
                1 => part
                    .copy_from(&buffer.slice(other.clone())?)
                    .map(|()| model.copy_within(other, start))?,
                2 => part.write(&model[other.clone()]).map(|()| model.copy_within(other, start))?,
                _ => assert_eq!(part.to_vec()?, model[range]),
            }
        }
        assert_eq!(buffer.to_vec()?, model);
        Ok(())
    })
}

fn the_device_works_after_a_refused_allocation(t: &Fixture) -> Result<()> {
    for len in [t.device.info().max_allocation as usize / 8 + 1, usize::MAX] {
        assert!(matches!(t.device.zeros::<f64>(len), Err(Error::OutOfMemory { .. })));
    }
    assert_eq!(t.buffer(&[4, 2])?.to_vec()?, [4, 2]);
    Ok(())
}

fn the_pool_is_capped_and_reused_memory_is_zeroed(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    device.set_pool_limit(10_000);
    drop((0..8).map(|_| device.upload(&[7u8; 4096])).collect::<Result<Vec<_>>>()?);
    assert_eq!(device.pooled_bytes(), 8192);
    let reused = device.zeros::<u8>(4000)?;
    assert_eq!((device.pooled_bytes(), reused.to_vec()?), (4096, vec![0; 4000]));
    device.set_pool_limit(0);
    assert_eq!(device.pooled_bytes(), 0);
    Ok(())
}

fn the_pool_empties_itself_when_memory_runs_out(t: &Fixture) -> Result<()> {
    let (full, info) = (Arc::new(AtomicBool::new(false)), t.device.info().clone());
    let is_full = full.clone();
    let device = t.tapped_device(move |call| match call {
        Call::Allocate if is_full.swap(false, Ordering::SeqCst) => {
            Err(info.out_of_memory(0, "the test says so"))
        }
        _ => Ok(()),
    })?;
    drop(device.zeros::<u8>(4096)?);
    full.store(true, Ordering::SeqCst);
    let other_size = device.upload(&[5u8; 100])?;
    assert_eq!((device.pooled_bytes(), other_size.get(99)?), (0, 5));
    Ok(())
}

fn another_devices_buffer_is_refused(t: &Fixture) -> Result<()> {
    let foreign = t.own_device()?.upload(&[1u32])?;
    assert_error(foreign.on(&t.device.queue()), &["another device"]);
    assert_error(t.device.slot_table()?.intersect_columns(&[&foreign]), &["another device"]);
    Ok(())
}

fn a_copy_comes_from_any_device(t: &Fixture) -> Result<()> {
    let (other, words) = (t.own_device()?, Vec::from_iter(0..(1_u32 << 24) + 5));
    let (theirs, ours) = (other.upload(&words)?, t.device.zeros::<u32>(words.len())?);
    theirs.slice(..2)?.fill(7)?;
    ours.slice(1..)?.copy_from(&theirs.slice(..words.len() - 1)?)?;
    assert!(ours.to_vec()? == [&[0, 7, 7], &words[2..words.len() - 1]].concat());
    assert_error(ours.copy_from(&theirs.slice(1..)?), &["lengths differ"]);
    Ok(())
}

fn a_started_read_sees_only_earlier_work(t: &Fixture) -> Result<()> {
    for len in [0, 3, 5 << 20] {
        let (buffer, mut reads) = (t.device.zeros::<u32>(len)?, Vec::new());
        for round in 1..=3 {
            buffer.fill(round)?;
            reads.push(buffer.start_read()?);
        }
        drop(buffer.start_read()?);
        buffer.fill(9)?;
        drop(buffer);
        for (round, read) in (1..).zip(reads) {
            assert!(read.wait()? == vec![round; len], "round {round} of {len}");
        }
    }
    Ok(())
}
