//! Tests of reading and dumping, on the native table. Those that need kernels are in the root crate.

mod division;
mod dumps;
mod limits;
mod roles;
mod text;

use atomlane_atomese::{Input, dump};
use atomlane_core::{AutoPick, Registry, Result};
use proptest::test_runner::{Config, RngSeed};

use crate::Script;

fn script() -> Script {
    let mut registry = Registry::default();
    registry.register(atomlane_cpu::Cpu, atomlane_cpu::native_table);
    registry.add_to_auto("cpu", AutoPick::Any);
    Script::new(&registry, &registry.best().unwrap().atom_table().unwrap())
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// What running `bytes` prints.
fn run(script: &mut Script, bytes: impl AsRef<[u8]>) -> Result<String> {
    let mut out = Vec::new();
    script.run(Input::reader("f", bytes.as_ref()), &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

fn dump_of(script: &Script) -> String {
    let mut out = Vec::new();
    dump(script.table(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// The dump of a table that has read `bytes`.
fn stored(bytes: impl AsRef<[u8]>) -> String {
    let mut script = script();
    run(&mut script, bytes).unwrap();
    dump_of(&script)
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, start: &str, cause: &str) {
    let mut script = script();
    let message = run(&mut script, bytes).unwrap_err().to_string();
    assert!(message.starts_with(start) && message.contains(cause), "{start} {cause}: {message}");
}

/// Each atom with its values, in an order that does not depend on ids.
fn contents(script: &Script) -> Vec<String> {
    use atomlane_atomese::Atomese;
    let table = script.table();
    let ids: Vec<_> = (0..table.len() as u32).map(atomlane_core::AtomId).collect();
    let line = |(&id, atom)| {
        let values = table.values(id).unwrap().into_iter();
        let values = values.map(|(key, value)| format!(" {} {:#}", Atomese(&key), Atomese(&value)));
        format!("{}{}", Atomese(&atom), values.collect::<String>())
    };
    let mut lines: Vec<_> = ids.iter().zip(table.get_many(&ids).unwrap()).map(line).collect();
    lines.sort();
    lines
}
