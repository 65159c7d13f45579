//! The incoming index: for each atom, the links that hold it.
//!
//! It is a stable counting sort of (child, link) pairs, in two levels, since one level would miss
//! the cache on every pair. The first deals the pairs into a few hundred buckets by the child's
//! high bits, and the second sorts each bucket within the cache. Both are shared out in parts that
//! have their own counters, so no atomics are needed and a bucket with a hub delays nobody.

use std::ops::Range;

use atomlane_core::Result;
use atomlane_core::table_backend::{Kind, Record};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::store::Store;
use crate::memory::Array;
use crate::parallel::{self, Scatter};

/// Fewer records or pairs than this are not worth a thread.
const GRAIN: usize = 1 << 15;

/// The first level writes to about two to this power of places at once.
const BUCKET_BITS: u32 = 8;

/// Links of up to this arity are searched for repeats without sorting.
const SMALL_ARITY: usize = 16;

pub struct NativeIndex {
    /// The set of atom `i` is `links[offsets[i]..offsets[i + 1]]`.
    pub offsets: Array<u32>,
    pub links: Array<u32>,
    /// The sets that have changed since it was built, which hide those above.
    pub amended: HashMap<u32, Vec<u32>>,
    pub amended_pairs: usize,
    /// It covers the ids below this.
    pub atoms: usize,
}

/// The pairs of a range of children, and the part of the index that they become.
struct Bucket<'a> {
    /// Each pair's child, less the bucket's first.
    keys: &'a [u16],
    links: &'a mut [u32],
    offsets: &'a mut [u32],
    /// The number of pairs in earlier buckets.
    base: u32,
}

/// Room that is reused from bucket to bucket, so that it stays in cache.
#[derive(Default)]
struct Scratch {
    links: Array<u32>,
    counters: Array<u32>,
}

impl NativeIndex {
    /// Room for the sets of so many atoms.
    pub fn zeros(atoms: usize, pairs: usize) -> Result<Self> {
        let (offsets, links) = (Array::zeros(atoms + 1)?, Array::zeros(pairs)?);
        Ok(Self { offsets, links, amended: HashMap::new(), amended_pairs: 0, atoms })
    }

    /// Indexes a store in which every child is below `targets`.
    pub fn build(store: &Store, targets: usize) -> Result<Self> {
        // Links share no children, so no count of pairs can pass the pool's size or wrap.
        let shift = targets.next_power_of_two().ilog2().saturating_sub(BUCKET_BITS).clamp(12, 16);
        let buckets = targets.div_ceil(1 << shift).max(1);
        let records = store.records.len();
        let parts = parallel::ranges(records, parallel::part_len(records, GRAIN));

        // Each part's counters have cache lines of their own.
        let stride = buckets.next_multiple_of(32);
        let mut counters = Array::<u32>::zeros(parts.len() * stride)?;
        parallel::for_each_in(parts.clone().zip(counters.chunks_mut(stride)), |(part, counts)| {
            for_each_pair(store, part, |child, _| counts[(child >> shift) as usize] += 1);
        });
        let mut starts = Array::zeros(buckets + 1)?;
        let pairs = counts_to_cursors(&mut counters, stride, &mut starts[..buckets], 0);
        starts[buckets] = pairs;

        let (mut keys, mut links) = (Array::zeros(pairs as usize)?, Array::zeros(pairs as usize)?);
        let (to_keys, to_links) = (Scatter::new(&mut keys), Scatter::new(&mut links));
        parallel::for_each_in(parts.zip(counters.chunks_mut(stride)), |(part, cursors)| {
            let (to_keys, to_links, key_bits) = (to_keys, to_links, (1 << shift) - 1);
            for_each_pair(store, part, move |child, link| {
                let position = advance(&mut cursors[(child >> shift) as usize]);
                // SAFETY: these are the pairs that were counted, so each gets its own position.
                unsafe {
                    to_keys.put(position, (child & key_bits) as u16);
                    to_links.put(position, link);
                }
            });
        });

        let mut offsets = Array::zeros(targets + 1)?;
        offsets[targets] = pairs;
        let mut rest = &mut *links;
        let buckets = offsets[..targets].chunks_mut(1 << shift).zip(starts.windows(2));
        let buckets = buckets.map(|(offsets, bounds)| {
            let keys = &keys[bounds[0] as usize..bounds[1] as usize];
            let links;
            (links, rest) = std::mem::take(&mut rest).split_at_mut(keys.len());
            Bucket { keys, links, offsets, base: bounds[0] }
        });
        let (spare, grain) = (Mutex::new(Vec::new()), parallel::part_len(pairs as usize, GRAIN));
        let sort = |bucket: Bucket| {
            let mut scratch = spare.lock().pop().unwrap_or_default();
            bucket.sort(&mut scratch, grain).map(|()| spare.lock().push(scratch))
        };
        if pairs as usize + targets < GRAIN {
            buckets.into_iter().try_for_each(sort)?;
        } else {
            parallel::map(buckets, sort).collect::<Result<()>>()?;
        }
        Ok(Self { offsets, links, amended: HashMap::new(), amended_pairs: 0, atoms: records })
    }

