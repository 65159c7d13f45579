//! Sorting whole rows as single keys of 64 bits.
//!
//! One pass deals the keys out by their highest bits, and each bucket is then sorted in the cache.
//! A sort for each column would take every row through memory four times or more.

use std::ops::Range;

use atomlane_core::Result;
use atomlane_core::columns::Column;
use bytemuck::Pod;
use parking_lot::Mutex;

use super::sort::{Target, deal, span_of};
use super::{GRAIN, read, split, write};
use crate::buffer::produce;
use crate::memory::reserve;
use crate::parallel::{self, Scatter};

/// A bucket of so many keys and its copy fit in a second-level cache.
const BUCKET: usize = 1 << 14;
/// Smaller buckets than this would spend longer on their counters than on their keys.
const LEAST_BUCKET: usize = 1 << 11;
const MOST_BITS: u32 = 11;
/// Fewer keys than this are not worth counting.
const FEWEST_COUNTED: usize = 1 << 7;

/// Where a column is in a key.
#[derive(Clone, Copy)]
struct Field {
    lowest: u32,
    shift: u32,
    bits: u32,
}

/// How rows become keys. The bits below `settled` are only carried, and those from `dealt` on choose
/// a bucket.
#[derive(Clone, Copy)]
struct Packing<const W: usize> {
    fields: [Field; W],
    settled: u32,
    dealt: u32,
    bits: u32,
}

/// As much of a key as its bucket does not tell.
trait Remainder: Pod + Ord + Send + Into<u64> {
    fn of(key: u64) -> Self;
}

impl Remainder for u32 {
    fn of(key: u64) -> Self {
        key as Self
    }
}

impl Remainder for u64 {
    fn of(key: u64) -> Self {
        key
    }
}

#[derive(Clone, Copy)]
struct Remainders<'a, R>(Scatter<'a, R>);

impl<R: Remainder> Target<u64> for Remainders<'_, R> {
    fn len(self) -> usize {
        self.0.room()
    }

    #[inline(always)]
    unsafe fn place(self, position: usize, key: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.0.put(position, R::of(key)) }
    }
}

/// The rows in the stable order of their first `keys` columns, unless they are too wide for a key.
pub fn sorted(columns: &[Column], keys: usize) -> Result<Option<Vec<Column>>> {
    match columns {
        [a] => sorted_of([a], keys),
        [a, b] => sorted_of([a, b], keys),
        [a, b, c] => sorted_of([a, b, c], keys),
        [a, b, c, d] => sorted_of([a, b, c, d], keys),
        _ => Ok(None),
    }
}

fn sorted_of<const W: usize>(columns: [&Column; W], keys: usize) -> Result<Option<Vec<Column>>> {
    let (n, device) = (columns[0].len(), columns[0].device());
    let Some(packing) = read(&columns, |inputs| Ok(Packing::<W>::of(inputs, keys)))? else {
        return Ok(None);
    };
    if packing.settled == packing.bits {
        return Ok(Some(columns.map(Column::clone).into()));
    }
    let is_wide = packing.dealt > u32::BITS;
    let len =
        |at: usize| if at == 0 { 2 * n * usize::from(is_wide) } else { n * usize::from(at <= W) };
    let ([_, outputs @ ..], ()) = produce::<_, 5>(
        device,
        &columns,
        std::array::from_fn(len),
        |inputs, [wide, outputs @ ..]| match is_wide {
            true => packing.sort::<u64>(inputs, wide, outputs),
            false => packing.sort::<u32>(inputs, wide, outputs),
        },
    )?;
    Ok(Some(outputs[..W].to_vec()))
}

impl<const W: usize> Packing<W> {
    fn of(columns: &[&[u32]], keys: usize) -> Option<Self> {
        let (mut fields, mut bits) = ([Field { lowest: 0, shift: 0, bits: 0 }; W], 0);
        for (field, values) in fields.iter_mut().zip(columns).rev() {
            let (lowest, highest) = span_of(values);
            *field = Field { lowest, shift: bits, bits: ((highest - lowest) | 1).ilog2() + 1 };
            bits += field.bits;
        }
        if bits > u64::BITS {
            return None;
        }
        // A stable sort can pass over the last keys if the rows are in their order already.
        let (n, carried) = (columns[0].len(), fields[keys - 1].shift);
        let key = Self { fields, settled: 0, dealt: 0, bits }.keys(columns);
        let is_settled = |&end: &u32| {
            let is_in_order = |rows: Range<usize>| {
                let own = |row| key(row) << (u64::BITS - end) >> (u64::BITS - end + carried);
                (rows.start.saturating_sub(1)..rows.end).map(own).is_sorted()
            };
            let parts = parallel::ranges(n, parallel::part_len(n, GRAIN));
            is_in_order(0..n.min(LEAST_BUCKET)) && parallel::map(parts, is_in_order).all(|is| is)
        };
        let ends = fields[..keys].iter().map(|field| field.shift + field.bits);
        let settled = ends.into_iter().find(is_settled).unwrap_or(carried);

        let top_for = |bucket: usize| (n / bucket + 1).ilog2().min(MOST_BITS).min(bits - settled);
        let cost = |dealt: &u32| ((dealt - settled).div_ceil(MOST_BITS), *dealt > u32::BITS);
        let dealt =
            (top_for(BUCKET)..=top_for(LEAST_BUCKET)).map(|top| bits - top).min_by_key(cost)?;
        Some(Self { fields, settled, dealt, bits })
    }

