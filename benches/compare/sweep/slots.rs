//! The C interface beside Rust's slotted table. Its source is built into this program, and is
//! called as C calls it.

#[path = "../../../crates/capi/src/lib.rs"]
mod capi;

use std::ffi::{CStr, CString, c_int};
use std::mem::MaybeUninit;

use super::works::{Parcels, STEPS, WORKS, Work};
use super::{RUST, Row, best, timed};
use crate::harness::Outcome;

type Store<'a> = &'a dyn Fn(u32, [u32; 2]) -> Outcome;
type Incoming<'a> = &'a dyn Fn(u32) -> Outcome<usize>;

fn checked(status: c_int) -> Outcome {
    // SAFETY: it is a C string until this thread's next call.
    let error = || unsafe { CStr::from_ptr(capi::gpu_last_error()) }.to_string_lossy().into();
    if status == 0 { Ok(()) } else { Err(error()) }
}

pub fn through_c(parcels: &Parcels, runs: u32) -> Outcome<Vec<Row>> {
    let (mut place, url) = (MaybeUninit::uninit(), CString::new(parcels.device.to_string())?);
    let (table, slots) = (place.as_mut_ptr(), parcels.device.slot_table()?);
    // SAFETY: the table may be written, and the URL is a C string.
    checked(unsafe { capi::gpu_table_alloc_on(table, url.as_ptr()) })?;
    // SAFETY: the table is allocated, and there are two children.
    let store: Store =
        &|slot, ends| checked(unsafe { capi::gpu_store_link(table, slot, 1, ends.as_ptr(), 2) });
    let incoming: Incoming = &|slot| {
        let (mut links, mut count) = ([0; STEPS], 0);
        // SAFETY: the table is allocated, and there is room for `STEPS` links.
        checked(unsafe {
            capi::gpu_fetch_incoming(table, slot, links.as_mut_ptr(), STEPS as u32, &mut count)
        })?;
        Ok(count as usize)
    };
    let in_rust: (Store, Incoming) =
        (&|slot, ends| Ok(slots.store_link(slot, 1, &ends)?), &|slot| {
            Ok(slots.incoming(slot)?.len())
        });
    let rows = compare(parcels, runs, in_rust, (store, incoming));
    // SAFETY: the table is allocated, and is not used again.
    unsafe { capi::gpu_table_free(table) };
    rows
}

fn compare(
    parcels: &Parcels,
    runs: u32,
    in_rust: (Store, Incoming),
    in_c: (Store, Incoming),
) -> Outcome<Vec<Row>> {
    let (links, steps) = (parcels.links as u32, STEPS as u32);
    for (store, incoming) in [in_rust, in_c] {
        (2 * links..).zip(&parcels.ends).try_for_each(|(slot, &ends)| store(slot, ends))?;
        incoming(0)?;
    }
    let row = |work: &'static Work| {
        let run = |(store, incoming): (Store, Incoming), round: u32| {
            timed(|| {
                if work.key == "incoming" {
                    return (0..steps).map(incoming).sum();
                }
                let van = 3 * links + round * (steps + 1);
                (1..=steps).try_for_each(|step| store(van + step, [step, van]))?;
                incoming(van)
            })
        };
        let (answer, _) = run(in_rust, runs)?;
        run(in_c, runs)?;
        let from_rust = best(work, RUST, answer, runs, |round| run(in_rust, round))?;
        let time = best(work, "C", answer, runs, |round| run(in_c, round))?;
        Ok(Row { work, face: "C, in slots", links: parcels.links, time, from_rust })
    };
    WORKS.iter().filter(|work| ["incoming", "add"].contains(&work.key)).map(row).collect()
}