    /// The links that hold an atom, in ascending order.
    #[inline]
    pub fn set(&self, atom: u32) -> &[u32] {
        if !self.amended.is_empty()
            && let Some(set) = self.amended.get(&atom)
        {
            return set;
        }
        &self.links[self.built_range(atom)]
    }

    /// Where an atom's set lay in the links when the index was built.
    #[inline]
    pub fn built_range(&self, atom: u32) -> Range<usize> {
        match self.offsets.get(atom as usize..) {
            Some(&[start, end, ..]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    pub fn allocated_bytes(&self) -> u64 {
        let amended: usize = self.amended.values().map(|set| 4 * set.capacity()).sum();
        let amended = amended + self.amended.allocation_size();
        self.offsets.allocated_bytes() + self.links.allocated_bytes() + amended as u64
    }
}

impl Bucket<'_> {
    fn sort(self, scratch: &mut Scratch, grain: usize) -> Result<()> {
        let Self { keys, links, offsets, base } = self;
        if keys.is_empty() {
            offsets.fill(base);
            return Ok(());
        }
        let (part, stride) = (parallel::part_len(keys.len(), grain), offsets.len());
        let unsorted = resized(&mut scratch.links, keys.len())?;
        let counters = resized(&mut scratch.counters, keys.len().div_ceil(part) * stride)?;

        let copies = unsorted.chunks_mut(part).zip(links.chunks(part));
        let parts = keys.chunks(part).zip(counters.chunks_mut(stride)).zip(copies);
        parallel::for_each_in(parts, |((keys, counts), (copy, links))| {
            copy.copy_from_slice(links);
            counts.fill(0);
            keys.iter().for_each(|&key| counts[usize::from(key)] += 1);
        });
        counts_to_cursors(counters, stride, offsets, base);

        let sorted = Scatter::new(links);
        let parts = keys.chunks(part).zip(counters.chunks_mut(stride)).zip(unsorted.chunks(part));
        parallel::for_each_in(parts, |((keys, cursors), links)| {
            for (&key, &link) in keys.iter().zip(links) {
                // SAFETY: these are the keys that were counted, so each gets its own position.
                unsafe { sorted.put(advance(&mut cursors[usize::from(key)]), link) };
            }
        });
        Ok(())
    }
}

fn resized(array: &mut Array<u32>, len: usize) -> Result<&mut [u32]> {
    array.reserve(len)?;
    array.set_len(len);
    Ok(array)
}

#[inline(always)]
fn advance(cursor: &mut u32) -> usize {
    *cursor += 1;
    *cursor as usize - 1
}

/// Turns each part's count of each key into the position of its first item with that key. Writes
/// where each key starts, plus `base`, and gives the number of items.
fn counts_to_cursors(counters: &mut [u32], stride: usize, starts: &mut [u32], base: u32) -> u32 {
    let mut total = 0;
    let mut take = |counter: &mut u32| {
        let first = total;
        total += std::mem::replace(counter, first);
        first
    };
    if counters.len() == stride {
        starts.iter_mut().zip(counters).for_each(|(start, counter)| *start = base + take(counter));
    } else if let Some((first, others)) = counters.split_at_mut_checked(stride) {
        for (key, start) in starts.iter_mut().enumerate() {
            *start = base + take(&mut first[key]);
            others[key..].iter_mut().step_by(stride).for_each(|counter| _ = take(counter));
        }
    }
    total
}

/// Visits each link in a range of ids once with each of its distinct children.
#[inline(always)]
pub fn for_each_pair(store: &Store, ids: Range<usize>, mut visit: impl FnMut(u32, u32)) {
    let (pool, mut distinct) = (store.words(Kind::Link), Vec::new());
    for (record, link) in store.records[ids.clone()].iter().zip(ids.start as u32..) {
        if record.head < Record::head_of(Kind::Link, 0) {
            continue;
        }
        match &pool[record.start as usize..][..record.len as usize] {
            &[first, second] => {
                visit(first, link);
                if second != first {
                    visit(second, link);
                }
            }
            children if children.len() <= SMALL_ARITY => {
                for (position, &child) in children.iter().enumerate() {
                    if !children[..position].contains(&child) {
                        visit(child, link);
                    }
                }
            }
            children => {
                children.clone_into(&mut distinct);
                distinct.sort_unstable();
                distinct.dedup();
                distinct.iter().for_each(|&child| visit(child, link));
            }
        }
    }
}
