//! Counting a pipeline's rows without listing them.
//!
//! Parts that share no variable are counted apart, and multiplied. Within a part, a variable that
//! nothing depends on is never bound: each row counts as often as that variable's list is long.

use atomlane_core::columns::{Column, Comparison, Fanout, NONE};
use atomlane_core::{Buffer, Columns, Error, Result};
use atomlane_expr::{Expr, eval, sum};

use super::join::lists;
use super::{Bindings, Check, Execution, Subject};
use crate::formula::{Var, Vars, set_of};
use crate::operators::{Operator, Pipeline, Side};

/// The host adds up fewer products than this sooner than a device does.
const FEWEST_SUMMED: usize = 1 << 14;
/// A sum of whole numbers in `f64` that stays below this was never rounded.
const MOST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A join with one side, whose variable is only counted, and the atoms that it must differ from.
struct Leaf {
    side: Side,
    unlike: Vec<Subject>,
}

/// The number of rows of a query's pipeline, or at least `limit` if it has more.
pub fn count(on: &Columns, pipeline: &Pipeline, limit: u64) -> Result<u64> {
    let mut counts = Vec::new();
    for operators in components(pipeline) {
        match count_connected(on, Pipeline { operators, ..pipeline.clone() }, limit)? {
            0 => return Ok(0),
            count => counts.push(count),
        }
    }
    let product = counts.into_iter().fold(1, u128::saturating_mul);
    let countable = product.min(if limit < u64::MAX { limit.into() } else { u128::MAX });
    countable.try_into().map_err(|_| Error::limit("the number of rows to count", usize::MAX))
}

/// The rows of a query's pipeline with only some variables bound, each standing for a number of rows.
pub struct Weighed {
    execution: Execution,
    leaves: Vec<Leaf>,
    /// The rows of the parts that have none of those variables.
    factor: f64,
    /// Rows that had too many candidates to measure at once.
    halves: Vec<Bindings>,
    /// The weights so far add up to no more than this.
    pub most_weight: f64,
}

impl Weighed {
    pub fn new(on: &Columns, pipeline: &Pipeline, wanted: Vars) -> Result<Self> {
        let (mut own, mut factor) = (Pipeline { operators: Vec::new(), ..pipeline.clone() }, 1.0);
        for operators in components(pipeline) {
            match operators.iter().any(|operator| tied(pipeline, operator) & wanted != 0) {
                true => own.operators.extend(operators),
                false => {
                    factor *=
                        count_connected(on, Pipeline { operators, ..pipeline.clone() }, u64::MAX)?
                            as f64
                }
            }
        }
        let leaves = take_unread(&mut own, wanted);
        Ok(Self {
            execution: Execution::of_all(on, own.into(), wanted),
            leaves,
            factor,
            halves: Vec::new(),
            most_weight: 0.0,
        })
    }

    /// The next rows, with their weights unless all are 1.
    pub fn next_rows(&mut self) -> Result<Option<(Bindings, Option<Buffer<f64>>)>> {
        let on = &self.execution.on.clone();
        while self.factor > 0.0
            && let Some(rows) = self
                .halves
                .pop()
                .map_or_else(|| self.execution.next_rows(), |rows| Ok(Some(rows)))?
        {
            let Some(fanouts) = measure(on, &self.execution.pipeline, &self.leaves, &rows)? else {
                self.halves
                    .extend([rows.part(rows.len / 2..rows.len)?, rows.part(0..rows.len / 2)?]);
                continue;
            };
            let totals = fanouts.iter().map(|fanout| f64::from(fanout.total));
            self.most_weight += self.factor * totals.product::<f64>().max(rows.len as f64);
            let mut factors = lengths(on, &fanouts)?;
            factors.extend(
                (self.factor != 1.0).then(|| on.repeat(self.factor, rows.len)).transpose()?,
            );
            let weights = match factors.len() {
                0 | 1 => factors.pop(),
                _ => Some(eval(product(&factors))?),
            };
            return Ok(Some((rows, weights)));
        }
        Ok(None)
    }
}

/// Each leaf's lists for some rows, unless one has too many candidates to number.
fn measure(
    on: &Columns,
    pipeline: &Pipeline,
    leaves: &[Leaf],
    rows: &Bindings,
) -> Result<Option<Vec<Fanout>>> {
    let measure = |leaf: &Leaf| on.measure(&[lists(pipeline, &leaf.side, rows)], rows.len);
    let fanouts = leaves.iter().map(measure).collect::<Result<Vec<_>>>()?;
    Ok(fanouts.iter().all(|fanout| fanout.total < u32::MAX).then_some(fanouts))
}

fn lengths(on: &Columns, fanouts: &[Fanout]) -> Result<Vec<Buffer<f64>>> {
    fanouts.iter().map(|fanout| on.lengths(&fanout.offsets)).collect()
}

fn product(factors: &[Buffer<f64>]) -> Expr<f64> {
    factors.iter().map(Expr::from).reduce(|a, b| a * b).expect("there is a factor")
}

/// The variables that an operator ties together.
fn tied(pipeline: &Pipeline, operator: &Operator) -> Vars {
    let Operator::Join(_, sides) = operator else { return pipeline.reads(operator) };
    set_of(sides.iter().flat_map(|side| pipeline.scans[side.scan].vars.iter().copied()))
}

