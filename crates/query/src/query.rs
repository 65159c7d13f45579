//! A checked query, ready to run on any table.

use std::collections::BTreeSet;
use std::sync::Arc;

use atomlane_core::scopes::parts;
use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Batch, Buffer, Error, Result, Transaction};

use crate::formula::{
    Branch, Clause, Formula, Input, Lowering, Tree, Var, Vars, set_of, stray_glob,
};
use crate::plan::{Planner, Terms};
use crate::{Matches, Pattern, Reading, Test, Variable};

/// A pattern, and the variables whose distinct bindings are its answer.
///
/// ```
/// # use atomlane_core::{AtomTable, AtomType, Result};
/// use atomlane_query::{Query, Variable, link};
///
/// fn count_grandchildren(table: &AtomTable) -> Result<u64> {
///     let [x, y, z] = ["x", "y", "z"].map(Variable::new);
///     let pattern = link!(AtomType::INHERITANCE, &x, &y).and(link!(AtomType::INHERITANCE, &y, &z));
///     Query::new([&x, &y, &z], pattern)?.run(table)?.count()
/// }
/// ```
#[derive(Clone)]
pub struct Query {
    pub(crate) lowering: Lowering,
    pub(crate) declared: usize,
    pub(crate) branches: Vec<Branch>,
    constants: BTreeSet<Atom>,
    /// The constants that a variable is bound to by identity alone, which need not be stored yet.
    introduced: BTreeSet<(Var, Atom)>,
}

