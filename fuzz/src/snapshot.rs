//! Any bytes are opened or refused, and a table that opens can be read, queried and changed.
//!
//! The checksums are made right first, or they would stop nearly every input.

#![no_main]

use atomlane_core::{AtomTable, Result};
use atomlane_formats::snapshot::{self, Snapshot};
use atomlane_fuzz::CPU;

const QUERY: &str = r#"(Meet (And (Inheritance (Variable "$x") (Variable "$y"))
    (Set (Variable "$x") (Variable "$z"))))"#;

fn fix_checksums(bytes: &mut [u8]) -> Option<()> {
    let header_len = usize::try_from(u64::from_le_bytes(*bytes.first_chunk()?)).ok()?;
    let (header, data) = bytes[8..].split_at_mut_checked(header_len)?;
    let header: serde_json::Value = serde_json::from_slice(header).ok()?;
    let place = |tensor: &serde_json::Value| {
        let [start, end] = [0, 1].map(|at| tensor["data_offsets"][at].as_u64());
        Some((start? as usize, end? as usize))
    };
    let mut places = Vec::from_iter(header.as_object()?.values().filter_map(place));
    places.sort();
    let (own, mut sums) = (place(&header["checksums"])?, Vec::new());
    for (start, end) in places {
        let sum = if (start, end) == own { 0 } else { crc32fast::hash(data.get(start..end)?) };
        sums.extend(sum.to_le_bytes());
    }
    data.get_mut(own.0..own.1).filter(|room| room.len() == sums.len())?.copy_from_slice(&sums);
    Some(())
}

fn exercise(table: &AtomTable) -> Result<()> {
    let mut again = Vec::new();
    snapshot::write(table, &mut again)?;
    assert_eq!(Snapshot::bytes(&again).open(&CPU).unwrap().len(), table.len());
    let ids = Vec::from_iter(table.ids());
    table.intersect_many(ids.as_chunks::<2>().0)?;
    atomlane_script::parse_query(QUERY)?.run(table)?.rows()?;
    let atoms = table.load_all()?;
    table.remove_recursively(&ids[..ids.len() / 3])?;
    table.store(&atoms)?;
    table.incoming_many(&Vec::from_iter(table.ids())).map(drop)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    fix_checksums(&mut bytes);
    if let Ok(table) = Snapshot::bytes(&bytes).open(&CPU) {
        let _ = exercise(&table);
    }
});
