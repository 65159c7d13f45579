//! Keeps launches of one kernel on different grids from running at once.
//!
//! PoCL loads a kernel again for each grid that is wider than those before. Before version 6 it counts
//! a launch's end against whichever copy was used last, in any context, and can then abort.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use atomlane_core::{Grid, PlatformInfo, Result};
use opencl3::command_queue::finish;
use parking_lot::Mutex;

use crate::object::{During, Object};
use crate::queue::ClQueue;

/// A grid's widest dimension, and whether it has an offset.
type Kind = (usize, bool);

/// The queues on which the kernels of one name may be running, each with its kind of grid if it has one only.
#[derive(Default)]
pub struct Launches(Vec<(Weak<Object>, Option<Kind>)>);

/// The launches of all kernels that have a name, if their driver has the fault.
pub fn launches_of(platform: &PlatformInfo, name: &str) -> Option<Arc<Mutex<Launches>>> {
    static ALL: Mutex<BTreeMap<String, Weak<Mutex<Launches>>>> = Mutex::new(BTreeMap::new());
    let major = platform.version.split_once("PoCL ")?.1.split('.').next()?;
    major.parse::<u32>().ok().filter(|&major| major < 6)?;
    let mut all = ALL.lock();
    all.retain(|_, launches| launches.strong_count() > 0);
    let known = all.entry(name.to_owned()).or_default();
    let launches = known.upgrade().unwrap_or_default();
    *known = Arc::downgrade(&launches);
    Some(launches)
}

impl Launches {
    /// Notes a launch that is about to be enqueued, once those of other kinds on other queues are done.
    pub fn admit(&mut self, queue: &ClQueue, grid: &Grid) -> Result<()> {
        let widest = grid.global().into_iter().max().unwrap_or(0);
        let (own, kind) = (queue.weak(), Some((widest, grid.global_offset() != [0; 3])));
        // A queue that has been dropped has finished.
        let is_rival = |(other, its_kind): &mut (Weak<Object>, _)| {
            other.strong_count() == 0 || *its_kind != kind && !other.ptr_eq(&own)
        };
        for other in self.0.extract_if(.., is_rival).filter_map(|(other, _)| other.upgrade()) {
            finish(other.raw()).during("clFinish")?;
        }
        match self.0.iter_mut().find(|(other, _)| other.ptr_eq(&own)) {
            Some((_, earlier)) => *earlier = kind.filter(|_| *earlier == kind),
            None => self.0.push((own, kind)),
        }
        Ok(())
    }
}
