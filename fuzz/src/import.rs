//! A line of template and then any bytes, as CSV, Parquet or Arrow, are imported or add nothing.

#![no_main]

use atomlane_formats::import::{self, Dialect, Template};
use atomlane_fuzz::{CPU, assert_dump_reads_back};

libfuzzer_sys::fuzz_target!(
    // The readers of Parquet and Arrow panic at some damage, which `import` turns into an error.
    // Any other panic still aborts, once it gets here.
    init: drop(std::panic::take_hook()),
    |bytes: &[u8]| {
        let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else { return };
        let Ok(template) = String::from_utf8_lossy(&bytes[..end]).parse::<Template>() else { return };
        let table = CPU.atom_table().unwrap();
        match import::reader(&table, "f", &bytes[end + 1..], &template, Dialect::default()) {
            Ok(_) => assert_dump_reads_back(&table),
            Err(_) => assert!(table.is_empty()),
        }
    }
);
