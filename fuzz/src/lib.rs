//! What the targets share.

use std::sync::LazyLock;

use atomlane_atomese::{Input, dump};
use atomlane_core::{AtomTable, Device, Registry, Result};
use atomlane_script::Script;

pub static CPU: LazyLock<Device> = LazyLock::new(|| {
    let mut registry = Registry::default();
    registry.register(atomlane_cpu::Cpu, atomlane_cpu::native_table);
    registry.open("cpu://").unwrap()
});

/// A script with a new table. Its registry has no backend, so no form can open a kernel.
pub fn script() -> Result<Script> {
    Ok(Script::new(&Registry::default(), &CPU.atom_table()?))
}

/// Stores the atoms of some text, and executes no form.
pub fn read(bytes: &[u8]) -> Result<Script> {
    let mut script = script()?;
    script.read(Input::reader("f", bytes))?;
    while script.next_form()?.is_some() {}
    Ok(script)
}

pub fn assert_dump_reads_back(table: &AtomTable) {
    let mut text = Vec::new();
    dump(table, &mut text).unwrap();
    assert_eq!(read(&text).unwrap().table().len(), table.len());
}