    #[inline(always)]
    fn keys<'a>(self, columns: &[&'a [u32]]) -> impl Fn(usize) -> u64 + Copy + Sync + use<'a, W> {
        let (fields, columns): (_, [&[u32]; W]) =
            (self.fields, std::array::from_fn(|at| columns[at]));
        move |row| {
            let part = |at: usize| u64::from(columns[at][row] - fields[at].lowest);
            (0..W - 1).fold(part(W - 1), |key, at| key | part(at) << fields[at].shift)
        }
    }

    /// Remainders of one word are dealt into the first output, and those of two into `wide`.
    fn sort<R: Remainder>(
        self,
        inputs: &[&[u32]],
        wide: &mut [u32],
        mut outputs: [&mut [u32]; 4],
    ) -> Result<()> {
        let Self { fields, settled, dealt, bits } = self;
        let (n, is_wide) = (inputs[0].len(), !wide.is_empty());
        let home = if is_wide { &mut *wide } else { &mut *outputs[0] };
        let to = Remainders::<R>(Scatter::new(bytemuck::cast_slice_mut(home)));
        let bucket_of = move |key: u64| key.unbounded_shr(dealt) as usize;
        let ends = deal(n, 1 << (bits - dealt), self.keys(inputs), bucket_of, to);

        let lens = || [0].iter().chain(&ends).zip(&ends).map(|(start, end)| end - start);
        let mut outputs = outputs.each_mut().map(|output| split(output, lens()));
        let mut wide = split(wide, lens().map(|len| 2 * len));
        let buckets = (0..ends.len() as u64).map(|bucket| {
            let outputs = outputs.each_mut().map(|own| own.next().unwrap_or_default());
            (bucket.unbounded_shl(dealt), wide.next().unwrap_or_default(), outputs)
        });
        let spare = Mutex::new(Vec::<Vec<R>>::new());
        let sort = |(high, wide, mut outputs): (u64, &mut [u32], [&mut [u32]; 4])| {
            let (len, mut room) = (outputs[0].len(), spare.lock().pop().unwrap_or_default());
            if let Some(more) = len.checked_sub(room.len()) {
                reserve(&mut room, more)?;
                room.resize(len, R::zeroed());
            }
            let home = if is_wide { wide } else { &mut *outputs[0] };
            sort_bucket(bytemuck::cast_slice_mut(home), &mut room[..len], settled..dealt);
            for (output, Field { lowest, shift, bits }) in outputs.iter_mut().zip(fields) {
                let mask = u32::MAX >> (u32::BITS - bits);
                let keys = room.iter().map(|&low| high | low.into());
                write(output, keys.map(|key| ((key >> shift) as u32 & mask) + lowest));
            }
            spare.lock().push(room);
            Ok(())
        };
        parallel::map(buckets, sort).collect()
    }
}

/// Sorts keys stably by some `bits`, above which they are equal. They end up in `room`.
fn sort_bucket<'a, R: Remainder>(mut keys: &'a mut [R], mut room: &'a mut [R], bits: Range<u32>) {
    let count = bits.len() as u32;
    if keys.len() < FEWEST_COUNTED || count == 0 {
        room.copy_from_slice(keys);
        match bits.start {
            _ if count == 0 => {}
            0 => room.sort_unstable(),
            settled => room.sort_by_key(|&key| key.into() >> settled),
        }
        return;
    }
    let width = count.div_ceil(count.div_ceil(MOST_BITS.min(keys.len().ilog2())));
    let mut is_in_room = false;
    for shift in bits.step_by(width as usize) {
        let mask = ((1 << width) - 1) & ((1 << MOST_BITS) - 1);
        let digit = |key: R| (key.into() >> shift) as usize & mask;
        let mut places = [0u32; 1 << MOST_BITS];
        keys.iter().for_each(|&key| places[digit(key)] += 1);
        if places[digit(keys[0])] as usize == keys.len() {
            continue;
        }
        places[..=mask].iter_mut().fold(0, |next, count| next + std::mem::replace(count, next));
        for &key in &*keys {
            let place = &mut places[digit(key)];
            room[*place as usize] = key;
            *place += 1;
        }
        (keys, room, is_in_room) = (room, keys, !is_in_room);
    }
    if !is_in_room {
        room.copy_from_slice(keys);
    }
}
