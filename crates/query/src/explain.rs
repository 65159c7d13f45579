//! A plan as a printable tree, with what each operator did.

use std::fmt;
use std::time::Duration;

use atomlane_core::Atom;

use crate::Variable;
use crate::execute::{Check, Tally};
use crate::formula::{Clause, Tree, Var, members};
use crate::operators::{Operator, Pipeline};

/// A query's plan, and what each of its operators did. It prints as a tree.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The time to plan, which includes building indexes and thinning relations.
    pub planning: Duration,
    /// The indexes that were built, and are kept for later queries.
    pub indexes_built: usize,
    /// The clauses that had no index, and were answered from incoming sets instead.
    pub walks: usize,
    /// The operator that gives the answer.
    pub root: OperatorReport,
}

/// One operator of a plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OperatorReport {
    /// `Union`, `Join`, `SemiJoin`, `AntiJoin`, `Filter`, `Distinct` or `Scan`.
    pub name: &'static str,
    /// Its variables, or a scan's clause.
    pub detail: String,
    /// The values or rows that it tried.
    pub candidates: u64,
    /// The rows that it gave, or that a scan has.
    pub rows: u64,
    /// Its own time.
    pub time: Duration,
    /// The operators that it takes rows from. A join lists each scan that it is the first to read.
    pub inputs: Vec<OperatorReport>,
}

impl OperatorReport {
    /// The rows of each of some pipelines in turn.
    pub(crate) fn union(mut inputs: Vec<Self>) -> Self {
        if inputs.len() == 1 {
            return inputs.remove(0);
        }
        let rows = inputs.iter().map(|input| input.rows).sum();
        let detail = if inputs.is_empty() { "of nothing, since a clause has no rows" } else { "" };
        Self {
            name: "Union",
            detail: detail.to_owned(),
            candidates: rows,
            rows,
            inputs,
            ..Self::default()
        }
    }

    /// The last operator of a pipeline that has run, given the number of rows of each scan.
    pub(crate) fn of(
        pipeline: &Pipeline,
        tallies: &[Tally],
        sizes: &[u64],
        variables: &[Variable],
    ) -> Self {
        let names = Names(variables);
        let scan = |at: usize| {
            let scan = &pipeline.scans[at];
            let computed = || format!("computed {}", names.list(scan.vars.iter().copied()));
            let detail = scan.clause.as_ref().map_or_else(computed, |clause| names.clause(clause));
            Self { name: "Scan", detail, rows: sizes[at], ..Self::default() }
        };
        let mut last = None;
        for (operator, &Tally { candidates, rows, time }) in pipeline.operators.iter().zip(tallies)
        {
            let read = names.list(members(pipeline.reads(operator)));
            let (name, detail, scans) = match operator {
                Operator::Join(var, sides) => {
                    let opened =
                        sides.iter().filter(|side| side.level == 0).map(|side| scan(side.scan));
                    let lists = if sides.len() > 1 {
                        format!(" in {} lists", sides.len())
                    } else {
                        String::new()
                    };
                    ("Join", format!("{}{lists}", names.of(*var)), opened.collect())
                }
                Operator::SemiJoin(at, _) => ("SemiJoin", read, vec![scan(*at)]),
                Operator::Filter(check, _) => (name_of(check), read, Vec::new()),
                Operator::Distinct(_) => ("Distinct", read, Vec::new()),
            };
            let inputs = scans.into_iter().chain(last).collect();
            last = Some(Self { name, detail, candidates, rows, time, inputs });
        }
        last.unwrap_or(Self {
            name: "Scan",
            detail: "one empty row".to_owned(),
            rows: 1,
            ..Self::default()
        })
    }

    /// Itself and all below it, outermost first, each with its depth.
    fn flattened(&self) -> Vec<(usize, &Self)> {
        let below = self.inputs.iter().flat_map(Self::flattened);
        [(0, self)].into_iter().chain(below.map(|(depth, own)| (depth + 1, own))).collect()
    }
}

fn name_of(check: &Check) -> &'static str {
    let seeks = |check: &Check| matches!(check, Check::Starts(..) | Check::Search(_));
    match check {
        Check::Not(negated) if seeks(negated) => "AntiJoin",
        _ if seeks(check) => "SemiJoin",
        _ => "Filter",
    }
}

struct Names<'a>(&'a [Variable]);

impl Names<'_> {
    /// The planner's own variables stand for values that are joined on.
    fn of(&self, var: Var) -> &str {
        self.0.get(var).map_or("value", Variable::name)
    }

    fn list(&self, vars: impl Iterator<Item = Var>) -> String {
        Vec::from_iter(vars.map(|var| self.of(var))).join(" ")
    }

    fn clause(&self, Clause { tree, root }: &Clause) -> String {
        root.map_or(String::new(), |root| format!("{} = ", self.of(root))) + &self.tree(tree)
    }

    fn tree(&self, tree: &Tree) -> String {
        match tree {
            Tree::Constant(atom) => Self::atom(atom),
            Tree::Variable(var) => self.of(*var).to_owned(),
            Tree::Any(_) => "_".to_owned(),
            Tree::Glob(var) => format!("{}...", self.of(*var)),
            Tree::Link(link, children) => {
                format!(
                    "({link} {})",
                    Vec::from_iter(children.iter().map(|child| self.tree(child))).join(" ")
                )
            }
            Tree::Scope(pattern, _) => Self::atom(&pattern.scope),
            Tree::Twin(of) => self.tree(of),
        }
    }

    fn atom(atom: &Atom) -> String {
        atom.name()
            .map_or_else(|| format!("({} ...)", atom.atom_type()), |name| format!("{name:.40?}"))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        let Self { planning, indexes_built, walks, root } = self;
        write!(f, "planned in {:.3} ms", milliseconds(*planning))?;
        write!(f, "; indexes built: {indexes_built}, walks of incoming sets: {walks}")?;
        write!(f, "\n{:>12}  {:>12}  time (ms)  operator", "candidates", "rows")?;
        for (depth, OperatorReport { name, detail, candidates, rows, time, .. }) in root.flattened()
        {
            match *name {
                "Scan" => write!(f, "\n{:12}  {rows:>12}  {:9}", "", "")?,
                _ => write!(f, "\n{candidates:>12}  {rows:>12}  {:>9.3}", milliseconds(*time))?,
            }
            write!(
                f,
                "  {:indent$}{}",
                "",
                format!("{name} {detail}").trim_end(),
                indent = 2 * depth
            )?;
        }
        Ok(())
    }
}
