//! The table of results.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use crate::harness::Outcome;

#[derive(Clone)]
pub struct Comparison {
    pub work: String,
    pub device: String,
    pub ours: Duration,
    pub peer: String,
    pub theirs: Duration,
}

pub struct Figure {
    pub device: String,
    pub what: String,
    pub value: String,
}

impl Comparison {
    pub fn speedup(&self) -> f64 {
        self.theirs.div_duration_f64(self.ours)
    }
}

/// Prints the table, and saves it as `results.md` with a chart in `results.svg`.
pub fn write(comparisons: &[Comparison], figures: &[Figure], folder: &Path) -> Outcome {
    let mut table = String::new();
    let measured: Vec<_> =
        comparisons.iter().filter(|row| !row.ours.is_zero() && !row.theirs.is_zero()).collect();
    for rows in measured.chunk_by(|a, b| a.device == b.device) {
        writeln!(table, "\n### `{}`\n", rows[0].device)?;
        writeln!(
            table,
            "| Work | atomlane | Peer | Its time | Times faster |\n| --- | --- | --- | --- | --- |"
        )?;
        for row in rows {
            let Comparison { work, ours, peer, theirs, .. } = row;
            writeln!(
                table,
                "| {work} | {ours:.2?} | {peer} | {theirs:.2?} | {:.2} |",
                row.speedup()
            )?;
        }
    }
    if !figures.is_empty() {
        writeln!(table, "\n| Device | Figure | Value |\n| --- | --- | --- |")?;
    }
    for Figure { device, what, value } in figures {
        writeln!(table, "| `{device}` | {what} | {value} |")?;
    }
    print!("{table}");
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("results.svg"), crate::chart::bars(&measured)?)?;
    Ok(std::fs::write(folder.join("results.md"), table)?)
}
