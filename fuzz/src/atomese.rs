//! Any bytes are read or refused, and what is read has a dump that reads back to as many atoms.

#![no_main]

use atomlane_fuzz::{assert_dump_reads_back, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(script) = read(bytes) {
        assert_dump_reads_back(script.table());
    }
});
