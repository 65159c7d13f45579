//! The conditions that the host tests, on the rows that the device's join has left.

use atomlane_atomese::answer::atoms_of;
use atomlane_atomese::binding::{Binding, substitute};
use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Condition, Executed, Matched, Operation};
use atomlane_atomese::{Answer, Chunk};
use atomlane_core::{AtomId, Error, Result};
use hashbrown::HashMap;

use super::body::has_effect;
use super::calls::Reduced;
use super::evaluate::Evaluator;
use super::reads_values;
use crate::lower::{Context, Lowered, Scope};

impl Evaluator<'_> {
    /// The rows of a query. If there is a residue, the host stops once so many have passed it.
    pub fn answer(&mut self, lowered: &Lowered, enough: usize) -> Result<Answer> {
        let table = self.values.table.clone();
        let all = Answer::of_query(&table, lowered.query.clone())?;
        if lowered.residue.is_empty() {
            return Ok(all);
        }
        let (on, scope, mut kept, mut len) = (table.columns(), &lowered.scope, Vec::new(), 0);
        // Each condition is tested once for each binding of its own variables.
        let known = |tree| (tree, scope.positions_in(tree), HashMap::<Vec<AtomId>, bool>::new());
        let mut conditions = Vec::from_iter(lowered.residue.iter().map(known));
        for chunk in all.chunks() {
            let (chunk, mut columns, mut passed) = (chunk?, HashMap::new(), Vec::new());
            for &at in conditions.iter().flat_map(|(_, positions, _)| positions) {
                let ids = chunk.columns[at].to_vec()?;
                columns.insert(at, (atoms_of(&table, &ids, scope.variables()[at].name())?, ids));
            }
            'rows: for row in 0..chunk.len {
                for (tree, positions, truths) in &mut conditions {
                    let ids = Vec::from_iter(positions.iter().map(|at| columns[at].1[row]));
                    let holds = match truths.get(&ids) {
                        Some(&holds) => holds,
                        None => {
                            let bound =
                                positions.iter().filter(|at| columns[*at].1[row] != AtomId::NONE);
                            let binding = |at: &usize| {
                                (scope.nodes()[*at].clone(), Expr::from_atom(&columns[at].0[row]))
                            };
                            let holds = match self.satisfied(
                                tree,
                                scope,
                                &Vec::from_iter(bound.map(binding)),
                            ) {
                                Err(Error::NoValue { .. }) => false,
                                outcome => outcome?,
                            };
                            *truths.entry(ids).or_insert(holds)
                        }
                    };
                    if !holds {
                        continue 'rows;
                    }
                }
                passed.push(row as u32);
                if len + passed.len() == enough {
                    break;
                }
            }
            let passed = table.device().upload(&passed)?;
            let thinned = chunk.columns.iter().map(|column| on.gather(column, &passed));
            kept.push(thinned.collect::<Result<Vec<_>>>()?);
            len += passed.len();
            if len == enough {
                break;
            }
        }
        let column = |at: usize| on.concat(kept.iter().map(|columns| &columns[at]));
        let columns = (0..scope.variables().len()).map(column).collect::<Result<_>>()?;
        Ok(Answer::of_rows(&table, lowered.query.clone(), Chunk { len, columns, counts: None }))
    }

    /// Whether a part of a pattern holds in a row. A variable that the row leaves unbound may be anything.
    fn satisfied(&mut self, tree: &Expr, scope: &Scope, row: &[Binding]) -> Result<bool> {
        let mut open = scope.positions_in(tree);
        open.retain(|&at| row.iter().all(|(variable, _)| *variable != scope.nodes()[at]));
        let parts = tree.children();
        self.nested(|this| match (tree.role().matched, parts) {
            (Matched::Condition(Condition::Any) | Matched::Choice, _) => {
                this.any_holds(parts, scope, row)
            }
            (Matched::Condition(Condition::All), _) if open.is_empty() => {
                this.all_hold(parts, scope, row)
            }
            (Matched::Condition(Condition::Not), [only])
                if tree.head() == "NotLink"
                    || !matches!(only.role().matched, Matched::Data | Matched::Literal) =>
            {
                this.satisfied(only, scope, row).map(|holds| !holds)
            }
            _ if open.is_empty() && scope.position(tree).is_some() => {
                this.evaluates_true(&substitute(tree, row)?)
            }
            (
                Matched::Literal
                | Matched::Condition(
                    Condition::Comparison(_)
                    | Condition::Exists
                    | Condition::FirstBit
                    | Condition::Constant(_),
                ),
                _,
            ) if open.is_empty() => this.clause_holds(&substitute(tree, row)?),
            _ => {
                let inner =
                    Lowered::in_scope(scope.only(&open)?, substitute(tree, row)?, &[], this)?;
                this.has_rows(&inner)
            }
        })
    }

    /// A missing value settles nothing, so a later part can still hold.
    fn any_holds(&mut self, parts: &[Expr], scope: &Scope, row: &[Binding]) -> Result<bool> {
        let mut otherwise = Ok(false);
        for part in parts {
            match self.satisfied(part, scope, row) {
                Err(missing @ Error::NoValue { .. }) => otherwise = Err(missing),
                Ok(false) => {}
                outcome => return outcome,
            }
        }
        otherwise
    }

    /// As on the device, a missing value in any part fails the row, unless a link that is sought
    /// beside it makes these a join with no match.
    fn all_hold(&mut self, parts: &[Expr], scope: &Scope, row: &[Binding]) -> Result<bool> {
        let is_sought = |part: &Expr| {
            matches!(part.role().matched, Matched::Data | Matched::Condition(Condition::Present))
                && !part.children().is_empty()
                && scope.occurs_in(part)
        };
        let mut holds = true;
        for part in parts {
            if !holds && (!reads_values(part) || part.descendants().any(has_effect)) {
                continue;
            }
            match self.satisfied(part, scope, row) {
                Err(Error::NoValue { .. }) if parts.iter().any(is_sought) => return Ok(false),
                // An earlier part may be there to guard against this.
                Err(Error::Invalid(_)) if !holds => {}
                outcome => holds &= outcome?,
            }
        }
        Ok(holds)
    }

    pub fn has_rows(&mut self, lowered: &Lowered) -> Result<bool> {
        self.values.store_made()?;
        Ok(self.answer(lowered, 1)?.limit(1)?.count()? > 0)
    }

    /// A definition or a function's body is a clause too, as it is where the device has it.
    fn clause_holds(&mut self, tree: &Expr) -> Result<bool> {
        let body = match (tree.operation(), tree.atom()) {
            (Some(Operation::Defined), Some(name)) => self.definition(name)?,
            (Some(Operation::Put | Operation::Call), _) => match self.reduce(tree)? {
                Reduced::Body(body) => body,
                Reduced::Each(bodies) => Expr::link("AndLink", bodies)?,
                Reduced::Result(item) => return self.truth_in(item),
            },
            _ => return self.holds(tree),
        };
        self.satisfied(&body, &Scope::default(), &[])
    }

    /// The atom of a variable that is a clause.
    fn evaluates_true(&mut self, tree: &Expr) -> Result<bool> {
        if matches!(tree.role().executed, Executed::Itself | Executed::Statement) {
            let found = tree.head();
            return Err(Error::Invalid(format!(
                "a variable that is a condition is bound to a {found}, which is neither true nor false"
            )));
        }
        self.holds(tree)
    }
}