impl Query {
    /// Checks a query. Each of its rows has a column for each of `variables`, whose types are the
    /// ones that count. Any other variable may occur only under a negation.
    pub fn new<'a>(
        variables: impl IntoIterator<Item = &'a Variable>,
        pattern: impl Into<Pattern>,
    ) -> Result<Self> {
        let mut lowering = Lowering::default();
        let fault = |variable: &Variable, fault| {
            Err(Error::Invalid(format!("the variable {} is {fault}", variable.name())))
        };
        for (position, variable) in variables.into_iter().enumerate() {
            if lowering.number(variable)? != position {
                return fault(variable, "declared twice");
            }
        }
        let declared = lowering.variables.len();
        let formula = lowering.formula(&pattern.into(), 0)?;
        let branches = formula.branches(0)?;
        let bound = branches.iter().fold(0, |vars, branch| vars | branch.bound());
        for (var, variable) in lowering.variables.iter().enumerate() {
            if var < declared && lowering.mentioned >> var & 1 == 0 {
                return fault(variable, "declared, but is not in the pattern");
            }
            if var >= declared && bound >> var & 1 == 1 {
                return fault(variable, "in the pattern, but is not declared");
            }
        }
        let mut constants = BTreeSet::new();
        gather_constants(&formula, &mut constants);
        constants.extend(lowering.variables.iter().flat_map(|own| own.excluded.iter().cloned()));
        let mut introduced = BTreeSet::from_iter(branches.iter().flat_map(bound_by_identity));
        introduced.retain(|(var, atom)| lowering.variables[*var].admits(atom.atom_type()));
        Ok(Self { lowering, declared, branches, constants, introduced })
    }

    /// The variables that are its columns.
    pub fn variables(&self) -> &[Variable] {
        &self.lowering.variables[..self.declared]
    }

    /// Plans it against the table as it is now. Later changes do not show in the matches.
    ///
    /// Rows are ids, so it stores any constant that only an identity binds a variable to.
    pub fn run(&self, table: &AtomTable) -> Result<Matches> {
        table.transaction(|change| {
            self.introduce(change, None)?;
            self.matches(change, None)
        })
    }

    /// As [`run`](Self::run), with one variable held to a column of atoms. So one call answers the
    /// query for thousands of constants, and that variable's column tells the answers apart.
    pub fn run_for(
        &self,
        table: &AtomTable,
        variable: &Variable,
        atoms: &Buffer<AtomId>,
    ) -> Result<Matches> {
        let (var, ids) = self.held(table, variable, atoms)?;
        table.transaction(|change| {
            change.refuse_removed(&ids)?;
            self.introduce(change, Some(var))?;
            self.matches(change, Some((var, &ids)))
        })
    }

    /// Checks that a variable can be held to some atoms, and gives its number and their ids.
    pub(crate) fn held(
        &self,
        table: &AtomTable,
        variable: &Variable,
        atoms: &Buffer<AtomId>,
    ) -> Result<(Var, Buffer<u32>)> {
        let var = position_among(self.variables(), variable)?;
        self.check_bound(1 << var)?;
        if self.variables()[var].is_glob() {
            return Err(stray_glob(variable));
        }
        // A copy is on the right device, and no other thread can change it.
        Ok((var, table.columns().copy(&atoms.cast()?)?))
    }

    pub(crate) fn introduce(&self, change: &mut Transaction, held: Option<Var>) -> Result<()> {
        let wanted = self.introduced.iter().filter(|(var, _)| Some(*var) != held);
        let (mut atoms, mut batch) =
            (Vec::from_iter(wanted.map(|(_, atom)| atom.clone())), Batch::new());
        change.respell(&mut atoms)?;
        atoms.iter().try_for_each(|atom| batch.atom(atom).map(drop))?;
        change.add_batch(&batch).map(drop)
    }

    pub(crate) fn terms(&self, table: &mut Transaction) -> Result<Terms> {
        Terms::find(table, &self.lowering.variables, &self.constants)
    }

    fn matches(
        &self,
        table: &mut Transaction,
        given: Option<(Var, &Buffer<u32>)>,
    ) -> Result<Matches> {
        let (started, terms) = (std::time::Instant::now(), self.terms(table)?);
        let (mut planner, mut plans) = (Planner::new(table, &terms), Vec::new());
        for own in self.disjoint_branches() {
            plans.extend(planner.plan(&own, planner.holding(given)?, Vars::MAX)?);
        }
        Ok(Matches::new(&planner, plans, self.variables().into(), started.elapsed()))
    }

    /// A row that an earlier branch gives is left to it, so no set of rows need be kept.
    pub(crate) fn disjoint_branches(&self) -> impl Iterator<Item = Branch> {
        self.branches.iter().enumerate().map(|(position, branch)| {
            let rivals =
                self.branches[..position].iter().filter(|rival| rival.bound() == branch.bound());
            let mut own = branch.clone();
            own.filters.extend(
                rivals.map(|rival| Arc::new(Formula::Not(Box::new(rival.overlap_with(branch))))),
            );
            own
        })
    }

    /// Takes in some readings, as a filter of them would.
    pub(crate) fn inputs(&mut self, readings: Vec<Reading>) -> Result<Vec<Input>> {
        let formula = self
            .lowering
            .formula(&Test::new(readings, |_| unreachable!("it is never run")).into(), 0)?;
        gather_constants(&formula, &mut self.constants);
        let Formula::Test(_, inputs) = formula else { unreachable!("a test is lowered as one") };
        Ok(inputs)
    }

    /// Refuses variables that some of its rows leave unbound.
    pub(crate) fn check_bound(&self, vars: Vars) -> Result<()> {
        let always =
            self.branches.iter().fold(self.declared_vars(), |all, branch| all & branch.bound());
        match self.lowering.variables.get((vars & !always).trailing_zeros() as usize) {
            Some(variable) => {
                Err(Error::Invalid(format!("the query does not always bind {}", variable.name())))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn declared_vars(&self) -> u64 {
        set_of(0..self.declared)
    }
}

pub(crate) fn position_among(variables: &[Variable], wanted: &Variable) -> Result<usize> {
    variables.iter().position(|own| own.name() == wanted.name()).ok_or_else(|| {
        let names = Vec::from_iter(variables.iter().map(Variable::name)).join(", ");
        Error::Invalid(format!(
            "the query does not bind {}; its variables are: {names}",
            wanted.name()
        ))
    })
}

/// Each variable that no clause seeks in the table, with the constant that it is identical to.
fn bound_by_identity(branch: &Branch) -> impl Iterator<Item = (Var, Atom)> {
    let seeks = |clause: &&Clause| {
        clause.root.is_none()
            || matches!(clause.tree, Tree::Link(..) | Tree::Scope(..) | Tree::Any(_))
    };
    let sought = branch.clauses.iter().filter(seeks).fold(0, |vars, clause| vars | clause.vars());
    // A `State` that is not stored is not the state, and asking must not make it so.
    let is_state = |part: &Atom| part.atom_type() == AtomType::STATE;
    branch.clauses.iter().filter_map(move |clause| match clause {
        Clause { tree: Tree::Constant(atom), root: Some(var) } if sought >> var & 1 == 0 => {
            (!parts(atom).any(is_state)).then(|| (*var, atom.clone()))
        }
        _ => None,
    })
}

fn gather_constants(formula: &Formula, constants: &mut BTreeSet<Atom>) {
    fn in_tree(tree: &Tree, constants: &mut BTreeSet<Atom>) {
        match tree {
            Tree::Constant(atom) => _ = constants.insert(atom.clone()),
            Tree::Link(_, children) => children.iter().for_each(|child| in_tree(child, constants)),
            _ => {}
        }
    }
    match formula {
        Formula::Clause(clause) => in_tree(&clause.tree, constants),
        Formula::Test(_, inputs) | Formula::Defined(inputs) => {
            inputs.iter().for_each(|input| in_tree(&input.tree, constants))
        }
        _ => formula.parts().iter().for_each(|part| gather_constants(part, constants)),
    }
}
