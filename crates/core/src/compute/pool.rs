//! Reuse of device memory, since a driver's allocation costs far more than a launch.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::backend::{ComputeBackend, Handle};
use crate::compute::queue::Users;
use crate::{DeviceInfo, Error, Result};

const GRANULE: usize = 16;
/// A smaller request than this is met only from its own size class.
const LEAST_LOOSE: usize = 1 << 20;
/// A GPU has room to spare for requests up to this size, and each new block costs several launches.
const MOST_CHEAP: usize = 1 << 24;

/// One allocation from a backend.
pub(crate) struct Block {
    pub handle: Handle,
    pub capacity: usize,
    /// Stays with the block through the pool, so that its next owner waits for its last.
    pub users: Mutex<Users>,
}

pub(crate) struct Pool(Mutex<Shelves>);

struct Shelves {
    by_capacity: BTreeMap<usize, Vec<Block>>,
    held: usize,
    limit: usize,
}

impl Pool {
    pub fn new(info: &DeviceInfo) -> Self {
        let limit = match (info.is_gpu(), info.global_memory) {
            // A CPU device's memory is the program's own, and costs only its zeros to ask for again.
            (false, memory) => (memory / 32).clamp(64 << 20, 512 << 20),
            // Enough for the temporaries of one sort, where the API does not say how much there is.
            (true, 0) => info.max_allocation.saturating_mul(3),
            (true, memory) => memory / 8,
        };
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        Self(Mutex::new(Shelves { by_capacity: BTreeMap::new(), held: 0, limit }))
    }

    pub fn take(&self, backend: &dyn ComputeBackend, bytes: u64) -> Result<Block> {
        let largest =
            backend.info().max_allocation.min(isize::MAX as u64) as usize / GRANULE * GRANULE;
        if bytes > largest as u64 {
            return Err(backend
                .info()
                .out_of_memory(bytes, format!("its largest buffer is {largest} bytes")));
        }
        let exact = (bytes as usize).max(1).next_multiple_of(GRANULE);
        let mut shelves = self.0.lock();
        let is_cheap = exact <= MOST_CHEAP && backend.info().is_gpu();
        let rounded = size_class(exact, if is_cheap { 2 } else { 8 });
        let capacity = if rounded <= shelves.limit.min(largest) { rounded } else { exact };
        if let Some(block) = shelves.pop(capacity).or_else(|| shelves.pop_larger(capacity)) {
            return Ok(block);
        }
        drop(shelves);
        let allocate = |capacity| {
            Ok(Block { handle: backend.allocate(capacity)?, capacity, users: Mutex::default() })
        };
        match allocate(capacity) {
            Err(Error::OutOfMemory { .. }) => {
                self.empty(backend)?;
                allocate(exact)
            }
            outcome => outcome,
        }
    }

    pub fn give_back(&self, block: Block) {
        let mut shelves = self.0.lock();
        if let Some(room) = shelves.limit.checked_sub(block.capacity) {
            let evicted = shelves.shrink_to(room);
            shelves.held += block.capacity;
            shelves.by_capacity.entry(block.capacity).or_default().push(block);
            // Freeing may wait for the device, which must not hold up other threads' allocations.
            drop((shelves, evicted));
        }
    }

    pub fn set_limit(&self, limit: usize) {
        let mut shelves = self.0.lock();
        shelves.limit = limit;
        shelves.shrink_to(limit);
    }

    pub fn release(&self) {
        self.0.lock().shrink_to(0);
    }

    pub fn held(&self) -> usize {
        self.0.lock().held
    }

    /// Frees every block, after its work: a driver holds on to memory that is still in use.
    fn empty(&self, backend: &dyn ComputeBackend) -> Result<()> {
        let blocks = self.0.lock().shrink_to(0);
        blocks.into_iter().try_for_each(|block| block.users.into_inner().finish(backend))
    }
}

impl Shelves {
    fn pop(&mut self, capacity: usize) -> Option<Block> {
        let block = self.by_capacity.get_mut(&capacity)?.pop()?;
        self.held -= capacity;
        Some(block)
    }

    /// Large temporaries are seldom of one size twice, so one may waste a third of a block.
    fn pop_larger(&mut self, capacity: usize) -> Option<Block> {
        let most = if capacity < LEAST_LOOSE { capacity } else { capacity + capacity / 2 };
        let mut fitting = self.by_capacity.range(capacity..=most);
        let (&larger, _) = fitting.find(|(_, blocks)| !blocks.is_empty())?;
        self.pop(larger)
    }

    /// Takes out the largest blocks until at most `bytes` are held.
    fn shrink_to(&mut self, bytes: usize) -> Vec<Block> {
        let mut evicted = Vec::new();
        while self.held > bytes
            && let Some(&capacity) = self.by_capacity.keys().next_back()
        {
            match self.pop(capacity) {
                Some(block) => evicted.push(block),
                None => drop(self.by_capacity.remove(&capacity)),
            }
        }
        evicted
    }
}

/// Rounds up to one of so many sizes in each doubling.
fn size_class(bytes: usize, sizes: usize) -> usize {
    bytes.next_multiple_of(((1 << bytes.ilog2()) / sizes).max(GRANULE))
}
