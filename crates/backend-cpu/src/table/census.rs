//! Which types each block of records has, so that a search by type passes over the other blocks.

use std::ops::Range;

use atomlane_core::table_backend::Record;

const BLOCK: usize = 1 << 10;

/// For each whole block, the bits of its types. A bit may outlast a removed atom.
#[derive(Default)]
pub struct Census(Vec<u64>);

fn bit_of(head: u32) -> u64 {
    1 << (head % 64)
}

impl Census {
    /// That of records whose heads come in these runs.
    pub fn of(heads: &[(u32, u32)]) -> Self {
        let (mut blocks, mut end) = (Vec::new(), 0);
        for &(head, count) in heads {
            let first = end / BLOCK;
            end += count as usize;
            blocks.resize(end.div_ceil(BLOCK), 0);
            blocks[first..].iter_mut().for_each(|bits| *bits |= bit_of(head));
        }
        blocks.truncate(end / BLOCK);
        Self(blocks)
    }

    /// Takes in the records that were appended, which is cheapest while they are still in the cache.
    pub fn catch_up(&mut self, records: &[Record]) {
        let blocks = records[self.0.len() * BLOCK..].chunks_exact(BLOCK);
        let bits = |block: &[Record]| block.iter().fold(0, |bits, atom| bits | bit_of(atom.head));
        self.0.extend(blocks.map(bits));
    }

    pub fn truncate(&mut self, records: usize) {
        self.0.truncate(records / BLOCK);
    }

    /// The parts of `ids` that may have one of `heads`, none longer than `longest`.
    pub fn stretches(&self, heads: &[u32], ids: Range<usize>, longest: usize) -> Vec<Range<usize>> {
        let wanted = heads.iter().fold(0, |bits, &head| bits | bit_of(head));
        let mut stretches: Vec<Range<usize>> = Vec::new();
        for block in ids.start / BLOCK..ids.end.div_ceil(BLOCK) {
            let part = ids.start.max(block * BLOCK)..ids.end.min((block + 1) * BLOCK);
            if part.is_empty() || self.0.get(block).is_some_and(|bits| bits & wanted == 0) {
                continue;
            }
            match stretches.last_mut() {
                Some(last) if last.end == part.start && last.len() + BLOCK <= longest => {
                    last.end = part.end;
                }
                _ => stretches.push(part),
            }
        }
        stretches
    }
}
