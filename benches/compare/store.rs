//! The gene graph as a store: its size, and the cost of a small change.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use atomlane::{AtomId, AtomTable, AtomType, Device, SlotTable, Subtypes};

use crate::gene_data;
use crate::harness::{Bench, Outcome, median_of};

/// Each round adds a link, so their number is fixed: more would outgrow the small graph.
const ROUNDS: usize = 1000;

pub fn size_and_small_changes(bench: &mut Bench, device: &Device) -> Outcome {
    let (file, part) =
        (gene_data::folder(bench)?.join("genes.scm"), bench.scratch().join("part.scm"));
    write_hundredth(&file, &part)?;
    let (whole, part) = (gene_data::load(device, &file)?, gene_data::load(device, &part)?);
    whole.build_index()?;
    let bytes = whole.allocated_bytes() as f64 / whole.len() as f64;
    bench.figure(device, "Bytes for each atom of the gene graph, indexed", format!("{bytes:.1}"));

    let rounds = bench.size(device, ROUNDS, ROUNDS);
    let ends = [quiet_atoms(&whole, 2 * rounds)?, quiet_atoms(&part, 2 * rounds)?];
    let rounds = ends[0].len().min(ends[1].len()) / 2;
    let work = "Add a link and fetch a small incoming set: the gene graph, and a hundredth of it";
    let times = in_turns(rounds, |which, nth| {
        round([&whole, &part][which], ends[which].as_chunks().0[nth])
    })?;
    bench.figure(device, work, times);
    Ok(())
}

/// What `gpu_store_link` and `gpu_fetch_incoming` of the C interface do.
pub fn stores_in_slots(bench: &mut Bench, device: &Device) -> Outcome {
    let links = bench.size(device, 4_000_000, 200_000) as u32;
    let sizes = [links, links.div_ceil(100)];
    let filled = |links: u32| -> Outcome<SlotTable> {
        let (table, mut random) = (device.slot_table()?, fastrand::Rng::with_seed(1));
        for slot in 0..links {
            table.store_link(slot, 1, &[random.u32(..links), random.u32(..links)])?;
        }
        Ok(table.build_index().map(|()| table)?)
    };
    let (tables, mut random) =
        ([filled(sizes[0])?, filled(sizes[1])?], fastrand::Rng::with_seed(2));
    let times = in_turns(bench.size(device, ROUNDS, ROUNDS), |which, _| {
        let (table, [slot, a, b]) = (&tables[which], [(); 3].map(|()| random.u32(..sizes[which])));
        let start = Instant::now();
        table.store_link(slot, 1, &[a, b])?;
        let holders = table.incoming(a)?;
        let took = start.elapsed();
        assert!(holders.contains(&slot));
        Ok(took)
    })?;
    let work =
        format!("Overwrite a slot and fetch a small incoming set: {links} links, and a hundredth");
    bench.figure(device, &work, times);
    Ok(())
}

/// The median times of a large table, which is number 0, and of a small one. They take turns, so
/// that other work on the machine slows both alike.
fn in_turns(
    rounds: usize,
    mut round: impl FnMut(usize, usize) -> Outcome<Duration>,
) -> Outcome<String> {
    let mut times = [Vec::new(), Vec::new()];
    for nth in 0..rounds {
        for (which, times) in times.iter_mut().enumerate() {
            times.push(round(which, nth)?);
        }
    }
    let [large, small] = times.map(median_of);
    Ok(format!("{large:.2?} and {small:.2?}, a ratio of {:.2}", large.div_duration_f64(small)))
}

fn write_hundredth(whole: &Path, part: &Path) -> Outcome {
    let mut text = Vec::new();
    for line in BufReader::new(std::fs::File::open(whole)?).lines().step_by(100) {
        writeln!(text, "{}", line?)?;
    }
    Ok(std::fs::write(part, text)?)
}

/// Concepts from all over the table that few links hold.
fn quiet_atoms(table: &AtomTable, count: usize) -> Outcome<Vec<AtomId>> {
    let concepts = table.atoms_of_type(AtomType::CONCEPT, Subtypes::Excluded)?.to_vec()?;
    let sets = table.incoming_many(&concepts)?;
    let quiet = concepts.iter().zip(sets.iter()).filter(|(_, links)| links.len() <= 4);
    Ok(fastrand::Rng::with_seed(1).choose_multiple(quiet.map(|(&atom, _)| atom), count))
}

fn round(table: &AtomTable, ends: [AtomId; 2]) -> Outcome<Duration> {
    let start = Instant::now();
    let link = table.add_link(AtomType::LIST, &ends)?;
    let holders = table.incoming(ends[0])?;
    let took = start.elapsed();
    assert_eq!(holders.last(), Some(&link));
    Ok(took)
}
