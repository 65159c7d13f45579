//! Buffers that are larger than one binding. On a GPU with room they are past 4 GiB too.

use std::sync::Mutex;

use atomlane::expr::{eval, sum};
use atomlane::wgpu::raw_device;
use atomlane::{Atom, AtomId, AtomType, Batch, Buffer, Kernel, Result, Source};
use atomlane_conformance::{Case, Fixture, assert_error, cases};

use super::SCALE;

pub const CASES: &[Case] = cases! {
    |info| info.global_memory > 0 => transfers_cross_pieces, kernels_reach_every_piece,
        a_checked_kernel_knows_the_whole_length, wgsl_is_refused_several_pieces,
        a_large_column_is_sorted, an_expression_covers_a_large_column, a_table_outgrows_a_binding;
};

/// The cases take turns, since together they would fill a GPU.
static MEMORY: Mutex<()> = Mutex::new(());

fn piece_bytes(t: &Fixture) -> Result<usize> {
    Ok(raw_device(&t.device)?.limits().max_storage_buffer_binding_size as usize / 256 * 256)
}

fn large_bytes(t: &Fixture) -> Result<usize> {
    let has_room = t.device.info().is_gpu() && t.device.info().global_memory >= 64 << 30;
    Ok((if has_room { 4 << 30 } else { piece_bytes(t)? } + (1 << 20)).next_multiple_of(1 << 20))
}

/// The offsets in a large buffer at which a piece starts, and the first that 32 bits do not hold.
fn borders(t: &Fixture) -> Result<Vec<usize>> {
    let (piece, end) = (piece_bytes(t)?, large_bytes(t)?);
    Ok((piece..end).step_by(piece).chain([1 << 32]).filter(|&border| border < end).collect())
}

fn source() -> Source {
    Source::text("large.cl", include_str!("../kernels/large.cl"))
}

fn kernel(t: &Fixture, name: &str) -> Result<Kernel> {
    t.device.build(&source())?.kernel(name)
}

fn transfers_cross_pieces(t: &Fixture) -> Result<()> {
    const HALF: usize = 100_001;
    let _alone = MEMORY.lock();
    let all = t.device.zeros::<u8>(large_bytes(t)?)?;
    for border in borders(t)? {
        let (near, small) = (all.slice(border - HALF..border + HALF)?, t.device.zeros::<u8>(40)?);
        let mut model: Vec<u8> = (0..2 * HALF).map(|at| (at % 251) as u8).collect();
        near.write(&model)?;
        near.slice(HALF - 3..HALF + 6)?.fill(9)?;
        model[HALF - 3..HALF + 6].fill(9);
        small.copy_from(&near.slice(HALF - 20..HALF + 20)?)?;
        assert_eq!(small.to_vec()?, model[HALF - 20..HALF + 20]);
        near.slice(HALF - 5..HALF + 2)?.copy_from(&near.slice(11..18)?)?;
        model.copy_within(11..18, HALF - 5);
        assert!(near.to_vec()? == model);

        // The two ends of a copy have their borders in different places.
        let copy = t.device.zeros::<u8>(all.len())?;
        copy.slice(8..)?.copy_from(&all.slice(..all.len() - 8)?)?;
        assert!(copy.slice(border - HALF + 8..border + HALF + 8)?.to_vec()? == model);
    }
    Ok(())
}

fn kernels_reach_every_piece(t: &Fixture) -> Result<()> {
    let _alone = MEMORY.lock();
    let (words, wrong) = (t.device.zeros::<u32>(large_bytes(t)? / 4)?, t.buffer(&[0u32])?);
    let (bytes, len) = (words.cast::<u8>()?, words.len());
    // SAFETY: there is one work-item for each word, and then for each four.
    unsafe {
        kernel(t, "scatter")?.launch(len, (&words, !0u32))?;
        kernel(t, "count_wrong")?.launch(len / 4, (&wrong, &words, !0u32))?;
    }
    assert_eq!(wrong.get(0)?, 0);
    assert_eq!(words.get(len - 1)?, (len as u32 - 1).wrapping_mul(2_654_435_761) >> 8);

    let (shift_records, count_up) = (kernel(t, "shift_records")?, kernel(t, "count_up")?);
    for border in borders(t)? {
        // The second is a short slice that starts inside a piece.
        for start in [0, border - 1024] {
            let end = if start == 0 { bytes.len() } else { border + 1024 };
            let (near, first) = (bytes.slice(border - 16..border + 17)?, border - 16 - start);
            near.fill(0)?;
            // SAFETY: the records are the bytes of `near`.
            unsafe { shift_records.launch(3, (&bytes.slice(start..end)?, first as u64)) }?;
            assert_eq!(near.to_vec()?, [1, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0].repeat(3));

            let near = words.slice(border / 4 - 4..border / 4 + 4)?;
            near.fill(5)?;
            // SAFETY: the counts are the words of `near`.
            unsafe { count_up.launch(800, (&words.slice(start / 4..end / 4)?, first as u64 / 4)) }?;
            assert_eq!(near.to_vec()?, [205; 8]);
        }
    }
    Ok(())
}

