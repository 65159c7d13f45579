//! The operators of a plan. One branch of a query is a left-deep tree of them: a pipeline.

use atomlane_core::relations::Trie;

use crate::execute::Check;
use crate::formula::{Clause, Var, Vars, set_of};

/// Operators that each take the rows of the one before, starting from rows that bind `given`.
#[derive(Clone)]
pub struct Pipeline {
    pub scans: Vec<Scan>,
    pub given: Vec<Var>,
    pub operators: Vec<Operator>,
    /// More than any of its variables.
    pub variables: usize,
}

/// A relation, and the variable of each of its levels. Those that are never bound come last.
#[derive(Clone)]
pub struct Scan {
    /// Rows may repeat among several.
    pub runs: Vec<Trie>,
    pub vars: Vec<Var>,
    /// Unless the planner computed it.
    pub clause: Option<Clause>,
}

#[derive(Clone)]
pub enum Operator {
    /// Binds a variable to each value that all sides offer.
    Join(Var, Vec<Side>),
    /// Keeps the rows that agree with a row of a scan in its first so many levels.
    SemiJoin(usize, usize),
    /// With the variables that it reads.
    Filter(Check, Vars),
    /// Drops all other variables, and the rows that it has passed before.
    Distinct(Vec<Var>),
}

/// One level of a scan in a join.
#[derive(Clone, Copy)]
pub struct Side {
    pub scan: usize,
    pub level: usize,
    /// Whether each row must first find its place in the level above, from the top.
    pub descends: bool,
    /// Whether a later join goes on from the places that this one reaches.
    pub goes_on: bool,
}

impl Pipeline {
    /// Binds variables in `order`. Each filter comes as soon as it can, and so does dropping a
    /// variable that is no longer needed. A variable that is in no order is only asked to exist.
    pub fn new(
        scans: Vec<Scan>,
        given: &[Var],
        order: &[Var],
        mut filters: Vec<(Check, Vars)>,
        wanted: Vars,
        variables: usize,
    ) -> Self {
        let (mut bound, all) =
            (set_of(given.iter().copied()), set_of(given.iter().chain(order).copied()));
        let joined =
            Vec::from_iter(scans.iter().map(|scan| set_of(scan.vars.iter().copied()) & all));
        let semi_joined = joined.iter().enumerate().filter(|(_, vars)| *vars & !bound == 0);
        let mut operators = Vec::from_iter(
            semi_joined.map(|(scan, vars)| Operator::SemiJoin(scan, vars.count_ones() as usize)),
        );
        let mut carried = given.to_vec();
        // For each scan, the operator and side that last joined it since rows were last distinct.
        let mut reached = vec![None::<(usize, usize)>; scans.len()];
        for next in order.iter().copied().map(Some).chain([None]) {
            let ready = filters.extract_if(.., |(_, vars)| *vars & !bound == 0);
            operators.extend(ready.map(|(check, vars)| Operator::Filter(check, vars)));
            let Some(var) = next else { break };

            let open = joined.iter().filter(|vars| *vars & !bound != 0);
            let live = open
                .chain(filters.iter().map(|(_, vars)| vars))
                .fold(wanted, |all, vars| all | vars);
            if carried.iter().any(|var| live >> var & 1 == 0) {
                carried.retain(|var| live >> var & 1 == 1);
                operators.push(Operator::Distinct(carried.clone()));
                reached.fill(None);
            }

            let mut sides = Vec::new();
            for (scan, Scan { vars, .. }) in scans.iter().enumerate() {
                let Some(level) = vars.iter().position(|own| *own == var) else { continue };
                let earlier = reached[scan].replace((operators.len(), sides.len()));
                if let Some((at, side)) = earlier
                    && let Operator::Join(_, sides) = &mut operators[at]
                {
                    sides[side].goes_on = true;
                }
                sides.push(Side {
                    scan,
                    level,
                    descends: level > 0 && earlier.is_none(),
                    goes_on: false,
                });
            }
            operators.push(Operator::Join(var, sides));
            carried.push(var);
            bound |= 1 << var;
        }
        Self { scans, given: given.to_vec(), operators, variables }
    }

    /// The variables whose columns an operator reads.
    pub fn reads(&self, operator: &Operator) -> Vars {
        let prefix =
            |scan: usize, levels: usize| set_of(self.scans[scan].vars[..levels].iter().copied());
        match operator {
            Operator::Join(_, sides) => {
                let descending = sides.iter().filter(|side| side.descends);
                descending.fold(0, |vars, side| vars | prefix(side.scan, side.level))
            }
            Operator::SemiJoin(scan, levels) => prefix(*scan, *levels),
            Operator::Filter(_, vars) => *vars,
            Operator::Distinct(vars) => set_of(vars.iter().copied()),
        }
    }

    /// The variables that it binds.
    pub fn bound(&self) -> Vars {
        let joined = self.operators.iter().filter_map(|operator| match operator {
            Operator::Join(var, _) => Some(*var),
            _ => None,
        });
        set_of(joined.chain(self.given.iter().copied()))
    }
}
