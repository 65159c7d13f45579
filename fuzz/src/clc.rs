//! Any bytes are translated for each target or refused, with no panic.

#![no_main]

use atomlane_clc::{Dialect, Target, preprocess};
use atomlane_core::Source;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A made-up `#include` could open any file of this machine.
    if String::from_utf8_lossy(bytes).replace(['\0', '\\', '\r', '\n'], "").contains("include") {
        return;
    }
    for checked in [false, true] {
        let mut source = Source::text("a.cl", bytes);
        source.checked = checked;
        let Ok(unit) = preprocess(&source, &Target::translated()) else { return };
        let _ = unit.signatures();
        if unit.translate(Dialect::Cuda).is_err() {
            return;
        }
        let _ = unit.translate(Dialect::Host);
    }
});