fn a_checked_kernel_knows_the_whole_length(t: &Fixture) -> Result<()> {
    let _alone = MEMORY.lock();
    let words = t.device.zeros::<u32>(large_bytes(t)? / 4)?;
    let (count_up, len) = (t.device.build(&source().checked())?.kernel("count_up")?, words.len());
    // SAFETY: the build is checked.
    let launch = |first: usize| unsafe { count_up.launch(8, (&words, first as u64)) };
    launch(len - 8)?;
    assert_eq!(words.slice(len - 9..)?.to_vec()?, [0, 2, 2, 2, 2, 2, 2, 2, 2]);
    assert_error(launch(len - 7), &[&format!("index {len} of `counts`, whose length is {len}")]);
    Ok(())
}

fn wgsl_is_refused_several_pieces(t: &Fixture) -> Result<()> {
    let _alone = MEMORY.lock();
    let scale = t.device.build(&Source::text("scale.wgsl", SCALE))?.kernel("scale")?;
    let (all, piece) = (t.device.zeros::<f32>(large_bytes(t)? / 4)?, piece_bytes(t)?);
    let inside = all.slice(piece / 4..piece / 4 + 2)?;
    assert_error(scale.run(2, (&inside, &all, 2.0, 0)), &["`x`", "pieces", &piece.to_string()]);
    inside.fill(3.0)?;
    scale.run(2, (&inside, &inside, 2.0, 0))?;
    assert_eq!(inside.to_vec()?, [6.0; 2]);
    Ok(())
}

fn a_large_column_is_sorted(t: &Fixture) -> Result<()> {
    let _alone = MEMORY.lock();
    let device = t.own_device()?;
    let (keys, wrong) = (device.zeros::<u32>(large_bytes(t)? / 4)?, device.zeros::<u32>(1)?);
    // Short keys take a software adapter fewer passes.
    let (program, mask) =
        (device.build(&source())?, if device.info().is_gpu() { !0 } else { 255u32 });
    // SAFETY: there is one work-item for each row.
    unsafe {
        program.kernel("scatter")?.launch(keys.len(), (&keys, mask))?;
        let sorted = device.columns()?.sort_pairs(&keys, None)?;
        let args = (&wrong, &sorted.keys, &sorted.values, mask);
        program.kernel("count_unsorted")?.launch(keys.len(), args)?;
    }
    assert_eq!(wrong.get(0)?, 0);
    Ok(())
}

fn an_expression_covers_a_large_column(t: &Fixture) -> Result<()> {
    let _alone = MEMORY.lock();
    let numbers = t.device.zeros::<f32>(large_bytes(t)? / 4)?;
    let borders = borders(t)?;
    borders
        .iter()
        .try_for_each(|border| numbers.slice(border / 4 - 2..border / 4 + 3)?.fill(1.5))?;
    let doubled = eval(&numbers * 2.0)?;
    assert_eq!(eval(sum(&doubled))?.get(0)?, 15.0 * borders.len() as f32);
    Ok(())
}

/// Link `n` holds the two digits of `n`, over and over, so the pool of children is what grows.
fn a_table_outgrows_a_binding(t: &Fixture) -> Result<()> {
    const ARITY: usize = 32;
    const BASE: u32 = 1 << 13;
    let _alone = MEMORY.lock();
    let (device, mut nodes) = (t.own_device()?, Batch::new());
    let node = |number: u32| Atom::node(AtomType::CONCEPT, &number.to_string());
    (0..BASE).try_for_each(|number| nodes.atom(&node(number)?).map(drop))?;
    let (table, links) = (device.atom_table()?, large_bytes(t)? / 4 / ARITY);
    table.add_batch(&nodes)?;

    let digits = device.build(&source())?.kernel("digits")?;
    let column = |place: u32| -> Result<Buffer<AtomId>> {
        let column = device.zeros::<u32>(links)?;
        // SAFETY: there is one work-item for each number.
        unsafe { digits.launch(links, (&column, place, BASE)) }?;
        column.cast()
    };
    let (low, high) = (column(1)?, column(BASE)?);
    let ids = table.add_links(AtomType::LIST, &[&low, &high].repeat(ARITY / 2))?;
    let last = links as u32 - 1;
    assert_eq!((table.len(), ids.get(links - 1)?), (BASE as usize + links, AtomId(BASE + last)));

    let children = [node(last % BASE)?, node(last / BASE)?].into_iter().cycle().take(ARITY);
    let link = Atom::link(AtomType::LIST, children.collect::<Vec<_>>())?;
    assert_eq!(table.get(AtomId(BASE + last))?, link);
    assert_eq!(table.find(&link)?, Some(AtomId(BASE + last)));
    let holders = (BASE - 1..=last).step_by(BASE as usize).map(|number| AtomId(BASE + number));
    assert_eq!(table.incoming(AtomId(BASE - 1))?, holders.collect::<Vec<_>>());
    Ok(())
}
