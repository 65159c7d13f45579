//! The cache of compiled programs.

use std::fs;
use std::path::PathBuf;

use atomlane_core::{Cache, Error, Origin, Program, Result, Source};

use super::programs::answer;
use crate::suite::OPENCL_C;
use crate::tap::Call;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    // wgpu has no binaries.
    |info| OPENCL_C(info) && info.scheme != "wgpu" => a_cached_build_has_the_same_signatures_and_log, an_edited_header_is_rebuilt,
        a_half_written_entry_does_no_harm, an_entry_that_the_driver_refuses_is_rebuilt,
        a_folder_that_cannot_be_written_is_fine, racing_builds_agree;
    OPENCL_C => generated_programs_stay_in_memory;
};

const ANSWER: &str = "kernel void answer(global int *out) { *out = 42; }";

/// Builds on a device of its own, as a new process would.
fn build(t: &Fixture, source: &Source) -> Result<Program> {
    t.device_with_cache(&t.path("cache"))?.build(source)
}

fn outcome(t: &Fixture, source: &Source) -> Result<(Origin, i32)> {
    let program = build(t, source)?;
    Ok((program.origin(), answer(&program)?))
}

fn entries(t: &Fixture) -> Vec<PathBuf> {
    fs::read_dir(t.path("cache")).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn a_cached_build_has_the_same_signatures_and_log(t: &Fixture) -> Result<()> {
    // The folder's name keeps the text out of the driver's own cache, which may not keep logs.
    let text = format!(
        "#warning mind the gap\ntypedef float real;\nkernel void other(constant real *x, real y) {{}}\n{ANSWER}"
    );
    let source = Source::file(t.file("warns.cl", text))?;
    let (cold, cached) = (build(t, &source)?, build(t, &source)?);
    assert_eq!((cold.origin(), cached.origin()), (Origin::Compiler, Origin::Disk));
    assert_eq!(cold.signatures()[0].to_string(), "other(constant float* x, float y)");
    assert_eq!((cold.signatures(), cold.log()), (cached.signatures(), cached.log()));
    assert!(cached.log().contains("mind the gap"), "{}", cached.log());
    assert_eq!(answer(&cached)?, 42);
    Ok(())
}

fn an_edited_header_is_rebuilt(t: &Fixture) -> Result<()> {
    t.file("outer.h", "#include \"inner.h\"");
    t.file("inner.h", "#define VALUE 1");
    let source = Source::file(t.file(
        "main.cl",
        "#include \"outer.h\"\nkernel void answer(global int *out) { *out = VALUE; }",
    ))?;
    assert_eq!(outcome(t, &source)?, (Origin::Compiler, 1));
    assert_eq!(outcome(t, &source)?, (Origin::Disk, 1));
    t.file("inner.h", "#define VALUE 2");
    assert_eq!(outcome(t, &source)?, (Origin::Compiler, 2));
    Ok(())
}

fn a_half_written_entry_does_no_harm(t: &Fixture) -> Result<()> {
    let source = Source::text("answer.cl", ANSWER);
    build(t, &source)?;
    let [entry] = &entries(t)[..] else { panic!("one build makes one entry") };
    let whole = fs::read(entry).unwrap();
    fs::write(entry, &whole[..whole.len() / 2]).unwrap();
    assert_eq!(outcome(t, &source)?, (Origin::Compiler, 42));
    assert_eq!(outcome(t, &source)?, (Origin::Disk, 42));
    Ok(())
}

fn an_entry_that_the_driver_refuses_is_rebuilt(t: &Fixture) -> Result<()> {
    let source = Source::text("answer.cl", ANSWER);
    build(t, &source)?;
    let refuse =
        |call| if call == Call::Restore { Err(Error::Invalid("stale".to_owned())) } else { Ok(()) };
    let program = t.open(Some(&t.path("cache")), Some(Box::new(refuse)))?.build(&source)?;
    assert_eq!((program.origin(), answer(&program)?), (Origin::Compiler, 42));
    Ok(())
}

fn a_folder_that_cannot_be_written_is_fine(t: &Fixture) -> Result<()> {
    // A file in the folder's place stops even the superuser.
    t.file("cache", "in the way");
    assert_eq!(outcome(t, &Source::text("answer.cl", ANSWER))?, (Origin::Compiler, 42));
    Ok(())
}

fn racing_builds_agree(t: &Fixture) -> Result<()> {
    let source = Source::text("answer.cl", ANSWER);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(outcome(t, &source).unwrap().1, 42));
        }
    });
    assert_eq!(Cache::new(t.path("cache")).usage()?.entries, 1);
    assert_eq!(outcome(t, &source)?, (Origin::Disk, 42));
    Ok(())
}

fn generated_programs_stay_in_memory(t: &Fixture) -> Result<()> {
    let (device, source) =
        (t.device_with_cache(&t.path("cache"))?, Source::text("made.cl", ANSWER).generated());
    let (first, second) = (device.build(&source)?, device.build(&source)?);
    assert_eq!(
        (first.origin(), second.origin(), answer(&second)?),
        (Origin::Compiler, Origin::Memory, 42)
    );
    assert!(entries(t).is_empty());
    Ok(())
}
