//! Applying rules until nothing new appears.

use atomlane_core::{AtomTable, Error, Result, Transaction};

use crate::Rule;
use crate::limits::MAX_ROUNDS;
use crate::rule::Written;
use crate::strata::{Stratum, stratify};

/// What a [`fixpoint`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fixpoint {
    /// The rounds of all strata. The last of a recursive one added nothing.
    pub rounds: usize,
    /// The atoms that it added.
    pub added: usize,
    /// How many of those rest on a negation. They have the table's last ids.
    pub through_negation: usize,
}

/// Applies rules until nothing new appears; if that fails, nothing is added.
///
/// The rules are stratified: one that negates what others make runs once those are finished, and
/// a cycle through negation is an error. So their order does not matter. Where they give one atom
/// different values under a key, the greatest stays.
pub fn fixpoint<'a>(
    table: &AtomTable,
    rules: impl IntoIterator<Item = &'a Rule>,
) -> Result<Fixpoint> {
    let rules: Vec<_> = rules.into_iter().collect();
    let strata = stratify(&rules)?;
    table.transaction(|change| {
        let start = change.inspect().end();
        rules.iter().try_for_each(|rule| rule.query.introduce(change, None))?;
        let (mut done, mut written) = (Fixpoint::default(), Written::since(start));
        for stratum in &strata {
            let before = change.inspect().end();
            done.rounds += saturate(stratum, change, &mut written)?;
            if stratum.rests_on_negation {
                done.through_negation += (change.inspect().end() - before) as usize;
            }
        }
        Ok(Fixpoint { added: (change.inspect().end() - start) as usize, ..done })
    })
}

/// Semi-naive evaluation: in a round every rule sees the table as it was when the round began, and
/// after the first it joins only the rows that have a new atom. It gives the number of rounds.
fn saturate<'a>(
    stratum: &Stratum<'a>,
    change: &mut Transaction,
    written: &mut Written<'a>,
) -> Result<usize> {
    let mut seen = None;
    for rounds in 1..=MAX_ROUNDS {
        let (end, sets) = (change.inspect().end(), written.sets);
        let plan = |rule: &&Rule| match seen {
            Some(seen) => rule.query.recent_matches(change.inspect(), seen),
            None => rule.query.matches(change.inspect(), None),
        };
        let planned = stratum.rules.iter().map(plan).collect::<Result<Vec<_>>>()?;
        for (rule, matches) in stratum.rules.iter().zip(&planned) {
            rule.store(matches, change, written, |_| Ok(()))?;
        }
        // A value can let a row of old atoms pass.
        let has_new_values = stratum.reads_own_values && written.sets > sets;
        if !stratum.is_recursive || change.inspect().end() == end && !has_new_values {
            return Ok(rounds);
        }
        seen = (!has_new_values).then_some(end);
    }
    Err(Error::limit("the number of rounds in which the rules add atoms", MAX_ROUNDS))
}