fn components(pipeline: &Pipeline) -> Vec<Vec<Operator>> {
    let mut sets = Vec::<Vars>::new();
    for vars in pipeline.operators.iter().map(|operator| tied(pipeline, operator)) {
        let merged = sets
            .extract_if(.., |set| *set & vars != 0 || *set == vars)
            .fold(vars, |all, set| all | set);
        sets.push(merged);
    }
    // The filters that need no variable come first.
    sets.sort_unstable();
    let is_in = |set: Vars, vars: Vars| set & vars != 0 || set == vars;
    let of =
        |set| pipeline.operators.iter().filter(move |own| is_in(set, tied(pipeline, own))).cloned();
    sets.into_iter().map(|set| of(set).collect()).collect()
}

/// The variable and the side of a join that has only one, from which no other goes on.
fn side_of(operator: &Operator) -> Option<(Var, Side)> {
    match operator {
        Operator::Join(var, sides) if sides.len() == 1 && !sides[0].goes_on => {
            Some((*var, sides[0]))
        }
        _ => None,
    }
}

/// Takes out the joins that only multiply the rows of the `wanted` variables.
fn take_unread(pipeline: &mut Pipeline, wanted: Vars) -> Vec<Leaf> {
    let read =
        pipeline.operators.iter().fold(wanted, |vars, operator| vars | pipeline.reads(operator));
    let is_unread =
        |operator: &mut Operator| side_of(operator).is_some_and(|(var, _)| read >> var & 1 == 0);
    let unread = pipeline.operators.extract_if(.., is_unread).filter_map(|join| side_of(&join));
    unread.map(|(_, side)| Leaf { side, unlike: Vec::new() }).collect()
}

/// The same for no variable. If there is none, it takes a join that only inequalities read.
fn take_leaves(pipeline: &mut Pipeline) -> Vec<Leaf> {
    let leaves = take_unread(pipeline, 0);
    if !leaves.is_empty() {
        return leaves;
    }
    for (var, side) in Vec::from_iter(pipeline.operators.iter().rev().filter_map(side_of)) {
        let reads = |operator: &Operator| pipeline.reads(operator) >> var & 1 == 1;
        let readers = pipeline.operators.iter().filter(|operator| reads(operator));
        if let Some(unlike) = readers.map(|reader| differs_from(reader, var)).collect() {
            let is_taken =
                |own: &Operator| reads(own) || side_of(own).is_some_and(|(own, _)| own == var);
            pipeline.operators =
                pipeline.operators.iter().filter(|own| !is_taken(own)).cloned().collect();
            return vec![Leaf { side, unlike }];
        }
    }
    Vec::new()
}

/// What an operator asks a variable to differ from, if that is all that it does.
fn differs_from(operator: &Operator, var: Var) -> Option<Subject> {
    let Operator::Filter(Check::Not(check), _) = operator else { return None };
    match **check {
        Check::Same(a, Subject::Variable(b)) if a != b => Some(Subject::Variable(a + b - var)),
        Check::Same(_, Subject::Constant(id)) => Some(Subject::Constant(id)),
        _ => None,
    }
}

fn count_connected(on: &Columns, mut pipeline: Pipeline, limit: u64) -> Result<u128> {
    let leaves = take_leaves(&mut pipeline);
    let compared =
        leaves.iter().flat_map(|leaf| &leaf.unlike).filter_map(|subject| match subject {
            Subject::Variable(var) => Some(*var),
            _ => None,
        });
    let mut execution = Execution::new(on, pipeline.into(), set_of(compared), limit);
    execution.start(Vec::new());
    let mut count = 0u128;
    while (count < limit.into() || limit == u64::MAX)
        && let Some(rows) = execution.next_rows()?
    {
        count = count.saturating_add(weight(on, &execution.pipeline, &leaves, &rows)?);
    }
    Ok(count)
}

/// How many rows some would be with their leaves bound.
fn weight(on: &Columns, pipeline: &Pipeline, leaves: &[Leaf], rows: &Bindings) -> Result<u128> {
    let Some(fanouts) = measure(on, pipeline, leaves, rows)? else {
        let half = |half| weight(on, pipeline, leaves, &rows.part(half)?);
        return Ok(half(0..rows.len / 2)?.saturating_add(half(rows.len / 2..rows.len)?));
    };
    match (leaves, &fanouts[..]) {
        ([], _) => Ok(rows.len as u128),
        ([leaf], [fanout]) => {
            Ok(u128::from(fanout.total) - left_out(on, pipeline, leaf, rows)? as u128)
        }
        _ => {
            if rows.len >= FEWEST_SUMMED && on.device().info().f64 {
                let total = eval(sum(product(&lengths(on, &fanouts)?)))?.get(0)?;
                if total < MOST_EXACT {
                    return Ok(total as u128);
                }
            }
            // A product can pass any number that a device holds exactly.
            let offsets =
                fanouts.iter().map(|fanout| fanout.offsets.to_vec()).collect::<Result<Vec<_>>>()?;
            let lengths =
                |row: usize| offsets.iter().map(move |own| u128::from(own[row + 1] - own[row]));
            Ok((0..rows.len)
                .map(|row| lengths(row).fold(1, u128::saturating_mul))
                .fold(0, u128::saturating_add))
        }
    }
}

/// The candidates of a leaf that its inequalities leave out.
fn left_out(on: &Columns, pipeline: &Pipeline, leaf: &Leaf, rows: &Bindings) -> Result<usize> {
    let (mut earlier, mut count) = (Vec::<Column>::new(), 0);
    for subject in &leaf.unlike {
        let positions = on.seek(lists(pipeline, &leaf.side, rows), &subject.ids(on, rows)?)?;
        let mut flags = on.compare(&positions, Comparison::Different, NONE)?;
        for other in &earlier {
            flags = on.compare(
                &flags,
                Comparison::Both,
                &on.compare(&positions, Comparison::Different, other)?,
            )?;
        }
        count += on.nonzero(&flags)?.len();
        earlier.push(positions);
    }
    Ok(count)
}
