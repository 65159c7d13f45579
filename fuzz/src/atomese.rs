//! Any bytes are read or refused, and what is read has a dump that reads back to as many atoms.

#![no_main]

use std::sync::LazyLock;

use atomlane_atomese::{Input, dump};
use atomlane_core::{Device, Registry, Result};
use atomlane_script::Script;

static CPU: LazyLock<(Device, Registry)> = LazyLock::new(|| {
    let mut registry = Registry::default();
    registry.register(atomlane_cpu::Cpu, atomlane_cpu::native_table);
    (registry.open("cpu://").unwrap(), registry)
});

/// Executes no form, since one could open files.
fn read(bytes: &[u8]) -> Result<Script> {
    let mut script = Script::new(&CPU.1, &CPU.0.atom_table()?);
    script.read(Input::reader("f", bytes))?;
    while script.next_form()?.is_some() {}
    Ok(script)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(script) = read(bytes) {
        let mut text = Vec::new();
        dump(script.table(), &mut text).unwrap();
        assert_eq!(read(&text).unwrap().table().len(), script.table().len());
    }
});
