//! What stops rules that would not stop by themselves: a limit on atoms, and an observer.

use std::ops::ControlFlow;

use atomlane_core::{AtomId, Error, Result, Transaction};

/// By default rules may add one atom for so many bytes of the device's memory. Those that can nest
/// what they make keep more for each, and are the ones that may never end.
const BYTES_PER_ATOM: u64 = 64;
const BYTES_PER_NESTED_ATOM: u64 = 256;
/// The depth of nested links is first looked at in this round, and then each time that the rounds double.
const FIRST_LOOK: usize = 32;

/// How far some rules have come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The rounds that have begun.
    pub rounds: usize,
    /// The atoms that have been added, and the rows that are yet to become atoms.
    pub atoms: usize,
}

pub type Observer = dyn FnMut(Progress) -> ControlFlow<()> + Send;

pub struct Watch<'a> {
    pub rounds: usize,
    /// The table's end when the rules began.
    start: u32,
    most_atoms: Option<usize>,
    memory: u64,
    /// Whether the present stratum can nest what it makes.
    pub nests: bool,
    observer: Option<&'a mut Observer>,
}

impl<'a> Watch<'a> {
    pub fn new(
        table: &Transaction,
        most_atoms: Option<usize>,
        observer: Option<&'a mut Observer>,
    ) -> Self {
        let info = table.columns().device().info();
        let memory =
            if info.global_memory > 0 { info.global_memory } else { 8 * info.max_allocation };
        Self { rounds: 0, start: table.end(), most_atoms, memory, nests: false, observer }
    }

    pub fn unlimited() -> Self {
        Self {
            rounds: 0,
            start: 0,
            most_atoms: Some(usize::MAX),
            memory: 0,
            nests: false,
            observer: None,
        }
    }

    /// Looks at a table that ends at `end`, beside which so many rows are waiting. Of those, at least
    /// `distinct` will be different atoms.
    pub fn look(&mut self, end: u32, waiting: usize, distinct: usize) -> Result<()> {
        let bytes = if self.nests { BYTES_PER_NESTED_ATOM } else { BYTES_PER_ATOM };
        let (most, added) = (
            self.most_atoms.unwrap_or((self.memory / bytes) as usize),
            (end - self.start) as usize,
        );
        // A waiting row may be an atom that is there already.
        if added.max(distinct.saturating_sub(self.start as usize)) > most {
            return Err(Error::limit("the number of atoms that the rules add", most));
        }
        let progress = Progress { rounds: self.rounds, atoms: added + waiting };
        match self.observer.as_mut().map(|observer| observer(progress)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => crate::check_interrupt(),
        }
    }

    /// A rule that deepens a few links in each round would take hours to reach the limit on atoms.
    pub fn look_at_depth(&self, table: &mut Transaction) -> Result<()> {
        if !self.nests
            || self.rounds < FIRST_LOOK
            || !self.rounds.is_power_of_two()
            || table.end() == self.start
        {
            return Ok(());
        }
        match table.get_many(&[AtomId(table.end() - 1)]) {
            Err(limit @ Error::Limit { .. }) => {
                Err(Error::Invalid(format!("the rules build ever deeper links: {limit}")))
            }
            outcome => outcome.map(drop),
        }
    }
}
